"""The textbook's statements, as kktlab computes them."""

import cvxpy as cp
import numpy as np
import pytest
import sympy as sp
from kktlab.problems import norm_constrained, ridge, svr
from numpy.testing import assert_allclose

import kktlab

RNG = np.random.default_rng(0)
PHI = RNG.normal(size=(40, 4))
Y = PHI @ [1, -2, 0.5, 0] + 1 + 0.5 * RNG.normal(size=40)
GRAM, MOMENTS = PHI.T @ PHI, PHI.T @ Y
C, EPSILON = 2.0, 0.3

# ------------------------------------------------------------ the general problem


def textbook_problem():
    """min |x|^2 with x0 >= 1 and x0 + x1 = 3/2: x = (1, 1/2), lambda = 1, mu = -1."""
    return kktlab.Problem.from_matrices(2 * np.eye(2), [0, 0], [[-1, 0]], [-1], [[1, 1]], [1.5])


def lagrangian(x, lam, mu):
    return x @ x + lam * (1 - x[0]) + mu * (x.sum() - 1.5)


def dual_function(lam, mu):
    return lagrangian(np.array([lam - mu, -mu]) / 2, lam, mu)


def test_the_conditions_suffice_for_a_convex_problem_and_close_the_gap():
    claim = kktlab.Solution({"x": [1, 0.5]}, {"A_ub": [1], "A_eq": [-1]})
    cert = kktlab.verify(textbook_problem(), claim)
    assert cert and cert.lower == pytest.approx(dual_function(1, -1)) == 1.25
    assert all(abs(condition.residual) < 1e-12 for condition in cert.conditions.values())


@pytest.mark.parametrize(
    ("condition", "x", "lam", "mu"),
    [
        ("stationarity", [1, 0.5], 2, -1),
        ("primal_feasibility", [0.75, 0.75], 0, -1.5),
        ("dual_feasibility", [1, 0.5], -1, -1),
        ("complementary_slackness", [1.5, 0], 3, 0),
    ],
)
def test_each_condition_can_fail(condition, x, lam, mu):
    claim = kktlab.Solution({"x": x}, {"A_ub": [lam], "A_eq": [mu]})
    assert not kktlab.residuals(textbook_problem(), claim)[condition].ok


def test_weak_duality_and_the_gap_bounds_the_suboptimality():
    x = np.array([1.5, 0.0])
    cert = kktlab.verify(textbook_problem(), {"x": x})
    assert cert.gap >= x @ x - 1.25
    for lam, mu in zip(RNG.uniform(0, 3, 20), RNG.normal(size=20), strict=True):
        assert dual_function(lam, mu) <= min(lagrangian(x, lam, mu), cert.upper)
        assert lagrangian(x, lam, mu) <= cert.objective
    # With other multipliers, L may lie below the dual's maximum.
    assert lagrangian(x, 10, 0) < cert.lower


def test_without_a_constraint_qualification_an_optimum_has_no_multiplier():
    x = cp.Variable(name="x")
    problem = kktlab.Problem(x, g={"g": cp.square(x)})
    for lam in (0, 1, 1e3):
        found = kktlab.residuals(problem, kktlab.Solution({x: 0}, {"g": lam}))
        assert found.primal_feasibility.ok and found.stationarity.residual == pytest.approx(1)
    assert kktlab.verify(problem, {x: 0}).verdict in ("optimal", "undecided")


def test_without_convexity_the_conditions_do_not_suffice():
    problem = kktlab.Problem.from_matrices([[-2]], [0], lb=-1, ub=2)
    cert = kktlab.verify(problem, {"x": [-1]})  # worth -1, where x = 2 is worth -4
    assert cert.verdict in ("kkt_point", "suboptimal") and not cert.ok
    assert all(condition.ok for condition in kktlab.residuals(problem, {"x": [-1]}).values())


def test_the_domain_is_part_of_the_problem():
    x = sp.Symbol("x", real=True)
    assert kktlab.verify(kktlab.Problem(x - sp.log(x)), {x: -1}).verdict == "violates_constraints"


# ------------------------------------- least squares, ridge and the norm constraint


@pytest.mark.parametrize("lam", [0, 3])
def test_the_closed_forms(lam):
    solution = kktlab.solve(ridge(PHI, Y, lam, intercept=False))
    assert_allclose(solution.primal["w"], np.linalg.inv(GRAM + lam * np.eye(4)) @ MOMENTS)


def test_the_intercept_is_not_penalised():
    plain, shifted = (kktlab.solve(ridge(PHI, Y + shift, 3)) for shift in (0, 100))
    assert shifted.primal["b"] - plain.primal["b"] == pytest.approx(100)
    assert shifted.value == pytest.approx(plain.value)


def test_training_error_grows_with_lam_while_test_error_can_fall():
    rng = np.random.default_rng(1)
    X = rng.normal(size=(500, 20))
    y = X[:, 0] + rng.normal(size=500)
    path = ridge(X[:25], y[:25]).path([0, 0.1, 1, 10, 100])
    assert (np.diff(path.error) > 0).all()
    test_error = ((path.w @ X[25:].T + path.b[:, None] - y[25:]) ** 2).sum(axis=1)
    assert test_error[3] < test_error[0]


@pytest.mark.parametrize("xi", [1e-4, 1, 4, 100])
def test_the_constrained_solution_is_ridge_at_its_multiplier(xi):
    solution = kktlab.solve(norm_constrained(PHI, Y, xi, intercept=False))
    w, lam = solution.primal["w"], solution.dual["norm"]
    assert_allclose((GRAM + lam * np.eye(4)) @ w, MOMENTS)
    assert lam >= 0 and w @ w <= xi and lam * (w @ w - xi) == pytest.approx(0, abs=1e-9)


def test_each_lam_matches_one_xi_and_back():
    problem = ridge(PHI, Y, 7)
    w = kktlab.solve(problem).primal["w"]
    assert problem.xi_for(7) == pytest.approx(w @ w)
    assert problem.lam_for(w @ w) == pytest.approx(7)
    assert_allclose(kktlab.solve(norm_constrained(PHI, Y, w @ w)).primal["w"], w)


def test_lam_is_zero_once_the_least_norm_solution_fits():
    X, y = PHI[:3], Y[:3]
    least = np.sum((np.linalg.pinv(X) @ y) ** 2)
    problem = ridge(X, y, intercept=False)
    assert problem.lam_for(1.001 * least) == 0 < problem.lam_for(0.999 * least)


@pytest.mark.parametrize("intercept", [False, True])
def test_the_multiplier_lies_between_its_bounds_and_grows_without_limit(intercept):
    X, y = PHI - intercept * PHI.mean(axis=0), Y - intercept * Y.mean()
    smallest, *_, alpha = np.linalg.eigvalsh(X.T @ X)
    problem, size = ridge(PHI, Y, intercept=intercept), np.linalg.norm(X.T @ y)
    for xi in (1, 1e-2, 1e-12):
        lam, ratio = problem.lam_for(xi), size / np.sqrt(xi)
        assert problem.lam_bounds(xi) == pytest.approx((ratio - alpha, ratio - smallest))
        assert ratio - alpha <= size / np.sqrt(problem.xi_for(lam)) - alpha + 1e-9 * lam
        assert ratio - alpha <= lam <= ratio - smallest
    assert lam > 1e7


# ------------------------------------------------------ support vector regression


@pytest.fixture(scope="module", params=["linear", "rbf"])
def machine(request):
    problem = svr(PHI, Y, C, EPSILON, request.param, gamma=0.2)
    is_linear = request.param == "linear"
    K = PHI @ PHI.T if is_linear else np.exp(-0.2 * ((PHI[:, None] - PHI) ** 2).sum(axis=2))
    solution = kktlab.solve(problem)
    return problem, solution, K, solution.dual["alpha"] - solution.dual["alpha_star"]


def test_stationarity(machine):
    problem, solution, _, beta = machine
    dual = solution.dual
    if problem.kernel == "linear":
        assert_allclose(solution.primal["w"], PHI.T @ beta, atol=1e-8)
    else:
        assert_allclose(solution.primal["beta"], beta)
    assert_allclose([dual["alpha"] + dual["mu"], dual["alpha_star"] + dual["mu_star"]], C)
    assert beta.sum() == pytest.approx(0, abs=1e-12)
    assert all(((values >= 0) & (values <= C)).all() for values in dual.values())


def test_slackness(machine):
    problem, solution, *_ = machine
    r, dual = Y - problem.predict(solution), solution.dual
    for sign, star in ((1, ""), (-1, "_star")):
        alpha, xi = dual["alpha" + star], solution.primal["xi" + star]
        assert (sign * r <= EPSILON + xi + 1e-12).all() and (xi >= 0).all()
        products = [alpha * (sign * r - EPSILON - xi), dual["mu" + star] * xi, (C - alpha) * xi]
        assert_allclose(products, 0, atol=1e-8)
    assert not (dual["alpha"] * dual["alpha_star"]).any()


def test_the_three_classes(machine):
    problem, solution, _, beta = machine
    classes, is_between = problem.classes(solution), (beta != 0) & (np.abs(beta) < C)
    assert set(classes) == {"inside", "on", "outside"}
    assert not beta[classes == "inside"].any()
    assert (np.abs(beta[classes == "outside"]) == C).all()
    assert (classes[is_between] == "on").all()


def test_b_comes_from_any_sample_on_the_edge(machine):
    problem, solution, K, beta = machine
    is_between = (beta != 0) & (np.abs(beta) < C)
    assert_allclose((Y - K @ beta - EPSILON * np.sign(beta))[is_between], solution.primal["b"])
    assert_allclose(problem.intercept_interval(solution), solution.primal["b"])


def test_with_no_sample_on_the_edge_b_is_an_interval():
    # Both multipliers are C, so w = 2C = 0.2, and b may go anywhere that leaves both outside.
    problem = svr([[-1.0], [1.0]], [-3.0, 3.0], C=0.1, epsilon=0.5)
    assert problem.intercept_interval(kktlab.solve(problem)) == pytest.approx((-2.3, 2.3))
    for b in (-2.3, 0, 2.3, 2.5):
        xi = np.maximum([[0, 2.3 - b], [2.3 + b, 0]], 0)
        point = {"w": [0.2], "b": b, "xi": xi[0], "xi_star": xi[1]}
        assert bool(kktlab.verify(problem, point)) == (b <= 2.3)


def test_the_dual_meets_the_primal_and_predicts_through_the_kernel(machine):
    problem, solution, K, beta = machine
    value = -beta @ K @ beta / 2 + Y @ beta - EPSILON * np.abs(beta).sum()
    dual = kktlab.solve(problem.dual(), "CLARABEL")
    assert [solution.value, dual.value] == pytest.approx([value, value], rel=1e-6)
    assert_allclose(dual.primal["alpha"] - dual.primal["alpha_star"], beta, atol=1e-3)
    assert dual.dual["b"] == pytest.approx(solution.primal["b"], rel=1e-4)
    assert_allclose(problem.predict(solution, PHI), K @ beta + solution.primal["b"], atol=1e-7)
