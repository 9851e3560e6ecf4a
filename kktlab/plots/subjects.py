"""From what a user passes to the certificate that is drawn."""

from __future__ import annotations

from typing import Any

import numpy as np

from kktlab.api.calls import solve, verify
from kktlab.api.certificate import Certificate
from kktlab.certify.floating.magnitudes import Magnitudes
from kktlab.certify.floating.primal import Point
from kktlab.errors import InputError
from kktlab.frontends import is_solved
from kktlab.model.numbers import Array


def certificate_of(subject: Any, solution: Any) -> Certificate:
    """A certificate as it is; else that of the solution, the model's own, or `kktlab.solve`'s."""
    if isinstance(subject, Certificate):
        if solution is not None:
            raise InputError("A certificate holds its own solution. Pass the problem in its place.")
        return subject
    has_answer = solution is not None or is_solved(subject)
    return verify(subject, solution if has_answer else solve(subject))


def is_accepted(certificate: Certificate) -> bool:
    """Whether the point meets the conditions, with any multipliers that came with it."""
    is_stationary = certificate.verdict in ("optimal", "kkt_point")
    return is_stationary and certificate.multipliers_ok is not False


def multipliers_of(certificate: Certificate) -> Array:
    """For each row. At an accepted point, those that the checker counts as zero are zero: a
    picture is scaled to what it shows, and would blow up a solver's error."""
    record = certificate.record
    assert record.evidence.local is not None and record.claim.point is not None
    multipliers = np.array(record.evidence.local.rows)
    if is_accepted(certificate):
        with np.errstate(all="ignore"):
            sizes = Magnitudes(Point(record.form, record.claim.point))
            negligible = record.tolerance.negligible(sizes.of_objective / sizes.row_sizes)
        multipliers[np.abs(multipliers) <= negligible] = 0
    return multipliers


def verdict_in_words(certificate: Certificate) -> str:
    words = certificate.verdict.replace("_", " ").replace("kkt", "KKT")
    if certificate.verdict in ("optimal", "kkt_point") and certificate.multipliers_ok is False:
        return f"{words}, with wrong multipliers"
    return words
