"""Waiting for compiled code, which heeds neither Ctrl-C nor a time limit while it runs."""

from __future__ import annotations

import threading
from collections.abc import Callable
from concurrent.futures import Future
from typing import TypeVar

from kktlab.errors import SolverError

GRACE = 2.0  # seconds past its time limit in which a solver may still hand over its last iterate
_Result = TypeVar("_Result")


def wait_for(work: Callable[[], _Result], time_limit: float | None, name: str) -> _Result:
    """Runs `work` in a thread, which is left to finish on its own if the wait ends first."""
    outcome: Future[_Result] = Future()

    def run() -> None:
        try:
            outcome.set_result(work())
        except BaseException as error:  # noqa: BLE001 - raised again in the waiting thread
            # A panic in Rust has no class that could be imported.
            is_panic = type(error).__name__ == "PanicException"
            outcome.set_exception(SolverError(f"{name} failed: {error}") if is_panic else error)

    # Not a daemon: Python must not tear down the memory of a library that is still at work.
    threading.Thread(target=run, name="kktlab").start()
    try:
        return outcome.result(time_limit and min(time_limit, threading.TIMEOUT_MAX))
    except TimeoutError:
        raise SolverError(f"{name} did not finish within the time limit.") from None
