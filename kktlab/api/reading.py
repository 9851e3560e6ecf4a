"""`read` and `read_solution`."""

from __future__ import annotations

import os
from typing import Any

from kktlab.api.problem import Problem, as_problem
from kktlab.errors import UnsupportedError
from kktlab.frontends import files
from kktlab.frontends.files import solutions
from kktlab.frontends.files.text import File
from kktlab.model import Solution


def read(path: str | os.PathLike[str]) -> Problem:
    """The problem in an MPS, QPS, sparse SDPA or CBF file, which may be gzipped."""
    try:
        return Problem.from_statement(files.statement(File.load(path)))
    except MemoryError:
        raise UnsupportedError(f"The problem in {path} does not fit in memory.") from None


def read_solution(path: str | os.PathLike[str], problem: Any) -> Solution:
    """The answer in a file from HiGHS, Gurobi, CPLEX or CSDP, or in a table of names and values.

    The format is told by the content. Multipliers are converted to the textbook's signs.
    """
    try:
        return solutions.solution(File.load(path), as_problem(problem))
    except MemoryError:
        raise UnsupportedError(f"The solution in {path} does not fit in memory.") from None
