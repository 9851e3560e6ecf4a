"""The options of the public calls, checked."""

from __future__ import annotations

import difflib
import math
from collections.abc import Mapping
from numbers import Real
from typing import Any, TypeAlias

import numpy as np

from kktlab.certify import Tolerance
from kktlab.errors import InputError
from kktlab.model import Form
from kktlab.model.solution import name_of

FeasTol: TypeAlias = float | Mapping[Any, float] | None


def check_positive(
    name: str, value: Any, *, optional: bool = False, below: float = math.inf
) -> None:
    if not ((optional and value is None) or (isinstance(value, Real) and 0 < float(value) < below)):
        limit = "finite" if below == math.inf else f"below {below}"
        raise InputError(f"{name} must be a number that is positive and {limit}, but is {value!r}.")


def tolerance_for(form: Form, tol: float, atol: float | None, feas_tol: FeasTol) -> Tolerance:
    check_positive("tol", tol, below=1)
    absolute = None if atol is None else _allowance("atol", atol)
    if not isinstance(feas_tol, Mapping):
        allowed = None if feas_tol is None else _allowance("feas_tol", feas_tol)
        return Tolerance(float(tol), absolute, allowed)
    by_row, found = np.full(form.rows.size, np.nan), _rows_by_name(form)
    chosen = []
    for key, value in feas_tol.items():
        name = name_of(key)
        rows = found.get(("id", getattr(key, "id", None)), found.get(name))
        if rows is None:
            names = [each for each in found if isinstance(each, str)]
            similar = ", ".join(difflib.get_close_matches(name, names, 3) or names[:8]) or "none"
            raise InputError(f"feas_tol names no constraint {name}. The problem has: {similar}.")
        chosen.append((rows, _allowance(f"feas_tol for {name}", value)))
    for rows, value in sorted(chosen, key=lambda each: -len(each[0])):  # an entry's own comes last
        by_row[rows] = value
    return Tolerance(float(tol), absolute, by_row)


def _allowance(name: str, value: Any) -> float:
    if not (isinstance(value, Real) and value == 0):
        check_positive(name, value)
    return float(value)


def _rows_by_name(form: Form) -> dict[Any, list[int]]:
    """By a constraint's name or object, a family's name such as `balance` for `balance[north,3]`,
    or the name of one entry. A constraint takes along the domains of its functions."""
    found: dict[Any, list[int]] = {}
    for constraint in form.constraints:
        rows = range(constraint.start, constraint.start + constraint.size)
        names = {constraint.name, constraint.name.removeprefix("domain of ")}
        for key in names if constraint.key is None else (*names, ("id", constraint.key)):
            found.setdefault(key, []).extend(rows)
        for row in rows:
            entry = constraint.entry(row - constraint.start)
            for key in {entry, entry.partition("[")[0]} - names:
                found.setdefault(key, []).append(row)
    return found
