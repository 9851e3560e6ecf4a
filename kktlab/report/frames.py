"""Results as pandas tables, indexed by the user's names."""

from __future__ import annotations

from collections.abc import Mapping
from dataclasses import dataclass

import pandas as pd

from kktlab.explain.assessment import Assessment
from kktlab.report.progress import visible


def of_constraints(cert: Assessment) -> pd.DataFrame:
    rows = cert.constraints.rows
    state = cert.constraints.of_rows("", rows)
    names = pd.Index(map(cert.record.form.row_name, rows.tolist()), name="constraint")
    columns = {key: getattr(state, key) for key in ("slack", "active", "shadow_price", "price")}
    return pd.DataFrame(columns, names)


@dataclass(frozen=True, eq=False, repr=False)
class Sensitivity:
    """A price is the change in your objective per unit added to a constraint's constant side."""

    constraints: pd.DataFrame  # price_low, price_high, rhs_low, rhs_high
    variables: pd.DataFrame  # value, reduced_cost, cost_low, cost_high
    reasons: Mapping[str, str]  # by name, why an end is NaN
    notes: tuple[str, ...] = ()

    @property
    def remarks(self) -> list[str]:
        return [*self.notes, *(f"NaN: {each}" for each in dict.fromkeys(self.reasons.values()))]

    def __repr__(self) -> str:
        frames = (self.constraints, self.variables)
        tables = [repr(frame.rename(index=visible)) for frame in frames if len(frame)]
        return "\n\n".join([*tables, *self.remarks])
