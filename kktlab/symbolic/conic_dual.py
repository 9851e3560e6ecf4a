"""The dual of any numeric problem that has a conic form.

    primal:  minimise  v'Pv / 2 + q'v       subject to  A v + b in K
    dual:    maximise  -v'Pv / 2 - b'y      subject to  P v + q = A'y,  y in the dual of K

The user's constraints enter the primal as its first rows, so that their part of `y` can carry
their names, shapes and signs. The rest of `y` belongs to the cones inside functions.
"""

from __future__ import annotations

import math

import numpy as np
from scipy import sparse

from kktlab.frontends.matrices import dot
from kktlab.functions import Hinge, Quadratic
from kktlab.model import Builder, Constraint, Form
from kktlab.model.affine import Affine
from kktlab.solvers.conic import Cone, ConicProgram
from kktlab.symbolic.relaxation import (
    constraint_function,
    domain_rows,
    dualised,
    hold_in_dual_cone,
    restate,
    transpose_order,
)


def build_dual(form: Form, builder: Builder) -> Form:
    constraints = [constraint for constraint in dualised(form) if constraint.size]
    primal = Builder()
    held = domain_rows(form)
    maps = [
        form.objective,
        form.rows.take(held),
        *(constraint_function(form, c) for c in constraints),
    ]
    objective, domain, *pairs = restate(form, primal, maps)
    primal.equality("constraints", Affine.stack(pairs))
    primal.between("domain", domain, form.lower[held], form.upper[held])
    # `restate` marks no argument as a plain selection, so each quadratic gets variables of its
    # own, and the program leaves no constant behind.
    program = ConicProgram(primal.finish(objective), np.ones(primal.width), scaled=False)

    parts, values = [], [Affine.constant(objective.const)]
    for constraint in constraints:
        multiplier, value = _multiplier(form, constraint, builder)
        parts.append(-multiplier)
        values.append(value)
    named = sum(part.size for part in parts)
    for cone, span in program.spans():
        if span.stop > named:
            parts.append(_inner_multiplier(cone, span.stop - max(span.start, named), builder))
    y = Affine.stack(parts)
    values.append(dot(-program.b, y))
    balance = Affine.constant(program.q)
    if y.size:
        balance -= y.premultiply(sparse.csr_array(program.A.T))
    curved = np.flatnonzero(program.P.diagonal())
    if len(curved):
        v, columns = builder.variable("tangent point", (len(curved),)), program.P[:, curved]
        balance += v.premultiply(columns)
        curvature = Quadratic(sparse.csr_array(columns)[curved], semidefinite=True)
        values.append(-builder.apply(curvature, v, name="conjugate"))
    builder.equality("stationarity", balance)
    value = Affine.total(values)
    return builder.finish(
        -value if form.maximize else value,
        maximize=not form.maximize,
        logarithmic=form.logarithmic,
    )


def _multiplier(form: Form, constraint: Constraint, builder: Builder) -> tuple[Affine, Affine]:
    """The user's multiplier, held dual feasible, and what the limits add to the dual's value."""
    name, start = constraint.name, builder.width
    builder.variable(name, constraint.layout, labels=None if constraint.cone else constraint.labels)
    flat = Affine.select(np.arange(start, builder.width))
    if constraint.cone is not None:
        kind, count = constraint.kind, constraint.size
        hold_in_dual_cone(builder, f"cone of {name}", kind, flat, count, constraint.cone.power)
        if kind == "psd":
            flat = (flat + flat.take(transpose_order(constraint))) * 0.5
        return flat, Affine.constant(0.0)
    lower, upper = form.lower[constraint.span], form.upper[constraint.span]
    has_lower, has_upper = np.isfinite(lower), np.isfinite(upper)
    if not (has_lower & has_upper).all():
        least, most = np.where(has_lower, -np.inf, 0.0), np.where(has_upper, np.inf, 0.0)
        builder.between(f"sign of {name}", flat, least, most)
    # The support function of the limits: max(m * lower, m * upper).
    value = dot(-np.where(has_lower, lower, np.where(has_upper, upper, 0.0)), flat)
    wide = np.flatnonzero(has_lower & has_upper & (lower < upper))
    if len(wide):
        rising = builder.apply(Hinge(0.0, 1.0), flat.take(wide), len(wide), f"range of {name}")
        value -= dot(upper[wide] - lower[wide], rising)
    return flat, value


def _inner_multiplier(cone: Cone, size: int, builder: Builder) -> Affine:
    y = builder.variable(f"inner {cone.kind}", (size,))
    name = f"inner {cone.kind} cone"
    if cone.kind == "nonneg":
        builder.inequality(name, -y)
    elif cone.kind == "psd":
        hold_in_dual_cone(builder, name, "psd", _matrices(y, cone), cone.count, None)
    elif cone.kind != "zero":
        power = (
            None if cone.power is None else np.tile([cone.power, 1 - cone.power], (cone.count, 1))
        )
        hold_in_dual_cone(builder, name, cone.kind, y, cone.count, power)
    return y


def _matrices(triangles: Affine, cone: Cone) -> Affine:
    """Whole matrices from the program's scaled triangles."""
    order = math.isqrt(2 * cone.width)
    place = np.zeros((order, order), dtype=np.intp)
    place[np.tril_indices(order)] = np.arange(cone.width)
    index = np.arange(cone.count)[:, None] * cone.width + np.maximum(place, place.T).ravel()
    weight = np.where(np.eye(order), 1, math.sqrt(0.5)).ravel()
    return triangles.take(index.ravel()) * np.tile(weight, cone.count)
