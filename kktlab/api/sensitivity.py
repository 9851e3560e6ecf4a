"""`sensitivity`."""

from __future__ import annotations

import math
import time
from collections.abc import Iterable, Mapping
from functools import partial
from typing import Any

import numpy as np
import pandas as pd

from kktlab.api.calls import solve, verify
from kktlab.api.certificate import Certificate
from kktlab.api.options import FeasTol, check_positive
from kktlab.certify import Verdict
from kktlab.errors import InputError
from kktlab.explain.sensitivity import Analysis
from kktlab.frontends import is_solved
from kktlab.model import Form
from kktlab.model.numbers import Array
from kktlab.model.places import Places, places_of
from kktlab.model.solution import name_of
from kktlab.report import wording
from kktlab.report.frames import Sensitivity
from kktlab.report.progress import working

_OF_CONSTRAINTS = ["price_low", "price_high", "rhs_low", "rhs_high"]
_OF_VARIABLES = ["value", "reduced_cost", "cost_low", "cost_high"]


def sensitivity(
    problem: Any,
    solution: Any = None,
    names: Any = None,
    *,
    ranges: bool = True,
    tol: float = 1e-6,
    atol: float | None = None,
    feas_tol: FeasTol = None,
    time_limit: float | None = None,
) -> Sensitivity:
    """The interval of each price over all optimal multipliers; and for a linear program, how far
    each constant can go at that price, and each cost while the point stays optimal.

    `solution` must be optimal, as `verify` judges it with these tolerances. Without one, the
    model's own is used, or else the problem is solved. `names` picks constraints and variables:
    whole, by family or by entry. `ranges=False` leaves the ranges NaN, which is far quicker.
    """
    check_positive("time_limit", time_limit, optional=True)
    judge = partial(verify, problem, tol=tol, atol=atol, time_limit=time_limit, feas_tol=feas_tol)
    if solution is not None or is_solved(problem):
        return of_certificate(judge(solution), names, ranges, time_limit)
    if (cert := judge(solve(problem, time_limit=time_limit))).better is not None:
        cert = judge(cert.better)
    return of_certificate(cert, names, ranges, time_limit, any_point=True)


def has_prices(cert: Certificate) -> bool:
    return cert.verdict in (Verdict.OPTIMAL, Verdict.KKT_POINT)


def of_certificate(
    cert: Certificate,
    names: Any,
    ranges: bool,
    time_limit: float | None,
    *,
    any_point: bool = False,
) -> Sensitivity:
    """With `any_point`, an exact optimum may stand in for the certificate's point."""
    if cert.verdict in (Verdict.INFEASIBLE, Verdict.UNBOUNDED):
        raise InputError(
            f"Prices need an optimum, but the problem is {cert.verdict}. kktlab.verify says why."
        )
    if not has_prices(cert):
        remedy = "Pass an optimal solution, or a larger tol. " * wording.has_point(cert)
        raise InputError(
            f"Prices need an optimum, but the verdict is {cert.verdict}. {wording.sentence(cert)} "
            f"{remedy}kktlab.verify says more."
        )
    form, frames = cert.record.form, []
    reasons: dict[str, str] = {}
    rows, columns = _chosen(form, cert.constraints.rows, names)
    with working("kktlab.sensitivity") as show, np.errstate(all="ignore"):
        deadline = time.monotonic() + (time_limit or math.inf)
        analysis = Analysis(cert.constraints.checker, deadline, any_point=any_point)
        for kind, places, name_at, results, headings in (
            ("constraint", rows, form.row_name, analysis.of_rows, _OF_CONSTRAINTS),
            ("variable", columns, form.column_name, analysis.of_columns, _OF_VARIABLES),
        ):
            index, table = list(map(name_at, places.tolist())), []
            for name, (ends, why) in zip(index, results(places, ranges=ranges), strict=True):
                table.append(ends)
                if why:
                    reasons[name] = " ".join(sorted(why))
                show(f"kktlab.sensitivity: {kind} {len(table):,} of {len(index):,}")
            frames.append(pd.DataFrame(table, pd.Index(index, name=kind), headings, float))
    notes = ("The prices and ranges are those with the integers fixed.",) * bool(cert.record.stated)
    return Sensitivity(frames[0], frames[1], reasons, notes)


def _keys(names: Any) -> Iterable[Any]:
    """A library's variable or constraint may be iterable too, but has a name of its own."""
    is_named = hasattr(names, "name") and not isinstance(names, pd.Index | pd.Series)
    if is_named or isinstance(names, str) or not isinstance(names, Iterable):
        return [names]
    return names.values() if isinstance(names, Mapping) else names  # as gurobipy's addConstrs gives


def _chosen(form: Form, rows: Array, names: Any) -> tuple[Array, Array]:
    variables = [each for each in form.variables if not each.hidden]
    if names is None:
        return rows, places_of(variables)
    places = Places(c for c in form.constraints if c.source != "domain"), Places(variables)
    chosen: tuple[list[int], list[int]] = [], []
    for key in _keys(names):
        found = [each.get(key) for each in places]
        if not any(found):
            raise InputError(
                f"No constraint or variable is named {name_of(key)}. {places[0].hint(key)}"
            )
        for listed, more in zip(chosen, found, strict=True):
            listed += more or ()
    rows, columns = (np.array(list(dict.fromkeys(each)), dtype=int) for each in chosen)
    return rows, columns
