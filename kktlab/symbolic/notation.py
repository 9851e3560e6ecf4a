"""The few objects that derivations need and sympy lacks."""

from __future__ import annotations

from collections.abc import Callable, Iterable
from typing import Any

import sympy as sp
from sympy.core.symbol import Str
from sympy.matrices.expressions.matexpr import MatrixElement
from sympy.printing.precedence import PRECEDENCE

from kktlab.frontends.sympy.origin import Expr as Expr
from kktlab.symbolic.display import Latex

Limit = tuple[Expr, Expr, Expr]  # an index, with its first and last value
ENTRIES = (sp.Indexed, MatrixElement)


class Inner(sp.Trace):  # type: ignore[misc]
    """The number that a 1 x 1 matrix expression such as `w.T * w` stands for."""

    precedence = PRECEDENCE["Mul"]

    def _latex(self, printer: Any) -> str:
        return str(Latex().doprint(self.arg))

    def _sympystr(self, printer: Any) -> str:
        return str(printer._print(self.arg))


class ForAll(sp.Basic):  # type: ignore[misc]
    """A relation that holds for every value of some indices."""

    def __new__(cls, relation: Expr, *limits: Limit) -> Any:
        if not limits:
            return relation
        return super().__new__(cls, relation, *(sp.Tuple(*limit) for limit in limits))

    relation = property(lambda self: self.args[0])
    limits = property(lambda self: self.args[1:])
    lhs = property(lambda self: self.relation.lhs)
    rhs = property(lambda self: self.relation.rhs)
    rel_op = property(lambda self: self.relation.rel_op)

    def _written(self, printer: Any, separator: str, pattern: str) -> str:
        ranges = (pattern.format(*map(printer._print, limit)) for limit in self.limits)
        return separator.join([printer._print(self.relation), *ranges])

    def _latex(self, printer: Any) -> str:
        return self._written(printer, r",\quad ", r"{} = {}, \dots, {}")

    def _sympystr(self, printer: Any) -> str:
        return self._written(printer, "  for ", "{} = {}..{}")


class _Spelled(sp.Basic):  # type: ignore[misc]
    """Printed by putting its arguments into a template."""

    text = latex = ""

    def _spelled(self, template: str, printer: Any) -> str:
        return template.format(*(a if isinstance(a, Str) else printer._print(a) for a in self.args))

    def _sympystr(self, printer: Any) -> str:
        return self._spelled(self.text, printer)

    def _latex(self, printer: Any) -> str:
        return self._spelled(self.latex, printer)


class InCone(_Spelled):
    text, latex = "{} in the {} cone", r"{} \in K_\mathrm{{{}}}"


class InDualCone(_Spelled):
    text, latex = "{} in the dual {} cone", r"{} \in K_\mathrm{{{}}}^*"


class Definite(_Spelled):
    text, latex, strictly = "{} is positive definite", r"{} \succ 0", True


class Semidefinite(Definite):
    text, latex, strictly = "{} is positive semidefinite", r"{} \succeq 0", False


class AbsSlope(sp.Function):  # type: ignore[misc]
    """A subgradient of `|u|`: the sign of `u`, and at zero any one number in [-1, 1]."""

    @classmethod
    def eval(cls, u: Expr) -> Expr:
        return sp.sign(u) if u.is_nonzero else None

    def _latex(self, printer: Any, exp: str | None = None) -> str:
        text = rf"\partial\left|{printer._print(self.args[0])}\right|"
        return rf"\left({text}\right)^{{{exp}}}" if exp else text


class RealAbs(sp.Function):  # type: ignore[misc]
    """`|u|` for real `u`, whose derivative does not hide the kink as `sign` would."""

    def fdiff(self, argindex: int = 1) -> Expr:
        return AbsSlope(self.args[0])


class Applied(_Spelled, sp.MatrixExpr):  # type: ignore[misc]
    """A named convex function, applied to `count` consecutive groups of a vector's entries."""

    text, latex = "{}({})", r"\operatorname{{{}}}\left({}\right)"

    def __new__(cls, name: Any, argument: Expr, count: Any) -> Any:
        return sp.Basic.__new__(cls, Str(str(name)), argument, sp.Integer(count))

    @property
    def shape(self) -> tuple[Expr, Expr]:
        return self.args[2], sp.S.One

    def _entry(self, i: Expr, j: Expr, **options: Any) -> Expr:
        return MatrixElement(self, i, j)


class Subgradients(Applied):
    """A matrix with one subgradient of that function in each column, a column for each group."""

    text, latex = f"subgradient_of_{Applied.text}", rf"\partial {Applied.latex}"

    @property
    def shape(self) -> tuple[Expr, Expr]:
        return self.args[1].rows, self.args[2]


def is_matrix(expr: Expr) -> bool:
    return isinstance(expr, sp.MatrixExpr | sp.MatrixBase)


def relation(kind: Any, left: Expr, right: Expr = None, limits: Iterable[Limit] = ()) -> Expr:
    """As written, even where sympy would decide it. Matrices compare entry by entry."""
    zero = sp.ZeroMatrix(*left.shape) if is_matrix(left) else sp.S.Zero
    return ForAll(kind(left, zero if right is None else right, evaluate=False), *limits)


def limits_of(statement: Expr) -> tuple[Limit, ...]:
    return tuple(map(tuple, statement.limits)) if isinstance(statement, ForAll) else ()


def outermost(expr: Expr, kinds: Any) -> list[Expr]:
    """The subexpressions of these kinds that lie inside no other one."""
    if isinstance(expr, kinds):
        return [expr]
    return list(dict.fromkeys(found for arg in expr.args for found in outermost(arg, kinds)))


def atoms_of(expr: Expr) -> list[Expr]:
    """The parts of a scalar expression that ordinary algebra should treat as single numbers."""
    return outermost(expr, (sp.Symbol, sp.Sum, sp.Trace, sp.Determinant, *ENTRIES))


def in_terms_of_abs(expr: Expr, absolute: Callable[[Expr], Expr]) -> Expr:
    """`Abs`, `Max` and `Min`, all through one function, by `max(a, b) = (a + b + |a - b|) / 2`."""

    def rewritten(node: Expr) -> Expr:
        if isinstance(node, sp.Abs):
            return absolute(node.args[0])
        result, *others = node.args
        for other in others:
            result = (
                result + other + (1 if node.func is sp.Max else -1) * absolute(other - result)
            ) / 2
        return result

    return expr.replace(lambda node: isinstance(node, sp.Abs | sp.Max | sp.Min), rewritten)


def derivative(expr: Expr, symbol: Expr) -> Expr:
    return in_terms_of_abs(expr, RealAbs).diff(symbol).replace(RealAbs, sp.Abs)


def partials(expr: Expr, unknown: Expr) -> list[tuple[Expr, Expr]]:
    """Each atom that involves `unknown`, with the derivative of `expr` by that atom."""
    dummies = {atom: sp.Dummy("u") for atom in atoms_of(expr)}
    replaced, back = expr.xreplace(dummies), {dummy: atom for atom, dummy in dummies.items()}
    slopes = [
        (a, derivative(replaced, dummy)) for a, dummy in dummies.items() if mentions(a, unknown)
    ]
    # `subs` writes the derivative of an undefined function at a sum, where `xreplace` cannot.
    return [(a, s.subs(back) if s.has(sp.Derivative) else s.xreplace(back)) for a, s in slopes]


def symbols_in(expr: Expr) -> list[Expr]:
    """Scalars, indexed bases and matrix symbols; not the indices or sizes of the last two."""
    if isinstance(expr, sp.Symbol | sp.IndexedBase | sp.MatrixSymbol):
        return [expr]
    if isinstance(expr, sp.Lambda):
        return [symbol for symbol in symbols_in(expr.expr) if symbol not in expr.variables]
    inside = expr.args[:1] if isinstance(expr, (sp.Sum, ForAll, *ENTRIES)) else expr.args
    return list(dict.fromkeys(symbol for arg in inside for symbol in symbols_in(arg)))


def mentions(expr: Expr, symbol: Expr) -> bool:
    """By name, since one array may be written with indices in one place and whole in another."""
    if isinstance(symbol, ENTRIES):
        return bool(expr.has(symbol))
    return any(found.name == symbol.name for found in symbols_in(expr))


def split_terms(expr: Expr, unknown: Expr) -> tuple[Expr, Expr]:
    """The terms of a sum that involve `unknown`, and the others."""
    own, others = sp.sift(sp.Add.make_args(expr), lambda t: mentions(t, unknown), binary=True)
    return sp.Add(*own), sp.Add(*others)


def length(expr: Expr) -> int:
    return sum(1 for _ in sp.preorder_traversal(expr))


def shortest(*forms: Expr) -> Expr:
    return min(forms, key=length)
