import pytest

from tests.workbench.harness import TOKEN

HOME = "http://127.0.0.1:8765"


@pytest.fixture
def client(connect, folder, truth):
    return connect(folder)


@pytest.mark.parametrize(
    "path", ["/", "/api/state", "/main.js", "/wrong/api/state", f"/{TOKEN}x/", f"/x/{TOKEN}/", "/é/"]
)
def test_nothing_is_served_without_the_token(client, path):
    answer = client.http.get(HOME + path)
    assert (answer.status_code, TOKEN in answer.text) == (403, False)


@pytest.mark.parametrize(
    ("headers", "status"),
    [
        ({"Host": "localhost:9000", "Origin": "http://localhost:9000"}, 200),
        ({"Host": "[::1]:8765"}, 200),
        ({"Host": "other.example"}, 403),
        ({"Host": "localhost.other.example"}, 403),
        ({"Origin": "http://127.0.0.1:9999"}, 403),
        ({"Origin": "null"}, 403),
    ],
)
def test_a_tunnel_is_let_in_but_no_other_host_or_page(client, headers, status):
    assert client.http.post("pick/diameter", json={"diameter": 30}, headers=headers).status_code == status
    assert ("diameter" in client.get("state")["settings"]) == (status == 200)


def test_the_page_is_served_with_its_policy_and_no_cookie(client):
    answer = client.http.get(f"{HOME}/{TOKEN}")
    assert str(answer.url) == f"{HOME}/{TOKEN}/"
    assert "main.js" in answer.text
    assert "default-src 'self'" in answer.headers["content-security-policy"]
    assert "set-cookie" not in answer.headers


def test_only_the_page_the_images_and_the_exports_are_served(client, folder):
    (folder / "notes.txt").write_text("private")
    client.post("pick/images/1/mark", x=50, y=50, label="example")
    exported = client.export()
    (exported / "link.txt").symlink_to(folder / "notes.txt")
    paths = [
        "%2e%2e/guard.py",
        "api/images/4",
        "api/images/notes.txt/thumbnail",
        "api/exports/%2e%2e/project.sqlite",
    ]
    for path in (*paths, f"api/exports/{exported.name}/link.txt"):
        assert client.http.get(f"{HOME}/{TOKEN}/{path}").status_code in (400, 404)
    assert b"private" not in client.get(f"exports/{exported.name}")
    assert "not a file's name" in client.upload("picks", "image,x,y", "../../../notes.txt", "refused")
    assert (folder / "notes.txt").read_text() == "private"


def test_a_request_past_the_limit_names_another_way(client, monkeypatch):
    monkeypatch.setattr("picksort.workbench.server.guard.MOST_BYTES", 100)
    answer = client.http.post("import/picks", json={"files": [{"name": "a.csv", "content": "A" * 200}]})
    assert (answer.status_code, "when you start the workbench" in answer.json()["error"]) == (413, True)
