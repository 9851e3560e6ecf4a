"""Checking against its peers, side by side in one run.

python benchmarks/speed.py [first | again | wrong | scaling | imports | reading]...
"""

import contextlib
import itertools
import statistics
import subprocess
import sys
import tempfile
import time
import tracemalloc
import warnings
from pathlib import Path

import cvxpy as cp
import highspy
import numpy as np
import qpsolvers
import sympy
from cvxpy.reductions.solution import Solution
from cvxpy.tests.solver_test_helpers import SolverTestHelper
from scipy import sparse

import kktlab


def seconds(work, budget=1.0):
    """The best of as many runs as fit in the budget, up to 30."""
    times = []
    while sum(times) < budget and len(times) < 30:
        started = time.perf_counter()
        work()
        times.append(time.perf_counter() - started)
    return min(times)


def table(header, rows):
    print(f"\n| {' | '.join(header)} |\n|{'---|' * len(header)}")
    kept = []
    for row in rows:
        print(f"| {' | '.join(c if isinstance(c, str) else f'{c:.3g}' for c in row)} |", flush=True)
        kept.append(row)
    return list(zip(*kept, strict=True))


# ---------------------------------------------------------------------- models


def regression(n, d):
    rng = np.random.default_rng(n + d)
    X = rng.normal(size=(n, d))
    return X, X @ (rng.normal(size=d) * (rng.random(d) < 0.5)) + rng.normal(size=n), cp.Variable(d)


def norm_constrained(n, d):
    X, y, w = regression(n, d)
    return cp.Problem(cp.Minimize(cp.sum_squares(X @ w - y)), [cp.sum_squares(w) <= 0.5])


def svr(n, d):
    X, y, w = regression(n, d)
    above, below, r = cp.Variable(n), cp.Variable(n), y - X @ w - cp.Variable()
    constraints = [r <= 0.1 + above, -r <= 0.1 + below, above >= 0, below >= 0]
    return cp.Problem(cp.Minimize(cp.sum_squares(w) / 2 + cp.sum(above + below)), constraints)


def lasso(n, d):
    X, y, w = regression(n, d)
    return cp.Problem(cp.Minimize(cp.sum_squares(X @ w - y) + 0.2 * n * cp.norm1(w)))


def logistic(n, d):
    X, y, w = regression(n, d)
    loss = cp.sum(cp.logistic(-cp.multiply(np.sign(y), X @ w)))
    return cp.Problem(cp.Minimize(loss + cp.sum_squares(w)))


def planted_lp(n):
    """min c'x, A x <= b, x >= 0 with a banded A, and its optimal x, y and bound multipliers."""
    rng = np.random.default_rng(n)
    rows = np.repeat(np.arange(n // 2), 8)
    cols = (2 * rows + rng.integers(0, 20, len(rows))) % n
    A = sparse.csr_array((rng.normal(size=len(rows)), (rows, cols)), shape=(n // 2, n))
    is_basic, is_active = rng.random(n) < 0.3, rng.random(n // 2) < 0.6
    x, z = rng.uniform(1, 2, n) * is_basic, rng.uniform(1, 2, n) * ~is_basic
    y = rng.uniform(1, 2, n // 2) * is_active
    return z - A.T @ y, A, A @ x + ~is_active, x, y, z


def sparse_lp(n):
    c, A, b, *_ = planted_lp(n)
    x = cp.Variable(n)
    return cp.Problem(cp.Minimize(c @ x), [A @ x <= b, x >= 0])


def planted_sparse_lp(n):
    """As `sparse_lp`, holding the planted answer in place of a solver's."""
    problem, (*_, x, y, z) = sparse_lp(n), planted_lp(n)
    rows, bounds = problem.constraints
    primal, dual = {problem.variables()[0].id: x}, {rows.id: y, bounds.id: z}
    problem.unpack(Solution(cp.OPTIMAL, None, primal, dual, {}))
    return problem


def control(steps):
    rng = np.random.default_rng(steps)
    A, B = np.eye(6) + 0.05 * rng.normal(size=(6, 6)), rng.normal(size=(6, 3))
    x, u = cp.Variable((6, steps + 1)), cp.Variable((3, steps))
    cost, constraints = 0, [x[:, 0] == 5 * rng.normal(size=6)]
    for t in range(steps):
        cost += cp.sum_squares(x[:, t + 1]) + cp.sum_squares(u[:, t])
        constraints += [x[:, t + 1] == A @ x[:, t] + B @ u[:, t], cp.abs(u[:, t]) <= 1]
    return cp.Problem(cp.Minimize(cost), constraints)


def second_order(n, cones):
    rng, x = np.random.default_rng(n), cp.Variable(n)
    constraints = [
        cp.SOC(rng.normal(size=n) @ x + 10, rng.normal(size=(20, n)) @ x + rng.normal(size=20))
        for _ in range(cones)
    ]
    return cp.Problem(cp.Minimize(rng.normal(size=n) @ x), constraints)


def semidefinite(order):
    W = np.random.default_rng(order).normal(size=(order, order))
    X = cp.Variable((order, order), symmetric=True)
    return cp.Problem(cp.Minimize(cp.trace((W + W.T) @ X)), [cp.diag(X) == 1, X >> 0])


MODELS = [
    (norm_constrained, 50, 10),
    (norm_constrained, 10_000, 200),
    (svr, 50, 5),
    (svr, 20_000, 30),
    (sparse_lp, 1000),
    (sparse_lp, 100_000),
    (control, 300),
    (lasso, 500, 100),
    (logistic, 2000, 30),
    (second_order, 100, 30),
    (semidefinite, 30),
]


def solved_models():
    for build, *size in MODELS:
        problem = build(*size)
        solve = seconds(lambda p=problem: cp.Problem(p.objective, p.constraints).solve("CLARABEL"))
        problem.solve("CLARABEL")
        yield f"{build.__name__} {' x '.join(map(str, size))}", problem, solve


def planted_models():
    """Those that take too long to solve."""
    yield "sparse_lp 1000000", planted_sparse_lp(1_000_000), None


def cvxpy_checks(problem):
    helper = SolverTestHelper(
        (problem.objective, None), [], [(c, None) for c in problem.constraints]
    )
    for name in ("primal_feasibility", "dual_domains", "complementarity", "stationary_lagrangian"):
        with contextlib.suppress(AssertionError):  # they reject right answers at kinks
            getattr(helper, f"check_{name}")(3)


# ------------------------------------------------------------------ the timings


def first():
    def rows():
        for name, problem, solve in itertools.chain(solved_models(), planted_models()):
            theirs = seconds(lambda p=problem: cvxpy_checks(p))
            residuals = seconds(lambda p=problem: kktlab.residuals(p))
            judged = seconds(lambda p=problem: [c.ok for c in kktlab.residuals(p).values()])
            verdicts = []
            verify = seconds(lambda p=problem, v=verdicts: v.append(kktlab.verify(p).verdict))
            ratios = [theirs / ours for ours in (residuals, judged, verify)]
            yield name, 1e3 * theirs, *ratios, verify / solve if solve else "", verdicts[0]

    header = ["cvxpy model", "cvxpy's checks, ms", "checks / residuals"]
    header += ["checks / residuals with every ok", "checks / verify"]
    columns = table([*header, "verify / solve", "verdict"], rows())
    for title, column in zip(header[2:], columns[2:], strict=False):
        print(f"{title}: geometric mean {statistics.geometric_mean(column):.3g}")
    xs = sympy.symbols("x:200")
    f = sum((a - b) ** 2 + sympy.exp(a) - a for a, b in itertools.pairwise(xs))
    build = seconds(lambda: kktlab.Problem(f, g=[1 - sum(xs)]))
    problem = kktlab.Problem(f, g=[1 - sum(xs)])
    solution, solve = kktlab.solve(problem), seconds(lambda: kktlab.solve(problem))
    verify = seconds(lambda: kktlab.verify(problem, solution))
    print(f"sympy, 200 variables: build {build:.3f} s, solve {solve:.3f} s, verify {verify:.4f} s")


def wrong():
    def rows():
        for name, problem, _ in solved_models():
            solve = seconds(lambda p=problem: kktlab.solve(p))
            alone = {v: v.value for v in problem.variables()}
            off = {v: 0.99 * v.value for v in problem.variables()}
            times = [seconds(lambda p=problem, s=s: kktlab.verify(p, s)) for s in (alone, off)]
            yield name, times[0] / solve, times[1] / solve, kktlab.verify(problem, off).verdict

    columns = table(
        ["cvxpy model", "a point alone / solve", "a wrong point / solve", "verdict"], rows()
    )
    print(f"medians: {statistics.median(columns[1]):.2g}, {statistics.median(columns[2]):.2g}")


def matrix_cases():
    """A name, a problem and solution, the same for qpsolvers, and the residuals by hand."""
    for n in (100_000, 1_000_000):
        c, A, b, x, y, z = planted_lp(n)
        yield f"sparse LP {n}", sparse.csc_array((n, n)), c, A, b, x, y, z
    X, _, _ = regression(3000, 2000)
    rng = np.random.default_rng(0)
    P, A = X.T @ X, X[:1000]
    x, y = rng.random(2000) * (rng.random(2000) < 0.5), rng.random(1000)
    yield "dense QP 2000", P, (x == 0) - P @ x - A.T @ y, A, A @ x, x, y, 1.0 * (x == 0)


def again():
    def by_hand(P, c, A, b, x, y, z):
        g = A @ x - b
        gradient = c + A.T @ y - z + (0 if sparse.issparse(P) else P @ x)
        feasibility = max(g.max(), -x.min()), -min(y.min(), z.min())
        return np.abs(gradient).max(), feasibility, max(np.abs(y * g).max(), np.abs(z * x).max())

    def by_qpsolvers(P, c, A, b, x, y, z):
        found = qpsolvers.Solution(qpsolvers.Problem(P, c, A, b, lb=np.zeros(len(c))))
        found.found, found.x, found.z, found.z_box = True, x, y, -z
        return lambda: (found.primal_residual(), found.dual_residual(), found.duality_gap())

    def rows():
        for name, *data in matrix_cases():
            P, c, A, b, x, y, z = data
            problem = kktlab.Problem.from_matrices(None if sparse.issparse(P) else P, c, A, b, lb=0)
            solution = kktlab.Solution({"x": x}, {"A_ub": y, "lb": z})
            ours = seconds(lambda p=problem, s=solution: kktlab.residuals(p, s))
            floor, peer = seconds(lambda d=data: by_hand(*d)), seconds(by_qpsolvers(*data))
            yield name, 1e3 * ours, ours / floor, ours / peer

    table(["Problem", "residuals, ms", "/ NumPy", "/ qpsolvers"], rows())


def scaling():
    def rows():
        for n in (100_000, 1_000_000):
            c, A, b, x, y, z = planted_lp(n)

            def work(c=c, A=A, b=b, x=x, y=y, z=z):
                problem = kktlab.Problem.from_matrices(None, c, A, b, lb=0)
                return kktlab.residuals(problem, kktlab.Solution({"x": x}, {"A_ub": y, "lb": z}))

            elapsed = seconds(work)
            tracemalloc.start()
            work()
            peak = tracemalloc.get_traced_memory()[1]
            tracemalloc.stop()
            data = sum(part.nbytes for part in (A.data, A.indices, A.indptr, c, b, x, y, z))
            yield str(A.nnz), 1e3 * elapsed, peak / 1e6, peak / data

    columns = table(["Nonzeros", "build and residuals, ms", "extra MB", "/ data"], rows())
    print("growth: time {:.3g}, memory {:.3g}".format(*(c[1] / c[0] for c in columns[1:3])))


def imports():
    def run(*arguments):
        command = [sys.executable, *arguments]
        return seconds(lambda: subprocess.run(command, check=True, capture_output=True), 2)

    floor = run("-c", "import scipy.sparse")
    commands = {
        "import kktlab": ("-c", "import kktlab"),
        "from kktlab import verify": ("-c", "from kktlab import verify"),
        "kktlab --help": ("-m", "kktlab", "--help"),
    }
    table(["Command", "/ import scipy.sparse"], ((k, run(*v) / floor) for k, v in commands.items()))


def reading():
    def by_highspy():
        highs = highspy.Highs()
        highs.setOptionValue("output_flag", False)
        return highs

    c, A, b, *_ = planted_lp(300_000)
    highs = by_highspy()
    highs.addVars(len(c), np.zeros(len(c)), np.full(len(c), np.inf))
    highs.changeColsCost(len(c), np.arange(len(c)), c)
    highs.addRows(len(b), np.full(len(b), -np.inf), b, A.nnz, A.indptr[:-1], A.indices, A.data)
    with tempfile.TemporaryDirectory() as folder:
        path = str(Path(folder) / "large.mps")
        highs.writeModel(path)
        ratio = seconds(lambda: kktlab.read(path)) / seconds(lambda: by_highspy().readModel(path))
        print(
            f"\nReading {Path(path).stat().st_size / 1e6:.0f} MB of MPS: {ratio:.2g} times highspy"
        )


if __name__ == "__main__":
    warnings.simplefilter("ignore")
    for part in sys.argv[1:] or ["first", "again", "wrong", "scaling", "imports", "reading"]:
        globals()[part]()
