"""Tables as spreadsheets save them: cells of text with their line numbers, and their numbers.

`csv` splits the cells. Its `Sniffer` and pandas take a decimal comma for a separator, and read
1.234 without asking whether it is 1234, so those two choices are made here.
"""

from __future__ import annotations

import csv
import io
import re
import unicodedata
from collections.abc import Iterator, Mapping, Set
from contextlib import suppress
from dataclasses import dataclass
from itertools import chain, zip_longest
from typing import Any

import numpy as np

from kktlab.errors import InputError
from kktlab.frontends.files.text import File, is_number, quoted
from kktlab.model.numbers import Array

_SEPARATORS = "\t;|, "  # the last two also occur within numbers
HEADER_WITHIN = 100  # rows; titles and remarks above a header are far fewer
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
        """The separator is the first that most rows have, and that shows the most of `names`."""
        text = re.sub(r'(?i)\A"?sep=."?(?=\n)', "", file.text())  # a line for Excel alone
        file.check_size(0, max(map(text.count, _SEPARATORS[:-1])), "cells")
        lines = io.StringIO(text).readlines()
        written = [line for line in lines if not line.isspace()]

        def fit(separator: str) -> tuple[bool, int]:
            try:
                top = list(_reader(written[:HEADER_WITHIN], separator))
                widths = [len(row) for row in _reader(written[-HEADER_WITHIN:], separator)]
            except csv.Error:
                return False, 0
            is_usual = separator == " " or 2 * widths.count(1) <= len(widths)
            return is_usual, len(names & set(map(folded, chain(*top))))

        separator = max(_SEPARATORS, key=fit)
        rows = dict(_rows(file, lines, separator))
        if not rows:
            raise file.error(0, "every cell is empty")
        file.check_size(0, max(map(len, rows.values())) * len(rows), "cells")
        columns = list(filter(any, zip_longest(*rows.values(), fillvalue="")))
        return Table(file, separator, list(rows), np.array(columns, dtype=object).T)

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
        """That of the first number which can be read in only one way."""
        ambiguous = []
        for line, row in zip(lines, zip(*columns, strict=True), strict=True):
            for word in row:
                marks = decimal_marks(word) if "." in word or "," in word else []
                # Between commas, points that grouped thousands would leave no decimal mark.
                if len(marks) == 1 or (marks and "." in word and self.separator == ","):
                    return marks[0]
                ambiguous += [(line, word)] * bool(marks)
        for line, word in ambiguous:
            readings = f"{re.sub('[.,]', '', word)} or {word.replace(',', '.')}"
            raise self.file.error(line, f"{word} may mean {readings}. {remedy}")
        return "."

    def _column(self, lines: list[int], name: str, words: list[str], mark: str) -> Array:
        is_plain = mark == "." and not re.search(r"[^-+.0-9eE]", "".join(words))
        plain = words if is_plain else [_plain(word, mark) for word in words]
        with suppress(InputError):
            return self.file.numbers(lines, plain)
        for line, word, number in zip(lines, words, plain, strict=True):
            if not is_number(number) or "inf" in number.lower():
                if not word:
                    trouble = "is empty here. Fill the cell, or remove the row"
                elif decimal_marks(word) == [_THOUSANDS[mark]]:
                    trouble = f"has {word}, but the decimal mark is '{mark}'. Use one throughout"
                elif not any(map(is_number, plain)):
                    trouble = f"holds text, such as {quoted(word)}. Encode it, or leave it out"
                else:
                    trouble = f"has {quoted(word)}, which is not a finite number. Replace it"
                raise self.file.error(line, f"the column {quoted(name)} {trouble}")
        return self.file.numbers(lines, plain)  # which says what is out of a double's range


def folded(name: str) -> str:
    """Without letter case, spaces, or a difference in how an accent is encoded."""
    return "".join(unicodedata.normalize("NFD", name).casefold().split())


def decimal_marks(word: str) -> list[str]:
    """Those with which it is a number."""
    return [mark for mark in _THOUSANDS if is_number(_plain(word, mark))]


def _plain(word: str, mark: str) -> str:
    """With a decimal point and no grouping of thousands; empty if the other mark is misplaced."""
    word = word.replace("\N{MINUS SIGN}", "-")
    whole, found, fraction = word.partition(mark)
    if len(whole) > 4 and _GROUPED[mark].fullmatch(whole):
        whole = re.sub("[^-+0-9]", "", whole)
    return "" if _THOUSANDS[mark] in whole + fraction else whole + "." * len(found) + fraction


def _reader(lines: list[str], separator: str, strict: bool = False) -> Any:
    spaced = (line.replace("\t", " ") for line in lines) if separator == " " else lines
    return csv.reader(spaced, delimiter=separator, skipinitialspace=True, strict=strict)


def _rows(file: File, lines: list[str], separator: str) -> Iterator[tuple[int, list[str]]]:
    """Those that are not empty, with the number of the line on which each starts."""
    reader, start = _reader(lines, separator), 0
    try:
        for row in reader:
            joined = "".join(row)
            if "\n" in joined:  # a stray quotation mark must not take the next rows into its cell
                next(_reader(lines[start : reader.line_num], separator, strict=True))
            if joined.strip():
                yield start + 1, list(map(str.strip, row))
            start = reader.line_num
    except csv.Error as error:
        message = f"this is not a row of a table; is a quotation mark left open? ({error})"
        raise file.error(start + 1, message) from None
