"""What the frontends of scikit-learn and statsmodels hand over, and what their causes share."""

from collections.abc import Callable, Iterable

from kktlab.explain.assessment import Assessment
from kktlab.model import Finding, Solution, Statement

# A fitted model's problem and claim, and what gives the causes of a certificate's verdict.
Estimator = tuple[Statement, Solution, Callable[[Assessment], Iterable[Finding]]]
SMALL_ERROR = 1e-3  # a relative error that a default stopping rule explains without any other cause


def is_small_error(cert: Assessment) -> bool:
    return cert.objective - cert.upper < SMALL_ERROR * abs(cert.upper)
