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
from kktlab.model.dual import split

__all__ = [
    "Mark",
    "mark",
    "mark_bound",
    "mark_farkas",
    "mark_solution",
    "mark_solver",
    "mark_verdict",
]

Outcome = Literal["right", "wrong", "unanswered", "undecided"]
_HEADINGS = {
    "right": "Right.",
    "wrong": "Not right.",
    "unanswered": "Not answered yet.",
    "undecided": "Could not be marked.",
}
_CONDITIONS = ("stationarity", "primal_feasibility", "dual_feasibility", "complementary_slackness")
_NOT_KKT = "The answer does not meet the four conditions."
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
    value that came with an accepted point is wrong. `kkt_point` asks for the four conditions,
    which a maximum may meet as well as a minimum. `local_minimum` adds the second-order test."""
    return _mark(answer, check, expect, hint)


def _mark(
    answer: Any, check: Callable[[Any], Certificate], expect: str, hint: str, problem: Any = None
) -> Mark:
    is_local = expect == "local_minimum"
    expected = Verdict.KKT_POINT if is_local else _verdict(expect, "expect")
    if _is_blank(answer):
        return _UNANSWERED
    try:
        found = check(answer)
    except InputError as error:
        return Mark("wrong", str(error), hint)
    if not isinstance(found, Certificate):
        raise InputError(f"check must return a Certificate, but gave {type(found).__name__}.")
    verdict, meaning, claim = found.verdict, _MEANINGS[found.verdict], found.record.claim
    is_kkt = claim.point is not None and all(found.conditions[name].ok for name in _CONDITIONS)
    if expected is Verdict.KKT_POINT and is_kkt:
        verdict, meaning = expected, "The point meets the four conditions."
    elif expected is Verdict.KKT_POINT and claim.point is not None and verdict is not expected:
        meaning = _NOT_KKT
    elif expected not in (Verdict.OPTIMAL, verdict):
        meaning = f"The verdict is {verdict}, and should be {expected}."
    faults = []
    if found.verdict in (Verdict.OPTIMAL, Verdict.KKT_POINT):
        # Where no multipliers exist, huge ones still close the gap. They miss stationarity.
        is_wrong = found.multipliers_ok is False or (bool(claim.multipliers) and not is_kkt)
        faults += ["The multipliers are wrong."] * is_wrong
    if verdict in (Verdict.OPTIMAL, Verdict.KKT_POINT):
        faults += ["The claimed value is wrong."] * (found.value_ok is False)
    if is_local and is_kkt and found.verdict is not Verdict.OPTIMAL:
        if found.local_minimum is None:
            return Mark("undecided", f"{meaning} The second-order test is silent.", hint, found)
        faults += ["It is not a local minimum."] * (not found.local_minimum)
    if verdict is expected and not faults:
        certified = " The multipliers hold too." if is_kkt and claim.multipliers else ""
        return Mark("right", meaning + certified, hint, found)
    # The user named the constraints of a problem of their own, and not those of an instance.
    failures = _failures(found, problem is None or problem.statement.origin is not None)
    if verdict is Verdict.UNDECIDED:
        if not failures:
            return Mark("undecided", _MEANINGS[verdict], hint, found)
        meaning = _NOT_KKT
    return Mark("wrong", " ".join([meaning, *faults, *failures]), hint, found)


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
    answer = [point, {} if multipliers is None else multipliers]
    return _mark(answer, lambda parts: verify(held, Solution(*parts), tol=tol), expect, hint, held)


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


def mark_farkas(problem: Any, multipliers: Mapping[Any, Any], *, hint: str = "") -> Mark:
    """Right if the constraints, added with these weights, hold at no point."""
    from kktlab.symbolic.dual_value import proves_infeasible

    form = as_problem(problem).form
    if _is_blank(multipliers):
        return _UNANSWERED
    try:
        is_right = proves_infeasible(form, multipliers)
    except InputError as error:
        return Mark("wrong", str(error), hint)
    except SolverError as error:
        return Mark("undecided", str(error), hint)
    if is_right:
        return Mark("right", "No point meets the weighted sum of the constraints.", hint)
    return Mark("wrong", "Some point meets the weighted sum of the constraints.", hint)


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
        answer, problem = solver(*deepcopy(case)), as_problem(make(*case))
        found = _mark(answer, partial(verify, problem, tol=tol), "optimal", hint, problem)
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


def _failures(found: Certificate, are_names_known: bool) -> list[str]:
    """The conditions that fail, and where, as far as that depends on the answer alone.

    Multipliers that were not asked for are kktlab's own. So is what they leave of stationarity.
    """
    form, claim = found.record.form, found.record.claim
    if claim.point is None:
        return []
    is_asked = split(form, claim.multipliers).known_rows
    is_other = form.rows.take(np.flatnonzero(~is_asked & ~form.rows_from("domain"))).mark(
        np.zeros(form.width, dtype=bool)
    )
    hidden = {
        "stationarity": set(map(form.column_name, np.flatnonzero(is_other).tolist())),
        "rows": set(map(form.row_name, np.flatnonzero(~is_asked).tolist())),
    }
    if are_names_known:
        hidden["primal_feasibility"] = set()
    sentences = []
    for name in _CONDITIONS if claim.multipliers else ["primal_feasibility"]:
        condition, unasked = found.conditions[name], hidden.get(name, hidden["rows"])
        places = [entry.name for entry in condition.worst if entry.name not in unasked]
        if places and not condition.ok:
            where = ", ".join(places[:2])
            sentences.append(f"{name.replace('_', ' ').capitalize()} fails at {where}.")
    return sentences
