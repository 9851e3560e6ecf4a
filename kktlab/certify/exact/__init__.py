"""The rigorous checker: bounds and rays that hold for the data exactly as given.

To audit it, read `bounds` (weak duality in rationals) and `checker` (from bounds to a verdict).
`enclosure`, `maps`, `products` and `spectra` are their arithmetic. docs/proofs.md lists what is
trusted.
"""

from kktlab.certify.exact.bounds import ExactProblem
from kktlab.certify.exact.checker import ExactChecker
from kktlab.certify.exact.rationals import rounded_form

__all__ = ["ExactChecker", "ExactProblem", "rounded_form"]
