"""What is left of the constants once variables have absorbed their offsets."""

from __future__ import annotations

import math
from dataclasses import replace

import numpy as np

from kktlab.certify.sizes import implied, row_constants, smaller, spread, through_functions
from kktlab.certify.tolerances import ZERO_EXCEEDED
from kktlab.functions import Huber, Norm, Quadratic, Square
from kktlab.model import Form, Term
from kktlab.model.affine import Affine
from kktlab.model.affine.selection import within
from kktlab.model.numbers import Array, is_explicit

DOMINANT = 0.1  # a column absorbs a constant vector if it leaves only this share of it
NEGLIGIBLE = 1e-10  # a fit that leaves this share of its targets is exact
# Several large features can dwarf a small one together. So an exact fit's targets count for at most
# NOTICED times what its faintest feature explains, though for no less than FAINTEST of themselves.
NOTICED = 100.0
FAINTEST = 1e-4
MAX_FEATURES = 500
MIN_OFFSET_ROWS = 4  # fewer constants than this may be alike by chance


def unabsorbed(term: Term) -> Array:
    """A term's constants, without an offset or a dominant column that a variable would cancel."""
    argument = term.argument
    rest = argument.const
    if not (rest.any() and _is_explicit(argument)):
        return np.asarray(np.abs(rest))
    directions = [np.ones(argument.size)]
    squares = argument.adjoint(np.ones(argument.size), np.zeros(argument.width), np.square)
    removed: list[Array] = []
    dust = ZERO_EXCEEDED * np.linalg.norm(rest)  # a smaller remainder is no measure of anything
    for _ in range(4):
        fit = argument.adjoint(rest, np.zeros(argument.width)) ** 2 / np.where(squares, squares, 1)
        if fit.any():
            directions[1:] = [argument.linear(1.0 * (np.arange(len(fit)) == fit.argmax()))]
        trials = [np.column_stack([*removed, direction]) for direction in directions]
        rests = [_remainder(basis, rest) for basis in trials]
        best = int(np.argmin([np.linalg.norm(each) for each in rests]))
        left = np.linalg.norm(rests[best])
        if not dust < left < DOMINANT * np.linalg.norm(rest):
            break
        rest = rests[best]
        removed.append(directions[best])
    return np.asarray(np.minimum(np.abs(rest), np.abs(argument.const)))


def faintest_share(form: Form, term: Term, constants: Array) -> float:
    """The share of an exact fit's `constants` against which its faintest feature still shows."""
    is_squared = isinstance(term.function, Square | Quadratic | Huber) or (
        isinstance(term.function, Norm) and form.in_functions[term.out].all()
    )
    if not (is_squared and constants.any() and _is_explicit(term.argument)):
        return 1.0
    faintest = NOTICED * _least_own_part(term.argument) / np.linalg.norm(constants)
    return float(np.clip(faintest, FAINTEST, 1))


def _is_explicit(argument: Affine) -> bool:
    return all(is_explicit(block.matrix) for block in argument.blocks)


def _least_own_part(argument: Affine) -> float:
    """In an exact fit, the least that the constants would be missed by without one variable."""
    width = len(argument.used)
    if not 1 < width <= min(MAX_FEATURES, argument.size):
        return np.inf
    # An exact fit is exact on any of its rows.
    step = max(argument.size // (4 * MAX_FEATURES), 1)
    sample = argument.take(np.arange(0, argument.size, step))
    A, b = sample.matrix(argument.used, dense=True), sample.const
    lengths, dust = np.linalg.norm(A, axis=0), NEGLIGIBLE * np.linalg.norm(b)
    if not np.isfinite(lengths).all():
        return np.inf
    left, values, right = np.linalg.svd(A / np.where(lengths, lengths, 1), full_matrices=False)
    kept = values > ZERO_EXCEEDED * values[0]
    fitted, inverse = b @ left[:, kept], right[kept].T / values[kept]
    if np.linalg.norm(b - left[:, kept] @ fitted) > dust:
        return np.inf
    own = np.abs(inverse @ fitted) / np.linalg.norm(inverse, axis=1)
    # A square system fits any constants, and the least of many is small by chance.
    by_chance = width if width == argument.size else 1
    return float(own[own > dust].min(initial=np.inf) * np.sqrt(step * by_chance))


def _remainder(basis: Array, vector: Array) -> Array:
    basis = basis / np.linalg.norm(basis, axis=0)
    return np.asarray(vector - basis @ np.linalg.lstsq(basis, vector)[0])


def left_by_limits(form: Form, sizes: Array) -> Array:
    """The share of each size that limits leave a variable to move in, about a set-point: the width
    of its box, or what equations hand on from the limits of variables that have no set-point."""
    constants, origin = row_constants(form), np.zeros(form.width)
    is_limit = (form.lower <= form.rows.const) & (form.rows.const <= form.upper)
    room = implied(form, [(form.rows, constants * is_limit)])
    room = smaller(room, through_functions(form, room))
    for term in form.terms:
        room[term.argument.adjoint(np.abs(term.argument.const), origin.copy(), np.abs) > 0] = 0
    width = form.box[1] - form.box[0]
    room = np.where((width > 0) & (width < DOMINANT * sizes), smaller(room, width), room)
    is_link = form.lower == form.upper
    is_link[form.rows.singletons[0]] = False
    terms = (replace(t, argument=t.argument - t.argument.const) for t in form.terms)
    centred = replace(form, terms=tuple(terms))
    left = spread(centred, room, origin, within(form.rows, is_link), is_link) / sizes
    return np.where((left > 0) & (left < DOMINANT), np.maximum(left, FAINTEST), 1)


def left_in_rows(form: Form) -> float:
    """The share of the rows' constants that is left once one variable absorbs an offset in all."""
    constants = np.where(form.upper < np.inf, form.upper, form.lower) - form.rows.const
    inverse = 1 / np.where(row_constants(form) > 0, constants, np.inf)
    inverse[form.rows.singletons[0]] = 0
    if (count := np.count_nonzero(inverse)) < MIN_OFFSET_ROWS:
        return 1.0
    sums = form.rows.adjoint(inverse, np.zeros(form.width))
    squares = form.rows.adjoint(inverse**2, np.zeros(form.width), np.square)
    absorbed = (sums**2 / np.where(squares, squares, 1)).max() / count
    return math.sqrt(_if_dominant(1 - absorbed))


def left_of_constant(form: Form) -> float:
    """The same for the `y'y` of an expanded sum of squares."""
    const = abs(float(form.objective.const[0]))
    if not const or [type(term.function) for term in form.terms] != [Quadratic]:
        return 1.0
    reach = through_functions(form, const / np.where(form.cost * form.computed, form.cost, np.inf))
    return _if_dominant(1 - ((form.cost * reach / const) ** 2).max() / 4)


def _if_dominant(squared_share: float) -> float:
    return float(squared_share) if ZERO_EXCEEDED < squared_share < DOMINANT**2 else 1.0
