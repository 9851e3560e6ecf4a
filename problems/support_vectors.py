"""Support vector regression, and its dual."""

from __future__ import annotations

import math
import time
from collections.abc import Mapping
from typing import Any

import numpy as np
from scipy import sparse

import kktlab
from kktlab.api.problem import Problem
from kktlab.errors import InputError, SolverError
from kktlab.frontends import data
from kktlab.frontends.matrices import dot
from kktlab.functions import Square
from kktlab.model import Builder, Claim, Dual, Form, Solution, Statement, to_solution
from kktlab.model.affine.kernels import KINDS, KernelMatrix
from kktlab.model.numbers import Array, Matrix
from kktlab.solvers.builtin import machines
from kktlab.solvers.builtin.hinges import Hinges, Machine

Values = Solution | Mapping[Any, Any]


@kktlab.register("svr")
def svr(
    X: Any,
    y: Any,
    C: float = 1.0,
    epsilon: float = 0.1,
    kernel: str = "linear",
    gamma: float | str = "scale",
    degree: int = 3,
    coef0: float = 0.0,
) -> SVR:
    """Support vector regression: minimise |w|^2 / 2 + C sum(max(0, |residual| - epsilon)).

    `kernel` is "linear", "rbf", "poly", "sigmoid" or "precomputed". It and its parameters mean
    what they do in scikit-learn.
    """
    return SVR(X, y, C, epsilon, kernel, gamma, degree, coef0)


def svr_dual(*args: Any, **parameters: Any) -> Problem:
    """The dual of `svr` with the same arguments."""
    return svr(*args, **parameters).dual()


class SVR(Problem):
    """See `svr`."""

    def __init__(
        self,
        X: Any,
        y: Any,
        C: float,
        epsilon: float,
        kernel: str,
        gamma: float | str,
        degree: int,
        coef0: float,
    ) -> None:
        self.X, self.features = data.samples(X), data.feature_names(X)
        self.y = data.per_sample(y, "y", self.X.shape[0])
        self.C = data.parameter(C, "C", strict=True)
        self.epsilon = data.parameter(epsilon, "epsilon")
        self.kernel, self.is_linear = kernel, kernel == "linear"
        self.K = _kernel_matrix(self.X, kernel, gamma, degree, coef0)
        self._hinges = Hinges.tube(self.y, self.epsilon, self.C)
        self._half_norm = machines.half_norm(self.K)
        self._solved: Machine | None = None
        title = f"SVR, {kernel} kernel, C = {self.C:g}, epsilon = {self.epsilon:g}"
        self._hold(Statement(self._build, title, solver=self._solve, guess=self._guess))

    # ------------------------------------------------------ reading a solution

    def predict(self, solution: Values, X: Any = None) -> Array:
        """On the training data by default. With a precomputed kernel, `X[i, j] = k(new_i, x_j)`."""
        return np.asarray(self._fitted(solution, X) + data.value_of(solution, "b", 1))

    def classes(self, solution: Values, tol: float = 1e-6) -> Array:
        """Whether each sample is "inside", "on" or "outside" the tube.

        "on" is within `tol` of the edge, as a share of the targets' standard deviation.
        """
        beyond = np.abs(self.y - self.predict(solution)) - self.epsilon
        is_on = np.abs(beyond) <= data.parameter(tol, "tol") * self.y.std()
        return np.where(is_on, "on", np.where(beyond < 0, "inside", "outside"))

    def intercept_interval(self, solution: Values) -> tuple[float, float]:
        """The least and the greatest `b` that is optimal with the solution's `w` or `beta`.

        They are the same where a multiplier is strictly between 0 and C, which puts its sample on
        the edge: `b = y_j - w'phi(x_j) -+ epsilon`.
        """
        return self._hinges.intercepts(self._fitted(solution))

    def _fitted(self, solution: Values, X: Any = None) -> Array:
        data.same_columns(X, self.features)
        name, matrix = self._weights
        weights = data.value_of(solution, name, matrix.shape[1])
        if X is None:
            return np.asarray(matrix @ weights)
        X = data.samples(X, self.X.shape[1])
        return matrix.predict(X, weights) if isinstance(matrix, KernelMatrix) else X @ weights

    @property
    def _weights(self) -> tuple[str, Matrix]:
        """The variable's name, and the matrix that turns it into the fit."""
        return ("w", self.X) if self.is_linear else ("beta", self.K)

    # ------------------------------------------------------------- the primal

    def _build(self, builder: Builder) -> Form:
        (name, matrix), n = self._weights, len(self.y)
        labels = self.features if self.is_linear else None
        weights = builder.variable(name, (matrix.shape[1],), labels=labels)
        residual = self.y - data.predictions(matrix, weights, builder.variable("b"))
        xi, xi_star = builder.variable("xi", (n,)), builder.variable("xi_star", (n,))
        builder.inequality("alpha", residual - self.epsilon - xi, (n,))
        builder.inequality("alpha_star", -residual - self.epsilon - xi_star, (n,))
        builder.inequality("mu", -xi, (n,), negated=True)
        builder.inequality("mu_star", -xi_star, (n,), negated=True)
        if self.is_linear:
            penalty = builder.apply(Square(), weights, name="|w|^2") * 0.5
        else:
            penalty = builder.apply(self._half_norm, weights, name="|w|^2 / 2")
        return builder.finish(penalty + (xi + xi_star).sum() * self.C)

    def _machine(self, **options: Any) -> Machine:
        """The solution, which the primal and the dual share."""
        deadline = data.deadline_from(**options)
        if self._solved is None:
            found = self._search(deadline)
            if time.monotonic() > deadline:
                raise SolverError("The SVR's solver did not finish within the time limit.")
            self._solved = found
        return self._solved

    def _search(self, deadline: float) -> Machine:
        n, d = self.X.shape
        is_wide = d > machines.MAX_ORDER or (d > n and n <= machines.SOLVED_WHOLE)
        if self.is_linear and not is_wide:
            return machines.solve_linear(self.X, self._hinges, deadline=deadline)
        is_convex, beta = self._half_norm.is_convex, np.zeros(n)
        if n > machines.SOLVED_WHOLE or not is_convex:
            beta = machines.libsvm_regression(self.K, self.y, self.C, self.epsilon, deadline)
        if not is_convex:
            b = float(np.mean(self._hinges.intercepts(self.K @ beta)))
            return Machine(beta, b, self._hinges.multipliers(beta))
        found = machines.solve_kernel(self.K, self._hinges, beta, deadline)
        return found._replace(weights=self.X.T @ found.weights) if self.is_linear else found

    def _solve(self, **options: Any) -> Solution:
        weights, b, multipliers = self._machine(**options)
        fitted = self._weights[1] @ weights
        losses = np.maximum(self._hinges.excess(fitted + b), 0)
        squared_norm = weights @ (weights if self.is_linear else fitted)
        dual = self._dual_point(multipliers)
        return to_solution(
            self.form,
            np.concatenate([weights, [b], losses.ravel(), [0]]),
            dual.rows,
            value=float(squared_norm / 2 + self.C * losses.sum()),
            status="optimal" if self._half_norm.is_convex else "kkt_point",
            solver="interior point",
            slopes=dual.slopes,
        )

    def _guess(self, form: Form, claim: Claim) -> Dual | None:
        if {"alpha", "alpha_star"} <= claim.multipliers.keys():
            given = np.stack([claim.multipliers["alpha"], claim.multipliers["alpha_star"]])
            return self._dual_point(self._hinges.balanced(np.clip(given, 0, self.C)))
        if self.is_linear or claim.point is None:
            return None
        beta = claim.point[form.variables[0].span]
        return self._dual_point(self._hinges.balanced(self._hinges.multipliers(beta)))

    def _dual_point(self, multipliers: Array) -> Dual:
        """Stationarity gives everything else from `alpha` and `alpha_star`."""
        beta = self._hinges.coefficients(multipliers)
        slope = 2 * (self.X.T @ beta) if self.is_linear else beta
        return Dual(np.concatenate([multipliers, self.C - multipliers]).ravel(), (slope[None],))

    # --------------------------------------------------------------- the dual

    def dual(self) -> Problem:
        """Maximise `-beta'K beta / 2 + y'beta - epsilon sum(alpha + alpha_star)`, where
        `beta = alpha - alpha_star`, over `0 <= alpha, alpha_star <= C` and `sum(beta) = 0`.

        The multipliers of `sum(beta) = 0` and of the upper limits are the primal's variables, and
        are named after them: "b", "xi" and "xi_star". The others are "slack" and "slack_star".
        """

        def build(builder: Builder) -> Form:
            shape = self.y.shape
            alpha, star = builder.variable("alpha", shape), builder.variable("alpha_star", shape)
            beta = alpha - star
            builder.equality("b", beta.sum())
            builder.inequality("xi", alpha - self.C, shape)
            builder.inequality("xi_star", star - self.C, shape)
            builder.inequality("slack", -alpha, shape, negated=True)
            builder.inequality("slack_star", -star, shape, negated=True)
            if self.is_linear:
                w = alpha.premultiply(self.X.T) - star.premultiply(self.X.T)
                penalty = builder.apply(Square(), w, name="|w|^2") * 0.5
            else:
                penalty = builder.apply(self._half_norm, beta, name="|w|^2 / 2")
            gain = dot(self.y, beta) - (alpha + star).sum() * self.epsilon
            return builder.finish(gain - penalty, maximize=True)

        def solve(**options: Any) -> Solution:
            (weights, b, multipliers), form = self._machine(**options), problem.form
            excess = self._hinges.excess(self._weights[1] @ weights + b).ravel()
            point = form.evaluate(np.append(multipliers, 0))
            return to_solution(
                form,
                point,
                np.concatenate([[b], np.maximum(excess, 0), np.maximum(-excess, 0)]),
                value=form.in_users_sense(form.objective(point)[0]),
                status="optimal" if self._half_norm.is_convex else "kkt_point",
                solver="interior point",
                slopes=(weights[None] * (2 if self.is_linear else 1),),
            )

        title = f"Dual of {self.statement.title}"
        problem = Problem.from_statement(Statement(build, title, solver=solve))
        return problem


def _kernel_matrix(
    X: Matrix, kernel: str, gamma: float | str, degree: int, coef0: float
) -> KernelMatrix | Array:
    if kernel == "precomputed":
        return data.symmetric_kernel(X)
    if kernel not in KINDS:
        raise InputError(f"kernel must be {', '.join(KINDS)} or precomputed, but is {kernel!r}.")
    if gamma == "scale" and kernel != "linear":
        variance = X.multiply(X).mean() - X.mean() ** 2 if sparse.issparse(X) else X.var()
        gamma = 1 / (X.shape[1] * variance) if variance > 0 else 1.0
    elif gamma in ("scale", "auto"):
        gamma = 1 / X.shape[1]
    if not data.parameter(degree, "degree").is_integer():
        raise InputError(f"degree must be a whole number, but is {degree!r}.")
    coef0 = data.parameter(coef0, "coef0", least=-math.inf)
    return KernelMatrix(X, kernel, data.parameter(gamma, "gamma"), int(degree), coef0)
