"""CSDP's solution of an SDPA problem: `x`, then matrix 1, the slack, and matrix 2, the dual."""

from __future__ import annotations

import numpy as np

from kktlab.frontends.files import PROBLEM_FORMATS, sdpa
from kktlab.frontends.files.solutions.named import Output
from kktlab.frontends.files.text import File, records_of
from kktlab.model import Solution
from kktlab.model.numbers import Array, sum_by

# CSDP scales a ray so that its objective is 1, and accepts it at a residual of 1e-8. This only
# decides what the file is taken to claim; the claim is then checked.
_RAY_RESIDUAL = 1e-6


def read(file: File, text: str, output: Output) -> Solution:
    (line, vector), *records = records_of(text)
    if output.source is None or PROBLEM_FORMATS[output.source.suffix] is not sdpa.build:
        message = "numbers without names are read as CSDP's, which needs an SDPA problem"
        raise file.error(line, message)
    cost, orders, slack = sdpa.parse(output.source)
    words = vector.split()
    if len(words) != len(cost):
        raise file.error(line, f"there are {len(words)} values, for {len(cost)} variables")
    x = file.numbers([line] * len(words), words)
    if not records:
        return Solution({"x": x}, solver="CSDP")
    matrix, place, value = sdpa.block_entries(file, records, range(1, 3), orders)
    if 2 not in matrix:
        raise file.error(records[-1][0], "the file ends with no entry of matrix 2: it is cut short")
    Z, X = (sum_by(place[matrix == k], value[matrix == k], slack.size) for k in (1, 2))
    blocks = zip(orders, np.split(X, sdpa.block_starts(orders)[1:-1]), strict=True)
    dual = {
        sdpa.block_name(index): block.reshape(order, order) if order > 1 else block
        for index, (order, block) in enumerate(blocks)
    }
    # The file has no status, so a ray is known by its scaling and by the equations it satisfies.
    with np.errstate(all="ignore"):
        if _is_ray(-slack.const @ X, slack.adjoint(X, np.zeros(len(x))), cost):
            return Solution({}, dual, "infeasible", solver="CSDP")
        if _is_ray(-cost @ x, slack.linear(x) - Z, -slack.const):
            return Solution(status="infeasible_or_unbounded", solver="CSDP")
    return Solution({"x": x}, dual, solver="CSDP")


def _is_ray(objective: Array, image: Array, constant: Array) -> bool:
    """A ray's `image` is zero, where a point's is `constant`."""
    limit = min(_RAY_RESIDUAL, float(np.linalg.norm(image - constant)))
    return bool(abs(objective - 1) <= _RAY_RESIDUAL and np.linalg.norm(image) <= limit)
