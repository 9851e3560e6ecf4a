"""Weighted sums of losses, in either arithmetic, from which statistical models are built."""

from __future__ import annotations

from fractions import Fraction

import numpy as np

from kktlab.frontends.matrices import dot, number
from kktlab.functions import Function, Hinge
from kktlab.model import Affine, Builder
from kktlab.model.numbers import Array, times


def mean_weights(builder: Builder, weights: Array) -> Array:
    """`weights / sum(weights)`."""
    exactly = number(builder, weights)
    return np.asarray(exactly / exactly.sum())


def weighted_sum(
    builder: Builder, function: Function, u: Affine, weights: Array, name: str = "loss"
) -> Affine:
    """`sum(weights * function(u))`, for a function of one number."""
    is_uniform = bool((weights == weights[0]).all())
    weights = weights[:1] if is_uniform else weights
    return dot(weights, builder.apply(function, u, len(weights), name))


def sparse_sum(
    builder: Builder, function: Function, u: Affine, weights: Array, name: str = "loss"
) -> Affine:
    """The same without the terms of weight zero, whose values may be infinite."""
    kept = np.flatnonzero(weights != 0)
    if not len(kept):
        return Affine.constant(number(builder, [0.0]))
    u = u if len(kept) == u.size else u.take(kept)
    return weighted_sum(builder, function, u, weights[kept], name)


def pinball(builder: Builder, residual: Affine, q: float, weights: Array) -> Affine:
    """`sum(weights * max(q * residual, (q - 1) * residual))`."""
    if Fraction(q) - 1 == q - 1:
        return weighted_sum(builder, Hinge(q - 1, q), residual, weights)
    # `q - 1` would be rounded, so each side is a hinge of its own.
    sides = np.concatenate([times(weights, q), times(weights, 1 - number(builder, q))])
    return weighted_sum(builder, Hinge(0, 1), Affine.stack([residual, -residual]), sides)
