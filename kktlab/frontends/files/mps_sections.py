"""The layout of an MPS file: its sections, and the fields of each line, free or fixed."""

from __future__ import annotations

import re
from collections.abc import Iterator
from dataclasses import dataclass
from itertools import chain, pairwise

from kktlab.errors import UnsupportedError
from kktlab.frontends.files.text import File, quoted

_ROW_SECTIONS = ("QSECTION", "QCMATRIX")  # one for each quadratic row, named after the header
DATA = ("ROWS", "COLUMNS", "RHS", "RANGES", "BOUNDS", "QUADOBJ", "QMATRIX", *_ROW_SECTIONS)
_SETTINGS = ("NAME", "OBJSENSE", "OBJNAME")
# A header is alone on its line, unless it starts in the first column and takes an argument.
_HEADER = re.compile(
    r"\n(?:[ \t]*+(ROWS|COLUMNS|RHS|RANGES|BOUNDS|QUADOBJ|QMATRIX|ENDATA|OBJSENSE|SOS|SETS"
    r"|INDICATORS|LAZYCONS|USERCUTS|GENCONS|PWLOBJ)[ \t]*+(?=\n)"
    r"|(NAME|OBJSENSE|OBJNAME|QSECTION|QCMATRIX|CSECTION)(?=\s)(.*))",
    re.I | re.A,
)
_FIXED_FIELDS = re.compile(r" (..) (.{8})  (.{8})  (.{12})   (.{8})  (.{12}) *")
_FIXED_WIDTH = 61
_SECOND_NAME = 14  # where that field starts


@dataclass(frozen=True)
class Section:
    name: str = ""
    line: int = 0  # of the header
    argument: str = ""
    body: str = ""  # from the end of the header

    def _lines(self) -> Iterator[tuple[int, str]]:
        return enumerate(self.body.split("\n"), start=self.line)

    def records(self, fixed: bool = False) -> Iterator[tuple[int, list[str]]]:
        """The number, and the fields that are not blank, of each line of data."""
        split = _fixed_fields if fixed else str.split
        for line, text in self._lines():
            if (fields := split(text)) and text[0] != "*":
                yield line, fields

    def is_fixed(self) -> bool:
        """Whether every line keeps to the columns of the fixed format. A short free line, such as
        ` FR bnd x`, fits within the first name, but only in ROWS does a line end there."""
        least = 0 if self.name == "ROWS" else _SECOND_NAME
        lines = (text.rstrip() for _, text in self._lines() if text[:1] != "*")
        return all(_fixed_fields(text) and len(text) > least for text in lines if text)


def _fixed_fields(text: str) -> list[str]:
    match = _FIXED_FIELDS.fullmatch(text.ljust(_FIXED_WIDTH))
    return list(filter(None, map(str.strip, match.groups()))) if match else []


def sections_of(file: File) -> dict[str, Section]:
    """By name, or for a row's by name and row. Under "" are the comments at the top."""
    text = f"\n{file.text()}\n"
    first = _HEADER.search(text)
    sections = {"": Section(body=text[: first.start()] if first else text)}
    for line, fields in sections[""].records():
        found = quoted(" ".join(fields))
        remedy = "A comment has * in the first column"
        raise file.error(line, f"expected NAME or ROWS, but found {found}. {remedy}")
    line = sections[""].body.count("\n") + 1
    for header, following in pairwise(chain(_HEADER.finditer(text), [None])):
        assert header is not None
        name = (header[1] or header[2]).upper()
        end = following.start() if following and name != "ENDATA" else len(text)
        section = Section(name, line, (header[3] or "").strip(), text[header.end() : end])
        if name == "ENDATA":
            # Some files keep a quadratic objective there, which must not be lost in silence.
            for after, fields in section.records():
                raise file.error(after, f"{quoted(fields[0])} follows ENDATA. Move or remove it")
            return sections
        if name not in DATA + _SETTINGS:
            message = f"the section {name} is not supported. State the problem in CBF or cvxpy"
            raise file.error(line, message, UnsupportedError)
        key = f"{name} {section.argument}" if name in _ROW_SECTIONS else name
        if key in sections or (name == "NAME" and "ROWS" in sections):
            raise file.error(line, f"the section {name} is repeated or out of place")
        for stray, fields in section.records() if name == "NAME" else ():
            raise file.error(stray, f"expected ROWS, but found {quoted(' '.join(fields))}")
        sections[key] = section
        line += section.body.count("\n") + 1
    raise file.error(text.rstrip().count("\n"), "the file ends without ENDATA: it is cut short")
