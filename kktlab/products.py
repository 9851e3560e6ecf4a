"""Reading a matrix that may be dense, sparse, or known only by its products."""

from __future__ import annotations

from collections.abc import Callable
from typing import Protocol

import numpy as np
from scipy import sparse

from kktlab.numbers import Array, Matrix

CHUNK = 1 << 16  # entries of |A| formed at a time, so that they stay in cache
Entrywise = Callable[[Array], Array]  # a multiplicative function of each entry, such as np.abs


class Operator(Protocol):
    """A matrix known only by its products, such as a kernel matrix."""

    @property
    def shape(self) -> tuple[int, int]: ...
    @property
    def T(self) -> Operator: ...
    def __matmul__(self, vector: Array) -> Array: ...
    def __abs__(self) -> Operator: ...
    def diagonal(self) -> Array: ...
    def toarray(self) -> Array:
        """The entries; raises `UnsupportedError` where they would not fit in memory."""


def pattern(values: Array) -> Array:
    """One for each nonzero entry; products with it count entries."""
    return np.asarray(values != 0, dtype=float)


def entrywise_product(
    matrix: Matrix, vector: Array, of: Entrywise = np.abs, *, transposed: bool = False
) -> Array:
    """`of(M) v`, or `of(M)' v`, without a dense copy of `M`. An operator offers only `|M|`."""
    if sparse.issparse(matrix):
        stored = matrix if matrix.format in ("csr", "csc") else matrix.tocsr()
        changed = type(stored)((of(stored.data), stored.indices, stored.indptr), stored.shape)
    elif not isinstance(matrix, np.ndarray):
        changed = abs(matrix)
    elif matrix.size <= CHUNK:
        changed = of(matrix)
    else:
        if matrix.flags.f_contiguous and not matrix.flags.c_contiguous:
            matrix, transposed = matrix.T, not transposed
        step = max(1, CHUNK // matrix.shape[1])
        spans = [slice(start, start + step) for start in range(0, len(matrix), step)]
        if transposed:
            return np.asarray(sum(vector[span] @ of(matrix[span]) for span in spans))
        return np.concatenate([of(matrix[span]) @ vector for span in spans])
    return np.asarray((changed.T if transposed else changed) @ vector)


def entries_of(matrix: Matrix) -> tuple[Array, Array, Array]:
    """Rows, columns and values of the nonzero entries."""
    if sparse.issparse(matrix):
        stored = matrix.tocoo()
        keep = stored.data != 0
        return stored.row[keep].astype(np.intp), stored.col[keep].astype(np.intp), stored.data[keep]
    dense = matrix if isinstance(matrix, np.ndarray) else matrix.toarray()
    rows, cols = np.nonzero(dense)
    return rows, cols, dense[rows, cols]
