"""The sign of life during long work."""

import io
import sys
import threading

import pytest

from kktlab.report.progress import working

WAIT = 60  # seconds; reached only on failure


class Screen(io.StringIO):
    def __init__(self, is_terminal):
        super().__init__()
        self.is_terminal, self.drawn = is_terminal, threading.Event()

    def isatty(self):
        return self.is_terminal

    def write(self, text):
        if "Solving" in text:
            self.drawn.set()
        return super().write(text)


@pytest.fixture
def attach(monkeypatch):
    def attach(is_terminal=True):
        monkeypatch.setenv("TERM", "xterm")
        monkeypatch.setattr(sys, "stderr", Screen(is_terminal))
        return sys.stderr

    return attach


@pytest.mark.parametrize("delay", [0, 0.01])
def test_the_outermost_work_is_shown_as_text(attach, delay):
    screen = attach()
    with working("Solving [red]\a", delay), working("inner", 0):
        assert screen.drawn.wait(WAIT)
    assert r"Solving [red]\x07" in screen.getvalue() and "inner" not in screen.getvalue()
    assert sys.stderr is screen


@pytest.mark.parametrize(("is_terminal", "delay"), [(False, 0), (True, WAIT)])
def test_a_pipe_and_quick_work_show_nothing(attach, is_terminal, delay):
    screen = attach(is_terminal)
    with working("Solving", delay):
        pass
    assert not screen.getvalue()


def test_the_line_is_free_again_after_an_interruption(attach):
    screen = attach()
    with pytest.raises(KeyboardInterrupt), working("first", WAIT):
        raise KeyboardInterrupt
    with working("Solving", 0):
        assert screen.drawn.wait(WAIT)
