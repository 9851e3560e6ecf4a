"""The penalty of a regularised fit: from the result where it is recorded, else from the user."""

from __future__ import annotations

from dataclasses import dataclass
from typing import Any

import numpy as np

from kktlab.errors import InputError, UnsupportedError
from kktlab.frontends import data
from kktlab.frontends.losses import sparse_sum
from kktlab.frontends.matrices import number, real_vector
from kktlab.frontends.statsmodels.models import own_name
from kktlab.functions import Hinge, Square
from kktlab.model import Affine, Builder
from kktlab.model.numbers import Array, times

_UNIT_SCALE = ("Binomial", "NegativeBinomial", "Poisson")


@dataclass(frozen=True, eq=False)
class ElasticNet:
    """`sum(alpha * (l1_weight |w| + (1 - l1_weight) w^2 / 2))`."""

    alpha: Array
    l1_weight: float = 1.0
    is_recorded: bool = True  # by the result, so that it is surely the one that was used

    def of(self, builder: Builder, w: Affine) -> Affine:
        l1_weight = number(builder, self.l1_weight)
        l1, l2 = times(self.alpha, l1_weight), times(self.alpha, (1 - l1_weight) / 2)
        lasso = sparse_sum(builder, Hinge(), w, l1, "l1 penalty")
        return lasso + sparse_sum(builder, Square(), w, l2, "l2 penalty")

    def __str__(self) -> str:
        if not self.alpha.any():
            return ""
        alpha = "alpha" if np.ptp(self.alpha) else f"{self.alpha[0]:g}"
        parts = {"|params|": self.l1_weight, "params^2": (1 - self.l1_weight) / 2}
        inside = " + ".join(f"{weight:g} {part}" for part, weight in parts.items() if weight)
        return f", plus sum({alpha} * ({inside}))"


def is_refitted(results: Any) -> bool:
    """Whether it is the fit without a penalty on the coefficients that a penalty selected."""
    return bool(getattr(results, "regularized", False))


def penalty_of(results: Any, alpha: Any, l1_weight: float | None) -> ElasticNet:
    size = results.model.exog.shape[1]
    if type(results).__name__.startswith("RegularizedResults"):
        return _supplied(results.model, alpha, 1.0 if l1_weight is None else l1_weight)
    settings = getattr(results, "mle_settings", {})
    is_lasso = str(settings.get("optimizer")).startswith("l1")
    recorded = _strengths(settings["alpha"] if is_lasso else 0.0, size)
    is_other = alpha is not None and (_strengths(alpha, size) != recorded).any()
    if is_other or (is_lasso and l1_weight not in (None, 1)):
        fit = "records another penalty" if is_lasso else "was fitted without a penalty"
        fit += ", after refit=True had selected its coefficients" * is_refitted(results)
        raise InputError(f"This result {fit}. Leave alpha and L1_wt out.")
    return ElasticNet(recorded)


def _supplied(model: Any, alpha: Any, l1_weight: float) -> ElasticNet:
    if alpha is None:
        raise InputError(
            "A result of fit_regularized does not record its penalty. Pass the same alpha and "
            "L1_wt to verify_estimator, as in verify_estimator(results, alpha=0.1, L1_wt=0.5)."
        )
    strengths = _strengths(alpha, model.exog.shape[1])
    if data.parameter(l1_weight, "L1_wt") > 1:
        raise InputError(f"L1_wt must be between 0 and 1, but is {l1_weight}.")
    is_scaled = hasattr(model, "family") and (
        model.scaletype or own_name(model.family) not in _UNIT_SCALE
    )
    if is_scaled and l1_weight == 0 and strengths.any():
        raise UnsupportedError(
            "With L1_wt=0, this GLM divides its deviance by an estimate of the scale, so it does "
            "not minimise the objective that statsmodels documents. Fit with L1_wt=1e-9."
        )
    return ElasticNet(strengths, float(l1_weight), is_recorded=False)


def _strengths(alpha: Any, size: int) -> Array:
    strengths = real_vector(np.squeeze(alpha), "alpha", size)
    if strengths.min() < 0:
        raise InputError(f"alpha must be at least 0, but holds {strengths.min():g}.")
    return strengths
