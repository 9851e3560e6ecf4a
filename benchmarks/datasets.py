"""How often solvers' "optimal" holds on public problems, and whether kktlab ever misjudges one.

    python benchmarks/datasets.py FOLDER [--answers DIR] [--only NAME ...]

FOLDER holds `reference.csv`, with the columns set, name, file, status, published_value, confirmed,
objective_constant, published_includes_constant and checked_value, and the files that it lists.
"""

import argparse
import json
import multiprocessing
import statistics
import time
from collections import Counter
from decimal import Decimal
from pathlib import Path

import numpy as np
import pandas as pd

import kktlab
from kktlab.model.claim import read_status

SOLVERS = ("CLARABEL", "HIGHS", "OSQP", "SCS")
TOLERANCES = (1e-6, 1e-3)
CONIC_SETS = ("sdplib", "cblib")
REFUSALS = ("suboptimal", "violates_constraints")


def solve_into(path, file, solver, time_limit):
    problem = kktlab.read(file)
    started = time.process_time()
    try:
        found = kktlab.solve(problem, solver, time_limit=time_limit)
    except kktlab.SolverError:
        return
    answer = (dict(found.primal), dict(found.dual), found.status, found.value, solver)
    seconds = time.process_time() - started
    path.write_text(json.dumps((answer, seconds), default=np.ndarray.tolist))


def answer_of(row, solver, options):
    """The solver's answer and its time. A child process, since some ignore their time limit."""
    path = options.answers / f"{row.set}-{row.name}-{solver}.json"
    if not path.exists():
        path.write_text(json.dumps((None, options.time_limit)))
        arguments = (path, options.folder / row.file, solver, options.time_limit)
        child = multiprocessing.get_context("forkserver").Process(target=solve_into, args=arguments)
        child.start()
        child.join(1.5 * options.time_limit)
        if child.exitcode == 1:
            path.unlink()
            raise RuntimeError(f"Solving {row.name} with {solver} crashed.")
        child.kill()
    answer, seconds = json.loads(path.read_text())
    return answer and kktlab.Solution(*answer), seconds


def reference_of(row):
    """The confirmed optimal value and its stated accuracy, or None."""
    if row.confirmed != "yes" or not row.published_value:
        return None
    value = float(row.published_value)
    if row.published_includes_constant == "no":
        value += float(row.objective_constant or 0)
    if row.set == "netlib":  # exact values, given to more digits than a float has
        return value, 1e-11 * abs(value)
    last_digit = 10.0 ** Decimal(row.published_value).as_tuple().exponent
    return value, max(last_digit, 1e-6 * max(1, abs(value)))


def misjudgement(cert, row):
    """What is wrong with a certificate, going by the reference alone."""
    if row.status.endswith("infeasible"):
        is_wrong = cert.verdict in ("optimal", "suboptimal") or np.isfinite(
            cert.upper if row.status == "primal_infeasible" else cert.lower
        )
        return "a value for a problem with none" if is_wrong else None
    if (reference := reference_of(row)) is None:
        return None
    value, accuracy = reference
    if not cert.lower - accuracy <= value <= cert.upper + accuracy:
        return "the enclosure excludes the reference"
    error, allowed = abs(cert.objective - value), max(cert.tol * abs(value), cert.allowance)
    if cert.verdict == "optimal" and error > allowed + accuracy:
        return "false optimal"
    if cert.verdict in REFUSALS and error < cert.tol * abs(value) - accuracy:
        # The objective is right, so the refusal must rest on a violation: one of at least 1e-9.
        violation = cert.conditions.primal_feasibility.residual
        return "false refusal" if cert.verdict == "suboptimal" or violation < 1e-9 else None
    return None


def judge(row, options):
    problem = kktlab.read(options.folder / row.file)
    for solver in SOLVERS:
        if row.set in CONIC_SETS and solver in ("HIGHS", "OSQP"):
            continue
        solution, solve_time = answer_of(row, solver, options)
        claim = solution.status if solution else "none"
        record = {"set": row.set, "name": row.name, "solver": solver, "claim": claim}
        if read_status(claim) == "unknown" or options.solve_only:
            yield record
            continue
        for tol in TOLERANCES:
            started = time.process_time()
            cert = kktlab.verify(problem, solution, tol, time_limit=options.time_limit)
            seconds = time.process_time() - started
            fault = misjudgement(cert, row)
            holds = cert.verdict == read_status(claim)
            print(
                row.name,
                solver,
                claim,
                tol,
                cert.verdict,
                f"{seconds:.2f}/{solve_time:.2f} s",
                fault or "",
                flush=True,
            )
            yield record | {
                "tol": tol,
                "verdict": str(cert.verdict),
                "holds": holds,
                "ok": cert.ok,
                "fault": fault,
                "ratio": seconds / solve_time,
                "solve": solve_time,
            }
            if holds:  # then it holds at any looser tolerance too
                looser = (t for t in TOLERANCES if t > tol)
                yield from (
                    record | {"tol": t, "verdict": str(cert.verdict), "holds": True} for t in looser
                )
                break


def report(table):
    table["kind"] = np.where(table["set"].isin(CONIC_SETS), "conic", "LP and QP")
    strict = table[table.tol == TOLERANCES[0]]
    print("\n| Problems | Solver | Said optimal | Holds at 1e-6 | Is ok | At 1e-3 | Undecided |")
    print("|---|---|---|---|---|---|---|")
    for (kind, solver), group in table[table.claim == "optimal"].groupby(["kind", "solver"]):
        first, second = (group[group.tol == tol] for tol in TOLERANCES)
        cells = (
            len(first),
            first.holds.sum(),
            sum(first.holds & (first.ok == 1)),
            second.holds.sum(),
            sum(first.verdict == "undecided"),
        )
        print(f"| {kind} | {solver} | {' | '.join(map(str, cells))} |")
    for kind, group in strict.groupby("kind"):
        decisive = sum(group.verdict != "undecided")
        print(f"\n{kind}: decisive on {decisive} of {len(group)}; {dict(Counter(group.verdict))}")
    infeasible = strict[strict["set"] == "netlib-infeasible"]
    print("Infeasible LPs shown so:", infeasible[infeasible.verdict == "infeasible"].name.nunique())
    slow = strict.query("kind != 'conic' and solver == 'CLARABEL' and solve > 0.1")
    for is_ok, ratios in slow[slow.verdict == "optimal"].groupby("ok").ratio:
        median = statistics.median(ratios)
        print(f"verify / solve, {len(ratios)} optimal points with ok={is_ok}: {median:.2f}")
    faults = table[table.fault.notna()]
    print("Misjudged:", faults[["name", "solver", "tol", "fault"]].values.tolist())
    return len(faults)


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("folder", type=Path)
    parser.add_argument(
        "--answers",
        type=Path,
        default=Path("build/answers"),
        help="where the solvers' answers are kept between runs",
    )
    parser.add_argument("--only", nargs="*", help="names of problems or of sets")
    parser.add_argument("--time-limit", type=float, default=30)
    parser.add_argument("--solve-only", action="store_true")
    options = parser.parse_args()
    options.answers.mkdir(parents=True, exist_ok=True)
    multiprocessing.set_forkserver_preload(["cvxpy", "kktlab.api.calls", "kktlab.api.reading"])
    listed = pd.read_csv(options.folder / "reference.csv", dtype=str, keep_default_na=False)
    rows = [r for r in listed.itertuples() if not options.only or {r.name, r.set} & {*options.only}]
    records = [record for row in rows for record in judge(row, options)]
    return 0 if options.solve_only else report(pd.DataFrame(records))


if __name__ == "__main__":
    raise SystemExit(main())
