"""What a picking job says of its own doubts, and what to do about them."""

from collections.abc import Mapping

from picksort.core.reference import Ref
from picksort.picking.apply import ImagePicks
from picksort.picking.flags import flag_notes
from picksort.picking.methods.blob_search import Finding
from picksort.picking.methods.model import PickingModel
from picksort.picking.size import Estimate

_FEW_FOUND, _MANY_FALSE, _NEARLY_AS_MANY = 0.6, 0.3, 0.8


def search_notes(finding: Finding, estimate: Estimate, size_was_given: bool) -> list[str]:
    """On what was learnt from, with no examples."""
    if not finding.stands_out:
        lumps = (
            finding.rival and f"Lumps of about {finding.rival.diameter:.0f} px were taken for contamination."
        )
        return [lumps] if lumps else []
    size = "that size" if size_was_given else f"about {estimate.diameter:.3g} px"
    notes = [
        f"With no examples, the picker learnt from the clearest {finding.best.contrast} objects of {size}."
    ]
    if finding.is_guess:
        notes.append(
            "Between the lumps of contamination, only faint specks stand out, so the particles' size and number "
            "are a guess. Look at the picks, and click about 20 examples if you can see any."
        )
    if estimate.other and finding.rival:
        notes.append(
            f"There are also {finding.rival.contrast} objects of about {estimate.other:.3g} px. To pick those, "
            "give that diameter."
        )
    return notes


def model_notes(model: PickingModel) -> list[str]:
    """On how the model fared with its own training images, if that was poorly."""
    reliability = model.reliability
    if reliability is None:
        return []
    if not reliability.stands_out:
        if reliability.found is None:
            return [
                "Nothing stands out from noise, so nothing was picked. If you can see objects, click about 20."
            ]
        return [
            "The examples do not stand out from noise, so nothing was picked. Check that they are on these "
            "images and on the objects' centres, and that the diameter is right."
        ]
    notes = []
    if reliability.found is not None and reliability.found < _FEW_FOUND:
        notes.append(
            f"Only {reliability.found:.0%} of the examples were found by pickers that had not seen them. Click "
            "more examples, on the objects' centres, and check the diameter."
        )
    if reliability.false > (
        _MANY_FALSE / 3 if reliability.as_many_inverted > _NEARLY_AS_MANY else _MANY_FALSE
    ):
        notes.append(
            f"The objects are faint: expect {reliability.false:.0%} or more of the picks to be noise. Raise the "
            "threshold, or sort the picks into 2D classes before you rely on them."
        )
    return notes


def image_notes(found: Mapping[Ref, ImagePicks]) -> list[str]:
    """On the images that are unlike those that the model learnt from."""
    notes = flag_notes({str(ref): own.flags for ref, own in found.items() if own.flags}, len(found))
    diameters = [own.diameter for own in found.values()]
    if diameters and max(diameters) > 1.01 * min(diameters):
        span = f"{min(diameters):.4g} to {max(diameters):.4g} px"
        notes.append(f"The images' pixel sizes differ, so the diameter in them is from {span}.")
    return notes
