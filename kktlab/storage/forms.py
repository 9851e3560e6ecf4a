"""From the content of a file to a form that keeps every promise a `Builder`'s would."""

from __future__ import annotations

import math
from collections.abc import Hashable, Sequence
from itertools import pairwise
from typing import get_args

import numpy as np

from kktlab.functions import LambdaMax
from kktlab.model import Constraint, Form, Layout, Term, Variable
from kktlab.model.affine import Affine, Block
from kktlab.model.affine.kernels import KINDS, KernelMatrix
from kktlab.model.affine.pieces import NO_INDEX
from kktlab.model.form import ConeLinks, Source
from kktlab.model.numbers import Array, Matrix
from kktlab.storage.functions import read_function
from kktlab.storage.values import MAX_COUNT, Node, require

_PLAIN = ("inequality", "equality", "range")
_CONES = ("soc", "rotated", "exp", "power", "psd")


class FormReader:
    def __init__(self, node: Node, *, exact: bool) -> None:
        self.node, self.exact, self.width = node, exact, node["width"].count()
        self._stored = node["matrices"].items()
        self._matrices: dict[int, Matrix] = {}

    def matrix(self, node: Node) -> Matrix:
        """Read on first use, where the file must list its rows: a shape alone costs no memory."""
        number = node.count(len(self._stored) - 1)
        if number not in self._matrices:
            self._matrices[number] = _matrix(self._stored[number])
        return self._matrices[number]

    def form(self) -> Form:
        node = self.node
        integers = node["integers"].indices(self.width) if node["integers"] else NO_INDEX
        variables = tuple(_variable(item, integers) for item in node["variables"].items())
        terms = tuple(map(self.term, node["terms"].items()))
        _require_order(self.width, variables, terms)
        rows = self.affine(node["rows"])
        form = Form(
            width=self.width,
            variables=variables,
            objective=self.affine(node["objective"], 1),
            terms=terms,
            rows=rows,
            lower=node["lower"].reals(rows.size, exact=self.exact, infinity=-np.inf),
            upper=node["upper"].reals(rows.size, exact=self.exact, infinity=np.inf),
            constraints=self.constraints(rows.size, terms),
            maximize=node["maximize"].of(bool),
            convex=node["convex"].of(bool) and all(term.function.is_convex for term in terms),
            logarithmic=node["logarithmic"].of(bool),
            notes=node["notes"].texts(),
        )
        for owners in (form.variables, form.constraints):
            require(len({owner.name for owner in owners}) == len(owners), "a name is used twice")
        _require_domains(form)
        return form

    def affine(self, node: Node, size: int | None = None) -> Affine:
        const = node["constant"].reals(size, exact=self.exact)
        vals = node["values"].reals(None, exact=self.exact)
        rows = node["rows"].indices(len(const), len(vals))
        cols = node["columns"].indices(self.width, len(vals))
        blocks = tuple(self.block(item, len(const)) for item in node["blocks"].items())
        selects = not blocks and np.array_equal(rows, np.arange(len(const)))
        return Affine(const, rows, cols, vals, blocks, selects=selects)

    def block(self, node: Node, size: int) -> Block:
        matrix = self.matrix(node["matrix"])
        rows = node["rows"].indices(size, matrix.shape[0])
        cols = node["columns"].indices(self.width, matrix.shape[1])
        distinct = all(len(np.unique(index)) == len(index) for index in (rows, cols))
        node.require(distinct, "lists a row or a column twice")
        return Block(matrix, rows, cols, node["scale"].reals(len(rows), exact=self.exact))

    def term(self, node: Node) -> Term:
        argument, out = self.affine(node["argument"]), node["values"].indices(self.width)
        fits = len(out) and argument.size and argument.size % len(out) == 0
        node.require(fits, "has no whole number of arguments for each value")
        d, names = argument.size // len(out), node["names"].texts()
        starts = node["starts"].indices(len(out), len(names))
        in_order = len(starts) and starts[0] == 0 and (np.diff(starts) > 0).all()
        node.require(in_order, "has names out of order")
        function = read_function(node["function"], d, self.matrix, exact=self.exact)
        return Term(function, argument, out, tuple(starts.tolist()), names)

    def constraints(self, height: int, terms: Sequence[Term]) -> tuple[Constraint, ...]:
        arity = np.zeros(self.width, dtype=np.intp)
        for term in terms:
            arity[term.out] = term.shape[1]
        found, start = [], 0
        for node in self.node["constraints"].items():
            size, layout = node["size"].count(), _layout(node["layout"])
            kind = node["kind"].word(_CONES if node["cone"] else _PLAIN)
            cone = _cone(node["cone"], size, height, arity) if node["cone"] else None
            node.require(layout.size == (cone.value.size if cone else size), "has the wrong size")
            source, labels = node["source"].word(get_args(Source)), _labels(node["labels"], size)
            name = node["name"].of(str)
            rows = node["negated"].indices(size) if "negated" in node.value else NO_INDEX
            negated = np.isin(np.arange(size), rows) if len(rows) else False
            found.append(
                Constraint(name, kind, start, size, layout, source, labels, cone, negated=negated)
            )
            start += size
        require(start == height, "the constraints do not add up to the rows")
        return tuple(found)


def _matrix(node: Node) -> Matrix:
    if node["storage"].of(str) != "kernel":
        return node.matrix()
    gamma, coef0 = node["gamma"].number(), node["coef0"].number()
    node.require(0 <= gamma < np.inf and np.isfinite(coef0), "has a parameter out of range")
    samples, kind = node["samples"].matrix(), node["kind"].word(KINDS)
    return KernelMatrix(samples, kind, gamma, node["degree"].count(), coef0)


def _variable(node: Node, integers: Array) -> Variable:
    layout, start = _layout(node["layout"]), node["start"].count()
    own = integers[(start <= integers) & (integers < start + layout.size)] - start
    return Variable(
        name=node["name"].of(str),
        start=start,
        layout=layout,
        labels=_labels(node["labels"], layout.size),
        logarithmic=node["logarithmic"].of(bool),
        hidden=node["hidden"].of(bool),
        integer=np.bincount(own, minlength=layout.size) > 0 if len(own) else None,
    )


def _labels(node: Node, size: int) -> tuple[str, ...] | None:
    labels = node.texts() if node else None
    node.require(labels is None or len(labels) == size, "has the wrong length")
    return labels


def _layout(node: Node) -> Layout:
    shapes = tuple(item.shape() for item in node["shapes"].items())
    plain = Layout(shapes, node["size"].count(), None, node["complex"].of(bool))
    extent = sum(math.prod(n or 1 for n in shape) for shape in shapes)
    node.require(shapes and extent <= MAX_COUNT, f"needs at most {MAX_COUNT:,} entries")
    if not node["links"]:
        node.require(plain.count == plain.size, "has shapes that do not fit its size")
        return plain
    factor = node["links"]["factor"].reals(None)
    node.require(factor.all() and (len(factor) or not plain.size), "has a missing or zero factor")
    flat = node["links"]["flat"].indices(plain.size, len(factor))
    user = node["links"]["user"].indices(plain.count, len(factor))
    return Layout(shapes, plain.size, (flat, user, factor), plain.is_complex)


def _cone(node: Node, count: int, height: int, arity: Array) -> ConeLinks:
    value = node["value"].indices(len(arity), count, None, least=-1)
    d = value.shape[1]
    position, factor = node["position"].indices(d, d), node["factor"].reals(d)
    in_functions = (position < arity[value]) | (value < 0)
    node.require(d and factor.all() and in_functions.all(), "does not fit the functions")
    domain_row = node["domain_row"].indices(height, count, d, least=-1)
    power = node["power"].reals(count, d - 1) if node["power"] else None
    return ConeLinks(value, position, factor, domain_row, power)


def _require_order(width: int, variables: Sequence[Variable], terms: Sequence[Term]) -> None:
    """Each entry of `z` is one variable's or one function's, and is known before it is used."""
    total = sum(v.layout.size for v in variables) + sum(len(term.out) for term in terms)
    require(total == width, "the variables and the functions' values do not add up to the width")
    in_order = all(a.span.stop <= b.start for a, b in pairwise(variables))
    require(in_order, "the variables overlap")
    known = np.zeros(width, dtype=bool)
    for variable in variables:
        known[variable.span] = True
    for term in terms:
        require(known[term.argument.used].all(), f"{term.names[0]} uses a later function's value")
        known[term.out] = True
    require(known.all(), "an entry of z is neither a variable nor a function's value")


def _require_domains(form: Form) -> None:
    """The checker projects arguments on their domains, and relies on rows to keep them there."""
    held = np.flatnonzero(form.rows_from("domain") & (form.upper == 0))
    rows = set(_signatures(form.rows.take(held))) if len(held) else set()
    for term in form.terms:
        mask, (count, d) = term.function.nonnegative(term.shape[1]), term.shape
        complaint = f"no row holds {term.names[0]} to its domain"
        if mask is not None:
            needed = -term.argument.take(np.flatnonzero(np.tile(mask, count)))
            require(rows.issuperset(_signatures(needed)), complaint)
        if parts := term.function.semidefinite_parts:
            d //= parts
            guarded = {
                matrix
                for other in form.terms
                if type(other.function) is LambdaMax and other.shape[1] == d
                for matrix, row in zip(
                    _groups(other.argument, d), _signatures(Affine.select(other.out)), strict=True
                )
                if row in rows
            }
            require(guarded.issuperset(_groups(-term.argument, d)), complaint)


def _signatures(affine: Affine) -> list[Hashable]:
    """One key for each row, equal where the rows are, in either arithmetic."""
    merged = affine.merge()
    starts = np.searchsorted(merged.rows, np.arange(affine.size + 1)).tolist()
    cols = merged.cols.tolist()
    const, vals = (
        [_ratio(value) for value in part.tolist()] for part in (merged.const, merged.vals)
    )
    return [
        (constant, tuple(cols[a:b]), tuple(vals[a:b]))
        for constant, (a, b) in zip(const, pairwise(starts), strict=True)
    ]


def _ratio(value: float) -> Hashable:
    if isinstance(value, float):
        return value.as_integer_ratio()
    return int(value.numerator), int(value.denominator)


def _groups(affine: Affine, d: int) -> list[Hashable]:
    rows = _signatures(affine)
    return [tuple(rows[start : start + d]) for start in range(0, len(rows), d)]
