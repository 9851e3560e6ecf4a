"""`feas_tol` replaces the violation allowed, looser or tighter, on every way in."""

from contextlib import suppress

import cvxpy as cp
import numpy as np
import pytest
from scipy.optimize import OptimizeResult
from sklearn.linear_model import LinearRegression

import kktlab
from kktlab import InputError, Problem
from kktlab.cli import main
from kktlab.testing import assert_optimal

# Each way in states: minimise x[0] over 1 <= x <= 2, at a point whose costless x[1] is too large.
PROBLEM = Problem.from_matrices(q=[1, 0], lb=1, ub=2)


def by_verify(miss, feas_tol):
    return kktlab.verify(PROBLEM, [1, 2 + miss], feas_tol=feas_tol).ok


def by_proof(miss, feas_tol):
    cert = kktlab.verify(PROBLEM, [1, 2 + miss], feas_tol=feas_tol, prove=True)
    assert cert.proved
    return cert.ok


def by_residuals(miss, feas_tol):
    return kktlab.residuals(PROBLEM, [1, 2 + miss], feas_tol=feas_tol).primal_feasibility.ok


def by_assert_optimal(miss, feas_tol):
    with suppress(AssertionError):
        return assert_optimal(PROBLEM, [1, 2 + miss], feas_tol=feas_tol).ok
    return False


def by_linprog(miss, feas_tol):
    result = OptimizeResult(x=np.array([1, 2 + miss]), status=0)
    return kktlab.verify_scipy(result, c=[1, 0], bounds=(1, 2), feas_tol=feas_tol).ok


def by_minimize(miss, feas_tol):
    result = OptimizeResult(x=np.array([1, 2 + miss]), success=True)
    call = {"fun": lambda x: x[0], "jac": lambda x: [1, 0], "x0": [1, 1], "bounds": [(1, 2)] * 2}
    if isinstance(feas_tol, dict):  # its bounds are one constraint, with an entry for each variable
        names = {"lb": "bounds[0]", "ub": "bounds[1]"}
        feas_tol = {names[name]: value for name, value in feas_tol.items()}
    return kktlab.verify_scipy(result, convex=True, feas_tol=feas_tol, **call).ok


def by_cvxpy_objects(miss, feas_tol):
    x = cp.Variable(2)
    rows = {"lb": x >= 1, "ub": x <= 2}
    if isinstance(feas_tol, dict):
        feas_tol = {rows[name]: value for name, value in feas_tol.items()}
    problem = cp.Problem(cp.Minimize(x[0]), list(rows.values()))
    return kktlab.verify(problem, [1, 2 + miss], feas_tol=feas_tol).ok


EVERY_SETTING = pytest.mark.parametrize(
    ("miss", "feas_tol", "is_allowed"),
    [
        (1e-3, None, False),
        (1e-3, 2e-3, True),
        (1e-3, 5e-4, False),
        (1e-3, {"ub": 2e-3}, True),
        (1e-3, {"lb": 2e-3}, False),
        (1e-9, None, True),
        (1e-9, 5e-10, False),
        (1e-9, {"ub": 0}, False),
        (1e-9, {"lb": 0}, True),
        (0, 0, True),
    ],
    ids=str,
)


@EVERY_SETTING
@pytest.mark.parametrize(
    "judge",
    [
        by_verify,
        by_proof,
        by_residuals,
        by_assert_optimal,
        by_linprog,
        by_minimize,
        by_cvxpy_objects,
    ],
)
def test_in_python(judge, miss, feas_tol, is_allowed):
    assert judge(miss, feas_tol) == is_allowed


@EVERY_SETTING
def test_on_the_command_line(miss, feas_tol, is_allowed, tmp_path):
    problem, answer = tmp_path / "a.lp", tmp_path / "a.csv"
    problem.write_text("min\n x\nst\n lb: x >= 1\n ub: y <= 2\nend\n")
    answer.write_text(f"x,1\ny,{2 + miss}\n")
    given = [] if feas_tol is None else [feas_tol]
    if isinstance(feas_tol, dict):
        given = [f"{name}={value}" for name, value in feas_tol.items()]
    options = [f"--feas-tol={each}" for each in given]
    assert main(["verify", str(problem), str(answer), *options]) == (0 if is_allowed else 1)


@pytest.mark.parametrize(
    ("miss", "feas_tol", "is_allowed"),
    [(1e-3, None, False), (1e-3, 2e-3, True), (1e-9, None, True), (1e-9, 5e-10, False)],
)
@pytest.mark.parametrize("by_name", [False, True])
def test_on_an_estimator(miss, feas_tol, is_allowed, by_name):
    # The second feature is nearly orthogonal to all else, so its coefficient hardly matters.
    X, y = np.array([[1, 0], [2, 0], [0, 1e-3]]), np.array([1, 3, 0])
    model = LinearRegression(positive=True, fit_intercept=False).fit(X, y)
    model.coef_[1] = -miss
    if by_name and feas_tol:
        feas_tol = dict.fromkeys(kktlab.verify_estimator(model, X, y).constraints, feas_tol)
    assert kktlab.verify_estimator(model, X, y, feas_tol=feas_tol).ok == is_allowed


def test_an_entrys_own_value_comes_before_its_constraints():
    assert by_verify(1e-3, {"ub[1]": 2e-3, "ub": 0})
    assert not by_verify(1e-3, {"ub[1]": 0, "ub": 2e-3})


def test_an_allowed_violation_does_not_excuse_the_objective():
    assert not kktlab.verify(PROBLEM, [1 - 1e-3, 2], feas_tol=1e-2)
    assert kktlab.verify(PROBLEM, [1 - 1e-3, 2], feas_tol=1e-2, atol=1e-2)


@pytest.mark.parametrize("feas_tol", [-1, np.nan, np.inf, "1e-3", [1e-3], {"ub": -1}, {"up": 1}])
def test_a_bad_value_or_name_is_refused(feas_tol):
    with pytest.raises(InputError, match="feas_tol"):
        by_verify(0, feas_tol)
