"""Problems written in sympy expressions."""

from __future__ import annotations

from functools import cache
from typing import Any

from kktlab import sympy_advice  # noqa: F401  # in case sympy was imported after kktlab
from kktlab.errors import UnsupportedError
from kktlab.frontends.sympy.assembly import Assembly
from kktlab.frontends.sympy.origin import Origin, normalise
from kktlab.model import Statement

__all__ = ["Origin", "from_expressions"]


def from_expressions(f: Any, g: dict[str, Any], h: dict[str, Any], maximize: bool) -> Statement:
    """Symbolic sizes and undefined functions are refused only when numbers are asked for."""
    origin = normalise(f, g, h, maximize)

    @cache
    def assembly() -> Assembly:
        try:
            return Assembly(origin)
        except RecursionError:
            raise UnsupportedError(
                "An expression is nested too deeply. Name a part of it with a new variable."
            ) from None

    return Statement(
        lambda builder: assembly().build(builder),
        origin=origin,
        volatile=bool(origin.symbolic_sizes) or origin.has_undefined_functions,
    )
