"""Cones as constraints: each is the set where a convex function is at most zero."""

from __future__ import annotations

import math
from typing import Any

import numpy as np

from kktlab.affine import Affine
from kktlab.functions import (
    Function,
    Hinge,
    LambdaMax,
    NegGeoMean,
    Norm,
    QuadOverLin,
    RelativeEntropy,
)
from kktlab.model.builder import Builder
from kktlab.model.form import ConeLinks
from kktlab.model.layout import Layout
from kktlab.numbers import Array

# A cone's row is a sum of parts. Each takes these arguments, times a factor, through a function.
_Part = tuple[Function | None, list[int], float]


def _parts(kind: str, d: int, power: tuple[float, ...]) -> list[_Part]:
    entries = list(range(d))
    if kind == "soc":
        return [(None, [0], -1.0), (Norm(), entries[1:], 1.0)]
    if kind == "rotated":
        return [(None, [0], -2.0), (QuadOverLin(), [*entries[2:], 1], 1.0)]
    if kind == "exp":
        return [(None, [0], 1.0), (RelativeEntropy(), [1, 2], 1.0)]
    if kind == "power":
        return [(NegGeoMean(power), entries[:-1], 1.0), (Hinge(), entries[-1:], 1.0)]
    return [(LambdaMax(), entries, -1.0)]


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
    index = np.arange(arguments.size).reshape(count, d)
    value, domain_row = np.full((count, d), -1), np.full((count, d), -1)
    position, factor = np.zeros(d, dtype=np.intp), np.ones(d)
    # Cones with different weights use different functions.
    groups: dict[tuple[float, ...], list[int]] = {(): list(range(count))} if power is None else {}
    for number, weights in enumerate([] if power is None else power.tolist()):
        groups.setdefault(tuple(weights), []).append(number)
    rows = []
    for weights, members in groups.items():
        summands = []
        for function, entries, scale in _parts(kind, d, weights):
            place = np.ix_(members, entries)
            position[entries], factor[entries] = np.arange(len(entries)), scale
            if not entries:
                continue
            part = arguments.take(index[place].ravel()) * scale
            if function is not None:
                part, domain_row[place] = builder.apply_with_domain(
                    function, part, len(members), name
                )
                value[place] = part.cols[:, None]
            summands.append(part)
        rows.append(Affine.total(summands))
    in_order = Affine.stack(rows).take(np.argsort(np.concatenate(list(groups.values()))))
    if layout is None:
        shape = (math.isqrt(d),) * 2 if kind == "psd" else (d,)
        layout = Layout.plain((count, *shape) if count > 1 else shape)
    links = ConeLinks(value, position, factor, domain_row, power)
    builder.constrain(name, kind, in_order, -np.inf, 0.0, layout, cone=links, **details)
