"""sympy's printers, with a textbook's spelling of a few things."""

from __future__ import annotations

import re
from typing import Any

import sympy as sp
from sympy.printing.latex import LatexPrinter
from sympy.printing.str import StrPrinter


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
