"""A term to second order, which is what Newton's method and least changes need of it."""

from __future__ import annotations

from dataclasses import dataclass

import numpy as np

from kktlab.functions import Hessian
from kktlab.model.numbers import Array


@dataclass(frozen=True, eq=False)
class LocalModel:
    """Its weight in the Lagrangian, its slope and its generalised Hessian."""

    weight: Array
    slope: Array
    hessian: Hessian


def hessian_times(model: LocalModel, moves: Array) -> Array:
    """The weighted Hessian times each of `k` steps of the arguments, all (m, d, k)."""
    hessian = model.hessian

    def apply(steps: Array) -> Array:
        if hessian.diagonal is not None:
            return np.asarray(hessian.diagonal[:, :, None] * steps)
        if hessian.operator is not None:
            return hessian.operator(steps)
        return np.asarray(hessian.matrix @ steps.reshape(-1, steps.shape[2])).reshape(steps.shape)

    product = apply(moves)
    if hessian.null is not None:
        along = apply(hessian.null[:, :, None])
        curvature = (along[:, :, 0] * hessian.null).sum(axis=1) + hessian.null_curvature
        tau = np.einsum("md,mdk->mk", along[:, :, 0], moves)
        product = product - along * (tau / np.where(curvature, curvature, 1)[:, None])[:, None, :]
    return np.asarray(model.weight[:, None, None] * product)
