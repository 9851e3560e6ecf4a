"""Arrays and matrices as JSON without loss of a bit, and typed access to untrusted JSON."""

from __future__ import annotations

import base64
import math
from collections.abc import Collection
from typing import Any, TypeVar

import numpy as np
from scipy import sparse

from kktlab.errors import InputError
from kktlab.model.numbers import Array, Matrix, is_exact, rational

MAX_COUNT = 20_000_000  # of variables, rows, or entries of a user's array
_TYPES = {"float64": "<f8", "int64": "<i8"}
_Plain = TypeVar("_Plain", str, bool, int)


class Damaged(InputError):
    """The content of a file is not that of any certificate."""


def require(holds: Any, complaint: str) -> None:
    if not holds:
        raise Damaged(complaint)


def pack(values: Array | None) -> dict[str, Any] | None:
    if values is None:
        return None
    shape = list(values.shape)
    if is_exact(values):
        # Hexadecimal, because Python limits the length of decimal integers.
        texts = [
            repr(v) if isinstance(v, float) else f"{int(v.p):x}/{int(v.q):x}"
            for v in rational(values).ravel()
        ]
        return {"type": "rational", "shape": shape, "data": " ".join(texts)}
    kind = "int64" if values.dtype.kind in "iu" else "float64"
    data = base64.b64encode(values.astype(_TYPES[kind], copy=False).tobytes())
    return {"type": kind, "shape": shape, "data": data.decode()}


def pack_matrix(matrix: Matrix) -> dict[str, Any]:
    if isinstance(matrix, np.ndarray):
        return {"storage": "dense", "values": pack(matrix.astype(float, copy=False))}
    stored = matrix.tocoo()
    return {
        "storage": "sparse",
        "shape": [int(n) for n in matrix.shape],
        "rows": pack(stored.row),
        "columns": pack(stored.col),
        "values": pack(stored.data.astype(float, copy=False)),
    }


def _rational(text: str) -> Any:
    from flint import fmpq

    if text in ("inf", "-inf"):
        return float(text)
    numerator, denominator = text.split("/")
    return fmpq(int(numerator, 16), int(denominator, 16))


class Node:
    """A place in the JSON. Each accessor refuses a value of the wrong type, shape or range."""

    def __init__(self, value: Any, place: str) -> None:
        self.value, self.place = value, place

    def require(self, holds: Any, complaint: str) -> None:
        require(holds, f"{self.place} {complaint}")

    def __bool__(self) -> bool:
        return self.value is not None

    def __getitem__(self, name: str) -> Node:
        self.require(isinstance(self.value, dict) and name in self.value, f"has no field {name}")
        return Node(self.value[name], f"{self.place}.{name}")

    def items(self) -> list[Node]:
        self.require(isinstance(self.value, list), "is not a list")
        return [Node(item, f"{self.place}[{i}]") for i, item in enumerate(self.value)]

    def of(self, kind: type[_Plain]) -> _Plain:
        self.require(isinstance(self.value, kind), f"is not a {kind.__name__}")
        return kind(self.value)

    def word(self, allowed: Collection[str]) -> Any:
        self.require(self.of(str) in allowed, f"is not one of {', '.join(allowed)}")
        return self.value

    def texts(self) -> tuple[str, ...]:
        return tuple(item.of(str) for item in self.items())

    def count(self, most: int = MAX_COUNT) -> int:
        self.require(type(self.value) is int and 0 <= self.value <= most, f"is not in 0..{most}")
        return int(self.value)

    def shape(self) -> tuple[int, ...]:
        shape = tuple(item.count() for item in self.items())
        self.require(len(shape) <= 32, "has too many dimensions")
        return shape

    def number(self) -> float:
        """Stored as text, since JSON has no infinity."""
        text = self.of(str)
        try:
            return float(text)
        except ValueError:
            raise Damaged(f"{self.place} is not a number") from None

    def finite(self) -> float:
        self.require(math.isfinite(self.number()), "is not finite")
        return self.number()

    def array(self, kinds: Collection[str], shape: tuple[int | None, ...]) -> Array:
        """`None` in `shape` allows any length."""
        kind, found, data = self["type"].word(kinds), self["shape"].shape(), self["data"].of(str)
        fits = len(found) == len(shape) and all(
            wanted in (None, n) for wanted, n in zip(shape, found, strict=True)
        )
        self.require(fits, f"has shape {found}, which does not fit the rest")
        try:
            if kind == "rational":
                flat = np.array([_rational(text) for text in data.split()], dtype=object)
            else:
                flat = np.frombuffer(base64.b64decode(data, validate=True), _TYPES[kind])
                flat = flat.astype(kind)
        except (ValueError, ZeroDivisionError):
            raise Damaged(f"{self.place} does not hold numbers") from None
        self.require(flat.size == math.prod(found), "has the wrong number of entries")
        return flat.reshape(found)

    def indices(self, end: int, *shape: int | None, least: int = 0) -> Array:
        index = self.array(["int64"], shape or (None,))
        self.require(((least <= index) & (index < end)).all(), "has an index out of range")
        return index.astype(np.intp)

    def reals(self, *shape: int | None, exact: bool = False, infinity: float = 0.0) -> Array:
        """Finite numbers, or `infinity`. With `exact` they become rationals."""
        values = self.array(["float64", "rational"] if exact else ["float64"], shape)
        finite = (values != np.inf) & (values != -np.inf) & (values == values)
        self.require((finite | (values == infinity)).all(), "has a number that is not finite")
        return rational(values) if exact else values

    def matrix(self) -> Matrix:
        if self["storage"].word(["dense", "sparse"]) == "dense":
            return self["values"].reals(None, None)
        shape, values = self["shape"].shape(), self["values"].reals(None)
        self.require(len(shape) == 2, "is not a matrix")
        rows = self["rows"].indices(shape[0], len(values))
        cols = self["columns"].indices(shape[1], len(values))
        matrix = sparse.csr_array((values, (rows, cols)), shape=shape)
        self.require(np.isfinite(matrix.data).all(), "has a number that is not finite")
        return matrix
