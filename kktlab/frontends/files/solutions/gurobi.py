"""Gurobi's .sol and .json files."""

from __future__ import annotations

import json
import re
from typing import Any

from kktlab.frontends.files.solutions.named import Output
from kktlab.frontends.files.text import File, quoted, records_of
from kktlab.model import Solution

_OBJECTIVE = re.compile(r"#\s*Objective value\s*=\s*(.*)", re.I)
_STATUSES = {2: "optimal", 3: "infeasible", 4: "infeasible_or_unbounded", 5: "unbounded"}
_STATUSES |= {7: "iteration limit", 8: "node limit", 9: "time limit", 11: "interrupted"}


def read_sol(file: File, text: str, output: Output) -> Solution:
    for line, content in records_of(text):
        if objective := _OBJECTIVE.fullmatch(content):
            output.objective.add(line, "objective", objective[1])
        elif not content.startswith("#"):
            output.values.add_line(file, line, content)
    return output.solution()


def read_json(file: File, text: str, output: Output) -> Solution:
    try:
        # Numbers stay text, as Gurobi 9 writes them, and are then checked like any other file's.
        document = json.loads(text, parse_float=str, parse_int=str, parse_constant=str)
    except json.JSONDecodeError as error:
        raise file.error(error.lineno, f"this is not valid JSON ({error.msg})") from None
    except RecursionError:
        raise file.error(0, "this JSON is nested too deeply to be a solution") from None
    if "SolutionInfo" not in document:
        message = "this JSON has no SolutionInfo, so it is not Gurobi's"
        raise file.error(0, f"{message}. Give other answers as a table of names and values")
    info = document["SolutionInfo"]
    code = file.whole_number(0, _field(file, info, "Status").removesuffix(".0"), "a status code")
    output.status = _STATUSES.get(code, f"status {code}")
    if "ObjVal" in info:
        output.objective.add(0, "objective", _field(file, info, "ObjVal"))
    variables = _objects(file, document, "Vars")
    for variable in variables:
        name = _name(file, variable, "VarName", "VTag")
        output.values.add(0, name, _field(file, variable, "X"))
        if "RC" in variable:
            output.reduced_costs.add(0, name, _field(file, variable, "RC"))
    for key, dual, name, tag in (
        ("Constrs", "Pi", "ConstrName", "CTag"),
        ("QConstrs", "QCPi", "QCName", "QCTag"),
    ):
        for row in _objects(file, document, key):
            if dual in row:
                output.duals.add(0, _name(file, row, name, tag), _field(file, row, dual))
                output.duals.is_nameless |= name not in row
    is_tagged = any("VarName" not in variable for variable in variables)
    output.values.is_nameless = output.reduced_costs.is_nameless = is_tagged
    # By default Gurobi lists the nonzero values only. Tags or more detail change that.
    is_default = all(variable.keys() == {"VarName", "X"} for variable in variables)
    output.omits_zeros = is_default and not document.get("Constrs")
    return output.solution()


def _objects(file: File, document: dict[str, Any], key: str) -> list[dict[str, Any]]:
    listed = document.get(key, [])
    if not (isinstance(listed, list) and all(isinstance(entry, dict) for entry in listed)):
        raise file.error(0, f"{key} must be a list of objects, as Gurobi writes it")
    return listed


def _field(file: File, entry: Any, key: str) -> str:
    value = entry.get(key) if isinstance(entry, dict) else None
    if not isinstance(value, str):
        raise file.error(0, f"this is not a Gurobi solution: {quoted(str(entry))} has no {key}")
    return value


def _name(file: File, entry: dict[str, Any], key: str, tag: str) -> str:
    if key not in entry and isinstance(tags := entry.get(tag), list) and tags:
        return str(tags[0])
    return _field(file, entry, key)
