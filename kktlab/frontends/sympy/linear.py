"""Exact linear combinations of variables and function values, and what is known about them."""

from __future__ import annotations

import math
from collections.abc import Iterable
from dataclasses import dataclass, field
from fractions import Fraction

import numpy as np
from propcache import cached_property

from kktlab.frontends.sympy.origin import Expr
from kktlab.functions import Function, Quadratic
from kktlab.model.numbers import TINY

ZERO, ONE = Fraction(0), Fraction(1)
Range = tuple[Fraction | float, Fraction | float]
MARGIN = 1e-9  # far more than a function's value or argument is rounded by, as a share of itself
EXACT_ENDS = -math.inf, -1.0, 0.0, 1.0, math.inf  # no function of these is rounded to another


@dataclass(frozen=True, eq=False)
class Atom:
    """A variable (no `args`), a product of two affine `args` (no `function`), or a function value.

    Equal atoms are one object.
    """

    function: Function | None = None
    args: tuple[Linear, ...] = ()
    convex: bool = True  # as a function of the variables, by the composition rules
    source: Expr = None  # the user's expression, which names it
    template: Expr = None  # the formula of a `Smooth` function
    domains: tuple[Linear, ...] = ()  # what that needs to be at least zero

    @cached_property
    def variables(self) -> frozenset[Atom]:
        inner = (atom.variables for arg in self.args for atom in arg.terms)
        return frozenset().union(*inner) if self.args else frozenset([self])


@dataclass(frozen=True)
class Linear:
    """`const + sum(coefficient * atom)`. A term that cancels stays, since its domain counts."""

    const: Fraction = ZERO
    terms: dict[Atom, Fraction] = field(default_factory=dict)

    def __hash__(self) -> int:
        return self._hash

    @cached_property
    def _hash(self) -> int:
        return hash((self.const, frozenset((a, c.numerator) for a, c in self.terms.items())))

    @staticmethod
    def of(atom: Atom) -> Linear:
        return Linear(ZERO, {atom: ONE})

    @staticmethod
    def total(parts: Iterable[Linear]) -> Linear:
        const = ZERO
        terms: dict[Atom, Fraction] = {}
        for part in parts:
            if part.const:
                const += part.const
            for atom, coefficient in part.terms.items():
                terms[atom] = terms[atom] + coefficient if atom in terms else coefficient
        return Linear(const, terms)

    def __add__(self, other: Linear) -> Linear:
        return Linear.total([self, other])

    def __mul__(self, factor: Fraction | int) -> Linear:
        if factor == 1:
            return self
        factor = Fraction(factor) if isinstance(factor, int) else factor
        terms = {atom: factor if c is ONE else c * factor for atom, c in self.terms.items()}
        return Linear(self.const and self.const * factor, terms)

    def __neg__(self) -> Linear:
        return self * -1

    @cached_property
    def is_affine(self) -> bool:
        return not any(atom.args for atom in self.terms)

    def nonconvex(self, sign: int) -> list[Atom]:
        """The atoms that keep `sign * self` from being convex; with sign 0, from being affine."""
        return [
            atom
            for atom, c in self.terms.items()
            if atom.args and c and not (atom.convex and sign * c > 0)
        ]

    def without(self, atoms: Iterable[Atom]) -> Linear:
        dropped = set(atoms)
        return Linear(self.const, {a: c for a, c in self.terms.items() if a not in dropped})

    def slope_against(self, other: Linear) -> Fraction | None:
        """`k`, if this is a constant plus `k * other`, and `k` is not zero."""
        lead = next((atom for atom, c in other.terms.items() if c), None)
        if lead is None or self.terms.keys() != other.terms.keys():
            return None
        k = self.terms[lead] / other.terms[lead]
        return k if k and all(c == k * other.terms[a] for a, c in self.terms.items()) else None


class Ranges:
    """Bounds that hold on the feasible set, from the affine constraints and domains."""

    def __init__(self) -> None:
        self._facts: dict[frozenset[Atom], list[Linear]] = {}
        self._atoms: dict[Atom, Range] = {}
        self._signs: dict[Linear, int] = {}

    def assume_nonnegative(self, affine: Linear) -> None:
        self._facts.setdefault(frozenset(affine.terms), []).append(affine)

    def sign(self, linear: Linear) -> int:
        """1 if it is never negative, -1 if it is never positive, and otherwise 0."""
        low, high = self.of(linear)
        sign = 1 if low >= 0 else -1 if high <= 0 else 0
        if sign:
            self._signs[linear] = sign
        return sign

    def is_certain(self) -> bool:
        """Whether each sign given so far holds however the functions' values were rounded."""
        outer = _OuterRanges()
        outer._facts = self._facts
        return all(outer.of(linear * sign)[0] >= 0 for linear, sign in self._signs.items())

    def of(self, linear: Linear) -> Range:
        low: Fraction | float = linear.const
        high = low
        for atom, c in linear.terms.items():
            if c:
                ends = [_times(c, end) for end in self.of_atom(atom)]
                low, high = low + min(ends), high + max(ends)
        stated = self._stated(linear)
        return max(stated[0], low), min(stated[1], high)  # in this order a NaN loses

    def of_atom(self, atom: Atom) -> Range:
        if atom not in self._atoms:
            self._atoms[atom] = self._value(atom) if atom.args else self._stated(Linear.of(atom))
        return self._atoms[atom]

    def _stated(self, linear: Linear) -> Range:
        floors: list[Fraction | float] = [-math.inf]
        ceilings: list[Fraction | float] = [math.inf]
        for fact in self._facts.get(frozenset(linear.terms), ()):
            if k := linear.slope_against(fact):
                (floors if k > 0 else ceilings).append(linear.const - k * fact.const)
        return max(floors), min(ceilings)

    def _value(self, atom: Atom) -> Range:
        if atom.function is None:
            sign = self.sign(atom.args[0]) * self.sign(atom.args[1])
            return 0.0 if sign > 0 else -math.inf, 0.0 if sign < 0 else math.inf
        if isinstance(atom.function, Quadratic):
            return 0.0 if atom.function.is_convex else -math.inf, math.inf
        return self._over(atom.function, [self.of(arg) for arg in atom.args])

    def _over(self, function: Function, ranges: list[Range]) -> Range:
        box = np.array(ranges, dtype=float).T
        low, high = function.enclose(box[:1], box[1:])
        return float(np.fmax(low[0], -np.inf)), float(np.fmin(high[0], np.inf))


class _OuterRanges(Ranges):
    """Rounded outward, for proofs."""

    def _over(self, function: Function, ranges: list[Range]) -> Range:
        inner = super()._over
        lows, highs = zip(
            *(out(inner(function, list(map(out, ranges)))) for out in (_widened, _to_exact_ends)),
            strict=True,
        )
        return max(lows), min(highs)


def _times(c: Fraction, end: Fraction | float) -> Fraction | float:
    return (end if c > 0 else -end) if abs(end) == math.inf else c * Fraction(end)


def _widened(ends: Range) -> Range:
    low, high = (float(np.clip(float(end), -1 / TINY, 1 / TINY)) for end in ends)
    return (
        low - MARGIN * abs(low) - TINY if low > -1 / TINY else -math.inf,
        high + MARGIN * abs(high) + TINY if high < 1 / TINY else math.inf,
    )


def _to_exact_ends(ends: Range) -> Range:
    return max(m for m in EXACT_ENDS if m <= ends[0]), min(m for m in EXACT_ENDS if m >= ends[1])
