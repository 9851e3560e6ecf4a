"""Support vector machines as sums of hinges, and an interior-point method for them.

    minimise  |w|^2 / 2 + sum cap * max(0, target - epsilon - sign * (f + b)),    f = X w

Each hinge has a multiplier in `[0, cap]`. A sample's signed multipliers add up to its coefficient
`beta`, and stationarity is `w = X' beta` and, with an intercept, `sum(beta) = 0`.
"""

from __future__ import annotations

import time
from collections.abc import Callable
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np
from scipy import sparse

from kktlab.errors import SolverError
from kktlab.model import Affine
from kktlab.model.numbers import EPS, Array, Matrix, dense

GAP = 1e-12  # a relative gap that shows no error; rounding takes over soon after
MAX_STEPS = 200
TO_BOUNDARY = 0.995  # the share of the way to the boundary that a step may go


@dataclass(frozen=True, eq=False)
class Hinges:
    """Each array has a column for each sample, and a row for each of its one or two hinges."""

    sign: Array
    target: Array
    cap: Array
    epsilon: float = 0.0  # taken off every target

    @staticmethod
    def tube(y: Array, epsilon: float, cap: Array | float) -> Hinges:
        """`cap * max(0, |y - f - b| - epsilon)`."""
        sign = np.repeat([[1.0], [-1.0]], len(y), axis=1)
        return Hinges(sign, sign * y, np.broadcast_to(cap, sign.shape), float(epsilon))

    @staticmethod
    def margin(labels: Array, cap: Array) -> Hinges:
        """`cap * max(0, 1 - label * (f + b))`, for labels of 1 and -1."""
        return Hinges(labels[None], np.ones((1, len(labels))), cap[None])

    def among(self, index: Array) -> Hinges:
        return Hinges(self.sign[:, index], self.target[:, index], self.cap[:, index], self.epsilon)

    def shifted(self, offset: Array | float) -> Hinges:
        """The same loss, of a fit that is to be added to `offset`."""
        return Hinges(self.sign, self.excess(offset), self.cap)

    def excess(self, fitted: Array | float) -> Array:
        return np.asarray(self.target - self.sign * fitted - self.epsilon)

    def argument(self, fitted: Affine) -> Affine:
        """`excess` as a map, flattened."""
        pairs = zip(self.sign, self.target, strict=True)
        return Affine.stack([fitted * -sign + target - self.epsilon for sign, target in pairs])

    def loss(self, fitted: Array | float) -> float:
        return float((self.cap * np.maximum(self.excess(fitted), 0)).sum())

    def multipliers(self, beta: Array) -> Array:
        """The multipliers within their caps whose coefficients are nearest to `beta`."""
        return np.asarray(np.clip(self.sign * beta, 0, self.cap))

    def coefficients(self, multipliers: Array) -> Array:
        return np.asarray((self.sign * multipliers).sum(axis=0))

    def balanced(self, multipliers: Array, total: float = 0.0) -> Array:
        """Nearby multipliers whose coefficients add up to `total`. Those at a limit move last."""
        for room in (multipliers * (self.cap - multipliers), None):
            surplus = float(self.coefficients(multipliers).sum()) - total
            if abs(surplus) <= EPS * multipliers.sum():
                break
            if room is None:
                room = multipliers * (self.sign * surplus > 0)
                if room.sum() < abs(surplus):  # lowering multipliers is not enough
                    room = room + (self.cap - multipliers) * (self.sign * surplus < 0)
            if room.any():
                moved = multipliers - self.sign * room * (surplus / room.sum())
                multipliers = np.clip(moved, 0, self.cap)
        return multipliers

    def intercepts(self, fitted: Array) -> tuple[float, float]:
        """The interval of `b` over which the loss of `fitted + b` is least."""
        kinks = (self.sign * self.excess(fitted)).ravel()
        order = np.argsort(kinks)
        # The loss falls at this rate on the far left, and each kink adds its cap to the slope.
        descent, risen = self.cap[self.sign > 0].sum(), np.cumsum(self.cap.ravel()[order])
        slack = len(kinks) * EPS * descent
        ends = np.searchsorted(risen, [descent - slack, descent + slack]).clip(max=len(kinks) - 1)
        return float(kinks[order[ends[0]]]), float(kinks[order[ends[1]]])


class Machine(NamedTuple):
    """A solution. `weights` is `w`, or `beta` for a kernel."""

    weights: Array
    b: float
    multipliers: Array


# Given `v`, the move of the unknowns after which the coefficients `v - curvature * (move of the
# fit)` are stationary.
Newton = Callable[[Array], Array]


class Features:
    """The unknowns are `w` and `b`, and a step solves normal equations of that order."""

    def __init__(self, X: Matrix, intercept: bool) -> None:
        n, d = X.shape
        self.size, self.penalised = d + intercept, np.arange(d + intercept) < d
        self.means = np.zeros(d)
        if sparse.issparse(X) and X.nnz < n * d / 10:
            self.A = sparse.hstack([X, np.ones((n, int(intercept)))], "csr")
            return
        self.A = np.ones((n, self.size), order="F")
        self.A[:, :d] = dense(X)
        if intercept:
            self.means = self.A[:, :d].mean(axis=0)
            self.A[:, :d] -= self.means

    def fitted(self, unknowns: Array) -> Array:
        return np.asarray(self.A @ unknowns)

    def penalty(self, unknowns: Array, fitted: Array) -> float:
        return float(unknowns**2 @ self.penalised) / 2

    def newton(self, unknowns: Array, curvature: Array) -> Newton:
        scaled = self.A * np.sqrt(curvature)[:, None]
        gram = scaled.T @ scaled
        solve = cholesky(dense(gram), self.penalised)
        return lambda v: solve(self.A.T @ v - unknowns * self.penalised)

    def split(self, unknowns: Array) -> tuple[Array, float]:
        w = unknowns[self.penalised]
        return w, float(unknowns[len(w) :].sum() - self.means @ w)


class Gram:
    """The unknowns are `beta`, which must add up to `total`, and `b`."""

    def __init__(self, K: Array, total: float) -> None:
        self.K, self.total, self.size = K, total, len(K) + 1

    def fitted(self, unknowns: Array) -> Array:
        return np.asarray(self.K @ unknowns[:-1] + unknowns[-1])

    def penalty(self, unknowns: Array, fitted: Array) -> float:
        return float(unknowns[:-1] @ (fitted - unknowns[-1])) / 2

    def newton(self, unknowns: Array, curvature: Array) -> Newton:
        beta, solve = unknowns[:-1], cholesky(self.K, 1 / curvature)
        per_intercept = solve(np.ones(len(beta)))

        def move(v: Array) -> Array:
            free = solve((v - beta) / curvature)
            shift = (free.sum() + beta.sum() - self.total) / per_intercept.sum()
            return np.append(free - shift * per_intercept, shift)

        return move

    def split(self, unknowns: Array) -> tuple[Array, float]:
        return unknowns[:-1], float(unknowns[-1])


def interior_point(model: Features | Gram, hinges: Hinges, deadline: float) -> Machine:
    """Mehrotra's predictor-corrector method. Every cap must be positive."""
    sign, cap = hinges.sign, hinges.cap
    unknowns, fitted = np.zeros(model.size), np.zeros(sign.shape[1])
    excess = hinges.excess(fitted)
    spread = float(np.abs(excess).mean()) or 1.0
    # Complementary pairs: the multiplier with the slack, and the room under the cap with the loss.
    duals = np.stack([cap / 2, cap / 2])
    slacks = np.stack([np.maximum(-excess, 0), np.maximum(excess, 0)]) + spread
    infeasibility = 1.0
    for _ in range(MAX_STEPS):
        gap = float(np.vdot(duals, slacks))
        objective = model.penalty(unknowns, fitted) + float(np.vdot(cap, slacks[1]))
        # The last steps leave the objective as it is, and clear the multipliers of slack hinges.
        if (gap <= EPS * objective and infeasibility <= GAP) or time.monotonic() > deadline:
            break
        scaling = 1 / (slacks / duals).sum(axis=0)
        newton = model.newton(unknowns, scaling.sum(axis=0))
        excess, targets = hinges.excess(fitted), np.zeros(duals.shape)
        for is_corrector in (False, True):
            predicted = scaling * (excess + targets[0] - targets[1])
            move = newton(hinges.coefficients(duals[0] + predicted))
            fit_move = model.fitted(move)
            change = predicted - scaling * sign * fit_move
            dual_rates = np.stack([change / duals[0], -change / duals[1]])
            slack_moves = targets - slacks * (1 + dual_rates)
            steepest = -min(dual_rates.min(), (slack_moves / slacks).min())
            step = min(1.0, TO_BOUNDARY / steepest) if steepest > 0 else 1.0
            if not is_corrector:
                second_order = dual_rates * slack_moves
                reached = gap * (1 - step) + step**2 * float(np.vdot(duals, second_order))
                targets = (reached / gap) ** 3 * gap / duals.size / duals - step * second_order
        if not np.isfinite(steepest):
            break
        unknowns, fitted = unknowns + step * move, fitted + step * fit_move
        duals *= 1 + step * dual_rates
        slacks += step * slack_moves
        infeasibility *= 1 - step
    return Machine(*model.split(unknowns), np.where(duals[0] < duals[1], duals[0], cap - duals[1]))


def cholesky(matrix: Array, diagonal: Array) -> Callable[[Array], Array]:
    """Applies the inverse of `matrix + diag(diagonal)`, shifted as far as rounding requires."""
    from scipy.linalg import lapack

    for shift in EPS * 100.0 ** np.arange(6):
        shifted = matrix.copy()
        np.fill_diagonal(shifted, (matrix.diagonal() + diagonal) * (1 + shift))
        factor, failed = lapack.dpotrf(shifted.T, lower=True, overwrite_a=True, clean=False)
        if not failed:
            break
    else:
        raise SolverError("A matrix that should be positive definite is not.")
    return lambda rhs: lapack.dpotrs(factor, rhs, lower=True)[0]
