"""`recheck`."""

from __future__ import annotations

from typing import Any

from kktlab.api.certificate import Certificate
from kktlab.api.problem import as_problem
from kktlab.storage.rechecking import assess_file


def recheck(path: Any, problem: Any = None) -> Certificate:
    """The certificate that the evidence in a saved file supports, found with no solver.

    Given the original `problem`, it first confirms that the file is about that problem.
    """
    original = None if problem is None else as_problem(problem).assemble
    return Certificate(**vars(assess_file(path, original)))
