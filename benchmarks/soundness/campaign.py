"""Run cases, and count what went wrong."""

import traceback
import warnings
from collections import Counter, defaultdict
from dataclasses import dataclass

import numpy as np

import kktlab

from . import families
from .judge import Standing, faults, standing

TIME_LIMIT = 10.0
PROVE_EVERY = 23  # besides each excused case, one in this many is also run with prove=True
FAULTS = (
    "violation passes",
    "objective passes",
    "multiplier passes",
    "malformed input passes",
    "enclosure misses",
    "wrong status",
    "false refusal",
    "traceback",
)
COLUMNS = ("cases", *FAULTS, "excused", "proved", "kept, refused", "input refused", "undecided")


@dataclass(frozen=True)
class Outcome:
    seed: int
    family: str
    marks: tuple[str, ...]  # the columns of the tables that it counts in
    detail: str
    is_well_posed: bool = False
    solver: str | None = None

    @property
    def is_fault(self):
        return any(mark in FAULTS for mark in self.marks)


def _examine(seed, case):
    try:
        cert = case.verify(time_limit=TIME_LIMIT)
    except kktlab.KKTError as error:
        return {"input refused"} if case.optimum else set(), str(error)
    marks, detail = set(faults(case, cert)), f"{cert.verdict}, ok={cert.ok}"
    if case.optimum is None:
        return marks, detail
    if marks and not cert.proved:
        remaining = marks & set(faults(case, cert, data_may_move=True))
        marks = remaining | ({"excused"} if remaining != marks else set())
    if case.is_provable and ("excused" in marks or seed % PROVE_EVERY == 0):
        str(cert), cert.to_json()
        strict = case.verify(time_limit=TIME_LIMIT, prove=True)
        marks |= {*faults(case, strict, data_may_move=not strict.proved)}
        marks |= {"proved"} if strict.proved else set()
        detail += f"; with prove=True {strict.verdict}, proved={strict.proved}"
    is_refused = not cert.ok and not cert.is_open
    counts_as = {
        "ok": cert.ok,
        "undecided": cert.is_open,
        "kept, refused": is_refused and standing(case) == Standing.KEPT,
    }
    return marks | {mark for mark, holds in counts_as.items() if holds}, detail


def run(seed):
    case = None
    with warnings.catch_warnings(), np.errstate(all="ignore"):
        warnings.simplefilter("ignore")
        try:
            case = families.case(seed)
            marks, detail = _examine(seed, case)
        except Exception as error:  # noqa: BLE001 - whatever comes out is what is being counted
            place = traceback.extract_tb(error.__traceback__)[-1]
            marks, detail = {"traceback"}, f"{error!r:.150} at {place.filename}:{place.lineno}"
    if case is None:
        return Outcome(seed, "not built", tuple(marks), detail)
    if case.solver and standing(case) != Standing.BROKEN:
        marks.add("accurate" if "ok" in marks else "accurate, not ok")
    detail = f"{detail} | {', '.join(case.traits)}"
    return Outcome(seed, case.family, tuple(sorted(marks)), detail, case.is_well_posed, case.solver)


def _markdown(header, rows):
    lines = [header, ["---"] * len(header), *rows]
    return "\n".join(f"| {' | '.join(map(str, line))} |" for line in lines)


def table(outcomes):
    """A row for each family, and the totals."""
    counts = defaultdict(Counter)
    for outcome in outcomes:
        for name in (outcome.family, "~ well-posed" if outcome.is_well_posed else "~ the rest"):
            counts[name].update(["cases", *outcome.marks])
    names = sorted(counts, key=str.lower)
    rows = [[name.replace("~", "all:"), *(counts[name][k] for k in COLUMNS)] for name in names]
    return _markdown(["family", *COLUMNS], rows)


def solver_table(outcomes):
    """Of each solver's answers to the realistic models that break no promise, the share `ok`."""
    rows = []
    for solver in sorted({outcome.solver for outcome in outcomes} - {None}):
        count = Counter(k for o in outcomes if o.solver == solver for k in ("cases", *o.marks))
        ok, accurate = count["accurate"], count["accurate"] + count["accurate, not ok"]
        rows.append([solver, count["cases"], accurate, f"{ok} ({ok / max(accurate, 1):.1%})"])
    return _markdown(["solver", "answers", "accurate", "of those, ok"], rows)
