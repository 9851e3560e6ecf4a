"""sympy's printers, with a textbook's spelling of a few things."""

from __future__ import annotations

import re
from typing import Any

import sympy as sp
from sympy.printing.latex import LatexPrinter
from sympy.printing.str import StrPrinter


class _Plainly:
    """Prints a function of each entry as `log(x)`, and a vector of ones as such."""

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
    def doprint(self, expr: Any) -> str:
        """With a dot in `2 . 1`, twice the vector of ones, which would read as 21."""
        return re.sub(r"(?<=\d) +(?=\\mathbf\{1\})", r" \\cdot ", super().doprint(expr))

    def _print_DiagMatrix(self, expr: Any) -> str:
        return rf"\operatorname{{diag}}\left({self._print(expr.args[0])}\right)"

    def _print_Symbol(self, expr: Any, style: str = "plain") -> str:
        if expr.name.endswith("_star"):
            return f"{{{self._print(sp.Symbol(expr.name.removesuffix('_star')))}^*}}"
        return str(super()._print_Symbol(expr, style))

    def _print_OneMatrix(self, expr: Any) -> str:
        return r"\mathbf{1}" + ("^{T}" if expr.rows == 1 != expr.cols else "")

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

    def _print_OneMatrix(self, expr: Any) -> str:
        return "ones" + (".T" if expr.rows == 1 != expr.cols else "")
