"""Thin adapters from a form to other people's solvers. Nothing here is trusted."""

from __future__ import annotations

import time
from collections.abc import Iterator
from dataclasses import replace
from typing import Any

import numpy as np

from kktlab.errors import SolverError
from kktlab.model import Form
from kktlab.model.numbers import Array
from kktlab.solvers.answer import Answer
from kktlab.solvers.conic import ConicProgram
from kktlab.solvers.costs import fits_in_memory
from kktlab.solvers.scaling import balanced, variable_sizes

__all__ = [
    "Answer",
    "accurate_answers",
    "has_conic_form",
    "installed",
    "solve_accurately",
    "solve_with",
]

SMALL_ORDER = 25
# An answer that shows the objective to be this much smaller than was supposed is found again.
MISSCALED = 1e-3
RESCALINGS = 4
ROOM = 10.0


def installed() -> list[str]:
    """The names of the solvers that cvxpy can reach."""
    from kktlab.solvers import cvxpy

    return cvxpy.installed()


def has_conic_form(form: Form) -> bool:
    return form.convex and all(term.function.has_epigraph for term in form.terms)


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
    """The first of `accurate_answers` that is an accurate optimum, or a status that a second try
    bears out: one wrong size can make a problem seem infeasible or unbounded."""
    seen: list[Answer] = []
    for answer in accurate_answers(form, near, time_limit, **options):
        seen.append(answer)
        alike = [each for each in seen if each.status == answer.status]
        # In the user's own units, a solver's word is worth too little to end on.
        accurate = [each for each in alike if not each.inaccurate]
        is_ray = answer.status in ("infeasible", "unbounded")
        if accurate and (answer.status == "optimal" or (is_ray and len(alike) > 1)):
            return accurate[0]
    concluded = [each for each in seen if not each.status.startswith("stopped")]
    trusted = [each for each in concluded if each.status == "optimal" or not each.inaccurate]
    return min(trusted, key=lambda each: each.inaccurate, default=seen[-1])


def accurate_answers(
    form: Form, near: Array | None, time_limit: float | None, **options: Any
) -> Iterator[Answer]:
    """Answers to a well-scaled copy, solved tightly. `near` is an evaluated point to scale by.

    Clarabel stalls on about one degenerate problem in a hundred, but seldom on the same one with
    other sizes and settings, so each further answer comes from those.
    """
    if not has_conic_form(form):
        from kktlab.solvers import scipy

        yield scipy.solve(form, near, time_limit, **options)
        return
    from kktlab.solvers import clarabel
    from kktlab.solvers.builtin import interior

    deadline = time.monotonic() + (time_limit or np.inf)
    origin = np.zeros(form.width)
    at = origin if near is None else near
    # Clarabel's steps cost the sixth power of a matrix's order, so it goes second on large ones.
    turn = None
    if interior.applies(form) and not options:
        turn = 0 if max(term.shape[1] for term in form.terms) > SMALL_ORDER**2 else 1
    for number, (scaled, settings, room) in enumerate(clarabel.VARIANTS):
        if number == turn:
            yield interior.solve(form, deadline)
        if (number or turn == 0) and time.monotonic() > deadline:
            return
        sizes = _sizes_at(form, at)
        for rescaled in range(RESCALINGS):
            margin = -room * form.rows.terms(sizes)
            program = ConicProgram(
                form, sizes if scaled else origin + 1, scaled=scaled, margin=margin
            )
            if turn == 0 and not fits_in_memory(clarabel.iteration(program).memory):
                return
            left = None if time_limit is None else max(deadline - time.monotonic(), 1e-3)
            found = clarabel.solve(program, left, **(clarabel.ACCURATE | settings | options))
            if rescaled and found.status in ("unbounded", "infeasible"):
                break  # sizes that chase an optimum of zero have left no digits
            answer = found
            if answer.point is None or answer.status == "unbounded" or not scaled:
                break
            before, sizes = sizes, _sizes_at(form, form.evaluate(answer.point))
            if not np.abs(form.cost) @ sizes < MISSCALED * np.abs(form.cost) @ before:
                break
        yield answer if scaled else replace(answer, inaccurate=True)
        use_answer = answer.point is not None and answer.status != "unbounded" and number != 2
        at = form.evaluate(answer.point) if answer.point is not None and use_answer else origin


def _sizes_at(form: Form, z: Array) -> Array:
    """With none much costlier than the whole objective, whose digits it would take."""
    sizes, at = variable_sizes(form, z), np.where(np.isfinite(z), np.abs(z), 0)
    value = float(np.abs(form.cost) @ at)
    return np.maximum(balanced(form, sizes, value, ROOM), at) if value else sizes
