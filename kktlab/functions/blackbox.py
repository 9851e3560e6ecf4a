"""A function known only by calling it, such as the objective given to `scipy.optimize.minimize`."""

from __future__ import annotations

from collections.abc import Callable
from dataclasses import dataclass

import numpy as np

from kktlab.functions.base import Hessian, block_diagonal
from kktlab.functions.intervals import Interval
from kktlab.functions.smooth import Tangential
from kktlab.model.numbers import EPS, Array, finite_or_zero

STEP = 1e-6  # of a difference of gradients, as a share of the variable's size
LONG_STEP = 1e-4  # the same for gradients that are differences themselves
DIFFERENCE_ERROR = 1e-10  # assumed of such a gradient, as a share of its size and its change
TINY_STEP = 1e-9  # a step whose square is below rounding, and which is itself far above it
FARTHEST_TANGENT = 1e6  # beyond so many sizes, the gradient's rounding would hide a real slope
LEAST_SIZE = 1e-2  # an argument nearer zero is perturbed as if it were this large
SAMPLES = 3  # of the gradient's rounding error
MAX_NOISE = 1e3  # times the usual rounding error; what seems to be more is a kink
MAX_DENSE_ORDER = 1000  # a Hessian costs a call for each variable
VALUE_ERROR = 4 * EPS  # assumed of the callable, as a share of its value and of `|gradient| |u|`


@dataclass(frozen=True, eq=False)
class BlackBox(Tangential):
    """`call(u)` gives the value and the gradient, or NaN. It is called only inside the box.

    `convex` is the caller's word. The arguments are in units that make them about 1.
    """

    call: Callable[[Array], tuple[float, Array]]
    size: float = np.inf  # of the value's changes around its least, where that has been measured
    has_gradient: bool = True  # if not, `call` takes differences
    opaque = True
    __eq__ = object.__eq__
    __hash__ = object.__hash__

    def unit(self) -> float:
        return 1.0

    def project(self, u: Array) -> Array:
        return self.clip(u)

    def value(self, u: Array) -> Array:
        return np.array([self.call(row)[0] for row in u])

    def gradient(self, u: Array) -> Array:
        return np.array([self.call(row)[1] for row in u])

    def enclose(self, low: Array, high: Array) -> tuple[Array, Array]:
        # Nothing bounds a callable over a box. What the checker needs is its rounding error at a
        # point, and over wider boxes only an estimate, as a measure.
        low, high = self.clip(low), self.clip(high)
        middle, width = (low + high) / 2, high - low
        value, slope = self.value(middle), np.fmax(np.abs(self.gradient(middle)), 0)  # not NaN
        curvature = self.size if self.size < np.inf else 0.0
        spread = (slope * width).sum(axis=1) / 2 + curvature * (width.max(axis=1) / 2) ** 2
        spread += VALUE_ERROR * (np.abs(value) + (slope * np.abs(middle)).sum(axis=1))
        # Terms that cancel inside the callable, as in an expanded square, show in its curvature.
        spread += np.fmax(EPS * (self.first_order(middle)[2] * np.abs(middle)).sum(axis=1), 0)
        return value - spread, value + spread

    def first_order(self, u: Array) -> tuple[Array, Array, Array]:
        value, slope = self.value(u), self.gradient(u)
        # Around `u`, the gradient's first difference estimates |H||u| from below, and its second
        # difference, over so short a step, is the rounding error of the callable itself.
        length = TINY_STEP * np.maximum(np.abs(u), LEAST_SIZE)
        length = np.minimum(length, np.minimum(u - self.low, self.high - u) / 2)
        moved, noise = np.zeros((2, *u.shape))
        for shares in _perturbations(u.shape[1]):
            ahead, behind = (self.gradient(u + side * shares * length) - slope for side in (1, -1))
            # The smaller of the two is the one that has not crossed a kink.
            moved = np.fmax(moved, np.minimum(np.abs(ahead), np.abs(behind)) / TINY_STEP)
            noise = np.fmax(noise, np.abs(ahead + behind) / EPS)
        # Beside a pole the gradient's rounding would hide any slope, as it does far away.
        is_accurate = EPS * moved.max(axis=1) <= self.size
        value = np.where(is_accurate & (np.abs(u).max(axis=1) <= FARTHEST_TANGENT), value, np.nan)
        return value, slope, np.abs(slope) + moved + np.minimum(noise, MAX_NOISE * moved)

    def _hessian_times(self, u: Array, moves: Array, share: float = STEP) -> Array:
        """Differences of the gradient along each column of `moves`, stepping into the box."""
        slope, products = self.call(u)[1], np.zeros(moves.shape)
        for column, move in enumerate(moves.T):
            length = np.abs(move / np.maximum(np.abs(u), 1)).max()
            for step in (share / length, -share / length) if length else ():
                there = u + step * move
                if (self.clip(there) == there).all():
                    products[:, column] = (self.call(there)[1] - slope) / step
                    break
        return products

    def _finite_hessian_times(self, u: Array, moves: Array) -> Array:
        return finite_or_zero(self._hessian_times(u, moves))

    def derivatives(self, u: Interval, *, second: bool) -> tuple[Interval, Interval | None]:
        """Estimates over a tiny box. The Hessian lies between a forward difference and a backward
        one twice as long, which disagree at a kink and where higher derivatives prevail."""
        at, moves = self.clip(u.middle), np.eye(u.shape[1])
        _, slope, terms = self.first_order(at)
        share, step = (VALUE_ERROR, STEP) if self.has_gradient else (DIFFERENCE_ERROR, LONG_STEP)
        if not second:
            change = (terms * u.radius / np.maximum(np.abs(at), LEAST_SIZE)).max(axis=1)
            return Interval.around(slope, share * terms + change[:, None]), None
        ends = [[self._hessian_times(row, moves, h) for row in at] for h in (step, -2 * step)]
        hessian = Interval(np.min(ends, axis=0), np.max(ends, axis=0))
        hessian += Interval.around(0.0, share / step * terms[:, :, None])
        # Differences along the axes alone would miss the kinks of `|x y|`, which run along them.
        mixed = self._inward(at, 2 * step)
        seen = np.array([self._hessian_times(row, mixed, step) for row in at])
        missed = np.abs(seen - hessian.middle @ mixed) - hessian.radius @ np.abs(mixed)
        missed = (missed / np.abs(mixed).sum(axis=0).clip(EPS)).max(axis=2).clip(0)
        if not self.has_gradient:
            missed = np.maximum(missed, self._missed_by_long_steps(at, hessian, mixed)[:, None])
        hessian += Interval.around(0.0, missed[:, :, None])
        reach = u.radius + share * np.maximum(np.abs(at), 1)
        change = (hessian.magnitude @ reach[:, :, None])[:, :, 0]
        return Interval.around(slope, share * terms + change), hessian

    def _inward(self, u: Array, share: float) -> Array:
        """Mixed directions, as columns, along which a step of `share` stays in the box."""
        moves, step = _perturbations(u.shape[1]), share * np.maximum(np.abs(u), 1).max()
        can_rise, can_fall = (u + step <= self.high).all(axis=0), (u - step >= self.low).all(axis=0)
        return np.where(can_rise & can_fall, moves, np.abs(moves) * (1.0 * can_rise - can_fall)).T

    def _missed_by_long_steps(self, u: Array, hessian: Interval, moves: Array) -> Array:
        """The curvature that values a short step apart show, beyond `hessian` and rounding."""
        missed, value = np.zeros(len(u)), self.value(u)
        low, high = self.enclose(u, u)
        for move in moves.T if moves.any() else ():
            near, far = (self.value(self.clip(u + k * STEP * move)) for k in (1, 2))
            rounding = 4 * (high - low + VALUE_ERROR * np.abs(far))
            expected = STEP**2 * hessian.middle @ move @ move
            rounding += STEP**2 * hessian.radius @ np.abs(move) @ np.abs(move)
            excess = np.abs(far - 2 * near + value - expected) - rounding
            missed = np.maximum(missed, excess / (STEP * np.abs(move).sum()) ** 2)
        return missed

    def hessian(self, u: Array, dual: Array, smoothing: Array) -> Hessian:
        at, d = self.clip(dual), u.shape[1]
        if d > MAX_DENSE_ORDER:
            return Hessian(
                operator=lambda moves: np.array(list(map(self._finite_hessian_times, at, moves)))
            )
        return block_diagonal(self._finite_hessian_times(row, np.eye(d)) for row in at)


def _perturbations(d: int) -> Array:
    """Of random sign and of uneven size, so that two equal columns cannot cancel."""
    random = np.random.default_rng(0)
    signs: Array = random.choice([-1.0, 1.0], (SAMPLES, d))
    return signs * random.uniform(0.5, 1, (SAMPLES, d))
