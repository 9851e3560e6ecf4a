"""What the steps of the exact search share."""

from __future__ import annotations

import numpy as np
from propcache import cached_property

from kktlab.certify.exact import ExactProblem
from kktlab.certify.floating.primal import Point
from kktlab.model import Form
from kktlab.model.numbers import Array
from kktlab.search.exact.polyhedron import LinearRows
from kktlab.search.floating.base_point import BasePoint
from kktlab.search.floating.context import Search

AFFORDABLE = 0.2  # the share of the tolerance that a margin on one side may cost


class Context(BasePoint):
    """An exact problem, its copy in floats, and a point that gives both their scale."""

    def __init__(
        self, problem: ExactProblem, near: Array | None, tol: float, deadline: float
    ) -> None:
        self.problem, self.tol, self.deadline = problem, tol, deadline
        form = problem.rounded
        point = Point(form, np.zeros(form.width) if near is None else near)
        super().__init__(self.searching(form), point)
        self.time_left = self.search.time_left

    def searching(self, form: Form) -> Search:
        return Search.unclaimed(form, self.tol, self.deadline)

    @cached_property
    def linear(self) -> LinearRows:
        return LinearRows.of(self.problem)
