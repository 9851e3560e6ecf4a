"""The smallest linear programs, in every frontend, against exact solves of the perturbed ones."""

import operator

import cvxpy as cp
import numpy as np
import pytest
import sympy
from library_models import INF, Spec, solved

import kktlab
from benchmarks.sensitivity import LP, cost_ends, rational, row_ends

RELATIONS = {1: operator.le, 0: operator.eq, -1: operator.ge}
LIBRARIES = ["pyomo:highs", "pulp:HiGHS", "linopy:highs", "gurobipy", "highspy", "ortools:GLOP"]


def tiny_lp(rng):
    """Up to three free variables, and up to four rows. Many are bounds, empty or the same."""
    n, m, sense = rng.integers(1, 4), rng.integers(0, 5), int(rng.choice([-1, 1]))
    A = rng.integers(-2, 3, (m, n)) * (rng.random((m, n)) < 0.7)
    if rng.random() < 0.4:
        A = np.eye(n, dtype=int)[rng.integers(n, size=m)]
    kinds = rng.choice([-1, 0, 1], m)
    slack = kinds * (rng.random(m) < 0.3)
    y = np.where(kinds, kinds, rng.choice([-1, 1], m)) * rng.integers(0, 3, m) * (slack == 0)
    b = A @ rng.integers(-1, 3, n) + slack
    return LP(rational(-sense * A.T @ y), A, rational(b), kinds, sense, None)


def limits(lp):
    b = lp.b.astype(float)
    return np.where(lp.kinds <= 0, b, -INF), np.where(lp.kinds >= 0, b, INF)


def as_matrices(lp):
    lower, upper = limits(lp)
    rows = {"A": lp.A, "lower": lower, "upper": upper} if len(lp.A) else {}
    return kktlab.Problem.from_matrices(q=lp.c.astype(float), **rows), {}


def as_expressions(lp, x):
    """sympy drops an empty row, as `True`, and with it a variable that is used nowhere."""
    is_sympy = isinstance(x[0], sympy.Symbol)
    relations = RELATIONS | {0: sympy.Eq} if is_sympy else RELATIONS
    g, h = {}, {}
    for i, (a, b, kind) in enumerate(zip(lp.A.tolist(), lp.b, lp.kinds, strict=True)):
        if any(a) or not is_sympy:
            (g if kind else h)[f"r{i}"] = relations[kind](sum(map(operator.mul, a, x)), int(b))
    objective = sum(int(c) * each for c, each in zip(lp.c, x, strict=True))
    return kktlab.Problem(objective, g, h, maximize=lp.sense < 0), {}


def in_library(lp, library):
    """The first row that holds a variable alone becomes its bounds."""
    bounds, rows, renamed = {f"x{j}": (-INF, INF) for j in range(len(lp.c))}, {}, {}
    for i, (lower, upper) in enumerate(np.transpose(limits(lp)).tolist()):
        terms = {f"x{j}": c for j, c in enumerate(lp.A[i].tolist()) if c} or {"x0": 0}
        name = next(iter(terms))
        if terms == {name: 1} and bounds[name] == (-INF, INF):
            bounds[name], renamed[f"bounds of {name}"] = (lower, upper), f"r{i}"
        else:
            rows[f"r{i}"] = lower, terms, upper
    objective = {f"x{j}": int(c) for j, c in enumerate(lp.c)}
    return solved(library, Spec(bounds, objective, rows, lp.sense < 0))[0].model, renamed


def written(frontend, lp):
    """The problem, and the rows that it knows by another name."""
    names = [f"x{j}" for j in range(len(lp.c))]
    if frontend == "sympy":
        return as_expressions(lp, sympy.symbols(names))
    if frontend == "cvxpy":
        return as_expressions(lp, [cp.Variable(name=name) for name in names])
    return as_matrices(lp) if frontend == "matrices" else in_library(lp, frontend)


def number_in(name):
    return int("".join(filter(str.isdigit, name)) or 0)


def wrong_ends(frontend, seed):
    lp = tiny_lp(np.random.default_rng(seed))
    if frontend == "matrices":  # which only minimises
        lp = LP(lp.sense * lp.c, lp.A, lp.b, lp.kinds, 1, None)
    if frontend in ("sympy", "pyomo:highs", "pulp:HiGHS", "linopy:highs") and not lp.c.any():
        return []  # these might see no variable at all
    problem, renamed = written(frontend, lp)
    found, ends = kktlab.sensitivity(problem), []
    assert len(found.variables) and not found.reasons
    for name, *row in found.constraints.rename(index=renamed).itertuples():
        if name.startswith("bounds of"):  # a free variable
            assert row == [0, 0, -INF, INF]
        else:
            ends += row_ends(lp, number_in(name), row[:2], row[2:])
    for name, value, _, *costs in found.variables.itertuples():
        ends += cost_ends(lp, number_in(name), value, costs)
    return [(seed, kind, end) for kind, end, is_right in ends if not is_right]


@pytest.mark.parametrize("frontend", ["matrices", "sympy", "cvxpy", *LIBRARIES])
def test_every_end_is_right(frontend):
    count = 3 if frontend == "linopy:highs" else 10
    seeds = np.random.default_rng(len(frontend)).integers(10**6, size=count)
    assert [end for seed in seeds for end in wrong_ends(frontend, seed)] == []
