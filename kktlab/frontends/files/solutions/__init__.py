"""Solvers' solution files. Most end in ".sol", so the format is told by how the text begins."""

from __future__ import annotations

import re
from collections.abc import Callable

from kktlab.frontends.files.solutions import cplex, csdp, gurobi, highs, plain
from kktlab.frontends.files.text import File
from kktlab.model import Solution
from kktlab.problem import Problem

_Reader = Callable[[File, str, Problem], Solution]
SOLUTION_FORMATS: dict[str, _Reader] = {
    r"Model status\s*\n": highs.read_raw,
    r"Columns\s*\n\s*Index\s": highs.read_pretty,
    r"(#(?!\s*Objective).*+\s*+){0,20}#\s*(Solution for model|Objective value)": gurobi.read_sol,
    r"\{": gurobi.read_json,
    r"<": cplex.read,
    r"[-+.0-9e \t]++\s*+(\Z|([0-9]+[ \t]+){4}[-+.0-9])": csdp.read,
}


def solution(file: File, problem: Problem) -> Solution:
    text = file.text()
    for start, read in SOLUTION_FORMATS.items():
        if re.match(r"\s*+" + start, text, re.I):
            return read(file, text, problem)
    return plain.read(file, problem)
