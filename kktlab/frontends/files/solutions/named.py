"""Numbers that a file lists by name, matched to a problem's variables and rows."""

from __future__ import annotations

from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass, field

import numpy as np

from kktlab.frontends.files.table import folded
from kktlab.frontends.files.text import File, quoted
from kktlab.model import Form, Solution, Variable
from kktlab.model.claim import read_status
from kktlab.model.numbers import Array


@dataclass(frozen=True)
class Listing:
    lines: list[int] = field(default_factory=list)
    names: list[str] = field(default_factory=list)
    words: list[str] = field(default_factory=list)

    def add(self, line: int, name: str, word: str) -> None:
        self.lines.append(line)
        self.names.append(name)
        self.words.append(word)

    def add_line(self, file: File, line: int, content: str, fields: int = 2) -> None:
        """A name, which may hold spaces, and then numbers, of which the first is kept."""
        words = content.rsplit(None, fields - 1)
        if len(words) != fields:
            raise file.error(line, f"expected a name and a number, but found {quoted(content)}")
        self.add(line, words[0], words[1])


@dataclass
class Output:
    """What a solver wrote. HiGHS, Gurobi and CPLEX agree on signs, whether they minimise or
    maximise: the objective's gradient is `A' duals + reduced_costs`."""

    solver: str
    status: str = "optimal"
    objective: Listing = field(default_factory=Listing)
    values: Listing = field(default_factory=Listing)
    reduced_costs: Listing = field(default_factory=Listing)
    duals: Listing = field(default_factory=Listing)
    omits_zeros: bool = False


def entry_names(form: Form) -> list[str]:
    return [name for variable in _visible(form) for name in entries_of(variable)]


def matched(file: File, output: Output, form: Form) -> Solution:
    if read_status(output.status) not in ("optimal", "unknown"):
        # Any numbers beside such a status are the last iterate's, not a ray.
        return Solution(status=read_status(output.status), solver=output.solver)
    if not (output.values.names or (output.omits_zeros and output.objective.names)):
        raise file.error(0, f"it holds no values to check; the status is {quoted(output.status)}")
    names, variables = entry_names(form), _visible(form)
    values = _in_order(file, output.values, names, "variable", output.omits_zeros)
    ends = np.cumsum([variable.layout.count for variable in variables])
    primal = {
        variable.name: variable.layout.value(part)
        for variable, part in zip(variables, np.split(values, ends[:-1]), strict=True)
    }
    constraints = {c.name: c for c in form.constraints if c.labels}
    dual, sign = {}, 1.0 if form.maximize else -1.0
    if output.duals.names and "rows" in constraints:
        labels = constraints["rows"].labels or ()
        dual["rows"] = sign * _in_order(file, output.duals, labels, "row", False)
    # Without the rows' multipliers, those of the bounds claim nothing that can be checked.
    if output.reduced_costs.names and constraints.keys() - dual.keys() == {"bounds"}:
        costs = _in_order(file, output.reduced_costs, names, "variable", output.omits_zeros)
        dual["bounds"] = sign * costs
    claimed = file.numbers(output.objective.lines, output.objective.words).tolist()
    return Solution(primal, dual, output.status, claimed[0] if claimed else None, output.solver)


def _visible(form: Form) -> list[Variable]:
    return [variable for variable in form.variables if not variable.hidden]


def entries_of(variable: Variable) -> Sequence[str]:
    shape = variable.layout.shapes[0]
    names = variable.labels or [
        f"{variable.name}{list(place) if place else ''}" for place in np.ndindex(shape)
    ]
    return [*names, *(f"imag({name})" for name in names if variable.layout.is_complex)]


def _in_order(
    file: File, listing: Listing, names: Sequence[str], kind: str, omits_zeros: bool
) -> Array:
    values = file.numbers(listing.lines, listing.words)
    index = {name: at for at, name in enumerate(names)}
    places = np.array([index.get(name, -1) for name in listing.names], dtype=np.intp)
    if (places < 0).any():
        uses = Counter(map(folded, names))
        loose = {folded(name): at for at, name in enumerate(names) if uses[folded(name)] == 1}
        for at in np.flatnonzero(places < 0):
            places[at] = loose.get(folded(listing.names[at]), -1)
            # Some solvers keep the extra N rows, whose multipliers are zero.
            if places[at] < 0 and (kind == "variable" or values[at]):
                message = f"the problem has no {kind} {quoted(listing.names[at])}"
                hint = f"Its first is {quoted(names[0])}; check that the two files belong together"
                raise file.error(listing.lines[at], f"{message}. {hint}")
    known = places >= 0
    counts = np.bincount(places[known], minlength=len(names))
    for at in np.flatnonzero(counts > 1)[:1]:
        line = listing.lines[np.flatnonzero(places == at)[1]]
        raise file.error(line, f"the {kind} {quoted(names[at])} is given twice. Keep one")
    for at in () if omits_zeros else np.flatnonzero(counts == 0)[:1]:
        message = f"the list ends without the {kind} {quoted(names[at])}. Give every one, zeros too"
        raise file.error(listing.lines[-1], message)
    return np.bincount(places[known], values[known], len(names)).astype(float)
