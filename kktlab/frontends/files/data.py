"""A table of features and a target, for the registered problems."""

from __future__ import annotations

import re
from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np

from kktlab.frontends.files.table import HEADER_WITHIN, Table, decimal_marks, folded
from kktlab.frontends.files.text import File, quoted
from kktlab.model.numbers import Array

_NAMES_SHOWN = 12
_TOTAL = re.compile(r"(grand |sub-?)?totals?\W*|sum(me)?\W*|gesamt\w*\W*", re.I)
_SUMMARY = re.compile(r"\b(sub)?totals?\b|\b(sum|mean|average|avg)\b", re.I)
_ROUNDED = 1e-3  # how far a total, as a spreadsheet shows it, may be from the sum
_FEWEST_SUMMED = 4  # rows; among fewer, one may well be the sum of the others by chance


@dataclass(frozen=True, eq=False)
class Data:
    X: Any  # a DataFrame, so that problems can use the features' names
    y: Array
    notes: tuple[str, ...]  # what was left out, other than on request


def read_data(
    file: File, target: str, drop: Sequence[str] = (), decimal: str | None = None
) -> Data:
    """Every column but the target and those in `drop` is a feature. No row of data is left out."""
    import pandas as pd

    table = Table.read(file, {folded(target)})
    header, notes = _header_row(table, target), []
    line, body = table.lines[header], table.cells[header + 1 :]
    if header:
        notes.append(f"The header is on line {line}; the text above it is left out.")
    if not len(body):
        raise file.error(line, "there are no rows below the header")
    names: list[str] = table.cells[header].tolist()
    if table.separator == " " and names[0] == "#" and not any(body[:, -1]):
        names = [*names[1:], ""]  # numpy.savetxt writes its header as a comment
    columns = {}
    repeated = Counter(names)
    for at, name in enumerate(names):
        filled = np.flatnonzero(body[:, at] != "")
        if name and repeated[name] > 1:
            raise file.error(line, f"two columns are named {quoted(name)}. Rename one")
        if name:
            columns[name] = at
        elif at == 0 and _counts_rows(body[:, at].tolist()):
            notes.append("The first column, which has no name and counts the rows, is left out.")
        elif len(filled):
            message = f"{quoted(body[filled[0], at])} is in a column that the header does not name"
            remedy = "Name or remove the column, and check the row for a stray separator"
            raise file.error(table.lines[header + 1 + filled[0]], f"{message}. {remedy}")
    response, *dropped = (_column(file, line, list(columns), name) for name in (target, *drop))
    features = [name for name in columns if name not in (response, *dropped)]
    if not features:
        raise file.error(line, f"there is no feature beside the target {quoted(response)}")
    wanted = {name: columns[name] for name in (*features, response)}
    values = table.numbers(header + 1, wanted, decimal, "Give the decimal mark with --decimal")
    _refuse_totals(file, table.lines[header + 1 :], body[:, [columns[n] for n in dropped]], values)
    return Data(pd.DataFrame(values[:, :-1], columns=features), values[:, -1], tuple(notes))


def _refuse_totals(file: File, lines: list[int], labels: Array, values: Array) -> None:
    """A row of totals or means is no sample, and with its label dropped it would be fitted."""
    count = len(values)
    with np.errstate(all="ignore"):
        others = values.sum(axis=0) - values
        is_sum, is_mean = (
            np.isclose(values, each, rtol=_ROUNDED, atol=0)
            for each in (others, others / (count - 1))
        )
    is_used = values != 0
    adds_up = is_sum.all(axis=1) & (is_used.sum(axis=1) > 1) & (count > _FEWEST_SUMMED)
    sums_some = ((is_sum | is_mean) & is_used).any(axis=1)
    for at, row in enumerate(labels.tolist()):
        if (
            adds_up[at]
            or any(map(_TOTAL.fullmatch, row))
            or (sums_some[at] and at in (0, count - 1) and any(map(_SUMMARY.search, row)))
        ):
            label = "".join(f" ({quoted(cell)})" for cell in row[:1] if cell)
            message = f"this row{label} looks like a total or a mean of other rows, not a sample"
            raise file.error(lines[at], f"{message}. Remove it, or if it is one, relabel it")


def _header_row(table: Table, target: str) -> int:
    """The fullest row that names the target, or else the first of the fullest rows."""
    top = table.cells[:HEADER_WITHIN].tolist()
    widths = [sum(map(bool, row)) for row in top]
    usual = sorted(widths)[len(widths) // 2]
    naming = [at for at, row in enumerate(top) if folded(target) in map(folded, row)]
    if not naming:
        return next(at for at, width in enumerate(widths) if width >= max(usual - 1, min(usual, 2)))
    header = max(naming, key=widths.__getitem__)
    for at, row in enumerate(top[:header]):
        if sum(bool(decimal_marks(cell)) for cell in row) >= max(2, widths[header] - 1):
            message = f"this row of numbers is above the header, on line {table.lines[header]}"
            raise table.file.error(table.lines[at], f"{message}. Move or remove it")
    return header


def _column(file: File, line: int, names: list[str], wanted: str) -> str:
    matches = [wanted] if wanted in names else [n for n in names if folded(n) == folded(wanted)]
    if len(matches) == 1:
        return matches[0]
    listed = ", ".join(map(quoted, (matches or names)[:_NAMES_SHOWN]))
    listed += ", ..." * (len(matches or names) > _NAMES_SHOWN)
    trouble = "several columns match" if matches else "there is no column"
    raise file.error(line, f"{trouble} {quoted(wanted)}. The header has {listed}")


def _counts_rows(cells: list[str]) -> bool:
    """Whether this is the index that pandas or R writes."""
    return any(cells == [str(i + start) for i in range(len(cells))] for start in (0, 1))
