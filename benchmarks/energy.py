"""Are wrong prices noticed in an energy model, where penalties and the objective are far larger?

    python benchmarks/energy.py [week | year]... [--prices 20]

Three regions with storage and a carbon cap, in MW and euros. Shed load costs 1e4, 1e9 stands for
"no limit", and the objective is near 1e10. `week` plans the capacities; `year` dispatches fixed
ones, in 237,000 variables. HiGHS's own prices must be `ok`. No unique price that is changed by 1%,
and by over 0.001, may be, whether or not the multipliers of the bounds are supplied too.
"""

import argparse
from collections import Counter
from dataclasses import dataclass
from itertools import islice, product, zip_longest

import highspy
import numpy as np
from scipy import sparse

import kktlab

PEAKS = np.array([60e3, 50e3, 14e3])
LINES = np.array([[-1, -1, 0], [1, 0, -1], [0, 1, 1]])  # what each line brings to each region
LINE_LIMITS = np.array([3000.0, 2000.0, 1000.0])
# By kind of plant: wind, solar, combined-cycle gas and open-cycle gas.
BUILD_COST = np.array([120e3, 45e3, 85e3, 45e3])
RUN_COST = np.array([0.01, 0.01, 70.0, 120.0])
CARBON = np.array([0.0, 0.0, 0.36, 0.55])
BUILT = 1e3 * np.array([[70, 80, 40, 15], [60, 60, 35, 10], [15, 15, 10, 3]])
LOST_LOAD, STORE_COST, EFFICIENCY, NO_LIMIT = 1e4, 20e3, 0.95, 1e9

CHANGE, LEAST_CHANGE = 0.01, 1e-3
NUDGE = 0.01  # of a right side: far above HiGHS's tolerance, and the violation that a pass allows


@dataclass(frozen=True)
class Model:
    """Minimise `cost'x` with `A x <= b` or `A x = b`, and the bounds."""

    cost: np.ndarray
    A: sparse.csr_array
    b: np.ndarray
    is_equation: np.ndarray
    names: np.ndarray  # of each row's constraint
    lb: np.ndarray
    ub: np.ndarray


def weather(hours):
    """The demand by region and hour, and the share of each plant that is available."""
    rng, t = np.random.default_rng(0), np.arange(hours)
    demand, available = np.zeros((3, hours)), np.ones((3, 4, hours))
    for region, peak in enumerate(PEAKS):
        shape = 1 + 0.2 * np.sin(2 * np.pi * (t - 8) / 24) + 0.1 * np.cos(2 * np.pi * t / 8760)
        demand[region] = np.round(peak * (shape + 0.02 * rng.standard_normal(hours)), 1)
        wind = np.zeros(hours)
        for hour in range(1, hours):
            wind[hour] = 0.97 * wind[hour - 1] + 0.3 * rng.standard_normal()
        sun = np.maximum(0, np.sin(2 * np.pi * (t - 6) / 24)) * rng.uniform(0.3, 0.8, hours)
        available[region, :2] = np.round([1 / (1 + np.exp(1 - wind)), sun], 4)
    return demand, available


def build(hours, *, is_dispatch):
    (demand, available), weight = weather(hours), 8760 / hours
    shapes = [(3, 4, 1), (3, 1), (3, 4, hours), *[(3, hours)] * 5]
    ends = np.cumsum([np.prod(shape) for shape in shapes])
    n = ends[-1]
    columns = map(np.reshape, np.split(np.arange(n), ends[:-1]), shapes)
    capacity, store, power, charge, discharge, level, shed, flow = columns

    def rows(*terms):
        """The sums of `coefficient * x[index]`, one row for each entry after broadcasting."""
        parts = np.reshape(
            np.broadcast_arrays(*(v for term in terms for v in term)), (len(terms), 2, -1)
        )
        count = parts.shape[-1]
        places = np.tile(np.arange(count), len(terms)), parts[:, 1].ravel().astype(int)
        return sparse.csr_array((parts[:, 0].ravel(), places), shape=(count, n))

    cost, emissions, lb, ub = np.zeros(n), np.zeros(n), np.zeros(n), np.full(n, np.inf)
    cost[capacity], cost[store] = BUILD_COST[:, None], STORE_COST
    cost[power], cost[shed] = weight * RUN_COST[:, None], weight * LOST_LOAD
    emissions[power] = weight * CARBON[:, None]
    lb[flow], ub[flow] = -LINE_LIMITS[:, None], LINE_LIMITS[:, None]
    ub[capacity] = ub[store] = NO_LIMIT
    if is_dispatch:
        lb[capacity] = ub[capacity] = BUILT[..., None]
        lb[store] = ub[store] = 2e4

    supply = [(1, power[:, kind]) for kind in range(4)] + [
        (LINES[:, [k]], flow[k]) for k in range(3)
    ]
    stored = (1, np.roll(level, 1, axis=1)), (EFFICIENCY, charge), (-1 / EFFICIENCY, discharge)
    constraints = {
        "carbon": (sparse.csr_array([emissions]), 3e8 if is_dispatch else 6e7),
        "available": (rows((1, power), (-available, capacity)), 0),
        "full": (rows((1, level), (-1, store)), 0),
        "fill": (rows((1, charge), (-0.25, store)), 0),
        "drain": (rows((1, discharge), (-0.25, store)), 0),
        "balance": (rows(*supply, (1, discharge), (-1, charge), (1, shed)), demand.ravel()),
        "storage": (rows(*stored, (-1, level)), 0),
    }
    A = sparse.vstack([block for block, _ in constraints.values()], format="csr")
    A.eliminate_zeros()
    b = np.concatenate([np.full(block.shape[0], side) for block, side in constraints.values()])
    names = np.repeat(list(constraints), [block.shape[0] for block, _ in constraints.values()])
    return Model(cost, A, b, np.isin(names, ["balance", "storage"]), names, lb, ub)


def solved(m):
    highs = highspy.Highs()
    highs.silent()
    highs.addVars(len(m.cost), m.lb, m.ub)
    highs.changeColsCost(len(m.cost), np.arange(len(m.cost)), m.cost)
    lower = np.where(m.is_equation, m.b, -np.inf)
    highs.addRows(len(m.b), lower, m.b, m.A.nnz, m.A.indptr[:-1], m.A.indices, m.A.data)
    highs.run()
    return highs


def is_unique(highs, m, row, price):
    """A price is monotone in its right side, so it is unique if it is the same on both sides."""

    def move_to(side):
        highs.changeRowBounds(row, side if m.is_equation[row] else -np.inf, side)

    def holds_at(side):
        move_to(side)
        highs.run()
        is_solved = highs.getModelStatus() == highspy.HighsModelStatus.kOptimal
        return is_solved and np.isclose(-highs.getSolution().row_dual[row], price, rtol=1e-6)

    holds = all(holds_at(m.b[row] + nudge) for nudge in (NUDGE, -NUDGE))
    move_to(m.b[row])
    return holds


def unique_prices(highs, m, prices):
    """Their rows, at random, from each constraint in turn."""
    rng, is_large = np.random.default_rng(0), CHANGE * np.abs(prices) > LEAST_CHANGE
    groups = [
        rng.permutation(np.flatnonzero(is_large & (m.names == k))) for k in np.unique(m.names)
    ]
    rows = (int(row) for turn in zip_longest(*groups) for row in turn if row is not None)
    return (row for row in rows if is_unique(highs, m, row, prices[row]))


def check_prices(name, m, count):
    """Prints the figures, and returns whether they are as they must be."""
    highs, eq = solved(m), m.is_equation
    answer = highs.getSolution()
    x, prices, reduced = (
        np.array(answer.col_value),
        -np.array(answer.row_dual),
        np.array(answer.col_dual),
    )
    problem = kktlab.Problem.from_matrices(
        None, m.cost, m.A[~eq], m.b[~eq], m.A[eq], m.b[eq], m.lb, m.ub
    )
    on_bounds = {"with": {"lb": reduced.clip(min=0), "ub": -reduced.clip(max=0)}, "without": {}}

    def is_ok(prices, bounds):
        dual = {"A_ub": prices[~eq], "A_eq": prices[eq], **on_bounds[bounds]}
        return kktlab.verify(problem, kktlab.Solution({"x": x}, dual)).ok

    print(f"{name}: {len(x):,} variables, objective {m.cost @ x:.6g}, carbon price {prices[0]:.4g}")
    own = {bounds: is_ok(prices, bounds) for bounds in on_bounds}
    rows, passed = list(islice(unique_prices(highs, m, prices), count)), Counter()
    for row, bounds, change in product(rows, on_bounds, (CHANGE, -CHANGE)):
        changed = prices.copy()
        changed[row] *= 1 + change
        if is_ok(changed, bounds):
            passed[bounds] += 1
            price = f"row {row} of {m.names[row]}, {prices[row]:.6g} {change:+.0%}"
            print(f"  ok, wrongly: {price}, {bounds} the bounds' multipliers")
    for bounds in on_bounds:
        print(
            f"  {bounds} the bounds' multipliers: HiGHS's prices ok={own[bounds]};",
            f"{passed[bounds]} of {2 * len(rows)} changed prices ok",
        )
    return all(own.values()) and not passed


def main():
    hours = {"week": 168, "year": 8760}
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("models", nargs="*", metavar="week | year", default=list(hours))
    parser.add_argument("--prices", type=int, default=20, help="how many unique prices to change")
    options = parser.parse_args()
    models = {name: build(hours[name], is_dispatch=name == "year") for name in options.models}
    results = [check_prices(name, model, options.prices) for name, model in models.items()]
    return not all(results)


if __name__ == "__main__":
    raise SystemExit(main())
