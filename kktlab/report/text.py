"""A report as plain text."""

from __future__ import annotations

import textwrap

from kktlab.report.document import Report, Table

WIDTH = 88
INDENT = "  "


def to_text(report: Report) -> str:
    blocks = [[f"{report.label}. {report.sentence}", *_wrap(report.subject, "")]]
    for section in report.sections:
        lines = [section.heading, *_wrap(section.lead, INDENT)]
        lines += _table(section.table) if section.table else []
        for remark in section.remarks:
            lines += _wrap(f"{remark.label}: {remark.text}", INDENT, hanging=INDENT)
        blocks.append(lines)
    return "\n\n".join("\n".join(lines) for lines in blocks)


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
