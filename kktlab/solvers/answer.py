"""What a solver adapter returns."""

from __future__ import annotations

from dataclasses import dataclass

from kktlab.model import Dual
from kktlab.model.numbers import Array


@dataclass(frozen=True, eq=False)
class Answer:
    """A solver's claim about a form, in the form's signs.

    Under "infeasible" `dual` is a Farkas ray, and under "unbounded" `point` is a direction,
    where the solver gives one. Any status but those two and "optimal" means that it gave up.
    """

    status: str
    point: Array | None = None  # over z; the computed entries are ignored
    dual: Dual | None = None
    inaccurate: bool = False  # the solver met only its own looser tolerances
