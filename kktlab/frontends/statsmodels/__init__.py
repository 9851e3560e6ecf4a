"""statsmodels' results, as the problems that they really solve. The variable is "params"."""

from __future__ import annotations

from functools import partial
from typing import Any

import numpy as np

from kktlab.errors import InputError, UnsupportedError
from kktlab.frontends import data, is_from
from kktlab.frontends.estimators import Estimator
from kktlab.frontends.matrices import number, real_matrix, real_vector
from kktlab.frontends.statsmodels.causes import causes
from kktlab.frontends.statsmodels.models import OBJECTIVES, own_name
from kktlab.frontends.statsmodels.penalties import is_refitted, penalty_of
from kktlab.model import Builder, Form, Solution, Statement
from kktlab.model.numbers import Array


def read(
    results: Any, X: Any, y: Any, sample_weight: Any, alpha: Any, l1_weight: float | None
) -> Estimator:
    """`X`, `y` and `sample_weight` may be None. If given, they must be the model's own."""
    model, name = _model_of(results)
    objective, penalty = OBJECTIVES[name](results), penalty_of(results, alpha, l1_weight)
    exog = data.samples(model.exog)
    n, d = exog.shape
    endog = data.per_sample(model.endog, "The model's endog", n)
    offset = real_vector(objective.offset, "The model's offset", n)
    params = real_vector(results.params, "The result's params", d)
    _require_own(model, "X", X, exog)
    _require_own(model, "y", y, model.data.endog)
    _require_own(model, "sample_weight", sample_weight, objective.weights)
    labels = [str(label) for label in model.exog_names]
    labels = labels if len(set(labels)) == len(labels) == d else [f"params[{j}]" for j in range(d)]
    kept = slice(None) if objective.weights.all() else objective.weights > 0
    dropped = np.flatnonzero((params == 0) & is_refitted(results))
    note = f"This {name} minimises {objective.formula}{penalty}"
    note += ", over the coefficients that the penalty selected" * is_refitted(results)

    def build(builder: Builder) -> Form:
        builder.notes.append(f"{note}.")
        w = builder.variable("params", (d,), labels=labels)
        if len(dropped):
            names = [f"{labels[j]} = 0" for j in dropped]
            builder.equality("not selected", w.take(dropped), dropped.shape, labels=names)
        if hasattr(results, "constraints"):  # of `fit_constrained`
            R = real_matrix(results.constraints.coefs, "The constraints' matrix", d)
            q = real_vector(results.constraints.constants, "The constraints' values", len(R))
            builder.equality("constraints", w.premultiply(R) - q, q.shape)
        z = w.premultiply(exog[kept]) + offset[kept]
        weights = number(builder, objective.weights[kept]) / number(builder, objective.divisor)
        loss = objective.loss(builder, z, endog[kept], weights)
        return builder.finish(loss + penalty.of(builder, w))

    claim = Solution({"params": params}, solver=name)
    return Statement(build, name), claim, partial(causes, results, penalty)


def _model_of(results: Any) -> tuple[Any, str]:
    if not hasattr(results, "params") or not hasattr(results, "model"):
        raise InputError(
            f"Expected what a model's fit() returned, but got {type(results).__name__}."
        )
    model, name = results.model, own_name(results.model)
    if name not in OBJECTIVES:
        raise UnsupportedError(
            f"kktlab does not know what {name} minimises. It knows statsmodels' "
            f"{', '.join(OBJECTIVES)}. State the objective as a kktlab.Problem instead."
        )
    if model.exog is None or model.endog is None:
        raise InputError("The result holds no data, as after remove_data(). Verify it before that.")
    return model, name


def _is_part_of(frame: Any, given: Any) -> bool:
    if not (is_from("pandas", frame) and is_from("pandas", given)):
        return False
    table = given if given.ndim == 2 else given.to_frame()
    return all(name in frame and frame[name].equals(column) for name, column in table.items())


def _require_own(model: Any, name: str, given: Any, own: Array) -> None:
    """Each column must be one of the model's, or one of the table that its formula read."""
    if given is None or _is_part_of(getattr(model.data, "frame", None), given):
        return
    columns, own = np.asarray(given), np.reshape(own, (len(own), -1))
    missing = list(getattr(model.data, "missing_row_idx", ()))
    if columns.ndim and len(columns) == len(own) + len(missing):
        columns = np.delete(columns, missing, axis=0)
    is_own = columns.ndim in (1, 2) and len(columns) == len(own)
    if not is_own or not all(
        (own == column[:, None]).all(axis=0).any() for column in columns.reshape(len(own), -1).T
    ):
        raise InputError(
            f"{name} is not what this {type(model).__name__} was fitted on. A result of "
            "statsmodels holds its own data, so call verify_estimator(results) without them."
        )
