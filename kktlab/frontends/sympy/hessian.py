"""Showing that a formula is convex on a box: its domain there is convex, and its Hessian is PSD.

Samples can only refute. What establishes is interval arithmetic, on a bisected box if need be, or
the signs of the factors of the principal minors.
"""

from __future__ import annotations

import itertools
import math
from collections.abc import Callable
from fractions import Fraction
from functools import lru_cache

import numpy as np
import sympy

from kktlab.errors import UnsupportedError
from kktlab.frontends.sympy.formulas import OPERATIONS, exact, slot, tape_of
from kktlab.frontends.sympy.linear import ONE, ZERO, Range
from kktlab.frontends.sympy.origin import Expr, nodes
from kktlab.frontends.sympy.variables import LEAVES
from kktlab.functions import is_semidefinite
from kktlab.functions.tape import differentiate, enclose
from kktlab.model.numbers import Array

SAMPLES = 24
CLEARLY_NEGATIVE = 1e-9  # of the Hessian's largest entry; beyond any rounding of a sample
MAX_BOXES = 256  # bisection that needs more at once is closing in on a zero, and will not end
MAX_BISECTIONS = 40
# Limits on the work, which keep the outcome the same on every machine, as a clock would not.
MAX_SECOND_DERIVATIVES = 5000
MAX_MINOR_ORDER = 4
MAX_FACTORED_NODES = 400
MAX_FACTORED_TERMS = 100
MAX_FACTORED_DEGREE = 40


def is_affine(expr: Expr) -> bool:
    if expr.is_Add:
        return all(map(is_affine, expr.args))
    if expr.is_Mul:
        varying = [factor for factor in expr.args if not factor.is_number]
        return len(varying) <= 1 and all(map(is_affine, varying))
    return bool(expr.is_Atom or isinstance(expr, LEAVES) or expr.is_number)


@lru_cache(maxsize=256)
def is_convex_on(expr: Expr, ranges: tuple[Range, ...]) -> bool:
    """`expr` is in the symbols `slot(k)`, which lie in `ranges[k]`."""
    expr, ranges = _in_own_units(expr, ranges)
    box = _Box(ranges)
    try:
        return not box.refutes(expr) and box.has_convex_domain(expr) and box.has_psd_hessian(expr)
    except UnsupportedError:  # a part of it has no tape
        return False


def _in_own_units(expr: Expr, ranges: tuple[Range, ...]) -> tuple[Expr, tuple[Range, ...]]:
    """Scales each symbol so that samples and bisections do not depend on the user's units: by its
    coefficient inside a function such as `exp`, or else by its bounds."""
    rates: dict[Expr, Fraction] = {}
    for node in nodes([expr]):
        if node.func in OPERATIONS and node.func is not sympy.log:
            for part, c in node.args[0].as_coefficients_dict().items():
                if part.is_Symbol and c.is_Rational:
                    rates[part] = max(rates.get(part, ZERO), abs(Fraction(c.p, c.q)))
    scaled, changes = [], {}
    for k, ends in enumerate(ranges):
        bound = max((abs(Fraction(end)) for end in ends if math.isfinite(end)), default=ZERO)
        unit = 1 / rates[slot(k)] if slot(k) in rates else bound or ONE
        scaled.append((ends[0] / unit, ends[1] / unit))
        changes[slot(k)] = exact(unit) * slot(k)
    return expr.xreplace(changes), tuple(scaled)


class _Box:
    def __init__(self, ranges: tuple[Range, ...]) -> None:
        self.ranges = ranges
        self.symbols = [slot(k) for k in range(len(ranges))]
        self.low, self.high = np.array(ranges, dtype=float).T[:, None]

    def refutes(self, expr: Expr) -> bool:
        """Whether a sample shows negative curvature, which spares the symbolic work."""
        random = np.random.default_rng(0)
        tape = tape_of(expr, self.symbols)
        for radius in np.geomspace(0.1, 10, 3):
            centre = np.clip(0, self.low, self.high)
            ends = np.maximum(self.low, centre - radius), np.minimum(self.high, centre + radius)
            shares = random.random((max(SAMPLES // len(self.symbols), 1), len(self.symbols)))
            found = differentiate(tape, ends[0] + shares * (ends[1] - ends[0]))
            H = found.hessian[np.isfinite(found.value + found.hessian.sum(axis=(1, 2)))]
            if (np.linalg.eigvalsh(H)[:, 0] < -CLEARLY_NEGATIVE * abs(H).max(axis=(1, 2))).any():
                return True
        return False

    def has_convex_domain(self, expr: Expr) -> bool:
        """A half-space is convex. Any other edge of the domain must lie outside the box."""
        for node in nodes([expr]):
            is_edge = node.is_Pow and not (node.exp.is_Integer and node.exp >= 0)
            if not (is_edge or node.func is sympy.log) or node.args[0].is_number:
                continue
            # It must not pass through zero, and under a root or logarithm must be positive.
            part, positive = node.args[0], not (is_edge and node.exp.is_Integer)
            affine = is_affine(part)
            sides = [part] if positive else [part, -part]
            if not (affine and positive) and not any(self._above(s, not affine) for s in sides):
                return False
        return True

    def has_psd_hessian(self, expr: Expr) -> bool:
        index = {symbol: k for k, symbol in enumerate(self.symbols)}
        terms = [
            (t, sorted(t.free_symbols, key=index.__getitem__)) for t in expr.as_ordered_terms()
        ]
        if sum(len(used) ** 2 for _, used in terms) > MAX_SECOND_DERIVATIVES:
            return False
        entries: dict[tuple[int, int], Expr] = {}
        for term, used in terms:
            for position, a in enumerate(used):
                first = term.diff(a)
                for b in used[position:]:
                    place = index[a], index[b]
                    entries[place] = entries.get(place, 0) + first.diff(b)
        return self._by_intervals(entries) or self._by_minors(entries)

    def _by_intervals(self, entries: dict[tuple[int, int], Expr]) -> bool:
        tapes = {place: tape_of(entry, self.symbols) for place, entry in entries.items()}
        order = len(self.symbols)

        def holds(low: Array, high: Array) -> Array:
            # The midpoint matrix, with each entry's radius charged to the diagonal.
            worst = np.zeros((len(low), order, order))
            for (i, j), tape in tapes.items():
                least, most = enclose(tape, low, high)
                if i == j:
                    worst[:, i, i] += least
                else:
                    worst[:, i, j] = worst[:, j, i] = (least + most) / 2
                    worst[:, [i, j], [i, j]] -= (most - least)[:, None] / 2
            return np.array([np.isfinite(H).all() and is_semidefinite(H) for H in worst])

        return self._everywhere(holds, list(range(order)) if order <= MAX_MINOR_ORDER else [])

    def _by_minors(self, entries: dict[tuple[int, int], Expr]) -> bool:
        order = len(self.symbols)
        if order > MAX_MINOR_ORDER or not _is_small(sympy.Tuple(*entries.values())):
            return False
        H = sympy.Matrix(order, order, lambda i, j: entries.get((min(i, j), max(i, j)), 0))
        H = H.applyfunc(sympy.factor)
        return all(
            self._is_nonnegative(H.extract(rows, rows).det(method="laplace"))
            for size in range(1, order + 1)
            for rows in map(list, itertools.combinations(range(order), size))
        )

    def _is_nonnegative(self, expr: Expr) -> bool:
        if self._above(expr, False):
            return True
        if not _is_small(expr):
            return False
        sign = 1
        for factor in sympy.Mul.make_args(sympy.factor(expr)):
            base, power = factor.as_base_exp()
            if factor.is_Pow and power.is_Integer:
                sign *= 1 if power.is_even else self._sign(base)
            else:
                sign *= self._sign(factor)
        return sign > 0

    def _sign(self, factor: Expr) -> int:
        for sign in (1, -1):
            if self._above(sign * factor, False):
                return sign
        if len(factor.free_symbols) != 1 or not factor.is_polynomial():
            return 0
        (symbol,) = factor.free_symbols
        polynomial = sympy.Poly(factor, symbol)
        if not (polynomial.domain.is_ZZ or polynomial.domain.is_QQ):
            return 0
        ends = self.ranges[self.symbols.index(symbol)]
        low, high = (exact(end) if math.isfinite(end) else None for end in ends)
        at_ends = sum(end is not None and polynomial.eval(end) == 0 for end in (low, high))
        if polynomial.count_roots(low, high) > at_ends:
            return 0
        inside = exact(float(_middle(*np.array(ends, dtype=float))))
        return int(sympy.sign(polynomial.eval(inside)))

    def _above(self, expr: Expr, strictly: bool) -> bool:
        tape = tape_of(expr, self.symbols)
        compare = np.greater if strictly else np.greater_equal
        used = [k for k, symbol in enumerate(self.symbols) if symbol in expr.free_symbols]
        return self._everywhere(lambda low, high: compare(enclose(tape, low, high)[0], 0), used)

    def _everywhere(self, holds: Callable[[Array, Array], Array], sides: list[int]) -> bool:
        """Whether `holds` on every piece of some bisection of the box along `sides`."""
        low, high = self.low, self.high
        for step in range(MAX_BISECTIONS):
            failed = ~holds(low, high)
            if not failed.any():
                return True
            if not sides or failed.sum() > MAX_BOXES:
                break
            side, count = sides[step % len(sides)], int(failed.sum())
            low, high = np.tile(low[failed], (2, 1)), np.tile(high[failed], (2, 1))
            high[:count, side] = low[count:, side] = _middle(low[:count, side], high[:count, side])
        return False


def _middle(low: Array, high: Array) -> Array:
    """A point between the two, which moves outwards geometrically if one is infinite."""
    upward, downward = np.maximum(2 * low + 1, 0), np.minimum(2 * high - 1, 0)
    bounded_above = np.where(low == -np.inf, downward, (low + high) / 2)
    return np.asarray(np.where(high == np.inf, upward, bounded_above))


def _is_small(expr: Expr) -> bool:
    """Whether sympy can factor it quickly, which takes expanding it over one denominator."""
    return sum(1 for _ in nodes([expr])) <= MAX_FACTORED_NODES and _expansion(expr)[0] < math.inf


def _expansion(expr: Expr) -> tuple[float, float, float]:
    """At most how many terms the numerator and the denominator have, and roughly their degree.
    All are infinite once one is beyond the limits."""
    parts = [_expansion(arg) for arg in expr.args]
    above, below, degree = 1.0, 1.0, float(not expr.is_number)
    if any(part[0] == math.inf for part in parts):
        above = math.inf
    elif expr.is_Add:
        below = math.prod(part[1] for part in parts)
        above = sum(part[0] * below / part[1] for part in parts)
        degree = max(part[2] for part in parts)
    elif expr.is_Mul:
        above, below = (math.prod(part[side] for part in parts) for side in (0, 1))
        degree = sum(part[2] for part in parts)
    elif expr.is_Pow and expr.exp.is_Rational:  # `u**(p/q)` is a `p`-th power of a new symbol
        times = min(-(-abs(expr.exp.p) // expr.exp.q), MAX_FACTORED_DEGREE)
        sides = [float(math.comb(math.ceil(terms) + times - 1, times)) for terms in parts[0][:2]]
        above, below = sides if expr.exp > 0 else sides[::-1]
        degree = parts[0][2] * max(abs(expr.exp.p), expr.exp.q)
    elif expr.func is sympy.exp:  # and so is `exp(p u / q)`
        rates = [term.as_coeff_Mul()[0] for term in sympy.Add.make_args(expr.args[0].expand())]
        degree = sum(abs(rate.p) for rate in rates)
    if max(above, below) > MAX_FACTORED_TERMS or degree > MAX_FACTORED_DEGREE:
        return math.inf, math.inf, math.inf
    return above, below, degree
