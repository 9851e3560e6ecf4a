"""Wrong multipliers are refuted, in every kind of constraint, and right ones never are."""

import cvxpy as cp
import numpy as np
import pytest

import kktlab
from kktlab import Problem, Solution

X, T, S = cp.Variable(2), cp.Variable(), cp.Variable((2, 2), symmetric=True)
C = np.array([[2.0, 1.0], [1.0, 2.0]])
E = np.e

# Each has a unique multiplier, derived by hand: objective, constraints, point, the first's dual.
MODELS = {
    "row": (3 * T, [T >= 2], {T: 2}, 3),
    "ball": (cp.sum_squares(X - [3, 4]), [cp.norm(X) <= 1], {X: [0.6, 0.8]}, 8),
    "kink": (cp.sum_squares(X - [3, 1]), [cp.norm1(X) <= 1], {X: [1, 0]}, 4),
    "second-order": (T, [cp.SOC(T, X), X == [3, 4]], {T: 5, X: [3, 4]}, [1, -0.6, -0.8]),
    "exponential": (T, [cp.ExpCone(*X, T), X == 1], {T: E, X: [1, 1]}, [-E, 0, 1]),
    "semidefinite": (cp.trace(C @ S), [S >> np.eye(2)], {S: np.eye(2)}, C),
}


def verify(name, change=lambda dual: dual):
    objective, constraints, point, dual = MODELS[name]
    problem = cp.Problem(cp.Minimize(objective), constraints)
    dual = change(np.array(dual, float))
    parts = {"second-order": lambda: np.split(dual, [1]), "exponential": lambda: list(dual)}
    return kktlab.verify(problem, Solution(point, {constraints[0]: parts.get(name, dual.copy)()}))


def last_entry_times(factor):
    def change(dual):
        dual.flat[-1] *= factor
        return dual

    return change


@pytest.mark.parametrize("name", MODELS)
@pytest.mark.parametrize("factor", [1, 1.002, 0.998])
def test_a_multiplier_within_the_promise_is_ok(name, factor):
    assert verify(name, last_entry_times(factor)).ok


@pytest.mark.parametrize("name", MODELS)
@pytest.mark.parametrize("factor", [1.01, 0.99, 2, 0, -1])
def test_a_wrong_multiplier_is_refuted_and_not_left_open(name, factor):
    cert = verify(name, last_entry_times(factor))
    assert cert.verdict == "optimal" and not cert.ok and not cert.is_open


def test_a_matrix_multiplier_with_the_right_diagonal_is_refuted():
    cert = verify("semidefinite", lambda Z: Z * np.where(np.eye(2), 1, 2**-0.5))
    assert [finding.kind for finding in cert.findings] == ["wrong_multipliers"]


@pytest.mark.parametrize("name", MODELS)
def test_a_search_that_fails_to_confirm_right_multipliers_does_not_refute_them(name, monkeypatch):
    monkeypatch.setattr("kktlab.search.floating.supplied.confirms", lambda *_: False)
    cert = verify(name)
    assert cert.ok or cert.is_open


def test_feas_tol_by_name_widens_only_that_constraints_multipliers():
    problem = Problem(T, {"cone": cp.SOC(T, X)}, {"fixed": X == [3, 4]})
    claim = Solution({T: 5, X: [3, 4]}, {"cone": [np.ones(1), np.array([-0.6, -0.81])]})
    assert kktlab.verify(problem, claim, feas_tol={"cone": 0.02}).ok
    assert not kktlab.verify(problem, claim, feas_tol={"fixed": 0.02}).ok


def test_open_multipliers_let_no_last_digit_of_the_data_undo_a_pass(monkeypatch):
    monkeypatch.setattr("kktlab.search.floating.supplied.confirms", lambda *_: False)
    rows = [X == [0.1, 0.2], cp.sum(X) == 0.3]  # inconsistent in binary
    claim = Solution({X: [0.1, 0.2]}, {rows[0]: np.zeros(2), rows[1]: -1})
    assert kktlab.verify(cp.Problem(cp.Minimize(cp.sum(X)), rows), claim).verdict == "optimal"


@pytest.mark.parametrize(("price", "ok"), [(0.01, True), (0.011, False), (0.03, False)])
def test_a_small_price_between_large_slopes_is_right_by_itself(price, ok):
    floor = T >= 1000
    problem = cp.Problem(cp.Minimize(cp.square(T) - 1999.99 * T), [floor])
    cert = kktlab.verify(problem, Solution({T: 1000}, {floor: price}))
    assert (cert.verdict, cert.ok) == ("optimal", ok)


@pytest.mark.parametrize(("angle", "ok"), [(0, True), (0.012, False), (0.05, False)])
def test_a_large_objective_does_not_excuse_a_turned_multiplier_of_a_norm(angle, ok):
    fixed, floor = X == [1, 0], T >= 1
    problem = cp.Problem(cp.Minimize(cp.norm(X) + 1e4 * T), [fixed, floor])
    prices = {fixed: -np.array([np.cos(angle), np.sin(angle)]), floor: 1e4}
    cert = kktlab.verify(problem, Solution({X: [1, 0], T: 1}, prices))
    assert (cert.verdict, cert.ok) == ("optimal", ok)


@pytest.mark.parametrize("unit", [1, 1e6, 1e10, 1e14])
def test_multipliers_that_cancel_on_a_repeated_row_hide_no_slope_in_any_unit(unit):
    same, again = (unit * (X[0] - X[1]) == 0 for _ in range(2))
    floor, cap = T >= 1, X[0] + T <= 100
    problem = cp.Problem(cp.Minimize(T - X[0]), [same, again, floor, cap])
    prices = {same: 1e16 / unit, again: -1e16 / unit, floor: 1, cap: 0}
    assert kktlab.verify(problem, Solution({X: [0, 0], T: 1}, prices)).verdict == "suboptimal"
