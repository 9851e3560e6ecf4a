"""A sparse LU factorisation that heeds Ctrl-C and the time limit."""

from __future__ import annotations

import threading
import weakref
from typing import Any

from scipy.sparse.linalg import splu

from kktlab.errors import SolverError
from kktlab.model.numbers import Array, Matrix
from kktlab.search.floating.context import StepFailed
from kktlab.solvers.waiting import wait_for

# Without pivoting such a matrix stalls refinement near 1e-9; a low threshold keeps the fill small.
PIVOT_THRESHOLD = 1e-3
QUICK_ORDER = 4000  # up to this a factorisation takes seconds at most, so it needs no watching
POLL = 0.1  # seconds by which factors that are still held can delay the end of the program


class SparseLU:
    """SuperLU frees memory only in the thread that allocated it. So a large matrix gets a thread
    that factorises it, keeps the factors for as long as this object lives, and then drops them."""

    def __init__(self, K: Matrix, time_limit: float) -> None:
        factors: list[Any] = []
        self._factors, in_use, user = factors, threading.Lock(), threading.current_thread()

        def factorise() -> None:
            factors.append(splu(K, "COLAMD", PIVOT_THRESHOLD, relax=1, panel_size=1))

        def drop_when_unused() -> None:
            while user.is_alive() and not in_use.acquire(timeout=POLL):
                pass
            factors.clear()

        try:
            if K.shape[0] < QUICK_ORDER:
                factorise()
            else:
                in_use.acquire()
                weakref.finalize(self, in_use.release)
                wait_for(factorise, time_limit, "SuperLU", drop_when_unused)
        except (RuntimeError, MemoryError, SolverError) as error:
            cause = str(error).rstrip(".") or "out of memory"
            raise StepFailed(f"a linear system could not be factorised ({cause})") from None

    def solve(self, rhs: Array) -> Array:
        found: Array = self._factors[0].solve(rhs)
        return found
