"""`pulp.LpProblem`."""

from __future__ import annotations

from typing import Any

import numpy as np
import pulp

from kktlab.frontends.families import Families
from kktlab.frontends.library import Answer, LibraryModel, ends, limits, row_entries, unsupported
from kktlab.frontends.program import Program

_SENSES = {pulp.LpConstraintLE: "<", pulp.LpConstraintEQ: "=", pulp.LpConstraintGE: ">"}
# PuLP stores each solver's duals unchanged. It tells CBC and Gurobi to maximise, but gives HiGHS
# the negated objective to minimise. The duals of a solver that is not listed are not read.
_SIGNS_AT_A_MAXIMUM = {pulp.COIN_CMD: 1.0, pulp.GUROBI: 1.0, pulp.HiGHS: -1.0}


class PulpModel(LibraryModel):
    library, how_to_solve = "PuLP", "Call its solve()"

    def __init__(self, model: Any) -> None:
        self.model = model
        for kind, sets in (("SOS1", model.sos1), ("SOS2", model.sos2)):
            for name in sets:
                raise unsupported(f"the {kind} constraint {name}")
        # PuLP adds its dummy variable to an objective that has no other.
        self.variables = variables = [v for v in model.variables() if v is not model.dummyVar]
        # Only this private dict has the names that PuLP made up, as `_C1`, without a warning.
        named = model._constraints
        self.constraints = constraints = list(named.values())
        self.places = {id(x): at for part in (variables, constraints) for at, x in enumerate(part)}
        objective = pulp.LpAffineExpression(model.objective)
        terms = [[t for t in row.items() if t[0] is not model.dummyVar] for row in constraints]
        row_lower, row_upper = limits(
            [_SENSES[row.sense] for row in constraints], [-row.constant for row in constraints]
        )
        lower, upper = ends([(v.lowBound, v.upBound) for v in variables])
        signs = (s for kind, s in _SIGNS_AT_A_MAXIMUM.items() if isinstance(model.solver, kind))
        self.sign = next((sign if model.sense == pulp.LpMaximize else 1.0 for sign in signs), None)
        is_unread = self.sign is None and any(row.pi is not None for row in constraints)
        program = Program(
            columns=[v.name for v in variables],
            cost=np.array([objective.get(v, 0.0) for v in variables], dtype=float),
            lower=lower,
            upper=upper,
            rows=list(named),
            A=row_entries(
                list(map(len, terms)),
                [self.places[id(v)] for row in terms for v, _ in row],
                [coefficient for row in terms for _, coefficient in row],
            ),
            row_lower=row_lower,
            row_upper=row_upper,
            constant=float(objective.constant),
            maximize=model.sense == pulp.LpMaximize,
            integer=np.array([v.cat == pulp.LpInteger for v in variables], dtype=bool),
            notes=["The model's duals are not checked: their solver's signs are not known."]
            * is_unread,
        )
        super().__init__(program, "" if model.name == "NoName" else model.name)

    @staticmethod
    def is_solved(model: Any) -> bool:
        has_values = any(v.varValue is not None for v in model.variables())
        return has_values or model.status != pulp.LpStatusNotSolved

    def answer(self) -> Answer:
        model, duals, reduced_costs = self.model, None, None
        if self.sign is not None:
            duals = self.sign * np.array([row.pi for row in self.constraints], dtype=float)
            reduced_costs = self.sign * np.array([v.dj for v in self.variables], dtype=float)
        # PuLP's status is "Optimal" too where a solver stopped at a limit with a feasible point.
        is_feasible = model.sol_status == pulp.LpSolutionIntegerFeasible
        status = "feasible" if is_feasible else pulp.LpStatus[model.status].lower()
        values, solver = [v.varValue for v in self.variables], getattr(model.solver, "name", "")
        return Answer(status, values, duals, reduced_costs, solver=solver)

    def name(self, key: Any, entries: Families) -> str:
        return entries.name_at(self.places.get(id(key)), key)


statement, solution, is_solved = PulpModel.frontend()
