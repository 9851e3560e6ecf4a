"""The search for exact evidence. Like `evidence` it is not trusted: `proof` checks what it finds."""

from kktlab.proving.plan import prove

__all__ = ["prove"]
