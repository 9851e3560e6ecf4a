"""The one interface behind which every convex function sits.

A function is applied to a batch: `u` has one row of `d` arguments for each of `m` values. Concave
functions are stored negated, and cones are sublevel sets: see `model.cones`.

`Function` lists its facts in three groups: those that the checker trusts, those that files hold,
and those that guide the search. A fault in the last group can cost a verdict on a point but cannot
make a false one. Supplied multipliers and price intervals are also checked against `dual_at`.
"""

from __future__ import annotations

import inspect
import math
from collections.abc import Callable
from dataclasses import dataclass, fields
from fractions import Fraction
from typing import TYPE_CHECKING, Any, ClassVar, Protocol, cast

import numpy as np
from propcache import cached_property
from scipy import sparse

from kktlab.errors import UnsupportedError
from kktlab.model.affine import Affine
from kktlab.model.numbers import TINY, Array, Matrix

if TYPE_CHECKING:
    from kktlab.storage.values import Node

FUNCTIONS: dict[str, type[Function]] = {}  # by the name that a certificate file gives each
USER = "user."  # starts the name of a class from outside kktlab, so that it hides none of these
# Relative steps of central differences, which balance rounding against truncation.
SLOPE_STEP, CURVATURE_STEP = 1e-5, 1e-4
# For each type of parameter that a file can hold: its plain value, and how to read that back.
_PARAMETERS: dict[str, tuple[Callable[[Any], Any], Callable[[Node], Any]]] = {
    "bool": (bool, lambda node: node.of(bool)),
    "int": (int, lambda node: node.of(int)),
    "str": (str, lambda node: node.of(str)),
    "float": (float, lambda node: node.finite()),
    "tuple[float, ...]": (
        lambda values: list(map(float, values)),
        lambda node: tuple(item.finite() for item in node.items()),
    ),
}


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
class Hessian:
    """A generalised Hessian: that of the minimum, over a scalar `tau`, of

        (du - tau * null)' W (du - tau * null) / 2 + null_curvature * tau^2 / 2.

    This is the Hessian where the function is smooth, and very large across a kink, where the
    slope can change at no cost. `W` is an (m, d) diagonal, a matrix over all `m * d` arguments,
    or a function that maps an (m, d, k) array of steps to their products with `W`.
    """

    diagonal: Array | None = None
    matrix: Matrix | None = None
    operator: Callable[[Array], Array] | None = None
    null: Array | None = None
    null_curvature: Array | float = 0.0

    def times(self, moves: Array) -> Array:
        """Its product with each of `k` steps of the arguments, all (m, d, k)."""
        product = self._w_times(moves)
        if self.null is None:
            return product
        along = self._w_times(self.null[:, :, None])
        curvature = (along[:, :, 0] * self.null).sum(axis=1) + self.null_curvature
        tau = np.einsum("md,mdk->mk", along[:, :, 0], moves)
        return typed(product - along * (tau / np.where(curvature, curvature, 1)[:, None])[:, None])

    def _w_times(self, steps: Array) -> Array:
        if self.diagonal is not None:
            return typed(self.diagonal[:, :, None] * steps)
        if self.operator is not None:
            return self.operator(steps)
        return np.asarray(self.matrix @ steps.reshape(-1, steps.shape[2])).reshape(steps.shape)


class Cones(Protocol):
    """Where a function writes its epigraph as conic constraints."""

    def variable(self, size: Array) -> Affine:
        """New variables, one for each entry of `size`, which says how large to expect them."""

    def size(self, entries: Affine) -> Array:
        """How large to expect each entry; positive."""

    def vanishes(self, entries: Affine) -> Array:
        """Which entries are known to be zero at every point."""

    def add(self, cone: str, parts: list[Affine], count: int = 1, power: Any = None) -> None:
        """Put `Affine.side_by_side(parts, count)` in `count` cones of one kind.

        "zero", "nonneg"; "soc": `|rest| <= first`; "exp": `y exp(x / y) <= z`;
        "power": `|z| <= x^power y^(1 - power)`; "psd": a whole symmetric matrix.
        """


@dataclass(frozen=True)
class Function:
    """A closed convex function. Subclasses are frozen dataclasses, and register themselves."""

    homogeneous: ClassVar[bool] = False  # `phi(t u) = t phi(u)` for `t >= 0`
    polyhedral: ClassVar[bool] = False  # piecewise linear
    kinked: ClassVar[bool] = False  # some points have more than one slope
    separable: ClassVar[bool] = False  # each entry of a slope can change on its own
    # The dual parameter is a point of tangency, not a slope, for want of a closed conjugate.
    by_tangent: ClassVar[bool] = False
    nonnegative_domain: ClassVar[bool] = False  # every argument must be at least zero
    semidefinite_domain: ClassVar[bool] = False  # the argument is a matrix that must be PSD
    # `value`, `clip` and `conjugate` round no constant, so proofs may run them on intervals.
    provable: ClassVar[bool] = False
    opaque: ClassVar[bool] = False  # its formula is unknown, and may have a constant term
    logarithmic: ClassVar[bool] = False  # it is zero at 1; for the search's scaling
    stored_name: ClassVar[str]

    def __init_subclass__(cls, *, abstract: bool = False) -> None:
        # Functions are compared and saved by their fields alone.
        if "__init__" in vars(cls) and "__dataclass_fields__" not in vars(cls):
            raise TypeError(f"Give {cls.__name__} the fields of a frozen dataclass, not __init__.")
        is_builtin = cls.__module__.startswith("kktlab.functions.")
        cls.stored_name = cls.__name__ if is_builtin else USER + cls.__name__
        if not abstract:
            FUNCTIONS[cls.stored_name] = cls

    # ----------------------------------------------------------- for the checker

    @property
    def is_convex(self) -> bool:
        """Whether convexity is established. If not, the function gives no lower bound."""
        return True

    def is_valid(self, d: int) -> bool:
        """Whether these parameters give the function that the class describes, of `d` numbers."""
        return True

    @property
    def semidefinite_parts(self) -> int:
        """How many matrices the argument consists of, if each must be PSD; else 0."""
        return int(self.semidefinite_domain)

    def nonnegative(self, d: int) -> Array | None:
        """Which of the `d` arguments the domain holds to be at least zero."""
        return np.ones(d, dtype=bool) if self.nonnegative_domain else None

    def is_finite_everywhere(self, d: int) -> bool:
        """If so, a value that is not finite is an overflow."""
        return self.nonnegative(d) is None and not (self.semidefinite_domain or self.by_tangent)

    def project(self, u: Array) -> Array:
        """The nearest point of the closure of the domain."""
        held = self.nonnegative(u.shape[1])
        return u if held is None else np.where(held, np.maximum(u, 0), u)

    def off_pole(self, u: Array, radius: Array) -> Array:
        """Arguments within `radius` of `u` at which the value is finite, if the domain is not
        closed and has such a point; else `u`."""
        return u

    def value(self, u: Array) -> Array:
        """The values at projected arguments; infinite at a pole."""
        raise NotImplementedError(f"{type(self).__name__} needs a method `value`.")

    def minimiser(self) -> float:
        """Where the function is least in each argument, whatever the others are: `-inf` if it is
        increasing, `inf` if it is decreasing, and NaN if there is no such place."""
        return math.nan

    def monotonicity(self, low: Array, high: Array) -> tuple[Array, Array]:
        """In which arguments it is known to increase, and to decrease, throughout the box."""
        return self.project(low) >= self.minimiser(), high <= self.minimiser()

    def enclose(self, low: Array, high: Array) -> tuple[Array, Array]:
        """Bounds on `value(project(u))` over the box `low <= u <= high`."""
        if not math.isinf(self.minimiser()):
            raise NotImplementedError("A function that is not monotone needs its own `enclose`.")
        ends = self.value(self.project(low)), self.value(self.project(high))
        return ends if self.minimiser() < 0 else ends[::-1]

    def clip(self, dual: Array) -> Array:
        """A nearby dual parameter at which the conjugate is finite."""
        return dual

    def conjugate(self, slope: Array) -> Array:
        """`sup(<slope, u> - phi(u))` at a clipped slope."""
        if not self.homogeneous:
            raise NotImplementedError("A function that is not homogeneous needs its `conjugate`.")
        return np.zeros(len(slope))

    def minorant(self, dual: Array) -> Minorant:
        """An affine function below this one, from any dual parameter at all."""
        slope = self.clip(dual)
        return Minorant(slope, self.conjugate(slope))

    def recession(self, u: Affine, count: int) -> tuple[Function | None, list[Affine]]:
        """The growth rate along a direction `u`: a function of it (None for zero), valid where
        each of the listed maps is at most zero. No function grows along `u = 0`."""
        return (self, []) if self.homogeneous else (None, [u, -u])

    def exact(self, exponents: Callable[[Any, float], Any]) -> Function | None:
        """The function whose formulas a proof runs on intervals. `exponents(p, error)` encloses
        the numbers, such as 1/3, that `p` may stand for within that relative error."""
        return self if self.provable else None

    def formula(self, sympy: Any, *u: Any) -> Any:
        """The value on the domain as an expression of the module `sympy`, or None. A separable
        function gets one argument. Derivations show it, and where a problem is not convex, or a
        constraint qualification is tested, the checker takes its derivatives from it."""
        return None

    # ----------------------------------------------------------------- for files

    def stored(self, *, exact: bool) -> dict[str, Any] | None:
        """The parameters as plain data, or None if they are not data."""
        types = _parameter_types(type(self))
        if not _PARAMETERS.keys() >= set(types.values()):
            return None
        return {name: _PARAMETERS[kind][0](getattr(self, name)) for name, kind in types.items()}

    @classmethod
    def restored(
        cls, node: Node, d: int, matrix_at: Callable[[Node], Matrix], *, exact: bool
    ) -> Function:
        """From what `stored` gave, as an untrusted file holds it."""
        types = _parameter_types(cls)
        node.require(_PARAMETERS.keys() >= set(types.values()), "is a function given by code")
        return cls(**{name: _PARAMETERS[kind][1](node[name]) for name, kind in types.items()})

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

    def slope_sum(self) -> float | None:
        """What the entries of every slope add up to, if that is fixed and each is in [0, 1]."""
        return None

    def dual_at(self, u: Array, smoothing: Array) -> Array:
        """A dual parameter whose Fenchel gap at `u` is about `smoothing` (m, 1) at most.

        That is the gradient, but a point within `smoothing` of a kink counts as on it.
        """
        return self.clip(self.differences(self.value, u, SLOPE_STEP))

    def nearest_slope(self, dual: Array) -> Array | None:
        """For a homogeneous function, the Euclidean projection onto its slopes; None if unknown."""
        return None

    def gauge(self, weighted: Array) -> Array | None:
        """For a homogeneous function, the least `w` such that `weighted / w` is a slope: for a
        norm, the dual norm. None if it is not known."""
        return None

    def hessian(self, u: Array, dual: Array, smoothing: Array) -> Hessian:
        hessians = self.differences(lambda at: self.dual_at(at, smoothing), u, CURVATURE_STEP)
        return block_diagonal(hessians)

    def linearised(self, u: Array, slope: Array, smoothing: Array) -> tuple[Array, Hessian]:
        """For Newton's method: `s` and `H` such that `s + H du` is nearly a subgradient at
        `u + du`. At a kink it is the one near `slope`, and `H u` says how far off the kink is."""
        if self.kinked and self.homogeneous:
            hessian = self.hessian(u, slope, smoothing)
            return slope + hessian.times(u[:, :, None])[:, :, 0], hessian
        dual = self.dual_at(u, np.full((len(u), 1), TINY))
        return self.minorant(dual).slope, self.hessian(u, dual, smoothing)

    def differences(self, of: Callable[[Array], Array], u: Array, step: float) -> Array:
        """Central differences of `of` in each argument, along a new last axis."""
        behind, ahead = self.around(u, step)
        quotients = [
            (of(np.where(is_moved, ahead, u)) - of(np.where(is_moved, behind, u))).T / width
            for is_moved, width in zip(np.eye(u.shape[1]) > 0, (ahead - behind).T, strict=True)
        ]
        return np.array(quotients).T

    def around(self, u: Array, step: float) -> tuple[Array, Array]:
        """Points of the domain on both sides of `u`. Beside its edge the step is relative."""
        held = self.nonnegative(u.shape[1])
        floor = 1.0 if held is None else np.where(held, np.sqrt(TINY), 1.0)
        u, radius = self.project(u), step * np.maximum(np.abs(u), floor)
        return self.project(u - radius), u + radius

    @property
    def has_epigraph(self) -> bool:
        """Whether conic solvers can take it."""
        return type(self).epigraph is not Function.epigraph

    def epigraph(self, cones: Cones, u: Affine, t: Affine, size: Array) -> None:
        """Write `phi(u) <= t`. `size` (m, d) says how large to expect `u`, and is positive."""
        raise UnsupportedError(f"{type(self).__name__} has no conic form.")


def typed(values: Any) -> Array:
    """`values` itself. Proofs run `value`, `clip` and `conjugate` on rational enclosures, which
    `np.asarray` would refuse; so those formulas also use no rounded constant, such as `np.e`."""
    return cast(Array, values)


def _parameter_types(kind: type[Function]) -> dict[str, str]:
    return {f.name: inspect.formatannotation(f.type).strip("'") for f in fields(kind) if f.init}


def fraction(sympy: Any, number: float) -> Any:
    """The simple fraction that was rounded to `number` if there is one, or else its exact value."""
    simple = Fraction(number).limit_denominator(1000)
    return sympy.Rational(*(simple if float(simple) == number else number).as_integer_ratio())


def block_diagonal(hessians: Any) -> Hessian:
    """From a (d, d) Hessian for each value, which finite differences leave unsymmetric."""
    blocks = [sparse.coo_array((H + H.T) / 2) for H in hessians]
    return Hessian(matrix=sparse.block_diag(blocks, format="csr"))


def onto_apex(u: Array, radius: Array) -> Array:
    """For a perspective, whose last argument may be zero only if all the others are."""
    is_near = (u[:, -1] == 0) & (np.abs(u) <= radius).all(axis=1)
    return np.where(is_near[:, None], 0, u)


def row_sums(u: Affine, count: int) -> Affine:
    """The sum of each of `count` equal groups of entries."""
    return u.sum_into(np.repeat(np.arange(count), u.size // count), count)


def filled(like: Affine, value: Any) -> Affine:
    """A constant with as many entries as `like`."""
    return Affine.constant(np.broadcast_to(value, like.size))
