"""Linear maps in exact arithmetic."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass, replace

import numpy as np
from propcache import cached_property

from kktlab.certify.exact.dyadic import Dyadic
from kktlab.certify.exact.enclosure import Enclosure
from kktlab.certify.exact.products import SlicedMatrix
from kktlab.certify.exact.rationals import ZERO, nonzero, shared_denominator, zeros
from kktlab.errors import NotProved
from kktlab.model.affine import SMALL, Affine
from kktlab.model.affine.pieces import Entries
from kktlab.model.affine.products import entries_of
from kktlab.model.numbers import Array, is_explicit, rational

Known = dict[int, tuple[Array, SlicedMatrix]]


@dataclass(frozen=True, eq=False)
class Dense:
    """`diag(scale) M` at these rows and columns; or, if `transposed`, its transpose there."""

    sliced: SlicedMatrix
    scale: Dyadic
    rows: Array
    cols: Array
    transposed: bool = False

    @property
    def floats(self) -> Array:
        return self.sliced.matrix.T if self.transposed else self.sliced.matrix

    def times(self, x: Dyadic) -> Dyadic:
        if self.transposed:
            return self.sliced.times(self.scale * x[self.cols], transposed=True)
        return self.scale * self.sliced.times(x[self.cols], transposed=False)

    def entries(self, wanted: Array) -> Entries:
        kept = np.flatnonzero(wanted[self.cols])
        i, j, values = entries_of(self.floats[:, kept])
        used, index = np.unique(kept[j] if self.transposed else i, return_inverse=True)
        scale = self.scale[used].rationals()[index]
        return self.rows[i], self.cols[kept[j]], scale * rational(values)


@dataclass(frozen=True, eq=False)
class ExactMap:
    """Its entries are rationals, and repeats add up."""

    shape: tuple[int, int]
    rows: Array
    cols: Array
    vals: Array
    dense: tuple[Dense, ...] = ()

    @staticmethod
    def of(affine: Affine, width: int, known: Known) -> ExactMap:
        """The linear part. `known` holds the matrices cut so far, by identity."""
        parts, dense = [(affine.rows, affine.cols, rational(affine.vals))], []
        for block in affine.blocks:
            matrix, scale = block.matrix, rational(block.scale)
            if isinstance(matrix, np.ndarray) and matrix.size >= SMALL:
                _, sliced = known.setdefault(id(matrix), (matrix, SlicedMatrix(matrix)))
                dense.append(Dense(sliced, Dyadic.of(scale), block.rows, block.cols))
            elif is_explicit(matrix):
                i, j, values = entries_of(matrix)
                parts.append((block.rows[i], block.cols[j], scale[i] * rational(values)))
            else:
                raise NotProved("a kernel's entries are not rational numbers")
        return ExactMap((affine.size, width), *joined(parts), tuple(dense))

    @staticmethod
    def assemble(shape: tuple[int, int], parts: Sequence[tuple[ExactMap, int, int]]) -> ExactMap:
        """The sum of maps, each with its first row and column at the given place."""
        entries = joined([(part.rows + i, part.cols + j, part.vals) for part, i, j in parts])
        dense = tuple(
            replace(block, rows=block.rows + i, cols=block.cols + j)
            for part, i, j in parts
            for block in part.dense
        )
        return ExactMap(shape, *entries, dense)

    @cached_property
    def _numbers(self) -> Dyadic:
        return Dyadic.of(self.vals)

    @cached_property
    def T(self) -> ExactMap:
        dense = tuple(
            replace(block, rows=block.cols, cols=block.rows, transposed=not block.transposed)
            for block in self.dense
        )
        transpose = ExactMap(self.shape[::-1], self.cols, self.rows, self.vals, dense)
        if "_numbers" in vars(self):
            vars(transpose)["_numbers"] = self._numbers
        return transpose

    def __call__(self, x: Array) -> Array:
        if self.dense:
            return self.times(Dyadic.of(x)).rationals()
        result, used = zeros(self.shape[0]), nonzero(x)[self.cols]
        denominator = shared_denominator(x)
        scaled = x if denominator == 1 else x * denominator
        np.add.at(result, self.rows[used], self.vals[used] * scaled[self.cols[used]])
        if denominator != 1:
            result /= denominator
        return result

    def times(self, x: Dyadic) -> Dyadic:
        result = (self._numbers * x[self.cols]).sum_into(self.rows, self.shape[0])
        for block in self.dense:
            result += block.times(x).sum_into(block.rows, self.shape[0])
        return result

    def entries(self, wanted: Array) -> Entries:
        """Those in the wanted columns."""
        kept = wanted[self.cols]
        listed = self.rows[kept], self.cols[kept], self.vals[kept]
        return joined([listed, *(block.entries(wanted) for block in self.dense)])

    def enclose(self, x: Enclosure, constant: Array) -> Enclosure:
        low = self(x.low) + constant
        if x.low is x.high:
            return Enclosure(low)
        widths = x.high - x.low
        rows, cols, vals = self.entries(nonzero(widths))
        if not len(rows):
            return Enclosure(low)
        high, spread = low.copy(), vals * widths[cols]
        np.add.at(low, rows, np.minimum(spread, ZERO))
        np.add.at(high, rows, np.maximum(spread, ZERO))
        return Enclosure(low, high)


def joined(parts: Sequence[Entries]) -> Entries:
    none = np.zeros(0, dtype=np.intp)
    rows, cols, vals = map(np.concatenate, zip((none, none, zeros(0)), *parts, strict=True))
    return rows, cols, vals
