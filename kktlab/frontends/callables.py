"""A user's Python function and its derivative, called safely."""

from __future__ import annotations

import math
import time
from collections.abc import Callable
from dataclasses import dataclass
from functools import lru_cache
from typing import Any

import numpy as np
from propcache import cached_property

from kktlab.errors import InputError
from kktlab.frontends.differences import Differences
from kktlab.model.numbers import Array, dense, real_array

CACHED_POINTS = 8  # points; the search evaluates the last few repeatedly


@dataclass(frozen=True, eq=False)
class Box:
    """The bounds on `x`, and the typical size of each entry."""

    low: Array
    high: Array
    sizes: Array  # powers of two, so that scaling by them rounds nothing

    def with_sizes(self, sizes: Array) -> Box:
        sizes = np.minimum(sizes, self.high - self.low)
        return Box(self.low, self.high, 2 ** np.floor(np.log2(np.where(sizes > 0, sizes, 1))))


class Differentiable:
    """A vector function of `x`. `jac` is a function, or True if `fun` returns both.

    With any other `jac` the derivative comes from differences, with steps that suit the point `at`.
    """

    def __init__(
        self, name: str, fun: Any, jac: Any, args: tuple[Any, ...], box: Box, at: Array
    ) -> None:
        if not callable(fun):
            raise InputError(f"{name} must be a function, but is {type(fun).__name__}.")
        self.name, self.box, self._at = name, box, at
        self.deadline = math.inf  # for differences, which cost four calls for each variable
        self._fun, self._jac, self._args = fun, jac, args
        self.has_derivative = jac is True or callable(jac)
        # At the claimed point an exception is the user's to see; elsewhere it marks the domain.
        self.size = len(self._split(at)[0])
        if self.has_derivative:
            self._evaluate(at)
        self._cached = lru_cache(CACHED_POINTS)(self._evaluate_or_nan)

    @cached_property
    def differences(self) -> Differences:
        with np.errstate(all="ignore"):
            return Differences(self.values, self.box.low, self.box.high, self.box.sizes, self._at)

    def _call(self, function: Callable[..., Any], x: Array) -> Any:
        with np.errstate(all="ignore"):
            return function(x.copy(), *self._args)

    def _split(self, x: Array) -> tuple[Array, Any]:
        returned = self._call(self._fun, x)
        if self._jac is True and not (isinstance(returned, tuple | list) and len(returned) == 2):
            raise InputError(f"With jac=True, {self.name} must return (value, gradient).")
        value, derivative = returned if self._jac is True else (returned, None)
        return _floats(value).ravel(), derivative

    def values(self, x: Array) -> Array:
        try:
            return self._split(x)[0]
        except (ArithmeticError, ValueError):  # as `math.log` and `math.exp` raise
            return np.full(self.size, np.nan)

    def _evaluate(self, x: Array) -> tuple[Array, Array]:
        values, derivative = self._split(x)
        if not self.has_derivative:
            if time.monotonic() > self.deadline:
                return values, np.full((self.size, len(x)), np.nan)
            return values, self.differences.jacobian(x, values)
        derivative = derivative if self._jac is True else self._call(self._jac, x)
        derivative = _floats(dense(derivative))
        if derivative.size != self.size * len(x):
            raise InputError(
                f"The jac of {self.name} has shape {derivative.shape}, "
                f"but needs ({self.size}, {len(x)})."
            )
        return values, derivative.reshape(self.size, len(x))

    def _evaluate_or_nan(self, key: bytes) -> tuple[Array, Array]:
        x = np.frombuffer(key)
        undefined = np.full(self.size, np.nan), np.full((self.size, len(x)), np.nan)
        try:
            return self._evaluate(x) if np.isfinite(x).all() else undefined
        except (ArithmeticError, ValueError):
            return undefined

    def __call__(self, x: Array) -> tuple[Array, Array]:
        """The values and the Jacobian; NaN outside the domain."""
        return self._cached(x.tobytes())

    def component(
        self, index: int, sign: float, with_gradient: bool
    ) -> Callable[[Array], tuple[float, Array]]:
        """One value and its gradient, over `x / sizes`."""

        def call(x: Array) -> tuple[float, Array]:
            if not with_gradient:
                return sign * float(self.values(x * self.box.sizes)[index]), x * np.nan
            values, jacobian = self(x * self.box.sizes)
            return sign * float(values[index]), sign * jacobian[index] * self.box.sizes

        return call


def _floats(values: Any) -> Array:
    """A copy, since a function may reuse its buffer; NaN where it has left the real numbers."""
    array = np.asarray(values)
    if array.dtype.kind == "c":
        array = np.where(array.imag == 0, array.real, np.nan)
    if array.dtype.kind not in "fiub":
        array = real_array(values, "What the function returned")
    return np.array(array, dtype=float)
