"""How far the claimed point is from each constraint, against the first promise of `tolerance`."""

from __future__ import annotations

import math

import numpy as np
from propcache import cached_property

from kktlab.certify.floating.magnitudes import Magnitudes
from kktlab.certify.floating.rounding import noise
from kktlab.certify.tolerance import CONSTANT_SHARE, LARGEST_SIZE, Tolerance, violation_scale
from kktlab.functions import LambdaMax
from kktlab.model import Claim, Term
from kktlab.model.affine.products import pattern
from kktlab.model.numbers import Array

BISECTIONS = 10  # of a distance between 2^-100 and 2^100, which find it to a sixth of itself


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
        return np.fmin(self.point.violation, self._cone_distances)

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
            scale = np.minimum(1 + form.rows.linear(np.ones(form.width), np.abs), LARGEST_SIZE)
        else:
            sizes = np.maximum(self.magnitudes.of_rows(variables), self._cone_sizes(variables))
            scale = violation_scale(amounts, sizes, point.row_terms, point.row_constants)
            self._rescale_matrix_inequalities(scale, variables)
        relative = np.where(amounts <= 0, 0, amounts / scale)
        if (feas_tol := self.tolerance.feas_tol) is None:
            return relative
        return np.where(np.isnan(feas_tol), relative, np.where(amounts <= feas_tol, 0, np.inf))

    # --------------------------------------------------------------------- cones

    @cached_property
    def _cone_terms(self) -> list[tuple[Term, Array, Array]]:
        """The terms that have a domain and are in a violated cone: each with its arguments, and
        the cone's row for each value (-1 for none)."""
        form, point = self.form, self.point
        have_domains = any(t.function.nonnegative(t.shape[1]) is not None for t in form.terms)
        if not have_domains or (cones := form.cone_entries) is None:
            return []
        row_of = np.full(form.width, -1)
        row_of[cones.values] = np.where(point.violation[cones.value_rows] > 0, cones.value_rows, -1)
        return [
            (term, u, row_of[term.out])
            for term, u in zip(form.terms, point.arguments, strict=True)
            if term.function.nonnegative(term.shape[1]) is not None and row_of[term.out].max() >= 0
        ]

    @property
    def _cone_distances(self) -> Array | float:
        """How far the arguments must move into the cone. The row `x + y log(y / z) <= 0` of an
        exponential cone is infinite at `z = 0`, however near the cone the point is."""
        if not self._cone_terms:
            return np.inf
        form, z = self.form, self.point.z.copy()
        outside, inside = np.full(form.rows.size, -100.0), np.full(form.rows.size, 100.0)
        for _ in range(BISECTIONS):
            middle = (outside + inside) / 2
            for term, u, rows in self._cone_terms:
                radius = np.where(rows >= 0, 2 ** middle[rows], 0)[:, None]
                least = term.function.enclose(u - radius, u + radius)[0]
                z[term.out] = np.where(rows >= 0, least, z[term.out])
            holds = (form.rows(z) <= 0) & (self.point.violation > 0)
            outside, inside = np.where(holds, outside, middle), np.where(holds, middle, inside)
        is_cone = np.zeros(form.rows.size + 1, dtype=bool)
        for _, _, rows in self._cone_terms:
            is_cone[rows] = True
        return np.where(is_cone[:-1] & (inside < 100), 2**inside, np.inf)

    def _cone_sizes(self, variables: Array) -> Array:
        sizes = np.zeros(self.form.rows.size + 1)
        for term, _, rows in self._cone_terms:
            sizes[rows] = term.argument.terms(variables).reshape(term.shape).max(axis=1)
        return sizes[:-1]

    def _rescale_matrix_inequalities(self, scale: Array, variables: Array) -> None:
        """`lambda_max(U) <= 0` compares numbers in the units of all of `U`'s rows. So `U` may be
        off by a diagonal matrix, each entry of which is allowed what a row of its size would be."""
        form, point = self.form, self.point
        if not any(isinstance(term.function, LambdaMax) for term in form.terms):
            return
        rows, columns, _ = form.rows.singletons
        is_broken = (point.violation[rows] > 0) & (point.row_constants[rows] == 0)
        row_of, bounds = np.full(form.width, -1), np.abs(form.box).max(axis=0)
        row_of[columns[is_broken]] = rows[is_broken]
        variables = np.where(bounds > 0, np.minimum(variables, bounds), variables)
        for term, U in zip(form.terms, point.arguments, strict=True):
            chosen = np.flatnonzero(row_of[term.out] >= 0)
            if not (isinstance(term.function, LambdaMax) and len(chosen)):
                continue
            U, diagonal = U[chosen], slice(None, None, math.isqrt(term.shape[1]) + 1)
            entries = term.argument.terms(variables).reshape(term.shape)[chosen]
            sizes = entries[:, diagonal]
            sizes = np.where(sizes > 0, sizes, entries.max(axis=1, keepdims=True))
            excess = _largest_scaled(U, np.minimum(sizes, LARGEST_SIZE))
            on_unit_diagonal = _largest_scaled(U, -U[:, diagonal])
            excess /= np.where(on_unit_diagonal > CONSTANT_SHARE, CONSTANT_SHARE, 1)
            own = row_of[term.out[chosen]]
            scale[own] = np.minimum(point.violation[own] / excess.clip(0), LARGEST_SIZE)


def _largest_scaled(U: Array, diagonal: Array) -> Array:
    """The largest eigenvalue of `U_ij / sqrt(d_i d_j)`, over the `i` with `d_i > 0`."""
    roots = np.where(diagonal > 0, diagonal, np.inf) ** -0.5
    return LambdaMax().value(U * (roots[:, :, None] * roots[:, None, :]).reshape(U.shape))
