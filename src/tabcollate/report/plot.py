"""Histograms of lengths."""

from __future__ import annotations

import math
from collections.abc import Sequence

import numpy as np

from tabcollate.files.messages import printable
from tabcollate.report.findings import ColumnReport, Lengths

try:
    from matplotlib import pyplot
    from matplotlib.axes import Axes
    from matplotlib.figure import Figure
    from matplotlib.ticker import MaxNLocator
except ImportError as error:
    raise ImportError("plot() needs matplotlib: pip install 'tabcollate[plot]'") from error

_ACROSS = 3
_MOST_PANELS = 48
_MOST_BARS = 40
_SKEWED = 100  # the tallest bar over the lowest, from where that would vanish


def plot_lengths(columns: Sequence[ColumnReport]) -> Figure:
    panels = []
    for column in columns:
        name = printable(column.name, 32)
        for axis, lengths in enumerate(column.lengths, 1):
            panels.append((f"{name}, axis {axis}" if len(column.lengths) > 1 else name, lengths))
    shown = panels[:_MOST_PANELS]
    across = min(len(shown), _ACROSS) or 1
    down = math.ceil(len(shown) / across) or 1
    figure = pyplot.figure(figsize=(3.8 * across, 2.6 * down), layout="constrained")
    for place, (title, lengths) in enumerate(shown, 1):
        axes = figure.add_subplot(down, across, place)
        axes.set_title(title, parse_math=False, usetex=False, fontsize="medium")
        _draw(axes, lengths)
    if not panels:
        figure.text(0.5, 0.5, "No column holds lists.", ha="center", va="center")
    elif len(shown) < len(panels):
        figure.suptitle(f"The first {len(shown)} of {len(panels)} axes")
    return figure


def _draw(axes: Axes, lengths: Lengths) -> None:
    values, counts = lengths._counts
    # Each bar covers the same number of whole lengths.
    step = math.ceil((lengths.max - lengths.min + 1) / _MOST_BARS)
    edges = np.arange(lengths.min, lengths.max + step + 1, step) - 0.5
    heights = np.histogram(values, edges, weights=counts)[0]
    axes.bar(edges[:-1], heights, step, align="edge", color="C0", alpha=0.7)
    axes.axvline(lengths.median, color="black", linewidth=1, label=f"median {lengths.median:g}")
    axes.axvline(lengths.p99, color="C3", linewidth=1, linestyle="--", label=f"p99 {lengths.p99}")
    if heights.any() and heights.max() > _SKEWED * heights[heights > 0].min():
        axes.set_yscale("log")
        axes.set_ylim(bottom=0.5)
    else:
        axes.yaxis.set_major_locator(MaxNLocator(4, integer=True))
    axes.set_xlim(max(edges[0] - step, -0.9 * step), edges[-1] + step)
    axes.xaxis.set_major_locator(MaxNLocator(5, integer=True))
    axes.set(xlabel="length", ylabel="lists")
    axes.spines[["top", "right"]].set_visible(False)
    axes.legend(fontsize="small", loc="best")
