"""Cones as constraints: each is the set where a convex function is at most zero."""

from __future__ import annotations

import math
from typing import Any

import numpy as np

from kktlab.functions import (
    Function,
    Hinge,
    LambdaMax,
    NegGeoMean,
    Norm,
    QuadOverLin,
    RelativeEntropy,
)
from kktlab.model.affine import Affine
from kktlab.model.affine.pieces import Index, as_array, filled
from kktlab.model.builder import Builder
from kktlab.model.form import ConeLinks
from kktlab.model.layout import Layout
from kktlab.model.numbers import Array

# A cone's row is a sum of parts. Each takes these arguments, times a factor, through a function.
_Part = tuple[Function | None, Index, float]


def _parts(kind: str, d: int, power: tuple[float, ...]) -> list[_Part]:
    first = slice(0, 1)
    if kind == "soc":
        return [(None, first, -1.0), (Norm(), slice(1, d), 1.0)]
    if kind == "rotated":
        return [(None, first, -2.0), (QuadOverLin(), np.array([*range(2, d), 1]), 1.0)]
    if kind == "exp":
        return [(None, first, 1.0), (RelativeEntropy(), slice(1, 3), 1.0)]
    if kind == "power":
        return [(NegGeoMean(power), slice(0, d - 1), 1.0), (Hinge(), slice(d - 1, d), 1.0)]
    return [(LambdaMax(), slice(0, d), -1.0)]


def add_cone(
    builder: Builder,
    name: str,
    kind: str,
    arguments: Affine,
    count: int = 1,
    *,
    power: Array | None = None,
    layout: Layout | None = None,
    **details: Any,
) -> None:
    """Put each of `count` consecutive groups of `arguments` in a cone.

    | kind      | a group                 | means                                    |
    | "soc"     | t, x...                 | `|x| <= t`                               |
    | "rotated" | t, u, x...              | `|x|^2 <= 2 t u`, `u >= 0`               |
    | "exp"     | x, y, z                 | `y exp(x / y) <= z`, `y >= 0`            |
    | "power"   | w..., z                 | `|z| <= prod(w^power)`, `w >= 0`         |
    | "psd"     | a whole square matrix   | its symmetric part is PSD                |

    `power` has a row of weights for each cone. The multiplier lies in the dual cone and has the
    arguments' order, unless `layout` gives it another.
    """
    d = arguments.size // count
    value, domain_row = filled(2 * count * d, -1).reshape(2, count, d)
    position, factor = np.empty(d, dtype=np.intp), np.empty(d)
    # Cones with different weights use different functions.
    groups: dict[tuple[float, ...], list[int]] = {(): list(range(count))} if power is None else {}
    for number, weights in enumerate([] if power is None else power.tolist()):
        groups.setdefault(tuple(weights), []).append(number)
    rows = []
    for weights, numbers in groups.items():
        summands, members = [], np.array(numbers)[:, None]
        for function, entries, scale in _parts(kind, d, weights):
            listed = as_array(entries)
            if not len(listed):
                continue
            position[entries], factor[entries] = np.arange(len(listed)), scale
            if count == 1 and type(entries) is slice:
                part = arguments.between(entries.start, entries.stop) * scale
            else:
                part = arguments.take((d * members + listed).ravel()) * scale
            if function is not None:
                if (held := function.nonnegative(len(listed))) is not None:
                    added = builder.height + np.arange(len(numbers) * np.count_nonzero(held))
                    domain_row[members, listed[held]] = added.reshape(len(numbers), -1)
                part = builder.apply(function, part, len(numbers), name)
                value[members, listed] = part.cols[:, None]
            summands.append(part)
        rows.append(Affine.total(summands))
    in_order = Affine.stack(rows)
    if len(groups) > 1:
        in_order = in_order.take(np.argsort(np.concatenate(list(groups.values()))))
    if layout is None:
        shape = (math.isqrt(d),) * 2 if kind == "psd" else (d,)
        layout = Layout.plain((count, *shape) if count > 1 else shape)
    links = ConeLinks(value, position, factor, domain_row, power)
    builder.constrain(name, kind, in_order, -np.inf, 0.0, layout, cone=links, **details)
