"""A report as plain text."""

from __future__ import annotations

import textwrap

from kktlab.report.document import Remark, Report, Table

WIDTH = 88
INDENT = "  "


def to_text(report: Report) -> str:
    opening = [f"{report.label}. {report.sentence}", *_remarks(report.advice, "")]
    blocks = [[*opening, *_wrap(report.subject, "")]]
    for section in report.sections:
        lines = [section.heading, *_wrap(section.lead, INDENT)]
        lines += _table(section.table) if section.table else []
        blocks.append(lines + _remarks(section.remarks, INDENT))
    return "\n\n".join("\n".join(lines) for lines in blocks)


def _remarks(remarks: tuple[Remark, ...], indent: str) -> list[str]:
    return [line for r in remarks for line in _wrap(f"{r.label}: {r.text}", indent, INDENT)]


def _wrap(text: str, indent: str, hanging: str = "") -> list[str]:
    return textwrap.wrap(
        text,
        WIDTH,
        initial_indent=indent,
        subsequent_indent=indent + hanging,
        break_long_words=False,
        break_on_hyphens=False,
    )


def _table(table: Table) -> list[str]:
    rows = [tuple(column.heading for column in table.columns)] * table.has_headings
    rows += table.rows
    widths = [max(map(len, cells)) for cells in zip(*rows, strict=True)]
    return [
        INDENT
        + "  ".join(
            cell.rjust(width) if column.kind == "number" else cell.ljust(width)
            for cell, width, column in zip(row, widths, table.columns, strict=True)
        ).rstrip()
        for row in rows
    ]
