"""An optimal value counts as zero only where it is zero to rounding."""

import cvxpy as cp
import numpy as np
import pytest
import sympy as sp

import kktlab

RNG = np.random.default_rng(0)
A, x, t = RNG.normal(size=(30, 10)), cp.Variable(10), cp.Variable()
b = A @ RNG.random(10)
X = cp.Variable((4, 4), PSD=True)


@pytest.mark.parametrize(
    ("objective", "constraints"),
    [
        (cp.sum_squares(A @ x - b), [x >= 0]),
        (cp.norm1(A @ x - b), []),
        (t, [cp.norm(A @ x - b) <= t]),
        (t, [cp.sum_squares(A @ x - b) <= t]),
        (cp.sum(x), [x >= 0, A @ x <= 1]),
        (cp.trace(np.corrcoef(A.T[:4]) @ X), []),
    ],
)
def test_an_accurate_answer_passes_at_an_optimum_of_zero(objective, constraints):
    problem = cp.Problem(cp.Minimize(objective), constraints)
    problem.solve(cp.CLARABEL)
    cert = kktlab.verify(problem)
    assert cert.ok and not cert.proved


@pytest.mark.parametrize("gap", [1e-6, 1e-9, 2.0**-42])
@pytest.mark.parametrize("prove", [False, True])
def test_a_tiny_optimum_is_not_taken_for_zero(gap, prove):
    # The least value is gap^2 / 2, midway between the two targets.
    problem = cp.Problem(cp.Minimize(cp.sum_squares(t - np.array([1, 1 + gap]))))
    assert kktlab.verify(problem, {t: 1 + 1e-4}, prove=prove).verdict == "suboptimal"


@pytest.mark.parametrize("slope", [2.0**-31, 2.0**-37])
@pytest.mark.parametrize("claim", [[1.0, 0.0], kktlab.Solution(status="unbounded")])
def test_a_faint_slope_along_a_flat_direction_is_found(slope, claim):
    problem = kktlab.Problem.from_matrices(np.ones((2, 2)), [-1, -1 - slope])
    assert kktlab.verify(problem, claim).verdict == "unbounded"


def test_a_slope_that_is_only_the_rounding_of_the_costs_is_none():
    n = 60
    differences, load = np.diff(np.eye(n), axis=0), np.sin(np.linspace(-1.5, 1.5, n) + 0.1)
    P, q = differences.T @ differences, load - load.mean()
    assert sum(map(sp.Rational, q)) != 0
    problem = kktlab.Problem.from_matrices(P, q)
    assert kktlab.verify(problem, np.linalg.lstsq(P, -q)[0]).verdict == "optimal"
