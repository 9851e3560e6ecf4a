"""The multipliers that the third promise of `tolerance` cannot tell from the supplied ones.

They fill a box. The supplied ones are right if it holds optimal multipliers, and wrong if it is
shown to hold none.
"""

from __future__ import annotations

import math
from dataclasses import replace

import numpy as np
from propcache import cached_property

from kktlab.certify.floating.dual import Lagrangian
from kktlab.certify.floating.magnitudes import WHOLE, Magnitudes
from kktlab.certify.tolerance import LARGEST_SIZE, Tolerance, scale_at_zero
from kktlab.functions.spectral import outer
from kktlab.model import Claim, Form
from kktlab.model.affine import Affine
from kktlab.model.dual import Supplied, gather
from kktlab.model.numbers import TINY, Array


class AllowedMultipliers:
    """The box has an entry for each row, and then one for each argument of each cone. `rows` says
    which row an entry belongs to, and `is_given` whether it was supplied."""

    def __init__(
        self, magnitudes: Magnitudes, claim: Claim, supplied: Supplied, tolerance: Tolerance
    ) -> None:
        self.magnitudes, self.form, self.tolerance = magnitudes, magnitudes.form, tolerance
        self.rows = np.arange(self.form.rows.size)
        self.centre, self.is_given = supplied.rows, supplied.known_rows
        self.own_sizes = np.abs(self.centre)
        if (cones := self.form.cone_entries) is None:
            return
        self.rows = np.r_[self.rows, cones.row]
        self.is_given = supplied.known_rows[self.rows]
        self.is_given[cones.row] = False
        given, sizes = [self.centre], [self.own_sizes]
        for cone, span in cones.spans.items():
            given.append(claim.multipliers.get(cone.name, np.zeros(span.stop - span.start)))
            own = np.abs(given[-1]).reshape(cone.size, -1)
            if cone.kind == "psd":  # `Z_ij` has the size `sqrt(Z_ii Z_jj)`
                own = outer(np.sqrt(own[:, :: math.isqrt(own.shape[1]) + 1]))
            sizes.append(own.ravel())
        self.centre, self.own_sizes = np.concatenate(given), np.concatenate(sizes)

    @cached_property
    def radius(self) -> Array:
        """A multiplier is no price on a row with plenty of slack, nor where the objective is all
        but zero. There it only has to be negligible beside the objective's gradient, or else to add
        no more than `tol` to the duality gap."""
        form, tolerance, magnitudes = self.form, self.tolerance, self.magnitudes
        point, sizes, size = magnitudes.point, magnitudes.row_sizes, magnitudes.of_objective
        is_slack = -point.violation > tolerance.negligible(sizes)
        value = np.abs(point.objective + np.r_[0, form.objective.const]).min()
        is_unpriced = is_slack | (value <= tolerance.tol * scale_at_zero(size))
        varying = np.maximum(sizes - point.row_constants, TINY)
        if_unpriced = np.where(is_unpriced, tolerance.negligible(size / varying), 0)
        absolute = np.maximum(if_unpriced / tolerance.tol, LARGEST_SIZE * magnitudes.of_multipliers)
        absolute = np.maximum(absolute, value / np.where(is_slack, -point.violation, np.inf))
        return tolerance.for_multiplier(self.own_sizes, absolute[self.rows], self.rows)

    def errors(self, dual: Lagrangian) -> Array:
        """Each supplied entry's distance from that of `dual`."""
        found = dual.multipliers
        if (cones := self.form.cone_entries) is not None:
            gathered = gather(self.form, found, dual.weighted_slopes)
            found = np.concatenate([found, *(gathered[cone] for cone in cones.spans)])
        return np.where(self.is_given, np.abs(self.centre - found), 0)

    def contains(self, dual: Lagrangian) -> bool:
        if not (errors := self.errors(dual)).any():
            return True
        quick = self.tolerance.for_multiplier(self.own_sizes, self._least_sizes, self.rows)
        return bool((errors <= quick).all() or (errors <= self.radius).all())

    @cached_property
    def _least_sizes(self) -> Array | float:
        """No more than the multipliers' sizes, and quicker. Most answers need no more."""
        magnitudes = self.magnitudes
        if self.form.terms:
            return 0.0
        point = magnitudes.point
        rows = self.form.row_lengths * point.magnitude.max(initial=1) + point.row_constants + 1
        return np.asarray(WHOLE * (np.abs(self.form.cost) @ magnitudes.at_least) / rows)

    @property
    def has_wrong_sign(self) -> bool:
        height = self.form.rows.size
        centre = self.centre[:height]
        errors = np.abs(centre - np.clip(centre, *self.form.signs)) * self.is_given[:height]
        return bool((errors > self.radius[:height]).any())

    def penalised(self, share: float = 1.0) -> Form:
        """The problem in which each constraint may be moved, at the prices at the ends of this
        share of the box. New variables hold the moves one way, and then the other.

        Its dual is the problem's own, within the box. So its optimal value is `p*` if the box holds
        optimal multipliers, and a feasible point with a lower objective shows that it holds none.
        """
        form, given = self.form, np.flatnonzero(self.is_given)
        count, height = len(given), form.rows.size
        up, down = (Affine.select(form.width + k * count + np.arange(count)) for k in (0, 1))
        centre, radius = self.centre[given], share * self.radius[given]
        cost = (up * (radius + centre) + down * (radius - centre)).sum()
        moves = (up - down).sum_into(given, len(self.rows))
        rows, terms = form.rows - moves.between(0, height), list(form.terms)
        if (cones := form.cone_entries) is not None:
            # A cone's argument is a function's, or else a part of the cone's row. Where the
            # function has a domain, a row holds that argument too.
            moves = moves.between(height, len(self.rows)) * cones.factor
            is_linear = np.ones(moves.size, dtype=bool)
            for number, entries, place in cones.places:
                is_linear[entries], argument = False, terms[number].argument
                moved = argument + moves.take(entries).sum_into(place, argument.size)
                terms[number] = replace(terms[number], argument=moved)
            linear, held = np.flatnonzero(is_linear), np.flatnonzero(cones.domain_row >= 0)
            rows = rows + moves.take(linear).sum_into(cones.row[linear], height)
            rows = rows - moves.take(held).sum_into(cones.domain_row[held], height)
        return replace(
            form,
            width=form.width + 2 * count,
            objective=form.objective + cost,
            terms=tuple(terms),
            rows=Affine.stack([rows, -up, -down]),
            lower=np.r_[form.lower, np.full(2 * count, -np.inf)],
            upper=np.r_[form.upper, np.zeros(2 * count)],
        )
