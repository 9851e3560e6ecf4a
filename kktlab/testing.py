"""For tests of other people's solvers."""

from __future__ import annotations

from typing import Any

from kktlab.api.calls import verify
from kktlab.api.certificate import Certificate

__all__ = ["assert_optimal"]


def assert_optimal(problem: Any, solution: Any = None, **options: Any) -> Certificate:
    """Raise `AssertionError`, with the report as its message, unless the answer is shown optimal.

    The arguments are those of `kktlab.verify`. An undecided answer fails, and so do wrong
    multipliers or a wrong value at an optimal point, and, with `prove=True`, a missing proof.
    """
    __tracebackhide__ = True  # pytest then points at the caller's line
    certificate = verify(problem, solution, **options)
    if not certificate:
        raise AssertionError(str(certificate))
    if options.get("prove") and not certificate.proved:
        raise AssertionError(f"A proof was asked for, and none was found.\n\n{certificate}")
    return certificate
