"""Derivations as text and as LaTeX: labelled formulas, one to a line."""

from __future__ import annotations

import re
from collections.abc import Iterator
from dataclasses import dataclass
from typing import Any

from kktlab.errors import UnsupportedError
from kktlab.report.wording import prose
from kktlab.symbolic.notation import Expr
from kktlab.symbolic.printing import Latex, Text

# These are written in mathematics mode, the one way that LaTeX, MathJax and KaTeX all agree on.
_ESCAPES = {"\\": r"\backslash{}", "^": r"\wedge{}", "~": r"\sim{}", "<": r"\lt{}", ">": r"\gt{}"}
_SPECIAL = re.compile(r"([\\^~<>_%&#${}])")


@dataclass(frozen=True)
class Line:
    label: str
    formula: Expr | None = None  # or a list of them
    is_heading: bool = False


Lines = Iterator[Line]


def latex_text(text: str, command: str = "text") -> str:
    pieces = _SPECIAL.split(prose(text))
    return "".join(
        _ESCAPES.get(piece, f"\\{piece}") if number % 2 else f"\\{command}{{{piece}}}"
        for number, piece in enumerate(pieces)
        if piece
    )


class Displayed:
    def _lines(self) -> Lines:
        raise NotImplementedError

    def _printed(self, printer: Any, separator: str) -> Iterator[tuple[Line, str, str]]:
        """Each line with its label and formulas. A part that cannot be derived gives the reason."""
        try:
            for line in self._lines():
                listed = line.formula if isinstance(line.formula, list) else [line.formula]
                text = separator.join(printer.doprint(f) for f in listed if f is not None)
                yield line, line.label + ": " * bool(line.label and text), text
        except UnsupportedError as error:
            yield Line(""), str(error), ""

    def __repr__(self) -> str:
        return "\n".join(
            ("" if line.is_heading else "  ") + prose(label + text)
            for line, label, text in self._printed(Text({"full_prec": False}), ", ")
        )

    def latex(self) -> str:
        """An `aligned` environment, for mathematics mode."""
        rows = []
        for line, label, text in self._printed(Latex(), r",\quad "):
            indent, font = ("&", "textbf") if line.is_heading else (r"&\quad ", "text")
            rows.append(f"{indent}{latex_text(label, font)} {text}")
        return "\\begin{aligned}\n" + " \\\\\n".join(rows) + "\n\\end{aligned}"

    def _repr_latex_(self) -> str:
        return f"$${self.latex()}$$"

    def _latex(self, printer: Any) -> str:
        return self.latex()
