"""Constants, parameters, and expressions made only of them."""

from __future__ import annotations

from typing import Any

import numpy as np
from scipy import sparse

from kktlab.errors import InputError, UnsupportedError
from kktlab.frontends.cvxpy.graph import Node
from kktlab.frontends.cvxpy.values import Data
from kktlab.model.numbers import dense, rational

_KEEP_SPARSE = {"index", "transpose", "psd_wrap", "nsd_wrap"}
_KEEP_SPARSE |= {"Sum", "NegExpression", "MulExpression", "multiply"}
_CHOOSE_AN_ENTRY = {"abs", "max", "min", "maximum", "minimum", "cummax", "norm_inf"}


def stored_value(leaf: Node) -> Any:
    """A leaf's value, without the warning that `.value` gives for a sparse one."""
    if leaf.sparse_idx is None:
        return leaf.value
    return None if leaf._value is None else leaf.value_sparse


def read(leaf: Node, kind: str, exact: bool) -> Data:
    if kind == "Constant":
        data = Data.of(leaf.value, leaf.shape, exact)
        only_looks_complex = len(data.arrays) > 1 and abs(data.arrays[1]).sum() == 0
        return Data(data.shape, data.arrays[:1], exact) if only_looks_complex else data
    value = stored_value(leaf)
    if value is None:
        raise InputError(f"The parameter {leaf.name()} has no value. Set its .value first.")
    if not sparse.issparse(value):
        value = np.asarray(value)
    elif value.ndim == 2:
        value = sparse.csr_array(value)
    # A copy, since the caller may change the array in place while a certificate still holds it.
    return Data.of(value.astype(complex if leaf.is_complex() else float), leaf.shape, exact)


def fold(node: Node, kind: str, inputs: list[Data]) -> Data:
    """An atom of constants, in floating point."""
    if kind in ("Promote", "broadcast_to"):
        return inputs[0].broadcast(node.shape)
    if kind in ("multiply", "DivExpression"):
        # By one number, a sparse matrix stays sparse.
        left, right = inputs
        if kind == "multiply" and left.number is not None:
            left, right = right, left
        if right.number is not None and left.size == node.size:
            factor = np.float64(right.number)
            result = left.array * factor if kind == "multiply" else left.array / factor
            return Data.of(result, node.shape, False)
    arrays = [each.array for each in inputs[: len(node.args)]]
    if kind == "AddExpression":
        keep = all(sparse.issparse(array) and array.shape == node.shape for array in arrays)
    else:
        keep = kind in _KEEP_SPARSE and all(array.ndim in (1, 2) for array in arrays)
    try:
        result = node.numeric(arrays if keep else list(map(dense, arrays)))
    except np.linalg.LinAlgError as error:
        raise InputError(f"{kind} cannot be evaluated at its constant: {error}.") from None
    return Data.of(result, node.shape, False)


def fold_exactly(node: Node, kind: str, inputs: list[Data]) -> Data:
    """A nonlinear atom of constants, where its value is rational."""
    if all(len(each.arrays) == 1 for each in inputs):
        arrays = [rational(dense(each.array)) for each in inputs]
        if kind == "Power" and arrays[1].item().q == 1:
            return Data.of(arrays[0] ** int(arrays[1].item()), node.shape, True)
        if kind == "quad_over_lin":
            squares = np.sum(arrays[0] * arrays[0], axis=node.axis)
            return Data.of(squares / arrays[1].item(), node.shape, True)
        if kind in _CHOOSE_AN_ENTRY and all(each.array.dtype == float for each in inputs):
            return Data.of(fold(node, kind, inputs).array, node.shape, True)
    raise UnsupportedError("its constant value cannot be computed exactly")
