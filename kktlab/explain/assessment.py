"""The result of a verification, as immutable data."""

from __future__ import annotations

from collections.abc import Iterator, Mapping
from dataclasses import dataclass, field, fields
from typing import Any

import numpy as np
from propcache import cached_property

from kktlab.certify import Checker, Evidence, Proof, Tolerance, Verdict
from kktlab.certify.nonconvex.qualifications import Qualifications, qualifications
from kktlab.certify.verdict import accuracy, largest_error
from kktlab.explain.blame import Blame, Difference, Loosening
from kktlab.explain.constraints import States
from kktlab.model import Claim, Finding, Form, Solution


@dataclass(frozen=True)
class Entry:
    """One entry of a variable, constraint or term, by the user's name for it."""

    name: str
    value: float


@dataclass(frozen=True)
class Condition:
    """`residual` is raw, in the problem's units. `ok` judges what that residual costs."""

    ok: bool
    residual: float
    worst: tuple[Entry, ...] = ()


@dataclass(frozen=True)
class Residuals(Mapping[str, Condition]):
    """The four pointwise conditions, as attributes and by name."""

    stationarity: Condition
    primal_feasibility: Condition
    dual_feasibility: Condition
    complementary_slackness: Condition

    def __getitem__(self, name: str) -> Condition:
        if name not in list(self):
            raise KeyError(name)
        condition: Condition = getattr(self, name)
        return condition

    def __iter__(self) -> Iterator[str]:
        return (member.name for member in fields(self))

    def __len__(self) -> int:
        return len(fields(self))


@dataclass(frozen=True)
class Conditions(Residuals):
    duality_gap: Condition


UNCONFIRMED_MULTIPLIERS = Finding(
    "multipliers_unconfirmed",
    "The multipliers may be right: no evidence was found that confirms or refutes them.",
    "Use those in cert.solution.dual, or pass a larger tol.",
)
# These are to multipliers what `undecided` is to a point.
LEAVE_OPEN = (UNCONFIRMED_MULTIPLIERS.kind, "time_limit")


@dataclass(frozen=True, eq=False)
class Record:
    """All that is needed to reach the verdict again."""

    form: Form
    claim: Claim
    tolerance: Tolerance
    evidence: Evidence
    proof: Proof | None = None
    stated: Record | None = None  # where `form` has the integers fixed, that of the whole problem


class Measures:
    """How near the claimed point is to passing. Each is worked out when first asked for."""

    def __init__(self, checker: Checker) -> None:
        self._checker = checker

    @cached_property
    def accuracy(self) -> float:
        with np.errstate(all="ignore"):
            return accuracy(self._checker)

    @cached_property
    def qualifications(self) -> Qualifications:
        with np.errstate(all="ignore"):
            return qualifications(self._checker)

    @cached_property
    def largest_error(self) -> float:
        """The most by which the objective can differ from the optimal value."""
        checker = self._checker
        error = max(largest_error(checker), 0.0)
        if checker.form.logarithmic and checker.claimed:
            return float(np.expm1(error)) * in_users_terms(checker, checker.claimed.objective)
        return error


def in_users_terms(checker: Checker, value: Any) -> float:
    """One of the checker's values, with the constant term and in the user's sense."""
    return checker.form.in_users_sense(float(value + checker.constant))


@dataclass(frozen=True, eq=False, repr=False)
class Assessment:
    """Whether a claimed solution is optimal, and the checked evidence for the answer.

    `kktlab.Certificate` is this data with the methods that show and save it.
    """

    verdict: Verdict
    ok: bool  # all that was claimed holds: the status, the point, the multipliers, the value
    objective: float  # NaN without a point
    lower: float
    upper: float
    gap: float
    conditions: Conditions
    multipliers_ok: bool | None
    value_ok: bool | None
    solution: Solution
    better: Solution | None
    findings: tuple[Finding, ...]
    tol: float
    atol: float | None
    measures: Measures
    allowance: float  # how far from the optimal value the objective was allowed to be
    # The largest relative change to the data that the evidence needs in order to be exact.
    rounding: float
    gap_sources: tuple[Entry, ...]  # the constraints and terms that cost the most
    constraints: States
    conflict: tuple[str, ...]  # of an infeasible problem: constraints that cannot all hold
    blame: Blame
    record: Record
    title: str = ""
    proved: bool = False
    local_minimum: bool | None = None  # by the second-order test, where convexity is not known
    exact: Mapping[str, Any] = field(default_factory=dict)
    spare_time: float = 0.0  # seconds left of the time limit, which a report may spend

    @property
    def differences(self) -> tuple[Difference, ...]:
        """The variables in which a refused point differs most from `better`, costliest first."""
        return self.blame.differences

    @property
    def ray(self) -> Mapping[Any, Any] | None:
        """Of an unbounded problem: a direction, by variable, along which a feasible point stays
        feasible and the objective improves without limit. Its largest entry is 1 or -1."""
        return self.blame.ray

    def loosening(self, time_limit: float = 300.0) -> Loosening | None:
        """Of an infeasible problem: the least total change to the constraints, in their own units,
        that makes it feasible. This takes a solve. None if none is found in time."""
        return self.blame.loosening(time_limit)

    @property
    def accuracy(self) -> float:
        """The smallest `tol` at which this evidence would pass the point; infinite if none."""
        return self.measures.accuracy

    @property
    def qualifications(self) -> Qualifications:
        """Whether LICQ, MFCQ and Slater's condition hold; `str` of it says what follows."""
        return self.measures.qualifications

    @property
    def is_open(self) -> bool:
        """Whether the claim is neither confirmed nor refuted."""
        is_doubted = self.verdict is Verdict.OPTIMAL and self.multipliers_ok is False
        if is_doubted and any(each.kind in LEAVE_OPEN for each in self.findings):
            return self.value_ok is not False
        return self.verdict in (Verdict.UNDECIDED, Verdict.KKT_POINT)

    def __bool__(self) -> bool:
        return self.ok and self.verdict is Verdict.OPTIMAL
