"""MPS and QPS, fixed or free: `c0 + c'x + x'Qx/2`, with limits on rows and on columns."""

from __future__ import annotations

import re
from collections import Counter, defaultdict
from collections.abc import Mapping, Sequence
from itertools import count, repeat

import numpy as np

from kktlab.errors import InputError, UnsupportedError
from kktlab.frontends.files.mps_sections import DATA, Fields, Section, sections_of
from kktlab.frontends.files.text import File, Lines, Words, quoted
from kktlab.frontends.program import INFINITY, Program, distinct_names
from kktlab.model import Builder, Form
from kktlab.model.affine.pieces import NO_INDEX
from kktlab.model.numbers import Array, sum_by

_PULP_MAXIMIZE = re.compile(r"^\*SENSE:\s*Max", re.I | re.M)
# What each type of bound makes the lower and the upper one. None is the number given.
_LOWER = {"LO": None, "LI": None, "FX": None, "FR": "-inf", "MI": "-inf", "BV": "0"}
_UPPER = {"UP": None, "UI": None, "FX": None, "FR": "inf", "PL": "inf", "BV": "1"}


def build(file: File, maximize: bool | None, builder: Builder) -> Form:
    sections = sections_of(file)
    try:
        program = _Reader(file, sections, fixed=False).program(maximize)
    except InputError:
        # Only names with spaces in them need the columns of the fixed format.
        if not all(each.is_fixed() for each in sections.values() if each.name in DATA):
            raise
        program = _Reader(file, sections, fixed=True).program(maximize)
    return program.build(builder)


class _Reader:
    """Reads the sections in turn. Constraints are numbered first, and the N rows after them."""

    def __init__(self, file: File, sections: Mapping[str, Section], *, fixed: bool) -> None:
        self.file, self.sections, self.fixed = file, sections, fixed
        self.notes: list[str] = []
        self.columns: dict[str, int] = {}
        self.rows, self.kinds = self._rows()
        self.objective = self._objective_row()

    def program(self, maximize: bool | None) -> Program:
        m, (rows, cols, values, marked) = len(self.kinds), self._columns()
        row_lower, row_upper, constant = self._limits()
        lower, upper, integer = self._bounds(marked)
        owners, i, j, factors = self._products()
        costs, kept = rows == self.objective, rows < m
        squares, curved = owners == self.objective, owners < m
        return Program(
            columns=list(self.columns),
            cost=sum_by(cols[costs], values[costs], len(self.columns)),
            lower=lower,
            upper=upper,
            rows=list(self.rows)[:m],
            A=(rows[kept], cols[kept], values[kept]),
            row_lower=row_lower,
            row_upper=row_upper,
            constant=constant,
            maximize=self.file.sense(self._sense(), maximize, self.notes),
            integer=integer,
            products=(i[squares], j[squares], factors[squares]),
            row_products=(owners[curved], i[curved], j[curved], factors[curved]),
            notes=self.notes,
        )

    def _fields(self, section: str) -> Fields:
        return Fields(self.file, self.sections.get(section, Section()), self.fixed)

    def _setting(self, name: str) -> tuple[int, str]:
        """The one word of a section, which may be on the header's line or the next."""
        section = self.sections[name]
        return section.line, " ".join([section.argument, *Fields(self.file, section).words]).strip()

    def _sense(self) -> bool | None:
        if "OBJSENSE" not in self.sections:
            if not _PULP_MAXIMIZE.search(self.sections[""].body):
                return None
            self.notes.append("Only PuLP's comment says to maximise, and solvers may ignore it.")
            return True
        line, word = self._setting("OBJSENSE")
        if not re.fullmatch("(MIN|MAX)(IMI[SZ]E)?", word.upper()):
            raise self.file.unexpected(line, "MIN or MAX after OBJSENSE", word)
        return word.upper().startswith("MAX")

    def _rows(self) -> tuple[dict[str, int], Array]:
        fields = self._fields("ROWS")
        kinds = fields.kinds()
        is_row = (fields.counts == 2) & np.isin(kinds, list("NLGE"))
        fields.expect(is_row, "N, L, G or E and the name of a row")
        names, is_free = fields.at(1), kinds == "N"
        if len(rows := dict(zip([*names[~is_free], *names[is_free]], count()))) < len(names):
            at = np.argmax(distinct_names(list(names)) != names)
            message = f"the row {quoted(names[at])} is declared twice"
            raise self.file.error(fields.lines[at], message)
        return rows, kinds[~is_free]

    def _objective_row(self) -> int:
        free = list(self.rows)[len(self.kinds) :]
        line, name = self._setting("OBJNAME") if "OBJNAME" in self.sections else (0, "")
        if line and name not in free:
            raise self.file.error(line, f"the objective {quoted(name)} is not an N row")
        if len(free) > 1:
            name = name or free[0]
            self.notes.append(f"Of the file's {len(free)} N rows, {name} is the objective.")
        return self.rows[name] if line else len(self.kinds)

    def _pairs(self, section: str, wanted: str, counts: Sequence[int] = (3, 5)) -> list[Array]:
        """Each line has an owner, which only a set may leave out, and one or two names with
        numbers. Returns the line, the owner, the name and the number of each pair."""
        fields = self._fields(section)
        fields.expect(np.isin(fields.counts, counts), wanted)
        pairs, has_owner = np.divmod(fields.counts, 2)
        own = np.repeat(np.arange(len(pairs)), pairs)  # each pair's line
        at = 2 * np.arange(len(own)) + np.cumsum(has_owner)[own]
        owners = fields.words[fields.starts[own]]
        owners[has_owner[own] == 0] = ""
        return [fields.lines[own], owners, fields.words[at], fields.words[at + 1]]

    def _positions(self, lines: Lines, names: Words, section: str) -> Array:
        known = self.rows if section == "ROWS" else self.columns
        found = np.fromiter(map(known.get, names, repeat(-1)), np.intp, len(names))
        for at in np.flatnonzero(found < 0)[:1]:
            raise self.file.error(lines[at], f"{quoted(names[at])} is not in the {section} section")
        return found

    def _columns(self) -> tuple[Array, Array, Array, Array]:
        """The row, the column and the value of each entry, and the columns between markers."""
        pairs = self._pairs("COLUMNS", "a column, and one or two rows each with a number")
        is_marked = np.zeros(len(pairs[0]), dtype=bool)
        if len(markers := np.flatnonzero(pairs[2] == "'MARKER'")):
            opens = np.append(False, pairs[3][markers] != "'INTEND'")
            is_marked = opens[np.searchsorted(markers, np.arange(len(is_marked)))]
            is_marked, *pairs = (np.delete(part, markers) for part in (is_marked, *pairs))
        lines, owners, names, words = pairs
        numbered: defaultdict[str, int] = defaultdict(count().__next__)
        cols = np.fromiter(map(numbered.__getitem__, owners), np.intp, len(owners))
        self.columns = dict(numbered)
        rows = self._positions(lines, names, "ROWS")
        values = self.file.numbers(lines, words)
        used = values != 0  # SCIP repeats zeros
        self.file.refuse_repeats(lines[used], (cols * len(self.rows) + rows)[used])
        return rows, cols, values, cols[is_marked]

    def _first_set(self, section: str, sets: Array) -> Array:
        """Which entries are in force: a file may hold several sets, of which the first counts."""
        if not (used := np.asarray(sets == sets[:1])).all():
            self.notes.append(f"Of the file's {section} sets, only {quoted(sets[0])} is used.")
        return used

    def _by_row(self, section: str) -> tuple[Array, Array, Array, Array]:
        wanted = "a set, and one or two rows each with a number"
        lines, sets, names, words = self._pairs(section, wanted, (2, 3, 4, 5))
        rows = self._positions(lines, names, "ROWS")
        values, used = self.file.numbers(lines, words, INFINITY), self._first_set(section, sets)
        self.file.refuse_repeats(lines[used], rows[used])
        return lines[used], rows[used], values[used], words[used]

    def _limits(self) -> tuple[Array, Array, Array]:
        lines, rows, values, words = self._by_row("RHS")
        m, on_objective = len(self.kinds), np.flatnonzero(rows == self.objective)
        offset = self.file.numbers(lines[on_objective], words[on_objective])
        limit, lines, limited = self.file.filled(m, 0.0), lines[rows < m], rows[rows < m]
        limit[limited] = values[rows < m]
        lower = np.where(self.kinds == "L", -np.inf, limit)
        upper = np.where(self.kinds == "G", np.inf, limit)
        is_empty = (lower == np.inf) | (upper == -np.inf)
        self.file.refuse(lines, is_empty[limited], "no number is within this infinite limit")
        for line, row, width, _ in zip(*self._by_row("RANGES"), strict=True):
            if row >= m:
                continue
            if abs(limit[row]) == np.inf:
                raise self.file.error(line, "a row with an infinite limit cannot have a range")
            is_above = self.kinds[row] == "G" or (self.kinds[row] == "E" and width > 0)
            step = abs(width) if is_above else -abs(width)
            (upper if is_above else lower)[row] = step if abs(step) == np.inf else limit[row] + step
        return lower, upper, -sum_by(0 * on_objective, offset, 1)

    def _bound_entries(self) -> list[Array]:
        """The line, the type, the column and the number of each bound that is in force."""
        fields = self._fields("BOUNDS")
        lines, kinds, counts = fields.lines, fields.kinds(), fields.counts
        for line in lines[np.isin(kinds, ("SC", "SI"))][:1]:
            message = "semi-continuous variables are not supported. Use a binary variable"
            raise self.file.error(line, message, UnsupportedError)
        # Some types need no number, and the set may be left out too.
        has_number = (counts > 3) | ~np.isin(kinds, ("FR", "MI", "PL", "BV"))
        for at in np.flatnonzero(~has_number & (counts == 3)).tolist():
            first, second = fields.words[fields.starts[at] + 1 :][:2]
            has_number[at] = first in self.columns and second not in self.columns
        place = counts - 1 - has_number  # of the column
        is_bound = np.isin(kinds, [*_LOWER | _UPPER]) & np.isin(place, (1, 2))
        fields.expect(is_bound, "a type of bound, a set, a column, a number")
        names, words = fields.at(place), np.where(has_number, fields.at(counts - 1), "0")
        # OR-Tools and Pyomo list a column with no linear term here alone. So does a misspelling.
        if added := [name for name in dict.fromkeys(names) if name not in self.columns]:
            others = f" and {len(added) - 1} more" * (len(added) > 1)
            self.notes.append(f"In BOUNDS but not in COLUMNS: {quoted(added[0])}{others}.")
            self.columns.update(zip(added, count(len(self.columns))))
        self.file.numbers(lines, words, INFINITY)  # even those that are not used must be numbers
        used = self._first_set("BOUNDS", np.where(place == 2, fields.at(1), ""))
        return [part[used] for part in (lines, kinds, names, words)]

    def _bounds(self, marked: Array) -> tuple[Array, Array, Array]:
        """The lower and the upper ones, and which columns are integers."""
        lines, kinds, names, words = self._bound_entries()
        if not (n := len(self.columns)):
            line = self.sections.get("COLUMNS", Section(line=1)).line
            raise self.file.error(line, "there is no COLUMNS section with a variable in it")
        cols = self._positions(lines, names, "COLUMNS")
        lower, upper = self.file.filled(n, 0.0), self.file.filled(n, np.inf)
        for limit, types, impossible in ((lower, _LOWER, np.inf), (upper, _UPPER, -np.inf)):
            own = np.flatnonzero(np.isin(kinds, [*types]))
            given = [types[kind] or word for kind, word in zip(kinds[own], words[own], strict=True)]
            values = self.file.numbers(lines[own], given, INFINITY)
            is_empty = values == impossible
            self.file.refuse(lines[own], is_empty, "no number is within this infinite bound")
            limit[cols[own][::-1]] = values[::-1]  # so that the first of several stays
            for at in own[limit[cols[own]] != values][:1]:
                raise self.file.error(
                    lines[at],
                    f"a bound of {quoted(names[at])} is given twice, from line "
                    f"{lines[cols == cols[at]][0]} on. Gurobi and HiGHS keep the first, and CPLEX "
                    "refuses the file. Keep one",
                )
        if len(binary := np.setdiff1d(marked, cols)):
            upper[binary] = self.file.filled(1, 1.0)
            self.notes.append("An integer column with no bound given is binary.")
        if len(opened := np.setdiff1d(cols[upper[cols] < 0], cols[np.isin(kinds, [*_LOWER])])):
            lower[opened] = -np.inf
            self.notes.append("A column whose only bound is a negative UP has no lower bound.")
        integers = np.append(marked, cols[np.isin(kinds, ("BV", "LI", "UI"))])
        return lower, upper, np.isin(np.arange(n), integers)

    def _products(self) -> tuple[Array, ...]:
        """The row, the two columns and the coefficient of each product."""
        parts = {-1: (NO_INDEX, NO_INDEX, NO_INDEX, self.file.filled(0, 0.0))}
        for key, section in self.sections.items():
            if not section.name.startswith("Q"):
                continue
            row = self.objective
            if section.argument or section.name == "QCMATRIX":
                (row,) = self._positions([section.line], [section.argument], "ROWS")
            if row in parts:
                raise self.file.error(section.line, "this quadratic term has been given already")
            i, j, values = self._matrix(key, section.name)
            parts[row] = np.full(len(i), row), i, j, values
        return tuple(map(np.concatenate, zip(*parts.values(), strict=True)))

    def _matrix(self, key: str, kind: str) -> tuple[Array, Array, Array]:
        """QCMATRIX stands for `x'Qx`, and the other sections for `x'Qx/2`."""
        lines, *names, words = self._pairs(key, "two columns and a number")
        i, j = (self._positions(lines, each, "COLUMNS") for each in names)
        values, n = self.file.numbers(lines, words), len(self.columns)
        if kind in ("QUADOBJ", "QSECTION"):  # one triangle
            self.file.refuse_repeats(lines, np.minimum(i, j) * n + np.maximum(i, j))
            return i, j, np.where(i == j, values / 2, values)
        if kind == "QMATRIX":  # in QCMATRIX, SCIP repeats entries, which add up
            self.file.refuse_repeats(lines, i * n + j)
        entries = list(zip(i.tolist(), j.tolist(), values.tolist(), strict=True))
        uses = Counter(entries)
        for line, (row, col, value) in zip(lines, entries, strict=True):
            if value and uses[row, col, value] != uses[col, row, value]:
                raise self.file.error(line, f"{kind} must list both triangles, alike")
        return i, j, values if kind == "QCMATRIX" else values / 2
