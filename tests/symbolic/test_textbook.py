"""Derivations for symbolic sizes against hand derivations, and against `verify` on numbers."""

import numpy as np
import pytest
import sympy as sp
from sympy import Abs, Eq, IndexedBase, MatrixSymbol, OneMatrix, Sum, exp, log

import kktlab
from kktlab import Problem, derive

n, d, m = sp.symbols("n d m", integer=True, positive=True)
i, j = sp.symbols("i j", integer=True)
lam, C, epsilon, radius = sp.symbols("lam C epsilon radius", positive=True)
b = sp.Symbol("b", real=True)

Phi, y, w = MatrixSymbol("Phi", n, d), MatrixSymbol("y", n, 1), MatrixSymbol("w", d, 1)
xi, xi_star, ones = MatrixSymbol("xi", n, 1), MatrixSymbol("xi_star", n, 1), OneMatrix(n, 1)
A, P = MatrixSymbol("A", m, d), MatrixSymbol("P", d, d)
c, limit = MatrixSymbol("c", d, 1), MatrixSymbol("limit", m, 1)
x, a = IndexedBase("x"), IndexedBase("a")

rng = np.random.default_rng(3)
X, Y = rng.normal(size=(5, 3)), rng.normal(size=5)
A_, C_, WEIGHTS = rng.uniform(0.5, 2, (2, 3)), rng.uniform(0.5, 2, 3), np.array([0.2, 0.7, 1.5])
LIMIT, P_ = A_ @ [0.3, 0.5, 0.2], X.T @ X


def total(term):
    return Sum(term, (i, 1, n))


def squared(vector):
    return vector.T * vector


def same(found, expected):
    difference = found - expected
    return difference.doit().expand().doit() in (0, sp.ZeroMatrix(*getattr(found, "shape", (1, 1))))


def svr():
    r = y - Phi * w - b * ones
    g = {
        "alpha": r - epsilon * ones - xi,
        "alpha_star": -r - epsilon * ones - xi_star,
        "mu": -xi,
        "mu_star": -xi_star,
    }
    objective = squared(w) / 2 + C * ones.T * (xi + xi_star)
    return derive(Problem(objective, g), variables=[w, b, xi, xi_star])


def indexed_svr():
    w, Phi, y, xi, xi_star = map(IndexedBase, ["w", "Phi", "y", "xi", "xi_star"])
    r = y[i] - Sum(Phi[i, j] * w[j], (j, 1, d)) - b
    g = {
        "alpha": r <= epsilon + xi[i],
        "alpha_star": -r <= epsilon + xi_star[i],
        "mu": xi[i] >= 0,
        "mu_star": xi_star[i] >= 0,
    }
    objective = Sum(w[j] ** 2, (j, 1, d)) / 2 + C * total(xi[i] + xi_star[i])
    return derive(Problem(objective, g), variables=[w, b, xi, xi_star])


def indexed_ridge():
    w, Phi, y = map(IndexedBase, ["w", "Phi", "y"])
    r = y[i] - Sum(Phi[i, j] * w[j], (j, 1, d)) - b
    return derive(Problem(total(r**2) + lam * Sum(w[j] ** 2, (j, 1, d))), variables=[w, b])


def ridge():
    return derive(Problem(squared(Phi * w - y) + lam * squared(w)), variables=[w])


def norm_constrained():
    problem = Problem(squared(Phi * w - y), {"norm": sp.Trace(squared(w)) <= radius})
    return derive(problem, variables=[w])


def water_filling():
    problem = Problem(total(log(a[i] + x[i])), [x[i] >= 0], [Eq(total(x[i]), 1)], maximize=True)
    return derive(problem, variables=[x])


def over_w(*arguments, **options):
    return lambda: derive(Problem(*arguments), variables=[w], **options)


def over_x(*arguments):
    return lambda: derive(Problem(*arguments), variables=[x])


def ridge_value(X, Y, weight):
    return Y @ Y - Y @ X @ np.linalg.solve(X.T @ X + weight * np.eye(3), X.T @ Y)


def svr_value(u):
    beta = u["alpha"] - u["alpha_star"]
    return -beta @ X @ X.T @ beta / 2 + Y @ beta - 0.1 * (u["alpha"] + u["alpha_star"]).sum()


def qp_value(u):
    pull = C_ + A_.T @ u["g1"]
    return -pull @ np.linalg.solve(P_, pull) / 2 + LIMIT @ u["g1"]


REGRESSION = {"Phi": X, "y": Y}
CENTRED = ridge_value(X - X.mean(axis=0), Y - Y.mean(), 0.5)
BUDGET = [total(x[i]) - 1]
# The derivation, its data, and the dual function as derived by hand. With "free", that is finite
# at any multipliers near the optimal ones.
PROBLEMS = {
    "ridge": (ridge, REGRESSION | {lam: 0.5}, lambda u: ridge_value(X, Y, 0.5), "free"),
    "ridge with an intercept": (
        lambda: derive(
            Problem(squared(Phi * w + b * ones - y) + lam * squared(w)), variables=[w, b]
        ),
        REGRESSION | {lam: 0.5},
        lambda u: CENTRED,
        "free",
    ),
    "ridge with indices": (indexed_ridge, REGRESSION | {lam: 0.5}, lambda u: CENTRED, "free"),
    "ridge as an entry": (
        over_w(squared(Phi * w - y)[0, 0] + lam * squared(w)[0, 0]),
        REGRESSION | {lam: 0.5},
        lambda u: ridge_value(X, Y, 0.5),
        "free",
    ),
    "norm constraint": (
        norm_constrained,
        REGRESSION | {radius: 0.01},
        lambda u: ridge_value(X, Y, u["norm"][0]) - 0.01 * u["norm"][0],
        "free",
    ),
    "SVR": (svr, REGRESSION | {C: 2, epsilon: 0.1}, svr_value, "tied"),
    "SVR with indices": (indexed_svr, REGRESSION | {C: 2, epsilon: 0.1}, svr_value, "tied"),
    "water-filling": (
        water_filling,
        {a: WEIGHTS},
        lambda u: (1 + np.log(u["h1"] - u["g1"]) - WEIGHTS * (u["h1"] - u["g1"])).sum() - u["h1"],
        "free",
    ),
    "maximum entropy": (
        over_x(total(x[i] * log(x[i])), [], [*BUDGET, total(a[i] * x[i]) - b]),
        {a: WEIGHTS, b: 0.6},
        lambda u: -np.exp(-1 - u["h1"] - u["h2"] * WEIGHTS).sum() - u["h1"] - 0.6 * u["h2"],
        "free",
    ),
    "projection on the simplex": (
        over_x(total((x[i] - a[i]) ** 2) / 2, [-x[i]], BUDGET),
        {a: WEIGHTS},
        lambda u: (WEIGHTS**2 - (WEIGHTS + u["g1"] - u["h1"]) ** 2).sum() / 2 - u["h1"],
        "free",
    ),
    "LP in standard form": (
        over_w(c.T * w, [-w], [A * w - limit]),
        {c: C_, A: A_, limit: LIMIT},
        lambda u: -LIMIT @ u["h1"],
        "tied",
    ),
    "QP": (
        over_w(w.T * P * w / 2 + c.T * w, [A * w + limit], symmetric=[P]),
        {P: P_, c: C_, A: A_, limit: LIMIT},
        qp_value,
        "free",
    ),
    "least norm": (
        over_w(squared(w), [], [A * w - limit]),
        {A: A_, limit: LIMIT},
        lambda u: -u["h1"] @ A_ @ A_.T @ u["h1"] / 4 - LIMIT @ u["h1"],
        "free",
    ),
    "least l1 norm": (
        over_x(total(Abs(x[i])), [], [total(a[i] * x[i]) - 1]),
        {a: WEIGHTS},
        lambda u: -u["h1"],
        "tied",
    ),
    "analytic centre": (
        over_x(-total(log(x[i])), [], [total(a[i] * x[i]) - 1]),
        {a: WEIGHTS},
        lambda u: (1 + np.log(u["h1"] * WEIGHTS)).sum() - u["h1"],
        "free",
    ),
    "sum of exponentials": (
        over_x(total(exp(x[i])), [1 - total(a[i] * x[i])]),
        {a: WEIGHTS},
        lambda u: (u["g1"] * WEIGHTS * (1 - np.log(u["g1"] * WEIGHTS))).sum() + u["g1"],
        "free",
    ),
    "linear over a ball": (
        over_w(c.T * w, [sp.Trace(squared(w)) - radius]),
        {c: C_, radius: 2},
        lambda u: -C_ @ C_ / (4 * u["g1"]) - 2 * u["g1"],
        "free",
    ),
}


@pytest.mark.parametrize("name", PROBLEMS)
def test_derivation_agrees_with_hand_and_with_verify(name):
    make, data, by_hand, working = PROBLEMS[name]
    derivation = make().subs(data)
    problem = derivation.problem
    cert = kktlab.verify(problem, kktlab.solve(problem))
    assert cert
    best, sense = cert.solution, -1 if problem.form.maximize else 1
    optimum = pytest.approx(sense * cert.objective, rel=1e-6)

    conditions = derivation.conditions
    for found in (*conditions.stationarity.values(), *conditions.complementary_slackness.values()):
        if "l1" not in name:
            assert derivation.evaluate(found, best) == pytest.approx(0, abs=1e-4)
    assert derivation.evaluate(derivation.lagrangian, best) == optimum

    dual = derivation.dual_function
    assert dual(best) == optimum
    for factor in (1, 1.1) if working == "free" else (1,):
        u = {key: factor * np.ravel(value) for key, value in best.dual.items()}
        expected = np.asarray(by_hand(u)).item()
        found = derivation.evaluate(dual.expression, kktlab.Solution(dual=u))
        assert found == pytest.approx(expected, rel=1e-9)
    for found in dual.minimiser.values():
        assert derivation.evaluate(found, best) == pytest.approx(0, abs=1e-4)

    dual_cert = kktlab.verify(derivation.dual_problem, kktlab.solve(derivation.dual_problem))
    assert dual_cert
    assert dual_cert.objective == pytest.approx(cert.objective, rel=1e-6)


def test_ridge_formula():
    found = ridge().dual_function
    assert same(found.minimiser["w"].rhs, (Phi.T * Phi + lam * sp.Identity(d)).inv() * Phi.T * y)
    assert not found.provided


def test_norm_constraint_gives_ridge_with_the_multiplier_as_its_weight():
    found = norm_constrained()
    weight = found.multipliers["norm"]
    assert same(found.conditions.stationarity["w"].lhs, 2 * (Phi.T * (Phi * w - y) + weight * w))
    slackness = found.conditions.complementary_slackness["norm"].lhs
    assert same(slackness, weight * (sp.Trace(w.T * w) - radius))
    assert same(
        found.dual_function.minimiser["w"].rhs,
        ridge().dual_function.minimiser["w"].rhs.xreplace({lam: weight}),
    )


def test_svr_conditions_and_dual():
    found = svr()
    alpha, alpha_star, mu, mu_star = found.multipliers.values()
    stationarity = found.conditions.stationarity
    assert same(stationarity["w"].lhs, w - Phi.T * (alpha - alpha_star))
    assert same(stationarity["xi"].lhs, C * ones - alpha - mu)
    assert same(stationarity["xi_star"].lhs, C * ones - alpha_star - mu_star)
    assert same(stationarity["b"].lhs, sp.Trace(ones.T * alpha_star) - sp.Trace(ones.T * alpha))
    dual = found.dual_problem
    assert not dual.objective.has(w, b, xi, mu, mu_star)
    bounds = {(r.lhs, r.rel_op, r.rhs) for r in dual.constraints if r.rel_op != "=="}
    zero = sp.ZeroMatrix(n, 1)
    sides = (("<=", C * ones), (">=", zero))
    assert bounds == {(each, *side) for each in (alpha, alpha_star) for side in sides}


def test_indexed_svr_conditions():
    found = indexed_svr()
    alpha, _, mu, _ = found.multipliers.values()
    box = found.conditions.stationarity["xi"]
    assert box.lhs == C - alpha[i] - mu[i]
    assert box.limits == ((i, 1, n),)
    assert found.conditions.complementary_slackness["mu"].lhs == -mu[i] * IndexedBase("xi")[i]


def test_water_filling_conditions():
    found = water_filling()
    floor, level = found.multipliers.values()
    assert found.conditions.stationarity["x"].lhs == level - floor[i] - 1 / (a[i] + x[i])
    (domain,) = found.dual_function.domain
    assert domain.relation == (level > floor[i])


def test_lp_dual_has_no_slack_multiplier():
    found = PROBLEMS["LP in standard form"][0]()
    (constraint,) = found.dual_problem.constraints
    assert constraint.rel_op == ">="
    assert same(constraint.lhs - constraint.rhs, c + A.T * found.multipliers["h1"])
    known = found.subs({c: C_, A: A_, limit: LIMIT})
    assert known.dual_function({"g1": C_, "h1": [0, 0]}) == 0
    assert known.dual_function({"g1": C_, "h1": [1, 0]}) == -np.inf


def test_a_matrix_is_not_taken_to_be_symmetric_unless_declared():
    slope = derive(Problem(w.T * P * w), variables=[w]).conditions.stationarity["w"].lhs
    assert same(slope, (P + P.T) * w)


def test_a_product_of_matrices_is_bracketed_as_a_number():
    found = derive(Problem(sp.Trace(ones.T * y) ** 2), variables=[y])
    assert sp.latex(found.lagrangian) == r"\left(\mathbf{1}^{T} y\right)^{2}"


def test_log_determinant():
    S, V = MatrixSymbol("S", d, d), MatrixSymbol("V", d, d)
    found = derive(Problem(sp.Trace(S * V) - log(sp.Determinant(V))), variables=[V])
    assert same(found.conditions.stationarity["V"].lhs, S.T - V.inv().T)


def test_the_envelope_leaves_out_the_sizes():
    # C weighs the slack variables, and n is only the length of the vector of ones.
    slopes = svr().envelope
    assert n not in slopes and same(slopes[C], sp.Trace(ones.T * xi) + sp.Trace(ones.T * xi_star))
