"""SCIP's solutions: perhaps a status, the objective, and the values that are not zero."""

from __future__ import annotations

import re

from kktlab.frontends.files.solutions.named import Output
from kktlab.frontends.files.text import File, records_of
from kktlab.model import Solution

_STATUS = r"solution status:.*+\s++"
# An objective with no values stands for the origin. Under other text it may be any solver's.
HEADER = (
    rf"(({_STATUS})?(no solution available|objective value:.*+\s*+.*\(obj:)"
    rf"|(\A|{_STATUS})objective value:.*+\s*+\Z)"
)
_COST = re.compile(r"\(obj:[^()]*\)$", re.I)


def read(file: File, text: str, output: Output) -> Solution:
    output.omits_zeros = True
    for line, content in records_of(text):
        label, _, said = (part.strip() for part in content.lower().partition(":"))
        if label == "solution status":
            output.status = said.removesuffix(" solution found")
        elif label == "objective value":
            output.objective.add(line, "objective", said)
        elif label == "no solution available":
            output.status = label if output.status == "optimal" else output.status
        else:
            output.values.add_line(file, line, _COST.sub("", content))
    return output.solution()
