"""`verify_estimator`."""

from __future__ import annotations

from dataclasses import replace
from typing import Any

import numpy as np

from kktlab.api import verify
from kktlab.certificate import Certificate
from kktlab.frontends import sklearn
from kktlab.frontends.sklearn.causes import causes
from kktlab.problem import Problem


def verify_estimator(
    model: Any,
    X: Any,
    y: Any,
    sample_weight: Any = None,
    *,
    tol: float = 1e-6,
    atol: float | None = None,
    prove: bool = False,
    time_limit: float | None = None,
) -> Certificate:
    """Judge whether a fitted scikit-learn model minimises its own objective on its training data.

    `X`, `y` and `sample_weight` are what `fit` was given. The certificate's title states the
    objective. The other arguments are those of `verify`.
    """
    fitted = sklearn.read(model, X, y, sample_weight)
    problem = Problem.from_statement(fitted.statement)
    cert = verify(problem, fitted.claim, tol=tol, atol=atol, prove=prove, time_limit=time_limit)
    with np.errstate(all="ignore"):
        return replace(cert, findings=(*causes(fitted, cert), *cert.findings))
