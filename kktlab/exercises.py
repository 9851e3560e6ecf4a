"""Marking exercises. An answer is verified, not compared with a stored one, so any right answer
passes and a notebook gives none away. `...` or `None` in an answer means "not answered yet"."""

from __future__ import annotations

import math
from collections.abc import Callable, Iterable, Mapping
from copy import deepcopy
from dataclasses import dataclass, replace
from functools import partial
from typing import Any, Literal

import numpy as np

from kktlab.api.calls import solve, verify
from kktlab.api.certificate import Certificate
from kktlab.api.problem import as_problem
from kktlab.certify import Verdict
from kktlab.errors import InputError, SolverError
from kktlab.model import Solution

__all__ = ["Mark", "mark", "mark_bound", "mark_solution", "mark_solver", "mark_verdict"]

Outcome = Literal["right", "wrong", "unanswered", "undecided"]
_HEADINGS = {
    "right": "Right.",
    "wrong": "Not right.",
    "unanswered": "Not answered yet.",
    "undecided": "Could not be marked.",
}
_MEANINGS = {
    Verdict.OPTIMAL: "The point is optimal.",
    Verdict.SUBOPTIMAL: "The point is feasible, but a better one exists.",
    Verdict.VIOLATES_CONSTRAINTS: "The point breaks a constraint.",
    Verdict.KKT_POINT: "The point meets the conditions, but the problem is not known to be convex.",
    Verdict.INFEASIBLE: "The problem has no feasible point.",
    Verdict.UNBOUNDED: "The problem is unbounded.",
    Verdict.WRONG_STATUS: "The claimed status is wrong.",
    Verdict.UNDECIDED: "kktlab found evidence neither for this answer nor against it.",
}


@dataclass(frozen=True, repr=False)
class Mark:
    """True only if the answer is right. `certificate` holds the evidence, and so the answer."""

    outcome: Outcome
    message: str
    hint: str = ""
    certificate: Certificate | None = None

    def __bool__(self) -> bool:
        return self.outcome == "right"

    def __repr__(self) -> str:
        hint = f"\nHint: {self.hint}" if self.hint and self.outcome == "wrong" else ""
        return f"{_HEADINGS[self.outcome]} {self.message}{hint}"


_UNANSWERED = Mark("unanswered", "Replace each ... and run the cell again.")


def mark(
    answer: Any, check: Callable[[Any], Certificate], *, expect: str = "optimal", hint: str = ""
) -> Mark:
    """Right if the certificate `check(answer)` has the verdict `expect`, and no multiplier or
    value that came with an accepted point is wrong."""
    expected = _verdict(expect, "expect")
    if _is_blank(answer):
        return _UNANSWERED
    try:
        found = check(answer)
    except InputError as error:
        return Mark("wrong", str(error), hint)
    if not isinstance(found, Certificate):
        raise InputError(f"check must return a Certificate, but gave {type(found).__name__}.")
    is_accepted = found.verdict in (Verdict.OPTIMAL, Verdict.KKT_POINT)
    parts = {"multipliers are": found.multipliers_ok, "claimed value is": found.value_ok}
    faults = [f"The {part} wrong." for part, ok in parts.items() if is_accepted and ok is False]
    if found.verdict is expected and not faults:
        certified = " The multipliers hold too." if is_accepted and found.multipliers_ok else ""
        return Mark("right", _MEANINGS[found.verdict] + certified, hint, found)
    if found.verdict is Verdict.UNDECIDED:
        return Mark("undecided", _MEANINGS[found.verdict], hint, found)
    verdict = _MEANINGS[found.verdict]
    if expected not in (Verdict.OPTIMAL, found.verdict):
        verdict = f"The verdict is {found.verdict}, and should be {expected}."
    message = " ".join([verdict, *faults, *_failures(found)])
    return Mark("wrong", message, hint, found)


def mark_solution(
    problem: Any,
    point: Mapping[Any, Any],
    multipliers: Mapping[Any, Any] | None = None,
    *,
    expect: str = "optimal",
    hint: str = "",
    tol: float = 1e-6,
) -> Mark:
    """Right if the point is optimal, and the multipliers, if they are asked for, certify it."""
    held = as_problem(problem)
    return mark(
        [point, {} if multipliers is None else multipliers],
        lambda answer: verify(held, Solution(*answer), tol=tol),
        expect=expect,
        hint=hint,
    )


def mark_bound(
    problem: Any, multipliers: Mapping[Any, Any], *, within: float, hint: str = ""
) -> Mark:
    """Right if the dual function at these multipliers is `within` this much of the optimum."""
    from kktlab.symbolic import derive

    if not 0 < within < math.inf:
        raise InputError(f"within must be positive and finite, but is {within!r}.")
    held = as_problem(problem)
    if _is_blank(multipliers):
        return _UNANSWERED
    try:
        bound = derive(held).dual_function(multipliers)
    except InputError as error:
        return Mark("wrong", str(error), hint)
    except SolverError as error:
        return Mark("undecided", str(error), hint)
    found, sign = verify(held, solve(held)), -1 if held.form.maximize else 1
    least, most = sorted(sign * end - bound for end in (found.lower, found.upper))
    message = f"These multipliers bound the optimal value by {sign * bound:.6g}"
    if bound == -math.inf:
        return Mark("wrong", "The Lagrangian has no minimum at these multipliers.", hint, found)
    if most <= within:
        return Mark("right", f"{message}, which is within {within:g} of it.", hint, found)
    if least > within:
        return Mark("wrong", f"{message}, which is not within {within:g} of it.", hint, found)
    return Mark("undecided", f"{message}, but that value is not known closely enough.", hint, found)


def mark_verdict(problem: Any, solution: Any, answer: Any, *, hint: str = "") -> Mark:
    """Right if `answer` is the verdict that `verify` gives the solution."""
    if _is_blank(answer):
        return _UNANSWERED
    found = verify(problem, solution)
    try:
        predicted = _verdict(answer, "The answer")
    except InputError as error:
        return Mark("wrong", str(error), hint)
    if predicted is found.verdict:
        return Mark("right", _MEANINGS[found.verdict], hint, found)
    if found.verdict is Verdict.UNDECIDED:
        return Mark("undecided", _MEANINGS[found.verdict], hint, found)
    return Mark("wrong", f"The verdict is not {predicted}.", hint, found)


def mark_solver(
    solver: Callable[..., Any],
    make: Callable[..., Any],
    cases: Iterable[tuple[Any, ...]],
    *,
    hint: str = "",
    tol: float = 1e-6,
) -> Mark:
    """Right if, for each case, `solver(*case)` is an optimal solution of `make(*case)`."""

    listed = list(cases)
    if not listed:
        raise InputError("cases is empty, so there is nothing to mark the solver on.")
    for number, case in enumerate(listed, start=1):
        # The solver gets a copy, or by writing to its data it would change the problem.
        answer, problem = solver(*deepcopy(case)), make(*case)
        found = mark(answer, partial(verify, problem, tol=tol), hint=hint)
        if not found:
            place = "" if found is _UNANSWERED else f"Case {number} of {len(listed)}: "
            return replace(found, message=place + found.message)
    return Mark("right", f"The answer is optimal in every case, {len(listed)} in all.", hint)


def _verdict(word: Any, name: str) -> Verdict:
    text = str(word).strip().lower().replace(" ", "_")
    if text not in list(Verdict):
        raise InputError(f"{name} must be one of {', '.join(Verdict)}, but is {word!r}.")
    return Verdict(text)


def _is_blank(answer: Any) -> bool:
    if isinstance(answer, Solution):
        return _is_blank([answer.primal, answer.dual])
    if isinstance(answer, Mapping):
        return _is_blank(list(answer.values()))
    if isinstance(answer, np.ndarray) and answer.dtype == object:
        return _is_blank(answer.tolist())
    if isinstance(answer, (list, tuple)):
        return any(map(_is_blank, answer))
    return answer is ... or answer is None


def _failures(found: Certificate) -> list[str]:
    """The conditions that fail, and where. Those at multipliers of kktlab's own say little."""
    sentences = []
    for name, condition in found.conditions.items():
        is_telling = name == "primal_feasibility" or found.record.claim.multipliers
        if found.record.claim.point is not None and is_telling and name != "duality_gap":
            where = ", ".join(entry.name for entry in condition.worst[:2])
            if not condition.ok and where:
                sentences.append(f"{name.replace('_', ' ').capitalize()} fails at {where}.")
    return sentences
