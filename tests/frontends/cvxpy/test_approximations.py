"""The note on functions that cvxpy only approximates."""

import cvxpy as cp
import pytest

import kktlab


@pytest.mark.parametrize("shape", [(), (3,), (2, 2)])
@pytest.mark.parametrize(
    ("function", "named"),
    [
        (lambda x: -cp.log_normcdf(2 * x), ["log_normcdf"]),
        (lambda x: cp.loggamma(x + 1), ["loggamma"]),
        (lambda x: cp.maximum(2 - x, x) + cp.pos(1 - x), []),
    ],
)
def test_the_report_names_an_approximation(function, named, shape):
    x = cp.Variable(shape)
    problem = cp.Problem(cp.Minimize(cp.sum(function(x)) + cp.sum_squares(x)))
    problem.solve("CLARABEL")
    notes = " ".join(finding.message for finding in kktlab.verify(problem).findings)
    assert [name for name in ("log_normcdf", "loggamma") if f"{name} is only an" in notes] == named
