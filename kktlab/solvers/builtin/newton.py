"""Newton's method for a smooth loss of `X w + b` with l1 and l2 penalties, from a fitted model.

It needs only products with `X`, so it serves where the general search would hold too much.
"""

from __future__ import annotations

import time
from collections.abc import Callable
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np
from scipy import sparse

from kktlab.errors import SolverError
from kktlab.model.affine.products import CHUNK
from kktlab.model.numbers import TINY, Array, Matrix
from kktlab.solvers.builtin.hinges import cholesky
from kktlab.solvers.builtin.smooth_loss import SmoothLoss
from kktlab.solvers.local_model import LocalModel

MAX_ROUNDS = 100
MAX_CONJUGATE_STEPS = 200
HALVINGS = 30
# The Hessian may be singular where the only penalty is an l1 term. This share of its
# diagonal is then added at first, and ten times more or less as the steps turn out.
FIRST_DAMPING = 1e-10
MAX_GRAM = 2000  # features up to which the preconditioner is a matrix, and not its diagonal
# How far a linear solve reduces its residual. A penalty absorbs what is left, at a cost of its
# square; without one, stationarity must hold to rounding.
ROUGH, EXACT = 1e-3, 1e-11


class Progress(NamedTuple):
    unknowns: Array  # a row for each output: its weights, then its intercept
    slope: Array  # of the loss
    descent: Array  # minus the loss's gradient at `slope`, which the penalties must balance


@dataclass(frozen=True, eq=False)
class Newton:
    """The arrays have the shape of the unknowns."""

    X: Matrix
    loss: SmoothLoss
    l1: Array
    l2: Array
    exists: Array  # false for the intercept of a model without one
    is_positive: Array

    def run(self, unknowns: Array, tol: float, deadline: float) -> Progress | None:
        """The start itself if slopes are found that put it within `tol`; else a better point."""
        is_unpenalised = (self.l1 == 0) & (self.l2 == 0) & self.exists
        needs_exact = bool(is_unpenalised[:, :-1].any())
        fits = self._times(unknowns)
        value, best, bound = self._value(unknowns, fits), None, -np.inf
        damping = FIRST_DAMPING * bool(self.l1.any())
        for _ in range(MAX_ROUNDS if np.isfinite(value) else 0):
            model = self.loss.local_model(fits)
            slope, shift = self._balanced(model.slope, model, is_unpenalised[:, -1])
            descent = -self._adjoint(self.loss.gradient(slope))
            if not needs_exact:
                best, bound = self._better(best, bound, unknowns, slope, descent)
            if value - bound <= tol * abs(value) or time.monotonic() > deadline:
                break
            signs, steepest = self._steepest(unknowns, descent)
            try:
                move, fit_move = self._step(model, steepest, signs != 0, needs_exact, damping)
            except SolverError:
                break
            slope = slope + self.loss.hessian_times(model, fit_move) / self.loss.divisor
            slope, _ = self._balanced(slope, model, is_unpenalised[:, -1])
            descent = -self._adjoint(self.loss.gradient(slope))
            if needs_exact:  # the estimate is a bound only near the optimum
                bound = -np.inf
            best, bound = self._better(best, bound, unknowns, slope, descent)
            if abs(value - bound) <= tol * abs(value):
                break
            move[:, -1] += shift  # the step started from the balanced slopes
            found = self._line_search(unknowns, fits, value, signs, move, fit_move + shift[:, None])
            if found is not None:
                unknowns, fits, value, length = found
                damping *= 0.1 if length == 1 else length**-0.5
            elif 0 < damping < 1:
                damping *= 1e3
            else:
                break
            if abs(value - bound) <= tol * abs(value):
                break
        return best and best._replace(unknowns=unknowns)

    def _times(self, unknowns: Array) -> Array:
        return np.asarray(unknowns[:, :-1] @ self.X.T + unknowns[:, -1:])

    def _adjoint(self, values: Array) -> Array:
        return np.asarray(np.column_stack([values @ self.X, values.sum(axis=1)]) * self.exists)

    def _value(self, unknowns: Array, fits: Array) -> float:
        penalty = self.l1 * np.abs(unknowns) + self.l2 * unknowns**2 / 2
        return self.loss.value(fits) + float(penalty.sum())

    # ------------------------------------------------------------------ the dual

    def _balanced(self, slope: Array, model: LocalModel, is_free: Array) -> tuple[Array, Array]:
        """Nearby slopes that are stationary in each free intercept, and those intercepts' moves."""
        loss = self.loss
        slope, moved = loss.function.clip(slope), np.zeros(len(is_free))
        if not is_free.any():
            return slope, moved

        def change_for(shift: Array) -> Array:
            return loss.hessian_times(model, np.broadcast_to(shift[:, None], loss.shape))

        is_coupled = model.hessian.null is not None
        units = np.eye(len(is_free)) if is_coupled else np.ones((1, len(is_free)))
        hessian = np.array([loss.gather(change_for(unit)).sum(axis=1) for unit in units])
        inverse = np.linalg.pinv(hessian if is_coupled else np.diag(hessian[0]), rtol=1e-10)
        for _ in range(2):
            shift = inverse @ loss.gradient(slope).sum(axis=1)
            slope = loss.function.clip(slope - change_for(shift) / loss.divisor)
            moved -= shift
        return slope, moved

    def _better(
        self, best: Progress | None, bound: float, unknowns: Array, slope: Array, descent: Array
    ) -> tuple[Progress | None, float]:
        """The better of two dual points, and its value."""
        magnitude = np.where(self.is_positive, descent, np.abs(descent))
        is_capped = (self.l1 > 0) & (self.l2 == 0)
        factor = 1 / (magnitude[is_capped] / self.l1[is_capped]).max(initial=1)
        if factor < 1:
            slope, descent = self.loss.shrunk(slope, factor), descent * factor
        beyond = np.maximum(magnitude * factor - self.l1, 0) * (self.l2 > 0)
        value = self.loss.dual_value(slope) - float((beyond**2 / (2 * self.l2 + TINY)).sum())
        return (Progress(unknowns, slope, descent), value) if value > bound else (best, bound)

    # ---------------------------------------------------------------- the primal

    def _steepest(self, unknowns: Array, descent: Array) -> tuple[Array, Array]:
        """The sign that each unknown keeps or takes (0 to stay at zero), and minus the gradient."""
        descent = descent - self.l2 * unknowns
        leaves = np.where(self.is_positive, descent, np.abs(descent)) > self.l1
        signs = np.where(unknowns != 0, np.sign(unknowns), np.sign(descent) * leaves)
        signs = np.where((self.l1 > 0) | self.is_positive, signs, 1) * self.exists
        return signs, (descent - self.l1 * signs) * (signs != 0)

    def _step(
        self, model: LocalModel, descent: Array, moves: Array, is_exact: bool, damping: float
    ) -> tuple[Array, Array]:
        """Newton's step, by conjugate gradients, and its change to the predictions."""
        precondition, l2 = self._preconditioner(model, moves, damping)
        move, fit_move = np.zeros(descent.shape), np.zeros(self.loss.shape)
        direction = precondition(descent)
        size = first = float(np.vdot(descent, direction))
        for _ in range(MAX_CONJUGATE_STEPS):
            if not size > (EXACT if is_exact else ROUGH) ** 2 * first:
                break
            fits = self._times(direction)
            product = self._adjoint(self.loss.gather(self.loss.hessian_times(model, fits)))
            product = (product + l2 * direction) * moves
            curvature = float(np.vdot(direction, product))
            if not curvature > 0:
                break
            length = size / curvature
            move, fit_move = move + length * direction, fit_move + length * fits
            descent = descent - length * product
            scaled = precondition(descent)
            last, size = size, float(np.vdot(descent, scaled))
            direction = scaled + size / last * direction
        return move, fit_move

    def _preconditioner(
        self, model: LocalModel, moves: Array, damping: float
    ) -> tuple[Callable[[Array], Array], Array]:
        """One Hessian, at the outputs' mean curvature, stands for each output's.

        Also gives `l2` with the damping added.
        """
        assert model.hessian.diagonal is not None
        weighted = model.weight[:, None] * model.hessian.diagonal
        curvature = self.loss.gather(weighted, np.square).mean(axis=0)
        used = np.flatnonzero(moves[:, :-1].any(axis=0))
        if len(used) > MAX_GRAM:
            X = self.X
            squares = (
                curvature @ X.power(2)
                if sparse.issparse(X)
                else np.einsum("i,ij,ij->j", curvature, X, X)
            )
            diagonal = np.append(squares, curvature.sum())
            damped = self.l2 + damping * diagonal
            diagonal = np.where(diagonal + damped > 0, diagonal + damped, np.inf)
            return lambda descent: descent / diagonal, damped
        gram, columns = _gram(self.X, used, curvature), np.append(used, -1)
        damped = self.l2.copy()
        damped[:, columns] += damping * gram.diagonal()
        parts = []
        for row, l2 in enumerate(damped[:, columns]):
            own = np.flatnonzero(moves[row, columns] & (gram.diagonal() + l2 > 0))
            if len(own):
                parts.append((row, columns[own], cholesky(gram[np.ix_(own, own)], l2[own])))

        def precondition(descent: Array) -> Array:
            scaled = np.zeros(descent.shape)
            for row, own, solve in parts:
                scaled[row, own] = solve(descent[row, own])
            return scaled

        return precondition, damped

    def _line_search(
        self, unknowns: Array, fits: Array, value: float, signs: Array, move: Array, fit_move: Array
    ) -> tuple[Array, Array, float, float] | None:
        """An unknown that would cross a kink stops on it."""
        for length in 0.5 ** np.arange(HALVINGS):
            trial = unknowns + length * move
            crosses = (trial * signs < 0) & ((self.l1 > 0) | self.is_positive)
            trial[crosses] = 0
            there = self._times(trial) if crosses.any() else fits + length * fit_move
            if (lower := self._value(trial, there)) < value:
                return trial, there, lower, length
        return None


def _gram(X: Matrix, used: Array, curvature: Array) -> Array:
    """`A' diag(curvature) A`, where `A` is the columns `used` and a column of ones."""
    roots = np.sqrt(curvature)[:, None]
    if sparse.issparse(X):
        A = sparse.hstack([X[:, used] * roots, roots], "csr")
        return np.asarray((A.T @ A).toarray())
    height, gram = max(CHUNK // X.shape[1], len(used)), np.zeros((len(used) + 1,) * 2)
    for start in range(0, len(X), height):
        rows = slice(start, start + height)
        A = (X[rows] if len(used) == X.shape[1] else X[rows].take(used, axis=1)) * roots[rows]
        gram[:-1, :-1] += A.T @ A
        gram[-1, :-1] += roots[rows, 0] @ A
    gram[:-1, -1], gram[-1, -1] = gram[-1, :-1], curvature.sum()
    return gram
