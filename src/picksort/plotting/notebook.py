"""Results that draw themselves in a notebook."""

import base64
from collections.abc import Iterable
from typing import TYPE_CHECKING

import pandas as pd

from picksort.plotting.display import figure_png

if TYPE_CHECKING:
    from matplotlib.figure import Figure


def as_html(views: Iterable["Figure | pd.DataFrame"]) -> str:
    """Figures and tables, one below another. It needs no plotting backend."""
    return "".join(
        view.to_html(max_rows=12, max_cols=20, notebook=True)
        if isinstance(view, pd.DataFrame)
        else _picture(view)
        for view in views
    )


def _picture(figure: "Figure") -> str:
    encoded = base64.b64encode(figure_png(figure)).decode()
    return f'<div><img alt="figure" style="max-width: 100%" src="data:image/png;base64,{encoded}"></div>'


class Drawn:
    """A result that a notebook shows as its ``views``."""

    def views(self) -> list["Figure | pd.DataFrame"]:
        """The figures and tables that sum it up."""
        raise NotImplementedError

    def _repr_html_(self) -> str:
        return as_html(self.views())
