"""`verify_estimator`."""

from __future__ import annotations

from dataclasses import replace
from typing import Any

import numpy as np

from kktlab.api.calls import verify
from kktlab.api.certificate import Certificate
from kktlab.api.options import FeasTol, deadline_after
from kktlab.api.problem import Problem
from kktlab.errors import InputError
from kktlab.frontends import is_from, sklearn, statsmodels
from kktlab.frontends.sklearn.pipelines import require_same_data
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
    is_statsmodels = is_from("statsmodels", model)
    with np.errstate(all="ignore"):
        if is_statsmodels:
            statement, claim, causes = statsmodels.read(model, X, y, sample_weight, alpha, L1_wt)
        elif alpha is None and L1_wt is None:
            deadline = deadline_after(time_limit)
            statement, claim, causes = sklearn.read(model, X, y, sample_weight, tol, deadline)
        else:
            raise InputError("alpha and L1_wt are only for results of statsmodels. Leave them out.")
        problem = Problem.from_statement(statement)
        cert = verify(problem, claim, tol, atol, prove, time_limit, feas_tol=feas_tol)
        if not (cert or is_statsmodels):
            require_same_data(model, X, y)
        general = [finding for finding in cert.findings if finding.kind not in FOR_SOLVERS]
        return replace(cert, findings=(*causes(cert), *general))
