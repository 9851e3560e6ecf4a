"""The order of the search: the cheapest step that could add something that is still needed.

A step that is left out, or fails, only leaves the checker with less evidence.
"""

from __future__ import annotations

import time
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from enum import Flag, auto

import numpy as np

from kktlab.errors import KKTError, SolverError, UnsupportedError
from kktlab.model import Finding
from kktlab.solvers.costs import Cost, fits_in_memory, lacks_memory

HOPELESS = 2.0  # a step is not begun if it is expected to take this many times the time left
OUT_OF_TIME = Finding("time_limit", "The search ran out of time.", "Raise time_limit.")


class StepFailed(KKTError):
    """One step of the search could not go on. The next is tried."""


class OutOfTime(KKTError):
    """The search stops with what it has."""


FAILURES = (StepFailed, SolverError, UnsupportedError, np.linalg.LinAlgError, MemoryError)


class Adds(Flag):
    NOTHING = 0
    POINT = auto()  # a feasible point
    BOUND = auto()  # a dual point that bounds the optimal value
    RAY = auto()  # a Farkas ray, or a direction of endless descent
    MULTIPLIERS = auto()  # what confirms or refutes the supplied ones
    CONFLICT = auto()  # a Farkas ray on fewer constraints
    ENCLOSURE = POINT | BOUND


@dataclass(frozen=True, eq=False)
class Step:
    """`is_ready` says whether the evidence so far gives the step something to work on. A step
    that has run counts as twice as costly each time, so that the others get their turn."""

    name: str
    adds: Adds
    cost: Cost
    run: Callable[[], object]
    is_ready: Callable[[], object] = lambda: True
    tries: int = 1
    is_first_order: bool = False


def time_left(deadline: float) -> float:
    if (left := deadline - time.monotonic()) <= 0:
        raise OutOfTime
    return left


def run(
    steps: Sequence[Step],
    needed: Callable[[], Adds],
    deadline: float,
    is_worth: Callable[[Step], bool] = lambda _: True,
) -> list[Finding]:
    """Runs steps until nothing is needed or none is left, and says which could not do their job."""
    findings, runs = [], dict.fromkeys(steps, 0)
    try:
        while wanted := needed():
            waiting = [step for step in steps if step.adds & wanted and runs[step] < step.tries]
            waiting.sort(key=lambda step: step.cost.seconds * 2 ** runs[step])
            ready = (step for step in waiting if is_worth(step) and step.is_ready())
            if (step := next(ready, None)) is None:
                break
            left = time_left(deadline)
            runs[step] += 1
            try:
                if not fits_in_memory(step.cost.memory):
                    raise StepFailed(f"it {lacks_memory(step.cost.memory)}")
                if step.cost.seconds > HOPELESS * (left + 1):
                    findings.append(OUT_OF_TIME)
                    continue
                step.run()
            except FAILURES as error:
                findings.append(Finding("search_failed", f"Could not {step.name}: {error}"))
    except OutOfTime:
        findings.append(OUT_OF_TIME)
    return list(dict.fromkeys(findings))
