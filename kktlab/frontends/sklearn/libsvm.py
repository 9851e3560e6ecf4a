"""SVR, NuSVR and binary SVC. The variables are "beta" (or "w", for the linear kernel) and "b"."""

from __future__ import annotations

from dataclasses import dataclass, replace
from functools import partial
from typing import Any

import numpy as np
from propcache import cached_property

from kktlab.errors import InputError, UnsupportedError
from kktlab.frontends import data
from kktlab.frontends.matrices import dot, number
from kktlab.frontends.sklearn.training import Fitted, Training, is_precomputed, stating
from kktlab.functions import Hinge, Quadratic, Square
from kktlab.model import Builder, Claim, Dual, Form, Solution, Statement
from kktlab.model.affine.kernels import KernelMatrix
from kktlab.model.numbers import EPS, TINY, Array, Matrix, dense, real_array, times
from kktlab.solvers.builtin import machines
from kktlab.solvers.builtin.hinges import Hinges, Machine

# A pipeline rebuilds the training data to this relative error, even in single precision.
SAME_SAMPLES = 1e-5
MAX_WIDTHS = 30  # tubes that are tried in search of NuSVR's


def regressor(model: Any, training: Training) -> Fitted:
    tube = Hinges.tube(training.target, model.epsilon, model.C * training.weights)
    formula = f"sum(s max(0, |w'phi(x) + b - y| - {model.epsilon:g}))"
    return _Model(model, training, tube).fitted(formula)


def nu_regressor(model: Any, training: Training) -> Fitted:
    tube = Hinges.tube(training.target, 0.0, model.C * training.weights)
    formula = f"sum(s ({model.nu:g} epsilon + max(0, |w'phi(x) + b - y| - epsilon)))"
    return _Model(model, training, tube, float(model.nu)).fitted(formula)


def classifier(model: Any, training: Training) -> Fitted:
    if len(model.classes_) != 2:
        raise UnsupportedError(
            f"This SVC has {len(model.classes_)} classes, and is a machine for each pair of them. "
            "Fit and verify one pair at a time."
        )
    costs = model.C * training.weights * model.class_weight_[training.target]
    margin = Hinges.margin(2.0 * training.target - 1, costs)
    return _Model(model, training, margin).fitted("sum(s max(0, 1 - t (w'phi(x) + b)))")


@dataclass(frozen=True, eq=False)
class _Model:
    model: Any
    training: Training
    hinges: Hinges
    nu: float | None = None  # where it is given, the tube's width is a variable

    def fitted(self, formula: str) -> Fitted:
        model, kernel = self.model, self.model.kernel
        self._check_samples()
        name = type(model).__name__
        title = f"{name}, {kernel if isinstance(kernel, str) else 'callable'} kernel"
        build = partial(self._build, stating(model, f"|w|^2 / 2 + {model.C:g} * {formula}"))
        solver = self._solve if self._is_linear or self._half_norm.is_convex else None
        statement = Statement(build, title, solver=solver, guess=self._guess)
        return statement, Solution(self._claimed, solver=name)

    @cached_property
    def _claimed(self) -> dict[str, Any]:
        weights = self.training.X.T @ self._beta if self._is_linear else self._beta
        b = real_array(self.model.intercept_, "The model's intercept_")[0]
        return self._point(weights, float(b))

    def _check_samples(self) -> None:
        model, X = self.model, self.training.X
        is_same = bool(model.support_.max(initial=-1) < X.shape[0])
        if is_same and model.support_vectors_.shape[0]:
            stored, given = model.support_vectors_, X[model.support_]
            is_same = abs(given - stored).max() <= SAME_SAMPLES * abs(stored).max()
        if not is_same:
            raise InputError(
                f"The {type(model).__name__}'s support vectors are not in their rows of X. Pass "
                "the X and the sample_weight that it was fitted on, in the same order."
            )

    @property
    def _is_linear(self) -> bool:
        return bool(self.model.kernel == "linear")

    @cached_property
    def _beta(self) -> Array:
        model = self.model
        beta = machines.coefficients_of(model.dual_coef_, model.support_, len(self.training.y))
        return real_array(beta, "The model's dual_coef_")

    @cached_property
    def _K(self) -> KernelMatrix | Array:
        model, X = self.model, self.training.X
        if is_precomputed(model):
            return data.symmetric_kernel(X)
        if callable(model.kernel):
            return data.symmetric_kernel(data.samples(dense(model.kernel(X, X))))
        # Only the private attribute holds the number that "scale" stood for.
        return KernelMatrix(X, model.kernel, float(model._gamma), model.degree, float(model.coef0))

    @cached_property
    def _half_norm(self) -> Quadratic:
        return machines.half_norm(self._K)

    @property
    def _matrix(self) -> Matrix:
        return self.training.X if self._is_linear else self._K

    @property
    def _multiplier_sum(self) -> float:
        """`C nu sum(s)`: the cost of epsilon, and by stationarity the sum of the multipliers."""
        return (self.nu or 0) * float(self.hinges.cap[0].sum())

    def _point(self, weights: Array, b: float) -> dict[str, Any]:
        point = {"w" if self._is_linear else "beta": weights, "b": b}
        if self.nu is not None:  # the model does not keep its epsilon, so take the best there is
            residuals = np.abs(self.hinges.excess(self._matrix @ weights + b)[0])
            order = np.argsort(-residuals)
            reached = np.searchsorted(np.cumsum(self.hinges.cap[0, order]), self._multiplier_sum)
            point["epsilon"] = residuals[order[min(int(reached), len(order) - 1)]]
        return point

    def _build(self, note: str, builder: Builder) -> Form:
        builder.notes.append(note)
        shape = (self._matrix.shape[1],)
        if self._is_linear:
            weights = builder.variable("w", shape, labels=self.training.features)
            objective = builder.apply(Square(), weights, name="|w|^2") * 0.5
        else:
            weights = builder.variable("beta", shape)
            objective = builder.apply(self._half_norm, weights, name="|w|^2 / 2")
        fit = data.predictions(self._matrix, weights, builder.variable("b"))
        excess, costs = self.hinges.argument(fit), self.hinges.cap
        if self.nu is not None:
            epsilon = builder.variable("epsilon")
            excess -= data.repeated(epsilon, excess.size)
            objective += epsilon * times(number(builder, costs[0]).sum(), self.nu)
        objective += dot(costs.ravel(), builder.apply(Hinge(0, 1), excess, costs.size, "loss"))
        return builder.finish(objective)

    def _guess(self, form: Form, claim: Claim) -> Dual:
        return Dual(np.zeros(0), self._slopes(self.hinges.multipliers(self._beta)))

    def _slopes(self, multipliers: Array) -> tuple[Array, ...]:
        hinges = self.hinges
        if self.nu is None:
            multipliers = hinges.balanced(multipliers)
        else:  # the multipliers on each side of the tube add up to half of the total
            sides = (Hinges.margin(np.ones(len(cap)), cap) for cap in hinges.cap)
            pairs = zip(sides, multipliers[:, None], strict=True)
            multipliers = np.vstack(
                [side.balanced(own, self._multiplier_sum / 2) for side, own in pairs]
            )
        hinge_slopes = multipliers / np.maximum(hinges.cap, TINY)
        # The very numbers that the checker will form, so that it can reuse its products.
        beta = hinges.coefficients(hinge_slopes * hinges.cap)
        slope = 2 * (self.training.X.T @ beta) if self._is_linear else beta
        return slope[None], hinge_slopes.reshape(-1, 1)

    def _solve(self, time_limit: float | None = None) -> Solution:
        """The limit is already in `training.deadline`."""
        found = self._machine(0.0, self._beta) if self.nu is None else self._nu_machine()
        slopes = self._slopes(found.multipliers)
        return Solution(self._point(found.weights, found.b), slopes=slopes)

    def _machine(self, widening: float, beta: Array) -> Machine:
        X, hinges = self.training.X, replace(self.hinges, epsilon=self.hinges.epsilon + widening)
        if self._is_linear and X.shape[1] <= min(X.shape[0], machines.MAX_ORDER):
            return machines.solve_linear(X, hinges, deadline=self.training.deadline)
        found = machines.solve_kernel(self._K, hinges, beta, self.training.deadline)
        return found._replace(weights=X.T @ found.weights) if self._is_linear else found

    def _nu_machine(self) -> Machine:
        """The SVR whose multipliers add up to `C nu sum(s)`. Their sum falls as epsilon grows."""
        beta, width = self._beta, float(self._claimed["epsilon"])
        low, high = 0.0, float(np.ptp(self.training.y))
        last = None
        for _ in range(MAX_WIDTHS):
            found = self._machine(width, beta)
            beta = self.hinges.coefficients(found.multipliers)
            surplus = float(found.multipliers.sum()) / self._multiplier_sum - 1
            low, high = (width, high) if surplus > 0 else (low, width)
            if abs(surplus) * (high - low) <= EPS**0.75 * high:
                break
            aim = width * (1 + surplus)
            if last is not None and surplus != last[1]:
                aim = width - surplus * (width - last[0]) / (surplus - last[1])
            last, width = (width, surplus), aim if low < aim < high else (low + high) / 2
        return found
