"""The verdict again, from a file's problem and evidence. Nothing that it stores is trusted."""

from __future__ import annotations

import math
import time
from collections.abc import Callable
from contextlib import suppress
from dataclasses import replace
from typing import Any, get_args

import numpy as np

from kktlab.certify import Checker, Evidence, Proof, Tolerance, Verdict, decide
from kktlab.certify.floating.multipliers import closes_gap, multipliers_ok
from kktlab.certify.integers import checkers
from kktlab.errors import InputError, UnsupportedError
from kktlab.explain.assess import assess
from kktlab.explain.assessment import Assessment
from kktlab.explain.integers import with_integers
from kktlab.model import Claim, Dual, Finding, Form
from kktlab.model.claim import Status
from kktlab.model.composition import is_monotone
from kktlab.model.numbers import Array
from kktlab.storage import container
from kktlab.storage.comparing import first_difference
from kktlab.storage.forms import FormReader
from kktlab.storage.values import Damaged, Node

NEAR_ZERO = 1e-12
PATIENCE = 10.0  # seconds
_UNVOUCHED = Finding(
    "convexity_unconfirmed",
    "The file says that the problem is convex, but the file alone does not show it, so the "
    "evidence that needs convexity was left out.",
    "Pass the original problem as well.",
)


def assess_file(path: Any, assemble: Callable[..., Form] | None) -> Assessment:
    """`assemble` gives the original problem, which the file must then be about."""
    source = container.as_path(path)
    with np.errstate(all="ignore"):
        try:
            content = Node(container.read(source), "content")
            exact = bool(content["proof"])
            form = FormReader(content["problem"], exact=exact).form()
            if assemble is not None:
                original = assemble(exact=exact)
                if part := first_difference(original, form, exact=exact):
                    raise InputError(f"{source} is about another problem: they differ in {part}.")
                form = original
            return _assess(content, form, vouched=assemble is not None)
        except (Damaged, OverflowError) as error:
            raise InputError(f"{source} is damaged: {error}. Save it again.") from None
        except MemoryError:
            raise UnsupportedError(f"The certificate in {source} does not fit in memory.") from None


def _assess(content: Node, form: Form, *, vouched: bool) -> Assessment:
    proof, stated = None, form
    if content["proof"]:
        from kktlab.certify.exact import rounded_form
        from kktlab.explain.proofs import assess_proof

        proof, form = _proof(content["proof"], form), rounded_form(form)
    checker, fixed = checkers(form, _claim(content["claim"], form), _tolerance(content, form))
    evidence, findings = _evidence(content["evidence"], checker), []
    has_direction = evidence.direction is not None or (proof and proof.direction is not None)
    is_doubted = content["problem"]["convex"].of(bool) and not form.convex
    if not vouched and (
        is_doubted or (has_direction and not is_monotone(stated, exact=bool(proof)))
    ):
        evidence = replace(evidence, direction=None)
        proof = proof and replace(proof, direction=None)
        findings.append(_UNVOUCHED)
    checker.offer(evidence)
    if is_doubted and not vouched:
        checker.bounds = []
    title, stored = content["title"].of(str), content["verdict"].word(list(Verdict))
    if stored == Verdict.OPTIMAL and not proof:
        _reach_zero(checker)
    _sharpen_multipliers(checker)
    found = (
        assess_proof(checker, proof, findings, title) if proof else assess(checker, findings, title)
    )
    if fixed is not None:
        offered = _evidence(content["fixed_evidence"], fixed)
        fixed.offer(replace(offered, direction=None))  # the stated problem has any such ray
        _sharpen_multipliers(fixed)
    if len(form.integers):
        found = with_integers(found, assess(fixed, findings, title) if fixed else None)
    if found.verdict == stored:
        return found
    changed = Finding(
        "verdict_changed",
        f"The file records the verdict {stored}, but its evidence gives {found.verdict}.",
        "Verify the solution again.",
    )
    return replace(found, findings=(changed, *found.findings))


def _reach_zero(checker: Checker) -> None:
    """A stored point may be only within `NEAR_ZERO` of an optimal value of zero. The search moves
    it the rest of the way, and the checker judges the result."""
    if decide(checker) is Verdict.UNDECIDED and checker.upper - checker.lower <= 2 * NEAR_ZERO:
        from kktlab.search.floating.context import Search
        from kktlab.search.floating.plan import Plan

        Plan(Search(checker, time.monotonic() + PATIENCE)).tighten()


def _sharpen_multipliers(checker: Checker) -> None:
    """Stored multipliers may close the gap, and be too rough to confirm the supplied ones. The
    search repairs them, and the checker judges the result."""
    stored = checker.repaired
    if stored is None or multipliers_ok(checker) is not False or not checker.form.convex:
        return
    if closes_gap(checker, stored) and checker.allowed.contains(stored):
        from kktlab.search.floating.context import Search
        from kktlab.search.floating.supplied import SuppliedMultipliers
        from kktlab.search.scheduler import FAILURES, OutOfTime

        search = Search(checker, time.monotonic() + PATIENCE)
        search.recovered = stored
        with suppress(*FAILURES, OutOfTime):
            SuppliedMultipliers(search).repair_on_active_set()


def _tolerance(content: Node, form: Form) -> Tolerance:
    tol, atol = content["tol"].number(), content["atol"].number() if content["atol"] else None
    node, feas_tol = content["feas_tol"], None
    if node:
        is_number = isinstance(node.value, str)
        feas_tol = node.number() if is_number else node.array(["float64"], (form.rows.size,))
    allowances = np.append(atol or 0, 0 if feas_tol is None else feas_tol)
    in_range = 0 < tol < 1 and not ((allowances < 0) | (allowances == math.inf)).any()
    content.require(in_range and not math.isnan(atol or 0), "has a tolerance out of range")
    return Tolerance(tol, atol, feas_tol)


def _claim(node: Node, form: Form) -> Claim:
    status = node["status"].word(get_args(Status))
    has_point = status in ("optimal", "unknown")
    node.require(bool(node["point"]) == has_point, "has a point only if its status needs one")
    multipliers, misfits = node["multipliers"].items(), node["misfits"].items()
    fits = len(multipliers) == len(form.constraints) and len(misfits) == len(form.variables)
    node.require(fits, "does not fit the problem")
    point, fractions = node["point"].reals(form.width) if has_point else None, None
    if point is not None and len(form.integers):
        node.require(not (point[form.integers] % 1).any(), "has integers that are not rounded")
        fractions = np.abs(node["fractions"].reals(form.width))
    return Claim(
        status=status,
        point=point,
        fractions=fractions,
        multipliers={
            constraint.name: item.reals(constraint.layout.size, gaps=constraint.cone is None)
            for constraint, item in zip(form.constraints, multipliers, strict=True)
            if item
        },
        value=node["value"].number() if node["value"] else None,
        misfits={v.name: m.number() for v, m in zip(form.variables, misfits, strict=True) if m},
        solver=node["solver"].of(str),
        # That the hidden variables are at their best was a search's result, and is not in the file.
        is_settled=not any(variable.hidden for variable in form.variables),
    )


def _numbers(node: Node, shape: tuple[int, ...], exact: bool) -> Array:
    """The float checker judges infinities and NaNs in evidence for itself."""
    return node.reals(*shape, exact=True) if exact else node.array(["float64"], shape)


def _point(node: Node, form: Form, *, exact: bool = False) -> Array | None:
    return _numbers(node, (form.width,), exact) if node else None


def _dual(node: Node, form: Form, *, exact: bool = False) -> Dual | None:
    if not node:
        return None
    slopes = node["slopes"].items()
    node.require(len(slopes) == len(form.terms), "does not have a slope for each term")
    return Dual(
        _numbers(node["rows"], (form.rows.size,), exact),
        tuple(_numbers(s, term.shape, exact) for s, term in zip(slopes, form.terms, strict=True)),
    )


def _evidence(node: Node, checker: Checker) -> Evidence:
    form, claimed = checker.form, checker.claimed
    points = [_numbers(item, (form.width,), False) for item in node["points"].items()]
    free = ~form.computed
    return Evidence(
        # The checker knows the claimed point by its identity.
        points=tuple(
            claimed.z if claimed and np.array_equal(point[free], claimed.z[free]) else point
            for point in points
        ),
        duals=tuple(filter(None, (_dual(item, form) for item in node["duals"].items()))),
        repaired=_dual(node["repaired"], form),
        local=_dual(node["local"], form),
        farkas=_dual(node["farkas"], form),
        direction=_point(node["direction"], form),
    )


def _proof(node: Node, form: Form) -> Proof:
    return Proof(
        form=form,
        point=_point(node["point"], form, exact=True),
        dual=_dual(node["dual"], form, exact=True),
        farkas=_dual(node["farkas"], form, exact=True),
        direction=_point(node["direction"], form, exact=True),
    )
