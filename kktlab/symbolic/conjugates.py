"""The conjugate of a convex function of one real number."""

from __future__ import annotations

from dataclasses import dataclass
from functools import lru_cache

import sympy as sp
from sympy.calculus.util import continuous_domain

from kktlab.symbolic.notation import Expr, length, shortest

U, S = sp.Dummy("u", real=True), sp.Dummy("s", real=True)  # a function's argument, and its slope
_POSITIVE = sp.Dummy("t", positive=True)
_INVERTIBLE = 20  # nodes; sympy can take minutes to fail on a longer function's derivative
_SAMPLES = (sp.Rational(1, 7), sp.Rational(9, 10), 3)  # tell the branches of an inverse apart


@dataclass(frozen=True)
class Infimum:
    value: Expr
    minimiser: Expr | None = None
    # Pairs of a relation's class and what it compares with zero.
    domain: tuple[tuple[Expr, Expr], ...] = ()  # elsewhere the infimum is minus infinity
    provided: tuple[tuple[Expr, Expr], ...] = ()  # elsewhere the formula says nothing
    is_exact: bool = True  # if not, `minimiser` is one of many, or only comes near the infimum


@lru_cache(maxsize=256)
def conjugate(phi: Expr, is_nonnegative: bool) -> Infimum | None:
    """`sup(S U - phi)`, where it is finite, and the `U` that attains it, for a convex `phi`."""
    if phi == sp.Abs(U):
        return Infimum(sp.S.Zero, sp.S.Zero, ((sp.Ge, S + 1), (sp.Ge, 1 - S)), is_exact=False)
    smooth = phi.xreplace({sp.Abs(U): U})
    if smooth.has(sp.Abs, sp.Piecewise) or length(phi) > _INVERTIBLE:
        return None
    try:
        domain = continuous_domain(smooth, U, sp.S.Reals)
    except NotImplementedError:
        return None
    half_line = sp.Interval(0, sp.oo)
    if is_nonnegative and not _is_convex(phi, domain):
        domain &= half_line
    found = _smooth_conjugate(phi, domain) if smooth == phi else None
    if found is not None or phi.xreplace({U: -U}) != phi or domain & half_line != half_line:
        return found
    # An even function that is flat at zero, such as u^4, mirrors its right half.
    half, size = _smooth_conjugate(smooth, half_line), {sp.Max(S, 0): sp.Abs(S)}
    if half is None or half.domain or half.minimiser is None or not half.minimiser.has(*size):
        return None
    return Infimum(half.value.xreplace(size), sp.sign(S) * half.minimiser.xreplace(size))


def _inside(domain: Expr) -> Expr:
    """A map of the positive numbers `_POSITIVE` onto the interval's interior."""
    low, high = domain.start, domain.end
    if low.is_finite and high.is_finite:
        return low + (high - low) * _POSITIVE / (1 + _POSITIVE)
    if low.is_finite:
        return low + _POSITIVE
    return high - _POSITIVE if high.is_finite else sp.log(_POSITIVE)


def _is_convex(phi: Expr, domain: Expr) -> bool:
    if not isinstance(domain, sp.Interval) or phi.has(sp.Abs):
        return False
    return bool(sp.factor(phi.diff(U, 2).xreplace({U: _inside(domain)})).is_positive)


def _smooth_conjugate(phi: Expr, domain: Expr) -> Infimum | None:
    """For a strictly convex `phi`: invert its derivative, whose range is the conjugate's domain."""
    if not _is_convex(phi, domain):
        return None
    slope = phi.diff(U)
    try:
        roots = sp.solve(slope - S, U, check=False)
    except NotImplementedError:
        return None
    samples = [_inside(domain).subs(_POSITIVE, t) for t in _SAMPLES]
    roots = [
        root
        for root in roots
        if all(abs((root.subs(S, slope.subs(U, u)) - u).evalf(chop=True)) == 0 for u in samples)
    ]
    if not roots:
        return None
    loss = sp.powdenest(sp.expand_log(phi.xreplace({U: roots[0]})))
    value, clipped, bounds = S * roots[0] - loss, S, []
    for end, side, inward in ((domain.start, 1, "+"), (domain.end, -1, "-")):
        extreme = sp.limit(slope, U, end, inward)
        if extreme.is_finite and end.is_finite:  # steeper slopes are met at the end itself
            if end != 0:
                return None
            clipped = (sp.Max if side > 0 else sp.Min)(clipped, extreme)
        elif extreme.is_finite:
            is_closed = sp.limit(extreme * U - phi, U, end).is_finite
            bounds.append((sp.Ge if is_closed else sp.Gt, side * (S - extreme)))
        elif not extreme.is_infinite:
            return None
    value = shortest(value, sp.simplify(value))
    if bounds == [(sp.Gt, -S)]:  # with a known sign, log(a b) = log(a) + log(b)
        value = sp.expand_log(value.xreplace({S: -_POSITIVE})).xreplace({_POSITIVE: -S})
    return Infimum(value.xreplace({S: clipped}), roots[0].xreplace({S: clipped}), tuple(bounds))
