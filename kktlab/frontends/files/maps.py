"""Affine maps from a file's lists of coordinates, in either arithmetic."""

from __future__ import annotations

import numpy as np

from kktlab.model import Affine
from kktlab.model.numbers import Array, sum_by

CONSTANT = -1  # the column of a constant term


def from_entries(size: int, rows: Array, cols: Array, values: Array) -> Affine:
    constant = cols == CONSTANT
    varying = ~constant & (values != 0)
    const = sum_by(rows[constant], values[constant], size)
    return Affine(const, rows[varying], cols[varying], values[varying])


def both_triangles(i: Array, j: Array, order: Array | int) -> tuple[Array, Array]:
    """For entries of one triangle: their places in the whole matrix, and which entry each takes."""
    mirrored = np.flatnonzero(i != j)
    places = np.concatenate([i * order + j, (j * order + i)[mirrored]])
    return places, np.concatenate([np.arange(len(i)), mirrored])
