"""The picking methods, by name."""

from picksort.core.choices import check_choice
from picksort.picking.methods.blob import BlobPicker
from picksort.picking.methods.correlation import CorrelationPicker
from picksort.picking.methods.net import NetPicker
from picksort.picking.methods.picker import Picker
from picksort.picking.methods.texton.picker import TextonPicker

METHODS: dict[str, type[Picker]] = {
    "net": NetPicker,
    "texton": TextonPicker,
    "correlation": CorrelationPicker,
    "blob": BlobPicker,
}


def picker_class(method: str) -> type[Picker]:
    """The picker that a ``--method`` names."""
    check_choice("method", method, METHODS)
    return METHODS[method]
