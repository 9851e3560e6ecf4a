"""Small convex quadratic programs, solved in rational arithmetic by Lemke's method."""

import numpy as np
from flint import fmpq, fmpq_mat

from .truth import mp

_ratio = np.frompyfunc(lambda value: fmpq(*float(value).as_integer_ratio()), 1, 1)


def rational(values):
    return _ratio(np.asarray(values, dtype=float))


def real(value):
    return mp.mpf(int(value.p)) / int(value.q)


def _lemke(M, q):
    """`z >= 0` with `w = M z + q >= 0` and `z'w = 0`; for `M >= 0`, None only if there is none."""
    n = len(q)
    z = rational(np.zeros(n))
    if all(q >= 0):
        return z
    # w = M z + cover * t + q. A random cover leaves no ties in the ratio test until t reaches 0.
    cover = np.random.default_rng(0).integers(2**30, 2**31, n).tolist()
    table = fmpq_mat([[*row, d, level] for row, d, level in zip(M, cover, q, strict=True)])
    t = ("t", None)
    basic, others = [("w", i) for i in range(n)], [*(("z", i) for i in range(n)), t]
    row, column = min(range(n), key=lambda i: q[i] / cover[i]), n
    while True:
        left = [table[i, column] for i in range(n)]
        right = [table[row, j] for j in range(n + 2)]
        pivot, left[row] = table[row, column], table[row, column] + 1
        right[column] = pivot - 1
        table -= fmpq_mat(n, 1, left) / pivot * fmpq_mat(1, n + 2, right)
        basic[row], others[column] = others[column], basic[row]
        if (leaving := others[column]) == t:
            break
        column = others.index(("z" if leaving[0] == "w" else "w", leaving[1]))
        if not (falling := [i for i in range(n) if table[i, column] < 0]):
            return None
        row = min(falling, key=lambda i: (table[i, n + 1] / -table[i, column], basic[i] != t))
    for i, (kind, index) in enumerate(basic):
        if kind == "z":
            z[index] = table[i, n + 1]
    return z


def minimise(P, c, A, b, lb):
    """The minimiser of `x'Px/2 + c'x` with `A x <= b` and `x >= lb`, and the rows' multipliers.

    None if there is no minimiser. `lb` holds doubles, perhaps -inf; the rest is rational.
    """
    is_free, eye = np.isinf(lb), np.eye(len(lb), dtype=int).astype(object)
    start, S = rational(np.where(is_free, 0, lb)), np.hstack([eye, -eye[:, is_free]])

    def split(matrix):
        return np.hstack([matrix, -matrix[:, is_free]])

    rows = split(A)
    M = np.block([[split(split(P).T), rows.T], [-rows, np.zeros((len(b), len(b)), dtype=object)]])
    z = _lemke(M, np.r_[(P @ start + c) @ S, b - A @ start])
    return None if z is None else (start + S @ z[: S.shape[1]], z[S.shape[1] :])


def is_solvable(A, b, low, high):
    """Whether `A y = b` for some `y` between the finite doubles `low` and `high`."""
    n = len(low)
    rows, limits = np.vstack([A, -A, rational(np.eye(n))]), np.r_[b, -b, rational(high)]
    if not n:
        return all(b == 0)
    nothing = rational(np.zeros(n))
    return minimise(np.diag(nothing), nothing, rows, limits, low) is not None
