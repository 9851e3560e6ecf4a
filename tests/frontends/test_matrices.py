"""`Problem.from_matrices` with two-sided rows."""

import numpy as np
import osqp
import pytest
from scipy import sparse

import kktlab
from kktlab import Problem, Solution


@pytest.mark.parametrize("infinity", [np.inf, 1e30])
def test_osqps_answer_is_taken_as_it_stands(infinity):
    # |x - t|^2 / 2 with each entry held on its own: the multiplier is t - x.
    P, q, A = sparse.csc_matrix(np.eye(4)), -np.array([5.0, -7, 3, 9]), sparse.csc_matrix(np.eye(4))
    lower, upper = np.array([-1, -2, 1, -infinity]), np.array([1, infinity, 1, infinity])
    solver = osqp.OSQP()
    solver.setup(P, q, A, lower, upper, verbose=False, eps_abs=1e-10, eps_rel=1e-10)
    found = solver.solve(raise_error=True)
    problem = Problem.from_matrices(P, q, A=A, lower=lower, upper=upper)
    cert = kktlab.verify(problem, Solution({"x": found.x}, {"A": found.y}))
    assert cert and cert.multipliers_ok
    assert kktlab.solve(problem).dual["A"] == pytest.approx([4, -5, 2, 0], abs=1e-6)
    assert not kktlab.verify(problem, Solution({"x": found.x}, {"A": -found.y})).multipliers_ok
    assert kktlab.verify(problem, [1, -3, 1, 9]).verdict == "violates_constraints"


@pytest.mark.parametrize("upper", [None, [None], 1e30])
def test_a_side_may_be_left_out(upper):
    for cost, verdict in ((1, "optimal"), (-1, "unbounded")):
        problem = Problem.from_matrices(q=[cost], A=[[2]], lower=[4], upper=upper)
        assert kktlab.verify(problem, kktlab.solve(problem)).verdict == verdict


@pytest.mark.parametrize(
    ("rows", "message"),
    [
        ({"A": [[1, 1]]}, "together with lower"),
        ({"upper": [1]}, "together with lower"),
        ({"A": [[1, 1]], "lower": [0, 0]}, "needs 1 entries"),
        ({"A": [[1, 1, 1]], "lower": 0}, "2 columns"),
        ({"A": np.eye(2), "lower": [0, 2], "upper": 1}, r"lower limit of A\[1\] is above"),
        ({"A": [[1, 1]], "upper": np.nan}, "NaN"),
    ],
)
def test_bad_rows_are_named(rows, message):
    with pytest.raises(kktlab.InputError, match=message):
        Problem.from_matrices(q=[1, 1], **rows)
