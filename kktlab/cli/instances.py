"""`kktlab list` and `kktlab run`: the registered problems, on a user's table."""

from __future__ import annotations

import inspect
from argparse import ArgumentParser, BooleanOptionalAction, Namespace
from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import nullcontext
from importlib import import_module
from itertools import pairwise
from typing import Any

import numpy as np

from kktlab.api.certificate import Certificate
from kktlab.api.registry import registered
from kktlab.cli.checking import solve_and_check
from kktlab.cli.exits import Exit, say
from kktlab.cli.loading import run_python, users_code
from kktlab.cli.output import conclude, show, show_json, show_table, working
from kktlab.errors import InputError
from kktlab.frontends.files.data import read_data
from kktlab.frontends.files.solutions.named import entries_of
from kktlab.frontends.files.text import File

_PREFIX = "parameter "  # keeps a problem's parameters apart from the command's own options
_ENTRIES_SHOWN = 10  # of a variable with no names for its entries; SVR has one for each sample


def list_all(options: Namespace) -> Exit:
    problems = _registered(options.load)
    defaults = {
        name: {each.name: _default(each) for each in _parameters(function)}
        for name, function in problems.items()
    }
    if options.json:
        show_json(
            [
                {"name": name, "summary": _summary(function), "parameters": defaults[name]}
                for name, function in problems.items()
            ]
        )
    else:
        rows = (
            (name, _summary(function), ", ".join(f"{k}={v}" for k, v in defaults[name].items()))
            for name, function in problems.items()
        )
        show_table(("name", "problem", "parameters"), rows)
    return Exit.OK


def add_parameters(parser: ArgumentParser, scripts: Sequence[str], argv: Sequence[str]) -> None:
    """An option for each parameter of the problem that the command line names."""
    problems = _registered(scripts)
    # The name is the first such word that is not the value of an option like `--target svr`.
    named = [(before.startswith("--"), word) for before, word in pairwise(argv) if word in problems]
    if not named:
        raise InputError(f"`run` needs the name of a problem, one of: {', '.join(problems)}.")
    name = min(named, key=lambda pair: pair[0])[1]
    parser.set_defaults(chosen=name)
    group = parser.add_argument_group(f"parameters of {name}", _escaped(_summary(problems[name])))
    for each in _parameters(problems[name]):
        flag = each.name.replace("_", "-")
        is_taken = f"--{flag}" in parser.format_usage().replace("]", " ").replace("[", " ").split()
        kind: dict[str, Any] = {"action": BooleanOptionalAction}
        if not isinstance(each.default, bool):
            convert = float if isinstance(each.default, float) else _number_or_word
            kind = {"type": convert, "metavar": "VALUE"}
        group.add_argument(
            f"--problem-{flag}" if is_taken or flag == "help" else f"--{flag}",
            dest=_PREFIX + each.name,
            required=each.default is each.empty,
            help=_escaped("required" if each.default is each.empty else f"default: {each.default}"),
            **kind,
        )


def run(options: Namespace) -> Exit:
    if options.name != options.chosen:
        raise InputError(f"The problem's name comes first: kktlab run {options.chosen} TABLE ...")
    with working(f"Reading {options.table}"):
        data = read_data(File.load(options.table), options.target, options.drop, options.decimal)
    for note in data.notes:
        say(note)
    given = {
        key.removeprefix(_PREFIX): value
        for key, value in vars(options).items()
        if key.startswith(_PREFIX) and value is not None
    }
    function = registered()[options.name]
    is_ours = function.__module__.startswith("kktlab.")
    source = getattr(getattr(function, "__code__", None), "co_filename", options.name)
    with nullcontext() if is_ours else users_code(source):
        problem = function(data.X, data.y, **given)
    certificate = solve_and_check(problem, options)
    if certificate is None:
        return Exit.UNDECIDED
    code = conclude(certificate, options)
    if not options.json and certificate.solution.primal:
        show(f"\nSolution, from {len(data.y)} rows and {data.X.shape[1]} features")
        show_table(("variable", "value"), _values(certificate))
    return code


def _values(certificate: Certificate) -> Iterator[tuple[str, str]]:
    for variable in certificate.record.form.variables:
        if variable.hidden:
            continue
        values = np.ravel(certificate.solution.primal[variable.name])
        if variable.labels or len(values) <= _ENTRIES_SHOWN:
            yield from zip(entries_of(variable), (f"{v: .8g}" for v in values), strict=False)
        else:
            yield variable.name, f" {len(values)} values, which --json gives"


def _registered(scripts: Sequence[str]) -> Mapping[str, Callable[..., Any]]:
    import_module("kktlab.problems")
    for script in scripts:
        run_python(script)
    return registered()


def _parameters(function: Callable[..., Any]) -> list[inspect.Parameter]:
    """Those after X and y that can be given by name."""
    listed = list(inspect.signature(function).parameters.values())[2:]
    return [each for each in listed if each.kind in (each.POSITIONAL_OR_KEYWORD, each.KEYWORD_ONLY)]


def _default(parameter: inspect.Parameter) -> Any:
    value = "(required)" if parameter.default is parameter.empty else parameter.default
    return value if isinstance(value, bool | int | float | str | None) else repr(value)


def _summary(function: Callable[..., Any]) -> str:
    return (inspect.getdoc(function) or "").partition("\n")[0]


def _escaped(text: str) -> str:
    return text.replace("%", "%%")


def _number_or_word(text: str) -> int | float | str:
    for kind in (int, float):
        try:
            return kind(text)
        except ValueError:
            continue
    return text
