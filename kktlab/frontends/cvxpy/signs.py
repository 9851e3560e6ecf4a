"""The signs of expressions, which decide where an even function such as `square` is monotone."""

from __future__ import annotations

from collections.abc import Mapping
from typing import NamedTuple

import numpy as np
from scipy import sparse

from kktlab.frontends.cvxpy.graph import Node, in_order
from kktlab.frontends.cvxpy.values import Data, Value
from kktlab.model.numbers import Matrix


class Sign(NamedTuple):
    nonneg: bool
    nonpos: bool


UNKNOWN, NONNEG, NONPOS = Sign(False, False), Sign(True, False), Sign(False, True)

_NEVER_NEGATIVE = {
    *("abs", "exp", "logistic", "kl_div", "xexp", "HuberAtom", "HuberPerspectiveAtom"),
    *("norm1", "norm_inf", "Pnorm", "GeoMean", "quad_over_lin"),
    *("normNuc", "sigma_max", "tr_inv", "MatrixFrac", "indicator"),
}
# A wrap's own assertion counts for nothing: it has the sign of what it wraps.
_KEEP_THE_SIGN = {
    *("AddExpression", "Sum", "Trace", "cumsum", "max", "min", "cummax", "sum_largest", "log1p"),
    *("index", "special_index", "reshape", "transpose", "Promote", "broadcast_to", "upper_tri"),
    *("Hstack", "Vstack", "Concatenate", "diag_vec", "diag_mat", "real", "conj"),
    *("nonneg_wrap", "nonpos_wrap", "psd_wrap", "nsd_wrap", "symmetric_wrap", "hermitian_wrap"),
}
_PRODUCTS = {"multiply", "MulExpression", "DivExpression", "kron", "conv", "convolve", "dotsort"}


def sign_of(root: Node, values: Mapping[int, Value], signs: dict[int, Sign]) -> Sign:
    """The sign at every point of the domain. `signs` keeps what is found, by `id` of node."""
    for node, kind, inputs in in_order(root, set(), signs):
        signs[id(node)] = _sign(node, kind, [signs[id(each)] for each in inputs], values)
    return signs[id(root)]


def _sign(node: Node, kind: str, inputs: list[Sign], values: Mapping[int, Value]) -> Sign:
    value = values[id(node)]
    if isinstance(value, Data):
        return _of_numbers(value.arrays[0]) if len(value.arrays) == 1 else UNKNOWN
    if kind == "Variable":
        return _declared(node, inputs)
    if kind == "Power":
        return inputs[0] if node.p.value == 1 else NONNEG
    if kind in _NEVER_NEGATIVE:
        return NONNEG
    if kind == "Trace" and getattr(node.args[0], "attributes", None):
        declared = Sign(*(bool(node.args[0].attributes[name]) for name in ("PSD", "NSD")))
        inputs = [declared] if any(declared) else inputs
    nonneg, nonpos = [each.nonneg for each in inputs], [each.nonpos for each in inputs]
    if kind in _KEEP_THE_SIGN:
        return Sign(all(nonneg), all(nonpos))
    if kind in _PRODUCTS:
        opposite = (nonneg[0] and nonpos[1]) or (nonpos[0] and nonneg[1])
        return Sign(all(nonneg) or all(nonpos), opposite)
    return {
        "NegExpression": Sign(all(nonpos), all(nonneg)),
        "maximum": Sign(any(nonneg), all(nonpos)),
        "minimum": Sign(all(nonneg), any(nonpos)),
        "log_sum_exp": Sign(all(nonneg), False),
        "PartialProblem": inputs[0] if inputs else UNKNOWN,
    }.get(kind, UNKNOWN)


def _declared(variable: Node, stated_bounds: list[Sign]) -> Sign:
    attributes, remaining = variable.attributes, iter(stated_bounds)
    sides = [attributes["nonneg"] or attributes["pos"], attributes["nonpos"] or attributes["neg"]]
    for side, bound in enumerate(variable.bounds or ()):
        sides[side] |= (next(remaining) if hasattr(bound, "args") else _of_numbers(bound))[side]
    return Sign(*map(bool, sides))


def _of_numbers(array: Matrix) -> Sign:
    entries = array.tocoo().data if sparse.issparse(array) else np.asarray(array)
    return Sign(bool(np.all(entries >= 0)), bool(np.all(entries <= 0)))
