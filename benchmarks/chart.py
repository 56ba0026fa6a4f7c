"""Draws the headline table."""

from matplotlib.figure import Figure

from benchmarks.timing import duration

BARS = {"michelangelo": "#b8b8b8", "best hand-built": "#e0a458", "tabcollate": "#2a6f97"}


def draw(results, path):
    figure = Figure(figsize=(9, 0.75 * len(results) + 1), layout="constrained")
    axes = figure.subplots()
    seconds = [(r.michelangelo, r.by_hand[r.best_way], r.ours) for r in results]
    for place, ((label, colour), costs) in enumerate(
        zip(BARS.items(), zip(*seconds, strict=True), strict=True)
    ):
        rows = [row + (place - 1) * 0.27 for row in range(len(results))]
        bars = axes.barh(rows, costs, 0.25, color=colour, label=label)
        axes.bar_label(bars, list(map(duration, costs)), padding=3, fontsize=8)
    axes.set_yticks(range(len(results)), [result.workload.replace("`", "") for result in results])
    axes.set(xscale="log", xlim=(2e-5, 10), xlabel="seconds per batch, on one thread (log scale)")
    axes.invert_yaxis()
    axes.spines[["top", "right"]].set_visible(False)
    axes.legend(loc="lower right", frameon=False)
    figure.savefig(path, dpi=110)
