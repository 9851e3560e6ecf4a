"""What the steps of the exact search share."""

from __future__ import annotations

from functools import cached_property

import numpy as np

from kktlab.certify import Ledger
from kktlab.certify.primal import Point
from kktlab.evidence.context import Search
from kktlab.model import Claim, Form
from kktlab.numbers import Array
from kktlab.proof import ExactProblem, rounded_form
from kktlab.proving.polyhedron import LinearRows

AFFORDABLE = 0.2  # the share of the tolerance that a margin on one side may cost


class Context:
    """An exact problem, its copy in floats, and a point that gives both their scale."""

    def __init__(
        self, problem: ExactProblem, near: Array | None, tol: float, deadline: float
    ) -> None:
        self.problem, self.tol, self.deadline = problem, tol, deadline
        self.form = rounded_form(problem.form)
        self.search = self.searching(self.form)
        self.time_left = self.search.time_left
        self.point = Point(self.form, np.zeros(self.form.width) if near is None else near)

    def searching(self, form: Form) -> Search:
        return Search(Ledger(form, Claim("unknown"), self.tol), self.deadline)

    @cached_property
    def linear(self) -> LinearRows:
        return LinearRows.of(self.problem)

    @cached_property
    def sizes(self) -> Array:
        return self.search.sizes_at(self.point.z)

    @cached_property
    def levers(self) -> Array:
        levers = self.form.rows.terms(self.sizes)
        return np.where(levers > 0, levers, 1)

    @cached_property
    def scale(self) -> float:
        return self.search.objective_scale(self.point.z, self.sizes)
