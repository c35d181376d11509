"""What ``pick --maps`` writes: each image's confidence map and mask, the method's stages, and a panel."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import partial
from pathlib import Path

import numpy as np
import torch

from picksort.core.errors import PicksortError
from picksort.core.reference import Ref
from picksort.core.sizes import Size
from picksort.core.stems import output_stems
from picksort.execution.runner import Runner
from picksort.imaging.enlarge import enlarge
from picksort.io.images import Image
from picksort.io.inputs import PathLike
from picksort.io.outputs import Outputs
from picksort.io.rasters import raster_suffix, write_raster
from picksort.picking.apply import sized_for
from picksort.picking.methods.model import PickingModel
from picksort.picking.plots.picks import Panel, thumbnail
from picksort.picking.plots.stages import stages_figure
from picksort.plotting.style import save_figure


@dataclass(frozen=True)
class ImageMaps:
    """One image's maps at the working scale."""

    maps: dict[str, np.ndarray]
    """By name, each ``(c, h, w)``."""
    pixel_size: float | None
    """That of the maps, in Å."""
    picks: Panel


def check_apart(folder: PathLike, refs: Sequence[Ref]) -> None:
    """Refuse to write computed images among their sources, where the next run would take them for data."""
    sources = {Path(ref.image).parent for ref in refs if Path(ref.image).is_absolute()}
    targets = {Path(folder, stem).parent for stem in output_stems(refs).values()} | {Path(folder)}
    if both := {source.resolve() for source in sources} & {target.resolve() for target in targets}:
        raise PicksortError(
            f"{min(both)} holds the images themselves. Choose another folder for the results."
        )


def check_maps(folder: PathLike, refs: Sequence[Ref], outputs: Outputs) -> None:
    """Refuse, before the long work, a folder that ``write_maps`` could not write."""
    check_apart(folder, refs)
    for ref, stem in output_stems(refs).items():
        outputs.check(
            Path(folder, f"{stem}_confidence{raster_suffix(ref.image)}"), Path(folder, f"{stem}_panel.png")
        )


def image_maps(model: PickingModel, size: Size | None, ref: Ref, image: Image) -> ImageMaps:
    """``confidence``, from 0 to 1; ``mask``, 1 where nothing is picked; and the picker's ``views``."""
    model = sized_for(image, model, size)
    scan = model.scan(image.pixels)
    confidence = torch.from_numpy(model.confidence(scan, image.pixels.shape))[None]
    maps = {"confidence": enlarge(confidence, scan.image.shape, model.picker.stride, 0)}
    maps["mask"] = torch.from_numpy(scan.mask)[None].float()
    maps |= model.picker.views(scan.image)
    picked = scan.xy[scan.scores >= model.threshold]
    return ImageMaps(
        {name: values.numpy() for name, values in maps.items()},
        image.pixel_size and image.pixel_size * model.factor,
        Panel(str(ref), *thumbnail(image.pixels, model.diameter), picked, model.diameter),
    )


def write_maps(
    runner: Runner,
    model: PickingModel,
    size: Size | None,
    refs: Sequence[Ref],
    folder: PathLike,
    outputs: Outputs,
) -> None:
    """Write ``NAME_confidence``, ``NAME_mask``, the method's stages and ``NAME_panel.png`` for each of ``refs``."""
    stems = output_stems(runner.images.refs)
    for ref, own in runner.run(partial(image_maps, model, size), "Writing maps", refs):
        for name, values in own.maps.items():
            path = Path(folder, f"{stems[ref]}_{name}{raster_suffix(ref.image)}")
            write_raster(values, outputs.stage(path), own.pixel_size)
        save_figure(
            stages_figure(own.maps, own.picks), outputs.stage(Path(folder, f"{stems[ref]}_panel.png"))
        )
