"""The rigorous checker: bounds and rays that hold for the data exactly as given.

To audit it, read `bounds` (weak duality in rationals) and `ledger` (from bounds to a verdict).
`enclosure`, `maps`, `products` and `spectra` are their arithmetic. docs/proofs.md lists what is
trusted.
"""

from kktlab.certify.exact.bounds import ExactProblem
from kktlab.certify.exact.ledger import ExactLedger, assess_exactly, assess_proof
from kktlab.certify.exact.rationals import rounded_form
from kktlab.errors import NotProved

__all__ = [
    "ExactLedger",
    "ExactProblem",
    "NotProved",
    "assess_exactly",
    "assess_proof",
    "rounded_form",
]
