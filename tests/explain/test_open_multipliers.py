"""The conditions hold at an optimum, whichever multipliers the solver left out."""

import cvxpy as cp
import numpy as np
import pytest

import kktlab
from benchmarks import energy, sensitivity


@pytest.mark.parametrize("seed", range(1000, 1012))
def test_a_degenerate_vertex_without_multipliers_meets_the_conditions(seed):
    lp = sensitivity.degenerate_lp(np.random.default_rng(seed))
    highs = lp.solved(*map(np.ones, lp.A.shape), 1.0)
    found = kktlab.residuals(highs, highs.getSolution().col_value)
    assert all(condition.ok for condition in found.values())


@pytest.mark.parametrize("idle", [0, 100])
def test_the_rows_duals_are_stationary_without_reduced_costs(idle):
    highs = energy.solved(energy.build(48, is_dispatch=False))
    answer = highs.getSolution()
    point = {f"c{j}": value + idle * (j == 3) for j, value in enumerate(answer.col_value)}
    duals = {f"r{i}": -value for i, value in enumerate(answer.row_dual)}
    cert = kktlab.verify(highs, kktlab.Solution(point, duals))
    assert cert.verdict == ("suboptimal" if idle else "optimal") and cert.multipliers_ok
    assert cert.conditions.stationarity.residual < 1e-6


@pytest.mark.parametrize("fault", ["sign", "carbon"])
def test_a_fault_in_the_rows_duals_is_named_without_reduced_costs(fault):
    model = energy.build(48, is_dispatch=False)
    highs = energy.solved(model)
    answer, carbon = highs.getSolution(), list(model.names).index("carbon")
    point = {f"c{j}": value for j, value in enumerate(answer.col_value)}
    duals = {f"r{i}": y if fault == "sign" else -y for i, y in enumerate(answer.row_dual)}
    duals[f"r{carbon}"] += 5 * (fault == "carbon")
    cause = kktlab.verify(highs, kktlab.Solution(point, duals)).findings[0].message
    assert ("opposite sign" if fault == "sign" else f"They give r{carbon} a price") in cause


@pytest.mark.parametrize("seed", range(12))
@pytest.mark.parametrize("positive", [1, 3])  # with two equations, one is degenerate
def test_a_quadratic_optimum_without_multipliers_is_stationary(seed, positive):
    rng, x = np.random.default_rng(seed), cp.Variable(6)
    A, best = rng.normal(size=(2, 6)), rng.uniform(1, 2, 6) * (np.arange(6) < positive)
    cost = rng.uniform(1, 2, 6) * (best == 0) - A.T @ rng.normal(0, 10, 2) - 2 * best
    problem = cp.Problem(cp.Minimize(cp.sum_squares(x) + cost @ x), [x >= 0, A @ x == A @ best])
    assert kktlab.residuals(problem, {x: best}).stationarity.ok
