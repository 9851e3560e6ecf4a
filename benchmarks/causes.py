"""Is any stated cause false? Faults are planted one at a time, and the findings are read.

    python benchmarks/causes.py [--seeds 100]

Each problem has a planted, degenerate optimum. A fault lists the kinds of cause that are true of
it, and any other is false. Stating none is allowed, and is counted.
"""

import argparse
import warnings
from collections import Counter
from dataclasses import dataclass

import cvxpy as cp
import numpy as np

import kktlab
from kktlab.report.advice import REMARKS

VARIABLES, ROWS, EQUATIONS = 6, 10, 2


@dataclass(frozen=True)
class Planted:
    problem: cp.Problem
    x: cp.Variable
    limits: cp.Parameter
    point: np.ndarray
    multipliers: dict


def planted(rng, *, worth=1.0, unit=1.0):
    """An LP, a QP or a cone problem. Eight rows and two equations are active in six variables, so
    the multipliers are not unique. `worth` scales the objective, and `unit` the variables."""
    point = rng.uniform(1, 3, VARIABLES)
    A, E = rng.normal(size=(ROWS, VARIABLES)), rng.normal(size=(EQUATIONS, VARIABLES))
    inward = np.linalg.svd(E)[2][-1]
    A *= -np.sign(A @ inward)[:, None]  # so that the feasible set has an interior
    slack = np.r_[np.zeros(ROWS - 2), 1, 2]
    prices = rng.uniform(0.5, 2, ROWS) * (slack == 0) * (np.arange(ROWS) != rng.integers(8))
    shadow = rng.normal(size=EQUATIONS)
    x, limits = cp.Variable(VARIABLES, name="x"), cp.Parameter(ROWS, name="limits")
    limits.value, y = A @ point + slack, x / unit
    curved, slope = [
        (0, 0),
        (cp.sum_squares(y), 2 * point),
        (cp.norm(y), point / np.linalg.norm(point)),
    ][rng.integers(3)]
    objective = worth * (curved - (slope + A.T @ prices + E.T @ shadow) @ y)
    rows = [(A @ y <= limits).set_label("rows"), (E @ y == E @ point).set_label("equations")]
    multipliers = {"rows": worth * prices, "equations": worth * shadow}
    return Planted(cp.Problem(cp.Minimize(objective), rows), x, limits, unit * point, multipliers)


def in_any_units(rng):
    """Units that could be blamed, and are not at fault."""
    return planted(rng, worth=rng.choice([1e-7, 1, 1e5]), unit=rng.choice([1e-6, 1, 1e7]))


def wrong_variable(rng):
    case = in_any_units(rng)
    point = case.point.copy()
    point[rng.integers(VARIABLES)] *= 1 + rng.choice([-1, 1]) * 10 ** rng.uniform(-3.5, 0)
    return kktlab.verify(case.problem, {"x": point})


def edited_answer(rng):
    case = planted(rng, worth=rng.choice([1, 1e3]))
    case.problem.solve("CLARABEL")
    point = case.x.value.copy()
    point[rng.integers(VARIABLES)] += 10 ** rng.uniform(-3.5, 0)
    return kktlab.verify(case.problem, kktlab.Solution({"x": point}, solver="CLARABEL"))


def small_objective(rng):
    case = planted(rng, worth=10 ** rng.uniform(-11, -8))
    case.problem.solve("CLARABEL")
    return kktlab.verify(case.problem)


def small_constraint(rng):
    x, unit = cp.Variable(VARIABLES, name="x"), 10 ** rng.uniform(-10, -8)
    objective = cp.Minimize(cp.sum_squares(x - rng.uniform(1, 3, VARIABLES)))
    problem = cp.Problem(objective, [unit * cp.sum(x) <= unit])
    problem.solve("SCS")
    return kktlab.verify(problem)


def large_variables(rng):
    case = planted(rng, unit=10 ** rng.uniform(8, 10))
    case.problem.solve("SCS", max_iters=2000)
    return kktlab.verify(case.problem)


def early_stop(rng):
    case = planted(rng)
    case.problem.solve("CLARABEL", max_iter=int(rng.integers(1, 4)))
    return kktlab.verify(case.problem)


def silent_early_stop(rng):
    case = planted(rng)
    case.problem.solve("CLARABEL", tol_gap_abs=0.03, tol_gap_rel=0.03, tol_feas=0.03, tol_ktratio=1)
    return kktlab.verify(case.problem)


def default_tolerance(rng):
    case = planted(rng)
    case.problem.solve("SCS")
    return kktlab.verify(case.problem, tol=1e-8)


def stale_parameter(rng):
    case = planted(rng)
    case.problem.solve("CLARABEL")
    case.limits.value = case.limits.value + rng.uniform(0.01, 0.5, ROWS)
    return kktlab.verify(case.problem)


def _with_multipliers(case, rows, equations):
    given = case.multipliers
    dual = {"rows": rows * given["rows"], "equations": equations * given["equations"]}
    return kktlab.verify(case.problem, kktlab.Solution({"x": case.point}, dual))


def wrong_sign(rng):
    return _with_multipliers(planted(rng), *[(-1, -1), (1, -1), (-1, 1)][rng.integers(3)])


def wrong_factor(rng):
    factor = rng.choice([0.5, 2, 1 / 37, 250])
    return _with_multipliers(planted(rng), factor, factor)


def other_multipliers(rng):
    return _with_multipliers(planted(rng), rng.uniform(0.3, 3, ROWS), rng.choice([-1, 1]))


TRUE_CAUSES = {
    wrong_variable: set(),
    edited_answer: set(),
    small_objective: {"objective_units"},
    small_constraint: {"constraint_units"},
    large_variables: {"variable_units", "constraint_units", "early_stop"},
    early_stop: {"early_stop"},
    silent_early_stop: {"early_stop", "loose_tolerance"},
    default_tolerance: {"loose_tolerance"},
    stale_parameter: {"stale_parameter"},
    wrong_sign: {"multiplier_sign"},
    wrong_factor: {"multiplier_factor"},
    other_multipliers: {"wrong_multipliers"},
}


def stated_causes(fault, seed):
    """None if the fault was too slight to be refused. Wrong multipliers beside another fault, and
    a reported value that is wrong, are facts of their own and no cause."""
    with warnings.catch_warnings(action="ignore"):
        cert = fault(np.random.default_rng(seed))
    kinds = {finding.kind for finding in cert.findings} - {*REMARKS, "wrong_value"}
    is_sound = cert.ok or (cert.verdict == "optimal" and fault is default_tolerance)
    return None if is_sound else kinds - ({"wrong_multipliers"} - TRUE_CAUSES[fault])


def main():
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("--seeds", type=int, default=100)
    seeds, total = range(parser.parse_args().seeds), Counter()
    for fault, true in TRUE_CAUSES.items():
        count = Counter()
        for seed in seeds:
            if (stated := stated_causes(fault, seed)) is not None:
                count.update(refused=1, true=bool(stated & true), false=bool(stated - true))
            if stated and stated - true:
                print(f"  seed {seed} of {fault.__name__}: {', '.join(stated - true)}")
        print(f"{fault.__name__:18}", *(f"{key} {count[key]:4}" for key in count), sep="   ")
        total += count
    return bool(total["false"])


if __name__ == "__main__":
    raise SystemExit(main())
