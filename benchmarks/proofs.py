"""How many of the public benchmark problems get a proof.

    python benchmarks/proofs.py DATASETS [SET or PROBLEM ...] [--seconds 60]

DATASETS holds `reference.csv` and the files it lists. Each problem is solved and then verified
with `prove=True`; the solve and the verification share the time allowed. The name `instances`
measures what a proof costs on 10,000 samples of 50 features.
"""

from __future__ import annotations

import argparse
import csv
import time
import timeit
from collections import Counter
from decimal import Decimal
from fractions import Fraction
from functools import partial
from pathlib import Path

import numpy as np
from kktlab.problems import norm_constrained, ridge, svr

import kktlab

SETS = ("netlib", "netlib-infeasible", "maros-meszaros", "sdplib")
NARROW = 1e-6
CONSTANTS = {"e226": Fraction("7.113")}  # left out of the published value


def contains_published(certificate: kktlab.Certificate, row: dict[str, str]) -> bool:
    """To the printed digits. Where there is an exact value, that is what is compared."""
    printed = Decimal(row["published_value"])
    value = Fraction(printed) + CONSTANTS.get(row["name"], 0)
    last_digit = Fraction(10) ** int(printed.as_tuple().exponent)
    ends = (
        [certificate.exact["value"]] * 2
        if certificate.exact
        else [certificate.lower, certificate.upper]
    )
    return bool(ends[0] <= value + last_digit and value - last_digit <= ends[1])


def outcome(certificate: kktlab.Certificate, row: dict[str, str]) -> str:
    if not certificate.proved:
        return "not proved"
    if row["status"].endswith("infeasible"):
        expected = "infeasible" if row["status"] == "primal_infeasible" else "unbounded"
        found = {float("inf"): "infeasible", -float("inf"): "unbounded"}
        is_ray = certificate.lower == certificate.upper and found.get(certificate.lower) == expected
        return expected if is_ray else "WRONG"
    if row["set"] == "netlib" and not contains_published(certificate, row):
        return "WRONG"
    width = certificate.upper - certificate.lower
    size = min(abs(certificate.lower), abs(certificate.upper))
    return "narrow" if width <= NARROW * size else "wide"


def cost_of_proofs() -> None:
    """The best of 15 runs in processor time, with and without a proof, taken in turns."""
    rng = np.random.default_rng(0)
    X = rng.normal(size=(10_000, 50))
    y = X @ rng.normal(size=50) + rng.normal(size=10_000)
    for instance in (ridge, norm_constrained, svr):
        problem = instance(X, y)
        verify = partial(kktlab.verify, problem, kktlab.solve(problem))
        timers = [
            timeit.Timer(partial(verify, prove=p), timer=time.process_time) for p in (False, True)
        ]
        plain, proved = np.min([[min(t.repeat(3, 1)) for t in timers] for _ in range(5)], axis=0)
        print(
            f"{instance.__name__:<18} proved={verify(prove=True).proved} {proved / plain:.0f} times"
        )


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("datasets", type=Path)
    parser.add_argument("names", nargs="*", default=SETS)
    parser.add_argument("--seconds", type=float, default=60.0)
    options = parser.parse_intermixed_args()
    with (options.datasets / "reference.csv").open() as stream:
        rows = [r for r in csv.DictReader(stream) if {r["set"], r["name"]} & set(options.names)]
    if "instances" in options.names:
        cost_of_proofs()
    counts: Counter[tuple[str, str]] = Counter()
    for row in rows:
        problem = kktlab.read(options.datasets / row["file"])
        start = time.monotonic()
        try:
            solution = kktlab.solve(problem, time_limit=options.seconds / 2)
            left = max(options.seconds - (time.monotonic() - start), 1e-3)
            certificate = kktlab.verify(problem, solution, prove=True, time_limit=left)
        except kktlab.KKTError as error:
            result, details = "not proved", str(error)
        else:
            result = outcome(certificate, row)
            reasons = [f.message for f in certificate.findings if f.kind == "not_proved"]
            ends = f"[{certificate.lower!r}, {certificate.upper!r}]"
            details = " ".join(
                [certificate.verdict, ends, *["exact"] * bool(certificate.exact), *reasons]
            )
        seconds = time.monotonic() - start
        if seconds > options.seconds and result not in ("not proved", "WRONG"):
            result = "too late"
        counts[row["set"], result] += 1
        print(f"{row['name']:<12} {result:<10} {seconds:5.1f} s  {details}", flush=True)
    for (name, result), count in sorted(counts.items()):
        print(f"{name:<18} {result:<10} {count}")


if __name__ == "__main__":
    main()
