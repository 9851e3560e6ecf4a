"""Solvers' solution files. Most end in ".sol", so the format is told by how the text begins."""

from __future__ import annotations

import re
from collections.abc import Callable
from typing import TYPE_CHECKING

from kktlab.frontends.files.solutions import cbc, cplex, csdp, gurobi, highs, plain, scip
from kktlab.frontends.files.text import File
from kktlab.model import Solution

if TYPE_CHECKING:
    from kktlab.api.problem import Problem

_Reader = Callable[[File, str, "Problem"], Solution]
_HEAD = 4096  # characters, which hold any title and the start of the solution
# Each pattern is for the start of a line. A title may come before it, unless it has \A.
SOLUTION_FORMATS: dict[str, _Reader] = {
    r"\A\{": gurobi.read_json,
    r"\A<": cplex.read,
    r"\A[-+.0-9][-+.0-9ed \t]*+\s*+(\Z|([0-9]+[ \t]+){4}[-+.0-9])": csdp.read,
    r"Model status\s*?$": highs.read_raw,
    r"Columns\s++Index\s": highs.read_pretty,
    r"#\s*+(Solution for model|Objective value)": gurobi.read_sol,
    cbc.HEADER: cbc.read,
    scip.HEADER: scip.read,
}


def solution(file: File, problem: Problem) -> Solution:
    text = file.text()
    body = text.lstrip()
    for start, read in SOLUTION_FORMATS.items():
        if found := re.search(r"^[^\S\n]*+" + start, body[:_HEAD], re.I | re.M):
            title = len(text) - len(body) + found.start()
            return read(file, "\n" * text.count("\n", 0, title) + text[title:], problem)
    return plain.read(file, problem)
