"""Long arrays of rationals as integers times one power of two.

Floats, and their sums and products, are such numbers. Python's integers add and multiply several
times faster than rationals, which look for a common divisor at every step.
"""

from __future__ import annotations

from collections.abc import Callable
from dataclasses import dataclass
from itertools import repeat
from operator import index
from typing import Any

import numpy as np
from flint import fmpq

from kktlab.certify.exact.rationals import ZERO, nonzero, plus_sparse, power_of_two, zeros
from kktlab.model.numbers import Array, rational

MAX_BITS = 300  # of a numerator or a denominator; a longer one would lengthen all the others
_ORDERS = {1 << k: k + 1 for k in range(MAX_BITS)}  # the length of each denominator that fits


@dataclass(frozen=True, eq=False)
class Dyadic:
    """Exactly `counts * 2^exponent + rest`. The rationals `rest` hold what does not fit."""

    counts: Array
    exponent: int
    rest: Array | None = None

    @staticmethod
    def of(values: Array) -> Dyadic:
        """From rationals."""
        # One object often fills a long stretch, and is then read once.
        flat, is_new = values.ravel(), np.ones(values.size, dtype=bool)
        addresses = np.fromiter(map(id, flat.tolist()), np.uintp, len(flat))
        is_new[1:] = addresses[1:] != addresses[:-1]
        heads, source = flat[is_new].tolist(), np.cumsum(is_new) - 1
        tops, bottoms = (list(map(index, map(part, heads))) for part in (fmpq.numer, fmpq.denom))
        orders = np.fromiter(map(_ORDERS.get, bottoms, repeat(0)), np.int64, len(heads))
        lengths = np.fromiter(map(int.bit_length, tops), np.int64, len(heads))
        fits = (orders > 0) & (lengths <= MAX_BITS)
        longest = int(orders.max(initial=1, where=fits))
        counts = np.fromiter(tops, object, len(heads))
        counts[~fits] = 0
        counts <<= np.where(fits, longest - orders, 0).astype(object)
        rest = None if fits.all() else zeros(values.shape)
        if rest is not None:
            np.copyto(rest, values, where=~fits[source].reshape(values.shape))
        return Dyadic(counts[source].reshape(values.shape), 1 - longest, rest)

    @staticmethod
    def of_floats(values: Array) -> Dyadic:
        mantissas, orders = np.frexp(values)
        if not np.isfinite(values).all() or np.abs(orders).max(initial=0) > MAX_BITS // 2:
            return Dyadic.of(rational(values))
        least = int(orders.min(initial=0))
        counts = (mantissas * 2.0**53).astype(np.int64).astype(object)
        return Dyadic(counts << (orders - least).astype(object), least - 53)

    def rationals(self) -> Array:
        found, present = zeros(self.counts.shape), nonzero(self.counts)
        unit = np.array([power_of_two(self.exponent)], dtype=object)
        found[present] = unit * self.counts[present]
        return found if self.rest is None else plus_sparse(found, self.rest)

    def signs(self) -> Array:
        signs = np.sign(self.counts).astype(int)
        if self.rest is not None:
            slow = nonzero(self.rest)
            exact = self[slow].rationals()
            signs[slow] = np.where(exact < ZERO, -1, nonzero(exact))
        return signs

    def less(self, values: Array) -> Dyadic:
        return self + Dyadic.of(values).each_part(np.negative)

    def each_part(self, linear: Callable[[Array], Array]) -> Dyadic:
        """`linear` may move entries and add them up."""
        rest = None if self.rest is None else linear(self.rest)
        return Dyadic(linear(self.counts), self.exponent, rest)

    def __getitem__(self, place: Any) -> Dyadic:
        return self.each_part(lambda part: part[place])

    def sum_into(self, target: Array, size: int) -> Dyadic:
        """Entry `i` is added to entry `target[i]`."""
        counts, rest = np.zeros(size, dtype=object), None
        if size == 1:
            counts[0] = sum(self.counts.tolist())
        elif (np.diff(target) > 0).all():
            counts[target] = self.counts
        else:
            np.add.at(counts, target, self.counts)
        if self.rest is not None:
            rest, present = zeros(size), nonzero(self.rest)
            np.add.at(rest, target[present], self.rest[present])
        return Dyadic(counts, self.exponent, rest)

    @property
    def _is_power_of_two(self) -> bool:
        return self.rest is None and self.counts.ravel().tolist() == [1] * self.counts.size

    def total(self) -> Any:
        return self.sum_into(np.zeros(len(self.counts), dtype=np.intp), 1).rationals()[0]

    def __add__(self, other: Dyadic) -> Dyadic:
        fine, coarse = sorted((self, other), key=lambda each: each.exponent)
        shift = coarse.exponent - fine.exponent
        counts = fine.counts + (coarse.counts << shift if shift else coarse.counts)
        if self.rest is None or other.rest is None:
            return Dyadic(counts, fine.exponent, other.rest if self.rest is None else self.rest)
        return Dyadic(counts, fine.exponent, plus_sparse(self.rest, other.rest))

    def __mul__(self, other: Dyadic) -> Dyadic:
        """Entry by entry, broadcast as NumPy does."""
        for a, b in ((self, other), (other, self)):
            if b._is_power_of_two and a.rest is None:
                shape = np.broadcast_shapes(a.counts.shape, b.counts.shape)
                return Dyadic(np.broadcast_to(a.counts, shape), a.exponent + b.exponent)
        counts, rest = self.counts * other.counts, None
        has_rest = [nonzero(each.rest) for each in (self, other) if each.rest is not None]
        if has_rest:
            slow = np.broadcast_to(has_rest[0] | has_rest[-1], counts.shape)
            rest = zeros(counts.shape)
            a, b = (
                each.each_part(lambda part: np.broadcast_to(part, slow.shape)[slow])
                for each in (self, other)
            )
            counts[slow], rest[slow] = 0, a.rationals() * b.rationals()
        return Dyadic(counts, self.exponent + other.exponent, rest)
