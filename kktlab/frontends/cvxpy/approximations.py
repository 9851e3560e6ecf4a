"""The functions that cvxpy replaces by an approximation as soon as they are called.

They leave no atom of their own. Each is a `maximum`, known by the first constant inside it.
"""

from __future__ import annotations

from functools import cache

import cvxpy as cp
import numpy as np

from kktlab.frontends.cvxpy.graph import Node, in_order
from kktlab.model.numbers import dense

_APPROXIMATED = ("log_normcdf", "loggamma")
_DEPTH = 3  # that constant is at most this far below the `maximum`


def notes_on(maximum: Node) -> list[str]:
    constant = _first_constant(maximum)
    return [
        f"cvxpy's {name} is only an approximation of that function. The verdict is about the "
        "approximation, whose optimum may differ from the true one."
        for name, own in (_fingerprints() if constant is not None else ())
        if constant.shape == own.shape and np.array_equal(dense(constant), dense(own))
    ]


@cache
def _fingerprints() -> list[tuple[str, Node]]:
    return [
        (name, _first_constant(node))
        for name in _APPROXIMATED
        for node, kind, _ in in_order(getattr(cp, name)(cp.Constant(1.0)), set())
        if kind == "maximum"
    ]


def _first_constant(node: Node) -> Node:
    """Its value, or None."""
    for _ in range(_DEPTH):
        node = node.args[0] if node.args else node
    return node.value if isinstance(node, cp.Constant) else None
