"""Variables: their structure, and the constraints that their attributes imply."""

from __future__ import annotations

import math
from typing import Any

import numpy as np

from kktlab.errors import InputError, UnsupportedError
from kktlab.frontends.cvxpy.constraints import semidefinite
from kktlab.frontends.cvxpy.graph import Node
from kktlab.frontends.cvxpy.values import Data, Value, places
from kktlab.frontends.cvxpy.walk import Refusal, Walk
from kktlab.model import Layout
from kktlab.model.builder import check_size
from kktlab.model.form import Source
from kktlab.model.numbers import Array, dense

_SIDES = (-1.0, "lower"), (1.0, "upper")


def declare(walk: Walk, variable: Node, *bounds: Data) -> Value:
    """`bounds` are the values of those of its bounds that are expressions."""
    if variable.id in walk.variables:
        return walk.variables[variable.id]
    name, shape, attributes = variable.name(), variable.shape, variable.attributes
    if walk.logarithmic and not attributes["pos"]:
        raise Refusal(f"The variable {name} of a geometric program needs pos=True.")
    hidden = variable.id not in walk.visible
    # cvxpy numbers the variables of a rewriting anew each time.
    name, layout = f"auxiliary variable in {walk.place}" if hidden else name, _layout(variable)
    integer = None
    if _has(variable, "integer") or _has(variable, "boolean"):
        integer = (_marked(variable, "integer") | _marked(variable, "boolean")).ravel()
        if hidden or walk.logarithmic or layout.is_complex:
            raise Refusal(f"{name} can be an integer only as a real variable of the model itself.")
        if layout.links is not None:
            integer = np.bincount(layout.links[0], integer[layout.links[1]], layout.size) > 0
    entries = walk.builder.variable(
        name, layout, key=variable.id, logarithmic=walk.logarithmic, hidden=hidden, integer=integer
    )
    value = Value(shape, (entries,))
    if layout.is_complex:
        value = Value(shape, tuple(entries.take(half) for half in places((2, value.size))))
    walk.variables[variable.id] = value
    if any(attributes.values()):
        _state_attributes(walk, name, variable, value, list(bounds))
    return value


def _has(variable: Node, kind: str) -> bool:
    index = variable.attributes[kind]
    return index is not False and bool(np.size(index))


def _marked(variable: Node, kind: str) -> Array:
    """The entries that are "integer", or "boolean", as cvxpy itself reads their list."""
    marked, index = np.zeros(variable.shape, dtype=bool), variable.attributes[kind]
    if _has(variable, kind):
        marked[True if index is True else variable._discrete_numpy_index(index)] = True
    return marked


def _layout(variable: Node) -> Layout:
    shape, attributes = variable.shape, variable.attributes
    is_complex = bool(attributes["complex"] or attributes["imag"] or attributes["hermitian"])
    is_definite = attributes["PSD"] or attributes["NSD"]
    is_mirrored = attributes["symmetric"] or attributes["hermitian"] or is_definite
    size = math.prod(shape)
    if not (is_mirrored or attributes["diag"] or attributes["sparsity"] or attributes["imag"]):
        return Layout((shape,), size * (1 + is_complex), None, is_complex)
    check_size(size)
    index = places(shape)
    # Each number is `sign` times the free entry at `source`, or is zero where `sign` is.
    source, sign = index, np.ones(shape)
    if is_mirrored:
        source = np.minimum(index, index.swapaxes(-1, -2))
    elif attributes["diag"]:
        sign = sign * np.eye(shape[-1])
    elif attributes["sparsity"]:
        sign = np.zeros(shape)
        sign[variable.sparse_idx] = 1
    if is_complex:
        is_skew = attributes["hermitian"] or is_definite
        imaginary = np.sign(index.swapaxes(-1, -2) - index) if is_skew else sign
        source = np.stack([source, source + size])
        sign = np.stack([sign * (not attributes["imag"]), imaginary])
    used = np.flatnonzero(sign)
    source, is_free = source.ravel()[used], np.zeros(sign.size, dtype=bool)
    is_free[source] = True
    position = is_free.cumsum()[source] - 1
    return Layout((shape,), int(is_free.sum()), (position, used, sign.ravel()[used]), is_complex)


def _state_attributes(
    walk: Walk, name: str, variable: Node, value: Value, stated: list[Data]
) -> None:
    attributes, shape = variable.attributes, value.shape
    source: Source = "attribute" if variable.id in walk.visible else "domain"
    limits: list[tuple[str, float, Any]] = []
    if (attributes["nonneg"] or attributes["pos"]) and not walk.logarithmic:
        limits.append((f"{name} >= 0", -1.0, np.zeros(())))
    if attributes["nonpos"] or attributes["neg"]:
        limits.append((f"{name} <= 0", 1.0, np.zeros(())))
    if _has(variable, "boolean"):
        is_boolean = _marked(variable, "boolean")
        limits.append((f"boolean {name} >= 0", -1.0, np.where(is_boolean, 0.0, -np.inf)))
        limits.append((f"boolean {name} <= 1", 1.0, np.where(is_boolean, 1.0, np.inf)))
    for bound, (sign, side) in zip(variable.bounds or (), _SIDES, strict=False):
        limit = dense(stated.pop(0).array if hasattr(bound, "args") else bound)
        limits.append((f"{side} bound of {name}", sign, _in_form(walk, name, limit)))
    for label, sign, limit in limits:
        upper = np.broadcast_to(limit if sign > 0 else -limit, shape).ravel()
        if (upper != np.inf).any():
            rows, add = value.real * sign, walk.builder.constrain
            add(label, "inequality", rows, -np.inf, upper, shape, source=source, negated=sign < 0)
    for attribute, symbol, sign in (("PSD", ">>", 1.0), ("NSD", "<<", -1.0)):
        if attributes[attribute]:
            if walk.logarithmic:
                raise UnsupportedError(f"a geometric program cannot hold {name} {symbol} 0")
            signed = Value(value.shape, tuple(part * sign for part in value.parts))
            semidefinite(walk, f"{name} {symbol} 0", signed, source=source)


def _in_form(walk: Walk, name: str, limit: Array) -> Array:
    if not (limit == limit).all():
        raise InputError(f"A bound of {name} is NaN. Replace it with a number.")
    if walk.logarithmic:
        return np.asarray(np.log(np.maximum(limit, 0)))
    return limit if limit.dtype.kind == "O" else limit.astype(float, copy=False)
