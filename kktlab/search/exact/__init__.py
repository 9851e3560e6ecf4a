"""The untrusted search for exact evidence. `proof` checks what it finds."""

from kktlab.search.exact.plan import prove

__all__ = ["prove"]
