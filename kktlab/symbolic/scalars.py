"""The infimum of an expression over one real number, by a completed square or by a conjugate."""

from __future__ import annotations

from dataclasses import dataclass, replace
from functools import lru_cache

import sympy as sp
from sympy.calculus.util import continuous_domain

from kktlab.symbolic.notation import Expr, in_terms_of_abs, length, outermost, shortest

U, S = sp.Dummy("u", real=True), sp.Dummy("s", real=True)  # a function's argument, and its slope
_POSITIVE = sp.Dummy("t", positive=True)
_INVERTIBLE = 20  # nodes; sympy can take minutes to fail on a longer function's derivative
_SAMPLES = (sp.Rational(1, 7), sp.Rational(9, 10), 3)  # tell the branches of an inverse apart
_NEAR = sp.Rational(1, 10**20)  # a slope this far from the edge gives the limit, to round-off
_CANCELLABLE = 80  # nodes; polynomial gcds of longer formulas take seconds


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


def minimise(expr: Expr, x: Expr) -> Infimum | None:
    """None without a closed form. A sign declared on `x` only picks a branch of the domain."""
    if expr.is_polynomial(x) and sp.degree(expr, x) <= 2:
        slope = expr.diff(x)
        return _quadratic(_tidy(slope.diff(x)), slope.subs(x, 0), expr.subs(x, 0))
    expr = in_terms_of_abs(expr, sp.Abs)
    curved = [term for term in sp.Add.make_args(expr) if not term.is_polynomial(x)]
    arguments = [node for term in curved or [expr] for node in _affine_arguments(term, x)]
    for u in dict.fromkeys([*arguments, x]):
        found = _by_conjugate(expr, x, u)
        if found is not None:
            return found
    return None


def _tidy(expr: Expr) -> Expr:
    forms = [expr, sp.factor_terms(expr), sp.expand_mul(expr)]
    return shortest(*forms, *([sp.cancel(expr)] if length(expr) < _CANCELLABLE else []))


def _quadratic(curvature: Expr, slope: Expr, constant: Expr) -> Infimum:
    slope = _tidy(slope)
    if curvature == 0:
        return Infimum(constant, domain=((sp.Eq, slope),))
    if curvature.is_negative:
        return Infimum(-sp.oo)
    if slope == 0:
        return Infimum(constant, sp.S.Zero, domain=((sp.Ge, curvature),))
    value = constant - sp.factor_terms(slope) ** 2 / sp.factor_terms(2 * curvature)
    forms = [value, *([sp.expand(value)] if curvature.is_number else [])]
    return Infimum(shortest(*forms), _tidy(-slope / curvature), provided=((sp.Gt, curvature),))


def _affine_arguments(expr: Expr, x: Expr) -> list[Expr]:
    """The affine functions of `x` that stand inside other functions."""
    found = []
    for node in outermost(expr, (sp.Function, sp.Pow)):
        for arg in (arg for arg in node.args if arg.has(x)):
            is_affine = arg.is_polynomial(x) and sp.degree(arg, x) == 1
            found += [arg] if is_affine else _affine_arguments(arg, x)
    return found


def _by_conjugate(expr: Expr, x: Expr, u: Expr) -> Infimum | None:
    """Writes `expr` as `k phi(u) + c u + rest`, whose infimum is `rest - k phi*(-c / k)`."""
    scale, inverse = u.diff(x), (U - u.subs(x, 0)) / u.diff(x)
    if scale == 0:
        return None
    expr = sp.expand_mul(expr.xreplace({u: U}).xreplace({x: inverse}))
    if expr.has(sp.Abs(U)) and (found := _soft_threshold(expr, inverse)):
        return replace(found, provided=((sp.Ne, scale), *found.provided))
    rest, varying = expr.as_independent(U, as_Add=True)
    linear = sp.Add(*(term for term in sp.Add.make_args(varying) if not (term / U).has(U)))
    k, phi = sp.factor_terms(sp.collect(varying - linear, U)).as_independent(U, as_Add=False)
    if phi.free_symbols != {U}:
        return None
    for sign in (1, -1):
        found = conjugate(sign * phi, bool(u.is_nonnegative))
        if found is None or (sign * k).is_nonpositive:
            continue
        k, c = sign * k, sp.expand_mul(linear / U)
        at = {S: _tidy(-c / k)}
        provided = [(sp.Ne, scale)] + [(sp.Gt, k)] * found.is_exact
        found = _at_the_edge(found, at[S])
        return Infimum(
            _tidy(rest - k * found.value.xreplace(at)),
            _tidy(inverse.xreplace({U: sp.S(found.minimiser).xreplace(at)})),
            tuple((kind, _tidy(sp.expand(k * side.xreplace(at)))) for kind, side in found.domain),
            tuple(provided),
            found.is_exact,
        )
    return None


def _at_the_edge(found: Infimum, slope: Expr) -> Infimum:
    """At a slope that is only approached, as 0 is by `exp`, the conjugate is a limit."""
    for _, side in found.domain:
        if found.is_exact and side.xreplace({S: slope}) == 0:
            inward = side.diff(S)
            value = sp.limit(found.value, S, slope, "+" if inward > 0 else "-")
            near = sp.S(found.minimiser).xreplace({S: slope + inward * _NEAR})
            return replace(found, value=value, minimiser=near, is_exact=False)
    return found


def _soft_threshold(expr: Expr, inverse: Expr) -> Infimum | None:
    """`k |u| + curvature u^2 / 2 + c u + rest` is least at a soft threshold."""
    k, smooth = expr.coeff(sp.Abs(U)), expr.coeff(sp.Abs(U), 0)
    is_split = not k.has(U) and sp.expand_mul(expr - k * sp.Abs(U) - smooth) == 0
    if not (is_split and smooth.is_polynomial(U) and sp.degree(smooth, U) == 2):
        return None
    curvature, c, rest = (_tidy(smooth.diff(U, order).subs(U, 0)) for order in (2, 1, 0))
    if k.is_negative or curvature.is_nonpositive:
        return None
    excess = sp.Max(sp.Abs(c) - k, 0)
    return Infimum(
        rest - excess**2 / (2 * curvature),
        inverse.xreplace({U: -sp.sign(c) * excess / curvature}),
        provided=((sp.Ge, k), (sp.Gt, curvature)),
    )
