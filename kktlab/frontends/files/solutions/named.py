"""What a solver wrote by name, as a solution of the problem."""

from __future__ import annotations

import math
from collections.abc import Sequence
from dataclasses import replace
from typing import Any

import numpy as np
from propcache import cached_property

from kktlab.frontends.files.solutions.listing import Listing, by_name, by_position, in_order
from kktlab.frontends.files.text import File, quoted
from kktlab.frontends.program import distinct_names, multipliers
from kktlab.frontends.quadratic_rows import cone_scales
from kktlab.model import Form, Solution, Variable
from kktlab.model.claim import read_status
from kktlab.model.numbers import Array

# Writers add columns of their own, so one of the two files may have them and the other not.
_FIXED = {"Constant": 1.0, "ONE_VAR_CONSTANT": 1.0, "__dummy": 0.0}  # by Gurobi, Pyomo and PuLP
_SLACK_PREFIXES = ("Rg", "MPS_Rg")  # Gurobi and CPLEX make a ranged row an equation with a slack
_EPIGRAPH = ("qmatrixvar", "quadobjvar")  # SCIP's bound on a quadratic objective
_HALVES = (("lo", "up"), ("_lhs", "_rhs"))  # HiGHS and SCIP write a ranged row as two in LP files
_BY_POSITION = "The two files do not share their names, so values are matched by position."


def entries_of(variable: Variable) -> Sequence[str]:
    shape = variable.layout.shapes[0]
    names = variable.labels or [
        f"{variable.name}{list(place) if place else ''}" for place in np.ndindex(shape)
    ]
    return [*names, *(f"imag({name})" for name in names if variable.layout.is_complex)]


def _visible(form: Form) -> list[Variable]:
    return [variable for variable in form.variables if not variable.hidden]


class Output:
    """What a solver wrote, for a reader to fill in. The solvers agree on signs, whether they
    minimise or maximise: the objective's gradient is `A' duals + reduced_costs`."""

    def __init__(self, file: File, solver: str, form: Form, source: Any) -> None:
        self.file, self.solver, self.form = file, solver, form
        self.source = source if isinstance(source, File) else None  # the problem's file
        self.status, self.omits_zeros = "optimal", False
        self.objective, self.values = Listing(), Listing()
        self.duals, self.reduced_costs = Listing(), Listing()
        self.rows = next((c.labels or () for c in form.constraints if c.name == "rows"), ())
        self.slacks = {p + row: at for p in _SLACK_PREFIXES for at, row in enumerate(self.rows)}
        self.notes: list[str] = []

    @cached_property
    def columns(self) -> list[str]:
        return [name for variable in _visible(self.form) for name in entries_of(variable)]

    def solution(self) -> Solution:
        status = read_status(self.status)
        if status not in ("optimal", "unknown"):
            # Any numbers beside such a status are the last iterate's, not a ray.
            return Solution(status=status, solver=self.solver)
        if not self.values.names and status == "unknown":
            return Solution(status=self.status, solver=self.solver)  # it stopped with no answer
        if not (self.values.names or (self.omits_zeros and self.objective.names)):
            message = f"it holds no values to check; the status is {quoted(self.status)}"
            raise self.file.error(0, message)
        values, variables = self._point(), _visible(self.form)
        parts = np.split(values, np.cumsum([each.layout.count for each in variables])[:-1])
        primal = {v.name: v.layout.value(part) for v, part in zip(variables, parts, strict=True)}
        dual = self._multipliers(values)
        claimed = self.file.numbers(self.objective.lines, self.objective.words).tolist()
        value, notes = claimed[0] if claimed else None, tuple(dict.fromkeys(self.notes))
        return Solution(primal, dual, self.status, value, self.solver, notes=notes)

    def _point(self) -> Array:
        values = self._by_column(self.values)
        missing = {at: self.columns[at] for at in np.flatnonzero(np.isnan(values)).tolist()}
        values[list(missing)] = [_FIXED.get(name, 0.0) for name in missing.values()]
        for name in () if self.omits_zeros else missing.values():
            if name not in _FIXED and name not in self.slacks:
                message = f"the list ends without the variable {quoted(name)}"
                raise self.file.error(
                    self.values.lines[-1], f"{message}. Give every one, zeros too"
                )
        if slacks := [at for at, name in missing.items() if name in self.slacks]:
            rows = [self.slacks[missing[at]] for at in slacks]
            point, step = np.zeros((2, self.form.width))
            point[: len(values)], step[slacks] = values, 1
            gap = self.form.upper[rows] - self.form.rows(self.form.evaluate(point))[rows]
            slope = self.form.rows.linear(step)[rows]
            values[slacks] = np.where(np.isfinite(gap) & (np.abs(slope) == 1), gap * slope, 0)
        return values

    def _multipliers(self, values: Array) -> dict[str, Array]:
        duals = reduced_costs = None
        if self.duals.names and self.rows:
            duals = self._by_row(self.duals) * cone_scales(self.form, values)
        # Without the rows' multipliers, those of the bounds claim nothing that can be checked.
        has_bounds = any(each.name == "bounds" and each.labels for each in self.form.constraints)
        if self.reduced_costs.names and has_bounds and (duals is not None or not self.rows):
            reduced_costs = self._by_column(self.reduced_costs)
            # They come from a solve with the integers fixed, and are not those of their bounds.
            reduced_costs[self.form.integers] = np.nan
        return multipliers(duals, reduced_costs, self.form.maximize)

    def _places(self, listing: Listing, names: Sequence[str]) -> Array:
        """By name, or by position if no name is the same."""
        places = by_name(listing, names)
        if (places < 0).all() and len(places):
            # An LP file has its columns in the order of their first use.
            is_lp = self.source is not None and self.source.suffix == ".lp"
            positions = self._positions(listing, names)
            found = by_position(positions, names, listing.is_nameless and not is_lp)
            if found is not None:
                self.notes.append(_BY_POSITION)
                return found
        return places

    def _positions(self, listing: Listing, names: Sequence[str]) -> Array:
        """A solver that lists every entry does so in its model's order. A table need not."""
        is_whole = len(listing.names) == len(names) and max(listing.positions, default=0) < 0
        return np.arange(len(names)) if is_whole and self.solver else np.array(listing.positions)

    def _by_column(self, listing: Listing) -> Array:
        places = self._places(listing, self.columns)
        if (places < 0).any():
            listing = listing.without({*_FIXED, *_EPIGRAPH, *self.slacks} - set(self.columns))
            places = self._places(listing, self.columns)
        return in_order(self.file, listing, places, self.columns, "variable")

    def _by_row(self, listing: Listing) -> Array:
        listing = replace(listing, names=distinct_names(listing.names))
        places, positions = self._places(listing, self.rows), self._positions(listing, self.rows)
        index = {name: at for at, name in enumerate(self.rows)} if (places < 0).any() else {}
        for at in np.flatnonzero(places < 0):
            name, position = listing.names[at], positions[at]
            (dual,) = self.file.numbers([listing.lines[at]], [listing.words[at]])
            is_upper = math.copysign(1, dual) == (1 if self.form.maximize else -1)
            # Each solver has its own name for a row that an LP file leaves without one.
            others = [name + ends[is_upper] for ends in _HALVES] + [f"R{position}"] * bool(dual)
            places[at] = next((index[other] for other in others if other in index), -1)
        return in_order(self.file, listing, places, self.rows, "row")
