"""Claims about the realistic models: a solver's answer at its defaults, as it is or spoiled."""

from dataclasses import replace
from functools import partial

import cvxpy as cp
import numpy as np

from . import frontends
from .claims import Claim, shortest_step, wanted_loss
from .judge import DATA_MOVE, Case, Optimum
from .models import MODELS
from .programs import LINEAR
from .rational import minimise, rational, real
from .truth import exact, pick, rounded

SOLVERS = ("CLARABEL", "HIGHS")
PATIENCE = {"HIGHS": {"qp_iteration_limit": 10_000}}  # its method for QPs can cycle for ever


def solved_exactly(p, P, c):
    """The minimiser of `x'Px/2 + c'x` over the program's constraints, and its multipliers."""
    has_ub, eye = np.isfinite(p.ub), np.eye(p.n)
    A = rational(np.vstack([p.A_ub, p.A_eq, -p.A_eq, eye[has_ub]]))
    if not (
        found := minimise(P, c, A, rational(np.r_[p.b_ub, p.b_eq, -p.b_eq, p.ub[has_ub]]), p.lb)
    ):
        return None
    x, y = found
    below, up, down, capped = np.split(y, np.cumsum([len(p.b_ub), len(p.b_eq), len(p.b_eq)]))
    dual = {"A_ub": below, "A_eq": up - down, "lb": P @ x + c + y @ A, "curved": []}
    return x, {k: rounded(v) for k, v in dual.items()} | {"ub": rounded(capped) @ eye[has_ub]}


def _answer(p, problem, solver):
    try:
        problem.solve(solver, **PATIENCE.get(solver, {}))
    except (cp.SolverError, ValueError):  # cvxpy raises the second for a status it does not know
        return None
    if problem.status in ("infeasible", "unbounded"):
        return Claim("answer", status=problem.status)
    if (x := problem.variables()[0].value) is None:
        return None
    limits = zip(LINEAR, (b for _, b in p.linear()), strict=True)
    dual = {"curved": np.zeros(0)}
    found = {constraint.label: constraint.dual_value for constraint in problem.constraints}
    for name, b in limits:
        dual[name] = np.zeros(len(b))
        dual[name][np.isfinite(b)] = found.get(name, 0)
    return Claim("answer", x, dual)


def _broken(rng, p, claim, optimum):
    """One variable is moved, by anything from a solver's error to a whole unit."""
    move = pick(rng, np.eye(p.n)) * pick(rng, [-1, 1]) * 10.0 ** rng.uniform(-8, 1)
    return Claim("a variable moved", claim.x + move, pick(rng, [None, claim.dual]))


def _worse(rng, p, claim, optimum):
    """Part of the way to the feasible point that is nearest a random one."""
    target = claim.x + rng.integers(-99, 100, p.n)
    other, _ = solved_exactly(p, rational(np.eye(p.n)), -rational(np.round(target)))
    step, wanted = rounded(other) - claim.x, wanted_loss(rng, optimum)
    length = shortest_step(lambda t: p.f(exact(claim.x + t * step)) - optimum.high, wanted)
    return Claim("worse", claim.x + length * step, pick(rng, [None, claim.dual]))


def _repriced(rng, p, claim, optimum):
    places = [(name, i) for name in LINEAR for i in np.flatnonzero(abs(claim.dual[name]) > 1e-6)]
    if not places:
        return None
    name, i = pick(rng, places)
    prices = claim.dual[name].copy()
    prices[i] *= pick(rng, [0, 0.5, 0.99, 1.01, 2, -1])
    return replace(claim, kind="a price changed", dual=claim.dual | {name: prices})


def realistic(rng):
    """A case, or None if the model that was drawn has no minimiser or the solver gives up."""
    model, solver = pick(rng, MODELS), pick(rng, SOLVERS)
    p = model(rng)
    P, c, constant = p.quadratic()
    if (found := solved_exactly(p, P, c)) is None:
        return None
    x, dual = found
    best, value = rounded(x), real(x @ P @ x / 2 + c @ x + constant)
    terms = float(p.f.terms(best))
    drift = DATA_MOVE * (terms + abs(p.f.const) + p.priced_terms(best, dual))
    optimum = Optimum(value, value, p.f.const, terms, drift)

    stated = frontends.in_cvxpy(rng, p)
    claim, spoil = _answer(p, stated.problem, solver), pick(rng, [_broken, _worse, _repriced])
    if claim and claim.x is not None and rng.random() < 0.5:
        claim = spoil(rng, p, claim, optimum)
    if claim is None:
        return None
    if not p.pieces and not p.f.const and rng.random() < 0.7:
        stated = frontends.matrices(rng, p)
    family = f"model: {model.__name__.replace('_', ' ')}"
    case = Case(family, (claim.kind, solver), partial(stated.verify, claim), optimum)
    case = replace(
        case,
        status=claim.status,
        sense=stated.sense,
        solver=solver if claim.kind == "answer" else None,
    )
    if claim.x is None:
        return case
    objective, rows = p.at(claim.x)
    case = replace(case, objective=objective, rows=rows)
    if claim.dual is None:
        return case
    return replace(
        case, multipliers=p.multiplier_standing(claim.dual, claim.x, dual, best, P @ x + c)
    )
