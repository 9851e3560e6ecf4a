"""A report as a page that needs nothing else, or as a fragment for a notebook."""

from __future__ import annotations

from functools import cache

import jinja2

from kktlab.report.document import MARKS, NUMBER, Report


@cache
def _templates() -> jinja2.Environment:
    return jinja2.Environment(
        loader=jinja2.PackageLoader("kktlab.report"),
        autoescape=True,
        undefined=jinja2.StrictUndefined,
        trim_blocks=True,
        lstrip_blocks=True,
    )


def to_html(report: Report, *, inline: bool = False) -> str:
    """All ASCII, so that the page survives being written in any encoding."""
    template = _templates().get_template("report.html" if inline else "page.html")
    appendix = None if inline else report.appendix()
    page = template.render(report=report, appendix=appendix, marks=MARKS, split=NUMBER.split)
    return page.encode("ascii", "xmlcharrefreplace").decode()
