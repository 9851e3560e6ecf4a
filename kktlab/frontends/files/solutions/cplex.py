"""CPLEX's XML solution files."""

from __future__ import annotations

from xml.parsers import expat

from kktlab.api.problem import Problem
from kktlab.frontends.files.solutions.named import Listing, Output, matched
from kktlab.frontends.files.text import File
from kktlab.model import Solution

_STATUSES = {"1": "optimal", "2": "unbounded", "3": "infeasible", "4": "infeasible_or_unbounded"}
_NONZEROS_ONLY = "3"  # a value of writeLevel


def read(file: File, text: str, problem: Problem) -> Solution:
    output, parser = Output("CPLEX", ""), expat.ParserCreate()
    document = text.lstrip()  # XML allows nothing before its declaration
    skipped = len(text) - len(document)  # line ends, all of them
    # Attributes that hold numbers, by element.
    lists: dict[str, dict[str, Listing]] = {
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
        for key, listing in lists.get(element, {}).items():
            if key in attributes:
                listing.add(line, attributes.get("name", ""), attributes[key].strip())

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
    return matched(file, output, problem.form)
