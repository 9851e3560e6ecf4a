"""The one interface behind which every convex function sits.

A function is applied to a batch: `u` has one row of `d` arguments for each of `m` values. Concave
functions are stored negated. Cones need no interface of their own, since each is a sublevel set:
`X` is positive semidefinite where `lambda_max(-X) <= 0`.

The checker relies on `project`, `value`, `enclose`, `minorant` and `recession`. The other methods
only guide the search, so a fault in them can cost a verdict but cannot make a false one.
"""

from __future__ import annotations

from collections.abc import Callable
from dataclasses import dataclass
from typing import Any, ClassVar, Protocol, cast

import numpy as np
from propcache import cached_property

from kktlab.errors import UnsupportedError
from kktlab.model.affine import Affine
from kktlab.model.numbers import Array, Matrix

FUNCTIONS: dict[str, type[Function]] = {}


class Minorant:
    """Fenchel-Young: `phi(u) >= <slope, u> - conjugate` for every `u`. They are (m, d) and (m,)."""

    def __init__(
        self,
        slope: Array,
        conjugate: Array,
        terms: Callable[[], Array] | None = None,
        coarse: Array | None = None,
    ) -> None:
        self.slope, self.conjugate, self._find_terms = slope, conjugate, terms
        self.coarse = coarse  # larger than `terms`, where a search cannot meet their rounding

    @cached_property
    def terms(self) -> Array:
        """(m, d): the size of what was summed to give the slope, for its rounding error."""
        return np.abs(self.slope) if self._find_terms is None else self._find_terms()


@dataclass(frozen=True)
class Stiffness:
    """How the slope answers a move `du`: the gradient of the least, over a scalar `tau`, of

        (du - tau * null)' W (du - tau * null) / 2 + anchor * tau^2 / 2.

    This is the Hessian where the function is smooth, and very large across a kink, where the
    slope can change at no cost. `W` is an (m, d) diagonal, a matrix over all `m * d` arguments,
    or a function that maps an (m, d, k) array of moves to their answers.
    """

    diagonal: Array | None = None
    matrix: Matrix | None = None
    operator: Callable[[Array], Array] | None = None
    null: Array | None = None
    anchor: Array | float = 0.0


class Cones(Protocol):
    """Where a function writes its epigraph as conic constraints."""

    def variable(self, size: Array) -> Affine:
        """New variables, one for each entry of `size`, which says how large to expect them."""

    def size(self, entries: Affine) -> Array:
        """How large to expect each entry; positive."""

    def add(self, cone: str, parts: list[Affine], count: int = 1, power: Any = None) -> None:
        """Put `Affine.side_by_side(parts, count)` in `count` cones of one kind.

        "zero", "nonneg"; "soc": `|rest| <= first`; "exp": `y exp(x / y) <= z`;
        "power": `|z| <= x^power y^(1 - power)`; "psd": a whole symmetric matrix.
        """


@dataclass(frozen=True)
class Function:
    """A closed convex function. Subclasses are frozen dataclasses, and register themselves."""

    polyhedral: ClassVar[bool] = False  # piecewise linear
    kinked: ClassVar[bool] = False  # some points have more than one slope
    separable: ClassVar[bool] = False  # each entry of a slope can change on its own
    # The dual parameter is a point of tangency, not a slope, for want of a closed conjugate.
    by_tangent: ClassVar[bool] = False
    semidefinite_domain: ClassVar[bool] = False  # the argument is a matrix that must be PSD
    logarithmic: ClassVar[bool] = False  # it is zero at 1, so that a limit of 0 hides a constant

    def __init_subclass__(cls) -> None:
        FUNCTIONS[cls.__name__] = cls

    @property
    def is_convex(self) -> bool:
        """Whether convexity is established. If not, the function gives no lower bound."""
        return True

    def nonnegative(self, d: int) -> Array | None:
        """Which of the `d` arguments the domain holds to be at least zero."""
        return None

    def is_finite_everywhere(self, d: int) -> bool:
        """If so, a value that is not finite is an overflow."""
        return self.nonnegative(d) is None and not (self.semidefinite_domain or self.by_tangent)

    def project(self, u: Array) -> Array:
        """The nearest point of the closure of the domain."""
        held = self.nonnegative(u.shape[1])
        return u if held is None else np.where(held, np.maximum(u, 0), u)

    def off_pole(self, u: Array, leeway: Array) -> Array:
        """Arguments within `leeway` of `u` at which the value is finite, if the domain is not
        closed and has such a point; else `u`."""
        return u

    def value(self, u: Array) -> Array:
        """The values at projected arguments; infinite at a pole."""
        raise NotImplementedError

    def enclose(self, low: Array, high: Array) -> tuple[Array, Array]:
        """Bounds on `value(project(u))` over the box `low <= u <= high`."""
        raise NotImplementedError

    def clip(self, dual: Array) -> Array:
        """A nearby dual parameter at which the conjugate is finite."""
        return dual

    def conjugate(self, slope: Array) -> Array:
        """`sup(<slope, u> - phi(u))` at a clipped slope; zero for homogeneous functions."""
        return np.zeros(len(slope))

    def minorant(self, dual: Array) -> Minorant:
        """An affine function below this one, from any dual parameter at all."""
        slope = self.clip(dual)
        return Minorant(slope, self.conjugate(slope))

    def recession(self, u: Affine, count: int) -> tuple[Function | None, list[Affine]]:
        """The growth rate along a direction `u`: a function of it (None for zero), valid where
        each of the listed maps is at most zero. The default suits homogeneous functions."""
        return self, []

    # ------------------------------------------------------------ for the search

    def unit(self) -> float:
        """The size of argument that the formula itself singles out, as `exp` does 1; else 0."""
        return 0.0

    def variation(self, size: Array) -> Array:
        """Roughly how much the values change over arguments of this size."""
        low, high = self.enclose(size / 2, size)
        return np.asarray(high - low)

    def argument_size(self, value: Array, d: int) -> Array:
        """Roughly how large each argument must be to give `value`; (m, d), 0 if unknown."""
        return np.repeat(value[:, None], d, axis=1)

    def related_sizes(self, known: Array) -> Array:
        """The arguments' sizes, with those that are 0 filled in where the others imply them."""
        return known

    def dual_at(self, u: Array, softness: Array) -> Array:
        """A dual parameter whose Fenchel gap at `u` is about `softness` (m, 1) at most.

        That is the gradient, but a point within `softness` of a kink counts as on it.
        """
        raise NotImplementedError

    def stiffness(self, u: Array, dual: Array, softness: Array) -> Stiffness:
        raise NotImplementedError

    def epigraph(self, cones: Cones, u: Affine, t: Affine, size: Array) -> None:
        """Write `phi(u) <= t`. `size` (m, d) says how large to expect `u`, and is positive."""
        raise UnsupportedError(f"{type(self).__name__} has no conic form.")


def typed(values: Any) -> Array:
    """`values` itself. Proofs run `value`, `clip` and `conjugate` on rational enclosures, which
    `np.asarray` would refuse; so those formulas also use no rounded constant, such as `np.e`."""
    return cast(Array, values)


def enclose_by_size(function: Function, low: Array, high: Array) -> tuple[Array, Array]:
    """For a norm that depends only on, and grows with, the size of each entry."""
    nearest = np.maximum(np.maximum(low, -high), 0)
    return function.value(nearest), function.value(np.maximum(-low, high))


def onto_apex(u: Array, leeway: Array) -> Array:
    """For a perspective, whose last argument may be zero only if all the others are."""
    is_near = (u[:, -1] == 0) & (np.abs(u) <= leeway).all(axis=1)
    return np.where(is_near[:, None], 0, u)


def spread(t: Affine, d: int) -> Affine:
    """Each entry of `t`, `d` times over."""
    return t.take(np.repeat(np.arange(t.size), d))


def row_sums(u: Affine, count: int) -> Affine:
    """The sum of each of `count` equal groups of entries."""
    return u.sum_into(np.repeat(np.arange(count), u.size // count), count)


def filled(like: Affine, value: Any) -> Affine:
    """A constant with as many entries as `like`."""
    return Affine.constant(np.broadcast_to(value, like.size))
