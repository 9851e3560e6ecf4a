"""Are Clarabel's answers accepted, when each day's model holds the last day's answer?

    python benchmarks/backtest.py [DAYS [SEED]]

A mean-variance portfolio pays for its turnover, `norm1(w - w0)`. The zeros of yesterday's answer
`w0` are about 1e-10, which says nothing about how large a weight or its violation may be.
"""

import sys
from collections import Counter

import cvxpy as cp
import numpy as np

import kktlab

ASSETS, FACTORS, WINDOW = 30, 3, 120
# The gain is annual. A day's is 1e-3, of which Clarabel's absolute tolerance is more than 1e-6.
DAYS_A_YEAR = 252
RISK_AVERSION, TRADING_COST, LARGEST_WEIGHT = 5.0, 1e-3, 0.2


def daily_returns(rng, days):
    exposures = rng.normal(0.5, 0.5, (FACTORS, ASSETS))
    common = rng.normal(0, 0.007, (days, FACTORS)) @ exposures
    return rng.normal(4e-4, 4e-4, ASSETS) + common + rng.normal(0, 0.012, (days, ASSETS))


def portfolio(history, held):
    w = cp.Variable(ASSETS, name="w")
    risk, turnover = cp.quad_form(w, np.cov(history.T)), cp.norm1(w - held)
    gain = history.mean(axis=0) @ w - RISK_AVERSION * risk - TRADING_COST * turnover
    limits = [cp.sum(w) == 1, w >= 0, w <= LARGEST_WEIGHT]
    return cp.Problem(cp.Maximize(DAYS_A_YEAR * gain), limits), w


def main(days=250, seed=0):
    returns = daily_returns(np.random.default_rng(seed), WINDOW + days)
    held, counts = np.full(ASSETS, 1 / ASSETS), Counter()
    for day in range(days):
        problem, w = portfolio(returns[day : day + WINDOW], held)
        problem.solve(cp.CLARABEL)
        cert, held = kktlab.verify(problem), w.value
        counts["ok" if cert.ok else f"{cert.verdict}, not ok"] += 1
        if not cert.ok:
            error = max(cert.upper - cert.objective, 0) / abs(cert.objective)
            print(f"day {day}: {cert.verdict}, objective {cert.objective:.3g} within {error:.1e}")
    for outcome, count in counts.most_common():
        print(f"{outcome}: {count} of {days}")


if __name__ == "__main__":
    main(*map(int, sys.argv[1:]))
