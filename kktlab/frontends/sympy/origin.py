"""The user's expressions, checked and brought to `g <= 0` and `h = 0`."""

from __future__ import annotations

from collections.abc import Iterable, Iterator, Mapping
from dataclasses import dataclass, field
from numbers import Number
from typing import Any, TypeAlias

import numpy as np
import sympy
from propcache import cached_property
from sympy.core.function import AppliedUndef
from sympy.matrices.expressions.matexpr import MatrixElement

from kktlab.errors import InputError

Expr: TypeAlias = Any  # sympy ships no usable types


@dataclass(frozen=True, eq=False)
class Origin:
    """Each constraint is a scalar, a matrix, or a `sympy.Tuple` of scalars."""

    f: Expr
    g: Mapping[str, Expr]
    h: Mapping[str, Expr]
    maximize: bool
    # By constraint: its parts that are `constant - expression`, as that of `x >= 3` is.
    negated: Mapping[str, set[Expr]] = field(default_factory=dict)

    @property
    def roots(self) -> list[Expr]:
        return [self.f, *self.g.values(), *self.h.values()]

    @cached_property
    def symbolic_sizes(self) -> tuple[str, ...]:
        """The symbols that stand for a dimension, the range of a sum, or any index at all."""
        sizes: list[Expr] = []
        indices: list[Expr] = []
        for node in nodes(self.roots):
            if isinstance(node, sympy.Sum | sympy.Product):
                indices += [end for limit in node.limits for end in limit[1:]]
            elif isinstance(node, sympy.MatrixSymbol | sympy.IndexedBase):
                sizes += node.shape or ()
            elif isinstance(node, sympy.Indexed | MatrixElement):
                indices += node.args[1:]
        found = {symbol for each in indices for symbol in each.free_symbols}
        if found:  # those of a sum are not free
            found &= {symbol for root in self.roots for symbol in root.free_symbols}
        found.update(symbol for each in sizes for symbol in each.free_symbols)
        return tuple(sorted(str(symbol) for symbol in found if not has_range(symbol)))

    @property
    def has_undefined_functions(self) -> bool:
        return any(isinstance(node, AppliedUndef) for node in nodes(self.roots))


def has_range(index: Expr) -> bool:
    """Whether it is an `Idx` between two given integers."""
    ends = (index.lower, index.upper) if isinstance(index, sympy.Idx) else (None,)
    return all(isinstance(end, sympy.Integer) for end in ends)


def nodes(roots: Iterable[Expr], leaves: tuple[type, ...] = ()) -> Iterator[Expr]:
    """Each object in the trees, once, however often it is shared; none from inside `leaves`."""
    stack = list(roots)
    seen: dict[int, Expr] = {}
    while stack:
        node = stack.pop()
        if id(node) not in seen:
            seen[id(node)] = node
            yield node
            stack += () if isinstance(node, leaves) else node.args


def normalise(f: Any, g: Mapping[str, Any], h: Mapping[str, Any], maximize: bool) -> Origin:
    objective = _expression(f, "The objective")
    if not (isinstance(objective, sympy.Expr) or objective.is_Matrix):
        raise InputError(f"The objective must be an expression, but is {objective}.")
    if objective.is_Matrix and objective.shape != (1, 1):
        raise InputError(
            f"The objective has shape {objective.shape}, but must be one number. Sum its entries."
        )
    negated: dict[str, set[Expr]] = {name: set() for name in (*g, *h)}
    inequalities, equations = (
        {name: _constraint(e, f"Constraint {name}", is_h, negated[name]) for name, e in of.items()}
        for is_h, of in ((False, g), (True, h))
    )
    return Origin(objective, inequalities, equations, maximize, negated)


def _expression(value: Any, where: str) -> Expr:
    if isinstance(value, bool | np.bool_) or value is sympy.true or value is sympy.false:
        raise InputError(
            f"{where} is just {bool(value)}: it was decided before kktlab saw it. Write "
            "sympy.Eq(a, b), not a == b. A relation that a symbol's assumptions settle, as x >= 0 "
            "for a positive x, can be written as an expression, -x."
        )
    if isinstance(value, sympy.MatrixBase):
        return value.as_immutable()
    if isinstance(value, sympy.Poly):
        return value.as_expr()
    if isinstance(value, sympy.Basic):
        return value
    if isinstance(value, Number):
        return sympy.sympify(value, strict=True)
    text = ", and text is never parsed" if isinstance(value, str | bytes) else ""
    raise InputError(
        f"{where} is a {type(value).__name__}{text}. Write a sympy or cvxpy expression, "
        "as in x = sympy.Symbol('x'); x**2."
    )


def _constraint(entry: Any, where: str, is_equation: bool, negated: set[Expr]) -> Expr:
    if isinstance(entry, np.ndarray | sympy.NDimArray):
        entry = entry.tolist()
    if isinstance(entry, list | tuple | sympy.Tuple | sympy.And):
        listed = entry.args if isinstance(entry, sympy.And) else entry
        parts = [_constraint(part, where, is_equation, negated) for part in listed]
        return sympy.Tuple(*(scalar for part in parts for scalar in _scalars(part, where)))
    entry = _expression(entry, where)
    if isinstance(entry, sympy.Expr) or entry.is_Matrix:
        return entry
    if isinstance(entry, sympy.Eq | sympy.Le | sympy.Ge):
        if isinstance(entry, sympy.Eq) != is_equation:
            kind, home = ("an inequality", "g") if is_equation else ("an equation", "h")
            raise InputError(f"{where} is {kind}. Move it to {home}.")
        small, large = (entry.rhs, entry.lhs) if isinstance(entry, sympy.Ge) else entry.args
        difference = _difference(small, large, where)
        if _constant_rank(small) > _constant_rank(large):
            negated.update(
                [difference, *(difference if isinstance(difference, sympy.MatrixBase) else ())]
            )
        return difference
    if isinstance(entry, sympy.Lt | sympy.Gt):
        raise InputError(
            f"{where} is strict, so its optimum may not be attained. "
            f"Write {entry.lhs} {entry.rel_op}= {entry.rhs}."
        )
    raise InputError(
        f"{where} is {entry}, which does not describe a closed convex set. Write <=, >= or "
        "sympy.Eq, and state each side of a != or an Or as a problem of its own."
    )


def _constant_rank(side: Expr) -> int:
    """A side with no variables is the constant side; else the only one with a constant term."""
    if not side.free_symbols:
        return 2
    terms = side if isinstance(side, sympy.MatrixBase) else [side]
    return any(not t.free_symbols and t != 0 for e in terms for t in sympy.Add.make_args(e))


def _scalars(part: Expr, where: str) -> list[Expr]:
    if isinstance(part, sympy.Tuple | sympy.MatrixBase):
        return list(part)
    if part.is_Matrix:
        raise InputError(f"{where} lists a matrix expression. Give that a name of its own.")
    return [part]


def _difference(left: Expr, right: Expr, where: str) -> Expr:
    shapes = [side.shape for side in (left, right) if side.is_Matrix]
    if len(set(shapes)) > 1:
        raise InputError(f"{where} compares the shapes {shapes[0]} and {shapes[1]}.")
    if len(shapes) == 1:
        ones = sympy.OneMatrix(*shapes[0])
        left, right = (side if side.is_Matrix else side * ones for side in (left, right))
    return left - right
