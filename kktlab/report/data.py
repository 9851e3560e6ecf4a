"""A certificate as data that any JSON parser accepts. docs/reports.md lists the fields."""

from __future__ import annotations

import json
import math
from collections.abc import Mapping
from dataclasses import asdict
from typing import Any

import numpy as np

from kktlab.explain.assessment import Assessment
from kktlab.model import Solution
from kktlab.report import constraints, wording
from kktlab.report.advice import advise

FORMAT = 1  # rises when a field changes its meaning or goes
NAMES_SHOWN = 100  # enough for a conflict that a person could act on


def to_json(cert: Assessment, *, full: bool = False, indent: int | None = 2) -> str:
    return json.dumps(to_dict(cert, full=full), indent=indent, allow_nan=False)


def to_dict(cert: Assessment, *, full: bool = False) -> dict[str, Any]:
    names, claim = None if full else NAMES_SHOWN, cert.record.claim
    advice, loosening = advise(cert), cert.blame.quick_loosening(cert.spare_time)
    found: dict[str, Any] = {
        "format": FORMAT,
        "verdict": cert.verdict.value,
        "ok": cert.ok,
        "summary": wording.sentence(cert),
        "cause": advice.why or None,
        "cause_kind": advice.kind or None,
        "remedy": advice.remedy or None,
        "title": cert.title,
        "sense": "maximize" if cert.record.form.maximize else "minimize",
        "claim": {"status": claim.status, "value": claim.value, "solver": claim.solver},
    }
    for member in ("objective", "lower", "upper", "gap", "multipliers_ok", "value_ok"):
        found[member] = getattr(cert, member)
    for member in ("proved", "tol", "atol", "allowance", "accuracy", "rounding", "local_minimum"):
        found[member] = getattr(cert, member)
    found |= {
        "conditions": {key: asdict(condition) for key, condition in cert.conditions.items()},
        "gap_sources": [asdict(entry) for entry in cert.gap_sources],
        "constraints": asdict(constraints.select(cert, None if full else constraints.SHOWN)),
        "differences": [asdict(each) for each in cert.differences],
        "conflict": cert.conflict[:names],
        "conflict_size": len(cert.conflict),
        "loosening": loosening
        and vars(loosening) | {"changes": [asdict(each) for each in loosening.changes[:names]]},
        "growth": [asdict(each) for each in cert.blame.growth[:names]],
        "findings": [vars(each) | {"names": each.names[:names]} for each in cert.findings],
    }
    if full:
        found |= {"solution": _solution(cert.solution), "better": _solution(cert.better)}
        found["ray"] = cert.ray
    return {key: strict(value) for key, value in found.items()}


def _solution(solution: Solution | None) -> dict[str, Any] | None:
    members = ("status", "value", "primal", "dual")
    return None if solution is None else {member: getattr(solution, member) for member in members}


def strict(value: Any) -> Any:
    """JSON has no NaN, infinity or complex number. `float` reads the strings used here."""
    if isinstance(value, np.ndarray | np.generic):
        is_plain = value.dtype.kind == "f" and np.isfinite(value).all()
        return value.tolist() if is_plain else strict(value.tolist())
    if isinstance(value, Mapping):
        return {str(key): strict(entry) for key, entry in value.items()}
    if isinstance(value, list | tuple):
        return [strict(entry) for entry in value]
    if isinstance(value, complex):
        return {"real": strict(value.real), "imag": strict(value.imag)}
    if isinstance(value, float) and not math.isfinite(value):
        return None if math.isnan(value) else "Infinity" if value > 0 else "-Infinity"
    return value
