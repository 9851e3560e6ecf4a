"""A sparse LU factorisation that heeds Ctrl-C and the time limit."""

from __future__ import annotations

import threading
import weakref
from queue import Empty, SimpleQueue
from typing import Any

from scipy.sparse.linalg import splu

from kktlab.model.numbers import Array, Matrix
from kktlab.search.floating.context import StepFailed

# Without pivoting such a matrix stalls refinement near 1e-9; a low threshold keeps the fill small.
PIVOT_THRESHOLD = 1e-3
QUICK_ORDER = 4000  # up to this a factorisation takes seconds at most, so it needs no watching
POLL = 0.1  # seconds by which factors that are still held can delay the end of the program


class SparseLU:
    """SuperLU frees memory only in the thread that allocated it. So a large matrix gets a thread
    that factorises it, keeps the factors for as long as this object lives, and then drops them."""

    def __init__(self, K: Matrix, time_limit: float) -> None:
        self._factors: list[Any] = []
        outcome: SimpleQueue[str] = SimpleQueue()
        if K.shape[0] < QUICK_ORDER:
            _factorise(K, self._factors, outcome)
        else:
            in_use = threading.Lock()
            in_use.acquire()
            weakref.finalize(self, in_use.release)
            arguments = K, self._factors, outcome, in_use, threading.current_thread()
            # Not a daemon: Python must not tear down the memory of a library that is still at work.
            threading.Thread(target=_keep, args=arguments, name="kktlab").start()
        try:
            failure = outcome.get(timeout=min(time_limit, threading.TIMEOUT_MAX))
        except Empty:
            failure = "it did not finish within the time limit"
        if failure:
            raise StepFailed(f"a linear system could not be factorised ({failure})")

    def solve(self, rhs: Array) -> Array:
        found: Array = self._factors[0].solve(rhs)
        return found


def _factorise(K: Matrix, factors: list[Any], outcome: SimpleQueue[str]) -> None:
    try:
        factors.append(splu(K, "COLAMD", PIVOT_THRESHOLD, relax=1, panel_size=1))
        outcome.put("")
    except (RuntimeError, MemoryError) as error:
        outcome.put(str(error) or "out of memory")


def _keep(
    K: Matrix,
    factors: list[Any],
    outcome: SimpleQueue[str],
    in_use: threading.Lock,
    user: threading.Thread,
) -> None:
    _factorise(K, factors, outcome)
    while user.is_alive() and not in_use.acquire(timeout=POLL):
        pass
    factors.clear()
