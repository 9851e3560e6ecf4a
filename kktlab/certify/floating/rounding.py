"""What counts as rounding. A verdict is exact for data that close to the user's."""

from __future__ import annotations

from typing import TypeVar

from kktlab.model.numbers import EPS, Array

# A linear constraint counts as met within this share of the terms summed in it. Data that were
# themselves computed are off by some tens of their last digit.
ROUNDING = 1e-14
# A ray has no scale of its own. Parts of it this small could lose their products to underflow.
UNDERFLOW = 1e-100

_Count = TypeVar("_Count", float, Array)


def noise(count: _Count) -> _Count:
    """The rounding error of a sum of `count` terms, as a share of their absolute sum.

    Errors of random sign grow as a square root; `prove=True` does not rely on that.
    """
    share: _Count = EPS * (4 + count**0.5 / 4)
    return share
