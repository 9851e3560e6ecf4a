"""A problem in symbols: what every derivation starts from."""

from __future__ import annotations

import re
from collections.abc import Iterable, Mapping
from dataclasses import dataclass, field

import sympy as sp
from propcache import cached_property
from sympy.core.function import AppliedUndef

from kktlab.model.numbers import Array
from kktlab.symbolic.indices import Letters, at, new_index, sides
from kktlab.symbolic.matrices import as_scalar
from kktlab.symbolic.notation import ENTRIES, Expr, Limit, is_matrix, symbols_in

_GREEK = re.compile(
    r"(alpha|beta|gamma|delta|zeta|eta|theta|kappa|lambda|mu|nu|pi|rho|tau)(\b|_|\d)"
)
_STAR = re.compile(r"(?<=\w)\^?\*$")  # `alpha*` is `alpha_star`, and has its star in LaTeX
Ranges = Mapping[str, tuple[tuple[Expr, Expr], ...]]  # of each indexed base, by name


@dataclass(frozen=True)
class Restriction:
    """`expr <= 0`, `expr = 0` or `-expr` in a cone, for every value of the indices `limits`."""

    name: str
    kind: str  # "inequality", "equality" or a cone's name
    expr: Expr
    multiplier: Expr  # a symbol, a matrix symbol or an entry, with the shape of `expr`
    limits: tuple[Limit, ...] = ()

    @property
    def term(self) -> Expr:
        """What it adds to the Lagrangian."""
        if is_matrix(self.expr):
            product = as_scalar(sp.MatMul(self.multiplier.T, self.expr))
        else:
            product = self.multiplier * self.expr
        return sp.Sum(product, *self.limits) if self.limits else product


@dataclass(frozen=True, eq=False)
class Program:
    objective: Expr
    maximize: bool
    restrictions: tuple[Restriction, ...]
    unknowns: tuple[Expr, ...]  # symbols, indexed bases, matrix symbols, or single entries
    multipliers: Mapping[str, Expr]  # by the user's name for the constraint
    ranges: Ranges = field(default_factory=dict)
    data: Mapping[str, Array] = field(default_factory=dict)  # of arrays that stay as symbols
    symmetric: frozenset[Expr] = frozenset()

    @cached_property
    def lagrangian(self) -> Expr:
        f = -self.objective if self.maximize else self.objective
        return f + sp.Add(*(restriction.term for restriction in self.restrictions))

    @cached_property
    def letters(self) -> Letters:
        sums = (node for node in sp.preorder_traversal(self.lagrangian) if isinstance(node, sp.Sum))
        limits = dict.fromkeys(tuple(limit) for node in sums for limit in node.limits)
        own = tuple(limit for limit in limits if not isinstance(limit[0], sp.Dummy))
        names = {symbol.name for symbol in symbols_in(self.lagrangian)}
        names |= {symbol.name for symbol in self.lagrangian.atoms(sp.Symbol)}
        return Letters(own, frozenset(names))

    @cached_property
    def parameters(self) -> tuple[Expr, ...]:
        """The symbols that have no value yet, with the sizes and the undefined functions."""
        settled = {base_of(each).name for each in (*self.unknowns, *self.multipliers.values())}
        found = [*symbols_in(self.lagrangian), *sizes_in([self.lagrangian])]
        found += sorted({call.func for call in self.lagrangian.atoms(AppliedUndef)}, key=str)
        return tuple({s.name: s for s in found if s.name not in {*settled, *self.data}}.values())

    @cached_property
    def indexed(self) -> dict[str, Expr]:
        """The indexed bases, by name."""
        return {base.name: base for base in self.lagrangian.atoms(sp.IndexedBase)}

    def indices_of(self, symbol: Expr) -> tuple[Limit, ...]:
        """New indices that run over all its entries."""
        if isinstance(symbol, sp.IndexedBase):
            return tuple((new_index(), *side) for side in self.ranges.get(symbol.name, ()))
        return sides(symbol) if is_matrix(symbol) else ()

    def shape_of(self, symbol: Expr) -> tuple[Expr, ...]:
        if is_matrix(symbol):
            return tuple(symbol.shape)
        return tuple(last - first + 1 for _, first, last in self.indices_of(symbol))

    @property
    def inequalities(self) -> list[Restriction]:
        """Those in a cone too: all whose multipliers have a sign."""
        return [each for each in self.restrictions if each.kind != "equality"]


def base_of(symbol: Expr) -> Expr:
    return symbol.args[0] if isinstance(symbol, ENTRIES) else symbol


def sizes_in(expressions: Iterable[Expr]) -> list[Expr]:
    """The symbols that say how large an array is, or how far a sum runs."""
    sizes: set[Expr] = set()
    indices: set[Expr] = set()
    for expr in expressions:
        for matrix in expr.atoms(sp.MatrixSymbol):
            sizes |= sp.Tuple(*matrix.shape).free_symbols
        for limit in (limit for node in expr.atoms(sp.Sum) for limit in node.limits):
            sizes |= sp.Tuple(*limit[1:]).free_symbols
            indices.add(limit[0])
    return sorted(sizes - indices, key=str)


class Names:
    """Hands out symbols' names: each once, and made only of characters that LaTeX takes as text."""

    def __init__(self, taken: Iterable[str] = ()) -> None:
        self._taken = set(taken)

    def new(self, wanted: str) -> str:
        stem = "_".join(re.findall(r"[^\W_]+", _STAR.sub("_star", wanted))) or "v"
        name, number = stem, 1
        while name in self._taken:
            number += 1
            name = f"{stem}_{number}"
        self._taken.add(name)
        return name

    def multiplier(self, constraint: str, kind: str) -> str:
        """`g1` has `lambda_1` and `h1` has `mu_1`; a constraint named `alpha` has `alpha`."""
        if _GREEK.match(constraint) and constraint not in self._taken:
            return self.new(constraint)
        letter = "mu" if kind == "equality" else "lambda"
        tag = re.sub(r"^[gh](?=\d+$)", "", constraint)
        star = "*" if _STAR.search(tag) else ""
        return self.new(f"{letter}_{''.join(filter(str.isalnum, tag))}{star}")


def restriction(
    name: str, kind: str, expr: Expr, names: Names, limits: tuple[Limit, ...] = ()
) -> Restriction:
    """With a new multiplier. Its sign is a condition, not an assumption on the symbol."""
    label = names.multiplier(name, kind)
    if is_matrix(expr):
        return Restriction(name, kind, expr, sp.MatrixSymbol(label, *expr.shape))
    symbol = (sp.IndexedBase if limits else sp.Symbol)(label, real=True)
    return Restriction(name, kind, expr, at(symbol, limits), limits)
