"""Exact products of a float matrix and a rational vector, at the speed of BLAS.

Matrix and vector are cut into slices of small integers. Every partial sum in the product of two
slices is an integer below 2^53, so no order of summation rounds (Ozaki, Ogita, Oishi and Rump).
"""

from __future__ import annotations

from dataclasses import replace
from functools import reduce

import numpy as np
from propcache import cached_property

from kktlab.certify.exact.dyadic import Dyadic
from kktlab.certify.exact.rationals import ZERO, nonzero
from kktlab.model.numbers import Array, rational

MATRIX_BITS = 26  # three slices then hold doubles whose sizes differ by up to 2^25
MAX_BITS = 160  # in all slices together; the few entries that reach further go one at a time
CHUNK = 1 << 14  # entries that are cut at a time, so that they stay in cache
WORD = 52  # bits; the 7 * 104 products that can reach one word add up to less than 2^63
SAFE_ORDER = 400  # binary; scaling by a power of two within this range cannot underflow


def _cut(values: Array, bits: int) -> tuple[list[Array], int, Array]:
    """Integer slices `S`, an order `e` and a mask of the entries that they leave out.

    Every other entry is `sum(S[k] * 2^(e - bits * (k + 1)))`.
    """
    order = int(np.frexp(max(values.max(initial=0), -values.min(initial=0)))[1])
    if abs(order) > SAFE_ORDER:
        return [], 0, values != 0
    slices: list[Array] = []
    left_out, step = np.zeros(values.shape, dtype=bool), 1 + CHUNK * len(values) // values.size
    for span in (slice(start, start + step) for start in range(0, len(values), step)):
        sizes = np.abs(values[span])
        rest, least = values[span] * 2.0 ** (bits - order), 2.0 ** (order + 53 - MAX_BITS)
        if sizes.min() < least:
            left_out[span] = (sizes < least) & (sizes > 0)
            rest[left_out[span]] = 0
        depth = 0
        while rest.flat[0] or rest.any():
            if depth == len(slices):
                slices.append(np.zeros(values.shape))
            rest -= np.trunc(rest, out=slices[depth][span])
            rest *= 2.0**bits
            depth += 1
    return slices, order, left_out


class SlicedMatrix:
    def __init__(self, matrix: Array) -> None:
        self.matrix = matrix.astype(float, copy=False)

    @cached_property
    def _parts(self) -> tuple[list[Array], int, tuple[Array, ...]]:
        slices, order, left_out = _cut(self.matrix, MATRIX_BITS)
        return slices, order, np.divmod(np.flatnonzero(left_out), self.matrix.shape[1])

    def times(self, vector: Dyadic, *, transposed: bool) -> Dyadic:
        slices, order, (rows, cols) = self._parts
        matrix = self.matrix.T if transposed else self.matrix
        if transposed:
            slices, rows, cols = [part.T for part in slices], cols, rows
        bits = 53 - MATRIX_BITS - len(vector.counts).bit_length()
        if vector.rest is not None:  # a product of two fractions may well be a float
            vector = replace(vector, rest=None) + Dyadic.of(vector.rest)
        floats = vector.counts.astype(float)
        is_slow = (floats.astype(object) != vector.counts) | (bits < 1)  # Python compares exactly
        if vector.rest is not None:
            is_slow |= nonzero(vector.rest)
        pieces, vector_order, left_out = _cut(np.where(is_slow, 0, floats), bits)
        is_slow |= left_out
        result = Dyadic(np.zeros(len(matrix), dtype=object), 0)
        if slices and pieces:
            stacked = np.stack(pieces[::-1])
            products = [
                (MATRIX_BITS * k + bits * j, row)
                for k, part in enumerate(reversed(slices))
                for j, row in enumerate((stacked @ part.T).astype(np.int64))
            ]
            unit = order + vector_order - MATRIX_BITS * len(slices) - bits * len(pieces)
            result = Dyadic(_shifted_sum(products), unit + vector.exponent)
        rows, cols = rows[~is_slow[cols]], cols[~is_slow[cols]]
        if len(rows):
            lone = Dyadic.of(rational(matrix[rows, cols])) * vector[cols]
            result += lone.sum_into(rows, len(matrix))
        if is_slow.any():
            terms = rational(matrix[:, is_slow]) * vector[is_slow].rationals()
            result += Dyadic.of(terms.sum(axis=1, initial=ZERO))
        return result


def _shifted_sum(terms: list[tuple[int, Array]]) -> Array:
    """`sum(integers << shift)` as Python's integers, gathered first in a few machine words."""
    words = np.zeros((max(shift for shift, _ in terms) // WORD + 2, len(terms[0][1])), np.int64)
    for shift, integers in terms:
        word, within = divmod(shift, WORD)
        words[word] += (integers & ((1 << (WORD - within)) - 1)) << within
        words[word + 1] += integers >> (WORD - within)
    return np.asarray(reduce(lambda high, low: (high << WORD) + low, words[::-1].astype(object)))
