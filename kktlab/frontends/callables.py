"""A user's Python function and its derivative: calling them safely, and testing that they agree."""

from __future__ import annotations

import warnings
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from functools import lru_cache
from typing import Any

import numpy as np
from scipy import sparse

from kktlab.errors import InputError
from kktlab.numbers import EPS, Array, real_array

REMEMBERED = 8  # points; the search returns to the last few again and again
DIFFERENCE_STEP = 1e-4  # for a missing derivative; a fourth-order formula is then good to 1e-12
CHECK_STEPS = 10.0 ** -np.arange(2, 9)
BEND_STEPS = 10.0 ** -np.arange(5, 15)  # tried only before a derivative is refused
MAX_CHECKED = 200  # with more variables, a gradient is tested along this many mixed directions
AGREEMENT = 1e-7  # a derivative this near its differences, relatively, is right
STEADY = 0.2  # a mismatch that changes by less over two decades of step is no artefact of the step
PROBES = np.repeat([0.01, 0.1, 1.0, 10.0], 4)  # how far from the point its shape is sampled
AFFINE = 1e-9  # the relative departure from its tangent that an affine function may show


@dataclass(frozen=True, eq=False)
class Box:
    low: Array
    high: Array
    sizes: Array  # powers of two, so that scaling by them rounds nothing

    def with_sizes(self, sizes: Array) -> Box:
        sizes = np.minimum(sizes, self.high - self.low)
        return Box(self.low, self.high, 2 ** np.floor(np.log2(np.where(sizes > 0, sizes, 1))))


class Differentiable:
    """A vector function of `x`. `jac` is a function, True if `fun` returns both, or None."""

    def __init__(
        self, name: str, fun: Any, jac: Any, args: tuple[Any, ...], box: Box, at: Array
    ) -> None:
        if not callable(fun):
            raise InputError(f"{name} must be a function, but is {type(fun).__name__}.")
        self.name, self.box = name, box
        self._fun, self._jac, self._args = fun, jac, args
        self.has_derivative = jac is True or callable(jac)
        # At the claimed point an exception is the user's to see; elsewhere it marks the domain.
        self.size = len(self._values(at))
        self._both(at)
        self._remembered = lru_cache(REMEMBERED)(self._guarded_both)

    def _call(self, function: Callable[..., Any], x: Array) -> Any:
        with warnings.catch_warnings(), np.errstate(all="ignore"):
            warnings.simplefilter("ignore")
            return function(x.copy(), *self._args)

    def _split(self, x: Array) -> tuple[Array, Any]:
        returned = self._call(self._fun, x)
        if self._jac is True and not (isinstance(returned, tuple | list) and len(returned) == 2):
            raise InputError(f"With jac=True, {self.name} must return (value, gradient).")
        value, derivative = returned if self._jac is True else (returned, None)
        return _floats(value).ravel(), derivative

    def _values(self, x: Array) -> Array:
        return self._split(x)[0]

    def values(self, x: Array) -> Array:
        try:
            return self._values(x)
        except (ArithmeticError, ValueError):  # as `math.log` and `math.exp` raise
            return np.full(self.size, np.nan)

    def _both(self, x: Array) -> tuple[Array, Array]:
        values, derivative = self._split(x)
        if not self.has_derivative:
            return values, self._differences(x, values)
        derivative = derivative if self._jac is True else self._call(self._jac, x)
        derivative = _floats(derivative.toarray() if sparse.issparse(derivative) else derivative)
        if derivative.size != self.size * len(x):
            raise InputError(
                f"The jac of {self.name} has shape {derivative.shape}, "
                f"but needs ({self.size}, {len(x)})."
            )
        return values, derivative.reshape(self.size, len(x))

    def _guarded_both(self, key: bytes) -> tuple[Array, Array]:
        x = np.frombuffer(key)
        undefined = np.full(self.size, np.nan), np.full((self.size, len(x)), np.nan)
        try:
            return self._both(x) if np.isfinite(x).all() else undefined
        except (ArithmeticError, ValueError):
            return undefined

    def __call__(self, x: Array) -> tuple[Array, Array]:
        """The values and the Jacobian; NaN outside the domain."""
        return self._remembered(x.tobytes())

    def component(self, index: int, sign: float) -> Callable[[Array], tuple[float, Array]]:
        """One value and its gradient, over `x / sizes`."""

        def call(x: Array) -> tuple[float, Array]:
            values, jacobian = self(x * self.box.sizes)
            return sign * float(values[index]), sign * jacobian[index] * self.box.sizes

        return call

    def _differences(self, x: Array, values: Array) -> Array:
        """Fourth-order differences, one-sided near a bound."""
        box, jacobian = self.box, np.zeros((self.size, len(x)))
        above, below = box.high - x, x - box.low
        steps = np.minimum(DIFFERENCE_STEP * box.sizes, np.maximum(above, below) / 4)
        for j in np.flatnonzero(steps):
            stencil = {-2: 1, -1: -8, 1: 8, 2: -1}
            if min(above[j], below[j]) < 2 * steps[j]:
                stencil = {1: 48, 2: -36, 3: 16, 4: -3}
            step = steps[j] if above[j] >= below[j] else -steps[j]
            for multiple, weight in stencil.items():
                there = x.copy()
                there[j] += multiple * step
                jacobian[:, j] += weight * (self.values(there) - values) / (12 * step)
        return jacobian

    def _inside(self, x: Array) -> bool:
        return bool(((self.box.low <= x) & (x <= self.box.high)).all())

    # ------------------------------------------------------------------ checks

    def check_derivative(self, x: Array) -> None:
        """Refuses a derivative that lies outside the slopes of the secants on both sides, by an
        amount that neither curvature (which shrinks with the step) nor rounding (which grows)
        accounts for. A subgradient at a kink passes."""
        values, jacobian = self(x)
        if not (self.has_derivative and np.isfinite(values).all()):
            return
        noise = 4 * EPS * (np.abs(values) + np.abs(jacobian) @ np.abs(x))
        for label, direction in self._directions(x):
            slope, run = jacobian @ direction, []
            for step in CHECK_STEPS:
                if not (secants := self._secants(x, direction, step)):
                    continue
                nearest = np.clip(slope, np.min(secants, axis=0), np.max(secants, axis=0))
                mismatch = slope - nearest
                is_clear = np.abs(mismatch) > noise / step + AGREEMENT * np.abs(slope)
                run.append(np.where(is_clear, mismatch, np.nan))
                steady = np.ptp(run[-3:], axis=0) < STEADY * np.abs(mismatch)
                if len(run) < 3 or not steady.any():
                    continue
                # A sharp bend, nearer than these steps, also leaves a steady mismatch.
                allowed = STEADY * np.abs(mismatch)
                for closer in BEND_STEPS[step > BEND_STEPS]:
                    if secants := self._secants(x, direction, closer):
                        agrees = (np.abs(secants - slope) < allowed) & (np.array(secants) != 0)
                        steady &= ~(agrees.all(axis=0) & (noise / closer < allowed))
                for row in np.flatnonzero(steady):
                    unit = np.abs(direction).max()
                    raise InputError(
                        f"The jac of {self.name} does not match the function: along {label} it "
                        f"gives {slope[row] / unit:.6g}, and differences give "
                        f"{nearest[row] / unit:.6g}. Correct it, and run the solver again."
                    )

    def _secants(self, x: Array, direction: Array, step: float) -> list[Array]:
        """On each side that is within the bounds and the domain."""
        ends = [(t, x + t * direction) for t in (step, -step)]
        secants = [(self.values(at) - self(x)[0]) / t for t, at in ends if self._inside(at)]
        return [secant for secant in secants if np.isfinite(secant).all()]

    def _directions(self, x: Array) -> Iterator[tuple[str, Array]]:
        box = self.box
        sizes = np.where(box.high - x >= x - box.low, 1, -1) * np.maximum(box.sizes, np.abs(x))
        sizes = sizes * (box.low < box.high)
        weights = np.random.default_rng(0).uniform(0.5, 1, len(x)) if x[MAX_CHECKED:].size else 1
        for first in range(min(len(x), MAX_CHECKED)):
            direction = np.zeros(len(x))
            direction[first::MAX_CHECKED] = (sizes * weights)[first::MAX_CHECKED]
            alone = first + MAX_CHECKED >= len(x)
            label = f"x[{first}]" if alone else f"a mix of x[{first}::{MAX_CHECKED}]"
            yield label, direction * (np.sign(sizes[first]) or 1 if alone else 1)

    def departure(self, x: Array, there: Array) -> Array:
        """For each component, 1 if it is above its tangent at `x`, -1 if below, 0 if on it, and
        NaN if it has no value."""
        (values, jacobian), found = self(x), self.values(there)
        excess = found - values - jacobian @ (there - x)
        terms = np.abs(found) + np.abs(values) + np.abs(jacobian) @ (np.abs(x) + np.abs(there))
        return np.where(np.abs(excess) <= AFFINE * terms, 0, np.sign(excess))

    def departures(self, x: Array) -> tuple[Array, Array]:
        """Which components are seen below their tangent at `x` somewhere, and which above it."""
        random, box = np.random.default_rng(0), self.box
        moves = (reach * box.sizes * random.uniform(-1, 1, len(x)) for reach in PROBES)
        seen = np.array([self.departure(x, np.clip(x + move, box.low, box.high)) for move in moves])
        return np.any(seen < 0, axis=0), np.any(seen > 0, axis=0)


def _floats(values: Any) -> Array:
    """A copy, since a function may reuse its buffer; NaN where it has left the real numbers."""
    array = np.asarray(values)
    if array.dtype.kind == "c":
        array = np.where(array.imag == 0, array.real, np.nan)
    if array.dtype.kind not in "fiub":
        array = real_array(values, "What the function returned")
    return np.array(array, dtype=float)
