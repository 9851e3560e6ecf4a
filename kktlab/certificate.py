"""The certificate that users hold: the checker's data, and the ways to show and save it."""

from __future__ import annotations

from dataclasses import dataclass

from kktlab.certify import Assessment


@dataclass(frozen=True, eq=False, repr=False)
class Certificate(Assessment):
    """Whether a claimed solution is optimal, and the checked evidence for the answer."""

    def __repr__(self) -> str:
        return f"<Certificate: {self.verdict}, ok={self.ok}, [{self.lower:.9g}, {self.upper:.9g}]>"
