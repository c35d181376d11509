"""The export's labels, classes and counts, and the features that the search chose."""

from typing import TYPE_CHECKING

import numpy as np
import pandas as pd

from picksort.core.wording import counted
from picksort.io.labels import AUDIT, DRAWN_FROM, UNSURE
from picksort.io.tables import write_table
from picksort.plotting.html import Page
from picksort.workbench.export.draft import Draft
from picksort.workbench.out_of_date import out_of_date
from picksort.workbench.sort.labels import NOUNS
from picksort.workbench.sort.objects import Measured

if TYPE_CHECKING:
    from picksort.sorting.labels import Labelling
    from picksort.sorting.sort import Sorted
    from picksort.workbench.sort.classifier import Classifier


def add_labels(draft: Draft) -> None:
    """Write the labels of each kind of object."""
    sorting, plan = draft.bench.sorting, draft.bench.sorting.plan
    for source in NOUNS:
        labels = sorting.labels.of(source)
        if len(table := sorting.labels.references(list(labels))):
            given = pd.Series(list(labels.values()))[table.index]
            roles = [_role(own.audit, own.unsure) for own in given]
            is_main = plan.source == source if plan else "labels.csv" not in draft.files
            write_table(
                table.assign(label=[own.name for own in given], role=roles),
                draft.stage("labels.csv" if is_main else f"labels_{source}.csv", f"Your labels of {source}."),
            )


def add_classes(draft: Draft) -> None:
    """Write each object's class, the counts, the sorter, and the features that the search chose."""
    sorting = draft.bench.sorting
    if (plan := sorting.plan) and "labels.csv" in draft.files:
        if sorting.current is None or out_of_date(draft.bench, "features"):
            sorting.measure(plan, draft.progress)
        _add_sorted(draft)
    if features := draft.bench.store.facts.setting("search", {}).get("features"):
        about = "The features that the search chose for the map."
        write_table(pd.DataFrame({"feature": features}), draft.stage("chosen_features.csv", about))
        draft.section("Feature search", "search")
        draft.page.text(
            f"The search chose {counted(len(features), 'feature')} for the map: {', '.join(features)}."
        )


def _add_sorted(draft: Draft) -> None:
    from picksort.sorting.model import write_sorter
    from picksort.sorting.sort import summarise
    from picksort.sorting.statistics import write_counts
    from picksort.workbench.sort.results import trusted

    results = draft.bench.results()
    taught, collection = results.classifier.taught(), results.classifier.collection
    if taught.trained is None:
        draft.notes.append("Nothing is sorted yet, since that needs labels of two classes.")
        return
    labelling = trusted(taught.labelling, is_audit_current=not out_of_date(draft.bench, "audit"))
    result = summarise(collection, labelling, taught.trained, progress=draft.progress)
    about = f"The class and confidence of {counted(len(result.classes), 'object')}."
    write_table(result.classes, draft.stage("classes.csv", about))
    write_counts(
        result.counts, draft.stage("counts.csv", "The count of each class, overall and in each file.")
    )
    if results.measured.plan.source != "images":
        counts = results.counts_by_image(taught)
        table = counts.add_prefix("count_").assign(total=counts.sum(axis=1))
        table.insert(0, "name", [draft.bench.library.entry(image).title for image in table.index])
        write_table(
            table, draft.stage("counts_by_image.csv", "A row for each image, with the count of each class.")
        )
    write_sorter(
        taught.trained.model, draft.stage("sorter.safetensors", "The trained classifier, for new images.")
    )
    _add_command(draft, results.measured, labelling)
    draft.notes += [*result.notes, *results.measured.audit.notes()]
    _report_classes(draft.section("Classes", "audit"), results.classifier, result)


def _add_command(draft: Draft, measured: Measured, labelling: "Labelling") -> None:
    """The command learns from just the labels that the page's figures rest on."""
    used, plan = np.flatnonzero((labelling.classes >= 0) | labelling.audit), measured.plan
    objects = measured.classifier.collection.objects
    table = objects.table(used).assign(
        label=[labelling.names[number] if number >= 0 else "" for number in labelling.given[used]],
        role=[_role(labelling.audit[at], labelling.unsure[at]) for at in used],
    )
    if labelling.audit.any():  # So that it gives no intervals for a larger data set.
        table[DRAWN_FROM] = np.where(labelling.audit[used], objects.listed, np.nan)
    write_table(
        table, draft.stage("labels_used.csv", "The labels and audit answers that the counts rest on.")
    )
    cutting = {
        "images": [],
        "picks": ["--picks", draft.picks, "--box", plan.box],
        "windows": ["--window", plan.box],
    }
    features = [] if plan.features == "default" else ["--features", plan.features]
    outs = "--out", "$OUT/classes.csv", "--counts", "$OUT/counts.csv"
    draft.command("sort", "$IMAGES", *cutting[plan.source], "--labels", "labels_used.csv", *features, *outs)


def _role(audit: bool, unsure: bool) -> str:
    return UNSURE if unsure else AUDIT if audit else ""


def _report_classes(page: Page, classifier: "Classifier", result: "Sorted") -> None:
    """The counts, the accuracy with its basis, and some members of each class."""
    from picksort.sorting.pictures import members_figure
    from picksort.sorting.plots.classes import confusion_figure
    from picksort.workbench.sort.results import accuracy_in_words, counts_in_words

    objects, labelling = classifier.collection.objects, classifier.labelling()
    labelled = counted(int((labelling.classes >= 0).sum()), "label")
    page.text(f"{counted(objects.listed, NOUNS[classifier.source])}, sorted from {labelled}.")
    page.table(counts_in_words(result.counts))
    if found := result.assessment:
        page.text("Accuracy {accuracy}, balanced {balanced}. {basis}".format(**accuracy_in_words(found)))
        page.picture(confusion_figure(found.confusion, found.source), "True classes against predicted ones.")
    labels = result.classes["label"].astype(pd.CategoricalDtype(labelling.names))
    if len(shown := labels[~labelling.audit[: objects.listed]]):
        page.picture(members_figure(objects, shown))
