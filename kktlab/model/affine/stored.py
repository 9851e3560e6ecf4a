"""How an affine map is stored, which entries it has, and its products with vectors.

A map is a sum of `Piece`s. Seen from outside, a large matrix stays as the user gave it, in a
`Block`, and everything else is a list of (row, column, value) entries, which plain NumPy combines
far faster than scipy.sparse does at the sizes that models are written in. Entries may repeat, and
then add up.
"""

from __future__ import annotations

import math
from dataclasses import dataclass

import numpy as np
from propcache import cached_property
from scipy import sparse

from kktlab.model.affine.pieces import (
    NO_INDEX,
    NO_VALUES,
    SMALL,
    Entries,
    Piece,
    as_array,
    as_slice,
    filled,
    joined,
)
from kktlab.model.affine.products import Entrywise, entries_of, entrywise_product
from kktlab.model.numbers import (
    Array,
    Matrix,
    is_moderate,
    rational,
    sum_by,
)


@dataclass(frozen=True)
class Block:
    """Adds `scale * (matrix @ z[cols])` to `rows`. No row or column is listed twice."""

    matrix: Matrix
    rows: Array
    cols: Array
    scale: Array  # one number for each row


class StoredMap:
    """All that reads an `Affine` and makes no new one."""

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
        matrices = [piece.matrix for piece in self.pieces if not piece.count]
        sizes = [each.nnz if sparse.issparse(each) else math.prod(each.shape) for each in matrices]
        return sum([piece.count for piece in self.pieces]) + sum(sizes)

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


def _positions(wanted: Array, ordered: Array) -> Array:
    """Where each of `wanted` stands in `ordered`, or -1."""
    if len(wanted) < SMALL and len(ordered):
        at = np.minimum(np.searchsorted(ordered, wanted), len(ordered) - 1)
        return np.where(ordered[at] == wanted, at, -1)
    table = np.full(max(wanted.max(initial=0), ordered.max(initial=0)) + 1, -1)
    table[ordered] = np.arange(len(ordered))
    return table[wanted]
