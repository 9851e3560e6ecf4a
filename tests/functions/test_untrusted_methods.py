"""A fault in a method that only guides the search lets no wrong point pass."""

import inspect
import re
from dataclasses import replace

import cvxpy as cp
import numpy as np
import pytest
import sympy as sp

import kktlab
from kktlab.functions import FUNCTIONS, Function, Hessian, Scalar
from kktlab.functions.spectral import Spectral

x, X = cp.Variable(2, name="x"), cp.Variable((2, 2), symmetric=True, name="X")
# Each problem, and a point that misses its optimum, which symmetry or one derivative gives.
WRONG = [
    (cp.sum_squares(x - 2) + cp.norm1(x), [], {"x": [1.5, 1.52]}),  # 1.5, 1.5
    (-cp.sum(x), [cp.norm(x) <= np.sqrt(2)], {"x": [1.0, 1.001]}),  # 1, 1
    (cp.log_sum_exp(x) - cp.sum(cp.log(x)), [], {"x": [2.0, 2.05]}),  # 2, 2
    (cp.trace(X) - cp.log_det(X), [], {"X": np.diag([1.0, 1.02])}),  # the identity
]
# The class lists them last, so a new one is covered too.
_, LISTED = inspect.getsource(Function).split("- for the search\n")
UNTRUSTED = [
    name
    for name in re.findall(r"def (\w+)", LISTED)
    if name not in ("has_epigraph", "differences", "around")  # these only serve the others
]


def times(found, factor):
    if isinstance(found, tuple):
        return tuple(times(part, factor) for part in found)
    if isinstance(found, Hessian):
        parts = {"diagonal": found.diagonal, "matrix": found.matrix}
        return replace(found, **{k: v * factor for k, v in parts.items() if v is not None})
    return None if found is None else found * factor


def corrupted(method, factor):
    def scaled(self, *arguments):
        if method.__name__ == "epigraph":
            cones, u, t, size = arguments
            return method(self, cones, u * factor, t, size)
        return times(method(self, *arguments), factor)

    return scaled


@pytest.mark.parametrize("factor", [1e-6, 1e6, -1.0, np.nan])
@pytest.mark.parametrize("name", UNTRUSTED)
def test_no_wrong_point_passes(name, factor, monkeypatch):
    for kind in (Function, Scalar, Spectral, *FUNCTIONS.values()):
        if name in vars(kind):
            monkeypatch.setattr(kind, name, corrupted(vars(kind)[name], factor))
    for objective, constraints, point in WRONG:
        problem = cp.Problem(cp.Minimize(objective), constraints)
        assert not kktlab.verify(problem, point, prove=name == "slope_sum")


def test_the_checker_calls_none_of_them_without_convexity(monkeypatch, tmp_path):
    # On the circle the objective is least at (-1, -1) and greatest at (1, 1).
    u, v = sp.symbols("u v")
    problem = kktlab.Problem(u + v + sp.exp(u + v) / 10 + u * v / 10, h=[u**2 + v**2 - 2])
    for end in (-1, 1):
        kktlab.verify(problem, {u: end, v: end}).save(tmp_path / f"{end}.json")
    for kind in (Function, Scalar, Spectral, *FUNCTIONS.values()):
        for name in vars(kind).keys() & UNTRUSTED:
            monkeypatch.setattr(kind, name, None)
    least, greatest = (kktlab.recheck(tmp_path / f"{end}.json") for end in (-1, 1))
    assert least and least.local_minimum and least.qualifications.licq
    assert (greatest.verdict, greatest.local_minimum) == ("suboptimal", False)
