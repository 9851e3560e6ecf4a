"""Formulas evaluated in numpy, by their definitions and with none of the derivation's algebra."""

from __future__ import annotations

from collections.abc import Callable, Mapping
from dataclasses import dataclass, field, replace
from functools import lru_cache, reduce
from typing import Any

import numpy as np
import sympy as sp
from sympy.core.function import AppliedUndef
from sympy.matrices.expressions.applyfunc import ElementwiseApplyFunction

from kktlab.errors import UnsupportedError
from kktlab.model.numbers import Array
from kktlab.symbolic.notation import ENTRIES, Expr, Limit, atoms_of, is_matrix

_OPERATIONS: dict[Any, Callable[..., Any]] = {
    sp.MatAdd: lambda *parts: sum(parts),
    sp.HadamardProduct: lambda *parts: reduce(np.multiply, parts),
    sp.Transpose: np.matrix_transpose,
    sp.MatPow: lambda matrix, power: np.linalg.matrix_power(matrix, int(power)),
    sp.DiagMatrix: lambda vector: vector * np.eye(max(vector.shape[-2:])),
    sp.Trace: np.linalg.trace,
    sp.Determinant: np.linalg.det,
    sp.OneMatrix: lambda *shape: np.ones(tuple(map(int, shape))),
    sp.ZeroMatrix: lambda *shape: np.zeros(tuple(map(int, shape))),
    sp.Identity: lambda size: np.eye(int(size)),
}


@dataclass(frozen=True)
class Evaluation:
    """Call it on a formula. Each index in use has an axis, ahead of the two of a matrix."""

    arrays: Mapping[str, Array]  # by the symbol's name
    firsts: Mapping[str, tuple[int, ...]]  # where the indices of each indexed base start
    indices: Mapping[Expr, Any] = field(default_factory=dict)
    shape: tuple[int, ...] = ()

    def over(self, limits: tuple[Limit, ...]) -> Evaluation:
        for index, first, last in reversed(limits):
            values = np.arange(int(self(first)), int(self(last)) + 1)
            axis = values.reshape(-1, *[1] * len(self.shape))
            self = replace(
                self, indices={**self.indices, index: axis}, shape=(len(values), *self.shape)
            )
        return self

    def __call__(self, expr: Expr) -> Any:
        if expr in self.indices:
            return self.indices[expr]
        if isinstance(expr, sp.MatrixSymbol):
            return self.arrays[expr.name].reshape([int(self(size)) for size in expr.shape])
        if isinstance(expr, sp.Symbol):
            return self.arrays[expr.name]
        if isinstance(expr, ENTRIES):
            array, place = self.place(expr)
            return array[place]
        if isinstance(expr, sp.Sum):
            inner = self.over(expr.limits)
            terms = np.broadcast_to(inner(expr.function), inner.shape)
            return terms.sum(axis=tuple(range(len(expr.limits))))
        for kind, operation in _OPERATIONS.items():
            if isinstance(expr, kind):
                return operation(*map(self, expr.args))
        return self._matrix(expr) if is_matrix(expr) else self._scalar(expr)

    def place(self, entry: Expr) -> tuple[Array, tuple[Any, ...]]:
        """An entry's array and position. Past its end, as in `a[i + 1]`, an array repeats."""
        base, *indices = entry.args
        array = self(base) if is_matrix(base) else self.arrays[base.name]
        firsts = (0, 0) if is_matrix(base) else self.firsts[base.name]
        sides = zip(indices, firsts, array.shape, strict=True)
        return array, tuple((np.int_(self(i)) - first) % size for i, first, size in sides)

    def _scalar(self, expr: Expr) -> Any:
        atoms, function = _compiled(expr)
        values = np.asarray(function(*(np.float64(self(atom)) for atom in atoms)), dtype=complex)
        return np.where(values.imag == 0, values.real, np.nan)

    def _matrix(self, expr: Expr) -> Any:
        if isinstance(expr, sp.MatMul):
            factors, scalars = sp.sift(expr.args, is_matrix, binary=True)
            k = np.asarray(reduce(np.multiply, map(self, scalars), 1.0))
            return k[..., None, None] * reduce(np.matmul, map(self, factors))
        if isinstance(expr, ElementwiseApplyFunction):
            (u,), formula = expr.function.args
            values = self(expr.expr)
            outer = {index: axis[..., None, None] for index, axis in self.indices.items()}
            return replace(self, indices={**outer, u: values})(formula) * np.ones_like(values)
        if isinstance(expr, sp.MatrixBase):
            entries = np.stack(np.broadcast_arrays(*map(self, expr)), axis=-1)
            return entries.reshape(*entries.shape[:-1], *expr.shape)
        raise UnsupportedError(f"{type(expr).__name__} cannot be evaluated.")


@lru_cache(maxsize=4096)
def _compiled(expr: Expr) -> tuple[list[Expr], Callable[..., Any]]:
    """A scalar as a function of its atoms. Any smooth function serves for an undefined one."""
    if expr.has(sp.nan, sp.zoo):
        return [], lambda: np.nan
    if expr.is_Number:
        return [], lambda: float(expr)
    dummies = {atom: sp.Dummy() for atom in atoms_of(expr)}
    huge = {k: sp.Float(k) for k in expr.atoms(sp.Integer) if abs(k) > 2**53}  # for numpy
    formula = expr.xreplace(dummies | huge).replace(
        lambda node: isinstance(node, AppliedUndef), lambda node: 2 + sp.cos(sum(node.args))
    )
    modules = ["scipy", "numpy", "sympy"]
    return list(dummies), sp.lambdify([*dummies.values()], formula, modules, docstring_limit=0)
