"""Affine maps `z -> A z + b`, and the operations that build one from others."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import replace
from itertools import accumulate, pairwise
from typing import Any

import numpy as np
from propcache import cached_property
from scipy import sparse

from kktlab.errors import InputError
from kktlab.model.affine.pieces import NO_VALUES, SMALL, Index, Piece, as_array, as_slice, compact
from kktlab.model.affine.products import entries_of
from kktlab.model.affine.stored import Block, StoredMap
from kktlab.model.numbers import (
    Array,
    Matrix,
    is_exact,
    is_moderate,
    join,
    plus,
    rational,
    sum_by,
    times,
)


class Affine(StoredMap):
    """A vector of affine functions of `z`. Arrays are flattened in C order. Never modified."""

    __array_ufunc__ = None  # makes `ndarray * Affine` reach `__rmul__`

    @staticmethod
    def _of(
        size: int, const: Array | None, pieces: list[Piece], selects: bool, count: int
    ) -> Affine:
        result = Affine.__new__(Affine)
        result.size, result._const, result.pieces = size, const, pieces
        result.selects, result.exact, result._merged = selects, False, count
        return result

    def _as_exact(self) -> Affine:
        """The same map in arrays, for arithmetic in which some operand is exact."""
        result = Affine(self.const, *self._loose, self.blocks, selects=self.selects)
        result.exact, result._merged = True, self._merged
        return result

    @staticmethod
    def select(cols: Index, *, exact: bool = False) -> Affine:
        """The map `z -> z[cols]`, for an array or a slice with both ends."""
        size = cols.stop - cols.start if type(cols) is slice else len(cols)
        if exact:
            const, vals = rational(np.zeros(size)), rational(np.ones(size))
            return Affine(const, cols=as_array(cols), vals=vals, selects=True)
        pieces = [Piece(slice(0, size), cols, 1.0, size)] if size else []
        return Affine._of(size, None, pieces, True, size)

    @staticmethod
    def constant(values: Any) -> Affine:
        array = np.ravel(values)
        return Affine(rational(array) if is_exact(array) else array.astype(float, copy=False))

    @staticmethod
    def total(parts: Sequence[Affine]) -> Affine:
        """The sum of maps of one size."""
        if len(parts) == 1:
            return parts[0]
        const, pieces, varying, most, exact = None, [], 0, 0, False
        for part in parts:
            _require_size(part.size, parts[0].size)
            exact |= part.exact
            if part._const is not None:
                const = part._const.copy() if const is None else plus(const, part._const)
            if part.pieces:
                pieces += part.pieces
                varying, most, last = varying + 1, max(most, part._merged), part
        selects = varying == 1 and last.selects
        result = Affine._of(parts[0].size, const, compact(pieces), selects, most)
        result = result._as_exact() if exact else result
        # Without this, an expression that reuses itself doubles in length at every step.
        counts = [piece.count for piece in result.pieces]
        swollen = varying > 1 and (sum(counts) > 8 * most + 64 or counts.count(0) > 64)
        return result.merge() if swollen else result

    @staticmethod
    def stack(parts: Sequence[Affine]) -> Affine:
        """One map after another."""
        if len(parts) <= 1:
            return parts[0] if parts else Affine(NO_VALUES)
        *starts, size = accumulate([part.size for part in parts], initial=0)
        exact = any(part.exact for part in parts)
        const = join([part.const for part in parts]) if exact else None
        pieces: list[Piece] = []
        for part, start in zip(parts, starts, strict=True):
            pieces += [piece.shifted(start) for piece in part.pieces] if start else part.pieces
            if part._const is not None and not exact:
                const = np.zeros(size) if const is None else const
                const[start : start + part.size] = part._const
        selects, count = all(part.selects for part in parts), sum([p.count for p in pieces])
        result = Affine._of(size, const, compact(pieces), selects, count)
        return result._as_exact() if exact else result

    @staticmethod
    def side_by_side(parts: Sequence[Affine], count: int) -> Affine:
        """`count` groups, each holding the next `size / count` entries of every part."""
        if count == 1:
            return Affine.stack(parts)
        starts = accumulate([part.size for part in parts], initial=0)
        order = [np.arange(a, b).reshape(count, -1) for a, b in pairwise(starts)]
        return Affine.stack(parts).take(np.hstack(order).ravel())

    def with_const(self, const: Array) -> Affine:
        result = Affine._of(self.size, const, self.pieces, self.selects, self._merged)
        return result._as_exact() if self.exact or is_exact(const) else result

    def __add__(self, other: Any) -> Affine:
        if isinstance(other, Affine):
            return Affine.total([self, other])
        return self.with_const(plus(self.const, other))

    __radd__ = __add__

    def __neg__(self) -> Affine:
        return self * -1.0

    def __sub__(self, other: Any) -> Affine:
        return self.__add__(-other)

    def __rsub__(self, other: Any) -> Affine:
        return (-self).__add__(other)

    def __mul__(self, factor: Any) -> Affine:
        """Scaled by a number, or by one number for each row."""
        const, by_row = self._const, isinstance(factor, np.ndarray) and factor.ndim > 0
        exact = self.exact or is_exact(factor)
        if by_row:
            _require_size(len(factor), self.size)
            factor = factor if exact else factor.astype(float, copy=False)
        elif not exact:
            factor = float(factor)
            if factor == 1:
                return self
        source = self._as_exact() if exact and not self.exact else self
        pieces = [
            piece.with_scale(times(piece.scale, factor[piece.rows] if by_row else factor))
            for piece in source.pieces
        ]
        # A factor that is not finite must leave its mark, even on a row with no entries.
        if const is not None or exact or not (self.selects or is_moderate(factor)):
            const = times(self.const, factor)
        result = Affine._of(self.size, const, pieces, self.selects, self._merged)
        result.exact = exact
        return result

    __rmul__ = __mul__

    def take(self, index: Array) -> Affine:
        """The rows `index`, which may repeat."""
        size = len(index)
        if self._is_uniform and size:
            const = None if self._const is None else self._const[index]
            is_spread = self.size == 1 and size >= SMALL
            cols = np.broadcast_to(self.cols, size) if is_spread else self.cols[index]
            piece = Piece(slice(0, size), cols, self.pieces[0].scale, size)
            return Affine._of(size, const, [piece], True, size)
        const = self.const[index]
        if self.selects:
            return Affine(const, cols=self.cols[index], vals=self.vals[index], selects=True)
        if self.is_constant:
            return Affine(const)
        if size == self.size:
            position = np.full(size, -1)
            position[index] = np.arange(size)
            if position.min() >= 0:
                blocks = tuple(replace(b, rows=position[b.rows]) for b in self.blocks)
                return Affine(const, position[self.rows], self.cols, self.vals, blocks)
        starts, cols, vals = self._by_row
        counts = starts[index + 1] - starts[index]
        rows = np.repeat(np.arange(len(index)), counts)
        source = np.arange(len(rows)) + (starts[index] - np.cumsum(counts) + counts)[rows]
        return Affine(const, rows, cols[source], vals[source])

    def repeat(self, count: int) -> Affine:
        """Each row, `count` times over."""
        return self.take(np.repeat(np.arange(self.size), count))

    def between(self, start: int, stop: int) -> Affine:
        """The rows from `start` up to `stop`. Pieces that lie within them stay whole."""
        if stop - start == self.size:
            return self
        pieces = []
        for piece in self.pieces:
            rows = slice(piece.rows, piece.rows + 1) if type(piece.rows) is int else piece.rows
            if type(rows) is slice and (rows.stop <= start or stop <= rows.start):
                continue
            if self.exact or type(rows) is not slice or rows.start < start or stop < rows.stop:
                return self.take(np.arange(start, stop))
            pieces.append(piece.shifted(-start))
        const = None if self._const is None else self._const[start:stop]
        count = sum([piece.count for piece in pieces])
        result = Affine._of(stop - start, const, pieces, self.selects, count)
        return result._as_exact() if self.exact else result

    def sum_into(self, target: Array, size: int) -> Affine:
        """Row `i` is added to row `target[i]` of a result with `size` rows."""
        if size == 1 and not self.exact:
            return self.sum()
        rows, cols, vals = self.entries
        return Affine(sum_by(target, self.const, size), target[rows], cols, vals)

    def sum(self) -> Affine:
        if self.exact:
            return self.sum_into(np.zeros(self.size, dtype=np.intp), 1)
        if not all(piece.count for piece in self.pieces):
            return self.premultiply(np.ones((1, self.size)))
        pieces = [
            Piece(0, piece.cols, piece.scale, piece.count)
            if piece.matrix is None
            else Piece(0, *piece.entries()[1:], piece.count)
            for piece in self.pieces
        ]
        const = None if self._const is None else np.add.reduce(self._const, keepdims=True)
        return Affine._of(1, const, pieces, False, sum([piece.count for piece in pieces]))

    def premultiply(self, matrix: Matrix) -> Affine:
        """`matrix @ self`."""
        height, is_dense = matrix.shape[0], isinstance(matrix, np.ndarray)
        _require_size(matrix.shape[1], self.size)
        exact_matrix = is_dense and is_exact(matrix)
        if is_dense:
            is_small = matrix.size < SMALL
        else:
            is_small = sparse.issparse(matrix) and matrix.nnz < 2 * SMALL
        if not (is_small or exact_matrix) and height > 1 and self._is_plain_selection:
            if self.exact:
                ones = rational(np.ones(height))
                return Affine(ones * 0, blocks=(Block(matrix, np.arange(height), self.cols, ones),))
            cols = as_slice(self.pieces[0].cols if len(self.pieces) == 1 else self.cols)
            whole = Piece(slice(0, height), cols, 1.0, 0, matrix)
            return Affine._of(height, None, [whole], False, 0)
        if self.exact or exact_matrix:
            rows, cols, vals = entries_of(matrix)
            return (self.take(cols) * vals).sum_into(rows, height).merge()
        if self._is_uniform and is_dense and (piece := self._small_product(matrix)):
            shifted = None if self._const is None else matrix @ self._const
            return Affine._of(height, shifted, [piece], False, piece.count)
        is_zero = self._const is None and self.selects
        const = np.zeros(height) if is_zero else np.asarray(matrix @ self.const)
        if self.selects:
            rows, cols, vals = entries_of(matrix)
            return Affine(const, rows, self.cols[cols], vals * self.vals[cols])
        used = self.used
        if height == 1 and is_dense:
            row = self.adjoint(matrix[0], np.zeros(self.width))[used]
            return Affine(const, np.zeros(len(used), dtype=np.intp), used, row)
        rows, cols, vals = entries_of(matrix @ self.matrix(used, dense=None))
        return Affine(const, rows, used[cols], vals)

    def _small_product(self, matrix: Array) -> Piece | None:
        """A uniform selection times one row, or times a small matrix with no zeros."""
        cols, scale = self.pieces[0].cols, self.pieces[0].scale
        if len(matrix) == 1:
            row = np.multiply(matrix[0], scale, dtype=float)
            if not (is_kept := matrix[0] != 0).all():
                index = is_kept.nonzero()[0]
                cols, row = self.cols[index], row[index]
            return Piece(0, cols, row, len(row)) if len(row) else None
        if not (0 < matrix.size < SMALL and np.count_nonzero(matrix) == matrix.size):
            return None
        own = np.array(matrix, float, order="C")
        return Piece(slice(0, len(matrix)), cols, scale, matrix.size, own)

    def merge(self) -> Affine:
        """The same map with repeated entries added up, no zeros and no blocks."""
        rows, cols, vals = self.entries
        width = max(self.width, 1)
        places, index = np.unique(rows * width + cols, return_inverse=True)
        vals = sum_by(index, vals, len(places))
        keep = vals != 0
        return Affine(self.const, places[keep] // width, places[keep] % width, vals[keep])

    @property
    def _is_uniform(self) -> bool:
        """Whether it selects, with the same float for every coefficient."""
        return self.selects and len(self.pieces) == 1 and isinstance(self.pieces[0].scale, float)

    @property
    def _is_plain_selection(self) -> bool:
        if not self.selects or (self._const is not None and self._const.any()):
            return False
        if self._is_uniform and type(self.pieces[0].cols) is slice:
            return bool(self.pieces[0].scale == 1)
        return bool((self.vals == 1).all() and len(self.used) == self.size)

    @cached_property
    def _by_row(self) -> tuple[Array, Array, Array]:
        rows, cols, vals = self.entries
        order = np.argsort(rows, kind="stable")
        return np.searchsorted(rows[order], np.arange(self.size + 1)), cols[order], vals[order]


def _require_size(size: int, needed: int) -> None:
    if size != needed:
        raise InputError(f"An operand has {size} entries, but the affine map has {needed} rows.")
