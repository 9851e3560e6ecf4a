"""MPS and QPS, fixed or free: `c0 + c'x + x'Qx/2`, with limits on rows and on columns."""

from __future__ import annotations

import re
from collections import Counter
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any

import numpy as np

from kktlab.errors import InputError, UnsupportedError
from kktlab.frontends.files.mps_sections import DATA, Section, sections_of
from kktlab.frontends.files.text import File, quoted
from kktlab.frontends.program import INFINITY, Program
from kktlab.model import Builder, Form
from kktlab.model.numbers import Array, rational, sum_by

_PULP_MAXIMIZE = re.compile(r"^\*SENSE:\s*Max", re.I | re.M)
_SENSES = {"MIN": False, "MINIMIZE": False, "MINIMISE": False}
_SENSES |= {"MAX": True, "MAXIMIZE": True, "MAXIMISE": True}
_GIVEN = "given"
# What each type of bound makes the lower and the upper one.
_BOUNDS = {
    "LO": (_GIVEN, None),
    "UP": (None, _GIVEN),
    "FX": (_GIVEN, _GIVEN),
    "FR": ("-inf", "inf"),
    "MI": ("-inf", None),
    "PL": (None, "inf"),
    "BV": ("0", "1"),
    "LI": (_GIVEN, None),
    "UI": (None, _GIVEN),
}
_INTEGER_BOUNDS = ("BV", "LI", "UI")


@dataclass(frozen=True)
class _Entries:
    """Numbers by row and column, as the file words them."""

    lines: list[int] = field(default_factory=list)
    owners: list[str] = field(default_factory=list)  # columns, or the names of sets
    rows: list[str] = field(default_factory=list)
    words: list[str] = field(default_factory=list)


def build(file: File, maximize: bool | None, builder: Builder) -> Form:
    sections = sections_of(file)
    try:
        model = _Model(file, sections, exact=builder.exact, fixed=False)
    except InputError:
        # Only names with spaces in them need the columns of the fixed format.
        if not all(each.is_fixed() for each in sections.values() if each.name in DATA):
            raise
        model = _Model(file, sections, exact=builder.exact, fixed=True)
    return model.program(maximize).build(builder)


class _Model:
    """Reads the sections in turn. Constraints are numbered first, and the N rows after them."""

    def __init__(
        self, file: File, sections: Mapping[str, Section], *, exact: bool, fixed: bool
    ) -> None:
        self.file, self.sections, self.exact, self.fixed = file, sections, exact, fixed
        self.notes: list[str] = []
        self.integers: set[str] = set()
        self.rows, self.kinds = self._rows()
        self.objective = self._objective_row()
        self.columns, self.entries = self._columns()
        self.lower, self.upper, self.constant = self._limits()
        self.bounds = self._bounds()
        self.products = self._products()

    def program(self, maximize: bool | None) -> Program:
        m, (rows, cols, values) = len(self.kinds), self.entries
        owners, i, j, factors = self.products
        costs, kept = rows == self.objective, rows < m
        squares, curved = owners == self.objective, owners < m
        row_products = owners[curved], i[curved], j[curved], factors[curved]
        return Program(
            columns=list(self.columns),
            cost=sum_by(cols[costs], values[costs], len(self.columns)),
            lower=self.bounds[0],
            upper=self.bounds[1],
            rows=list(self.rows)[:m],
            A=(rows[kept], cols[kept], values[kept]),
            row_lower=self.lower,
            row_upper=self.upper,
            constant=self.constant,
            maximize=self.file.sense(self._sense(), maximize, self.notes),
            integer=np.array([name in self.integers for name in self.columns]),
            products=(i[squares], j[squares], factors[squares]),
            row_products=row_products if curved.any() else None,
            notes=self.notes,
        )

    # ---------------------------------------------------------------- sections

    def _records(self, name: str) -> Iterator[tuple[int, list[str]]]:
        return self.sections.get(name, Section()).records(self.fixed)

    def _unexpected(self, line: int, fields: Sequence[str], wanted: str) -> Exception:
        return self.file.error(line, f"expected {wanted}, but found {quoted(' '.join(fields))}")

    def _setting(self, name: str) -> tuple[int, str]:
        """The one word of a section, which may be on the header's line or the next."""
        section = self.sections[name]
        words = [section.argument, *(" ".join(fields) for _, fields in section.records())]
        return section.line, " ".join(words).strip()

    def _sense(self) -> bool | None:
        if "OBJSENSE" not in self.sections:
            if not _PULP_MAXIMIZE.search(self.sections[""].body):
                return None
            self.notes.append("Only PuLP's comment says to maximise, and solvers may ignore it.")
            return True
        line, word = self._setting("OBJSENSE")
        if word.upper() not in _SENSES:
            raise self._unexpected(line, [word], "MIN or MAX after OBJSENSE")
        return _SENSES[word.upper()]

    def _rows(self) -> tuple[dict[str, int], Array]:
        kinds: dict[str, str] = {}
        for line, fields in self._records("ROWS"):
            if len(fields) != 2 or fields[0].upper() not in ("N", "L", "G", "E"):
                raise self._unexpected(line, fields, "N, L, G or E and the name of a row")
            if fields[1] in kinds:
                raise self.file.error(line, f"the row {quoted(fields[1])} is declared twice")
            kinds[fields[1]] = fields[0].upper()
        names = sorted(kinds, key=lambda name: kinds[name] == "N")
        limited = np.array([kind for kind in kinds.values() if kind != "N"], dtype=str)
        return {name: index for index, name in enumerate(names)}, limited

    def _objective_row(self) -> int:
        free = list(self.rows)[len(self.kinds) :]
        line, name = self._setting("OBJNAME") if "OBJNAME" in self.sections else (0, "")
        if line and name not in free:
            raise self.file.error(line, f"the objective {quoted(name)} is not an N row")
        if len(free) > 1:
            self.notes.append(
                f"Of the file's {len(free)} N rows, {name or free[0]} is the objective."
            )
        return self.rows[name] if line else len(self.kinds)

    def _pairs(self, section: str, wanted: str, *, owned: bool = True) -> _Entries:
        """Lines of an owner, which only a set may leave out, and one or two names with numbers."""
        found = _Entries()
        lines, owners, rows, words = found.lines, found.owners, found.rows, found.words
        for line, fields in self._records(section):
            if not (owned or len(fields) % 2):
                fields.insert(0, "")
            if len(fields) not in (3, 5):
                raise self._unexpected(line, fields, wanted)
            lines.append(line)
            owners.append(fields[0])
            rows.append(fields[1])
            words.append(fields[2])
            if len(fields) == 5:
                lines.append(line)
                owners.append(fields[0])
                rows.append(fields[3])
                words.append(fields[4])
        return found

    def _positions(self, lines: list[int], names: list[str], section: str) -> Array:
        known = self.rows if section == "ROWS" else self.columns
        try:
            return np.fromiter(map(known.__getitem__, names), np.intp, len(names))
        except KeyError as error:
            (name,) = error.args
            message = f"{quoted(name)} is not in the {section} section"
            raise self.file.error(lines[names.index(name)], message) from None

    def _columns(self) -> tuple[dict[str, int], tuple[Array, Array, Array]]:
        found = self._pairs("COLUMNS", "a column, and one or two rows each with a number")
        if "'MARKER'" in found.rows:
            found = self._without_markers(found)
        columns = {name: index for index, name in enumerate(dict.fromkeys(found.owners))}
        cols = np.fromiter(map(columns.__getitem__, found.owners), np.intp, len(found.owners))
        rows = self._positions(found.lines, found.rows, "ROWS")
        values = self.file.numbers(found.lines, found.words, exact=self.exact)
        used = np.flatnonzero(values != 0)  # SCIP repeats zeros
        self.file.refuse_repeats(np.array(found.lines)[used], (cols * len(self.rows) + rows)[used])
        return columns, (rows, cols, values)

    def _without_markers(self, found: _Entries) -> _Entries:
        kept, is_marked = [], False
        for at, row in enumerate(found.rows):
            if row == "'MARKER'":
                is_marked = found.words[at] != "'INTEND'"
                continue
            kept.append(at)
            if is_marked:
                self.integers.add(found.owners[at])
        return _Entries(*([values[at] for at in kept] for values in vars(found).values()))

    def _first_set(self, section: str, sets: Sequence[str]) -> Array:
        """Which entries are in force: a file may hold several sets, of which the first counts."""
        if len(set(sets)) > 1:
            self.notes.append(f"Of the file's {section} sets, only {quoted(sets[0])} is used.")
        return np.array([name == sets[0] for name in sets], dtype=bool)

    def _by_row(self, section: str) -> tuple[Array, Array, Array, list[str]]:
        found = self._pairs(section, "a set, and one or two rows each with a number", owned=False)
        rows = self._positions(found.lines, found.rows, "ROWS")
        values = self.file.numbers(found.lines, found.words, exact=self.exact, infinity=INFINITY)
        used = self._first_set(section, found.owners)
        lines = np.array(found.lines, dtype=np.intp)[used]
        self.file.refuse_repeats(lines, rows[used])
        return lines, rows[used], values[used], [found.words[at] for at in np.flatnonzero(used)]

    def _limits(self) -> tuple[Array, Array, Array]:
        lines, rows, values, words = self._by_row("RHS")
        m, on_objective = len(self.kinds), np.flatnonzero(rows == self.objective)
        offset = self.file.numbers(
            lines[on_objective].tolist(), [words[at] for at in on_objective], exact=self.exact
        )
        limit = rational(np.zeros(m)) if self.exact else np.zeros(m)
        limit[rows[rows < m]] = values[rows < m]
        lower = np.where(self.kinds == "L", -np.inf, limit)
        upper = np.where(self.kinds == "G", np.inf, limit)
        for row in np.flatnonzero((lower == np.inf) | (upper == -np.inf))[:1]:
            raise self.file.error(lines[rows == row][0], "no number is within this infinite limit")
        for line, row, width, _ in zip(*self._by_row("RANGES"), strict=True):
            if row >= m:
                continue
            if abs(limit[row]) == np.inf:
                raise self.file.error(line, "a row with an infinite limit cannot have a range")
            is_above = self.kinds[row] == "G" or (self.kinds[row] == "E" and width > 0)
            step = abs(width) if is_above else -abs(width)
            (upper if is_above else lower)[row] = step if abs(step) == np.inf else limit[row] + step
        return lower, upper, -sum_by(0 * on_objective, offset, 1)

    def _bound_entries(self) -> tuple[_Entries, list[str]]:
        """The lines of BOUNDS, with the columns under `rows`, and the type of each."""
        found, kinds = _Entries(), []
        for line, fields in self._records("BOUNDS"):
            kind, *rest = fields
            kind = kind.upper()
            if kind in ("SC", "SI"):
                message = "semi-continuous variables are not supported. Use a binary variable"
                raise self.file.error(line, message, UnsupportedError)
            if kind in _BOUNDS and _GIVEN not in _BOUNDS[kind]:
                # These types need no number, and the set may be left out too.
                has_value = len(rest) > 2 or [n in self.columns for n in rest] == [True, False]
                rest += [] if has_value else ["0"]
            if kind not in _BOUNDS or len(rest) not in (2, 3):
                raise self._unexpected(line, fields, "a type of bound, a set, a column, a number")
            kinds.append(kind)
            found.lines.append(line)
            found.owners.append(rest[0] if len(rest) == 3 else "")
            found.rows.append(rest[-2])
            found.words.append(rest[-1])
        return found, kinds

    def _bounds(self) -> Array:
        found, kinds = self._bound_entries()
        # OR-Tools and Pyomo list a column with no linear term here alone. So does a misspelling.
        if added := [name for name in dict.fromkeys(found.rows) if name not in self.columns]:
            others = f" and {len(added) - 1} more" * (len(added) > 1)
            self.notes.append(f"In BOUNDS but not in COLUMNS: {quoted(added[0])}{others}.")
            self.columns |= {name: at for at, name in enumerate(added, len(self.columns))}
        if not self.columns:
            line = self.sections.get("COLUMNS", Section(line=1)).line
            raise self.file.error(line, "there is no COLUMNS section with a variable in it")
        values = self.file.numbers(found.lines, found.words, exact=self.exact, infinity=INFINITY)
        lower: dict[str, Any] = {}
        upper: dict[str, Any] = {}
        for at in np.flatnonzero(self._first_set("BOUNDS", found.owners)).tolist():
            line, name = found.lines[at], found.rows[at]
            if kinds[at] in _INTEGER_BOUNDS:
                self.integers.add(name)
            for side, rule, impossible in zip(
                (lower, upper), _BOUNDS[kinds[at]], (np.inf, -np.inf), strict=True
            ):
                if rule is None:
                    continue
                bound = values[at] if rule is _GIVEN else float(rule)
                bound = rational(bound).item() if self.exact else bound
                if bound == impossible:
                    raise self.file.error(line, "no number is within this infinite bound")
                if side.setdefault(name, bound) != bound:
                    first = found.lines[found.rows.index(name)]
                    raise self.file.error(
                        line,
                        f"a bound of {quoted(name)} is given twice, from line {first} on. Gurobi "
                        "and HiGHS keep the first, and CPLEX refuses the file. Keep one",
                    )
        if binary := dict.fromkeys(self.integers - lower.keys() - upper.keys(), 1.0):
            self.notes.append("An integer column with no bound given is binary.")
        if opened := {name: -np.inf for name in upper if upper[name] < 0 and name not in lower}:
            self.notes.append("A column whose only bound is a negative UP has no lower bound.")
        limits = np.repeat([[0.0], [np.inf]], len(self.columns), axis=1)
        limits = limits.astype(object) if self.exact else limits
        for limit, side in zip(limits, (lower | opened, upper | binary), strict=True):
            limit[[self.columns[name] for name in side]] = list(side.values())
        return rational(limits) if self.exact else limits

    def _products(self) -> tuple[Array, ...]:
        """The row, the two columns and the coefficient of each product."""
        none = np.zeros(0, dtype=np.intp)
        parts = {-1: (none, none, none, self.file.numbers([], [], exact=self.exact))}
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
        found, n = self._pairs(key, "two columns and a number"), len(self.columns)
        i = self._positions(found.lines, found.owners, "COLUMNS")
        j = self._positions(found.lines, found.rows, "COLUMNS")
        values = self.file.numbers(found.lines, found.words, exact=self.exact)
        if kind in ("QUADOBJ", "QSECTION"):  # one triangle
            self.file.refuse_repeats(found.lines, np.minimum(i, j) * n + np.maximum(i, j))
            return i, j, np.where(i == j, values / 2, values)
        if kind == "QMATRIX":  # in QCMATRIX, SCIP repeats entries, which add up
            self.file.refuse_repeats(found.lines, i * n + j)
        entries = list(zip(i.tolist(), j.tolist(), values.tolist(), strict=True))
        uses = Counter(entries)
        for line, (row, col, value) in zip(found.lines, entries, strict=True):
            if value and uses[row, col, value] != uses[col, row, value]:
                raise self.file.error(line, f"{kind} must list both triangles, alike")
        return i, j, values if kind == "QCMATRIX" else values / 2
