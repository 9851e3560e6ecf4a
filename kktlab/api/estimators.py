"""`verify_estimator`."""

from __future__ import annotations

import time
from dataclasses import replace
from typing import Any

import numpy as np

from kktlab.api.calls import DEFAULT_TIME_LIMIT, verify
from kktlab.api.certificate import Certificate
from kktlab.api.options import FeasTol
from kktlab.api.problem import Problem
from kktlab.frontends import sklearn
from kktlab.frontends.data import parameter
from kktlab.frontends.sklearn.causes import causes
from kktlab.frontends.sklearn.pipelines import require_same_data
from kktlab.report.progress import working

# The remedies of these findings are for someone who wrote the problem and called a solver.
FOR_SOLVERS = ("loose_tolerance", "objective_units", "variable_units")


@working("kktlab.verify_estimator")
def verify_estimator(
    model: Any,
    X: Any,
    y: Any,
    sample_weight: Any = None,
    *,
    tol: float = 1e-6,
    atol: float | None = None,
    feas_tol: FeasTol = None,
    prove: bool = False,
    time_limit: float | None = None,
) -> Certificate:
    """Judge whether a fitted scikit-learn model minimises its own objective on its training data.

    `X`, `y` and `sample_weight` are what `fit` was given. A note in the certificate states the
    objective. The other arguments are those of `verify`.
    """
    seconds = DEFAULT_TIME_LIMIT if time_limit is None else time_limit
    deadline = time.monotonic() + parameter(seconds, "time_limit", strict=True)
    with np.errstate(all="ignore"):
        fitted = sklearn.read(model, X, y, sample_weight, tol, deadline)
        problem = Problem.from_statement(fitted.statement)
        cert = verify(problem, fitted.claim, tol, atol, prove, time_limit, feas_tol=feas_tol)
        if not cert:
            require_same_data(model, X, y)
        own = causes(fitted, cert)
    general = [finding for finding in cert.findings if finding.kind not in FOR_SOLVERS]
    return replace(cert, findings=(*own, *general))
