"""The levels that an objective is judged by where the optimal value is zero."""

import numpy as np
import pytest
from tiny_forms import INF, QUIET, apply, close, dual, ledger_for, start

from kktlab.certify import decide
from kktlab.certify.offsets import faintest_share, left_by_limits, left_of_constant
from kktlab.certify.sizes import variable_sizes, variation
from kktlab.certify.zero import Zero, objective_rounding
from kktlab.functions import Hinge, Max, NegLog, Norm, Power, Quadratic, Square
from kktlab.model import Affine, add_cone

pytestmark = QUIET
UNITS = [1e-9, 1e9]


@pytest.mark.parametrize("unit", UNITS)
@pytest.mark.parametrize(
    ("low", "high", "share"),
    [
        (999, 1001, 2e-3),
        (-1001, -999, 2e-3),
        (999.999, 1000.001, 1e-4),  # no less than the floor
        (900, 1100, 1),  # too wide to set an offset apart
        (1000, 1000, 1),  # a fixed variable is the set-point itself
        (999, INF, 1),
    ],
)
def test_a_narrow_box_leaves_its_width(unit, low, high, share):
    builder, x = start("x")
    builder.between("box", x, low * unit, high * unit)
    assert left_by_limits(builder.finish(x), np.array([1e3 * unit])) == close([share], rel=1e-6)


def steered(limits, set_point=1e3, link=(0.0, 0.0), shift=0.0):
    """min (x - set_point)^2 over x = first + 2 u, first = set_point, and limits on u."""
    builder, x, first, u = start("x first u")
    builder.equality("start", first - set_point)
    builder.between("step", x - first - u * 2.0, *link)
    builder.between("limit", u + shift, limits[0] + shift, limits[1] + shift)
    builder.between("band", x, -1e6, 1e6)
    return builder.finish(apply(builder, Square(), x - set_point))


@pytest.mark.parametrize("set_point", [1e3, -1e3])
@pytest.mark.parametrize("shift", [0.0, 7.0])
@pytest.mark.parametrize(
    ("limits", "share"),
    [((-3, 3), 6e-3), ((0, 3), 6e-3), ((-3, 0), 6e-3), ((-INF, 3), 6e-3), ((-3, INF), 6e-3)],
)
def test_equations_hand_an_inputs_limit_on_to_a_state(set_point, shift, limits, share):
    form = steered(limits, set_point, shift=shift)
    assert left_by_limits(form, np.array([1e3, 1e3, 3, 1e6]))[:3] == close([share, share, 1])
    assert Zero(form, 1e-6).size == close(36, rel=0.01)


@pytest.mark.parametrize(
    "form",
    [steered((3, INF)), steered((-INF, -3)), steered((-300, 300)), steered((-3, 3), link=(0, INF))],
)
def test_a_floor_a_wide_limit_or_an_inequality_narrows_nothing(form):
    assert left_by_limits(form, np.array([1e3, 1e3, 3, 1e6]))[0] == 1


def test_a_limit_goes_through_an_argument_without_its_constant():
    builder, x, u = start("x u")
    builder.inequality("limit", apply(builder, Square(), u) - 9.0)
    form = builder.finish(apply(builder, Hinge(), x - 0.5) + u)
    assert left_by_limits(form, np.array([1e3, 1e3, 1e3, 1e3]))[:2] == close([3e-3, 3e-3])


@pytest.mark.parametrize(
    ("slopes", "middle"),
    [([1, -1e4], 1), ([-1e4, 2], 2), ([1, 3, 1e4], 3), ([1e4, 5, 1, 3], 3), ([0, 0, 7, 1e4], 7)],
)
def test_a_maximum_is_measured_by_its_middle_argument(slopes, middle):
    builder, x, y = start("x y")
    sides = Affine.stack([(each - 10.0) * float(slope) for each in (x, y) for slope in slopes])
    zero = Zero(builder.finish(builder.apply(Max(), sides, 2).sum()), 1e-6)
    assert zero.size == close(10 * middle)
    assert zero.lowest == close(-1e-9 * zero.size)
    assert zero.beyond_doubt == close(1e-8 * 10 * 1e4)


@pytest.mark.parametrize("function", [Norm(), Hinge()])
def test_other_functions_are_measured_by_all_their_arguments(function):
    builder, x, y = start("x y")
    form = builder.finish(apply(builder, function, x - 12.0, y - 5.0))
    assert Zero(form, 1e-6).size == close(6.5 if isinstance(function, Norm) else 8.5)


def test_the_steep_side_of_a_maximum_blurs_nothing():
    builder, x = start("x")
    zero = Zero(builder.finish(apply(builder, Max(), x - 10.0, (10.0 - x) * 1e9)), 1e-12)
    assert zero.allowance == close(5e-12)


@pytest.mark.parametrize("unit", UNITS)
@pytest.mark.parametrize("barrier", ["none", "a row", "a kink"])
def test_dust_beside_large_targets_is_in_doubt_only_where_a_barrier_leaves_some(unit, barrier):
    builder, x, y, z = start("x y z")
    targets = Affine.stack([x - 3 * unit, y + 4 * unit, z - 1e-9 * unit])
    objective = builder.apply(Square(), targets, 3).sum()
    if barrier == "a row":
        builder.inequality("sign", -z)
    if barrier == "a kink":
        objective = objective + apply(builder, Hinge(), x - 3 * unit) * (1e3 * unit)
    zero = Zero(builder.finish(objective), 1e-6)
    assert zero.beyond_doubt == close(zero.allowance if barrier == "none" else 25e-8 * unit**2)
    assert zero.allowance < 1e-12 * unit**2


@pytest.mark.parametrize(("offset", "allowed"), [(1e9, 2e-5), (1e12, 1e-3)])
def test_the_digits_of_an_offset_are_allowed_for_until_they_hide_the_rest(offset, allowed):
    builder, x = start("x")
    form = builder.finish(apply(builder, Hinge(), x - (offset + 1), x - (offset - 1)))
    zero = Zero(form, 1e-6)
    assert (zero.allowance, zero.beyond_doubt) == close((allowed, 2e-14 * offset), rel=1e-3)


def test_only_a_sum_of_squares_has_a_faintest_feature():
    builder, x, y, z = start("x y z")
    for function in (Square(), Hinge()):
        apply(builder, function, x - 1e4, y - 1.0, z)
    form = builder.finish(x)
    shares = [faintest_share(form, term, np.array([1e4, 1, 0])) for term in form.terms]
    assert shares == close([100 * 3**0.5 / 1e4, 1], rel=1e-6)


@pytest.mark.parametrize(("apart", "verdict"), [(0.0, "optimal"), (1e-6, "undecided")])
def test_a_quadratic_is_zero_within_the_rounding_of_its_terms(apart, verdict):
    builder, x, y = start("x y")
    builder.equality("total", x + y - 2.0)
    form = builder.finish(apply(builder, Quadratic(np.array([[1.0, -1], [-1, 1]]), True), x, y))
    evidence = {"points": [[1 + apart, 1 - apart]], "duals": [dual([0], [0, 0])]}
    assert decide(ledger_for(form, [1 + 1e-5, 1 - 1e-5], **evidence)) == verdict


def test_a_set_point_that_is_small_in_its_units_is_still_one():
    form = steered((-3e-6, 3e-6), set_point=1e-3)
    assert left_by_limits(form, np.array([1e-3, 1e-3, 3e-6, 1e-6]))[0] == close(6e-3)


def test_a_term_that_no_limit_narrows_keeps_its_constants():
    builder, x = start("x")
    assert Zero(builder.finish(apply(builder, Hinge(), x - 6.0, -x + 6.0)), 1e-6).size == close(6)


def test_a_constant_in_one_argument_gives_units_even_if_its_variable_is_idle():
    builder, x = start("x")
    miss = apply(builder, Square(), Affine.constant([3.0]), x * 0.0)
    assert Zero(builder.finish(miss), 1e-6).size == close(9)


def test_each_value_of_a_batch_is_measured_by_its_own_constants():
    builder, x, y, u, v = start("x y u v")
    pairs = Affine.stack([x - 30.0, y - 40.0, u, v])
    form = builder.finish(builder.apply(Norm(), pairs, 2).sum())
    assert objective_rounding(form, np.array([1e3, 1e3, 6, 8, 0, 0]), 0.1) == close(2.5 + 0.5)


def test_the_rounding_of_a_maximum_counts_its_steep_side():
    builder, x = start("x")
    form = builder.finish(apply(builder, Max(), x - 10.0, (10.0 - x) * 50.0))
    assert Zero(form, 1e-6).highest == close(1e-11 * 250)


@pytest.mark.parametrize("sign", [1.0, -1.0])
def test_an_expanded_square_loses_its_offset_whatever_the_sign_of_its_constant(sign):
    builder, x = start("x")
    curve = apply(builder, Quadratic(np.array([[2.0]]), True), x)
    form = builder.finish(curve - x * 2e3 + sign * (1e6 + 100))
    assert left_of_constant(form) == close(1e-4, rel=1e-3)


def test_two_features_have_a_faintest():
    builder, x, y = start("x y")
    apply(builder, Square(), x - 1e4, y - 1.0, y - 1.0)
    form = builder.finish(x)
    assert faintest_share(form, form.terms[0], np.array([1e4, 1, 1])) == close(
        100 * 2**0.5 / 1e4, rel=1e-6
    )


@pytest.mark.parametrize("sign", [1.0, -1.0])
def test_a_constant_off_the_diagonal_gives_a_schur_complement_its_size(sign):
    builder, u, t, spare = start("u t spare")
    builder.equality("total", u + spare - 1e6)
    corner = Affine.constant([3.0 * sign])
    add_cone(builder, "cone", "psd", Affine.stack([u, corner, corner, t]))
    assert Zero(builder.finish(t), 1e-6).size == close(9e-6)


def test_a_function_at_its_pole_has_a_size_only_if_it_is_a_logarithm():
    builder, x, y = start("x y")
    for function in (NegLog(), Power(-1.0)):
        apply(builder, function, x, y)
    assert [variation(term, np.array([[0.0, 2]]))[0] for term in builder.finish(x).terms] == [1, 0]


@pytest.mark.parametrize("function", [NegLog(), Power(-1.0)])
def test_a_pole_adds_nothing_to_the_rounding_of_a_constant(function):
    builder, x = start("x")
    zero = Zero(builder.finish(apply(builder, function, x + 2.0)), 1e-15)
    assert zero.allowance == close(2e-14 * zero.size)


def test_where_no_row_gives_a_size_a_function_does():
    builder, x, y, z = start("x y z")
    for value in (apply(builder, Norm(), x, Affine.constant([-7.0])), apply(builder, NegLog(), y)):
        builder.inequality("sign", value - z * 0.0)
    assert variable_sizes(builder.finish(z), np.array([0, 1e-3, 0, 0, 0]))[:2] == close([7, 1e-3])


@pytest.mark.parametrize("offset", [1e4, 1e7])
def test_an_epigraph_variable_follows_its_function(offset):
    def levels(offset):
        builder, x, t = start("x t")
        builder.inequality(
            "above", apply(builder, Square(), x - (offset + 3), x - (offset - 3)) - t
        )
        return Zero(builder.finish(t), 1e-6)

    # Each argument has terms of 3 + 3 once the offset is gone, and of twice the offset before.
    assert levels(offset).size == close(2 * 6**2)
    assert levels(offset).exceeded == close(2 * (2e-13 * offset) ** 2, rel=1e-3)


def test_a_norm_has_a_faintest_feature_only_inside_another_function():
    builder, x, y = start("x y")
    apply(builder, Square(), apply(builder, Norm(), x - 1e4, y - 1.0, y - 1.0))
    apply(builder, Norm(3.0), x - 1e4, y - 1.0, y - 1.0)
    form = builder.finish(x)
    norms = [term for term in form.terms if isinstance(term.function, Norm)]
    shares = [faintest_share(form, term, np.array([1e4, 1, 1])) for term in norms]
    assert sorted(shares) == close([100 * 2**0.5 / 1e4, 1], rel=1e-6)


def test_a_function_of_constants_gives_a_size_as_a_constant_does():
    builder, x = start("x")
    builder.inequality("above", apply(builder, Norm(), Affine.constant([6.0, -8.0])) - x * 2.0)
    assert Zero(builder.finish(x), 1e-6).sizes == close([2.5, 5])


def test_a_function_with_a_variable_in_it_is_no_constant():
    builder, x, y = start("x y")
    builder.inequality("above", apply(builder, Norm(), y, Affine.constant([6.0])) - x)
    # y is as large as the 6 beside it, so the norm varies by half of |(6, 6)|.
    assert Zero(builder.finish(x), 1e-6).sizes[:2] == close([18**0.5, 6])


def test_the_size_of_a_maximum_of_many_leaves_out_its_steep_half():
    builder, x = start("x")
    sides = [(x - 10.0) * slope for slope in (1.0, -2.0, 3.0, -4.0, 1e4, -1e4)]
    assert Zero(builder.finish(apply(builder, Max(), *sides)), 1e-6).size == close(15)


def test_the_whole_size_counts_the_steep_side_once():
    builder, x, t = start("x t")
    builder.inequality("idle", apply(builder, Square(), t) - 4.0)
    form = builder.finish(apply(builder, Max(), x - 10.0, (10.0 - x) * 1e6))
    assert Zero(form, 1e-6).beyond_doubt == close(1e-8 * 5e6)


def test_one_argument_with_a_constant_gives_a_batch_units():
    builder, x = start("x")
    values = builder.apply(Square(), Affine.stack([Affine.constant([3.0]), x * 0.0]), 2)
    builder.inequality("sign", -x)
    assert Zero(builder.finish(values.sum()), 1e-6).size == close(9)


def test_a_batch_of_pairs_keeps_each_pairs_constants_apart():
    builder, x, y, u, v, p, q = start("x y u v p q")
    pairs = Affine.stack([x - 30.0, y - 40.0, u, v, p, q - 2.0])
    form = builder.finish(builder.apply(Norm(), pairs, 3).sum())
    sizes = np.array([1e3, 1e3, 6, 8, 1e3, 1e3, 0, 0, 0])
    assert objective_rounding(form, sizes, 1.0) == close(25 + 5 + 1)


def test_a_constant_with_no_variable_beside_it_is_not_narrowed():
    builder, x = start("x")
    form = builder.finish(apply(builder, Hinge(), x - 6.0, Affine.constant([10.0])))
    assert Zero(form, 1e-6).size == close(8)


def test_a_fixed_input_hands_no_room_on():
    builder, x, u = start("x u")
    builder.equality("held", u - 3.0)
    builder.equality("step", x - u * 2.0 - 1e3)
    form = builder.finish(apply(builder, Square(), x - 1006.0))
    assert left_by_limits(form, np.array([1e3, 1e3, 1e6])).tolist() == [1, 1, 1]


def test_each_level_at_zero_includes_its_own_end():
    builder, x = start("x")
    form = builder.finish(apply(builder, Square(), x - 3.0))
    ledger = ledger_for(form, [3], points=[[3]], duals=[dual([], [0])])
    level, above = ledger.zero.allowance, np.nextafter(ledger.zero.allowance, 1)
    assert ledger.accepts(level, 0) and not ledger.accepts(above, 0)
    assert not ledger.refuses(level, level, 0) and ledger.refuses(above, above, 0)


@pytest.mark.parametrize(("width", "share"), [(1.0, 1), (0.5, 0.05)])
def test_a_box_is_narrow_under_a_tenth_of_its_size(width, share):
    builder, x = start("x")
    builder.between("box", x, 9.0, 9.0 + width)
    assert left_by_limits(builder.finish(x), np.array([10.0])) == close([share])


@pytest.mark.parametrize(("limit", "share"), [(1.0, 1), (0.5, 0.05)])
def test_a_limit_narrows_a_size_only_to_under_a_tenth(limit, share):
    builder, x = start("x")
    builder.inequality("limit", x - limit)
    assert left_by_limits(builder.finish(x), np.array([10.0])) == close([share])


@pytest.mark.parametrize(("heavy", "size"), [(500.0, 3 * 500), (500.5, 1)])
def test_a_weight_is_a_penalty_beyond_500_times_the_next(heavy, size):
    builder, *variables = start("x y z")
    misses = builder.apply(Hinge(), Affine.stack(variables) - 1.0, 3)
    form = builder.finish((misses * np.array([heavy, 1, heavy])).sum())
    assert Zero(form, 1e-6).size == close(size / 2)


def test_what_rounding_can_do_at_zero_is_limited_by_the_size():
    # The penalty's rounding is 1e-11 of 5e11, far more than the other term is worth.
    builder, x, y = start("x y")
    misses = builder.apply(Hinge(), Affine.stack([x - 2.0, y - 1.0]), 2)
    zero = Zero(builder.finish((misses * np.array([1, 1e12])).sum()), 1e-6)
    assert (zero.size, zero.highest, zero.exceeded) == close((1, 1e-9, 1e-11))


def test_one_feature_alone_is_not_the_faintest():
    builder, x = start("x")
    apply(builder, Square(), x - 1.0, x - 1.0)
    form = builder.finish(x)
    assert faintest_share(form, form.terms[0], np.array([1e4, 1e4])) == 1
