"""One description of a small program, written in each modelling library and solved there."""

import math
from dataclasses import dataclass, field, replace
from typing import Any

import gurobipy
import highspy
import linopy
import numpy as np
import pulp
import pyomo.environ as pyomo
from ortools.linear_solver import pywraplp

INF = math.inf


@dataclass(frozen=True)
class Spec:
    """Terms are by a variable's name, or by a pair of names for a product."""

    bounds: dict
    objective: dict
    rows: dict  # name: (lower, terms, upper)
    maximize: bool = False
    constant: float = 0.0
    integers: tuple = ()

    def negated(self):
        objective = {key: -c for key, c in self.objective.items()}
        return replace(
            self, objective=objective, constant=-self.constant, maximize=not self.maximize
        )

    def shifted(self, row, step):
        lower, terms, upper = self.rows[row]
        return replace(self, rows=self.rows | {row: (lower + step, terms, upper + step)})

    def without_ranges(self):
        """For the libraries that have none: the lower limit becomes a row of its own."""
        rows = {}
        for name, (lower, terms, upper) in self.rows.items():
            if -INF < lower < upper < INF:
                rows[f"{name}_low"], lower = (lower, terms, INF), -INF
            rows[name] = lower, terms, upper
        return replace(self, rows=rows)


@dataclass
class Written:
    model: Any
    variables: dict
    rows: dict = field(default_factory=dict)
    results: Any = None  # Pyomo's, where the model itself cannot hold the status


def total(terms, x):
    parts = [
        c * x[key] if isinstance(key, str) else c * x[key[0]] * x[key[1]]
        for key, c in terms.items()
    ]
    return sum(parts[1:], parts[0])


def relation(lower, body, upper):
    return body == upper if lower == upper else body <= upper if upper < INF else body >= lower


def finite(limit):
    return None if math.isinf(limit) else limit


class Pyomo:
    def write(self, spec):
        model = pyomo.ConcreteModel()
        written = Written(model, {name: pyomo.Var() for name in spec.bounds})
        for name, variable in written.variables.items():
            model.add_component(name, variable)
            variable.domain = pyomo.Integers if name in spec.integers else pyomo.Reals
            variable.bounds = tuple(map(finite, spec.bounds[name]))
        for name, (lower, terms, upper) in spec.rows.items():
            body = total(terms, written.variables)
            stated = body == upper if lower == upper else (finite(lower), body, finite(upper))
            written.rows[name] = pyomo.Constraint(expr=stated)
            model.add_component(name, written.rows[name])
        model.goal = pyomo.Objective(
            expr=total(spec.objective, written.variables) + spec.constant,
            sense=pyomo.maximize if spec.maximize else pyomo.minimize,
        )
        if not spec.integers:
            model.dual = pyomo.Suffix(direction=pyomo.Suffix.IMPORT)
            model.rc = pyomo.Suffix(direction=pyomo.Suffix.IMPORT)
        return written

    def solve(self, written, solver):
        paths = {"executable": pulp.PULP_CBC_CMD.pulp_cbc_path} if solver == "cbc" else {}
        factory = pyomo.SolverFactory(solver, **paths)
        if solver.startswith("gurobi"):
            factory.options.update({"QCPDual": 1, "BarQCPConvTol": 1e-10})
        results = factory.solve(written.model, load_solutions=False)
        if pyomo.check_optimal_termination(results):
            written.model.solutions.load_from(results)
            return pyomo.value(written.model.goal)
        written.results = results

    def spoil(self, written, name, value):
        written.variables[name].set_value(value, skip_validation=True)

    def save(self, written, path):
        written.model.write(str(path), io_options={"symbolic_solver_labels": True})


class Pulp:
    def write(self, spec):
        model = pulp.LpProblem("test", pulp.LpMaximize if spec.maximize else pulp.LpMinimize)
        x = {
            name: model.add_variable(
                name, *map(finite, ends), "Integer" if name in spec.integers else "Continuous"
            )
            for name, ends in spec.bounds.items()
        }
        written = Written(model, x)
        model += total(spec.objective, x) + spec.constant
        for name, (lower, terms, upper) in spec.without_ranges().rows.items():
            written.rows[name] = relation(lower, total(terms, x), upper)
            model += written.rows[name], name
        return written

    def solve(self, written, solver):
        paths = {"path": pulp.PULP_CBC_CMD.pulp_cbc_path} if solver == "COIN_CMD" else {}
        written.model.solve(pulp.getSolver(solver, msg=False, **paths))
        return pulp.value(written.model.objective or 0)

    def spoil(self, written, name, value):
        written.variables[name].varValue = value

    def save(self, written, path):
        if path.suffix == ".lp":
            written.model.writeLP(str(path))
        else:
            written.model.writeMPS(str(path))


class Linopy:
    def write(self, spec):
        model = linopy.Model()
        x = {
            name: model.add_variables(*ends, name=name, integer=name in spec.integers)
            for name, ends in spec.bounds.items()
        }
        written = Written(model, x)
        for name, (lower, terms, upper) in spec.without_ranges().rows.items():
            written.rows[name] = model.add_constraints(
                relation(lower, total(terms, x), upper), name=name
            )
        objective = total(spec.objective, x)
        if spec.constant:  # linopy takes none
            objective += spec.constant * model.add_variables(1, 1, name="one")
        model.add_objective(objective, sense="max" if spec.maximize else "min")
        return written

    def solve(self, written, solver):
        written.model.solve(solver, io_api="direct")
        return written.model.objective.value

    def spoil(self, written, name, value):
        written.variables[name].solution = written.variables[name].solution * 0 + value

    def save(self, written, path):
        written.model.to_file(path, progress=False)


class Gurobi:
    def write(self, spec):
        model = gurobipy.Model()
        model.Params.OutputFlag, model.Params.QCPDual, model.Params.BarQCPConvTol = 0, 1, 1e-10
        x = {
            name: model.addVar(*ends, name=name, vtype="I" if name in spec.integers else "C")
            for name, ends in spec.bounds.items()
        }
        written = Written(model, x)
        for name, (lower, terms, upper) in spec.rows.items():
            if -INF < lower < upper < INF:
                written.rows[name] = model.addRange(total(terms, x), lower, upper, name)
            else:
                written.rows[name] = model.addConstr(relation(lower, total(terms, x), upper), name)
        model.setObjective(total(spec.objective, x) + spec.constant, -1 if spec.maximize else 1)
        return written

    def solve(self, written, solver):
        written.model.optimize()
        return written.model.ObjVal if written.model.SolCount else None

    def save(self, written, path):
        written.model.write(str(path))


class Highs:
    def write(self, spec):
        model = highspy.Highs()
        model.silent()
        x = {name: model.addVariable(*ends, name=name) for name, ends in spec.bounds.items()}
        written = Written(model, x)
        for name in spec.integers:
            model.setInteger(x[name])
        for name, (lower, terms, upper) in spec.rows.items():
            written.rows[name] = model.addConstr(total(terms, x) == [lower, upper], name=name)
        linear = {key: c for key, c in spec.objective.items() if isinstance(key, str)}
        sense = highspy.ObjSense.kMaximize if spec.maximize else highspy.ObjSense.kMinimize
        model.setObjective(total(linear, x) + spec.constant, sense)
        Q = np.zeros((len(x), len(x)))
        for first, second in spec.objective.keys() - linear.keys():
            Q[x[first].index, x[second].index] = spec.objective[first, second]
        if Q.any():
            columns, rows = np.triu(Q + Q.T).nonzero()
            starts = np.searchsorted(columns, range(len(x)))
            model.passHessian(len(x), len(rows), 1, starts, rows, (Q + Q.T)[rows, columns])
        return written

    def solve(self, written, solver):
        written.model.run()
        return written.model.getObjectiveValue()

    def save(self, written, path):
        written.model.writeModel(str(path))


class OrTools:
    def write(self, spec, solver="GLOP"):
        model = pywraplp.Solver.CreateSolver(solver)
        x = {
            name: model.Var(*ends, name in spec.integers, name)
            for name, ends in spec.bounds.items()
        }
        written = Written(model, x)
        for name, (lower, terms, upper) in spec.rows.items():
            written.rows[name] = model.Constraint(lower, upper, name)
            for key, c in terms.items():
                written.rows[name].SetCoefficient(x[key], c)
        state = model.Maximize if spec.maximize else model.Minimize
        state(total(spec.objective, x) + spec.constant)
        return written

    def solve(self, written, solver):
        if written.model.Solve() == pywraplp.Solver.OPTIMAL:
            return written.model.Objective().Value()

    def save(self, written, path):
        model = written.model
        is_lp = path.suffix == ".lp"
        text = (
            model.ExportModelAsLpFormat(False)
            if is_lp
            else model.ExportModelAsMpsFormat(*[False] * 2)
        )
        path.write_text(text)


LIBRARIES = {
    "pyomo": Pyomo(),
    "pulp": Pulp(),
    "linopy": Linopy(),
    "gurobipy": Gurobi(),
    "highspy": Highs(),
    "ortools": OrTools(),
}


def solved(pair, spec):
    """For "library:solver", the solved model and the optimal value that the library gives."""
    name, _, solver = pair.partition(":")
    library = LIBRARIES[name]
    written = library.write(spec, solver) if name == "ortools" else library.write(spec)
    return written, library.solve(written, solver)
