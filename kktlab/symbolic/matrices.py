"""Calculus on matrix expressions of any size.

The normal form is a sum of words: products of matrix factors, each with a scalar coefficient.
"""

from __future__ import annotations

from collections.abc import Collection
from functools import reduce

import sympy as sp
from sympy.matrices.expressions.applyfunc import ElementwiseApplyFunction

from kktlab.errors import UnsupportedError
from kktlab.symbolic.notation import (
    Applied,
    Expr,
    Inner,
    Subgradients,
    derivative,
    is_matrix,
    mentions,
    outermost,
    partials,
    shortest,
)

Word = tuple[Expr, ...]  # empty for the identity
Words = dict[Word, Expr]


def words(expr: Expr, symmetric: Collection[Expr] = ()) -> Words:
    if not is_matrix(expr):
        return {(): expr}
    if isinstance(expr, sp.ZeroMatrix):
        return {}
    if isinstance(expr, sp.Identity) or expr == sp.OneMatrix(1, 1):
        return {(): sp.S.One}
    if isinstance(expr, sp.MatrixBase) and expr.shape == (1, 1):
        return {(): expr[0, 0]}
    if isinstance(expr, sp.MatAdd):
        return _total([pair for arg in expr.args for pair in words(arg, symmetric).items()])
    if isinstance(expr, sp.MatMul):
        return reduce(_product, (words(arg, symmetric) for arg in expr.args))
    if isinstance(expr, sp.Transpose):
        inner = words(expr.arg, symmetric)
        return _total([(_reversed(word, symmetric), k) for word, k in inner.items()])
    if isinstance(expr, sp.MatPow) and expr.exp.is_Integer and expr.exp > 0:
        return reduce(_product, [words(expr.base, symmetric)] * int(expr.exp))
    return {(expr,): sp.S.One}


def _total(pairs: list[tuple[Word, Expr]]) -> Words:
    total: Words = {}
    for word, k in pairs:
        total[word] = total.get(word, 0) + k
    return {word: k for word, k in total.items() if k != 0}


def _product(left: Words, right: Words) -> Words:
    return _total([_joined(u, v, a * b) for u, a in left.items() for v, b in right.items()])


def _joined(u: Word, v: Word, k: Expr) -> tuple[Word, Expr]:
    are_ones = u and v and isinstance(u[-1], sp.OneMatrix) and isinstance(v[0], sp.OneMatrix)
    if are_ones and u[-1].rows == v[0].cols == 1:
        return _joined(u[:-1], v[1:], k * v[0].rows)
    return u + v, k


def _reversed(word: Word, symmetric: Collection[Expr]) -> Word:
    return tuple(transposed(factor, symmetric) for factor in reversed(word))


def transposed(factor: Expr, symmetric: Collection[Expr] = ()) -> Expr:
    if factor in symmetric or factor.shape == (1, 1) or isinstance(factor, sp.DiagMatrix):
        return factor
    if isinstance(factor, sp.Inverse):
        if words(sp.Transpose(factor.arg), symmetric) == words(factor.arg, symmetric):
            return factor
    elif isinstance(factor, sp.Transpose | sp.OneMatrix):
        return factor.T
    return sp.Transpose(factor)


def factored(*parts: Expr) -> tuple[Expr, list[Expr]]:
    """The scalar and the matrices of a product, however it is nested."""
    k = sp.S.One
    factors: list[Expr] = []
    for part in parts:
        if isinstance(part, sp.MatMul):
            own, inner = factored(*part.args)
            k, factors = k * own, factors + inner
        elif is_matrix(part):
            factors.append(part)
        else:
            k *= part
    return k, factors


def times(*parts: Expr) -> Expr:
    """The product as written, but for its scalars and identities."""
    k, factors = factored(*parts)
    factors = [factor for factor in factors if not isinstance(factor, sp.Identity)] or factors[:1]
    return factors[0] if k == 1 and len(factors) == 1 else sp.MatMul(*[k] * (k != 1), *factors)


def assemble(terms: Words, shape: tuple[Expr, Expr]) -> Expr:
    """The matrix of these words, with a first factor that they all share taken out."""
    if len(terms) > 1 and all(len(word) > 1 for word in terms):
        (first, *others) = {word[0] for word in terms}
        if not others:
            rest = {word[1:]: k for word, k in terms.items()}
            return sp.MatMul(first, assemble(rest, (first.cols, shape[1])))
    parts = [times(k, *(word or [sp.Identity(shape[0])])) for word, k in terms.items()]
    return sp.MatAdd(*parts) if len(parts) > 1 else parts[0] if parts else sp.ZeroMatrix(*shape)


def trace(matrix: Expr, symmetric: Collection[Expr] = ()) -> Expr:
    """The trace, multiplied out, with each word and its transpose written alike."""
    total = sp.S.Zero
    for word, k in words(matrix, symmetric).items():
        if word:
            word = min(
                word, _reversed(word, symmetric), key=lambda w: sp.default_sort_key(w[-1:] + w)
            )
        total += k * (as_scalar(times(1, *word)) if word else matrix.rows)
    return total


def as_scalar(matrix: Expr) -> Expr:
    """The trace as written, but for sums and scalar factors at the top."""
    if matrix == sp.OneMatrix(1, 1):
        return sp.S.One
    if isinstance(matrix, sp.MatrixBase | sp.Identity | sp.ZeroMatrix):
        return sp.trace(matrix)
    if isinstance(matrix, sp.MatAdd):
        return sp.Add(*map(as_scalar, matrix.args))
    if isinstance(matrix, sp.MatMul) and not all(map(is_matrix, matrix.args)):
        k, factors = factored(matrix)
        return k * as_scalar(times(1, *factors))
    return Inner(matrix) if matrix.shape == (1, 1) else sp.Trace(matrix)


def multiplied_out(expr: Expr, unknown: Expr, symmetric: Collection[Expr]) -> Expr:
    """A scalar, with each product that involves `unknown` as a sum of words."""
    traces = [found for found in outermost(expr, sp.Trace) if mentions(found, unknown)]
    return expr.xreplace({found: trace(found.arg, symmetric) for found in traces})


def gradient(expr: Expr, unknown: Expr, symmetric: Collection[Expr] = ()) -> Expr:
    """Of a scalar, by a matrix symbol or by a scalar that appears inside matrices."""
    pieces = _back(expr, sp.S.One, unknown)
    if not is_matrix(unknown):
        return sp.Add(*pieces).replace(sp.Trace, lambda matrix: trace(matrix, symmetric))
    terms = _total([pair for piece in pieces for pair in words(piece, symmetric).items()])
    return assemble({w: shortest(k, sp.factor_terms(k)) for w, k in terms.items()}, unknown.shape)


def _back(expr: Expr, seed: Expr, unknown: Expr) -> list[Expr]:
    """Reverse-mode differentiation: the summands of the gradient of `<seed, expr>`."""
    if expr == unknown:
        return [seed]
    if not mentions(expr, unknown):
        return []
    return [
        piece for part, pull in _pulls(expr, seed, unknown) for piece in _back(part, pull, unknown)
    ]


def _pulls(expr: Expr, seed: Expr, unknown: Expr) -> list[tuple[Expr, Expr]]:
    """The parts of `expr`, each with the seed that the chain rule hands to it."""
    if isinstance(expr, sp.Trace):
        return [(expr.arg, sp.MatMul(seed, sp.Identity(expr.arg.rows)))]
    if isinstance(expr, sp.Determinant):
        return [(expr.arg, sp.MatMul(seed * expr, sp.Transpose(sp.Inverse(expr.arg))))]
    if not is_matrix(expr) and (parts := partials(expr, unknown)) != [(expr, 1)]:
        return [(atom, seed * slope) for atom, slope in parts]
    if isinstance(expr, sp.MatAdd):
        return [(arg, seed) for arg in expr.args]
    if isinstance(expr, sp.Transpose):
        return [(expr.arg, sp.Transpose(seed))]
    if isinstance(expr, sp.MatMul):
        k, factors = factored(expr)
        flipped = [sp.Transpose(factor) for factor in factors]
        # Of the two orders that have this trace, the one that is 1 x 1 where either is.
        pair = (*factors, sp.Transpose(seed)) if expr.rows == 1 else (sp.Transpose(seed), *factors)
        return [(k, trace(sp.MatMul(*pair)) if mentions(k, unknown) else 0)] + [
            (factor, times(k, *flipped[:at][::-1], seed, *flipped[at + 1 :][::-1]))
            for at, factor in enumerate(factors)
        ]
    if isinstance(expr, sp.Inverse):
        return [(expr.arg, sp.MatMul(-1, sp.Transpose(expr), seed, sp.Transpose(expr)))]
    if isinstance(expr, sp.MatPow) and expr.exp.is_Integer and expr.exp > 0:
        return [(times(1, *[expr.base] * int(expr.exp)), seed)]
    if isinstance(expr, sp.HadamardProduct):
        args = expr.args
        return [(arg, _entrywise(seed, *args[:at], *args[at + 1 :])) for at, arg in enumerate(args)]
    if isinstance(expr, ElementwiseApplyFunction):
        u = sp.Dummy("u")
        slope = entrywise(derivative(expr.function(u), u), u, expr.expr)
        return [(expr.expr, _entrywise(seed, slope))]
    if isinstance(expr, Applied):
        return [(expr.args[1], sp.MatMul(Subgradients(*expr.args), seed))]
    if isinstance(expr, sp.MatrixBase) and expr.shape == (1, 1):
        return [(expr[0, 0], trace(seed))]
    raise UnsupportedError(
        f"derive cannot differentiate {type(expr).__name__} by {unknown}. Write it with indices."
    )


def entrywise(formula: Expr, u: Expr, matrix: Expr) -> Expr:
    """`formula`, with each entry of the matrix in place of `u`."""
    return ElementwiseApplyFunction(sp.Lambda(u, formula), matrix)


def _entrywise(seed: Expr, *factors: Expr) -> Expr:
    product = factors[0] if len(factors) == 1 else sp.HadamardProduct(*factors)
    terms = words(seed)
    k = terms.pop((sp.OneMatrix(*seed.shape),), 0)
    rest = [sp.HadamardProduct(assemble(terms, seed.shape), product)] if terms else []
    return sp.MatAdd(times(sp.S(k), product), *rest)


def linear_parts(slope: Expr, x: Expr, symmetric: Collection[Expr]) -> tuple[Words, Words] | None:
    """`H` and `c` if `slope = H x + c`."""
    linear: list[tuple[Word, Expr]] = []
    constant: list[tuple[Word, Expr]] = []
    for word, coefficient in words(slope, symmetric).items():
        for k in sp.Add.make_args(sp.expand_mul(multiplied_out(coefficient, x, symmetric))):
            whole = word
            inside = [factor for factor in sp.Mul.make_args(k) if mentions(factor, x)]
            if len(inside) == 1 and isinstance(inside[0], Inner) and x.cols == 1:
                # (a'x) b is b a'x.
                (inner,) = words(inside[0].arg, symmetric)
                inner = inner if inner[-1] == x else _reversed(inner, symmetric)
                whole, k = _joined(word, inner, k / inside[0])
            is_linear = whole[-1:] == (x,)
            rest = whole[:-1] if is_linear else whole
            if any(mentions(factor, x) for factor in (k, *rest)):
                return None
            (linear if is_linear else constant).append((rest, k))
    return _total(linear), _total(constant)


def negated(matrix: Expr) -> Expr:
    if not is_matrix(matrix):
        return -matrix
    return assemble({word: -k for word, k in words(matrix).items()}, matrix.shape)
