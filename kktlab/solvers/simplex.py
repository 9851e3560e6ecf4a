"""HiGHS's simplex method, through scipy. Its answer is a vertex, and exactly complementary."""

from __future__ import annotations

from functools import partial

import numpy as np
from scipy import sparse

from kktlab.errors import SolverError
from kktlab.model import Dual, Form
from kktlab.solvers.answer import Answer
from kktlab.solvers.waiting import GRACE, wait_for

ACCURATE = {"primal_feasibility_tolerance": 1e-9, "dual_feasibility_tolerance": 1e-9}


def solve(form: Form, time_limit: float) -> Answer:
    """For a form with no terms. Its presolve turns the rows that are bounds into bounds."""
    from scipy.optimize import linprog

    A, const = form.rows.matrix(np.arange(form.width)), form.rows.const
    is_equation = form.lower == form.upper
    above, below = (np.isfinite(limit) & ~is_equation for limit in (form.upper, form.lower))
    work = partial(
        linprog,
        form.cost,
        sparse.vstack([A[above], -A[below]]),
        np.r_[(form.upper - const)[above], (const - form.lower)[below]],
        A[is_equation],
        (form.upper - const)[is_equation],
        (None, None),
        "highs-ds",
        options={**ACCURATE, "time_limit": time_limit},
    )
    found = wait_for(work, time_limit + GRACE, "HiGHS")
    if not found.success:
        raise SolverError(found.message)
    rows, (at_upper, at_lower) = (
        np.zeros(len(const)),
        np.split(found.ineqlin.marginals, [above.sum()]),
    )
    rows[is_equation], rows[above] = -found.eqlin.marginals, -at_upper
    rows[below] += at_lower
    return Answer("optimal", found.x, Dual(rows, ()))
