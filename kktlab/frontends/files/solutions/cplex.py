"""CPLEX's XML solution files."""

from __future__ import annotations

import math
from dataclasses import replace
from functools import partial
from xml.parsers import expat

import numpy as np

from kktlab.frontends.files.solutions.named import Output
from kktlab.frontends.files.text import File
from kktlab.model import Form, Solution

_STATUSES = {"1": "optimal", "2": "unbounded", "3": "infeasible", "4": "infeasible_or_unbounded"}
_STATUSES |= {"101": "optimal", "102": "optimal", "103": "infeasible", "118": "unbounded"}  # MIP
_NONZEROS_ONLY = "3"  # a value of writeLevel
_DEFAULT_NAMES = {"variable": "x", "constraint": "c"}  # followed by the index, from 1
_SAME_VALUE = 1e-6  # this only decides what the file is taken to claim; the claim is then checked
_NEGATED = (
    "CPLEX maximised, but wrote the problem's file as the minimum of the negated objective. "
    "The solution's value and multipliers are converted to that minimum."
)


def read(file: File, text: str, output: Output) -> Solution:
    output.status, parser = "", expat.ParserCreate()
    document = text.lstrip()  # XML allows nothing before its declaration
    skipped = len(text) - len(document)  # line ends, all of them
    # Attributes that hold numbers, by element.
    lists = {
        "header": {"objectiveValue": output.objective},
        "variable": {"value": output.values, "reducedCost": output.reduced_costs},
        "constraint": {"dual": output.duals},
    }

    def start(element: str, attributes: dict[str, str]) -> None:
        line = skipped + parser.CurrentLineNumber
        if element == "header":
            if output.status:
                raise file.error(line, "a second solution begins here. Give one in each file")
            described = attributes.get("solutionStatusString") or "unknown"
            output.status = _STATUSES.get(attributes.get("solutionStatusValue", ""), described)
            output.omits_zeros = attributes.get("writeLevel") == _NONZEROS_ONLY
        index = file.whole_number(line, attributes.get("index", "-1"), "an index", -1)
        name = attributes.get("name", f"{_DEFAULT_NAMES.get(element)}{index + 1}")
        for key, listing in lists.get(element, {}).items():
            if key in attributes:
                listing.add(line, name, attributes[key].strip(), index)
                listing.is_nameless |= "name" not in attributes

    def refuse_doctype(*_: object) -> None:
        # Entities are declared there, and can expand without limit or name other files.
        raise file.error(skipped + parser.CurrentLineNumber, "CPLEX writes no DOCTYPE. Remove it")

    parser.StartElementHandler, parser.StartDoctypeDeclHandler = start, refuse_doctype
    try:
        parser.Parse(document, True)
    except expat.ExpatError as error:
        reason = expat.ErrorString(error.code)
        raise file.error(skipped + error.lineno, f"this is not valid XML ({reason})") from None
    if not output.status:
        raise file.error(0, "this XML has no header element, so it is not a CPLEX solution")
    solution = output.solution()
    with np.errstate(all="ignore"):
        return _as_minimum(solution, output.form) or solution


def _as_minimum(solution: Solution, form: Form) -> Solution | None:
    """The answer to `max f`, if it is one, as the answer to the `min -f` of CPLEX's MPS files."""
    if form.maximize or solution.value is None or [*solution.primal] != ["x"]:
        return None
    point, rows = np.zeros(form.width), np.zeros(form.rows.size)
    point[: np.size(solution.primal["x"])] = np.ravel(solution.primal["x"])
    for constraint in form.constraints:
        rows[constraint.span] = np.ma.filled(solution.dual.get(constraint.name, 0.0), 0.0)
    # With the right signs this is minus the gradient, so the objective falls along it.
    step = form.rows.adjoint(rows, np.zeros(form.width))
    behind, here, ahead = (form.objective(form.evaluate(point + k * step))[0] for k in (-1, 0, 1))

    # CPLEX leaves the constant term as it was.
    value = float(2 * form.objective.const[0] - solution.value)
    fits = partial(math.isclose, here, rel_tol=_SAME_VALUE, abs_tol=_SAME_VALUE)
    is_nearer = abs(value - here) < abs(solution.value - here)
    is_negated = ahead > behind if step.any() else is_nearer
    if not fits(value) or (fits(solution.value) and not is_negated):
        return None
    dual = {name: -values for name, values in solution.dual.items()}
    return replace(solution, dual=dual, value=value, notes=(*solution.notes, _NEGATED))
