"""Price intervals and ranges in the user's terms. An end that cannot be checked is NaN."""

from __future__ import annotations

from collections.abc import Iterator
from contextlib import contextmanager, suppress

import numpy as np
from propcache import cached_property

from kktlab.certify import Checker
from kktlab.certify.floating.primal import Point
from kktlab.explain.blame import in_users_units
from kktlab.explain.constraints import bound_rows, constant_signs, price_signs
from kktlab.explain.ranging import Ranging
from kktlab.explain.secants import Secants
from kktlab.model.numbers import Array
from kktlab.search.floating.linear_program import LinearProgram, completed, linearised
from kktlab.search.floating.polyhedra import Maximiser
from kktlab.search.scheduler import FAILURES, OutOfTime, StepFailed, time_left

_NOT_LINEAR = "Ranges are for linear programs. Elsewhere prices and the point change continuously."
_NO_VERTEX = "Ranges need an optimal vertex, and none was found that passed the check."


class Ends:
    """A low and a high end, and why either is NaN."""

    def __init__(self) -> None:
        self.values, self.reason = np.full(2, np.nan), ""

    @contextmanager
    def attempt(self) -> Iterator[None]:
        try:
            yield
        except OutOfTime:
            self.reason = "The time limit was reached."
        except FAILURES as error:
            self.reason = str(error) or "There is not enough memory."

    def times(self, sign: float) -> list[float]:
        return [float(sign * value + 0.0) for value in self.values[:: int(sign)]]


class Analysis:
    """Of a checker that has found its claimed point to be optimal."""

    def __init__(self, checker: Checker, deadline: float, *, any_point: bool = False) -> None:
        self.checker, self.form, self.deadline = checker, checker.form, deadline
        self._is_piecewise_linear = all(term.function.polyhedral for term in self.form.terms)
        self._method: Ranging | Secants | None = None
        self._trouble = Ends()
        with self._trouble.attempt():
            self._method = self._choose_method()
        assert checker.claimed is not None
        self._point = checker.claimed
        if any_point and self._is_piecewise_linear and isinstance(self._method, Ranging):
            exact = self._method.pair.x * self._method.program.column_units + 0.0
            self._point = Point(self.form, exact[: self.form.width])

    def _choose_method(self) -> Ranging | Secants:
        checker, form = self.checker, self.form
        dual = checker.prices or checker.best_bound
        if not form.convex:
            raise StepFailed("The problem is not known to be convex.")
        if dual is not None and self._is_piecewise_linear:
            points = dict.fromkeys((checker.claimed, checker.partner, checker.incumbent))
            with suppress(StepFailed):
                program = LinearProgram(linearised(form, dual, dual.multipliers))
                return self._ranging(program, [p.z for p in points if p], dual.multipliers)
        secants = Secants(checker, self.deadline)
        if not self._is_piecewise_linear and secants.is_locally_linear:
            multipliers = secants.multipliers(np.arange(form.rows.size))
            with suppress(StepFailed):
                program = LinearProgram(linearised(form, secants.dual, multipliers))
                return self._ranging(program, [secants.base.point.z], multipliers)
        return secants

    def _ranging(self, program: LinearProgram, points: list[Array], multipliers: Array) -> Ranging:
        pair = program.optimal_pair(points, multipliers, self.deadline)
        return Ranging(program, pair, self.deadline)

    def _checked_method(self) -> Ranging | Secants:
        if self._method is None:
            raise StepFailed(self._trouble.reason)
        return self._method

    def _linear_method(self) -> Ranging:
        time_left(self.deadline)
        if not self._is_piecewise_linear or self.form.logarithmic:
            raise StepFailed(_NOT_LINEAR)
        if not isinstance(method := self._checked_method(), Ranging):
            raise StepFailed(_NO_VERTEX)
        return method

    def of_rows(self, rows: Array, *, ranges: bool) -> Iterator[tuple[list[float], set[str]]]:
        """For each: its least and greatest price, the ends of its constant's range, and reasons."""
        is_unique, own = np.zeros(len(rows), dtype=bool), np.full(len(rows), np.nan)
        with Ends().attempt():
            own = self._checked_method().multipliers(rows)
            is_unique = self._checked_method().are_unique(rows)
        all_own = self._method.pair.multipliers if isinstance(self._method, Ranging) else None
        signs = price_signs(self.form)[rows], constant_signs(self.form)[rows]
        for at, row in enumerate(rows.tolist()):
            multiplier, limit = Ends(), Ends()
            for side, direction in enumerate((-1, 1)):
                with multiplier.attempt():
                    end, others = own[at], all_own
                    if not is_unique[at]:
                        end, others = self._checked_method().multiplier_end(row, direction)
                    multiplier.values[1 - side] = end
                if ranges and not np.isnan(multiplier.values[1 - side]):
                    with limit.attempt():
                        limit.values[side] = self._linear_method().limit_end(row, direction, others)
            ends = multiplier.times(signs[0][at]) + limit.times(signs[1][at])
            yield ends, {multiplier.reason, limit.reason} - {""}

    def of_columns(self, columns: Array, *, ranges: bool) -> Iterator[tuple[list[float], set[str]]]:
        """For each: its value, its reduced cost, the ends of its cost's range, and reasons."""
        form, sense = self.form, -1.0 if self.form.maximize else 1.0
        values, reduced = in_users_units(self._point), np.full(form.width, np.nan)
        if self._method is not None:
            on_bounds = self._method.multipliers(np.arange(form.rows.size)) * bound_rows(form)
            reduced = -sense * form.rows.adjoint(on_bounds, np.zeros(form.width)) + 0.0
        for column in columns.tolist():
            cost = Ends()
            for side, direction in enumerate((-1, 1) if ranges else ()):
                with cost.attempt():
                    cost.values[side] = self._linear_method().cost_end(
                        column, direction, self._changes
                    )
            ends = [float(values[column]), float(reduced[column]), *cost.times(sense)]
            yield ends, {self._trouble.reason, cost.reason} - {""}

    @cached_property
    def _changes(self) -> Maximiser:
        """Cost ranges are those of the claimed point, which need not be the only optimal one."""
        ranging = self._linear_method()
        point = completed(self._point, ranging.program.form, self.deadline)
        return ranging.changes_at(point, self.checker.tol)
