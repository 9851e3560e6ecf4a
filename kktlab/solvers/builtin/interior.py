"""Strictly feasible points on both sides of a linear semidefinite program.

A general solver ends on the boundary of the cone, where rounding decides membership. The iterates
of a primal-dual method stay inside. This one takes the direction of Helmberg, Kojima and Monteiro
with Mehrotra's corrector, for

    minimise c'x   subject to   E x + e = 0,   S_k = A_k x + b_k positive semidefinite.
"""

from __future__ import annotations

import math
import time
from collections.abc import Callable, Iterator
from dataclasses import dataclass

import numpy as np
from propcache import cached_property
from scipy import linalg, sparse

from kktlab.certify.floating.primal import Point
from kktlab.functions import LambdaMax
from kktlab.model import Dual, Form
from kktlab.model.numbers import Array, Matrix
from kktlab.solvers.answer import Answer
from kktlab.solvers.costs import MAX_SCHUR

GAP = 1e-10  # relative; beyond this the steps lose more to rounding than they gain
MAX_STEPS = 100
REFINEMENTS = 4  # of each step, against the stationarity that it really achieves
REGULARISATION = 1e-15  # of the equilibrated diagonal, for variables that change nothing


def _symmetric(M: Array) -> Array:
    return np.asarray((M + M.mT) / 2)


@dataclass(frozen=True, eq=False)
class _Cones:
    """Equal cones, on the symmetric matrices `A x + b`. Inequalities are those of order 1."""

    A: Matrix
    b: Array  # (count, order, order)

    def linear(self, x: Array) -> Array:
        return np.asarray((self.A @ x).reshape(self.b.shape))

    @cached_property
    def _pieces(self) -> list[tuple[Matrix, list[tuple[int, Array, Array]]]]:
        """For each cone: its part of `A'`, and each variable's rows in it that are not zero."""
        order, pieces = self.b.shape[1], []
        for start in range(0, self.b.size, order * order):
            part, variables = sparse.csr_array(self.A[start : start + order * order].T), []
            for j in np.flatnonzero(np.diff(part.indptr)):
                span = slice(part.indptr[j], part.indptr[j + 1])
                down, across = np.divmod(part.indices[span], order)
                used, down = np.unique(down, return_inverse=True)
                rows = np.zeros((len(used), order))
                rows[down, across] = part.data[span]
                variables.append((int(j), used, rows))
            pieces.append((part, variables))
        return pieces

    def add_curvature(self, M: Array, Y: Array, inverse: Array) -> None:
        """`M[i, j] += trace(A_i Y A_j inverse)`."""
        if self.b.shape[1] == 1:
            M += (self.A.T @ (self.A * (Y * inverse).reshape(-1, 1))).toarray()
            return
        for (part, variables), left, right in zip(self._pieces, Y, inverse, strict=True):
            for j, used, rows in variables:
                M[j] += part @ (left[:, used] @ (rows @ right)).ravel()


def applies(form: Form) -> bool:
    """Whether the only functions are those of semidefinite cones, each alone in its own row."""
    if not form.terms or any(type(term.function) is not LambdaMax for term in form.terms):
        return False
    is_value = form.computed[form.rows.singletons[1]]
    rows, cols, vals = (part[is_value] for part in form.rows.singletons)
    return bool(
        max(form.width - form.computed.sum(), len(form.equations)) <= MAX_SCHUR
        and not (form.computed & (form.in_functions | (form.cost != 0))).any()
        and np.array_equal(np.sort(cols), np.flatnonzero(form.computed))
        and form.rows.touches(form.computed).sum() == len(rows)
        and ((vals > 0) & (form.lower[rows] == -np.inf)).all()
        and (form.upper[rows] == form.rows.const[rows]).all()
    )


def solve(form: Form, deadline: float) -> Answer:
    """The first iterate with a negligible gap, or else the one with the least."""
    best, answer = math.inf, Answer("stopped (no step)")
    for gap, point, dual in InteriorPoints(form).iterates():
        at = Point(form, point)
        size = abs(at.objective) + np.finfo(float).tiny
        error = (gap + np.abs(dual.rows) @ np.maximum(at.violation, 0)) / size
        if error < best:
            best, answer = error, Answer("optimal" if error < 1e3 * GAP else "stopped", point, dual)
        if error < GAP or time.monotonic() > deadline:
            break
    return answer


class InteriorPoints:
    def __init__(self, form: Form) -> None:
        self.form, self.free = form, np.flatnonzero(~form.computed)
        self.cost, self.cones = form.cost[self.free], []
        for term in form.terms:
            order = math.isqrt(term.shape[1])
            mirror = np.arange(term.argument.size).reshape(-1, order, order).mT.ravel()
            A, b = term.argument.matrix(self.free), term.argument.const.reshape(-1, order, order)
            self.cones.append(_Cones(sparse.csr_array(-(A + A[mirror]) / 2), -_symmetric(b)))
        G, h = form.rows.matrix(self.free), form.rows.const
        is_linear, is_equation = ~form.rows.touches(form.computed), form.lower == form.upper
        self.equations = np.flatnonzero(is_equation)
        self.E, self.e = G[self.equations], (h - form.lower)[self.equations]
        self.sides = []
        for sign, limit in ((1, form.lower), (-1, form.upper)):
            rows = np.flatnonzero(is_linear & ~is_equation & np.isfinite(limit))
            if len(rows):
                self.sides.append((sign, rows))
                self.cones.append(_Cones(sign * G[rows], (sign * (h - limit))[rows, None, None]))

    def iterates(self) -> Iterator[tuple[float, Array, Dual]]:
        """The gap `<S, Y>`, the point and the dual point, for as long as steps can be taken."""
        cones, x, prices = self.cones, np.zeros(len(self.free)), np.zeros(len(self.e))
        S, Y = [], []
        for cone in cones:
            order, norms = cone.b.shape[1], np.sqrt((cone.A * cone.A).sum(axis=0))
            identity = np.broadcast_to(10 * order * np.eye(order), cone.b.shape)
            S.append(identity * (1 + max(norms.max(), np.abs(cone.b).max())))
            Y.append(identity * ((1 + np.abs(self.cost)) / (1 + norms)).max())
        for _ in range(MAX_STEPS):
            try:
                x, prices, S, Y = self._step(x, prices, S, Y)
            except np.linalg.LinAlgError:
                return
            point = np.zeros(self.form.width)
            point[self.free] = x
            yield _inner(S, Y), point, self._dual(prices, Y)

    def _step(
        self, x: Array, prices: Array, S: list[Array], Y: list[Array]
    ) -> tuple[Array, Array, list[Array], list[Array]]:
        cones = self.cones
        roots = [[np.linalg.inv(np.linalg.cholesky(M)) for M in side] for side in (S, Y)]
        inverses = [root.mT @ root for root in roots[0]]
        solve = self._factorise(Y, inverses)
        residuals = [cone.linear(x) + cone.b - s for cone, s in zip(cones, S, strict=True)]

        def direction(targets: list[Array]) -> tuple[Array, Array, list[Array], list[Array]]:
            dx, dp, dS = np.zeros(len(x)), np.zeros(len(prices)), list(residuals)
            parts = zip(targets, Y, residuals, inverses, strict=True)
            dY = [_symmetric((target - y @ r) @ inverse) - y for target, y, r, inverse in parts]
            for _ in range(REFINEMENTS):
                gradient = sum(cone.A.T @ (Y[k] + dY[k]).ravel() for k, cone in enumerate(cones))
                top = gradient - self.cost - self.E.T @ (prices + dp)
                move, rise = np.split(solve(np.r_[top, -self.e - self.E @ (x + dx)]), [len(x)])
                dx, dp = dx + move, dp + rise
                for k, cone in enumerate(cones):
                    change = cone.linear(move)
                    dS[k], dY[k] = dS[k] + change, dY[k] - _symmetric(Y[k] @ change @ inverses[k])
            return dx, dp, dS, dY

        _, _, dS, dY = direction([0 * s for s in S])
        a, b = min(_longest_step(roots[0], dS), 1), min(_longest_step(roots[1], dY), 1)
        gap = _inner(S, Y)
        left = max(_inner(_moved(S, a, dS), _moved(Y, b, dY)) / gap, 0)
        centring = max(left ** max(1, 3 * min(a, b) ** 2), 0.02)
        level = centring * gap / sum(s.shape[0] * s.shape[1] for s in S)
        targets = [level * np.eye(ds.shape[1]) - dy @ ds for ds, dy in zip(dS, dY, strict=True)]
        dx, dp, dS, dY = direction(targets)
        a, b = min(0.9 * _longest_step(roots[0], dS), 1), min(0.9 * _longest_step(roots[1], dY), 1)
        return x + a * dx, prices + b * dp, _moved(S, a, dS), _moved(Y, b, dY)

    def _factorise(self, Y: list[Array], inverses: list[Array]) -> Callable[[Array], Array]:
        n, E = len(self.free), self.E.toarray()
        M = np.zeros((n, n))
        for cone, y, inverse in zip(self.cones, Y, inverses, strict=True):
            cone.add_curvature(M, y, inverse)
        scale = 1 / np.sqrt(np.where(M.diagonal() > 0, M.diagonal(), 1))
        lengths = np.linalg.norm(E * scale, axis=1)
        scale = np.r_[scale, 1 / np.where(lengths > 0, lengths, 1)]
        K = np.block([[_symmetric(M), E.T], [E, np.zeros((len(E), len(E)))]])
        K *= np.outer(scale, scale)
        K += np.diag(np.where(np.arange(len(K)) < n, REGULARISATION, -REGULARISATION))
        if not np.isfinite(K).all():
            raise np.linalg.LinAlgError
        factors, pivots, _ = linalg.lapack.dgetrf(K)
        return lambda right: scale * linalg.lapack.dgetrs(factors, pivots, scale * right)[0]

    def _dual(self, prices: Array, Y: list[Array]) -> Dual:
        form, count = self.form, len(self.form.terms)
        multipliers, weights, slopes = np.zeros(form.rows.size), np.zeros(form.width), []
        for term, y in zip(form.terms, Y, strict=False):
            weights[term.out] = np.trace(y, axis1=1, axis2=2)
            slopes.append(y.reshape(term.shape) / weights[term.out, None])
        rows, cols, vals = form.rows.singletons
        multipliers[rows] = weights[cols] / vals
        multipliers[self.equations] = prices
        for (sign, rows), y in zip(self.sides, Y[count:], strict=True):
            multipliers[rows] -= sign * y.ravel()
        return Dual(multipliers, tuple(slopes))


def _inner(S: list[Array], Y: list[Array]) -> float:
    return float(sum(np.vdot(s, y) for s, y in zip(S, Y, strict=True)))


def _moved(matrices: list[Array], length: float, moves: list[Array]) -> list[Array]:
    return [M + length * move for M, move in zip(matrices, moves, strict=True)]


def _longest_step(inverse_roots: list[Array], moves: list[Array]) -> float:
    """The longest step that stays in the cones."""
    pairs = zip(inverse_roots, moves, strict=True)
    least = min(np.linalg.eigvalsh(root @ move @ root.mT).min() for root, move in pairs)
    return float(-1 / least) if least < 0 else math.inf
