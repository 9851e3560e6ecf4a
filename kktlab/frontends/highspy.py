"""`highspy.Highs`."""

from __future__ import annotations

from typing import Any

import numpy as np
from highspy import HessianFormat, HighsModelStatus, HighsVarType, MatrixFormat, ObjSense

from kktlab.frontends.families import Families
from kktlab.frontends.library import Answer, LibraryModel, row_entries, unsupported
from kktlab.frontends.program import Program
from kktlab.model.numbers import Array

_STATUSES = {HighsModelStatus.kUnboundedOrInfeasible: "infeasible_or_unbounded"}


class HighsModel(LibraryModel):
    library, how_to_solve = "highspy", "Call its run() after the last change"

    def __init__(self, model: Any) -> None:
        self.model, whole = model, model.getModel()
        lp = whole.lp_
        columns = _names(lp.col_names_, lp.num_col_, "c")
        if model.getNumLinearObjectives():
            raise unsupported("a list of objectives, from addLinearObjective")
        kinds = np.array([int(kind) for kind in lp.integrality_], dtype=int)
        semi = int(HighsVarType.kSemiContinuous), int(HighsVarType.kSemiInteger)
        for at in np.flatnonzero(np.isin(kinds, semi))[:1]:
            raise unsupported(f"the semi-continuous variable {columns[at]}")
        outer, inner, values = _entries(lp.a_matrix_)
        by_column = lp.a_matrix_.format_ == MatrixFormat.kColwise
        program = Program(
            columns=columns,
            cost=np.array(lp.col_cost_),
            lower=np.array(lp.col_lower_),
            upper=np.array(lp.col_upper_),
            rows=_names(lp.row_names_, lp.num_row_, "r"),
            A=(inner, outer, values) if by_column else (outer, inner, values),
            row_lower=np.array(lp.row_lower_),
            row_upper=np.array(lp.row_upper_),
            constant=lp.offset_,
            maximize=lp.sense_ == ObjSense.kMaximize,
            integer=kinds != int(HighsVarType.kContinuous) if len(kinds) else None,
            products=_products(whole.hessian_),
        )
        super().__init__(program, lp.model_name_)

    @staticmethod
    def is_solved(model: Any) -> bool:
        status = model.getModelStatus()
        return bool(status != HighsModelStatus.kNotset or model.getSolution().value_valid)

    def answer(self) -> Answer:
        model, status, found = self.model, self.model.getModelStatus(), self.model.getSolution()
        return Answer(
            _STATUSES.get(status) or model.modelStatusToString(status).lower(),
            found.col_value if found.value_valid else None,
            found.row_dual if found.dual_valid else None,
            found.col_dual,
            model.getObjectiveValue() if model.getInfo().valid else None,
            "HiGHS",
        )

    def name(self, key: Any, entries: Families) -> str:
        return entries.name_at(getattr(key, "index", key), key)


def _names(given: list[str], count: int, letter: str) -> list[str]:
    """Where there is none, the name that HiGHS writes to a file."""
    padded = given + [""] * (count - len(given))
    return [name or f"{letter}{at}" for at, name in enumerate(padded)]


def _entries(matrix: Any) -> tuple[Array, Array, Array]:
    counts = np.diff(matrix.start_)
    size = int(counts.sum())
    return row_entries(counts, matrix.index_[:size], matrix.value_[:size])


def _products(hessian: Any) -> tuple[Array, Array, Array]:
    """Of `x'Qx/2`. In a triangle of `Q`, an entry off the diagonal stands for two."""
    i, j, values = _entries(hessian)
    is_mirrored = (i != j) & (hessian.format_ == HessianFormat.kTriangular)
    return i, j, np.where(is_mirrored, values, values / 2)


statement, solution, is_solved = HighsModel.frontend()
