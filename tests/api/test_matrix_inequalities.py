"""Matrix constraints and functions whose rows are in very different units."""

import cvxpy as cp
import numpy as np
import pytest

import kktlab
from benchmarks.soundness.truth import mp
from kktlab.functions import LambdaMax, NegLogDet

u, t, w = cp.Variable(name="u"), cp.Variable(name="t"), cp.Variable(2, name="w")


@pytest.mark.parametrize("most", [1e-12, 1e-9, 1, 1e9])
def test_a_schur_complement_is_judged_in_its_own_units(most):
    problem = cp.Problem(cp.Minimize(t), [cp.bmat([[u, 1], [1, t]]) >> 0, u <= most])
    verdicts = [kktlab.verify(problem, {u: most, t: k / most}).verdict for k in (0, 1, 3)]
    assert verdicts == ["violates_constraints", "optimal", "suboptimal"]
    assert kktlab.verify(problem, kktlab.Solution(status="infeasible")).verdict == "wrong_status"


@pytest.mark.parametrize("modulus", [1, 2e11])
def test_a_truss_in_si_units_has_its_compliance(modulus):
    # All the volume belongs on the bar that points along the load.
    bars, areas = np.array([[1, 0, 0.6], [0, 1, 0.8]]), cp.Variable(3, nonneg=True)
    compliance = cp.matrix_frac(np.array([600, 800]), modulus * bars @ cp.diag(areas) @ bars.T)
    problem = cp.Problem(cp.Minimize(compliance), [cp.sum(areas) <= 1])
    cert = kktlab.verify(problem, {areas: [0.5, 0.5, 0]})
    assert cert.verdict == "suboptimal"
    assert cert.lower <= 1e6 / modulus <= cert.upper <= 1.001e6 / modulus


@pytest.mark.parametrize("unit", [1e-9, 1e6])
def test_matrix_frac_passes_at_its_optimum_in_any_units(unit):
    objective = cp.Minimize(cp.matrix_frac(np.ones(2), cp.diag(w)))
    assert kktlab.verify(cp.Problem(objective, [cp.sum(w) <= 2 * unit]), {w: [unit, unit]})


@pytest.mark.parametrize("unit", [1, 1e10])
def test_the_trace_of_an_inverse_has_units(unit):
    objective = cp.Minimize(cp.tr_inv(unit * np.array([[2, 1], [1, 2]]) + cp.diag(w)))
    problem = cp.Problem(objective, [cp.sum(w) <= 4 * unit, w >= 0])
    assert kktlab.verify(problem, {w: [0, 0]}).verdict == "suboptimal"


@pytest.mark.parametrize("small", [0, 1e-7])
def test_a_large_entry_excuses_no_small_determinant(small):
    X = cp.Variable((2, 2), symmetric=True)
    problem = cp.Problem(cp.Minimize(t), [cp.log_det(X) >= 0, t >= 1])
    assert (
        kktlab.verify(problem, {X: np.diag([1e4, small]), t: 1}).verdict == "violates_constraints"
    )


def graded(rng, least):
    """A matrix whose least eigenvalue is `least` before its rows are put in different units."""
    vectors, _ = np.linalg.qr(rng.normal(size=(4, 4)))
    units = 10.0 ** rng.uniform(-8, 8, 4)
    matrix = np.outer(units, units) * ((vectors * [least, 1, 2, 3]) @ vectors.T)
    return (matrix + matrix.T) / 2


@pytest.mark.parametrize("least", [-1e-6, 1e-6])
def test_the_sign_of_a_graded_matrix_is_enclosed(least):
    rng = np.random.default_rng(0)
    for _ in range(20):
        matrix = -graded(rng, least)
        flat, truth = matrix.reshape(1, -1), max(mp.eigsy(mp.matrix(matrix), eigvals_only=True))
        (low,), (high,) = LambdaMax().enclose(flat, flat)
        assert low <= truth <= high and low * high > 0
        assert LambdaMax().value(flat)[0] * least < 0


def test_the_determinant_of_a_graded_matrix_is_enclosed():
    rng = np.random.default_rng(0)
    for _ in range(20):
        flat = (matrix := graded(rng, 0.5)).reshape(1, -1)
        (low,), (high,) = NegLogDet().enclose(flat, flat)
        assert low <= -mp.log(mp.det(mp.matrix(matrix))) <= high < low + 1e-9
        assert low <= NegLogDet().value(flat)[0] <= high


@pytest.mark.parametrize("units", [(1e-6, 1, 1), (1e3, 1, 1e-3)])
def test_a_gaussian_fit_is_optimal_whatever_the_units_of_its_features(units):
    covariance = np.outer(units, units) * (np.eye(3) + 0.5)
    X = cp.Variable((3, 3), symmetric=True)
    problem = cp.Problem(cp.Minimize(cp.trace(covariance @ X) - cp.log_det(X)))
    precision = (np.eye(3) - 0.2) / np.outer(units, units)
    assert kktlab.verify(problem, {X: precision})
    assert kktlab.verify(problem, {X: 1.01 * precision}).verdict == "suboptimal"


def test_an_eigenvalue_in_large_units_is_not_priced_in_small_ones():
    X, units = cp.Variable((2, 2), symmetric=True), np.outer([1, 1e6], [1, 1e6])
    cost = cp.trace((np.array([[2, -1], [-1, 2]]) / units) @ X)
    problem = cp.Problem(cp.Minimize(cost), [cp.trace(cp.multiply(X, 1 / units)) == 1, X >> 0])
    assert kktlab.verify(problem, {X: units * (0.5 + 1e-9 * (1 - np.eye(2)))})
