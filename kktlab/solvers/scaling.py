"""Estimates of how large the variables are, by which problems are scaled for the solvers.

A row `a'z <= b` suggests the size `|b / a_j|` for `z_j`. Every size changes with its variable's
units, and with no constraint's. No verdict rests on them.
"""

from __future__ import annotations

from collections.abc import Callable
from functools import partial

import numpy as np

from kktlab.functions import Power
from kktlab.model import Form, Term
from kktlab.model.affine import Affine
from kktlab.model.affine.products import pattern
from kktlab.model.affine.selection import within
from kktlab.model.numbers import Array, finite_or_zero

ROUND_OFF = 1e-13  # a constant this small beside its row's terms is the rounding of a zero
FAR = 1e-3  # a limit is far from the point if the row's terms reach only this share of it
GROWTH = 1e4  # a point can make a row count as at most this many times its constant
MAX_STEPS = 60  # how many rows away from a constant a size is propagated
NEAR_STEPS = 3  # and how many before the objective, which joins all variables, is used too
MAX_RATIO = 10.0  # to the largest size so far, of one that the objective gives before the rows do
CAPPED_STEPS = 20  # until then a larger one is ignored, and from then on it is cut to that ratio


def variable_sizes(form: Form, z: Array) -> Array:
    """For each entry of `z`: roughly the least change that alters a constant's row by its size.

    Rows without constants propagate sizes. Bounds such as `x >= 1e-9` and `x <= 1e9`, which stand
    for "positive" and "unlimited", are used last. What no constant reaches has the size 1.
    """
    at = np.where(np.isfinite(z), np.abs(z), 0)
    constants = row_constants(form)
    varying = form.rows.linear(at, np.abs)
    admits_origin = (form.lower <= form.rows.const) & (form.rows.const <= form.upper)
    is_far = admits_origin & (varying < FAR * constants)
    is_bound = np.zeros(form.rows.size, dtype=bool)
    is_bound[form.rows.singletons[0]] = True
    values = form.rows(finite_or_zero(z))
    is_met = np.minimum(np.abs(values - form.lower), np.abs(values - form.upper)) <= FAR * varying
    is_slack = ~is_met & (form.lower < values) & (values < form.upper)
    is_floor = (is_bound | is_slack) & ~admits_origin
    # A constant may be small by chance, so the point's terms count too, up to `GROWTH` times it.
    is_real = constants > ROUND_OFF * varying  # and not itself the rounding of a zero
    reached = np.where(is_real, np.minimum(varying, GROWTH * constants), varying)
    measure = np.where((constants > 0) & (is_real | is_met), constants + reached, 0)

    measured = [(form.rows, np.where(is_far | is_floor, 0, measure))]
    for term in form.terms:
        own = np.abs(term.argument.const) + term.function.unit()
        if own.any():
            reached = np.minimum(term.argument.linear(at, np.abs), own.mean() / FAR)
            measured.append((term.argument, (own + reached) * (own > 0)))
    caps = implied(form, [(form.rows, constants * is_far)])
    sizes = implied(form, measured)
    caps = smaller(caps, through_functions(form, np.where(sizes, sizes, caps)))
    sizes = np.where(caps > 0, np.minimum(sizes, caps), sizes)
    sources: list[Callable[[], Array | float]] = [
        lambda: 0.0,
        lambda: _where_costs_balance(form),
        lambda: implied(form, [(form.rows, np.where(is_floor, measure, 0))]),
        lambda: caps,
        lambda: implied(form, [(form.objective, np.abs(form.objective.const))]),
        lambda: _from_functions_alone(form, at),
        lambda: 1.0 * ~form.computed,
    ]
    links = within(form.rows, (constants == 0) & ~is_bound)
    for source in sources:
        if sizes.all():
            break
        seeded = np.where(sizes > 0, sizes, source())
        if source is sources[0] or (seeded != sizes).any():
            sizes = _propagated(form, seeded, at, links, is_met)
    sizes = np.where(caps > 0, np.minimum(sizes, caps), np.where(sizes, sizes, 1.0))
    if at.any():
        sizes = balanced(form, sizes, float(np.abs(form.cost) @ at), 1 / FAR)
    return np.maximum(sizes, at)


def _from_functions_alone(form: Form, at: Array) -> Array:
    """An argument is as large as the largest constant beside it; in a logarithm, whose constants
    hide its units, as its own value. A function of nothing but constants is a constant."""
    sizes, measured = np.zeros(form.width), []
    for term in form.terms:
        own = np.abs(term.argument.const).reshape(term.shape)
        varies = term.argument.linear(np.ones(form.width), pattern).reshape(own.shape)
        sizes[term.out] = np.where(varies.any(axis=1), 0, variation(term, own))
        beside = np.repeat(own.max(axis=1), term.shape[1])
        is_log = term.function.logarithmic
        measured.append((term.argument, term.argument.linear(at, np.abs) if is_log else beside))
    return np.asarray(sizes + implied(form, measured))


def balanced(form: Form, sizes: Array, value: float = 0.0, room: float = 1.0) -> Array:
    """A tiny coefficient gives a variable a huge size, which its own cost forbids. So no size costs
    over `room` times the objective's `value`, or what the cheapest size costs if that is more."""
    costs = np.abs(form.cost) * sizes
    value = value or float(costs[costs > 0].min(initial=np.inf))
    if value == np.inf:
        return sizes
    budget = value / np.where(form.cost, np.abs(form.cost), np.inf)
    caps = smaller(budget, through_functions(form, budget))
    is_costly = (caps > 0) & (sizes > 0)
    if not is_costly.any():
        return sizes
    cheapest = (sizes[is_costly] / caps[is_costly]).min()
    factor = room * max(cheapest, 1)
    return np.where(is_costly, np.minimum(sizes, factor * caps), sizes)


def smaller(a: Array, b: Array) -> Array:
    """The lesser of two sizes, where 0 stands for none."""
    return np.where((a > 0) & (b > 0), np.minimum(a, b), a + b)


def through_functions(form: Form, sizes: Array) -> Array:
    """The sizes that `|w|^2 <= 100` and its like hold their arguments to."""
    measured = []
    for term in form.terms:
        function, d = term.function, term.shape[1]
        is_power = isinstance(function, Power) and function.p > 1
        grows = is_power or (function.nonnegative(d) is None and not function.unit())
        if grows and sizes[term.out].any():
            held = function.argument_size(sizes[term.out], d).ravel()
            measured.append((term.argument, held * (term.argument.const == 0)))
    return implied(form, measured)


def row_constants(form: Form) -> Array:
    """The size of each row's constant; with two limits, the smaller that is not zero."""
    below, above = np.abs(form.lower - form.rows.const), np.abs(form.upper - form.rows.const)
    least = np.minimum(np.where(below, below, np.inf), np.where(above, above, np.inf))
    return np.where(least < np.inf, least, 0)


def variation(term: Term, sizes: Array) -> Array:
    """How much the function's values change over arguments of this size."""
    sizes = np.minimum(sizes, term.function.unit() or np.inf)
    change = term.function.variation(sizes)
    at_pole = float(term.function.logarithmic)  # logarithms have no units; others have no answer
    return np.where(sizes.any(axis=1), np.where(np.isfinite(change), change, at_pole), 0)


def implied(form: Form, measured: list[tuple[Affine, Array]]) -> Array:
    """For each column, the harmonic mean of `measure / |coefficient|` over the measured rows."""
    counts, weights = np.zeros(form.width), np.zeros(form.width)
    for rows, measure in measured:
        if measure.any():
            rows.adjoint(pattern(measure), counts, pattern)
            rows.adjoint(1 / np.where(measure > 0, measure, np.inf), weights, np.abs)
    means = counts / np.where(weights > 0, weights, np.inf)
    return finite_or_zero(means)


def _mean_term(rows: Affine, sizes: Array) -> Array:
    counts = np.maximum(rows.linear(pattern(sizes), pattern), 1)
    return np.asarray(rows.linear(sizes, np.abs) / counts)


def _propagated(form: Form, sizes: Array, at: Array, links: Affine, is_met: Array) -> Array:
    """Fills in sizes that are 0: through functions and constant-free rows `links`, then costs."""
    ceiling = np.inf
    for step in range(MAX_STEPS):
        known = np.count_nonzero(sizes)
        if known in (0, form.width):
            break
        measured = []
        for term in form.terms:
            if not sizes[term.out].all():
                terms = term.argument.terms(sizes).reshape(term.shape)
                values = sizes[term.out]
                sizes[term.out] = np.where(values > 0, values, variation(term, terms))
            if not sizes[term.argument.used].all():
                own = _mean_term(term.argument, sizes)
                own = np.where(own > 0, own, np.abs(term.argument.const))
                needed = term.function.argument_size(sizes[term.out], term.shape[1]).ravel()
                related = term.function.related_sizes(own.reshape(term.shape)).ravel()
                measured.append((term.argument, np.where(related > 0, related, needed)))
        if not sizes.all():
            if not links.is_constant:
                row_sizes = _mean_term(links, sizes)
                if at.any():
                    grown = _mean_term(links, np.maximum(sizes, at * (sizes > 0)))
                    row_sizes = np.where(is_met, np.minimum(grown, GROWTH * row_sizes), row_sizes)
                measured.append((links, row_sizes))
            sizes = np.where(sizes > 0, sizes, implied(form, measured))
        if (is_stalled := np.count_nonzero(sizes) == known) or step >= NEAR_STEPS:
            by_cost = implied(form, [(form.objective, _mean_term(form.objective, sizes))])
            # A discounted cost makes late variables seem huge, so those wait for the rows.
            if step in (NEAR_STEPS, CAPPED_STEPS):
                ceiling = MAX_RATIO * sizes[~form.computed].max()
            if not is_stalled:
                by_cost = np.where(by_cost > ceiling, ceiling * (step >= CAPPED_STEPS), by_cost)
            sizes = np.where(sizes > 0, sizes, by_cost)
            if np.count_nonzero(sizes) == known:
                break
    return sizes


def _where_costs_balance(form: Form) -> Array:
    """In `x'Px/2 + q'x` the constants are in `q`. The mean gain that `q` offers a variable against
    its own curvature sets the scale: each size is where the curvature alone costs that much."""
    sizes = np.zeros(form.width)
    for term in form.terms:
        if not form.cost[term.out].any() or not form.cost[term.argument.used].any():
            continue
        at_one, at_two = (
            term.function.argument_size(np.full(len(term.out), value), term.shape[1])
            for value in (1.0, 2.0)
        )
        degree = 1 / np.log2(at_two.max() / at_one.max())
        if not 1.01 < degree < np.inf:
            continue
        weights = np.abs(form.cost[term.out, None]) / np.where(at_one, at_one, np.inf) ** degree
        curvature = np.zeros(form.width)
        term.argument.adjoint(weights.ravel(), curvature, partial(_power, degree=degree))
        curved = (curvature > 0) & ~form.computed & (sizes == 0)
        unit = curvature[curved] ** (-1 / degree)
        gain = (np.abs(form.cost[curved]) * unit) ** (degree / (degree - 1))
        sizes[curved] = unit * (gain.sum() / max(np.count_nonzero(gain), 1)) ** (1 / degree)
    return sizes


def _power(values: Array, degree: float) -> Array:
    return np.asarray(np.abs(values) ** degree)
