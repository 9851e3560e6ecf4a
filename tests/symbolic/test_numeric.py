"""Duals and conditions of cvxpy problems, matrix problems and the instances."""

import cvxpy as cp
import numpy as np
import pytest
from kktlab.problems import norm_constrained, ridge, svr

import kktlab
from kktlab import derive
from kktlab.model import Statement

rng = np.random.default_rng(1)
X, y = rng.normal(size=(7, 3)), rng.normal(size=7)
x, t = cp.Variable(3, name="x"), cp.Variable(name="t")
S, M = cp.Variable((3, 3), name="S", symmetric=True), cp.Variable((2, 2), name="M")
fit = cp.sum_squares(X @ x - y)


def minimise(f, *constraints):
    return lambda: cp.Problem(cp.Minimize(f), list(constraints))


def with_ranges(builder):
    v = builder.variable("v", (3,))
    builder.between("rows", v, np.array([-1, 2, -np.inf]), np.array([4, np.inf, 3]))
    return builder.finish((v * np.array([1.0, 2, -1])).sum() + 5)


# These are smooth, or their kinks are stated as constraints.
SMOOTH = {
    "ridge": lambda: ridge(X, y, lam=0.5),
    "norm constraint": lambda: norm_constrained(X, y, xi=0.01),
    "SVR": lambda: svr(X, y, C=2.0),
    "kernel SVR": lambda: svr(X, y, kernel="rbf"),
    "LP": lambda: kktlab.Problem.from_matrices(
        q=[1, 2, -1], A_eq=[[1, 1, 2]], b_eq=[1], lb=0, ub=[None, 3, 0.25]
    ),
    "QP": lambda: kktlab.Problem.from_matrices(X.T @ X, y[:3], X, np.abs(y) / 9, lb=-1),
    "ranges": lambda: kktlab.Problem.from_statement(Statement(with_ranges)),
    "shifted square": minimise(3 * cp.sum_squares(x - y[:3]) + 2, x >= 0.5),
    "entropy": lambda: cp.Problem(cp.Maximize(cp.sum(cp.entr(x))), [cp.sum(x) == 1, x[0] >= 0.5]),
    "log-sum-exp": minimise(cp.log_sum_exp(X @ x) + fit, cp.exp(x) <= 0.9),
    "second-order cone": minimise(t, cp.SOC(t, X @ x - y)),
    "exponential cone": minimise(fit, cp.ExpCone(x[0] + 1, x[1], x[2])),
    "power cone": minimise(fit, cp.PowCone3D(x[0], x[1], x[2] + 2, 0.3)),
    "semidefinite": minimise(cp.trace(X.T @ X @ S), S >> 0, cp.trace(S) == 1),
}
KINKED = {
    "lasso": minimise(fit + cp.norm1(x)),
    "norms": minimise(cp.norm(X @ x - y, 3), cp.norm(x) <= 0.1),
    "eigenvalue": minimise(cp.lambda_max(S + X.T @ X), cp.trace(S) == 0),
    "lopsided matrix": minimise(cp.sum_squares(M - X[:2, :2] + 2), M >> 0),
    "rewritten function": minimise(cp.matrix_frac(y[:3], S), cp.trace(S) <= 1),
    "nuclear norm": minimise(cp.normNuc(M), M[0] == 1, M[1, 0] == 3),
    "geometric": lambda: cp.Problem(cp.Maximize(cp.geo_mean(x)), [np.abs(X) @ x <= 1]),
}


def certified(problem):
    cert = kktlab.verify(problem, kktlab.solve(problem))
    assert cert, str(cert)
    return cert


@pytest.mark.parametrize("name", SMOOTH | KINKED)
def test_the_dual_meets_the_primal(name):
    problem = (SMOOTH | KINKED)[name]()
    primal, derivation = certified(problem), derive(problem)
    dual = certified(derivation.dual_problem)
    assert dual.objective == pytest.approx(primal.objective, rel=2e-6)
    # The dual's variables are the user's multipliers: they certify the primal's point.
    multipliers = {key: dual.solution.primal[key] for key in primal.solution.dual}
    assert kktlab.verify(problem, kktlab.Solution(primal.solution.primal, multipliers), tol=1e-5)
    sense = -1 if primal.record.form.maximize else 1
    value = derivation.dual_function(primal.solution)
    assert value == pytest.approx(sense * primal.objective, rel=1e-5)
    assert "Stationarity" in str(derivation)
    assert derivation.latex().startswith(r"\begin{aligned}")


@pytest.mark.parametrize("name", SMOOTH)
def test_formulas_hold_at_the_certified_optimum(name):
    problem = SMOOTH[name]()
    cert, derivation = certified(problem), derive(problem)
    best, sense = cert.solution, -1 if cert.record.form.maximize else 1
    optimum = pytest.approx(sense * cert.objective, rel=1e-5)
    assert derivation.evaluate(derivation.lagrangian, best) == optimum
    conditions = derivation.conditions
    for found in (*conditions.stationarity.values(), *conditions.complementary_slackness.values()):
        assert derivation.evaluate(found, best) == pytest.approx(0, abs=1e-3)
    assert derivation.dual_function.has_closed_form == (name != "log-sum-exp")
    if derivation.dual_function.has_closed_form:
        assert derivation.evaluate(derivation.dual_function.expression, best) == optimum


def test_what_a_rewriting_adds_is_among_the_conditions():
    found = derive(KINKED["rewritten function"]()).conditions
    assert any("psd cone" in str(each) for each in found.primal_feasibility.values())
    assert len(derive(SMOOTH["entropy"]()).conditions.primal_feasibility) == 2


def test_dual_function_away_from_the_optimum():
    dual = derive(SMOOTH["shifted square"]()).dual_function
    (name,) = derive(SMOOTH["shifted square"]()).multipliers
    u = np.array([1.0, 0, 4])
    assert dual({name: u}) == pytest.approx(2 + u @ (0.5 - y[:3]) - u @ u / 12)
    with pytest.raises(kktlab.InputError, match="not dual feasible"):
        dual({name: -u})
    with pytest.raises(kktlab.InputError, match=f"needs a multiplier for {name}"):
        dual({})


def test_dual_function_of_an_lp_is_minus_infinity_off_its_domain():
    dual = derive(kktlab.Problem.from_matrices(q=[1, 2], lb=[3, 4])).dual_function
    assert dual({"lb": [1, 2]}) == pytest.approx(11)
    assert dual({"lb": [1, 1]}) == -np.inf


def test_the_dual_of_an_infeasible_problem_is_unbounded():
    problem = kktlab.Problem.from_matrices(q=[1, 1], A_ub=[[1, 1]], b_ub=[-1], lb=0)
    dual = derive(problem).dual_problem
    assert kktlab.verify(dual, kktlab.solve(dual)).verdict == "unbounded"


def test_too_many_parts_for_formulas_still_have_a_dual():
    derivation = derive(cp.Problem(cp.Minimize(t), [t >= k for k in range(200)]))
    with pytest.raises(kktlab.UnsupportedError, match="at most"):
        derivation.lagrangian  # noqa: B018
    assert "at most" in str(derivation)
    assert certified(derivation.dual_problem).objective == pytest.approx(199)


def test_a_dual_function_may_be_zero():
    v = cp.Variable(2)
    nearest = cp.Problem(cp.Minimize(cp.sum_squares(v - [2, 0.4])), [cp.norm1(v) <= 1])
    assert -1e-11 < kktlab.derive(nearest).dual_function({"g1": 0}) <= 0
