"""A fault in a method that only guides the search lets no wrong point pass."""

from dataclasses import replace

import cvxpy as cp
import numpy as np
import pytest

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


def corrupted(method, factor):
    def scaled(self, *arguments):
        if method.__name__ == "epigraph":
            cones, u, t, size = arguments
            return method(self, cones, u * factor, t, size)
        found = method(self, *arguments)
        if isinstance(found, Hessian):
            return (
                found
                if found.diagonal is None
                else replace(found, diagonal=found.diagonal * factor)
            )
        return found * factor

    return scaled


@pytest.mark.parametrize("factor", [1e-6, 1e6])
@pytest.mark.parametrize(
    "name",
    ["dual_at", "hessian", "epigraph", "unit", "variation", "argument_size", "related_sizes"],
)
def test_no_wrong_point_passes(name, factor, monkeypatch):
    for kind in (Function, Scalar, Spectral, *FUNCTIONS.values()):
        if name in vars(kind):
            monkeypatch.setattr(kind, name, corrupted(vars(kind)[name], factor))
    for objective, constraints, point in WRONG:
        assert not kktlab.verify(cp.Problem(cp.Minimize(objective), constraints), point)
