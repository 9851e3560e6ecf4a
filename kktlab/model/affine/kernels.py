"""Kernel matrices that are never held whole. A product is computed tile by tile."""

from __future__ import annotations

import math
from collections import deque
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np
from propcache import cached_property
from scipy import sparse

from kktlab.errors import InputError, UnsupportedError
from kktlab.model.numbers import Array, Matrix, dense

KINDS = ("linear", "poly", "rbf", "sigmoid")
MAX_WHOLE = 3000  # samples up to which `toarray` works; general solvers take minutes beyond
TILE = 256  # rows and columns formed at a time, so that they stay in cache
REMEMBERED = 12  # products; a verification asks for the same few many times
MAX_DENSIFIED = 10_000_000  # entries up to which sparse samples are faster as dense ones
# Expanding |x - y|^2 leaves an error of EPS * gamma |x|^2 in the exponent. Beyond this many EPS,
# distances are taken from differences, which is slower.
MAX_EXPANDED = 32.0
UNDERFLOW = -700.0  # exp is zero for every purpose below this, and very slow


class _Product(NamedTuple):
    vector: Array  # not negative
    signed: Array  # K vector
    absolute: Array  # |K| vector


@dataclass(frozen=True, eq=False)
class KernelMatrix:
    """`K[i, j] = k(X[i], X[j])`, as an operator, where `k(x, y)` is by `kind`:

    "linear": `x'y`; "poly": `(gamma x'y + coef0)^degree`; "rbf": `exp(-gamma |x - y|^2)`;
    "sigmoid": `tanh(gamma x'y + coef0)`.
    """

    X: Matrix
    kind: str
    gamma: float = 1.0
    degree: int = 3
    coef0: float = 0.0

    def __post_init__(self) -> None:
        if self.kind not in KINDS:
            raise InputError(f"There is no kernel {self.kind!r}. Choose from {', '.join(KINDS)}.")
        if not (0 <= self.gamma < math.inf and math.isfinite(self.coef0)):
            raise InputError("A kernel needs a finite gamma >= 0 and a finite coef0.")
        if not (self.degree >= 0 and float(self.degree).is_integer()):
            raise InputError(f"degree must be a whole number >= 0, but is {self.degree!r}.")

    @property
    def semidefinite(self) -> bool:
        """Whether a theorem makes the matrix positive semidefinite, whatever the samples."""
        return self.kind in ("linear", "rbf") or (self.kind == "poly" and self.coef0 >= 0)

    @property
    def shape(self) -> tuple[int, int]:
        return self.X.shape[0], self.X.shape[0]

    @property
    def T(self) -> KernelMatrix:
        return self

    def __abs__(self) -> _Magnitudes:
        return _Magnitudes(self)

    def __matmul__(self, vector: Matrix) -> Array:
        if vector.ndim == 2:
            return np.asarray(self.toarray() @ vector)
        # By sign, because a model's two sets of multipliers are the two parts of its coefficients.
        above, below = self._part(np.maximum(vector, 0)), self._part(np.maximum(-vector, 0))
        return np.asarray(above.signed - below.signed)

    def toarray(self) -> Array:
        if self.shape[0] > MAX_WHOLE:
            raise UnsupportedError(
                f"A kernel matrix is formed whole for at most {MAX_WHOLE} samples, and this has "
                f"{self.shape[0]}. Use the problem's own solver."
            )
        return self.among(np.arange(self.shape[0]))

    def among(self, index: Array) -> Array:
        """The rows and columns `index`."""
        left, right = self._factors
        block = self._tile(left[index], right[index])
        return np.asarray((block + block.T) / 2)

    def diagonal(self) -> Array:
        if self.kind == "rbf":
            return np.ones(self.shape[0])
        return self._of_products(squared_lengths(self.X))

    def predict(self, samples: Matrix, coefficients: Array) -> Array:
        """`sum_j coefficients[j] k(x, X[j])` for each row `x` of `samples`."""
        return self._sum(self._factorised(samples)[0], coefficients)[0]

    # ---------------------------------------------------------------- products

    @cached_property
    def _remembered(self) -> deque[_Product]:
        return deque(maxlen=REMEMBERED)

    def _part(self, vector: Array) -> _Product:
        if not vector.any():
            return _Product(vector, vector, vector)
        for product in list(self._remembered):
            if np.array_equal(product.vector, vector):
                return product
        product = _Product(vector, *self._sum(self._factors[0], vector))
        self._remembered.append(product)
        return product

    def _sum(self, left: Matrix, vector: Array) -> tuple[Array, Array]:
        """The products of the rows `left` with `vector`: of the entries, and of their sizes."""
        support, right = np.flatnonzero(vector), self._factors[1]
        signed, absolute = np.zeros((2, left.shape[0]))
        for start in range(0, len(support), TILE):
            chosen = support[start : start + TILE]
            columns, weights = right[chosen], vector[chosen]
            height = TILE * TILE // len(chosen) * (16 if sparse.issparse(left) else 1)
            for top in range(0, left.shape[0], height):
                rows = slice(top, top + height)
                tile = self._tile(left[rows], columns)
                signed[rows] += tile @ weights
                if self.kind != "rbf":
                    absolute[rows] += np.abs(tile, out=tile) @ weights
        return signed, signed if self.kind == "rbf" else absolute

    # ----------------------------------------------------------------- entries

    @cached_property
    def _is_dense(self) -> bool:
        return not sparse.issparse(self.X) or math.prod(self.X.shape) <= min(
            MAX_DENSIFIED, 50 * self.X.nnz
        )

    @cached_property
    def _centre(self) -> Array | None:
        return np.asarray(self.X.mean(axis=0)).ravel() if self._is_dense else None

    def _centred(self, samples: Matrix) -> Matrix:
        return samples if self._centre is None else samples - self._centre

    @cached_property
    def _by_differences(self) -> bool:
        if self.kind != "rbf":
            return False
        return bool(
            self.gamma * squared_lengths(self._centred(self._stored(self.X))).max() > MAX_EXPANDED
        )

    def _stored(self, samples: Matrix) -> Matrix:
        return dense(samples) if self._is_dense else sparse.csr_array(samples)

    @cached_property
    def _factors(self) -> tuple[Matrix, Matrix]:
        return self._factorised(self.X)

    def _factorised(self, samples: Matrix) -> tuple[Matrix, Matrix]:
        """The samples as `_tile` takes them, for its rows and for its columns."""
        samples = self._stored(samples)
        if self.kind != "rbf" or self._by_differences:
            return samples, samples
        # With two more columns, one matrix product gives the whole exponent.
        scaled = self._centred(samples) * math.sqrt(2 * self.gamma)
        extra = np.column_stack([-squared_lengths(scaled) / 2, np.ones(scaled.shape[0])])
        if self._is_dense:
            return np.hstack([scaled, extra]), np.hstack([scaled, extra[:, ::-1]])
        return sparse.hstack([scaled, extra], "csr"), sparse.hstack([scaled, extra[:, ::-1]], "csr")

    def _tile(self, left: Matrix, right: Matrix) -> Array:
        if not self._by_differences:
            return self._of_products(dense(left @ right.T))
        from scipy.spatial.distance import cdist

        if not self._is_dense:
            used = np.union1d(left.indices, right.indices)
            left, right = left[:, used].toarray(), right[:, used].toarray()
        exponent = -self.gamma * cdist(left, right, "sqeuclidean")
        return np.asarray(
            np.exp(exponent, out=np.zeros(exponent.shape), where=exponent > UNDERFLOW)
        )

    def _of_products(self, products: Array) -> Array:
        """The kernel's values, written over the inner products of the factors."""
        if self.kind == "linear":
            return products
        if self.kind == "rbf":
            return np.asarray(np.exp(products, out=products))
        products *= self.gamma
        products += self.coef0
        if self.kind == "sigmoid":
            return np.asarray(np.tanh(products, out=products))
        power = np.ones(products.shape)
        for bit in f"{int(self.degree):b}":  # by squaring: `**` is ten times slower
            power *= power
            if bit == "1":
                power *= products
        return power

    @cached_property
    def _reach(self) -> Array:
        """`|K[i, j]| <= reach[i] * reach[j]`, by the Cauchy-Schwarz inequality."""
        if self.kind == "poly":
            return np.asarray(
                (self.gamma * squared_lengths(self.X) + abs(self.coef0)) ** (self.degree / 2)
            )
        return np.sqrt(self.diagonal()) if self.kind == "linear" else np.ones(self.shape[0])


@dataclass(frozen=True, eq=False)
class _Magnitudes:
    """An upper bound on `|K|` that costs no pass over the kernel.

    It sizes rounding errors, and is exact on the vectors that `K` has just been applied to, which
    are the ones whose rounding matters.
    """

    K: KernelMatrix

    @property
    def shape(self) -> tuple[int, int]:
        return self.K.shape

    @property
    def T(self) -> _Magnitudes:
        return self

    def __abs__(self) -> _Magnitudes:
        return self

    def toarray(self) -> Array:
        return np.abs(self.K.toarray())

    def __matmul__(self, vector: Array) -> Array:
        rest, total = np.abs(vector), np.zeros(len(vector))
        for product in reversed(list(self.K._remembered)):
            is_part = product.vector > 0
            if np.allclose(rest[is_part], product.vector[is_part], rtol=1e-3, atol=0):
                rest, total = np.maximum(rest - product.vector, 0), total + product.absolute
        return np.asarray(total + self.K._reach * (self.K._reach @ rest))


def squared_lengths(samples: Matrix) -> Array:
    """Of the rows."""
    if sparse.issparse(samples):
        return np.asarray(samples.multiply(samples).sum(axis=1)).ravel()
    return np.asarray(np.einsum("ij,ij->i", samples, samples))
