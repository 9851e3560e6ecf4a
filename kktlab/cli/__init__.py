"""The `kktlab` command. A command's module loads only when it runs, which keeps `--help` quick."""

from __future__ import annotations

import os
import sys
import threading
import traceback
from collections.abc import Sequence
from contextlib import suppress

from kktlab.cli.arguments import parse
from kktlab.cli.exits import Exit, say
from kktlab.errors import KKTError


def main(argv: Sequence[str] | None = None) -> int:
    code = _run(list(sys.argv[1:] if argv is None else argv))
    if argv is None and any(thread.name == "kktlab" for thread in threading.enumerate()):
        # Compiled code that was given up on still runs, and Python would wait for it to end.
        with suppress(OSError):
            sys.stdout.flush()
        os._exit(code)
    return code


def _run(argv: list[str]) -> int:
    try:
        command, options = parse(argv)
        code = command(options)
        sys.stdout.flush()
        return code
    except KKTError as error:
        say(str(error))
        return Exit.BAD_INPUT
    except MemoryError:
        say("The problem does not fit in memory.")
        return Exit.BAD_INPUT
    except KeyboardInterrupt:
        say("Interrupted.")
        return Exit.INTERRUPTED
    except BrokenPipeError:
        os.dup2(os.open(os.devnull, os.O_WRONLY), sys.stdout.fileno())  # or Python flushes again
        return Exit.BROKEN_PIPE
    except Exception:  # noqa: BLE001 - left to Python, a bug would exit with 1, which is a verdict
        traceback.print_exc()
        return Exit.CRASHED
