"""Answers of first-order solvers are judged without the work of an interior-point method."""

import cvxpy as cp
import numpy as np
import pytest
from scipy import sparse
from scipy.sparse.linalg import splu

import kktlab
from benchmarks.first_order import model
from kktlab.solvers import costs


@pytest.fixture
def little_memory(monkeypatch):
    monkeypatch.setattr(costs, "SURELY_FITS", 0)
    monkeypatch.setattr(costs, "available_memory", lambda: 3e6)


@pytest.mark.parametrize("has_multipliers", [True, False])
@pytest.mark.parametrize(
    "family", ["max_cut", "completion", "graphical_lasso", "lovasz_theta", "nearest_correlation"]
)
def test_a_matrix_problem_is_decided_with_no_room_to_factorise(
    family, has_multipliers, little_memory
):
    problem = model(family, 0.2)
    optimum = model(family, 0.2).solve("SCS", eps=1e-9)
    problem.solve("SCS")
    point = {variable: variable.value for variable in problem.variables()}
    cert = kktlab.verify(problem, None if has_multipliers else point, tol=1e-3)
    assert cert.verdict == "optimal"
    assert cert.lower - 1e-7 * optimum <= optimum <= cert.upper + 1e-7 * optimum


def test_a_refused_matrix_has_a_feasible_one_on_offer(little_memory):
    problem = model("max_cut", 0.2)
    problem.solve("SCS", eps=1e-3)
    cert = kktlab.verify(problem)
    (better,) = cert.better.primal.values()
    assert cert.verdict == "violates_constraints" and 1e-6 < cert.accuracy < 1e-1
    assert np.linalg.eigvalsh(better)[0] >= 0 and (np.diag(better) == 1).all()


def test_a_sparse_lasso_is_refuted_by_proximal_steps(little_memory):
    problem = model("sparse_lasso", 1)
    (x,) = problem.variables()
    cert = kktlab.verify(problem, np.full(x.size, 1e-3))
    x.value = cert.better.primal[x]
    assert cert.verdict == "suboptimal"
    assert problem.objective.value == pytest.approx(cert.upper) and cert.upper < cert.objective


def test_solve_refuses_what_would_not_fit(little_memory):
    with pytest.raises(kktlab.SolverError, match="GB of memory"):
        kktlab.solve(model("completion", 0.2))


def test_a_chordal_matrix_inequality_still_fits(little_memory, monkeypatch):
    monkeypatch.setattr(costs, "available_memory", lambda: 5e7)  # its dense block would take 2 GB
    y, path = cp.Variable(100), np.eye(100, k=1) + np.eye(100, k=-1)
    problem = cp.Problem(cp.Minimize(cp.sum(y)), [cp.diag(y) >> path])
    assert kktlab.solve(problem, "CLARABEL").value == pytest.approx(198)


@pytest.mark.parametrize("kind", ["grid", "arrow", "random"])
def test_the_memory_of_sparse_factors_is_estimated_within_a_few_times(kind):
    line = sparse.diags_array([1.0, 1.0], offsets=[1, -1], shape=(60, 60))
    links = {
        "grid": sparse.kronsum(line, line),
        "arrow": sparse.coo_array(
            (np.ones(3600), (np.arange(3600), np.arange(3600) % 7)), (3600,) * 2
        ),
        "random": sparse.random_array((1000, 1000), density=0.004, rng=0),
    }[kind]
    K = sparse.csc_array(links + links.T + 1e4 * sparse.eye_array(links.shape[0]))
    factors = splu(K, "MMD_AT_PLUS_A")
    used = 12 * (factors.L.nnz + factors.U.nnz)
    assert used / 3 < costs.sparse_factorisation(K).memory < 8 * used
