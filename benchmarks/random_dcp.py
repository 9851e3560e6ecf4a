"""Verdicts on seeded random DCP models in random units, against an accurate reference.

python benchmarks/random_dcp.py [COUNT [FIRST_SEED]]
"""

import sys
from collections import Counter
from pathlib import Path

sys.path.insert(0, str(Path(__file__).parent.parent / "tests"))
from random_models import trial


def main(count=1000, first=0):
    verdicts, faults = Counter(), 0
    for seed in range(first, first + count):
        for outcome in trial(seed):
            verdicts[outcome.solver, outcome.verdict] += 1
            faults += outcome.fault is not None
            if outcome.fault or outcome.verdict == "undecided":
                print(seed, outcome, flush=True)
    for (solver, verdict), number in sorted(verdicts.items()):
        print(f"{solver:9} {verdict:21} {number}")
    print(f"{sum(verdicts.values())} answers, {faults} misjudged")
    return faults


if __name__ == "__main__":
    raise SystemExit(main(*map(int, sys.argv[1:])))
