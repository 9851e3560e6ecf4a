"""The layout of an MPS file: its sections, and the fields of each line, free or fixed."""

from __future__ import annotations

import re
from itertools import chain, pairwise
from typing import NamedTuple

import numpy as np

from kktlab.errors import UnsupportedError
from kktlab.frontends.files.text import File, quoted
from kktlab.model.numbers import Array

_ROW_SECTIONS = ("QSECTION", "QCMATRIX")  # one for each quadratic row, named after the header
DATA = ("ROWS", "COLUMNS", "RHS", "RANGES", "BOUNDS", "QUADOBJ", "QMATRIX", *_ROW_SECTIONS)
_SETTINGS = ("NAME", "OBJSENSE", "OBJNAME")
# A header is alone on its line, unless it starts in the first column and takes an argument.
_HEADER = re.compile(
    r"\n(?![ \t]++\S++[ \t]++\S)"  # which quickly passes over a line of data
    r"(?:[ \t]*+(ROWS|COLUMNS|RHS|RANGES|BOUNDS|QUADOBJ|QMATRIX|ENDATA|OBJSENSE|SOS|SETS"
    r"|INDICATORS|LAZYCONS|USERCUTS|GENCONS|PWLOBJ)[ \t]*+(?=\n)"
    r"|(NAME|OBJSENSE|OBJNAME|QSECTION|QCMATRIX|CSECTION)(?=\s)(.*))",
    re.I | re.A,
)
_FIXED_FIELDS = re.compile(r" (..) (.{8})  (.{8})  (.{12})   (.{8})  (.{12}) *")
_FIXED_WIDTH = 61
_SECOND_NAME = 14  # where that field starts
_COMMENT = re.compile(r"\n\*.*")


class Section(NamedTuple):
    name: str = ""
    line: int = 0  # of the header
    argument: str = ""
    body: str = ""  # from the end of the header

    def lines(self) -> list[str]:
        """With the comments blank."""
        return _COMMENT.sub("\n", self.body).split("\n")

    def is_fixed(self) -> bool:
        """Whether every line keeps to the columns of the fixed format. A short free line, such as
        ` FR bnd x`, fits within the first name, but only in ROWS does a line end there."""
        least = 0 if self.name == "ROWS" else _SECOND_NAME
        lines = filter(None, map(str.rstrip, self.lines()))
        return all(_fixed_fields(text) and len(text) > least for text in lines)


class Fields:
    """The fields of a section that are not blank, in one array, and where each line's are."""

    def __init__(self, file: File, section: Section, fixed: bool = False) -> None:
        split, lines = _fixed_fields if fixed else str.split, section.lines()
        counts = np.fromiter(map(len, map(split, lines)), np.intp, len(lines))
        self.file, self.lines = file, section.line + np.flatnonzero(counts)
        self.words = np.fromiter(chain.from_iterable(map(split, lines)), object, counts.sum())
        self.counts = counts[counts > 0]
        self.starts = np.cumsum(self.counts) - self.counts

    def at(self, place: Array | int) -> Array:
        return np.asarray(self.words[self.starts + place])

    def kinds(self) -> Array:
        """The first of each line, in capitals."""
        return np.fromiter(map(str.upper, self.at(0)), object, len(self.lines))

    def expect(self, is_right: Array | bool, wanted: str, remedy: str = "") -> None:
        for at in np.flatnonzero(~np.broadcast_to(is_right, self.lines.shape))[:1]:
            found = " ".join(self.words[self.starts[at] :][: self.counts[at]])
            raise self.file.unexpected(self.lines[at], wanted, found, remedy)


def _fixed_fields(text: str) -> list[str]:
    match = _FIXED_FIELDS.fullmatch(text.ljust(_FIXED_WIDTH))
    return list(filter(None, map(str.strip, match.groups()))) if match else []


def sections_of(file: File) -> dict[str, Section]:
    """By name, or for a row's by name and row. Under "" are the comments at the top."""
    text = f"\n{file.text()}\n"
    first = _HEADER.search(text)
    sections = {"": Section(body=text[: first.start()] if first else text)}
    remedy = ". A comment has * in the first column"
    Fields(file, sections[""]).expect(False, "NAME or ROWS", remedy)
    line = sections[""].body.count("\n") + 1
    for header, following in pairwise(chain(_HEADER.finditer(text), [None])):
        assert header is not None
        name = (header[1] or header[2]).upper()
        end = following.start() if following and name != "ENDATA" else len(text)
        section = Section(name, line, (header[3] or "").strip(), text[header.end() : end])
        if name == "ENDATA":
            # Some files keep a quadratic objective there, which must not be lost in silence.
            if len((after := Fields(file, section)).lines):
                message = f"{quoted(after.words[0])} follows ENDATA. Move or remove it"
                raise file.error(after.lines[0], message)
            return sections
        if name not in DATA + _SETTINGS:
            message = f"the section {name} is not supported. State the problem in CBF or cvxpy"
            raise file.error(line, message, UnsupportedError)
        key = f"{name} {section.argument}" if name in _ROW_SECTIONS else name
        if key in sections or (name == "NAME" and "ROWS" in sections):
            raise file.error(line, f"the section {name} is repeated or out of place")
        if name == "NAME":
            Fields(file, section).expect(False, "ROWS")
        sections[key] = section
        line += section.body.count("\n") + 1
    raise file.error(text.rstrip().count("\n"), "the file ends without ENDATA: it is cut short")
