"""HiGHS, through scipy, for forms with no terms."""

from __future__ import annotations

from functools import partial
from typing import Any

import numpy as np
from scipy import sparse

from kktlab.errors import SolverError
from kktlab.model import Dual, Form
from kktlab.solvers.answer import Answer
from kktlab.solvers.waiting import GRACE, wait_for

ACCURATE = {"primal_feasibility_tolerance": 1e-9, "dual_feasibility_tolerance": 1e-9}
SMALL_GAP = {"mip_rel_gap": 1e-7}
_STATUSES = {0: "optimal", 2: "infeasible", 3: "unbounded"}


def find_vertex(form: Form, time_limit: float) -> Answer:
    """By the simplex method, whose answer is exactly complementary."""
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


def solve_with_integers(
    form: Form, name: str | None, time_limit: float | None, **options: Any
) -> Answer:
    from scipy.optimize import Bounds, LinearConstraint, milp

    if form.terms or name not in (None, "HIGHS", "SCIPY"):
        raise SolverError(
            "With integer variables, kktlab.solve takes only linear problems, and only to HIGHS. "
            "Solve the model in its own library, and verify that answer."
        )
    A, const = form.rows.matrix(np.arange(form.width)), form.rows.const
    work = partial(
        milp,
        form.cost,
        integrality=np.isin(np.arange(form.width), form.integers),
        bounds=Bounds(*form.box),
        constraints=LinearConstraint(A, form.lower - const, form.upper - const),
        options={"time_limit": time_limit or np.inf, **({} if name else SMALL_GAP), **options},
    )
    found = wait_for(work, time_limit and time_limit + GRACE, "HiGHS")
    is_either = "unbounded or infeasible" in found.message
    status = "infeasible_or_unbounded" if is_either else _STATUSES.get(found.status)
    return Answer(status or f"stopped ({found.message})", found.x, None)
