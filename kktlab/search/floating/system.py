"""The linear system behind every repair: the KKT system of a quadratic model in the move `dz`.

    H dz + E'dy = -residual          the multipliers' change cancels the residual of stationarity
    E dz - dy / penalty = target     each row has a quadratic penalty, infinite for an equation

A function adds its Hessian on its argument and, if something depends on its value, the equation of
its tangent. With the penalties `y / slack` of an interior-point method this is Newton's step for
the KKT conditions; with any, it is a weighted least change.
"""

from __future__ import annotations

from dataclasses import dataclass

import numpy as np
from scipy import sparse

from kktlab.model import Term
from kktlab.model.affine import SMALL
from kktlab.model.affine.pieces import Entries
from kktlab.model.affine.products import entries_of
from kktlab.model.affine.selection import within
from kktlab.model.numbers import Array, Matrix, dense, is_explicit
from kktlab.search.floating.context import Search
from kktlab.search.floating.factor import factorise
from kktlab.search.scheduler import StepFailed
from kktlab.solvers.costs import fits_in_memory
from kktlab.solvers.local_model import LocalModel, hessian_times

ENTRY_BYTES = 120  # for each entry of a dense block, as it is listed, scaled and factorised
BATCH = 1 << 22  # entries of a spectral function's argument moved at a time


@dataclass(frozen=True, eq=False)
class Step:
    move: Array  # over z
    rows: Array  # the change of each row's multiplier
    weighted_slopes: list[Array]  # for each term: its weight times the change of its slope


class System:
    """`free` marks the entries of `z` that may move, and `own` is each one's diagonal of `H`.
    `units` says how far each must move to matter as much as any other."""

    def __init__(
        self,
        search: Search,
        free: Array,
        own: Array,
        row_penalties: Array,
        models: list[LocalModel | None],
        units: Array,
    ) -> None:
        self.form = form = search.form
        self.models = models
        self.columns = np.flatnonzero(free)
        self._place = np.cumsum(free) - 1  # of each free entry among the columns
        self._width = len(self.columns)  # grows by the functions' `tau`s
        self._height = 0
        everything = np.arange(self._width)
        self._H = [(everything, everything, own[self.columns])]
        self._E: list[Entries] = []
        self._penalties: list[Array] = []
        self._units = [units[self.columns]]

        i, j, vals = within(form.rows, row_penalties > 0, free).entries
        is_reached = np.bincount(i, minlength=form.rows.size) > 0
        self._rows = np.flatnonzero(is_reached)
        i, j = (np.cumsum(is_reached) - 1)[i], self._place[j]
        self._add_rows(i, j, vals, row_penalties[self._rows])
        self._spans = [
            model and self._add_term(term, model, free)
            for term, model in zip(form.terms, models, strict=True)
        ]
        self._solve = factorise(
            _joined(self._H),
            _joined(self._E),
            np.concatenate(self._penalties),
            np.concatenate(self._units),
            search.time_left(),
        )

    def step(self, residual: Array, target: Array | None = None) -> Step:
        top, bottom = np.zeros(self._width), np.zeros(self._height)
        top[: len(self.columns)] = -residual[self.columns]
        if target is not None:
            bottom[: len(self._rows)] = target[self._rows]
        moved, changes = self._solve(top, bottom)
        if not (np.isfinite(moved).all() and np.isfinite(changes).all()):
            raise StepFailed("a linear system was singular")
        move, rows = np.zeros(self.form.width), np.zeros(self.form.rows.size)
        move[self.columns], rows[self._rows] = (
            moved[: len(self.columns)],
            changes[: len(self._rows)],
        )
        weighted_slopes = []
        for term, model, span in zip(self.form.terms, self.models, self._spans, strict=True):
            answer = np.zeros(term.shape)
            if isinstance(span, tuple):
                answer.ravel()[span[0]] = changes[span[1]]
            elif model is not None and span:
                answer = hessian_times(model, term.argument.linear(move).reshape(*term.shape, 1))[
                    ..., 0
                ]
            weighted_slopes.append(answer)
        return Step(move, rows, weighted_slopes)

    def _add_rows(self, rows: Array, cols: Array, vals: Array, penalties: Array) -> slice:
        self._E.append((rows + self._height, cols, vals))
        self._penalties.append(penalties)
        self._height += len(penalties)
        return slice(self._height - len(penalties), self._height)

    def _add_term(self, term: Term, model: LocalModel, free: Array) -> tuple[Array, slice] | bool:
        """Where the term's curvature is, if it is in penalised rows; else whether it is in `H`."""
        used = term.argument.used[free[term.argument.used]]
        place = self._place[used]
        copied = min(term.argument.size * len(used), 4 * term.argument.stored)
        if term.argument.blocks and not fits_in_memory(16 * copied):
            raise StepFailed("a dense system would be too large")
        size, hessian = term.argument.size, model.hessian
        is_dense = size * len(used) <= 4 * term.argument.stored + SMALL
        is_condensed = hessian.diagonal is None or (is_dense and size > max(2 * len(used), 200))
        if is_condensed or free[term.out].any():
            A = term.argument.matrix(used, dense=is_dense)
            self._add_links(term, model, free, A, place)
        if not len(used) or not model.weight.any():
            return False
        if is_condensed or hessian.diagonal is None:
            if hessian.matrix is None and not fits_in_memory(ENTRY_BYTES * len(used) ** 2):
                raise StepFailed("a dense system would be too large")
            i, j, vals = entries_of(_gram(A, model, term.shape))
            self._H.append((place[i], place[j], vals))
            return True
        strength = (model.weight[:, None] * hessian.diagonal).ravel()
        live = np.flatnonzero(strength)
        i, j, vals = within(term.argument, strength != 0, free).entries
        i, j = np.cumsum(strength != 0)[i] - 1, self._place[j]
        if hessian.null is None and term.argument.selects:  # each holds one variable
            self._H.append((j, j, strength[live][i] * vals**2))
            return True
        if hessian.null is not None:
            taus = self._width + np.arange(term.shape[0])
            self._width += len(taus)
            null_curvature = model.weight * hessian.null_curvature
            held = (strength.reshape(term.shape) * hessian.null**2).sum(axis=1) + null_curvature
            self._H.append((taus, taus, np.where(held != 0, null_curvature, 1)))
            self._units.append(1 / np.sqrt(np.where(held != 0, np.abs(held), 1)))
            i = np.concatenate([i, np.arange(len(live))])
            j, vals = (
                np.concatenate([j, taus[live // term.shape[1]]]),
                np.concatenate([vals, -hessian.null.ravel()[live]]),
            )
        return live, self._add_rows(i, j, vals, strength[live])

    def _add_links(
        self, term: Term, model: LocalModel, free: Array, A: Matrix, place: Array
    ) -> None:
        linked = np.flatnonzero(free[term.out])
        if not len(linked):
            return
        count, d = term.shape
        slopes = sparse.csr_array(
            (model.slope.ravel(), np.arange(count * d), np.arange(count + 1) * d)
        )
        i, j, vals = entries_of((slopes if len(linked) == count else slopes[linked]) @ A)
        self._add_rows(
            np.concatenate([i, np.arange(len(linked))]),
            np.concatenate([place[j], self._place[term.out[linked]]]),
            np.concatenate([vals, -np.ones(len(linked))]),
            np.full(len(linked), np.inf),
        )


def _joined(parts: list[Entries]) -> Entries:
    i, j, vals = map(np.concatenate, zip(*parts, strict=True))
    return i, j, vals


def _gram(A: Matrix, model: LocalModel, shape: tuple[int, int]) -> Matrix:
    """`A' W A`."""
    hessian = model.hessian
    if hessian.matrix is not None:
        weighted = sparse.diags_array(np.repeat(model.weight, shape[1])) @ A
        P = hessian.matrix
        explicit = P if is_explicit(P) else P.toarray()
        return weighted.T @ (explicit @ A)
    if hessian.diagonal is not None and hessian.null is None and (model.weight >= 0).all():
        A *= np.sqrt(model.weight[:, None] * hessian.diagonal).reshape(-1, 1)
        return A.T @ A
    step = max(1, BATCH // A.shape[0])
    columns = A.tocsc() if sparse.issparse(A) else A
    parts = []
    for start in range(0, A.shape[1], step):
        moves = columns[:, start : start + step]
        moves = dense(moves)
        parts.append(A.T @ hessian_times(model, moves.reshape(*shape, -1)).reshape(moves.shape))
    return np.hstack(parts)
