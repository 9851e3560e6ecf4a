"""Evidence that holds only by rounding proves nothing false, and sound evidence like it counts."""

from fractions import Fraction

import numpy as np
import pytest
from tiny_forms import EPS, INF, QUIET, apply, checker_for, close, dual, floor, start

from kktlab.certify import decide
from kktlab.explain.assess import assess
from kktlab.functions import Hinge, NegLog, Quadratic, Square
from kktlab.model import Affine

pytestmark = QUIET
UNITS = [1e-9, 1.0, 1e9]


def lower(form, bound, **details):
    return checker_for(form, duals=[bound], **details).lower


# ------------------------------------------------------------ multipliers that cancel


def twice(cost, unit, *, by_function=False, most=9e7):
    """min unit (cost x + t) over x = y, stated twice, t >= 1, and x and y between 0 and `most`."""
    builder, x, y, t = start("x y t")
    same = Affine.stack([x - y, x - y])
    if by_function:
        builder.inequality("same", builder.apply(Hinge(), same, 2))
    else:
        builder.equality("same", same)
    builder.inequality("floor", 1.0 - t)
    builder.between("box", Affine.stack([x, y]), 0.0, most)
    return builder.finish((x * cost + t) * unit)


def cancelling(size, unit, *, by_function=False):
    if by_function:
        return dual(np.r_[size, size, 1, 0, 0] * unit, [[1], [-1]])
    return dual(np.r_[size, -size, 1, 0, 0] * unit)


@pytest.mark.parametrize("unit", UNITS)
@pytest.mark.parametrize("by_function", [False, True])
@pytest.mark.parametrize(("cost", "size"), [(-1.0, 1e16), (-4e-9, 1e7)])
def test_multipliers_that_cancel_cannot_hide_a_cost(unit, by_function, cost, size):
    stated = {"by_function": by_function}
    assert lower(twice(cost, unit, **stated), cancelling(size, unit, **stated)) == -INF
    assert lower(twice(0.0, unit, **stated), cancelling(1e6, unit, **stated)) == close(unit)


@pytest.mark.parametrize("unit", UNITS)
@pytest.mark.parametrize(("cost", "size", "value"), [(-1.0, 1e16, -INF), (0.0, 1e6, 0)])
def test_nor_can_they_through_a_function_that_the_objective_uses_too(unit, cost, size, value):
    # min cost x + |t| - t / 2 over |x - y| <= 0, stated twice.
    builder, x, y, t = start("x y t")
    builder.inequality("same", builder.apply(Hinge(), Affine.stack([x - y, x - y]), 2))
    form = builder.finish((x * cost + apply(builder, Hinge(), t) - t * 0.5) * unit)
    assert lower(form, dual([size * unit] * 2, [[1], [-1], [0.5]])) == close(value)


@pytest.mark.parametrize(("size", "cost", "value"), [(1e10, -1e-6, -INF), (1e3, 0.0, 1e6)])
def test_a_large_cost_elsewhere_does_not_let_them_hide_a_small_one(size, cost, value):
    builder, x, y, t = start("x y t")
    builder.equality("same", Affine.stack([x - y, x - y]))
    builder.inequality("floor", 1.0 - t)
    assert lower(builder.finish(x * cost + t * 1e6), dual([size, -size, 1e6])) == close(value)


def test_a_bound_in_tiny_units_cannot_take_up_their_rounding():
    builder, x, y = start("x y")
    builder.equality("same", Affine.stack([x - y, x - y]))
    builder.inequality("signs", Affine.stack([x, y]) * -1e-20)
    assert lower(builder.finish(-x), dual([1e16, -1e16, 1, 1])) == -INF


def test_they_may_cancel_on_variables_that_are_fixed():
    assert lower(twice(-1.0, 1.0, most=0.0), cancelling(1e16, 1.0)) == close(1)


@pytest.mark.parametrize(("column", "row"), [(1e12, 1.0), (1.0, 1e-12)])
def test_a_column_in_large_units_or_a_row_in_small_ones_is_no_cancellation(column, row):
    builder, x, y, w = start("x y w")
    builder.inequality("chain", Affine.stack([y * column - x, w - y * column, 2.0 - w]) * row)
    assert lower(builder.finish(x), dual([1 / row] * 3)) == close(2)


@pytest.mark.parametrize("unit", [1e-20, -1.0, 1e3])
def test_a_bound_with_a_large_price_takes_up_the_rounding(unit):
    builder, x, y = start("x y")
    builder.inequality("chain", y * 1e12 - x)
    builder.between("floor", (y - 2.0) * unit, *sorted([0.0, unit * INF]))
    assert lower(builder.finish(x), dual([1, -1e12 / unit])) == close(2e12)


# ------------------------------------------------------------------ far tangents


def logarithm(slope):
    """min y - x + slope x - log x over y >= x: worth 1 + log(slope), at x = 1 / slope."""
    builder, x, y = start("x y")
    builder.inequality("above", x - y)
    return builder.finish(y - x * (1 - slope) + apply(builder, NegLog(), x))


@pytest.mark.parametrize("claim", [None, [1, 1], [1e9, 1e9]])
def test_a_slope_that_is_lost_in_rounding_does_not_bound_an_unbounded_problem(claim):
    assert lower(logarithm(0.0), dual([1, 0], [-1e-16]), claim=claim) == -INF


@pytest.mark.parametrize(
    ("slope", "factor", "atol", "counts"),
    [
        (2.0**-20, 9.0, None, True),
        (2.0**-30, 1.1, None, True),  # the point is 0.005 above the bound, -19.8
        (2.0**-30, 1.5, None, False),  # 0.095 above
        (2.0**-30, 1.5, 0.1, True),
    ],
)
def test_a_tiny_slope_counts_only_beside_a_point_that_is_nearly_as_good(
    slope, factor, atol, counts
):
    point, value = [factor / slope] * 2, 1 + np.log(slope)
    found = lower(logarithm(slope), dual([1, 0], [-slope]), points=[point], atol=atol)
    assert found == (close(value, 1e-6) if counts else -INF) and found < value


def test_a_tiny_slope_counts_on_a_variable_that_its_bound_holds():
    builder, x = start("x")
    builder.inequality("floor", 1.0 - x)
    form = builder.finish(x * 1e12 + apply(builder, NegLog(), x))
    assert lower(form, dual([1e12 - 1, 0], [-1])) == close(1e12)


@pytest.mark.parametrize("scale", [1e-3, 1e3])
@pytest.mark.parametrize(("curvature", "value"), [(1e-15, 1), (1e-18, -INF)])
def test_a_tiny_slope_counts_if_a_square_keeps_its_variable_near(scale, curvature, value):
    # The gradient's rounding, 4e-16, costs its square over the curvature. The bound's is 1e-15.
    builder, x, y = start("x y")
    builder.inequality("above", x + 1.0 - y)
    form = builder.finish(y - x + apply(builder, Square(), x * scale) * (curvature / scale**2))
    assert lower(form, dual([1], [1e-20])) == close(value)


def valley(drift=0.0, weight=1.0, side=1.0, curvature=1.0):
    """min weight (curvature s^2 + side (s + drift y)), where s = x + y. Any drift is unbounded."""
    builder, x, y = start("x y")
    curve = apply(builder, Quadratic(np.full((2, 2), 2 * curvature), True), x, y)
    return builder.finish((curve + (x + y * (1 + drift)) * side) * weight)


def along_valley(distance, side=1.0):
    return np.array([distance, -distance - 0.5]) * side


@pytest.mark.parametrize("weight", [2.0**-20, 1.0, 2.0**20])
@pytest.mark.parametrize("side", [1.0, -1.0])
@pytest.mark.parametrize("point", [[1, -1.5], [0, -0.5], [0, 0], [-2, -3]])
def test_a_far_tangent_cannot_hide_a_drift_in_its_own_rounding(weight, side, point):
    far, near = (dual([], along_valley(distance, side)) for distance in (1e5, 10))
    assert lower(valley(2.0**-33, weight, side), far, points=[point]) == -INF
    assert lower(valley(0.0, weight, side), near, points=[point]) == close(-weight / 4)


@pytest.mark.parametrize("side", [1.0, -1.0])
def test_a_tangent_is_far_if_some_of_its_entries_are(side):
    # (x - y)^2 + w^2 + x - y is made unbounded by a drift.
    builder, x, y, w = start("x y w")
    P = np.array([[2.0, -2, 0], [-2, 2, 0], [0, 0, 2]])
    form = builder.finish(apply(builder, Quadratic(P, True), x, y, w) + x - y * (1 + 2.0**-33))
    assert lower(form, dual([], [side * 1e5, side * 1e5 + 0.5, 0]), points=[[1, 1, 1]]) == -INF


@pytest.mark.parametrize("distance", [1e5, -1e5])
def test_a_far_tangent_hides_no_drift_beside_a_point_that_is_as_far(distance):
    point = along_valley(distance)
    assert lower(valley(2.0**-33), dual([], point), points=[point]) == -INF


def test_cancellation_inside_a_conjugate_never_raises_the_bound():
    form, value = valley(curvature=0.3), -1 / (4 * Fraction(0.3))
    for distance in np.linspace(-700, 700, 30):
        bound = checker_for(form).offer_dual(dual([], [distance, -distance - 1 / 0.6]))
        assert value - 1e-8 < bound.bound(np.zeros(form.width)) <= value


# --------------------------------------------------------------------- residuals


@pytest.mark.parametrize("side", [1.0, -1.0])
def test_a_residual_within_rounding_is_charged_at_the_best_point(side):
    builder, x, y = start("x y")
    builder.inequality("above", (y - x) * side)
    builder.inequality("ceiling", y * side - 2.0**40)
    form, value = builder.finish((x - y * (1 + 6 * EPS)) * side), -6 * EPS * 2.0**40
    assert 3 * value < lower(form, dual([1, 0]), points=[[side * 2.0**40] * 2]) <= value


def test_a_charge_that_overflows_leaves_no_bound():
    assert lower(floor(1e30), dual([1e30]), claim=[1e300]) == -INF


@pytest.mark.parametrize(
    ("priced", "error", "holds"),
    [(1, 4, True), (1, 24, False), (4096, 24, True), (4096, 60, False)],
)
def test_a_residual_may_have_the_rounding_of_its_own_sum_and_not_of_a_longer(priced, error, holds):
    builder, x, _ = start("x y")
    builder.inequality("floors", 1.0 - x.take(np.zeros(4096, dtype=int)))
    form = builder.finish(x * (priced * (1 + error * EPS)))
    assert lower(form, dual(np.arange(4096) < priced)) == (close(priced) if holds else -INF)


@pytest.mark.parametrize("sign", [1, -1])
def test_the_certificate_says_how_far_the_data_must_move(sign):
    builder, x, y, _ = start("x y unused")
    builder.inequality("floors", Affine.stack([2.0 - x, 2.0 - y]) * 2.0**-10)
    form = builder.finish((x + y) * 2.0**-10)
    # Each error is a share of two equal terms.
    bound = assess(checker_for(form, duals=[dual([1, 1 + sign * 8 * EPS])]))
    assert 4 * EPS <= bound.rounding <= 6 * EPS
    point = assess(checker_for(form, points=[[3, 2 - 64 * EPS, 0]]))
    assert 16 * EPS <= point.rounding <= 22 * EPS


# ------------------------------------------------------------------- Farkas rays


@pytest.mark.parametrize("place", ["constant", "limit", "function"])
@pytest.mark.parametrize("level", [2.0, -2.0])
@pytest.mark.parametrize(("gap", "verdict"), [(4e-12, "infeasible"), (8e-13, "undecided")])
def test_a_farkas_ray_must_hold_far_beyond_its_own_constants(place, level, gap, verdict):
    # x - y is both level and level - gap. Rounding at 1,000 times the level is worth 1.8e-12.
    builder, x, y = start("x y")
    rows, levels = Affine.stack([x - y, x - y]), np.array([level, level - gap])
    ray = dual([-1e-3, 1e-3])
    if place == "constant":
        builder.equality("levels", rows - levels)
    elif place == "limit":
        builder.between("levels", rows - level / 2, levels - level / 2, levels - level / 2)
    else:
        builder.inequality("levels", builder.apply(Hinge(), rows - levels, 2))
        ray = dual([1, 1], [[-1], [1]])
    assert decide(checker_for(builder.finish(x), "infeasible", farkas=ray)) == verdict


@pytest.mark.parametrize("side", [1.0, -1.0])
@pytest.mark.parametrize("sent_by", ["bound", "claim"])
def test_a_farkas_ray_must_hold_where_a_bound_or_the_claim_sends_the_variables(side, sent_by):
    # Two rows that are parallel to within rounding meet at 2^50.
    builder, x, y = start("x y")
    builder.inequality("apart", 1.0 - (x - y) * side)
    builder.inequality("close", (x * (1 - 2.0**-50) - y) * side)
    builder.inequality("far", (2.0**51 if sent_by == "bound" else 0.0) - x * side)
    claim = "infeasible" if sent_by == "bound" else np.array([2.0**51, 2.0**51 - 1]) * side
    assert decide(checker_for(builder.finish(x), claim, farkas=dual([1, 1, 0]))) == "undecided"


# ------------------------------------------------------------------------ points


@pytest.mark.parametrize("duals", [[], [dual([0, 0, 1])], [dual([1, 1, 0])]])
@pytest.mark.parametrize("unit", [1e-3, 1.0])
def test_a_point_pays_for_a_violation_within_rounding_with_any_multipliers_or_none(duals, unit):
    # min y over y >= x - 1e9 + 1, x >= 1e9 and y >= 0, which is 1.
    builder, x, y = start("x y")
    builder.inequality("rows", Affine.stack([x - (1e9 - 1) - y, 1e9 - x, -y]) * unit)
    form = builder.finish(y * unit)
    assert unit <= checker_for(form, points=[[1e9, 1 - 1e-5]], duals=duals).upper < 1.1 * unit


@pytest.mark.parametrize(
    ("function", "beyond", "counts"),
    [
        (Square(), -1e-7, False),
        (Square(), -1e-5, True),
        (Hinge(), 1e-5, True),
        (Hinge(), 1e-4, False),
    ],
)
def test_a_row_inherits_the_rounding_of_its_functions_arguments(function, beyond, counts):
    # The argument's is 2e-6: a curved row needs that margin, and a piecewise linear one may miss.
    builder, x, y = start("x y")
    builder.inequality("row", apply(builder, function, x - 1e9) - 1.0)
    form = builder.finish(apply(builder, Square(), y))
    assert (checker_for(form, points=[[1e9 + 1 + beyond, 0]]).upper < INF) == counts


def test_the_rounding_of_an_inner_function_reaches_the_upper_bound():
    builder, x, y = start("x y")
    form = builder.finish(apply(builder, Hinge(), apply(builder, Hinge(), x - 1e9) + y))
    assert 1 + 1e9 * EPS < checker_for(form, points=[[1e9 + 1, 0]]).upper < 1.001


@pytest.mark.parametrize(
    ("miss", "verdict"),
    [(0, "optimal"), (2.5e-3, "undecided"), (6e-3, "undecided"), (1e-2, "suboptimal")],
)
def test_an_objective_may_be_off_by_the_last_digits_of_its_constants(miss, verdict):
    # Those of 1e12 are worth 3.8e-3, and the claim's own value is uncertain by 1.9e-3.
    builder, x, y, t = start("x y t")
    builder.inequality("floor", 1.0 - t)
    misses = builder.apply(Hinge(), Affine.stack([x - 1e12, y]), 2).sum()
    form = builder.finish(misses + apply(builder, Square(), y) + t)
    evidence = {"points": [[1e12, 0, 1]], "duals": [dual([1], [[0], [0]], [0])]}
    assert decide(checker_for(form, [1e12 + miss, 0, 1], **evidence)) == verdict


@pytest.mark.parametrize(("value", "verdict"), [(0.0, "optimal"), (2.0**-20, "suboptimal")])
def test_an_optimum_is_zero_within_the_rounding_of_its_priced_rows(value, verdict):
    # min t over t >= x - 1e6 + value and x >= 1e6. The rows' rounding is 4e-9.
    builder, x, t = start("x t")
    builder.between("rows", Affine.stack([t - x, x]), np.array([value - 1e6, 1e6]), INF)
    evidence = {"points": [[1e6, value]], "duals": [dual([-1, -1])]}
    assert decide(checker_for(builder.finish(t), [1e6, value + 5e-7], **evidence)) == verdict
