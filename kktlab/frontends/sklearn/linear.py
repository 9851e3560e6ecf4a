"""What linear models share: a loss of `X w + b`, and a penalty on `w`."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from fractions import Fraction
from typing import Any

import numpy as np
from scipy import sparse

from kktlab.frontends.matrices import dot
from kktlab.frontends.sklearn.training import Fitted, Training
from kktlab.functions import Function, Hinge, Square
from kktlab.model import Affine, Builder, Claim, Dual, Form, Solution, Statement
from kktlab.numbers import Array, rational, real_array
from kktlab.problems.data import predictions

Loss = Callable[[Builder, list[Affine]], Affine]  # of the predictions, one map for each output


@dataclass(frozen=True, eq=False)
class Penalty:
    """`l1 |w|_1 + l2 |w|^2 / 2`. Fractions keep products of parameters exact for proofs."""

    l1: Fraction = Fraction(0)
    l2: Fraction | Sequence[Fraction] = Fraction(0)  # one number, or one for each output
    # liblinear treats `b / intercept_scaling` as one more weight, and penalises it.
    intercept_scaling: float | None = None

    @staticmethod
    def elastic(alpha: float, l1_ratio: float, intercept_scaling: float | None = None) -> Penalty:
        strength, ratio = Fraction(float(alpha)), Fraction(float(l1_ratio))
        return Penalty(strength * ratio, strength * (1 - ratio), intercept_scaling)

    def of(self, builder: Builder, w: Affine, b: Affine | None, outputs: int) -> list[Affine]:
        if b is not None and self.intercept_scaling is not None:
            w = Affine.stack([w, b * number(builder, 1 / Fraction(float(self.intercept_scaling)))])
        parts = []
        if self.l1:
            parts.append(builder.apply(Hinge(), w, name="l1 penalty") * number(builder, self.l1))
        if np.any(self.l2):
            halves = number(builder, np.ravel(np.array(self.l2)) / 2)
            parts.append(dot(halves, builder.apply(Square(), w, len(halves), "l2 penalty")))
        return parts

    def __str__(self) -> str:
        name = "w" if self.intercept_scaling is None else f"(w, b / {self.intercept_scaling:g})"
        text = f" + {float(self.l1):g} |{name}|_1" if self.l1 else ""
        halves = ", ".join(f"{float(each) / 2:g}" for each in np.ravel(np.array(self.l2)))
        if np.any(self.l2):
            text += f" + {f'[{halves}]' if ',' in halves else halves} |{name}|^2"
        return text


def number(builder: Builder, value: Any) -> Array:
    """`value` in the builder's arithmetic."""
    return rational(value) if builder.exact else np.asarray(value, dtype=float)


def mean_weights(builder: Builder, weights: Array) -> Array:
    """`weights / sum(weights)`."""
    exactly = number(builder, weights)
    return np.asarray(exactly / exactly.sum())


def weighted_sum(builder: Builder, function: Function, u: Affine, weights: Array) -> Affine:
    """`sum(weights * function(u))`, for a function of one number."""
    is_even = bool((weights == weights[0]).all())
    weights = weights[:1] if is_even else weights
    return dot(weights, builder.apply(function, u, len(weights), "loss"))


def linear_model(
    model: Any,
    training: Training,
    loss: Loss,
    formula: str,
    penalty: Penalty,
    *,
    outputs: Sequence[Any] | None = None,
    solver: Callable[[], Solution] | None = None,
    guess: Callable[[Form, Claim], Dual | None] | None = None,
) -> Fitted:
    """The variables "w" and "b" have the shapes of `coef_` and `intercept_`, without axes of 1."""
    X, d = training.X, training.X.shape[1]
    point = point_of(model, model.coef_, model.intercept_)
    count = point["w"].size // d
    names = [str(name) for name in (range(count) if outputs is None else outputs)]
    labels = training.features
    if labels and count > 1:
        labels = [f"{feature} [{name}]" for name in names for feature in labels]
    is_positive = getattr(model, "positive", False)

    def build(builder: Builder) -> Form:
        w = builder.variable("w", point["w"].shape, labels=labels)
        b = builder.variable("b", point["b"].shape) if model.fit_intercept else None
        if is_positive:
            held = labels and [f"{label} >= 0" for label in labels]
            builder.inequality("positive", -w, point["w"].shape, labels=held)
        fits = [
            predictions(X, w.take(np.arange(d) + k * d), b and b.take(np.array([k])))
            for k in range(count)
        ]
        objective = Affine.total([loss(builder, fits), *penalty.of(builder, w, b, count)])
        return builder.finish(objective)

    title = f"{type(model).__name__}: minimise {formula}{penalty}{' over w >= 0' * is_positive}"
    statement = Statement(build, title, solver=solver, guess=guess)
    return Fitted(model, training, statement, Solution(point, solver=type(model).__name__))


def point_of(model: Any, coef: Any, intercept: Any) -> dict[str, Array]:
    w = real_array(coef.toarray() if sparse.issparse(coef) else coef, "The model's coef_")
    w = w[0] if w.ndim == 2 and len(w) == 1 else w
    if not model.fit_intercept:
        return {"w": w}
    return {"w": w, "b": real_array(intercept, "The model's intercept_").reshape(w.shape[:-1])}
