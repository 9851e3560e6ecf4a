"""How large the constants make the objective: the measure for an optimal value of zero."""

from __future__ import annotations

import numpy as np

from kktlab.certify.offsets import left_in_rows, left_of_constant, unabsorbed
from kktlab.certify.sizes import variable_sizes, variation
from kktlab.model import Form
from kktlab.numbers import Array

PENALTY = 500.0  # a gap this wide between weights is not by chance


def objective_size(form: Form, sizes: Array) -> float:
    """The size that the constants give the objective, less what a variable simply absorbs."""
    if not form.objective.const[0] and not _has_units(form):
        return 1.0
    sizes = sizes * left_in_rows(form)
    parts, is_anchored = _objective_parts(form, sizes, list(map(unabsorbed, form.terms)), 1.0)
    # A penalty's weight or one variable's size can be huge, and must not set the measure. So the
    # smallest counts, of each term with constants of its own and of the rest, each by its median.
    weights = np.abs(form.cost) * is_anchored
    groups = [parts[term.out][_lightest(weights[term.out])] for term in form.terms]
    groups.append(parts[~is_anchored])
    total = min((_typical_sum(group) for group in groups if group.any()), default=0.0)
    return float(total + abs(form.objective.const[0])) * left_of_constant(form)


def _lightest(weights: Array) -> Array:
    """The entries that have a weight, up to the first gap that sets penalties apart."""
    ordered = np.sort(weights[weights > 0])
    below_gaps = ordered[:-1][ordered[1:] > PENALTY * ordered[:-1]]
    return np.asarray((weights > 0) & (weights <= below_gaps.min(initial=np.inf)))


def _typical_sum(parts: Array) -> float:
    ordered = np.sort(parts[parts > 0])
    return float(len(ordered) and len(ordered) * ordered[(len(ordered) - 1) // 2])


def _has_units(form: Form) -> bool:
    """Whether any constant reaches the objective."""
    if any(term.argument.const.any() and form.cost[term.out].all() for term in form.terms):
        return True
    return bool(variable_sizes(form, np.zeros(form.width), unitless=0.0)[form.cost != 0].any())


def objective_rounding(form: Form, sizes: Array, share: float) -> float:
    """How much the objective can change when every constant moves by `share` of itself."""
    constants = [np.abs(term.argument.const) for term in form.terms]
    parts, _ = _objective_parts(form, sizes, constants, share)
    return float(parts.sum() + share * abs(form.objective.const[0]))


def _objective_parts(
    form: Form, sizes: Array, constants: list[Array], share: float
) -> tuple[Array, Array]:
    """What each entry of `z` can add to the objective, and whether its own constants say so."""
    change = sizes * share
    is_anchored = np.zeros(form.width, dtype=bool)
    for term, own in zip(form.terms, constants, strict=True):
        own = own.reshape(term.shape)
        inherited = term.argument.linear(change, np.abs).reshape(term.shape)
        nested = term.argument.touches(form.computed).reshape(term.shape)
        is_own = own.any(axis=1, keepdims=True) & ~nested
        found = variation(term, np.where(is_own, own * share, inherited))
        if not found.all():  # `x log(x / y)` is zero for every `y` until `x` has a size too
            found = np.where(found, found, variation(term, own * share + inherited))
        change[term.out] = found
        is_anchored[term.out] = is_own.all(axis=1) | bool(term.function.unit())
    return np.abs(form.cost) * change, is_anchored
