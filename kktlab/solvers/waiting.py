"""Waiting for compiled code, which heeds neither Ctrl-C nor a time limit while it runs."""

from __future__ import annotations

import threading
from collections.abc import Callable
from queue import Empty, SimpleQueue
from typing import TypeVar

from kktlab.errors import SolverError

GRACE = 0.2  # seconds past its time limit in which a solver may still hand over its last iterate
_Result = TypeVar("_Result")


def wait_for(
    work: Callable[[], _Result],
    time_limit: float | None,
    name: str,
    afterwards: Callable[[], None] = lambda: None,
) -> _Result:
    """Runs `work` in a thread, which is left to finish on its own if the wait ends first.

    The same thread then calls `afterwards`, which nobody waits for.
    """
    # Unlike a Future, this holds no lock that Ctrl-C could leave locked.
    outcomes: SimpleQueue[_Result | BaseException] = SimpleQueue()

    def run() -> None:
        try:
            outcomes.put(work())
        except BaseException as error:  # noqa: BLE001 - raised again in the waiting thread
            # A panic in Rust has no class that could be imported.
            is_panic = type(error).__name__ == "PanicException"
            outcomes.put(SolverError(f"{name} failed: {error}") if is_panic else error)
        afterwards()

    # Not a daemon: Python must not tear down the memory of a library that is still at work.
    threading.Thread(target=run, name="kktlab").start()
    timeout = time_limit and min(max(time_limit, 0), threading.TIMEOUT_MAX)
    try:
        outcome = outcomes.get(timeout=timeout)
    except Empty:
        raise SolverError(f"{name} did not finish within the time limit.") from None
    if isinstance(outcome, BaseException):
        raise outcome
    return outcome
