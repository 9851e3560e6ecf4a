"""Problems with integer variables. There is no branching.

The claim is judged twice, with its integers rounded. In the problem as stated, a point counts as
feasible only if its integers are whole, and any bound is the relaxation's, which holds for those
points too. In the continuous problem with the integers fixed, it has multipliers.
"""

from __future__ import annotations

from dataclasses import replace

import numpy as np

from kktlab.certify.floating.checker import Checker
from kktlab.certify.tolerance import Tolerance
from kktlab.certify.verdict import Verdict
from kktlab.model import Claim, Form


def checkers(form: Form, claim: Claim, tolerance: Tolerance) -> tuple[Checker, Checker | None]:
    """For the problem as stated, and for the one with its integers fixed, if there is one."""
    if claim.point is None or not len(form.integers):
        return Checker(form, claim, tolerance), None
    stated = Checker(form, replace(claim, multipliers={}), tolerance)
    if isinstance(feas_tol := tolerance.feas_tol, np.ndarray):
        tolerance = replace(tolerance, feas_tol=np.r_[feas_tol, np.zeros(len(form.integers))])
    return stated, Checker(form.with_integers_at(claim.point), claim, tolerance)


def combined(stated: Verdict, fixed: Verdict) -> Verdict:
    """A refusal in either problem stands, and a pass needs the stated one's."""
    if fixed is Verdict.VIOLATES_CONSTRAINTS and stated is not Verdict.INFEASIBLE:
        return fixed
    if stated is Verdict.UNDECIDED and fixed is Verdict.OPTIMAL:
        return Verdict.KKT_POINT
    if stated is Verdict.UNDECIDED and fixed is Verdict.SUBOPTIMAL:
        return fixed
    return stated
