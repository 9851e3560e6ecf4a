"""Changes to a planted program whose effect on the optimal value is known."""

from dataclasses import replace

import numpy as np

from .atoms import ATOMS
from .judge import DATA_MOVE, Optimum
from .planting import FRAGILE
from .programs import Convex, Piece, Program
from .truth import exact, mp, pick, power_of_two

SHARES = [1.0, 2.0**-3, 2.0**-10, 2.0**-17, 2.0**-24, 2.0**-31, 2.0**-37, 2.0**-45]


def _with_column(planted, column, value=0.0, low=-np.inf, high=np.inf):
    """A new last variable `t`, with `x + column * t` in place of `x` in all but the bounds."""
    p = planted.program
    T = np.column_stack([np.eye(p.n), column])
    program = Program(
        p.f.composed(T),
        p.A_ub @ T,
        p.b_ub,
        p.A_eq @ T,
        p.b_eq,
        np.r_[p.lb, low],
        np.r_[p.ub, high],
        tuple(g.composed(T) for g in p.curved),
    )
    dual = planted.dual | {name: np.r_[planted.dual[name], 0] for name in ("lb", "ub")}
    x, step = np.r_[planted.x, value], np.r_[planted.step, 0]
    return replace(planted, program=program, dual=dual, x=x, step=step)


def split_variable(rng, planted, **bounds):
    """The first variable split in two, so that there is a line of minimisers."""
    p, dual, first = planted.program, dict(planted.dual), np.eye(planted.program.n)[0]
    for name, sign in (("lb", -1), ("ub", 1)):
        if np.isfinite(limit := getattr(p, name)[0]):
            p = p.with_row(sign * first, sign * limit)
            dual["A_ub"] = np.r_[dual["A_ub"], dual[name][0]]
        p = replace(p, **{name: np.where(first, sign * np.inf, getattr(p, name))})
        dual[name] = dual[name] * (1 - first)
    wider = _with_column(replace(planted, program=p, dual=dual), first, **bounds)
    return wider.marked("line of minimisers", ray=np.r_[-first, 1])


def unbounded(rng, planted):
    """A line of minimisers, plus a cost that falls along it."""
    planted, share = split_variable(rng, planted, low=pick(rng, [0, -np.inf])), pick(rng, SHARES)
    p, f = planted.program, planted.program.f
    slope, last = share * power_of_two(abs(f.c[-1]) or 1), np.eye(p.n)[-1]
    c = f.c - slope * last
    # The terms of the Lagrangian's slope along the line, whose rounding could cancel that cost.
    terms = f.terms(planted.x, np.abs(planted.x) + last) - f.terms(planted.x)
    terms += p.priced_terms(np.abs(planted.x) + last, planted.dual)
    terms -= p.priced_terms(np.abs(planted.x), planted.dual)
    return planted.marked(
        f"unbounded by {share:.0e}",
        program=replace(planted.program, f=replace(f, c=c)),
        optimum=Optimum(-mp.inf, -mp.inf, drift=np.inf if slope < FRAGILE * terms else 0.0),
        dual=None,
        condition=max(planted.condition, 1 / share),
    )


def recession_column(rng, planted):
    """A new variable of negative cost that only loosens the inequalities, even after rounding."""
    planted = _with_column(planted, np.zeros(planted.program.n), low=pick(rng, [0, -np.inf]))
    p, share = planted.program, pick(rng, SHARES)
    A_ub = np.column_stack([p.A_ub[:, :-1], -rng.integers(0, 3, len(p.b_ub))])
    f = replace(p.f, c=np.r_[p.f.c[:-1], -share])
    return planted.marked(
        f"recession column of cost {share:.0e}",
        program=replace(p, f=f, A_ub=A_ub),
        optimum=Optimum(-mp.inf, -mp.inf),
        dual=None,
    )


def nearly_convex(rng, planted):
    """A line of minimisers between two bounds, plus a little negative curvature along it."""
    if planted.program.f.P is None or not planted.program.f.P[0, 0]:
        return planted
    share = pick(rng, [*SHARES, 2.0**-50])
    far = power_of_two(2.0 ** rng.integers(0, 8) / np.sqrt(share))
    planted = split_variable(rng, planted, low=-far, high=far)
    f, old = planted.program.f, planted.optimum
    P = f.P.copy()
    P[-1, -1] -= share * power_of_two(P[-1, -1])
    gain = (mp.mpf(f.P[-1, -1]) - P[-1, -1]) * far**2 / 2
    # The optimum is now at an end of the line, where the rows' terms are that much larger.
    priced = sum(
        np.abs(planted.dual[name]) @ np.abs(getattr(planted.program, name)[:, -1])
        for name in ("A_ub", "A_eq")
    )
    terms = old.terms + 2 * far * abs(f.c[-1]) + 2 * far**2 * f.P[-1, -1]
    drift = old.drift + DATA_MOVE * (terms + 2 * far * priced)
    return planted.marked(
        f"not convex by {share:.0e}",
        program=replace(planted.program, f=replace(f, P=P)),
        optimum=replace(old, low=old.low - gain, high=old.high - gain, terms=terms, drift=drift),
        condition=np.inf,
        is_convex=False,
        ray=None,
    )


def cut(rng, planted):
    """A row across the objective's slope, which leaves a sliver of the feasible set or nothing."""
    p, slope, share = planted.program, planted.slope, pick(rng, SHARES)

    def terms(x):
        return np.abs(slope) @ np.abs(x) + float(p.f.terms(x)) + p.priced_terms(x, planted.dual)

    size = terms(planted.x) or 1.0
    depth, level = share * power_of_two(size), float(slope @ exact(planted.x))
    changes = {"condition": max(planted.condition, 1 / share), "step": planted.step * 0}
    # The slope is rounded, and its error acts over the whole box.
    reach = np.maximum(np.abs(p.lb), np.abs(p.ub))
    doubt = 1e-15 * (np.abs(slope) @ np.where(reach < np.inf, reach, 0) + size)
    if rng.random() < 0.3 or depth < doubt or (p.curved and not np.isfinite(reach).all()):
        dual = planted.dual | {"A_ub": np.r_[planted.dual["A_ub"], 0]}
        program = p.with_row(slope, level + depth)
        return planted.marked(f"feasible by {share:.0e}", program=program, dual=dual, **changes)
    is_fragile = depth < FRAGILE * max(size, terms(planted.x + planted.step))
    return planted.marked(
        f"infeasible by {share:.0e}",
        program=p.with_row(slope, level - depth),
        optimum=Optimum(mp.inf, mp.inf, drift=np.inf if is_fragile else 0.0),
        dual=None,
        has_interior=False,
        **changes,
    )


def unattained(rng, planted):
    """Plus `exp(-t)`, for a new variable `t`."""
    planted = _with_column(planted, np.zeros(planted.program.n), pick(rng, [2, 8, 16, 64, 4096]))
    f, A = planted.program.f, np.zeros((4, planted.program.n))
    A[0, -1] = -1
    f = replace(f, pieces=(*f.pieces, Piece(1.0, ATOMS["one exp"], A, np.zeros(4))))
    return planted.marked(
        "not attained",
        program=replace(planted.program, f=f),
        condition=np.inf,
    )


def elastic(rng, planted):
    """A new variable that loosens the inequalities, at a price too high to be worth paying."""
    planted = _with_column(planted, np.zeros(planted.program.n), low=0.0)
    p, dual = planted.program, planted.dual
    loosening = rng.integers(0, 3, len(p.b_ub))
    worth = dual["A_ub"] @ loosening
    price = power_of_two(worth + 1) * 2.0 ** rng.integers(2, 45)
    f = replace(p.f, c=np.r_[p.f.c[:-1], price])
    return planted.marked(
        "big-M cost",
        program=replace(p, f=f, A_ub=np.column_stack([p.A_ub[:, :-1], -loosening])),
        dual=dual | {"lb": np.r_[dual["lb"][:-1], price - worth]},
    )


def far_rows(rng, planted):
    """Rows whose huge limits stand for none."""
    p, count = planted.program, rng.integers(1, 6)
    reach = np.abs(planted.x).sum() + np.abs(planted.step).sum() + 1
    limits = power_of_two(reach) * 2.0 ** rng.integers(10, 60, count)
    program = p.with_row(rng.integers(-9, 10, (count, p.n)), limits)
    dual = planted.dual | {"A_ub": np.r_[planted.dual["A_ub"], np.zeros(count)]}
    return planted.marked("big-M rows", program=program, dual=dual)


def extreme_variable(rng, planted):
    """A huge or tiny variable with no cost, which a slack row ties to the others."""
    size = 2.0 ** rng.integers(-40, 41)
    low, high = pick(rng, [(size, size), (size, np.inf), (size, 2 * size)])
    planted = _with_column(planted, np.zeros(planted.program.n), size, low, high)
    row = np.r_[rng.integers(-9, 10, planted.program.n - 1), -1.0]
    limit = 2 * power_of_two(np.abs(row[:-1]) @ (np.abs(planted.x) + np.abs(planted.step))[:-1] + 1)
    dual = planted.dual | {"A_ub": np.r_[planted.dual["A_ub"], 0]}
    return planted.marked(
        "extreme variable", program=planted.program.with_row(row, limit), dual=dual
    )


def soft_constraint(rng, planted):
    """Plus a heavy penalty that is zero all along the step."""
    f, A = planted.program.f, rng.integers(-9, 10, (4, planted.program.n)) * 1.0
    b = -2 * power_of_two(np.abs(A) @ (np.abs(planted.x) + np.abs(planted.step)) + 1)
    penalty = Piece(2.0 ** rng.integers(10, 41), ATOMS["pos"], A, b)
    program = replace(planted.program, f=replace(f, pieces=(*f.pieces, penalty)))
    return planted.marked("soft constraint", program=program)


def tangent_balls(rng, planted):
    """The first equation as two balls that touch, so that there may be no multipliers at all."""
    p = planted.program
    if not len(p.b_eq) or abs(p.b_eq[0]) + 1 - abs(p.b_eq[0]) != 1 or planted.condition > 1:
        return planted
    A, name = np.vstack([p.A_eq[0], np.zeros((3, p.n))]), pick(rng, ["sum_squares", "norm2"])
    balls = [
        Convex(np.zeros(p.n), -1.0, (Piece(1.0, ATOMS[name], A, np.r_[side - p.b_eq[0], 0, 0, 0]),))
        for side in (-1, 1)
    ]
    if rng.random() < 0.5:
        flat = Piece(1.0, ATOMS["sum_squares"], A, np.r_[-p.b_eq[0], 0, 0, 0])
        balls = [Convex(np.zeros(p.n), 0.0, (flat,))]
    program = replace(p, A_eq=p.A_eq[1:], b_eq=p.b_eq[1:], curved=(*p.curved, *balls))
    # Moving the data can part the balls, which leaves nothing feasible.
    optimum = replace(planted.optimum, drift=np.inf)
    return planted.marked(
        "tangent balls", program=program, optimum=optimum, dual=None, has_interior=False
    )
