"""Where there is no second-order test, as at a kink: signs that a KKT point is no local minimum.

They only choose between two true verdicts for a KKT point that a feasible point is known to beat.
"""

from __future__ import annotations

import numpy as np

from kktlab.certify.floating.checker import Checker
from kktlab.certify.floating.dual import Lagrangian
from kktlab.certify.floating.primal import Point
from kktlab.certify.floating.rounding import ROUNDING
from kktlab.functions.enclosures import derivatives
from kktlab.functions.intervals import Interval

SHARES = (1e-1, 1e-2, 1e-3)  # of the way to the better point; at less, a solver's error would show


def is_on_concave_kink(checker: Checker, dual: Lagrangian) -> bool:
    """`-|u|` has no subgradient at zero: it falls both ways, whichever slope balances the rest."""
    assert checker.claimed is not None
    for term, u, weight in zip(
        checker.form.terms, checker.claimed.arguments, dual.weights, strict=True
    ):
        if term.function.kinked and (weight < 0).any():
            radius = checker.tol * term.argument.terms(checker.magnitudes.variables)
            near = Interval.around(u, radius.reshape(u.shape))[weight < 0]
            if not derivatives(term.function, near, second=False).gradient.is_finite:
                return True
    return False


def falls_toward_incumbent(checker: Checker) -> bool:
    """Whether the way to the better point starts downhill, and within the constraints."""
    start, end = checker.claimed, checker.incumbent
    assert start is not None and end is not None
    on_the_way = (Point(checker.form, start.z + share * (end.z - start.z)) for share in SHARES)
    return all(
        point.objective_range[1] < start.objective_range[0]
        and np.all(point.violation <= start.violation.clip(0) + ROUNDING * point.row_terms)
        for point in on_the_way
    )
