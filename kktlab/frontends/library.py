"""What the frontends of the modelling libraries share.

A subclass of `LibraryModel` reads its library's model as a `Program` and its solver's answer as an
`Answer`, both in the library's order. Names, signs and the user's own `Solution` are handled here.
"""

from __future__ import annotations

from abc import ABC, abstractmethod
from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import dataclass, replace
from typing import Any, ClassVar

import numpy as np

from kktlab.errors import InputError, UnsupportedError
from kktlab.frontends.families import Families, Shape, renamed, renamed_multipliers, reordered
from kktlab.frontends.program import Program
from kktlab.model import Builder, Form, Solution, Statement
from kktlab.model.claim import read_status
from kktlab.model.numbers import Array, real_array
from kktlab.model.solution import name_of


@dataclass(frozen=True, eq=False)
class Answer:
    """What a solver left in a model. None or NaN stands for a number that it did not give.

    The objective's gradient is `A' duals + reduced_costs`, for a maximum as for a minimum: a dual
    is the change in the objective per unit added to its row's limit.
    """

    status: str
    values: Any = None
    duals: Any = None
    reduced_costs: Any = None
    value: float | None = None
    solver: str = ""


class LibraryModel(ABC):
    library: ClassVar[str]
    how_to_solve: ClassVar[str]
    model: Any  # the library's own
    # Of the families whose shape the library tells, as only linopy does. Others are vectors.
    column_shapes: Mapping[str, Shape] = {}
    row_shapes: Mapping[str, Shape] = {}

    def __init__(self, program: Program, title: str = "") -> None:
        self.title = title
        self.columns = Families.of(program.columns, self.column_shapes, "columns")
        self.rows = Families.of(program.rows, self.row_shapes, "rows")
        self.program = reordered(program, self.columns, self.rows)

    @classmethod
    def frontend(cls: Any) -> tuple[Callable[[Any], Any], ...]:
        """The functions `statement`, `solution` and `is_solved` of a frontend's module."""
        return lambda m: cls(m).statement(), lambda m: cls(m).solution(), cls.is_solved

    @staticmethod
    @abstractmethod
    def is_solved(model: Any) -> bool:
        """Whether the model holds a status or a point."""

    @abstractmethod
    def answer(self) -> Answer:
        """Of a model that `is_solved`."""

    def name(self, key: Any, entries: Families) -> str:
        """Of the library's variable or constraint, or family of them."""
        return name_of(key)

    def subscript(self, index: Any) -> str:
        """As the library writes it after a family's name."""
        return f"[{','.join(map(str, index)) if isinstance(index, tuple) else index}]"

    def labelled(self, key: str, value: Any, entries: Families) -> Any:
        """A family's values with `items()`, if they carry their indices."""
        return value.stack() if hasattr(value, "columns") else value

    def left_out(self, entries: Families) -> Mapping[str, float | None]:
        """What the model has and its solvers never see, with any value at which it is fixed."""
        return {}

    def statement(self) -> Statement:
        return Statement(self._build, self.title, translate=self.solution)

    def solution(self, given: Any = None) -> Any:
        """The model's own answer, or else `given`, under the form's names."""
        if given is None:
            return self.claimed(self.answer() if self.is_solved(self.model) else None)
        if isinstance(given, list | tuple | np.ndarray):
            values, count = real_array(given, "The solution").ravel(), len(self.columns.names)
            if len(values) != count:
                raise InputError(f"The solution has {len(values)} values, for {count} variables.")
            return self.claimed(Answer("optimal", values))
        given = Solution(given) if isinstance(given, Mapping) else given
        if not isinstance(given, Solution):
            return given
        primal = self._by_name(given.primal, self.columns)
        return replace(given, primal=primal, dual=self._by_name(given.dual, self.rows))

    def claimed(self, answer: Answer | None) -> Solution:
        if answer is not None and read_status(answer.status) not in ("optimal", "unknown"):
            # Any numbers beside such a status are the last iterate's, not a ray.
            return Solution(status=answer.status, solver=answer.solver)
        if answer is None or answer.values is None:
            stopped = f": the solver's status is {answer.status}" if answer else ""
            raise InputError(
                f"The {self.library} model holds no solution to check{stopped}. "
                f"{self.how_to_solve}, or pass a solution."
            )
        program, duals, reduced_costs = self.program, None, None
        # A solver that branches claims no duals, though some leave numbers in their place.
        is_continuous = program.integer is None or not program.integer.any()
        if is_continuous and answer.duals is not None:
            duals = np.array(answer.duals, dtype=float)[self.rows.order]
            if answer.reduced_costs is not None:
                reduced_costs = np.array(answer.reduced_costs, dtype=float)[self.columns.order]
        values = self._completed(np.array(answer.values, dtype=float)[self.columns.order])
        dual = renamed_multipliers(program.solution(values, duals, reduced_costs).dual, self.rows)
        primal = dict(self.columns.split(values))
        return Solution(primal, dual, answer.status, answer.value, answer.solver)

    def _build(self, builder: Builder) -> Form:
        return renamed(self.program.build(builder), self.columns, self.rows)

    def _completed(self, values: Array) -> Array:
        """Solvers may give no value to a variable that is used nowhere. Its bounds give one."""
        program, missing = self.program, np.flatnonzero(np.isnan(values))
        if not len(missing):
            return values
        used = np.asarray(program.cost != 0) | (program.formulas is not None)
        for columns in (*program.products[:2], *program.row_products[1:3]):
            used[columns] = True
        used[program.A[1][program.A[2] != 0]] = True
        for name in (program.columns[at] for at in missing[used[missing]]):
            raise InputError(f"The variable {name} has no value. {self.how_to_solve}.")
        lower, upper = program.lower[missing], program.upper[missing]
        values[missing] = np.clip(np.clip(0, np.ceil(lower), np.floor(upper)), lower, upper)
        return values

    def _by_name(self, given: Mapping[Any, Any], entries: Families) -> dict[str, Any]:
        named, left_out = {}, self.left_out(entries) if given else {}
        for key, whole in given.items():
            owner = key if isinstance(key, str) else self.name(key, entries)
            has_shape = owner in self.column_shapes or owner in self.row_shapes
            whole = whole.ravel() if isinstance(whole, np.ndarray) and not has_shape else whole
            for name, value in self._entries(owner, self.labelled(owner, whole, entries)):
                if name in named:
                    raise InputError(f"The solution gives {name} twice.")
                if name not in left_out:
                    named[name] = value
                elif None not in (left_out[name], value) and value != left_out[name]:
                    raise InputError(
                        f"The solution gives {name} the value {value}, but the model fixes it at "
                        f"{left_out[name]}."
                    )
        return named

    def _entries(self, name: str, value: Any) -> Iterator[tuple[str, Any]]:
        if not hasattr(value, "items"):
            yield name, value
            return
        for index, entry in value.items():
            is_label = isinstance(index, str) and index.startswith(f"{name}[")
            yield index if is_label else name + self.subscript(index), entry


def limits(senses: Sequence[str] | Array, rhs: Any) -> tuple[Array, Array]:
    """The lower and upper limits of rows whose senses are "<", "=" or ">"."""
    kinds, rhs = np.asarray(senses, dtype=str), np.asarray(rhs, dtype=float)
    return np.where(kinds == "<", -np.inf, rhs), np.where(kinds == ">", np.inf, rhs)


def ends(pairs: Sequence[tuple[Any, Any]]) -> tuple[Array, Array]:
    """The lower and the upper limits, from pairs in which None is no limit."""
    lower = [-np.inf if end is None else end for end, _ in pairs]
    upper = [np.inf if end is None else end for _, end in pairs]
    return np.array(lower, dtype=float), np.array(upper, dtype=float)


def row_entries(counts: Any, columns: Any, values: Any) -> tuple[Array, Array, Array]:
    """A matrix that is listed row after row, with `counts` entries in each."""
    rows = np.repeat(np.arange(len(counts)), np.asarray(counts, dtype=np.intp))
    return rows, np.asarray(columns, dtype=np.intp), np.asarray(values, dtype=float)


def unsupported(what: str) -> UnsupportedError:
    return UnsupportedError(
        f"The model has {what}, which kktlab cannot represent. Restate that part with ordinary "
        "constraints, one objective, and continuous or integer variables."
    )
