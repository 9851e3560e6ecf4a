"""What every renderer takes: plain printable text in a few kinds of block."""

from __future__ import annotations

import re
from collections.abc import Callable
from dataclasses import dataclass
from typing import Literal

from kktlab.report.progress import visible

Tone = Literal["good", "bad", "open", "plain"]
# A "mark" is one of the words of `MARKS`.
ColumnKind = Literal["text", "name", "number", "mark"]

MARKS: dict[str, Tone] = {"holds": "good", "FAILS": "bad", "VIOLATED": "bad", "not shown": "open"}
# A number that stands by itself, and not as part of a name.
NUMBER = re.compile(r"((?<![\w.,\[(])[-+]?\d+(?:[.,]\d+)*(?:e[-+]?\d+)?)")


@dataclass(frozen=True)
class Column:
    heading: str
    kind: ColumnKind = "text"


@dataclass(frozen=True)
class Table:
    columns: tuple[Column, ...]
    rows: tuple[tuple[str, ...], ...]
    bars: tuple[float, ...] = ()  # for each row, a length from 0 to 1

    @property
    def has_headings(self) -> bool:
        return any(column.heading for column in self.columns)


@dataclass(frozen=True)
class Remark:
    label: str
    text: str


@dataclass(frozen=True)
class NumberLine:
    """Positions from 0 to 1."""

    enclosure: tuple[float, float]
    accepted: tuple[float, float]
    point: float


@dataclass(frozen=True)
class Section:
    heading: str
    lead: str = ""
    table: Table | None = None
    remarks: tuple[Remark, ...] = ()
    line: NumberLine | None = None


@dataclass(frozen=True)
class Report:
    label: str
    sentence: str
    tone: Tone
    subject: str
    sections: tuple[Section, ...]
    advice: tuple[Remark, ...] = ()  # why, and what to do: next to the verdict
    # For the reader of a page, who cannot ask the certificate. It is made only for the page.
    appendix: Callable[[], Section | None] = lambda: None


def printable(text: str, limit: int) -> str:
    """One line of about `limit` characters at most, with control characters spelled out."""
    if len(text) > limit:  # the end of a name holds its index
        text = f"{text[: 2 * limit // 3 - 3]}...{text[-limit // 3 :]}"
    return visible(text)
