"""Functions in a file: a name and parameters, which must describe a convex function."""

from __future__ import annotations

from collections.abc import Callable
from typing import Any

import numpy as np

from kktlab.errors import InputError, UnsupportedError
from kktlab.functions.base import FUNCTIONS, USER, Function
from kktlab.model.numbers import Matrix
from kktlab.storage.values import Node, pack


def write_function(
    function: Function, where: str, number_of: Callable[[Matrix], int], *, exact: bool
) -> dict[str, Any]:
    """`number_of` gives a matrix its place in the file's table."""
    name, parameters = type(function).__name__, function.stored(exact=exact)
    if parameters is None:
        raise UnsupportedError(
            f"The certificate cannot be saved: {where} is given by code ({name}), and a "
            "certificate file holds only data. State it with cvxpy's atoms instead."
        )
    if FUNCTIONS.get(function.stored_name) is not type(function) or "name" in parameters:
        raise UnsupportedError(
            f"The certificate cannot be saved: a file knows {where} by its class's name, {name}, "
            "so no later class may have that name, and no parameter may be called `name`."
        )

    def written(value: Any) -> Any:
        if isinstance(value, dict):
            return {key: written(item) for key, item in value.items()}
        if isinstance(value, list):
            return list(map(written, value))
        if isinstance(value, float):
            return repr(value)
        if isinstance(value, int | str):
            return value
        is_vector = isinstance(value, np.ndarray) and value.ndim == 1
        return pack(value) if is_vector else number_of(value)

    return {"name": function.stored_name, **written(parameters)}


def read_function(
    node: Node, d: int, matrix_at: Callable[[Node], Matrix], *, exact: bool
) -> Function:
    """The name only picks among the classes that are defined already: nothing is imported."""
    name = node["name"].of(str)
    if name.startswith(USER) and name not in FUNCTIONS:
        raise InputError(
            f"The certificate uses the function {name.removeprefix(USER)!r}, which is not "
            "kktlab's own and is not defined here. Import the module that defines it, then "
            "call kktlab.recheck; on the command line, add --load FILE.py."
        )
    function = FUNCTIONS[node["name"].word(FUNCTIONS)].restored(node, d, matrix_at, exact=exact)
    node.require(function.is_valid(d), f"is no valid {name} of {d} arguments")
    return function
