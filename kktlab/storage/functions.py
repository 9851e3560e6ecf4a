"""Functions in a file: a name and parameters, which must describe a convex function."""

from __future__ import annotations

import math
from collections.abc import Callable, Sequence
from dataclasses import fields
from typing import Any

import numpy as np
from scipy import sparse

from kktlab.errors import UnsupportedError
from kktlab.functions import FUNCTIONS, Function, Quadratic, is_semidefinite
from kktlab.numbers import EPS, Matrix
from kktlab.storage.values import Node, pack


def _any(function: Any, d: int) -> bool:
    return True


def _is_square(function: Any, d: int) -> bool:
    return math.isqrt(d) ** 2 == d


def _has_weights(function: Any, d: int) -> bool:
    weights = function.weights
    return len(weights) == d and min(weights) > 0 and abs(math.fsum(weights) - 1) <= d * EPS


# The functions that a file may hold: when each is what its class takes it to be, on `d` arguments.
VALID: dict[str, Callable[[Any, int], bool]] = {
    "Exp": _any,
    "Hinge": lambda f, d: f.left <= 0 <= f.right,
    "Huber": lambda f, d: f.threshold >= 0,
    "LambdaMax": _is_square,
    "LogSumExp": _any,
    "Logistic": _any,
    "Max": _any,
    "NegEntropy": _any,
    "NegGeoMean": _has_weights,
    "NegLog": _any,
    "NegLogDet": _is_square,
    "Norm": lambda f, d: f.p > 1,
    "Power": lambda f, d: f.p > 1 if f.even else f.p not in (0, 1),
    "QuadOverLin": _any,
    "Quadratic": _any,
    "RelativeEntropy": lambda f, d: d == 2,
    "Square": _any,
    "TraceNorm": _is_square,
}


def _finite(node: Node) -> float:
    node.require(math.isfinite(node.number()), "is not finite")
    return node.number()


# How to write and to read a parameter, by its annotation.
_PARAMETERS: dict[str, tuple[Callable[[Any], Any], Callable[[Node], Any]]] = {
    "bool": (bool, lambda node: node.of(bool)),
    "float": (lambda value: repr(float(value)), _finite),
    "tuple[float, ...]": (
        lambda values: [repr(float(value)) for value in values],
        lambda node: tuple(map(_finite, node.items())),
    ),
}


def write_function(
    function: Function, where: str, number_of: Callable[[Matrix], int], *, exact: bool
) -> dict[str, Any]:
    """`number_of` gives a matrix its place in the file's table."""
    name = type(function).__name__
    if name not in VALID:
        raise UnsupportedError(
            f"The certificate cannot be saved: {where} is given by code ({name}), and a "
            "certificate file holds only data. State it with cvxpy's atoms instead."
        )
    if not isinstance(function, Quadratic):
        return {"name": name} | {
            field.name: _PARAMETERS[str(field.type)][0](getattr(function, field.name))
            for field in fields(function)
        }
    if not exact:
        return {"name": name, "matrix": number_of(function.P)}
    from kktlab.proof.quadratic import symmetric_entries

    rows, cols, vals = symmetric_entries(function)
    return {"name": name, "rows": pack(rows), "columns": pack(cols), "values": pack(vals)}


def read_function(node: Node, d: int, matrices: Sequence[Matrix], *, exact: bool) -> Function:
    name = node["name"].word(VALID)
    if name == "Quadratic":
        return _exact_quadratic(node, d) if exact else _quadratic(node, d, matrices)
    kind = FUNCTIONS[name]
    function = kind(**{f.name: _PARAMETERS[str(f.type)][1](node[f.name]) for f in fields(kind)})
    node.require(VALID[name](function, d), f"is no valid {name} of {d} arguments")
    return function


def _quadratic(node: Node, d: int, matrices: Sequence[Matrix]) -> Quadratic:
    P = matrices[node["matrix"].count(len(matrices) - 1)]
    node.require(P.shape == (d, d), "has a matrix of the wrong size")
    node.require(not (P != P.T).sum(), "has a matrix that is not symmetric")
    return Quadratic(P, is_semidefinite(P))


def _exact_quadratic(node: Node, d: int) -> Quadratic:
    vals = node["values"].reals(None, exact=True)
    rows, cols = node["rows"].indices(d, len(vals)), node["columns"].indices(d, len(vals))
    node.require(len(np.unique(rows * d + cols)) == len(vals), "lists an entry twice")
    halves = sparse.csr_array((vals.astype(float) / 2, (rows, cols)), shape=(d, d))
    P = halves + halves.T
    return Quadratic(P, is_semidefinite(P), (rows, cols, vals))
