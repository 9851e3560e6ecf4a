"""Dual points and rays: the right ones prove what they should, and false ones prove nothing."""

import numpy as np
import pytest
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
    parabola,
    start,
)

from kktlab.explain.assess import assess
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

pytestmark = QUIET
UNITS = [1e-9, 1.0, 1e9]


def lower(form, *parts):
    return assess(checker_for(form, duals=[dual(*parts)])).lower


@pytest.mark.parametrize(
    ("form", "parts", "value"),
    [
        (floor(const=-10.0), ([3],), -4),
        (floor(scale=4.0), ([0.75],), 6),
        (box(), ([-3],), 6),
        (box(-0.5), ([0.5],), -2.5),
        (box(-3.0), ([3],), -15),
        (demand(), ([4], [4, 4]), 8),
        (demand(), ([2], [2, 2]), 6),  # 4 lambda - lambda^2 / 2
        (parabola(), ([], [0]), 5),
        (disc(), ([1, -0.6, -0.8], [0.6, 0.8]), 5),
        (disc(), ([1, -1, 0], [1, 0]), 3),
        (disc(), ([1, -0.6, -0.8], [6, 8]), 5),  # clipped to the unit ball
    ],
)
def test_a_stationary_dual_point_gives_its_value_and_never_more(form, parts, value):
    assert value - 1e-12 < lower(form, *parts) <= value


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
    assert lower(form, *parts) == -INF


def test_a_multiplier_of_the_wrong_sign_is_dropped():
    builder, x = start("x")
    builder.between("floor", x, 2.0, INF)
    builder.between("ceiling", x, -INF, 5.0)
    builder.between("free", x, -INF, INF)
    form = builder.finish(x * 3.0)
    assert lower(form, [-3, -7, 9]) == close(6)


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
    assert lower(builder.finish(apply(builder, Square(), inner) * 3.0), [12], [1], [4]) == close(12)


def test_an_idle_function_may_have_any_slope():
    builder, x = start("x")
    builder.inequality("floor", 2.0 - x)
    builder.inequality("idle", apply(builder, Square(), x) - 99.0)
    builder.inequality("busy", 1.0 - x + apply(builder, Square(), x - 1.0))
    assert lower(builder.finish(x), [0, 0, 1], [[INF], [0]]) == close(1)


@pytest.mark.parametrize("cost", UNITS)
@pytest.mark.parametrize("scale", UNITS)
@pytest.mark.parametrize(("error", "holds"), [(2 * EPS, True), (1e-12, False), (-1e-12, False)])
def test_stationarity_may_be_off_by_rounding_and_no_more(cost, scale, error, holds):
    found = lower(floor(cost, scale=scale), [cost / scale * (1 + error)])
    assert found == (close(2 * cost) if holds else -INF) and found < 2 * cost


def test_a_far_tangent_of_an_unbounded_problem_bounds_nothing():
    # (x + y)^2 + x + y - y / 1024 is unbounded, but far out its tangent is flat to rounding.
    builder, x, y = start("x y")
    curve = apply(builder, Quadratic(np.full((2, 2), 2.0), True), x, y)
    form = builder.finish(curve + x + y * (1 - 2.0**-10))
    for claim in ([1, 1], [0, 0], "unbounded"):
        assert checker_for(form, claim, duals=[dual([], [1e14, -1e14 - 0.5])]).lower == -INF


def cancelling(cost=1.0):
    """min cost x + t over t >= 1e7 and x = y, stated twice; x + t <= 1e8 gives x a size."""
    builder, x, y, t = start("x y t")
    builder.equality("same", x - y)
    builder.equality("again", x - y)
    builder.inequality("sign", -x)
    builder.inequality("floor", 1e7 - t)
    builder.inequality("total", x + t - 1e8)
    return builder.finish(x * cost + t)


def test_multipliers_that_cancel_cannot_pass_off_the_cost_as_rounding():
    # x can reach 9e7, so the optimal value is -8e7.
    assert lower(cancelling(-1.0), [1e13, -1e13, 0, 1, 0]) < -8e7


def test_a_cost_that_is_round_off_beside_the_other_terms_does_not_spoil_a_bound():
    builder, x, y = start("x y")
    builder.inequality("demand", 4.0 - x - y)
    form = builder.finish(apply(builder, Square(), x, y) + x * 1e-20)
    bound = dual([4 * (1 + EPS)], [4, 4])
    assert checker_for(form, points=[[2, 2]], duals=[bound]).lower == close(8)


@pytest.mark.parametrize("function", [Max(), LogSumExp()])
def test_slopes_that_overflow_give_no_false_bound(function):
    builder, x, y = start("x y")
    builder.inequality("x", -9.0 - x)
    builder.inequality("y", -9.0 - y)
    form = builder.finish(apply(builder, function, x, y))
    assert lower(form, [0, 0], [1e308, 1e308]) < -8


def test_terms_that_overflow_give_no_bound():
    assert lower(cancelling(), [1e308, -1e308, 5, 1, 0]) == -INF
    builder, x = start("x")
    builder.equality("fixed", x - 1.0)
    assert lower(builder.finish(apply(builder, Square(), x)), [-1e308 / 4], [1e308 / 4]) == -INF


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


@pytest.mark.parametrize("unit", [1e-3, -1e3])
@pytest.mark.parametrize("side", [1, -1])
def test_a_farkas_ray_must_reach_as_far_as_the_bounds_keep_a_variable(unit, side):
    # Two rows that are parallel to within rounding meet at 2^48, where the third sends x.
    builder, x, y = start("x y")
    builder.inequality("apart", 1.0 - (x - y) * side)
    builder.inequality("close", (x * (1 - 2.0**-48) - y) * side)
    limits = (1.0, INF) if unit > 0 else (-INF, 1.0)
    builder.between("far", (x * side - 2.0**49) * unit + 1.0, *limits)
    assert not is_farkas(builder.finish(x), [1, 1, 0])


def test_a_farkas_ray_must_not_rest_on_underflow():
    builder, x = start("x")
    builder.inequality("floor", 1.0 - x * 0.4)
    assert not is_farkas(builder.finish(x), [5e-324])


def test_a_farkas_ray_through_a_function():
    for limit, holds in ((-1.0, True), (1.0, False)):
        builder, x = start("x")
        builder.inequality("curve", apply(builder, Square(), x) - limit)
        assert is_farkas(builder.finish(x), [1], [0]) == holds


def is_ray(form, *direction):
    return checker_for(form, direction=direction).direction is not None


@pytest.mark.parametrize("size", UNITS)
def test_a_ray_holds_at_any_length_whatever_the_constants(size):
    form = floor(-3.0, limit=1e12, const=1e12)
    assert is_ray(form, size)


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


@pytest.mark.parametrize(("drift", "holds"), [(2 * EPS, True), (1e-12, False), (-1e-12, False)])
def test_a_ray_may_leave_a_row_only_by_a_few_roundings(drift, holds):
    builder, x, y = start("x y")
    builder.equality("same", x - y - 1.0)
    assert is_ray(builder.finish(-x), 1, 1 + drift) == holds


@pytest.mark.parametrize("size", UNITS)
@pytest.mark.parametrize(("fall", "holds"), [(1e-6, True), (1e-12, False)])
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
def test_a_ray_is_rescaled_and_cleared_of_underflow_and_its_function_values_are_ignored(size):
    builder, x, y = start("x y")
    builder.equality("fixed", y - 1.0)
    form = builder.finish(apply(builder, Hinge(), x) + x * 2.0)
    assert is_ray(form, -size, 0, NAN)
    assert is_ray(form, -size, 1e-110 * size)
    assert not is_ray(form, -size, 1e-50 * size)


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
