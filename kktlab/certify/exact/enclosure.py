"""Arrays of intervals with rational ends, on which the functions' NumPy formulas run unchanged.

Arithmetic is exact, so a point stays a point until it meets `exp`, `log` or a root; flint's balls
enclose those. An order comparison is decided for the whole interval or raises `NotProved`. `==` is
true only of two equal points: the formulas use it to step round `0 log 0` and `0 / 0`, which raise.
"""

from __future__ import annotations

import operator
import threading
from collections.abc import Callable, Iterator, Sequence
from functools import reduce
from typing import Any

import numpy as np
from flint import arb, ctx, fmpq
from numpy.lib.mixins import NDArrayOperatorsMixin
from propcache import cached_property

from kktlab.certify.exact.dyadic import Dyadic
from kktlab.certify.exact.rationals import ONE, ZERO, nonzero, power_of_two
from kktlab.errors import NotProved
from kktlab.model.numbers import Array, rational

PRECISION = 128  # bits; `log(1 + 1e-16)` still has a double's worth of them
_PRECISION_LOCK = threading.Lock()  # flint has one precision for all threads
MAX_ORDER = 5000  # binary; far beyond doubles, and it keeps `exp(1e300)` out of memory
MANY = 500  # entries, from which `Points` are the quicker
MAX_EXACT_POWER = 64  # the largest numerator or denominator of an exponent that is tried exactly


class Enclosure(NDArrayOperatorsMixin):
    """`low` and `high` are the same array where every entry is known to be a point."""

    def __init__(self, low: Any, high: Any = None) -> None:
        self.low: Array = np.asarray(low, dtype=object)
        self.high: Array = self.low if high is None else np.asarray(high, dtype=object)

    @staticmethod
    def of(values: Any) -> Enclosure:
        if isinstance(values, Enclosure):
            return values
        if not np.isfinite(values).all():
            raise NotProved("a formula meets an infinite number")
        return Enclosure(rational(values))

    @property
    def is_point(self) -> bool:
        return self.low is self.high or not nonzero(np.asarray(self.high - self.low)).any()

    @cached_property
    def numbers(self) -> Dyadic:
        """The lower ends."""
        return Dyadic.of(np.atleast_1d(self.low))

    def each_end(self, increasing: Callable[[Array], Any]) -> Enclosure:
        high = None if self.low is self.high else increasing(self.high)
        return Enclosure(increasing(self.low), high)

    # ------------------------------------------------- what the formulas ask of an array

    @property
    def shape(self) -> tuple[int, ...]:
        return self.low.shape

    @property
    def T(self) -> Enclosure:
        return self.each_end(np.transpose)

    def __len__(self) -> int:
        return len(self.low)

    def __getitem__(self, index: Any) -> Enclosure:
        return self.each_end(lambda end: end[index])

    def __iter__(self) -> Iterator[Enclosure]:
        return (self[index] for index in range(len(self)))

    def reshape(self, shape: tuple[int, ...]) -> Enclosure:
        return self.each_end(lambda end: end.reshape(shape))

    def sum(self, **along: Any) -> Enclosure:
        return self.each_end(lambda end: end.sum(initial=ZERO, **along))

    def max(self, **along: Any) -> Enclosure:
        return self.each_end(lambda end: end.max(**along))

    def prod(self, axis: int) -> Enclosure:
        return reduce(_multiply, self.each_end(lambda end: np.moveaxis(end, axis, 0)))

    def any(self, **along: Any) -> Any:
        return (nonzero(self.low) | nonzero(self.high)).any(**along)

    def __bool__(self) -> bool:
        raise TypeError("An enclosure has no truth value.")

    def __array__(self, *args: Any, **kwargs: Any) -> Array:
        raise TypeError("An enclosure is not an array: use `typed` in place of `np.asarray`.")

    def __array_ufunc__(self, ufunc: np.ufunc, method: str, *inputs: Any, **options: Any) -> Any:
        if method != "__call__" or options or ufunc not in _UFUNCS:
            return NotImplemented
        if ufunc is np.less and isinstance(inputs[1], float) and inputs[1] == np.inf:
            return np.ones(self.shape, dtype=bool)
        return _UFUNCS[ufunc](*map(Enclosure.of, inputs))

    def __array_function__(self, function: Any, types: Any, args: Any, kwargs: Any) -> Any:
        if function is np.sort:
            return self.each_end(lambda end: np.sort(end, **kwargs))
        if function is np.where and not np.any(args[0]) and np.shape(args[0]) == _shape(args[2]):
            return args[2]
        if function is np.where:
            return _monotone(lambda a, b: np.where(args[0], a, b), args[1:])
        if function is np.column_stack:
            return _monotone(lambda *columns: np.column_stack(columns), args[0])
        return NotImplemented


class Points(Enclosure):
    """Many points, whose products and row sums are formed without a rational for each."""

    def __init__(self, numbers: Dyadic) -> None:
        self.numbers = numbers

    @staticmethod
    def at(values: Array) -> Enclosure:
        if values.size < MANY:
            return Enclosure(values)
        points = Points(Dyadic.of(values))
        points.low = values
        return points

    @cached_property
    def low(self) -> Array:  # type: ignore[override]
        return self.numbers.rationals()

    @property
    def high(self) -> Array:  # type: ignore[override]
        return self.low

    @property
    def shape(self) -> tuple[int, ...]:
        return self.numbers.counts.shape

    def reshape(self, shape: tuple[int, ...]) -> Enclosure:
        return Points(self.numbers.each_part(lambda part: part.reshape(shape)))

    def sum(self, **along: Any) -> Enclosure:
        if along != {"axis": 1} or len(self.shape) != 2:
            return super().sum(**along)
        count, d = self.shape
        flat = self.numbers.each_part(np.ravel)
        return Enclosure(flat.sum_into(np.repeat(np.arange(count), d), count).rationals())


def _shape(values: Any) -> tuple[int, ...]:
    return values.shape if isinstance(values, Enclosure) else np.shape(values)


def _monotone(increasing: Callable[..., Any], operands: Sequence[Any]) -> Enclosure:
    parts = [Enclosure.of(operand) for operand in operands]
    low = increasing(*(part.low for part in parts))
    if all(part.low is part.high for part in parts):
        return Enclosure(low)
    return Enclosure(low, increasing(*(part.high for part in parts)))


def _ends(a: Enclosure) -> list[Array]:
    return [a.low] if a.low is a.high else [a.low, a.high]


def _hull(lows: list[Any], highs: list[Any]) -> Enclosure:
    return Enclosure(reduce(np.minimum, lows), reduce(np.maximum, highs))


def _negative(a: Enclosure) -> Enclosure:
    return Enclosure(-a.high, None if a.low is a.high else -a.low)


def _multiply(a: Enclosure, b: Enclosure) -> Enclosure:
    if isinstance(a, Points) and (isinstance(b, Points) or b.low is b.high):
        return Points(a.numbers * b.numbers)
    corners = [np.asarray(x * y, dtype=object) for x in _ends(a) for y in _ends(b)]
    return Enclosure(corners[0]) if len(corners) == 1 else _hull(corners, corners)


def _divide(a: Enclosure, b: Enclosure) -> Enclosure:
    if not np.all((b.low > ZERO) | (b.high < ZERO)):
        raise NotProved("a formula may divide by zero")
    return _multiply(a, Enclosure(ONE / b.high, None if b.low is b.high else ONE / b.low))


def _absolute(a: Enclosure) -> Enclosure:
    if a.low is a.high:
        return Enclosure(np.abs(a.low))
    return Enclosure(np.maximum(np.maximum(a.low, -a.high), ZERO), np.maximum(-a.low, a.high))


def _less(a: Enclosure, b: Enclosure) -> Any:
    holds = a.high < b.low
    if not np.all(holds | (a.low >= b.high)):
        raise NotProved("a comparison in a formula is too close to call")
    return holds


def _rational_end(end: Any, *, upper: bool) -> Any:
    mantissa, exponent = end.man_exp()
    order = exponent + mantissa.bit_length()
    if order > MAX_ORDER:
        raise NotProved("a function's value overflows")
    if order < -MAX_ORDER:
        least = power_of_two(-MAX_ORDER)
        return (least if mantissa > 0 else ZERO) if upper else (-least if mantissa < 0 else ZERO)
    return end.fmpq()


def _ball_ends(ball: Any) -> tuple[Any, Any]:
    if not ball.is_finite():
        raise NotProved("a function has no finite value there")
    return _rational_end(ball.lower(), upper=False), _rational_end(ball.upper(), upper=True)


def _at_corners(ends: Callable[..., tuple[Any, Any]], *operands: Enclosure) -> Enclosure:
    """For a function that is monotone in each operand, so that its extremes are at corners."""
    corners: list[tuple[Array, ...]] = [()]
    for operand in operands:
        corners = [(*corner, end) for corner in corners for end in _ends(operand)]
    with _PRECISION_LOCK, ctx.workprec(PRECISION):
        found = [np.frompyfunc(ends, len(operands), 2)(*corner) for corner in corners]
    lows, highs = ([np.asarray(pair[side], dtype=object) for pair in found] for side in (0, 1))
    return _hull(lows, highs)


def _power_ends(base: Any, exponent: Any) -> tuple[Any, Any]:
    if base < 0 or (not base and exponent <= 0):
        raise NotProved("a power has no finite value there")
    if not base:
        return ZERO, ZERO
    if max(abs(exponent.p), exponent.q) <= MAX_EXACT_POWER:
        degree = int(exponent.q)
        root = base if degree == 1 else fmpq(base.p.root(degree), base.q.root(degree))
        if degree == 1 or root**degree == base:
            return (root ** int(exponent.p),) * 2
    return _ball_ends(arb(base) ** arb(exponent))


_UFUNCS: dict[np.ufunc, Callable[..., Any]] = {
    np.add: lambda a, b: _monotone(operator.add, (a, b)),
    np.subtract: lambda a, b: a + _negative(b),
    np.negative: _negative,
    np.multiply: _multiply,
    np.divide: _divide,
    np.absolute: _absolute,
    np.maximum: lambda a, b: _monotone(np.maximum, (a, b)),
    np.minimum: lambda a, b: _monotone(np.minimum, (a, b)),
    np.less: _less,
    np.greater: lambda a, b: _less(b, a),
    np.equal: lambda a, b: (a.low == b.high) & (a.high == b.low),
    np.isnan: lambda a: np.zeros(a.shape, dtype=bool),
    np.exp: lambda a: _at_corners(lambda x: _ball_ends(arb(x).exp()), a),
    np.log: lambda a: _at_corners(lambda x: _ball_ends(arb(x).log()), a),
    np.log1p: lambda a: _at_corners(lambda x: _ball_ends(arb(x).log1p()), a),
    np.sqrt: lambda a: a**0.5,
    np.power: lambda a, b: _at_corners(_power_ends, a, b),
}
