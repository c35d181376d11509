"""The manual's Python examples run, and their results draw themselves."""

import ast
import pickle
import re
from pathlib import Path

import pandas as pd

DOCS = Path(__file__).resolve().parents[1] / "docs"


def examples(page):
    return re.findall(r"```python\n(.*?)```", (DOCS / page).read_text("utf-8"), re.DOTALL)


def test_every_example_runs_as_a_notebook_cell(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    names, pictures = {}, 0
    for cell in examples("python.md"):
        body = ast.parse(cell).body
        shown = body.pop().value if isinstance(body[-1], ast.Expr) else None
        exec(compile(ast.Module(body, []), "python.md", "exec"), names)
        if shown:
            assert "data:image/png" in eval(ast.unparse(shown), names)._repr_html_()
            pictures += 1
    assert pictures == 4
    picks = names["picks"]
    assert type(picks[picks["score"] > 0.6]) is type(pickle.loads(pickle.dumps(picks))) is pd.DataFrame


def test_the_sorting_guides_example_sorts_the_cells():
    names = {}
    exec("\n".join(examples("sorting.md")), names)
    assert (names["result"].classes["label"] == names["truth"]).mean() > 0.7
    assert names["table"].columns[-2:].tolist() == ["area", "peak"]
    assert len(names["cells"].suggest(names["labelling"], 5, names["trained"])) == 5
