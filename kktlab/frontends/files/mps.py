"""MPS and QPS, fixed or free: `c0 + c'x + x'Qx/2`, with limits on rows and on columns."""

from __future__ import annotations

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from functools import partial
from typing import Any

import numpy as np
from scipy import sparse

from kktlab.errors import InputError, UnsupportedError
from kktlab.frontends.files.maps import both_triangles, from_entries
from kktlab.frontends.files.mps_sections import DATA, Section, sections_of
from kktlab.frontends.files.text import File, quoted
from kktlab.functions import Quadratic, is_semidefinite
from kktlab.model import Affine, Builder, Form, Statement
from kktlab.model.numbers import Array, rational, sum_by

INFINITY = 1e20  # a limit of this size or more is none, as CPLEX and HiGHS read it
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
}
_INTEGER_BOUNDS = ("BV", "LI", "UI", "SC", "SI")


@dataclass(frozen=True)
class _Entries:
    """Numbers by row and column, as the file words them."""

    lines: list[int] = field(default_factory=list)
    owners: list[str] = field(default_factory=list)  # columns, or the names of sets
    rows: list[str] = field(default_factory=list)
    words: list[str] = field(default_factory=list)


def statement(file: File) -> Statement:
    return Statement(partial(_build, file), file.title)


def _build(file: File, builder: Builder) -> Form:
    sections = sections_of(file)
    try:
        model = _Model(file, sections, exact=builder.exact, fixed=False)
    except InputError:
        # Only names with spaces in them need the columns of the fixed format.
        if not all(sections[name].is_fixed() for name in DATA if name in sections):
            raise
        model = _Model(file, sections, exact=builder.exact, fixed=True)
    return model.build(builder)


class _Model:
    """Reads the sections in turn. Constraints are numbered first, and the N rows after them."""

    def __init__(
        self, file: File, sections: Mapping[str, Section], *, exact: bool, fixed: bool
    ) -> None:
        self.file, self.sections, self.exact, self.fixed = file, sections, exact, fixed
        self.notes: list[str] = []
        self.maximize = self._sense()
        self.rows, self.kinds = self._rows()
        self.objective = self._objective_row()
        self.columns, self.entries = self._columns()
        self.lower, self.upper, self.constant = self._limits()
        self.bounds = self._bounds()
        self.curvature = self._curvature()

    def build(self, builder: Builder) -> Form:
        names, m, n = list(self.columns), len(self.kinds), len(self.columns)
        builder.notes += self.notes
        x = builder.variable("x", (n,), labels=names)
        rows, cols, values = self.entries
        if m:
            kept = (rows < m) & (values != 0)
            if self.exact:
                activity = from_entries(m, rows[kept], cols[kept], values[kept])
            else:
                places = rows[kept], cols[kept]
                activity = x.premultiply(sparse.csr_array((values[kept], places), shape=(m, n)))
            labels = list(self.rows)[:m]
            builder.between("rows", activity, self.lower, self.upper, shape=(m,), labels=labels)
        labels = [f"bounds of {name}" for name in names]
        builder.between("bounds", x, *self.bounds, shape=(n,), labels=labels, source="attribute")
        costs = rows == self.objective
        objective = from_entries(1, 0 * rows[costs], cols[costs], values[costs]) + self.constant
        if self.curvature is not None:
            objective += self._quadratic_term(builder, x, *self.curvature)
        return builder.finish(objective, maximize=self.maximize)

    def _quadratic_term(self, builder: Builder, x: Affine, places: Array, values: Array) -> Affine:
        values = -values if self.maximize else values
        i, j = np.divmod(places, x.size)
        Q = sparse.csr_array((values.astype(float), (i, j)), shape=(x.size, x.size))
        function = Quadratic(Q, is_semidefinite(Q), (i, j, values) if self.exact else None)
        term = builder.apply(function, x, name="x'Qx/2")
        return -term if self.maximize else term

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

    def _sense(self) -> bool:
        line, word = self._setting("OBJSENSE") if "OBJSENSE" in self.sections else (0, "MIN")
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
        if not found.lines:
            line = self.sections.get("COLUMNS", Section(1)).line
            raise self.file.error(line, "there is no COLUMNS section with a variable in it")
        columns = {name: index for index, name in enumerate(dict.fromkeys(found.owners))}
        cols = np.fromiter(map(columns.__getitem__, found.owners), np.intp, len(found.owners))
        rows = self._positions(found.lines, found.rows, "ROWS")
        self.file.refuse_repeats(found.lines, cols * len(self.rows) + rows)
        return columns, (rows, cols, self.file.numbers(found.lines, found.words, exact=self.exact))

    def _without_markers(self, found: _Entries) -> _Entries:
        kept, is_marked = [], False
        for at, row in enumerate(found.rows):
            if row == "'MARKER'":
                is_marked = found.words[at] != "'INTEND'"
            elif is_marked:
                raise self.file.integer_variable(found.lines[at], found.owners[at])
            else:
                kept.append(at)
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

    def _bounds(self) -> tuple[Array, Array]:
        found, kinds = _Entries(), []
        for line, fields in self._records("BOUNDS"):
            kind, *rest = fields
            kind = kind.upper()
            if kind in _INTEGER_BOUNDS and rest:
                named = [name for name in rest[1::-1] if name in self.columns]
                raise self.file.integer_variable(line, (named or rest)[0])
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
        cols = self._positions(found.lines, found.rows, "COLUMNS")
        values = self.file.numbers(found.lines, found.words, exact=self.exact, infinity=INFINITY)
        sides: tuple[dict[int, Any], ...] = ({}, {})
        for at in np.flatnonzero(self._first_set("BOUNDS", found.owners)).tolist():
            for side, rule, impossible in zip(
                sides, _BOUNDS[kinds[at]], (np.inf, -np.inf), strict=True
            ):
                if rule is None:
                    continue
                bound = values[at] if rule is _GIVEN else float(rule)
                if bound == impossible:
                    raise self.file.error(
                        found.lines[at], "no number is within this infinite bound"
                    )
                if side.setdefault(cols[at], bound) != bound:
                    self.notes.append("Where the file gives a bound twice, the later one is used.")
                    side[cols[at]] = bound
        opened = {col: -np.inf for col, top in sides[1].items() if top < 0 and col not in sides[0]}
        if opened:
            self.notes.append("A column whose only bound is a negative UP has no lower bound.")
        limits = np.repeat([[0.0], [np.inf]], len(self.columns), axis=1)
        limits = rational(limits) if self.exact else limits
        for limit, side in zip(limits, (sides[0] | opened, sides[1]), strict=True):
            limit[list(side)] = list(side.values())
        return limits[0], limits[1]

    def _curvature(self) -> tuple[Array, Array] | None:
        """The entries of Q, by their places in the whole matrix."""
        given = [name for name in self.sections if name.startswith("Q")]
        if not given:
            return None
        section = self.sections[given[-1]]
        if section.argument and self.rows.get(section.argument) != self.objective:
            message = f"{quoted(section.argument)} is not the objective, and quadratic constraints"
            raise self.file.error(section.line, f"{message} are not supported", UnsupportedError)
        if len(given) > 1:
            raise self.file.error(section.line, f"{given[0]} has given the quadratic term already")
        found, n = self._pairs(given[0], "two columns and a number"), len(self.columns)
        i = self._positions(found.lines, found.owners, "COLUMNS")
        j = self._positions(found.lines, found.rows, "COLUMNS")
        values = self.file.numbers(found.lines, found.words, exact=self.exact)
        if given[0] == "QMATRIX":
            places = i * n + j
            self.file.refuse_repeats(found.lines, places)
            by_place = dict(zip(places.tolist(), values, strict=True))
            for line, mirror, value in zip(found.lines, (j * n + i).tolist(), values, strict=True):
                if by_place.get(mirror, 0) != value:
                    raise self.file.error(line, "QMATRIX must list both triangles, alike")
        else:
            self.file.refuse_repeats(found.lines, np.minimum(i, j) * n + np.maximum(i, j))
            places, entry = both_triangles(i, j, n)
            values = values[entry]
        kept = values != 0
        return (places[kept], values[kept]) if kept.any() else None
