"""Exit codes, and messages on standard error."""

from __future__ import annotations

import sys
from enum import IntEnum

from kktlab.report.progress import visible


class Exit(IntEnum):
    OK = 0
    REFUTED = 1
    BAD_INPUT = 2
    UNDECIDED = 3
    CRASHED = 70  # EX_SOFTWARE
    INTERRUPTED = 130  # as a shell reports SIGINT
    BROKEN_PIPE = 141  # and SIGPIPE


def exit_code(ok: bool, is_open: bool) -> Exit:
    if ok:
        return Exit.OK
    return Exit.UNDECIDED if is_open else Exit.REFUTED


def say(message: str) -> None:
    print(f"kktlab: {visible(message)}", file=sys.stderr)
