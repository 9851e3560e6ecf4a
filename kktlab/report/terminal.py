"""A report for rich. Every string goes in as `Text`, so none is read as markup."""

from __future__ import annotations

from rich.console import Group, RenderableType
from rich.padding import Padding
from rich.table import Table as Grid
from rich.text import Text

from kktlab.report.document import MARKS, NUMBER, Remark, Report, Table

_STYLES = {"good": "bold green", "bad": "bold red", "open": "bold yellow", "plain": "bold blue"}


def to_rich(report: Report) -> Group:
    parts: list[RenderableType] = [
        Text.assemble((f"{report.label}.", _STYLES[report.tone]), " ", (report.sentence, "bold"))
    ]
    parts += map(_remark, report.advice)
    if report.subject:
        parts.append(Text(report.subject, "dim"))
    for section in report.sections:
        body: list[RenderableType] = [Text(section.lead, "dim")] if section.lead else []
        body += [_grid(section.table)] if section.table else []
        body += map(_remark, section.remarks)
        parts += [Text(), Text(section.heading, "bold")]
        parts += [Padding.indent(block, 2) for block in body]
    return Group(*parts)


def _remark(remark: Remark) -> Text:
    return Text.assemble((f"{remark.label}: ", "bold"), remark.text)


def _grid(table: Table) -> Grid:
    grid = Grid(box=None, pad_edge=False, show_header=table.has_headings, header_style="italic")
    for place, column in enumerate(table.columns):
        numbers = NUMBER.findall(" ".join(row[place] for row in table.rows))
        grid.add_column(
            Text(column.heading),
            justify="right" if column.kind == "number" else "left",
            style="cyan" if column.kind == "name" else "",
            overflow="fold",
            min_width=max(map(len, numbers), default=None),  # so that only names are folded
        )
    for row in table.rows:
        grid.add_row(
            *(
                Text(cell, _STYLES[MARKS[cell]] if column.kind == "mark" and cell in MARKS else "")
                for cell, column in zip(row, table.columns, strict=True)
            )
        )
    return grid
