"""Forms small enough to solve by hand, and a short way to hand the checker evidence about them."""

import numpy as np
import pytest

from kktlab.certify import Checker, Evidence, Tolerance, decide
from kktlab.functions import Square
from kktlab.model import Affine, Builder, Claim, Dual, add_cone

INF, NAN, EPS = np.inf, np.nan, 2.0**-52
# `verify` silences NumPy's warnings; these tests go around it.
QUIET = pytest.mark.filterwarnings("ignore::RuntimeWarning")


def close(expected, rel=1e-9, abs=0):
    return pytest.approx(expected, rel=rel, abs=abs, nan_ok=True)


def start(names):
    builder = Builder()
    return builder, *map(builder.variable, names.split())


def apply(builder, function, *arguments, name=""):
    return builder.apply(function, Affine.stack(arguments), name=name)


def at(form, *values):
    """A point over `z`; the variables come first."""
    return np.r_[values, np.zeros(form.width - len(values))]


def dual(rows, *slopes):
    return Dual(np.array(rows, float), tuple(np.array(slope, float, ndmin=2) for slope in slopes))


def checker_for(
    form,
    claim=None,
    *,
    points=(),
    duals=(),
    local=None,
    repaired=None,
    farkas=None,
    direction=None,
    multipliers=None,
    tol=1e-6,
    atol=None,
    feas_tol=None,
    **claimed,
):
    """`claim` is a status, or the claimed values of the variables."""
    supplied = {name: np.ravel(value) * 1.0 for name, value in (multipliers or {}).items()}
    if isinstance(claim, str):
        stated = Claim(claim, None, supplied, **claimed)
    else:
        point = None if claim is None else at(form, *claim)
        stated = Claim("optimal", point, supplied, **claimed)
    checker = Checker(form, stated, Tolerance(tol, atol, feas_tol))
    points = tuple(at(form, *point) for point in points)
    direction = None if direction is None else at(form, *direction)
    checker.offer(Evidence(points, tuple(duals), repaired, local, farkas, direction))
    return checker


def is_allowed(form, claim, **details):
    """Whether the claimed point escapes the verdict that it breaks a constraint."""
    return decide(checker_for(form, claim, **details)) != "violates_constraints"


def floor(cost=3.0, limit=2.0, const=0.0, scale=1.0):
    """min cost x + const over scale (limit - x) <= 0: x = limit, with multiplier cost / scale."""
    builder, x = start("x")
    builder.inequality("floor", (limit - x) * scale)
    return builder.finish(x * cost + const)


def on_floor(x, **details):
    """`floor()`, whose optimal value is 6, with all the evidence and a claim."""
    return checker_for(floor(), x, **{"points": [[2]], "duals": [dual([3])], **details})


def box(cost=3.0, **details):
    """min cost x over 2 <= x <= 5, as one row."""
    builder, x = start("x")
    builder.between("box", x, 2.0, 5.0)
    return builder.finish(x * cost, **details)


def demand():
    """min x^2 + y^2 over 4 - x - y <= 0: worth 8 at (2, 2), with multiplier 4 and slopes (4, 4)."""
    builder, x, y = start("x y")
    builder.inequality("demand", 4.0 - x - y)
    return builder.finish(apply(builder, Square(), x, y, name="cost"))


def parabola(height=5.0):
    """min (x - 3)^2 + height."""
    builder, x = start("x")
    return builder.finish(apply(builder, Square(), x - 3.0, name="miss") + height)


def disc():
    """min t over |(x, y)| <= t, x = 3, y = 4: worth 5, with (1, -0.6, -0.8) on the cone."""
    builder, t, x, y = start("t x y")
    add_cone(builder, "cone", "soc", Affine.stack([t, x, y]))
    builder.equality("fixed", Affine.stack([x - 3.0, y - 4.0]))
    return builder.finish(t)


def conflict(gap=1.0):
    """x >= 2 and x <= 2 - gap, beside a row that has no part in it: the ray is (1, 1, 0)."""
    builder, x = start("x")
    builder.inequality("floor", 2.0 - x)
    builder.inequality("ceiling", x - (2.0 - gap))
    builder.inequality("idle", x - 9.0)
    return builder.finish(x * 3.0 + 7.0)


def hill():
    """min 5 - x^2 over -1 <= x <= 2: local minima at both ends, and a maximum at 0."""
    builder, x = start("x")
    builder.between("box", x, -1.0, 2.0)
    return builder.finish(5.0 - apply(builder, Square(), x), convex=False)


def geometric(maximize):
    """The greatest x <= 50, or the least x >= 50, in logarithms: the multiplier is 1."""
    builder = Builder()
    x = builder.variable("x", logarithmic=True)
    builder.inequality("limit", (x - np.log(50)) * (1.0 if maximize else -1.0))
    return builder.finish(x, maximize=maximize, logarithmic=True)
