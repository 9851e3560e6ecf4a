"""Constraints, with multipliers shaped and signed as cvxpy's dual values are."""

from __future__ import annotations

import math
from typing import Any

import numpy as np

from kktlab.errors import UnsupportedError
from kktlab.frontends.cvxpy.graph import Node, kind_of
from kktlab.frontends.cvxpy.matrix_atoms import as_real, embedding
from kktlab.frontends.cvxpy.values import Data, Shape, Value, along, places
from kktlab.frontends.cvxpy.walk import Walk
from kktlab.model import Affine, Layout, add_cone
from kktlab.model.numbers import Array, dense

EQUALITIES = ("Equality", "Zero")
_CONES = {"SOC": "soc", "RSOC": "rotated", "ExpCone": "exp"}
_CONES |= {"PowCone3D": "power", "PowConeND": "power"}
Groups = list[tuple[Value, Array]]  # each argument with its entries' positions, a row for each cone


def state(walk: Walk, name: str, constraint: Node, **details: Any) -> None:
    """Adds a constraint whose arguments the walk has reached."""
    kind = walk.atom = kind_of(constraint.__class__)
    given = walk.values[id(constraint)]
    if all(value.size for value in given):
        walk.attempt(_state, walk, name, constraint, kind, given, details)


def _state(
    walk: Walk, name: str, constraint: Node, kind: str, given: list[Any], details: dict[str, Any]
) -> None:
    if kind in ("Inequality", "Equality"):
        shape = constraint.expr.shape
        compare(walk, name, kind == "Equality", shape, given[0], given[1], **details)
    elif walk.logarithmic:
        raise UnsupportedError("a geometric program has only the constraints <=, >= and ==")
    elif kind in ("Zero", "NonPos", "NonNeg"):
        zero = Data.of(0.0, (), walk.exact)
        left, right = (zero, given[0]) if kind == "NonNeg" else (given[0], zero)
        compare(walk, name, kind == "Zero", given[0].shape, left, right, **details)
    elif kind == "PSD":
        semidefinite(walk, name, given[0], **details)
    elif kind in _CONES:
        groups, power = _arguments(constraint, kind, given)
        _cone(walk, name, _CONES[kind], groups, power=power, **details)
    elif kind in walk.rules:
        walk.rules[kind](walk, constraint, *given)
    else:
        raise UnsupportedError("it is not one of the convex constraints that kktlab knows")


def compare(
    walk: Walk, name: str, is_equal: bool, shape: Shape, left: Value, right: Value, **details: Any
) -> None:
    """`left == right` or `left <= right`."""
    upper: Any = 0.0
    if walk.exact and not is_equal:
        (left, below), (right, above) = _finite_part(left, shape), _finite_part(right, shape)
        upper = np.where(below | above, np.inf, 0.0)
    rows = walk.difference(left, right, shape)
    details["negated"] = _has_constant_on_left(walk, left, right)
    if not is_equal:
        walk.builder.constrain(name, "inequality", rows.real, -np.inf, upper, shape, **details)
        return
    entries = Affine.stack(rows.parts)
    layout = Layout((shape,), entries.size, None, len(rows.parts) > 1)
    walk.builder.equality(name, entries, layout, **details)


def _has_constant_on_left(walk: Walk, left: Value, right: Value) -> bool:
    """A side with no variables is the constant side; else the only one with a constant term."""
    if isinstance(left, Data) or isinstance(right, Data) or walk.logarithmic:
        return isinstance(left, Data) and not isinstance(right, Data)
    return bool((left.parts[0].const != 0).any() and not (right.parts[0].const != 0).any())


def _finite_part(side: Value, shape: Shape) -> tuple[Value, Array]:
    """Rationals have no infinity, so `x <= inf` becomes a row with no limit."""
    if not isinstance(side, Data) or side.arrays[0].dtype.kind == "O":
        return side, np.zeros(math.prod(shape), dtype=bool)
    array = dense(side.broadcast(shape).array)
    return Data.of(np.where(np.isinf(array), 0, array), shape, True), np.isinf(array).ravel()


def semidefinite(walk: Walk, name: str, x: Value, **details: Any) -> None:
    layout, entries = Layout.plain(x.shape), as_real(x).real
    if len(x.parts) > 1:
        index, signs = embedding(x.shape)
        links = (np.arange(index.size), index.ravel(), signs.ravel() / 2)
        layout = Layout((x.shape,), index.size, links, True)
    walk.require_affine(entries)
    add_cone(walk.builder, name, "psd", entries, math.prod(x.shape[:-2]), layout=layout, **details)


def _cone(walk: Walk, name: str, kind: str, groups: Groups, **details: Any) -> None:
    values = [value for value, _ in groups]
    parts = [value.real for value in values[:-1]]
    is_complex = kind in ("soc", "rotated") and len(values[-1].parts) > 1
    parts += values[-1].parts if is_complex else [values[-1].real]
    entries, count, links = Affine.stack(parts), len(groups[0][1]), None
    if count > 1 or is_complex:  # else the entries are in order already
        starts = np.cumsum([0] + [value.size for value in values])
        blocks = [index + start for (_, index), start in zip(groups, starts, strict=False)]
        order = numbers = np.hstack(blocks)
        if is_complex:
            order = np.hstack([order, blocks[-1] + values[-1].size])
            numbers = np.hstack([numbers, blocks[-1] + starts[-1]])
        links = (np.arange(order.size), numbers.ravel(), np.ones(order.size))
        entries = entries.take(order.ravel())
    layout = Layout(tuple([value.shape for value in values]), entries.size, links, is_complex)
    walk.require_affine(entries)
    add_cone(walk.builder, name, kind, entries, count, layout=layout, **details)


def _arguments(constraint: Node, kind: str, given: list[Value]) -> tuple[Groups, Array | None]:
    """A cone's arguments, and the weights of a power cone."""

    def singly(*values: Value) -> Groups:
        return [(value, places((value.size, 1))) for value in values]

    def vectors(x: Value, count: int) -> Array:
        return along(x.shape, constraint.axis if count > 1 else None)

    if kind == "ExpCone":
        return singly(*given), None
    if kind == "PowCone3D":
        alpha = given[3].real.const
        return singly(*given[:3]), np.c_[alpha, 1 - alpha].astype(float)
    if kind == "PowConeND":
        w, z, exponents = given
        index = vectors(w, z.size)
        # cvxpy lets the weights miss a sum of one by 1e-6, but only those that do not give a cone.
        weights = exponents.real.const[index]
        return [(w, index), *singly(z)], (weights / weights.sum(axis=1)[:, None]).astype(float)
    *heads, x = given
    return [*singly(*heads), (x, vectors(x, heads[0].size))], None
