"""The optimal value `V` as a function of the parameters, and the envelope theorem.

Where the solution and its multipliers vary smoothly with a parameter `p`, `dV/dp = dL/dp` at them:
their own change adds nothing, by stationarity and complementary slackness.
"""

from __future__ import annotations

from collections.abc import Callable, Iterator, Mapping
from dataclasses import dataclass
from functools import partial

import numpy as np
import sympy as sp
from scipy.optimize import minimize

from kktlab.errors import UnsupportedError
from kktlab.frontends.sympy.variables import declared_signs
from kktlab.symbolic import matrices
from kktlab.symbolic.cases import Case, CaseAnalysis, Cases, domain_of
from kktlab.symbolic.conditions import gradient
from kktlab.symbolic.display import Displayed, Line, Lines
from kktlab.symbolic.equality_constrained import substituted
from kktlab.symbolic.inequalities import (
    are_incompatible,
    essential,
    implies,
    negation,
    simple,
    simplified,
)
from kktlab.symbolic.notation import Expr, relation, symbols_in
from kktlab.symbolic.program import Program, sizes_in

SEARCHES = 12  # for a better point, each at its own random parameters and from its own start
FEASIBLE, BETTER = 1e-12, 1e-3  # a violation of the first cannot buy an improvement of the second


@dataclass(frozen=True, repr=False, eq=False)
class OptimalValue(Displayed):
    """Each formula is a `Piecewise` unless one case covers all parameters."""

    expression: Expr
    derivatives: Mapping[Expr, Expr]  # by parameter
    provided: str = ""  # what is assumed, for a problem that is not shown to be convex

    def _lines(self) -> Lines:
        yield Line("Optimal value", is_heading=True)
        yield from _pieces("V", self.expression)
        for parameter, slope in self.derivatives.items():
            yield from _pieces(f"dV/d{parameter}", slope)
        if self.provided:
            yield Line(f"provided that {self.provided}")


def _pieces(label: str, formula: Expr) -> Lines:
    if not isinstance(formula, sp.Piecewise):
        yield Line(label, formula)
        return
    for value, condition in formula.args:
        yield Line(label, value)
        yield Line("  otherwise") if condition == sp.true else Line("  where", condition)


def envelope(program: Program) -> dict[Expr, Expr]:
    """`dL/dp` for each parameter but the sizes, with the opposite sign under maximisation."""
    symbols = set(symbols_in(program.lagrangian)) - set(sizes_in([program.lagrangian]))
    slopes = {p: gradient(program, p)[0] for p in program.parameters if p in symbols}
    return {p: matrices.negated(s) if program.maximize else s for p, s in slopes.items()}


def value_of_solution(program: Program, case: Case) -> OptimalValue:
    """Of a solution that has no duality gap, and so is optimal."""
    slopes = {p: substituted(program, s, case.values) for p, s in envelope(program).items()}
    return OptimalValue(case.objective, slopes, " and ".join(map(str, case.requires)))


def best_of_cases(analysis: CaseAnalysis) -> OptimalValue:
    """The best objective among the KKT points, and the points where the conditions may fail."""
    cases, sense = Cases(analysis.solved()), -1 if analysis.program.maximize else 1
    cases.require_solved()
    is_convex = _is_convex(analysis, sense)
    others = [] if is_convex else [c for c in analysis.irregular() if c.outcome != "dropped"]
    usable = [
        case
        for case in Cases(others).kept
        if sp.Tuple(case.objective, *case.requires).free_symbols <= {*analysis.parameters.values()}
    ]
    best = list(_best(Cases([*cases.kept, *usable]), sense * (not is_convex)))
    if not best:
        raise UnsupportedError("There is no KKT point, so the cases give no optimal value.")
    for case, conditions in best:
        if sp.Tuple(case.objective, *conditions).has(*analysis.unknowns.values()):
            raise UnsupportedError(
                f"The case with active set ({', '.join(case.active)}) has no formula in the "
                "parameters alone. Give them values with .subs({...}), or read .cases()."
            )
    provided = "" if is_convex else "the optimum is attained"
    if {case.objective for case in others} - {case.objective for case in usable}:
        provided += ", in a case that has a formula"
    # A quadratic on linear equations is bounded only where it is convex, which takes no search.
    hessian = sp.hessian(analysis.lagrangian, analysis.variables)
    is_quadratic = not (analysis.program.inequalities or hessian.has(*analysis.unknowns.values()))
    if not is_convex and (is_quadratic or _is_beaten(analysis, best, sense)):
        best = list(_without_gap(analysis, cases.kept))
        provided = "the parameters are as stated" * all(where for _, where in best)
        if not best:
            raise UnsupportedError(
                "Some feasible point is better than every KKT point. The problem is "
                "unbounded, or its optimum is not attained or is no KKT point."
            )

    def piecewise(formula: Callable[[Case], Expr]) -> Expr:
        pieces = [
            (analysis.shown(simple(formula(case), where)), sp.And(*map(analysis.shown, where)))
            for case, where in best
        ]
        # sympy would join equal pieces, under a condition that nobody can read.
        return sp.Piecewise(*pieces, evaluate=len(pieces) == 1)

    def slope(p: Expr) -> Expr:
        def at(case: Case) -> Expr:
            found = simple(sense * analysis.lagrangian.diff(p).xreplace(case.values))
            # Where multipliers do not exist or are not unique, the theorem says nothing.
            is_silent = case in usable or found.has(*analysis.unknowns.values())
            return case.objective.diff(p) if is_silent else found

        return piecewise(at)

    return OptimalValue(
        piecewise(lambda case: case.objective),
        {parameter: slope(p) for parameter, p in analysis.parameters.items()},
        provided,
    )


def _best(cases: Cases, sense: int) -> Iterator[tuple[Case, list[Expr]]]:
    """Pieces of a function, of which the first that applies has the least `sense * objective`.

    With `sense = 0`, as for a convex problem, any KKT point will do.
    """

    def lead(case: Case, other: Case) -> Expr:
        return sense * (other.objective - case.objective)

    def never_beats(case: Case, other: Case) -> bool:
        both = (*case.requires, *other.requires)
        return are_incompatible([*both, relation(sp.Gt, lead(case, other))])

    left = list(cases)
    for case in reversed(cases):
        covering = (
            o for o in left if o is not case and all(implies(case.requires, r) for r in o.requires)
        )
        if any(never_beats(case, other) for other in covering):
            left.remove(case)
    for number, case in enumerate(left):
        # Each later case must be no better, or must not apply.
        regions = [list(case.requires)]
        for other in (other for other in left[number + 1 :] if not never_beats(other, case)):
            ways = [relation(sp.Ge, lead(case, other)), *map(negation, other.requires)]
            extended = (essential([*region, way]) for region in regions for way in ways)
            regions = [region for region in extended if region is not None]
        for region in regions[::-1]:
            if any(o is not region and all(implies(region, r) for r in o) for o in regions):
                regions.remove(region)
        yield from ((case, region) for region in regions)


def _is_convex(analysis: CaseAnalysis, sense: int) -> bool:
    functions = [sense * analysis.plain(analysis.program.objective), *analysis.rows.values()]
    functions += [-row for each, row in analysis.rows.items() if each.kind == "equality"]
    return all(_convex_where(analysis, f) == [] for f in functions)


def _without_gap(analysis: CaseAnalysis, cases: Cases) -> Iterator[tuple[Case, list[Expr]]]:
    """Each case where its multipliers make `L` convex along the linear equations. By weak duality
    it is optimal there, as `p x^2 + x` has a least value for `p > 0`."""
    x, unknowns = analysis.variables, analysis.unknowns.values()
    equations = [row for each, row in analysis.rows.items() if each.kind == "equality"]
    slopes = [[row.diff(each) for each in x] for row in equations]
    linear = [slope for slope in slopes if not sp.Tuple(*slope).has(*x)]
    along = sp.Matrix.hstack(*sp.Matrix(linear).nullspace()) if linear else None
    for case in cases:
        multipliers = {m: value for m, value in case.values.items() if m not in x}
        convexity = _convex_where(analysis, analysis.lagrangian.xreplace(multipliers), along)
        if convexity is not None:
            poles = list(domain_of(sp.Tuple(*case.values.values()), []))
            strict = [relation(sp.Gt, r.lhs) for r in convexity]
            convexity += [r for r in strict if implies([*convexity, *poles], r)]
            conditions = essential([*case.requires, *convexity])
            if conditions is not None and not sp.Tuple(case.objective, *conditions).has(*unknowns):
                yield case, conditions


def _convex_where(analysis: CaseAnalysis, f: Expr, along: Expr = None) -> list[Expr] | None:
    """Conditions on the parameters under which the Hessian of `f` is semidefinite, in the
    directions `along` or in all, on a domain with linear bounds. None if none are found."""
    x = analysis.variables
    domain = [r for r in domain_of(analysis.lagrangian, []) if r.has(*x) or r.rel_op != "!="]
    # A bound such as `x >= 0` leaves one side of a pole.
    nonnegative = [-analysis.rows[each] for each in analysis.program.inequalities]
    domain = [
        relation(sp.Gt, r.lhs) if r.rel_op == "!=" and r.lhs in nonnegative else r for r in domain
    ]
    if any(r.rel_op == "!=" or not sp.hessian(r.lhs, x).is_zero_matrix for r in domain):
        return None
    H, conditions = sp.hessian(f, x), []
    # A symmetric H is semidefinite just if det(t I + H) has no negative coefficient.
    # `charpoly` would sort its factors, which fails on powers with symbolic exponents.
    M = (-(along.T * H * along if along else H)).to_DM()
    for c in (sp.simplify(M.domain.to_sympy(each)) for each in M.charpoly_berk()):
        if implies(domain, relation(sp.Ge, c)):
            continue
        for term, k in sp.expand(c).as_coefficients_dict(*x).items():
            signs = (sign for sign in (1, -1) if implies(domain, relation(sp.Ge, sign * term)))
            sign = next(signs, None)
            if sign is None:
                return None
            conditions.append(relation(sp.Ge, sign * k))
    return essential(conditions)


def _is_beaten(analysis: CaseAnalysis, best: list[tuple[Case, list[Expr]]], sense: int) -> bool:
    """Whether a local search meets a feasible point with a better objective than these pieces."""
    rng, x = np.random.default_rng(0), analysis.variables
    parameters, rows = list(analysis.parameters.values()), analysis.rows.items()
    numeric = partial(sp.lambdify, [x, parameters], docstring_limit=0)
    f = numeric(sense * analysis.plain(analysis.program.objective))
    g = [-row - 2 * FEASIBLE for each, row in rows if each.kind == "inequality"]
    h = [row for each, row in rows if each.kind == "equality"]
    # With derivatives from differences, the steps would miss even a linear equation.
    constraints = [
        {"type": kind, "fun": numeric(each), "jac": numeric(sp.Matrix(each).jacobian(x))}
        for kind, each in (("ineq", g), ("eq", h))
        if each
    ]
    violations = numeric([-row for row in g] + [abs(row) for row in h])
    descend = partial(minimize, f, method="SLSQP", tol=FEASIBLE)
    for search in range(SEARCHES):
        signs = [next(iter(declared_signs(p).values()), rng.choice([-1, 1])) for p in parameters]
        sizes = [rng.integers(1, 4) if p.is_integer else rng.lognormal() for p in parameters]
        data = np.array(signs) * np.array(sizes)
        put = dict(zip(parameters, map(sp.Float, data), strict=True))
        values = (
            float(sense * case.objective.xreplace(put))
            for case, conditions in best
            if all(simplified(relation(r.func, r.lhs.xreplace(put))) == sp.true for r in conditions)
        )
        claimed = next(values, None)
        if claimed is None:
            continue
        start = rng.normal(size=len(x)) * 10 ** (search % 3)
        points = [np.abs(start) if search % 2 else start]
        given = [each | {"args": (data,)} for each in constraints]
        with np.errstate(all="ignore"):
            descend(points[0], (data,), constraints=given, callback=points.append)
            for point in points:
                is_better = f(point, data) < claimed - BETTER * (1 + abs(claimed))
                if is_better and all(each <= FEASIBLE for each in violations(point, data)):
                    return True
    return False
