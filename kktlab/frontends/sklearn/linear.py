"""What linear models share: a loss of `X w + b`, and a penalty on `w`."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from fractions import Fraction
from functools import partial
from typing import Any

import numpy as np
from propcache import cached_property

from kktlab.errors import InputError
from kktlab.frontends.data import predictions, slopes_by_name
from kktlab.frontends.matrices import dot, number
from kktlab.frontends.sklearn.training import Fitted, Training, stating
from kktlab.functions import Hinge, Square
from kktlab.model import Affine, Builder, Claim, Dual, Form, Solution, Statement
from kktlab.model.numbers import TINY, Array, dense, real_array
from kktlab.solvers.builtin import newton
from kktlab.solvers.builtin.smooth_loss import SmoothLoss

Loss = Callable[[Builder, list[Affine]], Affine]  # of the predictions, one map for each output
Search = Callable[["LinearModel"], newton.Progress | None]


@dataclass(frozen=True, eq=False)
class Penalty:
    """`l1 |w|_1 + l2 |w|^2 / 2`. Fractions keep products of parameters exact for proofs."""

    l1: Fraction = Fraction(0)
    l2: Sequence[Fraction] = (Fraction(0),)  # one number, or one for each output
    # liblinear treats `b / intercept_scaling` as one more weight, and penalises it.
    intercept_scaling: float | None = None

    @staticmethod
    def elastic(alpha: float, l1_ratio: float, intercept_scaling: float | None = None) -> Penalty:
        strength, ratio = Fraction(float(alpha)), Fraction(float(l1_ratio))
        return Penalty(strength * ratio, [strength * (1 - ratio)], intercept_scaling)

    def of(self, builder: Builder, w: Affine, b: Affine | None) -> list[Affine]:
        if b is not None and self.intercept_scaling is not None:
            b = b * number(builder, 1 / Fraction(float(self.intercept_scaling)))
            w = Affine.side_by_side([w, b], b.size)
        parts = []
        if self.l1:
            parts.append(builder.apply(Hinge(), w, name="l1 penalty") * number(builder, self.l1))
        if any(self.l2):
            halves = number(builder, [each / 2 for each in self.l2])
            parts.append(dot(halves, builder.apply(Square(), w, len(halves), "l2 penalty")))
        return parts

    def __str__(self) -> str:
        name = "w" if self.intercept_scaling is None else f"(w, b / {self.intercept_scaling:g})"
        text = f" + {float(self.l1):g} |{name}|_1" if self.l1 else ""
        if any(self.l2):
            halves = ", ".join(f"{float(each) / 2:g}" for each in self.l2)
            text += f" + {halves if len(self.l2) == 1 else f'[{halves}]'} |{name}|^2"
        return text


def by_newton(linear: LinearModel) -> newton.Progress | None:
    """The search for a smooth loss."""
    training, start = linear.training, linear.unknowns
    shape, builder = (len(start), len(training.y)), Builder()
    fits = builder.variable("fits", shape)
    each = [fits.between(k * shape[1], (k + 1) * shape[1]) for k in range(shape[0])]
    loss = SmoothLoss(builder.finish(linear.loss(builder, each)), shape)
    is_weight = np.broadcast_to(np.arange(start.shape[1]) < start.shape[1] - 1, start.shape)
    is_positive = is_weight & linear.is_positive
    is_free = is_weight | bool(linear.model.fit_intercept)
    method = newton.Newton(training.X, loss, *linear.strengths, is_free, is_positive)
    start = np.where(is_positive, start.clip(0), start)
    # Half of the tolerance is left for the checker's allowances for rounding.
    return method.run(start, training.tol / 2, training.deadline)


@dataclass(frozen=True, eq=False)
class LinearModel:
    """The variables "w" and "b" have the shapes of `coef_` and `intercept_`, less axes of 1."""

    model: Any
    training: Training
    loss: Loss
    penalty: Penalty
    outputs: Sequence[Any] | None = None  # their names
    search: Search | None = by_newton

    def fitted(self, formula: str) -> Fitted:
        name = type(self.model).__name__
        objective = f"{formula}{self.penalty}{' over w >= 0' * self.is_positive}"
        build = partial(self._build, stating(self.model, objective))
        solver = self._solve if self.search else None
        claim = Solution(self._point(self.unknowns), solver=name)
        return Statement(build, name, solver=solver, guess=self._guess), claim

    @property
    def is_positive(self) -> bool:
        return bool(getattr(self.model, "positive", False))

    @cached_property
    def unknowns(self) -> Array:
        """A row for each output: the model's weights, then its intercept."""
        w = real_array(dense(self.model.coef_), "The model's coef_")
        w, b = np.atleast_2d(w), real_array(self.model.intercept_, "The model's intercept_")
        if b.any() and not self.model.fit_intercept:
            raise InputError("The model has fit_intercept=False, but its intercept_ is not zero.")
        return np.column_stack([w, np.broadcast_to(b, len(w))])

    @cached_property
    def _penalty_factors(self) -> Array:
        """What the penalty multiplies each column of the unknowns by."""
        scaling = self.penalty.intercept_scaling
        return np.append(np.ones(self.training.X.shape[1]), 1 / scaling if scaling else 0)

    @cached_property
    def strengths(self) -> tuple[Array, Array]:
        """`l1` and `l2` for each unknown."""
        factors = np.broadcast_to(self._penalty_factors, self.unknowns.shape)
        l2 = np.array(self.penalty.l2, dtype=float)[:, None]
        return float(self.penalty.l1) * factors, l2 * factors**2

    def _point(self, unknowns: Array) -> dict[str, Array]:
        unknowns = unknowns[0] if len(unknowns) == 1 else unknowns
        w, b = unknowns[..., :-1], unknowns[..., -1]
        return {"w": w, "b": b} if self.model.fit_intercept else {"w": w}

    def _build(self, note: str, builder: Builder) -> Form:
        builder.notes.append(note)
        X, labels, count = self.training.X, self.training.features, len(self.unknowns)
        if labels and count > 1:
            outputs = range(count) if self.outputs is None else self.outputs
            labels = [f"{feature} [{name}]" for name in outputs for feature in labels]
        shape = self._point(self.unknowns)["w"].shape
        w = builder.variable("w", shape, labels=labels)
        b = builder.variable("b", shape[:-1]) if self.model.fit_intercept else None
        if self.is_positive:
            names = labels and [f"{label} >= 0" for label in labels]
            builder.inequality("positive", -w, shape, labels=names, negated=True)
        fits = [
            predictions(X, w.take(own), b and b.take(np.array([k])))
            for k, own in enumerate(np.arange(w.size).reshape(count, -1))
        ]
        parts = [self.loss(builder, fits), *self.penalty.of(builder, w, b)]
        return builder.finish(Affine.total(parts))

    @cached_property
    def _found(self) -> newton.Progress | None:
        return self.search(self) if self.search else None

    def _solve(self, time_limit: float | None = None) -> Solution:
        """The limit is already in `training.deadline`."""
        return Solution(self._point(self._found.unknowns if self._found else self.unknowns))

    def _guess(self, form: Form, claim: Claim) -> Dual | None:
        """By stationarity, the slopes of l1, the bound and l2 sum to minus the loss's gradient."""
        if self._found is None:
            return None
        descent, (l1, l2) = self._found.descent, self.strengths
        on_l1 = np.clip(descent, -l1, l1)
        on_bound = np.maximum(on_l1 - descent, 0) * self.is_positive
        on_l2 = (descent - on_l1 + on_bound) * (l2 > 0)
        kept = self._penalty_factors > 0
        slopes = {
            "loss": self._found.slope,
            "l1 penalty": (on_l1 / (l1 + TINY))[:, kept],
            "l2 penalty": (2 * on_l2 * self._penalty_factors / (l2 + TINY))[:, kept],
        }
        rows = on_bound[:, :-1].ravel() if self.is_positive else np.zeros(0)
        return Dual(rows, slopes_by_name(form, slopes))
