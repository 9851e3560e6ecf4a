"""What the search hands to the checker."""

from __future__ import annotations

from dataclasses import dataclass

from kktlab.model import Dual, Form
from kktlab.model.numbers import Array


@dataclass(frozen=True, eq=False)
class Evidence:
    """What a verdict rests on. The checker trusts none of it."""

    points: tuple[Array, ...] = ()  # meant to be feasible, the last as complementary to `repaired`
    duals: tuple[Dual, ...] = ()  # meant to bound the optimal value
    repaired: Dual | None = None  # meant to do that from near the supplied multipliers
    local: Dual | None = None  # meant to be stationary at the claimed point
    farkas: Dual | None = None  # meant to show that nothing is feasible
    direction: Array | None = None  # meant to improve the objective without end


@dataclass(frozen=True, eq=False)
class Proof:
    """The problem and its evidence in exact rationals. The checker trusts no piece of it."""

    form: Form
    point: Array | None = None
    dual: Dual | None = None
    farkas: Dual | None = None
    direction: Array | None = None
