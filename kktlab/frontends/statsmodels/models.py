"""The loss that each of statsmodels' models minimises, without any penalty."""

from __future__ import annotations

from collections.abc import Callable
from dataclasses import dataclass
from fractions import Fraction
from functools import partial
from typing import Any

import numpy as np

from kktlab.errors import InputError, UnsupportedError
from kktlab.frontends import data
from kktlab.frontends.deviances import BINOMIAL, POISSON, PowerDeviance, negative_binomial
from kktlab.frontends.losses import pinball, weighted_sum
from kktlab.functions import Square
from kktlab.model import Affine, Builder
from kktlab.model.numbers import Array, times

Loss = Callable[[Builder, Affine, Array, Array], Affine]  # of `z`, `y` and the weights
_VARIANCE_POWERS = {"Gaussian": 0, "Poisson": 1, "Gamma": 2, "InverseGaussian": 3}


@dataclass(frozen=True, eq=False)
class Objective:
    """`sum(weights * loss(z, y)) / divisor`, where `z = X params + offset`.

    The divisor is the one that `fit_regularized` uses, so that `alpha` means the same here.
    """

    loss: Loss
    formula: str
    weights: Array
    divisor: float = 1.0
    offset: Any = 0.0


def least_squares(results: Any) -> Objective:
    model = results.model
    if getattr(model, "offset", None) is not None:
        raise UnsupportedError(
            "OLS uses an offset in some of its fits and ignores it in others. Subtract it from y."
        )
    weights = _weights(model, model.weights)
    formula = f"the {'weighted ' * bool(np.ptp(weights))}mean of (y - X params)^2 / 2"
    return Objective(_half_square, formula, weights, float(weights.sum()))


def quantile(results: Any) -> Objective:
    q = data.parameter(results.q, "q", strict=True)
    return Objective(
        lambda builder, z, y, weights: pinball(builder, y - z, q, weights),
        f"sum(pinball(y - X params, {q:g}))",
        _weights(results.model, 1.0),
    )


def discrete(loss: Loss, results: Any) -> Objective:
    model = results.model
    offset = getattr(model, "offset", 0.0) + getattr(model, "exposure", 0.0)  # held as a logarithm
    return Objective(loss, "deviance / 2", _weights(model, 1.0), offset=offset)


def poisson(results: Any) -> Objective:
    _require_nonnegative(results.model, "Poisson", may_be_zero=True)
    return discrete(POISSON, results)


def generalised(results: Any) -> Objective:
    model, n = results.model, len(results.model.endog)
    family, link = own_name(model.family), own_name(model.family.link)
    formula = f"deviance / (2 * {n}), of the {family} family with the {link} link"
    loss = _deviance(model, family, link.lower())
    if loss is None:
        raise UnsupportedError(
            f"The deviance of the {family} family with the {link} link is not known to be convex. "
            "To test the KKT conditions, pass its log-likelihood to kktlab.verify_scipy."
        )
    weights = _weights(model, model.iweights * model.n_trials)
    # Not `offset + exposure`: `fit_regularized` adds the second to the first in place.
    return Objective(loss, formula, weights, n, model._offset_exposure)


def own_name(value: Any) -> str:
    """The name of its class. A user's class, which may compute anything, matches none of ours."""
    kind = type(value)
    is_own = kind.__module__.startswith("statsmodels.")
    return kind.__name__ if is_own else f"{kind.__module__}.{kind.__name__}"


def _deviance(model: Any, family: str, link: str) -> Loss | None:
    held = model.family
    is_power = "." not in link and getattr(held.link, "power", 0) != 0
    exponent = Fraction(float(held.link.power)) if is_power else Fraction(0)
    if family == "Binomial":
        if not ((model.endog >= 0) & (model.endog <= 1)).all():
            raise InputError("The Binomial family needs every y to be between 0 and 1.")
        return BINOMIAL.get("identity" if exponent == 1 else link)
    if family == "NegativeBinomial":
        _require_nonnegative(model, family, may_be_zero=True)
        alpha = data.parameter(held.alpha, "The family's alpha", strict=True)
        is_canonical = link in ("negativebinomial", "nbinom") and held.link.alpha == alpha
        is_known = is_canonical or link == "log"
        return partial(negative_binomial, alpha, is_canonical) if is_known else None
    p = held.var_power if family == "Tweedie" else _VARIANCE_POWERS.get(family)
    if p == 0 and exponent == 1:
        return _half_square
    if p is None or p < 1 or not (is_power or link == "log"):
        return None
    _require_nonnegative(model, family, may_be_zero=p < 2)
    loss = PowerDeviance(Fraction(float(p)), exponent)
    return loss if loss.is_convex else None


def _half_square(builder: Builder, z: Affine, y: Array, weights: Array) -> Affine:
    return weighted_sum(builder, Square(), z - y, times(weights, 0.5))


def _weights(model: Any, given: Any) -> Array:
    n = len(model.endog)
    return data.sample_weights(np.broadcast_to(given, n), "The model's weights", n)


def _require_nonnegative(model: Any, family: str, *, may_be_zero: bool) -> None:
    if not (model.endog >= 0 if may_be_zero else model.endog > 0).all():
        least = "at least" if may_be_zero else "above"
        raise InputError(f"This {family} model's deviance needs every y to be {least} 0.")


OBJECTIVES: dict[str, Callable[[Any], Objective]] = {
    "GLM": generalised,
    "Logit": partial(discrete, BINOMIAL["logit"]),
    "OLS": least_squares,
    "Poisson": poisson,
    "Probit": partial(discrete, BINOMIAL["probit"]),
    "QuantReg": quantile,
    "WLS": least_squares,
}
