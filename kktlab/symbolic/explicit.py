"""Symbols with numeric sizes, written out entry by entry."""

from __future__ import annotations

import math
import operator
from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import replace
from functools import reduce
from itertools import product
from typing import Any

import sympy as sp
from sympy.matrices.expressions.applyfunc import ElementwiseApplyFunction
from sympy.matrices.expressions.matexpr import MatrixElement

from kktlab.errors import InputError, UnsupportedError
from kktlab.frontends.sympy.scalars import require_few, terms_in
from kktlab.model.numbers import dense
from kktlab.symbolic.indices import at
from kktlab.symbolic.notation import Applied, Expr, Limit, is_matrix, limits_of, symbols_in
from kktlab.symbolic.program import Program, Restriction, base_of, sizes_in

_OPERATIONS: dict[Any, Callable[..., Expr]] = {
    sp.MatAdd: lambda *parts: reduce(operator.add, parts),
    sp.MatMul: lambda *parts: reduce(operator.mul, parts),
    sp.HadamardProduct: lambda *parts: reduce(sp.matrix_multiply_elementwise, parts),
    sp.Transpose: lambda matrix: matrix.T,
    sp.DiagMatrix: lambda vector: sp.Matrix.diag([sp.Matrix([entry]) for entry in vector]),
    sp.MatPow: operator.pow,
    sp.Trace: lambda matrix: matrix.trace(),
    sp.Determinant: lambda matrix: matrix.det(),
    MatrixElement: lambda matrix, i, j: matrix[i, j],
}


def number(value: Any) -> Expr:
    """Whole numbers stay exact, so that they print as people write them."""
    if isinstance(value, sp.Basic):
        return value
    value = float(value)
    return sp.Integer(value) if value.is_integer() and abs(value) < 2**53 else sp.Float(value)


def assignments(limits: Sequence[Limit]) -> Iterator[dict[Expr, Expr]]:
    require_few(math.prod(int(last - first) + 1 for _, first, last in limits))
    for values in product(*(range(int(first), int(last) + 1) for _, first, last in limits)):
        yield {limit[0]: sp.Integer(value) for limit, value in zip(limits, values, strict=True)}


def explicit(expr: Expr, program: Program) -> Expr:
    """Without sums or matrix operations, and with the program's data put in."""
    data, matrices = program.data, {}

    def walk(node: Expr, indices: Mapping[Expr, Expr]) -> Expr:
        if node in indices:
            return indices[node]
        if isinstance(node, sp.Symbol):
            return number(data[node.name].item()) if node.name in data else node
        if isinstance(node, sp.Sum):
            require_few(terms_in(node))
            *inner, outer = node.limits
            body = sp.Sum(node.function, *inner) if inner else node.function
            each = assignments([outer.xreplace(indices)])
            return sp.Add(*(walk(body, {**indices, **values}) for values in each))
        if isinstance(node, sp.Indexed):
            place, name = [walk(index, indices) for index in node.indices], node.base.name
            if name not in data:
                return node.base[tuple(place)]
            starts = [side[0] for side in program.ranges.get(name, [(0,)] * len(place))]
            offsets = tuple(int(i - start) for i, start in zip(place, starts, strict=True))
            if not all(0 <= i < n for i, n in zip(offsets, data[name].shape, strict=True)):
                raise InputError(f"The value of {name} has no entry {node.base[tuple(place)]}.")
            return number(data[name][offsets])
        if isinstance(node, sp.MatrixSymbol):
            require_few(node.rows * node.cols)
        if isinstance(node, sp.MatrixSymbol) and node.name in data:
            if node not in matrices:
                values: Any = data[node.name]
                values = dense(values)
                matrices[node] = sp.ImmutableMatrix(*node.shape, list(map(number, values.flat)))
            return matrices[node]
        if isinstance(node, sp.MatrixSymbol) and node.name in program.indexed:
            # The formula writes as a matrix what the problem has with indices.
            base = program.indexed[node.name]
            limits = program.indices_of(base)
            return sp.ImmutableMatrix(*node.shape, entries(at(base, limits), limits, program))
        if isinstance(node, sp.MatrixBase):
            return sp.ImmutableMatrix(node.applyfunc(lambda entry: walk(entry, indices)))
        if isinstance(node, ElementwiseApplyFunction):
            return walk(node.expr, indices).applyfunc(node.function)
        if isinstance(node, Applied):
            raise UnsupportedError(f"{node.args[0]} cannot be written out entry by entry.")
        for kind, operation in _OPERATIONS.items():
            if isinstance(node, kind):
                return operation(*(walk(arg, indices) for arg in node.args))
        if is_matrix(node):
            return node.as_explicit()
        return node.func(*(walk(arg, indices) for arg in node.args)) if node.args else node

    return walk(expr, {})


def entries(expr: Expr, limits: Sequence[Limit], program: Program) -> list[Expr]:
    """All the numbers that an expression with free indices stands for, in C order."""
    each = (explicit(expr.xreplace(indices), program) for indices in assignments(limits))
    return [entry for found in each for entry in (found if is_matrix(found) else [found])]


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
