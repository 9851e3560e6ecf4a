"""The certificate that users hold: the checker's data, and the ways to show and save it."""

from __future__ import annotations

from dataclasses import dataclass
from os import PathLike
from typing import TYPE_CHECKING, Any

from kktlab.explain.assessment import Assessment
from kktlab.report import data, view
from kktlab.report.display import Displayed
from kktlab.report.document import Report

if TYPE_CHECKING:
    import pandas as pd


@dataclass(frozen=True, eq=False, repr=False)
class Certificate(Displayed, Assessment):
    """Whether a claimed solution is optimal, and the checked evidence for the answer."""

    def _report(self) -> Report:
        return view.of_certificate(self)

    def to_dict(self, *, full: bool = False) -> dict[str, Any]:
        """The report as plain data. `full` adds the points, the multipliers and every row."""
        return data.to_dict(self, full=full)

    def to_json(self, *, full: bool = False, indent: int | None = 2) -> str:
        """`to_dict` as strict JSON: NaN is null, and the infinities are strings."""
        return data.to_json(self, full=full, indent=indent)

    def to_frame(self) -> pd.DataFrame:
        """`slack`, `active`, `shadow_price` and `price`, for each entry of each constraint.

        `price` is the one that reports print: per unit added to the 3 of `x >= 3`. `shadow_price`
        is per unit added to the 0 of `3 - x <= 0`, and so may have the opposite sign.
        """
        from kktlab.report.frames import of_constraints

        return of_constraints(self)

    def save(self, path: str | PathLike[str]) -> None:
        """Write the problem, the claim, the tolerances and the evidence, for `kktlab.recheck`."""
        from kktlab.storage.writing import save

        save(self, path)

    _repr_pretty_ = Displayed._repr_pretty_  # or IPython would prefer the `__repr__` below

    def __repr__(self) -> str:
        return f"<Certificate: {self.verdict}, ok={self.ok}, [{self.lower:.9g}, {self.upper:.9g}]>"
