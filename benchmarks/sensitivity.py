"""Are the price intervals and ranges right, and what do they cost?

    python benchmarks/sensitivity.py [degenerate | curved | ranging | week | year | FILE]...

`degenerate`: LPs with ties and redundant rows, in mixed units, against exact solves of the
perturbed problems. `curved`: QPs and cone problems with redundant constraints, against their
tangent LPs and difference quotients. `ranging`: nondegenerate LPs against HiGHS's ranging.
`week` and `year`: the time on the model of energy.py, in solves by HiGHS. An MPS or LP file: the
time for all of its prices and ranges.
"""

import argparse
import time
import warnings
from collections import Counter
from contextlib import suppress
from dataclasses import dataclass, replace
from fractions import Fraction

import cvxpy as cp
import highspy
import numpy as np
from flint import fmpq

import kktlab

if __package__:
    from . import energy
    from .soundness.rational import minimise, rational
else:
    import energy
    from soundness.rational import minimise, rational

# With these small whole numbers, no two breakpoints are as near as the one, or as far as the other.
NEAR, FAR = fmpq(1, 10**9), fmpq(10**9)


@dataclass(frozen=True)
class LP:
    """Minimise `sense c'x` over `0 <= x <= top`, or over all `x` if `top` is None. Each row is
    `<= b`, `= b` or `>= b`: 1, 0 or -1."""

    c: np.ndarray
    A: np.ndarray
    b: np.ndarray
    kinds: np.ndarray
    sense: int
    top: float | None = 9.0

    def value(self):
        """The exact optimal value, or None if there is no optimum."""
        n, below, above = len(self.c), self.kinds >= 0, self.kinds <= 0
        box = np.eye(n) * (self.top is not None)
        A = rational(np.vstack([self.A[below], -self.A[above], box]))
        b = np.r_[self.b[below], -self.b[above], rational(np.full(n, self.top or 0))]
        lb = np.full(n, -np.inf if self.top is None else 0)
        found = minimise(rational(np.zeros((n, n))), self.sense * self.c, A, b, lb)
        return None if found is None else self.c @ found[0]

    def with_entry(self, part, index, value):
        changed = getattr(self, part).copy()
        changed[index] = value
        return replace(self, **{part: changed})

    def solved(self, rows, columns, money):
        """By HiGHS, with each row, variable and the objective multiplied by its unit."""
        highs, b, A = highspy.Highs(), self.b.astype(float) * rows, self.A * rows[:, None] / columns
        highs.silent()
        highs.addVars(len(columns), 0 * columns, self.top * columns)
        cost = money * self.c.astype(float) / columns
        highs.changeColsCost(len(columns), np.arange(len(columns)), cost)
        for a, side, kind in zip(A, b, self.kinds, strict=True):
            limits = side if kind <= 0 else -np.inf, side if kind >= 0 else np.inf
            highs.addRow(*limits, np.count_nonzero(a), np.flatnonzero(a), a[a != 0])
        if self.sense < 0:
            highs.changeObjectiveSense(highspy.ObjSense.kMaximize)
        highs.run()
        return highs


def degenerate_lp(rng):
    """Most rows pass through one planted optimum, and many of their multipliers are zero."""
    n, m, sense = rng.integers(2, 6), rng.integers(2, 7), rng.choice([-1, 1])
    A = rng.integers(-3, 4, (m, n)) * (rng.random((m, n)) < 0.7)
    if rng.random() < 0.3:
        A[-1] = A[0] + A[m // 2]
    x, kinds = rng.integers(0, 4, n), rng.choice([-1, 0, 1], m, p=[0.4, 0.2, 0.4])
    slack = kinds * (rng.random(m) < 0.25)
    y = np.where(kinds, kinds, rng.choice([-1, 1], m)) * rng.integers(0, 3, m) * (slack == 0)
    c = sense * (rng.integers(0, 3, n) * (x == 0) - A.T @ y)
    return LP(rational(c), A, rational(A @ x + slack), kinds, int(sense))


def fraction(value):
    return fmpq(*Fraction(value).limit_denominator(10**5).as_integer_ratio())


def is_last(holds, start, end, direction):
    """Whether `holds` is true as far as `end`, and no further."""
    if np.isinf(end):
        return end * direction > 0 and holds(start + direction * FAR)
    exact = fraction(end)
    is_near = np.isclose(float(exact), end, 1e-8, 1e-8) and direction * (exact - start) >= 0
    return is_near and holds(exact) and not holds(exact + direction * NEAR)


def degenerate(seed):
    """For each end: what it is, and whether it is right."""
    rng = np.random.default_rng(seed)
    lp = degenerate_lp(rng)
    spread = 2 * (seed % 3 == 2)
    rows, columns, (money,) = (
        10.0 ** rng.integers(-spread, spread + 1, k) for k in (*lp.A.shape, 1)
    )
    highs = lp.solved(rows, columns, money)
    found = kktlab.sensitivity(highs, kktlab.solve(highs) if seed % 2 else None)
    for i, ends in enumerate(found.constraints.to_numpy()[: len(rows)]):
        yield from row_ends(lp, i, ends[:2] * rows[i] / money, ends[2:] / rows[i])
    for j, (value, _, *ends) in enumerate(found.variables.to_numpy()):
        yield from cost_ends(lp, j, value / columns[j], np.array(ends) * columns[j] / money)


def row_ends(lp, i, prices, ends):
    best = lp.value()
    for direction, price, end in zip((-1, 1), prices[:: lp.sense], ends, strict=True):
        moved = lp.with_entry("b", i, lp.b[i] + direction * NEAR).value()
        slope = None if moved is None else (moved - best) / (direction * NEAR)
        true = lp.sense * direction * np.inf if slope is None else float(slope)
        yield "price", price, np.isclose(price, true, 1e-8, 1e-8)

        def is_linear(side, slope=slope):
            return lp.with_entry("b", i, side).value() == best + (slope or 0) * (side - lp.b[i])

        yield "rhs", end, not np.isnan(end) and is_last(is_linear, lp.b[i], end, direction)


def cost_ends(lp, j, value, ends):
    """The point stays optimal while the optimal value changes at the rate `value`."""
    best = lp.value()

    def slope_to(cost):
        there = lp.with_entry("c", j, cost).value()
        return np.nan if there is None else (there - best) / (cost - lp.c[j])

    for direction, end in zip((-1, 1), ends, strict=True):
        first = slope_to(lp.c[j] + direction * NEAR)

        def stays_optimal(cost, first=first):
            return cost == lp.c[j] or (abs(float(first) - value) < 1e-6 and slope_to(cost) == first)

        yield "cost", end, not np.isnan(end) and is_last(stays_optimal, lp.c[j], end, direction)


def curved(seed):
    """Linear rows, one of them redundant, and a curved one, all through a planted optimum."""
    rng, kind = np.random.default_rng(seed), seed % 6
    n = rng.integers(2, 5)
    x, at, A = cp.Variable(n), rng.integers(1, 4, n), rng.integers(-2, 3, (3, n)).astype(float)
    A[:, 0] = rng.integers(1, 3, 3)  # so that a strictly feasible point exists
    u = np.r_[1.0, rng.integers(1, 3, n - 1)]
    length = np.linalg.norm(u)
    function, gradient = [
        (u @ x, u),
        (u @ x, u),
        (cp.norm(x - at + u), u / length),
        (cp.sum_squares(x - at + u), 2 * u),
        (cp.log_sum_exp(x - at + np.log(u)), u / u.sum()),
        (cp.lambda_max(cp.diag(x - at)), np.full(n, 1 / n)),
    ][kind]
    A[2] = [A[0] + A[1], gradient + A[0], A[2]][rng.integers(3)]
    y, x.value = rng.integers(0, 3, 4), at
    balance, shift = A.T @ y[:3] + y[3] * gradient, cp.Parameter(4, value=np.zeros(4))
    objective = cp.sum_squares(x - at) - balance @ x + (kind == 1) * cp.norm1(x - at)
    rows = [-A @ x >= -A @ at + shift[:3], function <= function.value + shift[3]]
    problem = cp.Problem(cp.Minimize(objective), rows)
    found = kktlab.sensitivity(problem).constraints

    # Its tangent problem is an LP, whose optimal value is the directional derivative.
    d = cp.Variable(n)
    growth = cp.max(d) if kind == 5 else gradient @ d
    tangent = cp.Problem(
        cp.Minimize((kind == 1) * cp.norm1(d) - balance @ d),
        [-A @ d >= shift[:3], growth <= shift[3]],
    )

    def value(row, step):
        """NaN where Clarabel does not reach this accuracy."""
        shift.value = step * np.eye(4)[row]
        accurate = dict.fromkeys(("tol_gap_abs", "tol_gap_rel", "tol_feas"), 1e-10)
        with suppress(cp.SolverError), warnings.catch_warnings(action="ignore"):
            problem.solve("CLARABEL", warm_start=False, **accurate)
            return problem.value if problem.status == "optimal" else np.nan
        return np.nan

    x.value = at
    best = objective.value
    for row, (_, low, high, *_) in enumerate(found.itertuples()):
        for direction, price in ((-1, low), (1, high)):
            shift.value = direction * np.eye(4)[row]
            true = direction * tangent.solve("CLARABEL", warm_start=False)
            yield "derivative", price, np.isclose(price, true, 1e-3, 1e-3)
            for step in direction * np.array([1e-3, 1e-4, 1e-5]):
                quotient = (4 * value(row, step / 2) - value(row, step) - 3 * best) / step
                if np.isclose(quotient, true, 5e-4, 5e-4):  # so the step is short enough
                    yield "quotient", price, np.isclose(price, quotient, 1e-3, 1e-3)
                    break


def ranging(seed):
    """HiGHS ranges the value of an inactive row and not its limit, so those are left out."""
    rng = np.random.default_rng(seed)
    m, n = rng.integers(3, 15, 2)
    A, kinds = rng.normal(size=(m, n)), rng.choice([-1, 1], m)
    kinds[0] = 0
    b = A @ rng.uniform(1, 5, n) + kinds * rng.random(m)
    lp = LP(rng.normal(size=n), A, b, kinds, rng.choice([-1, 1]))
    highs = lp.solved(np.ones(m), np.ones(n), 1.0)
    found, answer, ranges = kktlab.sensitivity(highs), highs.getSolution(), highs.getRanging()[1]
    is_active = np.array(answer.row_dual) != 0
    rows, columns = found.constraints[:m][is_active], found.variables
    for kind, ours, theirs in (
        ("price", rows.price_low, np.array(answer.row_dual)[is_active]),
        ("price", rows.price_high, np.array(answer.row_dual)[is_active]),
        ("rhs", rows.rhs_low, np.array(ranges.row_bound_dn.value_)[is_active]),
        ("rhs", rows.rhs_high, np.array(ranges.row_bound_up.value_)[is_active]),
        ("reduced cost", columns.reduced_cost, answer.col_dual),
        ("cost", columns.cost_low, ranges.col_cost_dn.value_[:n]),
        ("cost", columns.cost_high, ranges.col_cost_up.value_[:n]),
    ):
        for end, true in zip(ours, theirs, strict=True):
            yield kind, end, np.isclose(end, true, 1e-7, 1e-9)


def campaign(family, count):
    """Prints the figures, and returns whether every end is right."""
    outcomes = Counter()
    for seed in range(count):
        for kind, end, is_right in family(seed):
            outcome = "right" if is_right else "NaN" if np.isnan(end) else "wrong"
            outcomes[f"{kind} {outcome}"] += 1
            if not is_right:
                print(f"  seed {seed}: a {kind} of {end}")
    print(f"{family.__name__}, {count} problems: {dict(sorted(outcomes.items()))}")
    return all(key.endswith("right") for key in outcomes)


def timed(work):
    start = time.process_time()
    return work(), time.process_time() - start


def timing(name):
    model = energy.build(168 if name == "week" else 8760, is_dispatch=name == "year")
    highs, solve = timed(lambda: energy.solved(model))
    rows = np.flatnonzero(np.isin(model.names, ["balance", "carbon"]))
    rows = rows if name == "week" else rows[[4000]]
    list(ranging(0))  # so that no import is timed
    cert, verify = timed(lambda: kktlab.verify(highs))
    names = [cert.record.form.row_name(row) for row in rows]
    print(f"{name}: HiGHS solves it in {solve:.2f} s, and verify takes {verify:.2f} s")
    print(f"  printing the certificate: {timed(lambda: str(cert))[1]:.2f} s")
    is_whole = True
    for ranges in (False, True):
        found, seconds = timed(lambda r=ranges: kktlab.sensitivity(highs, names=names, ranges=r))
        is_whole &= not found.reasons
        what = f"prices{' and ranges' * ranges} of {len(names)} rows, verify included"
        print(
            f"  {what}: {seconds:.2f} s, or {seconds / solve:.1f} solves; {len(found.reasons)} NaN"
        )
    return is_whole


def timing_of_file(path):
    highs = highspy.Highs()
    highs.silent()
    highs.readModel(path)
    solve = timed(highs.run)[1]
    list(ranging(0))
    found, seconds = timed(lambda: kktlab.sensitivity(highs))
    count = len(found.constraints) + len(found.variables)
    print(f"{path}: HiGHS solves it in {solve:.3f} s. Its {count:,} constraints and variables")
    print(f"  take {seconds:.2f} s; {len(found.reasons)} have a NaN")
    return not found.reasons


def main():
    families = {"degenerate": (degenerate, 500), "curved": (curved, 120), "ranging": (ranging, 200)}
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("parts", nargs="*", default=[*families, "week", "year"])
    parser.add_argument("--count", type=int, help="how many problems of each family")
    options = parser.parse_args()
    results = [
        campaign(families[part][0], options.count or families[part][1])
        if part in families
        else (timing if part in ("week", "year") else timing_of_file)(part)
        for part in options.parts
    ]
    return not all(results)


if __name__ == "__main__":
    raise SystemExit(main())
