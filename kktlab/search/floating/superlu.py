"""A sparse LU factorisation that heeds Ctrl-C and the time limit."""

from __future__ import annotations

import threading
import weakref
from typing import Any

from scipy.sparse.linalg import spilu, splu

from kktlab.errors import SolverError
from kktlab.model.numbers import Array, Matrix
from kktlab.search.scheduler import StepFailed
from kktlab.solvers import costs
from kktlab.solvers.waiting import wait_for

# Without pivoting such a matrix stalls refinement near 1e-9; a low threshold keeps the fill small.
PIVOT_THRESHOLD = 1e-3
QUICK_ORDER = 4000  # up to this a factorisation takes seconds at most, so it needs no watching
ENTRY_BYTES = 100  # for each entry of capped factors, which leaves most of the memory free
POLL = 0.1  # seconds by which factors that are still held can delay the end of the program


class SparseLU:
    """SuperLU frees memory only in the thread that allocated it. So a large matrix gets a thread
    that factorises it, keeps the factors for as long as this object lives, and then drops them."""

    def __init__(self, K: Matrix, time_limit: float, memory: float) -> None:
        """If the factors might need more `memory` than there is, their fill is capped. They are
        then exact only if they stay under the cap."""
        factors: list[Any] = []
        self._factors, in_use, user = factors, threading.Lock(), threading.current_thread()

        def factorise() -> None:
            if costs.fits_in_memory(memory):
                factors.append(splu(K, "COLAMD", PIVOT_THRESHOLD, relax=1, panel_size=1))
            else:
                cap = max(costs.available_memory() / (ENTRY_BYTES * K.nnz), 1)
                factors.append(spilu(K, 0, cap, diag_pivot_thresh=PIVOT_THRESHOLD))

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
