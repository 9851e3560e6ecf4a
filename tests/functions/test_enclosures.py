"""Intervals of derivatives hold sympy's derivatives throughout their boxes."""

import numpy as np
import pytest
import sympy as sp
from scipy.optimize import nnls

from kktlab import functions
from kktlab.certify.nonconvex.least_squares import nonnegative_least_squares
from kktlab.frontends.sympy.formulas import OPERATIONS, tape_of
from kktlab.functions.enclosures import derivatives
from kktlab.functions.intervals import Interval

u, v = sp.symbols("u v", positive=True)


def smooth(formula):
    return functions.Smooth(False, (-np.inf,) * 2, (np.inf,) * 2, tape_of(formula, [u, v])), formula


@pytest.mark.parametrize(
    ("function", "formula"),
    [
        *(smooth(f(u * v) / v + u**2.5) for f in OPERATIONS),
        (functions.LogSumExp(), sp.log(sp.exp(u) + sp.exp(v))),
        (functions.RelativeEntropy(), u * sp.log(u / v)),
        (functions.Norm(3.0), (u**3 + v**3) ** sp.Rational(1, 3)),
        (functions.QuadOverLin(), u**2 / v),
        (functions.NegGeoMean((0.25, 0.75)), -(u**0.25) * v**0.75),
        (functions.Max(), v),
    ],
    ids=lambda value: str(value)[:20],
)
def test_derivatives_are_enclosed_tightly(function, formula):
    centre, radius = np.array([[0.7, 1.3]]), 1e-6
    gradient, hessian = derivatives(function, Interval.around(centre, radius), second=True)
    exact = sp.lambdify((u, v), [sp.derive_by_array(formula, (u, v)), sp.hessian(formula, (u, v))])
    for corner in centre + 0.9 * radius * np.array([[1, 1], [1, -1], [-1, 1], [-1, -1]]):
        for found, expected in zip((gradient, hessian), exact(*corner), strict=True):
            assert found.contains(np.array(expected)).all() and found.radius.max() < 1e-3


@pytest.mark.parametrize("seed", range(20))
def test_nonnegative_least_squares_agrees_with_scipy(seed):
    rng = np.random.default_rng(seed)
    A = rng.normal(size=rng.integers(1, 9, 2))
    b = rng.normal(size=len(A))
    found = nonnegative_least_squares(A, b)
    assert found.min() >= 0
    assert np.linalg.norm(A @ found - b) == pytest.approx(nnls(A, b)[1], abs=1e-10)
