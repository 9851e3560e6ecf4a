"""`verify_scipy`."""

from __future__ import annotations

import inspect
from collections.abc import Callable, Mapping
from dataclasses import replace
from functools import partial
from typing import Any

import numpy as np
from scipy import optimize

from kktlab.api.calls import verify
from kktlab.api.certificate import Certificate
from kktlab.api.options import FeasTol, deadline_after
from kktlab.api.problem import Problem
from kktlab.certify import Verdict
from kktlab.errors import InputError
from kktlab.frontends.linprog import from_linprog, from_milp
from kktlab.frontends.minimize import Minimisation
from kktlab.model import Finding, Statement
from kktlab.report.progress import working

NEARBY = 1e-4  # relative to a variable's size; the test of a derivative covers this distance


@working("kktlab.verify_scipy")
def verify_scipy(
    result: Any,
    *positional: Any,
    convex: bool = False,
    rtol: float | None = None,
    atol: float | None = None,
    feas_tol: FeasTol = None,
    prove: bool = False,
    time_limit: float | None = None,
    **call: Any,
) -> Certificate:
    """Judge a result of scipy's `linprog`, `milp` or `minimize`, given the arguments of that call.

    `rtol` is what `verify` calls `tol`. `minimize` has a `tol` of its own, which is passed through
    like its other arguments and has no bearing on the verdict; with the others, `tol` is `rtol`.
    `convex=True` asserts that the functions given to `minimize` make a convex problem.
    Unless each of them has a `jac`, the best verdict is still `kkt_point`.
    """
    if not isinstance(result, Mapping):
        raise InputError(
            f"Expected what linprog, milp or minimize returned, but got {type(result).__name__}."
        )
    call = _by_name(positional, call)
    if "c" in call and rtol is None:
        rtol = call.pop("tol", None)
    routine = _routine(result, call)
    for name in sorted(call.keys() - inspect.signature(routine).parameters.keys()):
        raise InputError(f"{routine.__name__} has no argument {name}. Pass those of the call.")
    judge = partial(verify, atol=atol, feas_tol=feas_tol, prove=prove, time_limit=time_limit)
    if rtol is not None:
        judge = partial(judge, tol=rtol)
    if "c" in call:
        read = from_milp if routine is optimize.milp else from_linprog
        statement, solution = read(result, call)
        return judge(Problem.from_statement(statement), solution)

    deadline = deadline_after(time_limit)
    stated = Minimisation(result, call, bool(convex))
    for function in stated.without_jac:
        function.deadline = deadline
    certificate = _judged(stated, judge)
    if call.get("tol") is None or rtol is not None:
        return certificate
    note = Finding("note", f"tol is minimize's own. The verdict is at rtol={certificate.tol:g}.")
    return replace(certificate, findings=(*certificate.findings, note))


def _by_name(positional: tuple[Any, ...], named: dict[str, Any]) -> dict[str, Any]:
    routine = optimize.minimize if positional and callable(positional[0]) else optimize.linprog
    try:
        given = inspect.signature(routine).bind_partial(*positional).arguments
    except TypeError as error:
        raise InputError(f"These are not arguments of {routine.__name__}: {error}.") from None
    for name in given.keys() & named.keys():
        raise InputError(f"{name} is given twice: by its place, and by name.")
    call = given | named
    if ("c" in call) == ("fun" in call):
        raise InputError(
            "Pass the arguments of the call, by name or in order: c for linprog or milp, or fun "
            "for minimize."
        )
    return call


def _routine(result: Mapping[str, Any], call: Mapping[str, Any]) -> Any:
    if "fun" in call:
        return optimize.minimize
    # Both take `bounds=(a, b)`, in different senses, so the result must tell them apart.
    is_milp = "constraints" in call or ("mip_gap" in result and "slack" not in result)
    return optimize.milp if is_milp else optimize.linprog


def _judged(stated: Minimisation, judge: Callable[..., Certificate]) -> Certificate:
    """Tests the functions wherever the evidence relies on them."""

    def once() -> Certificate:
        return judge(Problem.from_statement(Statement(stated.build)), stated.solution())

    stated.check_derivatives(stated.x)
    certificate = once()
    better = certificate.record.evidence.points
    if not all(stated.tangents_hold_at(point[: len(stated.x)]) for point in better):
        stated.linearises = False
        certificate = once()
    # Inaccurate differences may still lead to a better point, but cannot show stationarity.
    inaccurate = [each for each in stated.without_jac if not each.differences.are_accurate]
    if inaccurate and certificate.verdict is Verdict.KKT_POINT:
        stated.not_differentiable = inaccurate
        certificate = once()
    if not stated.convex:
        return replace(certificate, local_minimum=None) if inaccurate else certificate
    # A lower bound is made of tangents, which may have been taken away from the point.
    duals, sizes = certificate.record.evidence.duals, stated.box.sizes
    for at in {tuple(slopes[0]) for dual in duals for slopes in dual.slopes}:
        if (np.abs(at - stated.inside / sizes) > NEARBY).any():
            stated.check_derivatives(sizes * at)
    return certificate
