"""A quadratic's matrix as the user gave it."""

from __future__ import annotations

import numpy as np

from kktlab.certify.exact.maps import Entries, merged
from kktlab.certify.exact.rationals import NotProved
from kktlab.functions import Quadratic
from kktlab.model import Term
from kktlab.model.affine import Affine
from kktlab.model.affine.products import entries_of
from kktlab.model.numbers import is_explicit, rational


def symmetric_entries(function: Quadratic) -> Entries:
    given = function.P if function.given is None else function.given
    if not isinstance(given, tuple):
        if not is_explicit(given):
            raise NotProved("a kernel's entries are not rational numbers")
        given = entries_of(given)
    rows, cols, halves = given[0], given[1], rational(given[2]) / 2
    return merged((np.r_[rows, cols], np.r_[cols, rows], np.concatenate([halves, halves])))


def gradients(term: Term, entries: Entries) -> Affine:
    """`P u` for each of the term's arguments `u`."""
    (rows, cols, vals), (count, d) = entries, term.shape
    starts = np.repeat(d * np.arange(count), len(vals))
    picked = term.argument.take(starts + np.tile(cols, count)) * np.tile(vals, count)
    return picked.sum_into(starts + np.tile(rows, count), count * d)
