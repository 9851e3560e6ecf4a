"""Problems from the files named on the command line."""

from __future__ import annotations

import runpy
import sys
import traceback
from collections.abc import Iterator
from contextlib import contextmanager, redirect_stdout
from pathlib import Path
from typing import Any, NamedTuple

from kktlab.api.problem import is_problem
from kktlab.api.reading import read
from kktlab.errors import InputError
from kktlab.frontends.files.text import File


class Loaded(NamedTuple):
    problem: Any
    solution: Any = None


def load(path: str, maximize: bool | None) -> Loaded:
    if not path.lower().endswith(".py"):
        return Loaded(read(path, maximize))
    if maximize:
        raise InputError(f"--maximize is for problem files. State the sense in {path} itself.")
    names = run_python(path)
    if "problem" in names:
        return Loaded(names["problem"], names.get("solution"))
    found = {id(value): name for name, value in names.items() if is_problem(value)}
    if len(found) != 1:
        listed = f"several problems ({', '.join(found.values())})" if found else "no problem"
        raise InputError(
            f"{path} defines {listed}. At its top level, and not under `__name__ == '__main__'`, "
            "set `problem` to a kktlab.Problem, or a model of cvxpy, Pyomo or the like."
        )
    (name,) = found.values()
    return Loaded(names[name], names.get("solution"))


def run_python(path: str) -> dict[str, Any]:
    """The names that a user's script defines. It runs as under `python FILE`, but not as main."""
    if not path.lower().endswith(".py"):
        raise InputError(f"Only a file whose name ends in .py is run, and {path} does not.")
    File.load(path)  # for its message, if the file cannot be read
    search_path = sys.path.copy()
    sys.path.insert(0, str(Path(path).resolve().parent))
    arguments, sys.argv = sys.argv, [path]
    try:
        with users_code(path):
            return runpy.run_path(path, run_name=f"<{Path(path).stem}>")
    finally:
        sys.path[:], sys.argv = search_path, arguments


@contextmanager
def users_code(path: str) -> Iterator[None]:
    """What it prints goes to standard error, and whatever it raises is bad input."""
    try:
        with redirect_stdout(sys.stderr):
            yield
    except (Exception, SystemExit) as error:
        frames = [f for f in traceback.extract_tb(error.__traceback__) if f.filename == path]
        where = f"{path}, line {frames[-1].lineno}" if frames else path
        raise InputError(f"{where}: {type(error).__name__}: {error}") from error
