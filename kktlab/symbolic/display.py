"""Derivations as text and as LaTeX: labelled formulas, one to a line."""

from __future__ import annotations

import re
from collections.abc import Iterator
from dataclasses import dataclass
from typing import Any

import sympy as sp
from sympy.printing.latex import LatexPrinter
from sympy.printing.str import StrPrinter

from kktlab.errors import UnsupportedError
from kktlab.report.wording import prose
from kktlab.symbolic.notation import Expr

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


class _Plainly:
    """Prints a function of each entry as `log(x)`, and a vector of ones as such."""

    _print: Any

    def _print_ElementwiseApplyFunction(self, expr: Expr) -> str:
        text = self._print(expr.expr)
        if (
            isinstance(expr.expr, sp.MatAdd | sp.MatMul)
            and expr.function.expr.args != expr.function.variables
        ):
            text = f"({text})"
        u = sp.Symbol("ENTRY")
        body = expr.function(u)
        shown = self._print(body).replace("ENTRY", text)
        return str(shown if isinstance(body, sp.Function) else f"[{shown}]")


class _Latex(_Plainly, LatexPrinter):  # type: ignore[misc]
    def _print_Symbol(self, expr: Expr, style: str = "plain") -> str:
        if expr.name.endswith("_star"):
            return f"{{{self._print(sp.Symbol(expr.name.removesuffix('_star')))}^*}}"
        return str(super()._print_Symbol(expr, style))

    def _print_OneMatrix(self, expr: Expr) -> str:
        return r"\mathbf{1}" + ("^{T}" if expr.rows == 1 != expr.cols else "")

    def _print_MatrixElement(self, expr: Expr) -> str:
        if isinstance(expr.parent, sp.MatrixSymbol) and expr.parent.cols == 1:
            return f"{{{self._print(expr.parent)}}}_{{{self._print(expr.i)}}}"
        return str(super()._print_MatrixElement(expr))


class _Text(_Plainly, StrPrinter):  # type: ignore[misc]
    def _print_Relational(self, expr: Expr) -> str:
        sign = "=" if isinstance(expr, sp.Eq) else expr.rel_op
        return f"{self._print(expr.lhs)} {sign} {self._print(expr.rhs)}"

    def _print_OneMatrix(self, expr: Expr) -> str:
        return "ones" + (".T" if expr.rows == 1 != expr.cols else "")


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
        printer, rows = _Text({"full_prec": False}), []
        for line in self._shown():
            formulas = ", ".join(map(printer.doprint, line.formulas))
            text = ": ".join(filter(None, (line.label, formulas)))
            rows.append(("" if line.is_heading else "  ") + prose(text))
        return "\n".join(rows)

    def latex(self) -> str:
        """An `aligned` environment, for mathematics mode."""
        printer, rows = _Latex(), []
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
