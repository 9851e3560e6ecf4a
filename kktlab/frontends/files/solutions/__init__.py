"""Solvers' solution files. Most end in ".sol", so the format is told by how the text begins."""

from __future__ import annotations

import re
from collections.abc import Callable
from typing import TYPE_CHECKING

from kktlab.frontends.files.solutions import cbc, cplex, csdp, gurobi, highs, plain, scip
from kktlab.frontends.files.solutions.named import Output
from kktlab.frontends.files.text import File
from kktlab.model import Solution

if TYPE_CHECKING:
    from kktlab.api.problem import Problem

_HEAD = 4096  # characters, which hold any title and the start of the solution
# Each pattern is for the start of a line. A title may come before it, unless it has \A.
SOLUTION_FORMATS: dict[str, tuple[str, Callable[[File, str, Output], Solution]]] = {
    r"\A\{": ("Gurobi", gurobi.read_json),
    r"\A<": ("CPLEX", cplex.read),
    r"\A[-+.0-9][-+.0-9ed \t]*+\s*+(\Z|([0-9]+[ \t]+){4}[-+.0-9])": ("CSDP", csdp.read),
    r"Model status\s*?$": ("HiGHS", highs.read_raw),
    r"Columns\s++Index\s": ("HiGHS", highs.read_pretty),
    r"#\s*+(Solution for model|Objective value)": ("Gurobi", gurobi.read_sol),
    cbc.HEADER: ("CBC", cbc.read),
    scip.HEADER: ("SCIP", scip.read),
}


def solution(file: File, problem: Problem) -> Solution:
    text, form, source = file.text(), problem.form, problem.statement.origin
    body = text.lstrip()
    for start, (solver, read) in SOLUTION_FORMATS.items():
        if found := re.search(r"^[^\S\n]*+" + start, body[:_HEAD], re.I | re.M):
            title = len(text) - len(body) + found.start()
            untitled = "\n" * text.count("\n", 0, title) + text[title:]
            return read(file, untitled, Output(file, solver, form, source))
    return plain.read(file, Output(file, "", form, source))
