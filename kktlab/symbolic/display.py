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
    formula: Expr | list[Expr] | None = None
    is_heading: bool = False

    @property
    def formulas(self) -> list[Expr]:
        return (
            self.formula
            if isinstance(self.formula, list)
            else [self.formula] * (self.formula is not None)
        )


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

    def _shown(self) -> Lines:
        """Printing tells of a part that cannot be derived; asking for that part raises."""
        try:
            yield from self._lines()
        except UnsupportedError as error:
            yield Line(str(error))

    def __repr__(self) -> str:
        printer, rows = Text({"full_prec": False}), []
        for line in self._shown():
            formulas = ", ".join(map(printer.doprint, line.formulas))
            text = ": ".join(filter(None, (line.label, formulas)))
            rows.append(("" if line.is_heading else "  ") + prose(text))
        return "\n".join(rows)

    def latex(self) -> str:
        """An `aligned` environment, for mathematics mode."""
        printer, rows = Latex(), []
        for line in self._shown():
            formulas = r",\quad ".join(map(printer.doprint, line.formulas))
            label = line.label + ": " * bool(line.label and formulas)
            label = latex_text(label, "textbf" if line.is_heading else "text")
            rows.append(("&" if line.is_heading else r"&\quad ") + f"{label} {formulas}")
        return "\\begin{aligned}\n" + " \\\\\n".join(rows) + "\n\\end{aligned}"

    def _repr_latex_(self) -> str:
        return f"$${self.latex()}$$"

    def _latex(self, printer: Any) -> str:
        return self.latex()
