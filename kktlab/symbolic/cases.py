"""A small KKT system, solved for each choice of the active constraints."""

from __future__ import annotations

from collections.abc import Iterable, Iterator, Mapping
from copy import copy
from dataclasses import dataclass, field, replace
from itertools import combinations
from typing import Literal

import sympy as sp
from sympy.core.function import AppliedUndef

from kktlab.errors import InputError, UnsupportedError
from kktlab.symbolic.display import Displayed, Line, Lines
from kktlab.symbolic.elimination import rearranged
from kktlab.symbolic.equations import System, solve
from kktlab.symbolic.explicit import written_out
from kktlab.symbolic.inequalities import are_incompatible, essential, implies, simple, simplified
from kktlab.symbolic.notation import Expr, atoms_of, length, relation
from kktlab.symbolic.program import Program, Restriction, base_of
from kktlab.symbolic.roots import sign_of

MAX_INEQUALITIES = 6  # 64 cases, which is more than anyone reads
MAX_VARIABLES = 8
SHORT = 20  # nodes of a number's formula, past which its digits say more
_Outcome = Literal["kept", "conditional", "dropped", "unsolved"]


@dataclass(frozen=True, repr=False)
class Case(Displayed):
    """One solution of the equations with `active` tight and the other multipliers zero."""

    active: tuple[str, ...]
    outcome: _Outcome
    reason: str
    values: Mapping[Expr, Expr] = field(default_factory=dict)  # of variables and multipliers
    objective: Expr = None  # only of a case that is kept
    requires: tuple[Expr, ...] = ()  # of the parameters, and of whatever the equations leave free

    def _lines(self) -> Lines:
        yield Line(f"Active: {', '.join(self.active) or 'none'}", is_heading=True)
        if self.values:
            yield Line("", [relation(sp.Eq, *pair) for pair in self.values.items()])
        outcome = "" if self.outcome == "conditional" else f"{self.outcome}: "
        yield Line(outcome + self.reason, list(self.requires))
        if self.outcome in ("kept", "conditional"):
            yield Line("objective", self.objective)


class Cases(Displayed, tuple[Case, ...]):
    @property
    def kept(self) -> Cases:
        """The cases that give a KKT point, for all values of the parameters or for some."""
        return Cases(case for case in self if case.outcome in ("kept", "conditional"))

    @property
    def condition(self) -> Expr:
        """Where some case gives a KKT point: true, false, or a condition on the parameters."""
        self.require_solved()
        condition = sp.Or(*(sp.And(*case.requires) for case in self.kept))
        return sp.true if condition.simplify() == sp.true else condition

    def require_solved(self) -> None:
        for case in (case for case in self if case.outcome == "unsolved"):
            raise UnsupportedError(
                f"The case with active set ({', '.join(case.active)}) is unsolved. "
                "Give the parameters values with .subs({...}), or use kktlab.solve."
            )

    def _lines(self) -> Lines:
        return (line for case in self for line in case._lines())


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


class CaseAnalysis:
    """The program in exact numbers and plain symbols, so that no assumption hides a solution."""

    def __init__(self, program: Program) -> None:
        _require_small(program)
        self.program = program = written_out(program)
        _require_small(program)
        if program.lagrangian.has(sp.Abs, sp.Max, sp.Min, sp.Piecewise):
            raise UnsupportedError(
                "Solving by cases needs smooth functions. State each kink with a new variable and "
                "inequalities, such as t >= x and t >= -x for |x|."
            )
        for call in program.lagrangian.atoms(AppliedUndef):
            raise UnsupportedError(
                f"Solving by cases needs a formula for {call}. Give it one with "
                f".subs({{{call.func}: sympy.Lambda(...)}}), or read .conditions."
            )
        multipliers = [each.multiplier for each in program.restrictions]
        self.unknowns = {x: sp.Dummy(str(x), real=True) for x in (*program.unknowns, *multipliers)}
        self.variables = [self.unknowns[x] for x in program.unknowns]
        self.parameters = {
            atom: sp.Dummy(str(atom), **({"real": True} | atom.assumptions0))
            for atom in atoms_of(program.lagrangian)
            if atom not in self.unknowns
        }
        self.back = {dummy: atom for atom, dummy in (self.unknowns | self.parameters).items()}
        self.lagrangian = self.plain(program.lagrangian)
        self.rows = {each: self.plain(each.expr) for each in program.restrictions}

    def plain(self, expr: Expr) -> Expr:
        exact = {value: sp.Rational(str(value)) for value in expr.atoms(sp.Float)}
        return expr.xreplace(self.unknowns | self.parameters | exact)

    def shown(self, expr: Expr) -> Expr:
        """In the user's symbols, with digits for each number that has no short formula."""
        if expr.is_Relational:
            return rearranged(expr.func, self.shown(expr.lhs))
        if expr.is_number and (expr.has(sp.Float) or length(expr) > SHORT):
            return sp.S.Zero if sign_of(expr) == 0 else expr.evalf(chop=True)
        return expr.xreplace(self.back | {x: x.evalf() for x in expr.atoms(sp.Float)})

    def cases(self) -> Cases:
        return Cases(self._shown_case(case) for case in self.solved())

    def check(self, candidate: Mapping[Expr, Expr]) -> Cases:
        """The cases with these values, without any that only repeats a part of another."""
        equations = tuple(self.plain(x - value) for x, value in candidate.items())
        for stranger in sp.Tuple(*equations).free_symbols - set(self.back):
            raise InputError(f"The candidate uses {stranger}, which is no symbol of the problem.")
        cases = (
            _restricted(case, where)
            for piece, where in _branches(sp.Tuple(*equations).rewrite(sp.Piecewise), sp.true)
            for case in self.solved(tuple(piece))
        )
        return Cases(map(self._shown_case, _distinct(cases, self.variables)))

    def solved(self, candidate: tuple[Expr, ...] = ()) -> Iterator[Case]:
        """In the plain symbols, with each requirement as a comparison with zero."""
        names = [each.name for each in self.program.inequalities]
        for size in range(len(names) + 1):
            for active in combinations(names, size):
                yield from _distinct(self._cases(active, candidate), list(self.back))

    def irregular(self, done: tuple[Expr, ...] = ()) -> Iterator[Case]:
        """The feasible points at which an optimum need not be a KKT point.

        At Fritz John points, multipliers that are not all zero cancel the constraints' gradients.
        The others are at the edge of a root's domain, and solve the problem restricted to it.
        The edges in `done` are searched already.
        """
        program, free = self.program, self.variables
        roots = [p for p in program.lagrangian.atoms(sp.Pow) if p.base.has(*program.unknowns)]
        roots = [p for p in roots if p.exp.is_positive and not p.exp.is_integer]
        domain = list(domain_of(self.lagrangian, [], is_closed=True))
        if not all(sp.hessian(row, free).is_zero_matrix for row in self.rows.values()):
            abnormal = copy(self)
            weights = {each: self.unknowns[each.multiplier] for each in self.rows}
            abnormal.lagrangian = sum(weights[each] * row for each, row in self.rows.items())
            size = sum(w ** (2 if each.kind == "equality" else 1) for each, w in weights.items())
            for case in abnormal.solved((size - 1,)):
                if not any(p in case.values for p in self.parameters.values()):  # they are generic
                    yield _restricted(case, domain)
        for base in sorted({p.base for p in roots} - set(done), key=sp.default_sort_key):
            zero = {p: sp.S.Zero for p in roots if p.base == base}
            rows = [replace(each, expr=each.expr.xreplace(zero)) for each in program.restrictions]
            rows.append(Restriction("edge", "equality", base, sp.Dummy()))
            objective = program.objective.xreplace(zero)
            # A factor that is multiplied by zero still has its domain.
            left = sp.Tuple(objective, *(each.expr for each in rows))
            lost = {p.base.xreplace(zero) for p in roots if p not in zero and not left.has(p)}
            lost -= {-each.expr for each in program.inequalities}
            for u in sorted(lost, key=sp.default_sort_key):
                rows.append(Restriction(f"{u} >= 0", "inequality", -u, sp.Dummy()))
            edge = self._restated(replace(program, objective=objective, restrictions=tuple(rows)))
            if not edge.lagrangian.has(sp.zoo, sp.nan):
                yield from (_restricted(c, domain) for c in (*edge.solved(), *edge.irregular(done)))
            done += (base,)

    def _restated(self, program: Program) -> CaseAnalysis:
        """The analysis of another program in the same variables and parameters."""
        other = copy(self)
        new = {r.multiplier: sp.Dummy(real=True) for r in program.restrictions}
        other.program, other.unknowns = program, new | self.unknowns
        other.back = self.back | {dummy: x for x, dummy in other.unknowns.items()}
        other.lagrangian = other.plain(program.lagrangian)
        other.rows = {each: other.plain(each.expr) for each in program.restrictions}
        return other

    def _shown_case(self, case: Case) -> Case:
        return replace(
            case,
            values={
                self.back[x]: self.shown(value)
                for x, value in case.values.items()
                if x not in self.parameters.values() or case.outcome == "dropped"
            },
            objective=None if case.objective is None else self.shown(case.objective),
            requires=tuple(map(self.shown, case.requires)),
        )

    def _cases(self, active: tuple[str, ...], candidate: tuple[Expr, ...]) -> Iterator[Case]:
        tight = [each for each in self.rows if each.kind == "equality" or each.name in active]
        zeros = {self.unknowns[r.multiplier]: sp.S.Zero for r in self.rows if r not in tight}
        lagrangian, variables = self.lagrangian.xreplace(zeros), self.variables
        domain = [*domain_of(self.lagrangian, []), *domain_of(lagrangian, variables)]
        nonnegative = [-self.rows[each] for each in self.program.inequalities]
        domain += [
            relation(sp.Gt, r.lhs) for r in domain if r.rel_op == "!=" and r.lhs in nonnegative
        ]
        # With a symbol that is known to be positive, sympy's algebra on powers goes further.
        signed = {x: sp.Dummy(positive=True) for x in variables if relation(sp.Gt, x) in domain}
        unsigned = {dummy: x for x, dummy in signed.items()}
        multipliers = [self.unknowns[each.multiplier] for each in tight]
        rows = (*(e.xreplace(zeros) for e in candidate), *(self.rows[each] for each in tight))
        stationarity = tuple(lagrangian.xreplace(signed).diff(signed.get(x, x)) for x in variables)
        on_rows = System(
            rows,
            (*variables, *multipliers),
            first=frozenset(multipliers),
            parameters=tuple(self.parameters.values()) * bool(candidate),
        )
        in_domain = replace(on_rows.where(signed, *domain), unknowns=(*unsigned, *on_rows.unknowns))
        found = list(solve(replace(in_domain, equations=in_domain.equations + stationarity)))
        for each in found:
            values = {x: each.values.get(x, x).xreplace(unsigned) for x in self.back}
            values = {x: value for x, value in values.items() if value != x} | zeros
            conditions = [relation(r.func, r.lhs.xreplace(unsigned)) for r in each.conditions]
            requirements = (r for r, *_ in self._requirements(active, values, conditions))
            if each.equations and essential(requirements) is not None:
                left = tuple(relation(sp.Eq, e.xreplace(unsigned)) for e in each.equations)
                yield Case(active, "unsolved", "these equations are left", requires=left)
                continue
            yield self._checked(active, values, conditions)
        if not found:
            yield Case(active, "dropped", _why_none(on_rows, in_domain, bool(candidate)))

    def _checked(
        self, active: tuple[str, ...], solution: dict[Expr, Expr], conditions: list[Expr]
    ) -> Case:
        values = {x: simple(solution[x]) for x in self.back if x in solution}
        dropped = Case(active, "dropped", "", values)
        if any((v.is_number and sign_of(v) is None) or v.has(sp.I) for v in values.values()):
            return replace(dropped, reason="the solution is not real")
        requirements = list(self._requirements(active, values, conditions))
        for condition, reason, amount in requirements:
            if simplified(condition) == sp.false:
                shown = "" if amount is None else f" {self.shown(simple(amount))}"
                return replace(dropped, reason=reason + shown)
        requires = essential(condition for condition, *_ in requirements)
        if requires is None:
            return replace(dropped, reason="no values meet its inequalities together")
        objective = simple(self.plain(self.program.objective).xreplace(values), requires)
        values = {x: simple(value, requires) for x, value in values.items()}
        if requires:
            return Case(active, "conditional", "kept where", values, objective, tuple(requires))
        return Case(active, "kept", "every condition holds", values, objective)

    def _requirements(
        self, active: tuple[str, ...], solution: dict[Expr, Expr], conditions: list[Expr]
    ) -> Iterator[tuple[Expr, str, Expr | None]]:
        """What a solution must meet, each with the reason and the amount to give if it fails."""
        for each in self.program.inequalities:
            if each.name in active:
                value = self.unknowns[each.multiplier].xreplace(solution)
                yield relation(sp.Ge, value), f"the multiplier of {each.name} is negative:", value
            else:
                value = self.rows[each].xreplace(solution)
                yield relation(sp.Ge, -value), f"it violates {each.name} by", value
        for condition in (*conditions, *domain_of(sp.Tuple(*solution.values()), [])):
            # Parameters are generic, so no formula in them alone is zero.
            if condition.rel_op != "!=" or condition.has(*self.unknowns.values()):
                yield condition, "the point is outside a function's domain", None
        for p in (p for p in self.parameters.values() if p in solution):
            yield relation(sp.Eq, p - solution[p]), f"it needs {self.back[p]} to be", solution[p]


def _branches(formulas: Expr, where: Expr) -> Iterator[tuple[Expr, list[Expr]]]:
    """The formulas for each choice of their pieces, with the conditions of that choice."""
    for node in sorted(sp.Tuple(formulas, where).atoms(sp.Piecewise), key=length)[:1]:
        for value, condition in node.args:
            yield from _branches(*sp.Tuple(formulas, where & condition).xreplace({node: value}))
            where &= ~condition
        return
    for way in sp.Or.make_args(sp.to_dnf(sp.to_nnf(where))):
        sides = (r.reversed if r.rel_op[0] == "<" else r for r in way.atoms(sp.Rel))
        conditions = essential(relation(r.func, r.lhs - r.rhs) for r in sides)
        if way != sp.false and conditions is not None:
            yield formulas, conditions


def _restricted(case: Case, conditions: list[Expr]) -> Case:
    if not conditions or case.outcome in ("dropped", "unsolved"):
        return case
    at_case = (relation(r.func, r.lhs.xreplace(case.values)) for r in conditions)
    requires = essential([*case.requires, *at_case])
    if requires is None:
        return Case(case.active, "dropped", "the candidate has another formula there", case.values)
    if not requires:
        return case
    return replace(case, outcome="conditional", reason="kept where", requires=tuple(requires))


def _distinct(cases: Iterable[Case], symbols: list[Expr]) -> list[Case]:
    """Without repeats, nor any kept case that is an instance of another in these symbols."""
    listed = list(cases)
    found = [case for place, case in enumerate(listed) if case not in listed[:place]]

    def is_instance(case: Case, other: Case) -> bool:
        differences = ((x.xreplace(other.values) - x).xreplace(case.values) for x in symbols)
        required = (relation(r.func, r.lhs.xreplace(case.values)) for r in other.requires)
        return all(simplified(relation(sp.Eq, each)) == sp.true for each in differences) and all(
            simplified(r) != sp.false and implies(case.requires, r) for r in required
        )

    for case in reversed(Cases(found).kept):
        if any(other is not case and is_instance(case, other) for other in Cases(found).kept):
            found.remove(case)
    return found


def domain_of(expr: Expr, variables: list[Expr], *, is_closed: bool = False) -> Iterator[Expr]:
    """Where it is defined, and has derivatives by these variables. Only if `is_closed` is `0^a`
    defined for a positive symbol `a`."""
    for node in sorted(expr.atoms(sp.Pow, sp.log), key=sp.default_sort_key):
        base, power = (node.args[0], None) if isinstance(node, sp.log) else node.args
        if base.is_number:
            continue
        if power is None or not (power.is_number or power.is_integer):  # u^a is exp(a log u)
            yield relation(sp.Ge if is_closed and power and power.is_positive else sp.Gt, base)
        elif not power.is_integer:
            is_smooth_at_zero = power > (1 if base.has(*variables) else 0)
            yield relation(sp.Ge if is_smooth_at_zero else sp.Gt, base)
        elif power.is_negative:
            yield relation(sp.Ne, base)


def _why_none(on_rows: System, in_domain: System, is_candidate: bool) -> str:
    def has_solution(system: System) -> bool:
        return any(not are_incompatible(each.conditions) for each in solve(system))

    if not has_solution(on_rows):
        return "these constraints cannot all be tight" + " at the candidate" * is_candidate
    if not has_solution(in_domain):
        return "a function or its derivative is undefined there"
    return "stationarity cannot hold" + " in the functions' domain" * bool(in_domain.conditions)
