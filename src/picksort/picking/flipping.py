"""``pick --ctf``: images that are phase-flipped as they are read."""

from collections.abc import Iterable
from dataclasses import dataclass, fields

from picksort.core.reference import Ref
from picksort.io.ctf_tables import CtfSource
from picksort.io.image_set import ImageSet
from picksort.io.images import Image
from picksort.particles.ctf_lookup import CtfLookup


@dataclass(frozen=True, kw_only=True)
class FlippedImages(ImageSet):
    """An image whose fit failed, or that the table lacks, cannot be read."""

    lookup: CtfLookup

    def read(self, ref: Ref) -> Image:
        return self.lookup.flipped(ref, super().read(ref))


def flipped(images: ImageSet, table: CtfSource, others: Iterable[str]) -> FlippedImages:
    """The same images, flipped by a CTF table. ``others`` are further images that may be read."""
    own = {field.name: getattr(images, field.name) for field in fields(ImageSet) if field.init}
    return FlippedImages(
        **own, lookup=CtfLookup(table, dict.fromkeys([*images.names, *others]), pixel_size=images.pixel_size)
    )
