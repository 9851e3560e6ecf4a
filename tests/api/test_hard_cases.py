"""The smallest case of each kind of false verdict that the campaign has found."""

import cvxpy as cp
import numpy as np
import pandas as pd
import pytest
import sympy as sp
from kktlab.problems import norm_constrained, ridge
from scipy.optimize import OptimizeResult
from sklearn.linear_model import PoissonRegressor, Ridge
from sklearn.metrics import mean_poisson_deviance

import kktlab

from_matrices = kktlab.Problem.from_matrices
x = cp.Variable(2, name="x")
PENALTY = 1e12 * cp.pos(x[0] - 50)

# The objective, the constraints, a worse point and the optimal value.
NOT_AT_ZERO = {
    "a tiny feature": (
        cp.exp(x[0] + 1e-9 * x[1]) - 3 * x[0] + x[1] ** 2,
        [],
        [0, 0],
        3 - 3 * np.log(3),
    ),
    "exp": (cp.sum(cp.exp(x)), [x >= -40], [-20, -20], 2 * np.exp(-40)),
    "logistic": (cp.sum(cp.logistic(x)), [x >= -30], [-20, -20], 2 * np.log1p(np.exp(-30))),
    "inv_pos": (cp.sum(cp.inv_pos(x)), [x <= 1e15, x >= 1], [1e8, 1e8], 2e-15),
    "inv_pos, farther": (cp.sum(cp.inv_pos(x)), [x <= 1e20, x >= 1], [1e13, 1e13], 2e-20),
    "a penalty beside squares": (cp.sum_squares(x - 1) + PENALTY, [], [4, 4], 0),
    "a penalty beside a nested term": (cp.norm1(x - 1) ** 2 + x[0] + PENALTY, [], [4, 4], 0.75),
    "a penalty beside a linear term": (cp.sum(x) + PENALTY, [x >= [1, -1]], [4, 4], 0),
}


@pytest.mark.parametrize("name", NOT_AT_ZERO)
def test_a_large_size_elsewhere_excuses_no_point(name):
    objective, constraints, point, best = NOT_AT_ZERO[name]
    cert = kktlab.verify(cp.Problem(cp.Minimize(objective), constraints), {x: point})
    assert cert.verdict == "suboptimal"
    assert cert.lower <= best <= cert.upper


def test_a_tiny_feature_does_not_widen_a_ball():
    X = np.array([[1, 1e-9], [2, -1e-9], [4, 3e-9]])
    problem = norm_constrained(X, np.array([1, 3, 3]), xi=100)
    found = kktlab.solve(problem).primal
    cert = kktlab.verify(problem, {"w": [found["w"][0], 50], "b": found["b"]})
    assert cert.verdict == "violates_constraints"


def test_huge_entries_elsewhere_do_not_loosen_a_row():
    A = [[-4, -6, -1, -4], [5, -3, 9, 5], [0, 0, 8, 0], [4, -4, 0, 4], [-1, 0, 0, -1]]
    problem = from_matrices(q=[1, 0, 0, 1], A_ub=A, b_ub=[-57, -30, -16, -16, -2])
    cert = kktlab.verify(problem, {"x": [2 - 2.0**29, 10.2, -1.89, 2.0**29]})
    assert cert.verdict == "violates_constraints"


@pytest.mark.parametrize("limit", [1e-17, 1e-9])
def test_a_limit_near_zero_is_no_stricter_than_zero(limit):
    problem = cp.Problem(cp.Minimize(cp.sum(x)), [cp.sum(cp.log(x)) >= limit])
    assert kktlab.verify(problem, {x: [1, 1 - 1e-16]})


@pytest.mark.parametrize("claim", [kktlab.Solution(status="unbounded"), {"x": np.zeros(3)}])
def test_a_singular_quadratic_with_a_linear_term_has_no_lower_bound(claim):
    # Along (-1, 0, 1) only the linear term changes.
    root = np.array([[7, -3, 7], [2, 5, 2]])
    problem = from_matrices(root.T @ root, [90, -40, 90 - 2.0**-10], [[3, 1, 3]], [1])
    assert kktlab.verify(problem, claim).verdict == "unbounded"


def test_minimize_s_value_is_checked_even_if_it_is_nan():
    result = OptimizeResult(x=np.ones(1), fun=np.nan, success=True)
    call = {"fun": lambda v: (v[0] - 1) ** 2 + 1, "jac": lambda v: 2 * (v - 1)}
    cert = kktlab.verify_scipy(result, **call, convex=True)
    assert cert.verdict == "optimal" and cert.value_ok is False


def test_a_right_jac_is_not_refused_beside_a_sharp_bend():
    # A smoothed |v - 1| + 1, at a bound 1e-7 short of its least.
    call = {
        "fun": lambda v: np.hypot(v[0] - 1, 1e-8) + 1,
        "jac": lambda v: (v - 1) / np.hypot(v - 1, 1e-8),
        "bounds": [(1 - 1e-7, 2)],
    }
    result = OptimizeResult(x=np.array([1 - 1e-7]), success=True)
    assert kktlab.verify_scipy(result, **call, convex=True).verdict in ("optimal", "undecided")
    with pytest.raises(kktlab.KKTError, match="does not match"):
        kktlab.verify_scipy(result, **call | {"jac": lambda v: np.array([-3.0])})


def test_a_proof_does_not_take_a_tiny_optimum_for_zero():
    problem = cp.Problem(cp.Minimize(cp.sum(cp.logistic(x))), [x >= -33])
    assert kktlab.verify(problem, {x: [-29, -29]}, prove=True).verdict == "suboptimal"


def test_terms_that_cancel_inside_a_callable_give_no_false_bound():
    # (v0 + v1 - 3)^2 + 1, expanded, far along its valley.
    P = np.full((2, 2), 1.9)
    call = {"fun": lambda v: v @ P @ v / 1.9 - 6 * v.sum() + 10, "jac": lambda v: P @ v / 0.95 - 6}
    for far in 1e7 * np.arange(1, 6):
        result = OptimizeResult(x=np.array([far + 3.3, -far]), success=True)
        cert = kktlab.verify_scipy(result, **call, convex=True)
        assert cert.lower <= 1 <= cert.upper


def test_redundant_equations_hide_no_descent_direction():
    # Along (-1, 0, 1) only the cost changes.
    A, b = [[-9, -9, -9], [-27, -27, -27]], [27, 81]
    rows = {"A_ub": [[-3, 0, -3], [1, 0, 1]], "b_ub": [10, 16], "A_eq": A, "b_eq": b}
    problem = from_matrices(q=[-90, -90, -90 - 2.0**-18], **rows)
    assert kktlab.verify(problem, {"x": [-2, -1, 0]}).verdict == "unbounded"


def test_a_point_whose_objective_overflows_is_suboptimal():
    problem = cp.Problem(cp.Minimize(cp.sum(cp.exp(x) - x)))
    assert kktlab.verify(problem, {x: [1000, 0]}).verdict == "suboptimal"


def test_rows_that_meet_only_where_a_bound_sends_them_are_not_infeasible():
    rows = {"A_ub": [[1, 1 - 2.0**-46]], "b_ub": [6], "A_eq": [[1, 1]], "b_eq": [14]}
    problem = from_matrices(q=[-1, 0], ub=[-(2.0**49), np.inf], **rows)
    assert kktlab.verify(problem, kktlab.Solution(status="infeasible")).verdict != "infeasible"


def test_a_proof_accepts_huge_multipliers_that_cancel():
    # Both sides of x0 = x1 are priced at 1e15, whose last digit is an eighth.
    sides = [x[0] - x[1] <= 0, x[1] - x[0] <= 0]
    problem = cp.Problem(cp.Minimize(cp.exp(x[0] - 1) + cp.square(x[1] - 2)), sides)
    found = kktlab.solve(problem)
    huge = {name: value + 1e15 for name, value in found.dual.items()}
    assert kktlab.verify(problem, kktlab.Solution(found.primal, huge), prove=True).ok


AT_LEAST_ONE = [cp.log(x[0]) >= 0, cp.inv_pos(x[0]) <= 1, cp.log(2 * x[0]) >= np.log(2)]


@pytest.mark.parametrize("limit", AT_LEAST_ONE)
@pytest.mark.parametrize("first", [-1, 0, 1e-9, 0.5, 1 - 1e-9])
def test_a_large_budget_does_not_loosen_a_functions_limit(limit, first):
    problem = cp.Problem(cp.Maximize(x[1]), [limit, cp.sum(x) <= 1e7])
    cert = kktlab.verify(problem, {x: [first, 1e7 - 2]})
    assert cert.verdict == ("optimal" if first > 0.9 else "violates_constraints")


def test_an_optimum_that_is_small_beside_a_constant_is_not_zero():
    s = sp.Symbol("s")
    problem = kktlab.Problem(sp.expand((s - 10**6) ** 2) + sp.Rational(1, 8))
    assert kktlab.verify(problem, {s: 1e6 + 500}).verdict == "suboptimal"


@pytest.mark.parametrize("atom", [cp.rel_entr, cp.kl_div])
def test_a_divergence_of_zero_has_a_size(atom):
    problem = cp.Problem(cp.Minimize(cp.sum(atom(x, [0.3, 0.7]))), [cp.sum(x) == 1])
    problem.solve("CLARABEL")
    assert kktlab.verify(problem) and kktlab.verify(problem, {x: [0.3, 0.7]})
    assert kktlab.verify(problem, {x: [0.31, 0.69]}).verdict == "suboptimal"


@pytest.mark.parametrize("large", [2, 7])
def test_several_large_features_do_not_excuse_dropping_a_small_one(large):
    rng = np.random.default_rng(0)
    X, w = np.c_[rng.normal(5e7, 2e7, (50, large)), rng.random(50)], np.r_[np.ones(large), 5e4]
    problem = ridge(X, X @ w, lam=0)
    assert kktlab.verify(problem, {"w": w, "b": 0})
    assert kktlab.verify(problem, {"w": np.r_[w[:-1], 0], "b": 2.5e4}).verdict == "suboptimal"


def test_a_discount_does_not_make_late_variables_huge():
    saved, spent, steps = cp.Variable(401), cp.Variable(400), np.arange(400)
    rules = [saved[0] == 1, saved[1:] == 1.05 * saved[:-1] - spent, saved >= 0, spent >= 0]
    problem = cp.Problem(cp.Maximize(0.9**steps @ spent), rules)
    problem.solve("HIGHS")
    assert kktlab.verify(problem)
    wrong = {saved: saved.value, spent: spent.value - 0.01 * (steps == 200)}
    assert kktlab.verify(problem, wrong).verdict == "violates_constraints"


@pytest.mark.parametrize("units", [(1, 1), (1e4, 1e-2), (1e-6, 1e6)])
@pytest.mark.parametrize(("correlation", "holds"), [(1 + 1e-9, True), (1.01, False)])
def test_a_covariance_is_judged_in_its_own_units(units, correlation, holds):
    M, value = cp.Variable((2, 2), symmetric=True), np.outer(units, units)
    problem = cp.Problem(cp.Minimize(0), [M >> 0, cp.diag(M) == np.diag(value)])
    found = kktlab.residuals(problem, {M: value * [[1, correlation], [correlation, 1]]})
    assert found.primal_feasibility.ok == holds


def test_an_infinite_slope_makes_no_kkt_point():
    a, b = sp.symbols("a b")
    problem = kktlab.Problem((a + 1) ** 2 + (b + 1) ** 2 - sp.sqrt(a * b))
    assert kktlab.verify(problem, {a: 0, b: 0}).verdict in ("suboptimal", "undecided")


def test_a_series_is_read_by_its_labels():
    X = pd.DataFrame({"a": [1.0, 0, 0], "c": [0.0, 1, 0]})
    problem = ridge(X, [2, 6, 0], lam=1, intercept=False)
    assert kktlab.verify(problem, {"w": pd.Series({"c": 3, "a": 1})})


@pytest.mark.parametrize("unit", [1e-9, 1, 1e9])
def test_a_callable_on_negative_bounds_has_a_size(unit):
    call = {"fun": lambda v: -unit * v[0], "jac": lambda v: np.array([-unit]), "bounds": [(-1, 0)]}
    result = OptimizeResult(x=np.zeros(1), fun=unit / 100, success=True)
    cert = kktlab.verify_scipy(result, **call, convex=True)
    assert cert.verdict == "optimal" and cert.value_ok is False


t = cp.Variable(name="t")
BESIDE_A_BUDGET = [
    ([cp.norm(x) <= t, t == 1], [2, 0], [1 + 1e-9, 0]),
    ([x[0] <= t, t == 1], [2, 0], [1 + 1e-9, 0]),
    ([cp.sum_squares(x) <= t, t <= 1], [2, 0], [1 + 1e-9, 0]),
    ([cp.exp(x[0]) <= x[1], t == 1], [0, 0.1], [0, 1 - 1e-9]),
    ([x[0] <= cp.log(x[1]), t == 1], [1, 1], [1e-9, 1]),
]


@pytest.mark.parametrize(("limits", "outside", "inside"), BESIDE_A_BUDGET)
def test_a_fixed_variable_limits_as_a_constant_does(limits, outside, inside):
    y = cp.Variable()
    problem = cp.Problem(cp.Minimize(y), [y >= 1e6, y + cp.sum(x) <= 2e6, *limits])
    assert kktlab.verify(problem, {x: inside, t: 1, y: 1e6})
    assert kktlab.verify(problem, {x: outside, t: 1, y: 1e6}).verdict == "violates_constraints"


@pytest.mark.parametrize("way", ["residuals as variables", "expanded", "deviations", "square"])
def test_an_offset_loosens_no_way_of_writing_an_exact_fit(way):
    X = np.vander(np.linspace(0, 1, 30), 2)
    y, e = X @ [2, 1e6], cp.Variable(30)
    objective, rules, values = {
        "residuals as variables": (cp.sum_squares(e), [e == X @ x - y], {e: y.mean() - y}),
        "expanded": (cp.quad_form(x, X.T @ X) - 2 * (y @ X) @ x + y @ y, [], {}),
        "deviations": (cp.sum(e), [e >= X @ x - y, e >= y - X @ x], {e: abs(y.mean() - y)}),
        "square": (cp.sum_squares(x - [2, 1e6]), [], {x: [-200, 1e6]}),
    }[way]
    cert = kktlab.verify(cp.Problem(cp.Minimize(objective), rules), {x: [0, y.mean()]} | values)
    assert cert.verdict == "suboptimal"


def test_a_majority_of_penalties_sets_no_measure():
    made, wanted = cp.Variable(3, nonneg=True), np.array([1e4, 1e4, 100])
    shortfall = np.array([1e4, 1e4, 1]) @ cp.pos(wanted - made)
    problem = cp.Problem(cp.Minimize(shortfall), [cp.sum(made) <= wanted.sum()])
    assert kktlab.verify(problem, {made: wanted})
    assert kktlab.verify(problem, {made: [1e4, 1e4, 0]}).verdict == "suboptimal"


def test_a_proof_keeps_an_optimum_that_is_zero_to_rounding():
    # In binary these holdings do not sum to 1, so the least trade is 3e-17.
    held, buy, sell = np.array([0.1, 0.2, 0.7]), *(cp.Variable(3, nonneg=True) for _ in "bs")
    w = cp.Variable(3)
    problem = cp.Problem(cp.Minimize(cp.sum(buy + sell)), [w == held + buy - sell, cp.sum(w) == 1])
    assert kktlab.verify(problem, {w: held, buy: np.zeros(3), sell: np.zeros(3)}, prove=True)


@pytest.mark.parametrize("penalty", [cp.norm(x), cp.sum(cp.abs(x) ** 1.5)])
def test_infinite_curvature_at_one_point_excuses_no_gradient(penalty):
    problem = cp.Problem(cp.Minimize(cp.sum_squares(x - [3, 4]) + penalty))
    assert not kktlab.residuals(problem, {x: [0, 0]}).stationarity.ok


def test_round_off_passes_as_the_multipliers_of_a_feasibility_problem():
    X = cp.Variable((3, 3), symmetric=True)
    problem = cp.Problem(cp.Minimize(0), [X >> 0, cp.diag(X) == [100, 1, 1]])
    problem.solve("CLARABEL")
    assert kktlab.verify(problem)


@pytest.mark.parametrize("set_point", [1e4, 1e6])
@pytest.mark.parametrize("in_a_band", [False, True])
def test_a_large_set_point_is_measured_by_what_the_inputs_can_do(set_point, in_a_band):
    place, speed, acceleration = cp.Variable(21), cp.Variable(21), cp.Variable(20)
    rules = [place[0] == set_point, speed[0] == 0, cp.abs(acceleration) <= 1]
    rules += [cp.diff(place) == speed[:-1] / 10, cp.diff(speed) == acceleration / 10]
    rules += [place >= 0, place <= 2 * set_point] * in_a_band
    problem = cp.Problem(cp.Minimize(cp.sum_squares(place - set_point)), rules)
    problem.solve("CLARABEL")
    assert kktlab.verify(problem)
    k = np.arange(21)
    drift = {place: set_point + k * (k - 1) / 200, speed: k / 10, acceleration: np.ones(20)}
    assert kktlab.verify(problem, drift).verdict == "suboptimal"


@pytest.mark.parametrize("kelvin", [293, 101325])
def test_a_narrow_box_is_measured_by_its_width(kelvin):
    problem = cp.Problem(
        cp.Minimize(cp.sum_squares(x - kelvin)), [x >= kelvin - 1, x <= kelvin + 1]
    )
    problem.solve("CLARABEL")
    assert kktlab.verify(problem)
    assert kktlab.verify(problem, {x: [kelvin + 0.1, kelvin]}).verdict == "suboptimal"


@pytest.mark.parametrize("sign", [1, -1])
def test_the_steep_side_of_a_maximum_sets_no_measure(sign):
    stock = sign * cp.cumsum(x - [100, 120])
    problem = cp.Problem(cp.Minimize(cp.sum(cp.maximum(stock, -1e4 * stock))), [x >= 0])
    assert kktlab.verify(problem, {x: [100 + sign / 2, 120 - sign / 2]}).verdict == "suboptimal"


@pytest.mark.parametrize("loss", [cp.norm_inf, cp.norm1, cp.norm, cp.sum_squares])
def test_an_exact_fit_may_be_off_by_the_last_digits_of_its_offset(loss):
    X = np.vander(np.linspace(0, 1, 30), 2)
    problem = cp.Problem(cp.Minimize(loss(X @ x - X @ [2, 1e9])))
    assert kktlab.verify(problem, {x: [2, 1e9 * (1 + 1e-15)]})
    assert kktlab.verify(problem, {x: [1.9, 1e9]}).verdict == "suboptimal"


def test_round_off_beside_tiny_targets_is_not_refused():
    target, share = np.array([0.5, 0.3, 0.2 - 1e-9, 1e-9]), cp.Variable(4, nonneg=True)
    problem = cp.Problem(cp.Minimize(cp.sum_squares(share - target)), [cp.sum(share) == 1])
    is_tiny = target + 1e-5 * np.array([-1, 0, 0, 1])
    assert kktlab.verify(problem, {share: is_tiny}).verdict in ("optimal", "undecided")


def test_a_zero_optimum_is_pinned_where_newtons_method_circles_it():
    problem = cp.Problem(cp.Minimize(cp.sum(cp.abs(x - [1.6, 1.3]) ** 1.5)), [x >= 0, x <= 100])
    assert kktlab.verify(problem, {x: [1.6 + 1e-9, 1.3 - 1e-10]})


def test_a_violation_that_pays_for_a_worse_point_is_no_pass():
    # The least sum of squares is 2, and at the point it is 4.
    problem = cp.Problem(cp.Minimize(t), [cp.sum_squares(x[0] - np.array([9999, 10001])) <= t])
    assert kktlab.verify(problem, {x: [1e4, 0], t: 2})
    cert = kktlab.verify(problem, {x: [1e4 + 1, 0], t: 2})
    assert cert.verdict == "violates_constraints"


@pytest.mark.parametrize("gain", [cp.log, cp.sqrt])
def test_costs_that_cancel_far_out_give_no_bound(gain):
    problem = cp.Problem(cp.Minimize(x[1] - x[0] - gain(x[0])), [x[1] >= x[0] + 1])
    assert kktlab.verify(problem, kktlab.Solution(status="unbounded")).lower == -np.inf


@pytest.mark.parametrize("unit", [1, 1e6])
def test_a_slope_that_leads_to_a_better_point_makes_no_kkt_point(unit):
    s = sp.Symbol("s")
    problem = kktlab.Problem(2 - s / unit + (s / unit) ** 3, g=[s >= -1])
    assert kktlab.verify(problem, {s: 0}).verdict == "suboptimal"


def test_underflow_makes_no_feasible_point():
    problem = cp.Problem(cp.Minimize(x[0]), [cp.exp(-x[0]) <= x[1], x[1] <= 0])
    assert kktlab.verify(problem, kktlab.Solution(status="infeasible")).upper == np.inf


@pytest.mark.parametrize("steps", [40, 60])
def test_rounding_that_grows_along_a_chain_refutes_nothing(steps):
    chain = cp.Variable(steps + 1)
    problem = cp.Problem(cp.Minimize(chain[-1]), [chain[0] == 1, chain[1:] == 2 * chain[:-1] - 1])
    assert kktlab.verify(problem, {chain: np.ones(steps + 1)})


def test_a_linear_program_on_timestamps_does_not_hide_a_feature():
    # The best line misses a parabola by 1/2, and the column of squares removes that.
    place = np.linspace(-1, 1, 61)
    X, miss = np.vander(1.7e9 + 1800 * place, 3), -np.ones((61, 1))
    rows = {"A_ub": np.block([[X, miss], [-X, miss]]), "b_ub": np.r_[place**2, -(place**2)]}
    cert = kktlab.verify(from_matrices(q=[0, 0, 0, 1], **rows), {"x": [0, 0, 0.5, 0.5]})
    assert cert.verdict == "suboptimal"


def test_a_large_row_excuses_no_negative_multiplier_on_a_small_one():
    problem = from_matrices(q=[30, 80], A_ub=-np.eye(2), b_ub=[-20000, -5])
    cert = kktlab.verify(problem, kktlab.Solution({"x": [20000, 5]}, {"A_ub": [30, -200]}))
    assert not (cert.multipliers_ok or cert.conditions.dual_feasibility.ok)


def test_multipliers_that_cancel_excuse_no_others():
    twice = {"A_eq": [[1, -1], [1, -1]], "b_eq": [0, 0]}
    problem = from_matrices(q=[1, 1], A_ub=-np.eye(2), b_ub=[-1, -1], **twice)
    for floors, holds in (([1, 1], True), ([5, 100], False)):
        claim = kktlab.Solution({"x": [1, 1]}, {"A_ub": floors, "A_eq": [1e6, -1e6]})
        assert kktlab.verify(problem, claim).multipliers_ok is holds


def test_a_singular_covariance_has_a_least_variance_of_zero():
    covariance, weights = np.cov(np.random.default_rng(0).normal(size=(10, 5))), cp.Variable(10)
    risk = cp.quad_form(weights, cp.psd_wrap(covariance))
    problem = cp.Problem(cp.Minimize(risk), [cp.sum(weights) == 1])
    problem.solve("CLARABEL")
    assert kktlab.verify(problem)
    assert kktlab.verify(problem, {weights: np.full(10, 0.1)}).verdict == "suboptimal"


def test_a_nearly_riskless_asset_does_not_make_the_least_variance_zero():
    risk = cp.quad_form(x, np.array([[1e-2, 1e-10], [1e-10, 1e-16]]))
    problem = cp.Problem(cp.Minimize(risk), [cp.sum(x) == 1, x >= 0])
    assert kktlab.verify(problem, {x: [1e-4, 1 - 1e-4]}).verdict == "suboptimal"


BARRIERS = {
    "log": (-cp.sum(cp.log(x)), [cp.sum(x) <= 2]),
    "log_det": (-cp.log_det(cp.diag(x)), [cp.sum(x) <= 2]),
    "inv_pos": (cp.sum(cp.inv_pos(x)) - 2, [cp.sum(x) <= 2]),
}


@pytest.mark.parametrize("name", BARRIERS)
def test_a_pole_does_not_widen_the_allowance_at_zero(name):
    problem = cp.Problem(cp.Minimize(BARRIERS[name][0]), BARRIERS[name][1])
    assert kktlab.verify(problem, {x: [1, 1]})
    assert kktlab.verify(problem, {x: [1.01, 0.99]}).verdict == "suboptimal"


@pytest.mark.parametrize("unit", [1e-9, 1, 1e9])
def test_logarithms_are_held_to_their_own_units(unit):
    for limits, outside in (
        ([cp.ExpCone(x[0], cp.Constant(unit), x[1])], [0.2, 1]),
        ([cp.rel_entr(x[0], x[1]) <= 0, x[1] <= unit], [1.001, 1]),
        ([cp.sum(cp.log(x)) >= 2 * np.log(unit)], [0.97, 1]),
    ):
        cert = kktlab.verify(cp.Problem(cp.Minimize(0), limits), {x: unit * np.array(outside)})
        assert cert.verdict == "violates_constraints"


@pytest.mark.parametrize("unit", [1e-6, 1, 1e6])
@pytest.mark.parametrize(("excess", "holds"), [(1e-7, True), (2e-5, False)])
def test_a_geometric_constraint_has_no_units(unit, excess, holds):
    a, b, c = (cp.Variable(pos=True) for _ in "abc")
    problem = cp.Problem(cp.Minimize(c), [a * b <= unit, c >= 2])
    found = kktlab.residuals(problem, {a: unit, b: 1 + excess, c: 2})
    assert found.primal_feasibility.ok == holds


def test_large_counts_do_not_excuse_a_poisson_model_that_explains_nothing():
    X = np.linspace(-1, 1, 50)[:, None]
    y = np.random.default_rng(0).poisson(1e6 * np.exp(1e-3 * X[:, 0]))
    model = PoissonRegressor(alpha=0, tol=1e9).fit(X, y)
    cert = kktlab.verify_estimator(model, X, y)
    assert cert.verdict == "suboptimal"
    assert cert.objective == pytest.approx(mean_poisson_deviance(y, model.predict(X)) / 2)


def test_an_intercept_that_was_not_fitted_is_not_ignored():
    model = Ridge(fit_intercept=False).fit(np.eye(2), [1, 2])
    model.intercept_ = 1e3
    with pytest.raises(kktlab.KKTError, match="intercept_ is not zero"):
        kktlab.verify_estimator(model, np.eye(2), [1, 2])


@pytest.mark.parametrize(("offset", "noise"), [(1e4, 0), (1e6, 1)])
@pytest.mark.parametrize("way", ["one bound", "a bound each", "a denominator"])
def test_an_offset_loosens_no_epigraph(way, offset, noise):
    X = np.vander(np.linspace(0, 1, 30), 2)
    y, each = X @ [20, offset] + noise * np.resize([1, -1], 30), cp.Variable(30)
    miss, squares = X @ x - y, (y.mean() - y) ** 2
    objective, rule, values = {
        "one bound": (t, cp.sum_squares(miss) <= t, {t: squares.sum()}),
        "a bound each": (cp.sum(each), cp.square(miss) <= each, {each: squares}),
        "a denominator": (cp.quad_over_lin(miss, t), t <= 1, {t: 1}),
    }[way]
    cert = kktlab.verify(cp.Problem(cp.Minimize(objective), [rule]), {x: [0, y.mean()]} | values)
    assert cert.verdict == "suboptimal"


def test_a_divergence_is_measured_by_its_targets_however_many():
    target, share = np.full(1000, 1e-3), cp.Variable(1000)
    problem = cp.Problem(cp.Minimize(cp.sum(cp.rel_entr(share, target))), [cp.sum(share) == 1])
    assert kktlab.verify(problem, {share: target})
    assert (
        kktlab.verify(problem, {share: np.resize([1.02e-3, 0.98e-3], 1000)}).verdict == "suboptimal"
    )


@pytest.mark.parametrize("power", [3, 4, 6])
def test_solve_does_not_chase_a_zero_optimum_into_a_false_ray(power):
    s = sp.Symbol("s")
    problem = kktlab.Problem(s**power, g=[s >= 0, s <= 2])
    assert kktlab.verify(problem, kktlab.solve(problem))
