from __future__ import annotations

from collections.abc import Callable

from kktlab.certify import Finding
from kktlab.evidence.context import Search


def diagnose(search: Search, stale_parameters: Callable[[], list[str]]) -> list[Finding]:
    return search.findings
