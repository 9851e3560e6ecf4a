"""An optimal value of zero has no size, so the problem's constants give it one."""

from __future__ import annotations

import math
from dataclasses import replace

import numpy as np
from propcache import cached_property

from kktlab.certify.offsets import (
    faintest_share,
    left_by_limits,
    left_in_rows,
    left_of_constant,
    unabsorbed,
)
from kktlab.certify.sizes import balanced, variable_sizes, variation
from kktlab.certify.tolerances import BARRIER, DATA_BLUR, OWN_SHARE, ZERO_AT_MOST, ZERO_EXCEEDED
from kktlab.model import Form, Term
from kktlab.model.numbers import Array

PENALTY = 500.0  # a gap this wide between weights is not by chance


class Zero:
    """Levels of the objective, from the constants alone: a wild point would inflate them."""

    def __init__(self, form: Form, tol: float) -> None:
        self.form, self.tol = form, tol

    @cached_property
    def sizes(self) -> Array:
        return variable_sizes(self.form, np.zeros(self.form.width))

    @cached_property
    def _balanced(self) -> Array:
        return balanced(self.form, self.sizes)

    @cached_property
    def _blur(self) -> float:
        """What the last digits of the constants do, which an absorbed offset still has."""
        form, sizes = self.form, self._balanced
        digits, whole = (
            _least_typical(_groups(form, sizes, _constants(form), share, gently=True))
            for share in (DATA_BLUR, 1.0)
        )
        # A square changes by less than that share. Near a pole, small arguments say nothing.
        return _finite(min(digits, DATA_BLUR * whole))

    @cached_property
    def size(self) -> float:
        return _finite(objective_size(self.form, self._balanced))

    @cached_property
    def allowance(self) -> float:
        """An objective within this of an optimal value of zero passes. Rounding is allowed for,
        unless it could hide a real part of the objective."""
        return max(self.tol * self.size, min(2 * self._blur, OWN_SHARE * self.size))

    @cached_property
    def beyond_doubt(self) -> float:
        """One beyond this is refused. Where constants differ widely, the small ones may be what
        matters or may be dust, and the two levels differ."""
        form = self.form
        has_barrier = form.rows.size or any(term.function.kinked for term in form.terms)
        whole = BARRIER * _whole_size(form, self.sizes) if has_barrier else 0.0
        generous = max(self.size, objective_size(form, self.sizes), whole)
        return max(self.tol * generous, 2 * self._blur)

    @cached_property
    def highest(self) -> float:
        """The most that is zero to rounding."""
        return self._moved_by(ZERO_AT_MOST)

    @cached_property
    def lowest(self) -> float:
        return -max(100 * ZERO_AT_MOST * self.size, self._blur)

    @cached_property
    def exceeded(self) -> float:
        """A value above this is surely not zero."""
        return self._moved_by(ZERO_EXCEEDED)

    def _moved_by(self, share: float) -> float:
        moved = objective_rounding(self.form, self._balanced, share)
        return max(min(100 * share * self.size, moved), self._blur)


def objective_size(form: Form, sizes: Array) -> float:
    """The size that the constants give the objective, less what variables simply absorb."""
    if not form.objective.const[0] and not _has_units(form):
        return 1.0
    sizes, constants = _left(form, sizes)
    constants = [
        own * faintest_share(form, term, own)
        for term, own in zip(form.terms, constants, strict=True)
    ]
    total = _least_typical(_groups(form, sizes, constants, 1.0, gently=True))
    return float(total + abs(form.objective.const[0])) * left_of_constant(form)


def _whole_size(form: Form, sizes: Array) -> float:
    """The same, with the largest constants of each term counted in full."""
    *anchored, rest = _groups(form, *_left(form, sizes), 1.0)
    return _finite(_least_typical([*(np.array([group.sum()]) for group in anchored), rest]))


def objective_rounding(form: Form, sizes: Array, share: float) -> float:
    """How much the objective can change when every constant moves by `share` of itself."""
    parts, _ = _objective_parts(form, sizes, _constants(form), share)
    return float(parts.sum() + share * abs(form.objective.const[0]))


def _constants(form: Form) -> list[Array]:
    return [np.abs(term.argument.const) for term in form.terms]


def _left(form: Form, sizes: Array) -> tuple[Array, list[Array]]:
    """The sizes, and each term's constants, without their offsets."""
    narrowed = sizes * left_by_limits(form, sizes)
    constants = []
    for term in form.terms:
        before, after = (term.argument.linear(each, np.abs) for each in (sizes, narrowed))
        within_limits = np.abs(term.argument.const) * np.where(after < before, after / before, 1)
        constants.append(np.minimum(unabsorbed(term), within_limits))
    return np.minimum(sizes * left_in_rows(form), narrowed), constants


def _groups(
    form: Form, sizes: Array, constants: list[Array], share: float, *, gently: bool = False
) -> list[Array]:
    """The parts of each term that has constants of its own, less its penalties; and the rest."""
    parts, is_anchored = _objective_parts(form, sizes, constants, share, gently=gently)
    weights = np.abs(form.cost) * is_anchored
    groups = [parts[term.out][_lightest(weights[term.out])] for term in form.terms]
    return [*groups, parts[~is_anchored]]


def _least_typical(groups: list[Array]) -> float:
    """A penalty's weight or one variable's size can be huge, and must not set the measure. So the
    smallest group counts, by its median."""
    kept = (np.sort(group[group > 0]) for group in groups if (group > 0).any())
    return float(min((len(each) * each[(len(each) - 1) // 2] for each in kept), default=0.0))


def _lightest(weights: Array) -> Array:
    """The entries that have a weight, up to the first gap that sets penalties apart."""
    ordered = np.sort(weights[weights > 0])
    below_gaps = ordered[:-1][ordered[1:] > PENALTY * ordered[:-1]]
    return np.asarray((weights > 0) & (weights <= below_gaps.min(initial=np.inf)))


def _has_units(form: Form) -> bool:
    """Whether any constant reaches the objective."""
    if any(term.argument.const.any() and form.cost[term.out].all() for term in form.terms):
        return True
    return bool(variable_sizes(form, np.zeros(form.width), unitless=0.0)[form.cost != 0].any())


def _objective_parts(
    form: Form, sizes: Array, constants: list[Array], share: float, *, gently: bool = False
) -> tuple[Array, Array]:
    """What each entry of `z` can add to the objective, and whether its own constants say so."""
    change = sizes * np.minimum(share, _following(form, [own * share for own in constants]))
    is_anchored = np.zeros(form.width, dtype=bool)
    for term, own in zip(form.terms, constants, strict=True):
        own = own.reshape(term.shape)
        inherited = term.argument.linear(change, np.abs).reshape(term.shape)
        nested = term.argument.touches(form.computed).reshape(term.shape)
        is_own = own.any(axis=1, keepdims=True) & ~nested
        spread = np.where(is_own, own * share, inherited)
        found = variation(term, _gentle_side(term, spread) if gently else spread)
        if not found.all():  # `x log(x / y)` is zero for every `y` until `x` has a size too
            related = term.function.related_sizes(own * share)
            found = np.where(found, found, variation(term, np.where(related, related, inherited)))
        change[term.out] = found
        is_anchored[term.out] = is_own.all(axis=1) | bool(term.function.unit())
    return np.abs(form.cost) * change, is_anchored


def _following(form: Form, constants: list[Array]) -> Array | float:
    """The share of each size that is left if the functions have these constants in place of their
    own. So the `t` of `|A w - y|^2 <= t` follows the square."""
    if not any(term.argument.const.any() and form.is_nested[term.out].any() for term in form.terms):
        return 1.0
    pairs = zip(form.terms, constants, strict=True)
    terms = tuple(replace(term, argument=term.argument.with_const(own)) for term, own in pairs)
    origin = np.zeros(form.width)
    shares = variable_sizes(replace(form, terms=terms), origin) / variable_sizes(form, origin)
    return np.where(shares > 0, shares, 1)


def _gentle_side(term: Term, spread: Array) -> Array:
    """In a maximum, a steep argument is a penalty too."""
    if term.function.separable or not term.function.polyhedral:
        return spread
    ordered = np.sort(spread, axis=1)
    middle = ((spread == 0).sum(axis=1, keepdims=True) + spread.shape[1] - 1) // 2
    return np.asarray(np.minimum(spread, np.take_along_axis(ordered, middle, axis=1)))


def _finite(level: float) -> float:
    return level if math.isfinite(level) else 0.0
