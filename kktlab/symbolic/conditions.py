"""The KKT conditions of a program."""

from __future__ import annotations

from collections.abc import Iterator, Mapping
from dataclasses import dataclass, fields

import sympy as sp
from sympy.core.symbol import Str

from kktlab.symbolic import indices, matrices
from kktlab.symbolic.display import Displayed, Line, Lines
from kktlab.symbolic.notation import (
    ENTRIES,
    AbsSlope,
    Expr,
    InCone,
    InDualCone,
    Limit,
    Subgradients,
    is_matrix,
    mentions,
    relation,
    split_terms,
)
from kktlab.symbolic.program import Program, Restriction, base_of

Group = Mapping[str, Expr]


@dataclass(frozen=True, repr=False, eq=False)
class KKTSystem(Displayed, Mapping[str, Group]):
    """Relations by the name of their variable or constraint. The groups are keys too."""

    stationarity: Group
    primal_feasibility: Group
    dual_feasibility: Group
    complementary_slackness: Group

    def __getitem__(self, name: str) -> Group:
        groups: dict[str, Group] = {key: getattr(self, key) for key in self}
        return groups[name]

    def __iter__(self) -> Iterator[str]:
        return (member.name for member in fields(self))

    def __len__(self) -> int:
        return len(fields(self))

    def _lines(self) -> Lines:
        for key, group in self.items():
            if group:
                yield Line(key.replace("_", " ").capitalize(), is_heading=True)
                yield from (Line(name, found) for name, found in group.items())
        if any(found.has(AbsSlope, Subgradients) for found in self.stationarity.values()):
            yield Line("Stationarity holds for some choice of the subgradients.")


def conditions(program: Program) -> KKTSystem:
    return KKTSystem(
        {str(unknown): _stationarity(program, unknown) for unknown in program.unknowns},
        {each.name: primal_feasibility(each) for each in program.restrictions},
        {each.name: dual_feasibility(each) for each in program.inequalities},
        {each.name: _slackness(each) for each in program.inequalities},
    )


def has_entries(expr: Expr, unknown: Expr) -> bool:
    return any(base_of(entry) == unknown for entry in expr.atoms(*ENTRIES))


def _stationarity(program: Program, unknown: Expr) -> Expr:
    slope, limits = gradient(program, unknown)
    return relation(sp.Eq, slope, limits=limits)


def gradient(program: Program, unknown: Expr) -> tuple[Expr, tuple[Limit, ...]]:
    """Of `L`: in matrix notation where that is how the symbol is written, or else with indices."""
    part, _ = split_terms(program.lagrangian, unknown)
    in_sums = any(mentions(node, unknown) for node in part.atoms(sp.Sum))
    if not (in_sums or has_entries(part, unknown) or isinstance(unknown, sp.IndexedBase)):
        return matrices.gradient(part, unknown, program.symmetric), ()
    free = program.indices_of(unknown)
    slope = indices.gradient(indices.with_indices(part, unknown), unknown, free)
    slope, limits = program.letters.name(slope, free)
    return indices.gathered(slope), limits


def primal_feasibility(each: Restriction) -> Expr:
    kind = {"inequality": sp.Le, "equality": sp.Eq}.get(each.kind)
    if kind is None:
        return InCone(matrices.negated(each.expr), Str(each.kind))
    return relation(kind, each.expr, limits=each.limits)


def dual_feasibility(each: Restriction) -> Expr:
    if each.kind != "inequality":
        return InDualCone(each.multiplier, Str(each.kind))
    return relation(sp.Ge, each.multiplier, limits=each.limits)


def _slackness(each: Restriction) -> Expr:
    if each.kind != "inequality":
        return relation(sp.Eq, each.term)
    product = sp.HadamardProduct if is_matrix(each.expr) else sp.Mul
    return relation(sp.Eq, product(each.multiplier, each.expr), limits=each.limits)
