"""The numerical constants of the checker."""

from __future__ import annotations

import math

from kktlab.model.numbers import EPS

# A linear equation counts as satisfied within this share of the terms summed in it, and then
# holds exactly for data that close to the user's. Stopping at 1e-8 gives false bounds on real LPs.
ROUNDING = 1e-12

# Huge multipliers that cancel make any residual look like rounding. So where the objective is under
# this share of an entry's terms, the residual is charged over the variable's whole size.
OWN_SHARE = 1e-3
# Where they hide the objective's own gradient, it is charged over this many sizes: that ruins the
# bound, unless the gradient is dust.
UNCANCELLED_REACH = 1e6

# A slope of this share of the objective, over a variable's size, could be real: an unbounded
# problem may fall that gently. A bound whose rounding could hide one counts only if it is within
# NEARLY_TIGHT tolerances of a point. Loose ones come from tangents so far out that all is rounding.
TILT = 1e-10
NEARLY_TIGHT = 10.0

# With no multipliers to price it, a witness's breach is taken to gain this many times its share.
UNPRICED = 100.0
# A breach that a repair could not polish away is a sign of nearly dependent rows. It may gain this
# many times its share, though hardly more than the gap that the multipliers leave.
POLISHED = 1e-14
ILL_CONDITIONED = 1e9

# As ROUNDING, for a ray, which is followed without end, so that no error is small for long.
RAY_ROUNDING = 1e-14
# A ray must lower the objective by this share of its terms: far more than its errors could.
RAY_DESCENT = 1e-9

# A Farkas ray must rule out points this many times the variables' sizes, whatever rounding left
# of its residual: dust on one constraint can otherwise tip a sum that is exactly zero.
FARKAS_REACH = 1e4

# A ray has no scale of its own. Parts of it this small could lose their products to underflow.
UNDERFLOW = 1e-100

# The optimal value is zero "to rounding" if it is no more than moving every constant by this
# share could make it; and it is not zero if it exceeds what the smaller share could make it.
ZERO_AT_MOST = 1e-11
ZERO_EXCEEDED = 1e-13
# Nor is it zero if it is this many times the rounding error of the objective at the witness.
ZERO_BLUR = 4.0
# A constant that was itself computed is off by some tens of its last digit.
DATA_BLUR = 1e-14
# An interior-point method leaves about this share of `tol` of the largest constants.
BARRIER = 1e-2

# In a row with a constant of its own, the sizes of its variables count for only this much, so
# that `x <= 1e-6` is not measured against an `x` that is large somewhere else.
SIZE_BESIDE_CONSTANT = 1e-3

# Multipliers may be repaired by this many times sqrt(tol) of their size: where the dual function
# is curved, an error of about sqrt(tol) costs tol.
REPAIR = 3.0
# Only this share of that repair may go to a wrong sign, of which solvers leave hardly any.
WRONG_SIGN = 0.03
# A multiplier worth this many times the objective's size is cancelled by others.
CANCELLING = 10.0
# Without convexity, a change of slope is charged over at least this many `tol` of its argument.
LEAST_MOVE = 10.0


def noise(count: int) -> float:
    """The rounding error of a sum of `count` terms, as a share of their absolute sum.

    Errors of random sign grow as a square root; `prove=True` does not rely on that.
    """
    return EPS * (4 + math.sqrt(count) / 4)
