"""What a solver wrote by name, as a solution of the problem."""

from __future__ import annotations

import math
from collections.abc import Sequence
from dataclasses import dataclass, field, replace

import numpy as np

from kktlab.api.problem import Problem
from kktlab.frontends.files.solutions.listing import Listing, by_name, by_position, in_order
from kktlab.frontends.files.text import File, distinct_names, quoted
from kktlab.frontends.program import multipliers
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


@dataclass
class Output:
    """What a solver wrote. The solvers agree on signs, whether they minimise or maximise: the
    objective's gradient is `A' duals + reduced_costs`."""

    solver: str
    status: str = "optimal"
    objective: Listing = field(default_factory=Listing)
    values: Listing = field(default_factory=Listing)
    reduced_costs: Listing = field(default_factory=Listing)
    duals: Listing = field(default_factory=Listing)
    omits_zeros: bool = False


def entry_names(form: Form) -> list[str]:
    return [name for variable in _visible(form) for name in entries_of(variable)]


def entries_of(variable: Variable) -> Sequence[str]:
    shape = variable.layout.shapes[0]
    names = variable.labels or [
        f"{variable.name}{list(place) if place else ''}" for place in np.ndindex(shape)
    ]
    return [*names, *(f"imag({name})" for name in names if variable.layout.is_complex)]


def row_names(form: Form) -> Sequence[str]:
    return next((each.labels or () for each in form.constraints if each.name == "rows"), ())


def matched(file: File, output: Output, problem: Problem) -> Solution:
    status = read_status(output.status)
    if status not in ("optimal", "unknown"):
        # Any numbers beside such a status are the last iterate's, not a ray.
        return Solution(status=status, solver=output.solver)
    if not output.values.names and status == "unknown":
        return Solution(status=output.status, solver=output.solver)  # it stopped with no answer
    if not (output.values.names or (output.omits_zeros and output.objective.names)):
        raise file.error(0, f"it holds no values to check; the status is {quoted(output.status)}")
    matching = _Matching(file, output, problem)
    values, variables = matching.values(), _visible(matching.form)
    ends = np.cumsum([variable.layout.count for variable in variables])
    primal = {
        variable.name: variable.layout.value(part)
        for variable, part in zip(variables, np.split(values, ends[:-1]), strict=True)
    }
    dual = matching.multipliers(values)
    claimed = file.numbers(output.objective.lines, output.objective.words).tolist()
    value, notes = claimed[0] if claimed else None, tuple(dict.fromkeys(matching.notes))
    return Solution(primal, dual, output.status, value, output.solver, notes=notes)


def _visible(form: Form) -> list[Variable]:
    return [variable for variable in form.variables if not variable.hidden]


class _Matching:
    def __init__(self, file: File, output: Output, problem: Problem) -> None:
        self.file, self.output, self.form = file, output, problem.form
        self.columns, self.rows = entry_names(self.form), row_names(self.form)
        self.slacks = {p + row: at for p in _SLACK_PREFIXES for at, row in enumerate(self.rows)}
        self.notes: list[str] = []
        source = problem.statement.origin
        # An LP file has its columns in the order of their first use.
        self.keeps_order = not (isinstance(source, File) and source.suffix == ".lp")

    def values(self) -> Array:
        values = self._by_column(self.output.values)
        missing = {at: self.columns[at] for at in np.flatnonzero(np.isnan(values)).tolist()}
        values[list(missing)] = [_FIXED.get(name, 0.0) for name in missing.values()]
        for name in () if self.output.omits_zeros else missing.values():
            if name not in _FIXED and name not in self.slacks:
                message = f"the list ends without the variable {quoted(name)}"
                line = self.output.values.lines[-1]
                raise self.file.error(line, f"{message}. Give every one, zeros too")
        if slacks := [at for at, name in missing.items() if name in self.slacks]:
            rows = [self.slacks[missing[at]] for at in slacks]
            point, step = np.zeros((2, self.form.width))
            point[: len(values)], step[slacks] = values, 1
            gap = self.form.upper[rows] - self.form.rows(self.form.evaluate(point))[rows]
            slope = self.form.rows.linear(step)[rows]
            values[slacks] = np.where(np.isfinite(gap) & (np.abs(slope) == 1), gap * slope, 0)
        return values

    def multipliers(self, values: Array) -> dict[str, Array]:
        output, duals, reduced_costs = self.output, None, None
        if output.duals.names and self.rows:
            duals = self._by_row(output.duals) * cone_scales(self.form, values)
        # Without the rows' multipliers, those of the bounds claim nothing that can be checked.
        has_bounds = any(each.name == "bounds" and each.labels for each in self.form.constraints)
        if output.reduced_costs.names and has_bounds and (duals is not None or not self.rows):
            reduced_costs = self._by_column(output.reduced_costs)
            # They come from a solve with the integers fixed, and are not those of their bounds.
            reduced_costs[self.form.integers] = np.nan
        return multipliers(duals, reduced_costs, self.form.maximize)

    def _places(self, listing: Listing, names: Sequence[str]) -> Array:
        """By name, or by position if no name is the same."""
        places = by_name(listing, names)
        if (places < 0).all() and len(places):
            found = by_position(listing, names, self.keeps_order)
            if found is not None:
                self.notes.append(_BY_POSITION)
                return found
        return places

    def _numbered(self, listing: Listing, names: Sequence[str]) -> Listing:
        """The order of a table, which has no solver, means nothing."""
        return listing.numbered(len(names)) if self.output.solver else listing

    def _by_column(self, listing: Listing) -> Array:
        places = self._places(self._numbered(listing, self.columns), self.columns)
        if (places < 0).any():
            listing = listing.without({*_FIXED, *_EPIGRAPH, *self.slacks} - set(self.columns))
            places = self._places(self._numbered(listing, self.columns), self.columns)
        return in_order(self.file, listing, places, self.columns, "variable")

    def _by_row(self, listing: Listing) -> Array:
        listing = self._numbered(replace(listing, names=distinct_names(listing.names)), self.rows)
        places = self._places(listing, self.rows)
        index = {name: at for at, name in enumerate(self.rows)} if (places < 0).any() else {}
        for at in np.flatnonzero(places < 0):
            name, position = listing.names[at], listing.positions[at]
            (dual,) = self.file.numbers([listing.lines[at]], [listing.words[at]])
            is_upper = math.copysign(1, dual) == (1 if self.form.maximize else -1)
            # Each solver has its own name for a row that an LP file leaves without one.
            others = [name + ends[is_upper] for ends in _HALVES] + [f"R{position}"] * bool(dual)
            places[at] = next((index[other] for other in others if other in index), -1)
        return in_order(self.file, listing, places, self.rows, "row")
