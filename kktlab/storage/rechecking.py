"""The verdict again, from a file's problem and evidence. Nothing that it stores is trusted."""

from __future__ import annotations

import math
from collections.abc import Callable
from dataclasses import replace
from typing import Any, get_args

import numpy as np

from kktlab.certify import Assessment, Evidence, Finding, Ledger, Proof, Verdict
from kktlab.errors import InputError, UnsupportedError
from kktlab.explain.assess import assess
from kktlab.model import Claim, Dual, Form
from kktlab.model.claim import Status
from kktlab.model.numbers import Array
from kktlab.storage import container
from kktlab.storage.comparing import first_difference
from kktlab.storage.composition import is_monotone
from kktlab.storage.forms import FormReader
from kktlab.storage.values import Damaged, Node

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
        from kktlab.certify.exact import assess_proof, rounded_form

        proof, form = _proof(content["proof"], form), rounded_form(form)
    tol, atol = content["tol"].number(), content["atol"].number() if content["atol"] else None
    content.require(0 < tol < 1 and 0 <= (atol or 0) < math.inf, "has a tolerance out of range")
    ledger = Ledger(form, _claim(content["claim"], form), tol, atol)
    evidence, findings = _evidence(content["evidence"], ledger), []
    has_direction = evidence.direction is not None or (proof and proof.direction is not None)
    is_doubted = content["problem"]["convex"].of(bool) and not form.convex
    if not vouched and (
        is_doubted or (has_direction and not is_monotone(stated, exact=bool(proof)))
    ):
        evidence = replace(evidence, direction=None)
        proof = proof and replace(proof, direction=None)
        findings.append(_UNVOUCHED)
    ledger.offer(evidence)
    title, stored = content["title"].of(str), content["verdict"].word(list(Verdict))
    found = (
        assess_proof(ledger, proof, findings, title) if proof else assess(ledger, findings, title)
    )
    if found.verdict == stored:
        return found
    changed = Finding(
        "verdict_changed",
        f"The file records the verdict {stored}, but its evidence gives {found.verdict}.",
        "Verify the solution again.",
    )
    return replace(found, findings=(changed, *found.findings))


def _claim(node: Node, form: Form) -> Claim:
    status = node["status"].word(get_args(Status))
    has_point = status in ("optimal", "unknown")
    node.require(bool(node["point"]) == has_point, "has a point only if its status needs one")
    multipliers, misfits = node["multipliers"].items(), node["misfits"].items()
    fits = len(multipliers) == len(form.constraints) and len(misfits) == len(form.variables)
    node.require(fits, "does not fit the problem")
    return Claim(
        status=status,
        point=node["point"].reals(form.width) if has_point else None,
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


def _evidence(node: Node, ledger: Ledger) -> Evidence:
    form, claimed = ledger.form, ledger.claimed
    points = [_numbers(item, (form.width,), False) for item in node["points"].items()]
    free = ~form.computed
    return Evidence(
        # The ledger knows the claimed point by its identity.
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
