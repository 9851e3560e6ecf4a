"""The options of the public calls, checked."""

from __future__ import annotations

import math
import time
from collections.abc import Mapping
from numbers import Real
from typing import Any, TypeAlias

import numpy as np

from kktlab.certify import Tolerance
from kktlab.errors import InputError
from kktlab.model import Form
from kktlab.model.places import Places
from kktlab.model.solution import name_of

DEFAULT_TIME_LIMIT = 300.0  # seconds; a search that has got nowhere by then rarely will
FeasTol: TypeAlias = float | Mapping[Any, float] | None


def check_positive(
    name: str, value: Any, *, optional: bool = False, below: float = math.inf
) -> None:
    if not ((optional and value is None) or (isinstance(value, Real) and 0 < float(value) < below)):
        limit = "finite" if below == math.inf else f"below {below}"
        raise InputError(f"{name} must be a number that is positive and {limit}, but is {value!r}.")


def deadline_after(time_limit: float | None) -> float:
    check_positive("time_limit", time_limit, optional=True)
    return time.monotonic() + (time_limit or DEFAULT_TIME_LIMIT)


def tolerance_for(form: Form, tol: float, atol: float | None, feas_tol: FeasTol) -> Tolerance:
    check_positive("tol", tol, below=1)
    absolute = None if atol is None else _allowance("atol", atol)
    if not isinstance(feas_tol, Mapping):
        allowed = None if feas_tol is None else _allowance("feas_tol", feas_tol)
        return Tolerance(float(tol), absolute, allowed)
    by_row, found = np.full(form.rows.size, np.nan), Places(form.constraints)
    chosen = []
    for key, value in feas_tol.items():
        if (rows := found.get(key)) is None:
            raise InputError(f"feas_tol names no constraint {name_of(key)}. {found.hint(key)}")
        chosen.append((rows, _allowance(f"feas_tol for {name_of(key)}", value)))
    for rows, value in sorted(chosen, key=lambda each: -len(each[0])):  # an entry's own comes last
        by_row[rows] = value
    return Tolerance(float(tol), absolute, by_row)


def _allowance(name: str, value: Any) -> float:
    if not (isinstance(value, Real) and value == 0):
        check_positive(name, value)
    return float(value)
