"""Array types, and arithmetic that stays exact when an operand is.

An array of dtype `object` holds exact rationals. Combining one with floats takes the floats as
their exact binary values, so the same code assembles a problem in either arithmetic.
"""

from __future__ import annotations

import math
from collections.abc import Sequence
from typing import Any, TypeAlias

import numpy as np
from numpy.typing import NDArray
from scipy import sparse

from kktlab.errors import InputError

Array: TypeAlias = NDArray[Any]
Matrix: TypeAlias = Any  # a 2-d ndarray, a scipy sparse array, or an operator (see `products`)

EPS = float(np.finfo(float).eps)
TINY = 1e-300  # stands in for zero under a division; its reciprocal is still finite
_FLOATS = (float, int, np.generic)


def is_exact(values: Any) -> bool:
    """Whether `values` is an array of rationals, or a single one."""
    if isinstance(values, np.ndarray):
        return bool(values.dtype.hasobject)
    return not isinstance(values, _FLOATS)


def is_sparse(values: Any) -> bool:
    """As scipy's test, which is slow to say no."""
    return type(values) is not np.ndarray and bool(sparse.issparse(values))


def is_explicit(matrix: Matrix) -> bool:
    """Whether its entries are stored, as a kernel's are not."""
    return isinstance(matrix, np.ndarray) or is_sparse(matrix)


def dense(values: Matrix) -> Array:
    return np.asarray(values.toarray() if is_sparse(values) else values)


def finite_or_zero(values: Array) -> Array:
    return np.where(np.isfinite(values), values, 0)


def is_moderate(values: Any) -> bool:
    """Whether the sum of the squares is finite. That is the quickest way to see that every float
    is, but it fails beyond 1e154."""
    if not isinstance(values, np.ndarray):
        return bool(-1e154 < values < 1e154)
    if values.size == 1:
        return values.dtype == float and bool(-1e154 < values.item() < 1e154)
    if values.ndim > 1:
        if not values.flags.forc:  # flattening would copy
            return bool(np.abs([values.min(), values.max()]).max() < 1e154)
        values = values.ravel("K")
    return values.dtype == float and math.isfinite(np.vdot(values, values))


def rational(values: Any) -> Array:
    """The exact value of each entry, as `flint.fmpq`. Infinities stay floats."""
    from flint import fmpq

    def convert(value: Any) -> Any:
        if isinstance(value, fmpq) or value in (np.inf, -np.inf):
            return value
        return fmpq(*value.as_integer_ratio())

    array = np.asarray(values)
    if array.dtype == float and np.isfinite(array).all():
        distinct, index = np.unique(array, return_inverse=True)
        mantissas, orders = np.frexp(distinct)
        orders, place = np.unique(orders, return_inverse=True)
        units = np.fromiter((fmpq(2) ** (k - 53) for k in orders.tolist()), object, len(orders))
        found = units[place] * (mantissas * 2.0**53).astype(np.int64).astype(object)
        return np.asarray(found[index.ravel()].reshape(array.shape))
    items = array.ravel().tolist()
    converted = items if set(map(type, items)) == {fmpq} else map(convert, items)
    return np.fromiter(converted, object, len(items)).reshape(array.shape)


def times(a: Any, b: Any) -> Any:
    if type(a) is float and type(b) is float:
        return a * b
    return rational(a) * rational(b) if is_exact(a) or is_exact(b) else a * b


def plus(a: Any, b: Any) -> Any:
    if not (is_exact(a) or is_exact(b)):
        return a + b
    a, b = rational(a), rational(b)
    if a.ndim and a.shape == b.shape and not a.astype(bool).any():  # as most constants are
        return b
    return a + b


def private(values: Array) -> Array:
    """Floats that nobody will change: a copy, unless their owner has made them read-only."""
    is_frozen = not values.flags.writeable and values.flags.owndata
    return values.astype(float, copy=not is_frozen)


def join(parts: Sequence[Array]) -> Array:
    """Concatenation that is exact throughout if any part is."""
    joined = parts[0] if len(parts) == 1 else np.concatenate(parts)
    return rational(joined) if is_exact(joined) else joined


def sum_by(index: Array, values: Array, size: int) -> Array:
    """`result[i]` is the sum of the `values` whose `index` is `i`."""
    if not is_exact(values):
        return np.bincount(index, values, size).astype(float, copy=False)
    total = rational(np.zeros(size))
    np.add.at(total, index, values)
    return total


def real_array(values: Any, name: str, *, allow_infinite: bool = False) -> Array:
    """User data as float64, uncopied where it already is; anything else is refused by name."""
    try:
        if type(values) is not np.ndarray or values.dtype != float:
            if np.ma.is_masked(values):
                raise ValueError("it has masked entries")
            if np.iscomplexobj(values):
                raise ValueError("it is complex")
        array = np.asarray(values, dtype=float)
    except (TypeError, ValueError, OverflowError) as error:
        raise InputError(f"{name} must hold real numbers: {error}.") from None
    if is_moderate(array):
        return array
    bad = np.isnan(array) if allow_infinite else ~np.isfinite(array)
    if bad.any():
        place = np.unravel_index(int(np.argmax(bad)), array.shape)
        where = f"[{', '.join(map(str, place))}]" if place else ""
        kind = "NaN" if np.isnan(array[place]) else "infinite"
        raise InputError(f"{name}{where} is {kind}. Replace it with a finite number.")
    return array
