"""Affine maps `z -> A z + b`: the operations that build them and the products that use them.

A large matrix stays as the user gave it, in a `Block`. Everything else is a list of
(row, column, value) entries, which plain NumPy combines far faster than scipy.sparse does on the
small pieces that models are written in. Entries may repeat, and then add up.
"""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from itertools import pairwise
from typing import Any

import numpy as np
from scipy import sparse

from kktlab.numbers import Array, Matrix, is_exact, join, plus, rational, sum_by, times
from kktlab.products import Entrywise, entries_of, entrywise_product

SMALL = 2000  # entries below which a call into scipy.sparse costs more than it saves
_NO_INDEX = np.zeros(0, dtype=np.intp)
_NO_VALUES = np.zeros(0)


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
        rows: Array = _NO_INDEX,
        cols: Array = _NO_INDEX,
        vals: Array = _NO_VALUES,
        blocks: tuple[Block, ...] = (),
        *,
        selects: bool = False,
        merged: int = 0,
    ) -> None:
        self.const, self.rows, self.cols, self.vals, self.blocks = const, rows, cols, vals, blocks
        self.size = len(const)
        self.selects = selects  # entry i is the only one of row i, and there are no blocks
        self._merged = merged or len(vals)  # entries there were when repeats were last added up

    @staticmethod
    def select(cols: Array, *, exact: bool = False) -> Affine:
        """The map `z -> z[cols]`."""
        const, vals = np.zeros(len(cols)), np.ones(len(cols))
        if exact:
            const, vals = rational(const), rational(vals)
        return Affine(const, np.arange(len(cols)), cols, vals, selects=True)

    @staticmethod
    def constant(values: Any) -> Affine:
        array = np.ravel(values)
        return Affine(rational(array) if is_exact(array) else array.astype(float, copy=False))

    @property
    def is_constant(self) -> bool:
        return not (len(self.vals) or self.blocks)

    # ---------------------------------------------------------------- building

    @staticmethod
    def total(parts: Sequence[Affine]) -> Affine:
        """The sum of maps of one size."""
        const = parts[0].const
        for part in parts[1:]:
            const = plus(const, part.const)
        varying = [part for part in parts if not part.is_constant]
        if len(varying) <= 1:
            return (varying or parts)[0].with_const(const)
        result = Affine(
            const,
            np.concatenate([part.rows for part in varying]),
            np.concatenate([part.cols for part in varying]),
            join([part.vals for part in varying]),
            tuple(block for part in varying for block in part.blocks),
            merged=max(part._merged for part in varying),
        )
        # Without this, an expression that reuses itself doubles in length at every step.
        swollen = len(result.vals) > 8 * result._merged + 64 or len(result.blocks) > 64
        return result.merge() if swollen else result

    @staticmethod
    def stack(parts: Sequence[Affine]) -> Affine:
        """One map after another."""
        if len(parts) <= 1:
            return parts[0] if parts else Affine(_NO_VALUES)
        starts = np.cumsum([0] + [part.size for part in parts[:-1]])
        shifts = np.repeat(starts, [len(part.rows) for part in parts])
        return Affine(
            join([part.const for part in parts]),
            np.concatenate([part.rows for part in parts]) + shifts,
            np.concatenate([part.cols for part in parts]),
            join([part.vals for part in parts]),
            tuple(
                replace(block, rows=block.rows + start)
                for part, start in zip(parts, starts, strict=True)
                for block in part.blocks
            ),
            selects=all(part.selects for part in parts),
        )

    @staticmethod
    def side_by_side(parts: Sequence[Affine], count: int) -> Affine:
        """`count` groups, each holding the next `size / count` entries of every part."""
        starts = np.cumsum([0] + [part.size for part in parts])
        order = [np.arange(a, b).reshape(count, -1) for a, b in pairwise(starts)]
        return Affine.stack(parts).take(np.hstack(order).ravel())

    def with_const(self, const: Array) -> Affine:
        return Affine(
            const,
            self.rows,
            self.cols,
            self.vals,
            self.blocks,
            selects=self.selects,
            merged=self._merged,
        )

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
        by_row = isinstance(factor, np.ndarray) and factor.ndim > 0
        blocks = tuple(
            replace(block, scale=times(block.scale, factor[block.rows] if by_row else factor))
            for block in self.blocks
        )
        vals = times(self.vals, factor[self.rows] if by_row else factor)
        return Affine(
            times(self.const, factor),
            self.rows,
            self.cols,
            vals,
            blocks,
            selects=self.selects,
            merged=self._merged,
        )

    __rmul__ = __mul__

    def take(self, index: Array) -> Affine:
        """The rows `index`, which may repeat."""
        const = self.const[index]
        if self.selects:
            return Affine(
                const, np.arange(len(index)), self.cols[index], self.vals[index], selects=True
            )
        if self.is_constant:
            return Affine(const)
        if len(index) == self.size:
            position = np.full(self.size, -1)
            position[index] = np.arange(self.size)
            if position.min() >= 0:
                blocks = tuple(replace(block, rows=position[block.rows]) for block in self.blocks)
                return Affine(const, position[self.rows], self.cols, self.vals, blocks)
        starts, cols, vals = self._by_row
        counts = starts[index + 1] - starts[index]
        rows = np.repeat(np.arange(len(index)), counts)
        source = np.arange(len(rows)) + (starts[index] - np.cumsum(counts) + counts)[rows]
        return Affine(const, rows, cols[source], vals[source])

    def sum_into(self, target: Array, size: int) -> Affine:
        """Row `i` is added to row `target[i]` of a result with `size` rows."""
        if size == 1 and self.blocks and not is_exact(self.const):
            return self.premultiply(np.ones((1, self.size)))
        rows, cols, vals = self.entries
        return Affine(sum_by(target, self.const, size), target[rows], cols, vals)

    def sum(self) -> Affine:
        return self.sum_into(np.zeros(self.size, dtype=np.intp), 1)

    def premultiply(self, matrix: Matrix) -> Affine:
        """`matrix @ self`."""
        height, exact = matrix.shape[0], is_exact(self.const)
        exact_matrix = isinstance(matrix, np.ndarray) and is_exact(matrix)
        is_small = matrix.nnz < 2 * SMALL if sparse.issparse(matrix) else _is_small_array(matrix)
        if not (is_small or exact_matrix) and height > 1 and self._is_plain_selection:
            ones = rational(np.ones(height)) if exact else np.ones(height)
            return Affine(ones * 0, blocks=(Block(matrix, np.arange(height), self.cols, ones),))
        if exact or exact_matrix:
            rows, cols, vals = entries_of(matrix)
            return (self.take(cols) * vals).sum_into(rows, height).merge()
        const = np.asarray(matrix @ self.const)
        if self.selects:
            rows, cols, vals = entries_of(matrix)
            return Affine(const, rows, self.cols[cols], vals * self.vals[cols])
        used = self.used
        if height == 1 and isinstance(matrix, np.ndarray):
            row = self.adjoint(matrix[0], np.zeros(self.width))[used]
            return Affine(const, np.zeros(len(used), dtype=np.intp), used, row)
        rows, cols, vals = entries_of(matrix @ self.matrix(used, dense=None))
        return Affine(const, rows, used[cols], vals)

    def merge(self) -> Affine:
        """The same map with repeated entries added up, no zeros and no blocks."""
        rows, cols, vals = self.entries
        width = max(self.width, 1)
        places, index = np.unique(rows * width + cols, return_inverse=True)
        vals = sum_by(index, vals, len(places))
        keep = vals != 0
        return Affine(self.const, places[keep] // width, places[keep] % width, vals[keep])

    @property
    def _is_plain_selection(self) -> bool:
        return bool(
            self.selects
            and (self.vals == 1).all()
            and not self.const.any()
            and ((np.diff(self.cols) > 0).all() or len(self.used) == self.size)
        )

    # --------------------------------------------------------------- structure

    @cached_property
    def entries(self) -> tuple[Array, Array, Array]:
        """Rows, columns and values of all entries, those of the blocks included."""
        rows, cols, vals = [self.rows], [self.cols], [self.vals]
        for block in self.blocks:
            i, j, values = entries_of(block.matrix)
            rows.append(block.rows[i])
            cols.append(block.cols[j])
            vals.append(times(block.scale[i], values))
        return join(rows), join(cols), join(vals)

    @cached_property
    def _by_row(self) -> tuple[Array, Array, Array]:
        rows, cols, vals = self.entries
        order = np.argsort(rows, kind="stable")
        return np.searchsorted(rows[order], np.arange(self.size + 1)), cols[order], vals[order]

    @cached_property
    def used(self) -> Array:
        """The columns that appear, in order."""
        cols = np.concatenate([self.cols, *(block.cols for block in self.blocks)])
        return np.unique(cols) if len(cols) < SMALL else np.flatnonzero(np.bincount(cols))

    @cached_property
    def width(self) -> int:
        """One more than the last column that appears."""
        columns = [self.cols, *(block.cols for block in self.blocks)]
        return 1 + max(int(cols.max(initial=-1)) for cols in columns)

    @cached_property
    def stored(self) -> int:
        """How many coefficients it holds."""
        return len(self.vals) + sum(
            block.matrix.nnz if sparse.issparse(block.matrix) else len(block.rows) * len(block.cols)
            for block in self.blocks
        )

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
            down, across = _as_slice(block.rows), _as_slice(at[keep])
            is_view = isinstance(down, slice) or isinstance(across, slice)
            kept = block.matrix if keep.all() else block.matrix[:, keep]
            result[(down, across) if is_view else np.ix_(block.rows, at[keep])] += (
                kept * block.scale[:, None]
            )
        return result

    def touches(self, marked: Array) -> Array:
        """For each row, whether it has an entry in a column where `marked` is true."""
        result = np.zeros(self.size, dtype=bool)
        result[self.rows[marked[self.cols]]] = True
        for block in self.blocks:
            if marked[block.cols].any():
                result[block.rows] |= entrywise_product(block.matrix, marked[block.cols] * 1.0) > 0
        return result

    @cached_property
    def singletons(self) -> tuple[Array, Array, Array]:
        """Rows, columns and values of the entries that are alone in their row."""
        rows, cols, vals = self.rows, self.cols, self.vals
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

    def __call__(self, z: Array) -> Array:
        return np.asarray(self.linear(z) + self.const)

    def linear(self, z: Array, of: Entrywise | None = None) -> Array:
        """`A z`, or `of(A) z`."""
        products = (self.vals if of is None else of(self.vals)) * z[self.cols]
        result = products if self.selects else sum_by(self.rows, products, self.size)
        for block, rows, cols in self._sliced_blocks:
            if of is None:
                result[rows] += block.scale * (block.matrix @ z[cols])
            else:
                result[rows] += of(block.scale) * entrywise_product(block.matrix, z[cols], of)
        return np.asarray(result)

    def adjoint(self, s: Array, total: Array, of: Entrywise | None = None) -> Array:
        """Add `A' s`, or `of(A)' s`, to `total`, and return that."""
        vals = self.vals if of is None else of(self.vals)
        np.add.at(total, self.cols, vals * (s if self.selects else s[self.rows]))
        for block, rows, cols in self._sliced_blocks:
            if of is None:
                total[cols] += block.matrix.T @ (block.scale * s[rows])
            else:
                scaled = of(block.scale) * s[rows]
                total[cols] += entrywise_product(block.matrix, scaled, of, transposed=True)
        return total

    def enclose(self, low: Array, high: Array) -> tuple[Array, Array]:
        """The least and greatest `A z + b` over a box, whose sides may be infinite."""
        at_low, at_high = self.vals * low[self.cols], self.vals * high[self.cols]
        least = sum_by(self.rows, np.minimum(at_low, at_high), self.size) + self.const
        most = sum_by(self.rows, np.maximum(at_low, at_high), self.size) + self.const
        for block, rows, cols in self._sliced_blocks:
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
        return np.asarray(self.linear(size, np.abs) + np.abs(self.const))

    @cached_property
    def _sliced_blocks(self) -> list[tuple[Block, slice | Array, slice | Array]]:
        return [(block, _as_slice(block.rows), _as_slice(block.cols)) for block in self.blocks]


def _is_small_array(matrix: Matrix) -> bool:
    return isinstance(matrix, np.ndarray) and matrix.size < SMALL


def _as_slice(index: Array) -> slice | Array:
    """A slice where the index is a run, since a slice does not copy."""
    if len(index) and (np.diff(index) == 1).all():
        return slice(int(index[0]), int(index[-1]) + 1)
    return index


def _positions(wanted: Array, ordered: Array) -> Array:
    """Where each of `wanted` stands in `ordered`, or -1."""
    if len(wanted) < SMALL and len(ordered):
        at = np.minimum(np.searchsorted(ordered, wanted), len(ordered) - 1)
        return np.where(ordered[at] == wanted, at, -1)
    table = np.full(max(wanted.max(initial=0), ordered.max(initial=0)) + 1, -1)
    table[ordered] = np.arange(len(ordered))
    return table[wanted]
