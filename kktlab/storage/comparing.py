"""Whether two forms state the same problem, number for number. Names do not count."""

from __future__ import annotations

from collections.abc import Iterator
from itertools import zip_longest
from typing import Any

from scipy import sparse

from kktlab.model import Form
from kktlab.model.affine import Affine, Block
from kktlab.model.numbers import Array, Matrix, is_explicit, rational
from kktlab.storage.functions import write_function
from kktlab.storage.values import pack
from kktlab.storage.writing import write_constraint, write_layout, write_matrix


def first_difference(a: Form, b: Form, *, exact: bool) -> str | None:
    """The part in which they differ, in words."""
    pairs = zip_longest(_parts(a, exact), _parts(b, exact), fillvalue=("", None))
    return next((left[0] or right[0] for left, right in pairs if left[1] != right[1]), None)


def _parts(form: Form, exact: bool) -> Iterator[tuple[str, Any]]:
    def numbers(values: Array) -> Any:
        return pack(rational(values) if exact else values + 0.0)

    def block(part: Block) -> Any:
        return _matrix(part.matrix), pack(part.rows), pack(part.cols), numbers(part.scale)

    def affine(part: Affine) -> Any:
        explicit = tuple(b for b in part.blocks if is_explicit(b.matrix))
        merged = Affine(part.const, part.rows, part.cols, part.vals, explicit).merge()
        operators = [block(b) for b in part.blocks if not is_explicit(b.matrix)]
        entries = pack(merged.rows), pack(merged.cols), numbers(merged.vals)
        return numbers(part.const), entries, operators

    variables = [(v.start, write_layout(v.layout), v.logarithmic, v.hidden) for v in form.variables]
    yield "the variables", (variables, form.integers.tolist())
    yield "the constraints", len(form.constraints)
    yield "the objective", (form.maximize, form.logarithmic, affine(form.objective))
    for constraint in form.constraints:
        stated = write_constraint(constraint) | {"name": None, "labels": None, "negated": None}
        yield f"the shape of {constraint.name}", stated
    yield "the constraints", (affine(form.rows), numbers(form.lower), numbers(form.upper))
    for term in form.terms:
        function = write_function(term.function, term.names[0], _matrix, exact=exact)
        yield term.names[0], (function, pack(term.out), affine(term.argument))


def _matrix(matrix: Matrix) -> Any:
    if is_explicit(matrix):
        matrix = sparse.csr_array(matrix, copy=True)
        matrix.sum_duplicates()
        matrix.eliminate_zeros()
    return write_matrix(matrix)
