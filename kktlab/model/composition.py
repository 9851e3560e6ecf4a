"""The composition rule: a convex function's value may be added only where the result is to be
convex, and subtracted only where it is to be concave."""

from __future__ import annotations

from typing import Any

import numpy as np

from kktlab.model.affine import Affine
from kktlab.model.affine.pieces import NO_INDEX, joined


def wrong_signs(rows: Affine, is_value: Any, may_add: Any, may_subtract: Any = False) -> Any:
    """The rows that add or subtract a convex function's value where they may not.

    The permissions repeat down the rows.
    """
    may_add = np.asarray(may_add).ravel()
    pieces = [piece for piece in rows.pieces if np.count_nonzero(is_value[piece.cols])]
    if np.count_nonzero(may_add) == len(may_add):
        pieces = [p for p in pieces if p.matrix is not None or np.count_nonzero(p.scale < 0)]
    if not pieces:
        return NO_INDEX
    (i, j, vals), may_subtract = joined(pieces), np.ravel(may_subtract)
    is_allowed = np.where(vals > 0, may_add[i % len(may_add)], may_subtract[i % len(may_subtract)])
    return i[~is_allowed & (vals != 0) & (is_value[j] != 0)]
