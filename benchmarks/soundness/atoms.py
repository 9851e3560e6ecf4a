"""Convex functions of four entries: as cvxpy writes each, and by a formula of its own.

A formula takes a library `m` (mpmath, sympy or NumPy) and the entries.
"""

from collections.abc import Callable
from dataclasses import dataclass

import cvxpy as cp
import numpy as np
import sympy as sp

from .truth import exact, mp

SHIFT = 8  # added to the diagonal, it keeps a matrix of small entries positive definite
KERNEL = np.eye(4) + 0.5


@dataclass(frozen=True)
class Atom:
    name: str
    in_cvxpy: Callable
    formula: Callable
    positive: tuple[int, ...] = ()  # the entries that its domain holds at or above zero
    in_sympy: bool = False
    smooth: bool = False
    cone: Callable | None = None  # the cvxpy cone that says atom(u) <= t

    def value(self, u):
        """At the nearest point of the domain."""
        u = np.array([max(v, mp.zero) if i in self.positive else v for i, v in enumerate(u)])
        try:
            value = self.formula(mp, u)
        except ZeroDivisionError:
            return mp.inf
        return value if isinstance(value, mp.mpf) and not mp.isnan(value) else mp.inf

    def subgradient(self, u, rng):
        """The mean of the gradients at two points 2^-150 away, so that a kink needs no case."""
        h, total = mp.ldexp(1, -280), 0
        for near in u + exact(rng.normal(size=(2, 4)) * 2.0**-150):
            base = self.value(near)
            total += np.array([self.value(near + unit) - base for unit in np.eye(4, dtype=int) * h])
        return np.array([mp.ldexp(mp.nint(mp.ldexp(v / h, 99)), -100) for v in total])


def _max(m, *values):
    return sp.Max(*values) if m is sp else max(values) * mp.one


def _square(u):
    return cp.reshape(u, (2, 2), order="C")


def _symmetric(u, shift=0):
    return cp.symmetric_wrap(_square(u) + _square(u).T + shift * np.eye(2))


def _eigenvalues(u, shift=0):
    radius = mp.hypot(u[0] - u[3], u[1] + u[2])
    return u[0] + u[3] + shift + radius, u[0] + u[3] + shift - radius


def _singular_values(u):
    a, b = mp.hypot(u[0] + u[3], u[1] - u[2]), mp.hypot(u[0] - u[3], u[1] + u[2])
    return (a + b) / 2, abs(a - b) / 2


def _definite(spectral):
    def formula(m, u):
        values = _eigenvalues(u, SHIFT)
        return sum(map(spectral, values)) if min(values) > 0 else mp.inf

    return formula


def _matrix_fraction(m, u):
    a, b, d = u[2] + SHIFT, u[3], SHIFT
    return (d * u[0] ** 2 - 2 * b * u[0] * u[1] + a * u[1] ** 2) / max(a * d - b * b, 0)


def _xlogx(m, v, over=1):
    return v * m.log(v / over) if m is not mp or v else v


def _summed(name, in_cvxpy, formula, **options):
    options = {"in_sympy": True, "smooth": True} | options
    return Atom(
        name, lambda u: cp.sum(in_cvxpy(u)), lambda m, u: sum(formula(m, v) for v in u), **options
    )


def _norm(m, u):
    return m.sqrt(sum(v**2 for v in u))


def _log_sum_exp(m, u):
    return m.log(sum(m.exp(v) for v in u))


ALL = (0, 1, 2, 3)
_ATOMS = [
    Atom("sum_squares", cp.sum_squares, lambda m, u: sum(u**2), in_sympy=True, smooth=True),
    Atom("quad_form", lambda u: cp.quad_form(u, KERNEL), lambda m, u: sum(u**2) + sum(u) ** 2 / 2),
    Atom("norm1", cp.norm1, lambda m, u: sum(map(abs, u)), in_sympy=True),
    Atom("norm2", cp.norm2, _norm, in_sympy=True, cone=lambda u, t: cp.SOC(t, u)),
    Atom("norm3", lambda u: cp.norm(u, 3), lambda m, u: m.cbrt(sum(abs(u) ** 3))),
    Atom("norm_inf", cp.norm_inf, lambda m, u: _max(m, *map(abs, u)), in_sympy=True),
    Atom("max", cp.max, lambda m, u: _max(m, *u), in_sympy=True),
    Atom("sum_largest", lambda u: cp.sum_largest(u, 2), lambda m, u: sum(sorted(u)[2:])),
    Atom("log_sum_exp", cp.log_sum_exp, _log_sum_exp, in_sympy=True, smooth=True),
    _summed("pos", cp.pos, lambda m, v: _max(m, v, 0), smooth=False),
    _summed(
        "huber",
        cp.huber,
        lambda m, v: v * v if abs(v) < 1 else 2 * abs(v) - 1,
        in_sympy=False,
        smooth=False,
    ),
    _summed("exp", cp.exp, lambda m, v: m.exp(v)),
    _summed("logistic", cp.logistic, lambda m, v: m.log(1 + m.exp(v))),
    _summed("fourth power", lambda u: u**4, lambda m, v: v**4),
    _summed("power 1.5", lambda u: u**1.5, lambda m, v: v**1.5, positive=ALL),
    _summed("inv_pos", cp.inv_pos, lambda m, v: 1 / v, positive=ALL, in_sympy=False),
    _summed("sqrt", lambda u: -cp.sqrt(u), lambda m, v: -m.sqrt(v), positive=ALL),
    _summed("log", lambda u: -cp.log(u), lambda m, v: -m.log(v), positive=ALL),
    _summed("entr", lambda u: -cp.entr(u), _xlogx, positive=ALL),
    _summed(
        "xexp",
        lambda u: cp.xexp(cp.pos(u)),
        lambda m, v: max(v, 0) * m.exp(v),
        in_sympy=False,
        smooth=False,
    ),
    _summed("x^2 + sin x", None, lambda m, v: v**2 + m.sin(v)),
    Atom(
        "one exp",
        lambda u: cp.exp(u[0]),
        lambda m, u: m.exp(u[0]),
        in_sympy=True,
        smooth=True,
        cone=lambda u, t: cp.ExpCone(u[0], 1, t),
    ),
    Atom(
        "rel_entr",
        lambda u: cp.sum(cp.rel_entr(u[:2], u[2:])),
        lambda m, u: _xlogx(m, u[0], u[2]) + _xlogx(m, u[1], u[3]),
        ALL,
        smooth=True,
    ),
    Atom(
        "quad_over_lin",
        lambda u: cp.quad_over_lin(u[:3], u[3]),
        lambda m, u: sum(u[:3] ** 2) / u[3],
        (3,),
        smooth=True,
    ),
    Atom("geo_mean", lambda u: -cp.geo_mean(u), lambda m, u: -(np.prod(u) ** 0.25), ALL),
    Atom("harmonic_mean", lambda u: -cp.harmonic_mean(u), lambda m, u: -4 / sum(1 / u), ALL),
    Atom(
        "weighted geo_mean",
        lambda u: -cp.geo_mean(u[:2], [1, 3]),
        lambda m, u: -(u[0] ** 0.25) * u[1] ** 0.75,
        (0, 1),
    ),
    Atom(
        "lambda_max",
        lambda u: cp.lambda_max(_symmetric(u)),
        lambda m, u: _eigenvalues(u)[0],
        cone=lambda u, t: t * np.eye(2) - _symmetric(u) >> 0,
    ),
    Atom(
        "lambda_sum_largest",
        lambda u: cp.lambda_sum_largest(cp.kron(np.diag([1.0, -1.0]), _symmetric(u)), 2),
        lambda m, u: sum(map(abs, _eigenvalues(u))),
    ),
    Atom("sigma_max", lambda u: cp.sigma_max(_square(u)), lambda m, u: _singular_values(u)[0]),
    Atom("normNuc", lambda u: cp.normNuc(_square(u)), lambda m, u: sum(_singular_values(u))),
    Atom("log_det", lambda u: -cp.log_det(_symmetric(u, SHIFT)), _definite(lambda v: -mp.log(v))),
    Atom("tr_inv", lambda u: cp.tr_inv(_symmetric(u, SHIFT)), _definite(lambda v: 1 / v)),
    Atom(
        "von_neumann_entr",
        lambda u: -cp.von_neumann_entr(_symmetric(u, SHIFT)),
        _definite(lambda v: v * mp.log(v)),
    ),
    Atom(
        "quantum_rel_entr",
        lambda u: cp.quantum_rel_entr(_symmetric(u, SHIFT), 2 * np.eye(2)),
        _definite(lambda v: v * mp.log(v / 2)),
    ),
    Atom(
        "matrix_frac",
        lambda u: cp.matrix_frac(u[:2], cp.bmat([[u[2] + SHIFT, u[3]], [u[3], SHIFT]])),
        _matrix_fraction,
    ),
    Atom(
        "squared norm1",
        lambda u: cp.square(cp.norm1(u)),
        lambda m, u: sum(map(abs, u)) ** 2,
        in_sympy=True,
    ),
    Atom(
        "max of norm and log_sum_exp",
        lambda u: cp.maximum(cp.norm2(u), cp.log_sum_exp(u)),
        lambda m, u: _max(m, _norm(m, u), _log_sum_exp(m, u)),
        in_sympy=True,
    ),
    Atom(
        "norm of pos",
        lambda u: cp.norm2(cp.pos(u)),
        lambda m, u: _norm(m, [max(v, 0) for v in u]),
    ),
]
ATOMS = {atom.name: atom for atom in _ATOMS}
