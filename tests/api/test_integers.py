"""Models with integers: rounded, judged with them fixed, and bounded by the relaxation."""

import itertools

import cvxpy as cp
import numpy as np
import pytest
from scipy.optimize import Bounds, LinearConstraint, linprog, milp

import kktlab


def commitment(load=150.0):
    """A plant that costs 500 to start and 20 a unit, and one that costs 45 a unit."""
    on, made = cp.Variable(name="on", boolean=True), cp.Variable(2, name="made", nonneg=True)
    balance = (cp.sum(made) == load).set_label("balance")
    cost = 500 * on + np.array([20.0, 45.0]) @ made
    return cp.Problem(cp.Minimize(cost), [balance, (made[0] <= 200 * on).set_label("switch")])


def rechecked(cert, tmp_path, problem=None):
    cert.save(tmp_path / "saved.json")
    return kktlab.recheck(tmp_path / "saved.json", problem)


@pytest.mark.parametrize("prove", [False, True])
def test_a_relaxation_that_falls_short_leaves_a_kkt_point(prove, tmp_path):
    problem = commitment()
    problem.solve("HIGHS")
    cert = kktlab.verify(problem, prove=prove)
    for each in (cert, rechecked(cert, tmp_path), rechecked(cert, tmp_path, problem)):
        assert (each.verdict, bool(each), each.proved) == ("kkt_point", False, False)
        assert (each.lower, each.upper) == pytest.approx((500 * 0.75 + 3000, 3500))
        assert abs(each.solution.dual["balance"]) == pytest.approx(20)
        assert "optimal for these integer values" in each.findings[0].message


@pytest.mark.parametrize("prove", [False, True])
def test_a_relaxation_that_meets_the_point_makes_it_optimal(prove, tmp_path):
    cert = kktlab.verify(commitment(230.1), {"on": 1 - 1e-9, "made": [200, 30.1]}, prove=prove)
    for each in (cert, rechecked(cert, tmp_path)):
        assert (each.verdict, each.ok, each.proved) == ("optimal", True, prove)


def test_a_flow_through_a_switch_that_is_almost_off_is_refused(tmp_path):
    on, flow = cp.Variable(name="on", boolean=True), cp.Variable(name="flow", nonneg=True)
    problem = cp.Problem(cp.Minimize(1000 * on + flow), [flow >= 30, flow <= 1e8 * on])
    claim = {"on": 3e-7, "flow": 30}
    cert = kktlab.verify(problem, claim)
    assert cert.verdict == rechecked(cert, tmp_path).verdict == "violates_constraints"
    assert cert.conditions.primal_feasibility.residual == 30
    assert not kktlab.residuals(problem, claim).primal_feasibility.ok


def test_a_fraction_is_a_violation(tmp_path):
    claim = {"on": 0.9999, "made": [150, 0]}
    cert = kktlab.verify(commitment(), claim)
    assert cert.verdict == rechecked(cert, tmp_path).verdict == "violates_constraints"
    assert cert.conditions.primal_feasibility.worst[0].name == "integrality of on"
    assert kktlab.verify(commitment(), claim, feas_tol=1e-3).verdict == "kkt_point"
    assert kktlab.verify(commitment(), claim, feas_tol={"switch": 1}).verdict == cert.verdict


def test_a_better_point_keeps_its_integers_whole():
    cert = kktlab.verify(commitment(), {"on": 1, "made": [100, 50]})
    assert cert.verdict == "suboptimal"
    assert (cert.better.primal["on"], cert.better.value) == (1, pytest.approx(3500))


def test_only_the_marked_entries_are_integers():
    x = cp.Variable((2, 2), name="x", integer=[(0, 1), (1, 1)])
    problem = cp.Problem(cp.Minimize(cp.sum_squares(x - 0.4)))
    assert kktlab.verify(problem, [[0.4, 0], [0.4, 0]]).verdict == "kkt_point"
    assert kktlab.verify(problem, [[0.4, 0], [0, 0.4]]).verdict == "violates_constraints"


@pytest.mark.parametrize(
    ("low", "high", "verdict"),
    [(0.2, 0.8, "undecided"), (0.8, 0.2, "infeasible"), (1, 1, "wrong_status")],
)
def test_infeasibility_is_confirmed_only_by_the_relaxation(low, high, verdict):
    n = cp.Variable(name="n", integer=True)
    problem = cp.Problem(cp.Minimize(n), [n >= low, n <= high])
    assert kktlab.verify(problem, kktlab.Solution(status="infeasible")).verdict == verdict


def test_an_unbounded_problem_needs_a_whole_point():
    n = cp.Variable(2, name="n", integer=True)
    claim = kktlab.Solution(status="unbounded")
    never_whole = cp.Problem(cp.Minimize(n[0]), [2 * n[0] - 2 * n[1] == 1])
    assert kktlab.verify(never_whole, claim).verdict == "undecided"
    assert kktlab.verify(cp.Problem(cp.Minimize(n[0]), [n[1] == 1]), [0, 1]).verdict == "unbounded"


def test_solve_keeps_the_integers():
    found = kktlab.solve(commitment())
    assert (found.primal["on"], found.value) == pytest.approx((1, 3500))
    with pytest.raises(kktlab.SolverError, match="integer"):
        kktlab.solve(commitment(), "CLARABEL")


@pytest.mark.parametrize("seed", range(12))
def test_verdicts_agree_with_enumeration(seed):
    rng = np.random.default_rng(seed)
    c, A, b = -rng.integers(1, 9, 4), rng.integers(1, 6, (2, 4)), rng.integers(5, 14, 2)
    call = {"c": c, "integrality": [1, 1, 1, 0], "bounds": Bounds(0, 1)}
    call["constraints"] = LinearConstraint(A, ub=b)
    found = [
        linprog(c, A, b, bounds=[*((v, v) for v in values), (0, 1)])
        for values in itertools.product((0, 1), repeat=3)
    ]
    best = min(each.fun for each in found if each.success)
    for each in filter(lambda each: each.success, found):
        result = milp(**call)
        result.x, result.fun = each.x, each.fun
        cert = kktlab.verify_scipy(result, **call)
        assert cert.lower <= best + 1e-9 and best - 1e-9 <= cert.upper
        wrong = "suboptimal" if each.fun < best + 1e-9 else "optimal"
        assert cert.verdict in {"optimal", "kkt_point", "suboptimal"} - {wrong}


def words(cert):
    return " ".join(str(cert).split())


def test_the_report_gives_the_gap_to_the_relaxation():
    cert = kktlab.verify(commitment(), {"on": 1, "made": [150, 0]})
    assert "bound, 3375, leaves a gap of 125, or 3.6%" in words(cert)


def test_the_gap_of_a_poor_dispatch_adds_up():
    cert = kktlab.verify(commitment(), {"on": 1, "made": [140, 10]})
    assert [each.value for each in cert.gap_sources[:2]] == pytest.approx([250, 125])
    assert cert.gap_sources[1].name == "relaxing the integers"


@pytest.mark.parametrize(
    ("on", "made", "is_cause"),
    [(1 - 1e-9, [140, 0], False), (0.9, [150, 0], True), (9e-7, [1.8e-4, 150 - 1.8e-4], True)],
)
def test_rounding_is_a_cause_only_if_it_breaks_something(on, made, is_cause):
    cert = kktlab.verify(commitment(), {"on": on, "made": made})
    assert cert.verdict == "violates_constraints"
    assert ("integers_rounded" in [each.kind for each in cert.findings]) == is_cause


def test_a_binary_is_not_loosened_beyond_one():
    call = {"c": [1, 9], "A_ub": [[1, -200], [-1, 0]], "b_ub": [0, -220], "integrality": [0, 1]}
    call["bounds"] = [(0, None), (0, 1)]
    loosening = kktlab.verify_scipy(linprog(**call), **call).loosening()
    assert [each.amount for each in loosening.changes] == [20] and loosening.is_least


def test_integer_values_that_leave_nothing_feasible_have_no_prices():
    call = {"c": [1, 9], "A_ub": [[1, -200], [-1, 0]], "b_ub": [0, -150], "integrality": [0, 1]}
    result = linprog(**call)
    result.x = np.array([150.0, 0.0])
    cert = kktlab.verify_scipy(result, **call)
    assert "With the integers at these values, no point is feasible." in words(cert)
    assert "conflicting" not in words(cert) and cert.to_frame().shadow_price.isna().all()
