"""The commands and their options. Nothing heavy is imported here."""

from __future__ import annotations

import math
import os
from argparse import ArgumentParser, ArgumentTypeError, Namespace
from collections.abc import Callable
from importlib import import_module
from typing import Any, NoReturn

from kktlab.errors import InputError

_EXIT_CODES = "Exit codes: 0 ok, 1 refuted, 2 bad input, 3 undecided or only a KKT point."
_PROBLEM = "an MPS, QPS, LP, SDPA or CBF file, gzipped or not, or a Python file, which is run"
_COMPARE_SECONDS = 60.0


class _Parser(ArgumentParser):
    def __init__(self, **settings: Any) -> None:
        # An abbreviation could change its meaning when a problem gains a parameter.
        super().__init__(allow_abbrev=False, epilog=_EXIT_CODES, **settings)

    def error(self, message: str) -> NoReturn:
        raise InputError(f"{message}. See `{self.prog} --help`.")


def parse(argv: list[str]) -> tuple[Callable[[Namespace], int], Namespace]:
    parser = _Parser(
        prog="kktlab", description="Is this solution of a convex problem really optimal?"
    )
    commands = parser.add_subparsers(title="commands", metavar="COMMAND", required=True)

    def command(name: str, function: str, summary: str) -> ArgumentParser:
        added = commands.add_parser(name, help=summary, description=f"{summary.capitalize()}.")
        added.add_argument("--json", action="store_true", help="print JSON instead of a report")
        added.set_defaults(function=function)
        return added

    command("demo", "demo:demo", "certify three models on real data, and catch a wrong answer")
    _add_load(command("list", "instances:list_all", "show the problems that `run` knows"))
    run = command("run", "instances:run", "solve and certify a registered problem on a table")
    _add_table(run)
    verify = command("verify", "checking:verify", "check a solution, or solve and then check")
    _add_answer(verify)
    prices = command("sensitivity", "sensitivity:sensitivity", "give price intervals and ranges")
    _add_answer(prices)
    prices.add_argument(
        "--name", action="append", help="only this constraint, variable or family; repeatable"
    )
    prices.add_argument("--no-ranges", action="store_true", help="prices only, which is quicker")
    prices.add_argument("--csv", type=_output, metavar="FILE", help="write the tables as CSV")
    compare = command("compare", "compare:compare", "run each solver and check its answer")
    _add_comparison(compare)
    recheck = command("recheck", "checking:recheck", "check a saved certificate, with no solver")
    recheck.add_argument("file", metavar="FILE", help="what --save wrote")
    recheck.add_argument(
        "problem", metavar="PROBLEM", nargs="?", help="confirm that FILE is about this problem"
    )
    _add_load(recheck)
    for each in (run, verify, prices):
        _add_tolerances(each)
        each.add_argument("--solver", metavar="NAME", help="solve with this, at its own settings")
        each.add_argument(
            "--time-limit", type=_positive, metavar="SECONDS", help="to solve, and again to check"
        )
    for each in (run, verify):
        each.add_argument("--save", type=_output, metavar="FILE", help="save the certificate")
    for each in (verify, prices, compare, recheck):
        each.add_argument(
            "--maximize", action="store_const", const=True, help="if the file has lost its sense"
        )
    for each in (run, verify, recheck):
        each.add_argument("--report", type=_output, metavar="FILE", help="write a report in HTML")
    if argv[:1] == ["run"] and any(not word.startswith("-") for word in argv[1:]):
        from kktlab.cli.instances import add_parameters

        add_parameters(run, _add_load(_Parser(add_help=False)).parse_known_args(argv)[0].load, argv)
    options = parser.parse_args(argv or ["--help"])
    _protect_inputs(options)
    if getattr(options, "feas_tol", None):
        options.feas_tol = _feas_tol(options.feas_tol)
    module, _, function = options.function.partition(":")
    return getattr(import_module(f"kktlab.cli.{module}"), function), options


def _add_load(parser: ArgumentParser) -> ArgumentParser:
    parser.add_argument(
        "--load",
        action="append",
        default=[],
        metavar="FILE.py",
        help="first run this file, which defines your own problems, solvers or functions",
    )
    return parser


def _add_answer(parser: ArgumentParser) -> None:
    parser.add_argument("problem", metavar="PROBLEM", help=_PROBLEM)
    parser.add_argument(
        "solution",
        metavar="SOLUTION",
        nargs="?",
        help="a file from HiGHS, Gurobi, CPLEX, CBC, SCIP or CSDP, or a table of names and values",
    )


def _add_table(parser: ArgumentParser) -> None:
    parser.add_argument("name", metavar="NAME", help="`kktlab run NAME --help` has its parameters")
    parser.add_argument("table", metavar="TABLE", help="a CSV file with a header")
    parser.add_argument("--target", required=True, metavar="COLUMN", help="the column to predict")
    parser.add_argument(
        "--drop", action="append", default=[], metavar="COLUMN", help="not a feature; repeatable"
    )
    parser.add_argument(
        "--decimal", choices=(".", ","), metavar="MARK", help="'.' or ',', where that is unclear"
    )
    _add_load(parser)


def _add_tolerances(parser: ArgumentParser) -> None:
    parser.add_argument("--tol", type=_fraction, default=1e-6, help="relative (default: 1e-6)")
    parser.add_argument("--atol", type=_nonnegative, help="an absolute allowance on the objective")
    parser.add_argument(
        "--feas-tol",
        type=_violation,
        action="append",
        metavar="[NAME=]VALUE",
        help="the violation allowed in your units: one number, or repeated for named constraints",
    )
    parser.add_argument("--prove", action="store_true", help="seek a proof free of rounding")


def _add_comparison(parser: ArgumentParser) -> None:
    parser.add_argument("problems", metavar="PROBLEM", nargs="+", help=_PROBLEM)
    _add_tolerances(parser)
    parser.add_argument(
        "--solver", action="append", metavar="NAME", help="repeatable (default: all installed)"
    )
    parser.add_argument(
        "--time-limit",
        type=_positive,
        default=_COMPARE_SECONDS,
        metavar="SECONDS",
        help="for each solve, and again for its check (default: %(default)g)",
    )
    parser.add_argument("--csv", type=_output, metavar="FILE", help="write the table as CSV")


def _number(wanted: str, accepts: Callable[[float], bool]) -> Callable[[str], float]:
    def number(text: str) -> float:
        if not accepts(float(text)):
            raise ArgumentTypeError(f"must be {wanted}, but is {text}")
        return float(text)

    return number


_positive = _number("positive and finite", lambda value: 0 < value < math.inf)
_nonnegative = _number("finite and not negative", lambda value: 0 <= value < math.inf)
_fraction = _number("between 0 and 1", lambda value: 0 < value < 1)


def _violation(text: str) -> tuple[str, float]:
    name, _, value = text.rpartition("=")  # a constraint's name may hold "="
    try:
        return name, _nonnegative(value)
    except ValueError:
        raise ArgumentTypeError(f"must be a number or NAME=NUMBER, but is {text}") from None


def _feas_tol(given: list[tuple[str, float]]) -> float | dict[str, float]:
    by_name = dict(given)
    if len(by_name) < len(given) or ("" in by_name and len(given) > 1):
        raise InputError("--feas-tol takes one number, or NAME=VALUE once for each constraint.")
    return by_name.get("", by_name)


def _output(path: str) -> str:
    """Refuses a path that cannot be written now, rather than after the work."""
    if not path or os.path.isdir(path) or not os.path.isdir(os.path.dirname(path) or "."):
        raise ArgumentTypeError(f"{path!r} must name a file in a folder that exists")
    return path


def _protect_inputs(options: Namespace) -> None:
    given = vars(options)
    inputs = [given.get(key) for key in ("table", "problem", "solution", "file")]
    inputs += given.get("problems", []) + given.get("load", [])
    taken = {os.path.realpath(path) for path in inputs if path}
    for key in ("save", "report", "csv"):
        if given.get(key):
            if os.path.realpath(given[key]) in taken:
                raise InputError(f"--{key} would overwrite {given[key]}. Choose another name.")
            taken.add(os.path.realpath(given[key]))
