"""Sparse SDPA: minimise `c'x` with `sum(x_i F_i) - F_0` positive semidefinite, block by block."""

from __future__ import annotations

import re
from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from kktlab.errors import UnsupportedError
from kktlab.frontends.files.text import File, quoted, records_of
from kktlab.frontends.matrices import both_triangles, dot, from_entries
from kktlab.model import Affine, Builder, Form, add_cone
from kktlab.model.numbers import Array

_SEPARATORS = str.maketrans(",(){}", "     ")
_INTEGER_SECTION = re.compile(r"^\*INTEGER\*?\s+\*\s*([0-9]+)", re.M)  # SCIP-SDP's extension


class Program(NamedTuple):
    cost: Array
    orders: list[int]
    slack: Affine  # sum(x_i F_i) - F_0, with the blocks laid end to end, each in full


def block_name(index: int) -> str:
    return f"block {index + 1}"


def block_starts(orders: Sequence[int]) -> Array:
    """Where each block begins, and the last ends. A negative order is a diagonal block's."""
    return np.cumsum([0, *(order * order if order > 0 else -order for order in orders)])


def block_entries(
    file: File, records: Sequence[tuple[int, str]], matrices: range, orders: Sequence[int]
) -> tuple[Array, Array, Array]:
    """The matrix of each entry, its place as in `Program.slack`, and its value."""
    lines, *words = file.columns(records, ("matrix", "block", "row", "column", "value"))
    matrix = file.indices(lines, words[0], "matrix", matrices.start, len(matrices))
    block = file.indices(lines, words[1], "block", 1, len(orders))
    order = np.array(orders)[block]
    i = file.indices(lines, words[2], "row", 1, np.abs(order))
    j = file.indices(lines, words[3], "column", 1, np.abs(order))
    for at in np.flatnonzero((order < 0) & (i != j))[:1]:
        raise file.error(lines[at], f"{block_name(block[at])} is diagonal, but this entry is not")
    file.refuse_repeats(lines, np.maximum(i, j), np.minimum(i, j), block, matrix)
    values = file.numbers(lines, words[4])
    place, entry = both_triangles(i, j, np.maximum(order, 0))
    place += block_starts(orders)[block[entry]]
    return matrix[entry] + matrices.start, place, values[entry]


def parse(file: File) -> Program:
    text = file.text()
    if integer := _INTEGER_SECTION.search(text):
        message = f"the variable x{integer[1]} is an integer, which is not read from SDPA. Use CBF"
        raise file.error(text.count("\n", 0, integer.end()) + 1, message, UnsupportedError)
    records = records_of(text.translate(_SEPARATORS), ('"', "*"))
    rest, last = iter(records), records[-1][0] if records else 1

    def header(count: int, what: str) -> tuple[list[int], list[str]]:
        """`count` words, from as many lines as they take. A remark such as "= mDIM" may follow."""
        lines: list[int] = []
        words: list[str] = []
        for line, content in rest:
            words += content.partition("=")[0].split()
            lines += [line] * (len(words) - len(lines))
            if len(words) > count and words[count][0] in "+-.0123456789":
                message = f"{quoted(content)} has too many numbers for the {what}"
                remedy = "A comma separates numbers, and is no decimal mark"
                raise file.error(line, f"{message}. {remedy}")
            if len(words) >= count:
                return lines[:count], words[:count]
        raise file.error(last, f"the file ends before the end of the {what}: it is cut short")

    def size(what: str) -> int:
        (line,), (word,) = header(1, f"number of {what}")
        found = file.whole_number(line, word, f"the number of {what}", 1)
        return file.check_size(line, found, what)

    count = size("variables")
    lines, words = header(size("blocks"), "block sizes")
    orders = [
        file.whole_number(line, word, "a block size", -(10**18))
        for line, word in zip(lines, words, strict=True)
    ]
    if 0 in orders:
        raise file.error(lines[orders.index(0)], "a block has size 0")
    file.check_size(lines[0], sum(n * n if n > 0 else -n for n in orders), "matrix entries")
    cost = file.numbers(*header(count, "costs"))
    matrix, place, value = block_entries(file, list(rest), range(count + 1), orders)
    if count not in matrix:
        raise file.error(last, f"the file ends with no entry of matrix {count}: it is cut short")
    signed = np.where(matrix == 0, -value, value)
    return Program(cost, orders, from_entries(block_starts(orders)[-1], place, matrix - 1, signed))


def build(file: File, maximize: bool | None, builder: Builder) -> Form:
    cost, orders, slack = parse(file)
    x = builder.variable("x", cost.shape, labels=[f"x{i + 1}" for i in range(len(cost))])
    starts = block_starts(orders)
    for index, order in enumerate(orders):
        block = slack.take(np.arange(starts[index], starts[index + 1]))
        if order > 1:
            add_cone(builder, block_name(index), "psd", block)
        else:
            builder.inequality(block_name(index), -block, (block.size,), negated=True)
    return builder.finish(dot(cost, x), maximize=file.sense(False, maximize, builder.notes))
