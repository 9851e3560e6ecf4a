"""A table of names and values, with or without a header."""

from __future__ import annotations

from kktlab.frontends.files.solutions.named import Listing, Output, entry_names, matched
from kktlab.frontends.files.table import Table, folded
from kktlab.frontends.files.text import File, is_number, quoted
from kktlab.model import Solution
from kktlab.problem import Problem

_NAME_HEADERS = ("name", "variable", "column")


def read(file: File, problem: Problem) -> Solution:
    table, names = Table.read(file), entry_names(problem.form)
    first, name_at, value_at = _layout(table, names)
    remedy = "Write another digit after the decimal mark, or no mark between thousands"
    values = table.numbers(first, {"value": value_at}, None, remedy)[:, 0].tolist()
    listed = Listing(
        table.lines[first:], table.cells[first:, name_at].tolist(), [*map(repr, values)]
    )
    return matched(file, Output("", values=listed), problem.form)


def _layout(table: Table, names: list[str]) -> tuple[int, int, int]:
    """The first row of values, and the columns of the names and of the values."""
    known, rows = set(map(folded, names)), table.cells.tolist()
    for at, row in enumerate(rows[:-1]):
        headers = [*map(folded, row)]
        named = [column for column, header in enumerate(headers) if header in _NAME_HEADERS]
        if named and "value" in headers:
            first, columns, width = at + 1, (named[0], headers.index("value")), _width(row)
            break
        if len(row) > 1 and headers[0] in known and _has_number(row):
            first, columns, width = at, (0, 1), 2
            break
    else:
        first, columns, width = len(rows) - 1, (0, 1), 2
        if len(rows[first]) < 2 or folded(rows[first][0]) not in known:
            raise table.file.error(
                0,
                "this is not a solution from HiGHS, Gurobi, CPLEX or CSDP, nor a table of names "
                f"and values for the problem's variables, the first of which is {quoted(names[0])}",
            )
    # A row with a number above the table would be a value that is left out.
    while first and _width(rows[first - 1]) == 2 and _has_number(rows[first - 1]) and width == 2:
        first -= 1
    for line, row in zip(table.lines[first:], rows[first:], strict=True):
        if _width(row) > width:
            message = "this row has too many cells. Put a cell with a comma in quotation marks"
            raise table.file.error(line, f"{message}, or head the columns 'name' and 'value'")
    return first, *columns


def _width(row: list[str]) -> int:
    return max(at for at, cell in enumerate(row) if cell) + 1


def _has_number(row: list[str]) -> bool:
    return is_number(row[1].replace(",", "").replace(" ", "").replace("\N{MINUS SIGN}", "-"))
