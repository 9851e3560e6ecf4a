"""What the plots share: colours, axes, legends, and users' names as plain text."""

from __future__ import annotations

from typing import Any

from matplotlib.axes import Axes

from kktlab.errors import InputError
from kktlab.report.document import printable

# Okabe and Ito's colours, which stay distinct under the common kinds of colour blindness.
BLUE, ORANGE, GREEN, PINK, SKY, RED = (
    "#0072B2",
    "#E69F00",
    "#009E73",
    "#CC79A7",
    "#56B4E9",
    "#D55E00",
)
INK, GREY, PALE = "#222222", "#8A8A8A", "#DDECF6"
COLOURS = (BLUE, ORANGE, GREEN, PINK, SKY)
MARKERS = ("o", "s", "^", "D", "v")
NAME_LENGTH = 32  # characters; a longer name would crowd the picture out


def axes(ax: Axes | None) -> Axes:
    if ax is None:
        from matplotlib import pyplot

        return pyplot.subplots(figsize=(6.4, 5.2), layout="constrained")[1]
    if not isinstance(ax, Axes):
        raise InputError(f"ax must be one matplotlib Axes, but is {type(ax).__name__}.")
    return ax


def plain(name: str) -> str:
    """A name that matplotlib neither reads as mathematics nor hides from a legend."""
    text = printable(name, NAME_LENGTH).replace("$", r"\$")
    return f" {text}" if text.startswith("_") else text


def finish(ax: Axes, title: str, xlabel: str, ylabel: str, columns: int = 2) -> Axes:
    """Labels, and a legend below the axes, where it hides nothing."""
    from matplotlib.transforms import offset_copy

    ax.set(xlabel=xlabel, ylabel=ylabel)
    ax.set_title(title, fontsize="medium")
    figure: Any = ax.figure.figure
    ax.legend(
        loc="upper center",
        bbox_to_anchor=(0.5, 0),
        bbox_transform=offset_copy(ax.transAxes, figure, y=-34, units="points"),
        ncols=columns,
        frameon=False,
        fontsize="small",
    )
    return ax
