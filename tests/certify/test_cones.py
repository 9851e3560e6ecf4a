"""A claim may be outside a cone by `tol` of its size, as a distance and not as the cone's row."""

import numpy as np
import pytest
from tiny_forms import QUIET, apply, is_allowed, start

from kktlab.functions import LambdaMax, Square
from kktlab.model import Affine, Builder, add_cone

pytestmark = QUIET


def in_cones(kind, *points, unit=1.0, **details):
    """Whether the points may pass as members, beside a variable that is fixed at `unit`."""
    builder = Builder()
    v, one = builder.variable("v", (np.size(points),)), builder.variable("one")
    power = np.full((len(points), 2), 0.5) if kind == "power" else None
    add_cone(builder, "cone", kind, v, len(points), power=power)
    builder.equality("unit", one - unit)
    claim = [*np.ravel(points) * unit, unit]
    return is_allowed(builder.finish(v.sum() + one), claim, **details)


# A point inside, and two at about these distances outside.
CASES = [
    ("soc", [1, 0, 0], [1, 0, 1 + 1e-6], [1, 0, 1 + 1e-5]),
    ("exp", [0, 1, 2], [-12, 1, 0], [-10, 1, 0]),  # exp(x), beside a size of 10
    ("rotated", [1, 1, 0], [1, 0, 1e-3], [1, 0, 3e-3]),  # x^2 / 2
    ("power", [1, 1, 0], [1, 0, 7e-4], [1, 0, 3e-3]),  # z^2
    ("psd", [1, 0, 0, 1], [1, 0, 0, -0.9e-6], [1, 0, 0, -1.1e-6]),
]


@pytest.mark.parametrize(("kind", "inside", "near", "far"), CASES)
@pytest.mark.parametrize("unit", [1e-9, 1.0])
def test_each_cone_is_judged_by_its_own_distance(kind, inside, near, far, unit):
    assert in_cones(kind, near, unit=unit) and not in_cones(kind, far, unit=unit)
    assert in_cones(kind, inside, near, unit=unit) and in_cones(kind, near, inside, unit=unit)
    for other in (inside, near):
        assert not in_cones(kind, far, other, unit=unit)
        assert not in_cones(kind, other, far, unit=unit)


@pytest.mark.parametrize(("kind", "inside", "near", "far"), CASES)
def test_large_units_excuse_no_distance_above_1e_4(kind, inside, near, far):
    assert not in_cones(kind, near, unit=1e3) and in_cones(kind, inside, unit=1e3)


@pytest.mark.parametrize("x", [-3.0, -12.0, -30.0])
def test_the_distance_from_a_cone_is_found_to_a_sixth_and_never_understated(x):
    # (x, 1, 0) is at the distance r = y exp(x / y), with y = 1 - r.
    r = np.exp(x)
    for _ in range(50):
        r = (1 - r) * np.exp(x / (1 - r))
    assert in_cones("exp", [x, 1, 0], feas_tol=1.2 * r, tol=1e-20)
    assert not in_cones("exp", [x, 1, 0], feas_tol=0.99 * r, tol=1e-20)


@pytest.mark.parametrize("first", [True, False])
def test_a_cone_lends_neither_its_distance_nor_its_size_to_another_row(first):
    builder, x, y, z, w = start("x y z w")
    steps = [
        lambda: builder.inequality("small", w * 1e-3),
        lambda: add_cone(builder, "cone", "exp", Affine.stack([x, y, z])),
    ]
    for step in steps if first else steps[::-1]:
        step()
    form = builder.finish(x)
    assert is_allowed(form, [-30, 1, 0, 0.9e-6]) and not is_allowed(form, [-30, 1, 0, 1.1e-6])


def matrix(first=1.0, second=1.0, bound=None, *, is_alone=False):
    """[[first p, r], [r, second q]] is PSD, and -bound <= q <= bound / 2."""
    builder, p, q, r = start("p q r")
    if not is_alone:
        builder.inequality("idle", apply(builder, Square(), p) - 9.0)
    add_cone(builder, "cone", "psd", Affine.stack([p * first, r, r, q * second]))
    if bound is not None:
        builder.between("box", q, -bound, bound / 2)
    return builder.finish(p + q + r)


@pytest.mark.parametrize(
    ("form", "most"),
    [
        (matrix(1e3, 1e-3), 1e-6),
        (matrix(1e-3, 1e-6, is_alone=True), 1e-6),
        (matrix(1e-3, 1e3), 1e-7),  # 1e-4 in the user's units
        (matrix(bound=1e-3), 1e-9),
        (matrix(bound=1e3), 1e-6),
    ],
)
def test_each_diagonal_entry_of_a_matrix_is_judged_in_its_own_units(form, most):
    assert is_allowed(form, [1, -0.9 * most, 0]) and not is_allowed(form, [1, -1.1 * most, 0])


@pytest.mark.parametrize(("r", "holds"), [(0.9e-3, True), (1.1e-3, False)])
def test_a_diagonal_entry_of_zero_takes_the_size_of_the_largest(r, holds):
    assert is_allowed(matrix(second=0.0), [1, 0, r]) == holds  # the eigenvalue is -r^2


@pytest.mark.parametrize(
    ("q", "correlation", "holds"),
    [(1e-5, 1.009, True), (1e-5, 1.011, False), (3e-9, 2, True), (4e-9, 2, False)],
)
def test_a_correlation_visibly_above_one_is_allowed_a_hundredth_as_much(q, correlation, holds):
    # The eigenvalue is q (1 - correlation^2), against 1e-6 or 1e-8.
    assert is_allowed(matrix(), [1, q, correlation * np.sqrt(q)]) == holds


@pytest.mark.parametrize(("miss", "holds"), [(2e-6, True), (1e-5, False)])
def test_a_largest_eigenvalue_below_a_constant_is_an_ordinary_row(miss, holds):
    builder, p, q, r = start("p q r")
    builder.inequality("top", apply(builder, LambdaMax(), p, r, r, q) - 1.0)
    assert is_allowed(builder.finish(p + q + r), [1 + miss, 0, 0]) == holds
