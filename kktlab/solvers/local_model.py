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
    return np.asarray(model.weight[:, None, None] * model.hessian.times(moves))
