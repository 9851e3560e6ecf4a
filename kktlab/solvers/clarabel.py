"""Clarabel, called directly: the default solver, and the search's last resort."""

from __future__ import annotations

import difflib
import math
import threading
from dataclasses import replace
from typing import Any

import clarabel
import numpy as np
from scipy import sparse

from kktlab.errors import SolverError
from kktlab.model.numbers import EPS
from kktlab.solvers import costs
from kktlab.solvers.answer import Answer
from kktlab.solvers.conic import Cone, ConicProgram
from kktlab.solvers.waiting import GRACE, wait_for

_STATUSES = {"Solved": "optimal", "PrimalInfeasible": "infeasible", "DualInfeasible": "unbounded"}
# Its mean complementarity starts at about 1 or more. Below this the iterates have collapsed, and
# go on to NaN, at which a semidefinite cone panics and prints to standard error.
COLLAPSED = EPS**2
# It keeps one triangle of factors, and orders them better than the estimate does.
OVERESTIMATE = 3.0
FEWEST_STEPS = 5  # after fewer, its iterate is of no use
SETUP_SPEED = 1e9  # bytes a second, at which it orders and lays out a dense block

# Far tighter than the defaults. Where Clarabel cannot get there it returns its best iterate, and
# the looser "reduced" tolerances, set to the usual ones, decide what it calls that.
ACCURATE = {
    "tol_gap_abs": 1e-14,
    "tol_gap_rel": 1e-11,
    "tol_feas": 1e-11,
    "reduced_tol_gap_abs": 1e-8,
    "reduced_tol_gap_rel": 1e-7,
    "reduced_tol_feas": 1e-7,
    "tol_infeas_abs": 1e-12,
    "tol_infeas_rel": 1e-11,
    "max_iter": 300,
}
# For each try: whether kktlab scales the problem, further settings, and the share of its size by
# which each inequality is loosened to give the problem an interior.
VARIANTS: list[tuple[bool, dict[str, Any], float]] = [
    (True, {}, 0.0),
    (False, {}, 0.0),
    (True, {"max_step_fraction": 0.9}, 1e-11),
    (True, {"equilibrate_enable": False, "max_step_fraction": 0.8}, 0.0),
    (True, {"static_regularization_constant": 1e-10, "max_step_fraction": 0.9}, 1e-10),
]


def solve(program: ConicProgram, time_limit: float | None = None, **options: Any) -> Answer:
    settings = clarabel.DefaultSettings()
    settings.verbose = False
    if time_limit is not None:
        settings.time_limit = time_limit
    for name, value in options.items():
        try:
            setattr(settings, name, value)
        except (AttributeError, TypeError, OverflowError) as error:
            similar = difflib.get_close_matches(name, dir(settings), 1)
            hint = "".join(f" Did you mean {each}?" for each in similar)
            reason = f": {error}." if hasattr(settings, name) else f".{hint}"
            raise SolverError(f"Clarabel does not take {name}={value!r}{reason}") from None
    numbers = (program.P.data, program.q, program.A.data, program.b)
    if not all(np.isfinite(part).all() for part in numbers):
        raise SolverError("The problem's numbers overflow. Restate it in more moderate units.")
    # Rust aborts the whole process when an allocation fails.
    if not costs.fits_in_memory((step := iteration(program)).memory):
        raise SolverError(f"Clarabel {costs.lacks_memory(step.memory)}. Try solver='SCS'.")
    # Nothing can interrupt its setup.
    if FEWEST_STEPS * step.seconds > (time_limit or math.inf) + GRACE:
        raise SolverError("Even Clarabel's first steps would take longer than the time limit.")
    # Its presolve drops rows with such limits, and its decomposition then panics on the old rows.
    if program.b.max(initial=0) >= clarabel.get_infinity() / 2:
        settings.chordal_decomposition_enable = False
    cones = [each for cone in program.cones for each in _cones(cone)]
    P, A = sparse.triu(program.P, format="csc"), sparse.csc_array(-program.A)
    for matrix in (P, A):
        matrix.sum_duplicates()
    least_mu = COLLAPSED if any(cone.kind == "psd" for cone in program.cones) else -math.inf
    found = _run((P, program.q, A, program.b, cones, settings), time_limit, least_mu)
    word = str(found.status)
    status = _STATUSES.get(word.removeprefix("Almost"), f"stopped ({word})")
    answer = program.answer(status, np.array(found.x), np.array(found.z))
    return replace(answer, inaccurate="Almost" in word and "reduced_tol_feas" not in options)


def iteration(program: ConicProgram) -> costs.Cost:
    """Roughly what its factorisation needs. Only its dense blocks are timed."""
    seconds, needed, (height, width) = 0.0, 100.0 * program.A.nnz, program.A.shape
    is_used = (abs(program.A) @ np.ones(width) > 0) | (program.b != 0)
    for cone, span in program.spans():
        if cone.kind == "psd":
            pattern = np.tri(math.isqrt(2 * cone.width), dtype=bool)
            pattern[pattern] = is_used[span].reshape(cone.count, -1).any(axis=0)
            block = costs.semidefinite_cone(pattern)
            seconds += cone.count * (block.seconds + block.memory / SETUP_SPEED)
            needed += cone.count * block.memory
    if not costs.fits_in_memory(needed + 8.0 * (height + width) ** 2):
        K = sparse.block_array([[program.P, program.A.T], [program.A, None]], format="csr")
        needed += costs.sparse_factorisation(K).memory / OVERESTIMATE
    return costs.Cost(seconds, float(needed))


def _run(data: tuple[Any, ...], time_limit: float | None, least_mu: float) -> Any:
    abandoned = threading.Event()

    def work() -> Any:
        solver = clarabel.DefaultSolver(*data)
        solver.set_termination_callback(lambda info: abandoned.is_set() or info.mu < least_mu)
        return solver.solve()

    try:
        return wait_for(work, time_limit and time_limit + GRACE, "Clarabel")
    finally:
        abandoned.set()


def _cones(cone: Cone) -> list[Any]:
    if cone.kind in ("zero", "nonneg"):
        linear = clarabel.ZeroConeT if cone.kind == "zero" else clarabel.NonnegativeConeT
        return [linear(cone.count * cone.width)]
    if cone.kind == "soc":
        return [clarabel.SecondOrderConeT(cone.width)] * cone.count
    if cone.kind == "exp":
        return [clarabel.ExponentialConeT()] * cone.count
    if cone.kind == "power":
        return [clarabel.PowerConeT(cone.power)] * cone.count
    return [clarabel.PSDTriangleConeT(math.isqrt(2 * cone.width))] * cone.count
