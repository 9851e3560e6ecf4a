"""Calculus on sums over indices of any range."""

from __future__ import annotations

from collections.abc import Callable, Collection, Iterator, Sequence
from dataclasses import dataclass
from itertools import chain, count, product

import sympy as sp
from sympy.matrices.expressions.applyfunc import ElementwiseApplyFunction

from kktlab.errors import UnsupportedError
from kktlab.symbolic.matrices import factored, trace
from kktlab.symbolic.notation import (
    ENTRIES,
    Expr,
    Limit,
    is_matrix,
    mentions,
    outermost,
    partials,
    shortest,
)

Monomial = tuple[Expr, tuple[Limit, ...]]  # a product, summed over some limits
_Chooser = Callable[[Limit, Collection[Expr]], Expr]


@dataclass(frozen=True)
class Letters:
    """Names indices: by the user's own letter for that range where possible."""

    preferred: tuple[Limit, ...]
    taken: frozenset[str]

    def pick(self, limit: Limit, in_use: Collection[Expr]) -> Expr:
        own = (index for index, *ends in self.preferred if tuple(ends) == tuple(limit[1:]))
        names = chain("ijklpqrs", (f"i{number}" for number in count(1)))
        spare = (sp.Symbol(name, integer=True) for name in names if name not in self.taken)
        return next(index for index in chain(own, spare) if index not in in_use)

    def name(self, expr: Expr, free: Sequence[Limit] = ()) -> tuple[Expr, tuple[Limit, ...]]:
        """`expr` and its free indices, with a plain letter for every index."""
        names: dict[Expr, Expr] = {}
        for limit in free:
            names[limit[0]] = self.pick(limit, names.values())
        return _renamed(expr, self.pick, names), tuple((names[i], a, b) for i, a, b in free)

    def name_sums(self, expr: Expr) -> Expr:
        """With a plain letter for the index of every sum, and the free indices as they are."""
        free = (symbol for symbol in expr.free_symbols if isinstance(symbol, sp.Symbol | sp.Idx))
        return _renamed(expr, self.pick, {symbol: symbol for symbol in free})


def _renamed(expr: Expr, choose: _Chooser, names: dict[Expr, Expr]) -> Expr:
    if expr in names:
        return names[expr]
    if isinstance(expr, sp.Sum):
        names, limits = dict(names), []
        for index, first, last in expr.limits:
            names[index] = choose((index, first, last), list(names.values()))
            limits.append((names[index], first, last))
        return sp.Sum(_renamed(expr.function, choose, names), *limits)
    args = [_renamed(arg, choose, names) for arg in expr.args]
    return expr if args == list(expr.args) else expr.func(*args)


def new_index() -> Expr:
    return sp.Dummy(integer=True)


def fresh(expr: Expr) -> Expr:
    """With a new index for every sum, so that no substitution can be captured."""
    return _renamed(expr, lambda *_: new_index(), {})


def subscripts(entry: Expr) -> tuple[Expr, ...]:
    """The indices of an entry, without those of a matrix's sides of length one."""
    if isinstance(entry, sp.Indexed):
        return tuple(entry.indices)
    sides = zip(entry.args[1:], entry.parent.shape, strict=True)
    return tuple(index for index, size in sides if size != 1)


def sides(matrix: Expr) -> tuple[Limit, ...]:
    return tuple((new_index(), sp.S.Zero, size - 1) for size in matrix.shape if size != 1)


def at(array: Expr, limits: Sequence[Limit]) -> Expr:
    """The entry of a scalar, an indexed base or a matrix at these indices."""
    indices = [limit[0] for limit in limits]
    if is_matrix(array):
        return _entry(array, *(indices.pop(0) if size != 1 else sp.S.Zero for size in array.shape))
    return array[tuple(indices)] if isinstance(array, sp.IndexedBase) else array


def summed(expr: Expr, limits: Sequence[Limit]) -> Expr:
    """The sum, with factors that do not depend on the indices taken out."""
    used = [limit for limit in limits if expr.has(limit[0])]
    repeats = sp.Mul(*(limit[2] - limit[1] + 1 for limit in limits if limit not in used))
    if not used:
        return repeats * expr
    outside, inside = expr.as_independent(*(limit[0] for limit in used), as_Add=False)
    return repeats * outside * sp.Sum(inside, *used)


def _entry(matrix: Expr, i: Expr, j: Expr) -> Expr:
    if isinstance(matrix, sp.MatrixSymbol | sp.OneMatrix | sp.ZeroMatrix | sp.Identity):
        return matrix[i, j]
    if isinstance(matrix, sp.MatrixBase) and matrix.shape == (1, 1):
        return matrix[0, 0]
    if isinstance(matrix, sp.Transpose):
        return _entry(matrix.arg, j, i)
    if isinstance(matrix, sp.MatAdd | sp.HadamardProduct):
        combine = sp.Add if isinstance(matrix, sp.MatAdd) else sp.Mul
        return combine(*(_entry(arg, i, j) for arg in matrix.args))
    if isinstance(matrix, ElementwiseApplyFunction):
        return matrix.function(_entry(matrix.expr, i, j))
    if isinstance(matrix, sp.MatMul):
        k, factors = factored(matrix)
        inner = [
            (new_index(), 0, f.cols - 1) if f.cols != 1 else (sp.S.Zero,) for f in factors[:-1]
        ]
        path = [i, *(limit[0] for limit in inner), j]
        body = sp.Mul(*map(_entry, factors, path, path[1:]))
        return k * summed(body, [limit for limit in inner if len(limit) == 3])
    raise UnsupportedError(
        f"derive cannot write {type(matrix).__name__} with indices. Use matrices throughout."
    )


def with_indices(expr: Expr, unknown: Expr) -> Expr:
    """A scalar, with each matrix product that involves `unknown` written as a sum."""

    def written(matrix: Expr) -> Expr:
        diagonal = sides(matrix)[:1]
        return with_indices(summed(at(matrix, diagonal * 2), diagonal), unknown)

    traces = [found for found in outermost(expr, sp.Trace) if mentions(found, unknown)]
    return expr.xreplace({found: written(found.arg) for found in traces})


def gradient(expr: Expr, unknown: Expr, free: Sequence[Limit]) -> Expr:
    """The derivative by the entry of `unknown` at the indices `free`.

    Every sum over an index of `unknown` must cover its whole range.
    """
    targets = tuple(limit[0] for limit in free)
    return sp.Add(*(slope for _, slope in _slopes(fresh(expr), unknown, targets)))


def _slopes(
    expr: Expr, unknown: Expr, targets: tuple[Expr, ...]
) -> Iterator[tuple[tuple[Expr, ...], Expr]]:
    """For each appearance of the unknown: its indices, and its coefficient in the differential."""
    for atom, slope in partials(expr, unknown):
        if not isinstance(atom, sp.Sum):
            if not (atom == unknown or isinstance(atom, ENTRIES)):
                raise UnsupportedError(f"derive cannot differentiate {atom} with indices.")
            yield (subscripts(atom) if isinstance(atom, ENTRIES) else ()), slope
            continue
        for indices, inner in _slopes(atom.function, unknown, targets):
            # A sum over one of the unknown's own indices keeps only the term that is asked for.
            met = {i: k for i, k in zip(indices, targets, strict=True) if i in atom.variables}
            rest = [limit for limit in atom.limits if limit[0] not in met]
            yield indices, slope * fresh(summed(inner.xreplace(met), rest))


def monomials(expr: Expr, is_wanted: Callable[[Expr], bool]) -> list[Monomial]:
    """Multiplied out, with all sums outermost; a part that is not wanted stays whole."""
    if is_wanted(expr):
        if expr.is_Add:
            return [term for arg in expr.args for term in monomials(arg, is_wanted)]
        if isinstance(expr, sp.Sum):
            expr = fresh(expr)
            own = tuple(map(tuple, expr.limits))
            return [(body, limits + own) for body, limits in monomials(expr.function, is_wanted)]
        is_square = expr.is_Pow and expr.exp == 2
        if expr.is_Mul or is_square:
            factors = (expr.base,) * 2 if is_square else expr.args
            return [
                (sp.Mul(*(t[0] for t in terms)), sum((t[1] for t in terms), ()))
                for terms in product(*(monomials(factor, is_wanted) for factor in factors))
            ]
    return [(expr, ())]


def gathered(expr: Expr) -> Expr:
    """With the terms that are summed over the same limits, at the same outer factor, in one sum."""
    groups: dict[tuple[tuple[Limit, ...], Expr], Expr] = {}
    loose = []
    for term in sp.Add.make_args(expr):
        k, rest = term.as_coeff_Mul()
        sums = [factor for factor in sp.Mul.make_args(rest) if isinstance(factor, sp.Sum)]
        if len(sums) != 1:
            loose.append(term)
            continue
        key = (tuple(map(tuple, sums[0].limits)), rest / sums[0])
        groups[key] = groups.get(key, 0) + k * sums[0].function
    return sp.Add(*loose) + sp.Add(
        *(
            outside * summed(shortest(body, sp.factor_terms(body)), limits)
            for (limits, outside), body in groups.items()
        )
    )


def separated(expr: Expr, unknown: Expr, free: Sequence[Limit]) -> tuple[Expr, Expr] | None:
    """`part` and `rest`, if `expr` is `rest` plus the sum over `free` of a `part` that has the
    unknown's one entry at those indices, and has it inside no sum."""
    part, rest = [], []
    for body, limits in monomials(expr, lambda inside: mentions(inside, unknown)):
        factors = sp.sift(sp.Mul.make_args(body), lambda f: mentions(f, unknown), binary=True)
        varying, constant = (sp.Mul(*each) for each in factors)
        atoms = [atom for atom, _ in partials(varying, unknown)]
        if not atoms:
            rest.append(summed(body, limits))
            continue
        if len(atoms) > 1 or not isinstance(atoms[0], (sp.Symbol, *ENTRIES)):
            return None
        indices = subscripts(atoms[0]) if free else ()
        met = dict(zip(indices, (limit[0] for limit in free), strict=True))
        others = [limit for limit in limits if limit[0] not in met]
        if any(varying.has(limit[0]) for limit in others):
            return None
        part.append(varying.xreplace(met) * summed(constant.xreplace(met), others))
    return sp.Add(*part), sp.Add(*rest)


def as_product(monomial: Monomial) -> Expr | None:
    """A monomial in matrix notation, if its indices chain its arrays as matrix products do."""
    body, limits = monomial
    sizes = {index: last - first + 1 for index, first, last in limits}
    scalar, arrays = sp.S.One, []
    for factor in sp.Mul.make_args(body):
        base, power = factor.as_base_exp()
        if not factor.has(*sizes):
            scalar *= factor
        elif isinstance(base, ENTRIES) and power in (1, 2) and set(subscripts(base)) <= set(sizes):
            arrays += [(base.args[0], subscripts(base))] * int(power)
        else:
            return None
    for index, size in sizes.items():
        uses = sum(indices.count(index) for _, indices in arrays)
        vectors = [each for each in arrays if each[1] == (index,)]
        if uses > 2 and len(vectors) > 1:  # the sum of a[i] b[i] c[i] is (a * b)'c
            merged = vectors[: uses - 1]
            columns = [_as_matrix(array, (size, 1)) for array, _ in merged]
            if None in columns:
                return None
            for each in merged:
                arrays.remove(each)
            arrays.append((sp.HadamardProduct(*columns), (index,)))
            uses -= len(merged) - 1
        if uses > 2 or any(len(indices) > 2 for _, indices in arrays):
            return None
        arrays += [(sp.OneMatrix(size, 1), (index,))] * (2 - uses)
    while arrays:
        inner = _inner_product(arrays, sizes)
        if inner is None:
            return None
        scalar *= inner
    return scalar


def _as_matrix(array: Expr, shape: tuple[Expr, ...]) -> Expr | None:
    matrix = array if is_matrix(array) else sp.MatrixSymbol(array.name, *shape)
    return next((each for each in (matrix, matrix.T) if each.shape == shape), None)


def _inner_product(
    arrays: list[tuple[Expr, tuple[Expr, ...]]], sizes: dict[Expr, Expr]
) -> Expr | None:
    """Takes one product from vector to vector out of `arrays`."""
    found = next((found for found in arrays if len(found[1]) == 1), None)
    factors, index = [], None
    while found is not None:
        arrays.remove(found)
        array, indices = found
        matrix = _as_matrix(array, (*(sizes[i] for i in indices), 1)[:2])
        if matrix is None:
            return None
        factors.append(matrix if indices[0] == index else matrix.T)
        onward = [i for i in indices if i != index]
        if not onward:
            return trace(sp.MatMul(*factors))
        index = onward[0]
        found = next(found for found in arrays if index in found[1])
    return None
