"""A convex program as plain data, apart from any frontend, and its exact evaluation."""

from dataclasses import dataclass, replace

import numpy as np

from .atoms import Atom
from .judge import ROUNDING, Value, multiplier_standing
from .rational import rational
from .truth import exact, mp

LINEAR = ("A_ub", "A_eq", "lb", "ub")  # the names of the multipliers, in the order of the rows


def largest(x):
    """Every variable as large as the point's largest entry, or 1 at the origin."""
    return np.full(len(x), np.abs(x).max() or 1.0)


def linear_values(A, b, x, is_equation=False):
    """The rows of `A x <= b`, or of `A x = b`, at the doubles `x`."""
    point, magnitudes, constants = exact(x), np.abs(A), np.where(b == np.inf, 0, np.abs(b))
    terms, sizes = magnitudes @ np.abs(x) + constants, magnitudes @ largest(x) + constants
    excess = [
        mp.fdot(row[row != 0], point[row != 0]) - limit for row, limit in zip(A, b, strict=True)
    ]
    excess = np.abs(excess) if is_equation else excess
    return list(map(Value, excess, terms, sizes, sizes))


@dataclass(frozen=True)
class Piece:
    """`weight * atom(A x + b)`."""

    weight: float
    atom: Atom
    A: np.ndarray
    b: np.ndarray

    def argument(self, x):
        return exact(self.A) @ x + self.b

    def terms(self, x, magnitudes):
        """The value, plus each term of the argument times the slope in it."""
        u, spread = self.argument(x), np.abs(self.A) @ magnitudes + np.abs(self.b)
        if mp.isinf(value := self.atom.value(u)):
            return mp.zero
        moves = np.diag(exact(ROUNDING * spread))
        changes = (
            max(abs(self.atom.value(u + s * move) - value) for s in (-1, 1)) for move in moves
        )
        return self.weight * (abs(value) + sum(changes) / ROUNDING)

    def unsigned(self, magnitudes):
        """The argument's terms, and the value if none of them cancelled."""
        spread = np.abs(self.A) @ magnitudes + np.abs(self.b)
        return self.weight * (spread.sum() + abs(self.atom.value(exact(spread))))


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

    def terms(self, x, magnitudes=None):
        """All but the constant, at the doubles `x`, if the variables had these magnitudes."""
        size = np.abs(x) if magnitudes is None else magnitudes
        total = np.abs(self.c) @ exact(size) + sum(p.terms(exact(x), size) for p in self.pieces)
        return total if self.P is None else total + exact(size) @ np.abs(self.P) @ size / 2

    def at(self, x, *, is_row):
        """The constant is part of a row's size, and never of the objective's."""
        least = self.terms(x, largest(x)) + is_row * abs(self.const)
        size = least + sum(p.unsigned(largest(x)) for p in self.pieces)
        return Value(self(exact(x)), self.terms(x) + abs(self.const), size, least)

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

    def linear(self):
        """`(A, b)` for each name in LINEAR."""
        eye = np.eye(self.n)
        return [(self.A_ub, self.b_ub), (self.A_eq, self.b_eq), (-eye, -self.lb), (eye, self.ub)]

    def domains(self):
        return [(-p.A[[*p.atom.positive]], p.b[[*p.atom.positive]]) for p in self.pieces]

    def inequalities(self):
        """Every linear constraint and domain as `A x <= b`."""
        below, equal, *bounds = self.linear()
        parts = [below, equal, (-self.A_eq, -self.b_eq), *bounds, *self.domains()]
        A, b = (np.concatenate(each) for each in zip(*parts, strict=True))
        return A[b != np.inf], b[b != np.inf]

    def constraints(self, x):
        parts = zip(LINEAR, self.linear(), strict=True)
        rows = [row for name, (A, b) in parts for row in linear_values(A, b, x, name == "A_eq")]
        return [*rows, *(g.at(x, is_row=True) for g in self.curved)]

    def at(self, x):
        """The objective, and every constraint and domain, at the doubles `x`."""
        domains = [row for A, b in self.domains() for row in linear_values(A, b, x)]
        return self.f.at(x, is_row=False), (*self.constraints(x), *domains)

    def priced_terms(self, x, dual):
        """The constraints' terms, weighted by their multipliers."""
        total = sum(
            np.abs(dual[name]) @ (np.abs(A) @ np.abs(x) + np.where(dual[name], np.abs(b), 0))
            for name, (A, b) in zip(LINEAR, self.linear(), strict=True)
        )
        curved = zip(dual["curved"], self.curved, strict=True)
        return total + float(sum(weight * (g.terms(x) + abs(g.const)) for weight, g in curved))

    def quadratic(self):
        """The objective's `P`, `c` and constant as rationals, if its pieces are sums of squares."""
        f = self.f
        P = rational(np.zeros((self.n, self.n)) if f.P is None else f.P)
        c, const = rational(f.c), rational(f.const)
        for piece in f.pieces:
            weight, A, b = map(rational, (piece.weight, piece.A, piece.b))
            P, c, const = P + A.T @ A * weight * 2, c + b @ A * weight * 2, const + b @ b * weight
        return P, c, const

    def multiplier_standing(self, given, x, known, best, gradient=None):
        """Of `given` at the claim `x`, where `known` are optimal at `best` with this gradient."""
        names = (*LINEAR, "curved")
        is_equation = np.concatenate([np.full(len(known[k]), k == "A_eq") for k in names])
        given, known = (np.concatenate([each[k] for k in names]) for each in (given, known))
        rows = self.constraints(best), self.constraints(x)
        A = np.vstack([A for A, _ in self.linear()])
        stationarity = None if gradient is None else (A.T, -gradient)
        return multiplier_standing(given, known, is_equation, *rows, stationarity)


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
