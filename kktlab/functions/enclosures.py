"""Intervals that hold a function's first and second derivatives throughout a box."""

from __future__ import annotations

from typing import NamedTuple

import numpy as np

from kktlab.functions.base import Function
from kktlab.functions.blackbox import BlackBox
from kktlab.functions.intervals import Interval
from kktlab.functions.powers import Power
from kktlab.functions.quadratic import Quadratic, Square
from kktlab.functions.smooth import Smooth
from kktlab.functions.tape import ChainRule, ranges
from kktlab.functions.tracing import tape_for
from kktlab.model.numbers import dense


class Derivatives(NamedTuple):
    """For `k` groups of `e` arguments. A separable function has a group for each argument."""

    gradient: Interval  # (k, e)
    hessian: Interval | None  # (k, e, e), or (1, e, e) if all groups share it


def derivatives(function: Function, u: Interval, *, second: bool) -> Derivatives:
    """They are not finite at a kink or a pole, nor for a function with no formula."""
    if isinstance(function, BlackBox):
        return Derivatives(*function.derivatives(u, second=second))
    u = u.reshape(-1, 1) if function.separable else u
    if isinstance(function, Square | Quadratic):
        P = np.array([[2.0]]) if isinstance(function, Square) else dense(function.repeated(1))
        return Derivatives(u.transpose().premultiply(P).transpose(), Interval.of(P[None]))
    if isinstance(function, Power) and function.even and function.p > 2:
        # Its formula has a kink at zero, which the power smooths.
        factor = (u**2) ** (function.p / 2 - 1) * function.p
        return Derivatives(factor * u, (factor * (function.p - 1))[:, :, None])
    tape = function.tape if isinstance(function, Smooth) else tape_for(function, u.shape[1])
    if tape is None:
        unknown = Interval.of(np.full((*u.shape, 1), np.nan))
        return Derivatives(unknown[:, :, 0], unknown * unknown.transpose(0, 2, 1))
    values = [Interval(*ends) for ends in ranges(tape, u.low, u.high)]
    rule = ChainRule(tape, values, lambda shape: Interval.zeros(*shape))
    gradients = rule.gradients(u.shape[1])
    return Derivatives(gradients[-1].transpose(), rule.hessian(gradients) if second else None)
