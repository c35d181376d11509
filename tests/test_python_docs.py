"""The examples of docs/python.md run, and their results draw themselves."""

import ast
import pickle
import re
from pathlib import Path

import pandas as pd

PAGE = Path(__file__).resolve().parents[1] / "docs" / "python.md"


def test_every_example_runs_as_a_notebook_cell(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    names, pictures = {}, 0
    for cell in re.findall(r"```python\n(.*?)```", PAGE.read_text("utf-8"), re.DOTALL):
        body = ast.parse(cell).body
        shown = body.pop().value if isinstance(body[-1], ast.Expr) else None
        exec(compile(ast.Module(body, []), PAGE.name, "exec"), names)
        if shown:
            assert "data:image/png" in eval(ast.unparse(shown), names)._repr_html_()
            pictures += 1
    assert pictures == 4
    picks = names["picks"]
    assert type(picks[picks["score"] > 0.6]) is type(pickle.loads(pickle.dumps(picks))) is pd.DataFrame
