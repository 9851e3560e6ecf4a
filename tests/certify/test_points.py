"""Which points bound the optimal value from above, and which violations a claim is allowed."""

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
    demand,
    dual,
    floor,
    geometric,
    is_allowed,
    parabola,
    start,
)

from kktlab import Problem, verify
from kktlab.functions import (
    Exp,
    Hinge,
    NegLog,
    QuadOverLin,
    Quadratic,
    Square,
)
from kktlab.model import Builder

pytestmark = QUIET
UNITS = [1e-9, 1.0, 1e9]


def checked(form, *values):
    return checker_for(form).offer_point(at(form, *values))


def below(function, limit, shift=0.0):
    """min x over function(x - shift) <= limit."""
    builder, x = start("x")
    builder.inequality("curve", apply(builder, function, x - shift) - limit)
    return builder.finish(x)


def test_function_values_are_computed_and_never_taken_from_the_point():
    point = checked(demand(), 1, 5, -100)
    assert point.z.tolist() == [1, 5, 26]
    assert (point.objective, point.violation.tolist()) == (26, [-2])


@pytest.mark.parametrize("scale", UNITS)
@pytest.mark.parametrize(("miss", "holds"), [(4 * EPS, True), (1e-12, False)])
def test_a_feasible_point_may_miss_a_linear_row_by_rounding_and_no_more(scale, miss, holds):
    checker = checker_for(floor(scale=scale), points=[[2 - miss]])
    assert checker.upper == (close(6) if holds else INF) and checker.upper >= 6


@pytest.mark.parametrize("form", [floor(), box()])
def test_a_feasible_point_pays_for_what_it_misses(form):
    multiplier = dual([3 if form.is_one_sided else -3])
    assert 6 <= checker_for(form, points=[[2 - 2e-14]], duals=[multiplier]).upper < 6 + 1e-12


@pytest.mark.parametrize(("x", "holds"), [(2 - 1e-13, True), (2, False), (2 + 1e-13, False)])
def test_a_curved_row_needs_a_margin(x, holds):
    assert checked(below(Square(), 4.0), x).is_feasible == holds


def test_a_curved_row_with_no_interior_must_hold_exactly():
    form = below(Square(), 0.0)
    assert checked(form, 0).is_feasible
    assert not checked(form, 1e-100).is_feasible


def test_cancellation_in_an_argument_widens_the_objective():
    builder, x = start("x")
    nested = apply(builder, Hinge(), apply(builder, Hinge(), x - 1e9))
    low, high = checked(builder.finish(nested), 1e9 + 1).objective_range
    assert low < 1 - 1e9 * EPS and 1 + 1e9 * EPS < high < 1.001


def test_the_best_point_is_kept_in_any_order():
    for points in ([[3], [2.5], [1]], [[1], [2.5], [3]]):
        assert checker_for(floor(), points=points).upper == close(7.5)


def test_the_claimed_point_bounds_nothing_until_it_is_offered():
    checker = checker_for(floor(), [3])
    assert checker.upper == INF
    assert checker.offer_point(checker.claimed.z) is checker.claimed is checker.incumbent


@pytest.mark.parametrize("x", [NAN, INF, -INF, 1e308])
@pytest.mark.parametrize("form", [floor, parabola])
def test_what_is_not_finite_bounds_nothing(form, x):
    assert checker_for(form(), points=[[x]]).incumbent is None


def test_a_point_within_rounding_of_a_pole_bounds_nothing():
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
def test_a_constant_that_is_lost_beside_huge_entries_gives_no_false_bound(sign):
    builder, x, y = start("x y")
    builder.between("apart", (x - y + 5.0) * sign, *sorted([6 * sign, INF * sign]))
    form = builder.finish(x - y)
    for huge in 10.0 ** np.arange(10, 20):
        assert checker_for(form, points=[[huge, huge]]).upper >= 1
    assert checker_for(form, points=[[1e14 + 1, 1e14]]).upper < INF


def test_a_constant_that_is_itself_rounding_may_be_missed():
    builder, x, y = start("x y")
    builder.equality("same", x - y + 1e-8)
    assert checker_for(builder.finish(x), points=[[1e9, 1e9]]).upper == close(1e9)


# ---------------------------------------------------------------------- claims


@pytest.mark.parametrize("scale", [1e-9, 1e-3, 1.0, 1e3])
@pytest.mark.parametrize("unit", [1e-9, 1.0, 1e3])
def test_a_claim_may_miss_a_row_by_tol_of_its_size_and_never_by_over_1e_4(scale, unit):
    form, most = floor(limit=2 * unit, scale=scale), min(4e-6 * unit, 1e-4 / scale)
    assert is_allowed(form, [2 * unit - 0.9 * most])
    assert not is_allowed(form, [2 * unit - 1.1 * most])


@pytest.mark.parametrize(
    ("x", "holds"), [(2 - 3e-6, True), (2 - 5e-6, False), (5 + 9e-6, True), (5 + 11e-6, False)]
)
def test_each_limit_of_a_range_has_its_own_tolerance(x, holds):
    assert is_allowed(box(), [x]) == holds


def budget(limit, total, sign=1.0):
    """x >= limit, and x + y = total, which gives x its size."""
    builder, x, y = start("x y")
    builder.between("floor", x * sign, *sorted([sign * limit, sign * INF]))
    builder.equality("total", x + y - total)
    return builder.finish(y)


@pytest.mark.parametrize("sign", [1.0, -1.0])
@pytest.mark.parametrize(("total", "most"), [(1e-9, 1e-15), (1.0, 1e-6), (1e9, 1e-4)])
def test_a_row_with_no_constant_is_measured_by_the_largest_entry(sign, total, most):
    for miss, holds in ((0.9 * most, True), (1.1 * most, False)):
        assert is_allowed(budget(0.0, total, sign), [-miss, total + miss]) == holds


@pytest.mark.parametrize("sign", [1.0, -1.0])
@pytest.mark.parametrize(("x", "holds"), [(1e-6 - 1e-9, True), (5e-7, False)])
def test_a_small_constant_is_not_lost_beside_the_largest_entry(sign, x, holds):
    assert is_allowed(budget(1e-6, 1.0, sign), [x, 1 - x]) == holds


@pytest.mark.parametrize("limit", [0.0, 1.0])
def test_a_huge_value_elsewhere_excuses_no_row(limit):
    builder, x, y = start("x y")
    builder.inequality("floor", limit - x)
    builder.inequality("sum", 1.0 - x - y)
    assert not is_allowed(builder.finish(x), [limit - 2e-4, 1e15])


@pytest.mark.parametrize("shift", [100.0, 1e9])
@pytest.mark.parametrize(("miss", "holds"), [(1e-6, True), (1e-4, False)])
def test_a_large_argument_excuses_no_curved_row(shift, miss, holds):
    # (x - shift)^2 <= 1 is broken by twice the miss.
    assert is_allowed(below(Square(), 1.0, shift), [shift + 1 + miss]) == holds


@pytest.mark.parametrize(("misfit", "holds"), [(1e-7, True), (2e-6, False), (NAN, False)])
def test_a_claim_must_have_the_structure_of_its_variables(misfit, holds):
    assert is_allowed(floor(), [2], misfits={"x": misfit}) == holds


@pytest.mark.parametrize(("excess", "holds"), [(-1.0, True), (1e-6, True), (3e-6, False)])
def test_a_geometric_row_may_be_off_by_tol_in_each_factor(excess, holds):
    assert is_allowed(geometric(False), [np.log(50) - excess]) == holds


def test_a_claim_at_a_pole_of_the_objective_is_not_feasible():
    builder, x = start("x")
    form = builder.finish(apply(builder, NegLog(), x))
    assert not is_allowed(form, [0])
    assert is_allowed(form, [1e-30])


def test_an_overflow_is_no_pole():
    builder, x = start("x")
    assert is_allowed(builder.finish(apply(builder, Exp(), x)), [1000])


@pytest.mark.parametrize("limit", [1.0, 5.0])
def test_a_pole_in_a_row_breaks_it(limit):
    builder, x, y = start("x y")
    builder.inequality("curve", apply(builder, NegLog(), x) - limit)
    builder.equality("total", x + y - 1.0)
    assert not is_allowed(builder.finish(y), [0, 1])


@pytest.mark.parametrize(("x", "holds"), [(1e-7, True), (1e-3, False)])
@pytest.mark.parametrize("unit", [1e-9, 1.0])
def test_a_claim_may_step_onto_the_apex_of_a_perspective(x, holds, unit):
    builder, top, bottom, rest = start("x y rest")
    builder.equality("total", top + bottom + rest - unit)
    form = builder.finish(apply(builder, QuadOverLin(), top, bottom) + rest * 3.0)
    assert is_allowed(form, [x * unit, 0, (1 - x) * unit]) == holds
    assert not checked(form, x * unit, 0, (1 - x) * unit).is_feasible


def test_a_function_inside_a_perspective_gives_it_no_leeway():
    builder, x, y = start("x y")
    form = builder.finish(apply(builder, QuadOverLin(), apply(builder, Hinge(), x - 1.0), y))
    assert not is_allowed(form, [3, 0])


def test_an_enclosure_of_nan_is_the_whole_line():
    builder, x = start("x")
    form = builder.finish(apply(builder, Quadratic(np.eye(1), True), x))
    assert checked(form, 1e200).objective_range == (-INF, INF)


def test_a_claim_that_overflows_a_function_breaks_its_row():
    builder = Builder()
    t, x = builder.variable("t"), builder.variable("x", (50,))
    builder.inequality("sums", builder.apply(Exp(), x, 50).premultiply(np.ones((50, 50))) - 99.0)
    assert not is_allowed(builder.finish(t), [1, 800])
    assert not is_allowed(below(Quadratic(np.eye(1), True), 1.0), [1e200])


def test_a_claim_of_nan_breaks_its_rows():
    builder, t, x = start("t x")
    builder.inequality("ceiling", x - 1.0)
    assert not is_allowed(builder.finish(t), [1, NAN])


def test_an_empty_row_with_no_limit_leaves_a_point_feasible():
    rows = {"A_ub": [[0, 0]], "b_ub": [INF], "A_eq": [[0.1, 0.3]], "b_eq": [0.7]}
    assert verify(Problem.from_matrices(q=[1, 2], **rows, lb=0), {"x": [0, 0.7 / 0.3]})


@pytest.mark.parametrize("shift", [-1e3, 1e3])
@pytest.mark.parametrize("side", [1.0, -1.0])
@pytest.mark.parametrize(("limit", "most"), [(2.0, 4e-6), (1e-6, 2e-12)])
def test_a_constant_on_both_sides_of_a_row_adds_nothing_to_its_size(shift, side, limit, most):
    builder, x = start("x")
    moved = shift * limit
    builder.between("floor", x * side + moved, *sorted([side * limit + moved, side * INF]))
    form = builder.finish(x)
    assert is_allowed(form, [limit - 0.9 * most]) and not is_allowed(form, [limit - 1.1 * most])


@pytest.mark.parametrize("place", ["upper", "lower", "function"])
def test_near_the_origin_a_size_is_the_distance_at_which_a_constant_matters(place):
    # That is 1e-6 for x >= 0, whatever the size of a block that shares nothing with it.
    builder, x, other = start("x other")
    builder.inequality("sign", -x)
    builder.inequality("apart", other - 1e9)
    if place == "upper":
        builder.between("small", x * 1e3 + 5e-3, -INF, 6e-3)
    elif place == "lower":
        builder.between("small", x * -1e3 + 5e-3, 4e-3, INF)
    cost = apply(builder, Square(), x * 1e3 - 1e-3) if place == "function" else x
    form = builder.finish(cost)
    assert is_allowed(form, [-0.9e-12, 1e8]) and not is_allowed(form, [-1.1e-12, 1e8])


@pytest.mark.parametrize(("x", "holds"), [(-0.9e-7, True), (-1.1e-7, False)])
def test_a_missed_constant_leaves_a_hundredth_of_the_allowance(x, holds):
    assert is_allowed(budget(1e-9, 10.0), [x, 10 - x]) == holds


@pytest.mark.parametrize("side", [1.0, -1.0])
@pytest.mark.parametrize(("miss", "holds"), [(1.8e-6, True), (2.2e-6, False)])
def test_a_function_adds_its_value_and_its_slope_to_the_size_of_a_row(side, miss, holds):
    # x^2 <= 1 has the size 1 + 1 + 2, and is broken by twice the miss.
    builder, x = start("x")
    builder.between("curve", apply(builder, Square(), x) * side, *sorted([side, -side * INF]))
    assert is_allowed(builder.finish(x), [1 + miss]) == holds


@pytest.mark.parametrize("function", [None, Hinge()])
@pytest.mark.parametrize("side", [1.0, -1.0])
@pytest.mark.parametrize(("miss", "holds"), [(1.0, True), (16.0, False)])
def test_a_claim_may_miss_a_huge_limit_by_its_last_digits(function, side, miss, holds):
    builder, x = start("x")
    row = x if function is None else apply(builder, function, x)
    builder.between("ceiling", row * side, *sorted([side * 1e15, -side * INF]))
    assert is_allowed(builder.finish(x), [1e15 + miss]) == holds


@pytest.mark.parametrize(
    ("feas_tol", "miss", "holds"),
    [(0.5, 0.5, True), (0.5, 0.6, False), (1e-9, 2e-9, False), (np.r_[NAN], 5e-6, False)],
)
def test_feas_tol_replaces_the_allowance_of_a_row(feas_tol, miss, holds):
    assert is_allowed(floor(), [2 - miss], feas_tol=feas_tol) == holds


@pytest.mark.parametrize(
    ("x", "misfit", "feas_tol", "holds"),
    [
        (1e4, 0.9e-8, None, True),  # 1e-4 in the user's units
        (1e4, 1.1e-8, None, False),
        (1e15, 2 * EPS, None, True),
        (1e15, 8 * EPS, None, False),
        (4, 0.125, 0.5, True),
        (4, 0.13, 0.5, False),
    ],
)
def test_a_structure_has_the_allowance_of_a_row(x, misfit, feas_tol, holds):
    assert is_allowed(floor(), [x], misfits={"x": misfit}, feas_tol=feas_tol) == holds


def test_no_feas_tol_lets_a_geometric_variable_be_negative():
    assert not is_allowed(geometric(True), [0], misfits={"x": 1.0}, feas_tol=9.0)


def whole_numbers():
    builder = Builder()
    x = builder.variable("x", (3,), integer=np.ones(3, dtype=bool))
    return builder.finish(x.sum())


@pytest.mark.parametrize(
    ("fractions", "feas_tol", "holds"),
    [
        ([0, 0.9e-6, 0.9e-4], None, True),
        ([0, 1.1e-6, 0.9e-4], None, False),
        ([0, 0.9e-6, 1.1e-4], None, False),
        ([0, 0.01, 0.09], 0.1, True),
        ([0, 0.01, 0.11], 0.1, False),
    ],
)
def test_a_claimed_integer_may_be_off_by_tol_of_its_size(fractions, feas_tol, holds):
    details = {"fractions": np.array(fractions), "feas_tol": feas_tol}
    assert is_allowed(whole_numbers(), [5, 0, 1e6], **details) == holds


@pytest.mark.parametrize(("x", "upper"), [(3, 6), (3 + 1e-9, INF)])
def test_only_a_point_whose_integers_are_all_whole_bounds_the_optimal_value(x, upper):
    assert checker_for(whole_numbers(), points=[[1, 2, x]]).upper == close(upper)
