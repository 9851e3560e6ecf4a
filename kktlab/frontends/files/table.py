"""Tables as spreadsheets save them: cells of text with their line numbers, and their numbers."""

from __future__ import annotations

import csv
import io
import re
from collections.abc import Mapping, Sequence
from dataclasses import dataclass

import numpy as np

from kktlab.errors import InputError
from kktlab.frontends.files.text import File, is_number, quoted
from kktlab.numbers import Array

_SEPARATORS = "\t;|,"  # the comma comes last, since it is also a decimal mark
_SPACES = r"\s+"
_SAMPLE = 50  # lines from the end, where there are no titles, that show the separator
_EXCEL_HINT = re.compile(r'"?sep=([\t;|,])"?\n', re.I)
_THOUSANDS = {".": ",", ",": "."}  # by decimal mark
_GROUPED = r"[+-]?[1-9][0-9]{{0,2}}(?:[{}][0-9]{{3}})+"
_GROUPERS = " '\N{NO-BREAK SPACE}\N{NARROW NO-BREAK SPACE}\N{RIGHT SINGLE QUOTATION MARK}"


@dataclass(frozen=True, eq=False)
class Table:
    """The rows and columns that are not wholly empty."""

    file: File
    separator: str
    lines: list[int]
    cells: Array  # of stripped strings

    @staticmethod
    def read(file: File) -> Table:
        import pandas as pd

        text = file.text()
        hint = _EXCEL_HINT.match(text)
        text = text[hint.end() - 1 :] if hint else text
        raw = text.split("\n")
        try:
            separator = hint[1] if hint else _separator(raw)
            width = max(len(t.split(None if separator == _SPACES else separator)) for t in raw)
            file.check_size(0, width * len(raw), "cells")
            frame = pd.read_csv(
                io.StringIO(text),
                sep=separator,
                header=None,
                names=range(max(width, 1)),
                dtype=object,
                na_filter=False,
                skip_blank_lines=False,
                skipinitialspace=True,
            )
        except (csv.Error, pd.errors.ParserError, pd.errors.EmptyDataError) as error:
            message = f"this is not a table; is a quotation mark left open? ({str(error).strip()})"
            raise file.error(0, message) from None
        rows = frame.to_numpy().tolist()
        heights = np.array([1 + "".join(row).count("\n") for row in rows], dtype=np.intp)
        cells = np.array([list(map(str.strip, row)) for row in rows], dtype=object)
        filled = cells != ""
        if not filled.any():
            raise file.error(0, "every cell is empty")
        used = filled.any(axis=1)
        lines = (np.cumsum(heights) - heights + 1)[used].tolist()
        return Table(file, separator, lines, cells[used][:, filled.any(axis=0)])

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
        grouped = re.compile(_GROUPED.format(".,"))
        for line, row in zip(lines, zip(*columns, strict=True), strict=True):
            for word in row:
                marks = re.sub("[^.,]", "", word)
                if not marks or not is_number(_plain(word, marks[-1])):
                    continue
                if len(marks) > 1 or not grouped.fullmatch(word):
                    return marks[-1]
                if marks == "." and self.separator == ",":
                    return "."
                doubtful = doubtful or (line, word)
        if doubtful:
            line, word = doubtful
            whole = re.sub("[.,]", "", word)
            readings = f"{whole} or {word.replace(',', '.')}"
            raise self.file.error(line, f"{word} may mean {readings}. {remedy}")
        has_dots = any(word.count(".") > 1 for column in columns for word in column)
        return "," if has_dots else "."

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
    """A name without what people change in typing it: letter case and spaces."""
    return "".join(name.casefold().split())


def _plain(word: str, mark: str) -> str:
    """With a decimal point and no grouping of thousands; empty if the other mark is misplaced."""
    word = word.replace("\N{MINUS SIGN}", "-")
    whole, found, fraction = word.partition(mark)
    if len(whole) > 4 and re.fullmatch(_GROUPED.format(_THOUSANDS[mark] + _GROUPERS), whole):
        whole = re.sub("[^-+0-9]", "", whole)
    return "" if _THOUSANDS[mark] in whole + fraction else whole + "." * len(found) + fraction


def _separator(lines: Sequence[str]) -> str:
    sample = [line for line in lines if line.strip()][-_SAMPLE:]
    for separator in _SEPARATORS:
        split = sum(len(next(csv.reader([line], delimiter=separator))) > 1 for line in sample)
        if 2 * split >= len(sample):
            return separator
    return _SPACES
