"""How far the claimed point is from each constraint, against the first promise of `tolerance`."""

from __future__ import annotations

import math

import numpy as np
from propcache import cached_property

from kktlab.certify.floating.cones import Cones
from kktlab.certify.floating.magnitudes import Magnitudes
from kktlab.certify.floating.rounding import noise
from kktlab.certify.tolerance import LARGEST_SIZE, Tolerance, violation_scale
from kktlab.model import Claim
from kktlab.model.affine.products import pattern
from kktlab.model.numbers import Array


class Violations:
    """`exact` violations replace the point's own, and then rounding excuses none."""

    def __init__(
        self,
        magnitudes: Magnitudes,
        claim: Claim,
        tolerance: Tolerance,
        exact: Array | None = None,
    ) -> None:
        self.magnitudes, self.point, self.form = magnitudes, magnitudes.point, magnitudes.form
        self.tolerance, self._claim, self._exact = tolerance, claim, exact
        self._cones = Cones(self.point)

    @cached_property
    def are_allowed(self) -> bool:
        return not (self.broken.any() or self.broken_structures or self.point.poles.any())

    @cached_property
    def broken(self) -> Array:
        """The rows that are broken by more than is allowed. Most points need no more than the
        quick sizes to show that there are none."""
        if (self.amounts <= 0).all():
            return np.zeros(self.form.rows.size, dtype=bool)
        broken = ~(self._relative(self.magnitudes.at_least) <= self.tolerance.tol)
        return np.asarray(~(self.relative <= self.tolerance.tol) if broken.any() else broken)

    @cached_property
    def amounts(self) -> Array:
        """Each row's violation in the user's units; negative for its slack."""
        if self._exact is not None:
            return self._exact
        return np.fmin(self.point.violation, self._cones.distances)

    @cached_property
    def relative(self) -> Array:
        """The least `tol` at which each row passes."""
        relative = self._relative(self.magnitudes.variables)
        is_rounding = self._exact is None and self._least_violation <= 0
        return np.where(is_rounding & np.isfinite(self.amounts), 0, relative)

    @property
    def _least_violation(self) -> Array:
        """Each row's violation if a few rounding errors of its terms have all added to it."""
        form, point = self.form, self.point
        least = point.violation
        if form.rows.uses(form.computed):
            low, high = form.rows.enclose(*point.enclose(point.magnitude, 0.0))
            least = np.maximum(low - form.upper, form.lower - high)
        counts = form.rows.linear(np.ones(form.width), pattern)
        return np.asarray(least - noise(counts) * point.row_terms)

    @cached_property
    def structures(self) -> dict[str, tuple[float, float]]:
        """By variable: how far it is from being symmetric, diagonal, whole and so on, and the
        least `tol` at which that passes."""
        form, misfits, fractions = self.form, self._claim.misfits, self._claim.fractions
        found, feas_tol = {}, self.tolerance.feas_tol

        def add(name: str, by: float, size: float, *, is_ratio: bool = False) -> None:
            relative = by / min(size, LARGEST_SIZE) * (not by <= noise(1) * size)
            if isinstance(feas_tol, float) and not is_ratio:
                relative = 0 if by <= feas_tol else math.inf
            found[name] = by, relative

        for variable in form.variables if misfits else ():
            if share := misfits.get(variable.name):
                size = max(float(self.point.magnitude[variable.span].max(initial=0)), share)
                add(variable.name, share * size, size, is_ratio=variable.logarithmic)
        if fractions is not None and fractions.any():
            sizes = np.maximum(self.point.magnitude, 1)
            j = int((fractions / np.minimum(sizes, LARGEST_SIZE)).argmax())
            for column in (j, int(fractions.argmax())):
                name = f"integrality of {form.column_name(column)}"
                add(name, float(fractions[column]), float(sizes[column]))
        return found

    @property
    def broken_structures(self) -> dict[str, float]:
        tol = self.tolerance.tol
        return {name: by for name, (by, least) in self.structures.items() if not least <= tol}

    @property
    def least_tol(self) -> float:
        found = [self.relative.max(initial=0), *(least for _, least in self.structures.values())]
        return math.inf if self.point.poles.any() else float(np.max(found))

    def _relative(self, variables: Array) -> Array:
        form, point, amounts = self.form, self.point, self.amounts
        if form.logarithmic:  # a violation is a ratio already, and each factor adds its own error
            scale = np.minimum(1 + form.row_lengths, LARGEST_SIZE)
        else:
            sizes = self._cones.sizes(variables, self.magnitudes.of_rows(variables))
            scale = violation_scale(amounts, sizes, point.row_terms, point.row_constants)
            self._cones.rescale_matrix_inequalities(scale, variables)
        relative = np.where(amounts <= 0, 0, amounts / scale)
        if (feas_tol := self.tolerance.feas_tol) is None:
            return relative
        return np.where(np.isnan(feas_tol), relative, np.where(amounts <= feas_tol, 0, np.inf))
