"""Random formulas: the translation keeps their values, and claims convexity only where it holds."""

import random

import numpy as np
import pytest
import sympy as sp

from kktlab import Problem
from kktlab.frontends.sympy.formulas import OPERATIONS, tape_of
from kktlab.functions.tape import differentiate, enclose, gradient

x, y = sp.symbols("x y", real=True)
HALF = sp.S.Half
UNARY = [sp.exp, sp.log, sp.Abs, sp.sin, sp.cosh, lambda u: -u, lambda u: u * sp.log(u)]
UNARY += [lambda u, p=p: u**p for p in (2, 2, 3, 4, -1, -2, HALF, 3 * HALF, -HALF)]
BINARY = [sp.Add, sp.Add, sp.Mul, lambda u, v: u - v / 4, lambda u, v: u / v, sp.Max, sp.Min]


def formula(rng, depth):
    if not depth:
        return rng.choice([x, y, x, y, x + 1, 2 - y, x - y, x + 2 * y, sp.S(2)])
    if rng.random() < 0.55:
        return rng.choice(UNARY)(formula(rng, depth - 1))
    combine, parts = rng.choice(BINARY), [formula(rng, rng.randrange(depth)) for _ in range(2)]
    return combine(*parts, evaluate=False) if combine in (sp.Max, sp.Min) else combine(*parts)


def translated(form, points):
    """The objective at each point; NaN outside the domain."""
    values, domain = [], form.rows_from("domain")
    for point in points:
        z = form.evaluate(np.r_[point, np.zeros(form.width - 2)])
        inside = (form.rows(z)[domain] <= 0).all() and np.isfinite(z).all()
        values.append(form.objective(z)[0] if inside else np.nan)
    return np.array(values)


def check_formula(seed):
    """Whether the formula was found convex, after checking all that was claimed of it."""
    rng = random.Random(seed)
    floors = [rng.choice([-4, 0, 1]) for _ in range(2)]
    try:
        f = formula(rng, 3)
    except ValueError:  # sympy's Max refuses what is not real
        return False
    if f.has(sp.I, sp.zoo, sp.nan, sp.oo, sp.re, sp.im, sp.arg, sp.atan2, sp.AccumBounds):
        return False
    form = Problem(f, [x >= floors[0], y >= floors[1]]).form
    a, b = np.random.default_rng(seed).uniform(floors, 4, (2, 20, 2))
    with np.errstate(all="ignore"):
        at_a, at_b, between = (translated(form, points) for points in (a, b, (a + b) / 2))
        expected = np.broadcast_to(sp.lambdify([x, y], f)(*a.T), 20)
    if np.iscomplexobj(expected):
        return False
    moderate = ~(np.abs(expected) > 1e6) & ~(np.abs(at_a) > 1e6)
    assert at_a[moderate] == pytest.approx(expected[moderate], 1e-6, 1e-9, nan_ok=True), f
    if form.convex:
        ends = (at_a + at_b) / 2
        chords = np.isfinite(ends)
        assert (between <= ends + 1e-9 * (1 + np.abs(ends)))[chords].all(), f
    return form.convex


def test_random_formulas():
    assert sum(map(check_formula, range(100))) > 25


@pytest.mark.parametrize(
    "outer",
    [*OPERATIONS, lambda u: u**-3, lambda u: u**4, lambda u: u**HALF],
    ids=lambda each: getattr(each, "__name__", None),
)
def test_tapes_agree_with_sympy(outer):
    f = x * outer(x * y + 1) + y**2
    tape, rng = tape_of(f, [x, y]), np.random.default_rng(0)
    points = rng.uniform(0.1, 2, (5, 2))
    found = differentiate(tape, points)
    assert gradient(tape, points) == pytest.approx(found.gradient)
    exact = sp.lambdify([x, y], [f, [f.diff(x), f.diff(y)], sp.hessian(f, [x, y])])
    for index, point in enumerate(points):
        value, slope, hessian = exact(*point)
        assert found.value[index] == pytest.approx(value)
        assert found.gradient[index] == pytest.approx(np.array(slope))
        assert found.hessian[index] == pytest.approx(hessian)
    low, high = np.sort(rng.uniform(-3, 3, (2, 500, 2)), axis=0)
    with np.errstate(all="ignore"):
        least, most = enclose(tape, low, high)
        values = differentiate(tape, rng.uniform(low, high)).value
    assert ((least <= values) & (values <= most) | np.isnan(values)).all()
