"""Verdicts on seeded cases whose truth is known exactly, held to the promises in `judge`.

    python -m benchmarks.soundness [COUNT [FIRST_SEED [STEP]]]

Prints each fault with its seed, and each accurate answer of a solver that is not `ok`; then two
tables. Seeds that end in 4 or 9 are the realistic models, so `1000 4 5` runs only those.

| Word | Meaning |
|---|---|
| well-posed | It has an interior, and a condition number under 1e8 |
| excused | It is right for data within 1e-14. It is run again for a proof, which has no excuse |
| kept, refused | The claim keeps the promises, but not plainly, so its refusal is no fault |
| accurate | The point and the multipliers break none of the three promises, however narrowly |
"""

import sys

from .campaign import FAULTS, run, solver_table, table


def main(count=1000, first=0, step=1):
    outcomes = []
    for seed in range(first, first + count * step, step):
        outcomes.append(outcome := run(seed))
        if marks := [mark for mark in outcome.marks if mark in (*FAULTS, "accurate, not ok")]:
            print(seed, outcome.family, ", ".join(marks), outcome.detail, sep=" | ", flush=True)
    print(f"\n{table(outcomes)}\n\n{solver_table(outcomes)}")
    return any(outcome.is_fault for outcome in outcomes)


if __name__ == "__main__":
    raise SystemExit(main(*map(int, sys.argv[1:])))
