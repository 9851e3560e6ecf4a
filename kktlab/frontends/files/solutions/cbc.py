"""CBC's and CLP's solutions: a status, then lines of an index, a name, a value and a multiplier."""

from __future__ import annotations

import re
from itertools import pairwise

from kktlab.frontends.files.solutions.named import Output
from kktlab.frontends.files.text import File, records_of
from kktlab.model import Solution

HEADER = r"(optimal|(?:integer )?infeasible|unbounded|stopped|status)(.*)- objective value(.*)"


def read(file: File, text: str, output: Output) -> Solution:
    (line, first), *records = records_of(text)
    header = re.match(HEADER, first, re.I)
    assert header is not None  # it is how the format was told
    word, detail = header[1].lower().removeprefix("integer "), header[2].rstrip()
    output.status = word + detail if word in ("stopped", "status") else word
    output.omits_zeros = True
    output.objective.add(line, "objective", header[3].strip())
    entries = []
    for line, content in () if "no integer solution" in detail else records:
        words = content.removeprefix("**").split()  # the stars mark a violation
        if len(words) < 4:
            raise file.unexpected(line, "an index, a name and two numbers", content)
        index = file.whole_number(line, words[0], "an index")
        entries.append((line, index, " ".join(words[1:-2]), words[-2], words[-1]))
    # The rows, if they were asked for, come first and are counted apart.
    restarts = (at for at, (a, b) in enumerate(pairwise(entries), 1) if b[1] <= a[1])
    rows = set(output.rows) - set(output.columns)
    count = next(restarts, sum(name in rows for _, _, name, _, _ in entries))
    # With integers, CBC's multipliers are for bounds that its preprocessing has tightened.
    has_multipliers = not len(output.form.integers)
    for line, index, name, _, dual in entries[:count] if has_multipliers else ():
        output.duals.add(line, name, dual, index)
    for line, index, name, value, cost in entries[count:]:
        output.values.add(line, name, value, index)
        if has_multipliers:
            output.reduced_costs.add(line, name, cost, index)
    return output.solution()
