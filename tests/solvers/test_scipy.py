"""The local solver, on problems whose answers are known."""

import time
from itertools import pairwise

import numpy as np
import pytest
import sympy as sp
from sympy import Abs, Max, exp, log, sin, sqrt

import kktlab
from kktlab import Problem, solve, verify
from kktlab.model import to_solution
from kktlab.solvers import scipy

x, y = sp.symbols("x y")


def local_answer(problem):
    form = problem.form
    answer = scipy.solve(form, None, None)
    return to_solution(form, answer.point, answer.dual.rows, status=answer.status)


@pytest.mark.parametrize(
    ("problem", "primal", "dual"),
    [
        (Problem(x + y, h=[x**2 + y**2 - 2]), [-1, -1], [0.5]),
        (Problem(x * y, [x + y <= 2, x >= 0, y >= 0], maximize=True), [1, 1], [1, 0, 0]),
        (Problem(100 * (y - x**2) ** 2 + (1 - x) ** 2, [x <= 0.5]), [0.5, 0.25], [1]),
        (Problem(3 * Abs(x - 1) + Max(y, -2 * y) + x**2, [y >= 1]), [1, 1], [1]),
        (Problem(-log(x - 5) - log(7 - x - y) - log(y)), [17 / 3, 2 / 3], []),
        (Problem(-log(1 - (x - 9) ** 2 - y**2)), [9, 0], []),
        (Problem(-sqrt(x) - sqrt(y), [x + y <= 2e8]), [1e8, 1e8], [5e-5]),
        (Problem(1e-12 * (exp(x) + exp(y)), h=[x + y - 2]), [1, 1], [-1e-12 * np.e]),
    ],
)
def test_points_and_multipliers(problem, primal, dual):
    found = local_answer(problem)
    assert found.status == "optimal"
    assert list(found.primal.values()) == pytest.approx(primal, rel=1e-8, abs=1e-9)
    assert list(found.dual.values()) == pytest.approx(dual, rel=1e-7, abs=1e-20)


def test_problem_71_of_hock_and_schittkowski():
    a, b, c, d = v = sp.symbols("a b c d")
    g = {"product": a * b * c * d >= 25, "low": [u >= 1 for u in v], "high": [u <= 5 for u in v]}
    problem = Problem(a * d * (a + b + c) + c, g, [sum(u**2 for u in v) - 40])
    cert = verify(problem, solve(problem))
    assert cert.verdict == "kkt_point" and cert.multipliers_ok
    assert cert.objective == pytest.approx(17.0140173)


def test_repeated_equations_and_a_kink_in_a_problem_that_is_not_convex():
    problem = Problem(sin(3 * x) + 5 * Abs(x), h=[x + y - 1, 2 * x + 2 * y - 2])
    solution = solve(problem)
    assert [solution.primal[x], solution.primal[y]] == pytest.approx([0, 1], abs=1e-9)
    assert verify(problem, solution).verdict == "kkt_point"


@pytest.mark.parametrize(
    "problem", [Problem(x**3 + x), Problem(log(x - 1)), Problem(sin(x), [x**2 <= -1])]
)
def test_a_problem_without_an_optimum_is_not_called_solved(problem):
    assert solve(problem).status != "optimal"


def test_the_time_limit():
    v = sp.symbols("v:60")
    problem = Problem(sum(100 * (b - a**2) ** 2 + (1 - a) ** 2 for a, b in pairwise(v)))
    started = time.monotonic()
    assert solve(problem, time_limit=0.02).status == "stopped (time limit)"
    assert time.monotonic() - started < 2


def test_an_empty_domain_and_an_unknown_option_are_named():
    with pytest.raises(kktlab.SolverError, match="starting point"):
        solve(Problem(sin(x) + log(x) + log(-1 - x)))
    with pytest.raises(kktlab.SolverError, match="no option gtol"):
        solve(Problem(sin(x)), gtol=1)
