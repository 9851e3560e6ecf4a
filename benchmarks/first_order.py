"""What `verify` costs beside the solve, on problems that people give to first-order solvers.

    python benchmarks/first_order.py [FAMILY | monitor | again]... [--sizes usual large] [--tol T]

Each family runs at a usual size and at ten times the data, with each solver at its defaults, with
and without the multipliers. Every solve and every check has a process of its own, under a memory
cap. Times are processor times, and memory is the process's peak.
"""

import argparse
import multiprocessing
import resource
import time
import warnings

import cvxpy as cp
import numpy as np
from scipy import sparse

import kktlab

MEMORY_CAP = 6e9
SOLVERS = ("SCS", "OSQP", "CLARABEL")


def max_cut(rng, scale):
    n = round(88 * scale**0.5)
    W = np.triu(rng.random((n, n)) < 0.3, 1) * 1.0
    laplacian, X = np.diag((W + W.T).sum(axis=0)) - W - W.T, cp.Variable((n, n), symmetric=True)
    return cp.Maximize(cp.sum(cp.multiply(laplacian, X)) / 4), [X >> 0, cp.diag(X) == 1]


def completion(rng, scale):
    n = round(64 * scale**0.5)
    M, X = rng.normal(size=(n, 3)) @ rng.normal(size=(3, n)), cp.Variable((n, n))
    seen = np.nonzero(rng.random((n, n)) < 0.4)
    return cp.Minimize(cp.normNuc(X)), [X[seen] == M[seen]]


def graphical_lasso(rng, scale):
    n = round(64 * scale**0.5)
    samples, X = rng.normal(size=(3 * n, n)), cp.Variable((n, n), symmetric=True)
    S = np.cov((samples + 0.5 * np.roll(samples, 1, axis=1)).T)
    return cp.Minimize(cp.sum(cp.multiply(S, X)) - cp.log_det(X) + 0.1 * cp.sum(cp.abs(X))), []


def sparse_lasso(rng, scale):
    m, n = round(790 * scale**0.5), round(1580 * scale**0.5)
    A, x = sparse.random_array((m, n), density=0.01, rng=rng, format="csr"), cp.Variable(n)
    b = A @ (rng.normal(size=n) * (rng.random(n) < 0.1)) + 0.1 * rng.normal(size=m)
    return cp.Minimize(cp.sum_squares(A @ x - b) + 0.1 * np.abs(A.T @ b).max() * cp.norm1(x)), []


def lovasz_theta(rng, scale):
    n = round(50 * scale**0.5)
    X, edges = cp.Variable((n, n), PSD=True), np.nonzero(np.triu(rng.random((n, n)) < 0.2, 1))
    return cp.Maximize(cp.sum(X)), [cp.trace(X) == 1, X[edges] == 0]


def total_variation(rng, scale):
    n = round(64 * scale**0.5)
    image = np.kron(rng.random((4, 4)), np.ones((n, n)))[::4, ::4] + 0.1 * rng.normal(size=(n, n))
    U = cp.Variable((n, n))
    return cp.Minimize(cp.sum_squares(U - image) + 0.2 * cp.tv(U)), []


def factor_portfolio(rng, scale):
    n, k = 2000 * scale, 30
    F, w = sparse.random_array((k, n), density=0.3, rng=rng), cp.Variable(n)
    risk = cp.sum_squares(F @ w) + cp.sum_squares(cp.multiply(rng.uniform(0.5, 2, n), w))
    return cp.Maximize(rng.normal(size=n) @ w - 5 * risk), [cp.sum(w) == 1, w >= 0]


# The search was not tuned to these three.


def nearest_correlation(rng, scale):
    n = round(60 * scale**0.5)
    noise, X = rng.uniform(-1, 1, (n, n)), cp.Variable((n, n), PSD=True)
    return cp.Minimize(cp.sum_squares(X - (noise + noise.T) / 2)), [cp.diag(X) == 1]


def sparse_logistic(rng, scale):
    m, n = 1000 * scale, 300
    A, x, b = sparse.random_array((m, n), density=0.03, rng=rng), cp.Variable(n), cp.Variable()
    labels = np.sign(A @ rng.normal(size=n) + rng.normal(size=m))
    return cp.Minimize(cp.sum(cp.logistic(-cp.multiply(labels, A @ x + b))) + cp.norm1(x)), []


def quantile_trend(rng, scale):
    n = 2000 * scale
    x, series = cp.Variable(n), np.sin(np.arange(n) / 150) + 0.3 * rng.normal(size=n)
    loss = cp.sum(cp.maximum(0.8 * (series - x), 0.2 * (x - series)))
    return cp.Minimize(loss + 20 * cp.norm1(cp.diff(x, 2))), []


FAMILIES = {
    each.__name__: each
    for each in (
        *(max_cut, completion, graphical_lasso, sparse_lasso),
        *(lovasz_theta, total_variation, factor_portfolio),
        *(nearest_correlation, sparse_logistic, quantile_trend),
    )
}
SCALES = {"usual": 1, "large": 10}


def model(family, scale):
    return cp.Problem(*FAMILIES[family](np.random.default_rng(0), scale))


def solve(family, scale, solver):
    problem = model(family, scale)
    started = time.process_time()
    problem.solve(solver)
    answer = [v.value for v in problem.variables()], [c.dual_value for c in problem.constraints]
    return answer, time.process_time() - started


def verify(family, scale, answer, tol):
    problem = model(family, scale)
    primal = dict(zip(problem.variables(), answer[0], strict=True))
    solution = kktlab.Solution(primal, dict(zip(problem.constraints, answer[1], strict=False)))
    started = time.process_time()
    cert = kktlab.verify(problem, solution, tol)
    seconds = time.process_time() - started
    return (str(cert.verdict), abs((cert.upper - cert.lower) / cert.objective)), seconds


def _child(sender, work, arguments):
    warnings.simplefilter("ignore")
    for each in SOLVERS:  # so that neither side's time is that of loading libraries
        small = cp.Problem(cp.Minimize(cp.square(cp.Variable() - 1)))
        small.solve(each)
        kktlab.verify(small)
    resource.setrlimit(resource.RLIMIT_AS, (int(MEMORY_CAP),) * 2)
    try:
        found = work(*arguments)
    except cp.SolverError:  # it does not take this kind of problem
        return
    sender.send((*found, resource.getrusage(resource.RUSAGE_SELF).ru_maxrss))


def apart(work, *arguments, seconds):
    """What `work` returns and its peak memory; None if it fails, aborts or takes too long."""
    context = multiprocessing.get_context("forkserver")
    receiver, sender = context.Pipe(duplex=False)
    child = context.Process(target=_child, args=(sender, work, arguments))
    child.start()
    sender.close()
    try:
        return receiver.recv() if receiver.poll(seconds) else None
    except EOFError:
        return None
    finally:
        child.kill()


def compare(family, size, options):
    for solver in options.solvers:
        if not (solved := apart(solve, family, SCALES[size], solver, seconds=options.patience)):
            continue
        (point, duals), solve_time, solve_memory = solved
        for given in (duals, [])[: 1 + bool(duals)]:
            for tol in options.tol:
                found = apart(verify, family, SCALES[size], (point, given), tol, seconds=400)
                (verdict, width), seconds, memory = found or (("ABORTED", np.nan), np.nan, np.nan)
                numbers = tol, solve_time, seconds / solve_time, memory / solve_memory, width
                cells = family, size, solver, "yes" if given else "no", verdict
                print("|", " | ".join([*cells, *(f"{n:.2g}" for n in numbers)]), "|", flush=True)


def best_of(work, count):
    times = []
    for _ in range(count):
        started = time.process_time()
        work()
        times.append(time.process_time() - started)
    return min(times)


def monitor():
    """An update against the lasso's textbook gap, along the iterates of proximal gradient."""
    for m, n in ((200, 1000), (1000, 5000), (4000, 10_000)):
        rng, x = np.random.default_rng(0), cp.Variable(n)
        A, b, w = rng.normal(size=(m, n)), rng.normal(size=m), np.zeros(n)
        weight, step = 0.2 * np.abs(A.T @ b).max(), 1 / (m**0.5 + n**0.5) ** 2

        def textbook(w, A=A, b=b, weight=weight):
            r = b - A @ w
            dual = r * min(1, weight / np.abs(A.T @ r).max())
            return r @ r / 2 + weight * np.abs(w).sum() - dual @ b + dual @ dual / 2

        objective = cp.sum_squares(A @ x - b) / 2 + weight * cp.norm1(x)
        watch, times = kktlab.Monitor(cp.Problem(cp.Minimize(objective))), []
        for _ in range(40):
            w = w - step * (A.T @ (A @ w - b))
            w = np.sign(w) * np.maximum(np.abs(w) - step * weight, 0)
            times.append([best_of(lambda f=f, w=w: f(w), 1) for f in (watch.update, textbook)])
        ours, theirs = np.median(times, axis=0)
        print(f"Monitor, {m} x {n}: {1e3 * ours:.2g} ms, {ours / theirs:.2g} textbook gaps")


def backtest(rng):
    w, mean, held = cp.Variable(30), cp.Parameter(30), cp.Parameter(30, value=np.full(30, 1 / 30))
    risk = cp.quad_form(w, np.cov(rng.normal(size=(30, 120))))
    gain = mean @ w - risk - 0.05 * cp.norm1(w - held)
    problem = cp.Problem(cp.Maximize(gain), [cp.sum(w) == 1, w >= 0, w <= 0.2])
    while True:
        mean.value = 0.2 * rng.normal(size=30)
        yield problem
        held.value = w.value


def control_loop(rng):
    A, B = np.eye(6) + 0.05 * rng.normal(size=(6, 6)), rng.normal(size=(6, 3))
    x, u, now = cp.Variable((6, 31)), cp.Variable((3, 30)), cp.Parameter(6, value=np.zeros(6))
    dynamics = [x[:, 0] == now, x[:, 1:] == A @ x[:, :-1] + B @ u, cp.abs(u) <= 1]
    problem = cp.Problem(cp.Minimize(cp.sum_squares(x) + cp.sum_squares(u)), dynamics)
    while True:
        now.value = now.value + 2 * rng.normal(size=6)
        yield problem
        now.value = x.value[:, 1]


def again():
    """A problem with Parameters, verified after each solve."""
    for loop in (backtest, control_loop):
        times = []
        for _, problem in zip(range(100), loop(np.random.default_rng(0)), strict=False):
            work = (lambda p=problem: p.solve("CLARABEL"), lambda p=problem: kktlab.verify(p))
            times.append([best_of(each, 1) for each in work])
        solve_time, seconds = np.median(times, axis=0)
        print(f"{loop.__name__}: {seconds / solve_time:.2g} solves of {1e3 * solve_time:.2g} ms")


def main():
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("parts", nargs="*", default=[*FAMILIES, "monitor", "again"])
    parser.add_argument("--sizes", nargs="*", default=list(SCALES))
    parser.add_argument("--solvers", nargs="*", default=SOLVERS)
    parser.add_argument("--tol", nargs="*", type=float, default=[1e-6])
    parser.add_argument("--patience", type=float, default=60, help="seconds for a solve")
    options = parser.parse_args()
    multiprocessing.set_forkserver_preload(["cvxpy", "kktlab.api.calls"])
    header = "Family | Size | Solver | Duals | Verdict | tol | Solve, s | Time | Memory | Enclosure"
    print(f"| {header} |\n|{'---|' * 10}")
    for part in options.parts:
        if part not in FAMILIES:
            {"monitor": monitor, "again": again}[part]()
        for size in options.sizes if part in FAMILIES else ():
            compare(part, size, options)


if __name__ == "__main__":
    main()
