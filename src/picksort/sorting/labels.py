"""What the user has said about the objects: training labels, the audit sample, and groups."""

from collections.abc import Iterable, Mapping
from dataclasses import dataclass, replace

import numpy as np
import pandas as pd

from picksort.core.errors import PicksortError
from picksort.core.names import some_of
from picksort.core.reference import Ref, table_to_refs
from picksort.io.inputs import natural_order
from picksort.io.labels import AUDIT, UNSURE
from picksort.sorting.metadata import match_rows
from picksort.sorting.methods.sampling import UNLABELLED


def in_order(names: Iterable[str]) -> list[str]:
    """Each name once, with ``a2`` before ``a10``. The empty name is left out."""
    return sorted(set(names) - {""}, key=lambda name: (natural_order(name), name))


@dataclass(frozen=True)
class Labelling:
    """Labels by the objects' positions in a collection. Class numbers index ``names``; -1 is no label.

    Examples
    --------
    >>> import picksort
    >>> labelling = picksort.Labelling.of(4, {0: "live", 2: "dead"}, audit={3: "live"})
    >>> labelling.names, labelling.classes.tolist(), labelling.truth.tolist()
    (['dead', 'live'], [1, -1, 0, -1], [-1, -1, -1, 1])
    """

    names: list[str]
    classes: np.ndarray
    """``(n,)``: the labels to train on."""
    audit: np.ndarray
    """``(n,)``: whether an object was drawn for the audit. These are never trained on or suggested."""
    truth: np.ndarray
    """``(n,)``: the answers given for audit objects."""
    unsure: np.ndarray
    """``(n,)``: whether an audit object was looked at, and could not be judged."""
    groups: np.ndarray | None = None
    """``(n,)``: each object's well, animal or the like. A group stays on one side of every split."""

    @classmethod
    def of(
        cls,
        count: int,
        labels: Mapping[int, str] | None = None,
        audit: Mapping[int, str] | None = None,
        names: Iterable[str] = (),
        unsure: Iterable[int] = (),
    ) -> "Labelling":
        """From class names by position. An audit object not yet answered has ``""``.

        ``names`` fixes the first class numbers, and may hold classes that have no example. ``unsure`` has the
        positions of the audit objects that could not be judged.
        """
        labels, audit = labels or {}, audit or {}
        listed = list(dict.fromkeys([*names, *in_order([*labels.values(), *audit.values()])]))
        numbers = {"": UNLABELLED} | {name: number for number, name in enumerate(listed)}
        classes, truth, drawn = np.full(count, UNLABELLED), np.full(count, UNLABELLED), np.zeros(count, bool)
        classes[list(labels)] = [numbers[name] for name in labels.values()]
        truth[list(audit)] = [numbers[name] for name in audit.values()]
        classes[list(audit)], drawn[list(audit)] = UNLABELLED, True
        unjudged = np.isin(np.arange(count), list(unsure)) & drawn & (truth == UNLABELLED)
        return cls(listed, classes, drawn, truth, unjudged)

    @property
    def learnt(self) -> np.ndarray:
        """The numbers of the classes that have a training label."""
        return np.unique(self.classes[self.classes != UNLABELLED])

    @property
    def dense(self) -> np.ndarray:
        """``classes`` renumbered as positions in ``learnt``, which is how classifiers take them."""
        return np.where(self.classes == UNLABELLED, UNLABELLED, np.searchsorted(self.learnt, self.classes))

    @property
    def given(self) -> np.ndarray:
        """``(n,)``: the class that the user gave, for training or in the audit."""
        return np.maximum(self.classes, self.truth)

    @property
    def unanswered(self) -> np.ndarray:
        """``(n,)``: whether an audit object still waits for its answer."""
        return self.audit & (self.truth == UNLABELLED) & ~self.unsure

    def or_predicted(self, predicted: np.ndarray | None) -> np.ndarray:
        """``(n,)``: each object's training label, or else its prediction, or else -1."""
        return self.classes if predicted is None else np.where(self.classes >= 0, self.classes, predicted)

    def without(self, hidden: np.ndarray) -> "Labelling":
        """The same, less the training labels of a boolean mask."""
        return replace(self, classes=np.where(hidden, UNLABELLED, self.classes))

    def without_audit(self) -> "Labelling":
        """The training labels alone."""
        nothing = np.zeros_like(self.audit)
        return replace(self, audit=nothing, truth=np.full_like(self.truth, UNLABELLED), unsure=nothing)

    def subset(self, kept: np.ndarray) -> "Labelling":
        """The labelling of some of the objects."""
        groups = None if self.groups is None else self.groups[kept]
        return Labelling(
            self.names, self.classes[kept], self.audit[kept], self.truth[kept], self.unsure[kept], groups
        )

    def need_two_classes(self) -> None:
        """Refuse labels from which nothing can be sorted."""
        if len(self.learnt) < 2:
            found = f"all are '{self.names[self.learnt[0]]}'" if len(self.learnt) else "there are none"
            aside = " (audit rows are never trained on)" if self.audit.any() else ""
            raise PicksortError(
                f"Sorting needs labels of at least two classes, but {found}{aside}. "
                "`picksort suggest` chooses images to label."
            )


def place_labels(
    labels: pd.DataFrame, refs: list[Ref], box: float | None, names: Iterable[str] = ()
) -> tuple[pd.DataFrame, list[Ref], Labelling]:
    """Attach the rows of ``read_labels`` to objects.

    Returns the row of each labelled object, indexed by its position; the labelled objects that are not among
    ``refs``, whose positions follow theirs; and the labelling of them all.
    """
    names = [*names, *in_order(labels["label"])]
    rows = _one_row_each(_with_boxes(labels[labels["image"] != ""], refs, box))
    places = table_to_refs(rows)
    found = match_rows(rows, refs)
    outside = np.setdiff1d(np.arange(len(rows)), found)
    outside = outside[np.argsort(rows["image"].to_numpy()[outside], kind="stable")]
    found = np.concatenate([found, outside])
    rows = rows.iloc[found[found >= 0]].set_axis(np.flatnonzero(found >= 0))
    training, audit = (rows.loc[rows[AUDIT] == role, "label"].to_dict() for role in (False, True))
    labelling = Labelling.of(
        len(refs) + len(outside), training, audit, names, rows.index[rows[UNSURE].astype(bool)]
    )
    return rows, [places[row] for row in outside], labelling


def _with_boxes(labels: pd.DataFrame, refs: list[Ref], box: float | None) -> pd.DataFrame:
    """Give each placed label its image's usual box, and refuse labels of the wrong kind for the objects."""
    placed = labels.reindex(columns=["x", "y"]).notna().all(axis=1)
    if box is None:
        if placed.any():
            raise PicksortError(
                "The labels mark places (x, y), so say what to sort: `picks` with `box`, or `window`."
            )
        return labels.drop(columns=["x", "y", "box"], errors="ignore")
    if len(whole := labels.loc[~placed & labels["image"].isin({ref.image for ref in refs}), "image"]):
        raise PicksortError(
            f"Labels of objects in a field need x and y. There are none for {some_of(whole)}."
        )
    boxes = (
        pd.Series([ref.box for ref in refs]).groupby(np.array([ref.image for ref in refs], object)).median()
    )
    return labels.assign(box=labels["image"].map(boxes).astype(float).fillna(box).where(placed))


def _one_row_each(labels: pd.DataFrame) -> pd.DataFrame:
    """Merge rows about one object. If any is an audit row, the object is in the audit."""
    labels = labels.reset_index(drop=True)
    key = pd.Series(pd.factorize(pd.Series(table_to_refs(labels), dtype=object))[0])
    answered = labels["label"].mask(labels["label"] == "").groupby(key)
    if (clash := answered.transform("nunique") > 1).any():
        rows = labels[key == key[clash.idxmax()]]
        both = " and ".join(map(repr, rows["label"][rows["label"] != ""].unique()))
        raise PicksortError(f"{table_to_refs(rows)[0]} has the labels {both}. Keep one.")
    roles = {role: labels[role].groupby(key).transform("any") for role in (AUDIT, UNSURE)}
    merged = labels.assign(label=answered.transform("first").fillna(""), **roles)
    return merged[~key.duplicated()].reset_index(drop=True)
