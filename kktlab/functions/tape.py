"""A formula as plain data, with its value, derivatives and range.

A tape lists steps `(operation, operands, number)`. Operands are earlier steps, and the last step is
the result. "argument" reads column `number` of the input, "constant" is `number`, and "power"
raises to it. "add" and "multiply" take two operands, and those in `UNARY` one.
"""

from __future__ import annotations

import math
from collections.abc import Callable
from typing import Any, NamedTuple

import numpy as np

from kktlab.errors import InputError
from kktlab.functions.base import typed
from kktlab.model.numbers import EPS, Array

Step = tuple[str, tuple[int, ...], float]
Tape = tuple[Step, ...]
Interval = tuple[Array, Array]

STEP_ERROR = 2 * EPS  # the relative error of one library function or arithmetic operation


class Unary(NamedTuple):
    """A function of `u`, and its two derivatives from `u` and the value `f`."""

    value: Callable[[Array], Array]
    first: Callable[[Array, Array], Array]
    second: Callable[[Array, Array], Array]


def _erf(u: Array) -> Array:
    return np.asarray(np.vectorize(math.erf, otypes=[float])(u))


def _bell(u: Array) -> Array:
    return typed(2 / math.sqrt(math.pi) * np.exp(-(u**2)))


UNARY = {
    "exp": Unary(np.exp, lambda u, f: f, lambda u, f: f),
    "log": Unary(np.log, lambda u, f: 1 / u, lambda u, f: -1 / u**2),
    "sin": Unary(np.sin, lambda u, f: np.cos(u), lambda u, f: -f),
    "cos": Unary(np.cos, lambda u, f: -np.sin(u), lambda u, f: -f),
    "sinh": Unary(np.sinh, lambda u, f: np.cosh(u), lambda u, f: f),
    "cosh": Unary(np.cosh, lambda u, f: np.sinh(u), lambda u, f: f),
    "tanh": Unary(np.tanh, lambda u, f: np.cosh(u) ** -2, lambda u, f: -2 * f / np.cosh(u) ** 2),
    "atan": Unary(np.arctan, lambda u, f: 1 / (1 + u**2), lambda u, f: -2 * u / (1 + u**2) ** 2),
    "asinh": Unary(
        np.arcsinh, lambda u, f: 1 / np.hypot(1, u), lambda u, f: -u / np.hypot(1, u) ** 3
    ),
    "erf": Unary(_erf, lambda u, f: _bell(u), lambda u, f: -2 * u * _bell(u)),
}
ARITY = {"argument": 0, "constant": 0, "add": 2, "multiply": 2, "power": 1}
ARITY |= dict.fromkeys(UNARY, 1)


def unary(operation: str, p: float) -> Unary:
    if operation == "power":
        return Unary(
            lambda u: u**p, lambda u, f: p * u ** (p - 1), lambda u, f: p * (p - 1) * u ** (p - 2)
        )
    if operation not in UNARY:
        raise InputError(f"A formula holds the unknown operation {operation!r}.")
    return UNARY[operation]


def needs_nonnegative(operation: str, number: float) -> bool:
    return operation == "log" or (operation == "power" and number % 1 != 0)


def evaluate(tape: Tape, u: Array, *, project: bool = False) -> list[Array]:
    """Every step's value at each row of `u`: NaN outside the domain, unless projected on it."""
    values: list[Array] = []
    for operation, operands, number in tape:
        inputs = [values[index] for index in operands]
        if operation == "argument":
            values.append(u[:, int(number)])
        elif operation == "constant":
            values.append(np.full(len(u), number))
        elif operation == "add":
            values.append(inputs[0] + inputs[1])
        elif operation == "multiply":
            values.append(inputs[0] * inputs[1])
        else:
            held = project and needs_nonnegative(operation, number)
            values.append(unary(operation, number).value(inputs[0].clip(0) if held else inputs[0]))
    return values


def _partials(step: Step, values: list[Any], own: Any) -> list[Any]:
    """A step's derivatives in its operands."""
    operation, operands, number = step
    if operation == "add":
        return [1.0, 1.0]
    if operation == "multiply":
        return [values[operands[1]], values[operands[0]]]
    return [unary(operation, number).first(values[index], own) for index in operands]


class ChainRule:
    """Derivatives from every step's value: at numbers, or over intervals if `zeros` makes those."""

    def __init__(self, tape: Tape, values: list[Any], zeros: Callable[..., Any] = np.zeros) -> None:
        self.tape, self.values, self.zeros = tape, values, zeros
        self.count = values[0].shape[0]
        self.arguments = [(i, int(step[2])) for i, step in enumerate(tape) if step[0] == "argument"]
        # Each step with each operand that is not a constant, and its derivative in that operand.
        self.edges = [
            (index, operand, partial)
            for index, (step, own) in enumerate(zip(tape, values, strict=True))
            for operand, partial in zip(step[1], _partials(step, values, own), strict=True)
            if tape[operand][0] != "constant"
        ]

    def gradients(self, d: int, *, absolute: bool = False) -> Any:
        """(steps, d, m): each step's gradient, or with `absolute` the sizes summed in it."""
        gradients = self.zeros((len(self.tape), d, self.count))
        for index, column in self.arguments:
            gradients[index, column] = 1.0
        for index, operand, partial in self.edges:
            gradients[index] += gradients[operand] * (abs(partial) if absolute else partial)
        return gradients

    def influences(self) -> Any:
        """The derivative of the result with respect to each step."""
        influence = self.zeros((len(self.tape), self.count))
        influence[-1] = 1.0
        for index, operand, partial in reversed(self.edges):
            influence[operand] += influence[index] * partial
        return influence

    def hessian(self, gradients: Any) -> Any:
        """The sum of each step's own curvature, times its influence."""
        tape, values, weights = self.tape, self.values, self.influences()
        curved = [index for index, step in enumerate(tape) if step[1] and step[0] != "add"]
        for index in curved:
            operation, operands, number = tape[index]
            if operation != "multiply":
                second = unary(operation, number).second(values[operands[0]], values[index])
                weights[index] *= second * 0.5
        left, right = (gradients[[tape[index][1][end] for index in curved]] for end in (0, -1))
        half = (left * weights[curved][:, None]).transpose(2, 1, 0) @ right.transpose(2, 0, 1)
        return half + half.transpose(0, 2, 1)


def gradient(tape: Tape, u: Array) -> Array:
    rule, total = ChainRule(tape, evaluate(tape, u)), np.zeros(u.shape)
    influence = rule.influences()
    for index, column in rule.arguments:
        total[:, column] += influence[index]
    return total


class Derivatives(NamedTuple):
    value: Array  # (m,)
    gradient: Array  # (m, d)
    terms: Array  # (m, d): the sizes summed in the gradient
    hessian: Array  # (m, d, d)


def differentiate(tape: Tape, u: Array) -> Derivatives:
    rule, d = ChainRule(tape, evaluate(tape, u)), u.shape[1]
    gradients, terms = rule.gradients(d), rule.gradients(d, absolute=True)
    return Derivatives(rule.values[-1], gradients[-1].T, terms[-1].T, rule.hessian(gradients))


def enclose(tape: Tape, low: Array, high: Array) -> Interval:
    """Bounds on the projected value over each box, whose sides may be infinite."""
    return ranges(tape, low, high)[-1]


def ranges(tape: Tape, low: Array, high: Array) -> list[Interval]:
    """The same for every step."""
    found: list[Interval] = []
    for operation, operands, number in tape:
        if operation == "argument":
            found.append((low[:, int(number)], high[:, int(number)]))
        elif operation == "constant":
            found.append((np.full(len(low), number),) * 2)
        else:
            least, most = range_of(operation, [found[index] for index in operands], number)
            least = least * (1 - STEP_ERROR * np.sign(least))
            most = most * (1 + STEP_ERROR * np.sign(most))
            found.append((np.fmax(least, -np.inf), np.fmin(most, np.inf)))
    return found


def range_of(operation: str, inputs: list[Interval], number: float) -> Interval:
    low, high = inputs[0]
    if operation == "add":
        return low + inputs[1][0], high + inputs[1][1]
    if operation == "multiply":
        # An infinite end is never reached, so zero times it is zero.
        ends = [np.where((a == 0) | (b == 0), 0, a * b) for a in inputs[0] for b in inputs[1]]
        return np.min(ends, axis=0), np.max(ends, axis=0)
    function = unary(operation, number).value
    if needs_nonnegative(operation, number):
        low, high = low.clip(0), high.clip(0)
    if operation == "cosh" or (operation == "power" and number % 2 == 0):
        low, high = np.maximum(np.maximum(low, -high), 0), np.maximum(-low, high)
    # A pole at an end of the interval is approached from inside it.
    ends = [function(low + 0.0), function(np.where((high == 0) & (low < 0), -0.0, high + 0.0))]
    least, most = np.min(ends, axis=0), np.max(ends, axis=0)
    if operation == "power" and number < 0:
        has_pole = (low < 0) & (high > 0)
        return np.where(has_pole, -np.inf, least), np.where(has_pole, np.inf, most)
    if operation in ("sin", "cos"):
        crest = math.pi / 2 if operation == "sin" else 0
        least = np.where(_passes(low, high, crest + math.pi), -1, least)
        most = np.where(_passes(low, high, crest), 1, most)
    return least, most


def _passes(low: Array, high: Array, angle: float) -> Array:
    """Whether the interval may hold `angle`, or that plus whole turns."""
    first, last = (low - angle) / math.tau, (high - angle) / math.tau
    return np.asarray(
        ~(np.floor(last + STEP_ERROR * abs(last)) < np.ceil(first - STEP_ERROR * abs(first)))
    )
