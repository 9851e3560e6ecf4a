"""Atoms restated over a new variable for each affine combination in their arguments.

A function that is convex in those, taken as independent, is convex in the user's variables. So
`(x + 2y)^2 + sin(x + 2y - 1)` needs only the second derivative of `t^2 + sin(t - 1)`.
"""

from __future__ import annotations

import math
from collections.abc import Sequence
from dataclasses import replace
from fractions import Fraction

from kktlab.frontends.sympy.linear import ONE, ZERO, Atom, Linear, Ranges


class Directions:
    def __init__(self, variables: Sequence[Atom], ranges: Ranges) -> None:
        self.order = {atom: place for place, atom in enumerate(variables)}  # the new ones last
        self._ranges = ranges
        self._variables: dict[Linear, Atom] = {}
        self._meanings: dict[Atom, Linear] = {}
        self._restated: dict[Atom, Atom] = {}

    def restated(self, atom: Atom) -> Atom:
        """The atom itself, if no argument inside it combines variables."""
        if atom not in self._restated:
            args = tuple(map(self._argument, atom.args))
            self._restated[atom] = atom if args == atom.args else replace(atom, args=args)
        return self._restated[atom]

    def meaning(self, variable: Atom) -> Linear:
        """In the user's variables."""
        return self._meanings.get(variable, Linear.of(variable))

    def _argument(self, linear: Linear) -> Linear:
        terms = {self.restated(atom) if atom.args else atom: c for atom, c in linear.terms.items()}
        affine = {atom: c for atom, c in terms.items() if c and not atom.args}
        if len(affine) < 2:
            return Linear(linear.const, terms)
        lead = affine[min(affine, key=self.order.__getitem__)]
        variable = self._variable(Linear(ZERO, affine) * (1 / lead))
        return Linear(linear.const, terms | {variable: lead}).without(affine)

    def _variable(self, direction: Linear) -> Atom:
        if direction not in self._variables:
            variable = self._variables[direction] = Atom()
            self._meanings[variable], self.order[variable] = direction, len(self.order)
            for sign, end in zip((1, -1), self._ranges.of(direction), strict=True):
                if abs(end) != math.inf:
                    self._ranges.assume_nonnegative(Linear(-Fraction(end), {variable: ONE}) * sign)
        return self._variables[direction]
