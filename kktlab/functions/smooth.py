"""Smooth functions with no closed conjugate, which are bounded by their tangents."""

from __future__ import annotations

from collections.abc import Callable
from dataclasses import dataclass
from typing import TYPE_CHECKING, Any

import numpy as np
from scipy import sparse

from kktlab.errors import UnsupportedError
from kktlab.functions import tape as formulas
from kktlab.functions.base import Function, Hessian, Minorant
from kktlab.model.affine import Affine
from kktlab.model.numbers import EPS, Array, Matrix, finite_or_zero

if TYPE_CHECKING:
    from kktlab.storage.values import Node


@dataclass(frozen=True)
class Tangential(Function, abstract=True):
    """`convex` must have been established for `low <= u <= high`, and the problem's constraints
    must keep `u` there. Tangents are taken only inside that box."""

    convex: bool
    low: tuple[float, ...]
    high: tuple[float, ...]
    by_tangent = True

    @property
    def is_convex(self) -> bool:
        return self.convex

    def gradient(self, u: Array) -> Array:
        raise NotImplementedError

    def first_order(self, u: Array) -> tuple[Array, Array, Array]:
        """Values, gradients, and how far rounding can move those; NaN outside the domain."""
        raise NotImplementedError

    def clip(self, dual: Array) -> Array:
        return np.asarray(np.clip(dual, self.low, self.high))

    def minorant(self, dual: Array) -> Minorant:
        at = self.clip(dual)
        value, slope, terms = self.first_order(at)
        # The conjugate is raised by its rounding error, which only lowers the tangent.
        rounding = self.enclose(at, at)[0] - value - EPS * np.abs(slope * at).sum(axis=1)
        conjugate = (slope * at).sum(axis=1) - value - (rounding if self.convex else 0)
        return Minorant(slope, np.where(np.isfinite(conjugate), conjugate, np.inf), terms.view)

    def recession(self, u: Affine, count: int) -> tuple[Function | None, list[Affine]]:
        # Its growth is unknown, so a ray must leave its arguments where they are.
        if not self.convex:
            raise UnsupportedError("A function that is not known to be convex has no rays.")
        return super().recession(u, count)

    def variation(self, size: Array) -> Array:
        # Over a range that is moved inside the box, where clipping would leave nothing of it.
        start = self.clip(np.minimum(size / 2, np.array(self.high) - size / 2))
        low, high = self.enclose(start, self.clip(start + size / 2))
        return np.asarray(high - low)

    def argument_size(self, value: Array, d: int) -> Array:
        return np.zeros((len(value), d))

    def dual_at(self, u: Array, smoothing: Array) -> Array:
        return self.clip(u)


@dataclass(frozen=True)
class Smooth(Tangential):
    """The formula on `tape`. Whoever applies it states the domains of its roots and logarithms."""

    tape: formulas.Tape

    def value(self, u: Array) -> Array:
        return formulas.evaluate(self.tape, u, project=True)[-1]

    def enclose(self, low: Array, high: Array) -> tuple[Array, Array]:
        return formulas.enclose(self.tape, low, high)

    def gradient(self, u: Array) -> Array:
        return formulas.gradient(self.tape, u)

    def first_order(self, u: Array) -> tuple[Array, Array, Array]:
        found = formulas.differentiate(self.tape, u)
        moved = np.einsum("mij,mj->mi", np.abs(finite_or_zero(found.hessian)), np.abs(u))
        return found.value, found.gradient, found.terms + moved

    def stored(self, *, exact: bool) -> dict[str, Any]:
        steps = [
            {"operation": name, "operands": list(map(int, operands)), "number": float(number)}
            for name, operands, number in self.tape
        ]
        return {"steps": steps}

    @classmethod
    def restored(
        cls, node: Node, d: int, matrix_at: Callable[[Node], Matrix], *, exact: bool
    ) -> Function:
        """Not known to be convex: that was shown by sympy, which a recheck does without."""
        tape = []
        for index, step in enumerate(node["steps"].items()):
            name, number = step["operation"].word(formulas.ARITY), step["number"].finite()
            operands = tuple(item.count(index - 1) for item in step["operands"].items())
            step.require(len(operands) == formulas.ARITY[name], "has the wrong number of operands")
            step.require(name != "argument" or number in range(d), "reads no argument")
            tape.append((name, operands, number))
        node["steps"].require(tape, "is empty")
        return cls(False, (-np.inf,) * d, (np.inf,) * d, tuple(tape))

    def argument_size(self, value: Array, d: int) -> Array:
        # A plain product or power has a degree, which doubling its arguments shows.
        at_one, at_two = self.value(np.repeat([[1.0], [2.0]], d, axis=1))
        degree = 0 if self.unit() else np.log2(at_two / at_one)
        if not (degree and np.isfinite(degree)):
            return super().argument_size(value, d)
        sizes = np.where(value > 0, np.abs(value / at_one) ** (1 / degree), 0)
        return np.repeat(sizes[:, None], d, axis=1)

    def unit(self) -> float:
        # A sum, or a function such as `exp`, singles out a size. Whoever writes such a formula
        # scales its arguments so that this is 1.
        scale_free = ("argument", "constant", "multiply", "power", "log")
        return float(any(step[0] not in scale_free for step in self.tape))

    def hessian(self, u: Array, dual: Array, smoothing: Array) -> Hessian:
        blocks = finite_or_zero(formulas.differentiate(self.tape, self.clip(dual)).hessian)
        if u.shape[1] == 1:
            return Hessian(blocks[:, 0])
        index = np.arange(len(u) + 1)
        return Hessian(matrix=sparse.bsr_array((blocks, index[:-1], index)).tocsr())
