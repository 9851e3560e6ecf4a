"""`read` and `read_solution`."""

from __future__ import annotations

import os
from typing import Any

from kktlab.api.problem import Problem, as_problem
from kktlab.errors import InputError, UnsupportedError
from kktlab.frontends import files
from kktlab.frontends.files import solutions
from kktlab.frontends.files.text import File
from kktlab.model import Solution


def read(path: str | os.PathLike[str], maximize: bool | None = None) -> Problem:
    """The problem in an MPS, QPS, LP, sparse SDPA or CBF file, which may be gzipped.

    `maximize` sets the sense, for a file whose writer dropped it.
    """
    if maximize not in (None, True, False):
        raise InputError(f"maximize must be True, False or None, but is {maximize!r}.")
    try:
        return Problem.from_statement(files.statement(File.load(path), maximize))
    except MemoryError:
        raise UnsupportedError(f"The problem in {path} does not fit in memory.") from None


def read_solution(path: str | os.PathLike[str], problem: Any) -> Solution:
    """The answer in a file from HiGHS, Gurobi, CPLEX, CBC, SCIP or CSDP, or in a table.

    The format is told by the content. Multipliers are converted to the textbook's signs.
    """
    try:
        return solutions.solution(File.load(path), as_problem(problem))
    except MemoryError:
        raise UnsupportedError(f"The solution in {path} does not fit in memory.") from None
