"""The claimed point's objective and violations, in exact arithmetic."""

from __future__ import annotations

from contextlib import suppress
from typing import Any

import numpy as np

from kktlab.certify.exact.bounds import ExactProblem
from kktlab.certify.exact.enclosure import Enclosure
from kktlab.certify.exact.rationals import approximate
from kktlab.errors import NotProved
from kktlab.model.numbers import Array, rational


class ExactClaim:
    """`objective` has its least and its greatest value, and `violations` those of each row. Where
    a function cannot be evaluated, as at a pole, all that depends on functions is left open."""

    def __init__(self, problem: ExactProblem, point: Array) -> None:
        form = problem.form
        self.objective: tuple[Any, Any] | None = None
        z, is_open = Enclosure(rational(np.where(form.computed, 0, point))), form.computed
        with suppress(NotProved, OverflowError):
            z, is_open = problem.evaluate(z.low, project=True), np.zeros(form.width, dtype=bool)
            value = problem.objective(z)
            self.objective = value.low[0], value.high[0]
        rows, is_open = problem.rows(z), problem.rounded.rows.touches(is_open)
        least = _beyond(problem, rows.high, rows.low)
        most = least if rows.low is rows.high else _beyond(problem, rows.low, rows.high)
        self.violations = np.where(is_open, -np.inf, least), np.where(is_open, np.inf, most)


def _beyond(problem: ExactProblem, low: Array, high: Array) -> Array:
    """`max(high - upper, lower - low)`, rounded only once it is formed."""
    beyond = np.full(len(low), -np.inf)
    above, below = problem.has_upper, problem.has_lower
    beyond[above] = approximate(high[above] - problem.upper[above])
    beyond[below] = np.maximum(beyond[below], approximate(problem.lower[below] - low[below]))
    return beyond
