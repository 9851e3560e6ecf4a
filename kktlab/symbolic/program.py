"""A problem in symbols: what every derivation starts from."""

from __future__ import annotations

import re
from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field, replace
from typing import Any

import sympy as sp
from propcache import cached_property
from sympy.core.function import AppliedUndef

from kktlab.model.numbers import Array
from kktlab.symbolic.indices import Letters, at, new_index, sides, subscripts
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
    unknowns: tuple[Expr, ...]  # symbols, indexed bases, matrix symbols, or single entries
    restrictions: tuple[Restriction, ...] = ()
    multipliers: Mapping[str, Expr] = field(default_factory=dict)  # by the constraint's name
    ranges: Ranges = field(default_factory=dict)
    data: Mapping[str, Array] = field(default_factory=dict)  # of arrays that stay as symbols
    symmetric: frozenset[Expr] = frozenset()

    def subject_to(self, added: Sequence[Restriction]) -> Program:
        multipliers = {**self.multipliers, **{r.name: base_of(r.multiplier) for r in added}}
        program = replace(self, restrictions=(*self.restrictions, *added), multipliers=multipliers)
        # In the Lagrangian the free indices of constraints are bound, so it shows more ranges.
        return replace(program, ranges={**ranges_in(program.lagrangian), **self.ranges})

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

    @cached_property
    def nonnegative(self) -> set[Expr]:
        """The multipliers of inequalities that are no cones."""
        return {base_of(r.multiplier) for r in self.restrictions if r.kind == "inequality"}

    @property
    def inequalities(self) -> list[Restriction]:
        """Those in a cone too: all whose multipliers have a sign."""
        return [each for each in self.restrictions if each.kind != "equality"]


def base_of(symbol: Expr) -> Expr:
    return symbol.args[0] if isinstance(symbol, ENTRIES) else symbol


def bound_entries(
    expr: Expr, bound: Mapping[Expr, Any]
) -> Iterator[tuple[Expr, Mapping[Expr, Any]]]:
    """Each entry of an array, with the ranges of the sums that it stands in."""
    if isinstance(expr, ENTRIES):
        yield expr, bound
    elif isinstance(expr, sp.Sum):
        yield from bound_entries(expr.function, {**bound, **{i: (a, b) for i, a, b in expr.limits}})
    else:
        for arg in expr.args:
            yield from bound_entries(arg, bound)


def ranges_in(expr: Expr) -> dict[str, tuple[tuple[Expr, Expr], ...]]:
    """How far each array's indices run: as its sums say, or else its shape."""
    sides_of: dict[str, list[Any]] = {}
    declared: dict[str, list[Any]] = {}
    for entry, bound in bound_entries(expr, {}):
        base, indices = base_of(entry), subscripts(entry)
        if not isinstance(base, sp.IndexedBase):
            continue
        known = sides_of.setdefault(base.name, [None] * len(indices))
        for place, index in enumerate(indices):
            known[place] = known[place] or bound.get(index) or own_range(index)
        declared[base.name] = [(sp.S.Zero, size - 1) for size in base.shape or ()]
    ranges = {}
    for name, known in sides_of.items():
        known = [side or each for side, each in zip(known, declared[name] or known, strict=True)]
        if all(known):
            ranges[name] = tuple(known)
    return ranges


def own_range(index: Expr) -> tuple[Expr, Expr] | None:
    return (index.lower, index.upper) if getattr(index, "upper", None) is not None else None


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
    multiplier = shaped_like(expr, limits, names.multiplier(name, kind))
    return Restriction(name, kind, expr, multiplier, () if is_matrix(expr) else limits)


def shaped_like(expr: Expr, limits: tuple[Limit, ...], name: str) -> Expr:
    """A new real symbol, matrix symbol or entry, with a number for each of those of `expr`."""
    if is_matrix(expr):
        return sp.MatrixSymbol(name, *expr.shape)
    return at((sp.IndexedBase if limits else sp.Symbol)(name, real=True), limits)
