"""Real roots of polynomials: as formulas where those are short, and otherwise as numbers."""

from __future__ import annotations

from itertools import product
from typing import NamedTuple

import mpmath
import sympy as sp
from sympy.polys.matrices import DomainMatrix

from kktlab.symbolic.notation import Expr, relation

DIGITS = 80  # of a root that has no formula
ZERO = 1e-50  # what is left of an exact zero, in arithmetic with so many digits


class Root(NamedTuple):
    value: Expr
    conditions: tuple[Expr, ...] = ()  # under which it is real


def sign_of(number: Expr) -> int | None:
    """None if it is not a real number."""
    real, imaginary = number.evalf(DIGITS).as_real_imag()
    if not (real.is_Number and real.is_finite and abs(imaginary) < ZERO):
        return None
    return 0 if abs(real) < ZERO else int(sp.sign(real))


def real_roots(poly: sp.Poly) -> list[Root] | None:
    """Of an irreducible polynomial whose leading coefficient is not zero. None if no formula."""
    (k,), inner = poly.deflate()  # poly(x) = inner(x^k)
    if inner.degree() == 1:
        return _kth_roots(Root(-inner.TC() / inner.LC()), k)
    if inner.degree() == 2:
        a, b, c = inner.all_coeffs()
        return [
            root
            for value, conditions in _kth_roots(Root(b**2 - 4 * a * c), 2)
            for root in _kth_roots(Root((value - b) / (2 * a), conditions), k)
        ]
    if not all(c.is_number for c in poly.coeffs()):
        return None
    rational = [c if c.is_Rational else sp.Rational(c.evalf(DIGITS)) for c in poly.all_coeffs()]
    roots = sp.Poly(rational, poly.gen).real_roots(radicals=False)
    return [Root(root.evalf(DIGITS)) for root in roots]


def _kth_roots(root: Root, k: int) -> list[Root]:
    """The real solutions of `x^k = root`."""
    if k == 1:
        return [root]
    power, exponent = sp.factor(root.value), sp.Rational(1, k)
    if k % 2:
        found = [(power**exponent, sp.Ge, power), (-((-power) ** exponent), sp.Gt, -power)]
    elif power.is_nonpositive:
        found = [(sp.S.Zero, sp.Eq, power)]
    else:
        size = power**exponent
        # Both signs are taken, so a factor |u| can be u.
        size = sp.Mul(*(f.args[0] if isinstance(f, sp.Abs) else f for f in sp.Mul.make_args(size)))
        found = [(-size, sp.Ge, power), (size, sp.Ge, power)]
    return [
        Root(value, (*root.conditions, relation(kind, side)))
        for value, kind, side in found
        if not side.is_number or kind(sign_of(side), 0)
    ]


def real_points(basis: sp.GroebnerBasis) -> list[dict[Expr, Expr]]:
    """The real solutions of a system with rational coefficients and finitely many solutions.

    Each coordinate is an eigenvalue of the multiplication by it, modulo the system.
    """
    ring, *unknowns = sp.ring(basis.gens, sp.QQ, basis.order)
    divisors = list(map(ring, basis.exprs))
    monomials, products = [ring.zero_monom], []
    for monomial in monomials:  # the list grows, until it spans the remainders
        products.append([x.mul_monom(monomial).rem(divisors) for x in unknowns])
        monomials += {m for each in products[-1] for m in each} - set(monomials)
    coordinates = []
    for remainders in zip(*products, strict=True):
        rows = [[each.get(m, sp.QQ.zero) for m in monomials] for each in remainders]
        matrix = DomainMatrix(rows, (len(rows), len(rows)), sp.QQ)
        _, factors = sp.Poly(matrix.charpoly(), sp.Dummy()).factor_list()
        roots = [root.value for factor, _ in factors for root in real_roots(factor) or ()]
        coordinates.append({root: root.evalf(DIGITS) for root in roots})
    residuals = [sp.lambdify(basis.gens, poly.monic().as_expr(), "mpmath") for poly in basis.polys]
    points = []
    with mpmath.workdps(DIGITS):
        for point in product(*(each.items() for each in coordinates)):
            exact, numbers = zip(*point, strict=True)
            if all(abs(residual(*map(mpmath.mpf, numbers))) < ZERO for residual in residuals):
                points.append(dict(zip(basis.gens, exact, strict=True)))
    return points
