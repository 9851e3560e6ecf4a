"""Nonnegative least squares. scipy has it only among its solvers, which a recheck does without."""

from __future__ import annotations

import math
import time

import numpy as np

from kktlab.model.numbers import EPS, Array

MAX_EXCHANGES = 50  # after the first guess, which is nearly always right


def nonnegative_least_squares(A: Array, b: Array, deadline: float = math.inf) -> Array:
    """Lawson and Hanson's method, from the columns whose least-squares weights are positive.
    The result is nonnegative, and callers check whether it is good enough."""

    def fit(is_used: Array) -> Array:
        x = np.zeros(len(is_used))
        x[is_used] = np.linalg.lstsq(A[:, is_used], b)[0]
        return x

    x = fit(np.ones(A.shape[1], dtype=bool))
    while (x < 0).any():
        x = fit(x > 0) if time.monotonic() < deadline else x.clip(0)
    for _ in range(MAX_EXCHANGES):
        descent = A.T @ (b - A @ x) - len(b) * EPS * np.abs(A.T) @ (np.abs(b) + np.abs(A) @ x)
        if not (descent[x == 0] > 0).any() or time.monotonic() > deadline:
            break
        is_used = x > 0
        is_used[np.where(is_used, 0, descent).argmax()] = True
        while (is_negative := (target := fit(is_used)) < 0).any():
            shares = np.where(is_negative, x / np.where(is_negative, x - target, 1), np.inf)
            x = (x + shares.min() * (target - x)).clip(0)
            is_used[shares.argmin()] = False
        x = target
    return x
