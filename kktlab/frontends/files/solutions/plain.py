"""A table of names and values, with or without a header."""

from __future__ import annotations

from kktlab.frontends.files.solutions.named import Output
from kktlab.frontends.files.table import Table, decimal_marks, folded
from kktlab.frontends.files.text import File, quoted
from kktlab.model import Solution

_NAME_HEADERS = ("name", "variable", "column")
_Layout = tuple[int, int, int, int]  # the first row, the names' and the values' columns, the width


def read(file: File, output: Output) -> Solution:
    names, known = output.columns, set(map(folded, output.columns))
    table = Table.read(file, known)
    layout = _under_header(table, known) or _by_names(table, known)
    if layout is None:
        raise file.error(
            0,
            "this is not a solution from HiGHS, Gurobi, CPLEX, CBC, SCIP or CSDP, nor a table "
            f"of the problem's variables, such as {quoted(names[0])}, each with its value",
        )
    first, name_at, value_at, width = layout
    for line, row in zip(table.lines[first:], table.cells[first:].tolist(), strict=True):
        if any(row[width:]):
            message = "this row has too many cells. Put a cell with a comma in quotation marks"
            raise file.error(line, f"{message}, or head the columns 'name' and 'value'")
    remedy = "Write another digit after the decimal mark, or no mark between thousands"
    values = table.numbers(first, {"value": value_at}, None, remedy)[:, 0].tolist()
    for at, value in enumerate(values, first):
        output.values.add(table.lines[at], table.cells[at, name_at], repr(value))
    return output.solution()


def _under_header(table: Table, known: set[str]) -> _Layout | None:
    for at, row in enumerate(table.cells[:-1].tolist()):
        headers = [*map(folded, row)]
        if headers[0] in known and _has_number(row):
            break
        named = [column for column, header in enumerate(headers) if header in _NAME_HEADERS]
        if named and "value" in headers:
            if headers.count("value") > 1:
                raise table.file.error(table.lines[at], "two columns are named 'value'. Keep one")
            width = max(column for column, header in enumerate(headers) if header) + 1
            return at + 1, named[0], headers.index("value"), width
    return None


def _by_names(table: Table, known: set[str]) -> _Layout | None:
    """Two columns, below any titles. A title may name a variable that is listed again."""
    rows = table.cells.tolist()
    last = {folded(row[0]): at for at, row in enumerate(rows)}
    starts = (
        at
        for at, row in enumerate(rows)
        if folded(row[0]) in known and (_has_number(row) or last[folded(row[0])] == at)
    )
    first = next(starts, None)
    if first is None or len(rows[first]) < 2:
        return None
    # A name with a number above the table would be a value that is left out.
    while first and (above := rows[first - 1])[0] and _has_number(above) and not any(above[2:]):
        first -= 1
    return first, 0, 1, 2


def _has_number(row: list[str]) -> bool:
    return len(row) > 1 and bool(decimal_marks(row[1]))
