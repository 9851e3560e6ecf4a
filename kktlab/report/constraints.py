"""The few constraint rows that a reader should see, out of any number, and how prices read."""

from __future__ import annotations

import math
import re
from collections import defaultdict
from dataclasses import dataclass
from itertools import count

import numpy as np

from kktlab.certify import Verdict
from kktlab.explain.assessment import Assessment
from kktlab.model.numbers import Array
from kktlab.report.wording import number

SHOWN = 8  # with the other sections, about one screen
PRICE = "the change in the optimal value per unit added to the constraint's constant side"
_IDLE = 1e-7  # the share of the largest worth that is left of zero by a solver's tolerance
_DIGITS = 6
_INDEX = re.compile(r"[\[(].*|\d+")


@dataclass(frozen=True)
class Row:
    name: str
    state: str  # "violated", "active" or "inactive"
    slack: float
    shadow_price: float
    price: float
    price_low: float  # over all optimal multipliers; NaN where that was not found
    price_high: float

    @property
    def has_many_prices(self) -> bool:
        ends = self.price_low, self.price_high
        return ends[0] < ends[1] and not math.isclose(*ends, rel_tol=10.0 ** (1 - _DIGITS))


@dataclass(frozen=True)
class Selection:
    total: int
    active: int
    violated: int
    rows: tuple[Row, ...]


def select(cert: Assessment, limit: int | None = SHOWN) -> Selection:
    """All the rows in order if they fit; else the most violated, then the active ones that matter
    most, then the tightest. Only those that a report shows are given price intervals."""
    states, rows = cert.constraints, cert.constraints.rows
    state = states.of_rows("", rows)
    violated, active = state.violated, state.active & ~state.violated
    shown = np.arange(len(rows))
    if len(rows) > SHOWN:
        ranked = [
            _least(np.flatnonzero(violated), state.slack),
            _by_worth(cert, np.flatnonzero(active), state.price),
            _least(np.flatnonzero(~(violated | active)), state.slack),
        ]
        shown = np.concatenate(ranked)[:SHOWN]
    intervals = np.full((len(rows), 2), np.nan)
    intervals[shown] = states.intervals(rows[shown])
    listed = tuple(
        Row(
            cert.record.form.row_name(int(rows[at])),
            "violated" if violated[at] else "active" if active[at] else "inactive",
            float(state.slack[at]),
            float(state.shadow_price[at]),
            float(state.price[at]),
            *intervals[at].tolist(),
        )
        for at in (range(len(rows)) if limit is None else shown[:limit].tolist())
    )
    return Selection(len(rows), int(active.sum()), int(violated.sum()), listed)


def _least(index: Array, key: Array) -> Array:
    return np.asarray(index[np.argsort(key[index], kind="stable")[:SHOWN]])


def _by_worth(cert: Assessment, index: Array, price: Array) -> Array:
    """A price times the terms of its row is in the objective's units, and is zero for a variable
    that rests at zero, whatever its penalty. Each family has its turn, lest one fill the table."""
    form, rows, point = cert.record.form, cert.constraints.rows, cert.constraints.checker.claimed
    assert point is not None
    with np.errstate(all="ignore"):
        worth = np.nan_to_num(np.abs(price) * point.row_terms[rows])
    counts = worth[index] > _IDLE * min(worth[index].max(initial=0), abs(cert.objective))
    ranked = index[counts][np.argsort(-worth[index[counts]], kind="stable")]
    owners = np.searchsorted([each.start for each in form.constraints], rows[ranked], "right") - 1
    families = [
        _INDEX.sub("", each.labels[row - each.start]) if each.labels else each.name
        for row, each in zip(
            rows[ranked].tolist(), map(form.constraints.__getitem__, owners.tolist()), strict=True
        )
    ]
    seen: dict[str, count[int]] = defaultdict(count)
    turns = [next(seen[family]) for family in families]
    leading = ranked[np.sort(np.argsort(turns, kind="stable")[:SHOWN])]
    return np.concatenate([leading, _least(index[~counts], -np.abs(price))])


def price_text(row: Row) -> str:
    if row.has_many_prices:
        return f"{number(row.price_low, _DIGITS)} to {number(row.price_high, _DIGITS)}"
    return number(row.price, _DIGITS if row.state == "active" else 3)


def price_legend(cert: Assessment, found: Selection) -> str:
    """What the column of `price_text` means."""
    form, text = cert.record.form, f"A price is {PRICE}"
    if form.logarithmic:
        text += ", both as shares of themselves"
    text += ", or by which a cone is loosened." if form.cone_entries else "."
    if any(row.has_many_prices for row in found.rows):
        added, removed = ("lower", "higher") if form.maximize else ("higher", "lower")
        text += (
            f" Where two are given it is not unique: the {added} holds for a unit added, the "
            f"{removed} for a unit taken away, and a solver may report any between."
        )
    if (
        cert.verdict is Verdict.OPTIMAL
        and np.isnan([(row.price_low, row.price_high) for row in found.rows]).any()
    ):
        text += " Not all were checked for being unique: kktlab.sensitivity does that."
    return text
