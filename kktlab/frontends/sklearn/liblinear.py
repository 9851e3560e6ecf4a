"""LinearSVR and LinearSVC. liblinear penalises the intercept, unlike the textbook."""

from __future__ import annotations

from typing import Any

import numpy as np
from scipy import sparse

from kktlab.errors import UnsupportedError
from kktlab.frontends.losses import weighted_sum
from kktlab.frontends.sklearn.linear import LinearModel, Penalty, by_newton
from kktlab.frontends.sklearn.training import Fitted, Training
from kktlab.functions import Hinge, SquaredHinge
from kktlab.model import Affine, Builder
from kktlab.model.numbers import TINY
from kktlab.solvers.builtin.hinges import Hinges
from kktlab.solvers.builtin.machines import solve_linear
from kktlab.solvers.builtin.newton import Progress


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
    costs = np.concatenate([hinges.cap.ravel() for hinges in machines])

    def loss(builder: Builder, fits: list[Affine]) -> Affine:
        arguments = Affine.stack(list(map(Hinges.argument, machines, fits)))
        hinge = SquaredHinge() if is_squared else Hinge(0, 1)
        return weighted_sum(builder, hinge, arguments, costs)

    def by_machines(linear: LinearModel) -> Progress:
        X, n = training.X, len(training.y)
        last = np.full((n, 1), float(scaling or 0))
        X = sparse.hstack([X, last], "csr") if sparse.issparse(X) else np.hstack([X, last])
        found = [solve_linear(X, m, intercept=False, deadline=training.deadline) for m in machines]
        units = np.append(np.ones(X.shape[1] - 1), scaling or 1)
        pairs = zip(machines, found, strict=True)
        descent = np.array([X.T @ hinges.coefficients(each.multipliers) for hinges, each in pairs])
        slopes = np.concatenate([each.multipliers.ravel() for each in found]) / (costs + TINY)
        return Progress(np.array([each.weights for each in found]) * units, slopes, descent / units)

    penalty, classes = Penalty.elastic(1, is_sparse, scaling), getattr(model, "classes_", None)
    search = by_newton if is_squared else by_machines
    linear = LinearModel(model, training, loss, penalty, classes, search)
    return linear.fitted(f"{model.C:g} * sum(s max(0, {inside}){'^2' * is_squared})")
