"""Conditions on real symbols: which can hold together, and which follow from the others.

Each compares its left side with zero, by >, >=, = or !=. What cannot be decided is kept.
"""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Iterable, Iterator, Sequence
from functools import lru_cache
from itertools import pairwise, product

import sympy as sp

from kktlab.symbolic.equations import (
    System,
    factors_of,
    solve,
    with_known_signs,
    without_logarithms,
)
from kktlab.symbolic.notation import Expr, length, relation, shortest
from kktlab.symbolic.roots import DIGITS, sign_of

MAX_ROWS = 200  # Fourier-Motzkin elimination can square their number at each step
_Row = tuple[dict[Expr, Expr], bool]  # coefficients by monomial, and whether the sum is > or >= 0


@lru_cache(maxsize=4096)
def simplified(condition: Expr) -> Expr:
    """True, false, or the condition without its factors of known sign."""
    if not condition.is_Relational:
        return condition
    kind, side = condition.func, condition.lhs
    if side.is_number or side.has(sp.nan, sp.zoo):
        sign = sign_of(side) if side.is_number else None
        return sp.false if sign is None else kind(sign, 0)
    constant, factors = factors_of(without_logarithms(side))
    sign, kept = sp.S(sign_of(constant) or 0), []
    for factor, power in factors:
        known = with_known_signs(factor)
        sign *= (-1) ** (power % 2) if known.is_negative else 1
        is_root_below = power < 0 and factor.is_Pow and known.is_nonnegative
        if not (known.is_positive or known.is_negative or is_root_below):
            kept.append((factor, power))
    if kept and all(power < 0 for _, power in kept) and kind is not sp.Eq:  # 1 / u >= 0 is u > 0
        kind, kept = sp.Gt if kind is sp.Ge else kind, [(f, -power) for f, power in kept]
    side = sign * sp.Mul(*(factor**power for factor, power in kept))
    known = with_known_signs(side)
    decided = kind(known, 0) if known.is_extended_real is not False else sp.false
    return decided if decided in (sp.true, sp.false) else relation(kind, side)


def essential(conditions: Iterable[Expr]) -> list[Expr] | None:
    """Without those that follow from the others; None if they cannot all hold."""
    kept = [r for r in dict.fromkeys(map(simplified, conditions)) if r != sp.true]
    if are_incompatible(kept):
        return None
    for number, each in enumerate(kept):
        others, side = kept[:number] + kept[number + 1 :], each.lhs
        constant, factors = factors_of(side)
        if len(factors) > 1:
            side = constant * sp.Mul(*((strict_sign(f, others) or f) ** k for f, k in factors))
            kept[number] = simplified(relation(each.func, side))
    kept = [each for each in dict.fromkeys(kept) if each != sp.true]
    for each in sorted(kept, key=length, reverse=True):
        if implies([other for other in kept if other != each], each):
            kept.remove(each)
    return kept


def strict_sign(expr: Expr, conditions: Sequence[Expr]) -> Expr:
    """1 or -1 if the conditions give it that sign, or else 0."""
    signs = (sign for sign in (1, -1) if implies(conditions, relation(sp.Gt, sign * expr)))
    return sp.S(next(signs, 0))


def simple(expr: Expr, conditions: Sequence[Expr] = ()) -> Expr:
    """A short form of it, where the conditions hold."""
    if expr.is_Atom or expr.has(sp.Float):
        return expr
    if expr.is_rational_function() and not expr.is_number:
        return shortest(expr, sp.factor(expr), sp.cancel(expr))
    positive: dict[Expr, Expr] = defaultdict(lambda: sp.Dummy(positive=True))

    def split(base: Expr, exponent: Expr) -> Expr:
        """`(u v)^a` is `u^a v^a`, once `u` and `v` are known to be positive."""
        constant, factors = factors_of(base)
        signs = [strict_sign(factor, conditions) for factor, _ in factors]
        if exponent.is_integer or not all(signs):
            return base**exponent
        for sign, (factor, power) in zip(signs, factors, strict=True):
            is_plain = factor.is_positive and not factor.is_Add
            constant *= (factor if is_plain else sign * positive[sign * factor]) ** power
        return sp.expand_power_base(constant**exponent)

    apart = expr.replace(
        lambda node: node.is_Pow and not node.exp.is_integer, lambda p: split(*p.args)
    )
    apart = apart.xreplace({-f: -dummy for f, dummy in positive.items()} | dict(positive))
    forms = [sp.simplify(apart), sp.powsimp(sp.factor(sp.powdenest(apart)))]
    forms = [form.replace(sp.log, _log_of_power) for form in forms]
    for factor, dummy in reversed(positive.items()):
        forms = [form.xreplace({dummy: factor}) for form in forms]
    return shortest(expr, *forms)


def _log_of_power(argument: Expr) -> Expr:
    """`a log(u)`, which sympy's `simplify` writes as `log(u^a)`."""
    has_exponent = any(not power.exp.is_number for power in argument.atoms(sp.Pow))
    return sp.expand_log(sp.log(argument)) if has_exponent else sp.log(argument)


def negation(condition: Expr) -> Expr:
    kind = {">": sp.Ge, ">=": sp.Gt, "==": sp.Ne, "!=": sp.Eq}[condition.rel_op]
    return relation(kind, -condition.lhs)


def implies(conditions: Sequence[Expr], other: Expr) -> bool:
    return are_incompatible([*conditions, negation(other)])


def are_incompatible(conditions: Iterable[Expr]) -> bool:
    """True only where it is shown."""
    open_ = [r for r in map(simplified, conditions) if r != sp.true]
    if sp.false in open_:
        return True
    groups = sp.sift(open_, lambda r: frozenset(r.free_symbols))
    on_a_line = (_fail_on_the_line(group, *x) for x, group in groups.items() if len(x) == 1)
    return _fail_as_linear(open_, []) or any(on_a_line)


def _fail_on_the_line(conditions: list[Expr], x: Expr) -> bool:
    """Signs change only at zeros and poles, so one point of each stretch between them decides."""
    known = {r: own for r in conditions if (own := _breakpoints(r.lhs, x)) is not None}
    ends = sorted({sp.S.Zero, *(point for points in known.values() for point in points)})
    points = [ends[0] - 1, *ends, *((a + b) / 2 for a, b in pairwise(ends)), ends[-1] + 1]
    facts = {fact: x.assumptions0.get(fact) for fact in ("positive", "negative", "zero")}

    def may_hold(condition: Expr, point: Expr) -> bool:
        sign = sign_of(condition.lhs.xreplace({x: point}))
        return sign is None or bool(condition.func(sign, 0))  # a domain is a condition of its own

    return not any(
        all(may_hold(r, point) for r in known)
        for point in points
        if all(getattr(point, f"is_{fact}") == v for fact, v in facts.items() if v is not None)
    )


@lru_cache(maxsize=1024)
def _breakpoints(side: Expr, x: Expr) -> tuple[Expr, ...] | None:
    """Where it is zero, or may jump or cease to exist. None if they cannot all be found."""
    if not side.is_algebraic_expr(x):
        return None
    powers = [p for p in side.atoms(sp.Pow) if not (p.exp.is_integer and p.exp.is_positive)]
    t, points = sp.Dummy(real=True), []
    for part in (side, *(p.base for p in powers if p.has(x))):
        for found in solve(System((part.xreplace({x: t}),), (t,))):
            point = found.values.get(t, t)
            if found.equations or not point.is_number:
                return None
            if sign_of(point) is not None:
                points.append(point if point.is_Rational else sp.re(point.evalf(DIGITS)))
    return tuple(points)


def _fail_as_linear(conditions: list[Expr], rows: list[_Row]) -> bool:
    """For every choice of signs of their factors, with each monomial as an unknown of its own."""
    if not conditions:
        return _is_infeasible(rows)
    first, *others = sorted(conditions, key=lambda r: len(_sign_choices(r)))
    choices = _sign_choices(first)
    if len(choices) > 1 and _is_infeasible(rows):
        return True
    return all(_fail_as_linear(others, rows + choice) for choice in choices)


@lru_cache(maxsize=1024)
def _sign_choices(condition: Expr) -> list[list[_Row]]:
    """Sets of inequalities on its factors, of which one holds wherever the condition does."""
    constant, factors = factors_of(condition.lhs)
    is_strict, choices = condition.rel_op in (">", "!="), []
    if not is_strict:
        choices += [[*_rows(f, False), *_rows(-f, False)] for f, power in factors if power > 0]
    for signs in product((1, -1), repeat=len(factors)) if condition.rel_op != "==" else ():
        pairs = list(zip(signs, factors, strict=True))
        whole = constant * sp.Mul(*(sign ** (power % 2) for sign, (_, power) in pairs))
        if condition.rel_op == "!=" or sign_of(whole) == 1:
            choices.append([row for sign, (f, _) in pairs for row in _rows(sign * f, True)])
    if condition.rel_op == ">=" and [power for _, power in factors] == [1]:
        return [list(_rows(condition.lhs, False))]
    return choices


def _rows(side: Expr, is_strict: bool) -> Iterator[_Row]:
    """The inequality, and the known signs of its monomials."""
    terms: dict[Expr, Expr] = {}
    for term in sp.Add.make_args(side):
        k, monomial = term.as_coeff_Mul()
        terms[monomial] = terms.get(monomial, 0) + sp.Rational(k)
        for sign in (1, -1):
            known = with_known_signs(sign * monomial)
            if known.is_nonnegative:
                yield {monomial: sp.S(sign)}, bool(known.is_positive)
    yield terms, is_strict


def _is_infeasible(rows: list[_Row]) -> bool:
    """By Fourier-Motzkin elimination, which ends at `0 > 0` if there is no solution."""
    for monomial in sorted({m for terms, _ in rows for m in terms}, key=sp.default_sort_key):
        by_sign = sp.sift(rows, lambda row, m=monomial: sp.sign(row[0].get(m, 0)))
        rows = by_sign[0]
        for (a, a_strict), (b, b_strict) in product(by_sign[1], by_sign[-1]):
            total = {m: a.get(m, 0) / a[monomial] - b.get(m, 0) / b[monomial] for m in a | b}
            if (row := ({m: k for m, k in total.items() if k}, a_strict or b_strict)) not in rows:
                rows.append(row)
        rows = rows[:MAX_ROWS]
    return any(is_strict for _, is_strict in rows)
