"""Dual points and rays: the right ones prove what they should, and false ones prove nothing."""

import numpy as np
import pytest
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
    conflict,
    demand,
    disc,
    dual,
    floor,
    hill,
    on_floor,
    parabola,
    start,
)

from kktlab.certify.floating.primal import Point
from kktlab.functions import (
    Exp,
    Hinge,
    Huber,
    LambdaMax,
    LogSumExp,
    Max,
    NegLog,
    Norm,
    QuadOverLin,
    Quadratic,
    Square,
)
from kktlab.model import Builder
from kktlab.model.affine import Affine

pytestmark = QUIET
UNITS = [1e-9, 1.0, 1e9]


def lower(form, *parts):
    return checker_for(form, duals=[dual(*parts)]).lower


def checked(form, *parts):
    return checker_for(form).offer_dual(dual(*parts))


@pytest.mark.parametrize(
    ("form", "parts", "value"),
    [
        (floor(const=-10.0), ([3],), -4),
        (floor(scale=4.0), ([0.75],), 6),
        (box(), ([-3],), 6),
        (box(-0.5), ([0.5],), -2.5),
        (box(-3.0), ([3],), -15),
        (box(maximize=True), ([3],), -15),
        (demand(), ([4], [4, 4]), 8),
        (demand(), ([2], [2, 2]), 6),  # 4 lambda - lambda^2 / 2
        (parabola(), ([], [0]), 5),
        (disc(), ([1, -0.6, -0.8], [0.6, 0.8]), 5),
        (disc(), ([1, -1, 0], [1, 0]), 3),
        (disc(), ([1, -0.6, -0.8], [6, 8]), 5),  # clipped to the unit ball
    ],
)
def test_a_stationary_dual_point_gives_its_value_and_never_more(form, parts, value):
    assert value - 1e-12 < lower(form, *parts) < value


@pytest.mark.parametrize(
    ("form", "parts"),
    [
        (floor(), ([0],)),
        (floor(), ([-3],)),
        (floor(-3.0), ([-3],)),  # stationary, but of the wrong sign
        (floor(), ([NAN],)),
        (floor(), ([INF],)),
        (demand(), ([4], [4, 5])),
        (demand(), ([4], [4, NAN])),
        (demand(), ([-4], [-4, -4])),
        (parabola(), ([], [INF])),
        (disc(), ([1, -6, -8], [6, 8])),  # stationary, but outside the cone
        (hill(), ([0], [0])),  # stationary, but not convex
    ],
)
def test_a_false_dual_point_bounds_nothing(form, parts):
    checker = checker_for(form, duals=[dual(*parts)])
    assert (checker.bounds, checker.best_bound, checker.lower) == ([], None, -INF)
    assert checked(form, *parts).bound(np.ones(form.width)) == -INF


def test_a_multiplier_of_the_wrong_sign_is_dropped():
    builder, x = start("x")
    builder.between("floor", x, 2.0, INF)
    builder.between("ceiling", x, -INF, 5.0)
    builder.between("free", x, -INF, INF)
    form = builder.finish(x * 3.0)
    found = checked(form, [-3, -7, 9])
    assert (found.multipliers.tolist(), found.inadmissible.tolist()) == ([-3, 0, 0], [0, -7, 9])
    assert found.value == close(6)


def test_a_function_with_a_negative_weight_has_no_minorant():
    # x^2 = 4 in a form that wrongly calls itself convex: min x is -2, and the tangent gives 2.
    builder, x = start("x")
    builder.equality("ring", apply(builder, Square(), x) - 4.0)
    form = builder.finish(x)
    assert lower(form, [-0.25], [4]) == -INF
    assert lower(form, [0.25], [-4]) == close(-2)


def test_weights_pass_down_through_nested_functions():
    # min 3 max(x - 1, 0)^2 over x >= 3: 12, with slopes 1 and 4 and so a weight of 12 inside.
    builder, x = start("x")
    builder.inequality("floor", 3.0 - x)
    inner = apply(builder, Hinge(0.0, 1.0), x - 1.0)
    found = checked(builder.finish(apply(builder, Square(), inner) * 3.0), [12], [1], [4])
    assert np.ravel(found.weights).tolist() == [12, 3]
    assert found.value == close(12)


def test_an_idle_function_may_have_any_slope():
    builder, x = start("x")
    builder.inequality("floor", 2.0 - x)
    builder.inequality("idle", apply(builder, Square(), x) - 99.0)
    builder.inequality("busy", 1.0 - x + apply(builder, Square(), x - 1.0))
    assert lower(builder.finish(x), [0, 0, 1], [[INF], [0]]) == close(1)


@pytest.mark.parametrize("cost", UNITS)
@pytest.mark.parametrize("scale", UNITS)
@pytest.mark.parametrize(("error", "holds"), [(1.5e-12, True), (-1.5e-12, True), (3e-12, False)])
def test_linear_stationarity_may_be_off_by_rounding(cost, scale, error, holds):
    checker = checker_for(floor(cost, scale=scale), duals=[dual([cost / scale * (1 + error)])])
    assert checker.lower == (close(2 * cost) if holds else -INF)
    assert checker.lower < 2 * cost
    assert checker.backward_error == close(abs(error) / 2 * holds, rel=0.01)


@pytest.mark.parametrize(("error", "holds"), [(4 * EPS, True), (1e-14, False)])
def test_inside_a_function_only_the_error_of_the_sum_is_allowed(error, holds):
    assert (lower(demand(), [4 * (1 + error)], [4, 4]) > -INF) == holds


def test_a_long_sum_is_allowed_more():
    for count, holds in ((2, False), (10_000, True)):
        builder, x = start("x")
        misses = x.take(np.zeros(count, dtype=int))
        form = builder.finish(builder.apply(Hinge(), misses) - x * (count * (1 + 20 * EPS)))
        assert (lower(form, [], np.ones(count)) > -INF) == holds


def test_an_exact_dual_point_still_relies_on_one_rounding():
    builder, x, _ = start("x unused")
    builder.inequality("floor", 2.0 - x)
    assert checked(builder.finish(x), [1]).backward_error == EPS
    assert checked(floor(0.0), [0]).backward_error == 0


def test_the_value_is_lowered_by_the_rounding_of_its_terms():
    found = checked(floor(const=-6.0), [3])
    assert found.value == close(-12 * noise(3))
    assert found.bound(np.array([1e3])) == close(found.value - 6e3 * EPS)


def test_what_cancels_inside_a_tangent_is_charged():
    # (x - y)^2 / 2 at the tangent (1e8, 1e8), where the slope and the conjugate both come out 0.
    flat = Quadratic(np.array([[1.0, -1], [-1, 1]]), True)
    for shift, hidden in ((0.0, 4e16), (-3e8, 4e16 + 6e16), (3e8, 4e16 + 6e16)):
        builder, x, y = start("x y")
        found = checked(builder.finish(apply(builder, flat, x + shift, y)), [], [-1e8, -1e8])
        assert found.value == close(-hidden * noise(4))


@pytest.mark.parametrize(
    ("claim", "points", "reach"), [([100], [], 100), ([1e3], [[50]], 50), (None, [], 2)]
)
def test_the_residual_is_charged_where_the_optimum_seems_to_be(claim, points, reach):
    checker = on_floor(claim, points=points, duals=[dual([3 - 3e-12])])
    assert checker.bounds[0].value - checker.lower == close(3e-12 * reach, rel=0.01)


def cancelling(cost=1.0):
    """min cost x + t over t >= 1e7 and x = y, stated twice; x + t <= 1e8 gives x a size."""
    builder, x, y, t = start("x y t")
    builder.equality("same", x - y)
    builder.equality("again", x - y)
    builder.inequality("sign", -x)
    builder.inequality("floor", 1e7 - t)
    builder.inequality("total", x + t - 1e8)
    return builder.finish(x * cost + t)


@pytest.mark.parametrize(("size", "is_borrowed"), [(400, False), (600, True)])
def test_multipliers_that_cancel_are_charged_over_the_whole_size(size, is_borrowed):
    checker = checker_for(cancelling(), [0, 0, 1e7], duals=[dual([size, -size, 1, 1, 0])])
    (bound,) = checker.bounds
    assert bound.is_borrowed.tolist() == [is_borrowed, True, False]
    reach = checker.sizes[0] * is_borrowed + checker.sizes[1]
    assert bound.value - checker.lower == close(EPS * 2 * size * reach, rel=0.01)


@pytest.mark.parametrize("cost", [4.0, -4.0])
@pytest.mark.parametrize(
    ("size", "left", "hides"),
    [(1e6, 0.5, True), (1e6, -0.5, True), (1e6, 0.3, False), (1, 2, False)],
)
def test_multipliers_that_cancel_may_hide_a_share_of_the_cost(cost, size, left, hides):
    builder, x, y = start("x y")
    builder.equality("same", x - y)
    builder.equality("again", x - y)
    rows = np.array([size, left - cost - size]) / 8
    assert checked(builder.finish(x * (cost / 8)), rows).hides_cost(0.1) == hides


def test_a_function_in_a_row_borrows_its_terms():
    assert checked(disc(), [1, -0.6, -0.8], [0.6, 0.8]).is_borrowed.tolist() == [0, 1, 1, 0]
    assert not checked(demand(), [4], [4, 4]).is_borrowed.any()


def test_a_function_borrows_even_if_its_batch_is_partly_in_the_objective():
    builder, x, y = start("x y")
    builder.inequality("curve", apply(builder, Square(), x) - 4.0)
    builder.inequality("floor", 2.0 - x)
    form = builder.finish(apply(builder, Square(), y))
    assert checked(form, [1, 4], [[4], [0]]).is_borrowed[0]


def test_multipliers_that_cancel_cannot_pass_off_the_cost_as_rounding():
    # x can reach 9e7, so the optimal value is -8e7.
    assert lower(cancelling(-1.0), [1e13, -1e13, 0, 1, 0]) < -8e7


def test_a_cost_that_is_dust_beside_the_other_terms_does_not_spoil_a_bound():
    builder, x, y = start("x y")
    builder.inequality("demand", 4.0 - x - y)
    form = builder.finish(apply(builder, Square(), x, y) + x * 1e-20)
    assert lower(form, [4 * (1 + EPS)], [4, 4]) == close(8)


def test_a_negative_cost_has_terms_of_its_own():
    found = checked(box(-3.0), [3])
    assert (found.terms.tolist(), found.is_borrowed.tolist()) == ([6], [False])
    assert checked(hill(), [4], [4]).terms.tolist() == [8, 1]


def test_a_dual_point_for_another_form_is_an_error():
    with pytest.raises(ValueError, match="zip"):
        checked(demand(), [4])


@pytest.mark.parametrize("function", [Max(), LogSumExp()])
def test_slopes_that_overflow_give_no_false_bound(function):
    builder, x, y = start("x y")
    builder.inequality("x", -9.0 - x)
    builder.inequality("y", -9.0 - y)
    form = builder.finish(apply(builder, function, x, y))
    assert lower(form, [0, 0], [1e308, 1e308]) < -8


def test_terms_that_overflow_give_no_bound():
    assert lower(cancelling(), [1e308, -1e308, 5, 1, 0]) == -INF
    assert checked(floor(), [3]).bound(np.array([NAN])) == -INF
    builder, x, y, t = start("x y t")
    builder.equality("same", (x - y) * 1e300)
    builder.equality("again", (x - y) * 1e300)
    builder.inequality("floor", 1.0 - t)
    assert checked(builder.finish(t), [1e8, -1e8, 1]).value == -INF


def test_a_conjugate_that_overflows_gives_no_bound():
    builder, x = start("x")
    builder.equality("fixed", x - 1.0)
    assert (
        checked(builder.finish(apply(builder, Square(), x)), [-1e308 / 4], [1e308 / 4]).value
        == -INF
    )


def test_the_best_bound_is_kept_in_any_order():
    weak, strong = dual([2], [2, 2]), dual([4], [4, 4])
    for duals in ([weak, strong], [strong, weak]):
        checker = checker_for(demand(), duals=duals)
        assert (checker.lower, checker.best_bound.dual) == (close(8), strong)


def test_the_enclosure_follows_the_evidence():
    checker = checker_for(floor())
    assert (checker.lower, checker.upper, checker.is_tight) == (-INF, INF, False)
    checker.offer_dual(dual([3]))
    checker.offer_point(np.array([2 + 3e-6]))
    assert (checker.lower, checker.upper, checker.is_tight) == (close(6), close(6 + 9e-6), False)
    checker.offer_point(np.array([2 + 1e-6]))
    assert checker.is_tight


def test_the_gap_splits_into_slackness_and_fenchel_gaps():
    form = demand()
    checker = checker_for(form, [1, 5], duals=[dual([2], [2, 2])])
    # 26 - 6 = 2 * 2 + (1 - 1)^2 + (5 - 1)^2
    assert checker.best_bound.row_gaps(checker.claimed).tolist() == [4]
    assert checker.best_bound.function_gaps(checker.claimed).tolist() == [0, 0, 16]


def test_an_infinite_row_with_no_multiplier_has_no_gap():
    builder, x, y = start("x y")
    builder.inequality("floor", 2.0 - x)
    builder.between("free", y, 0.0, INF)
    checker = checker_for(builder.finish(x), [5, INF], duals=[dual([1, 0])])
    assert checker.bounds[0].row_gaps(checker.claimed).tolist() == [3, 0]


def test_the_evidence_that_a_checker_hands_out_is_what_it_kept():
    weak, strong, local = dual([2], [2, 2]), dual([4], [4, 4]), dual([1], [0, 0])
    details = {"points": [[0, 0], [3, 3]], "duals": [strong], "repaired": weak, "local": local}
    kept = checker_for(demand(), **details).evidence()
    assert [point.tolist() for point in kept.points] == [[3, 3, 18]]
    assert (kept.duals, kept.repaired, kept.local, kept.farkas) == ((strong,), weak, local, None)


def test_a_new_local_dual_point_is_evaluated_anew():
    checker = checker_for(floor(), [2], local=dual([1]))
    assert checker.at_claim is checker.at_claim
    checker.local = dual([5])
    assert checker.at_claim.residual.tolist() == [-2]


# ------------------------------------------------------------------------ rays


def is_farkas(form, *parts):
    return checker_for(form, farkas=dual(*parts)).farkas is not None


@pytest.mark.parametrize("size", UNITS)
def test_a_farkas_ray_holds_at_any_length(size):
    assert is_farkas(conflict(), [size, size, 0])
    assert is_farkas(conflict(1e-9), [size, size, 0])


@pytest.mark.parametrize(
    ("gap", "ray"),
    [
        (1.0, [0, 0, 0]),
        (1.0, [1, 1 + 1e-11, 0]),
        (1.0, [4, 1, 0]),  # stationary with the objective
        (1.0, [1, 0, 1]),
        (1.0, [NAN, 1, 0]),
        (0.0, [1, 1, 0]),
        (4 * EPS, [1, 1, 0]),
        (-1.0, [1, 1, 0]),
        (-1.0, [-1, -1, 0]),
    ],
)
def test_a_false_farkas_ray_is_dropped(gap, ray):
    assert not is_farkas(conflict(gap), ray)


@pytest.mark.parametrize("unit", UNITS)
@pytest.mark.parametrize(("gap", "holds"), [(1e-9, True), (1e-10, False)])
def test_a_farkas_ray_must_rule_out_points_far_beyond_the_variables_sizes(unit, gap, holds):
    # The residual of 1e-14, over 1e4 times a size of 2, is worth 2e-10.
    builder, x = start("x")
    builder.inequality("floor", 2.0 - x * unit)
    builder.inequality("ceiling", x * unit - (2.0 - gap))
    assert is_farkas(builder.finish(x), [1, 1 + 1e-14]) == holds


@pytest.mark.parametrize(("share", "holds"), [(1e-14, True), (1e-13, False)])
def test_a_farkas_ray_is_held_to_a_finer_rounding_than_a_bound(share, holds):
    assert is_farkas(conflict(), [1, 1 + share, 0]) == holds


@pytest.mark.parametrize("unit", [1e-3, -1e3])
@pytest.mark.parametrize(("far", "holds"), [(-1e15, True), (1e9, True), (1e11, False)])
@pytest.mark.parametrize("side", [1, -1])
def test_a_farkas_ray_must_reach_as_far_as_the_bounds_push_a_variable(unit, far, holds, side):
    # Two rows that are parallel to within rounding, and meet far away.
    builder, x, y = start("x y")
    builder.inequality("apart", 1.0 - (x - y) * side)
    builder.inequality("close", (x * (1 - 2.0**-48) - y) * side)
    limits = (1.0, INF) if unit > 0 else (-INF, 1.0)
    builder.between("far", (x * side - far) * unit + 1.0, *limits)
    assert is_farkas(builder.finish(x), [1, 1, 0]) == holds


def test_a_loose_bound_whose_rounding_hides_a_tilt_is_none():
    # (x + y)^2 + x + y - y / 1024 is unbounded, but far out its tangent is flat to rounding.
    builder, x, y = start("x y")
    curve = apply(builder, Quadratic(np.full((2, 2), 2.0), True), x, y)
    form = builder.finish(curve + x + y * (1 - 2.0**-10))
    for claim in ([1, 1], [0, 0], "unbounded"):
        checker = checker_for(form, claim, duals=[dual([], [1e14, -1e14 - 0.5])])
        assert checker.bounds and checker.lower == -INF and checker.best_bound is None


@pytest.mark.parametrize(
    ("huge", "x", "holds"),
    [(1e3, 3, True), (1e7, 3, False), (1e7, 2 + 1e-5, True), (1e7, 2 + 1e-4, False)],
)
@pytest.mark.parametrize("const", [0.0, -6.0])
def test_a_bound_that_could_hide_a_tilt_counts_only_if_nearly_tight(huge, x, holds, const):
    builder, first, second = start("x y")
    builder.inequality("floor", 2.0 - first)
    builder.between("twice", Affine.stack([second - first] * 2), 0.0, 0.0)
    form = builder.finish(first * 3.0 + const)
    checker = checker_for(form, [x, x], duals=[dual([3, huge, -huge])])
    assert checker.lower == (close(6 + const, abs=1e-7) if holds else -INF)


def test_a_farkas_ray_must_not_rest_on_underflow():
    builder, x = start("x")
    builder.inequality("floor", 1.0 - x * 0.4)
    assert not is_farkas(builder.finish(x), [5e-324])


def test_a_farkas_ray_through_a_function():
    for limit, holds in ((-1.0, True), (1.0, False)):
        builder, x = start("x")
        builder.inequality("curve", apply(builder, Square(), x) - limit)
        assert is_farkas(builder.finish(x), [1], [0]) == holds


def test_a_farkas_ray_records_what_it_relies_on():
    assert checker_for(conflict(), farkas=dual([1, 1 + 1e-14, 0])).backward_error == close(
        5e-15, rel=0.1
    )


def is_ray(form, *direction):
    return checker_for(form, direction=direction).direction is not None


@pytest.mark.parametrize("size", UNITS)
def test_a_ray_holds_at_any_length_whatever_the_constants(size):
    form = floor(-3.0, limit=1e12, const=1e12)
    assert is_ray(form, size)
    assert checker_for(form, direction=[size]).backward_error == 1e-14


@pytest.mark.parametrize("direction", [1, -1, 0, NAN, INF, -INF])
@pytest.mark.parametrize("form", [floor(), floor(0.0), box(), box(-3.0), parabola(), hill()])
def test_a_bounded_problem_has_no_ray(form, direction):
    assert not is_ray(form, direction)


@pytest.mark.parametrize("size", UNITS)
def test_a_ray_sees_only_which_limits_are_finite(size):
    for limits, sign in (((7.0, INF), 1.0), ((-INF, -7.0), -1.0)):
        builder, x = start("x")
        builder.between("half", x, *limits)
        assert is_ray(builder.finish(x * -sign), sign * size)
        assert not is_ray(builder.finish(x * sign), -sign * size)


@pytest.mark.parametrize(("drift", "holds"), [(1e-14, True), (4e-14, False), (-4e-14, False)])
def test_a_ray_may_leave_a_row_only_by_a_few_roundings(drift, holds):
    builder, x, y = start("x y")
    builder.equality("same", x - y - 1.0)
    assert is_ray(builder.finish(-x), 1, 1 + drift) == holds


@pytest.mark.parametrize("size", UNITS)
@pytest.mark.parametrize(("fall", "holds"), [(3e-9, True), (1e-9, False)])
def test_a_ray_must_fall_by_far_more_than_its_errors(size, fall, holds):
    builder, x, y = start("x y")
    assert is_ray(builder.finish(x - y), size, size * (1 + fall)) == holds


@pytest.mark.parametrize("size", UNITS)
@pytest.mark.parametrize(
    ("function", "cost", "direction", "holds"),
    [
        (Hinge(), -2.0, 1, True),
        (Hinge(), -0.5, 1, False),
        (Huber(), -3.0, 1, True),
        (Huber(), -1.0, 1, False),
        (Square(), -9.0, 1, False),
        (Square(), 9.0, -1, False),
        (Exp(), 1.0, -1, True),
        (Exp(), -9.0, 1, False),
        (NegLog(), -1.0, 1, True),
        (NegLog(), 1.0, -1, False),
        (LambdaMax(), -2.0, 1, True),
    ],
)
def test_a_ray_pays_for_the_growth_of_each_function(size, function, cost, direction, holds):
    builder, x = start("x")
    form = builder.finish(apply(builder, function, x + 5.0) + x * cost)
    assert is_ray(form, direction * size) == holds


@pytest.mark.parametrize("scale", UNITS)
@pytest.mark.parametrize("sign", [1, -1])
@pytest.mark.parametrize(("drift", "holds"), [(4 * EPS, True), (1e-12, False), (-1e-12, False)])
def test_a_ray_along_which_an_argument_is_zero_needs_no_margin(scale, sign, drift, holds):
    builder, x, y = start("x y")
    builder.inequality("tube", apply(builder, Norm(), (x - y) * scale, (y - x) * scale) - 1.0)
    assert is_ray(builder.finish(x * -sign), sign, sign * (1 + drift)) == holds


@pytest.mark.parametrize(("t", "holds"), [(1.1, True), (0.9, False)])
@pytest.mark.parametrize("sign", [1, -1])
def test_one_argument_of_zero_among_others_is_no_apex(t, holds, sign):
    builder, x, y, top = start("x y t")
    builder.inequality("cone", apply(builder, Norm(), x - y, x) - top)
    assert is_ray(builder.finish(x * -sign), sign, sign, t) == holds


@pytest.mark.parametrize("size", [1e-200, 1e200])
def test_a_ray_is_rescaled_and_swept_of_dust_and_its_function_values_are_ignored(size):
    builder, x, y = start("x y")
    builder.equality("fixed", y - 1.0)
    form = builder.finish(apply(builder, Hinge(), x) + x * 2.0)
    assert is_ray(form, -size, 0, NAN)
    assert is_ray(form, -size, 5e-101 * size)
    assert not is_ray(form, -size, 5e-100 * size)


def test_a_ray_may_fall_through_an_exponential_in_a_row():
    builder, x, t = start("x t")
    builder.inequality("curve", apply(builder, Exp(), x) - t)
    assert is_ray(builder.finish(x), -1, 0)


def test_a_form_not_known_to_be_convex_has_no_ray():
    builder, x = start("x")
    assert not is_ray(builder.finish(x, convex=False), -1)


def test_a_ray_must_not_rest_on_underflow():
    builder, x = start("x")
    builder.inequality("ceiling", x * 1e-30 - 1.0)
    assert not is_ray(builder.finish(-x), 1e-300)
    # x^2 / y - x + y is never negative.
    builder = Builder()
    pair = builder.variable("pair", (2,))
    form = builder.finish(builder.apply(QuadOverLin(), pair) + (pair * np.array([-1, 1])).sum())
    assert not is_ray(form, *at(form, 1e-170, 1e-180))


@pytest.mark.parametrize(("cost", "reach"), [(1e-7, 1e6), (1e-3, 1), (0, 1)])
def test_a_cost_that_cancelling_multipliers_hide_is_charged_over_a_million_sizes(cost, reach):
    builder, x = start("x")
    builder.equality("twice", Affine.stack([x, x]))
    found = checked(builder.finish(x * cost), [2.0**20, -(2.0**20) - cost + 2.0**-27])
    assert found.bound(np.array([3.0])) == close(-3 * reach * found.leftover[0])
    assert checked(floor(), [1]).bound(np.ones(1)) == -INF


def test_a_multiplier_presses_on_the_limit_that_its_sign_says():
    assert [checked(box(), [y]).limits[0] for y in (-3, 3)] == [2, 5]
    assert checked(floor(), [-0.5]).multipliers == 0


@pytest.mark.parametrize(("huge", "holds"), [(2e5, True), (2e6, False)])
@pytest.mark.parametrize("x", [0.0, 1.0, 2.0])
def test_a_tilt_is_measured_against_the_objectives_terms_or_else_its_sizes(huge, holds, x):
    # The leftover is 4.4e-16 huge, over a size of 2 or more, against 1e-10 of 3 x or of 3 sizes.
    builder, first, second = start("x y")
    builder.between("box", first, -2.0, 2.0)
    builder.between("twice", Affine.stack([second - first] * 2), 0.0, 0.0)
    checker = checker_for(builder.finish(first * 3.0), [x, x], duals=[dual([-3, huge, -huge])])
    assert (checker.lower > -INF) == holds


def test_a_point_far_below_a_loose_bound_does_not_make_it_tight():
    builder, first, second = start("x y")
    builder.inequality("floor", 2.0 - first)
    builder.between("twice", Affine.stack([second - first] * 2), 0.0, 0.0)
    checker = checker_for(builder.finish(first * 3.0), [1, 1], duals=[dual([3, 1e7, -1e7])])
    assert checker.lower == -INF


@pytest.mark.parametrize(("violation", "is_kept"), [(0.4, True), (0.6, False)])
def test_a_ray_rules_out_a_witness_whose_violations_are_half_its_value(violation, is_kept):
    builder, x, y = start("x y")
    builder.inequality("apart", 1.0 - x + y)
    builder.inequality("close", x * (1 - 2.0**-47) - y)
    checker = checker_for(builder.finish(x * 0.0), "infeasible", farkas=dual([1, 1]))
    witness = Point(checker.form, np.zeros(2))
    witness.violation = np.array([violation, -1])
    assert checker._is_ruled_out(witness) != is_kept


@pytest.mark.parametrize(
    ("far", "const", "counts"), [(1e3, 0.0, True), (1e9, 0.0, False), (1e9, -1e6, True)]
)
def test_costs_that_cancel_far_out_do_not_make_a_tilt_slight(far, const, counts):
    builder, x, y, _ = start("x y idle")
    builder.inequality("apart", x + 1.0 - y)
    form = builder.finish(y - x + const)
    checker = checker_for(form, points=[[far, far + 100, 0]], duals=[dual([1])])
    assert np.isfinite(checker.lower) == counts
