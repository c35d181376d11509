"""The export's CTF fits."""

import pandas as pd

from picksort.core.wording import counted
from picksort.io.ctf_tables import write_ctf_table
from picksort.particles.plots.ctf import draw_fits
from picksort.workbench.export.draft import Draft
from picksort.workbench.export.script import flags


def add_ctfs(draft: Draft) -> None:
    """Write the CTF of each micrograph."""
    fitting = draft.bench.fitting
    if not fitting.rows():
        return
    table = fitting.table_as_used()
    write_ctf_table(table, draft.stage("ctf.csv", "The CTF of each micrograph." + draft.caveat("ctf")))
    if fitting.is_ours:
        needed = {name: fitting.optics_of_fits[name] for name in ("voltage_kv", "cs_mm")}
        draft.command("ctf", "$IMAGES", *flags(needed | fitting.optics), "--out", "$OUT/ctf.csv")
    _report_ctfs(draft, table)


def _report_ctfs(draft: Draft, table: pd.DataFrame) -> None:
    """How many micrographs are in use, and the spread of their fits."""
    bench, page = draft.bench, draft.section("CTF", "ctf")
    micrographs = counted(len(bench.library.entries), "micrograph")
    page.text(f"In use, with a good fit: {len(bench.fitting.usable()):,} of {micrographs}.")
    figure = draw_fits(table, {})
    figure.axes[0].set_title("", loc="left")
    figure.axes[1].set_ylim(0, 1.2 * figure.axes[1].get_ylim()[1])
    page.picture(figure)
