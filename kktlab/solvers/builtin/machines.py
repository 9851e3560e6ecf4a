"""Solving a support vector machine to the last digits, on features or on a kernel."""

from __future__ import annotations

import math
import time

import numpy as np
from scipy import sparse

from kktlab.errors import SolverError
from kktlab.functions import Quadratic, is_semidefinite
from kktlab.model.affine.kernels import KernelMatrix, squared_lengths
from kktlab.model.numbers import Array, Matrix, dense
from kktlab.solvers.builtin.hinges import GAP, Features, Gram, Hinges, Machine, interior_point
from kktlab.solvers.waiting import wait_for

MAX_ORDER = 5000  # of a dense system, which takes 200 MB and a second to factorise
MANY_FEATURES = 1000  # beyond which a method without factorisations wins, where there is one
SOLVED_WHOLE = 400  # samples up to which a kernel machine needs no first guess
NEAREST = 100  # samples near the margin that join the working set though they meet the conditions
MAX_ROUNDS = 50
LIBSVM_TOLERANCE = 3e-3  # as a share of the targets' spread: enough to find most support vectors
LIBSVM_STEPS = 200  # for each sample; with a large C it can otherwise run for hours


def half_norm(K: KernelMatrix | Array) -> Quadratic:
    """`|w|^2 / 2 = beta' K beta / 2`. It is convex by a theorem, by a test, or not known to be."""
    return Quadratic(K, is_semidefinite(K) if isinstance(K, np.ndarray) else K.semidefinite)


def solve_linear(
    X: Matrix, hinges: Hinges, *, intercept: bool = True, deadline: float = math.inf
) -> Machine:
    if X.shape[1] > MANY_FEATURES and not intercept:
        return _by_quasi_newton(X, hinges, deadline)
    if intercept and (constant := _constant_fit(hinges, X.shape[1])):
        return constant
    offset = float(np.mean(hinges.intercepts(np.zeros(X.shape[0])))) if intercept else 0.0
    weighted = np.flatnonzero(hinges.cap[0])
    model = Features(X if len(weighted) == X.shape[0] else X[weighted], intercept)
    found = interior_point(model, hinges.shifted(offset).among(weighted), deadline)
    multipliers = np.zeros(hinges.cap.shape)
    multipliers[:, weighted] = found.multipliers
    multipliers = _snapped(hinges, multipliers)
    return Machine(
        found.weights, found.b + offset, hinges.balanced(multipliers) if intercept else multipliers
    )


def solve_kernel(
    K: KernelMatrix | Array, hinges: Hinges, beta: Array, deadline: float = math.inf
) -> Machine:
    """Improves on `beta`, by solving exactly for the samples near the margin, with the rest fixed.

    libsvm keeps the kernel in single precision, so it stalls near 1e-6; this goes on from there.
    """
    if constant := _constant_fit(hinges, len(beta)):
        return constant
    beta = hinges.coefficients(hinges.balanced(_snapped(hinges, hinges.multipliers(beta))))
    fitted, working = K @ beta, np.zeros(0, dtype=np.intp)
    b = float(np.mean(hinges.intercepts(fitted)))
    for _ in range(MAX_ROUNDS):
        multipliers, excess = hinges.multipliers(beta), hinges.excess(fitted + b)
        gaps = (hinges.cap * np.maximum(excess, 0) - multipliers * excess).sum(axis=0)
        gaps[working] = 0  # what is left there is rounding
        if gaps.sum() <= GAP * (beta @ fitted / 2 + hinges.loss(fitted + b)):
            break
        working = _working_set(hinges, multipliers, excess, gaps)
        block = K[np.ix_(working, working)] if isinstance(K, np.ndarray) else K.among(working)
        held = fitted[working] - block @ beta[working] + b
        part = hinges.among(working).shifted(held)
        found = interior_point(Gram(block, float(beta[working].sum() - beta.sum())), part, deadline)
        if time.monotonic() > deadline:
            break
        change = np.zeros(len(beta))
        solved = part.coefficients(_snapped(part, part.multipliers(found.weights)))
        change[working], beta[working] = solved - beta[working], solved
        fitted, b = fitted + K @ change, b + found.b
    multipliers = hinges.balanced(hinges.multipliers(beta))
    return Machine(hinges.coefficients(multipliers), b, multipliers)


def libsvm_regression(
    K: KernelMatrix | Array, y: Array, C: float, epsilon: float, deadline: float
) -> Array:
    """Rough coefficients of an SVR."""
    from sklearn.svm import SVR

    unit = float(y.std()) or 1.0  # libsvm's tolerance is absolute
    model = SVR(C=C / unit, epsilon=epsilon / unit, tol=LIBSVM_TOLERANCE)
    model.set_params(max_iter=LIBSVM_STEPS * len(y), kernel="precomputed")
    # `fit` would otherwise draw from NumPy's global generator, and warn of stopping early. A
    # warning filter is shared by all threads, so none is set.
    model.random_state, model._warn_from_fit_status = 0, lambda: None
    X = K
    if isinstance(K, KernelMatrix):
        model.set_params(kernel=K.kind, gamma=K.gamma, degree=K.degree, coef0=K.coef0)
        X = K.X
        if sparse.issparse(X):  # libsvm takes sorted 32-bit indices only
            X = sparse.csr_matrix(X, copy=True)
            X.indices, X.indptr = sparse.safely_cast_index_arrays(X)
        elif K.kind == "rbf":
            X = X - K.X.mean(axis=0)
    try:
        wait_for(lambda: model.fit(X, (y - y.mean()) / unit), deadline - time.monotonic(), "libsvm")
    except ValueError as error:
        raise SolverError(f"libsvm failed: {error}") from None
    return coefficients_of(model.dual_coef_, model.support_, len(y)) * unit


def coefficients_of(dual_coef: Matrix, support: Array, count: int) -> Array:
    """libsvm's coefficients, with a zero for each sample that is not a support vector."""
    beta = np.zeros(count)
    beta[support] = dense(dual_coef)[0]
    return beta


def _by_quasi_newton(X: Matrix, hinges: Hinges, deadline: float) -> Machine:
    """Without an intercept the dual has only bounds, which L-BFGS-B keeps."""
    from scipy.optimize import Bounds, minimize
    from scipy.sparse.linalg import lsmr

    sums = squared_lengths(X)
    units = 1 / np.sqrt(np.where(sums > 0, sums, 1))  # in which the Hessian has a unit diagonal
    gains = hinges.excess(0.0)

    def negated_dual(scaled: Array) -> tuple[float, Array]:
        multipliers = scaled.reshape(gains.shape) * units
        w = X.T @ hinges.coefficients(multipliers)
        return w @ w / 2 - np.vdot(gains, multipliers), -(hinges.excess(X @ w) * units).ravel()

    def stop_in_time(scaled: Array) -> None:
        if time.monotonic() > deadline:
            raise StopIteration

    found = minimize(
        negated_dual,
        np.zeros(gains.size),
        jac=True,
        method="L-BFGS-B",
        bounds=Bounds(0, (hinges.cap / units).ravel()),
        callback=stop_in_time,
        options={"ftol": 0, "gtol": 0, "maxcor": 5},
    )
    multipliers = found.x.reshape(gains.shape) * units
    # An error in the multipliers costs the dual its square, but `w` far more, unless the samples
    # that belong on the margin are put there.
    w = X.T @ hinges.coefficients(multipliers)
    sides, edge = np.nonzero(
        (found.x > 0).reshape(gains.shape) & (multipliers < hinges.cap * (1 - GAP))
    )
    if len(edge):
        misses = (hinges.sign * hinges.excess(X @ w))[sides, edge]
        moved = w + lsmr(X[edge], misses, maxiter=10 * found.nit + 100)[0]
        w = min(w, moved, key=lambda each: each @ each / 2 + hinges.loss(X @ each))
    return Machine(w, 0.0, multipliers)


def _constant_fit(hinges: Hinges, size: int) -> Machine | None:
    """The solution, if a constant has no loss. Its value is zero, so no relative gap closes."""
    floors, ceilings = (hinges.excess(0.0)[(hinges.sign == s) & (hinges.cap > 0)] for s in (1, -1))
    if not (len(floors) and len(ceilings)) or floors.max() > -ceilings.max():
        return None
    b = float(floors.max() - ceilings.max()) / 2
    return Machine(np.zeros(size), b, np.zeros(hinges.cap.shape))


def _working_set(hinges: Hinges, multipliers: Array, excess: Array, gaps: Array) -> Array:
    """The samples that are between their limits or break a condition, and the nearest others."""
    is_free = ((multipliers > 0) & (multipliers < hinges.cap)).any(axis=0)
    is_weighted = hinges.cap[0] > 0
    needed = int((is_free | (gaps > 0)).sum())
    rank = np.where(gaps > 0, -gaps, np.abs(excess).min(axis=0))
    if is_free.sum() > MAX_ORDER:  # too many to solve for together, so the worst take turns
        count = MAX_ORDER // 3
    else:
        rank, count = np.where(is_free, -np.inf, rank), needed + needed // 4 + NEAREST
    count = min(max(count, SOLVED_WHOLE), MAX_ORDER + NEAREST, int(is_weighted.sum()))
    return np.sort(np.argsort(np.where(is_weighted, rank, np.inf))[:count])


def _snapped(hinges: Hinges, multipliers: Array) -> Array:
    """At their limits, where only the barrier kept them away."""
    near = 100 * GAP * multipliers.max(initial=0)
    multipliers = np.where(multipliers > hinges.cap - near, hinges.cap, multipliers)
    return np.where(multipliers < near, 0, multipliers)
