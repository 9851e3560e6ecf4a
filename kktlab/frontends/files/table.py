"""Tables as spreadsheets save them: cells of text with their line numbers, and their numbers."""

from __future__ import annotations

import csv
import io
import re
import unicodedata
from collections.abc import Iterator, Mapping, Sequence, Set
from dataclasses import dataclass

import numpy as np

from kktlab.errors import InputError
from kktlab.frontends.files.text import File, is_number, quoted
from kktlab.model.numbers import Array

_SEPARATORS = "\t;|,"  # the comma comes last, since it is also a decimal mark
HEADER_WITHIN = 100  # rows; titles and remarks above a header are far fewer
_SAMPLE = 50  # lines from the end, where there are no titles, that show the separator
_EXCEL_HINT = re.compile(r'"?sep=([\t;|,])"?\n', re.I)
_THOUSANDS = {".": ",", ",": "."}  # by decimal mark
_GROUPERS = " '\N{NO-BREAK SPACE}\N{NARROW NO-BREAK SPACE}\N{RIGHT SINGLE QUOTATION MARK}"
_GROUPED = {
    mark: re.compile(f"[+-]?[1-9][0-9]{{0,2}}(?:[{other}{_GROUPERS}][0-9]{{3}})+")
    for mark, other in _THOUSANDS.items()
}


@dataclass(frozen=True, eq=False)
class Table:
    """The rows and columns that are not wholly empty."""

    file: File
    separator: str
    lines: list[int]
    cells: Array  # of stripped strings

    @staticmethod
    def read(file: File, names: Set[str]) -> Table:
        """`names` are folded ones that the table should hold, which help to tell its separator."""
        text = file.text()
        hint = _EXCEL_HINT.match(text)
        raw = io.StringIO(text[hint.end() - 1 :] if hint else text).readlines()
        written = [line for line in raw if not line.isspace()]
        separator = hint[1] if hint else _separator(written, names)
        if separator == " ":
            raw = [line.replace("\t", " ") for line in raw]
        width = max((len(_split(line, separator)) for line in written), default=0)
        file.check_size(0, width * len(written), "cells")
        rows = dict(_rows(file, raw, separator))
        if not rows:
            raise file.error(0, "every cell is empty")
        width = max(map(len, rows.values()))
        file.check_size(0, width * len(rows), "cells")  # a row may be longer than any line
        cells = np.array([row + [""] * (width - len(row)) for row in rows.values()], dtype=object)
        return Table(file, separator, list(rows), cells[:, (cells != "").any(axis=0)])

    def numbers(
        self, first: int, columns: Mapping[str, int], decimal: str | None, remedy: str
    ) -> Array:
        """The named columns from row `first` on. `remedy` says how to give the decimal mark."""
        lines = self.lines[first:]
        words = {name: self.cells[first:, at].tolist() for name, at in columns.items()}
        mark = decimal or self._decimal_mark(lines, list(words.values()), remedy)
        found = [self._column(lines, name, column, mark) for name, column in words.items()]
        return np.column_stack(found)

    def _decimal_mark(self, lines: list[int], columns: list[list[str]], remedy: str) -> str:
        """The mark that the first telling number shows; any number with the other is refused."""
        doubtful = None
        for line, row in zip(lines, zip(*columns, strict=True), strict=True):
            for word in (word for word in row if "." in word or "," in word):
                marks = _marks_of(word)
                # Between commas, points that grouped thousands would leave no decimal mark.
                if len(marks) == 1 or (marks and "." in word and self.separator == ","):
                    return marks[0]
                if marks:
                    doubtful = doubtful or (line, word)
        if doubtful:
            line, word = doubtful
            whole = re.sub("[.,]", "", word)
            readings = f"{whole} or {word.replace(',', '.')}"
            raise self.file.error(line, f"{word} may mean {readings}. {remedy}")
        return "."

    def _column(self, lines: list[int], name: str, words: list[str], mark: str) -> Array:
        is_plain = mark == "." and not re.search(r"[^-+.0-9eE]", "".join(words))
        plain = words if is_plain else [_plain(word, mark) for word in words]
        try:
            return self.file.numbers(lines, plain)
        except InputError:
            bad = [
                at for at, word in enumerate(plain) if not is_number(word) or "inf" in word.lower()
            ]
            if not bad:
                raise
        line, word, column = lines[bad[0]], words[bad[0]], f"the column {quoted(name)}"
        if not word:
            message = f"{column} is empty here. Fill the cell, or remove the row"
        elif _THOUSANDS[mark] in word and is_number(_plain(word, _THOUSANDS[mark])):
            message = f"{column} has {word}, but the decimal mark is '{mark}'. Use one throughout"
        elif len(bad) == len(words):
            message = f"{column} holds text, such as {quoted(word)}. Encode it, or leave it out"
        else:
            message = (
                f"{column} has {quoted(word)}, which is not a finite number. Correct or remove it"
            )
        raise self.file.error(line, message)


def folded(name: str) -> str:
    """A name without what people change in typing it: letter case, spaces, and how an accent is
    encoded."""
    return "".join(unicodedata.normalize("NFD", name).casefold().split())


def may_be_number(word: str) -> bool:
    """With either decimal mark."""
    return bool(_marks_of(word))


def _marks_of(word: str) -> list[str]:
    """The decimal marks with which it is a number."""
    return [mark for mark in _THOUSANDS if is_number(_plain(word, mark))]


def _plain(word: str, mark: str) -> str:
    """With a decimal point and no grouping of thousands; empty if the other mark is misplaced."""
    word = word.replace("\N{MINUS SIGN}", "-")
    whole, found, fraction = word.partition(mark)
    if len(whole) > 4 and _GROUPED[mark].fullmatch(whole):
        whole = re.sub("[^-+0-9]", "", whole)
    return "" if _THOUSANDS[mark] in whole + fraction else whole + "." * len(found) + fraction


def _split(line: str, separator: str) -> list[str]:
    """With no regard to quotation marks."""
    return line.split(None if separator == " " else separator)


def _separator(lines: Sequence[str], names: Set[str]) -> str:
    """Of those that most lines have, the first that shows the most names."""

    def names_shown(separator: str) -> int:
        cells = (cell for line in lines[:HEADER_WITHIN] for cell in _split(line, separator))
        return len(names & {folded(cell).strip('"') for cell in cells})

    unquoted = [re.sub('"[^"]*"', "", line) for line in lines[-_SAMPLE:]]
    common = [s for s in _SEPARATORS if 2 * sum(s in line for line in unquoted) >= len(unquoted)]
    return max([*common, " "], key=names_shown)


def _rows(file: File, lines: list[str], separator: str) -> Iterator[tuple[int, list[str]]]:
    """Those that are not empty, with the number of the line on which each starts."""
    reader, start = csv.reader(lines, delimiter=separator, skipinitialspace=True), 0
    try:
        for row in reader:
            joined = "".join(row)
            if "\n" in joined:  # a stray quotation mark must not take the next rows into its cell
                next(csv.reader(lines[start : reader.line_num], reader.dialect, strict=True))
            if joined.strip():
                yield start + 1, list(map(str.strip, row))
            start = reader.line_num
    except csv.Error as error:
        message = f"this is not a row of a table; is a quotation mark left open? ({error})"
        raise file.error(start + 1, message) from None
