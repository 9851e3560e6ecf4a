"""Verdicts on problems whose optimum is known by construction, in any units."""

import numpy as np
import pytest
from planted import plant
from scipy import sparse

import kktlab

TOL = 1e-6


@pytest.fixture(params=range(40))
def case(request):
    rng = np.random.default_rng(request.param)
    planted = plant(rng, awkward=request.param % 3 == 0)
    while not planted.value():
        planted = plant(rng)
    return planted.in_other_units(rng, decades=[0, 6, 12][request.param // 3 % 3])


def encloses(cert, value):
    rounding = 1e-10 * abs(value)
    return cert.lower - rounding <= value <= cert.upper + rounding


def test_the_optimum_is_accepted_with_and_without_multipliers(case):
    for solution, multipliers_ok in ((case.solution(), True), ({"x": case.x}, None)):
        cert = kktlab.verify(case.problem(), solution)
        assert cert and cert.multipliers_ok is multipliers_ok
        assert encloses(cert, case.value())
        assert all(condition.ok for condition in cert.conditions.values())


def test_recovered_multipliers_certify_the_point(case):
    recovered = kktlab.verify(case.problem(), {"x": case.x}).solution
    again = kktlab.Solution(dict(recovered.primal), dict(recovered.dual))
    assert kktlab.verify(case.problem(), again).multipliers_ok


def test_the_default_solver_is_accepted_on_sparse_data(case):
    problem = case.problem(sparse.csr_array)
    cert = kktlab.verify(problem, kktlab.solve(problem))
    assert cert and cert.objective == pytest.approx(case.value(), rel=TOL)


@pytest.mark.parametrize(("share", "verdict"), [(TOL / 3, "optimal"), (10 * TOL, "suboptimal")])
def test_the_tolerance_separates_near_from_worse(case, share, verdict):
    if (point := case.worse(share)) is None:
        pytest.skip("the objective is flat along the planted direction")
    cert = kktlab.verify(case.problem(), {"x": point})
    assert cert.verdict == verdict and encloses(cert, case.value())
    if verdict == "suboptimal":
        assert case.value(cert.better.primal["x"]) < case.value(point)
        assert not all([c.ok for c in cert.conditions.values()][:4])


def test_an_infeasible_point_is_refused(case):
    if (point := case.infeasible(1e-4)) is None:
        pytest.skip("no inequality is active")
    cert = kktlab.verify(case.problem(), {"x": point})
    assert cert.verdict == "violates_constraints" and not cert.conditions.primal_feasibility.ok
    assert encloses(cert, case.value())


def test_wrong_multipliers_are_refused_though_the_point_is_right(case):
    doubled = {name: 2 * value for name, value in case.dual.items()}
    if not (case.P @ case.x + case.q).any():
        pytest.skip("the gradient is zero, so multiples of the multipliers are right too")
    cert = kktlab.verify(case.problem(), case.solution(**doubled))
    assert (cert.verdict, cert.ok, cert.multipliers_ok) == ("optimal", False, False)


@pytest.mark.parametrize("status", ["infeasible", "unbounded"])
def test_a_false_status_is_refuted(case, status):
    cert = kktlab.verify(case.problem(), kktlab.Solution(status=status))
    assert cert.verdict == "wrong_status" and encloses(cert, case.value())
