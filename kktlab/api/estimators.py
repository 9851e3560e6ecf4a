"""`verify_estimator`."""

from __future__ import annotations

from collections.abc import Iterable
from dataclasses import replace
from functools import partial
from typing import Any

import numpy as np

from kktlab.api.calls import DEFAULT_TIME_LIMIT, verify
from kktlab.api.certificate import Certificate
from kktlab.api.options import FeasTol
from kktlab.api.problem import Problem
from kktlab.errors import InputError
from kktlab.frontends import is_from, sklearn, statsmodels
from kktlab.frontends.data import deadline_after
from kktlab.frontends.sklearn.causes import causes as sklearn_causes
from kktlab.frontends.sklearn.pipelines import require_same_data
from kktlab.frontends.statsmodels.causes import causes as statsmodels_causes
from kktlab.model import Finding
from kktlab.report.progress import working

# The remedies of these findings are for someone who wrote the problem and called a solver.
FOR_SOLVERS = ("loose_tolerance", "objective_units", "variable_units", "small_units")


@working("kktlab.verify_estimator")
def verify_estimator(
    model: Any,
    X: Any = None,
    y: Any = None,
    sample_weight: Any = None,
    *,
    alpha: Any = None,
    L1_wt: float | None = None,
    tol: float = 1e-6,
    atol: float | None = None,
    feas_tol: FeasTol = None,
    prove: bool = False,
    time_limit: float | None = None,
) -> Certificate:
    """Judge whether a fitted model minimises its own objective on its training data.

    For scikit-learn, `X`, `y` and `sample_weight` are what `fit` was given. A result of statsmodels
    holds its data, but may not record its penalty: `alpha` and `L1_wt` are what `fit_regularized`
    was given. A note in the certificate states the objective. The other arguments are those of
    `verify`.
    """
    judge = partial(
        verify, tol=tol, atol=atol, feas_tol=feas_tol, prove=prove, time_limit=time_limit
    )
    with np.errstate(all="ignore"):
        if is_from("statsmodels", model):
            stated = statsmodels.read(model, X, y, sample_weight, alpha, L1_wt)
            cert = judge(Problem.from_statement(stated.statement), stated.claim)
            return _explained(cert, statsmodels_causes(model, stated.penalty, cert))
        if alpha is not None or L1_wt is not None:
            raise InputError("alpha and L1_wt are only for results of statsmodels. Leave them out.")
        deadline = deadline_after(DEFAULT_TIME_LIMIT if time_limit is None else time_limit)
        fitted = sklearn.read(model, X, y, sample_weight, tol, deadline)
        cert = judge(Problem.from_statement(fitted.statement), fitted.claim)
        if not cert:
            require_same_data(model, X, y)
        return _explained(cert, sklearn_causes(fitted, cert))


def _explained(cert: Certificate, causes: Iterable[Finding]) -> Certificate:
    general = [finding for finding in cert.findings if finding.kind not in FOR_SOLVERS]
    return replace(cert, findings=(*causes, *general))
