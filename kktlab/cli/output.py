"""What the commands print and write."""

from __future__ import annotations

import csv
import io
import json
import math
import sys
from argparse import Namespace
from collections.abc import Iterable, Sequence
from contextlib import AbstractContextManager
from pathlib import Path
from typing import Any

from rich.console import Console
from rich.table import Table
from rich.text import Text

from kktlab.api.certificate import Certificate
from kktlab.cli.exits import Exit, exit_code
from kktlab.errors import InputError
from kktlab.report import progress
from kktlab.report.data import strict

_FORMULA_STARTS = ("=", "+", "-", "@")
_PIPE_WIDTH = 10_000  # rich would otherwise fold a table for a terminal that is not there


def working(description: str) -> AbstractContextManager[object]:
    """A command shows each step at once."""
    return progress.working(description, delay=0)


def show(item: Certificate | str) -> None:
    if isinstance(sys.stdout, io.TextIOWrapper):
        sys.stdout.reconfigure(errors="backslashreplace")  # names may be in any script
    if sys.stdout.isatty() and not isinstance(item, str):
        Console().print(item)
    else:
        print(item)


def show_table(headings: Sequence[str], rows: Iterable[Sequence[str]]) -> None:
    table = Table(box=None, pad_edge=False)
    for heading in headings:
        table.add_column(heading, overflow="fold")
    for row in rows:
        table.add_row(*(Text(progress.visible(cell)) for cell in row))
    console = Console(width=None if sys.stdout.isatty() else _PIPE_WIDTH)
    with console.capture() as captured:
        console.print(table)
    show("\n".join(line.rstrip() for line in captured.get().splitlines()))


def show_json(data: Any) -> None:
    print(json.dumps(strict(data), indent=2, allow_nan=False))


def as_csv(headings: Sequence[str], rows: Iterable[Sequence[Any]]) -> str:
    text = io.StringIO()
    writer = csv.writer(text, quoting=csv.QUOTE_NONNUMERIC)
    writer.writerow(headings)
    writer.writerows(map(_as_text, row) for row in rows)
    return text.getvalue()


def _as_text(value: Any) -> Any:
    """A cell that no spreadsheet takes for a formula, as it would `=A1` or `-inf`."""
    if isinstance(value, str):
        text = progress.visible(value)
        return "'" * text.lstrip().startswith(_FORMULA_STARTS) + text
    return value if value is None or math.isfinite(value) else None


def write(path: str, text: str) -> None:
    try:
        Path(path).write_text(text, encoding="utf-8", errors="backslashreplace", newline="")
    except OSError as error:
        raise InputError(f"Cannot write {path}: {error.strerror}.") from None


def conclude(certificate: Certificate, options: Namespace) -> Exit:
    if getattr(options, "save", None):
        certificate.save(options.save)
    if options.report:
        write(options.report, certificate.to_html())
    show(certificate.to_json(full=True) if options.json else certificate)
    return exit_code(certificate.ok, certificate.is_open)
