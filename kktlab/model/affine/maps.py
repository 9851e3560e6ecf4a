"""Affine maps `z -> A z + b`: the operations that build them and the products that use them.

A map is a sum of `Piece`s. Seen from outside, a large matrix stays as the user gave it, in a
`Block`, and everything else is a list of (row, column, value) entries, which plain NumPy combines
far faster than scipy.sparse does at the sizes that models are written in. Entries may repeat, and
then add up.
"""

from __future__ import annotations

import math
from collections.abc import Sequence
from dataclasses import dataclass
from itertools import accumulate, pairwise
from typing import Any

import numpy as np
from propcache import cached_property
from scipy import sparse

from kktlab.errors import InputError
from kktlab.model.affine.pieces import (
    NO_INDEX,
    NO_VALUES,
    SMALL,
    Entries,
    Index,
    Piece,
    as_array,
    as_slice,
    compact,
    filled,
    joined,
)
from kktlab.model.affine.products import Entrywise, entries_of, entrywise_product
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

__all__ = ["SMALL", "Affine", "Block"]


@dataclass(frozen=True)
class Block:
    """Adds `scale * (matrix @ z[cols])` to `rows`. No row or column is listed twice."""

    matrix: Matrix
    rows: Array
    cols: Array
    scale: Array  # one number for each row


class Affine:
    """A vector of affine functions of `z`. Arrays are flattened in C order. Never modified."""

    __array_ufunc__ = None  # makes `ndarray * Affine` reach `__rmul__`

    def __init__(
        self,
        const: Array,
        rows: Array = NO_INDEX,
        cols: Array = NO_INDEX,
        vals: Array = NO_VALUES,
        blocks: tuple[Block, ...] = (),
        *,
        selects: bool = False,
    ) -> None:
        self.size, count = len(const), len(vals)
        self._const: Array | None = const  # None for zeros
        self.pieces = (
            [Piece(slice(0, count) if selects else rows, cols, vals, count)] if count else []
        )
        for block in blocks:
            down, across = as_slice(block.rows), as_slice(block.cols)
            self.pieces.append(Piece(down, across, block.scale, 0, block.matrix))
        self.selects = selects  # entry i is the only one of row i, and there are no blocks
        # Exact maps hold only arrays, so that no float arithmetic ever touches them.
        self.exact = const.dtype.kind == "O" or vals.dtype.kind == "O"
        self._merged = count  # entries there were when repeats were last added up

    @staticmethod
    def _of(
        size: int, const: Array | None, pieces: list[Piece], selects: bool, merged: int
    ) -> Affine:
        result = Affine.__new__(Affine)
        result.size, result._const, result.pieces = size, const, pieces
        result.selects, result.exact, result._merged = selects, False, merged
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
            return Affine(const, NO_INDEX, as_array(cols), vals, selects=True)
        pieces = [Piece(slice(0, size), cols, 1.0, size)] if size else []
        return Affine._of(size, None, pieces, True, size)

    @staticmethod
    def constant(values: Any) -> Affine:
        array = np.ravel(values)
        return Affine(rational(array) if is_exact(array) else array.astype(float, copy=False))

    @property
    def is_constant(self) -> bool:
        return not self.pieces

    @cached_property
    def const(self) -> Array:
        return np.zeros(self.size) if self._const is None else self._const

    @cached_property
    def _loose(self) -> Entries:
        return joined([piece for piece in self.pieces if piece.count])

    @property
    def rows(self) -> Array:
        return self._loose[0]

    @property
    def cols(self) -> Array:
        return self._loose[1]

    @property
    def vals(self) -> Array:
        return self._loose[2]

    @cached_property
    def blocks(self) -> tuple[Block, ...]:
        return tuple(
            Block(p.matrix, as_array(p.rows), as_array(p.cols), filled(p.matrix.shape[0], p.scale))
            for p in self.pieces
            if not p.count
        )

    # ---------------------------------------------------------------- building

    @staticmethod
    def total(parts: Sequence[Affine]) -> Affine:
        """The sum of maps of one size."""
        if len(parts) == 1:
            return parts[0]
        const, pieces, varying, merged, exact = None, [], 0, 0, False
        for part in parts:
            _require_size(part.size, parts[0].size)
            exact |= part.exact
            if part._const is not None:
                const = part._const.copy() if const is None else plus(const, part._const)
            if part.pieces:
                pieces += part.pieces
                varying, merged, last = varying + 1, max(merged, part._merged), part
        selects = varying == 1 and last.selects
        result = Affine._of(parts[0].size, const, compact(pieces), selects, merged)
        if exact:
            result = result._as_exact()
        # Without this, an expression that reuses itself doubles in length at every step.
        counts = [piece.count for piece in result.pieces]
        swollen = varying > 1 and (sum(counts) > 8 * merged + 64 or counts.count(0) > 64)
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
            return Affine(const, NO_INDEX, self.cols[index], self.vals[index], selects=True)
        if self.is_constant:
            return Affine(const)
        if size == self.size:
            position = np.full(size, -1)
            position[index] = np.arange(size)
            if position.min() >= 0:
                blocks = tuple(
                    Block(b.matrix, position[b.rows], b.cols, b.scale) for b in self.blocks
                )
                return Affine(const, position[self.rows], self.cols, self.vals, blocks)
        starts, cols, vals = self._by_row
        counts = starts[index + 1] - starts[index]
        rows = np.repeat(np.arange(len(index)), counts)
        source = np.arange(len(rows)) + (starts[index] - np.cumsum(counts) + counts)[rows]
        return Affine(const, rows, cols[source], vals[source])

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
            return Affine._of(
                height, None, [Piece(slice(0, height), cols, 1.0, 0, matrix)], False, 0
            )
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

    # --------------------------------------------------------------- structure

    @cached_property
    def entries(self) -> tuple[Array, Array, Array]:
        """Rows, columns and values of all entries, those of the blocks included."""
        blocks = [piece for piece in self.pieces if not piece.count]
        if not blocks:
            return self._loose
        return joined([Piece(*self._loose, len(self.vals)), *blocks])

    @property
    def links(self) -> tuple[Array, Array]:
        """Rows and columns of enough entries to connect all that the map connects."""
        found = [self._loose[:2]]
        for block in self.blocks:
            rows, cols = block.rows, block.cols
            is_dense = isinstance(block.matrix, np.ndarray)
            if sparse.issparse(block.matrix) or (is_dense and not block.matrix[0].all()):
                i, j, _ = entries_of(block.matrix)
                found.append((rows[i], cols[j]))
            else:  # the first row has every column
                found += [(rows[:1].repeat(len(cols)), cols), (rows, cols[:1].repeat(len(rows)))]
        i, j = map(np.concatenate, zip(*found, strict=True))
        return i, j

    @cached_property
    def _by_row(self) -> tuple[Array, Array, Array]:
        rows, cols, vals = self.entries
        order = np.argsort(rows, kind="stable")
        return np.searchsorted(rows[order], np.arange(self.size + 1)), cols[order], vals[order]

    @cached_property
    def used(self) -> Array:
        """The columns that appear, in order."""
        columns = [piece.cols for piece in self.pieces]
        if len(columns) <= 1 and all(type(cols) is slice for cols in columns):
            return as_array(columns[0]) if columns else NO_INDEX
        if self.width > SMALL + 32 * self.stored:
            return np.unique(np.concatenate([as_array(cols) for cols in columns]))
        return self.mark(np.zeros(self.width, dtype=bool)).nonzero()[0]

    def mark(self, marked: Array) -> Array:
        """Set `marked` at the columns that appear, and return it."""
        for piece in self.pieces:
            marked[piece.cols] = True
        return marked

    def uses(self, marked: Array) -> bool:
        """Whether a column appears at which `marked` is not zero."""
        return any(np.count_nonzero(marked[piece.cols]) for piece in self.pieces)

    @cached_property
    def width(self) -> int:
        """One more than the last column that appears."""
        columns = [piece.cols for piece in self.pieces]
        ends = [c.stop if type(c) is slice else int(c.max(initial=-1)) + 1 for c in columns]
        return max(ends, default=0)

    @cached_property
    def stored(self) -> int:
        """How many coefficients it holds."""
        return sum(
            [
                p.count
                or (p.matrix.nnz if sparse.issparse(p.matrix) else math.prod(p.matrix.shape))
                for p in self.pieces
            ]
        )

    @property
    def is_moderate(self) -> bool:
        """A quick test that shows all its numbers finite, but for those in a block's matrix."""
        for piece in self.pieces:
            is_held = piece.count and piece.matrix is not None
            if not is_moderate(piece.scale) or (is_held and not is_moderate(piece.matrix)):
                return False
        return self._const is None or is_moderate(self._const)

    def matrix(self, cols: Array, *, dense: bool | None = False) -> Matrix:
        """The columns `cols` (in order) of `A`; `dense=None` picks the cheaper storage."""
        shape = (self.size, len(cols))
        if dense is None:
            dense = shape[0] * shape[1] <= 4 * self.stored + SMALL
        at = _positions(self.cols, cols)
        parts = [(self.rows[at >= 0], at[at >= 0], self.vals[at >= 0])]
        dense_blocks = []
        for block in self.blocks:
            at = _positions(block.cols, cols)
            if dense and isinstance(block.matrix, np.ndarray):
                dense_blocks.append((block, at))
            elif (at >= 0).any():
                i, j, vals = entries_of(block.matrix)
                keep = at[j] >= 0
                parts.append((block.rows[i[keep]], at[j[keep]], (block.scale[i] * vals)[keep]))
        rows, at, vals = (np.concatenate(x) for x in zip(*parts, strict=True))
        if not dense:
            return sparse.csr_array((vals, (rows, at)), shape=shape)
        result = sum_by(rows * shape[1] + at, vals, shape[0] * shape[1]).reshape(shape)
        for block, at in dense_blocks:
            keep = at >= 0
            down, across = as_slice(block.rows), as_slice(at[keep])
            is_view = isinstance(down, slice) or isinstance(across, slice)
            kept = block.matrix if keep.all() else block.matrix[:, keep]
            result[(down, across) if is_view else np.ix_(block.rows, at[keep])] += (
                kept * block.scale[:, None]
            )
        return result

    def touches(self, marked: Array) -> Array:
        """For each row, whether it has an entry in a column where `marked` is true."""
        result = np.zeros(self.size, dtype=bool)
        if not self.uses(marked):
            return result
        result[self.rows[marked[self.cols]]] = True
        for block in self.blocks:
            if marked[block.cols].any():
                result[block.rows] |= entrywise_product(block.matrix, marked[block.cols] * 1.0) > 0
        return result

    @cached_property
    def singletons(self) -> tuple[Array, Array, Array]:
        """Rows, columns and values of the entries that are alone in their row."""
        rows, cols, vals = self._loose
        counts = np.bincount(rows, minlength=self.size)
        for block in self.blocks:
            if not sparse.issparse(block.matrix):
                counts[block.rows] += 2
                continue
            compressed = block.matrix.tocsr()
            lengths = np.diff(compressed.indptr)
            counts[block.rows] += lengths
            alone = np.flatnonzero(lengths == 1)
            first = compressed.indptr[alone]
            rows = np.concatenate([rows, block.rows[alone]])
            cols = np.concatenate([cols, block.cols[compressed.indices[first]]])
            vals = np.concatenate([vals, block.scale[alone] * compressed.data[first]])
        keep = (counts[rows] == 1) & (vals != 0)
        return rows[keep], cols[keep], vals[keep]

    # ---------------------------------------------------------------- products

    def keep_magnitudes(self) -> None:
        """Makes `terms` as fast as a plain product, for a second copy of each matrix."""
        for piece in self.pieces:
            piece.magnitudes = None if piece.matrix is None else abs(piece.matrix)

    def __call__(self, z: Array) -> Array:
        result = self.linear(z)
        if self._const is not None:
            result += self._const
        return result

    def linear(self, z: Array, of: Entrywise | None = None) -> Array:
        """`A z`, or `of(A) z`."""
        result = rational(np.zeros(self.size)) if self.exact else np.zeros(self.size)
        for piece in self.pieces:
            piece.add_product(z, result, of)
        return result

    def adjoint(self, s: Array, total: Array, of: Entrywise | None = None) -> Array:
        """Add `A' s`, or `of(A)' s`, to `total`, and return that."""
        for piece in self.pieces:
            piece.add_adjoint(s, total, of)
        return total

    def enclose(self, low: Array, high: Array) -> tuple[Array, Array]:
        """The least and greatest `A z + b` over a box, whose sides may be infinite."""
        at_low, at_high = self.vals * low[self.cols], self.vals * high[self.cols]
        least = sum_by(self.rows, np.minimum(at_low, at_high), self.size) + self.const
        most = sum_by(self.rows, np.maximum(at_low, at_high), self.size) + self.const
        for block in (piece for piece in self.pieces if not piece.count):
            rows, cols = block.rows, block.cols
            middle = block.scale * (block.matrix @ ((low[cols] + high[cols]) / 2))
            radius = (high[cols] - low[cols]) / 2
            reach = (
                np.abs(block.scale) * entrywise_product(block.matrix, radius) if radius.any() else 0
            )
            least[rows] += middle - reach
            most[rows] += middle + reach
        return np.where(np.isnan(least), -np.inf, least), np.where(np.isnan(most), np.inf, most)

    def terms(self, size: Array) -> Array:
        """`|A| size + |b|`: how large the terms summed in each row are."""
        result = self.linear(size, np.abs)
        if self._const is not None:
            result += np.abs(self._const)
        return result


def _require_size(size: int, needed: int) -> None:
    if size != needed:
        raise InputError(f"An operand has {size} entries, but the affine map has {needed} rows.")


def _positions(wanted: Array, ordered: Array) -> Array:
    """Where each of `wanted` stands in `ordered`, or -1."""
    if len(wanted) < SMALL and len(ordered):
        at = np.minimum(np.searchsorted(ordered, wanted), len(ordered) - 1)
        return np.where(ordered[at] == wanted, at, -1)
    table = np.full(max(wanted.max(initial=0), ordered.max(initial=0)) + 1, -1)
    table[ordered] = np.arange(len(ordered))
    return table[wanted]
