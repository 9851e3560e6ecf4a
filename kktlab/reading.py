"""`read` and `read_solution`."""

from __future__ import annotations

import os

from kktlab.errors import UnsupportedError
from kktlab.frontends import files
from kktlab.frontends.files.text import File
from kktlab.problem import Problem


def read(path: str | os.PathLike[str]) -> Problem:
    """The problem in an MPS, QPS, sparse SDPA or CBF file, which may be gzipped."""
    try:
        return Problem.from_statement(files.statement(File.load(path)))
    except MemoryError:
        raise UnsupportedError(f"The problem in {path} does not fit in memory.") from None
