"""`kktlab verify` and `kktlab recheck`."""

from __future__ import annotations

import sys
from argparse import Namespace
from contextlib import redirect_stdout
from typing import Any

import kktlab
from kktlab.api.certificate import Certificate
from kktlab.cli.exits import Exit, say
from kktlab.cli.loading import load, run_python
from kktlab.cli.output import conclude, show_json, working
from kktlab.errors import InputError
from kktlab.frontends import is_solved
from kktlab.model import Solution
from kktlab.model.claim import read_status


def verify(options: Namespace) -> Exit:
    certificate = checked(options)
    return Exit.UNDECIDED if certificate is None else conclude(certificate, options)


def checked(options: Namespace) -> Certificate | None:
    if options.solution and options.solver:
        raise InputError("Give a solution to check, or --solver to find one, but not both.")
    with working(f"Reading {options.problem}"):
        problem, solution = load(options.problem, options.maximize)
        if options.solution:
            solution = kktlab.read_solution(options.solution, problem)
    if (solution is not None or is_solved(problem)) and not options.solver:
        return check(problem, solution, options)
    return solve_and_check(problem, options)


def recheck(options: Namespace) -> Exit:
    with working(f"Checking {options.file}"):
        for script in options.load:
            run_python(script)
        problem = load(options.problem, options.maximize).problem if options.problem else None
        certificate = kktlab.recheck(options.file, problem)
    return conclude(certificate, options)


def solve_and_check(problem: Any, options: Namespace) -> Certificate | None:
    with working("Solving"), redirect_stdout(sys.stderr):
        solution = kktlab.solve(problem, options.solver, time_limit=options.time_limit)
    return check(problem, solution, options)


def check(problem: Any, solution: Any, options: Namespace) -> Certificate | None:
    """None, once it has said so, if the solver stopped with nothing to check."""
    if not isinstance(solution, Solution) or has_claim(solution):
        with working("Checking and proving" if options.prove else "Checking"):
            return certify(problem, solution, options)
    summary = f"The solver stopped with no answer ({solution.status}). Try another, or more time."
    if options.json:
        show_json({"verdict": "undecided", "ok": False, "summary": summary})
    say(summary)
    return None


def has_claim(solution: Solution) -> bool:
    return bool(solution.primal) or read_status(solution.status) != "unknown"


def certify(problem: Any, solution: Any, options: Namespace) -> Certificate:
    settings = ("tol", "atol", "feas_tol", "prove", "time_limit")
    return kktlab.verify(problem, solution, **{name: getattr(options, name) for name in settings})
