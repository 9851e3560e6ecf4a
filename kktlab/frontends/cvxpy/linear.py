"""Affine atoms."""

from __future__ import annotations

from collections.abc import Callable
from typing import Any

import numpy as np
from scipy import sparse

from kktlab.errors import InputError, UnsupportedError
from kktlab.frontends.cvxpy.graph import Node
from kktlab.frontends.cvxpy.values import Combination, Data, Value, along, both, places, stacked
from kktlab.frontends.cvxpy.walk import Rule, Walk
from kktlab.model import Affine
from kktlab.model.affine.products import entries_of
from kktlab.model.numbers import Array, Matrix, dense, is_exact, is_moderate, is_sparse

LONG_SUMS = 250_000  # coefficients beyond which running sums are cheaper as variables of their own
KEPT_WHOLE = 10_000  # entries from which a matrix that multiplies a matrix of variables stays whole

# ------------------------------------------------------------------ moving entries


def _broadcast(walk: Walk, node: Node, x: Value) -> Value:
    moved = x.broadcast(node.shape)
    return moved if moved.shape == node.shape else Value(node.shape, moved.parts)


def _move(walk: Walk, node: Node, x: Value) -> Value:
    """The atom's own formula, applied to the positions of the entries, says where each goes."""
    if isinstance(x, Data) and walk.atom == "transpose" and len(x.shape) == 2 and not node.axes:
        return Data(node.shape, tuple(array.T for array in x.arrays), x.exact)
    return x.take(np.asarray(node.numeric([places(x.shape)]), dtype=np.intp).reshape(node.shape))


def _reshape(walk: Walk, node: Node, x: Value) -> Value:
    is_flat = x.size == 1 or (x.size in x.shape and x.size in node.shape)
    return Value(node.shape, x.parts) if node.order == "C" or is_flat else _move(walk, node, x)


def _join(walk: Walk, node: Node, *pieces: Value) -> Value:
    starts = np.cumsum([0] + [piece.size for piece in pieces])
    index = [places(piece.shape) + start for piece, start in zip(pieces, starts, strict=False)]
    whole = stacked([piece for piece in pieces if piece.size])
    return whole.take(np.asarray(node.numeric(index), dtype=np.intp).reshape(node.shape))


def _diagonal_matrix(walk: Walk, node: Node, x: Value) -> Value:
    target = np.diagonal(places(node.shape), node.k)
    return x.map(node.shape, lambda part: part.sum_into(target, node.size))


# ---------------------------------------------------------------------------- sums


def _add(walk: Walk, node: Node, *terms: Value) -> Value:
    shape = node.shape
    return Combination(shape, [(1, term.broadcast(shape)) for term in terms])


def _sum(walk: Walk, node: Node, x: Value) -> Value:
    if node.size == 1:
        return x.map(node.shape, Affine.sum)
    index, target = along(x.shape, node.axis), np.empty(x.size, dtype=np.intp)
    target[index] = np.arange(len(index))[:, None]
    return x.map(node.shape, lambda part: part.sum_into(target, len(index)))


def diagonals(x: Value) -> Value:
    return x.take(np.diagonal(places(x.shape), axis1=-2, axis2=-1))


def _trace(walk: Walk, node: Node, x: Value) -> Value:
    target = np.repeat(np.arange(node.size), x.shape[-1])
    return diagonals(x).map(node.shape, lambda part: part.sum_into(target, node.size))


def scan(x: Affine, index: Array, combine: Callable[[Affine, Affine], Affine]) -> Affine:
    """Running results along each row of `index`, by doubling the stride at each step."""
    stride = 1
    while stride < index.shape[1]:
        later, earlier = index[:, stride:].ravel(), index[:, :-stride].ravel()
        source = np.arange(x.size)
        source[later] = x.size + np.arange(len(later))
        x = Affine.stack([x, combine(x.take(later), x.take(earlier))]).take(source)
        stride *= 2
    return x


def cumulative_sum(walk: Walk, node: Node, x: Value) -> Value:
    index = along(x.shape, node.axis)

    def running(part: Affine) -> Affine:
        is_long = index.size * index.shape[1] > LONG_SUMS
        if not is_long or part.is_constant or walk.is_nested(part):
            return scan(part, index, Affine.__add__)
        sums = walk.builder.variable(walk.name, x.shape, hidden=True)
        before = sums.take(index[:, :-1].ravel()).sum_into(index[:, 1:].ravel(), x.size)
        walk.builder.equality(walk.name, sums - before - part, x.shape, source="domain")
        return sums

    return x.map(node.shape, running)


# ------------------------------------------------------------------------ products


def _split(left: Value, right: Value) -> tuple[Data, Value, bool]:
    """The constant factor, the other, and whether the constant is on the left."""
    if isinstance(left, Data):
        return left, right, True
    if isinstance(right, Data):
        return right, left, False
    raise UnsupportedError(
        "both factors hold variables. State the problem in sympy, or as a geometric program "
        "over variables with pos=True"
    )


def _product(node: Node, c: Data, x: Value, by: Callable[[Matrix, Affine], Affine]) -> Value:
    """Extends a product of real parts to complex ones."""
    if len(c.arrays) == 1:
        return x.map(node.shape, lambda part: by(c.arrays[0], part))
    (a, b), (u, v) = c.arrays, both(x)
    return Value(node.shape, (by(a, u) - by(b, v), by(a, v) + by(b, u)))


def _scaled(node: Node, c: Data, x: Value) -> Value:
    x, number = x.broadcast(node.shape), c.number
    if number is not None:
        return Combination(node.shape, [(number, x)])
    return _product(node, c.broadcast(node.shape), x, lambda a, u: u * dense(a).ravel())


def _multiply(walk: Walk, node: Node, left: Value, right: Value) -> Value:
    return _scaled(node, *_split(left, right)[:2])


def _divide(walk: Walk, node: Node, x: Value, c: Value) -> Value:
    if not isinstance(c, Data):
        raise UnsupportedError("the divisor holds a variable. Use inv_pos, or sympy")
    if c.number is not None:
        c = Data.of(c.number, (), c.exact)
    parts = [part.const for part in c.parts]
    size = parts[0] if len(parts) == 1 else parts[0] * parts[0] + parts[1] * parts[1]
    if (size == 0).any():
        raise InputError(f"There is a division by zero in {walk.place}. Change the divisor.")
    inverse = [1 / size] if len(parts) == 1 else [parts[0] / size, -parts[1] / size]
    return _scaled(node, Data(c.shape, tuple(a.reshape(c.shape) for a in inverse), c.exact), x)


def _mix(x: Affine, target: Array, source: Array, weights: Array, size: int) -> Affine:
    """Adds `weights * x[source]` to the entries `target`; the three broadcast together."""
    rows, cols, vals = (a.ravel() for a in np.broadcast_arrays(target, source, weights))
    if x.selects or is_exact(x.const):
        mixed = (x.take(cols) * vals).sum_into(rows, size)
        return mixed if x.selects else mixed.merge()
    return x.premultiply(sparse.csr_array((vals, (rows, cols)), shape=(size, x.size)))


def _finite(walk: Walk, matrix: Matrix) -> Matrix:
    """A matrix that may be kept whole, where the builder does not look at its entries."""
    entries = matrix
    if is_sparse(matrix):
        matrix = matrix if matrix.format in ("csr", "csc") else matrix.tocsr()
        entries = matrix.data
    if not (walk.exact or is_moderate(entries) or np.isfinite(entries).all()):
        raise InputError(
            f"A matrix in {walk.place} holds a NaN or an infinite number. "
            "Replace it with a finite one."
        )
    return matrix


def matmul(walk: Walk, node: Node, left: Value, right: Value) -> Value:
    if not (left.shape and right.shape):
        return _multiply(walk, node, left, right)
    c, x, on_left = _split(left, right)
    if not x.size:
        return Data.of(np.zeros(node.shape), node.shape, walk.exact)
    inner = left.shape[-1]

    def by_vector(a: Matrix, u: Affine) -> Affine:
        a = a.reshape(1, -1) if a.ndim == 1 else a if on_left else a.T
        return u.premultiply(_finite(walk, a))

    if x.size == inner and len(c.shape) <= 2:
        return _product(node, c, x, by_vector)
    left_shape = left.shape if len(left.shape) > 1 else (1, inner)
    right_shape = right.shape if len(right.shape) > 1 else (inner, 1)
    batch = np.broadcast_shapes(left_shape[:-2], right_shape[:-2])
    target = places((*batch, left_shape[-2], right_shape[-1]))
    own, other = (left_shape, right_shape) if on_left else (right_shape, left_shape)
    source = np.broadcast_to(places(other), batch + other[-2:])
    if not on_left:
        target, source = target.swapaxes(-1, -2), source.swapaxes(-1, -2)

    def by_matrix(a: Matrix, u: Affine) -> Affine:
        if not batch and u.selects and (a.nnz if is_sparse(a) else a.size) >= KEPT_WHOLE:
            # A column at a time, so that the matrix is not copied once for each.
            a = _finite(walk, a.reshape(own) if on_left else a.reshape(own).T)
            columns = [u.take(index).premultiply(a) for index in source.T]
            return Affine.stack(columns).take(np.argsort(target.T.ravel()))
        if batch:
            a = np.broadcast_to(dense(a).reshape(own), batch + own[-2:])
            *where, i, j = np.nonzero(a != 0)
            vals = a[(*where, i, j)]
        else:
            where, (i, j, vals) = [], entries_of(a.reshape(own))
        i, j = (i, j) if on_left else (j, i)
        weights = _finite(walk, vals)[:, None]
        return _mix(u, target[(*where, i)], source[(*where, j)], weights, target.size)

    return _product(node, c, x, by_matrix)


def _all_pairs(target_of: Callable[[Value, Value], Array]) -> Rule:
    """A product in which entry `i` of the left times entry `j` of the right adds to `[i, j]`."""

    def rule(walk: Walk, node: Node, left: Value, right: Value) -> Value:
        c, x, on_left = _split(left, right)
        target = target_of(left, right) if on_left else target_of(left, right).T

        def by(a: Matrix, u: Affine) -> Affine:
            flat = _finite(walk, dense(a).ravel())
            used = np.flatnonzero(flat != 0)
            return _mix(u, target[used], np.arange(u.size), flat[used, None], node.size)

        return _product(node, c, x, by)

    return rule


def _kron_target(left: Value, right: Value) -> Any:
    order = max(len(left.shape), len(right.shape))
    outer, inner = ((1,) * (order - len(each.shape)) + each.shape for each in (left, right))
    index = places(tuple(n for pair in zip(outer, inner, strict=True) for n in pair))
    axes = [*range(0, 2 * order, 2), *range(1, 2 * order, 2)]
    return index.transpose(axes).reshape(left.size, -1)


_WRAPS = ("nonneg", "nonpos", "psd", "nsd", "symmetric", "hermitian", "skew_symmetric")
_convolve = _all_pairs(lambda a, b: np.add.outer(np.arange(a.size), np.arange(b.size)))
_JOINS: dict[str, Rule] = dict.fromkeys(("Hstack", "Vstack", "Concatenate"), _join)
MOVES: dict[str, Rule] = {
    **dict.fromkeys(("index", "special_index", "transpose", "diag_mat", "upper_tri"), _move),
    **_JOINS,
    **dict.fromkeys(("Promote", "broadcast_to"), _broadcast),
    "reshape": _reshape,
    # What a wrap asserts is tested where it matters, never believed.
    **{f"{claim}_wrap": lambda walk, node, x: x for claim in _WRAPS},
}
RULES: dict[str, Rule] = {
    **MOVES,
    "diag_vec": _diagonal_matrix,
    "real": lambda walk, node, x: x.parts[0],
    "imag": lambda walk, node, x: both(x)[1],
    "conj": lambda walk, node, x: x.conjugate(),
    "AddExpression": _add,
    "NegExpression": lambda walk, node, x: Combination(x.shape, [(-1, x)]),
    "Sum": _sum,
    "Trace": _trace,
    "cumsum": cumulative_sum,
    "multiply": _multiply,
    "DivExpression": _divide,
    "MulExpression": matmul,
    "kron": _all_pairs(_kron_target),
    **dict.fromkeys(("conv", "convolve"), _convolve),
}
