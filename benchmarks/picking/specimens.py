"""Simulated specimens unlike the real sets: other shapes, sizes, densities and grounds."""

from picksort import Scene

_GOLD = {"size": (700, 900), "shape": "sphere", "defocus": None}

SPECIMENS = {
    "very noisy frame": Scene(size=(1500, 2000), diameter=100, pixel_size=2, snr=0.004),
    "very noisy rings": Scene(
        size=(1200, 1240), shape="icosahedral", diameter=80, pixel_size=1.5, coverage=0.4, snr=0.006
    ),
    "10 px gold among larger beads": Scene(
        **_GOLD, diameter=10, snr=3, coverage=0.012, contaminants=0.8, contaminant_size=(1.5, 2.5)
    ),
    "sparse 11 px gold on a section": Scene(
        **_GOLD, diameter=11, snr=12, coverage=0.003, contaminants=0, section=0.4
    ),
    "faint and crowded": Scene(
        size=(600, 800), shape="octahedral", diameter=32, coverage=0.5, spacing=0.9, snr=0.07
    ),
    "negative stain with debris": Scene(shape="dimeric", stain=True, snr=0.3, contaminants=0.5),
    "rods": Scene(shape="rod", diameter=64, pixel_size=4, coverage=0.3, snr=0.1),
    "barrels beside carbon": Scene(shape="barrel", coverage=0.25, snr=0.15, carbon=0.3),
    "mostly carbon": Scene(coverage=0.25, snr=0.15, carbon=0.65),
    "particles on carbon": Scene(coverage=0.2, snr=0.3, carbon=0.4, on_carbon=True),
    "large and sparse": Scene(
        size=(1500, 2000), shape="icosahedral", diameter=180, pixel_size=3, coverage=0.12, snr=0.1
    ),
}
