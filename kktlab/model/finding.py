"""What a certificate tells its reader besides the verdict."""

from __future__ import annotations

from dataclasses import dataclass


@dataclass(frozen=True)
class Finding:
    """A likely cause, or something else the reader should know. `kind` is a stable noun."""

    kind: str
    message: str
    remedy: str = ""
    names: tuple[str, ...] = ()  # the variables or constraints that it is about
