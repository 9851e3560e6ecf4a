"""A supplied multiplier of a bound stays as it is, where another bound can make up the rest."""

import cvxpy as cp
import numpy as np
import pytest

import kktlab


def planted(other):
    """The first bound and the `other` share the reduced costs of the three variables at zero."""
    rng = np.random.default_rng(0)
    x, A = cp.Variable(6, nonneg=other == "attribute"), rng.normal(size=(2, 6))
    best, reduced = np.array([1.0, 2, 1.5, 0, 0, 0]), np.array([0, 0, 0, 1.0, 2, 3])
    cost = reduced - A.T @ [0.1, -0.1] - 2 * best
    others = {"attribute": [], "repeated": [2 * x >= 0], "fixing": [x <= 9 * (best > 0)]}
    constraints = [x >= 0, A @ x == A @ best, *others[other]]
    problem = cp.Problem(cp.Minimize(cp.sum_squares(x) + cost @ x), constraints)
    return problem, lambda share: kktlab.Solution({x: best}, {constraints[0]: share * reduced})


@pytest.mark.parametrize(
    ("other", "share", "is_right"),
    [
        ("attribute", 0.5, True),
        ("repeated", 0.5, True),
        ("fixing", 1.5, True),
        # The other bound's multiplier would have to be negative.
        ("attribute", 1.5, False),
        ("repeated", 1.5, False),
        ("fixing", 0.5, False),
    ],
)
def test_stationarity_with_a_share_of_the_reduced_costs(other, share, is_right):
    problem, solution = planted(other)
    assert kktlab.residuals(problem, solution(share))["stationarity"].ok is is_right
