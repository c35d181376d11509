"""Whatever a stale or confused page sends, it is done, or refused in a sentence with nothing changed."""

import random

from tests.workbench.harness import picks_csv

NUMBERS = [-1, 0, 1, 2, 11, 10**30]
PLACES = [-1e7, -0.5, 0, 33.3, 1e7]
NAMES = ["", " ", "a", "b", "a\nb", "\0", "1", "é" * 500]
ODD = {
    int: NUMBERS,
    float: PLACES,
    str: NAMES,
    bool: [True, False, None],
    list: [[], [-1], [0, 0], [1, 10**30], [[1e7, -1e7]], [[0, 0], [0, 0]]],
}
ACTIONS = {
    "pick/images/{n}/mark": {"x": 50.0, "y": 60.0, "label": "example"},
    "pick/images/{n}/paint": {"points": [[300, 300]], "radius": 9.0},
    "pick/images/{n}/accept": {},
    "pick/images/{n}/delete": {"x": 50.0, "y": 60.0, "radius": 5.0},
    "pick/images/{n}/complete": {"on": True},
    "pick/images/{n}/clear": {},
    "pick/diameter": {"diameter": 30},
    "sort/classes/add": {"name": "c"},
    "sort/classes/rename?confirmed=true": {"name": "c", "to": "d"},
    "sort/classes/delete?confirmed=true": {"name": "d"},
    "{base}/label": {"objects": [5], "name": "a"},
    "{base}/skip": {"object": 6},
    "{base}/audit": {"count": 1},
    "clean/optics": {"voltage_kv": 300.0},
    "clean/ctf/exclude": {"images": [2], "excluded": True},
    "undo": {},
}
"""Each with a good body. In this order, all but ``skip`` change the project."""
OTHERS = {
    "{base}/inside": {"layout": 1, "nodes": [0]},
    "{base}/describe": {"objects": [0]},
    "{base}/answer": {"object": 0, "name": "a"},
    "clean/rounds/x/verdict": {"classes": [1], "keep": True},
    "images/stacks": {"z": "max"},
}
VIEWS = [
    *("pick", "pick/curve", "pick/images/{n}", "images", "images/{n}", "images/1/tiles/0/0/0"),
    *("{base}/summary", "{base}/assessment", "{base}/layout", "{base}/queue", "{base}/fields/{n}"),
    *("{base}/objects/{n}", "clean/ctf", "clean/classes", "refine", "results/features", "results/picks"),
]
"""With ``n`` at 1, these must work in any state."""
OTHER_VIEWS = [
    *("images/1/tiles/{n}/0/{n}", "refine/pictures/map", "{base}/map/{n}", "clean/ctf/{n}", "results/{n}"),
    *("{base}/like?name=a", "{base}/members?name=a&labelled=0"),
]


def work_in(client):
    """All that the user has done."""
    return client.session.bench.store.database.read("SELECT * FROM facts")


def is_refusal(answer):
    return answer.status_code == 400 and answer.json()["error"].endswith(".") and "`" not in answer.text


def test_good_requests_are_done_and_odd_ones_leave_every_view_working(connect, folder, truth):
    client, rng = connect(folder), random.Random(0)
    client.upload("picks", picks_csv({"m0.mrc": truth["m0.mrc"][:12]}))
    base = client.measure("picks", box=32)
    client.post(f"{base}/label", objects=[3], name="a")
    client.post(f"{base}/label", objects=[4], name="b")
    for path, body in ACTIONS.items():
        before = work_in(client)
        client.post(path.format(n=1, base=base), **body)
        assert (work_in(client) != before) == ("skip" not in path), path

    requests, outcomes = list((ACTIONS | OTHERS).items()), []
    for path, good in rng.choices(requests, k=250):
        body = {name: rng.choice(ODD[type(own)]) if rng.random() < 0.5 else own for name, own in good.items()}
        before, number = work_in(client), rng.choice([1, 1, *NUMBERS])
        answer = client.http.post(path.format(n=number, base=base), json=body)
        outcomes.append(answer.status_code)
        assert answer.status_code == 200 or (is_refusal(answer) and work_in(client) == before), (path, body)
        if client.get("state")["edition"] is None:
            client.post("redo")
        client.get(rng.choice(VIEWS).format(n=1, base=base))
        answer = client.http.get(rng.choice(VIEWS + OTHER_VIEWS).format(n=number, base=base))
        assert answer.status_code == 200 or is_refusal(answer), answer.url
    assert min(outcomes.count(200), outcomes.count(400)) > 60
