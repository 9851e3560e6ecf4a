"""How long kktlab takes to read a large model, beside writing it to a file and solving it.

The model is the hourly dispatch of three regions with storage and a carbon cap. Times are the
processor's, and reading is all that `verify` does before it starts to check.

    python benchmarks/reading_models.py [HOURS]
"""

import gc
import sys
import tempfile
import time
from pathlib import Path

import gurobipy
import highspy
import linopy
import numpy as np
import pandas as pd
import pyomo.environ as pe
import xarray as xr

from kktlab.api.problem import as_problem
from kktlab.model import to_claim

REGIONS = pd.Index(["north", "south", "coast"], name="region")
PLANTS = pd.Index(["wind", "solar", "ccgt", "ocgt"], name="plant")
LINES = pd.RangeIndex(3, name="line")
PEAKS = np.array([60e3, 50e3, 14e3])
CAPACITY = 1e3 * np.array([[70, 80, 40, 15], [60, 60, 35, 10], [15, 15, 10, 3]])
RUN_COST, CARBON = np.array([0.01, 0.01, 70, 120]), np.array([0, 0, 0.36, 0.55])
LINE_LIMIT = np.array([3000.0, 2000, 1000])
IMPORTS = np.array([[-1, -1, 0], [1, 0, -1], [0, 1, 1]])  # by region and line
STORE, EFFICIENCY, LOST_LOAD, CARBON_CAP = 2e4, 0.95, 1e4, 3e8


def weather(hours):
    """Demand by region and hour, and the share that is available by region, plant and hour."""
    random, t = np.random.default_rng(0), np.arange(hours)
    shape = 1 + 0.2 * np.sin(2 * np.pi * (t - 8) / 24) + 0.1 * np.cos(2 * np.pi * t / 8760)
    demand = PEAKS[:, None] * (shape + 0.02 * random.standard_normal((3, hours)))
    wind, available = np.zeros((3, hours)), np.ones((3, 4, hours))
    for hour in t[1:]:
        wind[:, hour] = 0.97 * wind[:, hour - 1] + 0.3 * random.standard_normal(3)
    available[:, 0] = 1 / (1 + np.exp(1 - wind))
    available[:, 1] = np.sin(2 * np.pi * (t - 6) / 24).clip(0) * random.uniform(0.3, 0.8, hours)
    return demand.round(1), available.round(4)


def in_pyomo(hours):
    demand, available = (each.tolist() for each in weather(hours))
    R, G, T = list(REGIONS), list(PLANTS), range(hours)
    m = pe.ConcreteModel()
    m.capacity = pe.Var(R, G, bounds=lambda m, r, g: (CAPACITY[R.index(r), G.index(g)],) * 2)
    m.store = pe.Var(R, bounds=(STORE, STORE))
    m.power = pe.Var(R, G, T, bounds=(0, None))
    m.charge, m.discharge, m.level, m.shed = (pe.Var(R, T, bounds=(0, None)) for _ in range(4))
    m.flow = pe.Var(range(3), T, bounds=lambda m, k, t: (-LINE_LIMIT[k], LINE_LIMIT[k]))

    @m.Constraint(R, G, T)
    def within(m, r, g, t):
        return m.power[r, g, t] <= available[R.index(r)][G.index(g)][t] * m.capacity[r, g]

    @m.Constraint(R, T)
    def balance(m, r, t):
        imports = sum(int(IMPORTS[R.index(r), k]) * m.flow[k, t] for k in range(3))
        local = sum(m.power[r, g, t] for g in G) + m.discharge[r, t] - m.charge[r, t]
        return local + imports + m.shed[r, t] == demand[R.index(r)][t]

    @m.Constraint(R, T)
    def storage(m, r, t):
        change = EFFICIENCY * m.charge[r, t] - m.discharge[r, t] / EFFICIENCY
        return m.level[r, t] == m.level[r, (t - 1) % hours] + change

    def yearly(rates):
        by_plant = dict(zip(G, (8760 / hours * rates).tolist(), strict=True))
        return sum(by_plant[g] * power for (_, g, _), power in m.power.items())

    m.full = pe.Constraint(R, T, rule=lambda m, r, t: m.level[r, t] <= m.store[r])
    m.fill = pe.Constraint(R, T, rule=lambda m, r, t: m.charge[r, t] <= m.store[r] / 4)
    m.drain = pe.Constraint(R, T, rule=lambda m, r, t: m.discharge[r, t] <= m.store[r] / 4)
    m.carbon = pe.Constraint(expr=yearly(CARBON) <= CARBON_CAP)
    m.cost = pe.Objective(expr=yearly(RUN_COST) + 8760 / hours * LOST_LOAD * sum(m.shed.values()))
    m.dual = pe.Suffix(direction=pe.Suffix.IMPORT)
    return m


def in_linopy(hours):
    T, m, weight = pd.RangeIndex(hours, name="hour"), linopy.Model(), 8760 / hours
    demand, available = weather(hours)
    built, limit = xr.DataArray(CAPACITY, [REGIONS, PLANTS]), xr.DataArray(LINE_LIMIT, [LINES])
    capacity = m.add_variables(built, built, name="capacity")
    store = m.add_variables(STORE, STORE, [REGIONS], name="store")
    power = m.add_variables(0, coords=[REGIONS, PLANTS, T], name="power")
    charge, discharge, level, shed = (
        m.add_variables(0, coords=[REGIONS, T], name=name)
        for name in ("charge", "discharge", "level", "shed")
    )
    flow = m.add_variables(-limit, limit, [LINES, T], name="flow")
    imports = (xr.DataArray(IMPORTS, [REGIONS, LINES]) * flow).sum("line")
    supply = power.sum("plant") + discharge - charge + imports + shed
    change = EFFICIENCY * charge - discharge / EFFICIENCY
    rows = {
        "within": power - xr.DataArray(available, [REGIONS, PLANTS, T]) * capacity <= 0,
        "balance": supply == xr.DataArray(demand, [REGIONS, T]),
        "storage": level - level.roll(hour=1) - change == 0,
        "full": level - store <= 0,
        "fill": charge - store / 4 <= 0,
        "drain": discharge - store / 4 <= 0,
        "carbon": (xr.DataArray(weight * CARBON, [PLANTS]) * power).sum() <= CARBON_CAP,
    }
    for name, row in rows.items():
        m.add_constraints(row, name=name)
    running = (xr.DataArray(weight * RUN_COST, [PLANTS]) * power).sum()
    m.add_objective(running + weight * LOST_LOAD * shed.sum())
    return m


def seconds(step, repeats=3):
    times = []
    for _ in range(repeats):
        gc.collect()
        start = time.process_time()
        step()
        times.append(time.process_time() - start)
    return min(times)


def read(model, *, solved=True):
    problem = as_problem(model)
    if solved:
        to_claim(problem.form, problem.statement.translate(None))


def main(hours, folder):
    def row(name, reading, what, other):
        print(f"| {name} | {reading:.2f} s | {what} | {other:.2f} s | {reading / other:.2f} |")

    print("| Read from | kktlab | Beside | | Ratio |\n|---|---|---|---|---|")
    path, model = str(folder / "dispatch.lp"), in_pyomo(hours)
    pe.SolverFactory("highs").solve(model)
    row("Pyomo", seconds(lambda: read(model)), "its LP file", seconds(lambda: model.write(path)))
    model.write(path, io_options={"symbolic_solver_labels": True})
    model = highspy.Highs()
    model.silent()
    model.readModel(path)
    solving = seconds(model.run, 1)
    row("highspy", seconds(lambda: read(model)), "HiGHS's solve", solving)
    # The licence that comes with gurobipy solves no model this large, so it holds no answer.
    model = gurobipy.read(path, gurobipy.Env(params={"OutputFlag": 0}))
    row("gurobipy", seconds(lambda: read(model, solved=False)), "HiGHS's solve", solving)
    model = in_linopy(hours)
    model.solve("highs", io_api="direct", output_flag=False)
    row("linopy", seconds(lambda: read(model)), "HiGHS's solve", solving)


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as name:
        main(int(sys.argv[1]) if sys.argv[1:] else 8760, Path(name))
