"""`verify_scipy` on functions that come without a derivative."""

import time

import numpy as np
import pytest
from scipy.optimize import NonlinearConstraint, OptimizeResult, minimize, rosen

from kktlab import verify_scipy


def at(x, fun, **call):
    return verify_scipy(OptimizeResult(x=np.array(x, dtype=float)), fun=fun, **call)


@pytest.mark.parametrize(
    "jac", [{}, *({"jac": j} for j in (None, False, "2-point", "3-point", "cs"))]
)
def test_differences_give_no_lower_bound(jac):
    call = {"fun": lambda x, t: 1 + np.sum((x - t) ** 2), "x0": [0, 0], "args": (3,), **jac}
    cert = verify_scipy(minimize(**call), **call, convex=True)
    assert cert.verdict == "kkt_point" and cert.lower == -np.inf
    assert any("no jac for fun" in finding.message for finding in cert.findings)


@pytest.mark.parametrize(
    "constraint",
    [
        {"type": "eq", "fun": lambda x: x.sum() - 2},
        {"type": "ineq", "fun": lambda x: 2 - x @ x},
        NonlinearConstraint(lambda x: x @ x, -np.inf, 2),
    ],
)
def test_nor_does_a_constraint_without_a_jac(constraint):
    call = {"jac": lambda x: 2 * (x - 3), "constraints": constraint, "convex": True}
    cert = at([1, 1], lambda x: np.sum((x - 3) ** 2), **call)
    assert cert.verdict == "kkt_point" and cert.lower == -np.inf


@pytest.mark.parametrize("method", ["BFGS", "Nelder-Mead", "Powell", "L-BFGS-B"])
def test_rosenbrock(method):
    call = {"fun": rosen, "x0": [-1.2, 1.0], "method": method, "tol": 1e-10}
    assert verify_scipy(minimize(**call), **call).verdict == "kkt_point"
    cert = verify_scipy(minimize(**call, options={"maxiter": 2}), **call)
    assert cert.verdict == "suboptimal" and rosen(cert.better.primal["x"]) < cert.objective


def test_multipliers_are_recovered_without_leaving_the_bounds():
    # The projection of (1, 0.6, -1) on the simplex: stationarity gives 0.6, and 2.6 on the bound.
    def distance(x):
        assert (x >= 0).all()
        return np.sum((x - [1, 0.6, -1]) ** 2)

    call = {"bounds": [(0, None)] * 3, "constraints": {"type": "eq", "fun": lambda x: x.sum() - 1}}
    cert = at([0.7, 0.3, 0], distance, **call)
    assert cert.verdict == "kkt_point"
    assert np.hstack([*cert.solution.dual.values()]) == pytest.approx([0.6, 0, 0, -2.6], abs=1e-5)
    assert at([0.5, 0.5, 0], distance, **call).verdict == "suboptimal"


# At each of these points plain differences vanish, or have the signs of a minimum, yet f can fall.
DECEPTIVE = {
    "a kink": ([0, 0, 0], lambda x: 1 + max(x) - sum(x) / 2 + x @ x, None),
    "a kink in a corner": ([0, 0], lambda x: 1 + max(x) - 0.9 * sum(x) + x @ x, [(0, 1)] * 2),
    "a ridge": ([0], lambda x: 1 - abs(x[0]) + x @ x, None),
    "a narrow well": ([1e6 + 0.5], lambda x: 2 - np.exp(-((x[0] - 1e6) ** 2)), None),
    "rounded values": ([0.3], lambda x: round(1 + (x[0] - 1) ** 2, 4), None),
}


@pytest.mark.parametrize("case", DECEPTIVE)
def test_deceptive_differences_show_no_stationarity(case):
    x, fun, bounds = DECEPTIVE[case]
    assert at(x, fun, bounds=bounds).verdict in ("undecided", "suboptimal")


def test_the_report_names_a_kink():
    cert = at([0], lambda x: 1 + abs(x[0]))
    assert cert.verdict == "undecided"
    assert any("kink" in finding.message for finding in cert.findings)


@pytest.mark.parametrize("fun", [lambda x: x[0] ** 4, lambda x: 1 + max(x[0], 0) ** 2])
def test_a_flat_minimum_is_no_kink(fun):
    assert at([0], fun).verdict == "kkt_point"


@pytest.mark.parametrize("jac", [None, lambda x: 2 * (x - 1)])
def test_a_tiny_point_is_not_stationary_for_being_tiny(jac):
    assert at([1e-14], lambda x: (x[0] - 1) ** 2, jac=jac).verdict == "suboptimal"


def test_single_precision_stops_bfgs_at_its_start():
    call = {"fun": lambda x: np.float32(9) + np.float32(x[0] - 2) ** 2, "x0": [1.0]}
    result = minimize(**call)
    assert result.success and result.x == 1
    assert verify_scipy(result, **call).verdict == "suboptimal"


def test_differences_stop_at_the_time_limit(monkeypatch):
    clock = [0.0]

    def slow(x):
        clock[0] += 1
        return 1 + np.sum((x - 1) ** 4)

    monkeypatch.setattr(time, "monotonic", lambda: clock[0])
    assert at(np.full(30, 0.5), slow, time_limit=4000).verdict != "kkt_point"
    assert clock[0] < 4500  # one Hessian takes 3,600 calls
