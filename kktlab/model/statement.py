"""What a frontend hands over."""

from __future__ import annotations

from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

from kktlab.model.builder import Builder
from kktlab.model.claim import Claim
from kktlab.model.dual import Dual
from kktlab.model.form import Form
from kktlab.model.solution import Solution


@dataclass(frozen=True, eq=False)
class Statement:
    """A problem that can be assembled in either arithmetic, and what may help to solve it."""

    build: Callable[[Builder], Form]
    title: str = ""
    origin: Any = None  # the user's own expressions
    # A solver that uses the problem's structure, called with `time_limit` and the user's options.
    solver: Callable[..., Solution] | None = None
    # Guesses a dual point from a claim, where the problem's structure makes that cheap.
    guess: Callable[[Form, Claim], Dual | None] | None = None
    # Whether the data may differ from one use to the next, as cvxpy Parameters do.
    volatile: bool = False
    # The names of the parameters that have changed since the model's own answer was found.
    stale_parameters: Callable[[], list[str]] = list
    # Builds the problem as a maximum, where it comes from a format whose writers drop the sense.
    maximised: Callable[[Builder], Form] | None = None
    # Puts a solution that is in a modelling library's terms into the form's names. Given None, it
    # returns the model's own answer, which spares reading a large model twice.
    translate: Callable[[Any], Any] | None = None
