"""The units of the variables of a formula whose constants are inside its tape.

Scaling takes a variable's size from the constants in functions' arguments. A tape hides those,
so its arguments are given in units where they are about 1.
"""

from __future__ import annotations

import math
from collections.abc import Iterator, Sequence
from fractions import Fraction

import numpy as np
import sympy

from kktlab.frontends.sympy.formulas import slot, tape_of
from kktlab.frontends.sympy.linear import Atom
from kktlab.frontends.sympy.origin import Expr
from kktlab.functions.tape import differentiate
from kktlab.model.numbers import Array


def natural_units(
    atoms: Sequence[Atom], variables: Sequence[Atom], template: Expr, box: Array
) -> list[Fraction]:
    """Powers of two, so that scaling rounds nothing."""
    least: dict[Atom, float] = {}
    for atom in atoms:
        for variable, size in _implied(atom, 0.0):
            least[variable] = min(size, least.get(variable, math.inf))
    slots = list(map(slot, range(len(variables))))
    balanced = _where_powers_balance(template)
    units = np.array(
        [least.get(v) or balanced.get(s, 0.0) for v, s in zip(variables, slots, strict=True)]
    )
    if units.any() and not units.all():  # the others, where their curvature counts as much
        at = np.clip(np.where(units, units, units.max()), *box)
        curvature = np.abs(differentiate(tape_of(template, slots), at[None]).hessian[0].diagonal())
        units = np.where(units, units, np.sqrt((curvature * units**2).max() / curvature))
    return [Fraction(2) ** round(math.log2(u)) if 0 < u < np.inf else Fraction(1) for u in units]


def _where_powers_balance(template: Expr) -> dict[Expr, float]:
    """For each symbol, where its lowest and its highest power in the sum are of one size."""
    powers: dict[Expr, dict[float, float]] = {}
    for term in sympy.Add.make_args(template):
        coefficient, rest = term.as_coeff_Mul()
        base, p = rest.as_base_exp()
        if base.is_Symbol:
            powers.setdefault(base, {})[float(p)] = abs(float(coefficient))
    return {
        symbol: (by[min(by)] / by[max(by)]) ** (1 / (max(by) - min(by)))
        for symbol, by in powers.items()
        if len(by) > 1
    }


def _implied(atom: Atom, size: float) -> Iterator[tuple[Atom, float]]:
    """Sizes of variables, from the constants in the atom and the size of its value (0: unknown)."""
    needed, function = np.zeros(len(atom.args)), atom.function
    if not atom.args:
        yield from [(atom, size)] if size else []
    elif function is not None and function.unit():
        needed += function.unit()
    elif size and atom.template is not None and atom.template.is_Pow:
        needed += size ** (1 / float(atom.template.exp))
    elif size and function is not None:
        needed = function.argument_size(np.array([size]), len(atom.args))[0]
    for arg, wanted in zip(atom.args, needed, strict=True):
        for inner, coefficient in arg.terms.items():
            if coefficient:
                yield from _implied(inner, float((abs(arg.const) + wanted) / abs(coefficient)))
