"""Linear and quadratic programs built around a known optimum, in exact arithmetic.

All data are small integers, and all changes of units are powers of two, so the planted point and
multipliers satisfy the KKT conditions exactly in floating point.
"""

from dataclasses import dataclass, replace
from fractions import Fraction

import numpy as np

import kktlab


@dataclass(frozen=True)
class Planted:
    P: np.ndarray
    q: np.ndarray
    A_ub: np.ndarray
    b_ub: np.ndarray
    A_eq: np.ndarray
    b_eq: np.ndarray
    lb: np.ndarray
    x: np.ndarray  # the optimum
    dual: dict
    inside: np.ndarray  # another feasible point
    has_interior: bool

    def problem(self, convert=np.asarray):
        P = convert(self.P) if self.P.any() else None
        return kktlab.Problem.from_matrices(
            P, self.q, convert(self.A_ub), self.b_ub, convert(self.A_eq), self.b_eq, self.lb
        )

    def value(self, x=None):
        """The objective, exactly."""
        exact = np.vectorize(Fraction, otypes=[object])
        x = exact(self.x if x is None else x)
        return float(x @ exact(self.P) @ x / 2 + exact(self.q) @ x)

    def solution(self, **changes):
        dual = {name: value for name, value in (self.dual | changes).items() if len(value)}
        return kktlab.Solution({"x": self.x}, dual)

    def worse(self, share):
        """A feasible point worse by `share` of the optimal value, or None."""
        step, loss = self.inside - self.x, share * abs(self.value())
        slope, curvature = (self.P @ self.x + self.q) @ step, step @ self.P @ step
        if not loss or self.value(self.inside) - self.value() < loss:
            return None
        return self.x + step * 2 * loss / (slope + np.sqrt(slope**2 + 2 * curvature * loss))

    def infeasible(self, share):
        """A point that breaks an active inequality by `share` of its terms, or None."""
        terms = np.abs(self.A_ub) @ np.abs(self.x) + np.abs(self.b_ub)
        active = np.flatnonzero((self.A_ub @ self.x == self.b_ub) & (self.b_ub != 0))
        if not len(active):
            return None
        row, x = self.A_ub[active[0]], self.x.copy()
        column = np.argmax(np.abs(row * x))
        x[column] += share * terms[active[0]] / row[column]
        return x

    def in_other_units(self, rng, decades):
        """Each variable, each constraint and the objective rescaled by up to that many decades."""

        def factors(count):
            return 2.0 ** np.round(rng.uniform(-1, 1, count) * decades * np.log2(10))

        d, r, e, (s,) = (factors(len(each)) for each in (self.x, self.b_ub, self.b_eq, [0]))
        dual = {"A_ub": s / r, "A_eq": s / e, "lb": s * d}
        return replace(
            self,
            P=s * self.P * d * d[:, None],
            q=s * self.q * d,
            A_ub=r[:, None] * self.A_ub * d,
            b_ub=r * self.b_ub,
            A_eq=e[:, None] * self.A_eq * d,
            b_eq=e * self.b_eq,
            lb=self.lb / d,
            x=self.x / d,
            inside=self.inside / d,
            dual={name: self.dual[name] * factor for name, factor in dual.items()},
        )


def plant(rng, *, awkward=False):
    """With `awkward`: redundant and empty rows, and inequalities that leave no interior."""
    n = int(rng.integers(2, 12))

    def integers(*shape, density=0.7):
        return rng.integers(-9, 10, shape) * (rng.random(shape) < density) * 1.0

    x, step = integers(n, density=0.8), integers(n, density=1)
    step[0] = step[0] or 1
    root = integers(int(rng.choice([0, 0, n // 2, n + 2])), n)
    A_ub, A_eq = (
        integers(int(rng.integers(0, 2 * n)), n),
        integers(int(rng.integers(0, n // 2 + 1)), n),
    )
    A_ub *= np.where(A_ub @ step > 0, -1, 1)[:, None]
    A_eq = A_eq * step[0]
    A_eq[:, 0] -= A_eq @ step / step[0]
    slack = rng.integers(1, 9, len(A_ub)) * (rng.random(len(A_ub)) < 0.5)
    has_interior = bool(((A_ub @ step < 0) | (slack > 0)).all())
    if awkward and len(A_eq):
        A_ub = np.vstack([A_ub, A_eq[0], -A_eq[0], np.zeros(n)])
        A_eq = np.vstack([A_eq, 2 * A_eq[0] - A_eq[-1], np.zeros(n)])
        slack, has_interior = np.r_[slack, 0, 0, 0], False
    at_bound = (step > 0) & (rng.random(n) < 0.6)
    loose = np.where(rng.random(n) < 0.5, np.minimum(x, x + step) - 2, -np.inf)
    dual = {
        "A_ub": np.abs(integers(len(A_ub), density=0.85)) * (slack == 0),
        "A_eq": integers(len(A_eq)),
        "lb": np.abs(integers(n, density=0.85)) * at_bound,
    }
    P = root.T @ root
    q = -(P @ x + dual["A_ub"] @ A_ub + dual["A_eq"] @ A_eq - dual["lb"])
    lb = np.where(at_bound, x, loose)
    return Planted(
        P, q, A_ub, A_ub @ x + slack, A_eq, A_eq @ x, lb, x, dual, x + step, has_interior
    )
