"""A term to second order, which is what Newton's method and least changes need of it."""

from __future__ import annotations

from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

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
    apply: Callable[[Array], Any]
    if hessian.diagonal is not None:
        apply = hessian.diagonal[:, :, None].__mul__
    elif hessian.operator is not None:
        apply = hessian.operator
    else:
        apply = lambda m: (hessian.matrix @ m.reshape(-1, m.shape[2])).reshape(m.shape)  # noqa: E731
    product = apply(moves)
    if hessian.null is not None:
        along = apply(hessian.null[:, :, None])
        curvature = (along[:, :, 0] * hessian.null).sum(axis=1) + hessian.null_curvature
        tau = (
            np.einsum("md,mdk->mk", along[:, :, 0], moves)
            / np.where(curvature, curvature, 1)[:, None]
        )
        product = product - along * tau[:, None, :]
    return np.asarray(model.weight[:, None, None] * product)
