"""The columns of the built-in feature sets, kept apart from their code so that naming them loads no compiler."""

INTENSITY = ("Min", "Max", "Range", "Mean", "Mode", "MeanMinusMode", "Sd", "SdPerRange", "Skew", "Kurt")

# "Irregulariry" is the authors' spelling, kept so that tables line up with theirs.
_REGION = (
    *("Thr", "Num", "Area", "AvgArea", "Peri", "AvgPeri", "Irregulariry", "Complexity"),
    *(f"{scope}{axis}" for scope in ("", "Total", "Avg") for axis in ("Major", "Minor", "Thin")),
    "AngleParallel",
    *(f"Int{name}" for name in ("Min", "Max", "Range", "Mean", "Median", "Mode", "Sd", "Skew", "Kurt")),
)
_THRESHOLDS = ("otsu", "sobelOtsu", "tile50", "sobelTile50", "mean", "sobelMean")
KBI = (
    *(f"{source}Int{name}" for source in ("orig", "sobel") for name in INTENSITY),
    *(f"{threshold}{name}" for threshold in _THRESHOLDS for name in _REGION),
    *(
        f"{source}Sgf{curve}{side}{summary}"
        for source in ("orig", "sobel")
        for curve in ("Noc", "WIrgl", "Disp", "Inrt", "TArea", "CArea")
        for side in "01"
        for summary in ("Max", "Avg", "Mean", "Sd")
    ),
    *(f"sics.{lags}_{index}" for lags in ("2.4", "5.7") for index in range(9)),
)

TAS = tuple(f"tas{band}{count}" for band in ("Near", "AboveLow", "AboveMean") for count in range(9))

RING_COUNT = 13
RINGS = tuple(f"ring{ring}{name}" for ring in range(1, RING_COUNT + 1) for name in INTENSITY)

TEXTURE = (
    *(
        f"scale{scale}{response}{window}{summary}"
        for summary in ("Mean", "Sd")
        for scale in range(1, 5)
        for response in ("Level", "Edge", "Ridge", "Valley", "Line", "Radial", "Overlap", "EdgeOverlap")
        for window in ("Core", "Inner", "Wide")
    ),
    *(
        f"{source}Band{band}Fold{fold}"
        for source in ("level", "edge")
        for band in range(1, 7)
        for fold in range(5)
    ),
)

BRIGHTNESS = ("brightnessMean", "brightnessCentre", "brightnessLow", "brightnessHigh", "brightnessSd")
SIZE = ("sizeLongSide", "sizeShortSide", "sizeObject", "sizeCentralObject", "sizeSpread")

DINOV2_PARTS = tuple(f"dino{view}{pool}" for view in ("Whole", "Zoom") for pool in ("Mean", "Centre"))
DINOV2 = tuple(f"{part}{index}" for part in DINOV2_PARTS for index in range(768))
