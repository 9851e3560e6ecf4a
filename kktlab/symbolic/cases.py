"""A small KKT system, solved for each choice of the active constraints."""

from __future__ import annotations

from collections.abc import Iterator, Mapping
from dataclasses import dataclass, field, replace
from itertools import combinations
from typing import Literal

import sympy as sp

from kktlab.errors import UnsupportedError
from kktlab.symbolic.display import Displayed, Line, Lines
from kktlab.symbolic.elimination import rearranged
from kktlab.symbolic.explicit import written_out
from kktlab.symbolic.notation import Expr, atoms_of, relation, shortest
from kktlab.symbolic.program import Program, base_of

MAX_INEQUALITIES = 6  # 64 cases, which is more than anyone reads
MAX_VARIABLES = 8
_DIGITS = 40  # a number that is zero to this many digits of its terms counts as zero
_Outcome = Literal["kept", "conditional", "dropped", "unsolved"]


@dataclass(frozen=True, repr=False)
class Case(Displayed):
    """One solution of the equations with `active` tight and the other multipliers zero."""

    active: tuple[str, ...]
    outcome: _Outcome
    reason: str
    values: Mapping[Expr, Expr] = field(default_factory=dict)  # of variables and multipliers
    objective: Expr | None = None
    requires: tuple[Expr, ...] = ()  # of the parameters, and of whatever the equations leave free

    def _lines(self) -> Lines:
        yield Line(f"Active: {', '.join(self.active) or 'none'}", is_heading=True)
        if self.values:
            yield Line("", [relation(sp.Eq, *pair) for pair in self.values.items()])
        if self.requires:
            yield Line(self.reason, list(self.requires))
        else:
            yield Line(f"{self.outcome}: {self.reason}")
        if self.outcome in ("kept", "conditional"):
            yield Line("objective", self.objective)


class Cases(Displayed, tuple[Case, ...]):
    @property
    def kept(self) -> Cases:
        """The cases that give a KKT point, for all values of the parameters or for some."""
        return Cases(case for case in self if case.outcome in ("kept", "conditional"))

    def _lines(self) -> Lines:
        return (line for case in self for line in case._lines())


def solve_by_cases(program: Program) -> Cases:
    _require_small(program)
    program = written_out(program)
    _require_small(program)
    if program.lagrangian.has(sp.Abs, sp.Max, sp.Min, sp.Piecewise):
        raise UnsupportedError(
            "Solving by cases needs smooth functions. State each kink with a new variable and "
            "inequalities, such as t >= x and t >= -x for |x|."
        )
    names = [each.name for each in program.inequalities]
    system = _System(program)
    actives = (active for size in range(len(names) + 1) for active in combinations(names, size))
    return Cases(case for active in actives for case in system.cases(active))


def _require_small(program: Program) -> None:
    signed = [base_of(r.multiplier) if r.limits else r.multiplier for r in program.inequalities]
    for symbols, limit, noun in (
        (signed, MAX_INEQUALITIES, "inequalities"),
        (program.unknowns, MAX_VARIABLES, "variables"),
    ):
        size = sum(sp.Mul(*program.shape_of(symbol)) for symbol in symbols)
        if sp.S(size - limit).is_positive:
            raise UnsupportedError(
                f"Solving by cases takes at most {limit} {noun}, and this problem has {size}. "
                "Use kktlab.solve."
            )


class _System:
    """The program in exact numbers and plain symbols, so that no assumption hides a solution."""

    def __init__(self, program: Program) -> None:
        self.program = program
        multipliers = [each.multiplier for each in program.restrictions]
        self.unknowns = {symbol: sp.Dummy() for symbol in (*program.unknowns, *multipliers)}
        self.dummies = {
            atom: sp.Dummy(**({"real": True} | atom.assumptions0))
            for atom in atoms_of(program.lagrangian)
        } | self.unknowns
        self.back = {dummy: atom for atom, dummy in self.dummies.items()}
        self.lagrangian = self._plain(program.lagrangian)
        self.rows = {each: self._plain(each.expr) for each in program.restrictions}

    def _plain(self, expr: Expr) -> Expr:
        exact = {value: sp.Rational(str(value)) for value in expr.atoms(sp.Float)}
        return expr.xreplace(self.dummies | exact)

    def cases(self, active: tuple[str, ...]) -> Iterator[Case]:
        tight = [each for each in self.rows if each.kind == "equality" or each.name in active]
        zeros = {
            self.unknowns[each.multiplier]: sp.S.Zero for each in self.rows if each not in tight
        }
        lagrangian = self.lagrangian.xreplace(zeros)
        equations = [lagrangian.diff(self.unknowns[x]) for x in self.program.unknowns]
        rows = [self.rows[each] for each in tight]
        unknowns = [dummy for dummy in self.unknowns.values() if dummy not in zeros]
        if _is_contradictory(rows, unknowns):
            yield Case(active, "dropped", "these constraints cannot all be tight")
            return
        equations = [equation for equation in equations + rows if equation != 0]
        if _is_contradictory(equations, unknowns):
            yield Case(active, "dropped", "stationarity cannot hold")
            return
        try:
            solutions = sp.solve(equations, unknowns, dict=True) if equations else [{}]
        except NotImplementedError:
            solutions = []
        if not solutions:
            yield Case(active, "unsolved", "sympy finds no solution, and cannot rule one out")
        for solution in solutions:
            yield self._checked(active, solution | zeros)

    def _checked(self, active: tuple[str, ...], solution: dict[Expr, Expr]) -> Case:
        values = {x: solution[dummy] for x, dummy in self.unknowns.items() if dummy in solution}
        shown = {x: _simple(value).xreplace(self.back) for x, value in values.items()}
        dropped = Case(active, "dropped", "", shown)
        if any(v.is_number and not v.evalf(_DIGITS, chop=True).is_real for v in values.values()):
            return replace(dropped, reason="the solution is not real")
        requires = []
        for kind, side, reason in self._requirements():
            value = _simple(side.xreplace(solution))
            if value.is_number:
                rounded = value.evalf(_DIGITS, chop=True)
                holds = sp.sympify(bool(rounded.is_real and kind(rounded, 0)))
            else:
                holds = kind(value, 0) if value.is_real is not False else sp.false
            if holds == sp.false:
                return replace(dropped, reason=reason.format(value.xreplace(self.back)))
            if holds != sp.true:
                requires.append(kind(sp.factor_terms(value).as_content_primitive()[1], 0))
        requires += [
            sp.Ge(base, 0)
            for base in _radicands(sp.Tuple(*values.values()))
            if not base.is_nonnegative
        ]
        essential = _essential(requires)
        if essential is None:
            return replace(dropped, reason="no values meet its inequalities together")
        objective = _simple(self._plain(self.program.objective).xreplace(solution))
        stated = tuple(
            dict.fromkeys(rearranged(r.func, r.lhs.xreplace(self.back)) for r in essential)
        )
        outcome: _Outcome = "conditional" if stated else "kept"
        reason = "kept where" if stated else "every condition holds"
        return Case(active, outcome, reason, shown, objective.xreplace(self.back), stated)

    def _requirements(self) -> Iterator[tuple[Expr, Expr, str]]:
        """What a solution must meet, as a relation's class and side, and the reason if it fails."""
        outside = "the point is outside a function's domain"
        for logarithm in self.lagrangian.atoms(sp.log):
            yield sp.Gt, logarithm.args[0], outside
        for base in _radicands(self.lagrangian):
            yield sp.Ge, base, outside
        for each, row in self.rows.items():
            if each.kind == "inequality":
                name = each.name.replace("{", "{{").replace("}", "}}")
                yield sp.Le, row, f"it violates {name} by {{}}"
                multiplier = self.unknowns[each.multiplier]
                yield sp.Ge, multiplier, f"the multiplier of {name} is negative: {{}}"


def _radicands(expr: Expr) -> list[Expr]:
    powers = sorted(expr.atoms(sp.Pow), key=sp.default_sort_key)
    return [power.base for power in powers if not power.exp.is_integer and not power.base.is_number]


def _simple(expr: Expr) -> Expr:
    return expr if expr.is_Atom else shortest(expr, sp.simplify(expr))


def _is_contradictory(equations: list[Expr], unknowns: list[Expr]) -> bool:
    """By the Nullstellensatz on the rational equations, with their denominators kept nonzero."""
    fractions = [
        sp.fraction(sp.together(e)) for e in equations if e.is_rational_function(*unknowns)
    ]
    if not fractions:
        return False
    reciprocal = sp.Dummy()
    nonzero = reciprocal * sp.Mul(*{denominator for _, denominator in fractions}) - 1
    basis = sp.groebner(
        [*(top for top, _ in fractions), nonzero],
        reciprocal,
        *unknowns,
        order="grevlex",
        field=True,
    )
    return bool(basis.exprs == [1])


def _essential(requires: list[Expr]) -> list[Expr] | None:
    """Of polynomial inequalities in one symbol, only those that matter; None if they conflict."""
    kept, t = list(dict.fromkeys(requires)), sp.Dummy(real=True)
    for symbol in sp.Tuple(*kept).free_symbols:
        own = [r for r in kept if r.free_symbols == {symbol} and r.lhs.is_polynomial(symbol)]
        sets = {r: r.xreplace({symbol: t}).as_set() for r in own}
        whole = sp.Intersection(sp.S.Reals, *sets.values())
        if whole == sp.S.EmptySet:
            return None
        for each in own:
            if sp.Intersection(sp.S.Reals, *(sets[r] for r in sets if r != each)) == whole:
                del sets[each]
                kept.remove(each)
    return kept
