"""Roughly what a piece of work on a form costs, known before it is started."""

from __future__ import annotations

import math
from collections.abc import Iterator
from contextlib import suppress
from pathlib import Path
from typing import NamedTuple

import numpy as np
from scipy import sparse

from kktlab.functions import LambdaMax
from kktlab.functions.spectral import Spectral
from kktlab.model import Form, Term
from kktlab.model.numbers import Array, Matrix

SURELY_FITS = 200e6  # bytes; asking the system takes longer than checking a small problem
ITERATIONS = 30  # of an interior-point method, each with a factorisation
FIRST_ORDER_ITERATIONS = 500
DENSE, SPARSE = 2e-11, 2e-10  # seconds: for `n^3` in a dense LU, and for `width^2` in an envelope
EIGENVALUES = 4e-10  # seconds for `n^3`
MAX_SCHUR = 4000  # unknowns of kktlab's own method for semidefinite programs
ELIMINATIONS = 5  # estimates of a sparse factorisation, each after three more rounds
SMALL_CONE = 30  # up to this order a semidefinite cone's sparsity is not worth finding


class Cost(NamedTuple):
    seconds: float
    memory: float  # bytes
    factorisations: float = 0.0  # of the sparse KKT system, whose fill is not in `seconds`

    def times(self, count: float) -> Cost:
        """The same work, one piece after another."""
        return Cost(count * self.seconds, self.memory, count * self.factorisations)


def coefficients(form: Form) -> int:
    return sum([each.stored for each in form.maps])


def _by_storage(form: Form) -> tuple[int, int, float]:
    """The coefficients that are listed one by one, the rest, and the bytes to work on them all.
    Dense blocks go through BLAS, and a kernel is never held."""
    blocks = [piece.matrix for each in form.maps for piece in each.pieces if not piece.count]
    whole = [matrix for matrix in blocks if not sparse.issparse(matrix)]
    unlisted = sum(math.prod(matrix.shape) for matrix in whole)
    held = sum(matrix.size for matrix in whole if isinstance(matrix, np.ndarray))
    listed = coefficients(form) - unlisted
    return listed, unlisted, 100.0 * listed + 8.0 * held


def _spectral(form: Form) -> Iterator[tuple[Term, int, int]]:
    """Each term that is a function of matrices, with their number and their order."""
    for term in form.terms:
        if isinstance(term.function, Spectral):
            yield term, len(term.out), math.isqrt(term.shape[1])


def iteration(form: Form) -> Cost:
    """Of a first-order method: two products with the data, and any eigendecompositions."""
    listed, unlisted, memory = _by_storage(form)
    cubes = sum(number * order**3 for _, number, order in _spectral(form))
    return Cost(5e-5 + 4e-9 * listed + 1e-9 * unlisted + EIGENVALUES * cubes, memory)


def factorisation(form: Form) -> Cost:
    """Of a KKT system. A function of a matrix puts a dense block over its variables in it."""
    listed, unlisted, memory = _by_storage(form)
    seconds = 3e-4 + 3e-7 * listed + 2e-8 * unlisted
    for term, number, order in _spectral(form):
        used = len(term.argument.used)
        seconds += used * number * order**3 * EIGENVALUES + 2e-7 * used**2 + DENSE * used**3
        memory += 120.0 * used**2
    return Cost(seconds, memory, 1)


def conic_solve(form: Form) -> Cost:
    """By Clarabel; or by kktlab's own method, for a semidefinite program in few variables."""
    count = coefficients(form)
    seconds, memory = 3e-4 + 3e-7 * count, 100.0 * count
    for term, number, order in _spectral(form):
        if isinstance(term.function, LambdaMax):
            is_used = (term.argument.terms(np.ones(form.width)) > 0).reshape(number, -1)
            block = semidefinite_cone(is_used.any(axis=0).reshape(order, order))
        else:  # its epigraph has two such cones, or one of up to twice the order
            block = semidefinite_cone(np.ones((order, order), dtype=bool)).times(2)
        seconds, memory = seconds + number * block.seconds, memory + number * block.memory
    is_linear = all(isinstance(term.function, LambdaMax) for term in form.terms)
    is_linear = is_linear and not form.cost[form.computed].any()
    if form.terms and is_linear and form.width <= MAX_SCHUR:
        cubes = sum(number * order**3 for _, number, order in _spectral(form))
        own = 3e-4 + 3e-7 * count + DENSE * (form.width**3 + (form.width + 1000) * cubes)
        seconds, memory = min((seconds, memory), (own, 100.0 * count + 40.0 * form.width**2))
    return Cost(ITERATIONS * seconds, memory, ITERATIONS)


def semidefinite_cone(pattern: Array) -> Cost:
    """For one iteration. Chordal decomposition leaves a cone for each clique, and one of order `n`
    puts a dense block of order `n^2 / 2` in the system. The cliques come from minimum degree."""
    linked, orders, last = pattern | pattern.T | np.eye(len(pattern), dtype=bool), [], 0
    degrees = linked.sum(axis=1)
    while len(pattern) > SMALL_CONE and (left := np.count_nonzero(degrees)) > SMALL_CONE:
        node = int(np.where(degrees, degrees, len(pattern) + 1).argmin())
        if degrees[node] == left:
            break
        clique = np.flatnonzero(linked[node])
        orders += [len(clique)] * (len(clique) != last - 1)  # else it is within the last one
        linked[np.ix_(clique, clique)] = True
        linked[node] = linked[:, node] = False
        degrees[clique], last = linked[clique].sum(axis=1), len(clique)
    blocks = np.array([*orders, np.count_nonzero(degrees)]) ** 2 / 2
    split = Cost(DENSE * float((blocks**3).sum()), 80 * float((blocks**2).sum()))
    whole = len(pattern) ** 2 / 2  # cliques that overlap much are merged
    return min(split, Cost(DENSE * whole**3, 80 * whole**2), key=lambda cost: cost.memory)


def sparse_factorisation(K: Matrix) -> Cost:
    """For a matrix with a symmetric pattern. Rows of low degree are eliminated in rounds, as by
    minimum degree, and the factors of the rest lie within its envelope."""
    graph = sparse.csr_array((np.ones(K.nnz, dtype=bool), K.indices, K.indptr), K.shape)
    order, degrees = K.shape[0], np.diff(K.indptr)
    is_dense = degrees > 10 * degrees.mean()  # these go last, where they are few
    is_dense = is_dense if is_dense.sum() ** 2 < order else degrees > 10 * math.sqrt(order)
    graph = graph[~is_dense][:, ~is_dense] if is_dense.any() else graph
    eliminated, best = [np.zeros(is_dense.sum())], Cost(math.inf, math.inf)
    for _ in range(ELIMINATIONS):
        widths = np.concatenate([*eliminated, _envelope(graph)]) + float(is_dense.sum())
        best = min(best, Cost(SPARSE * float(widths @ widths), 24 * float(widths.sum())))
        if best.seconds < 1e-6 * K.nnz or graph.nnz > 4 * K.nnz:
            break
        for _ in range(3):
            degrees = np.diff(graph.indptr)
            keys = degrees + np.random.default_rng(0).random(len(degrees))
            is_gone = keys <= _least_neighbour(graph, keys)
            is_gone &= degrees <= 2 * graph.nnz / (len(keys) or 1)
            if (degrees[is_gone] ** 2.0).sum() > 20 * K.nnz:
                break
            eliminated.append(degrees[is_gone])
            links = graph[~is_gone][:, is_gone]
            graph = graph[~is_gone][:, ~is_gone] + links @ links.T
    return best


def _least_neighbour(graph: Matrix, values: Array) -> Array:
    least = np.minimum.reduceat(np.append(values[graph.indices], np.inf), graph.indptr[:-1])
    return np.where(np.diff(graph.indptr), least, np.inf)


def _envelope(graph: Matrix) -> Array:
    """How far each row reaches from the diagonal, in the order of reverse Cuthill-McKee."""
    from scipy.sparse.csgraph import reverse_cuthill_mckee

    if not graph.nnz:
        return np.zeros(graph.shape[0])
    place = np.empty(graph.shape[0])
    place[reverse_cuthill_mckee(graph, symmetric_mode=True)] = np.arange(len(place))
    return np.asarray((place - _least_neighbour(graph, place)).clip(0))


def fill(form: Form) -> float:
    """The seconds that fill adds to one factorisation of the KKT system."""
    height = sum(each.size for each in form.maps)
    few, many = sorted((height, form.width))
    as_dense = DENSE * 10 * few**2 * many
    if as_dense < factorisation(form).seconds or coefficients(form) > few * many / 10:
        return as_dense / 10
    A = sparse.vstack([each.matrix(np.arange(form.width)) for each in form.maps])
    return sparse_factorisation(sparse.block_array([[None, A.T], [A, None]], format="csr")).seconds


def fits_in_memory(needed: float) -> bool:
    return needed <= SURELY_FITS or needed <= available_memory()


def available_memory() -> float:
    """The least of what the machine, the process's own limit and its container leave."""
    import psutil

    process, left = psutil.Process(), [psutil.virtual_memory().available]
    with suppress(AttributeError):  # only some systems have these limits
        used = process.memory_info()
        for kind, taken in ((psutil.RLIMIT_AS, used.vms), (psutil.RLIMIT_DATA, used.data)):
            if (limit := process.rlimit(kind)[0]) != psutil.RLIM_INFINITY:
                left.append(limit - taken)
    with suppress(OSError, ValueError):
        left.append(int(Path("/sys/fs/cgroup/memory.max").read_text()) - process.memory_info().rss)
    return float(min(left))


def lacks_memory(needed: float) -> str:
    free = available_memory()
    return f"needs about {needed / 1e9:.2g} GB of memory, and {free / 1e9:.2g} GB is free"
