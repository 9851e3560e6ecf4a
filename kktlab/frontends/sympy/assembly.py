"""A problem translated once, and written to a `Builder` in either arithmetic."""

from __future__ import annotations

from collections.abc import Sequence
from fractions import Fraction

import numpy as np
import sympy

from kktlab.errors import InputError, UnsupportedError
from kktlab.frontends.sympy.hessian import is_affine
from kktlab.frontends.sympy.linear import Atom, Linear
from kktlab.frontends.sympy.origin import Expr, Origin, nodes
from kktlab.frontends.sympy.scalars import Scalars
from kktlab.frontends.sympy.translate import Translator
from kktlab.frontends.sympy.variables import LEAVES, unknowns
from kktlab.functions import Smooth
from kktlab.model import Affine, Builder, Form
from kktlab.model.numbers import Array, rational

MAX_NAMED_NODES = 24  # a longer expression is slow to print, and no use as a name
MAX_PRINTED = 50  # names printed by sympy in one problem; the others are the function's kind


class _Stated:
    """A constraint, written out. Its sign is 1 for `<= 0` and 0 for `= 0`."""

    def __init__(self, origin: Origin, scalars: Scalars, name: str, sign: int) -> None:
        entry, negated = (origin.g if sign else origin.h)[name], origin.negated.get(name, ())
        self.name, self.sign, self.entries = name, sign, scalars.entries(entry)
        self.negated: Array | bool = entry in negated
        if negated and isinstance(entry, sympy.Tuple):
            sizes = [scalars.entries(part).size for part in entry]
            self.negated = np.repeat([part in negated for part in entry], sizes)


class Assembly:
    def __init__(self, origin: Origin) -> None:
        if origin.symbolic_sizes:
            raise UnsupportedError(
                f"The problem's sizes or indices are symbolic: {', '.join(origin.symbolic_sizes)}. "
                "kktlab.derive takes that; to solve or verify, put numbers in their place, and "
                "give a free index its range, as in sympy.Idx('i', 3)."
            )
        scalars = Scalars()
        objective = scalars.entries(origin.f).ravel()
        if len(objective) != 1:
            raise InputError("The objective has a free index. Sum over it.")
        stated = [_Stated(origin, scalars, name, 1) for name in origin.g]
        stated += [_Stated(origin, scalars, name, 0) for name in origin.h]
        leaves, held = _survey([*objective, *(e for each in stated for e in each.entries.flat)])
        self.unknowns = unknowns(leaves)
        if not self.unknowns:
            raise InputError("The problem has no variables. Write it in sympy or cvxpy symbols.")
        self.atoms = {
            leaf: Atom(source=leaf)
            for unknown in self.unknowns
            for leaf in sorted(unknown.places, key=unknown.places.__getitem__)
        }
        self.translate = Translator(self.atoms)
        self._learn_ranges(stated, held)
        self.maximize, self.convex = origin.maximize, True
        self.notes: list[str] = []
        self.objective = self._row("The objective", objective[0], -1 if origin.maximize else 1)
        self.constraints = [
            (each, [self._row(f"Constraint {each.name}", e, each.sign) for e in each.entries.flat])
            for each in stated
        ]

    def _learn_ranges(self, stated: list[_Stated], held: list[Expr]) -> None:
        translate, assume = self.translate, self.translate.rules.ranges.assume_nonnegative
        for unknown in self.unknowns:
            for leaf in unknown.places:
                for sign in unknown.signs.values():
                    assume(translate(leaf) * sign)
        for each in stated:
            translate.where = f"Constraint {each.name}"
            for entry in filter(is_affine, each.entries.flat):
                assume(-translate(entry))
                if not each.sign:
                    assume(translate(entry))
        translate.where = "The argument of a root or logarithm"
        for entry in filter(is_affine, held):
            assume(translate(entry))

    def _row(self, where: str, entry: Expr, sign: int) -> Linear:
        """`sign` times the row is to be convex, or with sign 0 the row is to be affine."""
        rules = self.translate.rules
        self.translate.where, rules.source = where, entry
        try:
            row = rules.shape(self.translate(entry), sign * self.convex)
        except OverflowError:
            raise _overflow(where) from None
        if self.convex and row.nonconvex(sign):
            self.convex = False
            wanted = {1: "convex", -1: "concave", 0: "affine"}[sign]
            self.notes.append(
                f"{where} could not be shown to be {wanted}. "
                "Bounds on the variables may help, if it is so only between them."
            )
        return row

    def expressions(self, builder: Builder, columns: Sequence[str], names: list[str]) -> Affine:
        """For a frontend that states the variables and constraints itself: the objective, and the
        first entry of each of the named constraints. `columns` names the entries of `z`."""
        writer, place = self._writer(builder), {name: at for at, name in enumerate(columns)}
        writer.columns |= {atom: place[leaf.name] for leaf, atom in self.atoms.items()}
        first = {each.name: rows[0] for each, rows in self.constraints if rows}
        builder.notes += self.notes
        return writer.affine([self.objective, *(first[name] for name in names)])

    def _writer(self, builder: Builder) -> _Writer:
        if builder.exact and (inexact := self.translate.rules.inexact):
            raise UnsupportedError(f"{inexact[0]} needs a number that cannot be held exactly.")
        if builder.exact and not self.translate.rules.ranges.is_certain():
            raise UnsupportedError("The sign of a power's base is too close to call.")
        return _Writer(builder)

    def build(self, builder: Builder) -> Form:
        writer = self._writer(builder)
        variables = []
        for unknown in self.unknowns:
            variables.append(builder.variable(unknown.name, unknown.shape, labels=unknown.labels))
            for leaf, place in unknown.places.items():
                writer.columns[self.atoms[leaf]] = int(variables[-1].cols[place])
        for each, rows in self.constraints:
            add = builder.inequality if each.sign else builder.equality
            add(each.name, writer.affine(rows), each.entries.shape, negated=each.negated)
        for unknown, variable in zip(self.unknowns, variables, strict=True):
            for name, sign in unknown.signs.items():
                side = variable * float(-sign)
                builder.inequality(name, side, unknown.shape, source="attribute", negated=sign > 0)
        builder.notes += self.notes
        objective = writer.affine([self.objective])
        return builder.finish(objective, maximize=self.maximize, convex=self.convex)


class _Writer:
    def __init__(self, builder: Builder) -> None:
        self.builder = builder
        self.columns: dict[Atom, int] = {}
        self._printed = 0

    def affine(self, linears: Sequence[Linear]) -> Affine:
        entries = [
            (row, self._column(atom), coefficient)
            for row, linear in enumerate(linears)
            for atom, coefficient in linear.terms.items()
        ]
        rows, cols = np.array([e[:2] for e in entries if e[2]], dtype=np.intp).reshape(-1, 2).T
        values = self._numbers([entry[2] for entry in entries if entry[2]])
        selects = len(rows) == len(linears) and bool((rows == np.arange(len(rows))).all())
        const = self._numbers([linear.const for linear in linears])
        return Affine(const, rows, cols, values, selects=selects)

    def _numbers(self, values: list[Fraction]) -> Array:
        if self.builder.exact:
            return rational(np.array(values, dtype=object))
        try:
            return np.array([value.numerator / value.denominator for value in values])
        except OverflowError:
            raise _overflow("The problem") from None

    def _column(self, atom: Atom) -> int:
        if atom not in self.columns:
            assert atom.function is not None, "`shape` leaves no loose product"
            name = self._name(atom)
            if self.builder.exact and isinstance(atom.function, Smooth):
                raise UnsupportedError(f"{name} is a general formula, which has no exact form.")
            if atom.domains:
                rows = -self.affine(atom.domains)
                self.builder.inequality(f"domain of {name}", rows, source="domain")
            value = self.builder.apply(atom.function, self.affine(atom.args), name=name)
            self.columns[atom] = int(value.cols[0])
        return self.columns[atom]

    def _name(self, atom: Atom) -> str:
        parts = zip(range(MAX_NAMED_NODES + 1), sympy.preorder_traversal(atom.source), strict=False)
        if self._printed < MAX_PRINTED and len(list(parts)) <= MAX_NAMED_NODES:
            self._printed += 1
            return str(sympy.sstr(atom.source, full_prec=False))
        first = min(atom.variables, key=self.columns.__getitem__, default=None)
        listed = "" if first is None else str(first.source) + ", ..." * (len(atom.variables) > 1)
        return f"{type(atom.function).__name__}({listed})"


def _overflow(where: str) -> InputError:
    return InputError(f"{where} holds a number too large for a float. Use more moderate units.")


def _survey(roots: list[Expr]) -> tuple[list[Expr], list[Expr]]:
    """The variables, and the arguments of logarithms and roots."""
    leaves, held = [], []
    for node in nodes(roots, LEAVES):
        if isinstance(node, LEAVES):
            leaves.append(node)
        elif node.func is sympy.log or (node.is_Pow and node.exp.is_Number and node.exp % 1):
            held.append(node.args[0])
    return list(dict.fromkeys(leaves)), list(dict.fromkeys(held))
