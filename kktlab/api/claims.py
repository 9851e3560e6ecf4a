"""A problem and its claimed solution, from whatever the user passed."""

from __future__ import annotations

from collections.abc import Mapping
from numbers import Real
from typing import Any

from kktlab.api.problem import Problem, as_problem
from kktlab.errors import InputError
from kktlab.frontends import frontend_for
from kktlab.model import Solution


def with_claim(problem: Any, solution: Any) -> tuple[Problem, Solution]:
    held = as_problem(problem)
    if held.statement.translate is not None:
        solution = held.statement.translate(solution)
    if isinstance(solution, list | tuple | Real) or hasattr(solution, "__array__"):
        names = [variable.name for variable in held.form.variables if not variable.hidden]
        solution = {names[0]: solution} if len(names) == 1 else solution
    if solution is not None:
        return held, as_solution(solution)
    if (frontend := frontend_for(problem)) is None:
        raise InputError("There is no solution to check. Pass one, or kktlab.solve(problem).")
    return held, frontend.solution(problem)


def as_solution(solution: Any) -> Solution:
    if isinstance(solution, Solution):
        return solution
    if isinstance(solution, Mapping):
        return Solution(solution)
    raise InputError(
        "A solution is a kktlab.Solution or a dict of values, as in {'x': [0.5, 0.5]}, "
        f"but this is {type(solution).__name__}."
    )
