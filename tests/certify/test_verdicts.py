"""Each verdict needs its own evidence, and each tolerance is tried from both sides."""

import numpy as np
import pytest
from tiny_forms import (
    INF,
    NAN,
    QUIET,
    apply,
    box,
    checker_for,
    close,
    conflict,
    demand,
    dual,
    floor,
    geometric,
    hill,
    on_floor,
    parabola,
    start,
)

from kktlab.certify import decide
from kktlab.explain.assess import assess
from kktlab.functions import Hinge, QuadOverLin, Quadratic
from kktlab.model import Affine

pytestmark = QUIET
UNITS = [1e-9, 1.0, 1e9]
RAY_STATUSES = ["infeasible", "unbounded", "infeasible_or_unbounded"]


def kinds(result):
    return [finding.kind for finding in result.findings]


@pytest.mark.parametrize("unit", UNITS)
@pytest.mark.parametrize("cost", UNITS)
@pytest.mark.parametrize(
    ("share", "verdict"),
    [
        (0.9e-6, "optimal"),
        (-0.9e-6, "optimal"),
        (1.1e-6, "suboptimal"),
        (-1.1e-6, "violates_constraints"),  # within tol of the row, but it beats the bound
    ],
)
def test_the_objective_may_be_tol_from_the_optimal_value(unit, cost, share, verdict):
    form, bound = floor(cost, unit, scale=1 / unit), dual([cost * unit])
    checker = checker_for(form, [unit * (1 + share)], points=[[unit]], duals=[bound])
    assert decide(checker) == verdict


@pytest.mark.parametrize(("x", "verdict"), [(2 + 1e-6, "optimal"), (2 + 2e-6, "suboptimal")])
def test_a_negative_optimal_value_counts_by_its_size(x, verdict):
    checker = checker_for(floor(const=-10.0), [x], points=[[2]], duals=[dual([3])])
    assert decide(checker) == verdict


@pytest.mark.parametrize("const", [1e3, 1e9, -1e9])
def test_a_constant_term_never_loosens_the_tolerance(const):
    checker = checker_for(floor(const=const), [2 + 2.2e-6], points=[[2]], duals=[dual([3])])
    assert decide(checker) == "suboptimal"


@pytest.mark.parametrize(
    ("tolerances", "allowance"), [({"tol": 0.01}, 0.06), ({"atol": 0.3}, 0.3), ({"atol": 0}, 6e-6)]
)
def test_the_allowance_is_the_larger_of_tol_and_atol(tolerances, allowance):
    assert decide(on_floor([2 + 0.33 * allowance], **tolerances)) == "optimal"
    assert decide(on_floor([2 + 0.34 * allowance], **tolerances)) == "suboptimal"
    assert assess(on_floor([3], **tolerances)).allowance == close(allowance)


@pytest.mark.parametrize(
    ("x", "missing", "verdict"),
    [
        (2, {"points": []}, "undecided"),
        (2, {"duals": []}, "undecided"),
        (2, {"points": [[2.1]]}, "undecided"),
        (2, {"points": [[1.9]]}, "undecided"),
        (2, {"duals": [dual([2.9])]}, "undecided"),
        (2 + 1e-6, {"duals": []}, "undecided"),
        (3, {"points": [[3]]}, "undecided"),  # a gap alone refutes nothing
        (3, {"duals": []}, "suboptimal"),
        (1, {"points": [], "duals": []}, "violates_constraints"),
        (2 - 3e-6, {"points": []}, "violates_constraints"),
        (2 - 3e-6, {"duals": []}, "undecided"),
    ],
)
def test_each_verdict_needs_its_own_evidence_and_no_other(x, missing, verdict):
    result = assess(on_floor([x], **missing))
    assert (result.verdict, result.ok, bool(result)) == (verdict, False, False)


def test_a_weak_bound_leaves_an_optimal_point_undecided():
    for multiplier, verdict in ((3.999, "optimal"), (3.99, "undecided")):
        bound = dual([multiplier], [multiplier] * 2)  # worth 8 - (4 - multiplier)^2 / 2
        assert decide(checker_for(demand(), [2, 2], points=[[2, 2]], duals=[bound])) == verdict


def test_an_objective_lost_in_rounding_is_not_refused():
    # |x - 1e12| + 1 at x = 1e12 + 1e-3, where the argument's rounding error is 2e-3.
    builder, x = start("x")
    form = builder.finish(apply(builder, Hinge(), x - 1e12) + 1.0)
    checker = checker_for(form, [1e12 + 1e-3], points=[[1e12]], duals=[dual([], [0])])
    assert decide(checker) in ("undecided", "optimal")


@pytest.mark.parametrize("y", [0, -1e-9])
def test_a_claim_beside_an_apex_is_judged_at_the_apex(y):
    # min x^2 / y + y + 1 is 1 at the origin; x + rest = 1 gives x a size.
    builder, top, bottom, rest = start("x y rest")
    builder.equality("total", top + bottom + rest - 1.0)
    form = builder.finish(apply(builder, QuadOverLin(), top, bottom) + bottom + 1.0)
    claim, bound = [1e-8, y, 1], dual([0, 1], [0, 0])
    assert decide(checker_for(form, claim, points=[[0, 1e-9, 1 - 1e-9]])) == "undecided"
    assert decide(checker_for(form, claim, points=[[0, 0, 1]], duals=[bound])) == "optimal"


@pytest.mark.parametrize(("x", "verdict"), [(1, "undecided"), (2, "optimal"), (3, "undecided")])
def test_a_point_with_unsettled_hidden_variables_is_never_refused(x, verdict):
    assert decide(on_floor([x], is_settled=False)) == verdict


# -------------------------------------------------------------------- statuses


@pytest.mark.parametrize(
    ("missing", "refuted"),
    [
        ({}, RAY_STATUSES),
        ({"duals": []}, ["infeasible"]),
        ({"points": []}, ["unbounded"]),
        ({"points": [], "duals": []}, []),
    ],
)
def test_a_point_refutes_infeasible_and_a_bound_refutes_unbounded(missing, refuted):
    for status in [*RAY_STATUSES, "optimal", "unknown"]:
        result = assess(on_floor(status, **missing))
        assert result.verdict == ("wrong_status" if status in refuted else "undecided")
        assert not result.ok
        assert not any(condition.ok for condition in result.conditions.values())


@pytest.mark.parametrize("status", [*RAY_STATUSES, "unknown"])
def test_a_farkas_ray_shows_infeasibility(status):
    evidence = {"farkas": dual([5, 5, 0]), "duals": [dual([3, 0, 0])]}
    result = assess(checker_for(conflict(), status, **evidence))
    assert (result.verdict, result.lower, result.upper) == ("infeasible", INF, INF)
    assert result.ok == ("infeasible" in status)
    assert all(condition.ok == result.ok for condition in result.conditions.values())
    assert not result
    assert result.conflict == ("floor", "ceiling")
    assert dict(result.solution.dual) == {"floor": 5, "ceiling": 5, "idle": 0}
    assert np.isnan([result.objective, result.gap]).all()
    assert (result.better, len(result.constraints), len(result.solution.primal)) == (None, 0, 0)


@pytest.mark.parametrize("status", [*RAY_STATUSES, "unknown"])
def test_a_point_and_a_ray_show_unboundedness(status):
    result = assess(checker_for(floor(-3.0), status, points=[[2]], direction=[1]))
    assert result.verdict == ("wrong_status" if status == "infeasible" else "unbounded")
    assert (result.lower, result.upper, result.ok) == (-INF, -INF, "unbounded" in status)


def test_a_ray_alone_does_not():
    result = assess(checker_for(floor(-3.0), "unbounded", points=[[1]], direction=[1]))
    assert (result.verdict, result.lower, result.upper) == ("undecided", -INF, INF)


def test_a_claimed_point_is_refused_before_a_ray_is_reported():
    ray = dual([1, 1, 0])
    assert decide(checker_for(conflict(), [2], farkas=ray)) == "violates_constraints"
    assert decide(checker_for(conflict(1e-8), [2], farkas=ray)) == "infeasible"
    for x, verdict in ((1, "violates_constraints"), (2, "unbounded")):
        result = assess(checker_for(floor(-3.0), [x], points=[[3]], direction=[1]))
        assert (result.verdict, result.ok) == (verdict, False)


# -------------------------------------------------------------- contradictions


def assert_rounding_decides(checker):
    result = assess(checker)
    assert (result.verdict, result.lower, result.upper) == ("undecided", -INF, INF)
    assert kinds(result) == ["rounding_decides"]
    assert result.better is None or result.better.status == "feasible"


@pytest.mark.parametrize("claim", ["optimal", "infeasible"])
def test_a_feasible_point_and_a_farkas_ray_decide_nothing_together(claim):
    # Two rows that are parallel to within rounding, and meet far away.
    builder, x, y = start("x y")
    builder.inequality("apart", 1.0 - x + y)
    builder.inequality("close", x * (1 - 2.0**-50) - y)
    evidence = {"points": [[2.0**51, 2.0**51 - 1]], "duals": [dual([0, 0])], "farkas": dual([1, 1])}
    assert_rounding_decides(checker_for(builder.finish(x * 0.0), claim, **evidence))


@pytest.mark.parametrize("size", UNITS)
@pytest.mark.parametrize("apart", [1, 1 - 1e-4])
def test_a_farkas_ray_displaces_a_point_that_only_rounding_let_through(size, apart):
    builder, x, y = start("x y")
    builder.between("floor", x - y, 1.0, INF)
    builder.between("ceiling", x - y, -INF, 1 - 1e-4)
    huge = np.array([1e11 + apart, 1e11])
    checker = checker_for(builder.finish(x), "infeasible", points=[huge])
    checker.offer_farkas(dual([-size, size]))
    assert decide(checker) == "infeasible"
    checker.offer_point(huge)
    assert decide(checker) == "infeasible"


@pytest.mark.parametrize(("points", "verdict"), [([[0, 0]], "unbounded"), ([], "undecided")])
@pytest.mark.parametrize("scale", [1.0, 2.0**47])
def test_a_ray_overrules_a_bound(points, verdict, scale):
    # min -x over x <= y <= (1 - 2^-47) x: parallel to within rounding.
    builder, x, y = start("x y")
    builder.inequality("above", (x - y) * scale)
    builder.inequality("below", (y - x * (1 - 2.0**-47)) * scale)
    evidence = {"points": points, "duals": [dual([2.0**47 / scale] * 2)], "direction": [1, 1]}
    checker = checker_for(builder.finish(-x), "unbounded", **evidence)
    checker.offer_dual(evidence["duals"][0])
    result = assess(checker)
    assert (result.verdict, result.lower, result.rounding) == (verdict, -INF, 1e-14)


def test_bounds_that_cross_by_more_than_tol_decide_nothing():
    # No honest evidence crosses, so the bound's value is raised by hand.
    checker = checker_for(floor(), [2], points=[[2]])
    checker.offer_dual(dual([3])).value = 6.001
    assert_rounding_decides(checker)


# ------------------------------------------------------------ an optimum of zero


def beside_one(cost, limit):
    """Minimise `cost * x` over `x >= limit`. The point has a `y = 1`, and so a size of 1."""
    builder, x, y = start("x y")
    builder.inequality("floor", limit - x)
    builder.inequality("order", x - y)
    return builder.finish(x * cost)


@pytest.mark.parametrize(("cost", "most"), [(1e-9, 1e-15), (1.0, 1e-6), (1e6, 1e-6)])
@pytest.mark.parametrize(("share", "verdict"), [(0.5, "optimal"), (1.1, "suboptimal")])
def test_at_zero_the_error_is_at_most_tol_and_tol_of_the_size(cost, most, share, verdict):
    evidence = {"points": [[0, 1]], "duals": [dual([cost, 0])]}
    result = assess(checker_for(beside_one(cost, 0.0), [share * most / cost, 1], **evidence))
    assert result.verdict == verdict and "zero_optimum" in kinds(result)


@pytest.mark.parametrize(("x", "verdict"), [(1e-7, "optimal"), (1e-5, "suboptimal")])
def test_near_the_origin_the_size_is_one(x, verdict):
    assert decide(checker_for(floor(1.0, 0.0), [x], points=[[0]], duals=[dual([1])])) == verdict


@pytest.mark.parametrize(
    ("optimum", "point", "verdict"),
    [
        (0, 0, "optimal"),
        (0, 1e-8, "undecided"),  # not shown to be zero, and so not refused either
        (1e-8, 1e-8, "suboptimal"),
        (-1e-8, -1e-8, "suboptimal"),
    ],
)
def test_only_evidence_that_the_optimum_is_zero_loosens_the_tolerance(optimum, point, verdict):
    evidence = {"points": [[point, 1]], "duals": [dual([1, 0])]}
    assert decide(checker_for(beside_one(1.0, optimum), [1e-7, 1], **evidence)) == verdict


@pytest.mark.parametrize("far", 2.0 ** np.arange(0, 34, 3))
@pytest.mark.parametrize("optimum", [2.0**-27, -(2.0**-27), 2.0**-40])
def test_a_far_minimiser_does_not_turn_a_small_optimum_into_zero(optimum, far):
    builder, x, y = start("x y")
    builder.inequality("apart", optimum - x + y)
    evidence = {"points": [[far + optimum, far]], "duals": [dual([1])]}
    result = assess(checker_for(builder.finish(x - y), [1 + 9e-7, 1], **evidence))
    assert result.verdict != "optimal" and "zero_optimum" not in kinds(result)


@pytest.mark.parametrize("evidence", [{"points": [[0]]}, {"duals": [dual([3])]}])
def test_one_end_alone_shows_no_zero(evidence):
    assert decide(checker_for(floor(limit=0.0), [0], **evidence)) == "undecided"


@pytest.mark.parametrize(
    ("height", "verdict"), [(1e-22, "suboptimal"), (-1e-22, "suboptimal"), (0.0, "optimal")]
)
def test_a_tiny_optimum_that_is_known_to_tol_is_not_zero(height, verdict):
    evidence = {"points": [[3]], "duals": [dual([], [0])]}
    assert decide(checker_for(parabola(height), [3 + 1e-6], **evidence)) == verdict


def test_at_zero_a_claim_can_still_beat_the_bound():
    builder, x, y = start("x y")
    builder.inequality("apart", 1.0 - x + y)
    form = builder.finish(x - y - 1.0)
    checker = checker_for(form, [1001 - 1e-5, 1000], points=[[1, 0]], duals=[dual([1])])
    assert checker.violations.are_allowed
    assert decide(checker) == "violates_constraints"


def test_a_problem_with_no_objective_needs_no_remark():
    result = assess(checker_for(box(0.0), [3], points=[[4]], duals=[dual([0])], local=dual([0])))
    assert (bool(result), result.findings) == (True, ())


# -------------------------------------------------------------- without convexity


@pytest.mark.parametrize(
    ("x", "local", "verdict"),
    [
        (2, dual([4], [4]), "kkt_point"),
        (-1, dual([-2], [-2]), "kkt_point"),  # though the other end is better
        (0, dual([0], [0]), "suboptimal"),  # stationary, and a maximum
        (2, dual([3], [4]), "undecided"),
        (2, dual([5], [4]), "undecided"),
        (2, dual([NAN], [4]), "undecided"),
        (2, None, "undecided"),
        (1, dual([2], [2]), "suboptimal"),  # stationary, with slack
        (1, dual([0], [0]), "suboptimal"),  # stationary, with a slope that is not the gradient
        (-1, dual([0], [-2]), "suboptimal"),
        (3, dual([6], [6]), "violates_constraints"),
    ],
)
@pytest.mark.parametrize("role", ["local", "repaired"])
def test_a_problem_not_known_to_be_convex_has_kkt_points_at_best(x, local, verdict, role):
    result = assess(checker_for(hill(), [x], points=[[2]], **{role: local}))
    assert (result.verdict, result.ok, result.lower) == (verdict, False, -INF)


def test_a_convex_problem_has_no_kkt_points():
    assert decide(checker_for(floor(), [2], local=dual([3]))) == "undecided"


def test_a_multiplier_must_belong_to_the_limit_that_the_point_is_at():
    form = box(-3.0, convex=False)
    assert decide(checker_for(form, [5], local=dual([3]))) == "kkt_point"
    assert decide(checker_for(form, [2], local=dual([3]))) == "undecided"


@pytest.mark.parametrize(
    ("x", "multiplier", "holds"),
    [
        (2 + 1.9e-6, 3, True),  # slackness costs 3 (x - 2), against 6e-6
        (2 + 2.1e-6, 3, False),
        (2 - 3e-6, 3, True),  # a violation is primal feasibility's concern
        (2, 3 + 1e-6, True),  # a residual costs itself times the size of x, which is 2 to 4
        (2, 3 + 4e-6, False),
        (2, 3 - 4e-6, False),
    ],
)
def test_what_keeps_a_point_from_being_a_kkt_point_may_cost_tol(x, multiplier, holds):
    checker = checker_for(box(convex=False), [x], local=dual([-multiplier]))
    assert decide(checker) == ("kkt_point" if holds else "undecided")


def test_an_equation_that_is_missed_within_tol_has_no_slackness():
    builder, x = start("x")
    builder.equality("fixed", x - 1e3)
    form = builder.finish(x - 999.0, convex=False)
    assert decide(checker_for(form, [1e3 + 5e-5], local=dual([-1]))) == "kkt_point"


def test_multipliers_that_cancel_do_not_make_a_kkt_point():
    builder, x = start("x")
    builder.equality("fixed", x - 1.0)
    builder.equality("again", x - 1.0)
    form = builder.finish(x, convex=False)
    for size, verdict in ((1e3, "kkt_point"), (1e15, "undecided")):
        assert decide(checker_for(form, [1], local=dual([size, -size - 1]))) == verdict


@pytest.mark.parametrize(
    ("x", "y", "holds"),
    [(0.95e-3, 0, True), (1.05e-3, 0, False), (0, 1.05e-3, False), (1, 1, False)],
)
@pytest.mark.parametrize("sign", [1.0, -1.0])
def test_a_tangent_elsewhere_is_charged_even_where_its_gap_vanishes(x, y, holds, sign):
    # 1 + (x^2 - y^2) / 2 about (5, 5), against the tangent there: x^2 / 2 each for gap and turn.
    builder, first, second = start("x y")
    saddle = apply(builder, Quadratic(np.diag([1.0, -1.0]), False), first, second)
    form = builder.finish((saddle - first * 5.0 + second * 5.0 + 1.0) * sign)
    checker = checker_for(form, [5 + x, 5 + y], local=dual([], [5, 5]))
    assert decide(checker) == ("kkt_point" if holds else "undecided")


@pytest.mark.parametrize(("better", "verdict"), [(0.5, "kkt_point"), (-1e5, "suboptimal")])
def test_a_slight_slope_is_charged_as_far_as_a_better_point(better, verdict):
    builder, x = start("x")
    builder.inequality("ceiling", x - 2.0)
    form = builder.finish(x * 1e-9 + 1.0, convex=False)
    assert decide(checker_for(form, [1], points=[[better]], local=dual([0]), atol=1e-6)) == verdict


# ------------------------------------------------- the value, and the user's sense


@pytest.mark.parametrize(
    ("x", "value", "holds"),
    [
        (2, None, None),
        (2, 6 + 5e-6, True),
        (2, 6 + 7e-6, False),
        (2, 6 - 7e-6, False),
        (2, -6, False),
        (2, NAN, False),
        (2, INF, False),
        (2, -INF, False),
        (2 + 1.5e-6, 6 + 9e-6, True),  # near the point's objective
        (2 + 1.5e-6, 6 - 5e-6, True),  # near the optimal value
        (2 + 1.5e-6, 6 - 7e-6, False),
    ],
)
def test_a_reported_value_must_be_the_objective_or_the_optimal_value(x, value, holds):
    result = assess(on_floor([x], value=value))
    assert (result.verdict, result.value_ok) == ("optimal", holds)
    assert result.ok == bool(result) == (holds is not False)


def test_a_maximum_is_reported_in_the_users_sense():
    form, bound = box(maximize=True), dual([3])
    best = assess(checker_for(form, [5], points=[[5]], duals=[bound], value=15.0))
    assert (bool(best), best.objective, best.solution.value) == (True, 15, 15)
    assert best.lower < 15 < best.upper
    poor = assess(checker_for(form, [3], points=[[4]], duals=[bound], value=-9.0))
    assert (poor.verdict, poor.value_ok) == ("suboptimal", False)
    assert (poor.objective, poor.lower, poor.upper, poor.gap) == close((9, 12, 15, 6))


def test_a_minimum_is_too():
    poor = assess(on_floor([5], points=[[4]]))
    assert (poor.objective, poor.lower, poor.upper, poor.gap) == close((15, 6, 12, 9))


def in_logarithms(maximize, x, **details):
    evidence = {"points": [[np.log(50)]], "duals": [dual([1])]}
    return assess(checker_for(geometric(maximize), [np.log(x)], **evidence, **details))


@pytest.mark.parametrize("maximize", [False, True])
@pytest.mark.parametrize(("atol", "allowance"), [(None, 50e-6), (0.01, 0.01)])
def test_a_logarithmic_form_is_judged_in_the_users_units(maximize, atol, allowance):
    worse = -allowance if maximize else allowance
    near = in_logarithms(maximize, 50 + 0.9 * worse, atol=atol, value=50.0)
    assert near
    assert (near.lower, near.upper, near.solution.primal["x"]) == close((50, 50, near.objective))
    assert (near.gap, near.allowance) == close((0.9 * allowance, allowance), rel=1e-3)
    assert in_logarithms(maximize, 50 + 1.1 * worse, atol=atol).verdict == "suboptimal"
    assert in_logarithms(maximize, 50, value=np.log(50)).value_ok is False


def test_a_large_atol_is_not_refused_in_logarithms():
    assert in_logarithms(True, 20, atol=35.0).verdict != "suboptimal"


def test_a_value_that_underflows_keeps_its_relative_tolerance():
    builder, x = start("x")
    builder.inequality("floor", -1e3 - x)
    form = builder.finish(x, logarithmic=True)
    assert decide(checker_for(form, [-999.9], points=[[-1e3]], duals=[dual([1])])) == "suboptimal"


def test_a_logarithm_of_zero_is_no_optimum_of_zero():
    builder, x = start("x")
    builder.inequality("floor", 1e3 - x)
    form = builder.finish(x - 1e3, logarithmic=True)
    checker = checker_for(form, [1e3 + 1e-4], points=[[1e3]], duals=[dual([1])], local=dual([1]))
    result = assess(checker)
    assert (result.verdict, result.findings) == ("suboptimal", ())
    assert not result.conditions.complementary_slackness.ok


@pytest.mark.parametrize(("slack", "passes"), [(0.0, True), (-5e-7, False)])
def test_an_allowed_violation_may_not_pay_for_a_worse_point(slack, passes):
    # min 1e6 s + t over s >= 0 and t >= 1. Both claims are worth the optimal value, 1.
    builder, s, t = start("s t")
    builder.inequality("signs", Affine.stack([-s, 1.0 - t]))
    evidence = {"points": [[0, 1]], "duals": [dual([1e6, 1])]}
    checker = checker_for(builder.finish(s * 1e6 + t), [slack, 1 - 1e6 * slack], **evidence)
    assert checker.violations.are_allowed and (decide(checker) == "optimal") == passes


@pytest.mark.parametrize(("slack", "verdict"), [(-0.9e-9, "optimal"), (-1.1e-9, "undecided")])
def test_violations_may_be_worth_a_thousand_allowances_at_their_prices(slack, verdict):
    builder, s, t = start("s t")
    builder.between("floors", Affine.stack([s, t]), np.array([0.0, 1.0]), INF)
    evidence = {"points": [[0, 1]], "duals": [dual([-1e6, -1])]}
    result = assess(checker_for(builder.finish(s * 1e6 + t), [slack, 1 - 1e6 * slack], **evidence))
    assert (result.verdict, result.accuracy) == (verdict, close(-1e3 * slack, 1e-6))


@pytest.mark.parametrize(
    ("claim", "details", "accuracy"),
    [
        ([2.002], {}, 1e-3),
        ([2 - 2e-5], {}, 1e-5),  # the objective's error; the row's is half that
        ([1.9], {"atol": 9.0}, 0.1 / 3.9),
        ([2], {"misfits": {"x": 0.01}}, 0.01),
        ([5], {}, INF),
        ([2], {"duals": []}, INF),
        ("infeasible", {}, INF),
    ],
)
def test_the_accuracy_is_the_least_tol_that_would_pass(claim, details, accuracy):
    assert assess(on_floor(claim, **details)).accuracy == close(accuracy, 1e-6)


@pytest.mark.parametrize("cost", [3.0, -3.0])
def test_a_wide_enclosure_is_judged_by_its_end_nearest_zero(cost):
    # Between 6 and 9.6, or -15 and -9.6: the gap is under half of one end and over half the other.
    checker = checker_for(box(cost), [3.2], points=[[3.2]], duals=[dual([-cost])], tol=0.5)
    assert decide(checker) == "undecided"


def test_a_wide_enclosure_around_zero_is_no_optimum_of_zero():
    result = assess(checker_for(floor(limit=-1.0), [1e-7], points=[[0]], duals=[dual([3])]))
    assert (result.verdict, kinds(result)) == ("undecided", [])


@pytest.mark.parametrize(("share", "verdict"), [(0.95, "optimal"), (1.05, "suboptimal")])
def test_at_zero_a_function_counts_by_how_far_its_value_can_move(share, verdict):
    # min (|x| - y) / 8 over y <= 1 <= x has the size 1.8 / 8.
    builder, x, y = start("x y")
    builder.inequality("rows", Affine.stack([1.0 - x, y - 1.0]))
    form = builder.finish((apply(builder, Hinge(), x) - y) * 0.125)
    evidence = {"points": [[1, 1]], "duals": [dual([0.125, 0.125], [1])]}
    assert decide(checker_for(form, [1 + share * 1.8e-6, 1], **evidence)) == verdict


@pytest.mark.parametrize(("miss", "verdict"), [(0.9, "optimal"), (1.1, "suboptimal")])
def test_atol_in_logarithms_counts_a_constant_factor(miss, verdict):
    # min 1000 x over x >= 50.
    builder, x = start("x")
    builder.inequality("floor", np.log(50) - x)
    form = builder.finish(x + np.log(1e3), logarithmic=True)
    evidence = {"points": [[np.log(50)]], "duals": [dual([1])]}
    result = assess(checker_for(form, [np.log(50 + miss / 1e3)], atol=1.0, **evidence))
    assert (result.verdict, result.allowance) == (verdict, close(1, 1e-3))


@pytest.mark.parametrize("const", [1e12, -1e12])
@pytest.mark.parametrize(("error", "holds"), [(5e-4, True), (2e-3, False), (-2e-3, False)])
def test_a_reported_value_may_carry_the_rounding_of_the_constant_term(const, error, holds):
    checker = checker_for(floor(const=const), [2], value=const + 6 + error)
    assert assess(checker).value_ok is holds


@pytest.mark.parametrize(("value", "holds"), [(6, False), (12, False), (15, True)])
def test_one_end_of_a_wide_enclosure_is_not_the_optimal_value(value, holds):
    assert assess(on_floor([5], points=[[4]], value=value)).value_ok is holds


@pytest.mark.parametrize(("x", "is_minimum"), [(2, True), (0, False), (2 - 1e-4, None), (3, None)])
def test_a_local_minimum_must_be_feasible_and_within_tol_of_its_value(x, is_minimum):
    assert assess(checker_for(hill(), [x])).local_minimum is is_minimum


def test_a_concave_kink_is_no_kkt_point_beside_a_better_one():
    builder, x = start("x")
    builder.between("box", x, -1.0, 2.0)
    form = builder.finish(5.0 - apply(builder, Hinge(), x), convex=False)
    assert decide(checker_for(form, [0], points=[[2]], local=dual([0], [0]))) == "suboptimal"
