"""Each image's size and pixel size, which are known without reading its pixels."""

from picksort.core.errors import BadImageError
from picksort.io.images import Layout
from picksort.io.images.planes import find_series
from picksort.workbench.images.library import Entry, Library


class Headers:
    """Reads a file's header once for each version of it."""

    def __init__(self, library: Library) -> None:
        self._library = library
        self._layouts: dict[Entry, Layout | None] = {}

    def size(self, image: int) -> tuple[int, int] | None:
        """The width and height in pixels; None if the file cannot be read."""
        layout = self._layout(image)
        return (layout.count("X"), layout.count("Y")) if layout else None

    def pixel_size(self, image: int) -> float | None:
        """In Å, as the image's file records it."""
        layout = self._layout(image)
        return layout.pixel_size if layout else None

    def _layout(self, image: int) -> Layout | None:
        if (entry := self._library.entries.get(image)) is None:
            return None
        if entry not in self._layouts:
            try:
                layouts = self._library.images([]).read_layouts(entry.ref.image)
                self._layouts[entry] = layouts[find_series(layouts, entry.ref.series)[0]]
            except BadImageError:
                self._layouts[entry] = None
        return self._layouts[entry]
