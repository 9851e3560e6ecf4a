"""OR-Tools' linear solver, `pywraplp.Solver`."""

from __future__ import annotations

from itertools import chain
from typing import Any

import numpy as np
from ortools.linear_solver import linear_solver_pb2 as messages

from kktlab.errors import InputError, UnsupportedError
from kktlab.frontends.families import Families
from kktlab.frontends.library import Answer, LibraryModel, row_entries, unsupported
from kktlab.frontends.program import Program


class OrToolsModel(LibraryModel):
    library, how_to_solve = "OR-Tools", "Call its Solve() after the last change"

    def __init__(self, model: Any) -> None:
        if not hasattr(model, "ExportModelToProto"):  # others of its solvers have the same name
            raise UnsupportedError("Of OR-Tools' solvers, kktlab reads only pywraplp.Solver.")
        self.model, stated = model, messages.MPModelProto()
        model.ExportModelToProto(stated)
        for general in stated.general_constraint[:1]:
            kind = str(general.WhichOneof("general_constraint")).replace("_", " ")
            raise unsupported(f"the {kind} {general.name}")
        columns, rows = list(stated.variable), list(stated.constraint)
        program = Program(
            columns=[column.name or f"V{at}" for at, column in enumerate(columns)],
            cost=np.array([column.objective_coefficient for column in columns]),
            lower=np.array([column.lower_bound for column in columns]),
            upper=np.array([column.upper_bound for column in columns]),
            rows=[row.name or f"C{at}" for at, row in enumerate(rows)],
            A=row_entries(
                [len(row.var_index) for row in rows],
                list(chain.from_iterable(row.var_index for row in rows)),
                list(chain.from_iterable(row.coefficient for row in rows)),
            ),
            row_lower=np.array([row.lower_bound for row in rows]),
            row_upper=np.array([row.upper_bound for row in rows]),
            constant=stated.objective_offset,
            maximize=stated.maximize,
            integer=np.array([column.is_integer for column in columns], dtype=bool),
        )
        super().__init__(program, stated.name)

    @staticmethod
    def is_solved(model: Any) -> bool:
        return bool(_response(model).status != messages.MPSOLVER_NOT_SOLVED)

    def answer(self) -> Answer:
        found = _response(self.model)
        status = messages.MPSolverResponseStatus.Name(found.status).removeprefix("MPSOLVER_")
        if not found.variable_value:
            return Answer(status.lower())
        # After a change OR-Tools keeps its status and gives zeros, but no longer any activities.
        if len(self.model.ComputeConstraintActivities()) != self.model.NumConstraints():
            raise InputError(f"The model has changed since it was solved. {self.how_to_solve}.")
        duals = list(found.dual_value) if found.reduced_cost else None
        values, reduced_costs = list(found.variable_value), list(found.reduced_cost)
        return Answer(status.lower(), values, duals, reduced_costs, found.objective_value)

    def name(self, key: Any, entries: Families) -> str:
        return entries.name_at(key.index() if hasattr(key, "lb") else None, key)


def _response(model: Any) -> Any:
    response = messages.MPSolutionResponse()
    model.FillSolutionResponseProto(response)
    return response


statement, solution, is_solved = OrToolsModel.frontend()
