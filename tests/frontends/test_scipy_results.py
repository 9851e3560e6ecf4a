"""`verify_scipy` on results of linprog, milp and minimize."""

import math

import numpy as np
import pytest
from scipy import sparse
from scipy.optimize import (
    Bounds,
    LinearConstraint,
    NonlinearConstraint,
    OptimizeResult,
    linprog,
    milp,
    minimize,
    root,
    rosen,
    rosen_der,
)
from scipy.special import huber, xlogy

import kktlab
from kktlab import verify_scipy
from kktlab.frontends.linprog import from_linprog, from_milp

pytestmark = pytest.mark.filterwarnings("ignore::UserWarning")  # scipy's own advice
TIGHT = {
    "SLSQP": {"ftol": 1e-14},
    "trust-constr": {"gtol": 1e-12, "xtol": 1e-14, "initial_barrier_parameter": 1e-8},
}


def checked(call, **options):
    routine = linprog if "c" in call else minimize
    return verify_scipy(routine(**call), **call, **options)


def simplex_projection(method):
    """The answer is (0.7, 0.3, 0), worth 1.18; the multipliers are 0.6, and 2.6 on the bound."""
    target = np.array([1.0, 0.6, -1.0])
    return {
        "fun": lambda x: np.sum((x - target) ** 2),
        "jac": lambda x: 2 * (x - target),
        "x0": np.full(3, 1 / 3),
        "method": method,
        "bounds": Bounds(np.zeros(3), np.inf),
        "constraints": [LinearConstraint(np.ones((1, 3)), 1, 1)],
        "options": TIGHT[method],
    }


def test_marginals_become_textbook_multipliers():
    cert = checked({"c": [-3, -2], "A_ub": [[1, 1]], "b_ub": [4], "bounds": [(0, 3), (0, None)]})
    assert cert and cert.multipliers_ok and cert.objective == -11
    assert cert.solution.dual["A_ub"] == pytest.approx([2])
    assert cert.solution.dual["ub"] == pytest.approx([1, 0])


@pytest.mark.parametrize("bounds", [None, (0, None), [(0, np.inf)], [[0, None]] * 2, []])
def test_default_bounds_and_sparse_equations(bounds):
    call = {"c": [1, 2], "A_eq": sparse.csr_array([[1.0, 1.0]]), "b_eq": [1], "bounds": bounds}
    cert = checked(call, prove=True)
    assert cert and cert.proved
    assert cert.solution.dual["A_eq"] == pytest.approx([-1])
    assert cert.solution.dual["lb"] == pytest.approx([0, 1])


def test_a_coefficient_that_highs_drops():
    call = {"c": [-1, -1], "A_ub": [[5e-10, 1]], "b_ub": [1], "bounds": [(0, 1e10), (0, 1)]}
    cert = verify_scipy(OptimizeResult(x=np.array([1e10, 1]), status=0, fun=-1e10 - 1), **call)
    assert cert.verdict == "violates_constraints"
    assert cert.upper == pytest.approx(-2e9)
    assert checked(call).verdict == "violates_constraints"


def test_statuses_of_linprog():
    infeasible = checked({"c": [1], "A_ub": [[1]], "b_ub": [-1]})
    unbounded = checked({"c": [-1, 0], "A_ub": [[1, -1]], "b_ub": [1]})
    assert (infeasible.verdict, unbounded.verdict) == ("infeasible", "unbounded")
    assert infeasible.ok and unbounded.ok
    assert verify_scipy(OptimizeResult(x=None, status=2), c=[1]).verdict == "wrong_status"


@pytest.mark.parametrize("limit", [1e20, 1e30])
def test_limits_that_highs_takes_for_infinite(limit):
    for call in (
        {"c": [-1], "bounds": (0, limit)},
        {"c": [1], "bounds": (-limit, 0)},
        {"c": [-1], "A_ub": [[1]], "b_ub": [limit]},
    ):
        cert = checked(call)
        assert cert.ok and cert.verdict == "unbounded"
    call = {"c": [-1], "constraints": ([[1]], 0, limit)}
    assert verify_scipy(milp(**call), **call).verdict == "unbounded"
    assert checked({"c": [-1], "bounds": (0, 1e19)}).objective == -1e19


@pytest.mark.parametrize(
    "constraints",
    [
        LinearConstraint([[1, 1]], 1, 4),
        (sparse.csr_array([[1.0, 1]]), 1, 4),
        [([[1, 1]], 1, 4), LinearConstraint([1, 0], ub=9), ([0, 1], -1)],
    ],
)
def test_milp_without_integers(constraints):
    # Its bounds are (all lower, all upper), where linprog's would be a pair for each variable.
    call = {"c": [-3, -2], "constraints": constraints, "bounds": ([0, 0], [3, 7])}
    cert = verify_scipy(milp(**call), **call, prove=True)
    assert cert and cert.proved and cert.objective == -11
    assert cert.solution.dual["constraints[0]"] == pytest.approx([2])
    assert verify_scipy(OptimizeResult(x=np.ones(2)), **call).verdict == "suboptimal"


def test_the_result_tells_milp_from_linprog():
    call = {"c": [-1, -1], "bounds": ([0, 1], [2, 3])}
    assert verify_scipy(milp(**call), **call).lower == pytest.approx(-5)
    assert verify_scipy(linprog(**call), **call).lower == pytest.approx(-4)


@pytest.mark.parametrize(("routine", "read"), [(linprog, from_linprog), (milp, from_milp)])
@pytest.mark.parametrize(("integrality", "expected"), [(1, [True, True]), ([0, 1], [False, True])])
def test_integrality_marks_the_variables(routine, read, integrality, expected):
    call = {"c": [-1, -1], "bounds": (0, 1.5), "integrality": integrality}
    statement, solution = read(routine(**call), call)
    assert kktlab.Problem.from_statement(statement).form.variables[0].integer.tolist() == expected
    assert not solution.dual


@pytest.mark.parametrize("convex", [False, True])
@pytest.mark.parametrize("method", TIGHT)
def test_projection_on_the_simplex(method, convex):
    cert = checked(simplex_projection(method), convex=convex)
    assert cert.verdict == ("optimal" if convex else "kkt_point")
    assert cert.multipliers_ok and cert.ok is convex
    assert cert.objective == pytest.approx(1.18)
    assert cert.solution.dual["constraints[0]"] == pytest.approx(0.6, abs=1e-5)
    assert cert.solution.dual["bounds"] == pytest.approx([0, 0, -2.6], abs=1e-5)


@pytest.mark.parametrize("convex", [False, True])
@pytest.mark.parametrize(
    "budget", [LinearConstraint(np.ones((1, 8)), 1, 1), {"type": "eq", "fun": lambda w: sum(w) - 1}]
)
def test_slsqp_stops_at_its_start_on_daily_variances(budget, convex):
    v = (1e-2 * np.random.default_rng(0).uniform(0.5, 3, 8)) ** 2
    call = {
        "fun": lambda w: v @ w**2,
        "jac": lambda w: 2 * v * w,
        "x0": np.full(8, 1 / 8),
        "method": "SLSQP",
        "bounds": Bounds(np.zeros(8), np.ones(8)),
        "constraints": budget,
    }
    cert = checked(call, convex=convex)
    assert cert.verdict == "suboptimal"
    assert 1 / np.sum(1 / v) * (1 - 1e-9) <= cert.better.value < cert.objective / 2


@pytest.mark.parametrize("convex", [False, True])
@pytest.mark.parametrize("method", TIGHT)
def test_every_kind_of_constraint_keeps_its_own_multiplier(method, convex):
    # |x - t|^2 / 2 with each entry held on its own: the multiplier is (t - x) over the slope.
    target, rows = np.array([5.0, -7, 3, 9, -4, 8]), np.eye(6)
    call = {
        "fun": lambda x, t: ((x - t) @ (x - t) / 2, x - t),
        "jac": True,
        "args": target,
        "x0": np.full(6, 0.5),
        "method": method,
        "options": TIGHT[method],
        "constraints": [
            LinearConstraint(rows[:3], [-1, -2, 1], [1, 2, 1]),
            {
                "type": "ineq",
                "fun": lambda x, r: r - x[3] ** 2,
                "jac": lambda x, r: -2 * x * rows[3],
                "args": (4,),
            },
            {"type": "eq", "fun": lambda x: 2 * x[4], "jac": lambda x: 2 * rows[4]},
            NonlinearConstraint(lambda x: x[5] ** 2, -np.inf, 1, lambda x: 2 * x * rows[5]),
        ],
    }
    cert = checked(call, convex=convex)
    assert cert.verdict == ("optimal" if convex else "kkt_point") and cert.multipliers_ok
    found = np.hstack(list(cert.solution.dual.values()))
    assert found == pytest.approx([4, -5, 2, 7 / 4, -2, 7 / 2], rel=1e-4)


def test_rosenbrock_is_only_a_kkt_point():
    call = {"fun": rosen, "jac": rosen_der, "x0": [-1.2, 1.0], "method": "BFGS", "tol": 1e-10}
    assert checked(call).verdict == "kkt_point"
    assert checked(call | {"options": {"maxiter": 10}}).verdict == "suboptimal"


def test_a_false_claim_of_convexity_is_refused_where_it_shows():
    call = {"fun": lambda x: np.sum(x**3 - 3 * x), "jac": lambda x: 3 * x**2 - 3, "x0": [2.0]}
    with pytest.raises(kktlab.InputError, match="crosses its own tangent"):
        checked(call, convex=True)


@pytest.mark.parametrize("n", [5, 250])
@pytest.mark.parametrize("scale", [1e-6, 1e6])
def test_logistic_regression_in_any_units(scale, n):
    A = np.random.default_rng(1).normal(size=(40, n))

    def loss(x):
        value = np.logaddexp(0, A @ x).sum() + x @ x
        return scale * value, scale * (A.T @ (1 / (1 + np.exp(-A @ x))) + 2 * x)

    call = {"fun": loss, "jac": True, "x0": np.zeros(n), "method": "L-BFGS-B"}
    assert checked(call | {"tol": 1e-19}, convex=True)
    assert checked(call | {"options": {"maxiter": 1}}, convex=True).verdict == "suboptimal"


@pytest.mark.parametrize("convex", [False, True])
@pytest.mark.parametrize(
    "wrong", [lambda x: 2 * (x - 1.01), lambda x: 0 * x, lambda x: 2 * x - [2, 2, 2.001]]
)
def test_a_wrong_gradient_cannot_pass(wrong, convex):
    result = OptimizeResult(x=root(wrong, np.zeros(3)).x, success=True)
    with pytest.raises(kktlab.InputError, match="jac of fun does not match"):
        verify_scipy(result, fun=lambda x: np.sum((x - 1) ** 2), jac=wrong, convex=convex)


@pytest.mark.parametrize("unit", [1e-6, 1e6, np.array([1e-6, 1, 1e6])], ids=str)
@pytest.mark.parametrize("noise", [0, 1])
def test_the_units_of_the_variables_do_not_change_a_verdict(noise, unit):
    rng = np.random.default_rng(0)
    A = rng.normal(size=(30, 3))
    b = A @ [1, -2, 3] + noise * rng.normal(size=30)
    best = np.linalg.lstsq(A, b)[0] * unit
    call = {
        "fun": lambda x: np.sum((A @ (x / unit) - b) ** 2),
        "jac": lambda x: 2 * A.T @ (A @ (x / unit) - b) / unit,
        "x0": np.zeros(3),
    }
    for convex, right in ((True, "optimal"), (False, "kkt_point")):
        for share, verdict in ((1, right), (1.05, "suboptimal"), (0, "suboptimal")):
            result = OptimizeResult(x=best * share)
            assert verify_scipy(result, **call, convex=convex).verdict == verdict


@pytest.mark.parametrize(("offset", "noise"), [(1e4, 0), (1e4, 0.1), (1e6, 0.1), (0, 1e-5)])
def test_a_small_optimum_is_not_measured_against_a_large_constant(offset, noise):
    rng = np.random.default_rng(0)
    A = np.c_[np.ones(30), rng.normal(size=(30, 2))]
    b = A @ [offset, -2, 3] + noise * rng.normal(size=30)
    best = np.linalg.lstsq(A, b)[0]
    call = {"fun": lambda x: np.sum((A @ x - b) ** 2), "jac": lambda x: 2 * A.T @ (A @ x - b)}
    wrong = best + np.array([0, 10 * noise or 0.1, 0])
    # A tangent is good to the rounding error of f(0), so the right answer may need an atol.
    right = verify_scipy(OptimizeResult(x=best), **call, convex=True, atol=1e-13 * (b @ b))
    assert right.verdict == "optimal"
    assert verify_scipy(OptimizeResult(x=wrong), **call, convex=True).verdict == "suboptimal"


def test_an_equation_that_only_looks_affine_refutes_nothing():
    # Beyond x0 = 50 the equation bends; the tangent's optimum, near (1000, 1000), breaks it.
    bent = {"type": "eq", "fun": lambda x: x[0] - x[1] + max(x[0] - 50, 0) ** 2}
    call = {"fun": lambda x: np.sum((x - 1e3) ** 2), "jac": lambda x: 2 * (x - 1e3)}
    cert = verify_scipy(OptimizeResult(x=np.ones(2)), **call, constraints=bent)
    assert not cert.ok
    assert cert.better is None or abs(bent["fun"](cert.better.primal["x"])) < 1e-6


def test_a_function_is_called_only_inside_its_bounds_and_may_raise():
    def entropy(p):
        assert (p >= 0).all()
        return sum(q * math.log(q) for q in p)

    call = {
        "fun": entropy,
        "jac": lambda p: 1 + np.log(p),
        "bounds": [(0, None)] * 3,
        "constraints": LinearConstraint(np.ones(3), 1, 1),
        "convex": True,
    }
    assert verify_scipy(OptimizeResult(x=np.full(3, 1 / 3)), **call)
    assert verify_scipy(OptimizeResult(x=np.array([0.5, 0.3, 0.2])), **call).verdict == "suboptimal"
    outside = verify_scipy(OptimizeResult(x=np.array([0.6, 0.5, -0.1])), **call)
    assert outside.verdict == "violates_constraints"


ROUND_OFF = {
    "a tiny point is lost beside a constant": (
        lambda v: np.exp(v[0]) - 1,
        np.exp,
        [1e-200],
    ),
    "a small point is rounded beside a constant": (
        lambda v: (v[0] + 3) ** 2 - 9,
        lambda v: 2 * (v + 3),
        [1e-13],
    ),
    "a step is lost beside large variables that cancel": (
        lambda v: (v[0] + v[1] + v[2] - 1) ** 2 + (v[0] + v[2] + v[1] + 1) ** 2 + (v[1] - 1) ** 2,
        lambda v: 4 * (v[0] + v[2] + v[1]) + np.array([0, 2 * (v[1] - 1), 0]),
        [-(2.0**40), 0, 2.0**40],
    ),
}


@pytest.mark.parametrize("case", ROUND_OFF)
def test_round_off_neither_hides_a_wrong_jac_nor_refuses_a_right_one(case):
    fun, jac, x = ROUND_OFF[case]
    result = OptimizeResult(x=np.array(x), success=True)
    assert verify_scipy(result, fun=fun, jac=jac, convex=True).objective == fun(result.x)
    with pytest.raises(kktlab.InputError, match="jac"):
        verify_scipy(result, fun=fun, jac=lambda v: 3 * jac(v), convex=True)


def test_a_bend_may_be_far_nearer_than_the_variables_size():
    room = {
        "type": "ineq",
        "fun": lambda v: 1e-8 - np.hypot(v[0], 1e-9) if v[0] > -1e-8 else np.nan,
        "jac": lambda v: np.array([-v[0] / np.hypot(v[0], 1e-9), 0]),
    }
    call = {"fun": lambda v: 1 + (v[1] / 1e9 - 1) ** 2, "constraints": room}
    call["jac"] = lambda v: np.array([0, 2e-9 * (v[1] / 1e9 - 1)])
    assert verify_scipy(OptimizeResult(x=np.array([-1e-9, 1e9])), **call).verdict == "kkt_point"


def test_a_jac_that_is_wrong_only_near_a_bound_is_not_taken_for_rounding():
    # Huber's function rises with slope 1 only beyond 1e-4.
    call = {"fun": lambda v: huber(1e-4, v[0]) / 1e-4, "jac": np.ones_like, "bounds": [(0, 1)]}
    with pytest.raises(kktlab.InputError, match="does not match"):
        verify_scipy(OptimizeResult(x=np.zeros(1)), x0=[1], **call)


@pytest.mark.parametrize("sign", [1, -1])
def test_a_subgradient_at_a_bound_passes(sign):
    # |v - (2, -1)|^2 + |v|_1 over v >= 0 is least at (1.5, 0); and its mirror image.
    target, bounds = sign * np.array([2.0, -1]), [sorted((0, sign * np.inf))] * 2
    call = {"fun": lambda v: np.sum((v - target) ** 2 + abs(v)), "bounds": bounds, "convex": True}
    call["jac"] = lambda v: 2 * (v - target) + np.sign(v)
    assert verify_scipy(OptimizeResult(x=sign * np.array([1.5, 0])), **call)
    assert verify_scipy(OptimizeResult(x=np.zeros(2)), **call).verdict == "suboptimal"


def test_a_jac_that_jumps_at_an_edge_is_not_believed():
    call = {"fun": lambda v: 1 - v[0], "jac": lambda v: -np.sign(v), "bounds": [(0, 1)]}
    with pytest.raises(kktlab.InputError, match="cannot be confirmed"):
        verify_scipy(OptimizeResult(x=np.zeros(1)), **call)


@pytest.mark.parametrize(
    ("fun", "jac"),
    [
        # Least at exp(-12), where it is 1 - 6e-6; and at 2.25e-6, where it is 1 - 2.25e-6.
        (lambda v: 1 + xlogy(v, v) + 11 * v, lambda v: np.log(v) + 12),
        (lambda v: 1 - 0.003 * np.sqrt(v) + v, lambda v: 1 - 0.0015 / np.sqrt(v)),
    ],
)
def test_a_zero_in_place_of_an_infinite_slope_certifies_nothing(fun, jac):
    call = {"fun": fun, "jac": lambda v: np.where(v > 0, jac(v), 0), "bounds": [(0, 2)]}
    with pytest.raises(kktlab.InputError, match="crosses its own tangent"):
        verify_scipy(OptimizeResult(x=np.zeros(1)), x0=[1], **call, convex=True)


def test_arguments_may_come_in_the_order_of_the_call():
    arguments = [-3, -2], [[1, 1]], [4]
    assert verify_scipy(linprog(*arguments), *arguments).objective == -12
    result = OptimizeResult(x=np.ones(2))
    assert verify_scipy(result, rosen, [0, 0], jac=rosen_der).verdict == "kkt_point"
    with pytest.raises(kktlab.InputError, match="x0 is given twice"):
        verify_scipy(result, rosen, [0, 0], x0=[0, 0], jac=rosen_der)


def test_the_tol_of_minimize_does_not_loosen_the_verdict():
    result = OptimizeResult(x=np.array([0.01]), success=True)
    call = {"fun": lambda x: 1 + x @ x, "jac": lambda x: 2 * x, "tol": 0.1, "convex": True}
    assert verify_scipy(result, **call).verdict == "suboptimal"
    assert verify_scipy(result, **call, rtol=1e-3).verdict == "optimal"


@pytest.mark.parametrize(
    ("call", "message"),
    [
        ({"c": [1, 1], "integrality": [1, 2]}, r"x\[1\] semi-continuous"),
        ({"c": [1, 1], "integrality": 3, "constraints": []}, r"x\[0\] semi-integer"),
        ({"c": [1, 1], "integrality": [1, 0, 1]}, "needs 2 entries"),
        ({"c": [1, 1], "constraints": [3]}, r"constraints\[0\] must be a LinearConstraint"),
        ({"c": [1, 1], "A_up": [[1, 1]]}, "no argument A_up"),
        ({"c": [1, 1], "bounds": [(0, 1)] * 3}, "2 pairs"),
        ({"fun": rosen, "jac": True}, r"\(value, gradient\)"),
        ({"fun": rosen, "jac": lambda x: [1.0]}, "has shape"),
        ({"fun": rosen, "jac": rosen_der, "constraints": [3]}, r"constraints\[0\]"),
        ({}, "by name"),
    ],
)
def test_bad_arguments_are_named(call, message):
    with pytest.raises(kktlab.KKTError, match=message):
        verify_scipy(OptimizeResult(x=np.ones(2)), **call)


@pytest.mark.parametrize("near_zero", [1e-320, 1e-200])
def test_a_point_that_has_underflowed_toward_zero_is_judged(near_zero):
    result = OptimizeResult(x=np.array([near_zero]))
    cert = kktlab.verify_scipy(result, fun=lambda x: x @ x + x[0], jac=lambda x: 2 * x + 1)
    assert cert.verdict == "suboptimal"


@pytest.mark.parametrize("convex", [False, True])
@pytest.mark.parametrize("constant", [0, 1, 1e3, 1e6, 1e9])
def test_a_constant_inside_fun_turns_no_refusal_into_a_pass(constant, convex):
    call = {"fun": lambda v: (v[0] - 1) ** 2 + constant, "jac": lambda v: 2 * (v - 1), "x0": [0.0]}
    right = verify_scipy(minimize(**call), **call, convex=convex)
    assert right.verdict == ("optimal" if convex else "kkt_point")
    for x in (1.01, 1.5):
        wrong = verify_scipy(OptimizeResult(x=np.array([x])), **call, convex=convex)
        assert wrong.verdict == "suboptimal"
