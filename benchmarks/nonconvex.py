"""Verdicts on random nonconvex polynomial problems, against an exhaustive search.

    python benchmarks/nonconvex.py [--count 1000] [--first 0]

Each problem has one to three variables, a bounded feasible set, and up to two nonlinear
constraints. Its claims are the optimum, other stationary points (maxima and saddles among them),
nearby points and arbitrary ones. Each is judged as a sympy problem, and one also as a result of
`scipy.optimize.minimize`. The reference uses numpy and scipy alone. Exits with 1 on any fault.
"""

from __future__ import annotations

import argparse
import sys
from collections import Counter
from collections.abc import Iterator
from dataclasses import dataclass
from itertools import combinations, product
from typing import Any

import numpy as np
import sympy
from numpy.typing import NDArray
from scipy import optimize

import kktlab

Array = NDArray[Any]
TOL = 1e-6  # the default of `verify`
MET = 1e-13  # a constraint's violation that is rounding
RADII = (1e-2, 1e-3, 1e-4)  # of the neighbourhoods in which a local minimum is tested
# Balls and spheres come twice, since it is on them that a Lagrangian is most often convex.
SETS = ("box", "outside", "inequality", "equation", "two", *("ball", "sphere") * 2)


@dataclass(frozen=True)
class Polynomial:
    powers: Array  # (terms, n)
    coefficients: Array

    def __call__(self, x: Array) -> Array:
        """At each row of `x`."""
        table = np.cumprod([np.ones(x.shape), *[x] * self.powers.max()], axis=0)
        monomials = np.prod([table[p, ..., k] for k, p in enumerate(self.powers.T)], axis=0)
        return np.asarray(np.tensordot(self.coefficients, monomials, 1))

    def partial(self, k: int) -> Polynomial:
        lowered = self.powers - (np.arange(self.powers.shape[1]) == k)
        return Polynomial(lowered.clip(0), self.coefficients * self.powers[:, k])

    def gradient(self, x: Array) -> Array:
        return np.stack([self.partial(k)(x) for k in range(x.shape[-1])], axis=-1)

    def formula(self, symbols: Any) -> Any:
        terms = zip(self.coefficients.tolist(), self.powers.tolist(), strict=True)
        return sum(c * sympy.Mul(*map(sympy.Pow, symbols, p)) for c, p in terms)


@dataclass(frozen=True)
class Case:
    """Minimise `f` in a box, with `g <= 0` or `g = 0` for each `(g, is_equation)`."""

    f: Polynomial
    constraints: list[tuple[Polynomial, bool]]
    low: Array
    high: Array
    states_box: bool  # a ball or a sphere lies inside it anyway

    def violation(self, x: Array) -> Array:
        parts = [np.abs(g(x)) if is_equation else g(x) for g, is_equation in self.constraints]
        return np.asarray(np.max([*parts, *(self.low - x).T, *(x - self.high).T], axis=0))

    def faces(self) -> Iterator[list[Polynomial]]:
        """Each set of constraints that can be the active one."""
        for held in product(*([True] if eq else [False, True] for _, eq in self.constraints)):
            yield [g for (g, _), is_held in zip(self.constraints, held, strict=True) if is_held]


def random_polynomial(rng: np.random.Generator, n: int, degree: int) -> Polynomial:
    """Whole coefficients and missing linear terms make degenerate stationary points common."""
    powers = np.array([p for p in product(range(degree + 1), repeat=n) if 0 < sum(p) <= degree])
    is_kept = (rng.random(len(powers)) < 0.7) & (powers.sum(axis=1) > (rng.random() < 0.3))
    is_kept |= powers.max(axis=1) == degree
    values = rng.normal(size=len(powers))
    values = np.sign(values) * np.ceil(2 * np.abs(values)) if rng.random() < 0.4 else values
    return Polynomial(powers[is_kept], values[is_kept])


def random_case(rng: np.random.Generator) -> Case:
    kind = SETS[rng.integers(len(SETS))]
    n = int(rng.integers(1 if kind in ("box", "ball", "inequality") else 2, 4))
    f = random_polynomial(rng, n, int(rng.choice([2, 2, 3, 4])))
    f = Polynomial(f.powers, f.coefficients * rng.choice([1, 1, 1e-3, 1e3]))
    low, high = rng.choice([-2.0, -1.5, 0.0], n), rng.choice([1.25, 2.0], n)
    origin = np.zeros((1, n), dtype=int)
    sphere = Polynomial(np.r_[2 * np.eye(n, dtype=int), origin], np.r_[np.ones(n), -1])
    inside = rng.uniform(low, high)

    def through(is_equation: bool) -> tuple[Polynomial, bool]:
        g = random_polynomial(rng, n, int(rng.integers(2, 4)))
        constant = -g(inside) - (0 if is_equation else rng.random())
        return Polynomial(np.r_[g.powers, origin], np.r_[g.coefficients, constant]), is_equation

    if kind in ("ball", "sphere"):
        return Case(f, [(sphere, kind == "sphere")], np.full(n, -1.5), np.full(n, 1.5), False)
    constraints = {
        "box": [],
        "outside": [(Polynomial(sphere.powers, -sphere.coefficients), False)],
        "inequality": [through(False)],
        "equation": [through(True)],
        "two": [through(True), through(n == 3 and rng.random() < 0.5)],
    }
    return Case(f, constraints[kind], low, high, True)


# ---------------------------------------------------------------- the reference


def feasible_grid(case: Case, low: Array, high: Array, count: int) -> Array:
    """A grid's feasible points, and those reached from it along each set of axes onto each face."""
    n, low, high = len(low), np.maximum(low, case.low), np.minimum(high, case.high)
    grid = np.stack(np.meshgrid(*np.linspace(low, high, count).T), axis=-1).reshape(-1, n)
    found = []
    for face in case.faces():
        for axes in map(list, combinations(range(n), len(face))):
            x = grid
            if face:  # the grid's lines along these axes repeat, so a few starts on each will do
                x = grid[
                    np.isin(grid[:, axes], np.linspace(low, high, count)[:: count // 4]).all(1)
                ]
            for _ in range(9 * bool(face)):
                J = np.array([[g.partial(k)(x) for k in axes] for g in face]).transpose(2, 0, 1)
                J[~(np.abs(np.linalg.det(J)) > 1e-200)] = np.eye(len(axes))
                values = np.array([g(x) for g in face]).T[:, :, None]
                if not (np.abs(values) > MET / 10).any():
                    break
                x[:, axes] = (x[:, axes] - np.linalg.solve(J, values)[:, :, 0]).clip(-9, 9)
            found.append(x[((low <= x) & (x <= high)).all(axis=1) & (case.violation(x) <= MET)])
    return np.concatenate(found)


def least(case: Case, low: Array, high: Array, count: int, starts: int, zooms: int) -> Array | None:
    """The best point of a grid, after ever finer grids around its best few separate points."""
    points, step = feasible_grid(case, low, high, count), (high - low) / (count - 1)
    finals: list[Array] = []
    while len(points) and len(finals) < starts:
        best = points[case.f(points).argmin()]
        points = points[(np.abs(points - best) > 4 * step).any(axis=1)]
        for radius in np.outer(2 * 0.4 ** np.arange(zooms), step):
            box = np.maximum(best - radius, low), np.minimum(best + radius, high)
            near = np.r_[feasible_grid(case, *box, 9), [best]]
            best = near[case.f(near).argmin()]
        finals.append(best)
    return min(finals, key=lambda x: float(case.f(x)), default=None)


def holds_minimum(case: Case, x: Array, radius: float) -> bool:
    """Whether the least value within `radius` of `x` is taken in the inner half."""
    best, inner = (least(case, x - r, x + r, 17, 1, 3) for r in (radius, radius / 2))
    if best is None or inner is None or np.abs(best - x).max() <= radius / 2:
        return True
    terms = Polynomial(case.f.powers, np.abs(case.f.coefficients))(np.abs(x) + radius)
    return bool(min(case.f(inner), case.f(x)) <= case.f(best) + 1e-13 * terms)


def stationary_points(case: Case, rng: np.random.Generator, starts: Array) -> Iterator[Array]:
    """Roots of the Lagrange conditions on random faces, whatever the multipliers' signs."""
    n, faces, size = len(case.low), list(case.faces()), np.abs(case.f.coefficients).max()

    def conditions(v: Array, face: list[Polynomial], is_free: Array, bound: Array) -> Array:
        x, y = v[:n], v[n:]
        slope = case.f.gradient(x) / size + y @ np.reshape([g.gradient(x) for g in face], (-1, n))
        return np.asarray(np.r_[np.where(is_free, slope, x - bound), [g(x) for g in face]])

    for start in starts:
        face = faces[rng.integers(len(faces))]
        is_free = ~(case.states_box & (rng.random(n) < 0.25))
        bound = np.where(rng.random(n) < 0.5, case.low, case.high)
        guess = np.r_[start, rng.normal(size=len(face))]
        root = optimize.root(conditions, guess, (face, is_free, bound), tol=1e-14)
        x = np.where(is_free, root.x[:n], bound)
        if np.abs(root.fun).max() < 1e-12 and case.violation(x) <= 10 * MET:
            yield x


def claims(case: Case, rng: np.random.Generator, optimum: Array) -> list[Array]:
    grid = feasible_grid(case, case.low, case.high, 9)
    arbitrary = grid[rng.integers(len(grid), size=9)] if len(grid) else optimum[None]
    distinct = {tuple(x.round(6)): x for x in stationary_points(case, rng, arbitrary)}
    found = [optimum, *list(distinct.values())[:3], arbitrary[0]]
    centre, radius = found[rng.integers(len(found))], 10 ** rng.uniform(-7, -2)
    near = feasible_grid(case, centre - radius, centre + radius, 5)
    found += [near[rng.integers(len(near))]] if len(near) else []
    return found + [0 * optimum] * bool(case.violation(0 * optimum) <= 0)


def faults(case: Case, x: Array, optimum: Array, cert: Any) -> Iterator[str]:
    value, best = float(case.f(x)), float(case.f(optimum))
    size = np.abs(case.f.coefficients).sum()
    rounding = 1e-10 * size
    if cert.better is not None:  # the search may beat the grid, with a point that is checked here
        primal = cert.better.primal
        better = np.ravel([primal[name] for name in sorted(primal)])
        if case.violation(better) > 1e-10:
            yield "infeasible better point"
        best = min(best, float(case.f(better)))
    best = min(best, value)
    if cert.lower > best + rounding:
        yield "lower bound too high"
    if cert.upper < best - (rounding if cert.better else TOL * abs(best) + rounding):
        yield "upper bound too low"
    allowed = TOL * abs(best)
    if cert.verdict == "optimal" and value - best > (
        allowed + rounding if abs(best) > rounding else TOL
    ):
        yield "false optimal"
    if cert.verdict == "suboptimal" and not value - best > 0.99 * allowed:
        yield "false suboptimal"
    if cert.verdict not in ("optimal", "suboptimal", "kkt_point", "undecided"):
        yield f"false {cert.verdict}"
    if cert.local_minimum and not any(holds_minimum(case, x, radius) for radius in RADII):
        yield "false local_minimum=True"
    if cert.local_minimum is False and all(holds_minimum(case, x, radius) for radius in RADII[1:]):
        yield "false local_minimum=False"


# ------------------------------------------------------------------ the product


def as_sympy(case: Case) -> Any:
    symbols = sympy.symbols(f"x:{len(case.low)}")
    g, h = ([p.formula(symbols) for p, eq in case.constraints if eq == kind] for kind in (0, 1))
    if case.states_box:
        g += [*(case.low - np.array(symbols)), *(np.array(symbols) - case.high)]
    return kktlab.Problem(case.f.formula(symbols), g, h)


def as_scipy(case: Case, x: Array, *, with_jac: bool) -> Any:
    constraints = [
        optimize.NonlinearConstraint(g, 0 if eq else -np.inf, 0, g.gradient if with_jac else None)
        for g, eq in case.constraints
    ]
    return kktlab.verify_scipy(
        optimize.OptimizeResult(x=x),
        fun=case.f,
        jac=case.f.gradient if with_jac else None,
        bounds=optimize.Bounds(case.low, case.high) if case.states_box else None,
        constraints=constraints,
    )


def run(seeds: range) -> tuple[Counter[str], list[str]]:
    counts: Counter[str] = Counter()
    found = []
    for seed in seeds:
        rng, optimum = np.random.default_rng(seed), None
        while optimum is None:  # a convex problem is drawn again
            case = random_case(rng)
            problem = as_sympy(case)
            if not problem.form.convex:
                optimum = least(case, case.low, case.high, 33, 3, 14)
        points = claims(case, rng, optimum)
        names = [f"x{k}" for k in range(len(optimum))]
        judged = [
            ("sympy", x, kktlab.verify(problem, dict(zip(names, x, strict=True)))) for x in points
        ]
        x = points[rng.integers(len(points))]
        judged.append(("scipy", x, as_scipy(case, x, with_jac=seed % 2 == 0)))
        for frontend, x, cert in judged:
            counts[f"{frontend}  {cert.verdict:<11} local_minimum={cert.local_minimum}"] += 1
            found += [f"seed {seed}, {frontend}, {x}: {f}" for f in faults(case, x, optimum, cert)]
    return counts, found


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("--count", type=int, default=1000)
    parser.add_argument("--first", type=int, default=0, help="the first seed")
    arguments = parser.parse_args()
    with np.errstate(all="ignore"):
        counts, found = run(range(arguments.first, arguments.first + arguments.count))
    for line, count in sorted(counts.items()):
        print(f"{count:6}  {line}")
    print(
        *found,
        f"{arguments.count} problems, {counts.total()} claims, {len(found)} faults",
        sep="\n",
    )
    return bool(found)


if __name__ == "__main__":
    sys.exit(main())
