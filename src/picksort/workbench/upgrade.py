"""Recording the inputs of the results in a project of format 1, which kept one digest of only some of them.

A result that this digest and the history show to be current was made from the inputs as they are on opening.
"""

import zlib
from contextlib import suppress
from itertools import dropwhile
from typing import TYPE_CHECKING, Any

from picksort.core.errors import PicksortError
from picksort.workbench.inputs import fingerprints
from picksort.workbench.memo import digest

if TYPE_CHECKING:
    from picksort.workbench.project import Workbench


def record_missing_inputs(bench: "Workbench") -> None:
    """Give the picker, the classes and the map their inputs, unless they have them."""
    facts = bench.store.facts
    results = (
        ("picker", "lesson", _picker_digest, bench.training.inputs),
        ("clean", "from", _classes_digest, bench.cleaning.inputs),
        ("map", "from", _map_digest, bench.refining.inputs),
    )
    for name, key, old_digest, inputs in results:
        about = facts.setting(name, {})
        if key in about and "inputs" not in about:
            bench.library.complete()
            with suppress(PicksortError):  # A damaged result is named when it is used.
                is_current = about[key] == old_digest(bench)
                facts.amend(
                    name, about | {"inputs": fingerprints(inputs()) if is_current else {"unnamed": ""}}
                )


def _picker_digest(bench: "Workbench") -> str:
    examples = bench.training.examples()
    rows = examples[["x", "y", "label"]].to_numpy().tolist()
    return digest(bench.library.numbers(examples), rows, bench.store.facts.setting("diameter"))


def _classes_digest(bench: "Workbench") -> str | None:
    """None if the optics or the diameter were set after the particles were cut out."""
    picking, stacks = bench.picking, bench.cleaning.about["stacks"]

    def is_earlier(change: tuple[str, Any]) -> bool:
        return change[0] != "clean" or change[1]["stacks"] != stacks

    later = dropwhile(is_earlier, bench.store.facts.setting_changes())
    if any(name in ("optics", "diameter") for name, _ in later):
        return None
    histograms = picking.histograms(bench.library.entries)
    scores = {image: zlib.crc32(histogram.tobytes()) for image, histogram in histograms.items()}
    return digest(digest(picking.run, picking.threshold, scores), bench.fitting.run, bench.fitting.usable())


def _map_digest(bench: "Workbench") -> str:
    return digest(bench.cleaning.round().folder.name, bench.cleaning.kept())
