"""Which points are witnesses, what they bound, and which claims count as feasible."""

import numpy as np
import pytest
from kktlab.certify.company import within_company
from kktlab.certify.tolerances import noise
from tiny_forms import (
    EPS,
    INF,
    NAN,
    QUIET,
    apply,
    at,
    box,
    checker_for,
    close,
    demand,
    dual,
    floor,
    on_floor,
    parabola,
    start,
)

from kktlab.certify.floating.primal import Point
from kktlab.functions import (
    Exp,
    Hinge,
    Max,
    NegLog,
    Power,
    QuadOverLin,
    Quadratic,
    RelativeEntropy,
    Square,
)
from kktlab.model import Affine, Builder

pytestmark = QUIET
UNITS = [1e-9, 1.0, 1e9]


def checked(form, *values, **details):
    return checker_for(form).offer_point(at(form, *values), **details)


def below(function, limit, shift=0.0):
    """min x over function(x - shift) <= limit."""
    builder, x = start("x")
    builder.inequality("curve", apply(builder, function, x - shift) - limit)
    return builder.finish(x)


def test_the_error_of_a_sum_grows_as_a_square_root():
    assert [noise(count) / EPS for count in (0, 16, 1600)] == [4, 5, 14]


def test_function_values_are_computed_and_never_taken_from_the_point():
    point = checked(demand(), 1, 5, -100)
    assert point.z.tolist() == [1, 5, 26]
    assert (point.objective, point.violation.tolist()) == (26, [-2])


@pytest.mark.parametrize(
    ("x", "violation", "terms"), [(-1, 3, 3), (2, 0, 2), (3, -1, 3), (5, 0, 5), (9, 4, 14)]
)
def test_a_row_is_compared_with_the_limit_that_it_breaks(x, violation, terms):
    point = checked(box(), x)
    assert (point.violation[0], point.row_terms[0]) == (violation, terms)
    assert point.is_feasible == (violation <= 0)


def test_a_negative_limit_counts_by_its_size():
    builder, x = start("x")
    builder.between("box", x, -5.0, -2.0)
    assert checked(builder.finish(x), -1).row_terms[0] == 3


@pytest.mark.parametrize("scale", UNITS)
@pytest.mark.parametrize(("miss", "holds"), [(3e-12, True), (5e-12, False)])
def test_a_witness_may_miss_a_linear_row_by_rounding(scale, miss, holds):
    # The terms of 2 - x add up to 4.
    checker = checker_for(floor(scale=scale), points=[[2 - miss]])
    assert (checker.incumbent is not None) == holds
    assert checker.upper == (close(6, rel=1e-3) if holds else INF)
    assert checker.backward_error == close(miss / 4 * holds, rel=0.01)


def test_an_offer_may_tighten_that_allowance_but_not_loosen_it():
    assert not checked(floor(), 2 - 3e-12, rounding=1e-14).is_feasible
    assert not checked(floor(), 2 - 1e-9, rounding=1e-6).is_feasible


def test_a_row_of_zeros_holds_exactly():
    point = checked(floor(limit=0.0), 0)
    assert point.is_feasible
    assert point.backward_error == checked(floor(), 3).backward_error == 0


@pytest.mark.parametrize(("miss", "holds"), [(1e-12, True), (1e-10, False)])
def test_functions_elsewhere_do_not_change_a_linear_row(miss, holds):
    assert checked(demand(), 2, 2 - miss).is_feasible == holds


@pytest.mark.parametrize(("miss", "holds"), [(1e-9, True), (1e-8, False)])
def test_a_piecewise_linear_row_has_the_rounding_of_its_argument(miss, holds):
    # |x - 1000| <= 1, whose argument has terms of 2000.
    assert checked(below(Hinge(), 1.0, 1000.0), 1001 + miss).is_feasible == holds


@pytest.mark.parametrize(("x", "holds"), [(2 - 1e-13, True), (2, False), (2 + 1e-13, False)])
def test_a_curved_row_needs_a_margin(x, holds):
    assert checked(below(Square(), 4.0), x).is_feasible == holds


def test_a_curved_row_with_no_interior_must_hold_exactly():
    form = below(Square(), 0.0)
    assert checked(form, 0).is_feasible
    assert not checked(form, 1e-100).is_feasible


def test_the_objective_is_widened_by_its_rounding_on_both_sides():
    low, high = checked(floor(const=-6.0), 2).objective_range
    assert (low, high) == close((-12 * noise(1), 12 * noise(1)))


@pytest.mark.parametrize(("function", "value"), [(Exp(), 1), (Power(0.5), -1)])
def test_each_function_value_has_a_rounding_error_of_its_own(function, value):
    # An argument of exactly 0 has no error, and a root halves the error of its argument 1.
    builder, x = start("x")
    low, high = checked(builder.finish(apply(builder, function, x)), value < 0).objective_range
    error = noise(1) * (2 + (value < 0) / 2)
    assert (value - low, high - value) == close((error, error), rel=0.15)


def test_a_short_sum_in_a_wide_problem_has_the_error_of_a_short_sum():
    builder = Builder()
    builder.variable("others", (10_000,))
    form = builder.finish(builder.variable("x") - 1.0)
    assert checked(form, *np.ones(10_001)).objective_range[1] == close(2 * noise(1))


def test_cancellation_in_an_argument_widens_the_objective():
    builder, x = start("x")
    point = checked(builder.finish(apply(builder, Hinge(), x - 1e9)), 1e9 + 1)
    low, high = point.objective_range
    assert (1 - low, high - 1) == close((2e9 * noise(1),) * 2, rel=0.1)


def test_an_outer_function_inherits_the_error_of_an_inner_one():
    builder, x, y = start("x y")
    outer = apply(builder, Hinge(), apply(builder, Hinge(), x - 1e9) + y)
    high = checked(builder.finish(outer), 1e9 + 1, 0).objective_range[1]
    assert high - 1 == close(2e9 * noise(1), rel=0.1)


def test_the_best_witness_is_kept_in_any_order():
    for points in ([[3], [2.5], [1]], [[1], [2.5], [3]]):
        assert checker_for(floor(), points=points).upper == close(7.5)


def test_the_claimed_point_is_no_witness_until_it_is_offered():
    checker = checker_for(floor(), [3])
    assert checker.upper == INF
    assert checker.offer_point(checker.claimed.z) is checker.claimed is checker.incumbent


@pytest.mark.parametrize("sign", [1, -1])
def test_a_witness_pays_for_what_it_misses(sign):
    # x = 2 - 3e-12 is worth 9e-12 less than the optimum, which is the price of its violation.
    form = floor() if sign > 0 else box()
    checker = checker_for(form, points=[[2 - 3e-12]], duals=[dual([3 * sign])])
    assert 6 <= checker.upper < 6 + 1e-13


@pytest.mark.parametrize("cost", [3.0, -3.0])
def test_with_no_multipliers_it_pays_a_hundred_times_its_share(cost):
    checker = checker_for(floor(cost), points=[[2 - 2.0**-45]])
    assert checker.upper - checker.incumbent.objective == close(100 * 2.0**-45 / 4 * 6, rel=3e-3)


@pytest.mark.parametrize(
    ("multiplier", "doubt"), [(None, 8e9 * (5e-13 - 1e-14)), (3.99, 5e-5), (4, 0)]
)
def test_a_breach_above_polishing_is_doubted_as_far_as_the_gap_allows(multiplier, doubt):
    duals = [] if multiplier is None else [dual([multiplier], [multiplier] * 2)]
    checker = checker_for(demand(), points=[[2, 2 - 4e-12]], duals=duals)
    assert checker.upper - 8 == close(doubt, rel=1e-3, abs=1e-12)


def test_a_doubted_witness_does_not_displace_a_clean_one():
    assert checker_for(floor(), points=[[2 + 1e-6], [2 - 3e-12]]).upper == close(6 + 3e-6)


def test_slack_earns_a_witness_nothing():
    assert on_floor(None, points=[[3]]).upper == close(9)


def test_a_witness_pays_even_where_some_multipliers_are_zero():
    builder, x = start("x")
    builder.inequality("floor", 2.0 - x)
    builder.inequality("idle", x - 9.0)
    checker = checker_for(builder.finish(x), points=[[2 - 3e-12]], duals=[dual([1, 0])])
    assert 2 <= checker.upper < 2 + 1e-13


@pytest.mark.parametrize("x", [NAN, INF, -INF, 1e308])
@pytest.mark.parametrize("form", [floor, parabola])
def test_what_is_not_finite_is_no_witness(form, x):
    assert checker_for(form(), points=[[x]]).incumbent is None


def test_a_point_within_rounding_of_a_pole_is_no_witness():
    builder, x = start("x")
    form = builder.finish(apply(builder, NegLog(), x - 1.0))
    assert not checked(form, 1 + EPS).is_feasible
    assert checked(form, 1 + 1e-12).is_feasible


def test_a_variable_that_nothing_uses_must_be_finite_too():
    builder, x, _ = start("x y")
    assert not checked(builder.finish(x), 1, NAN).is_feasible


def test_an_infinite_limit_is_none_and_nan_is_a_violation():
    builder, x, y = start("x y")
    builder.between("above", x, 1.0, INF)
    builder.between("below", x, -INF, 1.0)
    builder.between("both", y, 2.0, 5.0)
    form = builder.finish(y)
    assert checked(form, INF, 1).violation.tolist() == [-INF, INF, 1]
    assert checked(form, -INF, 7).violation.tolist() == [INF, -INF, 2]
    assert checked(form, NAN, 3).violation.tolist() == [INF, INF, -1]


def test_overflow_makes_no_row_hold():
    builder, t, x, y = start("t x y")
    builder.inequality("sum", x + y - 1.0)
    checker = checker_for(builder.finish(t), [1, 1e308, 1e308], points=[[1, 1e308, 1e308]])
    assert checker.incumbent is None
    assert not checker.violations.are_allowed


@pytest.mark.parametrize("sign", [1.0, -1.0])
def test_a_huge_witness_cannot_miss_the_whole_constant_of_a_row(sign):
    builder, x, y = start("x y")
    builder.between("apart", (x - y + 5.0) * sign, *sorted([6 * sign, INF * sign]))
    form = builder.finish(x - y)
    assert not checked(form, 1e12, 1e12).is_feasible
    assert not checked(form, 1e12 + 0.998, 1e12).is_feasible
    assert checked(form, 1e12 + 0.9995, 1e12).is_feasible


def test_unless_that_constant_is_itself_rounding():
    builder, x, y = start("x y")
    builder.equality("same", x - y + 1e-8)
    assert checked(builder.finish(x), 1e9, 1e9).is_feasible


# ---------------------------------------------------------------------- claims


@pytest.mark.parametrize("scale", UNITS)
@pytest.mark.parametrize("unit", UNITS)
@pytest.mark.parametrize(("miss", "holds"), [(3.9e-6, True), (4.1e-6, False)])
def test_a_claim_may_miss_a_row_by_tol_of_its_terms(scale, unit, miss, holds):
    checker = checker_for(floor(limit=2 * unit, scale=scale), [(2 - miss) * unit])
    assert checker.violations.are_allowed == holds
    assert checker.violations.broken.tolist() == [not holds]


@pytest.mark.parametrize(
    ("x", "holds"), [(2 - 3e-6, True), (2 - 5e-6, False), (5 + 9e-6, True), (5 + 11e-6, False)]
)
def test_each_limit_of_a_range_has_its_own_tolerance(x, holds):
    assert checker_for(box(), [x]).is_feasible == holds


def budget(limit, total, sign=1.0):
    """x >= limit, and x + y = total, which gives x its size."""
    builder, x, y = start("x y")
    builder.between("floor", x * sign, *sorted([sign * limit, sign * INF]))
    builder.equality("total", x + y - total)
    return builder.finish(y)


@pytest.mark.parametrize("sign", [1.0, -1.0])
@pytest.mark.parametrize("total", UNITS)
@pytest.mark.parametrize(("miss", "holds"), [(0.9e-6, True), (2.1e-6, False)])
def test_a_row_with_no_constant_is_measured_by_its_variables(sign, total, miss, holds):
    checker = checker_for(budget(0.0, total, sign), [-miss * total, (1 + miss) * total])
    assert checker.violations.broken.tolist() == [not holds, False]
    assert checker.violations.are_allowed == holds


@pytest.mark.parametrize("sign", [1.0, -1.0])
@pytest.mark.parametrize(("miss", "holds"), [(0.9e-9, True), (2.1e-9, False)])
def test_a_small_constant_is_not_drowned_by_the_size_of_its_variable(sign, miss, holds):
    x = 1e-6 - miss
    assert checker_for(budget(1e-6, 1.0, sign), [x, 1 - x]).is_feasible == holds


@pytest.mark.parametrize(("limit", "x"), [(0.0, -1e5), (1.0, -500)])
def test_a_wild_value_elsewhere_loosens_no_row(limit, x):
    builder, first, second = start("x y")
    builder.inequality("floor", limit - first)
    builder.inequality("sum", 1.0 - first - second)
    assert not checker_for(builder.finish(first), [x, 1e12]).is_feasible


@pytest.mark.parametrize(("miss", "holds"), [(1.5e-4, True), (4e-4, False)])
def test_a_curved_row_may_be_missed_by_what_its_argument_can_move(miss, holds):
    # (x - 100)^2 <= 1: the argument has terms of 200 to 300, so it may move by 2e-4 to 3e-4.
    assert checker_for(below(Square(), 1.0, 100.0), [101 + miss]).is_feasible == holds


@pytest.mark.parametrize(
    ("limit", "x", "holds"), [(1.0, 1.0029, True), (1.0, 1.0031, False), (0.0, 1, True)]
)
@pytest.mark.parametrize("sign", [1.0, -1.0])
def test_but_a_large_size_excuses_only_a_root_of_tol_of_its_own_terms(limit, x, holds, sign):
    # |x| <= 1, where x has size 1e9: the argument may move by 1e-3, and the row by 2e-3.
    builder, first, second = start("x y")
    builder.equality("total", first + second - 1e9)
    size = apply(builder, Hinge(), first)
    builder.between("curve", (size - limit) * sign, *sorted([0, -sign * INF]))
    checker = checker_for(builder.finish(first), [x, 1e9 - x])
    assert checker.claimed.within(1e-6, np.full(3, 1e9)).tolist() == [True, holds]


@pytest.mark.parametrize(("misfit", "holds"), [(1e-6, True), (2e-6, False), (NAN, False)])
def test_a_claim_must_have_the_structure_of_its_variables(misfit, holds):
    assert on_floor([2], misfits={"x": misfit, "y": 0.0}).is_feasible == holds


@pytest.mark.parametrize("sign", [1.0, -1.0])
@pytest.mark.parametrize(
    ("limit", "x", "holds"), [(1.0, 0.77, True), (1.0, 0.7, False), (1e-3, -100, True)]
)
def test_no_size_excuses_over_a_quarter_of_a_constant_that_is_not_rounding(sign, limit, x, holds):
    builder, first, second = start("x y")
    builder.between("floor", (first + 5.0) * sign, *sorted([(limit + 5) * sign, INF * sign]))
    builder.equality("total", first + second - 1e12)
    assert checker_for(builder.finish(second), [x, 1e12 - x]).is_feasible == holds


def test_a_claim_at_a_pole_of_the_objective_is_not_feasible():
    builder, x = start("x")
    form = builder.finish(apply(builder, NegLog(), x))
    assert not checker_for(form, [0]).is_feasible
    assert checker_for(form, [1e-30]).is_feasible


def test_an_overflow_is_no_pole():
    builder, x = start("x")
    assert checker_for(builder.finish(apply(builder, Exp(), x)), [1000]).is_feasible


def test_only_beside_a_pole_is_a_claims_objective_taken_as_it_stands():
    builder, x, y = start("x y")
    form = builder.finish(builder.apply(NegLog(), Affine.stack([x - 1.0, y]), 2).sum())
    beside = checked(form, 1 + EPS, 1)
    assert (beside.objective_range[1], beside.claimed_range[1]) == (INF, beside.objective)
    builder, x = start("x")
    on_edge = checked(builder.finish(apply(builder, Power(0.5), x - 1.0) + 3.0), 1)
    assert on_edge.claimed_range == on_edge.objective_range
    # An argument that cancels is uncertain enough to overflow, which is no pole.
    builder, x, y = start("x y")
    form = builder.finish(apply(builder, Exp(), x - 1e19) + apply(builder, NegLog(), y))
    assert checked(form, 1e19, 0.5).claimed_range[1] == INF


def test_a_pole_in_a_row_is_judged_by_that_row():
    # -log x <= 35 holds from 6e-16, which is rounding beside the size of x; 2e-9 is not.
    for limit, holds in ((35.0, True), (20.0, False), (1.0, False)):
        builder, x, y = start("x y")
        builder.inequality("curve", apply(builder, NegLog(), x) - limit)
        builder.equality("total", x + y - 1.0)
        assert checker_for(builder.finish(y), [0, 1]).is_feasible == holds


@pytest.mark.parametrize(("x", "holds"), [(1e-7, True), (1e-5, False)])
@pytest.mark.parametrize("unit", UNITS)
def test_a_claim_may_step_onto_the_apex_of_a_perspective(x, holds, unit):
    builder, top, bottom, rest = start("x y rest")
    builder.equality("total", top + bottom + rest - unit)
    form = builder.finish(apply(builder, QuadOverLin(), top, bottom) + rest * 3.0)
    checker = checker_for(form, [x * unit, 0, (1 - x) * unit])
    assert checker.violations.are_allowed == holds
    assert not checker.offer_point(checker.claimed.z).is_feasible
    assert checker.claimed.claimed_range[1] == (close(3 * (1 - x) * unit) if holds else INF)


def test_a_function_inside_a_perspective_gives_it_no_leeway():
    builder, x, y = start("x y")
    form = builder.finish(apply(builder, QuadOverLin(), apply(builder, Hinge(), x - 1.0), y))
    assert not checker_for(form, [3, 0]).is_feasible


def test_an_enclosure_of_nan_is_the_whole_line():
    builder, x = start("x")
    form = builder.finish(apply(builder, Quadratic(np.eye(1), True), x))
    assert checked(form, 1e200).objective_range == (-INF, INF)


def test_a_row_may_be_unbounded_on_the_side_where_it_has_no_limit():
    builder, x = start("x")
    builder.inequality("log", -apply(builder, NegLog(), x - 1.0))
    assert checked(builder.finish(x, convex=False), 1 + EPS).is_feasible


def test_a_claim_that_overflows_a_function_breaks_its_row():
    builder = Builder()
    t, x = builder.variable("t"), builder.variable("x", (50,))
    builder.inequality("sums", builder.apply(Exp(), x, 50).premultiply(np.ones((50, 50))) - 99.0)
    assert not checker_for(builder.finish(t), [1, 800]).is_feasible
    assert not checker_for(below(Quadratic(np.eye(1), True), 1.0), [1e200]).is_feasible


def test_a_claim_of_nan_breaks_its_rows():
    builder, t, x = start("t x")
    builder.inequality("ceiling", x - 1.0)
    assert not checker_for(builder.finish(t), [1, NAN]).is_feasible


def beside_budget(limit, *, null_curvature=None):
    """`limit(builder, x, t) <= 0`, where a budget gives x a size of 1e9."""
    builder, x, t, rest = start("x t rest")
    builder.equality("budget", x + rest - 5e8)
    builder.inequality("limit", limit(builder, x, t))
    if null_curvature:
        null_curvature(builder, t)
    return builder.finish(rest)


def is_kept(form, x, t):
    return checker_for(form, [x, t, 5e8 - x]).is_feasible


def fixed(builder, t):
    builder.equality("fixed", t * 2.0 - 6.0)


def capped(builder, t):
    builder.inequality("capped", t - 3.0)


@pytest.mark.parametrize("anchor", [fixed, capped])
@pytest.mark.parametrize("unit", UNITS)
@pytest.mark.parametrize(("excess", "holds"), [(5e-4, True), (5e-3, False)])
def test_a_solid_value_keeps_its_rows_other_sizes_within_a_thousand_times(
    null_curvature, unit, excess, holds
):
    linear = beside_budget(lambda _, x, t: (x - t) * unit, null_curvature=null_curvature)
    assert is_kept(linear, 3 * (1 + excess), 3) == holds
    kinked = beside_budget(
        lambda b, x, t: (apply(b, Hinge(), x) - t) * unit, null_curvature=null_curvature
    )
    assert is_kept(kinked, -3 * (1 + excess), 3) == holds


def test_a_value_that_may_be_a_solvers_zero_limits_nothing():
    assert is_kept(beside_budget(lambda _, x, t: x - t, null_curvature=capped), 5, 0.2)
    assert not is_kept(beside_budget(lambda _, x, t: x - t, null_curvature=capped), 5, 0.4)
    assert is_kept(
        beside_budget(lambda _, x, t: x - t, null_curvature=lambda b, t: b.equality("zero", t)),
        5,
        1e-9,
    )


@pytest.mark.parametrize(("x", "holds"), [(1 - 5e-4, True), (1 - 5e-3, False), (0, False)])
def test_a_logarithm_has_the_constant_one(x, holds):
    for slope in (0.0, 1.0):
        form = beside_budget(lambda b, x, t, s=slope: apply(b, NegLog(), x) + t * s)
        assert is_kept(form, x, 0) == holds


@pytest.mark.parametrize(("x", "holds"), [(2 - 1e-3, True), (2 - 1e-2, False)])
def test_a_solid_argument_limits_the_sizes_of_its_neighbours(x, holds):
    # 2 log(2 / x) <= 0
    form = beside_budget(lambda b, x, _: apply(b, RelativeEntropy(), Affine.constant([2.0]), x))
    assert is_kept(form, x, 0) == holds


def keeps_company(form, values, sizes, asked):
    point, rows = Point(form, at(form, *values)), np.arange(form.rows.size) == asked
    sizes = np.where(form.computed, 1e9, at(form, *sizes))
    return within_company(point, rows, 1e-6, sizes)[asked]


@pytest.mark.parametrize(("t", "holds"), [(0.9e-3, True), (1.1e-3, False)])
def test_what_is_compared_with_a_logarithm_is_measured_against_one(t, holds):
    builder, x, level = start("x t")
    builder.inequality("limit", apply(builder, NegLog(), x) + level)
    form = builder.finish(x)
    assert keeps_company(form, [1, t], [1, 1e9], form.rows.size - 1) == holds


@pytest.mark.parametrize(("excess", "holds"), [(0.9e-3, True), (1.1e-3, False)])
@pytest.mark.parametrize("nested", [False, True])
def test_only_the_rows_in_doubt_and_their_functions_narrow_a_size(excess, holds, nested):
    # In max(x, u) <= 0, the solid u = -1 lets x move by 1e-3, and the tiny one has no say.
    builder, x, u, tiny = start("x u tiny")
    builder.inequality("other", x - tiny)
    pairs = builder.apply(Max(), Affine.stack([x, u, x, tiny]), 2)
    value = pairs.take(np.array([0]))
    builder.inequality("also", pairs.take(np.array([1])))
    builder.inequality("asked", apply(builder, Hinge(0.0, 1.0), value) if nested else value)
    assert keeps_company(builder.finish(x), [excess, -1, -1e-6], [1e9, 1, 1e-6], 2) == holds


def test_a_row_with_no_solid_value_keeps_the_sizes_that_its_neighbours_narrow():
    builder, x, t = start("x t")
    builder.inequality("sign", x)
    builder.inequality("limit", x - t)
    form = builder.finish(x)
    found = within_company(Point(form, np.array([5, 1.0])), np.ones(2, bool), 1e-6, np.r_[1e9, 1])
    assert found.tolist() == [True, False]


def test_a_logarithm_beside_a_variable_has_no_limit_of_its_own():
    # x >= exp(-25) is missed by 1e-10 of the size of x.
    builder, x, t = start("x t")
    builder.inequality("limit", apply(builder, NegLog(), x) + t)
    form = builder.finish(x)
    assert Point(form, at(form, -1e-10, -25)).within(1e-6, at(form, 1, 25)).all()
    builder, x = start("x")
    builder.inequality("limit", apply(builder, NegLog(), x))
    form = builder.finish(x)
    assert not Point(form, at(form, 0.5)).within(1e-6, at(form, 1e9)).all()


@pytest.mark.parametrize(("x", "limit"), [(1, 2), (6, 5)])
def test_a_broken_range_is_measured_against_the_limit_that_it_breaks(x, limit):
    assert Point(box(), at(box(), x)).row_terms.tolist() == [x + limit]


def test_a_value_that_is_not_finite_has_no_magnitude():
    builder, x = start("x")
    form = builder.finish(apply(builder, NegLog(), x))
    assert Point(form, at(form, 0)).magnitude.tolist() == [0, 0]


@pytest.mark.parametrize(("far", "is_trusted"), [(1e9, True), (1e15, False)])
@pytest.mark.parametrize("claim", [[0, 0, 0], "unbounded"])
def test_a_far_witness_pays_for_the_terms_that_its_huge_entries_swallow(far, is_trusted, claim):
    builder, x, y, gain = start("x y gain")
    builder.equality("balance", x + y + gain - 1.0)
    checker = checker_for(builder.finish(gain * -1.0), claim, points=[[far, -far, 1]])
    lost = checker.incumbent.worst_violation[0] / 4  # each size is 1, as the constant is
    assert checker.upper == close(-1 + lost * (not is_trusted))


@pytest.mark.parametrize(("claimed", "is_trusted"), [(1e13, True), (1e11, False)])
def test_a_witness_is_far_only_beyond_a_thousand_times_the_claim(claimed, is_trusted):
    builder, x, y, gain = start("x y gain")
    builder.equality("balance", x + y + gain - 1.0)
    form = builder.finish(gain * -1.0)
    checker = checker_for(form, [claimed, 1 - claimed, 0], points=[[1e15, -1e15, 1]])
    assert (checker.upper == close(-1)) == is_trusted


def test_an_empty_row_with_no_limits_does_not_spare_a_far_witness():
    builder, x, y, gain = start("x y gain")
    builder.equality("balance", x + y + gain - 1.0)
    builder.between("free", x * 0.0, -INF, INF)
    checker = checker_for(builder.finish(gain * -1.0), "unbounded", points=[[1e15, -1e15, 1]])
    assert checker.upper == close(-1 + checker.incumbent.worst_violation[0] / 4)


def test_a_range_is_broken_at_the_limit_that_the_point_is_beyond():
    builder, x = start("x")
    builder.between("range", x, -3.0, 50.0)
    form = builder.finish(x)
    assert [Point(form, np.array([at])).row_terms[0] for at in (-4.0, 51.0)] == [7, 101]
