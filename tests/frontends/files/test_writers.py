"""One model, as each library writes it.

Maximise 3x + y - w + 5 with 1 <= x + y + w <= 4 and x <= 3. The optimum is 15 at (3, 1, 0), where
the row is worth y's profit, 1. With -y^2/2 added, y's profit there is 0, and the optimum 14.5.
"""

import numpy as np
import pytest

import kktlab


def by_gurobi(path, quadratic):
    gp = pytest.importorskip("gurobipy")
    with gp.Env(params={"OutputFlag": 0}) as env, gp.Model(env=env) as model:
        x, y, w = model.addVar(ub=3, name="x[a,1]"), model.addVar(name="y-1"), model.addVar()
        model.addRange(x + y + w, 1, 4, "cap")
        model.setObjective(3 * x + y - w + 5 - quadratic * y * y / 2, gp.GRB.MAXIMIZE)
        model.write(path)


def by_highs(path, quadratic):
    import highspy

    model = highspy.Highs()
    model.silent()
    x, y, w = model.addVariable(ub=3), model.addVariable(), model.addVariable()
    model.addRow(1, 4, 3, [0, 1, 2], [1, 1, 1])
    model.maximize(3 * x + y - w + 5)
    if quadratic:
        model.passHessian(3, 1, 1, [0, 0, 1], [1], [-1])
    model.writeModel(path)


def by_pyomo(path, quadratic):
    pe = pytest.importorskip("pyomo.environ")
    model = pe.ConcreteModel()
    model.x = pe.Var(["a b", 1, 2], bounds=lambda _, i: (0, 3 if i == "a b" else None))
    x, y, w = model.x.values()
    model.cap = pe.Constraint(expr=(1, x + y + w, 4))
    model.profit = pe.Objective(expr=3 * x + y - w + 5 - quadratic * y**2 / 2, sense=pe.maximize)
    model.write(path, io_options={"symbolic_solver_labels": True})


def by_pulp(path, quadratic):
    pulp = pytest.importorskip("pulp")
    model = pulp.LpProblem("plan", pulp.LpMaximize)
    x, y, w, one = map(pulp.LpVariable, "xywz", (0, 0, 0, 1), (3, None, None, 1))
    model += 3 * x + y - w + 5 * one  # PuLP's files drop a constant
    model += x + y + w <= 4
    model += x + y + w >= 1
    (model.writeLP if path.endswith(".lp") else model.writeMPS)(path)


def by_linopy(path, quadratic):
    model = pytest.importorskip("linopy").Model()
    x, y, w, one = map(model.add_variables, (0, 0, 0, 1), (3, np.inf, np.inf, 1))
    model.add_constraints(x + y + w <= 4)
    model.add_constraints(x + y + w >= 1)
    profit = 3 * x + y - w + 5 * one  # linopy takes no constant
    model.add_objective(profit - 0.5 * y * y if quadratic else profit, sense="max")
    model.to_file(path, progress=False)


@pytest.mark.filterwarnings("ignore::DeprecationWarning")
@pytest.mark.parametrize("suffix", ["lp", "mps"])
@pytest.mark.parametrize(
    ("write", "quadratic"),
    [(write, q) for write in (by_gurobi, by_highs, by_pyomo, by_linopy) for q in (0, 1)]
    + [(by_pulp, 0)],
)
def test_each_library_and_format_gives_the_same_optimum_and_price(
    tmp_path, write, quadratic, suffix
):
    write(path := str(tmp_path / f"a.{suffix}"), quadratic)
    problem = kktlab.read(path)
    solution = kktlab.solve(problem)
    certificate = kktlab.verify(problem, solution)
    assert certificate.ok and certificate.objective == pytest.approx(15 - quadratic / 2)
    prices = zip(problem.form.constraints[0].labels, solution.dual["rows"], strict=True)
    price = sum(value for name, value in prices if "CONSTANT" not in name)
    assert price == pytest.approx(1 - quadratic, abs=1e-4)


@pytest.mark.parametrize("suffix", ["lp", "mps"])
@pytest.mark.parametrize("answer", ["sol", "json"])
def test_gurobi_cones_with_its_own_answer(tmp_path, suffix, answer):
    # |(3, 4)| <= t and 9 <= 2 y z give t = 5 and y = z = 3 / sqrt(2).
    gp = pytest.importorskip("gurobipy")
    settings = {"OutputFlag": 0, "BarQCPConvTol": 1e-10, "JSONSolDetail": 1}
    with gp.Env(params=settings) as env, gp.Model(env=env) as model:
        a, b, t, y, z = model.addVars(5, name="v").values()
        model.addConstr(a >= 3, "same")
        model.addConstr(b >= 4, "same")
        model.addConstr(a * a + b * b <= t * t)
        model.addConstr(a * a <= 2 * y * z)
        model.setObjective(t + y + z + 1)
        model.optimize()
        for name in (suffix, answer):
            model.write(str(tmp_path / f"a.{name}"))
    problem = kktlab.read(tmp_path / f"a.{suffix}")
    certificate = kktlab.verify(problem, kktlab.read_solution(tmp_path / f"a.{answer}", problem))
    assert certificate.ok and certificate.objective == pytest.approx(6 + 3 * np.sqrt(2))
