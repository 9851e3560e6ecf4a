"""Seeded random problems in matrix and in index notation, for the duals that `derive` gives.

Each derived dual is maximised from its printed formulas alone, and must not pass the optimum that
a conic solver finds for the primal.
"""

from dataclasses import dataclass

import numpy as np
import sympy as sp
from scipy.optimize import minimize
from sympy import Abs, HadamardProduct, IndexedBase, MatrixSymbol, Max, OneMatrix, Sum, exp, log

import kktlab
from kktlab.symbolic.explicit import compared, explicit
from kktlab.symbolic.notation import Definite, atoms_of

n, d = sp.symbols("n d", integer=True, positive=True)
i, j = sp.symbols("i j", integer=True)
b, u = sp.symbols("b u", real=True)
C = sp.Symbol("C", positive=True)
ROWS, COLUMNS = 3, 2
FEASIBLE = 1e-7
FUNCTIONS = [u**2, u**2, (u - 1) ** 2 / 2, Abs(u), Max(u, 0), exp(u), log(1 + exp(u))]


class Matrices:
    X, y, t = MatrixSymbol("X", n, d), MatrixSymbol("y", n, 1), MatrixSymbol("t", n, 1)
    w, c, s = MatrixSymbol("w", d, 1), MatrixSymbol("c", d, 1), MatrixSymbol("s", n, 1)
    one, fit, variables = OneMatrix(n, 1), X * w, (w, s)

    @staticmethod
    def weighted(vector):
        return HadamardProduct(Matrices.y, vector)

    @staticmethod
    def total(function, vector, is_long):
        if function == u**2:
            return sp.Trace(vector.T * vector)
        return sp.Trace(OneMatrix(1, vector.rows) * vector.applyfunc(sp.Lambda(u, function)))

    @staticmethod
    def dot(left, right, is_long):
        return sp.Trace(left.T * right)


class Indices:
    y, t, s = (IndexedBase(name)[i] for name in "yts")
    w, c = (IndexedBase(name)[j] for name in "wc")
    one, fit, variables = 1, Sum(IndexedBase("X")[i, j] * w, (j, 1, d)), (w.base, s.base)

    @staticmethod
    def weighted(vector):
        return Indices.y * vector

    @staticmethod
    def total(function, vector, is_long):
        return Sum(function.subs(u, vector), (i, 1, n) if is_long else (j, 1, d))

    @staticmethod
    def dot(left, right, is_long):
        return Indices.total(u, left * right, is_long)


@dataclass(frozen=True)
class Outcome:
    status: str  # "no closed form", "withheld", "not solved", "weak" or "strong"
    fault: str = ""


def draw(seed):
    """A derivation, and data for it. The point w = 0, b = 0, s = t is feasible."""
    rng, N = np.random.default_rng(seed), (Matrices, Indices)[seed % 2]

    def pick(*options):
        return options[rng.integers(len(options))]

    def prediction():
        plain = N.fit + pick(0, 1, -2) * b * N.one
        return pick(plain, N.weighted(plain), -N.weighted(plain))

    terms = [N.total(pick(u**2, u**2, *FUNCTIONS[:4]), pick(N.w, N.w - N.c), False) / pick(1, 2)]
    terms += [C * N.total(pick(*FUNCTIONS), pick(N.s, N.s, N.weighted(N.s)), True)]
    terms += [pick(0, 0, N.dot(N.c, N.w, False), b**2, N.dot(N.t, N.s, True) / 9)]
    terms += [pick(0, 0, N.total(pick(*FUNCTIONS), prediction() - N.t, True))]
    g = [prediction() + N.t - N.s - pick(0, 1) * N.one for _ in range(rng.integers(3))]
    g += pick([], [], [N.total(u**2, N.w, False) - C], [N.dot(N.c, N.w, False) + b - 1])
    h = pick([], [], [prediction() + N.t - N.s], [N.dot(N.y, N.s - N.t, True)])
    sense = pick(1, 1, -1)
    problem = kktlab.Problem(sense * sp.Add(*terms), g, h, maximize=sense < 0)
    has_intercept = sp.Tuple(*terms, *g, *h).has(b)
    derivation = kktlab.derive(problem, variables=[*N.variables, *[b] * has_intercept])
    data = {
        "X": rng.normal(size=(ROWS, COLUMNS)),
        "y": rng.uniform(0.5, 2, ROWS) * [1, -1, 1],
        "t": rng.normal(size=ROWS),
        "c": rng.normal(size=COLUMNS),
        "C": rng.uniform(0.5, 2),
        "n": ROWS,
        "d": COLUMNS,
    }
    return derivation, {p: data[p.name] for p in derivation.parameters}, sense


def trial(seed):
    general, data, sense = draw(seed)
    if general.dual_problem.objective is None:
        return Outcome("withheld" if "withheld" in str(general) else "no closed form")
    derivation = general.subs(data)
    if derivation.dual_problem.objective is None:
        return Outcome("withheld")
    dual = greatest_dual_value(derivation, sense)
    if not np.isfinite(dual):
        return Outcome("not solved")
    primal = kktlab.solve(derivation.problem)
    optimum = -np.inf if primal.status == "unbounded" else sense * primal.value
    if dual > optimum + 1e-4 * (1 + abs(dual)):
        return Outcome("weak", f"the dual reaches {dual}, and the optimum is {optimum}")
    return Outcome("strong" if optimum - dual < 1e-3 * (1 + abs(dual)) else "weak")


def greatest_dual_value(derivation, sense):
    """The best value at a feasible point that SLSQP meets, on the formulas as they are printed."""
    dual, program = derivation.dual_problem, derivation._dualised.program
    objective, rows = sense * explicit(dual.objective, program), {"eq": [], "ineq": []}
    for found in dual.constraints:
        if isinstance(found, Definite):
            matrix = explicit(found.args[0], program)
            rows["ineq"] += [matrix[0, 0], matrix.det()]
            continue
        sign = -1 if "<" in found.rel_op else 1
        kind = "eq" if found.rel_op == "==" else "ineq"
        margin = 2 * FEASIBLE * ("=" not in found.rel_op)
        rows[kind] += [sign * (left - right) - margin for left, right in compared(found, program)]
    unknowns = {m: sp.Dummy() for m in atoms_of(sp.Tuple(objective, *rows["eq"], *rows["ineq"]))}
    value, equations, inequalities = (
        sp.lambdify([list(unknowns.values())], each.xreplace(unknowns))
        for each in (objective, sp.Tuple(*rows["eq"]), sp.Tuple(*rows["ineq"]))
    )
    constraints = [{"type": "eq", "fun": equations}, {"type": "ineq", "fun": inequalities}]
    points = [np.full(len(unknowns), 0.1)]
    with np.errstate(all="ignore"):
        if unknowns:
            minimize(
                lambda m: np.nan_to_num(-value(m), nan=1e6),
                points[0],
                method="SLSQP",
                constraints=constraints,
                callback=points.append,
            )
        values = [
            value(m)
            for m in points
            if (np.r_[np.abs(equations(m)), np.negative(inequalities(m))] <= FEASIBLE).all()
        ]
    return np.nanmax([-np.inf, *values])
