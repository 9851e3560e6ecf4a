"""Each constraint at the claimed point: its slack, whether it is active, and its price."""

from __future__ import annotations

from collections.abc import Iterator, Mapping
from dataclasses import dataclass

import numpy as np
from propcache import cached_property

from kktlab.certify import Checker
from kktlab.certify.floating.dual import Lagrangian
from kktlab.certify.floating.multipliers import multiplier_sizes
from kktlab.model import Constraint
from kktlab.model.numbers import Array


@dataclass(frozen=True, eq=False)
class ConstraintState:
    """One constraint at the point; the arrays have an entry for each of its rows."""

    name: str
    slack: Array  # negative where it is violated
    violated: Array  # by more than the tolerance
    active: Array
    # How much the user's objective changes per unit by which the right-hand side rises.
    shadow_price: Array


class States(Mapping[str, ConstraintState]):
    """Each constraint's slack, activity and shadow price, worked out when asked for."""

    def __init__(self, checker: Checker, dual: Lagrangian | None) -> None:
        self._checker, self._dual = checker, dual

    @cached_property
    def _constraints(self) -> dict[str, Constraint]:
        listed = () if self._checker.claimed is None else self._checker.form.constraints
        return {c.name: c for c in listed if c.source != "domain"}

    @cached_property
    def _columns(self) -> tuple[Array, ...]:
        checker, form, point = self._checker, self._checker.form, self._checker.claimed
        assert point is not None
        multipliers = self._dual.multipliers if self._dual else np.full(form.rows.size, np.nan)
        with np.errstate(all="ignore"):
            sizes = checker.magnitudes.row_sizes
            is_negligible = -point.violation <= checker.tolerance.negligible(sizes)
            closeness = -point.violation / sizes
            pressure = np.abs(multipliers) / multiplier_sizes(checker)
            is_zero = -point.violation <= checker.tolerance.absolute(sizes)
            broken = checker.violations.broken.copy()
        # An interior-point answer has neither quite zero: the smaller share is the one that is.
        is_pressed = (closeness < pressure) & (is_negligible | (closeness < checker.tol))
        active = is_zero | is_pressed
        price = multipliers * (1 if form.maximize else -1) + 0.0
        columns = -point.violation + 0.0, broken, active, price
        for column in columns:
            column.flags.writeable = False
        return columns

    def __getitem__(self, name: str) -> ConstraintState:
        span = self._constraints[name].span
        slack, violated, active, price = self._columns
        return ConstraintState(name, slack[span], violated[span], active[span], price[span])

    def __iter__(self) -> Iterator[str]:
        return iter(self._constraints)

    def __len__(self) -> int:
        return len(self._constraints)
