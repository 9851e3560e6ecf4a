"""The Conic Benchmark Format: `x` and `A x + b` in products of cones, and semidefinite parts."""

from __future__ import annotations

import re
from itertools import accumulate, islice, pairwise
from typing import Any, NamedTuple

import numpy as np

from kktlab.errors import UnsupportedError
from kktlab.frontends.files.text import File, quoted, records_of
from kktlab.frontends.matrices import CONSTANT, both_triangles, from_entries
from kktlab.model import Affine, Builder, Form, Layout, add_cone
from kktlab.model.affine.pieces import NO_INDEX
from kktlab.model.form import Source
from kktlab.model.numbers import Array, join, rational

_LATEST_VERSION = 4
_LINEAR = {"F": (-np.inf, np.inf), "L+": (0.0, np.inf), "L-": (-np.inf, 0.0), "L=": (0.0, 0.0)}
_POWER = re.compile(r"@([0-9]{1,9}):(POW\*?)")
# The keyword that declares what each index of an entry counts. "i" and "j" are inside a matrix.
_COORDINATES = {
    "OBJFCOORD": ("PSDVAR", "i", "j"),
    "OBJACOORD": ("VAR",),
    "FCOORD": ("CON", "PSDVAR", "i", "j"),
    "ACOORD": ("CON", "VAR"),
    "BCOORD": ("CON",),
    "HCOORD": ("PSDCON", "VAR", "i", "j"),
    "DCOORD": ("PSDCON", "i", "j"),
}


class _Cone(NamedTuple):
    kind: str
    size: int
    weights: tuple[Any, ...] = ()  # they sum to one, and are rationals in exact arithmetic


def build(file: File, maximize: bool | None, builder: Builder) -> Form:
    model = _Model(file)
    n, m = model.count("VAR"), model.count("CON")
    if n:
        integer = np.isin(np.arange(n), model.integers) if len(model.integers) else None
        x = builder.variable("x", (n,), integer=integer)
        _add_cones(builder, "bounds", x, model.cones["VAR"], "attribute")
    for index, order in enumerate(model.orders["PSDVAR"]):
        i, j = np.indices((order, order)).reshape(2, -1)
        links = _in_triangle(i, j), np.arange(order * order), np.ones(order * order)
        layout = Layout(((order, order),), order * (order + 1) // 2, links)
        matrix = builder.variable(f"X{index}", layout)
        add_cone(builder, f"PSDVAR {index}", "psd", matrix, source="attribute")
    if m:
        _add_cones(builder, "rows", model.affine("CON", m), model.cones["CON"], "user")
    starts = model.starts("PSDCON")
    matrices = model.affine("PSDCON", starts[-1])
    for index, ends in enumerate(pairwise(starts)):
        add_cone(builder, f"PSDCON {index}", "psd", matrices.take(np.arange(*ends)))
    maximize = file.sense(model.maximize, maximize, builder.notes)
    return builder.finish(model.affine("OBJ", 1) + model.constant, maximize=maximize)


def _in_triangle(i: Array, j: Array) -> Array:
    row = np.maximum(i, j)
    return np.asarray(row * (row + 1) // 2 + np.minimum(i, j))


def _add_cones(
    builder: Builder, name: str, entries: Affine, cones: list[_Cone], source: Source
) -> None:
    """The linear cones become one constraint, and so do the cones of each other kind and size."""
    sizes = [cone.size for cone in cones]
    limits = np.repeat([_LINEAR.get(cone.kind, _LINEAR["F"]) for cone in cones], sizes, axis=0)
    if np.isfinite(limits).any():
        builder.between(name, entries, *limits.T, shape=(entries.size,), source=source)
    groups: dict[_Cone, list[int]] = {}
    for cone, end in zip(cones, accumulate(sizes), strict=True):
        if cone.kind not in _LINEAR:
            groups.setdefault(cone, []).append(end - cone.size)
    for cone, starts in groups.items():
        index, count = np.add.outer(starts, np.arange(cone.size)), len(starts)
        power = np.tile(cone.weights, (count, 1)).astype(float) if cone.weights else None
        if cone.kind == "EXP*":
            # x0 >= -x2 exp(x1 / x2 - 1) is the exponential cone at (x2 - x1, -x2, x0).
            x0, x1, x2 = map(entries.take, index.T)
            arguments = Affine.side_by_side([x2 - x1, -x2, x0], count)
        else:
            arguments = entries.take((index[:, ::-1] if cone.kind == "EXP" else index).ravel())
        if cone.kind == "POW*":
            weights = np.tile([*cone.weights, 1.0], count)
            arguments *= 1 / (rational(weights) if builder.exact else weights)
        kind = {"Q": "soc", "QR": "rotated", "EXP": "exp", "POW": "power"}[cone.kind.rstrip("*")]
        label = f"{name} in {cone.kind} {cone.size}"
        add_cone(builder, label, kind, arguments, count, power=power, source=source)


class _Model:
    def __init__(self, file: File) -> None:
        records = records_of(file.text(), ("#",))
        self.file, self.records, self.last = file, iter(records), records[-1][0] if records else 1
        self.maximize = False
        self.integers = NO_INDEX
        self.constant: Any = 0.0
        self.cones: dict[str, list[_Cone]] = {"VAR": [], "CON": []}
        self.orders: dict[str, list[int]] = {"PSDVAR": [], "PSDCON": []}
        self.weights: dict[str, list[Array]] = {"POW": [], "POW*": []}
        self.entries: dict[str, list[tuple[Array, ...]]] = {"OBJ": [], "CON": [], "PSDCON": []}
        seen: set[str] = set()
        for line, text in self.records:
            keyword = text.upper()
            if not seen and keyword != "VER":
                raise file.unexpected(line, "VER", text)
            if keyword in seen:
                raise file.error(line, f"{keyword} is given twice")
            if keyword in self.cones | self.orders and not seen.isdisjoint(_COORDINATES):
                raise file.error(line, f"{keyword} must come before the coordinates")
            seen.add(keyword)
            self._read(line, keyword)
        if "OBJSENSE" not in seen or not (self.count("VAR") or self.count("PSDVAR")):
            raise file.error(self.last, "the file ends without OBJSENSE or without a variable")
        file.check_size(0, int(self.starts("PSDVAR")[-1]), "variables")

    def count(self, keyword: str) -> int:
        if keyword in self.orders:
            return len(self.orders[keyword])
        return sum(cone.size for cone in self.cones[keyword])

    def starts(self, keyword: str) -> Array:
        """Where each matrix begins: a variable's triangle in z, or a constraint's square."""
        orders = np.array(self.orders[keyword], dtype=np.intp)
        if keyword == "PSDVAR":
            return np.cumsum([self.count("VAR"), *(orders * (orders + 1) // 2)])
        return np.cumsum([0, *(orders * orders)])

    def affine(self, target: str, size: int) -> Affine:
        parts = zip(
            (NO_INDEX, NO_INDEX, self.file.filled(0, 0.0)), *self.entries[target], strict=True
        )
        return from_entries(size, *(join(list(part)) for part in parts))

    def _read(self, line: int, keyword: str) -> None:
        if keyword == "VER":
            if self._sizes("the version")[0] > _LATEST_VERSION:
                raise self.file.error(line, "this version of CBF is too new", UnsupportedError)
        elif keyword == "OBJSENSE":
            ((line, sense),) = self._take(1)
            if sense.upper() not in ("MIN", "MAX"):
                raise self.file.unexpected(line, "MIN or MAX", sense)
            self.maximize = sense.upper() == "MAX"
        elif keyword in ("POWCONES", "POW*CONES"):
            self._read_weights(line, keyword)
        elif keyword in self.cones:
            total, count = self._sizes("the number of entries", "the number of cones")
            lines, kinds, sizes = self.file.columns(self._take(count), ("a cone", "its size"))
            self.cones[keyword] = list(map(self._cone, lines, kinds, sizes))
            if self.count(keyword) != total:
                raise self.file.error(line, f"the sizes of the cones do not add up to {total}")
        elif keyword in self.orders:
            records = self._take(*self._sizes("the number of matrices"))
            orders = [self.file.whole_number(*record, "a matrix's order", 1) for record in records]
            self.file.check_size(line, sum(order * order for order in orders), "matrix entries")
            self.orders[keyword] = orders
        elif keyword == "INT":
            records = self._take(*self._sizes("the number of integer variables"))
            lines, words = self.file.columns(records, ("a variable's index",))
            self.integers = self.file.indices(lines, words, "VAR index", 0, self.count("VAR"))
        elif keyword == "OBJBCOORD":
            self.constant = self._numbers(1)
        elif keyword in _COORDINATES:
            self._read_coordinates(keyword)
        elif keyword == "CHANGE":
            raise self.file.error(line, "CHANGE is not supported. Split the file", UnsupportedError)
        else:
            raise self.file.unexpected(line, "a keyword of CBF", keyword)

    def _take(self, count: int) -> list[tuple[int, str]]:
        records = list(islice(self.records, count))
        if len(records) < count:
            raise self.file.error(self.last, "the file ends inside a section: it is cut short")
        return records

    def _sizes(self, *fields: str) -> list[int]:
        (line,), *words = self.file.columns(self._take(1), fields)
        sizes = [self.file.whole_number(line, w[0], f) for w, f in zip(words, fields, strict=True)]
        self.file.check_size(line, max(sizes), "entries")
        return sizes

    def _numbers(self, count: int) -> Array:
        lines, words = self.file.columns(self._take(count), ("a number",))
        return self.file.numbers(lines, words)

    def _read_weights(self, line: int, keyword: str) -> None:
        count, total = self._sizes("the number of cones", "the number of weights")
        listed = [self._numbers(*self._sizes("the number of weights")) for _ in range(count)]
        if sum(map(len, listed)) != total or not all((each > 0).all() for each in listed):
            raise self.file.error(line, f"{keyword} must list {total} positive weights")
        self.weights[keyword.removesuffix("CONES")] = listed

    def _cone(self, line: int, kind: str, word: str) -> _Cone:
        kind, size = kind.upper(), self.file.whole_number(line, word, "the size of a cone", 1)
        if kind in _LINEAR:
            return _Cone(kind, size)
        if (kind, size) in (("Q", 1), ("QR", 2)):
            return _Cone("L+", size)
        if kind in ("Q", "QR", "EXP", "EXP*"):
            if size == 1 or (kind.startswith("EXP") and size != 3):
                raise self.file.error(line, f"the cone {kind} cannot have size {size}")
            return _Cone(kind, size)
        power = _POWER.fullmatch(kind)
        if power is None:
            message = f"the cone {quoted(kind)} is not supported"
            raise self.file.error(line, message, UnsupportedError)
        if int(power[1]) >= len(self.weights[power[2]]):
            raise self.file.error(line, f"{power[2]}CONES has not given the weights of {kind}")
        given = self.weights[power[2]][int(power[1])]
        if len(given) < 2 or size != len(given) + 1:
            message = "a power cone needs two or more weights, and one entry more than weights"
            raise self.file.error(line, message, UnsupportedError)
        weights = given / given.max() / (given / given.max()).sum()
        if not weights.astype(float).all():
            raise self.file.error(line, f"a weight of {kind} is too small for a double")
        return _Cone(power[2], size, tuple(weights.tolist()))

    def _read_coordinates(self, keyword: str) -> None:
        fields = _COORDINATES[keyword]
        records = self._take(*self._sizes("the number of entries"))
        lines, *words = self.file.columns(records, (*fields, "a number"))
        values = self.file.numbers(lines, words.pop())
        at: dict[str, Array] = {}
        order = NO_INDEX
        for name, column in zip(fields, words, strict=True):
            count = order if name in ("i", "j") else self.count(name)
            at[name] = self.file.indices(lines, column, f"{name} index", 0, count)
            if name in self.orders:
                order = np.array(self.orders[name], dtype=np.intp)[at[name]]
        if "i" in at:
            at["i"], at["j"] = np.maximum(at["i"], at["j"]), np.minimum(at["i"], at["j"])
        self.file.refuse_repeats(lines, *at.values())
        rows = at.get("CON", np.zeros(len(lines), dtype=np.intp))
        cols = at.get("VAR", np.full(len(lines), CONSTANT))
        if "PSDVAR" in at:
            cols = self.starts("PSDVAR")[at["PSDVAR"]] + _in_triangle(at["i"], at["j"])
            values = np.where(at["i"] == at["j"], values, values + values)
        if "PSDCON" in at:
            places, entry = both_triangles(at["i"], at["j"], order)
            rows = self.starts("PSDCON")[at["PSDCON"][entry]] + places
            cols, values = cols[entry], values[entry]
        self.entries["OBJ" if keyword.startswith("OBJ") else fields[0]].append((rows, cols, values))
