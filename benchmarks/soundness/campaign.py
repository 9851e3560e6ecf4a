"""Run cases, and count what went wrong."""

import traceback
import warnings
from collections import Counter, defaultdict
from dataclasses import dataclass

import numpy as np

import kktlab

from . import families
from .truth import faults, is_excused

TIME_LIMIT = 10.0
PROVE_EVERY = 25  # besides each excused case, one in this many is also run with prove=True
FAULTS = ("false optimal", "false refusal", "enclosure misses", "traceback", "false proof")
COLUMNS = ("cases", *FAULTS, "excused", "proved", "input refused", "undecided")


@dataclass(frozen=True)
class Outcome:
    seed: int
    family: str
    is_well_posed: bool
    marks: tuple[str, ...]  # the columns of the table that it counts in
    detail: str

    @property
    def is_fault(self):
        return any(mark in FAULTS for mark in self.marks)


def _examine(seed, case):
    try:
        cert = case.verify(time_limit=TIME_LIMIT)
    except kktlab.KKTError as error:
        return ["input refused"] * (case.optimum is not None), str(error)
    found = faults(case, cert)
    marks = [fault for fault in found if not is_excused(case, cert, fault)]
    is_excuse_used = len(marks) < len(found)
    marks += ["excused"] * is_excuse_used
    if (
        case.optimum is not None
        and cert.is_open
        and cert.verdict not in {"kkt_point"} & case.verdicts
    ):
        marks.append("undecided")
    if is_excuse_used or seed % PROVE_EVERY == 0:
        str(cert), cert.to_json()
        strict = case.verify(time_limit=TIME_LIMIT, prove=True)
        marks += ["proved"] * strict.proved
        # Without a proof the certificate still rests on rounding, and says so.
        wrong = [
            f for f in faults(case, strict) if strict.proved or not is_excused(case, strict, f)
        ]
        marks += ["false proof"] * bool(wrong and (strict.proved or not found))
    return marks, f"{cert.verdict}, not {'/'.join(sorted(case.verdicts))}"


def run(seed):
    case = None
    with warnings.catch_warnings(), np.errstate(all="ignore"):
        warnings.simplefilter("ignore")
        try:
            case = families.case(seed)
            marks, detail = _examine(seed, case)
        except Exception as error:  # noqa: BLE001 - whatever comes out is what is being counted
            place = traceback.extract_tb(error.__traceback__)[-1]
            marks, detail = ["traceback"], f"{error!r:.150} at {place.filename}:{place.lineno}"
    if case is None:
        return Outcome(seed, "not built", False, tuple(marks), detail)
    detail = f"{detail}: {', '.join(case.traits)}"
    return Outcome(seed, case.family, case.is_well_posed, tuple(marks), detail)


def table(outcomes):
    """In Markdown: a row for each family and class, and the totals."""
    counts = defaultdict(Counter)
    for outcome in outcomes:
        kind = "well-posed" if outcome.is_well_posed else "the rest"
        for family in (outcome.family, "all"):
            counts[family, kind].update(["cases", *outcome.marks])
    lines = [["family", "class", *COLUMNS], ["---"] * (2 + len(COLUMNS))]
    for key in sorted(counts, key=lambda key: (key[0] == "all", key[0].lower(), key[1] < "w")):
        row = counts[key]
        undecided = f"{row['undecided']} ({row['undecided'] / row['cases']:.1%})"
        lines.append([*key, *(str(row[column]) for column in COLUMNS[:-1]), undecided])
    return "\n".join(f"| {' | '.join(line)} |" for line in lines)
