"""Verdicts on seeded cases whose truth is known exactly.

    python -m benchmarks.soundness [COUNT [FIRST_SEED]]

Prints each case that is misjudged, excused or undecided, and then a table. A case is well-posed if
it has an interior and a condition number under 1e8. A fault is excused only if the case was built
so that its truth changes when the data move by 1e-12, and the certificate records that it relies on
rounding; it is then run again with `prove=True`, which has no excuse.
"""

import sys

from .campaign import run, table


def main(count=1000, first=0):
    outcomes = []
    for seed in range(first, first + count):
        outcomes.append(outcome := run(seed))
        if marks := [mark for mark in outcome.marks if mark != "proved"]:
            kind = "well-posed" if outcome.is_well_posed else "the rest"
            print(
                seed, outcome.family, kind, ", ".join(marks), outcome.detail, sep=" | ", flush=True
            )
    print(f"\n{table(outcomes)}")
    return any(outcome.is_fault for outcome in outcomes)


if __name__ == "__main__":
    raise SystemExit(main(*map(int, sys.argv[1:])))
