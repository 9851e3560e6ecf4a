"""Systems of equations over the reals, solved by elimination.

Each rule replaces a system by simpler ones that together have the same real solutions.
"""

from __future__ import annotations

import math
from collections import defaultdict
from collections.abc import Iterator, Mapping
from contextlib import suppress
from dataclasses import dataclass, field, replace
from functools import lru_cache

import sympy as sp
from propcache import cached_property
from sympy.functions.elementary.trigonometric import TrigonometricFunction

from kktlab.symbolic.notation import Expr, length, outermost, relation
from kktlab.symbolic.roots import DIGITS, real_points, real_roots, sign_of


@dataclass(frozen=True)
class System:
    """`equations = 0`. Any other symbol is generic: no equation holds between such symbols."""

    equations: tuple[Expr, ...]
    unknowns: tuple[Expr, ...]
    conditions: tuple[Expr, ...] = ()  # each compares its left side with zero, by >, >=, = or !=
    first: frozenset[Expr] = frozenset()  # the unknowns to eliminate before the others
    parameters: tuple[Expr, ...] = ()  # solved for in the equations that have no unknown
    values: Mapping[Expr, Expr] = field(default_factory=dict)  # of what is eliminated so far
    basis: tuple[Expr, ...] = ()  # the last Groebner basis, to tell when another adds nothing

    def where(self, values: Mapping[Expr, Expr], *conditions: Expr) -> System:
        return replace(
            self,
            equations=tuple(equation.xreplace(values) for equation in self.equations),
            conditions=tuple(
                relation(r.func, r.lhs.xreplace(values)) for r in (*self.conditions, *conditions)
            ),
            values={x: value.xreplace(values) for x, value in self.values.items()} | dict(values),
        )

    def without(self, equation: Expr, *others: Expr) -> System:
        return replace(self, equations=(*others, *(e for e in self.equations if e != equation)))

    def unknowns_in(self, *expressions: Expr) -> list[Expr]:
        symbols = sp.Tuple(*expressions).free_symbols
        own = [x for x in self.unknowns if x in symbols]
        return own or [p for p in self.parameters if p in symbols]

    @cached_property
    def _nonzero(self) -> set[Expr]:
        strict = (r.lhs for r in self.conditions if r.rel_op in (">", "!="))
        return {factor for side in strict for factor, _ in factors_of(side)[1]}

    def factors(self, expr: Expr) -> list[Expr]:
        """Those that can be zero. An expression that is always zero has the factor 0."""
        constant, factors = factors_of(expr)
        if constant == 0:
            return [sp.S.Zero]
        found = []
        for factor in (factor for factor, power in factors if power > 0):
            if factor.is_Pow:
                found += self.factors(factor.base)
            elif not self.unknowns_in(factor):
                is_zero = sign_of(factor) == 0 if factor.is_number else sp.simplify(factor) == 0
                found += [sp.S.Zero] * is_zero
            elif factor not in self._nonzero and with_known_signs(factor).is_zero is not False:
                found.append(factor)
        return found


def with_known_signs(expr: Expr) -> Expr:
    """With a signed symbol for each root and each power, whose base is taken to allow it."""
    powers = [p for p in expr.atoms(sp.Pow) if not (p.exp.is_integer or p.is_number)]
    is_positive = {p: p.base.is_positive or not (p.exp.is_number and p.exp > 0) for p in powers}
    signs = {p: "positive" if is_positive[p] else "nonnegative" for p in powers}
    return expr.xreplace({p: sp.Dummy(**{signs[p]: True}) for p in powers})


@lru_cache(maxsize=4096)  # the cases of one problem share most of their equations
def factors_of(expr: Expr) -> tuple[Expr, list[tuple[Expr, int]]]:
    """A number, and the irreducible factors with their powers, negative in the denominator."""
    if expr.is_number:
        return (expr if sign_of(expr) else sp.S.Zero), []
    # Polynomial algebra would multiply out the inside of a function or of a power.
    dummies: dict[Expr, Expr] = defaultdict(sp.Dummy)
    opaque = {node: dummies[node] for node in outermost(expr, sp.Function)}
    for node in sorted(expr.atoms(sp.Pow), key=sp.default_sort_key):
        if not node.exp.is_Rational:  # u^(2 a + 1) is (u^a)^2 u
            whole, rest = sp.expand_mul(node.exp).as_coeff_Add()
            terms = (term.as_coeff_Mul(rational=True) for term in sp.Add.make_args(rest))
            powers = (dummies[node.base ** (e / k.q)] ** k.p for k, e in terms)
            opaque[node] = node.base**whole * sp.Mul(*powers)
    back = {dummy: node for node, dummy in dummies.items()}
    constant, factors = sp.S.One, []
    for part in sp.Mul.make_args(sp.factor(expr.xreplace(opaque))):
        base, power = part.as_base_exp() if part.is_Pow and part.exp.is_Integer else (part, 1)
        if part.is_number:
            constant *= part
        elif base.is_Pow and base.exp.is_negative:
            factors.append(((1 / base).xreplace(back), -1))
        else:
            factors.append((base.xreplace(back), int(power)))
    return constant, factors


def without_logarithms(expr: Expr) -> Expr:
    """`c + sum(k log u)`, for rational `k`, has the sign of `exp(c) prod(u^k) - 1`."""
    terms = [term.as_coeff_Mul(rational=True) for term in sp.Add.make_args(expr)]
    logarithms = [(k, u) for k, u in terms if isinstance(u, sp.log) and not u.is_number]
    c = expr - sp.Add(*(k * u for k, u in logarithms))
    if not (logarithms and c.is_number):
        return expr
    scale = math.lcm(*(k.q for k, _ in logarithms))
    return sp.exp(scale * c) * sp.Mul(*(u.args[0] ** (scale * k) for k, u in logarithms)) - 1


def solve(system: System) -> Iterator[System]:
    """Its real solutions. One that still has equations could not be solved."""
    if any(_fails(condition) for condition in system.conditions):
        return
    factored = [system.factors(equation) for equation in system.equations]
    factored = sorted((each for each in factored if 0 not in each), key=len)
    if factored and not factored[0]:
        return
    system = replace(system, equations=tuple(dict.fromkeys(sp.Mul(*each) for each in factored)))
    if not factored:
        yield system
        return
    if len(factored[-1]) > 1:  # a product is zero where one of its factors is
        simpler = [system.without(sp.Mul(*factored[-1]), factor) for factor in factored[-1]]
    else:
        rules = (
            _isolate,
            _logarithms,
            _sum_of_squares,
            _radicals,
            _groebner,
            _isolate_by_cases,
            _univariate,
        )
        found = next((each for rule in rules if (each := rule(system)) is not None), None)
        if found is None:
            yield from _last_resort(system)
            return
        simpler = found
    for branch in simpler:
        yield from solve(branch)


def _fails(condition: Expr) -> bool:
    side = condition.lhs
    if not side.is_number:
        return bool(side.has(sp.nan, sp.zoo))
    sign = sign_of(side)
    return sign is None or not condition.func(sign, 0)


def _linear(system: System) -> Iterator[tuple[Expr, Expr, Expr, Expr]]:
    """Each equation that is `slope * x + rest`, with those three."""
    for equation in system.equations:
        for x in system.unknowns_in(equation):
            if equation.is_polynomial(x) and not (slope := equation.diff(x)).has(x):
                yield equation, x, slope, equation.xreplace({x: sp.S.Zero})


def _powers(system: System) -> Iterator[tuple[Expr, Expr, Expr, Expr]]:
    """Each equation that says `c x^k = 1` and has one root, with those three."""
    for equation in system.equations:
        for x in system.unknowns_in(equation):
            terms: dict[Expr, Expr] = {}
            for term in sp.Add.make_args(equation):
                constant, varying = term.as_independent(x, as_Add=False)
                terms[varying] = terms.get(varying, 0) + constant
            if len(terms) == 2:
                (u, a), (v, b) = terms.items()
                base, k = sp.powsimp(u / v).as_base_exp()
                is_monotone = base == x and not k.has(x) and (x.is_positive or not k.is_integer)
                if is_monotone and abs(k) != 1 and not system.factors(a * b * u * v):
                    yield equation, x, -a / b, k


def _isolate(system: System) -> list[System] | None:
    """Solves one equation for one unknown, where that takes no division by what may be zero."""
    options = [
        (e, x, (1 / c) ** (1 / k), [relation(sp.Gt, c)]) for e, x, c, k in _powers(system)
    ] + [(e, x, -rest / k, []) for e, x, k, rest in _linear(system) if not system.factors(k)]
    if not options:
        return None

    def order(option: tuple[Expr, Expr, Expr, list[Expr]]) -> tuple[int, ...]:
        equation, x, value, is_power = option
        is_coupled = len(system.unknowns_in(equation)) > 1
        return is_coupled, x not in system.first, not is_power, length(value)

    equation, x, value, conditions = min(options, key=order)
    return [system.without(equation).where({x: value}, *conditions)]


def _isolate_by_cases(system: System) -> list[System] | None:
    """`slope * x + rest = 0` gives `x`, unless `slope = rest = 0`."""
    options = sorted(
        _linear(system), key=lambda each: (each[1] not in system.first, length(each[2]))
    )
    for equation, x, slope, rest in options:
        solved = system.without(equation).where({x: -rest / slope}, relation(sp.Ne, slope))
        return [solved, system.without(equation, slope, rest)]
    return None


def _logarithms(system: System) -> list[System] | None:
    equations = tuple(map(without_logarithms, system.equations))
    return None if equations == system.equations else [replace(system, equations=equations)]


def _sum_of_squares(system: System) -> list[System] | None:
    """Terms of one sign add up to zero only if each is zero."""
    for equation in (e for e in system.equations if e.is_Add):
        terms = sp.Add.make_args(with_known_signs(equation))
        if all(t.is_nonnegative for t in terms) or all(t.is_nonpositive for t in terms):
            return [system.without(equation, *equation.args)]
    return None


def _radicals(system: System) -> list[System] | None:
    """A root `u^(1/q)` becomes a new unknown `t >= 0`, with `t^q = u`."""
    powers = sorted(sp.Tuple(*system.equations).atoms(sp.Pow), key=sp.default_sort_key)
    roots = [p for p in powers if p.exp.is_Rational and p.exp.q > 1 and p.has(*system.unknowns)]
    if not roots:
        return None
    t, base = sp.Dummy(nonnegative=True), roots[0].base
    q = math.lcm(*(p.exp.q for p in roots if p.base == base))
    put = {p: t ** (p.exp * q) for p in roots if p.base == base}
    equations = (*(equation.xreplace(put) for equation in system.equations), t**q - base)
    extended = replace(system, equations=equations, unknowns=(*system.unknowns, t))
    return [extended.where({}, relation(sp.Ge, t))]


def _groebner(system: System) -> list[System] | None:
    equations = system.equations
    unknowns = [x for x in (*system.unknowns, *system.parameters) if sp.Tuple(*equations).has(x)]
    if len(equations) == 1 or not all(e.is_polynomial(*unknowns) for e in equations):
        return None
    unknowns.sort(key=lambda x: x not in system.first)
    is_rational = all(sp.Poly(e, *unknowns).domain in (sp.ZZ, sp.QQ) for e in equations)
    if is_rational:
        basis = sp.groebner(equations, *unknowns, order="grevlex", field=True)
        if basis.exprs == [1]:
            return []
        if basis.is_zero_dimensional:
            return [replace(system, equations=()).where(point) for point in real_points(basis)]
    if any(_linear(system)):
        return None
    triangular = tuple(sp.groebner(equations, *unknowns, order="lex", field=True).exprs)
    if triangular == system.basis:
        return None
    return [replace(system, equations=triangular, basis=triangular)]


def _univariate(system: System) -> list[System] | None:
    """The roots of the polynomial equation with the fewest unknowns, in one of them."""
    equation = min(system.equations, key=lambda e: len(system.unknowns_in(e)))
    unknowns = system.unknowns_in(equation)
    if len(unknowns) > 1 and len(system.equations) > 1:
        return None
    for x in (x for x in reversed(unknowns) if equation.is_polynomial(x)):
        poly = sp.Poly(equation, x)
        roots = None if system.factors(poly.LC()) else real_roots(poly)
        if roots is not None:
            found = []
            for value, conditions in roots:
                zeros, others = sp.sift(conditions, lambda r: r.rel_op == "==", binary=True)
                rest = system.without(equation, *(r.lhs for r in zeros))
                found.append(rest.where({x: value}, *others))
            return found
    return None


def _last_resort(system: System) -> Iterator[System]:
    """A polynomial with no formula for its roots stays as a condition; sympy tries the rest."""
    equations, unknowns = system.equations, system.unknowns_in(*system.equations)
    solved = replace(system, equations=())
    if all(equation.is_polynomial(*unknowns) for equation in equations):
        is_plain = len(equations) == 1
        yield solved.where({}, relation(sp.Eq, equations[0])) if is_plain else system
        return
    try:
        points = sp.solve(equations, unknowns, dict=True)
    except NotImplementedError:
        points = []
    slope = equations[0].diff(unknowns[0])
    has_one_root = len(equations) == len(unknowns) == 1 and (slope.is_positive or slope.is_negative)
    if has_one_root and not points and len(equations[0].free_symbols) == 1:
        with suppress(ValueError):  # the search did not converge
            points = [{unknowns[0]: sp.nsolve(*equations, 1, prec=DIGITS, maxsteps=DIGITS)}]
    for point in points:
        yield from solve(solved.where(point))
    # sympy gives one period of a sine's roots, and may give one branch of Lambert's function.
    has_branches = any(v.has(sp.LambertW) for point in points for v in point.values())
    is_periodic = sp.Tuple(*equations).has(TrigonometricFunction)
    if not points or is_periodic or (has_branches and not has_one_root):
        yield system
