"""Evidence for a problem with integers: points with them fixed, and bounds from the relaxation."""

from __future__ import annotations

from dataclasses import replace

import numpy as np

from kktlab.certify import Checker
from kktlab.model import Claim, Finding
from kktlab.model.numbers import Array
from kktlab.search.floating.context import Search
from kktlab.search.floating.plan import Plan


def from_relaxation(stated: Checker, fixed: Checker | None, deadline: float) -> list[Finding]:
    """The relaxation's own point counts too if it is still feasible once rounded."""
    form = stated.form

    def rounded(point: Array) -> Array:
        point = point.copy()
        point[form.integers] = np.round(point[form.integers]) + 0.0
        return point

    claim = stated.claim if stated.claimed is None else Claim("unknown")
    relaxed = Checker(form.relaxed(), claim, stated.tolerance)
    if stated.claimed is not None and fixed is not None:
        stated.offer_point(stated.claimed.z)
        if fixed.incumbent is not None:
            relaxed.offer_point(stated.offer_point(rounded(fixed.incumbent.z)).z)
        if fixed.direction is not None:
            relaxed.offer_direction(fixed.direction)
    search = Search(relaxed, deadline)
    Plan(search).run()
    found = relaxed.evidence()
    stated.offer(replace(found, points=tuple(map(rounded, found.points))))
    return [each for each in search.findings if each.kind != "search_failed"]
