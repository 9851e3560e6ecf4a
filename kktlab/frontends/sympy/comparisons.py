"""Advice for `A*x <= b`, on which sympy raises a `TypeError` before kktlab is called.

Only the message can be changed from outside, and only on sympy's own class. Every comparison that
worked still does, and one that failed still raises a `TypeError`.
"""

from __future__ import annotations

from collections.abc import Callable
from functools import wraps
from typing import Any

import sympy

from kktlab.errors import InputError


class MatrixComparisonError(InputError, TypeError):
    """Matrix expressions were compared with an operator."""


def _with_advice(compare: Callable[[Any, Any], Any]) -> Callable[[Any, Any], Any]:
    @wraps(compare)
    def advised(matrix: Any, other: Any) -> Any:
        try:
            return compare(matrix, other)
        except TypeError as error:
            raise MatrixComparisonError(
                f"{error}. sympy cannot compare matrix expressions. In a kktlab.Problem, write "
                "A*x <= b as the difference A*x - b, which g holds <= 0 entry by entry, and "
                "x >= 0 as -x; or write sympy.Le(A*x, b, evaluate=False). sympy.Trace makes a "
                "1 x 1 product such as x.T*x a number that can be compared."
            ) from None

    return advised


for _name in ("__le__", "__ge__", "__lt__", "__gt__"):
    setattr(sympy.MatrixExpr, _name, _with_advice(getattr(sympy.MatrixExpr, _name)))
