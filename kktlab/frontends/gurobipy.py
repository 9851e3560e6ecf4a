"""`gurobipy.Model`."""

from __future__ import annotations

from typing import Any

import numpy as np
from gurobipy import GRB, GurobiError, QConstr

from kktlab.frontends.families import Families
from kktlab.frontends.library import Answer, LibraryModel, limits, unsupported
from kktlab.frontends.program import Program
from kktlab.model.numbers import Array

_STATUSES = {getattr(GRB.Status, word): word.lower() for word in dir(GRB.Status) if word.isupper()}
_STATUSES[GRB.INF_OR_UNBD] = "infeasible_or_unbounded"
# By the attribute that counts them.
_UNSUPPORTED = {
    "NumSOS": "an SOS constraint",
    "NumPWLObjVars": "a piecewise-linear objective",
    "IsMultiObj": "several objectives",
    "NumScenarios": "several scenarios",
}


class GurobiModel(LibraryModel):
    """A ranged row is what Gurobi makes of it: an equation with a variable `Rg...` of its own."""

    library, how_to_solve = "gurobipy", "Call its optimize() after the last change"

    def __init__(self, model: Any) -> None:
        self.model = model
        model.update()  # Gurobi hides the user's latest changes until then, and cannot list them
        for general in model.getGenConstrs()[:1]:
            kind = "indicator" if general.GenConstrType == GRB.GENCONSTR_INDICATOR else "general"
            raise unsupported(f"the {kind} constraint {general.GenConstrName}")
        for attribute, what in _UNSUPPORTED.items():
            if model.getAttr(attribute):
                raise unsupported(what)
        if hasattr(model, "getNLObj"):  # from Gurobi 14 on
            for nonlinear in model.getNLConstrs()[:1]:
                raise unsupported(f"the nonlinear constraint {nonlinear.NLCName}")
            if model.getNLObj() is not None:
                raise unsupported("a nonlinear objective")
        self.variables = model.getVars()
        self.linear, self.quadratic = model.getConstrs(), model.getQConstrs()
        columns, kinds = self._of_columns("VarName"), np.array(self._of_columns("VType"), dtype=str)
        for at in np.flatnonzero(np.isin(kinds, (GRB.SEMICONT, GRB.SEMIINT)))[:1]:
            raise unsupported(f"the semi-continuous variable {columns[at]}")
        lower, upper = np.array(self._of_columns("LB")), np.array(self._of_columns("UB"))
        senses = self._of_rows("Sense", "QCSense")
        row_lower, row_upper = limits(senses, self._of_rows("RHS", "QCRHS"))
        A, row_products = self._row_terms()
        Q = model.getQ().tocoo() if model.NumQNZs else None
        rows = self._of_rows("ConstrName", "QCName")
        program = Program(
            columns=[name or f"C{at}" for at, name in enumerate(columns)],
            cost=np.array(self._of_columns("Obj")),
            lower=np.where(kinds == GRB.BINARY, np.maximum(lower, 0), lower),
            upper=np.where(kinds == GRB.BINARY, np.minimum(upper, 1), upper),
            rows=[name or f"R{at}" for at, name in enumerate(rows)],
            A=A,
            row_lower=row_lower,
            row_upper=row_upper,
            constant=model.ObjCon,
            maximize=model.ModelSense == GRB.MAXIMIZE,
            integer=kinds != GRB.CONTINUOUS,
            products=Program.products if Q is None else (Q.row, Q.col, Q.data),
            row_products=row_products,
        )
        super().__init__(program, model.ModelName)

    @staticmethod
    def is_solved(model: Any) -> bool:
        model.update()
        return bool(model.Status != GRB.LOADED)

    def answer(self) -> Answer:
        model, status = self.model, _STATUSES[self.model.Status]
        if not model.SolCount:
            return Answer(status, solver="Gurobi")
        try:
            duals = self._of_rows("Pi", "QCPi"), self._of_columns("RC")
        except GurobiError as error:  # with integers, or quadratic rows without QCPDual=1
            if error.errno != GRB.Error.DATA_NOT_AVAILABLE:
                raise
            return Answer(status, self._of_columns("X"), value=model.ObjVal, solver="Gurobi")
        return Answer(status, self._of_columns("X"), *duals, model.ObjVal, "Gurobi")

    def name(self, key: Any, entries: Families) -> str:
        if isinstance(key, QConstr):
            places = {each: at for at, each in enumerate(self.quadratic, start=len(self.linear))}
            return entries.name_at(places.get(key), key)
        return entries.name_at(getattr(key, "index", None), key)

    def _of_columns(self, attribute: str) -> list[Any]:
        return list(self.model.getAttr(attribute, self.variables))

    def _of_rows(self, linear: str, quadratic: str) -> list[Any]:
        get = self.model.getAttr
        return [*get(linear, self.linear), *get(quadratic, self.quadratic)]

    def _row_terms(self) -> tuple[Any, Any]:
        """The linear entries, and the products."""
        linear: list[tuple[Array, ...]] = [(np.zeros(0, int), np.zeros(0, int), np.zeros(0))]
        products = []
        if self.linear and self.variables:
            A = self.model.getA().tocoo()
            linear.append((A.row, A.col, A.data))
        for row, constraint in enumerate(self.quadratic, start=len(self.linear)):
            Q, c = (part.tocoo() for part in self.model.getQCMatrices(constraint))
            linear.append((np.full(c.nnz, row), c.row, c.data))
            products.append((np.full(Q.nnz, row), Q.row, Q.col, Q.data))
        A, r = (tuple(map(np.concatenate, zip(*each, strict=True))) for each in (linear, products))
        return A, r or Program.row_products


statement, solution, is_solved = GurobiModel.frontend()
