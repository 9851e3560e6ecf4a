"""Matrices, sums and indices, written out as scalar expressions."""

from __future__ import annotations

import itertools
import math
from collections.abc import Iterable, Iterator, Sequence
from functools import reduce

import numpy as np
import sympy
from sympy.matrices.expressions.applyfunc import ElementwiseApplyFunction
from sympy.matrices.expressions.matexpr import MatrixElement

from kktlab.errors import InputError, UnsupportedError
from kktlab.frontends.sympy.origin import Expr, has_range, nodes
from kktlab.model.numbers import Array

ZERO = sympy.S.Zero
MAX_ENTRIES = 1_000_000  # of one sum or matrix; sympy would take minutes to write out more
MAX_INVERSE_ORDER = 4  # a symbolic determinant has order! terms


class Scalars:
    evaluate = False  # sums and products; sympy's sorting would cost more than all the rest
    max_inverse_order: float = MAX_INVERSE_ORDER

    def __init__(self) -> None:
        self._scalars: dict[Expr, Expr] = {}
        self._matrices: dict[Expr, Array] = {}

    def entries(self, expr: Expr) -> Array:
        """An array in the expression's shape. An index with a range stands for all its values."""
        if isinstance(expr, sympy.Tuple):
            return np.concatenate([_array([]), *(self.entries(part).ravel() for part in expr)])
        if expr.is_Matrix:
            return self.matrix(expr)
        scalar = self.scalar(expr)
        indices = sorted({node for node in nodes([scalar]) if has_range(node)}, key=str)
        if not indices:
            return _array([scalar]).reshape(())
        choices = assignments([(index, index.lower, index.upper) for index in indices])
        found = _array([self.scalar(scalar.xreplace(choice)) for choice in choices])
        return found.reshape([max(int(index.upper - index.lower) + 1, 0) for index in indices])

    def scalar(self, expr: Expr) -> Expr:
        if not expr.args:
            return expr
        if expr not in self._scalars:
            self._scalars[expr] = self._scalar(expr)
        return self._scalars[expr]

    def _scalar(self, expr: Expr) -> Expr:
        if isinstance(expr, sympy.Sum | sympy.Product):
            return self._series(expr)
        if isinstance(expr, MatrixElement):
            if isinstance(expr.parent, sympy.MatrixSymbol) or not (expr.i + expr.j).is_Integer:
                return expr
            return self.matrix(expr.parent)[int(expr.i), int(expr.j)]
        if isinstance(expr, sympy.Trace):
            return self._sum(self.matrix(expr.arg).diagonal())
        if isinstance(expr, sympy.Determinant):
            return self._small(expr.arg).det()
        if isinstance(expr, sympy.Derivative | sympy.UnevaluatedExpr):
            done = expr.doit()
            return expr if done == expr else self.scalar(done)
        if isinstance(expr, sympy.Indexed | sympy.Idx):
            return expr
        if expr.is_Matrix:
            if expr.shape != (1, 1):
                raise InputError(f"{expr} is a matrix where a number is needed. Use applyfunc.")
            return self.matrix(expr)[0, 0]
        args = [self.scalar(arg) for arg in expr.args]
        return expr if args == list(expr.args) else expr.func(*args)

    def _series(self, expr: Expr) -> Expr:
        *inner, outer = expr.limits
        if len(outer) != 3 or not (outer[1].is_Integer and outer[2].is_Integer):
            raise UnsupportedError(f"{expr} must run between two integers.")
        body = expr.func(expr.function, *inner) if inner else expr.function
        if outer[2] < outer[1] - 1:
            raise InputError(f"{expr} runs backwards. Swap its limits.")
        require_few(terms_in(expr))
        parts = [self.scalar(body.xreplace(choice)) for choice in assignments([outer])]
        return self._sum(parts) if isinstance(expr, sympy.Sum) else sympy.Mul(*parts)

    def matrix(self, expr: Expr) -> Array:
        if expr not in self._matrices:
            require_few(expr.rows * expr.cols)
            self._matrices[expr] = self._matrix(expr).reshape(int(expr.rows), int(expr.cols))
        return self._matrices[expr]

    def _matrix(self, expr: Expr) -> Array:
        if isinstance(expr, sympy.MatrixSymbol):
            return _array([MatrixElement(expr, *at) for at in np.ndindex(*map(int, expr.shape))])
        if isinstance(expr, sympy.Transpose | sympy.Adjoint):
            return self.matrix(expr.arg).T
        if isinstance(expr, sympy.MatAdd | sympy.HadamardProduct):
            join = self._sum if isinstance(expr, sympy.MatAdd) else self._product
            stacked = zip(*(self.matrix(arg).flat for arg in expr.args), strict=True)
            return _array(list(map(join, stacked)))
        if isinstance(expr, sympy.MatMul):
            factors = [self.scalar(arg) for arg in expr.args if not arg.is_Matrix]
            product = reduce(self._matmul, [self.matrix(arg) for arg in expr.args if arg.is_Matrix])
            return _array([self._product([*factors, entry]) for entry in product.flat])
        if isinstance(expr, ElementwiseApplyFunction):
            return _array([self.scalar(expr.function(u)) for u in self.matrix(expr.expr).flat])
        if isinstance(expr, sympy.MatPow):
            expr = self._small(expr.base) ** expr.exp
        explicit = expr if isinstance(expr, sympy.MatrixBase) else expr.as_explicit()
        return _array([self.scalar(entry) for entry in explicit.flat()])

    def _small(self, expr: Expr) -> Expr:
        matrix = sympy.Matrix(*expr.shape, list(self.matrix(expr).flat))
        if matrix.rows > self.max_inverse_order and matrix.free_symbols:
            raise UnsupportedError(
                f"Powers and determinants of a matrix of variables are limited to order "
                f"{self.max_inverse_order}, and {expr} is larger. State the problem in cvxpy."
            )
        return matrix

    def _sum(self, parts: Iterable[Expr]) -> Expr:
        return sympy.Add(*parts, evaluate=self.evaluate)

    def _product(self, parts: Iterable[Expr]) -> Expr:
        return sympy.Mul(*parts, evaluate=self.evaluate)

    def _matmul(self, left: Array, right: Array) -> Array:
        def dot(row: Array, column: Array) -> Expr:
            pairs = zip(row, column, strict=True)
            return self._sum(self._product([a, b]) for a, b in pairs if a is not ZERO is not b)

        entries = [dot(row, column) for row in left for column in right.T]
        return _array(entries).reshape(len(left), right.shape[1])


def assignments(limits: Sequence[Expr]) -> Iterator[dict[Expr, Expr]]:
    """All values of some indices, each given with its first and its last, in C order."""
    spans = {index: range(int(first), int(last) + 1) for index, first, last in limits}
    require_few(math.prod(max(span.stop - span.start, 0) for span in spans.values()))
    for values in itertools.product(*spans.values()):
        yield dict(zip(spans, map(sympy.Integer, values), strict=True))


def terms_in(series: Expr) -> int:
    """About how many a sum has, with those of the sums inside it that change with its index."""
    *inner, (index, first, last) = series.limits
    if not (first.is_Integer and last.is_Integer):
        return 1
    body = series.func(series.function, *inner) if inner else series.function
    nested = [each for each in body.atoms(sympy.Sum, sympy.Product) if index in each.free_symbols]
    middle = {index: (first + last) // 2}
    counts = (terms_in(each.xreplace(middle)) for each in nested if len(each.limits[-1]) == 3)
    return max(int(last - first + 1), 0) * max([1, *counts])


def require_few(count: int) -> None:
    if count > MAX_ENTRIES:
        raise UnsupportedError(
            f"A sum or matrix of {int(count):,} entries cannot be written out: the limit is "
            f"{MAX_ENTRIES:,}. State the problem in cvxpy or with Problem.from_matrices."
        )


def _array(entries: list[Expr]) -> Array:
    return np.fromiter(entries, dtype=object, count=len(entries))
