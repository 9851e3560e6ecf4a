"""Pyomo's `ConcreteModel`."""

from __future__ import annotations

from collections.abc import Mapping
from dataclasses import replace
from typing import Any

from pyomo.common.gc_manager import PauseGC
from pyomo.core import Constraint, Suffix, Var
from pyomo.core.base.component_namer import index_repr

from kktlab.errors import InputError
from kktlab.frontends import is_from
from kktlab.frontends.families import Families
from kktlab.frontends.library import Answer, LibraryModel
from kktlab.frontends.pyomo.reading import Reading, names_of

# The termination conditions of Pyomo's three solver interfaces, where a word means something else.
_STATUSES = {
    "convergenceCriteriaSatisfied": "optimal",
    "globallyOptimal": "optimal",
    "locallyOptimal": "optimal",
    "provenInfeasible": "infeasible",
    "locallyInfeasible": "infeasible",
    "infeasibleOrUnbounded": "infeasible_or_unbounded",
}


class PyomoModel(LibraryModel):
    library = "Pyomo"
    how_to_solve = (
        "Solve it first. To check a status such as infeasible, which Pyomo keeps in the results "
        "of solve(), call kktlab.verify(model, results)"
    )

    def __init__(self, model: Any) -> None:
        self.model = model
        with PauseGC():  # which would otherwise go through the whole model many times
            reading = Reading(model)
            self.variables, self.constraints = reading.variables, reading.constraints
            super().__init__(reading.program(), "" if model.name == "unknown" else model.name)

    @staticmethod
    def is_solved(model: Any) -> bool:
        return any(v.value is not None and not v.fixed for v in model.component_data_objects(Var))

    def answer(self) -> Answer:
        """Pyomo's interfaces bring every solver's duals to one convention, that of `Answer`."""
        duals = self._imported("dual", self.constraints)
        values = [variable.value for variable in self.variables]
        return Answer("optimal", values, duals, self._imported("rc", self.variables))

    def solution(self, given: Any = None) -> Any:
        """`given` may be the results of a solve, which hold its status."""
        holder = given.solver if is_from("pyomo", given) and hasattr(given, "solver") else given
        condition = getattr(holder, "termination_condition", None)
        if condition is None:
            return super().solution(given)
        word = getattr(condition, "name", str(condition))
        status = _STATUSES.get(word, word)
        if status == "optimal" and len(getattr(given, "solution", ())):
            raise InputError(
                "The results hold a solution that is not in the model. "
                "Call model.solutions.load_from(results) first."
            )
        answer = self.answer() if self.is_solved(self.model) else Answer(status)
        return self.claimed(replace(answer, status=status))

    def subscript(self, index: Any) -> str:
        return "" if index is None else str(index_repr(index))

    def left_out(self, entries: Families) -> Mapping[str, float | None]:
        """Variables that are fixed or unused, and constraints that are deactivated."""
        is_columns = entries is self.columns
        kept = set(map(id, self.variables if is_columns else self.constraints))
        parts = self.model.component_data_objects(Var if is_columns else Constraint)
        others = [part for part in parts if id(part) not in kept]
        values = [part.value if is_columns and part.fixed else None for part in others]
        return dict(zip(names_of(others), values, strict=True))

    def _imported(self, name: str, parts: list[Any]) -> list[float | None] | None:
        suffix = self.model.component(name)
        if not (isinstance(suffix, Suffix) and suffix.import_enabled()):
            return None
        by_identity = {id(part): value for part, value in suffix.items()}
        return [by_identity.get(id(part)) for part in parts]


statement, solution, is_solved = PyomoModel.frontend()
