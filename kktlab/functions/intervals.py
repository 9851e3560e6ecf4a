"""Interval arithmetic on arrays of floats. Every result is widened by its own rounding error."""

from __future__ import annotations

from typing import Any

import numpy as np
from scipy import sparse

from kktlab.functions.tape import STEP_ERROR, range_of
from kktlab.model.numbers import EPS, Array, Matrix

_BELOW, _ABOVE = 1 - STEP_ERROR, 1 + STEP_ERROR


class Interval:
    """`low <= value <= high`, entry by entry. NaN means that nothing is known, and fails any test.

    numpy's arithmetic and the functions of a tape take these in place of arrays.
    """

    __slots__ = ("high", "low")

    def __init__(self, low: Any, high: Any) -> None:
        self.low: Array = low
        self.high: Array = high

    @staticmethod
    def of(value: Any) -> Interval:
        return value if isinstance(value, Interval) else Interval(value, value)

    @staticmethod
    def around(middle: Any, radius: Any) -> Interval:
        return _outward(middle - radius, middle + radius)

    @staticmethod
    def zeros(*shape: int) -> Interval:
        return Interval(np.zeros(shape), np.zeros(shape))

    @property
    def shape(self) -> tuple[int, ...]:
        return self.low.shape

    @property
    def middle(self) -> Array:
        return np.asarray((self.low + self.high) / 2)

    @property
    def radius(self) -> Array:
        return np.asarray((self.high - self.low) / 2)

    @property
    def magnitude(self) -> Array:
        return np.asarray(np.maximum(-self.low, self.high))

    @property
    def is_finite(self) -> bool:
        return bool(np.isfinite(self.high - self.low).all())

    def contains(self, value: Array | float) -> Array:
        return np.asarray((self.low <= value) & (value <= self.high))

    def __getitem__(self, index: Any) -> Interval:
        return Interval(self.low[index], self.high[index])

    def __setitem__(self, index: Any, value: Any) -> None:
        value = Interval.of(value)
        self.low[index], self.high[index] = value.low, value.high

    def reshape(self, *shape: int) -> Interval:
        return Interval(self.low.reshape(shape), self.high.reshape(shape))

    def transpose(self, *axes: int) -> Interval:
        return Interval(self.low.transpose(*axes), self.high.transpose(*axes))

    def sum(self, axis: int) -> Interval:
        error = EPS * (self.shape[axis] - 1) * self.magnitude.sum(axis=axis)
        return Interval(self.low.sum(axis=axis) - error, self.high.sum(axis=axis) + error)

    def apply(self, operation: str, number: float = 0.0) -> Interval:
        """One of a tape's functions of one number."""
        return _outward(*range_of(operation, [(self.low, self.high)], number))

    def __neg__(self) -> Interval:
        return Interval(-self.high, -self.low)

    def __add__(self, other: Any) -> Interval:
        other = Interval.of(other)
        return _outward(self.low + other.low, self.high + other.high)

    def __sub__(self, other: Any) -> Interval:
        return self + -Interval.of(other)

    def __mul__(self, other: Any) -> Interval:
        other = Interval.of(other)
        pairs = [(a, b) for a in (self.low, self.high) for b in (other.low, other.high)]
        ends = np.array([a * b for a, b in pairs])
        if np.isnan(ends).any():  # an infinite end is never reached, so zero times it is zero
            ends[np.array([(a == 0) | (b == 0) for a, b in pairs])] = 0
        return _outward(ends.min(axis=0), ends.max(axis=0))

    __radd__, __rmul__ = __add__, __mul__

    def __pow__(self, p: float) -> Interval:
        return self if p == 1 else self.apply("power", p)

    def __truediv__(self, other: Interval) -> Interval:
        return self * other**-1

    def __rtruediv__(self, other: Any) -> Interval:
        return self**-1 * Interval.of(other)

    def __matmul__(self, other: Interval) -> Interval:
        size = other.magnitude
        spread = other.radius + EPS * (2 + self.shape[-1]) * size
        radius = np.abs(self.middle) @ spread + self.radius @ size
        return Interval.around(self.middle @ other.middle, radius)

    def premultiply(self, matrix: Matrix) -> Interval:
        """`matrix @ self`. The zeros of a sparse CSR matrix add no error, and pass on no NaN."""
        count = np.diff(matrix.indptr) if sparse.issparse(matrix) else np.array([matrix.shape[1]])
        sizes = abs(matrix)
        error = EPS * ((1 + count) * (sizes @ self.magnitude).T).T
        middle, radius = matrix @ self.middle, sizes @ self.radius + error
        return Interval(middle - radius, middle + radius)

    def __array_ufunc__(self, ufunc: np.ufunc, method: str, *inputs: Any) -> Interval:
        first, last = Interval.of(inputs[0]), inputs[-1]
        if ufunc is np.hypot:
            return (first * first + Interval.of(last) ** 2) ** 0.5
        binary = {"add": first.__add__, "subtract": first.__sub__, "multiply": first.__mul__}
        return binary[ufunc.__name__](last) if inputs[1:] else self.apply(ufunc.__name__)


def _outward(low: Array, high: Array) -> Interval:
    return Interval(
        np.minimum(low * _BELOW, low * _ABOVE), np.maximum(high * _BELOW, high * _ABOVE)
    )
