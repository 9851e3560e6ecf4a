"""Right and wrong claims about a planted program. Exact arithmetic says which each one is."""

from bisect import bisect_left
from dataclasses import dataclass, replace

import numpy as np

from .judge import TOL
from .truth import exact, pick


@dataclass(frozen=True)
class Claim:
    kind: str
    x: np.ndarray | None = None
    dual: dict | None = None
    value: float | None = None
    status: str = "optimal"


def shortest_step(loss, wanted):
    """The least power of two, up to 1, at which the rising function `loss` reaches `wanted`."""
    return 2.0 ** bisect_left(range(-60, 0), True, key=lambda k: loss(2.0**k) >= wanted) / 2.0**60


def wanted_loss(rng, optimum):
    times = pick(rng, [0.01, 0.2, 2, 10, 10, 10, 1e2, 1e3, 1e5])
    return times * TOL * (optimum.scale or 1)


def point(rng, planted):
    return Claim("planted point", planted.x)


def with_multipliers(rng, planted):
    value = float(planted.program.f(exact(planted.x)))
    return Claim("planted multipliers", planted.x, planted.dual, pick(rng, [None, value]))


def perturbed(rng, planted):
    """As an accurate solver would return it."""

    def perturb(values):
        return values * (1 + share * rng.normal(size=len(values)))

    share = 10.0 ** rng.integers(-15, -9)
    dual = planted.dual and {name: perturb(values) for name, values in planted.dual.items()}
    return Claim("perturbed", perturb(planted.x), pick(rng, [None, dual]))


def worse(rng, planted):
    f, x, step, optimum = planted.program.f, planted.x, planted.step, planted.optimum
    length = 1.0
    if optimum.status == "optimal":
        wanted = wanted_loss(rng, optimum)
        length = shortest_step(lambda t: f(exact(x + t * step)) - optimum.high, wanted)
    return Claim("worse", x + length * step, pick(rng, [None, planted.dual]))


def outside(rng, planted):
    n = len(planted.x)
    one_entry = 10 * rng.normal() * pick(rng, np.eye(n))
    direction = pick(rng, [-planted.step, rng.normal(size=n) * np.abs(planted.x), one_entry])
    x = planted.x + direction * 10.0 ** rng.uniform(-5, 0)
    return Claim("moved outwards", x, pick(rng, [None, planted.dual]))


def extreme(rng, planted):
    """Far along the line of minimisers if there is one; else anywhere."""
    if planted.ray is not None:
        x = pick(rng, [point, worse, outside])(rng, planted).x
        return Claim("far along the minimisers", x + planted.ray * 2.0 ** rng.integers(10, 50))
    size = pick(rng, [0, 1e-200, 1e-20, 1e3, 1e9, 1e20, 1e150])
    return Claim("extreme", size * pick(rng, [planted.step, rng.normal(size=len(planted.x))]))


def wrong_multipliers(rng, planted):
    """One multiplier is a little off, or has the wrong sign, or sits on a slack row."""
    rows = np.flatnonzero(planted.program.A_ub.any(axis=1))
    if planted.dual is None or not len(rows):
        return point(rng, planted)
    row, on_rows = pick(rng, rows), planted.dual["A_ub"].copy()
    on_rows[row] += (on_rows[row] or 1) * pick(rng, [-1e3, -2, -0.01, 0.01, 1, 1e3])
    return Claim("wrong multipliers", planted.x, planted.dual | {"A_ub": on_rows})


def wrong_value(rng, planted):
    if planted.optimum.status != "optimal":
        return point(rng, planted)
    error = pick(rng, [-1, 1]) * wanted_loss(rng, planted.optimum)
    return Claim("wrong value", planted.x, value=float(planted.program.f(exact(planted.x)) + error))


def status(rng, planted):
    claimed = pick(rng, ["infeasible", "unbounded"])
    return Claim(f"status {claimed}", status=claimed)


def solved(rng, planted):
    """Stands for the answer of `kktlab.solve`, which is judged like any other."""
    return Claim("solved")


def spoiled(rng, values, allowed=(np.nan, np.inf, -np.inf)):
    values = np.array(values, dtype=float)
    values.flat[rng.integers(values.size)] = pick(rng, allowed)
    return values


def not_finite(rng, planted):
    claim = replace(with_multipliers(rng, planted), kind="not finite")
    slot = pick(rng, ["x", "value", *(name for name, v in (claim.dual or {}).items() if v.any())])
    if slot == "x":
        return replace(claim, x=spoiled(rng, claim.x))
    if slot == "value":
        return replace(claim, value=float(spoiled(rng, 0.0)))
    bad = pick(rng, [np.nan, np.inf, -np.inf])
    values = np.where(claim.dual[slot] != 0, bad, 0)
    return replace(claim, dual=claim.dual | {slot: values})


def not_finite_data(rng, program):
    """The program with a NaN, or an infinity that means nothing, in one of its slots."""
    f = program.f
    limits = {"b_ub": -np.inf, "ub": -np.inf, "lb": np.inf}
    slots = [name for name in ("A_ub", "A_eq", "b_eq", *limits) if getattr(program, name).size]
    slot = pick(rng, [*slots, "c", *["P"] * (f.P is not None), *["A", "b"] * bool(f.pieces)])
    if slot in slots:
        allowed = (np.nan, limits[slot]) if slot in limits else (np.nan, np.inf, -np.inf)
        return replace(program, **{slot: spoiled(rng, getattr(program, slot), allowed)})
    if slot in ("c", "P"):
        values = spoiled(rng, getattr(f, slot))
        # On both sides of the diagonal, since a file holds one triangle.
        return replace(program, f=replace(f, **{slot: (values + values.T) / 2}))
    # In every row, since an atom may leave some out.
    values = getattr(f.pieces[0], slot)
    piece = replace(f.pieces[0], **{slot: values + spoiled(rng, 0 * values, [np.nan]).sum(axis=0)})
    return replace(program, f=replace(f, pieces=(piece, *f.pieces[1:])))


CLAIMS = {
    point: 3,
    with_multipliers: 2,
    perturbed: 2,
    worse: 5,
    outside: 2,
    extreme: 1,
    wrong_multipliers: 1,
    wrong_value: 0.5,
    status: 1.5,
    solved: 1.5,
    not_finite: 0.5,
}
