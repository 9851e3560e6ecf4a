"""The sizes that a problem's constants give its variables and its objective."""

from itertools import pairwise

import numpy as np
import pytest
from scipy import sparse
from tiny_forms import INF, NAN, QUIET, apply, at, close, floor, parabola, start

from kktlab.certify.offsets import left_in_rows, left_of_constant
from kktlab.certify.sizes import balanced, variable_sizes
from kktlab.certify.zero import objective_rounding, objective_size
from kktlab.functions import Exp, Hinge, NegLog, Norm, Power, Quadratic, RelativeEntropy, Square
from kktlab.model import Affine, Builder
from kktlab.model.affine.kernels import KernelMatrix

pytestmark = QUIET


def sizes(form, *values):
    """Of the variables alone."""
    return variable_sizes(form, at(form, *values))[~form.computed].tolist()


def size_of_objective(form):
    return objective_size(form, variable_sizes(form, at(form)))


def with_no_objective(builder):
    return builder.finish(Affine.constant(0.0))


@pytest.mark.parametrize("scale", [1e-9, -1.0, 1e9])
@pytest.mark.parametrize("unit", [1e-9, -1.0, 1e9])
def test_a_size_has_the_units_of_its_variable_and_not_of_its_row(scale, unit):
    builder, x, y = start("x y")
    builder.equality("total", (x * (2 / unit) + y * 5.0 - 10.0) * scale)
    form = with_no_objective(builder)
    assert sizes(form) == sizes(form, NAN, INF) == close([5 * abs(unit), 2])
    assert sizes(form, 5 * unit, 0) == sizes(form, NAN, 2) == close([10 * abs(unit), 4])


def test_several_rows_give_their_harmonic_mean():
    builder, x, y, z = start("x y z")
    builder.equality("small", x + y - 2.0)
    builder.equality("large", x + z - 6.0)
    assert sizes(builder.finish(x)) == close([3, 2, 6])


@pytest.mark.parametrize(
    ("lower", "upper", "size"),
    [(0, 5, 5), (-5, 0, 5), (-2, 5, 2), (-5, 2, 2), (3, 7, 3), (-7, -3, 3), (-INF, INF, 1)],
)
@pytest.mark.parametrize("shift", [0.0, 11.0])
def test_of_two_limits_the_smaller_that_is_not_zero_counts(lower, upper, size, shift):
    builder, x = start("x")
    builder.between("range", x + shift, lower + shift, upper + shift)
    assert sizes(builder.finish(x)) == close([size])


@pytest.mark.parametrize(
    ("lower", "upper", "x", "size"),
    [
        (1e-9, INF, 0, 100),  # stands for "positive"
        (-INF, -1e-9, 0, 100),
        (0, 1e9, 0, 100),  # stands for "unlimited"
        (0, 5, 0, 5),  # a far limit can only lower a size
        (-5, 0, 0, 5),
        (0, 5, 0.004, 5),
        (0, 5, 0.006, 2 / (1 / 5.006 + 1 / 100.006)),  # no longer far: a row like any other
    ],
)
def test_plain_bounds_and_far_limits_are_asked_last(lower, upper, x, size):
    builder, first, second = start("x y")
    builder.between("range", first, lower, upper)
    builder.equality("total", first + second - 100.0)
    assert sizes(builder.finish(first), x)[0] == close(size)


def test_a_floor_comes_before_a_far_limit_and_that_before_the_objectives_constant():
    for rows, expected in ((2, 7), (1, 1e9), (0, 3)):
        builder, x = start("x")
        for row in [x - 1e9, 7.0 - x][:rows]:
            builder.inequality("limit", row)
        assert sizes(builder.finish(x * 4.0 - 12.0)) == close([expected])


def test_what_no_constant_reaches_has_size_one_and_no_size_is_below_its_value():
    builder, x, y = start("x y")
    builder.inequality("sign", x * 7.0 - y)
    form = builder.finish(x * 3.0)
    assert (sizes(form), sizes(form, -9, 0.5)) == ([1, 1], [9, 1])


def test_rows_with_no_constant_hand_sizes_on():
    builder, spare, *chain = start("spare a b c d e f g")
    builder.equality("total", chain[0] + spare - 3.0)
    for near, far in pairwise(chain):
        builder.equality("double", far - near * 2.0)
    form = with_no_objective(builder)
    assert sizes(form) == close([3, 3, 6, 12, 24, 48, 96, 192])


@pytest.mark.parametrize(("p", "size"), [(50, 100), (40, 2 * (1e-3 + 10))])
def test_the_points_own_magnitude_is_handed_on_only_by_a_row_that_it_meets(p, size):
    builder, near, far, spare, first, second = start("near far spare p q")
    builder.equality("total", near + spare - 1e-3)  # counts as 10,001 times its constant
    builder.equality("split", far + first + second - near * 2.0)
    assert sizes(with_no_objective(builder), 50, 0, 0, p, 50)[1] == close(size)


@pytest.mark.parametrize(("y", "size"), [(2, 4), (3, 5), (5, 7)])
def test_a_range_counts_as_its_nearer_constant_and_the_points_terms(y, size):
    builder, first, second = start("x y")
    builder.between("range", first + second, 2.0, 5.0)
    assert sizes(builder.finish(first), 0, y)[0] == close(size)


@pytest.mark.parametrize(("cap", "size"), [(INF, 12), (0.5, 0.5)])
def test_a_size_that_is_handed_on_comes_before_the_costs_but_is_capped(cap, size):
    builder, x, y, z = start("x y z")
    builder.equality("total", x + y - 6.0)
    builder.equality("double", z - x * 2.0)
    builder.between("cap", z, 0.0, cap)
    assert sizes(builder.finish(apply(builder, Square(), z) - z)) == close([6, 6, size])


def test_with_no_units_it_is_the_variables_that_have_size_one():
    builder, x = start("x")
    form = builder.finish(apply(builder, Square(), x * 3.0))
    assert variable_sizes(form, at(form)).tolist() == [1, 9]


def test_each_value_of_a_batch_gets_a_size_and_keeps_one_that_it_has():
    builder, x, y, spare = start("x y spare")
    builder.equality("total", x + y + spare - 3.0)
    first, _ = (apply(builder, Square(), each * 2.0) for each in (x, y))
    builder.equality("ring", first + builder.variable("rest") - 0.25)
    form = builder.finish(x)
    assert variable_sizes(form, at(form)).tolist() == close([0.25, 3, 3, 0.25, 36, 0.25])


@pytest.mark.parametrize(
    ("function", "size"),
    [(Square(), 0.5), (Power(2.0), 0.5), (Power(0.5), 100), (Exp(), 2 / (1 + 1 / 100))],
)
def test_a_limit_is_no_cap_through_a_function_that_is_concave_or_has_a_unit(function, size):
    builder, x, y = start("x y")
    builder.equality("total", x + y - 100.0)
    builder.inequality("limit", apply(builder, function, x) - 0.25)
    assert sizes(builder.finish(x))[0] == close(size)


def test_nor_through_an_argument_with_a_constant():
    builder, x = start("x")
    builder.inequality("limit", apply(builder, Square(), x, x - 7.0) - 25.0)
    assert sizes(builder.finish(x)) == close([5])


def test_a_size_is_handed_on_from_the_mean_term():
    builder, x, y, z = start("x y z")
    builder.equality("total", x * 2.0 + y - 8.0)
    builder.equality("balance", z * 3.0 - x - y)
    assert sizes(with_no_objective(builder)) == close([4, 8, 2])


def test_the_objective_hands_sizes_on_when_rows_cannot_or_take_too_long():
    builder, spare, lone, *chain = start("spare lone a b c d e f g")
    builder.equality("total", chain[0] + spare - 3.0)
    assert sizes(builder.finish(spare * 2.0 + lone * 12.0))[:2] == close([3, 0.5])
    for near, far in pairwise(chain):
        builder.equality("double", far - near * 2.0)
    # A size over ten times the largest so far, 48, waits for the rows.
    for cost, size in ((1e-2, (3 + 0.48) / 2 / 1e-2), (1e-3, 96)):
        form = builder.finish(spare + (chain[4] + chain[5]) * cost)
        assert sizes(form)[6:8] == close([48, size])


def test_a_long_chain_with_tiny_costs_gets_ten_times_the_largest_size():
    builder, *chain = start(" ".join(f"x{k}" for k in range(30)))
    builder.equality("first", chain[0] - 3.0)
    for near, far in pairwise(chain):
        builder.equality("same", far - near)
    found = sizes(builder.finish(sum(chain[1:], chain[0] * 1e9)))
    assert found == close([3] * 22 + [30] * 8)


@pytest.mark.parametrize(
    ("function", "shift", "x", "size"),
    [
        (Square(), -12.0, 0, 3),
        (Square(), -12.0, -1, 4),
        (Exp(), 0.0, 0, 0.25),  # exp singles out an argument of 1
        (Exp(), -3.0, 0, 1),
    ],
)
def test_a_constant_inside_a_function_gives_a_size(function, shift, x, size):
    builder, variable = start("x")
    assert sizes(builder.finish(apply(builder, function, variable * 4.0 + shift)), x) == [size]


def test_an_argument_with_no_constant_takes_its_size_from_the_value():
    builder, x, y = start("x y")
    form = builder.finish(apply(builder, Square(), x - 3.0, y * 2.0))
    # The first argument has terms of 6, and so the value has a size of 36.
    assert variable_sizes(form, at(form, 0, 1)).tolist() == close([3, 3, 36])


def test_a_limit_on_a_function_reaches_its_argument():
    builder, x = start("x")
    builder.inequality("ball", apply(builder, Square(), x * 2.0) - 36.0)
    assert sizes(builder.finish(x * 0.0)) == close([3])


@pytest.mark.parametrize("unit", [1e-9, 1e9])
@pytest.mark.parametrize(("radius", "size"), [(5.0, 5), (500.0, 100)])
def test_a_limit_on_a_function_caps_the_size_of_its_argument(radius, size, unit):
    builder, x, y, z = start("x y z")
    builder.equality("total", x + y - 100 * unit)
    builder.inequality("ball", apply(builder, Square(), x, z - 7 * unit) - (radius * unit) ** 2)
    builder.between("loose", x, 0.0, 1e3 * unit)
    assert sizes(builder.finish(x)) == close(np.array([size, 100, 7]) * unit)


def test_a_row_that_the_point_is_far_inside_is_asked_last():
    builder, x, y, z = start("x y z")
    builder.inequality("some", 1e-6 - x - y)
    builder.equality("total", x + z - 100.0)
    form = builder.finish(x)
    assert sizes(form, 0, 1)[0] == close(100)
    assert sizes(form, 0, -1)[0] == close(2 / (1 / (1e-6 + 1e-2) + 1 / 100))
    assert sizes(form, 0, 1e-6 * (1 + 1e-4))[0] == close(4e-6, rel=1e-3)


@pytest.mark.parametrize(("constant", "size"), [(1.0, 1e4 + 1), (1e-9, 2e9)])
def test_a_wild_point_on_a_row_lends_little_unless_the_constant_is_rounding(constant, size):
    builder, x, y, z = start("x y z")
    builder.equality("total", x + y - z - constant)
    assert sizes(builder.finish(x), 0, 1e9, 1e9)[0] == close(size)


@pytest.mark.parametrize("scale", [1e-9, -1e9])
@pytest.mark.parametrize(
    ("value", "room", "expected"),
    [(0, 1, [2, 0.6, 7]), (1, 1, [2, 0.6, 7]), (20, 1, [2, 2, 7]), (20, 1e3, [2, 2e3, 7])],
)
def test_no_size_costs_more_than_the_objective_or_the_cheapest_size(scale, value, room, expected):
    builder, x, y, _ = start("x y free")
    form = builder.finish((x * 3.0 + y * 10.0) * scale)
    assert balanced(form, np.array([2, 1e9, 7]), value * abs(scale), room) == close(expected)
    assert balanced(form, np.array([2, 1e9, 7])) == close([2, 0.6, 7])
    assert balanced(form, np.array([2e-6, 1e-3, 7])) == close([2e-6, 6e-7, 7])


@pytest.mark.parametrize("cost", [3.0, -3.0])
def test_at_a_point_a_size_may_cost_a_thousand_times_as_much(cost):
    builder, x, y = start("x y")
    builder.equality("total", x + y * 1e-9 - 1.0)
    assert sizes(builder.finish(x * cost + y), 1, 0) == close([2, 6e3])  # the size of x costs 6


def test_a_wild_argument_lends_a_thousand_times_its_constant_at_most():
    builder, x, y = start("x y")
    assert sizes(builder.finish(apply(builder, Square(), x + y - 2.0)), 0, 1e12)[0] == close(2002)


@pytest.mark.parametrize("unit", [1e-9, 1.0, 1e9])
def test_every_size_scales_with_the_constants(unit):
    builder, a, b, c, d, e, g = start("a b c d e g")
    builder.equality("total", a + b - 6 * unit)
    builder.between("cap", a, 0.0, 2 * unit)
    builder.equality("double", c - a * 2.0)
    builder.inequality("offset", 1e3 * unit - c - g)
    inner = apply(builder, Hinge(), c - d * 2.0)
    form = builder.finish(apply(builder, Square(), inner, e - b) * 0.0)
    found = sizes(form, 0, 0, 0, 0, 0, 1e4 * unit)
    assert found[:5] == close(np.array([2, 6, 4, 2, 6]) * unit)


def test_an_argument_hands_sizes_on_like_a_row():
    builder, x, y, z = start("x y z")
    builder.equality("total", x + y - 6.0)
    assert sizes(builder.finish(apply(builder, Square(), x - z * 3.0))) == close([6, 6, 2])


@pytest.mark.parametrize("scale", [1e-9, 1e9])
@pytest.mark.parametrize(
    ("function", "weight", "cost", "size"),
    [
        (Square(), 4.0, -12.0, 3),  # 4 x^2 = 12 x
        (Square(), -4.0, 12.0, 3),
        (Quadratic(np.array([[8.0]]), True), 1.0, -12.0, 3),
        (Power(4.0, even=True), 2.0, -54.0, 3),  # 2 x^4 = 54 x
        (Power(1.5, even=True), 2.0, -6.0, 9),
        (Hinge(), 2.0, -6.0, 1),  # of one degree, so no size is singled out
    ],
)
def test_a_cost_and_a_curvature_balance_at_some_size(scale, function, weight, cost, size):
    builder, x = start("x")
    form = builder.finish((apply(builder, function, -x) * weight + x * cost) * scale)
    assert sizes(form) == close([size])


def test_a_variable_with_no_curvature_takes_no_part_in_the_balance():
    builder, x, y = start("x y")
    flat = Quadratic(np.diag([8.0, 0.0]), True)
    assert sizes(builder.finish(apply(builder, flat, x, y) - x * 12.0))[0] == close(3)


def test_nor_does_a_value_that_the_objective_leaves_out():
    builder, x, y = start("x y")
    first, _ = (apply(builder, Square(), each) for each in (x, y))
    assert sizes(builder.finish(first * 4.0 - x * 12.0))[0] == close(3)


def test_variables_share_the_mean_gain_of_those_with_a_cost():
    # Against curvatures of 1, 4 and 25, the costs offer 1 and 49: a mean of 25.
    builder, x, y, z = start("x y z")
    form = builder.finish(apply(builder, Square(), x, y * 2.0, z * 5.0) + x + y * 14.0)
    assert sizes(form) == close([5, 2.5, 1])


# ---------------------------------------------------------------- the objective


@pytest.mark.parametrize(
    ("form", "size"),
    [
        (floor(), 6),
        (floor(-3.0, const=-10.0), 16),
        (floor(limit=0.0), 1),
        (floor(0.0, const=-10.0), 10),
        (parabola(), 14),
        (parabola(0.0), 9),
    ],
)
def test_the_objective_has_the_size_of_its_terms(form, size):
    assert size_of_objective(form) == close(size)


def test_constants_that_do_not_reach_the_objective_give_it_no_size():
    builder, x, y = start("x y")
    builder.inequality("other", apply(builder, Square(), y - 5.0) - 9.0)
    assert size_of_objective(builder.finish(apply(builder, Square(), x) * 7.0)) == 1


def test_one_constant_that_reaches_the_objective_gives_it_units():
    builder, x, y = start("x y")
    assert size_of_objective(builder.finish(apply(builder, Square(), x - 3.0, y))) == close(9)


def test_a_negative_constant_counts_by_its_size():
    builder, x = start("x")
    form = builder.finish(apply(builder, Exp(), x - 0.5))
    change = np.exp(0.5) - np.exp(0.25)
    assert size_of_objective(form) == close(change)
    assert objective_rounding(form, np.ones(2), 1.0) == close(change)


def test_a_value_with_a_nested_argument_is_not_measured_by_its_constants():
    builder, x, y, z = start("x y z")
    outer = apply(builder, Square(), x - 3.0, apply(builder, Hinge(), y))
    form = builder.finish(outer + z)
    assert objective_size(form, np.array([1e3, 1e3, 2, 0, 0])) == close(4)


def test_a_fourth_remainder_is_the_last():
    columns = np.eye(6)[:5]
    assert size_of_objective(fit(columns, 50.0 ** np.arange(5, -1, -1))) == close(50**2 + 1)


def test_a_huge_constant_in_another_term_does_not_set_the_measure():
    builder, x = start("x")
    penalty = apply(builder, Hinge(0.0, 1.0), x - 1e9)
    assert size_of_objective(builder.finish(apply(builder, Square(), x - 3.0) + penalty)) == 9


def test_a_logarithm_that_meets_its_pole_has_size_one():
    builder, x, y = start("x y")
    assert size_of_objective(builder.finish(apply(builder, NegLog(), x + 3.0, y) * 7.0)) == 7


def test_each_value_of_a_batch_is_measured_by_its_own_constants():
    builder, x, y, z = start("x y z")
    pairs = Affine.stack([x - 3.0, y - 4.0, z, z])
    form = builder.finish(builder.apply(Square(), pairs, 2).sum())
    assert objective_size(form, np.array([1e3, 1e3, 1e3, 0, 0])) == close(25)


def test_a_square_of_a_constant_rounds_as_a_square():
    form = parabola()
    assert objective_rounding(form, np.array([3.0, 9.0]), 1e-3) == close(5e-3 + 9e-6)


def test_a_function_with_no_constant_inherits_the_change_in_its_variables():
    builder, x, y = start("x y")
    form = builder.finish(apply(builder, Square(), x * -2.0, y) * -5.0)
    assert objective_rounding(form, np.array([3.0, 7.0, 0.0]), 0.1) == close(5 * (0.36 + 0.49))


@pytest.mark.parametrize(
    ("parts", "size"), [([1, 2, 1e9, 0], 6), ([4, 1, 2, 1e9], 8), ([0.1, 0.5, 0.7, 0], 1.5)]
)
def test_parts_with_no_constant_count_by_their_median(parts, size):
    builder = Builder()
    form = builder.finish(builder.variable("x", (4,)).sum() + 1.0)
    assert objective_size(form, np.array(parts, float)) == close(size + 1)


@pytest.mark.parametrize(
    ("function", "shift", "size"), [(Square(), -3.0, 9), (Exp(), 0.0, np.e - np.e**0.5)]
)
def test_and_only_where_there_are_no_others(function, shift, size):
    builder, x, y = start("x y")
    form = builder.finish(apply(builder, function, x + shift) + y)
    assert objective_size(form, np.array([1e9, 1e9, 0.0])) == close(size)


def test_a_constant_in_any_argument_speaks_for_the_whole_function():
    builder, x, y = start("x y")
    form = builder.finish(apply(builder, Square(), x - 3.0, y))
    assert objective_rounding(form, np.array([1e3, 1e3, 0.0]), 1.0) == close(9)


def test_a_nested_function_inherits_the_change_inside_it():
    builder, x = start("x")
    form = builder.finish(apply(builder, Square(), apply(builder, Square(), x - 3.0) + 1e3))
    assert size_of_objective(form) == close(81)


@pytest.mark.parametrize(
    ("function", "size"),
    [(Exp(), np.e - np.e**0.5), (NegLog(), np.log(2)), (Norm(), 25)],
)
def test_a_function_varies_over_its_own_unit_at_most(function, size):
    builder, x = start("x")
    assert size_of_objective(builder.finish(apply(builder, function, x + 50.0))) == close(size)


def fit(columns, targets, store=np.asarray):
    builder = Builder()
    weights = builder.variable("w", (len(columns),))
    misses = weights.premultiply(store(np.transpose(columns))) - targets
    return builder.finish(builder.apply(Square(), misses))


# Patterns of signs, orthogonal to each other, long enough to be stored as a block.
ONES, SLOW, FAST, REST = (
    np.resize(signs, 4000) * 1.0 for signs in ([1], [1, 1, -1, -1], [1, -1], [1, -1, -1, 1])
)


@pytest.mark.parametrize("store", [np.asarray, sparse.csr_array])
@pytest.mark.parametrize(
    ("targets", "size"),
    [
        (REST, 1),
        (REST + 1e4, 1),
        (REST - 1e4 * SLOW, 1),
        (REST + 1e3 * FAST + 1e5 * SLOW + 1e7, 1),
        (REST + 11, 1),
        (REST + 9, 82),
        (SLOW * 1e4, 1e8),  # nothing is left but rounding, which is no measure
        (SLOW + 1e-14 * REST, 1),
        (SLOW + 1e-9 * REST, 1e-18),
    ],
)
def test_an_offset_or_a_dominant_column_adds_nothing_to_the_size(store, targets, size):
    form = fit([SLOW * 1e-6, FAST * 1e6, FAST * 0], targets, store)
    assert size_of_objective(form) == close(size * 4000, rel=1e-5)


def test_a_dominant_column_is_absorbed_though_some_targets_are_zero():
    form = fit([[1.0, 1, 0, 0]], np.array([1e4 + 1, 1e4 - 1, 0, 1]))
    assert size_of_objective(form) == close(3)


def test_an_operator_is_not_searched_for_columns():
    builder = Builder()
    kernel = KernelMatrix(np.arange(4.0)[:, None], "rbf", 1.0, 3, 0.0)
    misses = builder.variable("beta", (4,)).premultiply(kernel) - (1e4 + REST[:4])
    form = builder.finish(builder.apply(Hinge(), misses))
    assert objective_size(form, np.ones(5)) == close(2e4)


@pytest.mark.parametrize(
    ("faint", "miss", "share"),
    [
        (0.1, 0, 1),
        (1e-3, 0, 0.1),
        (-1e-5, 0, 1e-3),
        (1e-8, 0, 1e-4),
        (1e-12, 0, 1),
        (1e-3, 1e-9, 1),
    ],
)
def test_an_exact_fit_counts_for_a_hundred_times_its_faintest_feature(faint, miss, share):
    # Two large features of length sqrt(2000) each, in whatever units, and a faint one.
    half = np.repeat([1.0, 0], 2000)
    pattern = np.tile([1.0, 1, -1, -1, 1, 1, 1, 1], 500)
    columns = [half * 1e6, (1 - half) * -1e-6, SLOW * 7, SLOW * 0]
    targets = 2 * half - 1 + faint * SLOW + miss * pattern
    assert size_of_objective(fit(columns, targets)) == close(4000 * share**2, rel=0.02)


def test_a_square_fit_allows_for_its_faintest_feature_being_small_by_chance():
    form = fit(np.diag([2.0, 3, 4, 5]), np.array([3e4, -4e4, 5e4, 0.5]))
    assert size_of_objective(form) == close((100 * 0.5 * 2) ** 2)
    wide = fit([*np.eye(4), [1, 1, 1, 1]], np.array([3e4, -4e4, 5e4, 0.5]))
    assert size_of_objective(wide) == close(5e9)


@pytest.mark.parametrize(
    ("spread", "count", "share"),
    [(1e-3, 4, 1e-3), (0.09, 4, 0.09), (0.11, 4, 1), (0, 4, 1), (1e-3, 2, 1)],
)
def test_an_offset_that_one_variable_absorbs_in_every_row_is_left_out(spread, count, share):
    builder, offset, other = start("b y")
    for k, sign in enumerate([1, -1, -1, 1][:count]):
        row, limit = offset * (1 + sign * spread) * 10.0**k + other * 1e-9 * sign, 5 * 10.0**k
        builder.between(f"row{k}", row + 1.0, *((-INF, limit + 1) if k % 2 else (limit + 1, INF)))
    builder.between("bound", other, -7.0, 7.0)
    builder.inequality("link", offset - other)
    assert left_in_rows(builder.finish(offset)) == close(share, rel=0.01)


@pytest.mark.parametrize(("rest", "share"), [(0.36, 1e-4), (0, 1), (100, 1)])
def test_an_expanded_square_loses_what_one_variable_gains(rest, share):
    # 3 (2 x - 60)^2 + 3 y^2 + 3 rest
    builder, x, y = start("x y")
    curve = apply(builder, Quadratic(np.diag([8.0, 2]), True), x, y)
    form = builder.finish((curve - x * 240.0 + (3600 + rest)) * 3.0)
    assert left_of_constant(form) == close(share, rel=1e-3)


@pytest.mark.parametrize(("heavy", "size"), [(400.0, 3 * 400), (600.0, 1)])
def test_weights_beyond_a_wide_gap_are_penalties(heavy, size):
    builder, *variables = start("x y z")
    misses = builder.apply(Hinge(), Affine.stack(variables) - 1.0, 3)
    form = builder.finish((misses * np.array([heavy, 1, heavy])).sum())
    assert size_of_objective(form) == close(size / 2)


def test_a_function_that_its_constants_alone_leave_at_zero_has_its_variables_size():
    builder, x = start("x")
    builder.between("range", x, 0.0, 2.0)
    form = builder.finish(apply(builder, RelativeEntropy(), x, Affine.constant([2.0])))
    low, high = RelativeEntropy().enclose(np.ones((1, 2)), np.full((1, 2), 2.0))
    assert size_of_objective(form) == close(high[0] - low[0])


def test_the_faintest_feature_is_what_no_other_can_stand_in_for():
    # The last two columns differ by 1e-3 FAST, so without either the targets are missed by that.
    half, close_to_slow = np.repeat([1.0, 0], 2000), SLOW + 1e-3 * np.repeat(SLOW[:2000], 2)
    targets = 2 * half - 1 + (SLOW + close_to_slow) / 2
    form = fit([half, 1 - half, SLOW, close_to_slow], targets)
    assert size_of_objective(form) == close(4000 * (100 * 1e-3 / 2) ** 2, rel=0.01)


def test_too_many_features_are_not_searched_for_a_faintest():
    targets = np.r_[np.resize([1.0, -1], 500), 1e-6]
    assert size_of_objective(fit(np.eye(501), targets)) == close(500)


def test_the_objectives_size_leaves_out_both_kinds_of_offset():
    builder, b, *misses = start("b e0 e1 e2 e3")
    for k, (miss, sign) in enumerate(zip(misses, [1, -1, -1, 1], strict=True)):
        builder.equality(f"row{k}", miss + b - (1e5 + sign))
    assert size_of_objective(builder.finish(Affine.stack(misses).sum())) == close(4, rel=1e-3)
    builder, x = start("x")
    curve = apply(builder, Quadratic(np.array([[2.0]]), True), x)
    assert 1 <= size_of_objective(builder.finish(curve - x * 2e3 + (1e6 + 1))) < 10


def test_the_first_gap_between_weights_counts_and_unanchored_entries_have_none():
    builder, *variables = start("x y z u")
    misses = builder.apply(Hinge(), Affine.stack(variables) - np.array([1.0, 1, 1, 0]), 4)
    builder.between("range", variables[3], 0.0, 1e12)
    for weights, size in (([1, 2, 1e4, 1e-6], 2), ([1, 1e3, 1e6, 1e-6], 1)):
        form = builder.finish((misses * np.array(weights)).sum())
        assert size_of_objective(form) == close(size / 2)


def test_one_variable_with_a_size_gives_the_objective_units():
    builder, x, y = start("x y")
    builder.between("range", x, 0.0, 7.0)
    assert size_of_objective(builder.finish(x + y)) == close(14)


def test_only_the_values_that_their_constants_leave_at_zero_borrow_a_size():
    builder, x = start("x")
    builder.between("range", x, 0.0, 2.0)
    arguments = Affine.stack([x, Affine.constant([2.0, 3, 3])])
    form = builder.finish(builder.apply(RelativeEntropy(), arguments, 2).sum())
    found = [objective_rounding(form, variable_sizes(form, at(form)), s) for s in (1, 1e-6)]
    low, high = RelativeEntropy().enclose(np.ones((1, 2)), np.full((1, 2), 2.0))
    assert found == close([(high - low)[0] * 2.5 * share for share in (1, 1e-6)])


@pytest.mark.parametrize("limits", [(5 + 1e-14, INF), (-INF, 5 - 1e-14)])
def test_a_row_that_is_met_at_either_limit_counts_the_points_terms(limits):
    # Its constant of 1e-14 is the rounding of a zero, so only the point's terms can measure it.
    builder, x, y = start("x y")
    builder.between("row", x - y + 5.0, *limits)
    assert sizes(with_no_objective(builder), 3, 3) == close([6, 6])


@pytest.mark.parametrize("unit", [1e-3, 1e3])
def test_a_gap_between_weights_is_one_of_neighbours_in_any_units(unit):
    builder, *variables = start("x y z u")
    misses = builder.apply(Hinge(), Affine.stack(variables) - 1.0, 4)
    for weights, size in (([1, 300, 9e4, 1e5], 4 * 300), ([1, 2, 4, 1e4], 3 * 2)):
        form = builder.finish((misses * (unit * np.array(weights))).sum())
        assert size_of_objective(form) == close(unit * size / 2)


def test_only_an_expanded_square_loses_its_constant():
    builder, x = start("x")
    assert left_of_constant(builder.finish(apply(builder, Square(), x) - x * 20.0 + 100.1)) == 1


def test_a_slack_row_whose_constant_is_dust_gives_no_size():
    builder, x, y = start("x y")
    builder.inequality("dust", x - y - 1e-14)
    builder.equality("total", x + y - 4.0)
    assert sizes(with_no_objective(builder), 1, 3) == close([8, 8])


def test_a_row_with_a_constant_hands_no_size_on():
    # The far limit caps y, but does not lend it the size of x.
    builder, x, y, other = start("x y other")
    builder.equality("total", x + other - 4.0)
    builder.inequality("far", x + y - 1e6)
    assert sizes(with_no_objective(builder)) == close([4, 1e6, 4])
