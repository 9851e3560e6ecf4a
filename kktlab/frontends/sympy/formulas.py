"""From atoms back to sympy formulas, and from those to tapes."""

from __future__ import annotations

from collections.abc import Callable, Mapping, Sequence
from fractions import Fraction
from functools import cache
from typing import Any

import sympy

from kktlab import functions
from kktlab.errors import UnsupportedError
from kktlab.frontends.sympy.linear import Atom, Linear
from kktlab.frontends.sympy.origin import Expr
from kktlab.functions.tape import UNARY, Step, Tape

OPERATIONS = {getattr(sympy, name): name for name in UNARY}


@cache
def slot(index: int) -> Expr:
    """The symbol that stands for a function's argument in its template."""
    return sympy.Dummy(f"u{index}", real=True)


def exact(number: Fraction | float) -> Expr:
    return sympy.Rational(*number.as_integer_ratio())


def _exponent(p: float) -> Expr:
    """The simple fraction that was rounded to `p`, if there is one."""
    simple = Fraction(p).limit_denominator(1000)
    return exact(simple if float(simple) == p else p)


def _quadratic(function: functions.Quadratic, *u: Expr) -> Expr:
    given: Any = function.given
    entries = zip(*(part.tolist() for part in given), strict=True)
    return sympy.Add(*(sympy.Rational(int(c.p), 2 * int(c.q)) * u[i] * u[j] for i, j, c in entries))


def _power(function: functions.Power, u: Expr) -> Expr:
    # An odd or fractional power is made `even` only of a known sign or of an `Abs`.
    base = sympy.Abs(u, evaluate=False) if function.even and function.p % 2 else u
    return function.sign * base ** _exponent(function.p)


_FORMULAS: dict[type, Callable[..., Expr]] = {
    functions.Square: lambda f, u: u**2,
    functions.Exp: lambda f, u: sympy.exp(u),
    functions.NegLog: lambda f, u: -sympy.log(u),
    functions.NegEntropy: lambda f, u: u * sympy.log(u),
    functions.Logistic: lambda f, u: sympy.log(1 + sympy.exp(u)),
    functions.LogSumExp: lambda f, *u: sympy.log(sympy.Add(*map(sympy.exp, u))),
    functions.RelativeEntropy: lambda f, x, y: x * (sympy.log(x) - sympy.log(y)),
    functions.QuadOverLin: lambda f, *u: sympy.Add(*(x**2 for x in u[:-1])) / u[-1],
    functions.NegGeoMean: lambda f, *u: (
        -sympy.Mul(*(x ** _exponent(w) for x, w in zip(u, f.weights, strict=True)))
    ),
    functions.Norm: lambda f, *u: (
        sympy.Add(*(_power(functions.Power(f.p, True), x) for x in u)) ** (1 / _exponent(f.p))
    ),
    functions.Power: _power,
    functions.Quadratic: _quadratic,
}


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
        elif isinstance(function, functions.Power) and function.even and sign(atom.args[0]):
            value = (sign(atom.args[0]) * u[0]) ** _exponent(function.p)
        else:
            value = _FORMULAS[type(function)](function, *u)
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
