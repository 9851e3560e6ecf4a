"""The layout of an LP file: its sections, and the tokens of each.

Each token has a kind of one character, so a section's syntax is a regular expression over a string:

    n  a name      1  a number      i  infinity      +  a sign      <  a relation
    L  a label, with its colon      f  "free"        and [ ] * ^ / : stand for themselves
"""

from __future__ import annotations

import re
from collections import defaultdict
from dataclasses import dataclass, replace
from itertools import count, repeat
from typing import NamedTuple

import numpy as np

from kktlab.errors import KKTError, UnsupportedError
from kktlab.frontends.files.text import File, quoted
from kktlab.model.numbers import Array

_KEYWORDS = {
    "rows": r"subject[ \t]+to:?|such[ \t]+that|s\.t\.|st\.?",
    "other": r"semi(?:s|-continuous)?|sos[12]?|lazy[ \t]+constraints|user[ \t]+cuts|pwl(?:obj)?"
    r"|general[ \t]+constr\w*|gencons|scenario",
    "bounds": "bounds?",
    "binaries": "binary|binaries|bin",
    "generals": "generals?|gen|integers?",
    "end": "end",
}
_SENSE = re.compile(r"\s*?([^\S\n]*+)(min|max)(?:imi[sz]e|imum)?(?=\s)", re.I)
# What follows a word shows it to be a variable's name, or a row's, and no keyword.
_HEADER = "(?:{})(?=\\s)(?![ \\t]*+(?:[:<>=*^]|free\\s))".format(
    "|".join(f"(?P<{name}>{words})" for name, words in _KEYWORDS.items())
)
_NUMBER = r"(?:[0-9]++\.?+[0-9]*+|\.[0-9]++)(?:[eE][+-]?[0-9]++)?+(?:,[0-9]++)?+"
_RELATION = r"<=?|>=?|=[<>=]?"
_DASHES = "\N{MINUS SIGN}\N{EN DASH}"  # a word processor's minus must not pass as part of a name
_LETTER = rf"[^\s+\-*^<>=:\[\](){_DASHES}]"
# Anything may stand within brackets, as in flow[a-b,1].
_NAME = rf"(?![/.])(?:{_LETTER}|[()])(?:{_LETTER}++|\[[^\s\[\]]*+\]|\([^\s()]*+\)|[()])*+"
_TOKEN = re.compile(rf"\n|{_NUMBER}|{_NAME}|{_RELATION}|->|\S")
# Gurobi puts spaces between tokens, and so lets a name be a-b or 2x.
_BY_GUROBI = re.compile(r"^[ \t]*\\ LP format - for model browsing", re.M)
_GUROBI_TOKEN = re.compile(rf"\n|->|[-+^:]|{_NUMBER}(?!\S)|[{_DASHES}]|\S+(?=:\s)|\S+")
_KINDS = {mark: mark for mark in "\n[]*^/:"} | {"+": "+", "-": "+", "->": ">"}
_KINDS |= dict.fromkeys(("<", "<=", "=<", ">", ">=", "=>", "=", "=="), "<")
_KINDS |= dict.fromkeys(("inf", "infinity"), "i") | dict.fromkeys("." + _DASHES, "?")


class Section(NamedTuple):
    line: int = 0  # of the header
    body: str = ""  # from the end of the header


class Layout(NamedTuple):
    maximize: bool
    sections: dict[str, Section]
    token: re.Pattern[str]


def layout_of(file: File) -> Layout:
    whole = file.text()
    text = re.sub(r"\\.*", "", whole) + "\n"
    if (sense := _SENSE.match(text)) is None:
        line = text.count("\n", 0, len(text) - len(text.lstrip())) + 1
        remedy = ". This is read as CPLEX's LP format, in which a comment starts with a backslash"
        raise file.unexpected(
            line, "Minimize or Maximize", text.lstrip().partition("\n")[0], remedy
        )
    # A word that is indented further than the first keyword is a name, such as "gen" or "end".
    headers = re.compile(rf"\n[ \t]{{0,{len(sense[1])}}}+{_HEADER}", re.I)
    sections: dict[str, Section] = {}
    name, keyword, start = "objective", "", sense.end()
    line = text.count("\n", 0, start) + 1
    for header in headers.finditer(text, start):
        body = text[start : header.start()]
        if name == "other" and body.strip():
            raise file.error(line, f"the section {keyword} is not supported", UnsupportedError)
        sections[name] = Section(line, body)
        line += body.count("\n") + 1
        name, keyword, start = str(header.lastgroup), header[0].strip(), header.end()
        if name in sections and name != "other":
            raise file.error(line, f"the section {keyword} is repeated")
        if name == "end":
            for stray in text[start:].split(None, 1)[:1]:
                line += text.count("\n", start, text.index(stray, start))
                raise file.error(line, f"{quoted(stray)} follows End. Move or remove it")
            token = _GUROBI_TOKEN if _BY_GUROBI.search(whole, 0, sense.end() + 4096) else _TOKEN
            return Layout(sense[2].lower() == "max", sections, token)
    message = "the file ends without End, indented no further than the first keyword"
    raise file.error(text.rstrip().count("\n") + 1, f"{message}: it is cut short")


@dataclass(frozen=True, eq=False)
class Tokens:
    file: File
    words: list[str]  # each once
    codes: Array  # each token's place in `words`
    kinds: Array  # of bytes
    lines: Array

    @staticmethod
    def of(file: File, section: Section, token: re.Pattern[str]) -> Tokens:
        found = token.findall(section.body)
        index: defaultdict[str, int] = defaultdict(count().__next__)
        codes = np.fromiter(map(index.__getitem__, found), np.intp, len(found))
        letters = "".join(map(_KINDS.get, map(str.lower, index), repeat("n")))
        is_number = np.fromiter(map(re.compile(_NUMBER).fullmatch, index), bool, len(index))
        kinds = np.where(is_number, b"1", np.frombuffer(letters.encode(), "S1"))[codes]
        lines = section.line + np.cumsum(kinds == b"\n")
        labels = np.flatnonzero((kinds[1:] == b":") & np.isin(kinds[:-1], (b"n", b"1", b"i")))
        kinds[labels], kinds[labels + 1] = b"L", b"\n"
        kept = kinds != b"\n"
        return Tokens(file, list(index), codes[kept], kinds[kept], lines[kept])

    def with_keyword(self, keyword: str, kind: bytes) -> Tokens:
        is_keyword = np.array([word.lower() == keyword for word in self.words], dtype=bool)
        return replace(self, kinds=np.where(is_keyword[self.codes], kind, self.kinds))

    def word(self, at: int) -> str:
        return self.words[int(self.codes[at])]

    def where(self, kind: bytes) -> Array:
        return np.flatnonzero(self.kinds == kind)

    def kind_at(self, places: Array) -> Array:
        """Empty before the first token and after the last."""
        return np.asarray(np.append(self.kinds, b"")[places])

    def holding(self, mark: str, places: Array) -> Array:
        """Whether each of these tokens has the character `mark` in it."""
        codes = self.codes[places]
        return np.isin(codes, [code for code in np.unique(codes) if mark in self.words[code]])

    def statements(self, whole: str, beginning: str, wanted: str) -> Array:
        """Where each match of `whole` ends. `beginning` matches as much of one as can be right."""
        for at in self.where(b">")[:1]:
            message = "indicator constraints are not supported"
            raise self.file.error(self.lines[at], message, UnsupportedError)
        kinds, ends = self.kinds.tobytes().decode(), []
        for match in re.finditer(f"{whole}|(?P<wrong>.+)", kinds):
            if match["wrong"]:
                right = re.match(beginning, match["wrong"])
                raise self.unexpected(match.start() + (right.end() if right else 0), wanted)
            ends.append(match.end())
        return np.array(ends, dtype=np.intp)

    def unexpected(self, at: int, wanted: str) -> KKTError:
        last = min(at, len(self.codes) - 1)
        found = quoted(self.word(at)) if at == last else "the end of the section"
        after = f" after {quoted(self.word(at - 1))}" if at else ""
        if at == last and self.kinds[at] in (b"1", b"?") and self.word(at)[0] in "0123456789.":
            after += ". A name cannot start with a digit or a point"
        return self.file.error(self.lines[last], f"expected {wanted}, but found {found}{after}")

    def signs(self, places: Array) -> Array:
        """The product of the signs that stand just before each of these tokens."""
        is_sign = self.kinds == b"+"
        minuses = np.cumsum(self.codes == (self.words.index("-") if "-" in self.words else -1))
        since = minuses - np.maximum.accumulate(np.where(is_sign, 0, minuses))
        return np.asarray(1 - 2 * (np.append(since, 0)[places - 1] % 2))

    def numbers(self, places: Array, infinity: float | None = None) -> Array:
        """Without their signs."""
        codes, first, index = np.unique(self.codes[places], return_index=True, return_inverse=True)
        lines, words = self.lines[places[first]].tolist(), [self.words[c] for c in codes.tolist()]
        return np.asarray(self.file.numbers(lines, words, infinity)[index])
