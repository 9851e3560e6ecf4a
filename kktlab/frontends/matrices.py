"""Matrices, checked and as affine maps, and the linear and quadratic programs given by them."""

from __future__ import annotations

from collections.abc import Mapping
from itertools import combinations
from typing import Any

import numpy as np
from scipy import sparse

from kktlab.errors import InputError
from kktlab.functions import Quadratic, is_semidefinite
from kktlab.model import Affine, Builder, Form, Statement
from kktlab.model.builder import check_size
from kktlab.model.numbers import EPS, Array, Matrix, rational, real_array, sum_by

Ranges = Mapping[str, tuple[Any, Any, Any]]  # by name: `(A, lower, upper)`
CONSTANT = -1  # the column of a constant term
OSQP_INFINITY = 1e30  # OSQP reads a limit of this size as none


def real_matrix(values: Any, name: str, columns: int | None = None) -> Matrix:
    """A finite dense or sparse matrix, uncopied where it already is float64."""
    if sparse.issparse(values):
        matrix = values if values.format in ("csr", "csc") else values.tocsr()
        real_array(matrix.data, f"A stored entry of {name}, number ")
        kind = sparse.csc_array if matrix.format == "csc" else sparse.csr_array
        matrix = kind(matrix, dtype=float)
    else:
        matrix = real_array(values, name)
    if matrix.ndim == 1 and columns == matrix.shape[0]:
        matrix = matrix.reshape(1, -1)
    if matrix.ndim != 2 or columns not in (None, matrix.shape[1]):
        wanted = "two dimensions" if columns is None else f"two dimensions and {columns} columns"
        raise InputError(f"{name} has shape {matrix.shape}, but needs {wanted}.")
    return matrix


def real_vector(values: Any, name: str, size: int, *, allow_infinite: bool = False) -> Array:
    """`size` numbers, from that many or from one."""
    vector = real_array(values, name, allow_infinite=allow_infinite)
    if vector.ndim and (vector.size != size or size not in (*vector.shape, 0)):
        raise InputError(f"{name} has shape {vector.shape}, but needs {size} entries.")
    return np.broadcast_to(vector.ravel(), size)


def quadratic(P: Matrix) -> Quadratic:
    """`u' P u / 2`, with its convexity tested."""
    symmetric = (P + P.T) / 2
    return Quadratic(symmetric, is_semidefinite(symmetric), P)


def number(builder: Builder, value: Any) -> Array:
    """`value` in the builder's arithmetic."""
    return rational(value) if builder.exact else np.asarray(value, dtype=float)


def dot(coefficients: Array, x: Affine) -> Affine:
    return (x * coefficients).sum()


def from_entries(size: int, rows: Array, cols: Array, values: Array) -> Affine:
    constant = cols == CONSTANT
    varying = ~constant & (values != 0)
    const = sum_by(rows[constant], values[constant], size)
    return Affine(const, rows[varying], cols[varying], values[varying])


def both_triangles(i: Array, j: Array, order: Array | int) -> tuple[Array, Array]:
    """For entries of one triangle: their places in the whole matrix, and which entry each takes."""
    mirrored = np.flatnonzero(i != j)
    places = np.concatenate([i * order + j, (j * order + i)[mirrored]])
    return places, np.concatenate([np.arange(len(i)), mirrored])


def statement(
    given: Mapping[str, Any], ranges: Ranges, infinity: float, integer: Array | None = None
) -> Statement:
    """`given` has any of the arguments of `Problem.from_matrices` from `P` to `ub`. An upper limit
    of `infinity` or more is no limit, and likewise a lower one."""
    by_column: dict[str, Any] = {k: given.get(k) for k in ("q", "P", "A_ub", "A_eq", "lb", "ub")}
    q, P, A_ub, A_eq, lb, ub = by_column.values()
    if q is None and P is None:
        raise InputError("The objective needs q, P or both.")
    n = np.shape(P)[-1] if q is None and np.ndim(P) else real_array(q, "q").size
    if not n:
        raise InputError("q is empty, so the problem has no variables.")
    check_size(n)
    cost = real_vector(0.0 if q is None else q, "q", n)
    curvature = None if P is None else quadratic(_symmetric(P, n))
    below = _system("ub", A_ub, given.get("b_ub"), n)
    equal = _system("eq", A_eq, given.get("b_eq"), n)
    below = below and (below[0], np.where(below[1] >= infinity, np.inf, below[1]))
    two_sided = {name: _range(name, *rows, n, infinity) for name, rows in ranges.items()}
    bounds = [
        (name, sign, sign * _limits(values, name, n, sign * infinity))
        for values, name, sign in ((lb, "lb", -1.0), (ub, "ub", 1.0))
        if values is not None
    ]
    notes = _misaligned(by_column | {name: rows[0] for name, rows in ranges.items()})

    def build(builder: Builder) -> Form:
        x = builder.variable("x", (n,), integer=integer)
        builder.notes += notes
        if below is not None:
            builder.inequality("A_ub", x.premultiply(below[0]) - below[1], below[1].shape)
        if equal is not None:
            builder.equality("A_eq", x.premultiply(equal[0]) - equal[1], equal[1].shape)
        for name, (A, lower, upper) in two_sided.items():
            if len(lower):
                builder.between(name, x.premultiply(A), lower, upper, shape=lower.shape)
        for name, sign, limit in bounds:
            builder.constrain(name, "inequality", x * sign, -np.inf, limit, (n,), negated=sign < 0)
        objective = dot(cost, x)
        if curvature is not None:
            objective += builder.apply(curvature, x, name="x'Px/2")
        return builder.finish(objective)

    return Statement(build)


def _misaligned(given: dict[str, Any]) -> list[str]:
    """pandas would match these by their labels, and solvers, like kktlab, go by position."""
    labels = {name: list(part.axes[-1]) for name, part in given.items() if hasattr(part, "iloc")}
    return [
        f"{first} and {second} have the same labels in different orders, and were read by position."
        for (first, a), (second, b) in combinations(labels.items(), 2)
        if a != b and set(a) == set(b)
    ]


def _symmetric(values: Any, n: int) -> Matrix:
    P = real_matrix(values, "P", n)
    if P.shape[0] != n:
        raise InputError(f"P has shape {P.shape}, but needs ({n}, {n}).")
    # Solvers differ on which triangle of an asymmetric P they read, so it is ambiguous.
    if abs(P - P.T).max() > np.sqrt(EPS) * abs(P).max():
        raise InputError("P is not symmetric. Pass the whole matrix, or (P + P.T) / 2.")
    return P


def _system(suffix: str, A: Any, b: Any, n: int) -> tuple[Matrix, Array] | None:
    if A is None and b is None:
        return None
    if A is None or b is None:
        raise InputError(f"A_{suffix} and b_{suffix} must be given together.")
    matrix = real_matrix(A, f"A_{suffix}", n)
    limits = real_vector(b, f"b_{suffix}", matrix.shape[0], allow_infinite=suffix == "ub")
    return (matrix, limits) if len(limits) else None


def _range(
    name: str, A: Any, lower: Any, upper: Any, n: int, infinity: float
) -> tuple[Matrix, Array, Array]:
    if A is None or (lower is None and upper is None):
        raise InputError(f"{name} must be given together with lower, upper or both.")
    matrix = real_matrix(A, name, n)
    low = _limits(lower, f"The lower limit of {name}", matrix.shape[0], -infinity)
    high = _limits(upper, f"The upper limit of {name}", matrix.shape[0], infinity)
    for row in np.flatnonzero(low > high)[:1]:
        raise InputError(f"The lower limit of {name}[{row}] is above its upper limit.")
    return matrix, low, high


def _limits(values: Any, name: str, size: int, none: float) -> Array:
    """None, and any number at or beyond `none`, become infinite."""
    if isinstance(values, (list, tuple)):
        values = [none if value is None else value for value in values]
    values = none if values is None else values
    limits, sign = real_vector(values, name, size, allow_infinite=True), np.sign(none)
    if (limits == -sign * np.inf).any():
        raise InputError(f"{name} holds {-sign * np.inf}, which no number satisfies.")
    return np.where(sign * limits >= abs(none), sign * np.inf, limits)
