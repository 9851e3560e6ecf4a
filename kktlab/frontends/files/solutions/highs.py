"""What HiGHS writes, in its raw, sparse and pretty styles."""

from __future__ import annotations

import re
from itertools import islice

from kktlab.frontends.files.solutions.listing import Listing
from kktlab.frontends.files.solutions.named import Output
from kktlab.frontends.files.text import File, is_number, quoted, records_of
from kktlab.model import Solution

_LIST = re.compile(r"#\s*(columns|rows)\s+(-?)([0-9]{1,9})(\s+sparse)?", re.I)
_BASIS_STATUSES = ("BS", "LB", "UB", "FX", "FR", "NB")
_TYPES = ("continuous", "integer")  # of columns, listed if any is an integer
# The bound from branching comes with no evidence, so it is left out.
_BRANCHING = ("objective_bound", "mip_rel_gap", "objective bound", "mip rel gap")


def _status(text: str) -> str:
    return text.strip().lower().removeprefix("primal ")


def read_raw(file: File, text: str, output: Output) -> Solution:
    records = records_of(text)
    last, rest = records[-1][0], iter(records[2:])
    output.status = _status(records[1][1]) if len(records) > 1 else ""
    lists = {"columns": output.values}
    for line, content in rest:
        words = content.lower().split()
        if words[:2] == ["#", "basis"]:
            break
        if words[:2] == ["#", "dual"]:
            lists = {"columns": output.reduced_costs, "rows": output.duals}
        elif words[0] == "objective" and len(words) == 2:
            output.objective.add(line, "objective", words[1])
        elif words[0] in _BRANCHING:
            continue
        elif header := _LIST.fullmatch(content):
            is_sparse = bool(header[2] or header[4])
            output.omits_zeros |= is_sparse
            listed = list(islice(rest, int(header[3])))
            if len(listed) < int(header[3]):
                raise file.error(last, f"the list on line {line} is cut short")
            listing = lists.get(header[1].lower(), Listing())
            for record in listed:
                listing.add_line(file, *record, indexed=is_sparse)
        elif words[:2] != ["#", "primal"] and words not in (["none"], ["feasible"], ["infeasible"]):
            raise file.error(line, f"HiGHS does not write {quoted(content)} here")
    return output.solution()


def read_pretty(file: File, text: str, output: Output) -> Solution:
    output.status, in_rows, has_types = "", False, False
    records = records_of(text)
    for line, content in records:
        label, _, said = content.lower().partition(":")
        words = content.split()
        if label == "model status":
            output.status = _status(said)
        elif label == "objective value":
            output.objective.add(line, "objective", said.strip())
        elif words[0].lower() in ("columns", "rows", "index"):
            in_rows |= words[0].lower() == "rows"
            has_types = words[-2:-1] == ["Type"]
        elif label not in _BRANCHING:
            # Index, status, lower, upper, primal, dual, type, name. What HiGHS lacks is blank.
            fields = words[2:] if words[1:2] and words[1].upper() in _BASIS_STATUSES else words[1:]
            if has_types and len(fields) > 2 and fields[-2].lower() in _TYPES:
                del fields[-2]
            if len(fields) == 3 and all(map(is_number, fields[:2])):
                continue  # HiGHS found no point, and prints only the limits and the name
            if len(fields) < 4:
                raise file.unexpected(line, "limits, a value and a name", content)
            name = " ".join(fields[4:] or fields[3:])
            if not in_rows:
                output.values.add(line, name, fields[2])
            if len(fields) > 4:
                (output.duals if in_rows else output.reduced_costs).add(line, name, fields[3])
    if not output.status:
        raise file.error(records[-1][0], "the file ends without the model status: it is cut short")
    return output.solution()
