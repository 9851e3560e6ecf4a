"""`kktlab compare`: what each solver claims, what is true, and how long it took."""

from __future__ import annotations

import math
from argparse import Namespace
from collections.abc import Sequence
from dataclasses import asdict, astuple, fields
from itertools import product

from kktlab.api.problem import as_problem
from kktlab.api.registry import registered_solvers
from kktlab.cli.exits import Exit, exit_code
from kktlab.cli.loading import load
from kktlab.cli.output import as_csv, show_json, show_table, working, write
from kktlab.cli.trial import Trial, attempt
from kktlab.errors import SolverError
from kktlab.model.claim import read_status
from kktlab.solvers import installed

_REMARK_WIDTH = 70  # in the printed table; CSV and JSON have all of it


def compare(options: Namespace) -> Exit:
    # A bad file is refused now, rather than after an hour of solving.
    for path in options.problems:
        with working(f"Reading {path}"):
            as_problem(load(path, options.maximize).problem)
    pairs = list(product(options.problems, _solvers(options.solver)))
    trials: list[Trial] = []
    try:
        for number, (path, solver) in enumerate(pairs, start=1):
            with working(f"{number} of {len(pairs)}: {solver} on {path}"):
                trials.append(attempt(path, solver, options))
    finally:  # after Ctrl-C too, so that finished work is kept
        if options.json:
            show_json([asdict(trial) for trial in trials])
        else:
            headings = "problem", "solver", "claimed", "true", "objective", "seconds", "remark"
            show_table(headings, map(_cells, trials))
        if options.csv:
            write(options.csv, as_csv([f.name for f in fields(Trial)], map(astuple, trials)))
    return _worst(trials)


def _solvers(asked: Sequence[str] | None) -> list[str]:
    known = [*installed(), *registered_solvers()]
    chosen = [name.strip().upper() for names in asked or () for name in names.split(",")]
    for name in chosen:
        if name not in known:
            raise SolverError(f"The solver {name} is not installed. Installed: {', '.join(known)}.")
    return list(dict.fromkeys(chosen or known))


def _cells(trial: Trial) -> list[str]:
    has_point = trial.objective is not None and not math.isnan(trial.objective)
    return [
        trial.problem,
        trial.solver,
        trial.claimed or "-",
        (trial.verdict or "-") + " (proved)" * trial.proved,
        f"{trial.objective:.9g}" if has_point else "-",
        "-" if trial.seconds is None else f"{trial.seconds:.3f}",
        trial.remark[:_REMARK_WIDTH] + "..." * (len(trial.remark) > _REMARK_WIDTH),
    ]


def _worst(trials: Sequence[Trial]) -> Exit:
    """A solver that admits it has not finished is not refuted. One that cannot start is left out,
    unless no solver could start on that problem."""
    ran = [trial for trial in trials if not trial.failed]
    codes = {
        exit_code(t.ok, t.is_open)
        if t.ok or read_status(t.claimed) != "unknown"
        else Exit.UNDECIDED
        for t in ran
    }
    if Exit.REFUTED in codes:
        return Exit.REFUTED
    untried = {trial.problem for trial in trials} - {trial.problem for trial in ran}
    return Exit.UNDECIDED if untried or Exit.UNDECIDED in codes else Exit.OK
