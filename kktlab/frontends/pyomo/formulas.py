"""Pyomo's nonlinear expressions, handed to the sympy frontend, which establishes their convexity.

They are written unevaluated, so that sympy rounds no constant and cancels no part of a domain.
"""

from __future__ import annotations

import math
from collections.abc import Callable, Mapping, Sequence
from dataclasses import replace
from functools import partial
from numbers import Real
from typing import Any

import numpy as np
import sympy
from pyomo.core import expr as nodes
from pyomo.core import value
from scipy import sparse

from kktlab.errors import UnsupportedError
from kktlab.frontends.program import INFINITY, Program
from kktlab.frontends.pyomo.reading import not_a_number
from kktlab.frontends.sympy.assembly import Assembly
from kktlab.frontends.sympy.origin import Expr, Origin
from kktlab.model import Affine, Builder


def _sum(*terms: Expr) -> Expr:
    flat = [part for term in terms for part in sympy.Add.make_args(term)]
    return sympy.Add(*flat, evaluate=False)


def _product(*factors: Expr) -> Expr:
    flat = [part for factor in factors for part in sympy.Mul.make_args(factor)]
    return sympy.Mul(*flat, evaluate=False)


def _power(base: Expr, exponent: Expr) -> Expr:
    return sympy.Pow(base, exponent, evaluate=False)


def _negated(u: Expr) -> Expr:
    return _product(sympy.S.NegativeOne, u)


def _quotient(u: Expr, v: Expr) -> Expr:
    """Each factor below becomes a power of its own, which is how the sympy frontend knows them."""
    return _product(u, *(_power(part, sympy.S.NegativeOne) for part in sympy.Mul.make_args(v)))


def _root(u: Expr) -> Expr:
    return _power(u, sympy.S.Half)


def _square_less_one(u: Expr) -> Expr:
    return _sum(_power(u, sympy.Integer(2)), sympy.S.NegativeOne)


def _arcsine(u: Expr) -> Expr:
    """By the half-angle formula, which holds at 1 and -1 too."""
    tangent = _quotient(u, _sum(sympy.S.One, _root(_negated(_square_less_one(u)))))
    return _product(sympy.Integer(2), sympy.atan(tangent, evaluate=False))


def _number(number: Any) -> Expr:
    return sympy.Integer(int(number)) if number == int(number) else sympy.Float(float(number))


_OPERATIONS: dict[type, Callable[..., Expr]] = {
    nodes.SumExpression: _sum,
    nodes.ProductExpression: _product,
    nodes.DivisionExpression: _quotient,
    nodes.PowExpression: _power,
    nodes.NegationExpression: _negated,
}
_FUNCTIONS: dict[str, Callable[[Expr], Expr]] = {
    "abs": lambda u: sympy.Abs(u, evaluate=False),
    "sqrt": _root,
    "asin": _arcsine,
    "acos": lambda u: _sum(sympy.pi / 2, _negated(_arcsine(u))),
    "acosh": lambda u: sympy.log(_sum(u, _root(_square_less_one(u))), evaluate=False),
    "log10": lambda u: _quotient(sympy.log(u, evaluate=False), sympy.log(10)),
}
_SAME = ("exp", "log", "sin", "cos", "tan", "sinh", "cosh", "tanh", "atan", "asinh", "atanh")
_FUNCTIONS |= {name: partial(getattr(sympy, name), evaluate=False) for name in _SAME}


def with_formulas(
    program: Program, columns: Mapping[int, int], bodies: Mapping[int, Any]
) -> Program:
    """`bodies` has the objective at 0 and row `k` at `k + 1`; `columns` is by a variable's `id`.

    A row's formula is its body less one of its limits, so its limits move by that one.
    """
    symbols: dict[int, Expr] = {}

    def symbol(variable: Any) -> Expr:
        at = columns[id(variable)]
        return symbols.setdefault(at, sympy.Symbol(program.columns[at], real=True))

    objective = _translated(bodies.get(0, 0), symbol, "The objective")
    g: dict[str, Expr] = {}
    h: dict[str, Expr] = {}
    signs: dict[str, float] = {}  # what turns each row's entry of `g` or `h` into its formula
    row_lower, row_upper = program.row_lower.copy(), program.row_upper.copy()
    for row in (at - 1 for at in bodies if at):
        name, lower, upper = program.rows[row], row_lower[row], row_upper[row]
        body = _translated(bodies[row + 1], symbol, f"Constraint {name}")
        if not (sides := _sides(body, lower, upper)):
            continue
        if lower == upper:
            h[name] = sides[0]
        else:
            g[name] = sympy.Tuple(*sides)
        signs[name], limit = (1.0, upper) if upper < INFINITY else (-1.0, lower)
        for ends in (row_lower, row_upper):
            ends[row] -= limit if abs(ends[row]) < INFINITY else 0
    if not symbols:
        return program
    g[""] = sympy.Tuple(*_linear_facts(program, symbols, bodies))
    assembly = Assembly(Origin(objective, g, h, program.maximize))

    def formulas(builder: Builder, names: Sequence[str], rows: Sequence[str]) -> Any:
        place = {name: at for at, name in enumerate(rows)}
        written = assembly.expressions(builder, names, list(signs))
        terms: Affine = written.between(1, written.size) * np.array(list(signs.values()))
        targets = np.array([place[name] for name in signs], dtype=np.intp)
        return written.between(0, 1), terms.sum_into(targets, len(rows)), assembly.convex

    return replace(program, row_lower=row_lower, row_upper=row_upper, formulas=formulas)


def _sides(body: Expr, lower: float, upper: float) -> list[Expr]:
    """What the limits hold at or below zero, the upper one's first."""
    sides = [_sum(body, _number(-upper))] if upper < INFINITY else []
    return sides + ([_sum(_negated(body), _number(lower))] if lower > -INFINITY else [])


def _linear_facts(
    program: Program, symbols: Mapping[int, Expr], bodies: Mapping[int, Any]
) -> list[Expr]:
    """The bounds of the formulas' variables, and the linear rows in those variables alone. A
    formula need be convex only where they hold."""
    facts = []
    for at, x in symbols.items():
        facts += _sides(x, program.lower[at], program.upper[at])
    rows, columns, values = program.A
    is_fact = np.bincount(rows, minlength=len(program.rows)) > 0
    is_fact[rows[~(np.isin(columns, list(symbols)) & np.isfinite(values))]] = False
    is_fact[program.row_products[0]] = False
    A = sparse.csr_array((values, (rows, columns)), (len(program.rows), len(program.columns)))
    for row in np.flatnonzero(is_fact):
        span = slice(*A.indptr[row : row + 2])
        terms = zip(A.data[span], A.indices[span], strict=True)
        body = _sum(*(_product(_number(c), symbols[at]) for c, at in terms))
        facts += _sides(body, program.row_lower[row], program.row_upper[row])
    return facts


def _translated(expression: Any, symbol: Callable[[Any], Expr], where: str) -> Expr:
    def before(_parent: Any, node: Any, _index: int) -> tuple[bool, Expr]:
        if not isinstance(node, nodes.NumericValue) or node.is_fixed():
            number = value(node) if isinstance(node, nodes.NumericValue) else node
            if not (isinstance(number, Real) and math.isfinite(number)):
                raise not_a_number(where, number)
            return False, _number(number)
        if not node.is_expression_type():
            return False, symbol(node)
        _operation(node, where)  # refused before its arguments, which need not be numbers
        return True, None

    walker = nodes.StreamBasedExpressionVisitor(
        initializeWalker=lambda root: before(None, root, 0),
        beforeChild=before,
        exitNode=lambda node, args: _operation(node, where)(*args),
    )
    return walker.walk_expression(expression)


def _operation(node: Any, where: str) -> Callable[..., Expr]:
    if node.is_named_expression_type():
        return _sum
    for kind, operation in _OPERATIONS.items():
        if isinstance(node, kind):
            return operation
    if isinstance(node, nodes.UnaryFunctionExpression) and node.getname() in _FUNCTIONS:
        return _FUNCTIONS[node.getname()]
    raise UnsupportedError(
        f"{where} uses {node.getname()}, which kktlab cannot differentiate or bound. Write it with "
        f"arithmetic, powers and {', '.join(sorted(_FUNCTIONS))}."
    )
