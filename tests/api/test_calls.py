"""`solve`, `verify` and `residuals`: adapters, bad input, limits, and leaving things as found."""

import copy
import pickle
import signal
import subprocess
import sys
import threading
import time
import warnings
from concurrent.futures import ThreadPoolExecutor

import cvxpy as cp
import numpy as np
import pandas as pd
import pytest
import sympy as sp
from planted import plant
from scipy import optimize, sparse
from sklearn.linear_model import Ridge

import kktlab
from benchmarks.soundness import campaign
from kktlab import Problem, Solution


def projection():
    """The point of {x1 + x2 + x3 = 1, x1 <= 0.6, x >= 0} nearest (1, 0.6, -1), over two.

    It is (0.6, 0.4, 0). Stationarity gives mu = 0.2, then 0.2 on the cap and 1.2 on x3 >= 0.
    """
    return Problem.from_matrices(
        np.eye(3), [-1, -0.6, 1], [[1, 0, 0]], [0.6], [[1, 1, 1]], [1], lb=0, ub=[None, 5, None]
    )


@pytest.mark.parametrize("solver", [None, "CLARABEL", "scs", "OSQP", "HIGHS"])
def test_every_adapter_gives_the_textbooks_signs(solver):
    found = kktlab.solve(projection(), solver)
    expected = {"A_ub": [0.2], "A_eq": [0.2], "lb": [0, 0, 1.2], "ub": [0, 0, 0]}
    assert found.status == "optimal" and found.value == pytest.approx(-0.58, abs=1e-4)
    assert found.primal["x"] == pytest.approx([0.6, 0.4, 0], abs=1e-4)
    for name, value in expected.items():
        assert found.dual[name] == pytest.approx(value, abs=1e-4)


@pytest.mark.parametrize("solver", [None, "CLARABEL", "SCS"])
def test_adapters_give_the_multipliers_of_cones_that_cvxpy_gives(solver):
    X, v = cp.Variable((2, 2), symmetric=True), cp.Variable(3)
    constraints = [
        X >> np.array([[1, 0.5], [0.5, -1]]),
        cp.ExpCone(v[0], v[1], X[0, 0] + 1),
        cp.SOC(X[1, 1] + 2, v - 2),
        cp.PowCone3D(v[0] + 1, v[1], v[2] + 1, 0.3),
    ]
    problem = cp.Problem(cp.Minimize(cp.sum_squares(X) + cp.sum_squares(v - 1)), constraints)
    found = kktlab.solve(problem, solver)
    assert X.value is None and problem.status is None
    problem.solve("CLARABEL")
    for constraint in constraints:
        ours, theirs = found.dual[constraint], constraint.dual_value
        flat = [np.hstack([np.ravel(part) for part in each]) for each in (ours, theirs)]
        assert flat[0] == pytest.approx(flat[1], abs=5e-3)


@pytest.mark.parametrize("solver", [None, "CLARABEL", "SCS", "OSQP", "HIGHS"])
def test_rays_are_confirmed(solver):
    infeasible = Problem.from_matrices(q=[1, 1], A_ub=[[1, 1]], b_ub=[-1], lb=0)
    unbounded = Problem.from_matrices(q=[-1, 1], A_ub=[[1, -2]], b_ub=[1], lb=0)
    for problem, verdict in ((infeasible, "infeasible"), (unbounded, "unbounded")):
        cert = kktlab.verify(problem, kktlab.solve(problem, solver))
        assert (cert.verdict, cert.ok, bool(cert)) == (verdict, True, False)


def test_options_reach_the_solver():
    stopped = kktlab.solve(projection(), "CLARABEL", max_iter=1)
    assert stopped.status == "stopped (MaxIterations)"
    assert not kktlab.verify(projection(), stopped).ok


def test_clarabel_does_not_panic_on_a_huge_limit_beside_a_sparse_matrix(capfd):
    # The path on five nodes has the least eigenvalue -sqrt(3).
    t, path = cp.Variable(), np.eye(5, k=1) + np.eye(5, k=-1)
    problem = cp.Problem(cp.Minimize(t), [t <= 1e25, t * np.eye(5) + path >> 0])
    assert kktlab.solve(problem, "CLARABEL").value == pytest.approx(3**0.5)
    assert not capfd.readouterr().err


@pytest.mark.parametrize("seed", [900286, 901263, 907957])
def test_clarabel_does_not_panic_once_its_iterates_collapse(seed, capfd):
    assert not campaign.run(seed).is_fault
    assert not capfd.readouterr().err


def test_a_conflict_is_irreducible():
    x = cp.Variable(2, name="x")
    g = {"disc": cp.norm(x) <= 1, "far": x[0] >= 2, "also far": x[0] >= 1.5, "idle": x[1] <= 9}
    cert = kktlab.verify(Problem(x[0], g), Solution(status="infeasible"))
    assert cert.conflict in (("disc", "far"), ("disc", "also far"))
    assert [finding.kind for finding in cert.findings] == ["irreducible_conflict"]


@pytest.mark.parametrize(
    ("factor", "kind"),
    [(-1, "multiplier_sign"), (2, "multiplier_factor"), (0, "wrong_multipliers")],
)
def test_wrong_multipliers_are_diagnosed(factor, kind):
    dual = {"A_ub": [0.2 * factor], "A_eq": [0.2 * factor], "lb": [0, 0, 1.2 * factor]}
    cert = kktlab.verify(projection(), Solution({"x": [0.6, 0.4, 0]}, dual))
    assert (cert.verdict, cert.multipliers_ok) == ("optimal", False)
    assert [(f.kind, f.names) for f in cert.findings] == [(kind, ("A_ub", "A_eq", "lb"))]
    assert cert.solution.dual["lb"] == pytest.approx([0, 0, 1.2], abs=1e-5)


def test_a_wrong_value_is_refused_though_the_point_is_right():
    cert = kktlab.verify(projection(), Solution({"x": [0.6, 0.4, 0]}, value=-0.59))
    assert (cert.verdict, cert.ok, cert.value_ok) == ("optimal", False, False)
    assert cert.findings[0].kind == "wrong_value"


def test_a_missing_interior_is_named():
    x = cp.Variable(2, name="x")
    discs = {
        "left": cp.norm(x + np.array([1, 0])) <= 1,
        "right": cp.norm(x - np.array([1, 0])) <= 1,
    }
    cert = kktlab.verify(Problem(x[1], discs), {x: [0, 0]})
    assert cert.verdict in ("optimal", "undecided") and cert.lower <= 0 <= cert.upper
    assert {f.kind: f.names for f in cert.findings}["no_interior"] == ("left", "right")


def test_enormous_multipliers_that_cancel_certify_nothing():
    # x = y twice over, and 0 <= x <= 1: the least -x is -1.
    problem = Problem.from_matrices(q=[-1, 0], A_eq=[[1, -1], [-1, 1]], b_eq=[0, 0], lb=0, ub=1)
    for size in (1e13, 1e17):
        cert = kktlab.verify(problem, Solution({"x": [0, 0]}, {"A_eq": [size, size]}))
        assert cert.verdict == "suboptimal" and cert.lower <= -1 + 1e-12


def test_residuals_are_the_textbooks():
    found = kktlab.residuals(
        projection(),
        Solution(
            {"x": [0.7, 0.4, 0]},
            {"A_ub": [-0.5], "A_eq": [0.2], "lb": [0, 1, 1.2], "ub": [0, 0, 0]},
        ),
    )
    # The gradient is (0.7 - 1 - 0.5 + 0.2, 0.4 - 0.6 + 0.2 - 1, 0).
    expected = {
        "stationarity": (1, "x[1]"),
        "primal_feasibility": (0.1, None),
        "dual_feasibility": (0.5, "A_ub"),
        "complementary_slackness": (0.4, "lb[1]"),
    }
    for name, (residual, worst) in expected.items():
        assert not found[name].ok and found[name].residual == pytest.approx(residual)
        assert worst in (None, found[name].worst[0].name)
    assert pickle.loads(pickle.dumps(found.stationarity)).residual == pytest.approx(1)


def test_residuals_find_the_subgradient_at_a_kink():
    w = cp.Variable(3, name="w")
    lasso = Problem(cp.sum_squares(w - np.array([3, 0.4, -2])) / 2 + cp.norm1(w))
    assert all(c.ok for c in kktlab.residuals(lasso, {w: [2, 1e-9, -1]}).values())
    assert not kktlab.residuals(lasso, {w: [2, 0.1, -1]}).stationarity.ok


BAD_INPUT = {
    r"q\[1\] is NaN": lambda: Problem.from_matrices(q=[1, np.nan]),
    r"A_ub has shape \(1, 3\)": lambda: Problem.from_matrices(None, [1, 1], [[1, 1, 1]], [1]),
    "A_eq and b_eq": lambda: Problem.from_matrices(q=[1], A_eq=[[1]]),
    "not symmetric": lambda: Problem.from_matrices([[1, 1], [0, 1]], [0, 0]),
    "stored entry of P": lambda: Problem.from_matrices(sparse.csr_array([[np.inf]]), [0]),
    "lb holds inf": lambda: Problem.from_matrices(q=[1], lb=np.inf),
    "q must hold real": lambda: Problem.from_matrices(q=["a"]),
    "no value for the variable x": lambda: kktlab.verify(projection(), {}),
    "no variable named y": lambda: kktlab.verify(projection(), {"x": [0, 0, 1], "y": 1}),
    r"x has shape \(2,\)": lambda: kktlab.verify(projection(), {"x": [0, 1]}),
    r"x\[2\] is NaN": lambda: kktlab.verify(projection(), {"x": [0, 1, np.nan]}),
    "constraint named Aub": lambda: kktlab.verify(projection(), Solution(dual={"Aub": 1})),
    "no solution to check": lambda: kktlab.verify(projection()),
    "dict of values": lambda: kktlab.verify(projection(), "0 0 1"),
    "x must hold real": lambda: kktlab.verify(projection(), {"x": [[1], [1, 2]]}),
    "tol must be": lambda: kktlab.verify(projection(), {"x": [0, 0, 1]}, tol=np.nan),
    "atol must be": lambda: kktlab.verify(projection(), {"x": [0, 0, 1]}, atol=-1),
    "but is array": lambda: kktlab.verify(projection(), {"x": [0, 0, 1]}, atol=np.ones(2)),
    "time_limit must be": lambda: kktlab.solve(projection(), time_limit=0),
    "pass the problem itself": lambda: kktlab.verify(np.float64(1)),
    "verify_estimator": lambda: kktlab.verify(Ridge()),
    "verify_scipy": lambda: kktlab.verify(optimize.OptimizeResult()),
    r"Problem\(f, g, h\)": lambda: kktlab.solve(cp.Minimize(cp.Variable())),
    "got str.*kktlab.read": lambda: kktlab.verify("model.mps", {}),
    "pip install mosek": lambda: kktlab.solve(projection(), "MOSEK"),
    "does not take colour": lambda: kktlab.solve(projection(), colour=1),
    "Did you mean max_iter": lambda: kktlab.solve(projection(), max_iters=1),
    "takes a name": lambda: kktlab.register(projection),
}  # fmt: skip


@pytest.mark.parametrize("message", BAD_INPUT)
def test_bad_input_is_named(message):
    with pytest.raises(kktlab.KKTError, match=message):
        BAD_INPUT[message]()


@pytest.mark.parametrize(("order", "is_noted"), [("ab", False), ("ba", True), ("cd", False)])
def test_labels_in_different_orders_are_pointed_out(order, is_noted):
    P = pd.DataFrame(np.eye(2), ["a", "b"], ["a", "b"])
    cert = kktlab.verify(Problem.from_matrices(P, pd.Series([-1, -2], [*order])), {"x": [1, 2]})
    assert cert and ("different orders" in str(cert)) == is_noted


def test_running_out_of_time_is_not_a_pass():
    cert = kktlab.verify(projection(), {"x": [0.6, 0.4, 0]}, time_limit=1e-9)
    assert cert.verdict == "undecided" and not cert.ok
    assert "time_limit" in [finding.kind for finding in cert.findings]


def test_ctrl_c_does_not_wait_for_the_solver(monkeypatch):
    released, finished = threading.Event(), threading.Event()

    def stuck_solver(*_):
        time.sleep(0.1)
        signal.pthread_kill(threading.main_thread().ident, signal.SIGINT)
        released.wait(30)
        finished.set()

    monkeypatch.setattr("clarabel.DefaultSolver", stuck_solver)
    inherited = signal.signal(signal.SIGINT, signal.default_int_handler)
    try:
        with pytest.raises(KeyboardInterrupt):
            kktlab.solve(projection())
        assert not finished.is_set()
    finally:
        released.set()
        signal.signal(signal.SIGINT, inherited)


def test_threads_do_not_disturb_each_other():
    cases = [plant(np.random.default_rng(seed)) for seed in range(8)]
    claims = [(case.problem(), {"x": case.inside}) for case in cases] * 2

    def outcome(claim):
        cert = kktlab.verify(*claim)
        return cert.verdict, cert.lower, cert.upper

    with ThreadPoolExecutor(4) as pool:
        assert list(pool.map(outcome, claims)) == list(map(outcome, claims))


def test_the_callers_state_is_left_alone():
    case = plant(np.random.default_rng(1))
    kktlab.verify(case.problem(), {"x": case.inside})  # libraries add filters as they load
    before = copy.deepcopy(case), list(warnings.filters), np.geterr(), np.random.get_state()  # noqa: NPY002
    with warnings.catch_warnings(action="error"):
        kktlab.verify(case.problem(), Solution({"x": case.inside}, case.solution().dual))
    after = case, list(warnings.filters), np.geterr(), np.random.get_state()  # noqa: NPY002
    np.testing.assert_equal((vars(before[0]), *before[1:]), (vars(after[0]), *after[1:]))


def test_heavy_libraries_load_only_on_use():
    script = (
        "import sys, kktlab; p = kktlab.Problem.from_matrices(q=[1], lb=1);"
        "print(kktlab.verify(p, kktlab.solve(p)).verdict,"
        "*{'cvxpy', 'sympy', 'sklearn', 'pandas', 'flint', 'matplotlib'} & set(sys.modules))"
    )
    assert subprocess.check_output([sys.executable, "-c", script], text=True).split() == ["optimal"]


@pytest.mark.parametrize("n", [100, 300])
def test_coefficients_that_decay_do_not_blur_the_optimum(n):
    # The least |u|^2 with a'u >= 1 is 1 / |a|^2, however small the last entries of a are.
    a, u = 0.9 ** np.arange(n), cp.Variable(n, name="u")
    problem = Problem(cp.sum_squares(u), [a @ u >= 1])
    cert = kktlab.verify(problem, kktlab.solve(problem))
    assert cert and cert.objective == pytest.approx(1 / (a @ a), rel=1e-6)
    assert kktlab.verify(problem, {u: np.eye(n)[0]}).verdict == "suboptimal"


def test_a_large_degenerate_lp_needs_no_second_solve(monkeypatch):
    rng, n = np.random.default_rng(0), 8000
    rows = np.repeat(np.arange(n // 2), 8)
    A = sparse.csr_array(
        (rng.normal(size=4 * n), (rows, (2 * rows + rng.integers(0, 20, 4 * n)) % n))
    )
    x, y = 1.0 * (rng.random(n) < 0.3), 1.0 * (rng.random(n // 2) < 0.6)
    problem = Problem.from_matrices(None, 1 - x - A.T @ y, A, A @ x + 1 - y, lb=0)
    solution = kktlab.solve(problem, "CLARABEL")
    monkeypatch.delattr("kktlab.solvers.clarabel.solve")
    assert kktlab.verify(problem, solution, tol=1e-5)


def test_the_default_solver_gives_the_slopes_inside_a_square():
    # (|x - 1| + |x + 1| + |x - 3|)^2 is least at the median, 1, where the inner slopes cancel.
    x = cp.Variable(name="x")
    problem = Problem(cp.square(cp.norm1(x - np.array([1.0, -1.0, 3.0]))))
    inner = kktlab.solve(problem).slopes[0]
    assert inner.ravel() == pytest.approx([0, 1, -1], abs=1e-6)


def test_a_large_entry_does_not_excuse_a_negative_eigenvalue():
    a, b = cp.Variable(name="a"), cp.Variable(name="b")
    problem = Problem(a, [cp.bmat([[a, 0], [0, b]]) >> 0, a >= 1e8, b <= 100])
    assert kktlab.verify(problem, {a: 1e8, b: -50}).verdict == "violates_constraints"
    assert kktlab.verify(problem, {a: 1e8, b: -1e-9}).verdict == "optimal"


def test_a_constant_that_is_small_by_chance_does_not_tighten_a_bound():
    # The slack row's terms are near 1, so -2e-9 is as good as zero for s.
    w, s = cp.Variable(2, name="w"), cp.Variable(name="s")
    problem = Problem(cp.sum_squares(w - 1) + s + 1, [w[0] - 2 * w[1] - s <= 5e-4, s >= 0])
    assert kktlab.verify(problem, {w: [1, 1], s: -2e-9})


@pytest.mark.parametrize("held", [list, tuple, np.array])
def test_the_value_of_the_only_variable_needs_no_name(held):
    problem = kktlab.Problem.from_matrices(q=[1, 2], lb=[3, 4])
    assert kktlab.verify(problem, held([3, 4])).objective == 11
    assert not kktlab.residuals(problem, held([3, 0])).primal_feasibility.ok


def test_several_variables_need_their_names():
    problem = cp.Problem(cp.Minimize(cp.square(cp.Variable()) + cp.square(cp.Variable())))
    with pytest.raises(kktlab.KKTError, match="dict of values"):
        kktlab.verify(problem, [0, 0])


def test_a_huge_declared_size_is_refused_before_it_is_filled():
    huge = sparse.coo_array((10**9, 10**9))
    with pytest.raises(kktlab.KKTError, match="limit"):
        kktlab.Problem.from_matrices(P=huge)
    with pytest.raises(kktlab.KKTError, match="limit"):
        kktlab.solve(cp.Problem(cp.Minimize(cp.Variable((20000, 20000), PSD=True)[0, 0])))


def test_threads_leave_the_warning_filters_alone():
    s = sp.Symbol("s")
    problem = kktlab.Problem(s**2 + sp.sin(s))
    kktlab.solve(problem)  # imports may add filters of their own
    before = list(warnings.filters)
    with ThreadPoolExecutor(2) as pool:
        assert all(each.status == "optimal" for each in pool.map(kktlab.solve, [problem] * 20))
    assert warnings.filters == before


def test_a_solver_that_found_nothing_is_said_to_have_stopped():
    problem = kktlab.Problem.from_matrices(q=[1.0], lb=0)
    with pytest.raises(kktlab.InputError, match=r"no answer \(no solution available\)"):
        kktlab.verify(problem, kktlab.Solution(status="no solution available"))
