"""The untrusted search for exact evidence. `proof` checks what it finds."""

from kktlab.proving.plan import prove

__all__ = ["prove"]
