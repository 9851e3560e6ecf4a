"""Atoms that are defined by an inner problem, or that enter through cvxpy's own cones.

Both kinds bring hidden variables, and give only a bound on the atom. That bound is tight where the
problem follows the DCP rules, so it passes through a function, where those rules can see it.
"""

from __future__ import annotations

import copy
from collections.abc import Iterable
from typing import Any

import cvxpy as cp
import numpy as np
from cvxpy.reductions.cone2cone import approx
from cvxpy.reductions.dcp2cone.canonicalizers import CANON_METHODS

from kktlab.errors import UnsupportedError
from kktlab.frontends.cvxpy import matrix_atoms
from kktlab.frontends.cvxpy.constraints import semidefinite, state
from kktlab.frontends.cvxpy.graph import Node
from kktlab.frontends.cvxpy.linear import diagonals
from kktlab.frontends.cvxpy.signs import Sign
from kktlab.frontends.cvxpy.values import Value, places, stacked
from kktlab.frontends.cvxpy.walk import Rule, Walk
from kktlab.functions import Max
from kktlab.model import Affine


def bound(walk: Walk, value: Affine, *, is_convex: bool = True) -> Affine:
    """`value`, which hidden variables can bring down (or up) to the atom's value but no further."""
    walk.rewritten.append(walk.name)
    sign = 1.0 if is_convex else -1.0
    return walk.apply(Max(), value * sign, value.size) * sign


def _hold(walk: Walk, constraints: Iterable[Node]) -> None:
    atom, name = walk.atom, f"domain of {walk.name}"
    for constraint in constraints:
        walk.visit(constraint)
        state(walk, name, constraint, source="domain")
    walk.atom = atom


def _indicator(walk: Walk, node: Node, *given: Any) -> Affine:
    _hold(walk, node.args)
    return walk.apply(Max(), Affine.constant(0.0), 1)


def _partial_optimize(walk: Walk, node: Node, objective: Value, *given: Any) -> Affine:
    inner = node.args[0]
    _hold(walk, inner.constraints)
    return bound(walk, objective.real, is_convex=isinstance(inner.objective, cp.Minimize))


def _matrix_frac(walk: Walk, node: Node, x: Value, P: Value) -> Affine:
    """The least `trace(T)` with `[[P, X], [X^H, T]]` positive semidefinite."""
    order = P.shape[0]
    width = x.size // order
    is_complex = len(x.parts) > 1 or len(P.parts) > 1
    structure = {"hermitian" if is_complex and width > 1 else "symmetric": True}
    T = walk.visit(cp.Variable((width, width), **structure))
    corner = places((order, width)) + P.size
    index = np.block(
        [[places(P.shape), corner], [corner.T + x.size, places(T.shape) + P.size + 2 * x.size]]
    )
    matrix_atoms.hold_symmetric(walk, P)
    whole = stacked([P, x, x.conjugate(), T]).take(index)
    semidefinite(walk, f"domain of {walk.name}", whole, source="domain")
    return bound(walk, diagonals(T).parts[0].sum())


def _trust_cvxpy(walk: Walk, given: Iterable[Value]) -> None:
    if walk.exact:
        raise UnsupportedError("cvxpy's rewriting of it rounds the data")
    if any(len(value.parts) > 1 for value in given):
        raise UnsupportedError("it is supported for real arguments only")
    walk.note(f"{walk.name} is checked as cvxpy rewrites it into cones.")


def _by_cvxpy(walk: Walk, node: Node, *given: Value) -> Affine:
    _trust_cvxpy(walk, given)
    if not (node.is_atom_convex() or node.is_atom_concave()):
        raise UnsupportedError("it is neither convex nor concave")
    # The rewriting leaves records on the atom and on its set, which are the caller's.
    twin, context = copy.copy(node), None
    if walk.atom == "SuppFuncAtom":
        twin._parent = copy.copy(node._parent)
        context = _conic_context()
    try:
        value, constraints = CANON_METHODS[type(node)](twin, node.args, solver_context=context)
    except (cp.DCPError, cp.SolverError, NotImplementedError, ValueError) as error:
        raise UnsupportedError(f"cvxpy cannot rewrite it ({error})") from None
    _hold(walk, constraints)
    walk.signs[id(node)] = Sign(*map(bool, node.sign_from_args()))
    return bound(walk, walk.visit(value).real, is_convex=node.is_atom_convex())


def _conic_context() -> Any:
    """A solver that takes each cone as it is, so that cvxpy neither packs nor approximates any."""
    from cvxpy.utilities.solver_context import SolverInfo

    cones = [cp.Zero, cp.NonNeg, cp.SOC, cp.PSD, cp.ExpCone, cp.PowCone3D, cp.PowConeND]
    return SolverInfo(solver=cp.CLARABEL, supported_constraints=frozenset(cones))


def _quadrature_cone(walk: Walk, constraint: Node, *given: Value) -> None:
    _trust_cvxpy(walk, given)
    walk.rewritten.append(walk.name)
    first, rest = getattr(approx, f"{walk.atom}_canon")(constraint, constraint.args)
    _hold(walk, [first, *rest])


RULES: dict[str, Rule] = {
    "indicator": _indicator,
    "PartialProblem": _partial_optimize,
    "MatrixFrac": _matrix_frac,
    **dict.fromkeys(("PerspectiveAtom", "HuberPerspectiveAtom", "SuppFuncAtom"), _by_cvxpy),
    "RelEntrConeQuad": _quadrature_cone,
    "OpRelEntrConeQuad": _quadrature_cone,
}
