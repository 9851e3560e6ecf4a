"""The infimum of an expression over one real number."""

from __future__ import annotations

from dataclasses import replace

import sympy as sp

from kktlab.symbolic.conjugates import Infimum, S, U, conjugate
from kktlab.symbolic.notation import Expr, in_terms_of_abs, length, outermost, shortest

_NEAR = sp.Rational(1, 10**20)  # a slope this far from the edge gives the limit, to round-off
_CANCELLABLE = 80  # nodes; polynomial gcds of longer formulas take seconds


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
