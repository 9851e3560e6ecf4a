"""Nonlinear atoms of numbers and vectors. A concave atom is the negative of a convex function."""

from __future__ import annotations

from collections.abc import Callable
from typing import Any

import numpy as np

from kktlab import functions as fn
from kktlab.errors import InputError, UnsupportedError
from kktlab.frontends.cvxpy import approximations
from kktlab.frontends.cvxpy.graph import Node
from kktlab.frontends.cvxpy.linear import scan
from kktlab.frontends.cvxpy.signs import NONNEG, UNKNOWN, Sign
from kktlab.frontends.cvxpy.values import Data, Value, along, grouped
from kktlab.frontends.cvxpy.walk import Rule, Walk
from kktlab.functions.base import row_sums
from kktlab.model import Affine
from kktlab.model.numbers import EPS, rational


def each(function: fn.Function, sign: float = 1.0) -> Rule:
    """The rule for `sign * function`, entry by entry."""
    return lambda walk, node, x: walk.apply(function, x.real, x.size) * sign


def side_by_side(node: Node, *values: Value) -> Affine:
    """A group for each entry of the result, holding that entry of each value."""
    return Affine.side_by_side([value.broadcast(node.shape).real for value in values], node.size)


def number_in(walk: Walk, value: Data) -> float:
    given = value.real.const[:1]
    number = float(given[0])
    if not np.isfinite(number):
        raise InputError(f"The constant of {walk.name} is {number}. Use a finite number.")
    if walk.exact and rational([number])[0] != given[0]:
        raise UnsupportedError("its constant has no exact floating-point value")
    return number


def _note_rounding(walk: Walk, node: Node, checked: str) -> None:
    if node.approx_error > 4 * EPS:
        walk.note(
            f"cvxpy rounds an exponent of {walk.name} by {node.approx_error:.1e} when it solves. "
            f"The {checked} one is checked; approx=False avoids the rounding."
        )


# ---------------------------------------------------------------- piecewise linear


def _moduli(walk: Walk, node: Node, x: Value) -> tuple[Affine, Sign]:
    """Real entries with the absolute values of those of `x`, and their sign."""
    if len(x.parts) == 1:
        return x.real, walk.inner_sign(node, x.real)
    return walk.apply(fn.Norm(), Affine.side_by_side(x.parts, x.size), x.size), NONNEG


def _sums_of_moduli(walk: Walk, node: Node, x: Value, count: int) -> Affine:
    entries, sign = _moduli(walk, node, x)
    if len(x.parts) > 1:
        return row_sums(entries, count)
    return walk.apply(fn.Hinge(), entries, count, sign)


def _norm_inf(walk: Walk, node: Node, x: Value) -> Affine:
    x, count = grouped(x, node.axis)
    entries, sign = _moduli(walk, node, x)
    if any(sign):
        return largest(walk, entries if sign.nonneg else -entries, count)
    return largest(walk, Affine.side_by_side([entries, -entries], count), count)


def largest(walk: Walk, entries: Affine, count: int) -> Affine:
    return entries if entries.size == count else walk.apply(fn.Max(), entries, count)


def along_axis(reduce: Callable[[Walk, Affine, int], Affine], sign: float = 1.0) -> Rule:
    def rule(walk: Walk, node: Node, x: Value) -> Affine:
        x, count = grouped(x, node.axis)
        return reduce(walk, x.real * sign, count) * sign

    return rule


def entrywise_extreme(sign: float) -> Rule:
    def rule(walk: Walk, node: Node, *values: Value) -> Affine:
        walk.builder.notes += approximations.notes_on(node)
        others = [v for v in values if not (isinstance(v, Data) and v.number == 0)]
        if len(others) == 1:
            entries = others[0].broadcast(node.shape).real * sign
            return walk.apply(fn.Hinge(0.0, 1.0), entries, entries.size) * sign
        return largest(walk, side_by_side(node, *values) * sign, node.size) * sign

    return rule


def running(function: fn.Function) -> Rule:
    """The cumulative form of an associative, rising function."""

    def rule(walk: Walk, node: Node, x: Value) -> Affine:
        def combine(a: Affine, b: Affine) -> Affine:
            return walk.apply(function, Affine.side_by_side([a, b], a.size), a.size)

        return scan(x.real, along(x.shape, node.axis), combine)

    return rule


def _top(walk: Walk, entries: Affine, count: int, k: float) -> Affine:
    if k >= entries.size // count:
        return row_sums(entries, count)
    if k <= 1:
        return largest(walk, entries, count) * k
    return walk.apply(fn.SumLargest(k), entries, count)


def _sum_largest(walk: Walk, node: Node, x: Value) -> Affine:
    x, count = grouped(x, node.axis)
    return _top(walk, x.real, count, float(node.k))


def _dotsort(walk: Walk, node: Node, x: Value, w: Data) -> Affine:
    """Summation by parts: each drop in the sorted weights buys a sum of the largest entries."""
    entries, weights = x.real, w.real.const
    if not (weights == weights).all():
        raise InputError(f"The weights of {walk.name} hold a NaN. Replace it with a number.")
    if (weights <= 0).all():
        entries, weights = -entries, -weights
    weights = np.sort(np.concatenate([weights, np.repeat(weights[:1] * 0, x.size - w.size)]))[::-1]
    drops = weights[:-1] - weights[1:]
    sums = [_top(walk, entries, 1, k + 1.0) * drops[k] for k in np.flatnonzero(drops != 0).tolist()]
    return Affine.total([entries.sum() * weights[-1], *sums])


# ---------------------------------------------------------------- powers and norms


def _power(walk: Walk, node: Node, x: Value, exponent: Data) -> Any:
    p = number_in(walk, exponent)
    if p in (0, 1):
        return x if p else Data.of(np.ones(node.shape), node.shape, walk.exact)
    _note_rounding(walk, node, "written")
    entries = x.real
    if p < 1:
        return walk.apply(fn.Power(p), entries, x.size) * (-1.0 if p > 0 else 1.0)
    # cvxpy's cones hold x >= 0 for all other exponents.
    is_power_of_two = p.is_integer() and int(p).bit_count() == 1
    if is_power_of_two or (type(node).__name__ == "Power" and p % 2 == 0):
        function = fn.Square() if p == 2 else fn.Power(p, even=True)
        return walk.apply(function, entries, x.size, walk.inner_sign(node, entries))
    if not walk.is_nested(entries):
        return walk.apply(fn.Power(p), entries, x.size)
    return walk.apply(fn.Power(p, even=True), _from_zero(walk, node, entries), x.size, NONNEG)


def _from_zero(walk: Walk, node: Node, entries: Affine) -> Affine:
    """A convex argument of a function that rises from zero. Holding it above zero is not convex."""
    if walk.sign(node.args[0]).nonneg:
        return entries
    walk.note(f"As in cvxpy's solve, {walk.name} counts as zero where its argument is negative.")
    return walk.apply(fn.Hinge(0.0, 1.0), entries, entries.size)


def _xexp(walk: Walk, node: Node, x: Value) -> Affine:
    entries = x.real
    if walk.is_nested(entries):
        entries = _from_zero(walk, node, entries)
    elif not walk.sign(node.args[0]).nonneg:
        walk.hold_nonnegative(entries)
    return walk.apply(fn.XExp(), entries, x.size)


def _pnorm(walk: Walk, node: Node, x: Value) -> Affine:
    p = float(node.p)
    _note_rounding(walk, node, "rounded")
    x, count = grouped(x, node.axis)
    if p < 1:
        return _mean(walk, x.real, count, lambda: fn.NegPowerSum(p))
    if p == 2 and len(x.parts) > 1:
        return walk.apply(fn.Norm(), Affine.side_by_side(x.parts, count), count)
    entries, sign = _moduli(walk, node, x)
    return walk.apply(fn.Norm(p) if x.size > count else fn.Hinge(), entries, count, sign)


def _mean(walk: Walk, entries: Affine, count: int, negated: Callable[[], fn.Function]) -> Affine:
    """A concave function of non-negative entries, which of one entry is that entry."""
    if entries.size > count:
        return -walk.apply(negated(), entries, count)
    walk.hold_nonnegative(entries)
    return entries


def weighted_groups(walk: Walk, node: Node, x: Value) -> tuple[Value, tuple[float, ...]]:
    """The entries of a geometric mean that have weight, a row for each mean, and the weights."""
    _note_rounding(walk, node, "rounded")
    weights = np.array(node.w, dtype=float)
    index = along(x.shape, node.axis, "F")[:, node._keep][:, weights > 0]
    return x.take(index), tuple(weights[weights > 0].tolist())


def _geo_mean(walk: Walk, node: Node, x: Value) -> Affine:
    x, weights = weighted_groups(walk, node, x)
    return _mean(walk, x.real, x.shape[0], lambda: fn.NegGeoMean(weights))


def _quad_over_lin(walk: Walk, node: Node, x: Value, y: Value) -> Affine:
    if not x.size:
        return y.broadcast(node.shape).real * 0.0
    x, count = grouped(x, node.axis)
    is_real = len(x.parts) == 1
    entries = x.real if is_real else Affine.side_by_side(x.parts, count)
    sign = walk.inner_sign(node, entries) if is_real else UNKNOWN
    if isinstance(y, Data) and y.number is not None and y.number > 0:
        walk.atom = "sum_squares"
        squares = walk.apply(fn.Square(), entries, count, sign)
        return squares if y.number == 1 else squares * np.full(count, 1 / y.number)
    argument = Affine.side_by_side([entries, y.broadcast((count,)).real], count)
    return walk.apply(fn.QuadOverLin(), argument, count, sign)


def _huber(walk: Walk, node: Node, x: Value, threshold: Data) -> Affine:
    limit = number_in(walk, threshold)
    if limit == 0:
        return x.real * 0.0
    return walk.apply(fn.Huber(limit), x.real, x.size, walk.inner_sign(node, x.real))


# ----------------------------------------------------------- the exponential family


def log_sum_exp(walk: Walk, entries: Affine, count: int) -> Affine:
    return entries if entries.size == count else walk.apply(fn.LogSumExp(), entries, count)


def _rel_entr(walk: Walk, node: Node, x: Value, y: Value) -> Affine:
    return walk.apply(fn.RelativeEntropy(), side_by_side(node, x, y), node.size)


def _kl_div(walk: Walk, node: Node, x: Value, y: Value) -> Affine:
    linear = y.broadcast(node.shape).real - x.broadcast(node.shape).real
    return _rel_entr(walk, node, x, y) + linear


EXTREMES: dict[str, Rule] = {
    "max": along_axis(largest),
    "min": along_axis(largest, -1.0),
    "maximum": entrywise_extreme(1.0),
    "minimum": entrywise_extreme(-1.0),
    "cummax": running(fn.Max()),
}
RULES: dict[str, Rule] = {
    **EXTREMES,
    "abs": lambda walk, node, x: _sums_of_moduli(walk, node, x, x.size),
    "norm1": lambda walk, node, x: _sums_of_moduli(walk, node, *grouped(x, node.axis)),
    "norm_inf": _norm_inf,
    "sum_largest": _sum_largest,
    "dotsort": _dotsort,
    "Power": _power,
    "Pnorm": _pnorm,
    "GeoMean": _geo_mean,
    "quad_over_lin": _quad_over_lin,
    "HuberAtom": _huber,
    "exp": each(fn.Exp()),
    "xexp": _xexp,
    "log": each(fn.NegLog(), -1.0),
    "log1p": lambda walk, node, x: -walk.apply(fn.NegLog(), x.real + 1.0, x.size),
    "entr": each(fn.NegEntropy(), -1.0),
    "logistic": each(fn.Logistic()),
    "log_sum_exp": along_axis(log_sum_exp),
    "rel_entr": _rel_entr,
    "kl_div": _kl_div,
}
