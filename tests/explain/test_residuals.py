"""What `residuals` fills in by itself: slopes at kinks, and the multipliers of plain bounds."""

import cvxpy as cp
import numpy as np
import pytest

import kktlab

TARGET = np.array([3.0, 0.2, -0.4])


def test_a_kink_takes_up_only_as_much_as_its_slopes_allow():
    w = cp.Variable(3, name="w")
    problem = kktlab.Problem(cp.sum_squares(w - TARGET) + cp.norm1(w))
    right = kktlab.residuals(problem, {"w": [2.5, 1e-10, 0]}).stationarity
    assert right.ok and right.residual < 1e-8
    at_zero = kktlab.residuals(problem, {"w": [0, 0, 0]}).stationarity
    assert not at_zero.ok and at_zero.residual == pytest.approx(6 - 1)
    off_the_kink = kktlab.residuals(problem, {"w": [2.5, 0.1, 0]}).stationarity
    assert not off_the_kink.ok and off_the_kink.residual == pytest.approx(1 - 0.2)


def test_a_bound_has_a_multiplier_only_where_it_is_met_and_only_one_way():
    w = cp.Variable(3, name="w", nonneg=True)
    problem = kktlab.Problem(cp.sum_squares(w - TARGET))
    assert all(c.ok for c in kktlab.residuals(problem, {"w": [3, 0.2, 0]}).values())
    for point, gradient in (([3, 0, 0], 0.4), ([3, 0.2, 0.1], 1.0)):
        found = kktlab.residuals(problem, {"w": point}).stationarity
        assert not found.ok and found.residual == pytest.approx(gradient)


@pytest.mark.parametrize(
    "check", [kktlab.residuals, lambda *given: kktlab.verify(*given).conditions]
)
def test_changing_the_answer_afterwards_changes_no_result(check):
    problem = kktlab.Problem.from_matrices(None, [1.0, 1.0], lb=1)
    x, y = np.ones(2), np.ones(2)
    found = check(problem, kktlab.Solution({"x": x}, {"lb": y}))
    x[:], y[:] = -5, -5
    assert all(condition.ok for condition in found.values())
    assert not check(problem, kktlab.Solution({"x": x}, {"lb": y})).primal_feasibility.ok
