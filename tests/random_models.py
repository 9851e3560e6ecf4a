"""Random DCP models in cvxpy, each with a reference value that kktlab had no part in."""

import warnings
from dataclasses import dataclass

import cvxpy as cp
import numpy as np

import kktlab

TOL = 1e-6
LARGEST_VIOLATION = 100 * TOL  # that a pass allows, in the rescaled model's own units
ACCURATE = {"tol_gap_abs": 1e-11, "tol_gap_rel": 1e-11, "tol_feas": 1e-11, "max_iter": 500}


def _matrix(u):
    square = cp.reshape(u, (2, 2), order="C")
    return square + square.T


# Convex functions of four affine entries, finite where each entry is between 0.5 and 1.5.
CONVEX = [
    cp.sum_squares,
    cp.norm1,
    cp.norm2,
    cp.norm_inf,
    cp.max,
    cp.log_sum_exp,
    lambda u: cp.norm(u, 3),
    lambda u: cp.sum(cp.pos(u)),
    lambda u: cp.sum(cp.huber(u, 0.5)),
    lambda u: cp.sum(cp.exp(u)),
    lambda u: cp.sum(cp.logistic(u)),
    lambda u: cp.sum(cp.inv_pos(u)),
    lambda u: cp.sum(cp.power(u, 1.5)),
    lambda u: cp.sum(cp.power(u, 4)),
    lambda u: cp.sum(cp.kl_div(u[:2], u[2:])),
    lambda u: cp.sum_largest(u, 2),
    lambda u: cp.quad_over_lin(u[:3], u[3]),
    lambda u: cp.quad_form(u, np.eye(4) + 0.5),
    lambda u: cp.lambda_max(_matrix(u)),
    lambda u: cp.sigma_max(cp.reshape(u, (2, 2), order="C")),
    lambda u: cp.normNuc(cp.reshape(u, (2, 2), order="C")),
    lambda u: -cp.log_det(_matrix(u) + 3 * np.eye(2)),
    lambda u: -cp.sum(cp.log(u)),
    lambda u: -cp.sum(cp.entr(u)),
    lambda u: -cp.sum(cp.sqrt(u)),
    lambda u: -cp.geo_mean(u),
    lambda u: -cp.min(u),
]
# Convex and increasing, to put around two convex values.
OUTER = [
    cp.maximum,
    lambda a, b: cp.square(cp.pos(a)) + b,
    lambda a, b: cp.log_sum_exp(cp.hstack([a, b])),
    lambda a, b: cp.norm2(cp.pos(cp.hstack([a, b]))),
    lambda a, b: cp.logistic(a - 2) + 2 * b,
]


def model(seed, *, rescaled):
    """A bounded problem with an interior; its variable, and that variable's and the objective's
    units. The same seed gives the same problem, in other units if `rescaled`."""
    rng, units = np.random.default_rng(seed), np.random.default_rng([seed, 1])

    def unit():
        return 10.0 ** units.integers(-6, 7) if rescaled and units.random() < 0.5 else 1.0

    n = int(rng.integers(3, 10))
    variable, x_unit = cp.Variable(n, name="x", nonneg=bool(rng.random() < 0.3)), unit()
    x, centre = variable * x_unit, rng.uniform(0.2, 1, n)
    variable.value = centre / x_unit

    def affine():
        A = rng.normal(size=(4, n)) * (rng.random((4, n)) < 0.7)
        return A @ x + (rng.uniform(0.5, 1.5, 4) - A @ centre)

    def convex():
        pick = lambda: CONVEX[rng.integers(len(CONVEX))](affine())  # noqa: E731
        return OUTER[rng.integers(len(OUTER))](pick(), pick()) if rng.random() < 0.3 else pick()

    below = [cp.norm(x - centre, [2, "inf"][rng.integers(2)]) - 2]
    for _ in range(rng.integers(0, 4)):
        entry = convex() if rng.random() < 0.7 else affine()
        below.append(entry - (np.round(entry.value, 3) + rng.uniform(0.05, 1)))
    constraints = [unit() * g <= 0 for g in below]
    if rng.random() < 0.4:
        constraints.append(unit() * (rng.normal(size=n) @ (x - centre)) == 0)
    if rng.random() < 0.15:
        constraints.append(unit() * (_matrix(affine()) + 3 * np.eye(2)) >> 0)
    f = rng.normal(size=n) @ x + sum(rng.uniform(0.2, 2) * convex() for _ in range(rng.integers(3)))
    f_unit = unit()
    objective = cp.Minimize(f_unit * f) if rng.random() < 0.7 else cp.Maximize(-f_unit * f)
    return cp.Problem(objective, constraints), variable, x_unit, f_unit


@dataclass(frozen=True)
class Outcome:
    solver: str
    verdict: str
    fault: str | None


def _solve(problem, solver, **options):
    with warnings.catch_warnings():
        warnings.simplefilter("ignore")
        try:
            problem.solve(solver=solver, **options)
        except cp.SolverError:
            return False
    return problem.status != "user_limit"


def _violation(problem):
    """cvxpy's values are infinite or NaN just outside a domain. There the domain's own counts."""
    parts = [problem.objective.expr, *(side for c in problem.constraints for side in c.args)]
    domain = [constraint for part in parts for constraint in part.domain]
    with np.errstate(all="ignore"):
        violations = np.array([np.max(c.violation()) for c in (*problem.constraints, *domain)])
    return violations[np.isfinite(violations)].max()


def _measure(problem, variable, point, best_point):
    """The objective and the largest violation, on the model whose numbers are all near 1.
    Outside its domain the objective is taken as unknown, unless the point is the reference's."""
    variable.save_value(point)
    with np.errstate(all="ignore"):
        value = problem.objective.value
    if not np.isfinite(value):
        value = problem.solution.opt_val if np.abs(point - best_point).max() < 1e-9 else np.nan
    return value, _violation(problem)


def trial(seed, solvers=("CLARABEL", "SCS")):
    plain, plain_x, _, _ = model(seed, rescaled=False)
    if not _solve(plain, "CLARABEL", **ACCURATE) or not plain.status.startswith("optimal"):
        return
    best, best_point = plain.solution.opt_val, plain_x.value
    accuracy = (1e-9 if plain.status == "optimal" else 1e-7) * (1 + abs(best))
    for solver in solvers:
        problem, x, x_unit, f_unit = model(seed, rescaled=True)
        if not _solve(problem, solver, **({"max_iters": 5000} if solver == "SCS" else {})):
            continue
        cert, fault = kktlab.verify(problem, tol=TOL), None
        if not cert.lower / f_unit - accuracy <= best <= cert.upper / f_unit + accuracy:
            fault = "the enclosure misses the reference"
        elif x.value is None:
            fault = None if cert.verdict in ("wrong_status", "undecided") else "status accepted"
        else:
            value, violation = _measure(plain, plain_x, x.value * x_unit, best_point)
            error = abs(value - best)
            is_broken = _violation(problem) > LARGEST_VIOLATION
            is_wrong = is_broken or error > TOL * abs(best) + accuracy or violation > 1e-3
            is_right = not is_broken and error < TOL * abs(best) - accuracy and violation < 1e-7
            if cert.verdict == "optimal" and is_wrong:
                fault = "false optimal"
            elif cert.verdict not in ("optimal", "undecided") and is_right:
                fault = "false refusal"
        yield Outcome(solver, str(cert.verdict), fault)
