"""One program, stated through each of kktlab's frontends."""

from collections.abc import Callable
from dataclasses import dataclass

import cvxpy as cp
import numpy as np
import sympy as sp
from scipy import optimize, sparse

import kktlab

from .truth import pick


@dataclass(frozen=True)
class Stated:
    problem: object
    primal: Callable = lambda x: {"x": x}
    dual: Callable = lambda dual: {k: v for k, v in dual.items() if len(v)}
    sense: float = 1.0  # -1 if the negative of the objective is maximised
    curved: tuple | None = None  # those rows as they were written, if in other units

    def verify(self, claim, **options):
        solution = kktlab.Solution(
            {} if claim.x is None else self.primal(claim.x),
            {} if claim.dual is None else self.dual(claim.dual),
            claim.status,
            None if claim.value is None else self.sense * claim.value,
        )
        return kktlab.verify(self.problem, solution, **options)

    def solve(self, n):
        """The status and the point of kktlab's own answer."""
        found = kktlab.solve(self.problem, time_limit=10)
        return found.status, self.point(found.primal, n) if found.primal else None

    def point(self, primal, n):
        return np.hstack([primal[name] for name in self.primal(np.zeros(n))])


def matrices(rng, p):
    kind = pick(rng, [np.asarray, sparse.csr_array, sparse.csc_matrix])
    P = None if p.f.P is None else kind(p.f.P)
    arguments = P, p.f.c, kind(p.A_ub), p.b_ub, kind(p.A_eq), p.b_eq, p.lb, p.ub
    return Stated(kktlab.Problem.from_matrices(*arguments))


def in_cvxpy(rng, p):
    x, sense = cp.Variable(p.n, name="x"), pick(rng, [1.0, 1.0, -1.0])

    def written(g):
        total = g.c @ x + g.const
        total += sum(each.weight * each.atom.in_cvxpy(each.A @ x + each.b) for each in g.pieces)
        return total if g.P is None else total + cp.quad_form(x, g.P, assume_PSD=True) / 2

    low, high = np.flatnonzero(p.lb != -np.inf), np.flatnonzero(p.ub != np.inf)
    linear = {
        "A_ub": (len(p.b_ub), lambda: p.A_ub @ x <= p.b_ub),
        "A_eq": (len(p.b_eq), lambda: p.A_eq @ x == p.b_eq),
        "lb": (len(low), lambda: x[low] >= p.lb[low]),
        "ub": (len(high), lambda: x[high] <= p.ub[high]),
    }
    constraints = {name: make() for name, (count, make) in linear.items() if count}
    cones, curved = [], list(p.curved)
    for k, g in enumerate(p.curved):
        (piece,) = g.pieces
        if piece.atom.cone and rng.random() < 0.7:
            level = -(g.c @ x + g.const) / piece.weight
            # Dividing by a power of two is exact; the other weights stay on the atom.
            if np.frexp(piece.weight)[0] == 0.5:
                cones.append(piece.atom.cone(piece.A @ x + piece.b, level))
                curved[k] = g.composed(np.eye(p.n), 1 / piece.weight)
                continue
        constraints[f"curved{k}"] = written(g) <= 0
    objective = cp.Minimize(written(p.f)) if sense > 0 else cp.Maximize(-written(p.f))
    labelled = [constraint.set_label(name) for name, constraint in constraints.items()]

    def dual(given):
        named = given | {"lb": given["lb"][low], "ub": given["ub"][high]}
        named |= {f"curved{k}": value for k, value in enumerate(given["curved"])}
        return {name: named[name] for name in constraints}

    return Stated(
        cp.Problem(objective, labelled + cones), dual=dual, sense=sense, curved=tuple(curved)
    )


def in_sympy(rng, p):
    x, sense = np.array(sp.symbols(f"x:{p.n}")), pick(rng, [1.0, 1.0, -1.0])
    # sympy multiplies out as it builds, which in Floats would round the data.
    number = np.frompyfunc(lambda v: sp.Rational(v) if np.isfinite(v) else sp.Float(v), 1, 1)

    def written(g):
        total = number(g.c) @ x + number(g.const)
        for each in g.pieces:
            total += number(each.weight) * each.atom.formula(
                sp, number(each.A) @ x + number(each.b)
            )
        return total if g.P is None else total + x @ number(g.P) @ x / 2

    g = {f"A_ub{k}": row for k, row in enumerate(number(p.A_ub) @ x - number(p.b_ub))}
    g |= {f"lb{k}": number(p.lb[k]) - x[k] for k in np.flatnonzero(p.lb != -np.inf)}
    g |= {f"ub{k}": x[k] - number(p.ub[k]) for k in np.flatnonzero(p.ub != np.inf)}
    try:
        g |= {f"curved{k}": written(each) for k, each in enumerate(p.curved)}
        f = int(sense) * written(p.f)
    except ValueError:  # sympy itself refuses a NaN in `Max`
        return None
    h = {f"A_eq{k}": row for k, row in enumerate(number(p.A_eq) @ x - number(p.b_eq))}
    used = set().union(*(sp.sympify(e).free_symbols for e in (f, *g.values(), *h.values())))
    if len(used) < p.n:
        return None

    def dual(given):
        named = {f"{name}{k}": v for name, values in given.items() for k, v in enumerate(values)}
        return {name: named[name] for name in (*g, *h)}

    problem = kktlab.Problem(f, g, h, maximize=sense < 0)
    return Stated(problem, lambda at: dict(zip(map(str, x), at, strict=True)), dual, sense)


@dataclass(frozen=True)
class Call:
    """The arguments of a call to scipy, and the way from a claim to the result of that call."""

    arguments: dict
    result: Callable
    sense = 1.0
    curved = None

    def verify(self, claim, **options):
        return kktlab.verify_scipy(self.result(claim), **self.arguments, **options)

    def point(self, primal, n):
        return primal["x"]


def linprog(rng, p):
    def result(claim):
        code = {"optimal": 0, "infeasible": 2, "unbounded": 3}[claim.status]
        found = optimize.OptimizeResult(x=claim.x, fun=claim.value, status=code, success=not code)
        fields = {"ineqlin": "A_ub", "eqlin": "A_eq", "lower": "lb", "upper": "ub"}
        for field, name in fields.items():
            marginals = claim.dual and claim.dual[name] * (1 if name == "lb" else -1)
            found[field] = optimize.OptimizeResult(marginals=marginals)
        return found

    arguments = {"c": p.f.c, "bounds": list(zip(p.lb, p.ub, strict=True))}
    arguments |= {"A_ub": p.A_ub, "b_ub": p.b_ub} if len(p.b_ub) else {}
    arguments |= {"A_eq": p.A_eq, "b_eq": p.b_eq} if len(p.b_eq) else {}
    return Call(arguments, result)


def callables(g):
    """The value, and the gradient by complex steps."""

    def value(x):
        total = g.c @ x + g.const + (0 if g.P is None else x @ g.P @ x / 2)
        for each in g.pieces:
            u = each.A @ x + each.b
            is_inside = (u.real[[*each.atom.positive]] >= 0).all()
            total += each.weight * each.atom.formula(np, u) if is_inside else np.nan
        return total

    return value, lambda x: np.array([value(x + 1e-80j * e).imag * 1e80 for e in np.eye(len(x))])


def minimize(rng, p):
    def result(claim):
        value = {} if claim.value is None else {"fun": claim.value}
        return optimize.OptimizeResult(x=claim.x, status=0, success=True, **value)

    rows = (p.A_ub, -np.inf, p.b_ub), (p.A_eq, p.b_eq, p.b_eq)
    constraints = [optimize.LinearConstraint(*each) for each in rows if len(each[0])]
    for fun, jac in map(callables, p.curved):
        constraints.append(optimize.NonlinearConstraint(fun, -np.inf, 0, jac))
    fun, jac = callables(p.f)
    arguments = {"fun": fun, "jac": jac, "x0": np.clip(0, p.lb, p.ub), "convex": True}
    bounds = list(zip(p.lb, p.ub, strict=True))
    return Call(arguments | {"bounds": bounds, "constraints": constraints}, result)
