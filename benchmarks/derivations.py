"""Weak duality of the duals derived for seeded random problems, in matrix and in index notation.

python benchmarks/derivations.py [COUNT [FIRST_SEED]]
"""

import sys
from collections import Counter
from pathlib import Path

sys.path.insert(0, str(Path(__file__).parent.parent / "tests"))
from random_derivations import trial


def main(count=1000, first=0):
    statuses, faults = Counter(), 0
    for seed in range(first, first + count):
        outcome = trial(seed)
        statuses["index" if seed % 2 else "matrix", outcome.status] += 1
        faults += bool(outcome.fault)
        if outcome.fault or outcome.status == "withheld":
            print(seed, outcome, flush=True)
    for (notation, status), number in sorted(statuses.items()):
        print(f"{notation:7} {status:15} {number}")
    print(f"{count} problems, {faults} duals above the optimum")
    return faults


if __name__ == "__main__":
    raise SystemExit(main(*map(int, sys.argv[1:])))
