"""Precision-recall plots."""

from collections.abc import Mapping
from itertools import cycle
from pathlib import Path

from matplotlib.axes import Axes
from matplotlib.figure import Figure

from picksort.core.scoring import Curve
from picksort.plotting.style import COLOURS, new_figure, plain, save_figure, tidy


def show_curves(axes: Axes, curves: Mapping[str, Curve]) -> None:
    """Draw a line for each set of picks with scores, and a point for each without."""
    lines, labels = [], []
    for (name, curve), colour in zip(curves.items(), cycle(COLOURS)):
        table = curve.table()
        table = table.iloc[::-1].iloc[:: 1 + len(table) // 3000]
        scored = curve.average_precision is not None
        style = {"linewidth": 1.6} if scored else {"marker": "o", "linestyle": "none", "clip_on": False}
        lines += axes.plot(table["recall"], table["precision"], color=colour, **style)
        labels.append(f"{plain(name)} (AP {curve.average_precision:.3f})" if scored else plain(name))
    axes.set(xlim=(0, 1), ylim=(0, 1.02), xlabel="Recall", ylabel="Precision")
    axes.legend(lines, labels, frameon=False, loc="lower left", fontsize=9)
    tidy(axes)


def curves_figure(curves: Mapping[str, Curve]) -> Figure:
    """One precision-recall plot."""
    figure = new_figure(5.6, 4.8)
    show_curves(figure.add_subplot(), curves)
    return figure


def draw_curves(curves: Mapping[str, Curve], path: Path) -> None:
    """Save one precision-recall plot."""
    save_figure(curves_figure(curves), path)
