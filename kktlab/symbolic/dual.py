"""The dual function and the dual problem, as users hold them."""

from __future__ import annotations

from collections.abc import Callable, Mapping
from dataclasses import dataclass, field
from itertools import combinations
from typing import Any, NamedTuple

import sympy as sp
from propcache import cached_property

from kktlab.api.problem import Problem
from kktlab.errors import InputError
from kktlab.model import Form, Solution, Statement
from kktlab.symbolic import matrices
from kktlab.symbolic.conditions import dual_feasibility, primal_feasibility
from kktlab.symbolic.display import Displayed, Line, Lines
from kktlab.symbolic.elimination import ClosedForm, rearranged
from kktlab.symbolic.notation import Expr, is_matrix, limits_of, mentions, relation
from kktlab.symbolic.program import Program, Restriction, base_of


@dataclass(frozen=True, repr=False, eq=False)
class DualFunction(Displayed):
    """`inf L` over the variables. Call it with multipliers, by constraint name, for a number."""

    expression: Expr | None  # None where there is no closed form; `reason` then says so
    evaluate: Callable[[Mapping[Any, Any]], float] = field(repr=False)
    minimiser: Mapping[str, Expr] = field(default_factory=dict)  # an equation for each variable
    domain: tuple[Expr, ...] = ()  # where one of these fails, the function is minus infinity
    provided: tuple[Expr, ...] = ()  # what the formula assumes
    reason: str = ""

    @property
    def has_closed_form(self) -> bool:
        return self.expression is not None

    def __call__(self, multipliers: Mapping[Any, Any] | Solution | None = None) -> float:
        given = multipliers.dual if isinstance(multipliers, Solution) else multipliers
        if not isinstance(given, Mapping | None):
            raise InputError("Multipliers are given by constraint name, as in {'g1': 0.5}.")
        return self.evaluate(given or {})

    def _lines(self) -> Lines:
        yield Line("Dual function", is_heading=True)
        if self.expression is None:
            yield Line(self.reason)
            yield Line("Call the dual function with multipliers for its value.")
            return
        yield Line("", sp.Eq(sp.Symbol("L^*"), self.expression, evaluate=False))
        yield from (Line("attained at", found) for found in self.minimiser.values())
        yield from (Line("minus infinity unless", found) for found in self.domain)
        yield from (Line("provided that", found) for found in self.provided)


class Dualised(NamedTuple):
    program: Program
    closed: ClosedForm | str  # its dual function, or why that has no formula
    added: tuple[Restriction, ...] = ()  # the equations that define variables new to the user


class DualProblem(Displayed, Problem):
    """The dual in symbols, and for numeric data a `Problem` to solve and verify.

    Its optimal value is in the primal's sense: the dual of a maximisation minimises `-L*`.
    """

    def __init__(self, statement: Statement, symbols: Callable[[], Dualised]) -> None:
        self._hold(statement)
        self._symbols = symbols

    @cached_property
    def form(self) -> Form:
        return self.assemble()

    @cached_property
    def _stated(self) -> tuple[Program, Expr | None, tuple[Expr, ...]]:
        program, closed, _ = self._symbols()
        if isinstance(closed, str):
            return program, None, tuple(map(dual_feasibility, program.inequalities))
        objective = -closed.value if program.maximize else closed.value
        return program, objective, dual_constraints(program, closed)

    @property
    def objective(self) -> Expr | None:
        """None where the dual function has no closed form."""
        return self._stated[1]

    @property
    def constraints(self) -> tuple[Expr, ...]:
        return self._stated[2]

    def _lines(self) -> Lines:
        program, objective, constraints = self._stated
        if objective is None:
            objective = sp.Symbol("L^*") * (-1 if program.maximize else 1)
        yield Line("Dual problem", is_heading=True)
        for each in self._symbols().added:
            yield Line(
                f"with a new variable, and {each.name} as the multiplier of",
                primal_feasibility(each),
            )
        yield Line("minimise" if program.maximize else "maximise", objective)
        yield from (Line("subject to", found) for found in constraints)


def dual_constraints(program: Program, closed: ClosedForm) -> tuple[Expr, ...]:
    """The signs and the domain, without the multipliers that act only as slack variables."""
    multipliers = list(program.multipliers.values())
    assumed = [r for r in closed.provided if any(mentions(r, m) for m in multipliers)]
    domain, signs = list(closed.domain), []
    for each in reversed(program.inequalities):
        own = each.multiplier if not each.limits else base_of(each.multiplier)
        uses = [found for found in (closed.value, *assumed, *domain) if mentions(found, own)]
        slack = _slack(each, uses[0]) if len(uses) == 1 and uses[0] in domain else None
        if slack is None:
            signs.append(dual_feasibility(each))
        else:
            domain[domain.index(uses[0])] = slack
    listed = dict.fromkeys(
        (*_with_absolute_values(domain, multipliers), *reversed(signs), *assumed)
    )
    strict = {found.args for found in listed if getattr(found, "rel_op", "") == ">"}
    return tuple(r for r in listed if not (getattr(r, "rel_op", "") == ">=" and r.args in strict))


def _with_absolute_values(domain: list[Expr], multipliers: list[Expr]) -> list[Expr]:
    """`k - s >= 0` and `k + s >= 0` as `|s| <= k`, where the multipliers make up `s`."""
    sides = {
        r: (r.lhs - r.rhs) * (1 if r.rel_op == ">=" else -1)
        for r in domain
        if getattr(r, "rel_op", "") in ("<=", ">=") and not is_matrix(r.lhs)
    }
    merged = dict(zip(domain, domain, strict=True))
    for first, second in combinations(sides, 2):
        terms = sp.Add.make_args(sides[first])
        s = sp.Add(*(term for term in terms if any(mentions(term, m) for m in multipliers)))
        k, limits = sides[first] - s, limits_of(first)
        if sides[second] == k - s and limits == limits_of(second) and second in merged:
            size = sp.Abs(-s if s.could_extract_minus_sign() else s, evaluate=False)
            merged[first] = relation(sp.Le, size, k, limits)
            del merged[second]
    return list(merged.values())


def _slack(each: Restriction, found: Expr) -> Expr | None:
    """`rest + k m = 0` and `m >= 0` say no more than `-rest / k >= 0`."""
    if getattr(found, "rel_op", "") != "==" or each.kind != "inequality":
        return None
    limits, multiplier = limits_of(found), each.multiplier
    if is_matrix(found.lhs):
        terms = matrices.polynomial(sp.MatAdd(found.rhs, sp.MatMul(-1, found.lhs)))
        k = terms.pop((multiplier,), sp.S.Zero)
        rest = matrices.assemble({w: -c * sp.sign(k) for w, c in terms.items()}, found.lhs.shape)
    elif is_matrix(multiplier) or [x[1:] for x in limits] != [x[1:] for x in each.limits]:
        return None
    else:
        multiplier = multiplier.xreplace(
            {a[0]: b[0] for a, b in zip(each.limits, limits, strict=True)}
        )
        k = (found.rhs - found.lhs).coeff(multiplier)
        rest = -sp.sign(k) * (found.rhs - found.lhs - k * multiplier)
    own = base_of(multiplier) if limits else multiplier
    if not k.is_number or k == 0 or mentions(rest, own):
        return None
    return rearranged(sp.Le, matrices.negated(rest), limits)
