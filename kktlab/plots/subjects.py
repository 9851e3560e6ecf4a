"""From what a user passes to the certificate that is drawn."""

from __future__ import annotations

from typing import Any

from kktlab.api.calls import solve, verify
from kktlab.api.certificate import Certificate
from kktlab.errors import InputError
from kktlab.frontends import is_from


def certificate_of(subject: Any, solution: Any) -> Certificate:
    """A certificate as it is; else that of the solution, of cvxpy's own, or of `kktlab.solve`'s."""
    if isinstance(subject, Certificate):
        if solution is not None:
            raise InputError("A certificate holds its own solution. Pass the problem in its place.")
        return subject
    is_solved = is_from("cvxpy", subject) and getattr(subject, "status", None) is not None
    return verify(subject, solve(subject) if solution is None and not is_solved else solution)


def verdict_in_words(certificate: Certificate) -> str:
    words = certificate.verdict.replace("_", " ").replace("kkt", "KKT")
    if certificate.verdict in ("optimal", "kkt_point") and certificate.multipliers_ok is False:
        return f"{words}, with wrong multipliers"
    return words
