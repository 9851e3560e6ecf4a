"""Derivations as text and as LaTeX: labelled formulas, one to a line, in a textbook's spelling."""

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

# These are written in mathematics mode, the one way that LaTeX, MathJax and KaTeX all agree on.
_ESCAPES = {"\\": r"\backslash{}", "^": r"\wedge{}", "~": r"\sim{}", "<": r"\lt{}", ">": r"\gt{}"}
_SPECIAL = re.compile(r"([\\^~<>_%&#${}])")


class _Plainly:
    """Prints a function of each entry as `log(x)`."""

    _print: Any

    def _print_ElementwiseApplyFunction(self, expr: Any) -> str:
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


class Latex(_Plainly, LatexPrinter):  # type: ignore[misc]
    def _print_DiagMatrix(self, expr: Any) -> str:
        return rf"\operatorname{{diag}}\left({self._print(expr.args[0])}\right)"

    def _print_Symbol(self, expr: Any, style: str = "plain") -> str:
        if expr.name.endswith("_star"):
            return f"{{{self._print(sp.Symbol(expr.name.removesuffix('_star')))}^*}}"
        return str(super()._print_Symbol(expr, style))

    def _print_MatrixElement(self, expr: Any) -> str:
        if isinstance(expr.parent, sp.MatrixSymbol) and expr.parent.cols == 1:
            return f"{{{self._print(expr.parent)}}}_{{{self._print(expr.i)}}}"
        return str(super()._print_MatrixElement(expr))


class Text(_Plainly, StrPrinter):  # type: ignore[misc]
    def _print_DiagMatrix(self, expr: Any) -> str:
        return f"diag({self._print(expr.args[0])})"

    def _print_Relational(self, expr: Any) -> str:
        sign = "=" if isinstance(expr, sp.Eq) else expr.rel_op
        return f"{self._print(expr.lhs)} {sign} {self._print(expr.rhs)}"


def _is_row(ones: Any) -> bool:
    return bool(ones.rows == 1 != ones.cols)


def _with_dots(printer: Any, expr: Any, doprint: Any = LatexPrinter.doprint) -> str:
    return re.sub(r"(?<=\d) +(?=\\mathbf\{1\})", r" \\cdot ", doprint(printer, expr))


# sympy prints twice a vector of ones as `2*1`, and in LaTeX as `2 1`. Users print any part of a
# derivation with sympy's own printers, so those must learn this spelling too.
sp.OneMatrix._sympystr = lambda ones, printer: "ones" + ".T" * _is_row(ones)
sp.OneMatrix._latex = lambda ones, printer: r"\mathbf{1}" + "^{T}" * _is_row(ones)
LatexPrinter.doprint = _with_dots


@dataclass(frozen=True)
class Line:
    label: str
    formula: Any = None  # or a list of them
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
