"""`linopy.Model`, in the user's units whatever scaling linopy applies for its solvers."""

from __future__ import annotations

from itertools import compress, product
from typing import Any

import numpy as np
from linopy.common import format_coord
from scipy import sparse

from kktlab.errors import InputError
from kktlab.frontends import is_from
from kktlab.frontends.families import Families, Shape
from kktlab.frontends.library import Answer, LibraryModel, limits, unsupported
from kktlab.frontends.program import Program
from kktlab.model.numbers import Array

MASKED = -1  # linopy's label for an entry that does not exist


class LinopyModel(LibraryModel):
    library, how_to_solve = "linopy", "Call its solve()"

    def __init__(self, model: Any) -> None:
        self.model = model
        for kind, names in (
            ("SOS constraint on", model.variables.sos),
            ("semi-continuous variable", model.semi_continuous),
            ("indicator constraint", model.indicator_constraints),
        ):
            for name in names:
                raise unsupported(f"the {kind} {name}")
        index, constraints = model.variables.label_index, list(model.constraints.data.values())
        variables = list(model.variables.data.values())
        if not variables:
            raise InputError("The model has no variables.")
        blocks = [each.to_matrix_with_rhs(index) for each in constraints]
        # Each family, and which entries of its array exist.
        self.variables = [(each, each.labels.values.ravel() != MASKED) for each in variables]
        self.constraints = [
            (each, np.isin(each.labels.values.ravel(), block[1]))
            for each, block in zip(constraints, blocks, strict=True)
        ]
        n = len(index.vlabels)
        A = sparse.vstack([sparse.csr_array((0, n)), *(block[0] for block in blocks)]).tocoo()
        row_lower, row_upper = limits(
            *(np.concatenate([block[part] for block in blocks] or [[]]) for part in (3, 2))
        )
        labels, coefficients = model.objective.linear_terms()
        is_integer = [each.attrs["binary"] or each.attrs["integer"] for each in variables]
        program = Program(
            columns=_names(self.variables),
            cost=np.bincount(index.label_to_pos[labels], coefficients, n),
            lower=_gathered(self.variables, "lower"),
            upper=_gathered(self.variables, "upper"),
            rows=_names(self.constraints),
            A=(A.row, A.col, A.data),
            row_lower=row_lower,
            row_upper=row_upper,
            maximize=model.sense == "max",
            integer=np.repeat(is_integer, [exists.sum() for _, exists in self.variables]),
            products=_products(model.objective, index.label_to_pos),
        )
        self.column_shapes, self.row_shapes = _shapes(self.variables), _shapes(self.constraints)
        super().__init__(program)

    @staticmethod
    def is_solved(model: Any) -> bool:
        return bool(model.status != "initialized")

    def answer(self) -> Answer:
        model = self.model
        status, solver = model.termination_condition, model.solver_name or ""
        if model.status != "ok":
            return Answer(status, solver=solver)
        values, duals = _gathered(self.variables, "solution"), _gathered(self.constraints, "dual")
        return Answer(status, values, duals, None, model.objective.value, solver)

    def subscript(self, index: Any) -> str:
        return str(format_coord(index if isinstance(index, tuple) else [index]))

    def labelled(self, key: str, value: Any, entries: Families) -> Any:
        """A DataArray is read by its coordinates. It has NaN where an entry does not exist."""
        owners = self.model.variables if entries is self.columns else self.model.constraints
        if not (is_from("xarray", value) and value.ndim and key in owners.data):
            return super().labelled(key, value, entries)
        dims = owners[key].labels.dims
        if set(dims) != set(value.dims):
            raise InputError(f"The values of {key} have the dimensions {value.dims}, not {dims}.")
        flat = value.transpose(*dims).values.ravel()
        labels = _labels(key, value.transpose(*dims), ~np.isnan(flat))
        return dict(zip(labels, flat[~np.isnan(flat)], strict=True))


def _gathered(families: list[tuple[Any, Array]], attribute: str) -> Array:
    """NaN for a family without it, as one that was added after the solve is."""
    parts = [np.zeros(0)]
    for each, exists in families:
        try:
            parts.append(getattr(each, attribute).values.ravel()[exists])
        except (AttributeError, KeyError):
            parts.append(np.full(exists.sum(), np.nan))
    return np.concatenate(parts)


def _names(families: list[tuple[Any, Array]]) -> list[str]:
    return [name for each, exists in families for name in _labels(each.name, each.labels, exists)]


def _labels(name: Any, array: Any, exists: Array) -> list[str]:
    """As linopy prints them: `power[north, 3]`."""
    axes = [[format_coord([each])[1:-1] for each in array.get_index(dim)] for dim in array.dims]
    places = compress(product(*axes), exists.tolist())
    return [f"{name}[{', '.join(place)}]" if place else str(name) for place in places]


def _shapes(families: list[tuple[Any, Array]]) -> dict[str, Shape]:
    return {each.name: each.labels.shape for each, exists in families if exists.all()}


def _products(objective: Any, position: Array) -> tuple[Array, ...]:
    if not objective.is_quadratic:
        return Program.products
    coefficients = objective.coeffs
    i, j = objective.vars.transpose(..., *coefficients.dims).values.reshape(2, -1)
    kept = (i != MASKED) & (j != MASKED)
    return position[i[kept]], position[j[kept]], coefficients.values.ravel()[kept]


statement, solution, is_solved = LinopyModel.frontend()
