"""What an expression comes to: an array of affine functions of `z`, or of constants."""

from __future__ import annotations

import heapq
import itertools
import math
from collections.abc import Callable, Sequence
from functools import lru_cache
from typing import Any, TypeAlias

import numpy as np

from kktlab.errors import UnsupportedError
from kktlab.model import Affine
from kktlab.model.numbers import Array, Matrix, dense, is_sparse, rational

Shape: TypeAlias = tuple[int, ...]
Parts: TypeAlias = tuple[Affine, ...]  # the real part, and the imaginary part if there is one


class Value:
    """Entries are in C order."""

    __slots__ = ("_parts", "shape")

    def __init__(self, shape: Shape, parts: Parts) -> None:
        self.shape, self._parts = shape, parts

    @property
    def parts(self) -> Parts:
        return self._parts

    @property
    def size(self) -> int:
        return math.prod(self.shape)

    @property
    def real(self) -> Affine:
        """The entries, where only real numbers make sense."""
        parts = self.parts
        if len(parts) > 1 and (parts[1].const.any() or not parts[1].merge().is_constant):
            raise UnsupportedError("a complex expression stands where a real one is needed")
        return parts[0]

    def map(self, shape: Shape, linear: Callable[[Affine], Affine]) -> Value:
        return Value(shape, tuple(map(linear, self.parts)))

    def conjugate(self) -> Value:
        return Value(self.shape, (self.parts[0], *(-part for part in self.parts[1:])))

    def take(self, index: Array) -> Value:
        flat = index.ravel()
        return Value(index.shape, tuple([part.take(flat) for part in self.parts]))

    def broadcast(self, shape: Shape) -> Value:
        if self.shape == shape or self.size == math.prod(shape):
            return self
        return self.take(np.broadcast_to(places(self.shape if self.size > 1 else ()), shape))


class Data(Value):
    """A constant. `arrays` holds its parts as they were given: dense, sparse or rational."""

    __slots__ = ("arrays", "exact")

    def __init__(self, shape: Shape, arrays: tuple[Matrix, ...], exact: bool) -> None:
        self.shape, self._parts, self.arrays, self.exact = shape, (), arrays, exact

    @staticmethod
    def of(array: Any, shape: Shape, exact: bool) -> Data:
        if not is_sparse(array):
            array = np.asarray(array)
        if array.shape != shape:
            array = array.reshape(shape)
        if array.dtype.kind == "c":
            return Data(shape, (array.real.astype(float), array.imag.astype(float)), exact)
        is_ready = array.dtype == float or (exact and array.dtype.kind == "O")
        return Data(shape, (array if is_ready else array.astype(float),), exact)

    @property
    def parts(self) -> Parts:
        if not self._parts:
            flat = [dense(array).ravel() for array in self.arrays]
            self._parts = tuple(map(Affine, map(rational, flat) if self.exact else flat))
        return self._parts

    @property
    def array(self) -> Matrix:
        return self.arrays[0] if len(self.arrays) == 1 else self.arrays[0] + 1j * self.arrays[1]

    @property
    def number(self) -> Any:
        """The real number that every entry is, where that is plain without reading them."""
        array = self.arrays[0]
        if len(self.arrays) > 1 or not isinstance(array, np.ndarray) or not array.size:
            return None
        if array.size > 1 and any(array.strides):
            return None
        return rational(array.item(0)).item() if self.exact else array.item(0)

    def broadcast(self, shape: Shape) -> Data:
        if self.shape == shape:
            return self
        if self.size == math.prod(shape):
            return Data(shape, tuple(array.reshape(shape) for array in self.arrays), self.exact)
        spread = [_spread(dense(array), shape) for array in self.arrays]
        return Data(shape, tuple(spread), self.exact)


class Combination(Value):
    """A weighted sum that is formed only when needed.

    A loop such as `e = 0.9 * e + x[i]` would otherwise copy every earlier term at each step.
    """

    __slots__ = ("age", "terms")
    _ages = itertools.count(0, -1)

    def __init__(self, shape: Shape, terms: list[tuple[Any, Value]]) -> None:
        self.shape, self._parts, self.terms, self.age = shape, (), terms, next(self._ages)

    @property
    def parts(self) -> Parts:
        if not self._parts:
            real, imaginary = [], []
            for weight, value in self._expanded():
                parts = value.parts
                real.append(parts[0] if weight == 1 else parts[0] * weight)
                if len(parts) > 1:
                    imaginary.append(parts[1] * weight)
            total = Affine.total(real)
            self._parts = (total, Affine.total(imaginary)) if imaginary else (total,)
        return self._parts

    def _expanded(self) -> list[tuple[Any, Value]]:
        """Youngest first, so that a shared sum has its whole weight before it is opened."""
        if Combination not in [type(value) for _, value in self.terms]:
            return self.terms
        formed = []
        weights, queue = {self.age: 1}, [(self.age, self)]
        while queue:
            age, combination = heapq.heappop(queue)
            for factor, value in combination.terms:
                weight = weights[age] * factor
                if not isinstance(value, Combination) or value._parts:
                    formed.append((weight, value))
                elif value.age in weights:
                    weights[value.age] += weight
                else:
                    weights[value.age] = weight
                    heapq.heappush(queue, (value.age, value))
        return formed


def _spread(array: Array, shape: Shape) -> Array:
    if array.size == 1 and array.dtype == float:  # as below, at a fifth of the cost
        return np.ndarray(shape, float, array.tobytes(), strides=(0,) * len(shape))
    return np.broadcast_to(array if array.size > 1 else array.reshape(()), shape)


@lru_cache(maxsize=32)
def places(shape: Shape) -> Array:
    """Each entry's flat position. Kept, so that indexing a long vector costs only the result."""
    index = np.arange(math.prod(shape)).reshape(shape)
    index.flags.writeable = False
    return index


def along(shape: Shape, axis: Any, order: Any = "C") -> Array:
    """Flat positions, with a row for each result of reducing over `axis`."""
    index = places(shape)
    if axis is None or not shape:
        return index.reshape(1, -1, order=order)
    if len(shape) == 2 and isinstance(axis, int):
        return index if axis % 2 else index.T
    axes = list(np.atleast_1d(axis))[:: 1 if order == "C" else -1]
    moved = np.moveaxis(index, axes, range(-len(axes), 0))
    return moved.reshape(-1, math.prod(shape[each] for each in axes))


def grouped(value: Value, axis: Any) -> tuple[Value, int]:
    """The entries in consecutive groups, one for each result of a reduction, and how many."""
    if axis is None:
        return value, 1
    index = along(value.shape, axis)
    return value.take(index), len(index)


def both(value: Value) -> tuple[Affine, Affine]:
    """The real and the imaginary part."""
    real, *rest = value.parts
    return real, rest[0] if rest else Affine(np.repeat(real.const[:1] * 0, real.size))


def stacked(values: Sequence[Value]) -> Value:
    is_complex = any(len(value.parts) > 1 for value in values)
    columns = zip(*(both(value) if is_complex else value.parts for value in values), strict=True)
    parts = tuple(map(Affine.stack, columns))
    return Value((parts[0].size,), parts)
