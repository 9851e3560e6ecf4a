"""The layout of an MPS file: its sections, and the fields of each line, free or fixed."""

from __future__ import annotations

import re
from collections.abc import Iterator
from dataclasses import dataclass
from itertools import islice

from kktlab.errors import UnsupportedError
from kktlab.frontends.files.text import File, quoted

DATA = ("ROWS", "COLUMNS", "RHS", "RANGES", "BOUNDS", "QUADOBJ", "QMATRIX", "QSECTION")
_SETTINGS = ("NAME", "OBJSENSE", "OBJNAME")
_MOST_HEADERS = len(DATA + _SETTINGS) + 2  # by then one is ENDATA, or has been refused
# A header is alone on its line, unless it starts in the first column and takes an argument.
_HEADER = re.compile(
    r"\n(?:[ \t]*+(ROWS|COLUMNS|RHS|RANGES|BOUNDS|QUADOBJ|QMATRIX|ENDATA|OBJSENSE|SOS|SETS"
    r"|INDICATORS|LAZYCONS|USERCUTS|GENCONS|PWLOBJ)[ \t]*+(?=\n)"
    r"|(NAME|OBJSENSE|OBJNAME|QSECTION|QCMATRIX|CSECTION)(?=\s)(.*))",
    re.I | re.A,
)
_FIXED_FIELDS = re.compile(r" (..) (.{8})  (.{8})  (.{12})   (.{8})  (.{12}) *")
_FIXED_WIDTH = 61
_PULP_MAXIMIZE = re.compile(r"\s*\*SENSE:\s*Max", re.I)


@dataclass(frozen=True)
class Section:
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
        """Whether every line keeps to the columns of the fixed format."""
        return all(
            _fixed_fields(text) for _, text in self._lines() if text[:1] != "*" and text.strip()
        )


def _fixed_fields(text: str) -> list[str]:
    match = _FIXED_FIELDS.fullmatch(text.ljust(_FIXED_WIDTH))
    return list(filter(None, map(str.strip, match.groups()))) if match else []


def sections_of(file: File) -> dict[str, Section]:
    text = f"\n{file.text()}\n"
    headers = list(islice(_HEADER.finditer(text), _MOST_HEADERS))
    ends = [header.start() for header in headers] + [len(text)]
    for line, fields in Section(body=text[: ends[0]]).records():
        found = quoted(" ".join(fields))
        remedy = "A comment has * in the first column"
        raise file.error(line, f"expected NAME or ROWS, but found {found}. {remedy}")
    sections: dict[str, Section] = {}
    line = text.count("\n", 0, ends[0]) + 1
    for header, end in zip(headers, ends[1:], strict=True):
        name = (header[1] or header[2]).upper()
        section = Section(line, (header[3] or "").strip(), text[header.end() : end])
        if name == "ENDATA":
            # Some files keep a quadratic objective there, which must not be lost in silence.
            for after, fields in Section(line, body=text[header.end() :]).records():
                raise file.error(after, f"{quoted(fields[0])} follows ENDATA. Move or remove it")
            if _PULP_MAXIMIZE.match(text) and "OBJSENSE" not in sections:
                message = "only this comment says to maximise, and solvers ignore it"
                raise file.error(1, f"{message}. Add a line OBJSENSE MAX, or remove the comment")
            return sections
        if name not in DATA + _SETTINGS:
            message = f"the section {name} is not supported. State the problem in CBF or cvxpy"
            raise file.error(line, message, UnsupportedError)
        if name == "QSECTION" and name in sections:
            raise file.error(line, "quadratic constraints are not supported", UnsupportedError)
        if name in sections or (name == "NAME" and "ROWS" in sections):
            raise file.error(line, f"the section {name} is repeated or out of place")
        for stray, fields in section.records() if name == "NAME" else ():
            raise file.error(stray, f"expected ROWS, but found {quoted(' '.join(fields))}")
        sections[name] = section
        line += section.body.count("\n") + 1
    raise file.error(text.rstrip().count("\n"), "the file ends without ENDATA: it is cut short")
