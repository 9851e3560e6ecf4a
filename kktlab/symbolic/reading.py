"""A program from the user's own sympy expressions."""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from dataclasses import replace
from typing import Any

import numpy as np
import sympy as sp

from kktlab.errors import InputError, UnsupportedError
from kktlab.frontends.sympy.variables import declared_signs
from kktlab.model.numbers import Array
from kktlab.symbolic.explicit import written_out
from kktlab.symbolic.indices import at, sides, subscripts
from kktlab.symbolic.matrices import as_scalar, entrywise
from kktlab.symbolic.notation import ENTRIES, Expr, Limit, is_matrix, symbols_in
from kktlab.symbolic.program import (
    Names,
    Program,
    Ranges,
    Restriction,
    base_of,
    bound_entries,
    own_range,
    ranges_in,
    restriction,
    sizes_in,
)

MAX_DEPTH = 60  # sympy's calculus and printers recurse several calls deep for each level


def read(origin: Any, variables: Any, parameters: Any, symmetric: Any) -> Program:
    stated = [("inequality", *item) for item in origin.g.items()]
    stated += [("equality", *item) for item in origin.h.items()]
    stated = [(*head, _as_column(expr)) for *head, expr in stated]
    expressions = [origin.f, *(expr for _, _, expr in stated)]
    _require_shallow(expressions)
    everything = sp.Tuple(*expressions)
    indices = {i for e in everything.atoms(*ENTRIES) for s in subscripts(e) for i in s.free_symbols}
    sizes = sizes_in(expressions)
    found = [s for s in symbols_in(everything) if s not in indices and s not in sizes]
    found.sort(key=str)
    unknowns = _unknowns(found, variables, parameters, sizes)
    names = Names(str(s) for s in (*found, *indices, *sizes))
    data: dict[str, Array] = {}
    ranges = ranges_in(everything)

    restrictions = []
    for kind, name, expr in stated:
        expr = _prepared(expr, names, data)
        limits = _free_indices(name, expr, everything, ranges, sizes)
        restrictions.append(restriction(name, kind, _as_number(expr), names, limits))
    objective = _as_number(_prepared(origin.f, names, data))
    declared = frozenset(_chosen(found, symmetric, "symmetric"))
    program = Program(objective, origin.maximize, tuple(unknowns), (), {}, ranges, data, declared)
    program = program.subject_to(restrictions)
    program = program.subject_to(list(_declared_signs(program, names)))
    irregular = next(_irregular_parts(program), None)
    if irregular is None:
        return program
    if sizes:
        raise UnsupportedError(
            f"With symbolic sizes, derive needs each variable's indices to run over its whole "
            f"range, and {irregular} does not. Use a matrix in its place, or give numeric sizes."
        )
    return written_out(program)


def _require_shallow(level: Sequence[Expr]) -> None:
    for _ in range(MAX_DEPTH):
        level = list({id(arg): arg for node in level for arg in node.args}.values())
    if level:
        raise UnsupportedError(
            f"An expression is nested over {MAX_DEPTH} levels deep, which is derive's limit. "
            "Name a part of it with a new variable."
        )


def _as_column(expr: Expr) -> Expr:
    return sp.ImmutableMatrix(len(expr), 1, list(expr)) if isinstance(expr, sp.Tuple) else expr


def _as_number(expr: Expr) -> Expr:
    return as_scalar(expr) if is_matrix(expr) and expr.shape == (1, 1) else expr


def _chosen(found: Sequence[Expr], given: Any, role: str) -> list[Expr]:
    by_name = {symbol.name: symbol for symbol in found}
    listed = given if isinstance(given, list | tuple | set | sp.MatrixBase) else [given]
    chosen = []
    for each in listed if given is not None else ():
        if str(base_of(each)) not in by_name:
            raise InputError(
                f"{each} is listed in {role}, but the problem's symbols are {', '.join(by_name)}."
            )
        chosen.append(by_name[str(base_of(each))])
    return list(dict.fromkeys(chosen))


def _unknowns(found: list[Expr], variables: Any, parameters: Any, sizes: list[Expr]) -> list[Expr]:
    if variables is not None and parameters is not None:
        raise InputError(
            "Give variables or parameters, not both: each is all that the other is not."
        )
    if variables is None and parameters is None and sizes and len(found) > 1:
        raise InputError(
            f"Say which of {', '.join(map(str, found))} are the variables, as in "
            f"derive(problem, variables=[{found[-1]}])."
        )
    fixed = _chosen([*found, *sizes], parameters, "parameters")
    unknowns = [symbol for symbol in found if symbol not in fixed]
    unknowns = unknowns if variables is None else _chosen(found, variables, "variables")
    if not unknowns:
        raise InputError("The problem has no variables left. List at least one in variables.")
    return unknowns


def _prepared(expr: Expr, names: Names, data: dict[str, Array]) -> Expr:
    """In the notation of the calculus, with a symbol for each inner matrix of numbers."""
    u = sp.Dummy("u")
    expr = expr.replace(sp.Trace, as_scalar).replace(
        lambda node: isinstance(node, sp.HadamardPower) and not is_matrix(node.exp),
        lambda node: entrywise(u**node.exp, u, node.base),
    )
    if isinstance(expr, sp.MatrixBase):
        return expr
    symbols = {}
    for matrix in sorted(expr.atoms(sp.MatrixBase), key=sp.default_sort_key):
        if matrix.shape != (1, 1) and not matrix.free_symbols:
            values = np.array(matrix.tolist(), dtype=object)
            same = (name for name, known in data.items() if np.array_equal(known, values))
            name = next(same, None) or names.new("A" if matrix.cols > 1 else "b")
            data[name], symbols[matrix] = values, sp.MatrixSymbol(name, *matrix.shape)
    return expr.xreplace(symbols)


def _range_of(entry: Expr, ranges: Ranges) -> tuple[Any, ...]:
    base = base_of(entry)
    if is_matrix(base):
        return tuple(limit[1:] for limit in sides(base))
    return ranges.get(base.name, (None,) * len(subscripts(entry)))


def _free_indices(
    name: str, expr: Expr, everything: Expr, ranges: Ranges, sizes: list[Expr]
) -> tuple[Limit, ...]:
    """An index that no sum binds means "for all". It runs as it does elsewhere."""
    found: dict[Expr, Any] = {}
    for entry, bound in bound_entries(expr, {}):
        for subscript, side in zip(subscripts(entry), _range_of(entry, ranges), strict=True):
            for index in subscript.free_symbols - {*bound, *sizes}:
                found[index] = found.get(index) or (side if index == subscript else None)
    limits = []
    for index in sorted(found, key=str):
        sums = (node.limits for node in everything.atoms(sp.Sum))
        elsewhere = {tuple(limit[1:]) for each in sums for limit in each if limit[0] == index}
        side = (
            own_range(index) or found[index] or (elsewhere.pop() if len(elsewhere) == 1 else None)
        )
        if side is None:
            raise InputError(
                f"Nothing says how far the index {index} of {name} runs. Make it an Idx with a "
                "range, or give the IndexedBase a shape."
            )
        limits.append((index, *side))
    return tuple(limits)


def _declared_signs(program: Program, names: Names) -> Iterator[Restriction]:
    """A variable that is declared positive or negative has that sign as a constraint."""
    for unknown in program.unknowns:
        for name, sign in declared_signs(unknown).items():
            free = program.indices_of(unknown)
            expr, limits = program.letters.name(-sign * at(unknown, free), free)
            found = restriction(unknown.name + " sign", "inequality", expr, names, limits)
            yield replace(found, name=name)


def _irregular_parts(program: Program) -> Iterator[Expr]:
    """What the calculus on whole arrays cannot take, such as `x[i + 1]` or `x[0]`."""
    unknowns = {unknown.name for unknown in program.unknowns}
    for entry, bound in bound_entries(program.lagrangian, {}):
        base, indices = base_of(entry), subscripts(entry)
        if not isinstance(base, sp.IndexedBase | sp.MatrixSymbol):
            yield entry
        elif base.name in unknowns:
            runs = tuple(bound.get(index, ()) for index in indices)
            if runs != _range_of(entry, program.ranges) or len(set(indices)) < len(indices):
                yield entry
    sums = program.lagrangian.atoms(sp.Sum)
    letters = {limit[0] for node in sums for limit in node.limits}
    for node in sums:
        if any(sp.Tuple(*limit[1:]).has(*letters) for limit in node.limits):
            yield node
    for matrix in program.lagrangian.atoms(sp.MatrixBase):
        if matrix.shape != (1, 1):
            yield matrix
