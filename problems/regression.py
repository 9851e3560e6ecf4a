"""Ridge regression, and least squares under a bound on the norm: two views of one path."""

from __future__ import annotations

import math
from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any

import numpy as np

import kktlab
from kktlab.api.problem import Problem
from kktlab.errors import InputError
from kktlab.frontends import data
from kktlab.functions import Square
from kktlab.model import Affine, Builder, Form, Solution, Statement, to_solution
from kktlab.model.numbers import EPS, Array, real_array

from .least_squares import Fit, LeastSquares


@kktlab.register("ridge")
def ridge(X: Any, y: Any, lam: float = 1.0, intercept: bool = True) -> Ridge:
    """Ridge regression: minimise |X w + b - y|^2 + lam |w|^2. Least squares is lam = 0."""
    return Ridge(X, y, lam, intercept)


@kktlab.register("norm_constrained")
def norm_constrained(X: Any, y: Any, xi: float = 1.0, intercept: bool = True) -> NormConstrained:
    """Least squares in a ball: minimise |X w + b - y|^2 subject to |w|^2 <= xi."""
    return NormConstrained(X, y, xi, intercept)


@dataclass(frozen=True, eq=False)
class RidgePath:
    """Each array has an entry, or a row, for each `lam`."""

    lam: Array
    w: Array
    b: Array  # zero without an intercept
    xi: Array  # |w|^2
    error: Array  # the sum of squared residuals on the training data


class _Regression(Problem):
    """What the two problems share. `b` is never penalised."""

    def __init__(self, X: Any, y: Any, intercept: bool, title: str) -> None:
        self.X, self.features = data.samples(X), data.feature_names(X)
        self.y = data.per_sample(y, "y", self.X.shape[0])
        self.intercept = data.switch(intercept, "intercept")
        self._system = LeastSquares(self.X, self.y, self.intercept)
        self._hold(Statement(self._build, title, solver=self._solve))

    def predict(self, solution: Solution | Mapping[Any, Any], X: Any = None) -> Array:
        """`X w + b`, on the training data by default."""
        data.same_columns(X, self.features)
        d = self.X.shape[1]
        fitted = (self.X if X is None else data.samples(X, d)) @ data.value_of(solution, "w", d)
        return np.asarray(fitted + (data.value_of(solution, "b", 1) if self.intercept else 0))

    def path(self, lams: Any) -> RidgePath:
        """The ridge solutions for many `lam`, from one factorisation."""
        lams = real_array(lams, "lams").ravel()
        if not len(lams) or lams.min() < 0:
            raise InputError("lams must hold one or more numbers, each at least 0.")
        system, w = self._system, self._system.weights(lams)
        return RidgePath(lams, w, system.intercept_for(w), (w * w).sum(1), system.errors(lams, w))

    def xi_for(self, lam: float) -> float:
        """The bound under which the constrained problem has ridge's solution at `lam`."""
        return self._system.norm(data.parameter(lam, "lam")) ** 2

    def lam_for(self, xi: float) -> float:
        """The multiplier of `|w|^2 <= xi`, at which ridge has the constrained solution."""
        return self._system.lam_for(data.parameter(xi, "xi", strict=True))

    def lam_bounds(self, xi: float) -> tuple[float, float]:
        """`|X'y| / sqrt(xi)` less the largest and the smallest eigenvalue of `X'X`, or else 0.

        `lam_for(xi)` lies between the two. With an intercept, `X` and `y` are centred first.
        """
        radius = math.sqrt(data.parameter(xi, "xi", strict=True))
        ratio = float(np.linalg.norm(self._system.correlations)) / radius
        eigenvalues = self._system.spectrum.values**2
        smallest = eigenvalues.min() if len(eigenvalues) == self.X.shape[1] else 0
        return max(ratio - float(eigenvalues.max(initial=0)), 0), max(ratio - float(smallest), 0)

    def _build(self, builder: Builder) -> Form:
        raise NotImplementedError

    def _solve(self, **options: Any) -> Solution:
        raise NotImplementedError

    def _error(self, builder: Builder) -> tuple[Affine, Affine]:
        """The variable `w`, and the sum of squared residuals."""
        w = builder.variable("w", (self.X.shape[1],), labels=self.features)
        b = builder.variable("b") if self.intercept else None
        residual = data.predictions(self.X, w, b) - self.y
        return w, builder.apply(Square(), residual, name="squared error")

    def _solution(self, fit: Fit, w: Array, rows: Array, penalty: float) -> Solution:
        """The point `w`, with the slopes of `fit`."""
        form, point = self.form, np.zeros(self.form.width)
        point[: len(w) + self.intercept] = np.r_[w, fit.b][: len(w) + self.intercept]
        slopes = {"squared error": 2 * fit.residual, "|w|^2": 2 * fit.dual_w}
        return to_solution(
            form,
            point,
            rows,
            value=float(fit.residual @ fit.residual + penalty),
            solver="least squares",
            slopes=data.slopes_by_name(form, slopes),
        )


class Ridge(_Regression):
    """See `ridge`."""

    def __init__(self, X: Any, y: Any, lam: float = 1.0, intercept: bool = True) -> None:
        self.lam = data.parameter(lam, "lam")
        super().__init__(X, y, intercept, f"Ridge, lam = {self.lam:g}" if lam else "Least squares")

    def _build(self, builder: Builder) -> Form:
        w, objective = self._error(builder)
        if self.lam:
            objective += builder.apply(Square(), w, name="|w|^2") * self.lam
        return builder.finish(objective)

    def _solve(self, **options: Any) -> Solution:
        fit = self._system.until(data.deadline_from(**options)).fit(self.lam)
        return self._solution(fit, fit.w, np.zeros(0), self.lam * float(fit.w @ fit.w))


class NormConstrained(_Regression):
    """See `norm_constrained`."""

    def __init__(self, X: Any, y: Any, xi: float = 1.0, intercept: bool = True) -> None:
        self.xi = data.parameter(xi, "xi", strict=True)
        super().__init__(X, y, intercept, f"Norm-constrained least squares, xi = {self.xi:g}")

    def _build(self, builder: Builder) -> Form:
        w, objective = self._error(builder)
        builder.inequality("norm", builder.apply(Square(), w, name="|w|^2") - self.xi)
        return builder.finish(objective)

    def _solve(self, **options: Any) -> Solution:
        system = self._system.until(data.deadline_from(**options))
        lam = system.lam_for(self.xi)
        fit = system.fit(lam)
        # Just inside the ball, so that the point is feasible whichever way |w|^2 is rounded.
        inside = self.xi * (1 - 8 * EPS * (8 + math.sqrt(len(fit.w))))
        squared = float(fit.w @ fit.w)
        w = fit.w * math.sqrt(inside / squared) if lam or squared > inside else fit.w
        fit = fit._replace(b=float(self._system.intercept_for(w)))
        return self._solution(fit, w, np.array([lam]), lam * (squared - float(w @ w)))
