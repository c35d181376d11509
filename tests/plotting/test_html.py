import pandas as pd

from picksort.plotting.html import Page
from picksort.plotting.style import new_figure

MARKUP = '"><script>alert(1)</script>'


def test_every_part_keeps_text_as_text_and_holds_its_pictures(tmp_path):
    page = Page(MARKUP)
    page.heading(MARKUP)
    page.text(MARKUP)
    page.code([MARKUP])
    page.facts({MARKUP: MARKUP})
    page.table(pd.DataFrame({MARKUP: [MARKUP, None]}))
    page.picture(new_figure(1, 1), MARKUP)
    page.write(tmp_path / "page.html")
    text = (tmp_path / "page.html").read_text()
    assert "<script" not in text
    assert text.count("&quot;&gt;&lt;script&gt;") == 11
    assert text.count("src=") == text.count('src="data:image/png;base64,iVBOR') == 1
