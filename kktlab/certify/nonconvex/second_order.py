"""The second-order test at a KKT point, with `H` the Hessian of the Lagrangian.

The critical cone holds the directions `d` that keep each binding constraint at its limit to first
order, and break no other active one. If `d'Hd > 0` on all of it, the point is a strict local
minimum. If `d'Hd < 0` somewhere on it, and the active constraints are linear or their gradients
independent, it is no local minimum.

The least of `d'Hd` over the cone's unit vectors is the least eigenvalue on one of its faces.
"""

from __future__ import annotations

import time
from dataclasses import dataclass
from itertools import chain, combinations, islice

import numpy as np

from kktlab.certify.floating.magnitudes import Magnitudes
from kktlab.certify.floating.rounding import noise
from kktlab.certify.nonconvex.expansion import Expansion, norm_bound, unit_rows
from kktlab.certify.nonconvex.stationary import Stationary, stationary_near
from kktlab.model.numbers import Array

# An eigenvalue has a sign only if it is this many times what it can vary by over the box. Then the
# curvature does not vanish at the exact KKT point, as that of `x^3` does just beside 1e-9.
SAFETY = 4.0
REACH = 10.0  # times `sqrt(tol)`, which is the distance from a minimum that costs about `tol`
MAX_FACES = 1024  # ten active constraints with zero multipliers give this many
FACE_WORK = 2e9  # and no more are tried than this over the cube of the number of variables
DEPENDENT = 1e-12  # a singular value of unit gradients that is zero but for rounding
BESIDE_CONE = 1e-6  # a unit vector this near the cone may be in it


@dataclass(frozen=True, eq=False)
class SecondOrder:
    stationary: Stationary
    is_minimum: bool | None
    # Over `x`: a direction in the critical cone whose curvature is not surely positive.
    direction: Array | None

    @property
    def may_fall(self) -> bool:
        return self.direction is not None


def second_order_test(magnitudes: Magnitudes, tol: float, deadline: float) -> SecondOrder | None:
    """None if no KKT point is found beside the given one. The answer must be the same at both,
    and none is given after the `deadline`."""
    point = stationary_near(magnitudes, REACH * tol**0.5, deadline)
    if point is None:
        return None
    is_minimum, direction = _on_critical_cone(point, point.over, deadline)
    if is_minimum is not None and _on_critical_cone(point, point.start, deadline)[0] != is_minimum:
        is_minimum = None
    return SecondOrder(point, is_minimum, direction)


def _on_critical_cone(
    point: Stationary, at: Expansion, deadline: float
) -> tuple[bool | None, Array | None]:
    if time.monotonic() > deadline:
        return None, None
    form, scale, n = at.form, point.scale, len(point.x)
    H = at.hessian(point.multiplier_range) * np.outer(scale, scale)
    signs = np.where(point.sides == 0, 1, point.sides)
    J = unit_rows((at.jacobian * np.outer(signs, scale))[point.is_active])
    if not (H.is_finite and J.is_finite):
        return None, None
    is_binding, normals = point.is_binding[point.is_active], J.middle
    is_curved = form.curved_rows[point.is_active]
    error = SAFETY * norm_bound(J.radius)
    cutoff, rounding = error + DEPENDENT, error + noise(n) * norm_bound(J.magnitude)
    is_qualified = not is_curved.any() or _null_space(normals, cutoff)[0].shape[1] == n - len(
        normals
    )
    weak, most = np.flatnonzero(~is_binding), int(min(MAX_FACES, 2 + FACE_WORK / n**3))
    faces = chain.from_iterable(combinations(weak, count) for count in range(len(weak) + 1))
    doubtful, size = None, norm_bound(H.magnitude)
    for face in islice(faces, most):
        if time.monotonic() > deadline:
            return None, doubtful
        basis, angle = _null_space(np.r_[normals[is_binding], normals[list(face)]], cutoff)
        values, vectors = np.linalg.eigh(basis.T @ H.middle @ basis)
        margin = SAFETY * (norm_bound(H.radius) + noise(n) * size) + 2 * angle * size
        if not len(values) or values[0] > margin:
            if not face:  # it is positive on a subspace that holds the whole cone
                return True, None
            continue
        for d in (basis @ vectors[:, 0], -basis @ vectors[:, 0]):
            outside = (normals[weak] @ d).max(initial=0)
            # Gradients that are only nearly dependent leave no such direction.
            missed = np.abs(normals[is_binding] @ d).max(initial=outside)
            if missed <= rounding and values[0] < -margin and is_qualified:
                return False, d * scale
            if outside <= BESIDE_CONE + angle and doubtful is None:
                doubtful = d * scale
    return True if doubtful is None and 2 ** len(weak) <= most else None, doubtful


def _null_space(normals: Array, cutoff: float) -> tuple[Array, float]:
    """An orthonormal basis, and the angle by which errors of `cutoff` can turn it."""
    _, values, vectors = np.linalg.svd(normals)
    rank = np.count_nonzero(values > cutoff)
    return vectors[rank:].T, cutoff / values[rank - 1] if rank else 0.0
