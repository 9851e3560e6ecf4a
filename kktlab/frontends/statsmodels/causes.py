"""Why a fit of statsmodels missed its optimum, and what to change."""

from __future__ import annotations

from collections.abc import Iterator
from typing import Any

import numpy as np

from kktlab.certify import Verdict
from kktlab.explain.assessment import Assessment
from kktlab.frontends.estimators import is_small_error
from kktlab.frontends.statsmodels.penalties import ElasticNet
from kktlab.model import Finding


def causes(results: Any, penalty: ElasticNet, cert: Assessment) -> Iterator[Finding]:
    if cert.verdict is not Verdict.SUBOPTIMAL:
        return
    model, name = results.model, type(results.model).__name__
    returned = getattr(results, "mle_retvals", None) or {}
    # A stopping rule is what is left to blame, which is plausible only for a small error.
    stopping = "loose_tolerance" if is_small_error(cert) else "note"
    # A row on the wrong side would add at least log 2 to the objective.
    if name in ("Logit", "Probit") and cert.upper < cert.tol * min(cert.objective, 1):
        yield Finding(
            "separation",
            "The features separate the two classes, so the likelihood has no maximum.",
            "Drop the features that separate them, or use fit_regularized.",
        )
    elif not returned.get("converged", getattr(results, "converged", True)):
        yield Finding(
            "iteration_limit",
            f"statsmodels reports that this {name} did not converge.",
            "Raise maxiter. Standardised features usually need far fewer steps.",
        )
    elif not penalty.is_recorded:
        yield Finding(
            stopping,
            "statsmodels' coordinate descent stops at maxiter, and never again moves a coefficient "
            "that has become zero.",
            "Raise maxiter, or pass the certificate's better solution as start_params.",
        )
    elif name in ("OLS", "WLS"):
        if getattr(model, "rank", np.inf) < min(model.exog.shape):
            yield Finding(
                "rank_cut_off",
                f"{name} took X to have rank {model.rank} of {model.exog.shape[1]}. It ignores "
                "whatever is small beside the largest feature.",
                "Centre and scale the features.",
            )
    else:
        option = "p_tol, and raise max_iter" if name == "QuantReg" else "tolerance"
        yield Finding(
            stopping,
            f"{name}'s stopping rule does not bound the relative error.",
            f"Lower its {option}, or verify with a larger tol if this is near enough.",
        )
    if not penalty.is_recorded:
        yield Finding(
            "other_penalty",
            "The result does not record its penalty, so it may have been fitted with another.",
            "Pass the same alpha and L1_wt as to fit_regularized. With sqrt_lasso, profile_scale "
            "or WLS's refit, it minimises another objective.",
        )
