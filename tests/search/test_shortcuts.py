"""The cheap ways to evidence agree with the plain ones, and give way where they do not apply."""

import gc
import threading
import time

import cvxpy as cp
import numpy as np
import pytest
from scipy import sparse

import kktlab
from kktlab.certify import Checker, Tolerance
from kktlab.model import to_claim
from kktlab.model.affine import Affine
from kktlab.model.affine.products import entries_of
from kktlab.model.affine.selection import within
from kktlab.search.floating import factor, points, superlu
from kktlab.search.floating.context import Search
from kktlab.search.scheduler import StepFailed


def forbidden(*arguments):
    raise AssertionError("this was to be avoided")


@pytest.mark.parametrize("density", [1.0, 0.05])
def test_eliminating_rows_solves_the_same_system(density, monkeypatch):
    """400 rows on 20 shared variables: 200 with a slack each, 190 penalised, and 10 equations."""
    monkeypatch.setattr(factor, "SparseLU", forbidden)
    rng = np.random.default_rng(0)
    shared = rng.normal(size=(400, 20)) * (rng.random((400, 20)) < density)
    shared[-10:] = rng.normal(size=(10, 20))
    E = np.hstack([shared, np.eye(400, 200) * rng.uniform(1, 2, 200)])
    H = np.diag(np.r_[np.ones(20), np.zeros(100), rng.random(100)])
    H[0, 1] = H[1, 0] = 0.5
    hessian = np.r_[np.full(50, np.inf), rng.uniform(1, 2, 340), np.full(10, np.inf)]
    rhs = rng.normal(size=620)
    solve = factor.factorise(entries_of(H), entries_of(E), hessian, np.ones(220), 10.0)
    expected = np.linalg.solve(np.block([[H, E.T], [E, np.diag(-1 / hessian)]]), rhs)
    assert np.concatenate(solve(rhs[:220], rhs[220:])) == pytest.approx(expected, abs=1e-9)


def test_large_factors_are_dropped_by_the_thread_that_made_them(monkeypatch):
    threads = []

    class Factors:
        def __init__(self, *arguments, **options):
            threads.append(threading.current_thread())

        def __del__(self):
            threads.append(threading.current_thread())

    monkeypatch.setattr(superlu, "splu", Factors)
    held = superlu.SparseLU(sparse.eye_array(superlu.QUICK_ORDER, format="csc"), 60.0, 0)
    assert len(threads) == 1
    del held
    gc.collect()
    threads[0].join(60)
    assert threads == [threads[0]] * 2 and threads[0] is not threading.current_thread()


@pytest.mark.parametrize("order", [300, superlu.QUICK_ORDER])
def test_a_singular_matrix_fails_the_step(order):
    with pytest.raises(StepFailed, match="singular"):
        superlu.SparseLU(sparse.csc_array(([1.0], ([0], [0])), (order, order)), 60.0, 0)


def test_a_slow_factorisation_is_given_up(monkeypatch):
    may_finish = threading.Event()
    monkeypatch.setattr(superlu, "splu", lambda *arguments, **options: may_finish.wait(60))
    with pytest.raises(StepFailed, match="time limit"):
        superlu.SparseLU(sparse.eye_array(superlu.QUICK_ORDER, format="csc"), 0.01, 0)
    may_finish.set()


def repaired(problem, x):
    checker = Checker(
        problem.form, to_claim(problem.form, kktlab.Solution({"x": x})), Tolerance(1e-6)
    )
    with np.errstate(all="ignore"):
        return points.repair_point(Search(checker, time.monotonic() + 60), checker.claimed)


def test_slack_variables_take_up_a_violation_without_a_linear_system(monkeypatch):
    """`|w - 1| <= s` and `|w - 3| <= t`, from a point whose `s` and `t` are a little short."""
    monkeypatch.setattr(points, "System", forbidden)
    A = [[1, -1, 0], [-1, -1, 0], [1, 0, -1], [-1, 0, -1]]
    problem = kktlab.Problem.from_matrices(q=[0, 1, 1], A_ub=A, b_ub=[1, -1, 3, -3])
    point = repaired(problem, [2, 1 - 1e-8, 1 - 2e-8])
    assert point.is_feasible and point.z == pytest.approx([2, 1, 1], abs=1e-15)


def test_a_costly_slack_is_passed_over():
    """`w <= 1 + s` at a price of 1e6: 1e-8 of `s` would cost 1e-2, where `w` costs 1e-8."""
    problem = kktlab.Problem.from_matrices(
        q=[-1, 1e6], A_ub=[[1, -1]], b_ub=[1], lb=[0, 0], ub=[5, np.inf]
    )
    point = repaired(problem, [1 + 1e-8, 0])
    assert point.is_feasible and point.objective == pytest.approx(-1, abs=1e-9)


@pytest.mark.parametrize("store", [np.asarray, sparse.csr_array, sparse.csc_array])
def test_part_of_a_map_has_just_the_marked_entries(store):
    rng = np.random.default_rng(0)
    A, x = rng.normal(size=(90, 90)), Affine.select(np.arange(90))
    whole, rows, cols = x.premultiply(store(A)) + x, rng.random(90) < 0.5, rng.random(90) < 0.5
    expected = (A + np.eye(90)) * rows[:, None]
    assert within(whole, rows).matrix(np.arange(90), dense=True) == pytest.approx(expected)
    part = within(whole, rows, cols).matrix(np.arange(90), dense=True)
    assert part == pytest.approx(expected * cols)


def test_a_proof_is_not_given_up_for_the_cost_of_a_system_that_it_does_not_need():
    n, y = 250, cp.Variable(250)
    cycle = sparse.eye_array(n, k=1) + sparse.eye_array(n, k=1 - n)
    problem = cp.Problem(cp.Minimize(cp.sum(y)), [cp.diag(y) - (cycle + cycle.T) >> 0])
    cert = kktlab.verify(problem, {y: np.full(n, 2 + 1e-8)}, prove=True, time_limit=60)
    assert cert.verdict == "optimal" and cert.proved and cert.lower <= 2 * n <= cert.upper
