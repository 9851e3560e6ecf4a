"""Functions of linear combinations: native ones wherever their true domains allow, and with
convexity established on the way."""

from __future__ import annotations

import math
from collections.abc import Sequence
from fractions import Fraction

import numpy as np
import sympy

from kktlab import functions
from kktlab.frontends.sympy.formulas import slot, tape_of
from kktlab.frontends.sympy.grouping import Grouping
from kktlab.frontends.sympy.linear import ONE, ZERO, Atom, Linear, Ranges
from kktlab.frontends.sympy.origin import Expr
from kktlab.frontends.sympy.quadratics import Products, is_quadratic, is_second_degree
from kktlab.functions import Exp, Function, Hinge, NegLog, Power, Smooth, Square

Factor = tuple[Linear, Fraction]  # a base and its exponent


class Rules:
    def __init__(self, variables: Sequence[Atom]) -> None:
        self.ranges = Ranges()
        self.source: Expr = None  # the expression being translated
        self.inexact: list[Expr] = []  # those that could not be held without rounding
        self._grouping = Grouping(variables, self.ranges)
        self._atoms: dict[tuple[Function | None, tuple[Linear, ...]], Atom] = {}

    def rounded(self, value: float) -> Fraction:
        """An irrational number, as its nearest float."""
        self.inexact.append(self.source)
        return Fraction(value)

    # ------------------------------------------------------------------- atoms

    def apply(self, function: Function, *args: Linear) -> Linear:
        if (function, args) not in self._atoms:
            signs = [self._monotonicity(function, args, index) for index in range(len(args))]
            shaped = tuple(map(self.shape, args, signs))
            convex = function.is_convex and not any(map(Linear.nonconvex, shaped, signs))
            self._atoms[function, args] = Atom(function, shaped, convex, self.source)
        return Linear.of(self._atoms[function, args])

    def product(self, u: Linear, v: Linear) -> Linear:
        """Of two affine factors. It becomes part of a quadratic in `shape`."""
        return Linear.of(self._atoms.setdefault((None, (u, v)), Atom(None, (u, v), False)))

    def smooth(self, template: Expr, *args: Linear) -> Linear:
        """A formula in `slot(k)` with no restriction on its domain but poles; not yet convex."""
        d = len(args)
        tape = tape_of(template, [slot(k) for k in range(d)])
        function = Smooth(False, (-math.inf,) * d, (math.inf,) * d, tape)
        atom = Atom(function, tuple(self.shape(u, 0) for u in args), False, self.source, template)
        return Linear.of(self._atoms.setdefault((function, args), atom))

    def _monotonicity(self, function: Function, args: tuple[Linear, ...], index: int) -> int:
        """1 if the function rises with this argument, -1 if it falls, and otherwise 0."""
        if args[index].is_affine:
            return 0
        low, high = np.full((1, len(args)), -np.inf), np.full((1, len(args)), np.inf)
        rises, falls = function.monotonicity(low, high)
        if not (rises | falls)[0, index] and (sign := self.ranges.sign(self.shape(args[index], 0))):
            (low if sign > 0 else high)[0, index] = 0
            rises, falls = function.monotonicity(low, high)
        # The domain `u >= 0` is a convex set only if `u` is concave.
        held = function.nonnegative(len(args))
        return 1 if rises[0, index] and (held is None or not held[index]) else -int(falls[0, index])

    # --------------------------------------------------------------- curvature

    def shape(self, linear: Linear, sign: int) -> Linear:
        """The same function with its products gathered into quadratics, and with `sign * it`
        convex if that can be shown. Sign 0 asks for no proof."""
        linear = self._gather_quadratic(linear)
        return self._grouping.regrouped(linear, sign, self.source) if sign else linear

    def _gather_quadratic(self, linear: Linear) -> Linear:
        atoms = [atom for atom in linear.terms if is_second_degree(atom)]
        crossed = {u for atom in atoms if atom.function is None for u in atom.args}
        if not crossed and len({linear.terms[a] > 0 for a in atoms if linear.terms[a]}) < 2:
            return linear
        # Expanding loses digits, so it is done only where nothing else shows the curvature.
        needed = [atom for atom in atoms if atom.args[0] in crossed]
        apart = linear.without(needed) + self._quadratic(Products.as_written(linear, needed))
        part = Linear(ZERO, {a: c for a, c in apart.terms.items() if is_quadratic(a)})
        if not (part.nonconvex(1) and part.nonconvex(-1)):
            return apart
        products, rest = Products.as_written(linear, atoms).expanded()
        whole = self._quadratic(products)
        if whole.nonconvex(1) and whole.nonconvex(-1):
            return apart
        return Linear.total([linear.without(atoms), whole, rest])

    def _quadratic(self, products: Products) -> Linear:
        if not any(products.weights.values()):
            return Linear()
        sign = products.diagonal_sign
        return self.apply(products.quadratic(sign), *products.factors) * sign

    # --------------------------------------------------------------- constants

    def constant_power(self, base: Fraction, p: Fraction) -> Fraction:
        if p.denominator == 1:
            return base**p.numerator
        value = math.pow(base, p)
        simple = Fraction(value).limit_denominator(1 << 20)
        is_exact = p.denominator <= 4 and simple**p.denominator == base**p.numerator
        return simple if is_exact else self.rounded(value)

    def constant_log(self, value: Fraction) -> Linear:
        return Linear(ZERO if value == 1 else self.rounded(math.log(value)))

    def absolute(self, u: Linear) -> Linear:
        return self.apply(Hinge(), u)

    # ------------------------------------------------------------------ powers

    def power(self, u: Linear, p: Fraction) -> Linear:
        if p == 1:
            return u
        if not (u.terms and p):
            return Linear(self.constant_power(u.const, p))
        if (atom := _only(u, Exp)) and u.terms[atom] > 0:
            return self.apply(Exp(), atom.args[0] * p) * self.constant_power(u.terms[atom], p)
        if p > 1 and (atom := _only(u, Hinge)) and u.terms[atom] > 0:
            return self._even_power(atom.args[0] * u.terms[atom], p)
        if p > 0 and p % 2 == 0:
            return self._even_power(u, p)
        if p > 0 and p.denominator > 1 and (norm := self._norm(u, p)):
            return norm
        sign = self.ranges.sign(self.shape(u, 0))
        if p.denominator > 1:
            if p > 1 and sign > 0 and not u.is_affine:
                return self._even_power(u, p)
            function = Power(float(p))
            return self.apply(function, u) * function.sign
        if not sign:  # an odd power, or a pole with the domain on both its sides
            return self.smooth(slot(0) ** int(p), u)
        size = self._even_power(u, p) if p > 0 else self.apply(Power(float(p)), u * sign)
        return size * (sign if p % 2 else 1)

    def _even_power(self, u: Linear, p: Fraction) -> Linear:
        return self.apply(Square() if p == 2 else Power(float(p), even=True), u)

    def _norm(self, u: Linear, p: Fraction) -> Linear | None:
        """`u**p` for a sum `u` of `q`-th powers, as a power `p * q >= 1` of their `q`-norm."""
        found = self._as_powers(u)
        degree = found and Fraction(found[1] * p).limit_denominator(1 << 20)
        if not (found and degree and degree >= 1 and abs(degree - found[1] * p) < 1e-15):
            return None
        if degree != found[1] * p:  # an exponent such as 1 / 3, written as a float
            self.inexact.append(self.source)
        args, q = found
        size = self.apply(functions.Norm(float(q)), *args) if args[1:] else self.absolute(args[0])
        return self.power(size, degree)

    def _as_powers(self, u: Linear) -> tuple[list[Linear], Fraction] | None:
        """Arguments `v` and an exponent `q` with `u = sum(|v|**q)`."""
        exponents = set(map(_even_exponent, u.terms))
        parts = [(c, atom.args[0]) for atom, c in u.terms.items() if atom.args and c > 0]
        q = exponents.pop() if len(exponents) == 1 else ZERO
        if q and u.const >= 0 and len(parts) == len(u.terms):
            parts += [(u.const, Linear(ONE))] if u.const else []
        else:
            atoms = [atom for atom in u.terms if atom.args]
            if not (atoms and all(map(is_second_degree, atoms))):
                return None
            products, rest = Products.as_written(u, atoms).expanded()
            squares = products.with_affine(rest + u.without(atoms)).as_squares()
            if not (squares and squares[0]):
                return None
            self.inexact += [] if squares[1] else [self.source]
            parts, q = squares[0], Fraction(2)
        return [v * self.constant_power(weight, 1 / q) for weight, v in parts], q

    # -------------------------------------------------------------- logarithms

    def log(self, u: Linear) -> Linear:
        if not u.terms:
            return self.constant_log(u.const)
        if u.const < 0 or not all(
            isinstance(a.function, Exp) and c > 0 for a, c in u.terms.items()
        ):
            return -self.apply(NegLog(), u)
        scale = u.const or ONE
        args = [atom.args[0] + self.constant_log(c / scale) for atom, c in u.terms.items()]
        if u.const and len(args) == 1:
            return self.apply(functions.Logistic(), *args) + self.constant_log(scale)
        args += [Linear()] if u.const else []
        total = self.apply(functions.LogSumExp(), *args) if args[1:] else args[0]
        return total + self.constant_log(scale)

    def log_of_product(self, scale: Fraction, factors: list[Factor]) -> Linear | None:
        """A sum of logarithms, where the domain leaves every factor only one sign."""
        unsure = [p for u, p in factors if self.ranges.sign(self.shape(u, 0)) <= 0]
        if scale <= 0 or len(unsure) > 1 or any(p % 2 == 0 for p in unsure):
            return None
        return Linear.total([self.constant_log(scale), *(self.log(u) * p for u, p in factors)])

    # ---------------------------------------------------------------- products

    def multiply(self, factors: list[Factor]) -> Linear:
        if len(factors) == 1:
            return self.power(*factors[0])
        if len(factors) == 2:
            for (u, p), (v, q) in (factors, factors[::-1]):
                if p == q == 1 and u.is_affine and (found := self._times_affine(u, v)):
                    return found
        if found := self._over_linear(factors) or self._monomial(factors):
            return found
        values = [self.power(u, p) for u, p in factors]
        growths = [(u, atom) for u in values if (atom := _only(u, Exp))]
        if len(growths) == len(values):
            exponent = Linear.total(atom.args[0] for _, atom in growths)
            return self.apply(Exp(), exponent) * math.prod(u.terms[atom] for u, atom in growths)
        return self.smooth(sympy.Mul(*map(slot, range(len(values)))), *values)

    def _times_affine(self, u: Linear, v: Linear) -> Linear | None:
        """`u * v` as a quadratic, or as entropies if `v` holds the logarithm of `u`."""
        if v.is_affine:
            return self._even_power(u, Fraction(2)) if u == v else self.product(u, v)
        logs = {atom: c for atom, c in v.terms.items() if atom.args}
        if not all(isinstance(atom.function, NegLog) for atom in logs):
            return None
        for own in logs:
            w = own.args[0]
            k = u.slope_against(w)
            if k and u.const == k * w.const:
                break
        else:
            return None
        # -w log(y) = w log(w / y) - w log(w)
        relative, total = functions.RelativeEntropy(), sum(logs.values(), ZERO)
        parts = [self.apply(relative, w, a.args[0]) * c for a, c in logs.items() if a is not own]
        if total or not parts:
            parts.append(self.apply(functions.NegEntropy(), w) * -total)
        rest = v.without(logs)
        return Linear.total(parts) * k + (self.product(u, rest) if rest.terms else u * rest.const)

    def _over_linear(self, factors: list[Factor]) -> Linear | None:
        """A sum of squares over something of one sign."""
        if len(factors) != 2:
            return None
        (below, p), above = sorted(factors, key=lambda factor: factor[1])
        sign = self.ranges.sign(below) if p == -1 and above[1] > 0 else 0
        squares = self._as_powers(self.power(*above)) if sign else None
        if not squares or squares[1] != 2:
            return None
        return self.apply(functions.QuadOverLin(), *squares[0], below * sign) * sign

    def _monomial(self, factors: list[Factor]) -> Linear | None:
        """A geometric mean, or a power of one that is concave or falling."""
        degree = sum((p for _, p in factors), ZERO)
        # Weights typed as floats, such as 0.1 and 0.9, sum to one only to rounding.
        if degree != 1 and abs(degree - 1) < len(factors) * math.ulp(0.5):
            degree, factors = self.rounded(1.0), [(u, p / degree) for u, p in factors]
        if degree > 1 or any(p * degree <= 0 for _, p in factors):
            return None
        if not all(p.denominator > 1 or self.ranges.sign(u) > 0 for u, p in factors):
            return None
        weights = tuple(float(p / degree) for _, p in factors)
        mean = -self.apply(functions.NegGeoMean(weights), *(u for u, _ in factors))
        if degree == 1:
            return mean
        function = Power(float(degree))
        return self.apply(function, mean) * function.sign


def _only(linear: Linear, kind: type) -> Atom | None:
    """The atom, if `linear` is a multiple of one atom of this kind."""
    if len(linear.terms) != 1 or linear.const:
        return None
    ((atom, coefficient),) = linear.terms.items()
    return atom if coefficient and isinstance(atom.function, kind) else None


def _even_exponent(atom: Atom) -> Fraction:
    """`q` if the atom is `|u|**q`, and otherwise 0."""
    if isinstance(atom.function, Power) and atom.function.even:
        return Fraction(atom.function.p)
    return Fraction(2) if isinstance(atom.function, Square) else ZERO
