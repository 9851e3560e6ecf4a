"""Values for the symbols of a program: its parameters, its variables and its multipliers."""

from __future__ import annotations

from collections.abc import Callable, Mapping
from dataclasses import replace
from numbers import Real
from typing import Any

import numpy as np
import sympy as sp
from sympy.core.function import UndefinedFunction

from kktlab.errors import InputError
from kktlab.model import Form, Solution, to_claim
from kktlab.model.numbers import real_array
from kktlab.symbolic.explicit import all_entries, explicit, number
from kktlab.symbolic.lifting import sides_of
from kktlab.symbolic.notation import Expr, is_matrix
from kktlab.symbolic.program import Program, Restriction, base_of
from kktlab.symbolic.relaxation import dualised


def require_values(program: Program) -> None:
    if program.parameters:
        listed = ", ".join(map(str, program.parameters))
        raise InputError(
            f"These parameters have no value: {listed}. Give them with .subs({{...}})."
        )


def with_values(program: Program, values: Mapping[Any, Any]) -> Program:
    """Scalars are put in; arrays keep their symbols, and settle the sizes that they show."""
    parameters = {parameter.name: parameter for parameter in program.parameters}
    scalars, data, equations, functions = {}, dict(program.data), {}, {}
    for key, value in values.items():
        symbol = parameters.get(str(key))
        if symbol is None:
            listed = ", ".join(parameters) or "none"
            raise InputError(f"{key} is not a parameter without a value. Those are: {listed}.")
        if isinstance(symbol, UndefinedFunction):
            counts = {len(call.args) for call in program.lagrangian.atoms(symbol)}
            if not (isinstance(value, sp.Lambda) and counts == {len(value.variables)}):
                raise InputError(
                    f"{symbol} is a function. Give it as a sympy.Lambda with as many arguments, "
                    "such as Lambda((x, y), x * y)."
                )
            functions[symbol] = value
            continue
        if isinstance(symbol, sp.Symbol) and isinstance(value, sp.Expr):
            scalars[symbol] = value
            continue
        array = real_array(value, f"The value of {symbol}")
        shape = program.shape_of(symbol) or (() if isinstance(symbol, sp.Symbol) else array.shape)
        if is_matrix(symbol) and array.ndim < 2:
            array = array.reshape((1, -1) if shape[0] == 1 else (-1, 1))
        if array.ndim != len(shape):
            raise InputError(f"The value of {symbol} has shape {array.shape}, but needs {shape}.")
        if shape:
            data[symbol.name], equations[symbol] = array.copy(), (shape, array.shape)
        else:
            scalars[symbol] = number(array)
    for symbol, (shape, actual) in equations.items():
        for size, length in zip(shape, actual, strict=True):
            gap = sp.S(size).xreplace(scalars) - length
            if len(gap.free_symbols) == 1:
                scalars |= next(iter(sp.solve(gap, dict=True)), {})
            elif gap.is_nonzero:
                raise InputError(f"The value of {symbol} has shape {actual}, but needs {shape}.")
    for symbol, value in scalars.items():
        if sp.check_assumptions(value, symbol) is False:
            raise InputError(f"{value} breaks what was assumed of {symbol}.")

    def put(expr: Expr) -> Expr:
        for function, formula in functions.items():
            expr = expr.replace(function, formula)
        return expr.xreplace(scalars)

    return replace(replaced(program, put, lambda *ends: tuple(map(put, ends))), data=data)


def replaced(
    program: Program, put: Callable[[Expr], Expr], span: Callable[..., tuple[Expr, ...]]
) -> Program:
    """With `put` applied to every expression, and `span` to the two ends of every range."""

    def restriction(each: Restriction) -> Restriction:
        limits = tuple((index, *span(first, last)) for index, first, last in each.limits)
        return Restriction(each.name, each.kind, put(each.expr), put(each.multiplier), limits)

    return Program(
        put(program.objective),
        program.maximize,
        tuple(map(put, program.unknowns)),
        tuple(map(restriction, program.restrictions)),
        {name: put(symbol) for name, symbol in program.multipliers.items()},
        {name: tuple(span(*side) for side in each) for name, each in program.ranges.items()},
        program.data,
        frozenset(map(put, program.symmetric)),
    )


def with_multipliers(program: Program, multipliers: Mapping[Any, Any]) -> Program:
    """The program with these, given by constraint name or by symbol, among its data."""
    return _with_arrays(program, program.multipliers, multipliers)


def with_point(program: Program, point: Mapping[Any, Any]) -> Program:
    return _with_arrays(program, {base_of(x).name: base_of(x) for x in program.unknowns}, point)


def _with_arrays(
    program: Program, symbols: Mapping[str, Expr], given: Mapping[Any, Any]
) -> Program:
    known = {symbol.name: symbol for symbol in symbols.values()} | dict(symbols)
    data = dict(program.data)
    for key, value in given.items():
        if str(key) not in known:
            raise InputError(f"{key} is none of {', '.join(symbols)}.")
        symbol, array = known[str(key)], real_array(value, f"The value of {key}")
        shape = tuple(map(int, program.shape_of(symbol)))
        if not (isinstance(symbol, sp.IndexedBase) and not shape):
            if array.size != np.prod(shape):
                raise InputError(f"The value of {key} has shape {array.shape}, but needs {shape}.")
            array = array.reshape(shape)
        data[symbol.name] = array
    return replace(program, data=data)


def candidate_values(program: Program, candidate: Mapping[Any, Any]) -> dict[Expr, Expr]:
    """Formulas for variables and multipliers, given by name, whole or entry by entry."""
    if not (isinstance(candidate, Mapping) and candidate):
        raise InputError("A candidate gives formulas by variable, as in {x: p / 2}.")
    symbols = [*map(base_of, program.unknowns), *program.multipliers.values()]
    arrays = {symbol.name: symbol for symbol in symbols} | dict(program.multipliers)
    known = {name: all_entries(symbol, program) for name, symbol in arrays.items()}
    known |= {str(entry): [entry] for each in known.values() for entry in each}
    values: dict[Expr, Expr] = {}
    for key, value in candidate.items():
        if str(key) not in known:
            raise InputError(f"{key} is none of {', '.join(arrays)}.")
        value = explicit(value, program) if isinstance(value, sp.Expr) else value
        formulas = np.array(value, dtype=object).ravel()
        if not all(isinstance(each, sp.Expr | Real) for each in formulas):
            raise InputError(f"The value of {key} must be made of numbers and sympy expressions.")
        if len(formulas) != len(known[str(key)]):
            raise InputError(
                f"{key} has {len(known[str(key)])} entries, and its value {len(formulas)}."
            )
        values |= dict(zip(known[str(key)], map(sp.S, formulas), strict=True))
    if sp.Tuple(*values.values()).has(sp.nan, sp.oo, -sp.oo, sp.zoo, sp.I):
        raise InputError("A candidate's values must be real and finite.")
    return values


def lifted_values(form: Form, program: Program, solution: Solution) -> tuple[Any, Any]:
    """A solution's point and multipliers, as the symbols of the lifted form have them."""
    claim = to_claim(form, replace(solution, status="optimal" if solution.primal else "infeasible"))
    point = {}
    if claim.point is not None:
        spans = (variable.span for variable in form.variables)
        point = {x: claim.point[span] for x, span in zip(program.unknowns, spans, strict=True)}
    multipliers = {}
    for constraint in (each for each in dualised(form) if each.name in claim.multipliers):
        for name, kind, rows, sign in sides_of(form, constraint):
            values = sign * claim.multipliers[constraint.name][rows]
            is_shared = constraint.kind == "range" and kind == "inequality"
            multipliers[name] = np.maximum(values, 0) if is_shared else values
    return point, multipliers
