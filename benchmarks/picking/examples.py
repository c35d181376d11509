"""Average precision and time against the number of examples, on the two sets that have 1,000 to draw from.

Each draw is the start of one shuffle of ``truth_train.csv``. About 2 minutes on two cores.
"""

import pandas as pd

import picksort
from benchmarks.common import report
from benchmarks.picking.methods_accuracy import PICTURES
from benchmarks.picking.methods_speed import timed_run
from benchmarks.picking.sets import PickingSet
from picksort.plotting.style import COLOURS, new_figure, save_figure, tidy

NAMES = ("bgal", "trpv1")
COUNTS = (5, 10, 20, 100, 300, 1000)
LEARNERS = ("texton", "correlation")


def one_run(name, method, count):
    specimen = PickingSet(name)
    examples = picksort.read_picks(specimen.folder / "truth_train.csv").sample(frac=1, random_state=0)[:count]
    _, picks, times = timed_run(specimen, method, examples)
    return {
        "set": name,
        "method": method,
        "examples": count,
        "ap": specimen.score(picks).average_precision,
    } | times


def draw(runs):
    figure = new_figure(13.5, 4)
    panels = [(name, "ap", "Average precision") for name in NAMES]
    panels.append((NAMES[-1], "core s", "Core-seconds to pick an image"))
    for axes, (name, column, label) in zip(figure.subplots(1, 3), panels, strict=True):
        for method, colour in zip(LEARNERS, COLOURS[1:], strict=False):
            own = runs[(runs["set"] == name) & (runs["method"] == method)]
            axes.plot(own["examples"], own[column], "o-", color=colour, label=method)
        axes.set(xscale="log", xlabel="Examples", ylabel=label, title=name)
        axes.set_ylim((0.5, 1) if column == "ap" else (0, None))
        axes.set_xticks(COUNTS, [f"{count:,}" for count in COUNTS])
        axes.minorticks_off()
        axes.legend(frameon=False, loc="lower right")
        tidy(axes)
    save_figure(figure, PICTURES / "pickers_examples.png")


def main():
    runs = pd.DataFrame([one_run(name, method, n) for name in NAMES for method in LEARNERS for n in COUNTS])
    report("pickers_examples", runs)
    draw(runs)


if __name__ == "__main__":
    main()
