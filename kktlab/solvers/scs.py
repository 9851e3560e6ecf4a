"""SCS, called directly, so that it can start from a claim and go on from its own answer."""

from __future__ import annotations

import math
from collections.abc import Callable, Iterator
from functools import partial
from typing import Any

import numpy as np
from scipy import sparse

from kktlab.errors import SolverError
from kktlab.model.numbers import Array
from kktlab.solvers.answer import Answer
from kktlab.solvers.conic import ConicProgram
from kktlab.solvers.waiting import wait_for

INTERRUPTED = -5  # it catches Ctrl-C itself, and reports it as a status
# Its names for the cones, in the order that it takes them.
KINDS = {"zero": "z", "nonneg": "l", "soc": "q", "psd": "s", "exp": "ep", "power": "p"}
ROUND = 110  # iterations between two answers; it adapts its scaling only after 100
ACCURACY = 1e-11


def answers(
    program: ConicProgram, start: tuple[Array, Array] | None, time_left: Callable[[], float]
) -> Iterator[Answer]:
    """Ever more accurate ones, from a point and multipliers of the program."""
    import scs

    order, cones = _in_order(program)
    A, b = sparse.csc_array(-sparse.csr_array(program.A)[order]), program.b[order]
    data = {"P": sparse.triu(program.P, format="csc"), "A": A, "b": b, "c": program.q}
    x, y = np.zeros(A.shape[1]), np.zeros(len(b))
    x, y = (x, y) if start is None else (start[0], start[1][order])
    settings = {"eps_abs": ACCURACY, "eps_rel": ACCURACY, "max_iters": ROUND, "verbose": False}
    try:
        solver = wait_for(partial(scs.SCS, data, cones, **settings), time_left(), "SCS")
    except ValueError as error:  # as which it reports a failed allocation
        raise SolverError(f"SCS failed: {error}") from None
    found: Any = {"x": x, "y": y, "s": b - A @ x}
    while True:
        solve = partial(solver.solve, True, found["x"], found["y"], found["s"])
        found = wait_for(solve, time_left(), "SCS")
        if found["info"]["status_val"] == INTERRUPTED:
            raise KeyboardInterrupt
        if not (np.isfinite(found["x"]).all() and np.isfinite(found["y"]).all()):
            return
        yield program.answer("optimal", found["x"], found["y"][np.argsort(order)])
        if found["info"]["iter"] < ROUND:
            return


def _in_order(program: ConicProgram) -> tuple[Array, dict[str, Any]]:
    cones: dict[str, Any] = {"z": 0, "l": 0, "q": [], "s": [], "ep": 0, "p": []}
    rows = []
    for cone, span in sorted(program.spans(), key=lambda each: [*KINDS].index(each[0].kind)):
        index = np.arange(span.start, span.stop).reshape(cone.count, cone.width)
        order = math.isqrt(2 * cone.width)
        if cone.kind == "psd":  # its triangle goes by rows where Clarabel's goes by columns
            index = index[:, np.lexsort(np.tril_indices(order))]
        each: Any = {"soc": [cone.width], "psd": [order], "exp": 1, "power": [cone.power]}
        cones[KINDS[cone.kind]] += each.get(cone.kind, cone.width) * cone.count
        rows.append(index.ravel())
    return np.concatenate(rows), cones
