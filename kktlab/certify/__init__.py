"""The checker. It alone gives verdicts, from the problem's data and evidence that it distrusts.

A problem is a `model.Form`. Its vector `z` holds the variables and, as "computed" entries, the
value of each function, so that the objective and every row are linear in `z`. `form.terms` lists
those functions. The "terms" of a sum are `sum(|summands|)`, which sets its rounding error.

Why `optimal` is true, in the order to read it:

- `floating.primal`: a feasible point bounds the optimal value from above.
- `floating.dual`: multipliers that make the Lagrangian stationary bound it from below.
- `floating.bounds` keeps the best of each. They hold for data within `floating.rounding`.
- `tolerance`: how far a point may be from the constraints, and its objective from those bounds.
- `floating.violations` and `floating.checker` measure the claim's errors by that tolerance.
- `verdict`: a claim that is feasible to the tolerance, and within it of both bounds, is optimal.

`floating.doubts` can only withhold a verdict, and `floating.multipliers` judges the duals.
`exact` finds the same bounds in rationals, and `nonconvex` finds them without convexity.
"""

from kktlab.certify.evidence import Evidence, Proof
from kktlab.certify.floating.checker import Checker
from kktlab.certify.tolerance import Tolerance
from kktlab.certify.verdict import Verdict, decide

__all__ = ["Checker", "Evidence", "Proof", "Tolerance", "Verdict", "decide"]
