"""Matrices, sums and indices, written out as scalar expressions."""

from __future__ import annotations

import itertools
import math
from functools import reduce

import numpy as np
import sympy
from sympy.matrices.expressions.applyfunc import ElementwiseApplyFunction
from sympy.matrices.expressions.matexpr import MatrixElement

from kktlab.errors import InputError, UnsupportedError
from kktlab.frontends.sympy.origin import Expr, has_range, nodes
from kktlab.model.numbers import Array

MAX_ENTRIES = 1_000_000  # of one sum or matrix; sympy would take minutes to write out more
MAX_INVERSE_ORDER = 4  # a symbolic determinant has order! terms


class Scalars:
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
        ranges = [_span(index.lower, index.upper) for index in indices]
        shape = _checked(tuple(map(len, ranges)))
        if not indices:
            return _array([scalar]).reshape(())
        choices = (dict(zip(indices, at, strict=True)) for at in itertools.product(*ranges))
        return _array([self.scalar(scalar.xreplace(choice)) for choice in choices]).reshape(shape)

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
            return _sum(list(self.matrix(expr.arg).diagonal()))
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
        index, first, last = outer
        if last < first - 1:
            raise InputError(f"{expr} runs backwards. Swap its limits.")
        require_few(terms_in(expr))
        parts = [self.scalar(body.xreplace({index: k})) for k in _span(first, last)]
        return _sum(parts) if isinstance(expr, sympy.Sum) else sympy.Mul(*parts)

    def matrix(self, expr: Expr) -> Array:
        if expr not in self._matrices:
            self._matrices[expr] = self._matrix(expr).reshape(_checked(expr.shape))
        return self._matrices[expr]

    def _matrix(self, expr: Expr) -> Array:
        rows, columns = _checked(expr.shape)
        if isinstance(expr, sympy.MatrixSymbol):
            return _array([MatrixElement(expr, i, j) for i in range(rows) for j in range(columns)])
        if isinstance(expr, sympy.Transpose | sympy.Adjoint):
            return self.matrix(expr.arg).T
        if isinstance(expr, sympy.MatAdd | sympy.HadamardProduct):
            join = _sum if isinstance(expr, sympy.MatAdd) else _product
            stacked = zip(*(self.matrix(arg).flat for arg in expr.args), strict=True)
            return _array([join(list(entries)) for entries in stacked])
        if isinstance(expr, sympy.MatMul):
            factors = [self.scalar(arg) for arg in expr.args if not arg.is_Matrix]
            product = reduce(_matmul, [self.matrix(arg) for arg in expr.args if arg.is_Matrix])
            return _array([_product([*factors, entry]) for entry in product.flat])
        if isinstance(expr, ElementwiseApplyFunction):
            return _array([self.scalar(expr.function(u)) for u in self.matrix(expr.expr).flat])
        if isinstance(expr, sympy.MatPow):
            expr = self._small(expr.base) ** expr.exp
        explicit = expr if isinstance(expr, sympy.MatrixBase) else expr.as_explicit()
        return _array([self.scalar(entry) for entry in explicit.flat()])

    def _small(self, expr: Expr) -> Expr:
        matrix = sympy.Matrix(*expr.shape, list(self.matrix(expr).flat))
        if matrix.rows > MAX_INVERSE_ORDER and matrix.free_symbols:
            raise UnsupportedError(
                f"Powers and determinants of a matrix of variables are limited to order "
                f"{MAX_INVERSE_ORDER}, and {expr} is larger. State the problem in cvxpy."
            )
        return matrix


def _span(first: Expr, last: Expr) -> list[Expr]:
    require_few(last - first + 1)
    return [sympy.Integer(k) for k in range(int(first), int(last) + 1)]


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


def _checked(shape: tuple[Expr, ...]) -> tuple[int, ...]:
    require_few(math.prod(shape))
    return tuple(map(int, shape))


def _array(entries: list[Expr]) -> Array:
    return np.fromiter(entries, dtype=object, count=len(entries))


# These leave their results unevaluated: sympy's sorting would cost more than all the rest.


def _sum(parts: list[Expr]) -> Expr:
    return sympy.Add(*parts, evaluate=False)


def _product(parts: list[Expr]) -> Expr:
    return sympy.Mul(*parts, evaluate=False)


def _matmul(left: Array, right: Array) -> Array:
    zero = sympy.S.Zero
    entries = [
        _sum([_product([a, b]) for a, b in zip(row, column, strict=True) if a is not zero is not b])
        for row in left
        for column in right.T
    ]
    return _array(entries).reshape(len(left), right.shape[1])
