"""Nonlinear atoms of matrices. A Hermitian matrix enters as a real one of twice the order."""

from __future__ import annotations

import math
from dataclasses import replace

import numpy as np
from scipy import sparse

from kktlab import functions as fn
from kktlab.frontends.cvxpy.graph import Node
from kktlab.frontends.cvxpy.linear import diagonals
from kktlab.frontends.cvxpy.signs import NONNEG, NONPOS, UNKNOWN
from kktlab.frontends.cvxpy.values import Data, Value, both, places
from kktlab.frontends.cvxpy.walk import Rule, Walk
from kktlab.frontends.matrices import quadratic, real_matrix
from kktlab.functions.base import row_sums
from kktlab.model import Affine
from kktlab.model.affine import SMALL
from kktlab.model.affine.products import entries_of
from kktlab.model.numbers import EPS, Array, Matrix, dense, sum_by

# Two sums of the same products in different orders agree to this share of their size.
_SYMMETRY_ROUNDING = 64 * EPS


def embedding(shape: tuple[int, ...]) -> tuple[Array, Array]:
    """`[[Re, -Im], [Im, Re]]`, as positions among real and then imaginary parts, and signs."""
    real, ones = places(shape), np.ones(shape)
    imaginary = real + real.size
    index = np.block([[real, imaginary], [imaginary, real]])
    return index, np.block([[ones, -ones], [ones, ones]])


def as_real(x: Value) -> Value:
    """A real matrix with the same eigenvalues and singular values, each twice if `x` is complex."""
    if len(x.parts) == 1:
        return x
    index, signs = embedding(x.shape)
    return Value(index.shape, (Affine.stack(x.parts).take(index.ravel()) * signs.ravel(),))


def hold_symmetric(walk: Walk, x: Value) -> None:
    """States `x == x.H`, for the entries where that does not hold by construction."""
    index = places(x.shape)
    for part, sign, offset in zip(x.parts, (-1.0, 1.0), (1, 0), strict=False):
        i, j = np.triu_indices(x.shape[-1], offset)
        rows = part.take(index[..., i, j].ravel()) + part.take(index[..., j, i].ravel()) * sign
        merged = rows.merge()
        is_needed = _sizes(merged) > _SYMMETRY_ROUNDING * _sizes(rows)
        # The constants are judged apart, since they need not be in the coefficients' units.
        halves = np.abs(part.const[index[..., i, j].ravel()].astype(float))
        is_needed |= np.abs(rows.const.astype(float)) > _SYMMETRY_ROUNDING * halves
        if is_needed.any():
            needed = rows.take(np.flatnonzero(is_needed))
            walk.builder.equality(f"symmetry for {walk.name}", needed, source="domain")


def _sizes(rows: Affine) -> Array:
    i, _, vals = rows.entries
    return sum_by(i, np.abs(vals.astype(float)), rows.size)


def _spectral(walk: Walk, function: fn.Function, x: Value) -> Affine:
    return walk.apply(function, as_real(x).real, math.prod(x.shape[:-2]))


def _trace_of(function: fn.Function, sign: float, *, symmetric: bool = False) -> Rule:
    """The rule for a sum over the eigenvalues. Unless `symmetric`, the skew part is free."""

    def rule(walk: Walk, node: Node, x: Value) -> Affine:
        if symmetric:
            hold_symmetric(walk, x)
        return _spectral(walk, function, x) * (sign / len(x.parts))

    return rule


def _lambda_sum_largest(walk: Walk, node: Node, x: Value) -> Affine:
    hold_symmetric(walk, x)
    k, copies = float(getattr(node, "k", 1)), len(x.parts)
    if k >= x.shape[-1]:
        return row_sums(diagonals(x).parts[0], node.size)
    if k <= 1:
        return _spectral(walk, fn.LambdaMax(), x) * k
    return _spectral(walk, fn.LambdaSumLargest(k * copies), x) * (1 / copies)


def _quantum_rel_entr(walk: Walk, node: Node, x: Value, y: Value) -> Affine:
    copies = max(len(x.parts), len(y.parts))
    pair = [as_real(Value(m.shape, both(m)[:copies])).real for m in (x, y)]
    for entries in pair:
        walk.hold_nonnegative(-walk.apply(fn.LambdaMax(), -entries, 1))
    return walk.apply(fn.QuantumRelativeEntropy(), Affine.stack(pair), 1) * (1 / copies)


def _dilation(x: Value) -> Value:
    """`[[0, X], [X', 0]]`, whose eigenvalues are the singular values with both signs."""
    x = as_real(x if len(x.shape) == 2 else Value((x.size, 1), x.parts))
    height, order = x.shape[0], sum(x.shape)
    index = places((order, order))
    target = np.r_[index[:height, height:].ravel(), index[height:, :height].T.ravel()]
    return Value(index.shape, (Affine.stack([x.real, x.real]).sum_into(target, index.size),))


def _nuclear_norm(walk: Walk, node: Node, x: Value) -> Affine:
    return _spectral(walk, fn.TraceNorm(), _dilation(x)) * (0.5 / len(x.parts))


def _quad_form(walk: Walk, node: Node, x: Value, P: Data) -> Affine:
    matrix, is_complex = P.arrays[0], len(x.parts) > 1
    if is_complex:
        real = dense(matrix)
        imaginary = dense(P.arrays[1]) if len(P.arrays) > 1 else 0 * real
        matrix = np.block([[real, -imaginary], [imaginary, real]])
    entries = Affine.stack(x.parts)
    function, sign = _curvature(walk, matrix.reshape(entries.size, entries.size))
    if function.is_convex:
        walk.signs[id(node)] = NONNEG if sign > 0 else NONPOS
    else:
        walk.note(f"The matrix of {walk.name} is not semidefinite, even to rounding.")
    inner = UNKNOWN if is_complex else walk.inner_sign(node, entries)
    return walk.apply(function, entries, 1, inner) * (2.0 * sign)


def _curvature(walk: Walk, P: Matrix) -> tuple[fn.Quadratic, int]:
    """The convex one of `P` and `-P` if there is one, and which it is. cvxpy copies a matrix at
    each use, so a small one is recognised by its bytes."""
    is_rational = P.dtype.kind == "O"
    key = P.tobytes() if not (sparse.issparse(P) or is_rational) and P.size < SMALL else None
    if key in walk.quadratics:
        return walk.quadratics[key]
    rounded = real_matrix(P, f"The matrix of {walk.name}")
    sign = -1 if rounded.diagonal().sum() < 0 else 1
    function = quadratic(rounded if sign > 0 else -rounded)
    if is_rational:
        function = replace(function, given=entries_of(P * sign))
    if key is not None:
        walk.quadratics[key] = function, sign
    return function, sign


RULES: dict[str, Rule] = {
    **dict.fromkeys(("lambda_max", "lambda_sum_largest"), _lambda_sum_largest),
    "log_det": _trace_of(fn.NegLogDet(), -1.0),
    "tr_inv": _trace_of(fn.TraceInverse(), 1.0),
    "von_neumann_entr": _trace_of(fn.NegMatrixEntropy(), -1.0, symmetric=True),
    "quantum_rel_entr": _quantum_rel_entr,
    "sigma_max": lambda walk, node, x: _spectral(walk, fn.LambdaMax(), _dilation(x)),
    "normNuc": _nuclear_norm,
    "QuadForm": _quad_form,
}
