"""Reading a matrix that may be dense, sparse, or known only by its products.

The last kind is an operator, such as a kernel matrix. It has `shape`, `T`, `@`, `abs`, `diagonal`
and `toarray`, which raises `UnsupportedError` where the entries would not fit in memory.
"""

from __future__ import annotations

from collections.abc import Callable

import numpy as np

from kktlab.model.numbers import Array, Matrix, is_sparse

CHUNK = 1 << 16  # entries of |A| formed at a time, so that they stay in cache
Entrywise = Callable[[Array], Array]  # a multiplicative function of each entry, such as np.abs


def pattern(values: Array) -> Array:
    """One for each nonzero entry; products with it count entries."""
    return np.asarray(values != 0, dtype=float)


def entrywise_product(
    matrix: Matrix, vector: Array, of: Entrywise = np.abs, *, transposed: bool = False
) -> Array:
    """`of(M) v`, or `of(M)' v`, without a dense copy of `M`. An operator offers only `|M|`."""
    if is_sparse(matrix):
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


def symmetric_product(matrix: Matrix, vector: Array) -> Array:
    """`M v` for a symmetric `M`. Of a large dense one, only a triangle is read from memory."""
    if not (isinstance(matrix, np.ndarray) and matrix.size > 16 * CHUNK and matrix.flags.forc):
        return np.asarray(matrix @ vector)
    from scipy.linalg.blas import dsymv

    return np.asarray(dsymv(1.0, matrix if matrix.flags.f_contiguous else matrix.T, vector))


def entries_of(matrix: Matrix) -> tuple[Array, Array, Array]:
    """Rows, columns and values of the nonzero entries."""
    if is_sparse(matrix):
        if matrix.format in ("csr", "csc") and matrix.ndim == 2:  # scipy's own way is far slower
            starts = matrix.indptr
            outer = np.arange(len(starts) - 1).repeat(starts[1:] - starts[:-1])
            inner, vals = matrix.indices[: starts[-1]].astype(np.intp), matrix.data[: starts[-1]]
            rows, cols = (outer, inner) if matrix.format == "csr" else (inner, outer)
        else:
            stored = matrix.tocoo()
            rows, cols, vals = stored.row.astype(np.intp), stored.col.astype(np.intp), stored.data
        keep = vals != 0
        return (rows, cols, vals.copy()) if keep.all() else (rows[keep], cols[keep], vals[keep])
    dense = matrix if isinstance(matrix, np.ndarray) else matrix.toarray()
    flat = dense.ravel()
    places = (flat != 0).nonzero()[0]
    rows = places // max(dense.shape[1], 1)
    return rows, places - rows * dense.shape[1], flat[places]


def merged(entries: tuple[Array, Array, Array]) -> tuple[Array, Array, Array]:
    """In order, with repeats added up and zeros left out."""
    rows, cols, vals = entries
    width = int(cols.max(initial=0)) + 1
    places = rows.astype(np.int64) * width + cols
    order = np.argsort(places, kind="stable")
    firsts = np.flatnonzero(np.diff(places[order], prepend=-1))
    sums = np.add.reduceat(vals[order], firsts)
    is_nonzero = sums.astype(bool)
    kept = order[firsts][is_nonzero]
    return rows[kept], cols[kept], sums[is_nonzero]
