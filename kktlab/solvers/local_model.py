"""A term to second order, which is what Newton's method and least changes need of it."""

from __future__ import annotations

from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

import numpy as np

from kktlab.functions import Stiffness
from kktlab.model.numbers import Array


@dataclass(frozen=True, eq=False)
class LocalModel:
    """Its weight in the Lagrangian, its slope and its generalised Hessian."""

    weight: Array
    slope: Array
    stiffness: Stiffness


def respond(model: LocalModel, moves: Array) -> Array:
    """The weighted Hessian times each of `k` steps of the arguments, all (m, d, k)."""
    stiffness = model.stiffness
    apply: Callable[[Array], Any]
    if stiffness.diagonal is not None:
        apply = stiffness.diagonal[:, :, None].__mul__
    elif stiffness.operator is not None:
        apply = stiffness.operator
    else:
        apply = lambda m: (stiffness.matrix @ m.reshape(-1, m.shape[2])).reshape(m.shape)  # noqa: E731
    product = apply(moves)
    if stiffness.null is not None:
        along = apply(stiffness.null[:, :, None])
        curvature = (along[:, :, 0] * stiffness.null).sum(axis=1) + stiffness.anchor
        tau = (
            np.einsum("md,mdk->mk", along[:, :, 0], moves)
            / np.where(curvature, curvature, 1)[:, None]
        )
        product = product - along * tau[:, None, :]
    return np.asarray(model.weight[:, None, None] * product)
