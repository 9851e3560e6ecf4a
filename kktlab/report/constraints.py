"""The few constraint rows that a reader should see, out of any number."""

from __future__ import annotations

from dataclasses import dataclass

import numpy as np

from kktlab.explain.assessment import Assessment

SHOWN = 8  # with the other sections, about one screen


@dataclass(frozen=True)
class Row:
    name: str
    state: str  # "violated", "active" or "inactive"
    slack: float
    shadow_price: float


@dataclass(frozen=True)
class Selection:
    total: int
    active: int
    violated: int
    rows: tuple[Row, ...]


def select(cert: Assessment, limit: int | None = SHOWN) -> Selection:
    """All the rows in order if they fit; else the most violated, then the highest priced."""
    states = list(cert.constraints.values())
    if not states:
        return Selection(0, 0, 0, ())
    slack = np.concatenate([state.slack for state in states])
    price = np.concatenate([state.shadow_price for state in states])
    violated = np.concatenate([state.violated for state in states])
    active = np.concatenate([state.active for state in states]) & ~violated
    chosen = np.arange(len(slack))
    if limit is not None and len(slack) > limit:
        groups = ((violated, slack), (active, -np.abs(price)), (~(violated | active), slack))
        leading = []
        for members, key in groups:
            index = np.flatnonzero(members)
            if len(index) > limit:
                index = np.sort(index[np.argpartition(key[index], limit)[:limit]])
            leading.append(index[np.argsort(key[index], kind="stable")])
        chosen = np.concatenate(leading)[:limit]
    starts = np.cumsum([0, *(len(state.slack) for state in states)])
    owners = np.searchsorted(starts, chosen, side="right") - 1
    by_name = {constraint.name: constraint for constraint in cert.record.form.constraints}
    rows = tuple(
        Row(
            by_name[states[owner].name].entry(row - int(starts[owner])),
            "violated" if violated[row] else "active" if active[row] else "inactive",
            float(slack[row]),
            float(price[row]),
        )
        for row, owner in zip(chosen.tolist(), owners.tolist(), strict=True)
    )
    return Selection(len(slack), int(active.sum()), int(violated.sum()), rows)
