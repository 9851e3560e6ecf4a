"""A table of features and a target, for the registered problems."""

from __future__ import annotations

from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np

from kktlab.frontends.files.table import HEADER_WITHIN, Table, decimal_marks, folded
from kktlab.frontends.files.text import File, quoted
from kktlab.model.numbers import Array

_NAMES_SHOWN = 12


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
    return Data(pd.DataFrame(values[:, :-1], columns=features), values[:, -1], tuple(notes))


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
