"""PNG, JPEG and BMP."""

import io
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

import numpy as np
from PIL import BmpImagePlugin, JpegImagePlugin, PngImagePlugin

from picksort.core.errors import BadImageError
from picksort.io.images.layout import Series, series_of
from picksort.io.limits import check_length

# ``PIL.Image.open`` would apply Pillow's own limit on size, which real micrographs pass.
_KINDS = {b"\x89P": PngImagePlugin.PngImageFile, b"BM": BmpImagePlugin.BmpImageFile}
_MOST_PIXELS_A_BYTE = 1100


@contextmanager
def open_series(path: Path) -> Iterator[list[Series]]:
    """The file's one image. Transparency is left out, and a palette is looked up."""
    content = path.read_bytes()
    with io.BytesIO(content) as file:  # On a real file, Pillow would allocate any length that a chunk claims.
        start = content[:26]
        picture = _KINDS.get(start[:2], JpegImagePlugin.JpegImageFile)(file)
        is_png, (width, height) = picture.format == "PNG", picture.size
        if is_png and getattr(picture, "n_frames", 1) > 1:
            raise BadImageError("it is an animation; save its frames as a TIFF")
        bits = start[24] if is_png else 8
        is_grey = picture.mode in ("1", "L", "LA", "I", "I;16", "F") or (is_png and start[25] == 4)

        def frame(_: tuple[int, ...]) -> np.ndarray:
            if bits == 16 and picture.mode.startswith("RGB"):  # Pillow would keep 8 bits.
                import imagecodecs

                return imagecodecs.png_decode(content)[..., : 1 if is_grey else 3]
            if is_grey or picture.mode == "RGB":
                return np.asarray(picture.getchannel(0) if picture.mode == "LA" else picture)
            # Going through RGBA keeps Pillow from warning about palettes with transparency.
            return np.asarray(picture.convert("RGBA"))[..., :3]

        series = series_of("YXS", (height, width, 1 if is_grey else 3), frame, 0)
        check_length(len(content), width * height * bits // 8 // _MOST_PIXELS_A_BYTE)
        yield [series]
