"""Text that is safe on a terminal, and a sign of life during long work."""

from __future__ import annotations

import sys
import threading
from collections.abc import Callable, Iterator
from contextlib import ExitStack, contextmanager

PATIENCE = 3.0  # seconds for which a call from Python shows nothing, so that loops stay quiet
_SHOWING = threading.Lock()  # there is one line to draw on, and the outermost work has it


def visible(text: str) -> str:
    """Control characters spelled out, so that a name from a file cannot drive the terminal."""
    return "".join(c if c.isprintable() else c.encode("unicode_escape").decode() for c in text)


@contextmanager
def working(description: str, delay: float = PATIENCE) -> Iterator[Callable[[str], None]]:
    """What is being done and for how long, on standard error, if that is a terminal. The line
    appears after `delay` seconds, and is erased at the end. The function yielded rewrites it."""
    line = [description]

    def rewrite(text: str) -> None:
        line[0] = visible(text)

    rewrite(description)
    is_terminal = hasattr(sys.stderr, "isatty") and sys.stderr.isatty()
    if not (is_terminal and _SHOWING.acquire(blocking=False)):
        yield rewrite
        return
    with ExitStack() as stack:
        stack.callback(_SHOWING.release)
        if not delay:
            _draw(stack, line, delay)
            yield rewrite
            return
        timer = threading.Timer(delay, _draw, (stack, line, delay))
        timer.start()
        try:
            yield rewrite
        finally:
            timer.cancel()
            timer.join()


def _draw(stack: ExitStack, line: list[str], elapsed: float) -> None:
    from rich.console import Console
    from rich.progress import Progress, SpinnerColumn, TextColumn, TimeElapsedColumn

    progress = Progress(
        SpinnerColumn(),
        TextColumn("{task.fields[line][0]}", markup=False),
        TimeElapsedColumn(),
        console=Console(stderr=True),
        transient=True,
        # Streams are swapped only by the thread that uses them.
        redirect_stdout=not elapsed,
        redirect_stderr=not elapsed,
    )
    progress.add_task("", total=None, line=line)
    progress.tasks[0].start_time = progress.get_time() - elapsed
    stack.enter_context(progress)
