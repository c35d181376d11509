"""The export's CTF fits."""

import pandas as pd

from picksort.plotting.html import Page
from picksort.workbench.export.draft import Draft


def add_ctfs(draft: Draft) -> None:
    """Write the CTF of each micrograph."""
    fitting = draft.bench.fitting
    if not fitting.rows():
        return
    from picksort.io.ctf_tables import COLUMNS, write_ctf_table

    table = fitting.table().reindex(columns=COLUMNS)
    write_ctf_table(table, draft.stage("ctf.csv", "The CTF of each micrograph."))
    if fitting.is_ours:
        flags = {
            "pixel_size": "--pixel-size",
            "voltage_kv": "--voltage",
            "cs_mm": "--cs",
            "amplitude_contrast": "--amplitude-contrast",
        }
        optics = draft.bench.store.facts.setting("ctf")["optics"]
        draft.command(
            "ctf",
            "$IMAGES",
            *(word for name, value in optics.items() for word in (flags[name], value)),
            "--out",
            "$OUT/ctf.csv",
        )
    _report_ctfs(draft.page, table, len(fitting.usable()))


def _report_ctfs(page: Page, table: pd.DataFrame, usable: int) -> None:
    """How many micrographs are in use, and the spread of their fits."""
    from picksort.particles.plots.ctf import draw_fits

    page.heading("CTF")
    page.text(f"{usable:,} of {len(table):,} micrographs have a good fit and are in use.")
    figure = draw_fits(table, {})
    figure.axes[0].set_title("", loc="left")
    figure.axes[1].set_ylim(0, 1.2 * figure.axes[1].get_ylim()[1])
    page.picture(figure)
