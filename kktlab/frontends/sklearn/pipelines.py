"""The way through pipelines and searches to the estimator, and the data that reached it."""

from __future__ import annotations

from collections.abc import Callable
from copy import deepcopy
from inspect import unwrap as unwrapped
from typing import Any

import numpy as np
from scipy import sparse

from kktlab.errors import InputError, UnsupportedError
from kktlab.frontends import data

SAME_DATA = 1e-4  # a smaller relative change moves a smooth objective's minimum far less than tol


def unwrap(
    model: Any, X: Any, inspect: Callable[[str, Any, Any], None] = lambda *_: None
) -> tuple[Any, Any, list[str] | None]:
    """The estimator at the end of any pipelines and searches, its input, and that input's names.

    `inspect` is shown each step's name, the step and its input.
    """
    from sklearn.base import BaseEstimator
    from sklearn.exceptions import NotFittedError
    from sklearn.pipeline import Pipeline
    from sklearn.utils.validation import check_is_fitted

    if not isinstance(model, BaseEstimator):
        raise InputError(
            f"Expected a fitted scikit-learn estimator or a result of statsmodels, but got "
            f"{model!r:.80}."
        )
    names = None
    while isinstance(model, Pipeline) or hasattr(model, "best_estimator_"):
        if not isinstance(model, Pipeline):
            model = model.best_estimator_
            continue
        try:
            check_is_fitted(model)
        except NotFittedError:
            raise InputError("The Pipeline is not fitted. Call its fit(X, y) first.") from None
        for name, step in model.steps[:-1]:
            if step not in (None, "passthrough"):
                inspect(name, step, X)
                X, names = _transformed(name, step, X, names or data.feature_names(X))
        model = model.steps[-1][1]
    return model, X, names


def require_same_data(model: Any, X: Any, y: Any) -> None:
    """Refits a copy of each step that could have given other data in `fit` than it does now."""
    from sklearn.base import TransformerMixin, clone

    def inspect(name: str, step: Any, given: Any) -> None:
        own = getattr(type(step), "fit_transform", None)
        if not hasattr(step, "get_params") or own is None or unwrapped(own) is inherited:
            return
        copy = clone(step)
        # Left unseeded, it would draw on the caller's random state.
        copy.set_params(**{key: 0 for key in copy.get_params() if key.endswith("random_state")})
        if _differ(copy, given, y):
            raise _not_repeatable(name)

    inherited = unwrapped(TransformerMixin.fit_transform)
    unwrap(model, X, inspect)


def _differ(step: Any, X: Any, y: Any) -> bool:
    try:
        first = data.samples(step.fit_transform(deepcopy(X), y))
        second = data.samples(step.transform(deepcopy(X)))
    except (InputError, ValueError, TypeError):  # it gives text or gaps, or needs more to fit
        return False
    squares = [
        (each.multiply(each) if sparse.issparse(each) else np.square(each)).sum(axis=0)
        for each in (first - second, first)
    ]
    return bool((squares[0] > SAME_DATA**2 * squares[1]).any())


def _not_repeatable(name: str) -> UnsupportedError:
    return UnsupportedError(
        f"The pipeline's step {name!r} gives other data in fit than in transform, so the "
        "training data cannot be rebuilt. Verify the last step on the data that it saw."
    )


def _transformed(
    name: str, step: Any, X: Any, names: list[str] | None
) -> tuple[Any, list[str] | None]:
    if not hasattr(step, "transform"):
        raise _not_repeatable(name)
    try:
        transformed = step.transform(deepcopy(X))  # with `copy=False` it works in place
    except (ValueError, TypeError, KeyError) as error:
        raise InputError(f"The pipeline's step {name!r} refused X: {error}") from None
    try:
        names = [str(each) for each in step.get_feature_names_out(names)]
    except (AttributeError, ValueError):  # it, or a step inside it, does not name its output
        return transformed, None
    return transformed, names if len(set(names)) == len(names) else None
