"""The summands of a linear map.

Models are mostly runs of variables, times a number or a matrix. Written that way, with slices and
single numbers, they cost nothing to build and one pass to multiply by.
"""

from __future__ import annotations

from collections.abc import Sequence
from functools import lru_cache
from itertools import groupby
from typing import Any, TypeAlias

import numpy as np

from kktlab.model.affine.products import Entrywise, entries_of, entrywise_product
from kktlab.model.numbers import Array, Matrix, join, times

SMALL = 2000  # entries below which a call into scipy.sparse costs more than it saves
FEW = 4  # pieces that are cheaper to multiply by one at a time than to join
NO_INDEX = np.zeros(0, dtype=np.intp)
NO_VALUES = np.zeros(0)

Index: TypeAlias = Any  # a slice with a start, a stop and no step, or an array
Entries: TypeAlias = tuple[Array, Array, Array]  # rows, columns and values


class Piece:
    """Adds `scale * z[cols]`, or `scale * (matrix @ z[cols])`, to `rows`. Never modified.

    `scale` is one float, or an array with a number for each summand. Without a matrix, `rows` may
    be one `int`, which takes them all. A block's matrix is the user's own, and its `count` is 0.
    Any other matrix is small and has no zeros, and stands for its `count` entries.
    """

    __slots__ = ("cols", "count", "magnitudes", "matrix", "rows", "scale")

    def __init__(
        self, rows: Index, cols: Index, scale: Any, count: int, matrix: Matrix = None
    ) -> None:
        self.rows, self.cols, self.scale, self.count, self.matrix = rows, cols, scale, count, matrix
        self.magnitudes: Matrix = None  # `abs(matrix)`, where it is worth its memory

    def shifted(self, by: int) -> Piece:
        rows = self.rows
        rows = slice(rows.start + by, rows.stop + by) if type(rows) is slice else rows + by
        return Piece(rows, self.cols, self.scale, self.count, self.matrix)

    def with_scale(self, scale: Any) -> Piece:
        return Piece(self.rows, self.cols, scale, self.count, self.matrix)

    def entries(self) -> Entries:
        rows, cols, scale = self.rows, as_array(self.cols), self.scale
        if self.matrix is None:
            rows = filled(self.count, rows) if type(rows) is int else as_array(rows)
            return rows, cols, filled(self.count, scale)
        if self.count:
            (i, j), values = _every_entry(self.matrix.shape), self.matrix.ravel()
        else:
            i, j, values = entries_of(self.matrix)
        scale = scale if isinstance(scale, float) else scale[i]
        return as_array(rows)[i], cols[j], times(scale, values)

    def add_product(self, z: Array, total: Array, of: Entrywise | None) -> None:
        values = z[self.cols]
        if of is np.abs and self.magnitudes is not None:
            values = self.magnitudes @ values
        elif self.matrix is not None:
            values = entrywise_product(self.matrix, values, of) if of else self.matrix @ values
        _add_to(total, self.rows, _changed(self.scale, of) if of else self.scale, values)

    def add_adjoint(self, s: Array, total: Array, of: Entrywise | None) -> None:
        scale, values = _changed(self.scale, of) if of else self.scale, s[self.rows]
        if self.matrix is not None:
            if not isinstance(scale, float):
                scale, values = 1.0, scale * values
            if of is np.abs and self.magnitudes is not None:
                values = self.magnitudes.T @ values
            elif of:
                values = entrywise_product(self.matrix, values, of, transposed=True)
            else:
                values = self.matrix.T @ values
        elif isinstance(values, float):
            scale, values = values, scale
        _add_to(total, self.cols, scale, values)


def _changed(scale: Any, of: Entrywise) -> Any:
    return of(scale) if isinstance(scale, np.ndarray) else float(of(scale))


def _add_to(total: Array, index: Index, scale: Any, values: Any) -> None:
    """`total[index] += scale * values`, with repeats added up and no needless temporary."""
    is_number = isinstance(scale, float)
    if type(index) is np.ndarray and index.strides == (0,) and len(index):
        # One column in every row, as an intercept is. A pairwise sum rounds far less than `at`.
        total[index[0]] += np.add.reduce(np.broadcast_to(scale * values, len(index)))
    elif type(index) is int:
        total[index] += np.add.reduce(scale * values) if is_number else scale.dot(values)
    elif type(index) is not slice:
        added = scale * values
        # An unpickled array has a dtype of its own, with which `at` is twenty times slower.
        np.add.at(total, index, added.view(total.dtype) if added.dtype == total.dtype else added)
    elif is_number and scale == -1:
        total[index] -= values
    else:
        total[index] += values if is_number and scale == 1 else scale * values


def joined(pieces: Sequence[Piece]) -> Entries:
    if len(pieces) <= 1:
        return pieces[0].entries() if pieces else (NO_INDEX, NO_INDEX, NO_VALUES)
    rows, cols, vals = zip(*[piece.entries() for piece in pieces], strict=True)
    return np.concatenate(rows), np.concatenate(cols), join(vals)


def compact(pieces: list[Piece]) -> list[Piece]:
    """If there are many, the small ones joined. The order of the entries stays."""
    if len(pieces) <= FEW:
        return pieces
    if sum([piece.count >= SMALL or not piece.count for piece in pieces]) > FEW * FEW:
        pieces = sorted(pieces, key=lambda piece: not piece.count)  # blocks interrupt no run
    result: list[Piece] = []
    for is_small, group in groupby(pieces, lambda piece: 0 < piece.count < SMALL):
        members = list(group)
        if is_small and len(members) > 1:
            rows, cols, vals = joined(members)
            members = [Piece(rows, cols, vals, len(vals))]
        result += members
    return result


def as_array(index: Index) -> Array:
    return np.arange(index.start, index.stop) if type(index) is slice else index


def as_slice(index: Index) -> Index:
    """A slice where the index is a run, since a slice does not copy."""
    if type(index) is slice or not len(index):
        return index
    first, last = int(index[0]), int(index[-1])
    is_run = last - first == len(index) - 1 and not np.count_nonzero(index[1:] - index[:-1] - 1)
    return slice(first, last + 1) if is_run else index


def filled(count: int, value: Any) -> Array:
    """`value` as an array, if it is one number."""
    if isinstance(value, np.ndarray):
        return value
    result = np.empty(count, np.intp if type(value) is int else float)
    result.fill(value)
    return result


@lru_cache(maxsize=64)
def _every_entry(shape: tuple[int, int]) -> tuple[Array, Array]:
    return np.divmod(np.arange(shape[0] * shape[1]), shape[1])
