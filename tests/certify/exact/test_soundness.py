"""Problems in which rounding before or after the exact arithmetic would change the truth."""

from fractions import Fraction

import cvxpy as cp
import numpy as np
import pytest
import sympy
from kktlab.problems import ridge

import kktlab
from kktlab import Problem, Solution

x = sympy.Symbol("x", real=True)


def test_the_claim_is_measured_on_the_exact_problem():
    v = cp.Variable(1, name="v")
    # In floats the coefficient 1 + 2^60 - 2^60 is 0, which would make every point optimal.
    objective = np.ones(3) @ (np.array([[1], [2.0**60], [-(2.0**60)]]) @ v + np.ones(3))
    problem = cp.Problem(cp.Minimize(objective), [v >= 0, v <= 1])
    found = kktlab.verify(problem, {v: [1]}, prove=True)
    assert found.proved and found.lower == found.upper == 3
    assert found.verdict == "suboptimal" and found.objective == 4


def test_a_sign_that_rounding_decides_is_not_relied_on():
    third, just_above = sympy.Rational(1, 3), sympy.Rational(1, 9) + sympy.Rational(1, 10**30)
    # The domain of the power asks for x^2 >= just_above, so x = 1/3 is not feasible.
    problem = Problem(x, g=[third - x, (x**2 - just_above) ** sympy.Rational(3, 2) - 1])
    found = kktlab.verify(problem, {x: 1 / 3}, prove=True)
    assert not (found.proved and found.exact and found.exact["value"] == Fraction(1, 3))


def test_a_sign_that_is_exactly_reached_costs_no_proof():
    problem = Problem((x**2 - 1) ** 2 + x, g=[1 - x])
    assert kktlab.verify(problem, {x: 1}, prove=True).exact["value"] == 1


def test_a_quadratic_that_is_convex_only_to_rounding_has_no_sign():
    v, P = cp.Variable(2, name="v"), np.array([[1, 1], [1, 1 - 2.0**-53]])
    size = cp.norm_inf(cp.quad_form(v, P, assume_PSD=True))
    problem = cp.Problem(cp.Minimize(size), [v[0] == 1, v[1] >= -1, v[1] <= 0])
    found = kktlab.verify(problem, {v: [1, 0]}, prove=True)
    assert not (found.proved and found.upper < 0)


@pytest.mark.parametrize(
    ("shares", "is_right"), [([4, 4, 0, 0], True), ([1, 3, 3, 1], True), ([5, 5, 0, 0], False)]
)
def test_exact_multipliers_of_any_size_are_right(shares, is_right, tmp_path):
    e = 2.0**-40  # each side of the wedge is stated twice, so the multipliers are not unique
    rows, limits = [[1, -e], [-1, -e]] * 2, [3 - e, -3 - e] * 2
    wedge = Problem.from_matrices(q=[0, 1], A_ub=rows, b_ub=limits)
    claim = Solution({"x": [3, 1]}, {"A_ub": np.divide(shares, 8 * e)})
    found = kktlab.verify(wedge, claim, prove=True)
    found.save(tmp_path / "c.json")
    for each in (found, kktlab.recheck(tmp_path / "c.json")):
        assert each.proved and each.verdict == "optimal"
        assert each.ok is each.multipliers_ok is is_right
        assert not {"wide_enclosure", is_right and "wrong_multipliers"} & {
            finding.kind for finding in each.findings
        }


@pytest.mark.parametrize("spread", [0, 8, 60])
def test_long_data_give_the_enclosure_that_fractions_do(spread):
    rng = np.random.default_rng(spread)
    X, target = rng.normal(size=(1100, 2)), rng.normal(size=1100)
    X[::97] *= 10.0**-spread
    target[::89] *= 10.0 ** (-2 * spread)
    problem = ridge(X, target, lam=0.1)
    found = kktlab.verify(problem, kktlab.solve(problem), prove=True)
    exact = np.vectorize(Fraction, otypes=[object])
    A, b = exact(np.c_[X, np.ones(1100)]), exact(target)
    normal = sympy.Matrix(A.T @ A + np.diag(exact([0.1, 0.1, 0])))
    least = Fraction(b @ b) - Fraction(str((A.T @ b) @ normal.solve(sympy.Matrix(A.T @ b))[:]))
    assert found.proved and found.lower <= least <= found.upper < found.lower * (1 + 1e-13)


def test_a_tiny_optimum_is_not_taken_for_zero(tmp_path):
    v = cp.Variable(2, name="v")
    problem = cp.Problem(cp.Minimize(cp.sum(cp.logistic(v))), [v >= -33])
    found = kktlab.verify(problem, {v: [-29, -29]}, prove=True)  # e^4 times the optimal value
    found.save(tmp_path / "c.json")
    for each in (found, kktlab.recheck(tmp_path / "c.json")):
        assert each.proved and each.verdict == "suboptimal"
