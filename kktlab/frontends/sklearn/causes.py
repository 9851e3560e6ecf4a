"""Why an estimator missed its optimum, and what to change."""

from __future__ import annotations

from collections.abc import Iterator
from typing import Any

import numpy as np
from scipy import sparse

from kktlab.certify import Verdict
from kktlab.explain.assessment import Assessment
from kktlab.frontends.sklearn.training import Fitted
from kktlab.model import Finding
from kktlab.model.numbers import Array, Matrix

SINGLE = float(np.finfo(np.float32).eps)
SCALE_RATIO = 1e3  # standard deviations that differ by this factor slow every first-order solver
SAMPLED = 5000  # rows that are enough to estimate so large a factor
SMALL_ERROR = 1e-3  # a relative error that a default stopping rule explains without any other cause
SHOWN = 3  # features named in a message


def causes(fitted: Fitted, cert: Assessment) -> list[Finding]:
    """Likely causes of a refusal, the most specific first; then notes on the objective."""
    found = list(_remarks(fitted.model))
    if cert.verdict is not Verdict.SUBOPTIMAL:
        return found
    checks = (
        _rank_cut_off,
        _iteration_limit,
        _libsvm_tolerance,
        _single_precision,
        _feature_scales,
    )
    specific = [finding for check in checks for finding in check(fitted, cert)]
    return [*(specific or _tolerance(fitted, cert)), *found]


def _remarks(model: Any) -> Iterator[Finding]:
    name = type(model).__name__
    is_liblinear = name.startswith("LinearSV") or getattr(model, "solver", "") == "liblinear"
    if is_liblinear and model.fit_intercept:
        yield Finding(
            "note",
            f"This {name} penalises its intercept, unlike the textbook's model. The verdict is "
            "about the objective with that penalty.",
            "To weaken the penalty, centre the data or raise intercept_scaling.",
        )


def _rank_cut_off(fitted: Fitted, cert: Assessment) -> Iterator[Finding]:
    model, X = fitted.model, fitted.training.X
    if not hasattr(model, "rank_") or cert.better is None:
        return
    if model.rank_ >= min(X.shape[0] - model.fit_intercept, X.shape[1]):
        return
    deviations = _standard_deviations(X)
    # `|w_j| std(x_j)`, each feature's contribution, in the better fit and in the model's.
    needed, kept = (
        np.abs(np.atleast_2d(point.primal["w"])).max(axis=0) * deviations
        for point in (cert.better, fitted.claim)
    )
    is_needed = needed > np.sqrt(cert.allowance / X.shape[0])
    dropped = np.flatnonzero(is_needed & (kept < 1e-3 * needed))
    names = _names(fitted, dropped[np.argsort(-needed[dropped])])
    lost = f"the feature{'s' * (len(names) > 1)} {', '.join(names[:SHOWN])}"
    yield Finding(
        "dropped_feature" if names else "rank_cut_off",
        f"{type(model).__name__} took X to have rank {model.rank_} of {X.shape[1]}, and so dropped "
        f"{lost if names else 'a combination of features'}, which the better fit needs. It ignores "
        "whatever is small beside the largest feature.",
        "Put a StandardScaler before it in a pipeline, or lower its tol.",
        names,
    )


def _iteration_limit(fitted: Fitted, cert: Assessment) -> Iterator[Finding]:
    model = fitted.model
    steps, limit = getattr(model, "n_iter_", None), getattr(model, "max_iter", None)
    if steps is not None and limit is not None and 0 <= limit <= np.max(steps):
        yield Finding(
            "iteration_limit",
            f"{type(model).__name__} stopped early, at its limit of max_iter={limit}.",
            "Raise max_iter. Standardised features usually need far fewer steps.",
        )


def _libsvm_tolerance(fitted: Fitted, cert: Assessment) -> Iterator[Finding]:
    model = fitted.model
    if type(model).__name__ not in ("SVR", "NuSVR"):
        return
    deviation = float(fitted.training.y.std())
    if model.tol > 0.01 * deviation:
        yield Finding(
            "absolute_tolerance",
            f"{type(model).__name__}'s tol={model.tol:g} is in the units of y, whose standard "
            f"deviation is only {deviation:.2g}.",
            f"Rescale y, or set tol={1e-4 * deviation:.0e}.",
        )


def _single_precision(fitted: Fitted, cert: Assessment) -> Iterator[Finding]:
    model = fitted.model
    if hasattr(model, "support_"):
        size = abs(model.dual_coef_).max() if len(model.support_) else 0
        if model.tol <= 100 * SINGLE * size and not any(_iteration_limit(fitted, cert)):
            yield Finding(
                "single_precision",
                "libsvm keeps the kernel in single precision, so a lower tol stops helping.",
                "Lower C, verify with a larger tol, or use the certificate's better solution.",
            )
    elif model.coef_.dtype == np.float32:
        yield Finding(
            "single_precision",
            f"{type(model).__name__} was fitted in single precision, which limits its accuracy.",
            "Fit on X.astype(float), or verify with a larger tol.",
        )


def _feature_scales(fitted: Fitted, cert: Assessment) -> Iterator[Finding]:
    if not _is_iterative(fitted) or "w" not in fitted.claim.primal:
        return
    X = fitted.training.X
    deviations = _standard_deviations(X if sparse.issparse(X) else X[:: 1 + len(X) // SAMPLED])
    varying = np.where(deviations > 0, deviations, np.inf)
    if deviations.max() > SCALE_RATIO * varying.min():
        large, small = _names(fitted, np.array([deviations.argmax(), varying.argmin()]))
        yield Finding(
            "uneven_features",
            f"The feature {large} varies {deviations.max() / varying.min():.2g} times as much as "
            f"{small}, which stalls an iterative solver.",
            "Put a StandardScaler before it in a pipeline, or lower its tol.",
            (large, small),
        )


def _tolerance(fitted: Fitted, cert: Assessment) -> list[Finding]:
    """What is left: the stopping rule, or data other than those that the model was fitted on."""
    model, name = fitted.model, type(fitted.model).__name__
    other_data = Finding(
        "other_data",
        f"The {name} may have been fitted on other data or weights, or changed since.",
        "Pass the same X, y and sample_weight as to fit.",
    )
    if not _is_iterative(fitted):
        return [other_data]
    message = f"{name}'s stopping rule, at tol={model.tol:g}, does not bound the relative error."
    remedy = "Lower its tol and raise max_iter, or verify with a larger tol if this is near enough."
    loose = Finding("loose_tolerance", message, remedy)
    return (
        [loose]
        if cert.objective - cert.upper < SMALL_ERROR * abs(cert.upper)
        else [loose, other_data]
    )


def _is_iterative(fitted: Fitted) -> bool:
    """Whether the fit ended by a stopping rule that `tol` controls."""
    model = fitted.model
    if type(model).__name__ == "LinearRegression":
        return bool(sparse.issparse(fitted.training.X))
    return hasattr(model, "tol") and getattr(model, "solver_", "") not in ("cholesky", "svd")


def _standard_deviations(X: Matrix) -> Array:
    """Each feature's standard deviation, which is exactly zero for a constant one."""
    if not sparse.issparse(X):
        return np.asarray((X - X[0]).std(axis=0))
    squares = X.multiply(X).mean(axis=0)
    variances = squares - X.mean(axis=0) ** 2
    return np.asarray(np.sqrt(variances * (variances > SINGLE * squares)))


def _names(fitted: Fitted, columns: Array) -> tuple[str, ...]:
    features = fitted.training.features
    return tuple(features[j] if features else f"x{j}" for j in columns)
