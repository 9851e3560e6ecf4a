"""Samples, targets and parameters, checked, and the pieces of a form that models share."""

from __future__ import annotations

import math
import time
from collections.abc import Mapping
from numbers import Real
from typing import Any

import numpy as np

from kktlab.errors import InputError
from kktlab.frontends.matrices import real_matrix
from kktlab.model import Affine, Form, Solution
from kktlab.model.numbers import EPS, Array, Matrix, real_array


def samples(X: Any, columns: int | None = None) -> Matrix:
    """One row for each sample, uncopied where it already is float64."""
    if hasattr(X, "columns"):
        try:
            return samples(np.asarray(X), columns)
        except InputError:
            for name in X.columns:  # names the column at fault, if one is
                real_array(X[name], f"In the column {name!r}, X")
            raise
    matrix = real_matrix(X, "X", columns)
    if 0 in matrix.shape:
        raise InputError(f"X has shape {matrix.shape}, but needs a sample and a feature.")
    return matrix


def feature_names(X: Any) -> list[str] | None:
    """A table's column names, where they are names and tell the columns apart."""
    names = list(getattr(X, "columns", ()))
    is_usable = all(isinstance(name, str) for name in names) and len(set(names)) == len(names)
    return names if names and is_usable else None


def per_sample(values: Any, name: str, count: int) -> Array:
    vector = real_array(values, name)
    if vector.shape not in ((count,), (count, 1)):
        raise InputError(
            f"{name} has shape {vector.shape}, but needs one number for each of {count} samples."
        )
    return vector.ravel()


def sample_weights(values: Any, name: str, count: int) -> Array:
    weights = per_sample(values, name, count)
    if weights.min() < 0 or not weights.any():
        raise InputError(f"{name} must be at least 0 everywhere, and above 0 somewhere.")
    return weights


def parameter(value: Any, name: str, *, least: float = 0.0, strict: bool = False) -> float:
    """A finite number that is at least `least`, or above it if `strict`."""
    if isinstance(value, Real) and not isinstance(value, bool):
        number = float(value)
        if math.isfinite(number) and (number > least if strict else number >= least):
            return number
    limit = f" {'above' if strict else 'of at least'} {least:g}" if least > -math.inf else ""
    raise InputError(f"{name} must be a finite number{limit}, but is {value!r}.")


def switch(value: Any, name: str) -> bool:
    if not isinstance(value, (bool, np.bool_)) and value not in (0, 1):
        raise InputError(f"{name} must be True or False, but is {value!r}.")
    return bool(value)


def symmetric_kernel(K: Matrix) -> Array:
    """A precomputed kernel matrix, without the asymmetry that rounding gave it."""
    if not isinstance(K, np.ndarray) or K.shape[0] != K.shape[1]:
        raise InputError(
            f"A precomputed kernel must be a dense square matrix, but X is {type(K).__name__} "
            f"with shape {K.shape}."
        )
    if np.array_equal(K, K.T):
        return K
    if np.abs(K - K.T).max() > EPS**0.25 * np.abs(K).max():  # well above float32's rounding
        raise InputError("The precomputed kernel is not symmetric. Pass k(x_i, x_j) for all i, j.")
    return np.asarray((K + K.T) / 2)


def predictions(X: Matrix, w: Affine, b: Affine | None) -> Affine:
    """`X w + b`."""
    fitted = w.premultiply(X)
    return fitted if b is None else fitted + repeated(b, X.shape[0])


def repeated(scalar: Affine, count: int) -> Affine:
    return scalar.take(np.zeros(count, dtype=np.intp))


def slopes_by_name(form: Form, slopes: Mapping[str, Array]) -> tuple[Array, ...]:
    """In the order of the form's terms, each of which may hold several named functions."""
    return tuple(
        np.concatenate([slopes[name].ravel() for name in term.names]).reshape(term.shape)
        for term in form.terms
    )


def value_of(solution: Solution | Mapping[Any, Any], name: str, size: int) -> Array:
    """A variable's `size` entries, from a solution or a dict of values."""
    values = solution.primal if isinstance(solution, Solution) else solution
    if name not in values:
        raise InputError(f"The solution has no value for the variable {name}.")
    vector = real_array(values[name], f"The value of {name}").ravel()
    if len(vector) != size:
        raise InputError(f"{name} has {len(vector)} entries, but the problem needs {size}.")
    return vector


def same_columns(X: Any, names: list[str] | None) -> None:
    """Refuses a table whose columns are not the ones that a model was made with."""
    given = feature_names(X)
    if names and given and given != names:
        differing = [name for name in (*names, *given) if (name in names) != (name in given)]
        fault = f"they differ in {differing[0]!r}" if differing else "their order differs"
        raise InputError(f"X does not have the columns that the model was fitted on: {fault}.")


def deadline_from(time_limit: float | None = None, **options: Any) -> float:
    """When an instance's own solver must stop. It has no other option."""
    for name in options:
        raise InputError(
            f"This problem's own solver has no option {name}. To pass options, name a solver, as "
            'in kktlab.solve(problem, "CLARABEL", ...).'
        )
    return math.inf if time_limit is None else time.monotonic() + time_limit
