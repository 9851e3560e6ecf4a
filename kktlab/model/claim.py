"""A solution matched to a form, and back."""

from __future__ import annotations

import difflib
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from numbers import Real
from typing import Any, Literal, TypeVar

import numpy as np

from kktlab.errors import InputError
from kktlab.model.dual import gather
from kktlab.model.form import Constraint, Form, Variable
from kktlab.model.numbers import TINY, Array
from kktlab.model.solution import Solution, Values, name_of

Status = Literal["optimal", "infeasible", "unbounded", "infeasible_or_unbounded", "unknown"]
_Owner = TypeVar("_Owner", Variable, Constraint)
_NAMES_SHOWN = 8


@dataclass(frozen=True, eq=False)
class Claim:
    """What is to be judged."""

    status: Status = "optimal"
    point: Array | None = None  # over z; the computed entries are ignored
    # Flat, by constraint name. NaN stands for a row's that is not given.
    multipliers: Mapping[str, Array] = field(default_factory=dict)
    value: float | None = None
    # By variable: how far, relatively, its value is from its structure (symmetric, diagonal...).
    misfits: Mapping[str, float] = field(default_factory=dict)
    solver: str = ""
    # Whether the hidden variables, if any, are known to be at their best for the user's values.
    # If not, the point may be better than it looks, and cannot be refused.
    is_settled: bool = True
    # The point's integers are rounded. Over z: each one's distance from the value given.
    fractions: Array | None = None


def read_status(text: str) -> Status:
    """The meaning of a solver's word. "Inaccurate" changes nothing: it is still the claim."""
    if text == "optimal":
        return "optimal"
    word = str(text).lower().replace(" ", "_").removesuffix("_inaccurate")
    meanings: tuple[Status, ...] = ("optimal", "infeasible", "unbounded", "infeasible_or_unbounded")
    return next((meaning for meaning in meanings if meaning == word), "unknown")


def to_claim(form: Form, solution: Solution, *, copy: bool = True) -> Claim:
    """Without `copy`, the multipliers may be views of the caller's arrays."""
    status = read_status(solution.status)
    values = _match(form.variables, solution.primal, "variable")
    duals = _match(form.constraints, solution.dual, "constraint")
    multipliers = {owner.name: _multipliers(owner, value, copy) for owner, value in duals.items()}
    if status not in ("optimal", "unknown"):
        return Claim(status, None, multipliers, solver=solution.solver)
    if status == "unknown" and not solution.primal:
        raise InputError(
            f"The solver stopped with no answer ({solution.status}), so there is nothing to check. "
            "Try another solver, or more time."
        )
    point, misfits = np.zeros(form.width), {}
    for variable in form.variables:
        if variable in values:
            numbers = variable.layout.numbers(values[variable], f"The value of {variable.name}")
            point[variable.span], misfit = _flatten(variable, numbers)
            if misfit:
                misfits[variable.name] = misfit
        elif not variable.hidden:
            raise InputError(
                f"The solution has no value for the variable {variable.name}. "
                "Solve the problem first, or give a value for every variable."
            )
    fractions = None
    if len(form.integers):
        given = point.copy()
        point[form.integers] = np.round(point[form.integers]) + 0.0
        fractions = np.abs(given - point)
    point.flags.writeable = False
    try:
        value = None if solution.value is None else float(solution.value)
    except (TypeError, ValueError):
        raise InputError(f"The claimed value must be a number; got {solution.value!r}.") from None
    return Claim(status, point, multipliers, value, misfits, solution.solver, fractions=fractions)


def to_solution(
    form: Form,
    point: Array | None,
    rows: Array | None = None,
    weighted_slopes: Sequence[Array] = (),
    **details: Any,
) -> Solution:
    """A point and a dual point, either of which may be missing, in the user's names and shapes."""
    primal = {}
    for variable in form.variables:
        if point is None or variable.hidden:
            continue
        numbers = variable.layout.expand(point[variable.span])
        primal[variable] = variable.layout.value(
            np.exp(numbers) if variable.logarithmic else numbers
        )
    flat = {} if rows is None else gather(form, rows, weighted_slopes)
    dual = {
        constraint: constraint.layout.value(constraint.layout.expand(values) + 0.0)
        for constraint, values in flat.items()
        if constraint.source != "domain"
    }
    return Solution(Values(primal), Values(dual), **details)


def _multipliers(owner: Constraint, value: Any, copy: bool) -> Array:
    """Where each row has a multiplier of its own, those that are masked become NaN."""
    layout, name = owner.layout, f"The multiplier of {owner.name}"
    if np.ma.isMaskedArray(value) and owner.cone is None and layout.links is None:
        numbers = layout.numbers(value.filled(0), name)
        return np.where(np.ma.getmaskarray(value).ravel(), np.nan, numbers)
    return layout.flatten(layout.numbers(value, name)).astype(float, copy=copy)


def _flatten(variable: Variable, numbers: Array) -> tuple[Array, float]:
    misfit = 0.0
    if variable.logarithmic:
        misfit = float((numbers <= 0).any())
        numbers = np.log(np.maximum(numbers, TINY))
    flat = variable.layout.flatten(numbers)
    if variable.layout.links is not None and numbers.any():
        distance = np.abs(variable.layout.expand(flat) - numbers).max()
        misfit = max(misfit, float(distance / np.abs(numbers).max()))
    return flat, misfit


def _match(owners: Sequence[_Owner], given: Mapping[Any, Any], kind: str) -> dict[_Owner, Any]:
    """The given values by owner. A key is an owner's object or name, or one entry's label."""
    by_name = {owner.name: owner for owner in owners}
    by_key = {owner.key: owner for owner in reversed(owners) if owner.key is not None}
    matched: dict[_Owner, Any] = {}
    entries: dict[str, Any] = {}
    for key, value in given.items():
        owner = by_key.get(getattr(key, "id", None)) or by_name.get(name_of(key))
        if owner is None or _names_an_entry(owner, key, value):
            entries[name_of(key)] = value
        elif owner in matched:
            raise InputError(f"The solution gives the {kind} {owner.name} twice.")
        elif value is not None:
            matched[owner] = _in_order(value, owner.labels)
    given_apart = {}
    for owner in owners if entries else ():
        if owner.labels and owner not in matched and not entries.keys().isdisjoint(owner.labels):
            given_apart[owner] = [entries.pop(label, None) for label in owner.labels]
    for name in entries:
        raise _unknown(name, owners, kind)
    for owner, flat in given_apart.items():
        missing = [entry is None for entry in flat]
        if any(missing) and isinstance(owner, Variable):
            name = owner.entry(missing.index(True))
            raise InputError(f"The solution has no value for the variable {name}.")
        values = np.array([0.0 if entry is None else entry for entry in flat], dtype=object)
        values = np.ma.masked_array(values, missing) if any(missing) else values
        matched[owner] = values.reshape(owner.layout.shapes[0])
    return matched


def _names_an_entry(owner: Variable | Constraint, key: Any, value: Any) -> bool:
    """A column may be called "x", as the vector of all columns is. One number is the column's."""
    is_number = isinstance(value, Real) or getattr(value, "shape", None) == ()
    return is_number and name_of(key) in (owner.labels or ())


def _unknown(name: str, owners: Sequence[Variable | Constraint], kind: str) -> InputError:
    for owner in owners:
        if name in (owner.labels or ()):
            return InputError(f"The solution gives the {kind} {name} twice: also in {owner.name}.")
    labels = [label for owner in owners for label in owner.labels or [owner.name]]
    similar = difflib.get_close_matches(name, {*labels, *(owner.name for owner in owners)}, 1)
    listed = ", ".join(similar or labels[:_NAMES_SHOWN] + ["..."] * (len(labels) > _NAMES_SHOWN))
    hint = f"The problem has: {listed}." if listed else "It has none."
    return InputError(f"The problem has no {kind} named {name}. {hint}")


def _in_order(value: Any, labels: Sequence[str] | None) -> Any:
    """A Series or a dict that has the entries' labels is read by them."""
    if labels and hasattr(value, "keys"):
        by_label = {str(label): entry for label, entry in value.items()}
        if len(value) == len(labels) and by_label.keys() == set(labels):
            return [by_label[label] for label in labels]
    return value
