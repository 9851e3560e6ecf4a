"""`prove=True` from end to end, against optima worked out in `fractions` or by hand."""

import itertools
import time
from fractions import Fraction

import cvxpy as cp
import mpmath
import numpy as np
import pytest
import random_models
import sympy
from kktlab.problems import norm_constrained, ridge, svr
from sklearn.datasets import load_diabetes

import kktlab
from kktlab import Problem, Solution
from kktlab.certify.exact import ExactChecker, ExactProblem
from kktlab.model import Dual
from kktlab.model.numbers import rational

x, y = sympy.symbols("x y", real=True)


def fractions(values):
    return np.vectorize(Fraction, otypes=[object])(values)


def solve_exactly(A, b):
    """Gauss-Jordan elimination; None if the matrix is singular."""
    M = np.column_stack([A, b])
    for j in range(len(M)):
        pivot = next((i for i in range(j, len(M)) if M[i, j]), None)
        if pivot is None:
            return None
        M[[j, pivot]] = M[[pivot, j]]
        M[j] = M[j] / M[j, j]
        M -= np.outer(M[:, j] * (np.arange(len(M)) != j), M[j])
    return M[:, -1]


def reason(certificate):
    (message,) = (f.message for f in certificate.findings if f.kind == "not_proved")
    return message


def test_a_small_rational_problem_gets_its_exact_answer():
    problem = Problem(x**2 + y**2, g={"demand": 1 - x - y})
    found = kktlab.verify(problem, {x: 0.5, y: 0.5}, prove=True)
    assert found and found.proved and found.rounding == found.gap == 0
    assert found.lower == found.upper == found.exact["value"] == Fraction(1, 2)
    assert found.exact["primal"][x] == Fraction(1, 2) and found.exact["dual"]["demand"] == 1


def test_the_exact_answer_needs_no_small_denominator():
    # The nearest point of a'x >= 1 is a / |a|^2, with the multiplier 2 / |a|^2.
    problem = Problem(-(x**2) - y**2, g={"far": 1 - 1009 * x - 2003 * y}, maximize=True)
    found, length = kktlab.verify(problem, kktlab.solve(problem), prove=True), 1009**2 + 2003**2
    assert found.exact["value"] == Fraction(-1, length)
    assert found.exact["primal"]["y"] == Fraction(2003, length)
    assert found.exact["dual"]["far"] == Fraction(2, length)
    assert found.lower < found.exact["value"] < found.upper == np.nextafter(found.lower, 0)


def test_a_candidate_in_closed_form_is_confirmed_only_if_it_is_exact():
    problem, root = Problem(-x - y, g={"disc": x**2 + y**2 - 1}), sympy.sqrt(2) / 2
    found = kktlab.verify(problem, {x: root, y: root}, prove=True)
    assert (
        found.proved and found.exact["value"] == -2 * root and found.exact["dual"]["disc"] == root
    )
    near = kktlab.verify(problem, {x: root, y: root - sympy.Rational(1, 10**30)}, prove=True)
    assert near.proved and not near.exact


def test_decimals_in_a_file_count_as_written(tmp_path):
    lines = [
        "NAME T",
        "ROWS",
        " N c",
        " G r",
        "COLUMNS",
        " x c 0.1 r 0.3",
        "RHS",
        " b r 0.7",
        "ENDATA",
    ]
    (tmp_path / "t.mps").write_text("\n".join(lines))
    problem = kktlab.read(tmp_path / "t.mps")
    assert kktlab.verify(problem, {"x": 7 / 3}, prove=True).exact["value"] == Fraction(7, 30)


def test_floats_count_as_their_binary_values():
    problem = Problem.from_matrices(q=[0.1], A_ub=[[-0.3]], b_ub=[-0.7])
    found = kktlab.verify(problem, {"x": [7 / 3]}, prove=True)
    assert found.exact["value"] == Fraction(0.1) * Fraction(0.7) / Fraction(0.3)


def test_a_proof_overrules_floating_point():
    # In binary, 0.1 + 0.2 exceeds 0.3.
    problem = Problem.from_matrices(q=[1, 1], A_ub=[[1, 1]], b_ub=[0.3], lb=[0.1, 0.2])
    assert kktlab.verify(problem, {"x": [0.1, 0.2]}).verdict == "optimal"
    found = kktlab.verify(problem, {"x": [0.1, 0.2]}, prove=True)
    assert (found.verdict, found.proved, found.ok) == ("infeasible", True, False)
    assert "overruled" in [finding.kind for finding in found.findings]


def test_a_quadratic_that_is_convex_only_to_rounding_gets_no_proof():
    P = np.array([[1, 1], [1, 1 - 2.0**-53]])
    found = kktlab.verify(Problem.from_matrices(P=P, q=[-1, -1]), {"x": [0.5, 0.5]}, prove=True)
    assert not found.proved and not found.exact and "convex" in reason(found)


def test_what_has_no_proof_keeps_its_verdict_and_says_why():
    rng = np.random.default_rng(0)
    problem = svr(rng.normal(size=(20, 2)), rng.normal(size=20), kernel="rbf")
    found = kktlab.verify(problem, kktlab.solve(problem), prove=True)
    assert found and not found.proved and "kernel" in reason(found)


def test_the_time_limit_holds():
    rng = np.random.default_rng(0)
    A = rng.normal(size=(300, 600))
    problem = Problem.from_matrices(q=rng.random(600), A_eq=A, b_eq=A.sum(axis=1), lb=0)
    start = time.process_time()
    found = kktlab.verify(problem, {"x": np.ones(600)}, prove=True, time_limit=0.05)
    assert time.process_time() - start < 3
    assert not found.exact and (found.proved or "time limit" in reason(found))


@pytest.mark.parametrize("scale", [1, 1e-140, 1e140])
@pytest.mark.parametrize("condition", [1e2, 1e8, 1e16])
def test_least_squares_enclosures_hold_the_truth(condition, scale):
    rng = np.random.default_rng(int(np.log10(condition)))
    left, right = (np.linalg.qr(rng.normal(size=shape))[0] for shape in ((9, 3), (3, 3)))
    X, b = (left * np.geomspace(1, 1 / condition, 3)) @ right * scale, rng.normal(size=9) * scale
    A, c = fractions(X), fractions(b)
    residual = A @ solve_exactly(A.T @ A, A.T @ c) - c
    problem = ridge(X, b, lam=0, intercept=False)
    found = kktlab.verify(problem, {"w": np.linalg.lstsq(X, b)[0]}, prove=True, time_limit=5)
    assert found.proved or condition > 1e2
    assert not found.proved or found.lower <= residual @ residual <= found.upper


@pytest.mark.parametrize("seed", range(24))
def test_linear_enclosures_hold_the_best_vertex(seed):
    rng = np.random.default_rng(seed)
    scale, closeness = (1, 1e-300, 1e300)[seed % 3], (1, 1e-8, 1e-12, 1e-16)[seed % 4]
    A = rng.normal(size=(1, 2)) + closeness * rng.normal(size=(4, 2))
    A, b = np.r_[A * [[1], [-1], [1], [-1]], np.eye(2), -np.eye(2)], np.ones(8)
    b[:4], q = closeness * rng.normal(0.5, 0.5, 4), rng.normal(size=2)
    G, h, cost = fractions(A), fractions(b), fractions(q * scale)
    pairs = (list(pair) for pair in itertools.combinations(range(8), 2))
    vertices = [v for pair in pairs if (v := solve_exactly(G[pair], h[pair])) is not None]
    truth = min((cost @ v for v in vertices if (G @ v <= h).all()), default=np.inf)
    problem = Problem.from_matrices(q=q * scale, A_ub=A, b_ub=b)
    found = kktlab.verify(problem, {"x": np.zeros(2)}, prove=True, time_limit=5)
    assert found.proved or closeness < 1
    assert not found.proved or found.lower <= truth <= found.upper


w, M = cp.Variable(3), cp.Variable((2, 2), symmetric=True)
C, a = np.array([[2.0, 1], [1, 3]]), np.array([1.0, 2, 3])
# Each optimum follows from the stationarity condition, by symmetry where there is any.
KNOWN = {
    "norm": (a @ w, [cp.norm(w) <= 1], lambda: -mpmath.sqrt(14)),
    "entropy": (-cp.sum(cp.entr(w)), [cp.sum(w) == 1], lambda: -mpmath.log(3)),
    "log": (-cp.sum(cp.log(w)), [a @ w <= 3], lambda: mpmath.log(6)),
    "exp": (cp.sum(w), [cp.sum(cp.exp(-w)) <= 1], lambda: 3 * mpmath.log(3)),
    "logistic": (
        cp.sum(cp.logistic(w) + 2 * cp.logistic(-w)),
        [],
        lambda: 3 * mpmath.log(mpmath.mpf(27) / 4),
    ),
    "lasso": (cp.sum_squares(w - a) + 3 * cp.norm1(w), [], lambda: 11.5),
    "largest": (cp.sum_largest(w, 2), [cp.sum(w) == 1], lambda: mpmath.mpf(2) / 3),
    "sdp": (cp.trace(C @ M), [M >> 0, cp.trace(M) == 1], lambda: (5 - mpmath.sqrt(5)) / 2),
    "log det": (cp.trace(C @ M) - cp.log_det(M), [], lambda: 2 + mpmath.log(5)),
    "relative entropy": (cp.sum(cp.rel_entr(w, a)), [cp.sum(w) == 1], lambda: -mpmath.log(6)),
    "disjoint": (cp.sum(w), [cp.norm(w) <= 1, w[0] >= 2], lambda: mpmath.inf),
    "not semidefinite": (0, [M >> 0, M[0, 1] == 2, cp.trace(M) <= 3], lambda: mpmath.inf),
    "endless": (cp.norm(w) - 2 * w[0], [], lambda: -mpmath.inf),
    "flat direction": (w[0] + cp.quad_form(w[1:], C), [], lambda: -mpmath.inf),
}


@pytest.mark.parametrize("name", KNOWN)
def test_known_optima_are_proved(name):
    objective, constraints, optimum = KNOWN[name]
    problem = cp.Problem(cp.Minimize(objective), constraints)
    problem.solve("CLARABEL")
    found = kktlab.verify(problem, prove=True)
    assert found.ok and found.proved and found.rounding == 0
    with mpmath.workprec(200):
        assert found.lower <= optimum() <= found.upper


@pytest.mark.parametrize("instance", [ridge, norm_constrained, svr])
def test_the_instances_are_proved_on_the_diabetes_data(instance):
    problem = instance(*load_diabetes(return_X_y=True))
    found = kktlab.verify(problem, kktlab.solve(problem), prove=True)
    assert found and found.proved and 0 <= found.upper - found.lower < 1e-6 * found.lower


def test_a_wrong_status_is_proved_wrong():
    problem = Problem.from_matrices(q=[1], lb=2)
    found = kktlab.verify(problem, Solution(status="infeasible"), prove=True)
    assert (found.verdict, found.proved, found.lower, found.upper) == ("wrong_status", True, 2, 2)


def test_the_checker_allows_nothing_for_rounding():
    problem = Problem.from_matrices(P=[[2]], q=[0], A_ub=[[-1]], b_ub=[-1])  # x^2 over x >= 1
    exact = ExactChecker(ExactProblem(problem.assemble(exact=True)))
    hair = rational(1e-300)

    def dual(multiplier, tangency):
        return Dual(rational([multiplier]), (rational([[tangency]]),))

    assert not exact.offer_point(rational([1, 0]) - hair)
    assert not exact.offer_dual(dual(2 + hair, 1))  # not stationary
    assert not exact.offer_dual(dual(-2, -1))  # stationary, with the wrong sign
    assert not exact.offer_farkas(dual(0, 0))
    assert not exact.offer_direction(rational([1, 0]))
    assert exact.bound is None and exact.objective is None
    assert exact.offer_point(rational([1, -7])) and exact.offer_dual(dual(2, 1))
    assert exact.bound.value == exact.objective == 1


@pytest.mark.parametrize("seed", [1, 2, 17, 30, 32, 45, 55, 64])
def test_random_models_with_an_interior_are_proved(seed):
    problem = random_models.model(seed, rescaled=seed % 2)[0]
    value = problem.solve("CLARABEL")
    rough, found = kktlab.verify(problem), kktlab.verify(problem, prove=True)
    assert found.proved and found.verdict == rough.verdict
    assert max(found.lower, rough.lower) <= min(found.upper, rough.upper) + 1e-9 * abs(value)


def test_a_dense_program_with_no_interior_is_solved_exactly():
    rng = np.random.default_rng(0)
    A, point = rng.integers(-99, 99, (30, 60)), np.r_[rng.integers(1, 9, 30), np.zeros(30)]
    A = np.r_[A, A[:3] + A[3:6]]  # dependent rows
    cost = A.T @ rng.integers(-9, 9, 33) + (point == 0)  # so that `point` is the one optimum
    problem = Problem.from_matrices(q=cost, A_eq=7 * A, b_eq=A @ point, lb=0)
    found = kktlab.verify(problem, {"x": point / 7}, prove=True)
    assert found and list(found.exact["primal"]["x"]) == list(fractions(point) / 7)
    assert found.exact["value"] == Fraction(cost @ point) / 7


def test_exact_arithmetic_decides_what_floats_leave_open():
    # The objective at this optimal point is 1, from terms of 2^60 that cancel.
    problem = kktlab.Problem.from_matrices(q=[1, -1, 1], A_ub=[[-1, 1, 0]], b_ub=[0], lb=[0, 0, 1])
    for last, verdict in ((1, "optimal"), (2, "suboptimal")):
        cert = kktlab.verify(problem, {"x": [2.0**60, 2.0**60, last]})
        assert (cert.verdict, cert.proved, cert.objective) == (verdict, True, last)


def test_a_slope_too_small_for_floats_is_proved_unbounded():
    problem = kktlab.Problem.from_matrices(q=[1, 1 - 2.0**-35], A_eq=[[1, 1]], b_eq=[1])
    cert = kktlab.verify(problem, kktlab.Solution(status="unbounded"))
    assert cert.verdict == "unbounded" and cert.proved
