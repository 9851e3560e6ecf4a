"""Why an estimator missed its optimum, and what to change."""

from __future__ import annotations

from collections.abc import Iterator
from typing import Any

import numpy as np
from scipy import sparse

from kktlab.certify import Verdict
from kktlab.explain.assessment import Assessment
from kktlab.frontends.estimators import is_small_error
from kktlab.frontends.sklearn.training import Training
from kktlab.model import Finding, Solution
from kktlab.model.numbers import Array, Matrix

SINGLE = float(np.finfo(np.float32).eps)
SCALE_RATIO = 1e3  # standard deviations that differ by this factor slow every first-order solver
SAMPLED = 5000  # rows that are enough to estimate so large a factor
SHOWN = 3  # features named in a message


def causes(model: Any, training: Training, claim: Solution, cert: Assessment) -> Iterator[Finding]:
    """Likely causes of a refusal, the most specific first; then a note on the objective."""
    name = type(model).__name__
    if cert.verdict is Verdict.SUBOPTIMAL:
        specific = [*_rank_cut_off(model, training, claim, cert), *_early_stops(model, training)]
        if _is_iterative(model, training) and "w" in claim.primal:
            specific += _feature_scales(training)
        yield from specific or _tolerance(model, training, cert)
    is_liblinear = name.startswith("LinearSV") or getattr(model, "solver", "") == "liblinear"
    if is_liblinear and model.fit_intercept:
        yield Finding(
            "note",
            f"This {name} penalises its intercept, unlike the textbook's model. The verdict is "
            "about the objective with that penalty.",
            "To weaken the penalty, centre the data or raise intercept_scaling.",
        )


def _rank_cut_off(
    model: Any, training: Training, claim: Solution, cert: Assessment
) -> Iterator[Finding]:
    X = training.X
    if not hasattr(model, "rank_") or cert.better is None:
        return
    if model.rank_ >= min(X.shape[0] - model.fit_intercept, X.shape[1]):
        return
    deviations = _standard_deviations(X)
    # `|w_j| std(x_j)`, each feature's contribution, in the better fit and in the model's.
    needed, kept = (
        np.abs(np.atleast_2d(point.primal["w"])).max(axis=0) * deviations
        for point in (cert.better, claim)
    )
    is_needed = needed > np.sqrt(cert.allowance / X.shape[0])
    dropped = np.flatnonzero(is_needed & (kept < 1e-3 * needed))
    names = _names(training, dropped[np.argsort(-needed[dropped])])
    lost = f"the feature{'s' * (len(names) > 1)} {', '.join(names[:SHOWN])}"
    yield Finding(
        "dropped_feature" if names else "rank_cut_off",
        f"{type(model).__name__} took X to have rank {model.rank_} of {X.shape[1]}, and so dropped "
        f"{lost if names else 'a combination of features'}, which the better fit needs. It ignores "
        "whatever is small beside the largest feature.",
        "Put a StandardScaler before it in a pipeline, or lower its tol.",
        names,
    )


def _early_stops(model: Any, training: Training) -> Iterator[Finding]:
    """The limit on steps, an absolute tolerance, and single precision."""
    name = type(model).__name__
    steps, limit = getattr(model, "n_iter_", None), getattr(model, "max_iter", None)
    if is_at_limit := steps is not None and limit is not None and 0 <= limit <= np.max(steps):
        yield Finding(
            "iteration_limit",
            f"{name} stopped early, at its limit of max_iter={limit}.",
            "Raise max_iter. Standardised features usually need far fewer steps.",
        )
    if name in ("SVR", "NuSVR") and model.tol > 0.01 * (deviation := training.y.std()):
        yield Finding(
            "absolute_tolerance",
            f"{name}'s tol={model.tol:g} is in the units of y, whose standard deviation is only "
            f"{deviation:.2g}.",
            f"Rescale y, or set tol={1e-4 * deviation:.0e}.",
        )
    if hasattr(model, "support_"):
        size = abs(model.dual_coef_).max() if len(model.support_) else 0
        if model.tol <= 100 * SINGLE * size and not is_at_limit:
            yield Finding(
                "single_precision",
                "libsvm keeps the kernel in single precision, so a lower tol stops helping.",
                "Lower C, verify with a larger tol, or use the certificate's better solution.",
            )
    elif model.coef_.dtype == np.float32:
        yield Finding(
            "single_precision",
            f"{name} was fitted in single precision, which limits its accuracy.",
            "Fit on X.astype(float), or verify with a larger tol.",
        )


def _feature_scales(training: Training) -> Iterator[Finding]:
    X = training.X
    deviations = _standard_deviations(X if sparse.issparse(X) else X[:: 1 + len(X) // SAMPLED])
    varying = np.where(deviations > 0, deviations, np.inf)
    if deviations.max() > SCALE_RATIO * varying.min():
        large, small = _names(training, np.array([deviations.argmax(), varying.argmin()]))
        yield Finding(
            "uneven_features",
            f"The feature {large} varies {deviations.max() / varying.min():.2g} times as much as "
            f"{small}, which stalls an iterative solver.",
            "Put a StandardScaler before it in a pipeline, or lower its tol.",
            (large, small),
        )


def _tolerance(model: Any, training: Training, cert: Assessment) -> Iterator[Finding]:
    """What is left: the stopping rule, or data other than those that the model was fitted on."""
    name, is_iterative = type(model).__name__, _is_iterative(model, training)
    if is_iterative:
        yield Finding(
            "loose_tolerance",
            f"{name}'s stopping rule, at tol={model.tol:g}, does not bound the relative error.",
            "Lower its tol and raise max_iter, or verify with a larger tol if this is near enough.",
        )
    if not (is_iterative and is_small_error(cert)):
        message = f"The {name} may have been fitted on other data or weights, or changed since."
        yield Finding("other_data", message, "Pass the same X, y and sample_weight as to fit.")


def _is_iterative(model: Any, training: Training) -> bool:
    """Whether the fit ended by a stopping rule that `tol` controls."""
    if type(model).__name__ == "LinearRegression":
        return bool(sparse.issparse(training.X))
    return hasattr(model, "tol") and getattr(model, "solver_", "") not in ("cholesky", "svd")


def _standard_deviations(X: Matrix) -> Array:
    """Each feature's standard deviation, which is exactly zero for a constant one."""
    if not sparse.issparse(X):
        return np.asarray((X - X[0]).std(axis=0))
    squares = X.multiply(X).mean(axis=0)
    variances = squares - X.mean(axis=0) ** 2
    return np.asarray(np.sqrt(variances * (variances > SINGLE * squares)))


def _names(training: Training, columns: Array) -> tuple[str, ...]:
    return tuple(training.features[j] if training.features else f"x{j}" for j in columns)
