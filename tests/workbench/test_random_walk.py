"""A seeded walk over the workbench's actions. After each, the page, the store and an export must agree.

Whether a result is current is judged here from what the page shows, without the workbench's fingerprints.
"""

import json
import random
import shutil
from collections import Counter
from contextlib import suppress
from itertools import product
from pathlib import Path

import pandas as pd
import pytest
import starfile

from picksort.core.errors import CancelledError, PicksortError
from picksort.io.images import write_mrc
from picksort.plotting.html import Page
from picksort.simulate.micrographs import Scene, simulate_micrograph
from picksort.workbench.out_of_date import RESULTS
from picksort.workbench.pick.picker import ENOUGH_ELSEWHERE
from tests.workbench.test_out_of_date import PROJECT

NEW_IMAGES = Scene(size=(230, 281), diameter=32, pixel_size=5, snr=1)
NAMES = "round", "long, thin", 'the "rest"'
EDITS = "mark", "delete", "paint", "complete", "threshold", "diameter", "leave_out", "optics", "verdict"
LABELS = "label", "label", "edit_class", "audit", "answer"
OTHERS = "train", "fit", "classify", "another_round", "add_image", "restart", "undo", "undo", "undo_and_redo"


class Walk:
    """Starts from a project with picks, fits, classes and a map. An action may be refused, but may not fail."""

    def __init__(self, connect, folder, seed):
        self.connect, self.folder, self.rng = connect, shutil.copytree(PROJECT, folder), random.Random(seed)
        self.made_from, self.seen = {}, Counter()
        self.open()
        for result in ("ctf", "classes", "map"):
            self.record(result, self.inputs(result))
        self.train()
        self.label()
        self.label()

    def open(self):
        self.client = self.connect(self.folder)
        self.client.session.stop_watching()
        self.get, self.bench = self.client.get, self.client.session.bench

    def send(self, path, **body):
        answer = self.client.http.post(path, json=body, params={"confirmed": True})
        assert answer.status_code in (200, 400), answer.text
        return answer.status_code == 200

    def settle(self):
        self.client.session.tend()
        for job in self.client.session.jobs.latest.values():
            assert job.ended.wait(600) and "unexpectedly" not in job.error

    @property
    def settings(self):
        return self.get("state")["settings"]

    @property
    def images(self):
        return self.client.ids

    def some_image(self):
        return self.rng.choice(list(self.images.values()))

    def some_place(self, image):
        """Mostly on a pick."""
        if (picks := sorted(self.picks(image))) and self.rng.random() < 0.7:
            return self.rng.choice(picks)
        return self.rng.randrange(20, 200), self.rng.randrange(20, 200)

    # What the page shows.

    def picks(self, image):
        drawn, threshold = self.get(f"pick/images/{image}"), self.settings["threshold"]
        found = [(x, y) for x, y, score in zip(*drawn["picks"], strict=True) if score >= threshold]
        return set() if drawn["left_out"] else {*found, *map(tuple, drawn["example"])}

    def marks(self):
        """Of the images in use: whether each is fully annotated, its examples and its junk."""
        drawn = {name: self.get(f"pick/images/{image}") for name, image in self.images.items()}
        marked = {name: own for name, own in drawn.items() if own["example"] or own["junk"]}
        return {
            name: (own["complete"], own["example"], own["junk"])
            for name, own in marked.items()
            if not own["left_out"]
        }

    def inputs(self, result):
        settings, fits = self.settings, self.get("clean/ctf")
        optics, diameter = settings.get("optics"), self.get("state")["diameter"]
        if result == "picker":
            marks = self.marks()
            others = {name: own[1:] for name, own in marks.items() if not own[0]}
            is_enough = sum(len(examples) for examples, _ in others.values()) >= ENOUGH_ELSEWHERE
            return others if is_enough else {name: own[1:] for name, own in marks.items()}, diameter
        if result == "ctf":
            return optics, self.images
        if result == "classes":
            used = {image: (self.picks(image), fits["fits"].get(str(image))) for image in fits["usable"]}
            return used, optics, diameter
        if result == "map":
            shown = self.get("clean/classes")
            return (
                shown.get("run"),
                shown.get("kept"),
                [own["class"] for own in shown.get("classes", ()) if own["kept"]],
            )
        return {image: picks for image in self.images.values() if (picks := self.picks(image))}

    def identity(self, result):
        """Which making of a result is in force. Undo brings back an earlier one."""
        settings = self.settings
        if result == "features":
            return self.get("state")["edition"]
        if result == "audit":
            return settings.get("audit", {}).get("picks", {}).get("run")
        return (
            settings.get("clean", {}).get("stacks")
            if result == "classes"
            else settings.get(result, {}).get("run")
        )

    def record(self, result, inputs):
        self.made_from[result, self.identity(result)] = inputs

    # The actions.

    def mark(self):
        x, y = self.some_place(image := self.some_image())
        self.send(f"pick/images/{image}/mark", x=x + 1, y=y, label=self.rng.choice(["example", "junk"]))

    def delete(self):
        x, y = self.some_place(image := self.some_image())
        self.send(f"pick/images/{image}/delete", x=x, y=y, radius=9)

    def paint(self):
        points = [self.some_place(image := self.some_image()), self.some_place(image)]
        self.send(f"pick/images/{image}/paint", points=points, radius=12, erase=self.rng.random() < 0.3)

    def complete(self):
        image = self.some_image()
        self.send(f"pick/images/{image}/complete", on=not self.get(f"pick/images/{image}")["complete"])

    def threshold(self):
        self.send("pick/threshold", threshold=self.rng.choice([0.2, 0.43, 0.57]))

    def diameter(self):
        self.send("pick/diameter", diameter=self.rng.choice([30, 34, "160A"]))

    def leave_out(self):
        image = self.some_image()
        self.send("clean/ctf/exclude", images=[image], excluded=image not in self.get("pick")["left_out"])

    def optics(self):
        optics = self.settings["optics"]
        name, values = self.rng.choice([("pixel_size", [4.8, 5]), ("voltage_kv", [200, 300])])
        self.send("clean/optics", **{name: next(own for own in values if own != optics.get(name))})

    def verdict(self):
        if shown := self.get("clean/classes"):
            number, keep = self.rng.choice(shown["classes"])["class"], self.rng.choice([True, False, None])
            self.send(f"clean/rounds/{shown['run']}/verdict", classes=[number], keep=keep)

    def job(self, result, work):
        """Run a job. Now and then the user edits while it runs, or stops it."""
        inputs, meanwhile = self.inputs(result), [self.rng.choice([*EDITS, "stop", *[None] * 6])]

        def progress(stage, done, total):
            if stage != "Starting" and meanwhile and (action := meanwhile.pop()):
                getattr(self, action)()

        with suppress(PicksortError, CancelledError):
            work(progress)
            self.record(result, inputs)
            return True
        return False

    def stop(self):
        raise CancelledError

    def train(self):
        self.job("picker", lambda progress: self.bench.training.train("blob", progress))
        self.settle()

    def fit(self):
        self.job("ctf", self.bench.fitting.fit)

    def classify(self):
        self.send("clean/ctf/fit")
        self.settle()
        self.record("ctf", self.inputs("ctf"))
        self.job("classes", lambda progress: self.bench.cleaning.classify(3, 16, progress))

    def another_round(self):
        self.send("clean/again", count=2)

    def objects(self):
        """The start of the objects' paths, after measuring them as the page does. None if there are none."""
        if not self.get("state")["edition"]:
            self.send("sort/measure", source="picks", box=24, features="classic")
            self.settle()
            self.record("features", self.inputs("features"))
        return (edition := self.get("state")["edition"]) and f"sort/{edition}"

    def label(self):
        if base := self.objects():
            for name in self.rng.sample(NAMES, 2):
                count = self.get(f"{base}/summary")["objects"]
                self.send(f"{base}/label", objects=self.rng.choices(range(count), k=2), name=name)

    def edit_class(self):
        name, other = self.rng.sample(NAMES, 2)
        if self.rng.random() < 0.5:
            self.send("sort/classes/rename", name=name, to=other)
        else:
            self.send("sort/classes/delete", name=name)

    def audit(self):
        if (base := self.objects()) and self.send(f"{base}/audit", count=4):
            self.record("audit", self.made_from["features", self.identity("features")])
            self.answer()

    def answer(self):
        if base := self.objects():
            before = self.identity("audit")
            if before and self.send(f"{base}/audit/complete") and self.identity("audit") != before:
                self.record("audit", self.made_from["features", self.identity("features")])
            for own in self.get(f"{base}/queue", audit=True):
                self.send(f"{base}/answer", object=own, name=self.rng.choice([*NAMES[:2], None]))

    def add_image(self):
        number = len(self.images)
        write_mrc(simulate_micrograph(NEW_IMAGES, number).pixels, self.folder / f"a{number}.mrc", 5)
        self.client.look()

    def shown(self):
        return self.settings, self.get("pick"), self.get("clean/ctf"), self.get("clean/classes"), self.marks()

    def restart(self):
        before = self.shown()
        self.client.close()
        self.open()
        assert self.shown() == before

    def undo(self):
        self.send("undo")

    def undo_and_redo(self):
        before = self.shown()
        if self.send("undo"):
            self.settle()
            assert self.send("redo")
            self.settle()
            assert self.shown() == before

    # The checks.

    def step(self, action):
        getattr(self, action)()
        self.settle()
        self.check_results()
        edition = self.identity("features")
        assert self.send("exports")
        self.settle()
        job = self.client.session.jobs.latest["export"]
        assert job.status == "done", job.error
        if self.identity("features") != edition:
            self.record("features", self.inputs("features"))
        texts = [found["text"] for name in RESULTS if (found := self.get(f"results/{name}"))]
        assert [
            note for note in job.result["notes"] if " out of date" in note and "repeat.sh" not in note
        ] == texts
        self.check_picks(exported := Path(job.result["folder"]))
        self.check_particles(exported)
        self.check_classes(exported)
        return exported

    def check_results(self):
        for result in ("picker", "ctf", "classes", "map", "features", "audit"):
            if (key := (result, self.identity(result))) in self.made_from and key[1]:
                is_current = self.client.changed(result) is None
                self.seen[result, is_current] += 1
                if is_current and (result != "audit" or self.shows_audit()):
                    assert self.inputs(result) == self.made_from[key], result

    def shows_audit(self):
        """It does not once none of its objects is picked any more."""
        return (base := self.objects()) and self.get(f"{base}/summary")["audit"]["drawn"]

    def stored(self, kind):
        rows = self.bench.store.database.read("SELECT value FROM facts WHERE kind = ?", kind)
        return [json.loads(value) for (value,) in rows]

    def check_picks(self, exported):
        summary, images = self.get("pick"), pd.read_csv(exported / "images.csv", index_col="name")
        picks = by_image(exported / "picks.csv")
        for name, image in self.images.items():
            shown, own = self.picks(image), picks.get(name, pd.DataFrame(columns=["x", "y"]))
            assert set(zip(own["x"], own["y"], strict=True)) == shown
            assert len(own) == summary["counts"].get(str(image), 0) == images["picks"].fillna(0)[name]
            assert images["use"][name] == 0 or image not in summary["left_out"]
        examples = {name: len(rows) for name, rows in by_image(exported / "examples.csv").items()}
        assert examples == {name: len(own) + len(junk) for name, (_, own, junk) in self.marks().items()}
        assert sum(examples.values()) == summary["examples"] + summary["junk"]
        corrections = json.loads((exported / "corrections.json").read_text("utf-8"))
        assert Counter(mark[2] for own in corrections for mark in own["marks"]) == Counter(
            self.stored("mark")
        )
        assert sum(len(own["paint"]) for own in corrections) == len(self.stored("stroke"))

    def check_particles(self, exported):
        usable = {name for name, image in self.images.items() if image in self.get("clean/ctf")["usable"]}
        left_out = {name for name, image in self.images.items() if image in self.get("pick")["left_out"]}
        if fits := by_image(exported / "ctf.csv"):
            assert {name for name, own in fits.items() if own["status"].item() == "ok"} == usable
        kept = Counter()
        for star in exported.glob("*[sd].star"):  # particles.star, refined.star and picks.star
            blocks = starfile.read(star, always_dict=True)
            names = Counter(Path(name).name for name in [*blocks.values()][-1].get("rlnMicrographName", ()))
            assert not left_out & names.keys()
            kept = names if star.name == "particles.star" else kept
        assert kept.total() == self.get("clean/classes").get("kept", 0)
        counts = pd.read_csv(exported / "images.csv", index_col="name").get("particles", pd.Series())
        assert counts[counts > 0].to_dict() == kept

    def check_classes(self, exported):
        labels = pd.concat([pd.DataFrame(), *by_image(exported / "labels.csv").values()])
        assert len(labels) == len(self.stored("label"))
        if not (len(labels) and (base := self.objects())):
            return
        summary = self.get(f"{base}/summary")
        assert summary["trained"] == (exported / "counts.csv").exists()
        if not summary["trained"]:
            return
        shown, classes = (
            {own["name"]: own["count"] for own in summary["classes"]},
            by_image(exported / "classes.csv"),
        )
        counts = pd.read_csv(exported / "counts.csv").query("by == 'all'").set_index("label")
        assert (
            +Counter(counts["count"].to_dict())
            == +Counter(shown)
            == Counter(pd.concat(classes.values())["label"])
        )
        assert summary["objects"] == sum(self.get("pick")["counts"].values())
        for name, own in classes.items():
            field = self.get(f"{base}/fields/{self.images[name]}")["counts"]
            assert +Counter(dict(zip(shown, field, strict=True))) == Counter(own["label"])
        if self.client.changed("audit") is not None or not self.shows_audit():
            assert "corrected_low" not in counts.dropna(axis=1)


def by_image(path):
    """A table's rows by their image's file name. Empty if there is no such table."""
    if not path.exists():
        return {}
    return {Path(name).name: rows for name, rows in pd.read_csv(path).groupby("image")}


def actions(seed):
    """All the actions, in a random order."""
    listed = [*EDITS, *LABELS, *OTHERS]
    return random.Random(seed).sample(listed, len(listed))


@pytest.mark.parametrize("seed", [1])
def test_the_page_the_store_and_the_export_agree_after_every_step(connect, folder, monkeypatch, seed):
    monkeypatch.setattr(Page, "picture", lambda *_: None)  # Drawing would take most of the time.
    walk = Walk(connect, folder, seed)
    for action in actions(seed):
        print(action)  # noqa: T201 - A failure shows the way to it.
        walk.step(action)
    assert set(product(("picker", "ctf", "classes", "features", "audit"), (True, False))) <= walk.seen.keys()
