"""Programs built around a point and multipliers. Weak duality then encloses the optimal value.

Data are small dyadic numbers, for which the enclosure is mostly a single number, or else arbitrary
doubles. Wherever rounding leaves a residual, bounds on the variables pay for it.
"""

from dataclasses import dataclass, replace

import numpy as np

from .judge import DATA_MOVE, Optimum
from .programs import Convex, Piece, Program
from .truth import exact, mp, pick, power_of_two, rounded, rounded_up

FRAGILE = 10 * DATA_MOVE  # a margin under this share of one term is lost in a sum of ten
NEGLIGIBLE = 2.0**-90  # the error of a subgradient found by differences


@dataclass(frozen=True)
class Planted:
    program: Program
    optimum: Optimum
    x: np.ndarray  # feasible, and optimal unless a variant says otherwise
    step: np.ndarray  # x + step is feasible too
    dual: dict | None  # by the names A_ub, A_eq, lb, ub and curved
    slope: np.ndarray  # the objective's subgradient that the multipliers balance
    traits: tuple[str, ...] = ()
    condition: float = 1.0  # the factor by which the construction worsens the conditioning
    has_interior: bool = True
    is_convex: bool = True
    ray: np.ndarray | None = None  # along it nothing changes

    def marked(self, trait, **changes):
        return replace(self, traits=(*self.traits, trait), **changes)


class _Draws:
    """Random data. Two columns of every matrix differ by a share of only 2^-bits."""

    def __init__(self, rng, is_dyadic, bits):
        self.rng, self.is_dyadic = rng, is_dyadic
        self.n = n = int(rng.integers(2, 7))
        self.T, inverse = np.eye(n), np.eye(n)
        if bits:
            self.T[:2, 1], inverse[:2, 1] = (1, 2.0**-bits), (-(2.0**bits), 2.0**bits)
        self.plain_step = self.integers(n, density=0.9)
        self.plain_step[-1] = pick(rng, [-2, -1, 1, 2])
        self.step = inverse @ self.plain_step
        self.x = self.numbers(n, density=pick(rng, [0.5, 0.9, 1]))
        self.x = inverse @ self.x if rng.random() < 0.5 else self.x

    def integers(self, *shape, density=0.75):
        return self.rng.integers(-9, 10, shape) * (self.rng.random(shape) < density) * 1.0

    def numbers(self, *shape, density=0.75):
        blur = 1 if self.is_dyadic else self.rng.uniform(0.5, 1, shape)
        return self.integers(*shape, density=density) * blur

    def matrix(self, rows):
        return self.numbers(rows, self.n) @ self.T

    def across(self, rows):
        """Rows that the step does not change."""
        A = self.integers(rows, self.n)
        A[:, -1] -= A @ self.plain_step / self.plain_step[-1]
        return A @ self.T

    def piece(self, atoms):
        rng, atom = self.rng, pick(self.rng, atoms)
        u = pick(rng, [np.zeros(4), np.ones(4), rng.integers(-1, 2, 4), self.numbers(4) / 8]) * 1.0
        u[[*atom.positive]] = np.abs(u[[*atom.positive]]) + pick(rng, [0.25, 1])
        A = self.matrix(4)
        A /= power_of_two(8 * np.abs(A @ self.step).max() + 1)  # the step stays in the domain
        return Piece(float(rng.integers(1, 5)), atom, A, u - A @ self.x)


def _linear_rows(draws, traits):
    rng, n = draws.rng, draws.n
    A_ub = draws.matrix(rng.integers(0, 2 * n))
    A_ub *= np.where(A_ub @ draws.step > 0, -1, 1)[:, None]
    A_eq = draws.across(rng.integers(0, n // 2 + 1) * draws.is_dyadic)
    slack = rng.integers(1, 9, len(A_ub)) * (rng.random(len(A_ub)) < 0.5)
    slack[A_ub @ draws.step > -1e-3] += 1
    if "redundant" in traits:
        A_ub, slack = np.vstack([A_ub, 2 * A_ub[:2], np.zeros(n)]), np.r_[slack, 2 * slack[:2], 1]
        A_eq = np.vstack([A_eq, 3 * A_eq.sum(axis=0), np.zeros(n)])
    if "no interior" in traits:
        row = draws.across(1)
        A_ub, slack = np.vstack([A_ub, row, -3 * row, np.zeros(n)]), np.r_[slack, 0, 0, 0]
    return A_ub, slack, A_eq


def _curved_row(draws, atoms):
    """A row that the step enters strictly, and whether it is active."""
    x, g = exact(draws.x), Convex(np.zeros(draws.n), 0.0, (draws.piece(atoms),))
    rise, direction = float(g(x + draws.step) - g(x)), draws.plain_step @ draws.T
    if rise > -0.01:
        g = replace(g, c=-direction * 2 * power_of_two((rise + 0.1) / (direction @ draws.step)))
    slack = pick(draws.rng, [0, 0, 0, 1])
    return replace(g, const=-rounded_up(g(x) + slack)), not slack


def plant(rng, objective_atoms=(), row_atoms=(), *, quadratic=False):
    chances = {"redundant": 0.2, "no interior": 0.08, "big-M": 0.15, "ill-conditioned": 0.25}
    chances |= {"doubles": 0.3, "wedge": 0.1, "offset": 0.15, "zero": 0.1}
    traits = [name for name, chance in chances.items() if rng.random() < chance]
    is_dyadic = "doubles" not in traits or "no interior" in traits
    bits = int(rng.integers(4, 24 if quadratic else 47)) * ("ill-conditioned" in traits)
    draws = _Draws(rng, is_dyadic, bits)
    n, x, step = draws.n, draws.x, draws.step
    condition = 2.0 ** (bits * (1 + quadratic))

    A_ub, slack, A_eq = _linear_rows(draws, traits)
    on_rows = np.abs(draws.numbers(len(slack), density=0.85)) * (slack == 0)
    narrow = 1.0
    if "wedge" in traits and len(slack) and is_dyadic and not bits:
        # Two rows that nearly oppose each other do the work of the first.
        narrow, row = 2.0 ** rng.integers(4, 44), draws.across(1)[0]
        A_ub = np.vstack([A_ub[1:], A_ub[0] / narrow - row, A_ub[0] / narrow + row])
        slack, on_rows = np.r_[slack[1:], 0, 0], np.r_[on_rows[1:], narrow, narrow]
        condition = narrow
    limits = np.array([rounded_up(value) for value in A_ub @ exact(x) + slack])
    rows = [_curved_row(draws, row_atoms) for _ in range(rng.integers(1, 3) if row_atoms else 0)]

    reach = power_of_two(4 * (np.abs(x) + np.abs(step) + 1))
    far = reach * 2.0 ** (rng.integers(10, 50) * ("big-M" in traits))
    is_boxed = rng.random(n) < pick(rng, [0, 0.5, 1])
    at_lb, at_ub = (rng.random(n) < 0.3) & (step > 0), (rng.random(n) < 0.3) & (step < 0)
    lb = np.where(at_lb, x, np.where(is_boxed, -far, -np.inf))
    ub = np.where(at_ub, x, np.where(is_boxed, far, np.inf))
    dual = {
        "A_ub": on_rows,
        "A_eq": draws.numbers(len(A_eq)),
        "lb": np.abs(draws.numbers(n)) * at_lb,
        "ub": np.abs(draws.numbers(n)) * at_ub,
        "curved": np.array([is_active * rng.integers(0, 5) for _, is_active in rows], dtype=float),
    }
    P = None
    if quadratic:
        root = draws.integers(pick(rng, [1, n, n + 2]), n) @ draws.T
        P = root.T @ root
    count = rng.integers(not rows, 3) if objective_atoms else 0
    f = Convex(np.zeros(n), 0.0, tuple(draws.piece(objective_atoms) for _ in range(count)), P)
    program = Program(f, A_ub, limits, A_eq, A_eq @ x, lb, ub, tuple(g for g, _ in rows))
    planted = _balanced(rng, program, x, dual, reach, traits)
    # With nearly equal columns, doubles may not hold the data exactly.
    if (A_eq @ exact(x) != program.b_eq).any() or (quadratic and not _is_gram(P, root)):
        return plant(rng, objective_atoms, row_atoms, quadratic=quadratic)
    program, optimum, slope = planted
    has_interior = "no interior" not in traits
    if narrow * FRAGILE > 1:  # moving the data can make the wedge's sides oppose each other exactly
        optimum = replace(optimum, drift=np.inf)
    return Planted(program, optimum, x, step, dual, slope, tuple(traits), condition, has_interior)


def _is_gram(P, root):
    return (exact(root.T) @ root == P).all()


def _balanced(rng, p, x, dual, reach, traits):
    """The program with the linear cost that makes `x` stationary, its optimum, and the slope."""
    point = exact(x)
    rows_gradient = (
        exact(dual["A_ub"]) @ p.A_ub + exact(dual["A_eq"]) @ p.A_eq + dual["ub"] - dual["lb"]
    )
    gap = dual["A_ub"] @ (p.b_ub - p.A_ub @ point)
    for weight, g in zip(dual["curved"], p.curved, strict=True):
        rows_gradient, gap = (
            rows_gradient + g.subgradient(point, rng) * weight,
            gap - g(point) * weight,
        )
    wanted = -rows_gradient - p.f.subgradient(point, rng)
    f = replace(p.f, c=rounded(wanted) * (np.abs(wanted) > NEGLIGIBLE))
    residual = np.abs(f.c - wanted)
    if (residual > NEGLIGIBLE).any():
        p = replace(p, lb=np.maximum(p.lb, -reach), ub=np.minimum(p.ub, reach))
        gap += residual @ (2 * reach)
    if "zero" in traits:
        f = replace(f, const=-float(f(point)))
    elif "offset" in traits:  # it swamps the optimal value, or leaves little of it
        share = 2.0 ** -rng.integers(3, 30)
        f = replace(f, const=float(f(point)) * pick(rng, [share - 1, share**-0.5]))
    value, terms = f(point), float(f.terms(x))
    doubt = NEGLIGIBLE * terms if p.pieces and value else mp.zero
    drift = DATA_MOVE * (terms + abs(f.const) + p.priced_terms(x, dual))
    optimum = Optimum(value - gap - doubt, value + doubt, f.const, terms, drift)
    return replace(p, f=f), optimum, rounded(-rows_gradient)
