"""A convex program as plain data, apart from any frontend, and its exact evaluation."""

from dataclasses import dataclass, replace

import numpy as np

from .atoms import Atom
from .truth import TOL, exact, rounded

FEASIBLE = 1e-9  # a violation under this share of a row's terms must be accepted
# One over this share must be refused. The design leaves the size of a curved row open, and of a
# row with no constant.
BROKEN, PLAINLY_BROKEN = 10 * TOL, 1e3 * TOL


@dataclass(frozen=True)
class Piece:
    """`weight * atom(A x + b)`."""

    weight: float
    atom: Atom
    A: np.ndarray
    b: np.ndarray

    def argument(self, x):
        return exact(self.A) @ x + self.b


@dataclass(frozen=True)
class Convex:
    """`x'Px/2 + c'x + const`, plus the pieces. Points are exact."""

    c: np.ndarray
    const: float = 0.0
    pieces: tuple[Piece, ...] = ()
    P: np.ndarray | None = None

    def __call__(self, x):
        value = self.c @ x + self.const
        value += sum(p.weight * p.atom.value(p.argument(x)) for p in self.pieces)
        return value if self.P is None else value + x @ self.P @ x / 2

    def subgradient(self, x, rng):
        slope = exact(self.c) if self.P is None else self.P @ x + self.c
        for p in self.pieces:
            slope = slope + p.weight * p.atom.subgradient(p.argument(x), rng) @ p.A
        return slope

    def terms(self, x):
        """About how much the value changes when every datum moves by its own size."""
        size = np.abs(x)
        total = np.abs(self.c) @ size + abs(self.const)
        for p in self.pieces:
            spread = (np.abs(p.A) @ size + np.abs(p.b)).sum()
            total += p.weight * (spread + abs(float(p.atom.value(p.argument(exact(x))))))
        return total if self.P is None else total + size @ np.abs(self.P) @ size / 2

    def composed(self, T, factor=1.0):
        """`factor * self(T x)`."""
        pieces = tuple(replace(p, weight=p.weight * factor, A=p.A @ T) for p in self.pieces)
        P = None if self.P is None else factor * T.T @ self.P @ T
        return Convex(factor * self.c @ T, factor * self.const, pieces, P)


@dataclass(frozen=True)
class Program:
    """Minimise `f` with `A_ub x <= b_ub`, `A_eq x = b_eq`, the bounds, and each `curved <= 0`."""

    f: Convex
    A_ub: np.ndarray
    b_ub: np.ndarray
    A_eq: np.ndarray
    b_eq: np.ndarray
    lb: np.ndarray
    ub: np.ndarray
    curved: tuple[Convex, ...] = ()

    @property
    def n(self):
        return len(self.lb)

    @property
    def pieces(self):
        return [piece for each in (self.f, *self.curved) for piece in each.pieces]

    def with_row(self, row, limit):
        return replace(self, A_ub=np.vstack([self.A_ub, row]), b_ub=np.r_[self.b_ub, limit])

    def inequalities(self):
        """Every linear constraint and domain as `A x <= b`."""
        eye = np.eye(self.n)
        parts = [(self.A_ub, self.b_ub), (self.A_eq, self.b_eq), (-self.A_eq, -self.b_eq)]
        parts += [(-eye, -self.lb), (eye, self.ub)]
        parts += [(-p.A[[*p.atom.positive]], p.b[[*p.atom.positive]]) for p in self.pieces]
        A, b = (np.concatenate(each) for each in zip(*parts, strict=True))
        return A[b != np.inf], b[b != np.inf]

    def standing(self, x, natural):
        """Whether `x` is surely feasible, or surely not, if variables are `natural` in size."""
        (A, b), point, size = self.inequalities(), exact(x), np.maximum(np.abs(x), natural)
        excess = rounded(A @ point - b)
        is_feasible = (excess <= FEASIBLE * (np.abs(A) @ np.abs(x) + np.abs(b))).all()
        share = np.where(b, BROKEN, PLAINLY_BROKEN)
        is_broken = (excess > share * (np.abs(A) @ size + np.abs(b))).any()
        for g in self.curved:
            value = g(point)
            is_feasible &= value <= FEASIBLE * (np.abs(g.c) @ np.abs(x) + abs(g.const))
            is_broken |= value > PLAINLY_BROKEN * (g.terms(x) + np.abs(g.c) @ size)
        return {"is_feasible": bool(is_feasible), "is_broken": bool(is_broken)}


@dataclass(frozen=True)
class Units:
    """Powers of two, so that a change of units is exact."""

    x: np.ndarray
    f: float
    rows: dict  # by the name of their multipliers

    @classmethod
    def draw(cls, rng, program, decades):
        def factors(count):
            how = rng.choice(["none", "alike", "each"], p=[0.2, 0.3, 0.5])
            powers = rng.uniform(-1, 1, count if how == "each" else 1) * (how != "none")
            return 2.0 ** np.round(powers * decades * np.log2(10)) * np.ones(count)

        counts = {"A_ub": program.b_ub, "A_eq": program.b_eq, "curved": program.curved}
        rows = {name: factors(len(each)) for name, each in counts.items()}
        return cls(factors(program.n), float(factors(1)[0]), rows)

    def program(self, p):
        T, below, equal = np.diag(self.x), self.rows["A_ub"], self.rows["A_eq"]
        return Program(
            p.f.composed(T, self.f),
            below[:, None] * p.A_ub * self.x,
            below * p.b_ub,
            equal[:, None] * p.A_eq * self.x,
            equal * p.b_eq,
            p.lb / self.x,
            p.ub / self.x,
            tuple(g.composed(T, r) for g, r in zip(p.curved, self.rows["curved"], strict=True)),
        )

    def dual(self, dual):
        factors = {"lb": 1 / self.x, "ub": 1 / self.x, **self.rows}
        return {name: values * self.f / factors[name] for name, values in dual.items()}
