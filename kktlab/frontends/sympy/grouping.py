"""Where the composition rules fail: sums of atoms that their Hessian shows to be convex."""

from __future__ import annotations

import math
from collections.abc import Iterator, Sequence
from dataclasses import replace
from fractions import Fraction

import numpy as np
import sympy

from kktlab.frontends.sympy.formulas import exact, formula, has_formula, slot, tape_of
from kktlab.frontends.sympy.hessian import is_convex_on
from kktlab.frontends.sympy.linear import ONE, ZERO, Atom, Linear, Range, Ranges
from kktlab.frontends.sympy.origin import Expr
from kktlab.frontends.sympy.quadratics import is_quadratic
from kktlab.frontends.sympy.units import natural_units
from kktlab.functions import Power, Quadratic, Smooth, Square

MAX_HESSIAN_ORDER = 500  # the Hessian of a sum that is convex only as a whole is held densely
_Part = dict[Atom, Atom]  # atoms to be proved convex together, and how each is stated for that


class Directions:
    """Atoms restated over a new variable for each affine combination in their arguments.

    A function that is convex in those, taken as independent, is convex in the user's variables. So
    `(x + 2y)^2 + sin(x + 2y - 1)` needs only the second derivative of `t^2 + sin(t - 1)`.
    """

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


class Grouping:
    def __init__(self, variables: Sequence[Atom], ranges: Ranges) -> None:
        self.ranges, self._directions = ranges, Directions(variables, ranges)

    def regrouped(self, linear: Linear, sign: int, source: Expr) -> Linear:
        """The same function, with `sign * it` convex if that can be shown. `source` names it."""
        nonconvex = linear.nonconvex(sign)
        if not nonconvex or not all(map(has_formula, nonconvex)):
            return linear
        replaced: list[Atom] = []
        proved: list[Linear] = []
        for group in _connected([a for a in linear.terms if a.args and has_formula(a)], nonconvex):
            for split in self._attempts(group, set(nonconvex)):
                pieces = self._all_convex(linear * sign, split, source)
                if pieces is not None:
                    replaced += [atom for atoms in split for atom in atoms]
                    proved += pieces
                    break
            else:
                return linear
        return linear.without(replaced) + Linear.total(proved) * sign

    def _attempts(self, group: list[Atom], nonconvex: set[Atom]) -> Iterator[list[_Part]]:
        """The splits in the user's variables, and then in the combinations that occur."""
        for split in _splits(group, nonconvex):
            yield [dict(zip(atoms, atoms, strict=True)) for atoms in split]
        own = {self._directions.restated(atom): atom for atom in group}
        if list(own) != group:
            for split in _splits(list(own), {new for new in own if own[new] in nonconvex}):
                yield [{own[new]: new for new in atoms} for atoms in split]

    def _all_convex(self, linear: Linear, split: list[_Part], source: Expr) -> list[Linear] | None:
        """Each part of `split` as one smooth convex function, if each can be shown to be one."""
        pieces = []
        for part in split:
            atoms = list(part)
            used = frozenset().union(*(atom.variables for atom in part.values()))
            if len(used) > MAX_HESSIAN_ORDER or all(map(is_quadratic, atoms)):
                return None
            in_order = sorted(used, key=self._directions.order.__getitem__)
            symbols = {variable: slot(k) for k, variable in enumerate(in_order)}
            # With its weight taken out, each use of one formula is proved and evaluated together.
            weight = next((abs(linear.terms[atom]) for atom in atoms if linear.terms[atom]), ONE)
            total = Linear(ZERO, {part[atom]: linear.terms[atom] / weight for atom in atoms})
            template = formula(total, symbols, self.ranges.sign)
            box = tuple(map(self.ranges.of_atom, symbols))
            if template.has(sympy.nan, sympy.zoo) or not is_convex_on(template, box):
                return None
            domains = [u for u in dict.fromkeys(_domains(atoms)) if self._can_bind(u)]
            if any(u.nonconvex(-1) for u in domains):
                return None
            whole = self._convex_atom(list(part.values()), in_order, template, box)
            named = atoms[0].source if len(atoms) == 1 else source
            whole = replace(whole, source=named, domains=tuple(domains))
            pieces.append(Linear(ZERO, {whole: weight}))
        return pieces

    def _can_bind(self, domain: Linear) -> bool:
        # The range of an affine one proves nothing: it may have come from this very domain.
        return bool(domain.terms) and (domain.is_affine or not self.ranges.of(domain)[0] >= 0)

    def _convex_atom(
        self, atoms: list[Atom], variables: list[Atom], template: Expr, box: tuple[Range, ...]
    ) -> Atom:
        """What stands for `atoms`, whose sum `template` has been shown to be convex on `box`."""
        slots, ends = list(map(slot, range(len(variables)))), np.array(box, dtype=float).T
        units = natural_units(atoms, variables, template, ends)
        template = template.xreplace({s: exact(u) * s for s, u in zip(slots, units, strict=True)})
        low, high = (ends / np.array(units, dtype=float)).tolist()
        function = Smooth(True, tuple(low), tuple(high), tape_of(template, slots))
        meanings = map(self._directions.meaning, variables)
        args = tuple(u * (1 / unit) for u, unit in zip(meanings, units, strict=True))
        return Atom(function, args, template=template)


def _domains(atoms: Sequence[Atom]) -> Iterator[Linear]:
    """All that these atoms, and those inside them, need to be at least zero."""
    for atom in atoms:
        yield from atom.domains
        held = atom.function.nonnegative(len(atom.args)) if atom.function else None
        for index, arg in enumerate(atom.args):
            if held is not None and held[index]:
                yield arg
            yield from _domains(list(arg.terms))


def _connected(atoms: list[Atom], seeds: list[Atom]) -> Iterator[list[Atom]]:
    """The groups of atoms that shared variables link to a seed, each in the order of `atoms`."""
    users: dict[Atom, list[Atom]] = {}
    for atom in atoms:
        for variable in atom.variables:
            users.setdefault(variable, []).append(atom)
    unseen = {atom: place for place, atom in enumerate(atoms)}
    for seed in seeds:
        group, stack = {}, [seed]
        while stack:
            atom = stack.pop()
            if atom in unseen:
                group[unseen.pop(atom)] = atom
                stack += [user for variable in atom.variables for user in users.pop(variable, ())]
        if group:
            yield [group[place] for place in sorted(group)]


def _splits(group: list[Atom], nonconvex: set[Atom]) -> Iterator[list[list[Atom]]]:
    """Ways to cover the nonconvex atoms with convex sums; the smallest sums come first."""
    own = [atom for atom in group if atom in nonconvex]
    yield [[atom] for atom in own]
    local = [a for a in group if a in nonconvex or len(a.variables) == 1]
    plain = [
        a for a in group if a in nonconvex or isinstance(a.function, Square | Quadratic | Power)
    ]
    for atoms in [*(part for part in (local, plain) if len(part) < len(group)), group]:
        yield list(_connected(atoms, own))
