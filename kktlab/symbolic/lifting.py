"""A program from a numeric form: its blocks of numbers become matrix symbols."""

from __future__ import annotations

import dataclasses
from collections.abc import Iterator
from typing import Any

import numpy as np
import sympy as sp
from scipy import sparse

from kktlab import functions
from kktlab.errors import UnsupportedError
from kktlab.model import Constraint, Form, Term
from kktlab.model.affine import Affine
from kktlab.model.numbers import Array, Matrix
from kktlab.symbolic.explicit import number
from kktlab.symbolic.matrices import as_scalar, entrywise, factored, times
from kktlab.symbolic.notation import Applied, Expr, is_matrix
from kktlab.symbolic.program import Names, Program, restriction
from kktlab.symbolic.relaxation import constraint_function, needed

MAX_BLOCKS = 120  # variables, constraints and function uses; past this nobody reads the formulas


def sides_of(form: Form, constraint: Constraint) -> Iterator[tuple[str, str, Array, float]]:
    """A constraint as one-sided parts: a name, a kind, the entries, and the multiplier's sign."""
    if constraint.cone is not None:
        yield constraint.name, constraint.kind, np.arange(constraint.cone.value.size), 1.0
        return
    lower, upper = form.lower[constraint.span], form.upper[constraint.span]
    parts = [
        ("equal", "equality", lower == upper, 1.0),
        ("upper", "inequality", (lower < upper) & (upper < np.inf), 1.0),
        ("lower", "inequality", (lower < upper) & (lower > -np.inf), -1.0),
    ]
    parts = [part for part in parts if part[2].any()]
    for side, kind, rows, sign in parts:
        yield constraint.name + f" ({side})" * (len(parts) > 1), kind, np.flatnonzero(rows), sign


def _stated(form: Form) -> list[Constraint]:
    """All constraints but those that only repeat the domain of a function that is shown."""
    # Rows with the same value at a generic point are the same row.
    z = np.random.default_rng(0).random(form.width)
    repeats = [np.zeros(0)]
    for term in form.terms:
        held = term.function.nonnegative(term.shape[1])
        if held is not None:
            repeats.append(-term.argument(z).reshape(term.shape)[:, held].ravel())
        if isinstance(term.function, functions.LambdaMax):
            repeats.append(z[term.out])
    is_repeat = np.isin(form.rows(z), np.concatenate(repeats))
    return [
        each
        for each in form.constraints
        if each.size and (each.source != "domain" or each.cone or not is_repeat[each.span].all())
    ]


def lift(form: Form) -> Program:
    constraints = _stated(form)
    count = len(form.variables) + len(constraints) + sum(len(t.starts) for t in form.terms)
    if count > MAX_BLOCKS:
        raise UnsupportedError(
            f"The problem has {count} variables, constraints and functions, and derive writes "
            f"formulas for at most {MAX_BLOCKS}. State it with vectors; dual_problem still works."
        )
    lifter = _Lifter(form)
    pairs = [constraint_function(form, constraint) for constraint in constraints]
    is_needed = needed(form, [form.objective, *pairs])
    for term in form.terms:
        for start, stop in zip(term.starts, (*term.starts[1:], len(term.out)), strict=True):
            if is_needed[term.out[start:stop]].any():
                lifter.add_use(term, start, stop)
    objective = lifter.expression(form.objective * (-1.0 if form.maximize else 1.0), "c", "r")
    restrictions = []
    for constraint, pair in zip(constraints, pairs, strict=True):
        for name, kind, rows, sign in sides_of(form, constraint):
            limits = (form.upper if sign > 0 else form.lower)[constraint.span]
            side = pair if constraint.cone else (pair.take(rows) - limits[rows]) * sign
            restrictions.append(restriction(name, kind, lifter.expression(side), lifter.names))
    unknowns, symmetric = tuple(lifter.unknowns), frozenset(lifter.symmetric)
    program = Program(objective, form.maximize, unknowns, data=lifter.data, symmetric=symmetric)
    return program.subject_to(restrictions)


class _Lifter:
    def __init__(self, form: Form) -> None:
        self.names = Names()
        self.data: dict[str, Any] = {}
        self.symmetric: list[Expr] = []
        self.unknowns: list[Expr] = []
        self._blocks: list[tuple[Array, Expr]] = []  # columns of z, and what they hold
        for variable in form.variables:
            name = self.names.new("log_" * variable.logarithmic + variable.name)
            size = variable.layout.size
            symbol = sp.Symbol(name, real=True) if size == 1 else sp.MatrixSymbol(name, size, 1)
            self.unknowns.append(symbol)
            self._blocks.append((variable.start + np.arange(size), symbol))

    def add_use(self, term: Term, start: int, stop: int) -> None:
        d = term.shape[1]
        u = self.expression(term.argument.take(np.arange(start * d, stop * d)))
        self._blocks.append((term.out[start:stop], self._applied(term.function, u, stop - start)))

    def _applied(self, function: functions.Function, u: Expr, count: int) -> Expr:
        t = sp.Dummy("u", real=True)
        formula = _entrywise_formula(function, t)
        if formula is not None and not is_matrix(u):
            return formula.xreplace({t: u})
        u = u if is_matrix(u) else sp.ImmutableMatrix([[u]])
        if formula is not None and count == u.rows:
            return entrywise(formula, t, u)
        if count == 1 and isinstance(function, functions.Square):
            return as_scalar(sp.MatMul(sp.Transpose(u), u))
        if count == 1 and isinstance(function, functions.Quadratic):
            P = self._matrix(function.repeated(1), "P")
            self.symmetric += P.atoms(sp.MatrixSymbol)
            return as_scalar(times(sp.Transpose(u), P, u)) / 2
        ones = sp.OneMatrix(1, u.rows)
        if count == 1 and formula is not None:
            return as_scalar(sp.MatMul(ones, entrywise(formula, t, u)))
        if count == 1 and isinstance(function, functions.LogSumExp):
            return sp.log(as_scalar(sp.MatMul(ones, entrywise(sp.exp(t), t, u))))
        values = Applied(_label(function), u, count)
        return as_scalar(values) if count == 1 else values

    def expression(self, affine: Affine, letter: str = "A", constant: str = "b") -> Expr:
        """A scalar for one row, and a column otherwise."""
        parts, used = [], affine.used
        for columns, value in self._blocks:
            if not np.isin(columns, used).any():
                continue
            block = affine.matrix(columns, dense=None)
            if not abs(block).max():
                continue
            if affine.size == 1:
                k, (column,) = factored(self._matrix(block.T, letter.lower()))
                parts.append(k * (as_scalar(times(column.T, value)) if is_matrix(value) else value))
            else:
                matrix = self._matrix(block, letter if is_matrix(value) else letter.lower())
                parts.append(times(matrix, value))
        if affine.size == 1:
            return sp.Add(*parts, number(affine.const[0]))
        if affine.const.any() or not parts:
            parts.append(self._matrix(affine.const[:, None], constant))
        return sp.MatAdd(*parts) if len(parts) > 1 else parts[0]

    def _matrix(self, values: Matrix, letter: str) -> Expr:
        """A multiple of the identity or of ones, plus or minus a known symbol, or a new one."""
        rows, cols = values.shape
        least, most = values.min(), values.max()
        if rows == cols and abs(values - sparse.eye_array(rows) * values[0, 0]).max() == 0:
            return times(number(values[0, 0]), sp.Identity(rows))
        if least == most and 1 in values.shape:
            return times(number(most), sp.OneMatrix(rows, cols))
        for name, known in self.data.items():
            for sign in (1, -1):
                if known.shape == values.shape and abs(known - sign * values).max() == 0:
                    return times(sp.S(sign), sp.MatrixSymbol(name, rows, cols))
        # Constants mostly stand on the other side, as in A x - b.
        sign = -1 if letter == "b" else 1
        name = self.names.new(
            "d" if letter == "b" and sp.Symbol("b", real=True) in self.unknowns else letter
        )
        self.data[name] = sign * values
        return times(sp.S(sign), sp.MatrixSymbol(name, rows, cols))


def _entrywise_formula(function: functions.Function, t: Expr) -> Expr | None:
    """Its formula, if that needs no constraint for its domain: it is not real outside the domain,
    and is infinitely steep at the edge, so that no minimum lies there."""
    formula = function.formula(sp, t) if function.separable else None
    if formula is None:
        return None
    has_edge = function.nonnegative(1) is not None
    if has_edge and (formula.subs(t, -1).is_real or formula.diff(t).subs(t, 0).is_finite):
        return None
    return formula.xreplace({r: number(float(r)) for r in formula.atoms(sp.Rational) if r.q > 1000})


def _label(function: functions.Function) -> str:
    settings = (getattr(function, field.name) for field in dataclasses.fields(function))
    numbers = [f"{value:g}" for value in settings if isinstance(value, float)]
    return type(function).__name__ + (f"[{','.join(numbers)}]" if numbers else "")
