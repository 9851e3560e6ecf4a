"""LogisticRegression, binary and multinomial, and its cross-validated form."""

from __future__ import annotations

from typing import Any

import numpy as np

from kktlab.errors import UnsupportedError
from kktlab.frontends.losses import weighted_sum
from kktlab.frontends.matrices import dot, number
from kktlab.frontends.sklearn.linear import LinearModel, Penalty
from kktlab.frontends.sklearn.training import Fitted, Training
from kktlab.functions import Logistic, LogSumExp
from kktlab.model import Affine, Builder
from kktlab.model.numbers import times


def classifier(model: Any, training: Training) -> Fitted:
    C, penalty = _regularisation(model)
    labels, count = training.target, len(model.classes_)
    weights = training.weights * training.class_weights(model)[labels]

    def loss(builder: Builder, fits: list[Affine]) -> Affine:
        costs = times(number(builder, weights), C)
        if count == 2:
            return weighted_sum(builder, Logistic(), fits[0] * (1.0 - 2 * labels), costs)
        scores = Affine.side_by_side(fits, len(labels))
        own = [dot(times(costs, 1.0 * (labels == k)), fit) for k, fit in enumerate(fits)]
        losses = builder.apply(LogSumExp(), scores, len(labels), "loss")
        return dot(costs, losses) - Affine.total(own)

    each = "log(1 + exp(-t (X w + b)))" if count == 2 else "(logsumexp(W x + b) - (W x + b)[y])"
    formula = f"{C:g} * sum(s {each})"
    return LinearModel(model, training, loss, penalty, model.classes_).fitted(formula)


def _regularisation(model: Any) -> tuple[float, Penalty]:
    if not getattr(model, "refit", True):
        raise UnsupportedError(
            "With refit=False, LogisticRegressionCV averages the folds' coefficients, which "
            "minimises nothing. Use refit=True."
        )
    suffix = "_" if hasattr(model, "l1_ratio_") else ""  # where the strength was searched for
    ratio = np.ravel(getattr(model, f"l1_ratio{suffix}"))[0] or 0.0
    # From scikit-learn 1.10 the penalty is weighted by alpha, unless the loss's weight C is set.
    has_alpha = hasattr(model, f"alpha{suffix}") and isinstance(getattr(model, "C", ""), str)
    weight = float(np.ravel(getattr(model, f"{'alpha' if has_alpha else 'C'}{suffix}"))[0])
    C, alpha = (1.0, weight) if has_alpha else (weight, 1.0)
    named = getattr(model, "penalty", "deprecated")  # where it is given, it overrides l1_ratio
    if named is None or np.isinf(C) or not alpha:
        return 1.0, Penalty()
    scaling = None
    if getattr(model, "solver_", model.solver) == "liblinear" and model.fit_intercept:
        given = getattr(model, "intercept_scaling", "")
        scaling = 1.0 if isinstance(given, str) else float(given)
    return C, Penalty.elastic(alpha, {"l1": 1.0, "l2": 0.0}.get(named, ratio), scaling)
