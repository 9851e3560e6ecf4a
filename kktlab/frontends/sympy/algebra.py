"""Applying functions to linear combinations, with convexity established on the way."""

from __future__ import annotations

import math
from collections.abc import Sequence
from fractions import Fraction

import numpy as np

from kktlab.frontends.sympy.formulas import slot, tape_of
from kktlab.frontends.sympy.grouping import Grouping
from kktlab.frontends.sympy.linear import ZERO, Atom, Linear, Ranges
from kktlab.frontends.sympy.origin import Expr
from kktlab.frontends.sympy.quadratics import Products, is_quadratic, is_second_degree
from kktlab.functions import Function, Smooth


class Algebra:
    def __init__(self, variables: Sequence[Atom]) -> None:
        self.ranges = Ranges()
        self.source: Expr = None  # the expression being translated
        self.inexact: list[Expr] = []  # those that could not be held without rounding
        self._grouping = Grouping(variables, self.ranges)
        self._atoms: dict[tuple[Function | None, tuple[Linear, ...]], Atom] = {}

    def rounded(self, value: float) -> Fraction:
        """An irrational number, as its nearest float."""
        self.inexact.append(self.source)
        return Fraction(value)

    # ------------------------------------------------------------------- atoms

    def apply(self, function: Function, *args: Linear) -> Linear:
        if (function, args) not in self._atoms:
            signs = [self._monotonicity(function, args, index) for index in range(len(args))]
            shaped = tuple(map(self.shape, args, signs))
            convex = function.is_convex and not any(map(Linear.nonconvex, shaped, signs))
            self._atoms[function, args] = Atom(function, shaped, convex, self.source)
        return Linear.of(self._atoms[function, args])

    def product(self, u: Linear, v: Linear) -> Linear:
        """Of two affine factors. It becomes part of a quadratic in `shape`."""
        return Linear.of(self._atoms.setdefault((None, (u, v)), Atom(None, (u, v), False)))

    def smooth(self, template: Expr, *args: Linear) -> Linear:
        """A formula in `slot(k)` with no restriction on its domain but poles; not yet convex."""
        d = len(args)
        tape = tape_of(template, [slot(k) for k in range(d)])
        function = Smooth(False, (-math.inf,) * d, (math.inf,) * d, tape)
        atom = Atom(function, tuple(self.shape(u, 0) for u in args), False, self.source, template)
        return Linear.of(self._atoms.setdefault((function, args), atom))

    def _monotonicity(self, function: Function, args: tuple[Linear, ...], index: int) -> int:
        """1 if the function rises with this argument, -1 if it falls, and otherwise 0."""
        if args[index].is_affine:
            return 0
        low, high = np.full((1, len(args)), -np.inf), np.full((1, len(args)), np.inf)
        rises, falls = function.monotonicity(low, high)
        if not (rises | falls)[0, index] and (sign := self.ranges.sign(self.shape(args[index], 0))):
            (low if sign > 0 else high)[0, index] = 0
            rises, falls = function.monotonicity(low, high)
        # The domain `u >= 0` is a convex set only if `u` is concave.
        held = function.nonnegative(len(args))
        return 1 if rises[0, index] and (held is None or not held[index]) else -int(falls[0, index])

    # --------------------------------------------------------------- curvature

    def shape(self, linear: Linear, sign: int) -> Linear:
        """The same function with its products gathered into quadratics, and with `sign * it`
        convex if that can be shown. Sign 0 asks for no proof."""
        linear = self._gather_quadratic(linear)
        return self._grouping.regrouped(linear, sign, self.source) if sign else linear

    def _gather_quadratic(self, linear: Linear) -> Linear:
        atoms = [atom for atom in linear.terms if is_second_degree(atom)]
        crossed = {u for atom in atoms if atom.function is None for u in atom.args}
        if not crossed and len({linear.terms[a] > 0 for a in atoms if linear.terms[a]}) < 2:
            return linear
        # Expanding loses digits, so it is done only where nothing else shows the curvature.
        needed = [atom for atom in atoms if atom.args[0] in crossed]
        apart = linear.without(needed) + self._quadratic(Products.as_written(linear, needed))
        part = Linear(ZERO, {a: c for a, c in apart.terms.items() if is_quadratic(a)})
        if not (part.nonconvex(1) and part.nonconvex(-1)):
            return apart
        products, rest = Products.as_written(linear, atoms).expanded()
        whole = self._quadratic(products)
        if whole.nonconvex(1) and whole.nonconvex(-1):
            return apart
        return Linear.total([linear.without(atoms), whole, rest])

    def _quadratic(self, products: Products) -> Linear:
        if not any(products.weights.values()):
            return Linear()
        sign = products.diagonal_sign
        return self.apply(products.quadratic(sign), *products.factors) * sign
