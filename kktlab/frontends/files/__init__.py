"""Problem and solution files, read without the help of any solver under test."""

from __future__ import annotations

from collections.abc import Callable

from kktlab.errors import InputError
from kktlab.frontends.files import cbf, mps, sdpa
from kktlab.frontends.files.text import File
from kktlab.model import Statement

# By how the file's name ends, before any ".gz".
PROBLEM_FORMATS: dict[str, Callable[[File], Statement]] = {
    ".mps": mps.statement,
    ".qps": mps.statement,
    ".dat-s": sdpa.statement,
    ".sdpa": sdpa.statement,
    ".cbf": cbf.statement,
}


def statement(file: File) -> Statement:
    if file.suffix not in PROBLEM_FORMATS:
        raise InputError(
            f"{file.name}: the format of a problem file is told by its name, which must end in "
            f"{', '.join(PROBLEM_FORMATS)}, or one of those and .gz. Rename or convert the file."
        )
    return PROBLEM_FORMATS[file.suffix](file)
