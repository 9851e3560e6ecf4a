"""A dual point that bounds the optimal value, from any point and any guess at the multipliers.

Simple terms and bounds cancel what the rest leaves of the gradient. If that takes their slopes out
of range, the whole is mixed with an interior dual point. For the lasso that point is zero, and this
is the textbook's rescaling of the residual. For max-cut it shifts the dual by its least eigenvalue.
"""

from __future__ import annotations

import math
from dataclasses import dataclass
from functools import reduce
from itertools import accumulate, pairwise

import numpy as np
from propcache import cached_property

from kktlab.certify.floating.dual import Lagrangian, admissible
from kktlab.certify.floating.primal import Point
from kktlab.certify.floating.rounding import noise
from kktlab.functions import Function, LambdaMax, LogSumExp, Max
from kktlab.functions.spectral import Spectral, compose, decompose
from kktlab.model import Dual
from kktlab.model.affine import Affine
from kktlab.model.affine.pieces import Index
from kktlab.model.numbers import TINY, Array, Matrix, dense, sum_by
from kktlab.search.first_order.least_change import FEW, least_change
from kktlab.search.first_order.simple import Simple, simple_terms, varying
from kktlab.search.floating.context import Search

DEEP = 100.0  # how far inside its cones the interior point is sought, against the gradient's size
FAR = 1e6  # times the point's size stands for a missing bound when a multiplier is chosen
ROUNDS = 8  # of least changes, where slopes stop at the edge of their range


@dataclass(eq=False)
class _State:
    """Both are linear in the dual point, so states can be mixed."""

    values: Array  # the rows' multipliers, and then each term's slopes times their weights
    gradient: Array  # of the Lagrangian; for a function's value, that function's weight

    def copy(self) -> _State:
        return _State(self.values.copy(), self.gradient.copy())


class DualBound:
    """`iterations` limits each run of LSQR."""

    def __init__(self, search: Search, iterations: int, *, may_factorise: bool = False) -> None:
        form = self.form = search.form
        self.checker, self.bounds, self.iterations = search.checker, search.bounds, iterations
        ends = accumulate([each.size for each in form.maps])
        self._spans = [slice(*span) for span in pairwise(ends)]
        simple = simple_terms(form, may_factorise=may_factorise)
        self._constraints = [part for part in simple if not part.has_fixed_weight]
        self._outer = [part.outer for part in simple if part.outer is not None]
        fixed = [part for part in simple if part.has_fixed_weight]
        # An entrywise kink clips exactly what it can take, and so goes before a norm.
        fixed.sort(key=lambda part: not part.function.separable)
        self.kinks = [part for part in fixed if part.function.kinked]
        self._smooth = [part for part in fixed if not part.function.kinked]
        # Bounds on the entries of a matrix, such as `diag(X) == 1`, are like any other row.
        in_matrices = self._columns([p for p in simple if isinstance(p.function, Spectral)])
        self._has_side = (self.bounds.rows >= 0) & ~in_matrices
        self._is_bounded = self._has_side[0] | self._has_side[1]
        self._is_limited = self._is_bounded | self._columns(self.kinks + self._constraints)
        self._is_curved = self._columns(self._smooth)
        self.free = np.flatnonzero(~(self._is_limited | self._is_curved | form.computed))
        rows, cols, vals = self.bounds.entries
        self._bound_entries = tuple(part[self._is_bounded[cols]] for part in (rows, cols, vals))
        self._is_general = ~form.rows.touches(form.computed)
        self._is_general[self._bound_entries[0]] = False

    def _columns(self, parts: list[Simple]) -> Array:
        return reduce(np.logical_or, (p.columns for p in parts), np.zeros(self.form.width, bool))

    def offer(self, point: Point, guess: Dual, is_open: Array | None) -> Lagrangian:
        """`is_open` marks the rows whose multipliers the guess does not know. With None it is a
        solver's whole dual point, whose slopes at kinks are worth keeping."""
        state = self._start(guess, keep_kinks=is_open is None)
        if is_open is not None and (is_open := is_open & self._is_general).any():
            self._choose_multipliers(state, point, np.flatnonzero(is_open))
        if len(self.free):
            self._cancel_free(state, point)
        # A curved term can take any remainder, but far from the optimum that costs the most.
        has_choice = (self._is_curved & self._is_limited).any()
        tries = [(state.copy(), False), (state, True)] if has_choice else [(state, True)]
        found = [self._inside(self._absorb(each, point, curved)) for each, curved in tries]
        best = max(found, key=self._value) if has_choice else found[0]
        return self.checker.offer_dual(self._dual(best))

    def offer_flattest(self) -> None:
        self.checker.offer_dual(self._dual(self._flattest[0]))

    def proximal_step(self, point: Point, guess: Dual, curvature: float) -> Array:
        """The move of a proximal gradient step of length `1 / curvature`."""
        state = self._start(guess)
        self._clip_into_kinks(state, point, np.full(self.form.width, curvature))
        moved = point.z - state.gradient * ~self.form.computed / curvature
        return np.asarray(np.clip(moved, *self.bounds.limits) - point.z)

    # ---------------------------------------------------------------- states

    def _start(self, guess: Dual, *, keep_kinks: bool = False) -> _State:
        """The slopes of simple kinks can start at zero, since the gradient will fix them."""
        form = self.form
        values = np.zeros(self._spans[-1].stop if self._spans else form.rows.size)
        values[: form.rows.size] = rows = admissible(form, guess.rows)
        gradient = form.rows.adjoint(rows, form.cost.copy())
        for number in reversed(range(len(form.terms))):
            term, slopes = form.terms[number], guess.slopes[number]
            weighted = gradient[term.out, None] * slopes
            for part in () if keep_kinks else self.kinks:
                weighted[part.groups if part.number == number else slice(0)] = 0
            values[self._spans[number]] = weighted.ravel()
            if term.function.by_tangent:
                weighted = gradient[term.out, None] * term.function.minorant(slopes).slope
            term.argument.adjoint(weighted.ravel(), gradient)
        return _State(values, gradient)

    def _dual(self, state: _State) -> Dual:
        slopes = []
        for term, span in zip(self.form.terms, self._spans, strict=True):
            weight = state.gradient[term.out, None]
            slopes.append(state.values[span].reshape(term.shape) / np.where(weight, weight, 1))
        return Dual(state.values[: self.form.rows.size], tuple(slopes))

    def _value(self, state: _State) -> float:
        """The dual function, which takes no product with the data."""
        form, dual = self.form, self._dual(state)
        limits = np.where(dual.rows > 0, form.finite_limits[1], form.finite_limits[0])
        value = dual.rows @ (form.rows.const - limits)
        for term, slopes in zip(form.terms, dual.slopes, strict=True):
            minorant, weight = term.function.minorant(slopes), state.gradient[term.out]
            own = (minorant.slope * term.argument.const.reshape(term.shape)).sum(axis=1)
            value += weight @ np.where(weight, own - minorant.conjugate, 0)
        return float(np.nan_to_num(value, nan=-np.inf))

    @staticmethod
    def _add(state: _State, part: Simple, change: Array) -> Array:
        """Changes the part's weighted slopes, and returns them."""
        state.values[part.places] += change.ravel()
        part.add_gradient(change, state.gradient)
        return np.asarray(state.values[part.places].reshape(part.shape))

    # ---------------------------------------------------------- stationarity

    @cached_property
    def _stacked(self) -> Affine:
        return Affine.stack(self.form.maps)

    @cached_property
    def _free_columns(self) -> Matrix:
        return self._stacked.matrix(self.free, dense=None).T

    @cached_property
    def _row_matrix(self) -> Matrix:
        general = self.form.rows.take(np.flatnonzero(self._is_general))
        return general.matrix(np.arange(self.form.width), dense=None)

    def _choose_multipliers(self, state: _State, point: Point, rows: Array) -> None:
        """Least squares on the variables that are at no limit; or, for a few rows, the best
        multiplier of each in turn if the objective were linear over the box."""
        form, A, z = self.form, self._row_matrix, point.z
        places = (np.cumsum(self._is_general) - 1)[rows]
        if len(rows) > FEW or not self._is_bounded.any():
            is_inside = (np.abs(z - self.bounds.limits).min(axis=0) > 0) & ~form.computed
            is_inside &= ~self._columns(self.kinks + self._constraints)
            rows = np.flatnonzero(self._is_general)
            weights = 1.0 * np.isin(np.arange(len(rows)), places)
            change = np.zeros(len(state.values))
            target = -state.gradient[is_inside]
            change[rows] = least_change(A.T[is_inside], weights, target, self.iterations)
            self._move(state, change)
            return
        reach = FAR * (1 + np.abs(z).max())
        low, high = np.clip(self.bounds.limits, -reach, reach)
        for row, a in list(zip(rows, dense(A[places]), strict=True)) * (1 + 2 * (len(rows) > 1)):
            state.gradient -= state.values[row] * a
            # As the multiplier falls, each variable in turn jumps to its other bound.
            used = np.flatnonzero(a)
            ends = a[used] * low[used], a[used] * high[used]
            jumps = -state.gradient[used] / a[used]
            order = np.argsort(-jumps)
            sums = np.minimum(*ends).sum() + np.abs(ends[1] - ends[0])[order].cumsum()
            limits = np.array([form.upper[row], form.lower[row]]) - form.rows.const[row]
            found = np.append(jumps[order], jumps.min(initial=0))[np.searchsorted(sums, limits)]
            best = max(found[0], 0) if form.upper[row] < np.inf else 0
            state.values[row] = best or (min(found[1], 0) if form.lower[row] > -np.inf else 0)
            state.gradient += state.values[row] * a

    def _move(self, state: _State, change: Array) -> bool:
        """Adds a change as far as signs and slopes allow, and says whether they allowed all."""
        form, wanted = self.form, state.values + change
        moved = wanted.copy()
        moved[: form.rows.size] = admissible(form, wanted[: form.rows.size])
        for term, span in zip(form.terms, self._spans, strict=True):
            if change[span].any() and term.function.separable:
                weight = state.gradient[term.out, None] + TINY
                slopes = wanted[span].reshape(term.shape) / weight
                moved[span] += ((term.function.clip(slopes) - slopes) * weight).ravel()
        self._stacked.adjoint(moved - state.values, state.gradient)
        state.values = moved
        return bool((moved == wanted).all())

    def _cancel_free(self, state: _State, point: Point) -> None:
        """For the variables in no simple term, such as an intercept."""
        form = self.form
        for _ in range(ROUNDS):
            weights = self._movable.copy()
            rows = np.abs(state.values[: form.rows.size])
            rows[form.lower >= form.upper] = rows.max(initial=1)
            weights[: form.rows.size] *= rows
            for term, span, u in zip(form.terms, self._spans, point.arguments, strict=True):
                if term.function.separable and weights[span].any():
                    weight = state.gradient[term.out, None] + TINY
                    slopes = state.values[span].reshape(term.shape) / weight
                    own = _curvature(term.function, u, slopes, weight, np.abs(u).mean() + TINY)
                    weights[span] *= own.ravel()
            if self._move_free(state, weights):
                return

    def _move_free(self, state: _State, weights: Array) -> bool:
        target = -state.gradient[self.free]
        return self._move(state, least_change(self._free_columns, weights, target, self.iterations))

    @cached_property
    def _movable(self) -> Array:
        """One for each multiplier and slope that can change without changing a weight."""
        parts = [1.0 * self._is_general]
        for term in self.form.terms:
            is_plain = not (term.function.by_tangent or term.argument.uses(self.form.computed))
            parts.append(np.full(term.argument.size, 1.0 * is_plain))
        movable = np.concatenate(parts)
        for part in self.kinks + self._constraints + self._outer:
            movable[part.places] = 0
        return movable

    def _absorb(self, state: _State, point: Point | None, curved: bool) -> _State:
        """Kinks and bounds take what they can of the gradient, and a curved term, a constraint or
        they themselves take the rest."""
        curvature = np.zeros(self.form.width)
        for part in self._smooth if curved else ():
            if point and part.function.separable and (part.columns & self._is_limited).any():
                u = point.arguments[part.number][part.groups]
                weight = state.gradient[part.out, None]
                slopes = state.values[part.places].reshape(part.shape) / weight
                own = _curvature(part.function, u, slopes, weight, TINY)
                part.add_gradient(own * part.coefficients, curvature)
        if len(self.kinks) > 1 or self._smooth or self._constraints or self._is_bounded.any():
            self._clip_into_kinks(state, point, curvature)
        self._into_bounds(state, point, curvature)
        last = [*self._constraints, *reversed(self.kinks)]
        for part in [*self._smooth, *last] if curved else last:
            self._take_the_rest(state, part, part.cols)
        self._into_bounds(state, None, None)
        for part in () if curved else self._smooth:
            self._add(state, part, part.cancelling(state.gradient))
        return state

    def _take_the_rest(self, state: _State, part: Simple, columns: Index) -> None:
        gradient = np.zeros(self.form.width)
        gradient[columns] = state.gradient[columns]
        weighted = self._add(state, part, part.cancelling(gradient))
        state.gradient[columns] = 0
        if part.rows is not None:
            state.values[part.rows] = multipliers = _best_multipliers(part, part.rows, weighted)
            state.gradient[part.out] = multipliers * part.factors
        elif part.outer is not None and (needed := part.function.gauge(weighted)) is not None:
            state.gradient[part.out] -= needed  # the outer slopes must give it this weight
            self._take_the_rest(state, part.outer, part.out)
            state.gradient[part.out] = needed

    def _clip_into_kinks(self, state: _State, point: Point | None, curvature: Array) -> None:
        """With curvature this is Moreau's formula for the proximal step."""
        cones = [p for p in self._constraints if p.is_cone and curvature[p.cols].all()]
        for part in self.kinks + cones:
            weight = state.gradient[part.out, None]
            change = part.cancelling(state.gradient)
            if point is not None and curvature.any():
                u = point.arguments[part.number][part.groups]
                divisor = np.where(part.coefficients, part.coefficients, 1)
                change -= part.cancelling(curvature) * u / divisor
            old = state.values[part.places].reshape(part.shape)
            self._add(state, part, _in_range(part, old + change, weight) - old)

    def _into_bounds(self, state: _State, point: Point | None, curvature: Array | None) -> None:
        """Without `curvature` they take everything, even with the wrong sign."""
        rows, cols, vals = self._bound_entries
        if not len(rows):
            return
        gradient = state.gradient - sum_by(cols, state.values[rows] * vals, self.form.width)
        state.values[rows] = 0
        has_lower, has_upper = self._has_side
        for side, (sign, is_own) in enumerate(((-1, has_lower), (1, has_upper))):
            at = np.flatnonzero(is_own)
            net = -gradient[at]
            if curvature is not None and point is not None:
                net += curvature[at] * (point.z[at] - self.bounds.limits[side, at])
            is_kept = sign * net > 0
            if curvature is None:
                is_kept |= ~self._has_side[1 - side, at]
            net *= is_kept
            state.values[self.bounds.rows[side, at]] += net / self.bounds.coefficients[side, at]
            gradient[at] += net
        state.gradient = gradient

    # -------------------------------------------------------------- interior

    def _margins(self, state: _State) -> Array:
        """Concave functions of the state, none of which is negative in a dual point."""
        form = self.form
        sign = (form.upper < np.inf) * 1.0 - (form.lower > -np.inf)
        margins = [sign * state.values[: form.rows.size]]
        for part in self.kinks + self._constraints + self._outer:
            weighted = state.values[part.places].reshape(part.shape)
            if part.is_cone:
                rounding = noise(part.shape[1] ** 0.5) * np.linalg.norm(weighted, axis=1)
                margins.append(rounding - part.function.value(-weighted))
            elif part.has_fixed_weight and (gauge := part.function.gauge(weighted)) is not None:
                margins.append(state.gradient[part.out] - gauge)
        return np.concatenate(margins)

    def _inside(self, state: _State) -> _State:
        margins = self._margins(state)
        if not (is_outside := margins < 0).any():
            return state
        (centre, room), margins = self._flattest, margins[is_outside]
        if not (room.min() >= 0 and room[is_outside].min() > 0):
            centre, room = self._interior
        # The shares are found from the side of the state, where `1 - share` would lose digits.
        kept = (room[is_outside] / (room[is_outside] - margins)).min()
        share = (margins / (margins - room[is_outside])).max()
        if not 0 < share <= 1:
            return state
        state.values = kept * state.values + share * centre.values
        state.gradient = kept * state.gradient + share * centre.gradient
        return state

    def _zero(self) -> _State:
        """Slopes that must add up to one do so on constant arguments, where there are any."""
        flat = []
        for term in self.form.terms:
            slopes = np.zeros(term.shape)
            if isinstance(term.function, Max | LogSumExp):
                slopes = term.function.clip(1.0 * ~varying(term.argument).reshape(term.shape))
            flat.append(slopes)
        return self._start(Dual(np.zeros(self.form.rows.size), tuple(flat)))

    @cached_property
    def _flattest(self) -> tuple[_State, Array]:
        """With every slope and multiplier zero that can be; and its margins."""
        state = self._absorb(self._zero(), None, True)
        return state, np.where(state.gradient[self.free].any(), -1, self._margins(state))

    @cached_property
    def _interior(self) -> tuple[_State, Array]:
        """With the slopes of kinks near zero, and the multipliers of cones deep inside them."""
        form, state = self.form, self._zero()
        is_held = ~(self._is_curved | self._has_side.all(axis=0) | form.computed)
        target = -state.gradient * is_held
        if target.any() or self._constraints or (is_held & self._is_bounded).any():
            depth = DEEP * (np.linalg.norm(target) or 1)
            target += depth * is_held * (1.0 * self._has_side[0] - self._has_side[1])
            for part in filter(lambda part: part.is_cone, self._constraints):
                is_matrix, d = isinstance(part.function, LambdaMax), part.shape[1]
                inside = np.eye(math.isqrt(d)).ravel() if is_matrix else np.ones(d)
                part.add_gradient(np.broadcast_to(-depth * inside, part.shape), target)
            A = self._stacked.matrix(np.flatnonzero(is_held), dense=None).T
            self._move(state, least_change(A, self._movable, target[is_held], self.iterations))
        if len(self.free):
            self._move_free(state, self._movable)
        state = self._absorb(state, None, True)
        return state, self._margins(state)


def _in_range(part: Simple, weighted: Array, weight: Array) -> Array:
    """The nearest weighted slopes. A cone's weight is free, and follows from them."""
    if isinstance(part.function, LambdaMax):
        values, vectors = decompose(weighted)
        return compose(values.clip(0), vectors)
    return weighted.clip(0) if part.is_cone else weight * part.function.clip(weighted / weight)


def _curvature(
    function: Function, u: Array, slopes: Array, weight: Array, smoothing: float
) -> Array:
    """Of a separable function, times its weight."""
    diagonal = function.hessian(u, slopes, np.full(weight.shape, smoothing)).diagonal
    assert diagonal is not None
    return np.asarray(np.nan_to_num(weight * diagonal).clip(0))


def _best_multipliers(part: Simple, rows: Array, weighted: Array) -> Array:
    """Of simple constraints, for each value: exactly, if the function is a norm or a square."""
    if (gauge := part.function.gauge(weighted)) is not None:
        largest = np.full(rows.max() + 1, -np.inf)
        np.maximum.at(largest, rows, gauge / part.factors)
        return np.asarray(largest[rows])
    conjugates = np.abs(part.function.minorant(weighted).conjugate) / part.factors
    return np.asarray(np.sqrt(np.bincount(rows, conjugates)[rows] / (np.abs(part.limits) + TINY)))
