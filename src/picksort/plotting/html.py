"""Self-contained HTML pages: one file with its pictures inside, no script, and users' text kept as text."""

import base64
import html
from collections.abc import Iterable, Mapping
from pathlib import Path
from typing import TYPE_CHECKING

import pandas as pd

from picksort.plotting.display import figure_png

if TYPE_CHECKING:
    from matplotlib.figure import Figure

_POLICY = "default-src 'none'; img-src data:; style-src 'unsafe-inline'"
_STYLE = """
body { font: 15px/1.55 system-ui, sans-serif; color: #1c2430; max-width: 960px; margin: 40px auto; padding: 0 24px }
h1 { font-size: 26px; margin-bottom: 4px; overflow-wrap: anywhere }
h2 { font-size: 19px; margin-top: 40px; padding-bottom: 6px; border-bottom: 1px solid #dde2e9 }
table { display: block; overflow-x: auto; border-collapse: collapse; margin: 12px 0 }
th, td { padding: 5px 14px; border-bottom: 1px solid #e8ebf0; text-align: right }
td { font-variant-numeric: tabular-nums }
td:first-child, .facts td { overflow-wrap: anywhere }
th { color: #566173; font-weight: 600 }
th:first-child, td:first-child, .facts td { text-align: left }
figure { margin: 18px 0; break-inside: avoid }
figcaption { color: #566173; font-size: 13px }
li { margin: 4px 0; overflow-wrap: anywhere }
.verdict { font-size: 18px; background: #f3f5f8; border-left: 4px solid #0072b2; margin: 18px 0; padding: 2px 20px }
img { max-width: 100% }
pre { background: #f3f5f8; padding: 14px; border-radius: 8px; white-space: pre-wrap; overflow-wrap: anywhere }
"""


class Page:
    """A page built from the top down. Every argument is text, never markup.

    With ``reload_seconds``, a browser reads the file again that often.

    Examples
    --------
    >>> page = Page("Results")
    >>> page.text("Kept <b>")
    >>> "Kept &lt;b&gt;" in page.html()
    True
    """

    def __init__(self, title: str, reload_seconds: int | None = None) -> None:
        self._title, self._parts = title, [_tag("h1", title)]
        self._reload = f'<meta http-equiv="refresh" content="{reload_seconds}">' if reload_seconds else ""

    def heading(self, text: str) -> None:
        """Start a section."""
        self._parts.append(_tag("h2", text))

    def text(self, text: str) -> None:
        """Add a paragraph."""
        self._parts.append(_tag("p", text))

    def verdict(self, sentences: Iterable[str]) -> None:
        """Add the few sentences that matter most, set off from the rest."""
        self._parts.append(f'<div class="verdict">{"".join(_tag("p", text) for text in sentences)}</div>')

    def items(self, items: Iterable[str]) -> None:
        """Add a list."""
        self._parts.append(f"<ul>{''.join(_tag('li', text) for text in items)}</ul>")

    def code(self, lines: Iterable[str]) -> None:
        """Add commands."""
        self._parts.append(_tag("pre", "\n".join(lines)))

    def facts(self, facts: Mapping[str, object]) -> None:
        """Add names with their values."""
        rows = "".join(f"<tr>{_tag('th', name)}{_tag('td', value)}</tr>" for name, value in facts.items())
        self._parts.append(f'<table class="facts">{rows}</table>')

    def table(self, table: pd.DataFrame) -> None:
        """Add a table without its index. Round its numbers first."""
        rows = ["".join(_tag("th", name) for name in table.columns)]
        for row in table.itertuples(index=False):
            rows.append("".join(_tag("td", "" if pd.isna(value) else value) for value in row))
        self._parts.append(f"<table>{''.join(f'<tr>{row}</tr>' for row in rows)}</table>")

    def picture(self, picture: "Figure | Path", caption: str = "") -> None:
        """Add a figure, or a PNG file."""
        data = base64.b64encode(picture.read_bytes() if isinstance(picture, Path) else figure_png(picture))
        image = f'<img alt="{html.escape(caption)}" src="data:image/png;base64,{data.decode()}">'
        self._parts.append(f"<figure>{image}{_tag('figcaption', caption)}</figure>")

    def html(self) -> str:
        """The whole page."""
        head = (
            '<meta charset="utf-8"><meta name="viewport" content="width=device-width, initial-scale=1">'
            f'<meta http-equiv="Content-Security-Policy" content="{_POLICY}">{self._reload}'
            f"{_tag('title', self._title)}<style>{_STYLE}</style>"
        )
        body = "\n".join(self._parts)
        return f'<!doctype html>\n<html lang="en"><head>{head}</head><body>\n{body}\n</body></html>\n'

    def write(self, path: Path) -> None:
        """Write the page to a path from ``Outputs.stage``."""
        path.write_text(self.html(), encoding="utf-8", errors="replace")


def _tag(name: str, text: object) -> str:
    return f"<{name}>{html.escape(str(text))}</{name}>"
