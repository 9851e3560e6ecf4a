"""From atoms back to sympy formulas, and from those to tapes."""

from __future__ import annotations

from collections.abc import Callable, Mapping, Sequence
from fractions import Fraction
from functools import cache
from typing import Any

import sympy

from kktlab.errors import UnsupportedError
from kktlab.frontends.sympy.linear import Atom, Linear
from kktlab.frontends.sympy.origin import Expr
from kktlab.functions import Power
from kktlab.functions.base import fraction
from kktlab.functions.tape import UNARY, Step, Tape

OPERATIONS = {getattr(sympy, name): name for name in UNARY}


@cache
def slot(index: int) -> Expr:
    """The symbol that stands for a function's argument in its template."""
    return sympy.Dummy(f"u{index}", real=True)


def exact(number: Fraction | float) -> Expr:
    return sympy.Rational(*number.as_integer_ratio())


def has_formula(atom: Atom) -> bool:
    """Whether nothing in it is piecewise linear."""
    is_kinked = atom.function is not None and atom.function.polyhedral
    return not is_kinked and all(has_formula(inner) for arg in atom.args for inner in arg.terms)


def formula(linear: Linear, symbols: Mapping[Atom, Expr], sign: Callable[[Linear], int]) -> Expr:
    """It agrees with `linear` on the feasible set. `sign` tells which way `|u|` opens there."""
    parts = [exact(linear.const)]
    for atom, coefficient in linear.terms.items():
        function: Any = atom.function
        u = [formula(arg, symbols, sign) for arg in atom.args]
        if not u:
            value = symbols[atom]
        elif function is None:
            value = u[0] * u[1]
        elif atom.template is not None:
            value = atom.template.xreplace({slot(k): each for k, each in enumerate(u)})
        elif isinstance(function, Power) and function.even and sign(atom.args[0]):
            value = (sign(atom.args[0]) * u[0]) ** fraction(sympy, function.p)
        else:
            value = function.formula(sympy, *u)
        parts.append(exact(coefficient) * value)
    return sympy.Add(*parts)


def tape_of(expr: Expr, symbols: Sequence[Expr]) -> Tape:
    columns = {symbol: column for column, symbol in enumerate(symbols)}
    steps: list[Step] = []
    known: dict[Expr, int] = {}

    def push(operation: str, *operands: int, number: float = 0.0) -> int:
        steps.append((operation, operands, number))
        return len(steps) - 1

    def write(node: Expr) -> int:
        if node in columns:
            return push("argument", number=float(columns[node]))
        if node.is_number and node.is_extended_real:
            return push("constant", number=float(node))
        if node.is_Add or node.is_Mul:
            result, *rest = map(visit, node.args)
            for operand in rest:
                result = push("add" if node.is_Add else "multiply", result, operand)
            return result
        if node.is_Pow and node.exp.is_number:
            return push("power", visit(node.base), number=float(node.exp))
        if node.func in OPERATIONS:
            return push(OPERATIONS[node.func], visit(node.args[0]))
        raise UnsupportedError(f"{node} is not smooth.")

    def visit(node: Expr) -> int:
        if node not in known:
            known[node] = write(node)
        return known[node]

    visit(expr)
    return tuple(steps)
