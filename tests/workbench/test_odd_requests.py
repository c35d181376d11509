"""Whatever a stale or confused page sends, the answer is a result or a sentence, never a crash."""

from hypothesis import given, settings
from hypothesis import strategies as st

from tests.workbench.harness import picks_csv

NUMBERS = st.sampled_from([-1, 0, 1, 2, 11, 10**30])
PLACES = st.sampled_from([-1e7, -0.5, 0, 33.3, 1e7])
NAMES = st.sampled_from(["", " ", "a", "b", "a\nb", "\0", "1", "é" * 500])
SOME = st.lists(NUMBERS, max_size=3)
ACTIONS = {
    "pick/images/{n}/mark": {"x": PLACES, "y": PLACES, "label": st.sampled_from(["example", "junk"])},
    "pick/images/{n}/delete": {"x": PLACES, "y": PLACES, "radius": PLACES},
    "pick/images/{n}/paint": {"points": st.lists(st.tuples(PLACES, PLACES), max_size=2), "radius": PLACES},
    "pick/images/{n}/complete": {"on": st.booleans()},
    "pick/images/{n}/accept": {},
    "pick/images/{n}/clear": {},
    "pick/diameter": {"diameter": st.none() | NUMBERS | NAMES},
    "images/stacks": {"z": NAMES.filter(lambda name: name != "1")},
    "sort/classes/add": {"name": NAMES},
    "sort/classes/rename": {"name": NAMES, "to": NAMES},
    "sort/classes/delete": {"name": NAMES},
    "{base}/label": {"objects": SOME, "name": st.none() | NAMES},
    "{base}/inside": {"layout": NUMBERS, "nodes": SOME},
    "{base}/describe": {"objects": SOME},
    "{base}/skip": {"object": NUMBERS},
    "{base}/audit": {"count": NUMBERS},
    "{base}/answer": {"object": NUMBERS, "name": NAMES},
    "clean/ctf/exclude": {"images": SOME, "excluded": st.booleans()},
    "clean/rounds/x/verdict": {"classes": SOME, "keep": st.none()},
    "undo": {},
}
VIEWS = [
    *(
        "pick",
        "pick/curve",
        "pick/images/{n}",
        "images/{n}",
        "images/1/tiles/{n}/0/{n}",
        "refine/pictures/map",
    ),
    *(
        "{base}/summary",
        "{base}/assessment",
        "{base}/layout",
        "{base}/map/1",
        "{base}/queue",
        "{base}/behind",
    ),
    *("{base}/fields/{n}", "{base}/objects/{n}", "{base}/like?name=a", "{base}/members?name=a&labelled=0"),
    *("clean/ctf", "clean/ctf/{n}", "clean/classes", "refine"),
]
STEPS = st.one_of(st.tuples(st.just(path), st.fixed_dictionaries(body)) for path, body in ACTIONS.items())


def test_any_order_of_actions_leaves_every_view_working(connect, folder, truth):
    client = connect(folder)
    client.upload("picks", picks_csv({"m0.mrc": truth["m0.mrc"][:12]}))
    base = client.measure("picks", box=32)
    client.post(f"{base}/label", objects=[3], name="a")
    client.post(f"{base}/label", objects=[4], name="b")

    @settings(max_examples=60, phases=["generate"])
    @given(
        st.lists(st.tuples(STEPS, NUMBERS), max_size=6), st.lists(st.sampled_from(VIEWS), max_size=6), NUMBERS
    )
    def check(steps, views, number):
        answers = [client.http.post(path.format(n=n, base=base), json=body) for (path, body), n in steps]
        answers += [client.http.get(path.format(n=number, base=base)) for path in views]
        assert all(answer.status_code == 200 or answer.json()["error"] for answer in answers)
        if not client.get("state")["edition"]:
            client.post("redo")

    check()
