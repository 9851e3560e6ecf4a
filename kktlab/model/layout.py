"""How the arrays that a user sees correspond to a flat real vector."""

from __future__ import annotations

import math
from dataclasses import dataclass
from typing import Any

import numpy as np

from kktlab.errors import InputError
from kktlab.model.numbers import Array, dense, is_sparse, join, real_array, sum_by


@dataclass(frozen=True, eq=False)
class Layout:
    """One array, or a list of them, against `size` flat entries.

    The user's numbers are taken in C order, array after array; if `is_complex`, all real parts
    and then all imaginary parts. `links` lists triples with `flat[i] = factor * numbers[j]`.
    Either side may repeat, as for a symmetric matrix, and what is not listed is zero.
    Without `links` the two sides are the same.
    """

    shapes: tuple[tuple[int, ...], ...]
    size: int
    links: tuple[Array, Array, Array] | None = None  # i, j, factor
    is_complex: bool = False

    @staticmethod
    def plain(shape: tuple[int, ...]) -> Layout:
        return Layout((shape,), math.prod(shape))

    @property
    def count(self) -> int:
        """How many real numbers the user's arrays hold."""
        return sum(map(math.prod, self.shapes)) * (2 if self.is_complex else 1)

    def numbers(self, value: Any, name: str) -> Array:
        """The user's value as real numbers, refusing a wrong shape or a NaN. It may be a view."""
        if len(self.shapes) == 1:
            value = [value]
        elif not isinstance(value, (list, tuple)) or len(value) != len(self.shapes):
            raise InputError(f"{name} must be a list of arrays with shapes {list(self.shapes)}.")
        real, imaginary = [], []
        for part, shape in zip(value, self.shapes, strict=True):
            part = dense(part) if is_sparse(part) else part
            if self.is_complex:
                imaginary.append(real_array(np.imag(part), name).ravel())
                part = np.real(part)
            array = real_array(part, name)
            if array.shape != shape and _squeezed(array.shape) != _squeezed(shape):
                raise InputError(f"{name} has shape {array.shape}, but the problem needs {shape}.")
            real.append(array.ravel())
        return join(real + imaginary)

    def flatten(self, numbers: Array) -> Array:
        """The nearest flat vector."""
        if self.links is None:
            return numbers
        i, j, factor = self.links
        return _mean_by(i, factor * numbers[j], self.size)

    def expand(self, flat: Array) -> Array:
        """The user's numbers for a flat vector."""
        if self.links is None:
            return flat.copy()
        i, j, factor = self.links
        return _mean_by(j, flat[i] / factor, self.count)

    def value(self, numbers: Array) -> Any:
        """The user's numbers in the user's shapes: a float, a read-only array or a list of them."""
        if self.is_complex:
            numbers = numbers[: self.count // 2] + 1j * numbers[self.count // 2 :]
        numbers.flags.writeable = False
        parts, start = [], 0
        for shape in self.shapes:
            part = numbers[start : start + math.prod(shape)].reshape(shape)
            parts.append(part if shape else part.item())
            start += math.prod(shape)
        return parts[0] if len(parts) == 1 else parts

    def subscript(self, index: int) -> str:
        """Where flat entry `index` stands in the user's first array, as `[2, 0]`."""
        shape = self.shapes[0]
        if self.links is not None:
            index = int(self.links[1][np.argmax(self.links[0] == index)])
        if math.prod(shape) <= 1:
            return ""
        place = np.unravel_index(index % math.prod(shape), shape)
        return f"[{', '.join(map(str, place))}]"


def _squeezed(shape: tuple[int, ...]) -> list[int]:
    return [n for n in shape if n != 1]


def _mean_by(index: Array, values: Array, size: int) -> Array:
    return np.asarray(sum_by(index, values, size) / np.maximum(np.bincount(index, None, size), 1))
