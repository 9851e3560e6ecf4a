"""Thin adapters from a form to other people's solvers. Nothing here is trusted."""

from __future__ import annotations

from typing import Any

import numpy as np

from kktlab.certify.sizes import variable_sizes
from kktlab.errors import SolverError
from kktlab.functions import Function
from kktlab.model import Form
from kktlab.numbers import Array
from kktlab.solvers.answer import Answer
from kktlab.solvers.conic import ConicProgram

__all__ = ["Answer", "has_conic_form", "installed", "solve_accurately", "solve_with"]


def installed() -> list[str]:
    """The names of the solvers that cvxpy can reach."""
    from kktlab.solvers import cvxpy

    return cvxpy.installed()


def has_conic_form(form: Form) -> bool:
    functions = (type(term.function) for term in form.terms)
    return form.convex and all(kind.epigraph is not Function.epigraph for kind in functions)


def solve_with(form: Form, name: str, time_limit: float | None, **options: Any) -> Answer:
    """The answer of the named solver at its own settings, to the problem in the user's units."""
    if not has_conic_form(form) and name == "SCIPY":
        return solve_accurately(form, None, time_limit, **options)
    if not has_conic_form(form):
        raise SolverError(
            f"{name} takes only problems that are known to be convex and have a conic form. "
            "Leave the solver out, and scipy is used."
        )
    program = ConicProgram(form, np.ones(form.width), scaled=False)
    if name == "CLARABEL":
        from kktlab.solvers import clarabel

        return clarabel.solve(program, time_limit, **options)
    from kktlab.solvers import cvxpy

    return cvxpy.solve(program, name, time_limit, **options)


def solve_accurately(
    form: Form, near: Array | None, time_limit: float | None, **options: Any
) -> Answer:
    """A well-scaled copy, solved tightly. `near` is an evaluated point to take the scale from."""
    if not has_conic_form(form):
        from kktlab.solvers import scipy

        answer: Answer = scipy.solve(form, near, time_limit, **options)
        return answer
    from kktlab.solvers import clarabel

    sizes = variable_sizes(form, np.zeros(form.width) if near is None else near)
    return clarabel.solve(ConicProgram(form, sizes), time_limit, **(clarabel.ACCURATE | options))
