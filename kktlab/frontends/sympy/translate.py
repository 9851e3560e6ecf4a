"""One walk over scalar sympy expressions, which turns each into a linear combination."""

from __future__ import annotations

import math
from collections.abc import Callable, Mapping
from fractions import Fraction

import sympy

from kktlab.errors import InputError, UnsupportedError
from kktlab.frontends.sympy.formulas import OPERATIONS, slot
from kktlab.frontends.sympy.linear import ONE, Atom, Linear
from kktlab.frontends.sympy.origin import Expr
from kktlab.frontends.sympy.rules import Factor, Rules
from kktlab.functions import Exp, Max

_REWRITTEN: dict[type, Callable[[Expr], Expr]] = {
    sympy.tan: lambda u: sympy.sin(u) / sympy.cos(u),
    sympy.cot: lambda u: sympy.cos(u) / sympy.sin(u),
    sympy.sec: lambda u: 1 / sympy.cos(u),
    sympy.csc: lambda u: 1 / sympy.sin(u),
    sympy.cosh: lambda u: (sympy.exp(u) + sympy.exp(-u)) / 2,
    sympy.atanh: lambda u: (sympy.log(1 + u) - sympy.log(1 - u)) / 2,
}
SUPPORTED = sorted(
    {"Abs", "Max", "Min", "sqrt", *(kind.__name__ for kind in (*OPERATIONS, *_REWRITTEN))},
    key=str.lower,
)
MAX_EXPONENT = 1100  # a higher power of any number above 2 overflows


class Translator:
    def __init__(self, variables: Mapping[Expr, Atom]) -> None:
        self.rules = Rules(list(variables.values()))
        self.where = ""  # the objective or constraint being read, for messages
        self._known = {leaf: Linear.of(atom) for leaf, atom in variables.items()}

    def __call__(self, expr: Expr) -> Linear:
        if expr.is_Number:
            return Linear(self._number(expr))
        found = self._known.get(expr)
        if found is None:
            outer, self.rules.source = self.rules.source, expr
            found = self._known[expr] = self._translate(expr)
            self.rules.source = outer
        return found

    def _number(self, expr: Expr) -> Fraction:
        if expr.is_Rational and abs(expr.p.bit_length() - expr.q.bit_length()) < 1023:
            return Fraction(expr.p, expr.q)
        value = expr if expr.is_Float else expr.evalf(20)
        number = float(value) if value.is_Number else math.nan
        if not math.isfinite(number):
            raise InputError(
                f"{self.where} holds {value if expr.is_Number else expr}, which is not a finite "
                "real number. Replace it with one, or leave out a limit that is infinite."
            )
        if not expr.is_Float:
            return self.rules.rounded(number)
        is_double = expr._prec <= 53 or not number
        return Fraction(number) if is_double else self._number(sympy.Rational(expr))

    def _translate(self, expr: Expr) -> Linear:
        rules = self.rules
        if expr.is_Add:
            return Linear.total(map(self, expr.args))
        if not expr.is_Mul and expr.is_number:
            return Linear(self._number(expr))
        if expr.is_Pow and self(expr.exp).terms:
            return rules.apply(Exp(), self(expr.exp * sympy.log(expr.base)))
        if expr.is_Mul or expr.is_Pow:
            scale, factors = self._factors(expr)
            return rules.multiply(factors) * scale if factors else Linear(scale)
        if expr.func is sympy.log:
            return self._log(expr.args[0])
        if expr.func is sympy.exp:
            return rules.apply(Exp(), self(expr.args[0]))
        if expr.func is sympy.Abs:
            return rules.absolute(self(expr.args[0]))
        if expr.func in (sympy.Max, sympy.Min):
            sign = 1 if expr.func is sympy.Max else -1
            return rules.apply(Max(), *(self(arg) * sign for arg in expr.args)) * sign
        if expr.func in (sympy.re, sympy.im, sympy.conjugate) and self(expr.args[0]).is_affine:
            # sympy writes these of its own accord, for symbols that are not declared real.
            return self(expr.args[0]) * int(expr.func is not sympy.im)
        if expr.func in _REWRITTEN:
            return self(_REWRITTEN[expr.func](*expr.args))
        if expr.func in OPERATIONS:
            return rules.smooth(expr.func(slot(0)), self(expr.args[0]))
        raise UnsupportedError(
            f"{self.where} uses {expr.func.__name__}, which kktlab cannot differentiate or bound. "
            f"Write it with arithmetic, powers and {', '.join(SUPPORTED)}."
        )

    def _factors(self, expr: Expr) -> tuple[Fraction, list[Factor]]:
        """A product as its constant and its varying factors."""
        scale, factors = ONE, []
        for part in sympy.Mul.make_args(expr):
            is_power = part.is_Pow and not part.is_number and not self(part.exp).terms
            base, p = (self(part.base), self(part.exp).const) if is_power else (self(part), ONE)
            if abs(p) > MAX_EXPONENT:
                raise UnsupportedError(f"{self.where} holds {part}, which overflows. Take its log.")
            if base.terms:
                factors.append((base, p))
                continue
            if (base.const < 0 and p.denominator > 1) or (p < 0 and not base.const):
                raise InputError(f"{self.where} holds {part}, which is not a real number.")
            value = self.rules.constant_power(base.const, p) if is_power else base.const
            scale = value if scale is ONE else scale * value
        return scale, factors

    def _log(self, argument: Expr) -> Linear:
        inner = self(argument)
        if not inner.terms and inner.const <= 0:
            raise InputError(f"{self.where} holds log({argument}), which is not a real number.")
        if (argument.is_Mul or argument.is_Pow) and not inner.is_affine:
            scale, factors = self._factors(argument)
            if found := self.rules.log_of_product(scale, factors):
                return found
        return self.rules.log(inner)
