"""The part of a linear combination that is of the second degree, as a matrix."""

from __future__ import annotations

from dataclasses import dataclass, field
from fractions import Fraction

import numpy as np
from scipy import sparse

from kktlab.frontends.sympy.linear import ONE, ZERO, Atom, Linear
from kktlab.functions import Quadratic, Square, is_semidefinite
from kktlab.functions.definiteness import scaled_eigenpairs
from kktlab.model.numbers import dense, rational

MAX_EXACT_ORDER = 24  # exact elimination is cubic, in numbers that grow
DENSE_SHARE = 0.1  # of nonzero entries, above which a dense matrix is the cheaper one


def is_second_degree(atom: Atom) -> bool:
    if isinstance(atom.function, Square):
        return atom.args[0].is_affine
    return atom.function is None and bool(atom.args)


def is_quadratic(atom: Atom) -> bool:
    return is_second_degree(atom) or isinstance(atom.function, Quadratic)


@dataclass
class Products:
    """`sum(weight * factors[i] * factors[j])` over `i <= j`, for affine factors."""

    factors: dict[Linear, int] = field(default_factory=dict)
    weights: dict[tuple[int, int], Fraction] = field(default_factory=dict)

    @staticmethod
    def as_written(linear: Linear, atoms: list[Atom]) -> Products:
        products = Products()
        for atom in atoms:
            i, j = products._index(atom.args[0]), products._index(atom.args[-1])
            products._add(i, j, linear.terms[atom])
        return products

    def expanded(self) -> tuple[Products, Linear]:
        """Products of the variables themselves, and the affine rest."""
        result, factors, rest = Products(), list(self.factors), []
        places = [[(result._index(Linear.of(a)), c) for a, c in u.terms.items()] for u in factors]
        for (i, j), weight in self.weights.items():
            u, v = factors[i], factors[j]
            rest += [a * (weight * b.const) for a, b in ((u, v), (v, u)) if b.const]
            rest += [Linear(-weight * u.const * v.const)] if u.const and v.const else []
            for row, a in places[i]:
                scaled = weight * a
                for column, b in places[j]:
                    result._add(row, column, scaled * b)
        return result, Linear.total(rest)

    def with_affine(self, affine: Linear) -> Products:
        """This plus `affine`, as products with the factor 1."""
        result = Products(dict(self.factors), dict(self.weights))
        columns = [(result._index(Linear.of(atom)), c) for atom, c in affine.terms.items()]
        one = result._index(Linear(ONE))
        for column, coefficient in [*columns, (one, affine.const)]:
            result._add(column, one, coefficient)
        return result

    def _index(self, factor: Linear) -> int:
        return self.factors.setdefault(factor, len(self.factors))

    def _add(self, i: int, j: int, weight: Fraction) -> None:
        place = (i, j) if i <= j else (j, i)
        self.weights[place] = self.weights[place] + weight if place in self.weights else weight

    def quadratic(self, sign: int = 1) -> Quadratic:
        """`sign` times this, as a function of the factors that keeps the unrounded weights."""
        order = len(self.factors)
        rows, columns = np.array(list(self.weights), dtype=np.intp).reshape(-1, 2).T
        given = [2 * sign * weight for weight in self.weights.values()]
        upper = sparse.csr_array((list(map(float, given)), (rows, columns)), (order, order))
        P = (upper + upper.T) / 2
        P = P.toarray() if P.nnz > DENSE_SHARE * order**2 else P
        return Quadratic(P, is_semidefinite(P), (rows, columns, rational(np.array(given))))

    @property
    def diagonal_sign(self) -> int:
        """The only sign that can make this convex."""
        return 1 if any(weight > 0 for (i, j), weight in self.weights.items() if i == j) else -1

    def as_squares(self) -> tuple[list[tuple[Fraction, Linear]], bool] | None:
        """Positive weights and what they square, and whether exactly; None unless it is PSD."""
        function = self.quadratic()
        if not function.is_convex:
            return None
        if len(self.factors) <= MAX_EXACT_ORDER and (squares := self._complete_squares()):
            return squares, True
        values, vectors, scale = scaled_eigenpairs(dense(function.P))
        return [
            (Fraction(value) / 2, self._combine(list(map(Fraction, vector * scale))))
            for value, vector in zip(values, vectors.T, strict=True)
        ], False

    def _complete_squares(self) -> list[tuple[Fraction, Linear]] | None:
        rest = np.full((len(self.factors),) * 2, ZERO)
        for (i, j), weight in self.weights.items():
            rest[i, j] = rest[j, i] = weight if i == j else weight / 2
        squares = []
        for index in range(len(rest)):
            row = rest[index]
            if row[index] > 0:
                squares.append((row[index], self._combine(list(row / row[index]))))
                rest = rest - np.outer(row, row / row[index])
            elif row.any():
                return None
        return squares

    def _combine(self, coefficients: list[Fraction]) -> Linear:
        return Linear.total(u * c for u, c in zip(self.factors, coefficients, strict=True) if c)
