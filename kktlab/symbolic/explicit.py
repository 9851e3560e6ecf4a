"""Symbols with numeric sizes, written out entry by entry."""

from __future__ import annotations

import math
from collections.abc import Sequence
from dataclasses import replace
from typing import Any

import numpy as np
import sympy as sp
from sympy.matrices.expressions.matexpr import MatrixElement

from kktlab.errors import InputError, UnsupportedError
from kktlab.frontends.sympy.scalars import Scalars, assignments
from kktlab.model.numbers import Array, dense
from kktlab.symbolic.indices import at
from kktlab.symbolic.notation import ENTRIES, Applied, Expr, Limit, is_matrix, limits_of, symbols_in
from kktlab.symbolic.program import Program, Restriction, base_of, sizes_in


def number(value: Any) -> Expr:
    """Whole numbers stay exact, so that they print as people write them."""
    if isinstance(value, sp.Basic):
        return value
    value = float(value)
    return sp.Integer(value) if value.is_integer() and abs(value) < 2**53 else sp.Float(value)


class _WithData(Scalars):
    evaluate, max_inverse_order = True, math.inf

    def __init__(self, program: Program) -> None:
        super().__init__()
        self.program, self.data = program, program.data

    def scalar(self, expr: Expr) -> Expr:
        if isinstance(expr, sp.Symbol) and expr.name in self.data:
            return number(self.data[expr.name].item())
        name = getattr(base_of(expr), "name", "") if isinstance(expr, ENTRIES) else ""
        is_known = name in self.data or (name in self.program.indexed and is_matrix(base_of(expr)))
        if not (is_known and all(index.is_Integer for index in expr.args[1:])):
            return super().scalar(expr)
        if isinstance(expr, MatrixElement):
            return self.matrix(expr.parent)[int(expr.i), int(expr.j)]
        values = self.data[name]
        sides = zip(expr.indices, self.program.ranges.get(name, [(0,)] * expr.rank), strict=True)
        offsets = tuple(int(index - side[0]) for index, side in sides)
        if not all(0 <= i < n for i, n in zip(offsets, values.shape, strict=True)):
            raise InputError(f"The value of {name} has no entry {expr}.")
        return number(values[offsets])

    def _matrix(self, expr: Expr) -> Array:
        if isinstance(expr, Applied):
            raise UnsupportedError(f"{expr.args[0]} cannot be written out entry by entry.")
        name = expr.name if isinstance(expr, sp.MatrixSymbol) else ""
        if name in self.data:
            return np.array(list(map(number, dense(self.data[name]).flat)), dtype=object)
        if name in self.program.indexed:  # the formula has as a matrix what the problem indexes
            return np.array(all_entries(self.program.indexed[name], self.program), dtype=object)
        if isinstance(expr, sp.MatMul):  # sympy's own product is the quicker one for numbers
            product: Expr = math.prod(map(self.written, expr.args))
            return np.array(product.flat(), dtype=object)
        return super()._matrix(expr)

    def written(self, expr: Expr) -> Expr:
        if not is_matrix(expr):
            return self.scalar(expr)
        return sp.ImmutableMatrix(*expr.shape, list(self.matrix(expr).flat))


def explicit(expr: Expr, program: Program) -> Expr:
    """Without sums or matrix operations, and with the program's data put in."""
    return _WithData(program).written(expr)


def entries(expr: Expr, limits: Sequence[Limit], program: Program) -> list[Expr]:
    """All the numbers that an expression with free indices stands for, in C order."""
    writer, each = _WithData(program), map(expr.xreplace, assignments(limits))
    if is_matrix(expr):
        return [entry for matrix in each for entry in writer.matrix(matrix).flat]
    return list(map(writer.scalar, each))


def all_entries(symbol: Expr, program: Program) -> list[Expr]:
    limits = program.indices_of(symbol)
    return entries(at(symbol, limits), limits, program)


def compared(found: Expr, program: Program) -> list[tuple[Expr, Expr]]:
    """The two sides of a relation, entry by entry."""
    each = (entries(side, limits_of(found), program) for side in (found.lhs, found.rhs))
    return list(zip(*each, strict=True))


def written_out(program: Program) -> Program:
    """The same program with scalar variables and scalar constraints."""
    sizes = sizes_in([program.lagrangian])
    if sizes:
        raise InputError(f"The size {sizes[0]} needs a value first: use .subs({{{sizes[0]}: 3}}).")
    restrictions = []
    for each in program.restrictions:
        if each.kind not in ("inequality", "equality"):
            raise UnsupportedError(f"The cone {each.name} cannot be written out entry by entry.")
        rows = entries(each.expr, each.limits, program)
        multipliers = entries(each.multiplier, each.limits, program)
        for count, (row, multiplier) in enumerate(zip(rows, multipliers, strict=True)):
            place = list(multiplier.indices) if each.limits else [count] * (len(rows) > 1)
            restrictions.append(
                Restriction(f"{each.name}{place or ''}", each.kind, row, multiplier)
            )
    result = replace(
        program, objective=explicit(program.objective, program), restrictions=tuple(restrictions)
    )
    names = {base_of(unknown).name for unknown in program.unknowns}
    found = [s for s in symbols_in(result.lagrangian) if isinstance(s, sp.Symbol)]
    found += result.lagrangian.atoms(sp.Indexed, MatrixElement)
    unknowns = sorted((s for s in found if base_of(s).name in names), key=sp.default_sort_key)
    places: dict[str, list[Any]] = {}
    for entry in result.lagrangian.atoms(sp.Indexed):
        if not entry.base.shape:
            places.setdefault(entry.base.name, []).append(entry.indices)
    ranges = {
        name: tuple((min(axis), max(axis)) for axis in zip(*used, strict=True))
        for name, used in places.items()
    }
    return replace(result, unknowns=tuple(unknowns), ranges={**program.ranges, **ranges})
