"""Part of a large affine map, taken without listing the entries of the rest."""

from __future__ import annotations

from dataclasses import replace

import numpy as np
from scipy import sparse

from kktlab.model.affine import Affine, Block
from kktlab.model.numbers import Array


def within(whole: Affine, rows: Array, cols: Array | None = None) -> Affine:
    """The map with only its entries in the marked rows and columns. Blocks stay blocks."""
    blocks = []
    for block in whole.blocks:
        matrix, down = block.matrix, np.flatnonzero(rows[block.rows])
        across = np.arange(len(block.cols)) if cols is None else np.flatnonzero(cols[block.cols])
        if not (len(down) and len(across)):
            continue
        if sparse.issparse(matrix):
            matrix = matrix.tocsr()
        elif not isinstance(matrix, np.ndarray):
            if cols is None:  # an operator may be too large to form
                blocks.append(replace(block, scale=block.scale * rows[block.rows]))
                continue
            matrix = matrix.toarray()
        matrix = matrix[down] if len(down) < len(block.rows) else matrix
        matrix = matrix[:, across] if len(across) < len(block.cols) else matrix
        blocks.append(Block(matrix, block.rows[down], block.cols[across], block.scale[down]))
    keep = np.flatnonzero(rows[whole.rows] & (cols is None or cols[whole.cols]))
    return Affine(whole.const, whole.rows[keep], whole.cols[keep], whole.vals[keep], tuple(blocks))
