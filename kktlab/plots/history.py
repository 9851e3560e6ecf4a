"""How a monitored solver's bound falls."""

from __future__ import annotations

from typing import TYPE_CHECKING

import numpy as np
from matplotlib.axes import Axes

from kktlab.errors import InputError
from kktlab.plots.style import BLUE, axes, finish

if TYPE_CHECKING:
    from kktlab.api.monitor import Monitor


def convergence(monitor: Monitor, *, ax: Axes | None = None) -> Axes:
    """The certified gap after each update, on a logarithmic scale."""
    gaps = np.array([update.gap for update in monitor.history])
    if not np.isfinite(gaps).any():
        raise InputError("The monitor has no finite gap to plot yet. Call update first.")
    ax = axes(ax)
    ax.plot(np.arange(1, len(gaps) + 1), gaps, color=BLUE, label="upper bound - lower bound")
    ax.set_yscale("log" if (gaps > 0).any() else "linear")
    return finish(ax, "How far the best point can be from optimal", "update", "duality gap")
