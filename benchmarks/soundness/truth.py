"""Arithmetic without rounding, for all that the campaign knows apart from kktlab."""

import mpmath
import numpy as np

WELL_CONDITIONED = 1e8

# Sums and products of a few doubles are exact at this precision.
mp = mpmath.MPContext()
mp.prec = 400


def exact(values):
    return np.asarray(np.frompyfunc(mp.mpf, 1, 1)(np.asarray(values, dtype=float)), dtype=object)


def rounded(values):
    return np.asarray(values, dtype=object).astype(float)


def rounded_up(value):
    return float(value) if float(value) >= value else np.nextafter(float(value), np.inf)


def power_of_two(value):
    return 2.0 ** np.round(np.log2(value))


def pick(rng, options):
    return options[rng.integers(len(options))]
