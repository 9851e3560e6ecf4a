"""Functions in a file: a name and parameters, which must describe a convex function."""

from __future__ import annotations

import math
from collections.abc import Callable
from dataclasses import fields
from typing import Any

import numpy as np
from scipy import sparse

from kktlab.errors import UnsupportedError
from kktlab.functions import FUNCTIONS, Function, Quadratic, Smooth, is_semidefinite
from kktlab.functions.tape import UNARY
from kktlab.model.affine.kernels import KernelMatrix
from kktlab.model.numbers import EPS, Matrix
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
    "Hinge": lambda f, d: f.left <= 0 <= f.right and f.left < f.right,
    "Huber": lambda f, d: f.threshold > 0,
    "LambdaMax": _is_square,
    "LambdaSumLargest": lambda f, d: _is_square(f, d) and 0 < f.k < math.isqrt(d),
    "LogSumExp": _any,
    "Logistic": _any,
    "Max": _any,
    "NegEntropy": _any,
    "NegGeoMean": _has_weights,
    "NegLog": _any,
    "NegLogDet": _is_square,
    "NegMatrixEntropy": _is_square,
    "NegPowerSum": lambda f, d: 0 != f.p < 1,
    "Norm": lambda f, d: f.p > 1,
    "Power": lambda f, d: f.p > 1 if f.even else f.p not in (0, 1),
    "QuadOverLin": _any,
    "Quadratic": _any,
    "QuantumRelativeEntropy": lambda f, d: d % 2 == 0 and _is_square(f, d // 2),
    "RelativeEntropy": lambda f, d: d == 2,
    "Smooth": _any,
    "Square": _any,
    "SquaredHinge": _any,
    "SumLargest": lambda f, d: 0 < f.k < d,
    "TraceInverse": _is_square,
    "TraceNorm": _is_square,
    "XExp": _any,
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
    if isinstance(function, Smooth):
        steps = [
            {"operation": name, "operands": list(map(int, operands)), "number": repr(float(number))}
            for name, operands, number in function.tape
        ]
        return {"name": "Smooth", "steps": steps}
    if not isinstance(function, Quadratic):
        return {"name": name} | {
            field.name: _PARAMETERS[str(field.type)][0](getattr(function, field.name))
            for field in fields(function)
        }
    if not exact:
        return {"name": name, "matrix": number_of(function.P)}
    from kktlab.certify.exact.quadratic import symmetric_entries

    rows, cols, vals = symmetric_entries(function)
    return {"name": name, "rows": pack(rows), "columns": pack(cols), "values": pack(vals)}


def read_function(
    node: Node, d: int, matrix_at: Callable[[Node], Matrix], *, exact: bool
) -> Function:
    name = node["name"].word(VALID)
    if name == "Quadratic":
        return _exact_quadratic(node, d) if exact else _quadratic(node, d, matrix_at)
    if name == "Smooth":
        return _smooth(node["steps"], d)
    kind = FUNCTIONS[name]
    function = kind(**{f.name: _PARAMETERS[str(f.type)][1](node[f.name]) for f in fields(kind)})
    node.require(VALID[name](function, d), f"is no valid {name} of {d} arguments")
    return function


def _smooth(node: Node, d: int) -> Smooth:
    """Its convexity was shown by sympy, which a recheck does without."""
    arity = {"argument": 0, "constant": 0, "add": 2, "multiply": 2, "power": 1}
    arity |= dict.fromkeys(UNARY, 1)
    tape = []
    for index, step in enumerate(node.items()):
        operation, number = step["operation"].word(arity), _finite(step["number"])
        operands = tuple(item.count(index - 1) for item in step["operands"].items())
        step.require(len(operands) == arity[operation], "has the wrong number of operands")
        step.require(operation != "argument" or number in range(d), "reads no argument")
        tape.append((operation, operands, number))
    node.require(tape, "is empty")
    return Smooth(False, (-math.inf,) * d, (math.inf,) * d, tuple(tape))


def _quadratic(node: Node, d: int, matrix_at: Callable[[Node], Matrix]) -> Quadratic:
    P = matrix_at(node["matrix"])
    node.require(P.shape == (d, d), "has a matrix of the wrong size")
    if isinstance(P, KernelMatrix):
        return Quadratic(P, P.semidefinite)
    node.require(not (P != P.T).sum(), "has a matrix that is not symmetric")
    return Quadratic(P, is_semidefinite(P))


def _exact_quadratic(node: Node, d: int) -> Quadratic:
    vals = node["values"].reals(None, exact=True)
    rows, cols = node["rows"].indices(d, len(vals)), node["columns"].indices(d, len(vals))
    node.require(len(np.unique(rows * d + cols)) == len(vals), "lists an entry twice")
    halves = sparse.csr_array((vals.astype(float) / 2, (rows, cols)), shape=(d, d))
    P = halves + halves.T
    return Quadratic(P, is_semidefinite(P), (rows, cols, vals))
