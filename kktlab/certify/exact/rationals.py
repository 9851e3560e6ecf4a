"""Object arrays of `flint.fmpq`, and their way back to floats."""

from __future__ import annotations

from collections.abc import Iterator
from functools import reduce
from itertools import zip_longest
from typing import Any

import numpy as np
from flint import fmpq

from kktlab.functions import Function
from kktlab.model import Dual, Form
from kktlab.model.numbers import Array, is_exact

ZERO, ONE = fmpq(0), fmpq(1)
LONG = 2000  # bits, from which a greatest common divisor costs far more than a product
SAMPLE = 200  # entries, which hold nearly every factor of the others' denominators


def zeros(shape: int | tuple[int, ...]) -> Array:
    return np.full(shape, ZERO, dtype=object)


def nonzero(values: Array) -> Array:
    return values.astype(bool)


def plus_sparse(values: Array, few: Array) -> Array:
    """The sum, which is quick where `few` is zero."""
    total, present = values.copy(), nonzero(few)
    total[present] += few[present]
    return total


def dot(a: Array, b: Array) -> Any:
    both = nonzero(a) & nonzero(b)
    return sum((a[both] * b[both]).tolist(), ZERO)


def shared_denominator(values: Array) -> Any:
    """A long denominator that a sample of the entries share, as those of a vertex do; or 1.

    Any number would be right. Sums of entries times this one need no long greatest divisors.
    """
    sample = [value.q for value in values[:: 1 + len(values) // SAMPLE]]
    longest = max((q.bit_length() for q in sample), default=0)
    if longest < LONG:
        return ONE
    shared = reduce(lambda a, b: a.lcm(b), sample)
    return fmpq(shared) if shared.bit_length() < 2 * longest else ONE


def power_of_two(exponent: int) -> Any:
    return fmpq(2) ** int(exponent)


def binary_order(value: Any) -> int:
    """An `e` with `2^(e - 1) < |value| < 2^(e + 1)`."""
    return int(value.p.bit_length() - value.q.bit_length())


def nearest(values: Array) -> Array:
    """The nearest floats, which Python's division of integers guarantees."""
    found, present = np.zeros(values.shape), nonzero(values)
    found[present] = [int(value.p) / int(value.q) for value in values[present]]
    return found


def approximate(values: Array) -> Array:
    """Floats within an ulp or so. Nothing rigorous rests on these."""
    return values.astype(float) if is_exact(values) else values


def rounded_dual(dual: Dual) -> Dual:
    return Dual(approximate(dual.rows), tuple(map(approximate, dual.slopes)))


def rounded_form(form: Form) -> Form:
    """An exact form in floats."""
    return form.with_numbers(approximate)


def has_same_numbers(a: Form, b: Form) -> bool:
    """Whether two forms in floats hold the same arrays, in the same order."""

    def parts(form: Form) -> Iterator[Any]:
        yield from (form.lower, form.upper)
        for rows in (form.objective, *form.maps):
            yield from (rows.const, rows.rows, rows.cols, rows.vals)
            for block in rows.blocks:
                yield from (block.matrix, block.rows, block.cols, block.scale)
        yield from (term.function for term in form.terms)

    def is_same(x: Any, y: Any) -> bool:
        if isinstance(x, np.ndarray) and isinstance(y, np.ndarray):
            return x is y or np.array_equal(x, y)
        return x is y or (isinstance(x, Function) and x == y)

    return all(is_same(x, y) for x, y in zip_longest(parts(a), parts(b)))
