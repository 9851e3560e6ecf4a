"""A file's text, its numbers, and errors that name a line. All size limits on files are here."""

from __future__ import annotations

import gzip
import io
import itertools
import math
import os
import re
import zlib
from collections.abc import Sequence
from contextlib import suppress
from dataclasses import dataclass
from decimal import Decimal
from pathlib import PurePath
from typing import Any, TypeAlias

import numpy as np

from kktlab.errors import InputError, KKTError, UnsupportedError
from kktlab.model.numbers import Array, rational

MAX_BYTES = 1 << 29  # of text: some 15 million coefficients, which take several GB to check
MAX_LINES = 30_000_000  # more than real lines fill in MAX_BYTES; blank ones also take time
MAX_ENTRIES = 50_000_000  # declared variables, rows or matrix entries; a block of order 7,000 fits
MAX_DIGITS = 1100  # characters in a number; any double written out in full is shorter
_NOT_TEXT = (
    "this is not UTF-8 text; it may be UTF-16, a Windows code page, a workbook or an archive. "
    "Save the file as UTF-8, which spreadsheets call CSV UTF-8"
)
_DECLARED_ENCODING = re.compile(rb"[*\\] ?ENCODING=(ISO-8859-1|windows-1252)\s", re.I)  # by CPLEX
_GZIP_MAGIC = b"\x1f\x8b"
_NUMBER = re.compile(r"[+-]?(([0-9]+(\.[0-9]*)?|\.[0-9]+)([ed][+-]?[0-9]+)?|inf(inity)?)", re.I)
_WHOLE = re.compile(r"[+-]?[0-9]{1,18}")
_FORTRAN_EXPONENT = str.maketrans("dD", "ee")
Lines: TypeAlias = Sequence[int] | Array  # the number of the line that each word is on
Words: TypeAlias = Sequence[str] | Array


@dataclass(frozen=True, eq=False)
class File:
    """A file as it was when read. Keeping the bytes lets a proof take decimals as written."""

    name: str
    content: bytes
    exact: bool = False  # whether its numbers are read as rationals

    @staticmethod
    def load(path: Any) -> File:
        if not isinstance(path, (str, os.PathLike)):
            raise InputError(f"Expected the path of a file, but got {type(path).__name__}.")
        try:
            with open(path, "rb") as stream:
                return File(os.fspath(path), _limited(stream, os.fspath(path)))
        except (OSError, ValueError) as error:
            raise InputError(f"Cannot read {path}: {getattr(error, 'strerror', error)}.") from None

    @property
    def suffix(self) -> str:
        return PurePath(self.name.lower().removesuffix(".gz")).suffix

    @property
    def title(self) -> str:
        return PurePath(self.name).name

    def text(self) -> str:
        """The text, with every line end as a newline."""
        content = self.content
        if content.startswith(_GZIP_MAGIC):
            try:
                content = _limited(gzip.GzipFile(fileobj=io.BytesIO(content)), self.name)
            except (OSError, EOFError, zlib.error) as error:
                raise InputError(f"{self.name} is a damaged gzip file: {error}.") from None
        declared = _DECLARED_ENCODING.match(content)
        encoding = declared[1].decode() if declared else "utf-8-sig"
        try:
            text = io.TextIOWrapper(io.BytesIO(content), encoding).read()
        except UnicodeDecodeError as error:
            raise self.error(error.object.count(b"\n", 0, error.start) + 1, _NOT_TEXT) from None
        if "\0" in text:
            raise self.error(text.count("\n", 0, text.index("\0")) + 1, _NOT_TEXT)
        if text.count("\n") > MAX_LINES:
            raise UnsupportedError(f"{self.name} has more than the limit of {MAX_LINES:,} lines.")
        if not text or text.isspace():
            raise InputError(f"{self.name} is empty.")
        return text

    def error(self, line: int, message: str, kind: type[KKTError] = InputError) -> KKTError:
        """`line` is 0 where no one line is at fault."""
        return kind(f"{self.name}{f', line {line}' if line else ''}: {message}.")

    def unexpected(self, line: int, wanted: str, found: str, remedy: str = "") -> KKTError:
        return self.error(line, f"expected {wanted}, but found {quoted(found)}{remedy}")

    def refuse(self, lines: Lines, is_wrong: Array, message: str) -> None:
        for at in np.flatnonzero(is_wrong)[:1]:
            raise self.error(lines[at], message)

    def sense(self, stated: bool | None, asked: bool | None, notes: list[str]) -> bool:
        """Whether to maximise. What the caller asks for comes before what the file states."""
        if None not in (stated, asked) and stated != asked:
            said, done = ("maximise", "minimised") if stated else ("minimise", "maximised")
            notes.append(f"{self.title} says to {said}, but its objective is {done}, as asked.")
        return bool(stated if asked is None else asked)

    def check_size(self, line: int, size: int, what: str) -> int:
        if size > MAX_ENTRIES:
            message = f"{size:,} {what} are more than the limit of {MAX_ENTRIES:,}"
            raise self.error(line, message, UnsupportedError)
        return size

    def whole_number(self, line: int, word: str, what: str, least: int = 0) -> int:
        if not _WHOLE.fullmatch(word) or int(word) < least:
            raise self.unexpected(line, what, word, _cause(word))
        return int(word)

    def indices(self, lines: Lines, words: Words, what: str, first: int, count: Any) -> Array:
        """Positions from 0, of indices that start at `first`. `count` may differ by entry."""
        known = {word: int(word) for word in set(words) if _WHOLE.fullmatch(word)}
        found = np.fromiter((known.get(word, -1) for word in words), np.intp, len(words)) - first
        for at in np.flatnonzero((found < 0) | (found >= count))[:1]:
            last = first + np.broadcast_to(count, found.shape)[at] - 1
            allowed = f"must be from {first} to {last}" if last >= first else "is not declared"
            raise self.error(lines[at], f"the {what} {quoted(words[at])} {allowed}")
        return found

    def numbers(self, lines: Lines, words: Words, infinity: float | None = None) -> Array:
        """Floats, or rationals as written. Sizes from `infinity` up, if given, are infinite."""
        words = words.tolist() if isinstance(words, np.ndarray) else words
        values = self._floats(lines, words)
        if infinity is not None:
            values = np.where(np.abs(values) >= infinity, np.copysign(np.inf, values), values)
        for at in np.flatnonzero(np.isnan(values) if infinity else ~np.isfinite(values))[:1]:
            raise self.error(lines[at], f"{quoted(words[at])} is not a finite number")
        for word in set(itertools.compress(words, (values == 0).tolist())):
            if re.match(r"[^eEdD]*[1-9]", word):
                raise self.error(lines[words.index(word)], f"{word} is too small for a double")
        if not self.exact:
            return values
        distinct = dict(zip(words, values.tolist(), strict=True))
        written = [
            Decimal(word.translate(_FORTRAN_EXPONENT)) if 0 < abs(value) < math.inf else value
            for word, value in distinct.items()
        ]
        by_word = dict(zip(distinct, rational(np.array(written, dtype=object)), strict=True))
        return np.fromiter(map(by_word.__getitem__, words), object, len(words))

    def filled(self, size: int, value: float) -> Array:
        return rational(np.full(size, value)) if self.exact else np.full(size, value)

    def _floats(self, lines: Lines, words: Sequence[str]) -> Array:
        joined = "".join(words)
        # `float` is quick, but takes forms that no file format has, such as 1_000.
        if joined.isascii() and "_" not in joined and max(map(len, words), default=0) <= MAX_DIGITS:
            with suppress(ValueError):
                return np.fromiter(map(float, words), float, len(words))
        for line, word in zip(lines, words, strict=True):
            if not is_number(word):
                raise self.unexpected(line, "a number", word, _cause(word))
        return np.array([float(word.translate(_FORTRAN_EXPONENT)) for word in words])

    def columns(self, records: Sequence[tuple[int, str]], fields: Sequence[str]) -> list[list[Any]]:
        """The line numbers, and then each field, of lines that must all have these fields."""
        words: list[str] = []
        for line, text in records:
            found = text.split()
            if len(found) != len(fields):
                raise self.unexpected(line, ", ".join(fields), text)
            words += found
        by_field = [words[at :: len(fields)] for at in range(len(fields))]
        return [[line for line, _ in records], *by_field]

    def refuse_repeats(self, lines: Lines, *keys: Array) -> None:
        """Some programs add up repeated entries and some keep one, so the meaning is unknown."""
        order = np.lexsort(keys)
        repeats = np.logical_and.reduce([np.diff(key[order]) == 0 for key in keys])
        for at in np.flatnonzero(repeats)[:1]:
            first, second = lines[order[at]], lines[order[at + 1]]
            raise self.error(second, f"this entry was already given on line {first}. Keep one")


def records_of(text: str, comments: tuple[str, ...] = ()) -> list[tuple[int, str]]:
    """The lines that are neither blank nor comments, stripped, with their numbers."""
    stripped = enumerate(map(str.strip, text.split("\n")), start=1)
    return [(line, content) for line, content in stripped if content and content[0] not in comments]


def is_number(word: str) -> bool:
    return len(word) <= MAX_DIGITS and bool(_NUMBER.fullmatch(word))


def quoted(text: str) -> str:
    """A user's text, short and with its control characters escaped."""
    text = text.strip()
    return repr(text if len(text) <= 60 else text[:57] + "...")


def _cause(word: str) -> str:
    """Why a word that may look like a number is none."""
    if len(word) > MAX_DIGITS:
        return f". The limit for a number is {MAX_DIGITS:,} characters"
    if "," in word:
        return ". Write numbers with a decimal point and no commas"
    return "" if word.isascii() else ". Write numbers with plain digits and signs, in ASCII"


def _limited(stream: io.BufferedIOBase, name: str) -> bytes:
    chunks, size = [], 0
    while chunk := stream.read(1 << 22):
        chunks.append(chunk)
        size += len(chunk)
        if size > MAX_BYTES:
            raise UnsupportedError(f"{name} holds more than the limit of {MAX_BYTES >> 20} MiB.")
    return b"".join(chunks)
