"""LinearSVR and LinearSVC. liblinear penalises the intercept, unlike the textbook."""

from __future__ import annotations

from typing import Any

import numpy as np
from scipy import sparse

from kktlab.errors import UnsupportedError
from kktlab.frontends.sklearn.linear import Penalty, linear_model, point_of, weighted_sum
from kktlab.frontends.sklearn.training import Fitted, Training
from kktlab.functions import Hinge, SquaredHinge
from kktlab.model import Affine, Builder, Solution
from kktlab.problems.hinges import Hinges
from kktlab.problems.machines import solve_linear


def regressor(model: Any, training: Training) -> Fitted:
    tube = Hinges.tube(training.target, model.epsilon, model.C * training.weights)
    return _machines(model, training, [tube], f"|X w + b - y| - {model.epsilon:g}")


def classifier(model: Any, training: Training) -> Fitted:
    """With more than two classes, the sum of each one's problem against the rest."""
    if model.multi_class != "ovr":
        raise UnsupportedError('LinearSVC is supported with multi_class="ovr" only.')
    labels, by_class = training.target, training.class_weights(model)
    is_binary = len(by_class) == 2
    margins = []
    for k in [1] if is_binary else range(len(by_class)):
        weights = np.where(labels == k, by_class[k], by_class[0] if is_binary else 1)
        margins.append(Hinges.margin(2.0 * (labels == k) - 1, model.C * training.weights * weights))
    return _machines(model, training, margins, "1 - t (X w + b)")


def _machines(model: Any, training: Training, machines: list[Hinges], inside: str) -> Fitted:
    is_squared, is_sparse = model.loss.startswith("squared"), getattr(model, "penalty", "") == "l1"
    scaling = model.intercept_scaling if model.fit_intercept else None
    caps = np.concatenate([hinges.cap.ravel() for hinges in machines])

    def loss(builder: Builder, fits: list[Affine]) -> Affine:
        arguments = Affine.stack(
            [each.argument(fit) for each, fit in zip(machines, fits, strict=True)]
        )
        return weighted_sum(builder, SquaredHinge() if is_squared else Hinge(0, 1), arguments, caps)

    def solver() -> Solution:
        X, d = training.X, training.X.shape[1]
        if scaling is not None:
            ones = np.full((X.shape[0], 1), float(scaling))
            X = sparse.hstack([X, ones], "csr") if sparse.issparse(X) else np.hstack([X, ones])
        found = [solve_linear(X, hinges, intercept=False) for hinges in machines]
        weights = np.array([machine.weights for machine in found])
        shares = np.concatenate([machine.multipliers.ravel() for machine in found]) / caps
        point = point_of(model, weights[:, :d], weights[:, d:] * (scaling or 0))
        on_weights = 2 * np.concatenate([weights[:, :d].ravel(), weights[:, d:].ravel()])
        is_even = (caps == caps[0]).all()
        on_loss = np.nan_to_num(shares).reshape((1, -1) if is_even else (-1, 1))
        return Solution(point, slopes=(on_loss, on_weights[None]))

    return linear_model(
        model,
        training,
        loss,
        f"{model.C:g} sum(s max(0, {inside}){'^2' * is_squared})",
        Penalty.elastic(1, is_sparse, scaling),
        outputs=getattr(model, "classes_", None),
        solver=None if is_squared else solver,
    )
