"""Linear programs get their exact optimum, or their exact ray, whatever the floats said."""

from __future__ import annotations

import numpy as np

from kktlab.certify.exact import ExactChecker
from kktlab.certify.exact.maps import ExactMap
from kktlab.certify.exact.rationals import ONE, ZERO, nonzero, zeros
from kktlab.model import Dual
from kktlab.model.numbers import Array, rational
from kktlab.search.exact.context import Context
from kktlab.search.exact.polyhedron import Box, Polyhedron
from kktlab.search.exact.simplex import Program, Vertex


def solve_exactly(context: Context, exact: ExactChecker) -> None:
    """Raises `NoOptimum` if HiGHS finds the problem infeasible or unbounded."""
    program = Program(context.linear.polyhedron, context.problem.cost, context.time_left)
    for vertex in program.vertices(optimal=True, magnified=False):
        if vertex.point is not None:
            exact.offer_point(vertex.point)
        exact.offer_dual(_dual(context, vertex))


def least_violation(context: Context, exact: ExactChecker) -> None:
    """The multipliers are a Farkas ray, or else the point is feasible."""
    own = context.linear.polyhedron
    height, width = own.matrix.shape
    below, above = map(np.flatnonzero, own.limits.finite)
    rows = np.r_[below, above]
    signs = np.where(np.arange(len(rows)) < len(below), ONE, -ONE)
    excess = ExactMap((height, len(rows)), rows, np.arange(len(rows)), signs)
    matrix = ExactMap.assemble(
        (height, width + len(rows)), [(own.matrix, 0, 0), (excess, 0, width)]
    )
    bounds = Box.join(own.bounds, Box(zeros(len(rows)), np.full(len(rows), np.inf, dtype=object)))
    cost = rational(np.r_[np.zeros(width), np.ones(len(rows))])
    program = Program(Polyhedron(matrix, own.limits, bounds), cost, context.time_left)
    for vertex in program.vertices(optimal=True, magnified=False):
        exact.offer_farkas(_dual(context, vertex))
        if vertex.point is not None and not nonzero(vertex.point[width:]).any():
            exact.offer_point(vertex.point[:width])
        if exact.proof.farkas or exact.proof.point is not None:
            return


def steepest_ray(context: Context, exact: ExactChecker) -> None:
    """Minimises the objective over the rays that move no function's argument, within a box of the
    variables' sizes."""
    cone = context.problem.recession_problem
    maps = [each.linear for each in (cone.rows, *cone.arguments)]
    starts = np.cumsum([0, *(each.shape[0] for each in maps)]).tolist()
    parts = [(each, start, 0) for each, start in zip(maps, starts, strict=False)]
    matrix = ExactMap.assemble((starts[-1], cone.form.width), parts)
    fixed, sizes = (
        zeros(starts[-1] - starts[1]),
        rational(context.search.sizes * ~cone.form.computed),
    )
    limits = Box.join(Box(cone.lower, cone.upper), Box(fixed, fixed))
    program = Program(Polyhedron(matrix, limits, Box(-sizes, sizes)), cone.cost, context.time_left)
    for vertex in program.vertices(optimal=True, magnified=False):
        if vertex.point is not None and exact.offer_direction(vertex.point):
            return


def _dual(context: Context, vertex: Vertex) -> Dual:
    """Each reduced cost goes to the row that gives its active bound."""
    linear, y = context.linear, vertex.prices.copy()
    reduced: Array = vertex.reduced[: context.form.width]
    for side, is_active in enumerate((reduced > ZERO, reduced < ZERO)):
        cols = np.flatnonzero(is_active & (linear.sources[side] >= 0))
        y[linear.sources[side, cols]] -= reduced[cols] / linear.coefficients[side, cols]
    return Dual(y, tuple(zeros(term.shape) for term in context.form.terms))
