"""Multipliers must be complementary to a point entry by entry, however little their errors cost."""

import numpy as np
import pytest
from tiny_forms import INF, QUIET, apply, checker_for, dual, floor, start

from kktlab.certify.floating.multipliers import multipliers_ok
from kktlab.functions import Hinge, Norm, Quadratic, Square
from kktlab.model import Affine

pytestmark = QUIET
QUADRATIC = Quadratic(np.array([[2.0]]), True)


def are_ok(form, x, prices, *slopes, **details):
    """The prices are stationary, and `atol` lets them close the gap, as a huge objective would."""
    supplied = {each.name: np.array(prices)[each.span] for each in form.constraints}
    evidence = {"points": [x], "repaired": dual(prices, *slopes), "atol": 1e3, **details}
    return multipliers_ok(checker_for(form, x, multipliers=supplied, **evidence))


@pytest.mark.parametrize(
    ("limit", "scale", "tol", "most"),
    [
        (2.0, 1.0, 1e-6, 1e-4),
        (2.0, 1.0, 1e-4, 1e-2),  # 100 tol
        (2.0, 1.0, 1e-10, 1e-6),  # sqrt(tol) / 10
        (2.0, 1e-3, 1e-6, 1.2e-2),  # 3 sqrt(tol) of the row's size
        (1e12, 1.0, 1e-6, 2e-2),  # rounding
    ],
)
def test_a_row_with_a_price_may_have_only_negligible_slack(limit, scale, tol, most):
    form = floor(3.0, limit, scale=scale)
    assert are_ok(form, [limit + 0.9 * most], [3 / scale], tol=tol)
    assert not are_ok(form, [limit + 1.1 * most], [3 / scale], tol=tol)


def two_limits(cost=3.0):
    """min cost x over x >= 2 and x >= -5, whose multipliers are -cost and 0."""
    builder, x = start("x")
    builder.between("floors", Affine.stack([x, x]), np.array([2.0, -5.0]), INF)
    return builder.finish(x * cost)


@pytest.mark.parametrize("cost", [3e-3, 3.0, 3e3])
@pytest.mark.parametrize(("share", "ok"), [(0, True), (1e-12, True), (1e-4, False), (0.5, False)])
def test_a_slack_row_may_have_only_a_negligible_price(cost, share, ok):
    assert are_ok(two_limits(cost), [2], [(share - 1) * cost, -share * cost]) is ok


@pytest.mark.parametrize(
    ("claim", "points", "prices", "ok"),
    [
        (3, [3], [-3, 0], False),
        (3, [2, 3], [-3, 0], True),
        (2 - 1e-6, [3], [-3, 0], True),
        (3, [3, 2 - 1e-6], [-3, 0], True),
        (3, [3, 2 - 1e-5], [-3, 0], False),
        (2, [2, -5], [0, -3], False),
        (-5, [2], [0, -3], False),
    ],
)
def test_any_point_may_show_slackness_if_it_is_nearly_feasible(claim, points, prices, ok):
    assert are_ok(two_limits(), [claim], prices, points=[[x] for x in points]) is ok


def above(limit, function, weight=1.0, cost=0.0):
    """min weight function(x) + cost x over x >= limit."""
    builder, x = start("x")
    builder.inequality("floor", limit - x)
    return builder.finish(apply(builder, function, x) * weight + x * cost)


def slope_of_square(function, x):
    """A `Quadratic` takes the point of tangency in place of the slope."""
    return [x if function is QUADRATIC else 2 * x]


@pytest.mark.parametrize("function", [Square(), QUADRATIC])
@pytest.mark.parametrize(("x", "weight"), [(4.0, 1.0), (0.25, 100.0), (100.0, 0.01)])
@pytest.mark.parametrize(
    ("factor", "ok"), [(1 + 1e-9, True), (1 - 1e-9, True), (1.001, False), (0.999, False)]
)
def test_a_smooth_slope_must_be_all_but_the_gradient(function, x, weight, factor, ok):
    price, slope = 2 * weight * x * factor, slope_of_square(function, x * factor)
    assert are_ok(above(x, function, weight), [x], [price], slope) is ok
    # The same slope, at a minimum that no row holds.
    assert are_ok(above(-1.0, function, weight, -price), [x], [0], slope) is ok


@pytest.mark.parametrize("function", [Square(), QUADRATIC])
@pytest.mark.parametrize(("right", "error"), [(100.0, 0.35), (10.0, 0.045)])
@pytest.mark.parametrize("side", [1.0, -1.0])
def test_a_price_that_is_the_difference_of_large_slopes_needs_them_finer(
    function, right, error, side
):
    # x is held at 1000 or -1000, beside a row with a far larger price and one with none.
    builder, x, w = start("x w")
    builder.between("floors", Affine.stack([x * side, w, w]), np.array([1e3, 1.0, 0.0]), INF)
    form = builder.finish(apply(builder, function, x) + x * side * (right - 2e3) + w * 1e4)
    for off, ok in ((1e-7, True), (error, False)):
        slope = slope_of_square(function, side * (1e3 + off / 2))
        assert are_ok(form, [side * 1e3, 1], [-right - off, -1e4, 0], slope) is ok


@pytest.mark.parametrize("function", [Square(), QUADRATIC])
@pytest.mark.parametrize(("price", "ok"), [(1e-7, True), (2.2e-4, False)])
def test_a_slope_of_zero_may_be_off_by_far_less_than_a_violation_could_be(function, price, ok):
    assert are_ok(above(0.0, function), [0], [price], slope_of_square(function, price / 2)) is ok


@pytest.mark.parametrize(("x", "weight"), [(4.0, 10.0), (1e4, 1e3)])
@pytest.mark.parametrize(("slope", "ok"), [(1 - 1e-9, True), (0.999, False)])
def test_away_from_its_kink_a_slope_must_be_all_but_the_gradient(x, weight, slope, ok):
    assert are_ok(above(x, Hinge(), weight), [x], [weight * slope], [slope]) is ok


def test_any_slope_of_a_kink_will_do_at_the_kink():
    assert are_ok(above(0.0, Hinge()), [0], [0.3], [0.3])


@pytest.mark.parametrize("function", [Square(), Hinge(), Norm(), QUADRATIC])
@pytest.mark.parametrize("count", [1, 2])
@pytest.mark.parametrize("factor", [1.0, 0.9])
def test_one_wrong_slope_among_right_ones_is_enough(function, count, factor):
    # The function has `count` values, of two arguments in all.
    builder, x, y = start("x y")
    point, factors = np.array([3.0, 4.0]), np.array([1, factor])
    builder.equality("fixed", Affine.stack([x, y]) - point)
    gradient = {Hinge: np.ones(2), Norm: point / 5 if count == 1 else np.ones(2)}
    slopes = parameters = gradient.get(type(function), 2 * point) * factors
    if function is QUADRATIC:
        function, parameters = Quadratic(2 * np.eye(2 // count), True), slopes / 2
    form = builder.finish(builder.apply(function, Affine.stack([x, y]), count).sum())
    assert are_ok(form, point, -slopes, parameters.reshape(count, -1)) is (factor == 1)


@pytest.mark.parametrize("function", [Square(), Hinge(), QUADRATIC])
def test_an_idle_function_may_have_any_slope(function):
    builder, x = start("x")
    builder.inequality("rows", Affine.stack([2.0 - x, apply(builder, function, x) - 99.0]))
    assert are_ok(builder.finish(x * 3.0), [2], [3, 0], [1e200])
