"""Calculus on matrix expressions of any size.

The normal form is a polynomial: a sum of products of matrices, each with a scalar coefficient.
"""

from __future__ import annotations

from collections.abc import Collection, Sequence
from functools import reduce
from itertools import product as choices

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

Product = tuple[Expr, ...]  # empty for the identity
Polynomial = dict[Product, Expr]


def polynomial(expr: Expr, symmetric: Collection[Expr] = ()) -> Polynomial:
    if not is_matrix(expr):
        return {(): expr}
    if isinstance(expr, sp.ZeroMatrix):
        return {}
    if isinstance(expr, sp.Identity) or expr == sp.OneMatrix(1, 1):
        return {(): sp.S.One}
    if isinstance(expr, sp.MatrixBase) and expr.shape == (1, 1):
        return {(): expr[0, 0]}
    if isinstance(expr, sp.MatAdd):
        return _total([pair for arg in expr.args for pair in polynomial(arg, symmetric).items()])
    if isinstance(expr, sp.MatMul):
        return reduce(_multiply, (polynomial(arg, symmetric) for arg in expr.args))
    if isinstance(expr, sp.Transpose):
        return _transpose(polynomial(expr.arg, symmetric), symmetric)
    if isinstance(expr, sp.MatPow) and expr.exp.is_Integer and expr.exp > 0:
        return reduce(_multiply, [polynomial(expr.base, symmetric)] * int(expr.exp))
    if isinstance(expr, sp.HadamardProduct):
        return _hadamard([polynomial(arg, symmetric) for arg in expr.args], expr.shape)
    if isinstance(expr, ElementwiseApplyFunction):
        (u,), formula = expr.function.args
        if formula.is_polynomial(u) and sp.degree(formula, u) <= 2:
            inner = polynomial(expr.expr, symmetric)
            return _total(
                [
                    (product, k * coefficient)
                    for (power,), coefficient in sp.Poly(formula, u).terms()
                    for product, k in _hadamard([inner] * power, expr.shape).items()
                ]
            )
    return {(expr,): sp.S.One}


def _hadamard(operands: list[Polynomial], shape: tuple[Expr, Expr]) -> Polynomial:
    """The entrywise product, multiplied out. It is linear in each operand, and its unit is ones."""
    if shape[0] == 1 != shape[1]:  # a row is written as the transpose of a column
        return _transpose(_hadamard(list(map(_transpose, operands)), shape[::-1]))
    ones, pairs = sp.OneMatrix(*shape), []
    for terms in choices(*(operand.items() for operand in operands)):
        parts = [assemble({product: sp.S.One}, shape) for product, _ in terms]
        parts = [f for part in parts for f in _operands(part) if f != ones]
        parts.sort(key=sp.default_sort_key)
        whole = _entrywise_product(parts or [ones])
        pairs.append((tuple(factored(whole)[1]), sp.Mul(*(k for _, k in terms))))
    return _total(pairs)


def _operands(matrix: Expr) -> tuple[Expr, ...]:
    return tuple(matrix.args) if isinstance(matrix, sp.HadamardProduct) else (matrix,)


def _entrywise_product(operands: Sequence[Expr]) -> Expr:
    return operands[0] if len(operands) == 1 else sp.HadamardProduct(*operands)


def _total(pairs: list[tuple[Product, Expr]]) -> Polynomial:
    total: Polynomial = {}
    for product, k in pairs:
        total[product] = total.get(product, 0) + k
    return {product: k for product, k in total.items() if k != 0}


def _multiply(left: Polynomial, right: Polynomial) -> Polynomial:
    return _total([_joined(u, v, a * b) for u, a in left.items() for v, b in right.items()])


def _joined(u: Product, v: Product, k: Expr) -> tuple[Product, Expr]:
    are_ones = u and v and isinstance(u[-1], sp.OneMatrix) and isinstance(v[0], sp.OneMatrix)
    if are_ones and u[-1].rows == v[0].cols == 1:
        return _joined(u[:-1], v[1:], k * v[0].rows)
    return u + v, k


def _transpose(terms: Polynomial, symmetric: Collection[Expr] = ()) -> Polynomial:
    return _total([(_reversed(product, symmetric), k) for product, k in terms.items()])


def _reversed(product: Product, symmetric: Collection[Expr]) -> Product:
    return tuple(transposed(factor, symmetric) for factor in reversed(product))


def transposed(factor: Expr, symmetric: Collection[Expr] = ()) -> Expr:
    # By name, since a parameter may be declared with indices and used as a matrix.
    is_declared = isinstance(factor, sp.MatrixSymbol) and factor.name in map(str, symmetric)
    if is_declared or factor.shape == (1, 1) or isinstance(factor, sp.DiagMatrix):
        return factor
    if isinstance(factor, sp.Inverse):
        if polynomial(sp.Transpose(factor.arg), symmetric) == polynomial(factor.arg, symmetric):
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


def assemble(terms: Polynomial, shape: tuple[Expr, Expr]) -> Expr:
    """The matrix of this polynomial, with a first factor that all its terms share taken out."""
    if len(terms) > 1 and all(len(product) > 1 for product in terms):
        (first, *others) = {product[0] for product in terms}
        if not others:
            rest = {product[1:]: k for product, k in terms.items()}
            return sp.MatMul(first, assemble(rest, (first.cols, shape[1])))
    parts = [times(k, *(product or [sp.Identity(shape[0])])) for product, k in terms.items()]
    return sp.MatAdd(*parts) if len(parts) > 1 else parts[0] if parts else sp.ZeroMatrix(*shape)


def trace(matrix: Expr, symmetric: Collection[Expr] = ()) -> Expr:
    """The trace, multiplied out, with each product and its transpose written alike."""
    total = sp.S.Zero
    for product, k in polynomial(matrix, symmetric).items():
        if product:
            product = _without_ones(_without_ones(product, symmetric), symmetric)
            product = min(
                product,
                _reversed(product, symmetric),
                key=lambda w: sp.default_sort_key(w[-1:] + w),
            )
        total += k * (as_scalar(times(1, *product)) if product else matrix.rows)
    return total


def _without_ones(product: Product, symmetric: Collection[Expr]) -> Product:
    """The transpose of a product, with `1'(a * b)` written as `a'b`."""
    match product:
        case (sp.OneMatrix(rows=1), sp.HadamardProduct(cols=1, args=(first, *others))):
            rest = factored(_entrywise_product(others))[1]
            product = (*_reversed(tuple(factored(first)[1]), symmetric), *rest)
    return _reversed(product, symmetric)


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


def multiplied_out(
    expr: Expr, unknown: Expr, symmetric: Collection[Expr], value: Expr = None
) -> Expr:
    """A scalar, with each product that involves `unknown` multiplied out, at its `value` if any."""
    traces = [found for found in outermost(expr, sp.Trace) if mentions(found, unknown)]
    put = {} if value is None else {unknown: value}
    return expr.xreplace({found: trace(found.arg.xreplace(put), symmetric) for found in traces})


def gradient(expr: Expr, unknown: Expr, symmetric: Collection[Expr] = ()) -> Expr:
    """Of a scalar, by a matrix symbol or by a scalar that appears inside matrices."""
    pieces = _gradient_terms(expr, sp.S.One, unknown)
    if not is_matrix(unknown):
        return sp.Add(*pieces).replace(sp.Trace, lambda matrix: trace(matrix, symmetric))
    terms = _total([pair for piece in pieces for pair in polynomial(piece, symmetric).items()])
    return assemble({w: shortest(k, sp.factor_terms(k)) for w, k in terms.items()}, unknown.shape)


def _gradient_terms(expr: Expr, adjoint: Expr, unknown: Expr) -> list[Expr]:
    """Reverse-mode differentiation: the summands of the gradient of `<adjoint, expr>`."""
    if expr == unknown:
        return [adjoint]
    if not mentions(expr, unknown):
        return []
    return [
        piece
        for part, inner in _chain_rule(expr, adjoint, unknown)
        for piece in _gradient_terms(part, inner, unknown)
    ]


def _chain_rule(expr: Expr, adjoint: Expr, unknown: Expr) -> list[tuple[Expr, Expr]]:
    """The parts of `expr`, each with the gradient of `<adjoint, expr>` by that part."""
    if isinstance(expr, sp.Trace):
        return [(expr.arg, sp.MatMul(adjoint, sp.Identity(expr.arg.rows)))]
    if isinstance(expr, sp.Determinant):
        return [(expr.arg, sp.MatMul(adjoint * expr, sp.Transpose(sp.Inverse(expr.arg))))]
    if not is_matrix(expr) and (parts := partials(expr, unknown)) != [(expr, 1)]:
        return [(atom, adjoint * slope) for atom, slope in parts]
    if isinstance(expr, sp.MatAdd):
        return [(arg, adjoint) for arg in expr.args]
    if isinstance(expr, sp.Transpose):
        return [(expr.arg, sp.Transpose(adjoint))]
    if isinstance(expr, sp.MatMul):
        k, factors = factored(expr)
        flipped = [sp.Transpose(factor) for factor in factors]
        # Of the two orders that have this trace, the one that is 1 x 1 where either is.
        pair = (
            (*factors, sp.Transpose(adjoint))
            if expr.rows == 1
            else (sp.Transpose(adjoint), *factors)
        )
        return [(k, trace(sp.MatMul(*pair)) if mentions(k, unknown) else 0)] + [
            (factor, times(k, *flipped[:at][::-1], adjoint, *flipped[at + 1 :][::-1]))
            for at, factor in enumerate(factors)
        ]
    if isinstance(expr, sp.Inverse):
        return [(expr.arg, sp.MatMul(-1, sp.Transpose(expr), adjoint, sp.Transpose(expr)))]
    if isinstance(expr, sp.MatPow) and expr.exp.is_Integer and expr.exp > 0:
        return [(times(1, *[expr.base] * int(expr.exp)), adjoint)]
    if isinstance(expr, sp.HadamardProduct):
        args = expr.args
        return [
            (arg, _entrywise(adjoint, *args[:at], *args[at + 1 :])) for at, arg in enumerate(args)
        ]
    if isinstance(expr, ElementwiseApplyFunction):
        u = sp.Dummy("u")
        slope = entrywise(derivative(expr.function(u), u), u, expr.expr)
        return [(expr.expr, _entrywise(adjoint, slope))]
    if isinstance(expr, Applied):
        return [(expr.args[1], sp.MatMul(Subgradients(*expr.args), adjoint))]
    if isinstance(expr, sp.MatrixBase) and expr.shape == (1, 1):
        return [(expr[0, 0], trace(adjoint))]
    raise UnsupportedError(
        f"derive cannot differentiate {type(expr).__name__} by {unknown}. Write it with indices."
    )


def entrywise(formula: Expr, u: Expr, matrix: Expr) -> Expr:
    """`formula`, with each entry of the matrix in place of `u`."""
    return ElementwiseApplyFunction(sp.Lambda(u, formula), matrix)


def _entrywise(adjoint: Expr, *factors: Expr) -> Expr:
    entries = _entrywise_product(factors)
    terms = polynomial(adjoint)
    k = terms.pop((sp.OneMatrix(*adjoint.shape),), 0)
    rest = [sp.HadamardProduct(assemble(terms, adjoint.shape), entries)] if terms else []
    return sp.MatAdd(times(sp.S(k), entries), *rest)


def linear_parts(
    slope: Expr, x: Expr, symmetric: Collection[Expr]
) -> tuple[Polynomial, Polynomial] | None:
    """`H` and `c` if `slope = H x + c`."""
    linear: list[tuple[Product, Expr]] = []
    constant: list[tuple[Product, Expr]] = []
    for product, coefficient in polynomial(slope, symmetric).items():
        product = _with_diagonals(product, x)
        for k in sp.Add.make_args(sp.expand_mul(multiplied_out(coefficient, x, symmetric))):
            whole = product
            inside = [factor for factor in sp.Mul.make_args(k) if mentions(factor, x)]
            if len(inside) == 1 and isinstance(inside[0], Inner) and x.cols == 1:
                # (a'x) b is b a'x.
                (inner,) = polynomial(inside[0].arg, symmetric)
                inner = inner if inner[-1] == x else _reversed(inner, symmetric)
                whole, k = _joined(product, inner, k / inside[0])
            is_linear = whole[-1:] == (x,)
            rest = whole[:-1] if is_linear else whole
            if any(mentions(factor, x) for factor in (k, *rest)):
                return None
            (linear if is_linear else constant).append((rest, k))
    return _total(linear), _total(constant)


def _with_diagonals(product: Product, x: Expr) -> Product:
    """A last factor `a * (B x)`, taken entry by entry, is `diag(a) B x`."""
    if not (product and isinstance(product[-1], sp.HadamardProduct) and x.cols == 1):
        return product
    varying, fixed = sp.sift(product[-1].args, lambda part: mentions(part, x), binary=True)
    if len(varying) != 1 or product[-1].cols != 1:
        return product
    last = _with_diagonals(tuple(factored(*varying)[1]), x)
    return (*product[:-1], sp.DiagMatrix(_entrywise_product(fixed)), *last)


def negated(matrix: Expr) -> Expr:
    if not is_matrix(matrix):
        return -matrix
    return assemble({product: -k for product, k in polynomial(matrix).items()}, matrix.shape)
