"""Complementary slackness, as a picture: every inequality should lie on an axis."""

from __future__ import annotations

from typing import Any

import numpy as np
from matplotlib.axes import Axes

from kktlab.errors import InputError
from kktlab.model.numbers import Array
from kktlab.plots import style
from kktlab.plots.subjects import certificate_of, multipliers_of, verdict_in_words

MAX_DRAWN = 5000  # marks of one kind; more would only lie on top of each other
CELLS = 200  # a side of the grid that thins them; a mark covers several


def slackness(problem: Any, solution: Any = None, *, ax: Axes | None = None) -> Axes:
    """Each inequality's slack against its multiplier: the supplied one, else the recovered one.

    `problem` may be a certificate. Without a `solution` it is solved.
    """
    certificate = certificate_of(problem, solution)
    form, local = certificate.record.form, certificate.record.evidence.local
    if certificate.record.claim.point is None or local is None:
        raise InputError(f"There is no point to draw. The verdict is {certificate.verdict}.")
    # A multiplier of a lower limit is negative in the form.
    both = (form.lower > -np.inf) & (form.upper < np.inf)
    signed = multipliers_of(certificate)
    multipliers = np.where(both, np.abs(signed), np.where(form.upper < np.inf, 1, -1) * signed)
    groups = []
    for constraint in (each for each in form.constraints if each.source != "domain"):
        kept = (form.lower < form.upper)[constraint.span]
        if kept.any():
            slack = certificate.constraints[constraint.name].slack
            groups.append((constraint.name, np.c_[slack, multipliers[constraint.span]][kept]))
    if not groups:
        raise InputError("The problem has no inequality, so it has no slack to draw.")
    if len(groups) > len(style.COLOURS):
        groups.sort(key=lambda group: -np.nan_to_num(np.abs(group[1].prod(axis=1))).max())
        named, rest = groups[: len(style.COLOURS) - 1], groups[len(style.COLOURS) - 1 :]
        groups = [*named, (f"{len(rest)} others", np.vstack([pairs for _, pairs in rest]))]

    ax = style.axes(ax)
    ax.axhline(0, color=style.PALE, lw=9, zorder=0, label="slack or multiplier is 0")
    ax.axvline(0, color=style.PALE, lw=9, zorder=0)
    for (name, pairs), colour, marker in zip(groups, style.COLOURS, style.MARKERS, strict=False):
        look: dict[str, Any] = {"marker": marker, "mec": colour, "mfc": "none", "mew": 1.5}
        ax.plot(*_thinned(pairs).T, ls="", ms=7, label=style.plain(name), **look)
    ax.margins(0.07)
    title = f"Complementary slackness. Verdict: {verdict_in_words(certificate)}"
    return style.finish(ax, title, "slack (negative if violated)", "multiplier", 3)


def _thinned(pairs: Array) -> Array:
    """One mark for each occupied cell of a fine grid, so that no outlier is lost."""
    pairs = pairs[np.isfinite(pairs).all(axis=1)]
    if len(pairs) <= MAX_DRAWN:
        return np.asarray(pairs)
    spans = np.ptp(pairs, axis=0)
    cells = np.rint((pairs - pairs.min(axis=0)) / np.where(spans > 0, spans, 1) * CELLS)
    return np.asarray(pairs[np.unique(cells @ [1, CELLS + 1], return_index=True)[1]])
