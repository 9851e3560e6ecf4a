"""Gives an object that has a report every way of showing it."""

from __future__ import annotations

from collections.abc import Iterator
from dataclasses import dataclass
from typing import Any

from kktlab.explain.assessment import Residuals
from kktlab.report.document import Report
from kktlab.report.markdown import to_markdown
from kktlab.report.text import to_text
from kktlab.report.view import of_residuals


class Displayed:
    def _report(self) -> Report:
        raise NotImplementedError

    def __str__(self) -> str:
        return to_text(self._report())

    def to_markdown(self) -> str:
        """The report in GitHub's Markdown."""
        return to_markdown(self._report())

    def to_html(self) -> str:
        """The report as one page, with no script and nothing to fetch."""
        from kktlab.report.html import to_html

        return to_html(self._report())

    def _repr_html_(self) -> str:
        from kktlab.report.html import to_html

        return to_html(self._report(), inline=True)

    def _repr_pretty_(self, printer: Any, cycle: bool) -> None:
        printer.text(str(self))

    def __rich_console__(self, console: Any, options: Any) -> Iterator[Any]:
        from kktlab.report.terminal import to_rich

        yield to_rich(self._report())


@dataclass(frozen=True)
class DisplayedResiduals(Displayed, Residuals):
    """`Residuals` that print as a table."""

    def _report(self) -> Report:
        return of_residuals(self)
