"""A report as GitHub's Markdown."""

from __future__ import annotations

import re

from kktlab.report.document import MARKS, Column, Remark, Report, Table

# Inline markup, mathematics, and what turns bare text into a link, a mention or an emoji.
_SPECIAL = re.compile(r"[\\`*_\[\]<>|&~$#@]|:(?=\S)|(?<=www)\.", re.IGNORECASE)
_LIST_MARKER = re.compile(r"^\s*(\d*)([-+=.)])")


def to_markdown(report: Report) -> str:
    blocks = [f"**{report.label}.** {_escape(report.sentence)}"]
    blocks += [_remarks(report.advice), _escape(report.subject)]
    for section in report.sections:
        blocks += [f"### {section.heading}", _escape(section.lead)]
        blocks += [_table(section.table)] if section.table else []
        blocks.append(_remarks(section.remarks))
    return "\n\n".join(filter(None, blocks)) + "\n"


def _remarks(remarks: tuple[Remark, ...]) -> str:
    return "\n".join(f"- **{remark.label}:** {_escape(remark.text)}" for remark in remarks)


def _escape(text: str) -> str:
    return _LIST_MARKER.sub(r"\1\\\2", _SPECIAL.sub(r"\\\g<0>", text.strip()))


def _code(text: str) -> str:
    fence = "`" * (1 + max(map(len, re.findall("`+", text)), default=0))
    padding = " " * ("`" in text)
    return f"{fence}{padding}{text}{padding}{fence}" if text else ""


def _cell(text: str, column: Column) -> str:
    if column.kind == "name":
        return _code(text).replace("|", r"\|")
    return f"**{text}**" if MARKS.get(text) == "bad" else text


def _table(table: Table) -> str:
    if len(table.columns) == 1:
        return "\n".join(f"- {_code(text)}" for (text,) in table.rows)
    rows = [
        [column.heading for column in table.columns],
        ["--:" if column.kind == "number" else ":--" for column in table.columns],
        *(list(map(_cell, row, table.columns)) for row in table.rows),
    ]
    return "\n".join(f"| {' | '.join(row)} |" for row in rows)
