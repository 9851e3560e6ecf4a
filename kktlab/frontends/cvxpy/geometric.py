"""The atoms of geometric programs. Every value here is the logarithm of the user's expression."""

from __future__ import annotations

from typing import Any

import numpy as np

from kktlab import functions as fn
from kktlab.frontends.cvxpy import atoms, linear
from kktlab.frontends.cvxpy.atoms import log_sum_exp, number_in, side_by_side
from kktlab.frontends.cvxpy.graph import Node
from kktlab.frontends.cvxpy.rewriting import bound
from kktlab.frontends.cvxpy.values import Value, grouped, places
from kktlab.frontends.cvxpy.walk import Rule, Walk
from kktlab.functions.base import row_sums
from kktlab.model import Affine


def _of_logarithms(rule: Rule) -> Rule:
    return lambda walk, node, *given: rule(walk, node, *map(walk.in_form, given))


def _add(walk: Walk, node: Node, *terms: Value) -> Affine:
    return log_sum_exp(walk, side_by_side(node, *terms), node.size)


def _matrix_product(walk: Walk, left: Value, right: Value) -> Affine:
    rows = places(left.shape if len(left.shape) > 1 else (1, left.size))
    cols = places(right.shape if len(right.shape) > 1 else (right.size, 1))
    i, j = np.broadcast_arrays(rows[..., :, None, :], cols.swapaxes(-1, -2)[..., None, :, :])
    return log_sum_exp(walk, left.take(i).real + right.take(j).real, i.size // i.shape[-1])


def _matmul(walk: Walk, node: Node, left: Value, right: Value) -> Any:
    if left.shape and right.shape:
        return _matrix_product(walk, left, right)
    return linear.RULES["AddExpression"](walk, node, left, right)


def _geo_mean(walk: Walk, node: Node, x: Value) -> Affine:
    x, weights = atoms.weighted_groups(walk, node, x)
    return row_sums(x.real * np.tile(weights, x.shape[0]), x.shape[0])


def _power_sum(walk: Walk, node: Node, x: Value, p: float) -> Affine:
    x, count = grouped(x, node.axis)
    return log_sum_exp(walk, x.real * p, count)


def _pnorm(walk: Walk, node: Node, x: Value) -> Affine:
    return _power_sum(walk, node, x, float(node.original_p)) * (1 / float(node.original_p))


def _quad_over_lin(walk: Walk, node: Node, x: Value, y: Value) -> Affine:
    return _power_sum(walk, node, x, 2.0) - y.broadcast(node.shape).real


def _quad_form(walk: Walk, node: Node, x: Value, P: Value) -> Affine:
    i, j = np.indices((x.size, x.size))
    return log_sum_exp(walk, P.real + x.take(i).real + x.take(j).real, 1)


def _one_minus(walk: Walk, node: Node, x: Value) -> Affine:
    rest = 1.0 - walk.apply(fn.Exp(), x.real, x.size)
    return -walk.apply(fn.NegLog(), rest, x.size)


def _hidden(walk: Walk, label: str, shape: tuple[int, ...]) -> Value:
    name = f"{label} of {walk.name}"
    return Value(shape, (walk.builder.variable(name, shape, hidden=True, logarithmic=True),))


def _pf_eigenvalue(walk: Walk, node: Node, x: Value) -> Affine:
    """Collatz-Wielandt: the least, over positive `v`, of the largest `(X v)_i / v_i`."""
    v = _hidden(walk, "eigenvector", x.shape[:1])
    walk.builder.equality(f"scale of {walk.name}", v.real.sum(), source="domain")
    return bound(walk, atoms.largest(walk, _matrix_product(walk, x, v) - v.real, 1))


def _eye_minus_inv(walk: Walk, node: Node, x: Value) -> Affine:
    """The least `Y` with `Y X + I <= Y`."""
    y = _hidden(walk, "value", x.shape)
    product, diagonal = _matrix_product(walk, y, x), np.diagonal(places(x.shape))
    with_one = walk.apply(fn.Logistic(), product.take(diagonal), len(diagonal))
    source = np.arange(x.size)
    source[diagonal] = x.size + np.arange(len(diagonal))
    rows = Affine.stack([product, with_one]).take(source) - y.real
    walk.builder.inequality(f"domain of {walk.name}", rows, source="domain")
    return bound(walk, y.real)


_OF_LOGARITHMS: dict[str, Rule] = {
    **linear.MOVES,
    **atoms.EXTREMES,
    "AddExpression": _add,
    **dict.fromkeys(("Sum", "norm1"), atoms.along_axis(log_sum_exp)),
    "norm_inf": atoms.EXTREMES["max"],
    "cumsum": atoms.running(fn.LogSumExp()),
    "Trace": lambda walk, node, x: log_sum_exp(walk, linear.diagonals(x).real, node.size),
    "multiply": linear.RULES["AddExpression"],
    "DivExpression": lambda walk, node, x, y: walk.difference(x, y, node.shape),
    "MulExpression": _matmul,
    "Prod": linear.RULES["Sum"],
    "cumprod": linear.cumulative_sum,
    "GeoMean": _geo_mean,
    "Pnorm": _pnorm,
    "quad_over_lin": _quad_over_lin,
    "QuadForm": _quad_form,
    "exp": atoms.RULES["exp"],
    "log": atoms.RULES["log"],
    "xexp": lambda walk, node, x: x.real + atoms.RULES["exp"](walk, node, x),
    "one_minus_pos": _one_minus,
    "pf_eigenvalue": _pf_eigenvalue,
    "eye_minus_inv": _eye_minus_inv,
}
RULES: dict[str, Rule] = {
    **{kind: _of_logarithms(rule) for kind, rule in _OF_LOGARITHMS.items()},
    # The constants of these are exponents.
    "Power": lambda walk, node, x, exponent: x.real * number_in(walk, exponent),
    "gmatmul": linear.matmul,
}
