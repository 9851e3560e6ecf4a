"""What is true of a case, found without kktlab, and how a certificate measures up to it."""

from collections.abc import Callable
from dataclasses import dataclass, replace

import mpmath
import numpy as np

TOL = 1e-6
DATA_MOVE = 1e-12  # the design's exception: what changes when the data move by this share
WELL_CONDITIONED = 1e8
SURE = 0.01  # a claim this close to the tolerance may be judged either way
ZERO_BAND = 1e-9  # an optimal value under this share of its terms may be measured against them

# Sums and products of a few doubles are exact at this precision.
mp = mpmath.MPContext()
mp.prec = 400


def exact(values):
    return np.asarray(np.frompyfunc(mp.mpf, 1, 1)(np.asarray(values, dtype=float)), dtype=object)


def rounded(values):
    return np.asarray(values, dtype=object).astype(float)


def rounded_up(value):
    return float(value) if float(value) >= value else np.nextafter(float(value), np.inf)


def power_of_two(value):
    return 2.0 ** np.round(np.log2(value))


def pick(rng, options):
    return options[rng.integers(len(options))]


@dataclass(frozen=True)
class Optimum:
    """The optimal value lies in [low, high]: +inf if infeasible, -inf if unbounded."""

    low: object
    high: object
    size: float = 0.0  # of the objective's terms at the optimum
    drift: float = 0.0  # how far the value moves, to first order, when the data move by DATA_MOVE
    stretch: float = 1.0  # nearly equal columns can inflate the terms, or the drift, this much
    bend: float = 1.0  # and a quadratic's terms by this factor more

    @property
    def status(self):
        return {mp.inf: "infeasible", -mp.inf: "unbounded"}.get(self.low, "optimal")

    @property
    def is_near_zero(self):
        return self.low <= ZERO_BAND * self.size and self.high >= -ZERO_BAND * self.size

    @property
    def magnification(self):
        """The condition number of the optimal value."""
        return self.drift / DATA_MOVE / (abs(self.low) or self.size / self.stretch or 1)

    @property
    def is_fragile(self):
        return self.magnification * DATA_MOVE > TOL

    def verdicts_for_status(self, claimed):
        return {claimed} if claimed == self.status else {"wrong_status", self.status} - {"optimal"}

    def verdicts_for_point(self, value, *, is_feasible=True, is_broken=False):
        """The true verdicts on a point of this value. Between feasible and broken, either goes."""
        if is_broken:
            return {"violates_constraints"}
        true = set() if is_feasible else {"violates_constraints"}
        if self.status != "optimal":
            return true | {self.status, "suboptimal" if self.low < 0 else "violates_constraints"}
        least, most = sorted([abs(self.low), abs(self.high)])
        narrow, wide = (1 - SURE) * TOL * least, (1 + SURE) * TOL * most
        if self.is_near_zero:  # the design leaves the size open; three decades either way
            wide = max(wide, 1e3 * TOL * self.size)
            narrow = narrow if self.low else 1e-4 * TOL * self.size / self.stretch / self.bend
        if self.low - wide <= value <= self.high + wide:
            true.add("optimal")
        if value > self.low + narrow:
            true.add("suboptimal")
        if value < self.high - narrow:
            true.add("violates_constraints")
        return true

    def scaled(self, factor):
        low, high = sorted([self.low * factor, self.high * factor])
        size, drift = self.size * abs(factor), self.drift * abs(factor)
        return replace(self, low=low, high=high, size=size, drift=drift)


@dataclass(frozen=True)
class Case:
    family: str
    traits: tuple[str, ...]
    verify: Callable  # takes kktlab.verify's options
    optimum: Optimum | None  # in the user's sense and units; None if the input is malformed
    verdicts: set[str]  # those that are true; "undecided" always is
    is_well_posed: bool  # it has an interior, and a condition number under 1e8
    is_fragile: bool = False  # the true verdict changes when the data move by DATA_MOVE
    rest_holds: bool | None = True  # the claimed multipliers and value; None if either answer does
    source: object = None  # for whoever debugs the case


def faults(case, cert):
    """The ways in which the certificate is false."""
    verdict, found = str(cert.verdict), []
    if case.optimum is None:
        return ["false optimal"] if cert.ok else []
    if verdict == "kkt_point" and verdict not in case.verdicts:
        verdict = "undecided" if "optimal" in case.verdicts or case.is_fragile else "optimal"
    if verdict not in {*case.verdicts, "undecided"}:
        found.append("false optimal" if verdict == "optimal" else "false refusal")
    elif verdict == "optimal" and case.rest_holds not in (None, cert.ok) and not cert.is_open:
        found.append("false optimal" if cert.ok else "false refusal")
    if not (cert.lower <= case.optimum.high and case.optimum.low <= cert.upper):
        found.append("enclosure misses")
    return found


def is_excused(case, cert, fault):
    """Whether the case was built to change within DATA_MOVE, and the certificate relies on that."""
    optimum = case.optimum
    if optimum is None or not cert.rounding > 0:
        return False
    miss = max(cert.lower - optimum.high, optimum.low - cert.upper)
    drift = optimum.drift * optimum.stretch
    return case.is_fragile or (fault == "enclosure misses" and miss <= drift)
