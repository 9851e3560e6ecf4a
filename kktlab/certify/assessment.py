"""The result of a verification, as immutable data."""

from __future__ import annotations

from collections.abc import Iterator, Mapping
from dataclasses import dataclass, field, fields
from enum import StrEnum
from typing import Any

from kktlab.model import Claim, Dual, Form, Solution
from kktlab.model.numbers import Array


class Verdict(StrEnum):
    VIOLATES_CONSTRAINTS = "violates_constraints"
    WRONG_STATUS = "wrong_status"
    INFEASIBLE = "infeasible"
    UNBOUNDED = "unbounded"
    OPTIMAL = "optimal"
    KKT_POINT = "kkt_point"
    SUBOPTIMAL = "suboptimal"
    UNDECIDED = "undecided"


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


@dataclass(frozen=True)
class Finding:
    """A likely cause, or something else the reader should know. `kind` is a stable noun."""

    kind: str
    message: str
    remedy: str = ""
    names: tuple[str, ...] = ()  # the variables or constraints that it is about


UNCONFIRMED_MULTIPLIERS = Finding(
    "multipliers_unconfirmed",
    "The multipliers may be right, but no bound within the tolerance was found from them.",
    "Use those in cert.solution.dual, or pass a larger tol.",
)
# These are to multipliers what `undecided` is to a point.
LEAVE_OPEN = (UNCONFIRMED_MULTIPLIERS.kind, "time_limit")


@dataclass(frozen=True, eq=False)
class ConstraintState:
    """One constraint at the point; the arrays have an entry for each of its rows."""

    name: str
    slack: Array  # negative where it is violated
    violated: Array  # by more than the tolerance
    active: Array
    # How much the user's objective changes per unit by which the right-hand side rises.
    shadow_price: Array


@dataclass(frozen=True, eq=False)
class Evidence:
    """What a verdict rests on. The checker trusts none of it."""

    points: tuple[Array, ...] = ()  # meant to be feasible
    duals: tuple[Dual, ...] = ()  # meant to bound the optimal value
    repaired: Dual | None = None  # meant to do that from near the supplied multipliers
    local: Dual | None = None  # meant to be stationary at the claimed point
    farkas: Dual | None = None  # meant to show that nothing is feasible
    direction: Array | None = None  # meant to improve the objective without end


@dataclass(frozen=True, eq=False)
class Proof:
    """The problem and its evidence in exact rationals. The checker trusts no piece of it."""

    form: Form
    point: Array | None = None
    dual: Dual | None = None
    farkas: Dual | None = None
    direction: Array | None = None


@dataclass(frozen=True, eq=False)
class Record:
    """All that is needed to reach the verdict again."""

    form: Form
    claim: Claim
    evidence: Evidence
    proof: Proof | None = None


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
    allowance: float  # how far from the optimal value the objective was allowed to be
    # The largest relative change to the data that the evidence needs in order to be exact.
    rounding: float
    gap_sources: tuple[Entry, ...]  # the constraints and terms that cost the most
    constraints: Mapping[str, ConstraintState]
    conflict: tuple[str, ...]  # of an infeasible problem: constraints that cannot all hold
    record: Record
    title: str = ""
    proved: bool = False
    exact: Mapping[str, Any] = field(default_factory=dict)

    @property
    def is_open(self) -> bool:
        """Whether the claim is neither confirmed nor refuted."""
        is_doubted = self.verdict is Verdict.OPTIMAL and self.multipliers_ok is False
        if is_doubted and any(each.kind in LEAVE_OPEN for each in self.findings):
            return self.value_ok is not False
        return self.verdict in (Verdict.UNDECIDED, Verdict.KKT_POINT)

    def __bool__(self) -> bool:
        return self.ok and self.verdict is Verdict.OPTIMAL
