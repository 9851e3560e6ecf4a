"""Linear and quadratic programs given as matrices."""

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
from kktlab.model.numbers import EPS, Array, Matrix, real_array

Ranges = Mapping[str, tuple[Any, Any, Any]]  # by name: `(A, lower, upper)`
OSQP_INFINITY = 1e30  # OSQP reads a limit of this size as none


def real_matrix(values: Any, name: str, columns: int | None = None) -> Matrix:
    """A finite dense or sparse matrix, uncopied where it already is float64."""
    if sparse.issparse(values):
        matrix = values if values.format in ("csr", "csc") else values.tocsr()
        real_array(matrix.data, f"A stored entry of {name}, number ")
        matrix = (sparse.csc_array if matrix.format == "csc" else sparse.csr_array)(
            matrix, dtype=float
        )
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


def dot(coefficients: Array, x: Affine) -> Affine:
    return (x * coefficients).sum()


def statement(
    P: Any,
    q: Any,
    A_ub: Any,
    b_ub: Any,
    A_eq: Any,
    b_eq: Any,
    lb: Any,
    ub: Any,
    *,
    ranges: Ranges,
    integer: Array | None = None,
    infinity: float = np.inf,
) -> Statement:
    """An upper limit of `infinity` or more is no limit, and likewise a lower one."""
    if q is None and P is None:
        raise InputError("The objective needs q, P or both.")
    n = np.shape(P)[-1] if q is None and np.ndim(P) else real_array(q, "q").size
    if not n:
        raise InputError("q is empty, so the problem has no variables.")
    check_size(n)
    cost = real_vector(0.0 if q is None else q, "q", n)
    curvature = None if P is None else quadratic(_symmetric(P, n))
    below, equal = _system("ub", A_ub, b_ub, n), _system("eq", A_eq, b_eq, n)
    below = below and (below[0], np.where(below[1] >= infinity, np.inf, below[1]))
    two_sided = {name: _range(name, *given, n, infinity) for name, given in ranges.items()}
    bounds = [
        None if values is None else _limits(values, name, n, none)
        for values, name, none in ((lb, "lb", -infinity), (ub, "ub", infinity))
    ]
    by_column = {"q": q, "P": P, "A_ub": A_ub, "A_eq": A_eq, "lb": lb, "ub": ub}
    notes = _misaligned(by_column | {name: given[0] for name, given in ranges.items()})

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
        for limit, name, sign in zip(bounds, ("lb", "ub"), (-1.0, 1.0), strict=True):
            if limit is not None:
                builder.constrain(
                    name, "inequality", x * sign, -np.inf, sign * limit, (n,), negated=sign < 0
                )
        objective = dot(cost, x)
        if curvature is not None:
            objective += builder.apply(curvature, x, name="x'Px/2")
        return builder.finish(objective)

    return Statement(build)


def _misaligned(given: dict[str, Any]) -> list[str]:
    """pandas would match these by their labels, and solvers, like kktlab, go by position."""
    labelled = [
        (name, list(part.axes[-1])) for name, part in given.items() if hasattr(part, "iloc")
    ]
    return [
        f"{first} and {second} have the same labels in different orders, and were read by position."
        for (first, a), (second, b) in combinations(labelled, 2)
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
    low, high = (
        _limits(
            none if values is None else values, f"The {side} limit of {name}", matrix.shape[0], none
        )
        for values, side, none in ((lower, "lower", -infinity), (upper, "upper", infinity))
    )
    for row in np.flatnonzero(low > high)[:1]:
        raise InputError(f"The lower limit of {name}[{row}] is above its upper limit.")
    return matrix, low, high


def _limits(values: Any, name: str, size: int, none: float) -> Array:
    """None, and any number at or beyond `none`, become infinite."""
    if isinstance(values, (list, tuple)):
        values = [none if value is None else value for value in values]
    limits, sign = real_vector(values, name, size, allow_infinite=True), np.sign(none)
    if (limits == -sign * np.inf).any():
        raise InputError(f"{name} holds {-sign * np.inf}, which no number satisfies.")
    return np.where(sign * limits >= abs(none), sign * np.inf, limits)
