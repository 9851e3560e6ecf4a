"""One solver on one problem, in a process of its own: only that can be stopped at any moment."""

from __future__ import annotations

import multiprocessing
import os
import signal
import time
from argparse import Namespace
from dataclasses import dataclass, replace
from multiprocessing.connection import Connection
from typing import Any

import kktlab
from kktlab.api.problem import as_problem
from kktlab.cli.checking import certify, has_claim
from kktlab.cli.loading import load
from kktlab.errors import KKTError
from kktlab.model import Solution
from kktlab.solvers import installed

_GRACE = 10.0  # seconds for a check to finish the step it is in when its own limit passes
_LONGEST_WAIT = 1e6  # seconds; `poll` overflows not far above this


@dataclass(frozen=True)
class Trial:
    problem: str
    solver: str
    claimed: str = ""  # the solver's status; empty if it gave none
    verdict: str = ""  # empty if there was nothing to check
    ok: bool = False
    is_open: bool = True
    proved: bool = False
    objective: float | None = None
    lower: float | None = None
    upper: float | None = None
    seconds: float | None = None
    remark: str = ""
    failed: bool = False  # the solver raised an error, as when it cannot take this kind of problem


def attempt(path: str, solver: str, options: Namespace) -> Trial:
    if "forkserver" in multiprocessing.get_all_start_methods():
        context: Any = multiprocessing.get_context("forkserver")
        context.set_forkserver_preload([__name__, "cvxpy"])
    else:
        context = multiprocessing.get_context("spawn")
    receiver, sender = context.Pipe(duplex=False)
    trial = Trial(path, solver)
    process = context.Process(target=_work, args=(trial, options, sender), daemon=True)
    process.start()
    sender.close()
    limit = options.time_limit
    try:
        for step, wait in (
            ("reading", _LONGEST_WAIT),
            ("solving", limit),
            ("checking", limit + _GRACE),
        ):
            if not receiver.poll(min(wait, _LONGEST_WAIT)):
                return replace(trial, remark=f"stopped while {step}, at the limit of {limit:g} s")
            trial = receiver.recv()
            if trial.remark:
                break
        return trial
    except EOFError:
        process.join(_GRACE)
        return replace(trial, remark=f"the process died with code {process.exitcode} while {step}")
    finally:
        process.kill()
        process.join()
        receiver.close()


def _work(trial: Trial, options: Namespace, sender: Connection) -> None:
    """Sends what is known after reading, after solving and after checking."""
    signal.signal(signal.SIGINT, signal.SIG_IGN)  # the parent ends this process
    os.dup2(os.open(os.devnull, os.O_WRONLY), 1)  # solvers print from C
    try:
        problem = load(trial.problem, options.maximize).problem
        as_problem(problem)
        installed()  # imports the solvers, which is not to be timed
        sender.send(trial)
        start = time.perf_counter()
        solution = kktlab.solve(problem, trial.solver)
        trial = replace(trial, claimed=solution.status, seconds=time.perf_counter() - start)
        if not has_claim(solution):
            sender.send(replace(trial, remark="no answer"))
            return
        trial = replace(trial, verdict="undecided")
        sender.send(trial)
        sender.send(_checked(trial, problem, solution, options))
    except KKTError as error:
        sender.send(replace(trial, remark=str(error), failed=not trial.claimed))


def _checked(trial: Trial, problem: Any, solution: Solution, options: Namespace) -> Trial:
    certificate = certify(problem, solution, options)
    checks = {"multipliers": certificate.multipliers_ok, "value": certificate.value_ok}
    wrong = [
        part for part, ok in checks.items() if ok is False and certificate.verdict == "optimal"
    ]
    return replace(
        trial,
        verdict=str(certificate.verdict),
        ok=bool(certificate.ok),
        is_open=certificate.is_open,
        proved=bool(certificate.proved),
        objective=float(certificate.objective),
        lower=float(certificate.lower),
        upper=float(certificate.upper),
        remark=f"{'unconfirmed' if certificate.is_open else 'wrong'} {' and '.join(wrong)}"
        if wrong
        else "",
    )
