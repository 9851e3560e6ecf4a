"""An optimal value counts as zero only where it is zero to rounding."""

import cvxpy as cp
import numpy as np
import pytest

import kktlab
import kktlab.api.calls

RNG = np.random.default_rng(0)
A, x, t = RNG.normal(size=(30, 10)), cp.Variable(10), cp.Variable()
b = A @ RNG.random(10)
X = cp.Variable((4, 4), PSD=True)


@pytest.mark.parametrize(
    ("objective", "constraints"),
    [
        (cp.sum_squares(A @ x - b), [x >= 0]),
        (cp.norm1(A @ x - b), []),
        (t, [cp.norm(A @ x - b) <= t]),
        (t, [cp.sum_squares(A @ x - b) <= t]),
        (cp.sum(x), [x >= 0, A @ x <= 1]),
        (cp.trace(np.corrcoef(A.T[:4]) @ X), []),
    ],
)
def test_an_accurate_answer_passes_at_an_optimum_of_zero(objective, constraints):
    problem = cp.Problem(cp.Minimize(objective), constraints)
    problem.solve(cp.CLARABEL)
    cert = kktlab.verify(problem)
    assert cert.ok and not cert.proved


@pytest.mark.parametrize("gap", [1e-6, 1e-9, 2.0**-42])
@pytest.mark.parametrize("prove", [False, True])
def test_a_tiny_optimum_is_not_taken_for_zero(gap, prove):
    # The least value is gap^2 / 2, midway between the two targets.
    problem = cp.Problem(cp.Minimize(cp.sum_squares(t - np.array([1, 1 + gap]))))
    assert kktlab.verify(problem, {t: 1 + 1e-4}, prove=prove).verdict == "suboptimal"


@pytest.mark.parametrize("slope", [2.0**-31, 2.0**-37])
@pytest.mark.parametrize("claim", [[1.0, 0.0], kktlab.Solution(status="unbounded")])
def test_a_faint_slope_along_a_flat_direction_is_found(slope, claim):
    problem = kktlab.Problem.from_matrices(np.ones((2, 2)), [-1, -1 - slope])
    assert kktlab.verify(problem, claim).verdict == "unbounded"


@pytest.mark.parametrize("prove", [False, True])
def test_a_faint_slope_is_no_pass_without_exact_arithmetic(prove, monkeypatch):
    monkeypatch.setattr(kktlab.api.calls, "UNASKED_PROOF", 0.0)
    problem = kktlab.Problem.from_matrices(np.ones((2, 2)), [-1, -1 - 2.0**-37])
    cert = kktlab.verify(problem, [1.0, 0.0], prove=prove)
    assert cert.verdict == ("unbounded" if prove else "undecided") and cert.lower == -np.inf


@pytest.mark.parametrize("is_expanded", [False, True])
def test_tracking_an_index_exactly_is_ok_with_the_solvers_multipliers(is_expanded):
    rng, w = np.random.default_rng(1), cp.Variable(60)
    S, index = np.cov(rng.normal(0, 0.01, (60, 250))), rng.dirichlet(np.full(60, 5))
    expanded = cp.quad_form(w, S) - 2 * (S @ index) @ w + index @ S @ index
    error = 1e3 * expanded if is_expanded else cp.quad_form(w - index, S)
    problem = cp.Problem(cp.Minimize(error), [cp.sum(w) == 1, w >= 0])
    problem.solve(cp.CLARABEL)
    assert kktlab.verify(problem).ok


def test_costs_whose_mean_was_subtracted_hide_no_ray():
    differences = np.diff(np.eye(30), axis=0)
    load = 1000 + np.random.default_rng(0).normal(size=30)
    P, q = differences.T @ differences, load - load.mean()
    point = np.linalg.lstsq(P, -q)[0] + 1e4  # any constant may be added
    assert kktlab.verify(kktlab.Problem.from_matrices(P, q), point).verdict == "optimal"
