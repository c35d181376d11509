"""The export's labels, classes and counts."""

from typing import TYPE_CHECKING

import pandas as pd

from picksort.io.tables import write_table
from picksort.plotting.html import Page
from picksort.workbench.export.draft import Draft
from picksort.workbench.out_of_date import out_of_date

if TYPE_CHECKING:
    from picksort.sorting.sort import Sorted
    from picksort.workbench.sort.classifier import Classifier


def add_labels(draft: Draft) -> None:
    """Write the labels of each kind of object."""
    sorting, plan = draft.bench.sorting, draft.bench.sorting.plan
    for source in ("images", "picks", "windows"):
        labels = sorting.labels.of(source)
        if len(table := sorting.labels.references(list(labels))):
            given = pd.Series(list(labels.values()))[table.index]
            table = table.assign(
                label=[own.name for own in given], role=["audit" if own.audit else "" for own in given]
            )
            is_main = plan.source == source if plan else "labels.csv" not in draft.files
            write_table(
                table,
                draft.stage("labels.csv" if is_main else f"labels_{source}.csv", f"Your labels of {source}."),
            )


def add_classes(draft: Draft) -> None:
    """Write each object's class, the counts and the sorter."""
    sorting = draft.bench.sorting
    if (plan := sorting.plan) is None or "labels.csv" not in draft.files:
        return
    from picksort.sorting.model import write_sorter
    from picksort.sorting.sort import summarise
    from picksort.sorting.statistics import write_counts

    if sorting.current is None or out_of_date(draft.bench, "features"):
        sorting.measure(plan, draft.progress)
    classifier = sorting.measured().classifier
    taught, collection = classifier.taught(), classifier.collection
    if taught.trained is None:
        draft.notes.append("Nothing is sorted yet, since that needs labels of two classes.")
        return
    result = summarise(collection, taught.labelling, taught.trained, progress=draft.progress)
    classes, counts = result.classes, result.counts
    write_table(
        classes, draft.stage("classes.csv", f"The class and confidence of each of {len(classes):,} objects.")
    )
    write_counts(counts, draft.stage("counts.csv", "The count of each class, overall and in each field."))
    write_sorter(taught.trained.model, draft.stage("sorter.safetensors", "The trained classifier."))
    cutting = {
        "images": [],
        "picks": ["--picks", draft.picks, "--box", plan.box],
        "windows": ["--window", plan.box],
    }
    outs = "--out", "$OUT/classes.csv", "--counts", "$OUT/counts.csv"
    draft.command("sort", "$IMAGES", *cutting[plan.source], "--model", "sorter.safetensors", *outs)
    draft.notes += [f"{item.ref} was not sorted: {item.reason}." for item in collection.skipped[:20]]
    _report_classes(draft.page, classifier, result)


def _report_classes(page: Page, classifier: "Classifier", result: "Sorted") -> None:
    """The counts, the accuracy with its basis, and some members of each class."""
    from picksort.sorting.pictures import members_figure
    from picksort.sorting.plots.classes import confusion_figure

    objects, labelling, counts = classifier.collection.objects, classifier.labelling(), result.counts
    page.heading("Classes")
    page.text(
        f"{objects.listed:,} {classifier.source}, sorted from {(labelling.classes >= 0).sum():,} labels."
    )
    overall = counts[counts["by"] == "all"]
    table = pd.DataFrame(
        {"Class": overall["label"], "Count": overall["count"], "Share": overall["share"].map("{:.1%}".format)}
    )
    if "corrected" in overall and overall["corrected"].notna().all():
        limits = zip(overall["corrected_low"], overall["corrected_high"], strict=True)
        table["Corrected by the audit"] = overall["corrected"].round().astype(int)
        table["95% interval"] = [f"{low:.0f} to {high:.0f}" for low, high in limits]
    page.table(table)
    if found := result.assessment:
        if found.source == "audit":
            page.text(
                f"Accuracy: {found.accuracy}, from a blind audit of {found.count:,} objects drawn at random."
            )
        else:
            page.text(
                f"Cross-validated accuracy: {found.accuracy.value:.1%}. A rough guide: only an audit is fair."
            )
        page.picture(confusion_figure(found.confusion, found.source), "True classes against predicted ones.")
    labels = result.classes["label"].astype(pd.CategoricalDtype(labelling.names))
    if len(shown := labels[~labelling.audit[: objects.listed]]):
        page.picture(members_figure(objects, shown))
