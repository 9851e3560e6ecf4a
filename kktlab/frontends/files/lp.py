"""CPLEX's LP format, with the variations of Gurobi, HiGHS, SCIP, Pyomo, PuLP and linopy."""

from __future__ import annotations

import re
from typing import Any, NamedTuple

import numpy as np

from kktlab.errors import UnsupportedError
from kktlab.frontends.files.lp_tokens import Section, Tokens, layout_of
from kktlab.frontends.files.text import File, quoted
from kktlab.frontends.program import INFINITY, Program, distinct_names
from kktlab.model import Builder, Form
from kktlab.model.numbers import Array, sum_by

# The syntax, over the kinds of tokens.
_PRODUCT = r"1?n(?:\^1|\*n)"
_BRACKET = rf"\[(?:\+*+{_PRODUCT}(?:\++{_PRODUCT})*+)?"
_TERM = rf"(?:1?n|{_BRACKET}\](?:/1)?|1)"
_SUM = rf"(?:\+*+{_TERM}(?:\++{_TERM})*+)?+"
_LIMIT = r"\+*+[1i]"
_ROW_START = rf"L?(?:{_LIMIT}<(?=\+*+(?:1?n|\[)))?{_SUM}"
_UNFINISHED = rf"(?:<\+*|\+*(?:{_BRACKET})?)"
_BOUND = rf"{_LIMIT}<n(?:<{_LIMIT})?|n<{_LIMIT}|nf"
_SIGN_IN_NAME = re.compile(r"[-+](?<=\w.)[A-Za-z_]\w*+(?![^\s\[(]{0,255}[\])])")  # not in brackets


class _Terms(NamedTuple):
    """`values x[i]`, or `values x[i] x[j]` where `j` is not -1."""

    places: Array  # among the tokens
    i: Array
    j: Array
    values: Array
    constants: Array  # the places of the numbers that stand alone


def build(file: File, maximize: bool | None, builder: Builder) -> Form:
    return _Reader(file).program(maximize).build(builder)


class _Reader:
    """Reads the sections in turn. Columns are numbered in the order in which they appear."""

    def __init__(self, file: File) -> None:
        self.file, self.layout = file, layout_of(file)
        self.columns: dict[str, int] = {}
        self.notes: list[str] = []

    def program(self, maximize: bool | None) -> Program:
        objective, constant = self._objective()
        names, row, terms, row_lower, row_upper = self._rows()
        bounds = self._bounds()
        binaries, generals = self._listed("binaries"), self._listed("generals")
        if not (n := len(self.columns)):
            raise self.file.error(self.layout.sections["objective"].line, "there is no variable")
        lower, upper = self.file.filled(n, 0.0), self.file.filled(n, np.inf)
        for limit, (cols, values) in zip((lower, upper), bounds, strict=True):
            limit[cols] = values
            if (limit[cols] != values).any():
                self.notes.append("Where the file gives a bound twice, the later one is used.")
        if (upper[np.setdiff1d(bounds[1][0], bounds[0][0])] < 0).any():
            self.notes.append("In an LP file, a negative upper bound leaves the lower one at 0.")
        lower[binaries[lower[binaries] < 0]] = self.file.filled(1, 0.0)
        upper[binaries[upper[binaries] > 1]] = self.file.filled(1, 1.0)
        costs, linear = objective.j < 0, terms.j < 0
        return Program(
            columns=list(self.columns),
            cost=sum_by(objective.i[costs], objective.values[costs], n),
            lower=lower,
            upper=upper,
            rows=names,
            A=(row[linear], terms.i[linear], terms.values[linear]),
            row_lower=row_lower,
            row_upper=row_upper,
            constant=constant,
            maximize=self.file.sense(self.layout.maximize, maximize, self.notes),
            integer=np.isin(np.arange(n), np.concatenate([binaries, generals])),
            products=(objective.i[~costs], objective.j[~costs], objective.values[~costs]),
            row_products=(row[~linear], terms.i[~linear], terms.j[~linear], terms.values[~linear]),
            notes=self.notes,
        )

    def _tokens(self, name: str) -> Tokens:
        section = self.layout.sections.get(name, Section())
        if joined := _SIGN_IN_NAME.search(section.body):
            word = section.body[: joined.end()].rsplit(None, 1)[-1]
            self.notes.append(
                f"CPLEX and HiGHS read {quoted(word)} as several terms, and Gurobi as one "
                "name. Gurobi's reading is used only in a file with Gurobi's heading."
            )
        return Tokens.of(self.file, section, self.layout.token)

    def _columns(self, tokens: Tokens) -> Array:
        """For each token that is a name, its column."""
        column = np.full(len(tokens.words), -1)
        codes, known = np.flatnonzero(np.bincount(tokens.codes[tokens.where(b"n")])), self.columns
        column[codes] = [known.setdefault(tokens.words[c], len(known)) for c in codes.tolist()]
        return np.asarray(column[tokens.codes])

    def _terms(self, tokens: Tokens, limits: Array) -> _Terms:
        """`limits` are the places of the numbers that belong to no sum."""
        column, names = self._columns(tokens), tokens.where(b"n")
        at = names[tokens.kind_at(names - 1) != b"*"]
        numbers = tokens.where(b"1")
        numbers = numbers[~np.isin(numbers, limits)]
        is_operand = np.isin(tokens.kind_at(numbers - 1), (b"^", b"/"))
        twos = numbers[is_operand]
        for wrong in twos[tokens.numbers(twos) != 2][:1]:
            raise tokens.unexpected(wrong, "2")
        has_number = np.isin(at - 1, numbers)
        values = self.file.filled(len(at), 1.0)
        values[has_number] = tokens.numbers(at[has_number] - 1)
        values *= tokens.signs(at - has_number)
        j, after = np.full(len(at), -1), tokens.kind_at(at + 1)
        is_product = (after == b"*") | (after == b"^")
        j[is_product] = column[(at + 2 * (after == b"*"))[is_product]]
        opening, closing = tokens.where(b"["), tokens.where(b"]")
        divisors = tokens.signs(opening) * (1 + (tokens.kind_at(closing + 1) == b"/"))
        values[is_product] /= divisors[np.searchsorted(opening, at[is_product]) - 1]
        alone = numbers[~is_operand & (tokens.kind_at(numbers + 1) != b"n")]
        return _Terms(at, column[at], j, values, alone)

    def _objective(self) -> tuple[_Terms, Any]:
        line, body = self.layout.sections["objective"]
        if body.lstrip().lower().startswith("multi-objectives"):
            raise self.file.error(line, "several objectives are not supported", UnsupportedError)
        tokens = self._tokens("objective")
        wanted = "a sum of terms, as in 3 x - y + [ x ^ 2 ] / 2, and then Subject To"
        tokens.statements(rf"\AL?{_SUM}\Z", rf"L?{_SUM}\+*(?:{_BRACKET})?", wanted)
        closing = tokens.where(b"]")
        for at in closing[tokens.kind_at(closing + 1) != b"/"][:1]:
            message = "solvers disagree on whether to halve products with no / 2 after the ]"
            raise self.file.error(tokens.lines[at], f"{message}. Double them, and write ] / 2")
        terms = self._terms(tokens, closing[:0])
        constants = tokens.numbers(terms.constants) * tokens.signs(terms.constants)
        return terms, sum_by(0 * terms.constants, constants, 1)

    def _rows(self) -> tuple[list[str], Array, _Terms, Array, Array]:
        """The names, the row of each term, the terms, and the lower and upper limits."""
        tokens = self._tokens("rows")
        wanted = "a constraint, as in name: 3 x - y + [ x ^ 2 ] <= 4"
        ends = tokens.statements(f"{_ROW_START}<{_LIMIT}", _ROW_START + _UNFINISHED, wanted)
        inner = ends[:-1]
        runs_on = (tokens.lines[inner] == tokens.lines[inner - 1]) & (tokens.kinds[inner] != b"L")
        for at in inner[runs_on][:1]:
            raise tokens.unexpected(at, "one number alone on the right of a constraint")
        relations = tokens.where(b"<")
        row = np.searchsorted(ends, relations, "right")
        is_left = np.append(row[:-1] == row[1:], False)[: len(row)]  # as in 1 <= x + y <= 2
        limits = np.where(is_left, relations - 1, ends[row] - 1)
        terms = self._terms(tokens, limits)
        for at in terms.constants[:1]:
            message = f"solvers disagree on a constant, {tokens.word(at)}, on a constraint's left"
            raise self.file.error(tokens.lines[at], f"{message}. Move it to the right")
        lower, upper = self.file.filled(len(ends), -np.inf), self.file.filled(len(ends), np.inf)
        sides = self._sides(tokens, relations, limits, row)
        for limit, (rows, values) in zip((lower, upper), sides, strict=True):
            limit[rows] = values
        names = np.array([f"R{number}" for number in range(len(ends))], dtype=object)
        labels = tokens.where(b"L")
        names[np.searchsorted(ends, labels, "right")] = list(map(tokens.word, labels.tolist()))
        owners = np.searchsorted(ends, terms.places, "right")
        return distinct_names(names.tolist()), owners, terms, lower, upper

    def _bounds(self) -> list[tuple[Array, Array]]:
        """The columns and the values of the lower bounds, and of the upper ones, in order."""
        tokens = self._tokens("bounds").with_keyword("free", b"f")
        wanted = "a bound, as in 0 <= x <= 4, x >= -inf or x free"
        ends = tokens.statements(_BOUND, rf"(?:{_LIMIT}<?|n(?:<\+*)?)?", wanted)
        column, names = self._columns(tokens), tokens.where(b"n")
        relations = np.flatnonzero((tokens.kinds == b"<") | (tokens.kinds == b"f"))
        number = np.searchsorted(ends, relations, "right")
        limits = np.where(relations < names[number], relations - 1, ends[number] - 1)
        sides = self._sides(tokens, relations, limits, number)
        return [(column[names[numbers]], values) for numbers, values in sides]

    def _sides(
        self, tokens: Tokens, relations: Array, limits: Array, statements: Array
    ) -> list[tuple[Array, Array]]:
        """The statements that set a lower limit, with its value, and those that set an upper."""
        is_left, is_free = limits < relations, tokens.kinds[relations] == b"f"
        less, greater = tokens.holding("<", relations), tokens.holding(">", relations)
        values = self.file.filled(len(limits), 0.0)
        values[~is_free] = tokens.numbers(limits[~is_free], INFINITY)
        values *= tokens.signs(limits)
        sides, at_most = [], np.where(is_left, greater, less)
        for is_other, none in ((at_most, -np.inf), (np.where(is_left, less, greater), np.inf)):
            own, side = statements[~is_other], np.where(is_free, none, values)[~is_other]
            lines, is_second = tokens.lines[relations[~is_other]], np.diff(own, prepend=-1) == 0
            self.file.refuse(lines, side == -none, "no number is within this infinite limit")
            self.file.refuse(lines, is_second, "two relations must both be <=, or both be >=")
            sides.append((own, side))
        return sides

    def _listed(self, section: str) -> Array:
        tokens = self._tokens(section)
        tokens.statements("n+", "", "the name of a variable")
        return self._columns(tokens)
