"""What a pass promises, on small models that each have a right and a plainly wrong point."""

import time

import cvxpy as cp
import numpy as np
import pytest
from scipy.optimize import nnls
from verdict_cases import CASES, Case, expanded_square, minimize, regret

import kktlab
from kktlab import Problem, Solution
from kktlab.certify import Checker, decide
from kktlab.certify.floating.multipliers import multipliers_ok
from kktlab.certify.verdict import status_holds
from kktlab.search.exact import plan as exact
from kktlab.search.floating import plan as floating

REFUSALS = ("suboptimal", "violates_constraints")


def over(cases):
    return pytest.mark.parametrize(
        ("build", "parameter"), cases, ids=[f"{build.__name__}-{value:g}" for build, value in cases]
    )


def passes(problem, claim, **options):
    return kktlab.verify(problem, claim, **options).verdict in ("optimal", "kkt_point")


# Each model with its last parameter, which is the most extreme.
EXTREME = list(dict(CASES).items())


@over(CASES)
@pytest.mark.parametrize("prove", [False, True])
def test_the_right_point_passes_and_the_wrong_one_is_refused(build, parameter, prove):
    problem, right, wrong = build(parameter)
    assert kktlab.verify(problem, wrong, prove=prove).verdict in REFUSALS
    if right is not None:
        assert kktlab.verify(problem, right, prove=prove).verdict == "optimal"


@pytest.mark.parametrize("seed", range(10))
@pytest.mark.parametrize(("solver", "zeros"), [(cp.CLARABEL, 0), (cp.HIGHS, 5)])
def test_non_negative_least_squares_with_little_noise_is_ok(seed, solver, zeros):
    rng, x = np.random.default_rng(seed), cp.Variable(10)
    A = rng.normal(size=(50, 10))
    b = A @ np.r_[np.zeros(zeros), rng.uniform(0.5, 2, 10 - zeros)] + 1e-3 * rng.normal(size=50)
    problem = minimize(cp.sum_squares(A @ x - b), x >= 0)
    problem.solve(solver)
    cert, least = kktlab.verify(problem), nnls(A, b)[1] ** 2
    assert cert.ok and cert.objective == pytest.approx(least, rel=1e-6)


def test_where_two_discs_touch_is_optimal_and_not_a_kkt_point():
    x, centre = cp.Variable(2), np.array([1.0, 0.0])
    problem = minimize(x[1], cp.norm(x - centre) <= 1, cp.norm(x + centre) <= 1)
    cert = kktlab.verify(problem, [0, 0])
    assert cert.verdict == "optimal" and "not a KKT point" in " ".join(str(cert).split())
    assert not passes(problem, [0, -1e-4])  # which breaks each disc by only 5e-9


# ------------------------------------------------- changes that leave the problem the same


def with_redundant_bounds(problem, point, rng):
    far = 10.0 ** rng.integers(10, 21)
    bounds = [side * x <= far for x in problem.variables() for side in (1, -1)]
    return cp.Problem(problem.objective, problem.constraints + bounds), point


def with_constant(problem, point, rng):
    constant = rng.choice([-1, 1]) * 10.0 ** rng.integers(0, 13)
    objective = type(problem.objective)(problem.objective.expr + constant)
    return cp.Problem(objective, problem.constraints), point


def with_costless_block(problem, point, rng):
    block, values = cp.Variable(3), rng.integers(1, 10, 3) * 10.0 ** rng.integers(0, 13)
    rows = [block >= 0, cp.sum(block) == values.sum()]
    return cp.Problem(problem.objective, problem.constraints + rows), point | {block: values}


CHANGES = [with_redundant_bounds, with_constant, with_costless_block]
# Only their own constant makes their optimal value small, and a second one would undo that.
CANCELLING = (expanded_square, regret)


@over(EXTREME)
def test_no_such_change_passes_a_wrong_point(build, parameter):
    problem, _, wrong = build(parameter)
    rng = np.random.default_rng(EXTREME.index((build, parameter)))
    for change in CHANGES:
        if not (change is with_constant and build in CANCELLING):
            assert not passes(*change(problem, wrong, rng)), change.__name__


def slightly_wrong(rng):
    """A projection on the orthant in random units, and a point a few tolerances from it."""
    x, unit, cost = cp.Variable(3), 10.0 ** rng.integers(-6, 4), 10.0 ** rng.integers(-6, 4)
    target = np.array([1, 2, -rng.integers(2)]) * unit  # the optimal value is zero, or is not
    objective = rng.choice([cp.norm1, cp.sum_squares])(x - target)
    point = target.clip(0)
    point[rng.integers(3)] += rng.choice([-1, 1]) * 10 ** rng.uniform(-5.5, -2) * unit
    return minimize(cost * objective, x >= 0), {x: point}


@pytest.mark.parametrize("change", CHANGES)
def test_no_such_change_turns_a_narrow_refusal_into_a_pass(change):
    refused = 0
    for seed in range(25):
        problem, point = slightly_wrong(rng := np.random.default_rng(seed))
        if kktlab.verify(problem, point).verdict in REFUSALS:
            refused += 1
            assert not passes(*change(problem, point, rng)), seed
    assert refused > 10


@pytest.mark.parametrize("shift", [0, 1e3, 1e6, 1e9])
@pytest.mark.parametrize("prove", [False, True])
@pytest.mark.parametrize(
    "row",  # each is active at u = (1, 0, 0), and is broken by what is added to the first entry
    [
        lambda u: u[0] <= 1,
        lambda u: u[0] - u[1] + 2 * u[2] == 1,
        lambda u: cp.norm(u) <= 1,
        lambda u: cp.norm1(u) <= 1,
        lambda u: cp.sum_squares(u) / 2 <= 0.5,
        lambda u: cp.SOC(u[2] + 1, u[:2]),
        lambda u: cp.ExpCone(u[0] - 1, cp.Constant(1), u[1] + 1),
        lambda u: cp.bmat([[u[1] + 1, u[0]], [u[0], u[2] + 1]]) >> 0,
    ],
)
def test_no_shift_of_the_variables_passes_a_violation_over_1e_4(row, shift, prove):
    x, origin = cp.Variable(3), np.round(np.random.default_rng(0).uniform(-1, 1, 3) * shift)
    problem, point = minimize(0, row(x - origin)), origin + np.eye(3)[0]
    broken = kktlab.verify(problem, point + 3e-4 * np.eye(3)[0], prove=prove)
    assert broken.verdict == "violates_constraints"
    assert kktlab.verify(problem, point, prove=prove).verdict != "violates_constraints"


# ------------------------------------------------------------------- a weaker search


def timestamps_lp(points):
    """The best line misses a parabola by 1/2, and the column of squares removes that."""
    place = np.linspace(-1, 1, points)
    X, miss = np.vander(1.7e9 + 1800 * place, 3), -np.ones((points, 1))
    rows = {"A_ub": np.block([[X, miss], [-X, miss]]), "b_ub": np.r_[place**2, -(place**2)]}
    return Case(Problem.from_matrices(q=[0, 0, 0, 1], **rows), None, {"x": [0, 0, 0.5, 0.5]})


def tiny_exponentials(floor):
    """The objective is 4e-9, and could be 8e-18."""
    x = cp.Variable(2)
    return Case(minimize(cp.sum(cp.exp(x)), x >= floor), None, {x: [floor / 2] * 2})


def unbounded_logarithm(far):
    x = cp.Variable()
    return Case(minimize(-cp.log(x), x >= 1), None, {x: far})


def wrong_price(penalty):
    """The point is optimal, and the price of demand is 20, not 21."""
    x = cp.Variable(2)
    rows = demand, _ = cp.sum(x) >= 100, x >= 0
    claim = Solution({x: [100, 0]}, {demand: 21})
    return Case(minimize(x @ [20, penalty], *rows), None, claim)


def false_status(floor):
    x = cp.Variable(3)
    return Case(
        minimize(cp.sum_squares(x), cp.sum(x) >= floor), None, Solution(status="infeasible")
    )


def faint_slope(size):
    """A singular quadratic is flat along the ones vector, and the cost falls along it."""
    rng = np.random.default_rng(size)
    B, x = rng.integers(-3, 4, (size, size)), rng.integers(-5, 6, size)
    B[:, -1] -= B.sum(axis=1)
    return Case(Problem.from_matrices(1.0 * B.T @ B, -B.T @ B @ x - 2.0**-30), None, {"x": x})


# These wrong claims break no constraint, so only the search can show them to be wrong.
SEARCHED = [
    (timestamps_lp, 61),
    (tiny_exponentials, -40),
    (unbounded_logarithm, 1e14),
    (wrong_price, 1e9),
    (false_status, 3e9),
    (faint_slope, 12),
    *(
        (build, parameter)
        for build, parameter in EXTREME
        if build.__name__ in ("far_box", "thin_margin", "tie_breaker", "near_exact_fit")
    ),
]


def test_a_larger_problem_hides_no_better_point():
    problem, _, wrong = timestamps_lp(6501)
    assert not passes(problem, wrong)


@pytest.mark.parametrize("size", [5, 39, 60, 150])
@pytest.mark.parametrize("distance", [0, 1e3, 1e6, -1e9])
def test_neither_size_nor_distance_hides_a_faint_slope(size, distance):
    problem, _, wrong = faint_slope(size)
    cert = kktlab.verify(problem, wrong["x"] + distance, time_limit=1)
    assert cert.verdict != "optimal" and cert.lower == -np.inf


@pytest.mark.parametrize("size", [5, 39, 60])
def test_a_faint_slope_is_shown_to_be_unbounded(size):
    problem, _, wrong = faint_slope(size)
    assert kktlab.verify(problem, wrong).verdict == "unbounded"


@over(SEARCHED)
@pytest.mark.parametrize("plan", [floating.Plan, exact.Plan], ids=["floating", "exact"])
def test_no_pass_appears_when_a_step_of_the_search_is_removed(build, parameter, plan, monkeypatch):
    problem, _, wrong = build(parameter)
    all_steps, names, removed = plan.steps, {}, None

    def steps(self):
        names.update(dict.fromkeys(step.name for step in all_steps(self)))
        return [step for step in all_steps(self) if step.name != removed]

    monkeypatch.setattr(plan, "steps", steps)
    assert not kktlab.verify(problem, wrong, prove=plan is exact.Plan).ok and names
    for removed in list(names):
        assert not kktlab.verify(problem, wrong, prove=plan is exact.Plan).ok, removed


@over(SEARCHED)
@pytest.mark.parametrize("prove", [False, True])
def test_no_pass_appears_wherever_time_runs_out(build, parameter, prove, monkeypatch):
    problem, _, wrong = build(parameter)
    readings = []

    def clock():
        """Stands still for `cut` readings, and from then on is past every deadline."""
        readings.append(None)
        return 1e4 * max(len(readings) - cut, 0)

    monkeypatch.setattr(time, "monotonic", clock)
    # At each of the first readings, and then more thinly, since inner loops make hundreds.
    for cut in [*range(1, 30), *np.geomspace(30, 3000, 12, dtype=int)]:
        readings.clear()
        assert not kktlab.verify(problem, wrong, prove=prove).ok, cut
        if len(readings) <= cut:
            break
    assert cut > 2


@over(SEARCHED)
def test_the_evidence_passes_a_wrong_claim_at_no_moment_of_the_search(
    build, parameter, monkeypatch
):
    """A time limit can only leave the checker as it stood after one of the offers to it."""
    problem, _, wrong = build(parameter)
    moments = []

    def watched(offer):
        def offer_and_judge(checker, evidence):
            checked = offer(checker, evidence)
            if checker.claim.status != "unknown":  # not a problem that only helps with this one
                holds = status_holds(checker, decide(checker))
                moments.append(holds and multipliers_ok(checker) is not False)
            return checked

        return offer_and_judge

    for name in ("offer_point", "offer_dual", "offer_farkas", "offer_direction"):
        monkeypatch.setattr(Checker, name, watched(getattr(Checker, name)))
    assert not kktlab.verify(problem, wrong).ok
    assert moments and not any(moments)


# ------------------------------------------------------------------------- accuracy


@pytest.mark.parametrize("prove", [False, True])
@pytest.mark.parametrize(
    ("const", "point", "accuracy"),
    [
        (0, [2 + 6e-5, 1], 3e-5),  # of the optimal value, 2
        (1e3, [2 + 6e-5, 1], 3e-5),
        (-1, [2 + 6e-5, 1], 6e-5),
        (0, [2 + 2e-8, 1], 1e-8),
        (0, [2, 1 + 6e-5], 2e-5),  # of the size of x[1] <= 1: the largest entry, and the constant
        (0, [2 + 2e-4, 1 + 6e-5], 1e-4),
    ],
)
def test_accuracy_is_the_least_tol_that_passes(const, point, accuracy, prove):
    x = cp.Variable(2)
    problem = minimize(x[0] + const, x[0] >= 2, x[1] <= 1, x[1] <= x[0])
    found = kktlab.verify(problem, point, prove=prove).accuracy
    assert found == pytest.approx(accuracy, rel=1e-3)
    assert passes(problem, point, tol=1.01 * found, prove=prove)
    assert not passes(problem, point, tol=0.99 * found, prove=prove)


@pytest.mark.parametrize("seed", range(20))
def test_accuracy_divides_the_tolerances_in_any_units(seed):
    problem, point = slightly_wrong(np.random.default_rng(seed))
    cert = kktlab.verify(problem, point)
    assert (cert.verdict == "optimal") == (cert.accuracy <= cert.tol)
    assert passes(problem, point, tol=1.05 * cert.accuracy)
    assert not passes(problem, point, tol=0.95 * cert.accuracy)


def test_accuracy_is_infinite_where_no_tol_would_pass():
    bounded, unbounded = (Problem.from_matrices(q=[cost], lb=2) for cost in (1, -1))
    assert kktlab.verify(unbounded, [2]).accuracy == np.inf
    assert kktlab.verify(bounded, Solution(status="infeasible")).accuracy == np.inf
    assert kktlab.verify(bounded, [2 - 1e-9], feas_tol=0).accuracy == np.inf


@pytest.mark.parametrize(("small", "is_ok"), [(1, True), (0, False), (20, False), (-20, False)])
def test_a_large_entry_of_a_matrix_multiplier_excuses_no_other(small, is_ok):
    X = cp.Variable((2, 2), symmetric=True)
    cone = X >> np.eye(2)
    problem = cp.Problem(cp.Minimize(1e4 * X[0, 0] + X[1, 1]), [cone])
    claim = kktlab.Solution({X: np.eye(2)}, {cone: np.diag([1e4, small])})
    assert kktlab.verify(problem, claim).ok is is_ok


def test_round_off_on_slack_limits_passes_as_a_state_settles():
    x, u = cp.Variable(), cp.Variable()
    limits = [x == u + 1e-6, u <= 1, u >= -1]
    problem = cp.Problem(cp.Minimize(x**2 + u**2), limits)
    duals = dict(zip(limits, [-1e-6, 1e-10, 1e-10], strict=True))
    assert kktlab.verify(problem, kktlab.Solution({x: 5e-7, u: -5e-7}, duals)).ok


@pytest.mark.parametrize(("on_slack", "is_ok"), [(9e-5, True), (1.5e-4, False)])
def test_a_slack_row_has_no_price_above_the_largest_violation(on_slack, is_ok):
    problem = Problem.from_matrices(q=[1e6], lb=[10], ub=[20])
    claim = Solution({"x": [10]}, {"lb": [1e6], "ub": [on_slack]})
    assert kktlab.verify(problem, claim).ok is is_ok
