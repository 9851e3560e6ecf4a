"""Mutation test of the floating-point checker: how many small faults its own tests notice.

    python benchmarks/mutants.py [MODULE ...] [--seconds 20]

Each mutant differs from the source in one operator, name or constant. It exists only in a forked
process, which runs those of tests/certify/test_*.py that reach the changed statement, until one
fails. Survivors are printed. The tests may take parameters but no fixtures, and must not use the
checker while they are being imported. A changed constant or a `<` for a `<=` often changes no
answer, and counts as a survivor all the same.
"""

from __future__ import annotations

import argparse
import ast
import copy
import multiprocessing
import shutil
import sys
import tempfile
import time
import warnings
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from functools import partial
from pathlib import Path
from types import FrameType, FunctionType, ModuleType, SimpleNamespace
from typing import Any

import pytest

PACKAGE = "kktlab.certify"
# What a verdict on a convex problem, and on its multipliers, rests on in floating point.
FLOATING = """rounding primal dual rays bounds doubts magnitudes cones violations checker
    allowed slackness multipliers"""
MODULES = {
    **{name: f"{PACKAGE}.floating.{name}" for name in FLOATING.split()},
    **{name: f"{PACKAGE}.{name}" for name in ("tolerance", "verdict")},
}
GOAL = 0.9
SURVIVED = -1

_PAIRS = [
    (ast.Add, ast.Sub),
    (ast.Mult, ast.Div),
    (ast.BitAnd, ast.BitOr),
    (ast.And, ast.Or),
    (ast.Lt, ast.Gt),
    (ast.LtE, ast.GtE),
    (ast.Eq, ast.NotEq),
    (ast.Is, ast.IsNot),
    (ast.In, ast.NotIn),
    ("min", "max"),
    ("minimum", "maximum"),
    ("fmin", "fmax"),
    ("argmin", "argmax"),
    ("any", "all"),
    ("lower", "upper"),
]
OPPOSITE: dict[Any, Any] = {**dict(_PAIRS), **{b: a for a, b in _PAIRS}, ast.Pow: ast.Mult}
STRICTNESS: dict[Any, Any] = {ast.Lt: ast.LtE, ast.LtE: ast.Lt, ast.Gt: ast.GtE, ast.GtE: ast.Gt}


def changed(node: ast.AST, **fields: Any) -> ast.AST:
    result = copy.copy(node)
    vars(result).update(fields)
    return result


def variants(node: ast.AST) -> Iterator[ast.AST]:
    """What may stand in the place of `node`."""
    match node:
        case ast.BinOp(op=op) | ast.AugAssign(op=op) | ast.BoolOp(op=op) if type(op) in OPPOSITE:
            yield changed(node, op=OPPOSITE[type(op)]())
        case ast.Compare(ops=ops):
            for place, relation in enumerate(ops):
                others = (table.get(type(relation)) for table in (OPPOSITE, STRICTNESS))
                for other in filter(None, others):
                    yield changed(node, ops=[*ops[:place], other(), *ops[place + 1 :]])
        case ast.UnaryOp(operand=operand):
            yield operand
        case ast.Call(func=ast.Name(id="abs") | ast.Attribute(attr="abs"), args=[operand]):
            yield operand
        case ast.Attribute(attr=name, ctx=ast.Load()) if name in OPPOSITE:
            yield changed(node, attr=OPPOSITE[name])
        case ast.Name(id=name, ctx=ast.Load()) if name in OPPOSITE:
            yield changed(node, id=OPPOSITE[name])
        case ast.Constant(value=bool(value)):
            yield changed(node, value=not value)
        case ast.Constant(value=int(value) | float(value)):
            yield changed(node, value=value * 10 if 0 < value < 1 else value + 1)


@dataclass(frozen=True)
class Mutant:
    module: ModuleType
    tree: ast.Module
    put: Callable[[ast.AST], None]  # replaces `old` in the tree
    old: ast.AST
    new: ast.AST
    lines: range | None  # of its statement; None if that runs on import

    def __str__(self) -> str:
        place = f"{self.module.__name__.rpartition('.')[2]}.py:{getattr(self.old, 'lineno', 0)}"
        return f"{place}:{getattr(self.old, 'col_offset', 0)}  " + "  ->  ".join(
            map(ast.unparse, (self.old, self.new))
        )


def children(node: ast.AST) -> Iterator[tuple[str, ast.AST, Callable[[ast.AST], None]]]:
    """Each child's field, the child, and a way to replace it. Annotations are never evaluated."""
    for field, value in ast.iter_fields(node):
        if isinstance(value, ast.AST) and field not in ("annotation", "returns"):
            yield field, value, partial(setattr, node, field)
        for place, item in enumerate(value if isinstance(value, list) else ()):
            if isinstance(item, ast.AST):
                yield field, item, partial(value.__setitem__, place)


def mutants_of(module: ModuleType) -> Iterator[Mutant]:
    tree = ast.parse(Path(str(module.__file__)).read_text())

    def below(node: ast.AST, lines: range | None) -> Iterator[Mutant]:
        for field, child, put in children(node):
            own = lines
            is_body = isinstance(node, ast.FunctionDef) and field == "body"
            if isinstance(child, ast.stmt) and (lines or is_body):
                own = range(child.lineno, (child.end_lineno or child.lineno) + 1)
            yield from (Mutant(module, tree, put, child, new, own) for new in variants(child))
            yield from below(child, own)

    return below(tree, None)


@dataclass(frozen=True)
class Test:
    run: Callable[[], None]
    reached: set[tuple[str, int]]


def traced(item: Any) -> Test:
    """Runs a test on the checker as it is, which must pass, and notes the lines that it reaches."""
    run = partial(item.obj, **(item.callspec.params if hasattr(item, "callspec") else {}))
    reached = set()

    def trace(frame: FrameType, *_: Any) -> Any:
        name = frame.f_globals.get("__name__", "")
        if not name.startswith(PACKAGE):
            return None
        reached.add((name, frame.f_lineno))
        return trace

    sys.settrace(trace)
    try:
        run()
    finally:
        sys.settrace(None)
    return Test(run, reached)


def collect(root: Path) -> list[Test]:
    items: list[Any] = []

    class Collector:
        def pytest_collection_finish(self, session: pytest.Session) -> None:
            items.extend(session.items)

    files = map(str, sorted(root.glob("tests/certify/test_*.py")))
    options = ["--collect-only", "-qq", "--assert=plain", "-p", "no:cacheprovider"]
    if pytest.main([*options, *files], plugins=[Collector()]):
        raise SystemExit("The tests could not be collected.")
    return list(map(traced, items))


def install(mutant: Mutant, codes: dict[ModuleType, Any], users: list[ModuleType]) -> None:
    """Runs the mutated module, and again each one imported after it, and updates their users."""
    mutant.put(mutant.new)
    codes[mutant.module] = compile(mutant.tree, str(mutant.module.__file__), "exec")
    modules = list(codes)
    for module in modules[modules.index(mutant.module) :]:
        exec(codes[module], vars(module))
    for user in users:
        for name, value in vars(user).items():
            if isinstance(value, type | FunctionType) and value.__module__.startswith(PACKAGE):
                vars(user)[name] = getattr(sys.modules[value.__module__], value.__name__)


def first_failure(prepare: Callable[[], None], tests: list[Test], seconds: float) -> int:
    """The place of the test that fails or outlasts `seconds`, in a process of its own."""
    context = multiprocessing.get_context("fork")
    place = context.RawValue("i", 0)

    def attempt() -> None:
        # A failure ends the process in silence; formatting it would cost more than the test.
        sys.stderr = SimpleNamespace(write=lambda _: sys.exit(1), flush=int)
        prepare()
        for place.value, test in enumerate(tests):
            test.run()
        place.value = SURVIVED

    process = context.Process(target=attempt)
    process.start()
    process.join(seconds)
    process.kill()
    process.join()
    return int(place.value)


def campaign(root: Path, names: list[str], seconds: float) -> float:
    warnings.simplefilter("ignore")
    tests = collect(root)
    # `sys.modules` lists a module after those that it imports.
    modules = [module for name, module in sys.modules.items() if name.startswith(PACKAGE)]
    assert all(Path(str(module.__file__)).is_relative_to(root) for module in modules)
    codes = {m: compile(Path(str(m.__file__)).read_text(), m.__name__, "exec") for m in modules}
    ours = [m for m in sys.modules.values() if str(root) in str(vars(m).get("__file__"))]
    users = [module for module in ours if module not in codes]
    outcomes, start = [], time.monotonic()
    for module in (sys.modules[MODULES[name]] for name in names):
        own = list(mutants_of(module))
        for mutant in own[:1]:
            harmless = Mutant(module, mutant.tree, mutant.put, mutant.old, mutant.old, None)
            if first_failure(partial(install, harmless, codes, users), tests, seconds) != SURVIVED:
                raise SystemExit(f"The tests fail on {module.__name__} with nothing changed.")
        killed = []
        for mutant in own:
            places = {(module.__name__, line) for line in mutant.lines or ()}
            chosen = [test for test in tests if not places or places & test.reached]
            place = first_failure(partial(install, mutant, codes, users), chosen, seconds)
            killed.append(place != SURVIVED)
            if place == SURVIVED:
                print("survived" if chosen else "unreached", mutant, flush=True)
            elif chosen:  # a test that has killed one mutant is likely to kill its neighbours
                tests.sort(key=lambda test: test is not chosen[place])
        print(f"{module.__name__}: {sum(killed)} of {len(killed)} killed", flush=True)
        outcomes += killed
    share, elapsed = sum(outcomes) / len(outcomes), time.monotonic() - start
    print(f"In all: {sum(outcomes)} of {len(outcomes)} killed, {share:.1%}, in {elapsed:.0f} s")
    return share


def main() -> int:
    parser = argparse.ArgumentParser(description="Mutation test of kktlab/certify/.")
    parser.add_argument("modules", nargs="*", help=f"of {', '.join(MODULES)}; all by default")
    parser.add_argument("--seconds", type=float, default=20.0, help="allowed for each mutant")
    arguments = parser.parse_args()
    for name in set(arguments.modules) - set(MODULES):
        parser.error(f"{name} is not one of {', '.join(MODULES)}")
    # A copy, so that edits made meanwhile change nothing.
    with tempfile.TemporaryDirectory() as folder:
        root = Path(folder).resolve()
        for part in ("kktlab", "tests"):
            shutil.copytree(Path(__file__).parents[1] / part, root / part)
        shutil.copy(Path(__file__).parents[1] / "pyproject.toml", root)
        sys.path[:0] = [str(root), str(root / "tests")]
        return int(campaign(root, arguments.modules or list(MODULES), arguments.seconds) < GOAL)


if __name__ == "__main__":
    sys.exit(main())
