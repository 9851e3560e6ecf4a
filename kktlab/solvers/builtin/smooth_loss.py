"""A smooth loss of the predictions, with its derivatives and its dual."""

from __future__ import annotations

from collections.abc import Callable

import numpy as np

from kktlab.model import Form
from kktlab.model.numbers import TINY, Array
from kktlab.solvers.local_model import LocalModel, respond


class SmoothLoss:
    """A form whose variable is the predictions, and whose one term is smooth."""

    def __init__(self, form: Form, shape: tuple[int, int]) -> None:
        self.term, self.shape = form.terms[0], shape
        self.function, self.argument = self.term.function, self.term.argument
        self.weight, self.linear = form.cost[self.term.out], form.cost[~form.computed]
        self.divisor = np.where(self.weight > 0, self.weight, np.inf)[:, None]

    def value(self, fits: Array) -> float:
        values = self.function.value(self.term.at(fits.ravel()))
        return float(self.weight @ values + self.linear @ fits.ravel())

    def local_model(self, fits: Array) -> LocalModel:
        u, softness = self.term.at(fits.ravel()), np.full((len(self.weight), 1), TINY)
        slope = self.function.dual_at(u, softness)
        return LocalModel(self.weight, slope, self.function.stiffness(u, slope, softness))

    def gather(self, weighted: Array, of: Callable[[Array], Array] | None = None) -> Array:
        total = np.zeros(len(self.linear))
        return self.argument.adjoint(weighted.ravel(), total, of).reshape(self.shape)

    def gradient(self, slope: Array) -> Array:
        return self.gather(self.weight[:, None] * slope) + self.linear.reshape(self.shape)

    def hessian_times(self, model: LocalModel, move: Array) -> Array:
        step = self.argument.linear(move.ravel()).reshape(*self.term.shape, 1)
        return respond(model, step)[..., 0]

    def shrunk(self, slope: Array, factor: float) -> Array:
        """The slope at which the gradient is `factor` times as large."""
        flat = -self.argument.linear(self.linear).reshape(self.term.shape) / self.divisor
        return np.asarray(flat + factor * (slope - flat))

    def dual_value(self, slope: Array) -> float:
        at_zero = (slope * self.argument.const.reshape(slope.shape)).sum(axis=1)
        return float(self.weight @ (at_zero - self.function.conjugate(slope)))
