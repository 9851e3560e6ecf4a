"""The variables of a problem: their names, shapes, order and assumptions."""

from __future__ import annotations

import itertools
import math
import re
from collections.abc import Iterable
from dataclasses import dataclass

import sympy
from sympy.matrices.expressions.matexpr import MatrixElement

from kktlab.errors import InputError, UnsupportedError
from kktlab.frontends.sympy.origin import Expr
from kktlab.frontends.sympy.scalars import require_few

LEAVES = (sympy.Symbol, sympy.Indexed, MatrixElement)
_NOT_CONTINUOUS = ("integer", "rational", "irrational", "imaginary", "infinite")


@dataclass(frozen=True, eq=False)
class Unknown:
    """One of the user's variables. `places` holds the flat index of each entry that is used."""

    name: str
    shape: tuple[int, ...]
    places: dict[Expr, int]
    signs: dict[str, int]  # as `declared_signs` gives them
    labels: list[str] | None = None


def unknowns(leaves: Iterable[Expr]) -> list[Unknown]:
    """In natural order: x2 comes before x10."""
    entries: dict[Expr, list[Expr]] = {}
    for leaf in leaves:
        entries.setdefault(leaf if leaf.is_Symbol else leaf.args[0], []).append(leaf)
    found = [_unknown(owner, used) for owner, used in entries.items()]
    found.sort(key=lambda unknown: (_natural(unknown.name), unknown.name))
    for first, second in itertools.pairwise(found):
        if first.name == second.name:
            raise InputError(
                f"Two different symbols are named {first.name}; they differ in their assumptions "
                "or shapes. Create the symbol once, or rename one."
            )
    return found


def _natural(name: str) -> list[str | int]:
    return [int(part) if k % 2 else part for k, part in enumerate(re.split(r"([0-9]+)", name))]


def _unknown(owner: Expr, used: list[Expr]) -> Unknown:
    if isinstance(owner, sympy.Symbol):
        return Unknown(owner.name, (), {owner: 0}, _signs(owner))
    indices = {leaf: leaf.args[1:] for leaf in used}
    for leaf, index in indices.items():
        if not all(k.is_Integer for k in index) or len(index) != len(indices[used[0]]):
            raise InputError(
                f"{leaf} needs whole numbers as indices, as many as at its other uses."
            )
    at = {leaf: tuple(map(int, index)) for leaf, index in indices.items()}
    if owner.shape:
        shape = tuple(map(int, owner.shape))
        require_few(math.prod(shape))
        grid = list(itertools.product(*map(range, shape)))
    else:  # the entries that occur, as an array where they fill one
        grid = sorted(at.values())
        shape = tuple(len(set(axis)) for axis in zip(*grid, strict=True))
        shape = shape if math.prod(shape) == len(grid) else (len(grid),)
    order = {index: place for place, index in enumerate(grid)}
    for leaf in (leaf for leaf in used if at[leaf] not in order):
        raise InputError(f"{leaf} is outside the shape {shape} of {owner}. Indices start at 0.")
    labels = [f"{owner.name}[{', '.join(map(str, index))}]" for index in grid]
    signs = _signs(owner) if isinstance(owner, sympy.IndexedBase) else {}
    return Unknown(owner.name, shape, {leaf: order[at[leaf]] for leaf in used}, signs, labels)


def declared_signs(symbol: Expr) -> dict[str, int]:
    """The constraints `sign * symbol >= 0` that its assumptions make, by name."""
    facts = {} if symbol.is_Matrix else symbol.assumptions0
    sides = (("negative", ">=", 1), ("positive", "<=", -1))
    return {f"{symbol.name} {op} 0": sign for word, op, sign in sides if facts.get(word) is False}


def _signs(symbol: Expr) -> dict[str, int]:
    """Refuses assumptions that are not signs."""
    facts, signs = symbol.assumptions0, declared_signs(symbol)
    kinds = [kind for kind in _NOT_CONTINUOUS if facts.get(kind) and not facts.get("zero")]
    kinds += ["not real"] * (facts.get("real") is False)
    kinds += ["nonzero"] * (facts.get("zero") is False and not signs)
    if kinds:
        raise UnsupportedError(
            f"The variable {symbol} is declared {kinds[0]}, and the KKT conditions are for "
            "continuous real variables. Declare it with real=True."
        )
    return signs
