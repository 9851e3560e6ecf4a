"""One pass over a problem's expressions, which writes them to a `Builder`."""

from __future__ import annotations

from collections.abc import Callable, Mapping
from dataclasses import replace
from typing import Any, TypeAlias

import numpy as np

from kktlab.errors import InputError, UnsupportedError
from kktlab.frontends.cvxpy import constants
from kktlab.frontends.cvxpy.graph import Node, Step, in_order
from kktlab.frontends.cvxpy.signs import UNKNOWN, Sign, sign_of
from kktlab.frontends.cvxpy.values import Combination, Data, Shape, Value
from kktlab.functions import Function, Quadratic
from kktlab.model import Affine, Builder, Form
from kktlab.model.composition import wrong_signs
from kktlab.model.numbers import Array

Rule: TypeAlias = Callable[..., Any]  # (walk, node, *values of its inputs) -> Value or Affine
_SHOWN_AS = {
    "Pnorm": "norm",
    "Power": "power",
    "GeoMean": "geo_mean",
    "HuberAtom": "huber",
    "HuberPerspectiveAtom": "huber",
    "QuadForm": "quad_form",
    "MatrixFrac": "matrix_frac",
    "PerspectiveAtom": "perspective",
    "SuppFuncAtom": "suppfunc",
    "PartialProblem": "partial_optimize",
    "AddExpression": "sum",
    "MulExpression": "matmul",
    "DivExpression": "division",
}
_NOT_DCP = (
    "kktlab reads cvxpy's convex and concave atoms, and geometric programs. "
    "State any other smooth problem in sympy"
)
# These have no value of their own to fold: they are constraints, or hold a problem.
_NEVER_CONSTANT = {"Variable", "indicator", "SuppFuncAtom", "PartialProblem"}
_ONLY_DATA = {Data}


class Refusal(UnsupportedError):
    """An `UnsupportedError` that already names its atom and its place."""


class Walk:
    """`linear` and `rules` say what each kind of node becomes; the first are exact in rationals."""

    def __init__(
        self,
        builder: Builder,
        linear: Mapping[str, Rule],
        rules: Mapping[str, Rule],
        *,
        logarithmic: bool = False,
    ) -> None:
        self.builder, self.linear, self.rules = builder, linear, rules
        self.exact, self.logarithmic = builder.exact, logarithmic
        self.is_nested = builder.is_nested  # whether a function's value appears in a map
        self.values: dict[int, Any] = {}  # by `id` of node
        self.signs: dict[int, Sign] = {}
        self.variables: dict[int, Value] = {}  # by cvxpy's own id, which copies share
        self.quadratics: dict[Any, tuple[Quadratic, int]] = {}  # kept, as they are costly to make
        self.visible: set[int] = set()  # the ids of the variables that the user has values for
        self.place = self.atom = ""
        self.rewritten: list[str] = []  # the atoms that brought hidden variables
        self._monotonicity: dict[Any, tuple[Array, Array]] = {}  # by function, arity and sign
        self._faults: list[str] = []
        self._alive: list[Node] = []  # an `id` is unique only while its object lives

    @property
    def name(self) -> str:
        return f"{_SHOWN_AS.get(self.atom, self.atom)} in {self.place}"

    def run(self, steps: list[Step], place: str) -> None:
        values, self.place = self.values, place
        for node, kind, inputs in steps:
            self.atom = kind
            if kind == "Constant" or kind == "Parameter":
                values[id(node)] = constants.read(node, kind, self.exact)
            else:
                given = [values[id(each)] for each in inputs]
                values[id(node)] = self.attempt(self._evaluate, node, kind, given)

    def attempt(self, action: Callable[..., Any], *arguments: Any) -> Any:
        """Gives the reason for a refusal the name of its atom and its place."""
        try:
            return action(*arguments)
        except Refusal:
            raise
        except UnsupportedError as reason:
            raise Refusal(f"Cannot check {self.name}: {reason}.") from None

    def visit(self, root: Node) -> Any:
        """The value of an expression that a rule has just made."""
        self._alive.append(root)
        atom = self.atom
        self.run(in_order(root, set(), self.values), self.place)
        self.atom = atom
        return self.values[id(root)]

    def _evaluate(self, node: Node, kind: str, given: list[Any]) -> Any:
        if hasattr(node, "dual_variables"):
            return given  # a constraint waits for whoever states it
        shape = node.shape
        if 0 in shape:
            return Data.of(np.zeros(shape), shape, self.exact)
        is_constant = kind not in _NEVER_CONSTANT and _ONLY_DATA.issuperset(map(type, given))
        if is_constant and not self.exact:
            return constants.fold(node, kind, given)
        if is_constant and kind not in self.linear:
            return constants.fold_exactly(node, kind, given)
        rule = self.linear.get(kind) or self.rules.get(kind)
        if rule is None:
            raise UnsupportedError(_NOT_DCP)
        value = rule(self, node, *given)
        if isinstance(value, Affine):
            value = Value(shape, (value,))
        if is_constant and type(value) is not Data:
            return Data(shape, tuple(part.const.reshape(shape) for part in value.parts), True)
        return value

    # ------------------------------------------------------------- for the rules

    def apply(
        self, function: Function, argument: Affine, count: int, sign: Sign = UNKNOWN
    ) -> Affine:
        """`count` values of a convex function, at entries of that `sign`.

        The composition rule allows convex entries where it increases, and concave ones where it
        decreases.
        """
        if self.is_nested(argument):
            d = argument.size // count
            if (key := (function, d, sign)) not in self._monotonicity:
                low, high = 0.0 if sign.nonneg else -np.inf, 0.0 if sign.nonpos else np.inf
                box = np.full((1, d), low), np.full((1, d), high)
                self._monotonicity[key] = function.monotonicity(*box)
            if len(wrong_signs(argument, self.builder.depths, *self._monotonicity[key])):
                self._faults.append(self.name)
        return self.builder.apply(function, argument, count, self.name)

    def require_affine(self, argument: Affine) -> None:
        if self.is_nested(argument) and len(wrong_signs(argument, self.builder.depths, False)):
            self._faults.append(self.name)

    def sign(self, node: Node) -> Sign:
        return sign_of(node, self.values, self.signs)

    def inner_sign(self, node: Node, argument: Affine) -> Sign:
        """The sign of an atom's first argument, where the composition rule needs it."""
        return self.sign(node.args[0]) if self.is_nested(argument) else UNKNOWN

    def in_form(self, value: Value) -> Value:
        """In a geometric program, a constant's logarithm: all else is already one."""
        if not (self.logarithmic and isinstance(value, Data)):
            return value
        entries = value.real.const
        if not (entries > 0).all():
            raise UnsupportedError("a geometric program needs its constants to be positive")
        return Value(value.shape, (Affine(np.log(entries)),))

    def difference(self, left: Value, right: Value, shape: Shape) -> Value:
        left, right = self.in_form(left).broadcast(shape), self.in_form(right).broadcast(shape)
        terms = [(1, left), (-1, right)]
        # `x >= 0` then needs no arithmetic.
        kept = [term for term in terms if not (type(term[1]) is Data and term[1].number == 0)]
        return Combination(shape, kept or terms)

    def hold_nonnegative(self, argument: Affine) -> None:
        self.builder.inequality(f"domain of {self.name}", -argument, source="domain")

    def note(self, text: str) -> None:
        self.builder.notes.append(text)

    # ----------------------------------------------------------------- the end

    def finish(self, objective: Value, maximize: bool) -> Form:
        if not self.builder.width:
            raise InputError("The problem has no variables.")
        entries = self.attempt(lambda: self.in_form(objective).real)
        form = self.builder.finish(entries, maximize=maximize, logarithmic=self.logarithmic)
        faults = self._faults
        if form.terms:
            if len(wrong_signs(form.objective, form.computed, True)):
                faults.append("the objective")
            rows = wrong_signs(form.rows, form.computed, form.lower == -np.inf)
            if len(rows):
                faults.append(form.constraint_of(rows[0]).name)
        if self.rewritten and (faults or not form.convex):
            raise UnsupportedError(
                f"Cannot check {self.rewritten[0]}: it is supported only in a problem that "
                "follows the DCP rules, and this one does not."
            )
        if not faults:
            return form
        note = f"Convexity is not established: {faults[0]} breaks the DCP rules."
        return replace(form, convex=False, notes=(*form.notes, note))
