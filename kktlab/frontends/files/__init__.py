"""Problem and solution files, read without the help of any solver under test."""

from __future__ import annotations

from collections.abc import Callable
from dataclasses import replace
from functools import partial

from kktlab.errors import InputError
from kktlab.frontends.files import cbf, lp, mps, sdpa
from kktlab.frontends.files.text import File
from kktlab.model import Builder, Form, Statement

# By how the file's name ends, before any ".gz". The second argument is `maximize`.
PROBLEM_FORMATS: dict[str, Callable[[File, bool | None, Builder], Form]] = {
    ".mps": mps.build,
    ".qps": mps.build,
    ".lp": lp.build,
    ".dat-s": sdpa.build,
    ".sdpa": sdpa.build,
    ".cbf": cbf.build,
}


def statement(file: File, maximize: bool | None = None) -> Statement:
    if file.suffix not in PROBLEM_FORMATS:
        raise InputError(
            f"{file.name}: the format of a problem file is told by its name, which must end in "
            f"{', '.join(PROBLEM_FORMATS)}, or one of those and .gz. Rename or convert the file."
        )
    read = PROBLEM_FORMATS[file.suffix]

    def build(sense: bool | None, builder: Builder) -> Form:
        return read(replace(file, exact=builder.exact), sense, builder)

    maximised = partial(build, True) if read is mps.build and maximize is None else None
    return Statement(partial(build, maximize), file.title, file, maximised=maximised)
