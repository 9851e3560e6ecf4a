"""The checker. It alone gives verdicts, from the problem's data and evidence that it distrusts.

To audit it, read `primal` (upper bounds), `dual` (lower bounds), `rays`, `ledger` (the enclosure
and the tolerances) and `verdict`. The other modules measure sizes and describe the result.
"""

from kktlab.certify.assessment import (
    Assessment,
    Condition,
    Conditions,
    ConstraintState,
    Entry,
    Evidence,
    Finding,
    Proof,
    Record,
    Residuals,
    Verdict,
)
from kktlab.certify.floating.ledger import Ledger
from kktlab.certify.verdict import decide

__all__ = [
    "Assessment",
    "Condition",
    "Conditions",
    "ConstraintState",
    "Entry",
    "Evidence",
    "Finding",
    "Ledger",
    "Proof",
    "Record",
    "Residuals",
    "Verdict",
    "decide",
]
