"""Exact products of a float matrix and a rational vector, at the speed of BLAS.

Matrix and vector are cut into slices of small integers. Every partial sum in the product of two
slices is an integer below 2^53, so no order of summation rounds (Ozaki, Ogita, Oishi and Rump).
"""

from __future__ import annotations

from functools import cached_property

import numpy as np

from kktlab.numbers import Array, rational
from kktlab.proof.rationals import ZERO, approximate, nonzero, power_of_two, zeros

MATRIX_BITS = 26  # three slices then hold doubles whose sizes differ by up to 2^25
MAX_BITS = 160  # in all slices together; the few entries that reach further go one at a time
SAFE_ORDER = 400  # binary; scaling by a power of two within this range cannot underflow


def _cut(values: Array, bits: int) -> tuple[list[Array], int, Array]:
    """Integer slices `S`, an order `e` and a mask of the entries that they leave out.

    Every other entry is `sum(S[k] * 2^(e - bits * (k + 1)))`.
    """
    sizes = np.abs(values)
    order = int(np.frexp(sizes.max(initial=0))[1])
    if abs(order) > SAFE_ORDER:
        return [], 0, values != 0
    left_out = sizes < 2.0 ** (order + 53 - MAX_BITS)
    left_out &= values != 0
    rest = np.multiply(values, 2.0 ** (bits - order), out=sizes)
    rest[left_out] = 0
    slices = []
    while rest.any():
        slices.append(np.trunc(rest))
        rest -= slices[-1]
        rest *= 2.0**bits
    return slices, order, left_out


class SlicedMatrix:
    def __init__(self, matrix: Array) -> None:
        self.matrix = matrix.astype(float, copy=False)

    @cached_property
    def _parts(self) -> tuple[list[Array], int, tuple[Array, ...]]:
        slices, order, left_out = _cut(self.matrix, MATRIX_BITS)
        return slices, order, np.divmod(np.flatnonzero(left_out), self.matrix.shape[1])

    def times(self, vector: Array, *, transposed: bool) -> Array:
        slices, order, (rows, cols) = self._parts
        matrix = self.matrix.T if transposed else self.matrix
        if transposed:
            slices, rows, cols = [part.T for part in slices], cols, rows
        bits = 53 - MATRIX_BITS - len(vector).bit_length()
        floats = approximate(vector)
        is_slow = nonzero(vector - rational(floats)) | (bits < 1)
        pieces, vector_order, left_out = _cut(np.where(is_slow, 0, floats), bits)
        is_slow |= left_out
        result = zeros(len(matrix))
        if slices and pieces:
            total, stacked = np.zeros(len(matrix), dtype=object), np.column_stack(pieces)
            for part in slices:
                partial = np.zeros(len(matrix), dtype=object)
                for column in (part @ stacked).astype(np.int64).T:
                    partial = (partial << bits) + column.astype(object)
                total = (total << MATRIX_BITS) + partial
            unit = order + vector_order - MATRIX_BITS * len(slices) - bits * len(pieces)
            result = np.full(len(matrix), power_of_two(unit), dtype=object) * total
        quick = ~is_slow[cols]
        rows, cols = rows[quick], cols[quick]
        np.add.at(result, rows, rational(matrix[rows, cols]) * vector[cols])
        if is_slow.any():
            result += (rational(matrix[:, is_slow]) * vector[is_slow]).sum(axis=1, initial=ZERO)
        return result
