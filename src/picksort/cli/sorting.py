"""Sorting commands: ``features``, ``map``, ``suggest`` and ``sort``."""

import textwrap
from collections.abc import Callable, Iterator
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any, TypeVar

import typer

import picksort
from picksort.cli.common import (
    AxesOption,
    ChannelsOption,
    DeviceOption,
    ImagesArgument,
    JsonOption,
    LeaveOutOption,
    OverwriteOption,
    PatternOption,
    PixelSizeOption,
    SchedulerOption,
    SeedOption,
    WorkersOption,
    ZOption,
    progress_bar,
    report,
)

if TYPE_CHECKING:
    from picksort.sorting.sort import Sorted

commands = typer.Typer()
Result = TypeVar("Result")
_READING = ("pixel_size", "z", "axes", "channels", "pattern", "leave_out")


def _option(metavar: str, text: str, *names: str) -> Any:
    return typer.Option(*names, metavar=metavar, help=text, show_default=False)


LabelsOption = Annotated[
    list[Path] | None,
    _option("FILE", "A table of image,label, or a folder with a sub-folder a class. Repeatable."),
]
FeaturesOption = Annotated[
    str | None,
    _option(
        "SET,...",
        "Any of kbi, tas, rings, texture, basics, dinov2, or your own CSV table. The default is all six sets; "
        "classic is the five that need no download.",
    ),
]
MethodOption = Annotated[
    str,
    typer.Option(metavar="NAME", help="kernel, or carta for the paper's genetic search, by default on kbi."),
]
PicksOption = Annotated[Path | None, _option("FILE", "Use the objects at these picks, not whole images.")]
BoxOption = Annotated[str | None, _option("SIZE", "Side of the square around each pick.")]
WindowOption = Annotated[str | None, _option("SIZE", "Use sliding windows of this side, not whole images.")]
StrideOption = Annotated[str | None, _option("SIZE", "Step between windows; by default half their side.")]
MetadataOption = Annotated[
    Path | None, _option("TABLE", "A table with image and columns such as well or condition.")
]
WeightsOption = Annotated[
    Path | None, _option("DIR", "A folder with the DINOv2 model, in place of the download.")
]
CacheOption = Annotated[bool, typer.Option(help="Keep features between commands.")]


def _call(job: Callable[..., Result], given: dict[str, Any]) -> Result:
    """Open the images and any cluster, and call a public function with the command's other parameters by name."""
    from picksort.sorting.objects import picks_in_place_of

    arguments = {name: value for name, value in given.items() if name != "as_json"}
    images, reading = arguments.pop("images"), {name: arguments.pop(name) for name in _READING}
    if table := picks_in_place_of(images, arguments["picks"]):
        images, arguments["picks"] = [], table
    images = picksort.open_images(images, **reading, may_be_empty=not images)
    with picksort.cluster(arguments.pop("workers"), arguments.pop("scheduler")), progress_bar() as progress:
        return job(images, **arguments, progress=progress)


@commands.command()
def sort(
    images: ImagesArgument,
    out: Annotated[Path, _option("CLASSES", "The table of classes to write (.csv).")],
    labels: LabelsOption = None,
    model: Annotated[Path | None, _option("FILE", "Apply a saved model.")] = None,
    features: FeaturesOption = None,
    method: MethodOption = "kernel",
    save_model: Annotated[Path | None, _option("FILE", "Save the model, for new images.")] = None,
    metadata: MetadataOption = None,
    group: Annotated[
        str | None, _option("COLUMN", "Keep each well or animal on one side of every split.")
    ] = None,
    by: Annotated[
        list[str] | None, _option("COLUMN", "Count by this metadata column, not by all. Repeatable.")
    ] = None,
    counts: Annotated[
        Path | None, _option("FILE", "Write counts: overall, by image and by condition (.csv).")
    ] = None,
    pictures: Annotated[
        Path | None, _option("DIR", "Draw examples, the confusion matrix and classes on fields.")
    ] = None,
    picks: PicksOption = None,
    box: BoxOption = None,
    window: WindowOption = None,
    stride: StrideOption = None,
    pixel_size: PixelSizeOption = None,
    weights: WeightsOption = None,
    cache: CacheOption = True,
    device: DeviceOption = "auto",
    seed: SeedOption = 0,
    as_json: JsonOption = False,
    overwrite: OverwriteOption = False,
    workers: WorkersOption = None,
    scheduler: SchedulerOption = None,
    z: ZOption = None,
    axes: AxesOption = None,
    channels: ChannelsOption = None,
    pattern: PatternOption = None,
    leave_out: LeaveOutOption = None,
) -> None:
    """Sort images or objects into classes from a few labels, and count them."""
    result = _call(picksort.sort, locals())
    written = ", ".join(str(path) for path in (out, counts, save_model, pictures) if path)
    report(result, [*_summary(result), f"Wrote {written}."], as_json)


def _summary(result: "Sorted") -> Iterator[str]:
    figures, assessment = result.figures(), result.assessment
    corrected, width = figures.get("corrected_counts"), max(map(len, figures["counts"]))
    yield f"Sorted {figures['objects']} into {len(figures['counts'])} classes:"
    for name, count in figures["counts"].items():
        better = (
            "   corrected {count:.0f} (95% interval {low:.0f} to {high:.0f})".format(**corrected[name])
            if corrected
            else ""
        )
        yield f"  {name:{width}} {count:7} {count / figures['objects']:7.1%}{better}"
    if search := result.search:
        yield _chosen(search["features"], search["fitness"])
        if search["accuracy_all"] is not None:
            yield (
                f"Cross-validation gave {search['accuracy_chosen']:.1%} with those "
                f"and {search['accuracy_all']:.1%} "
                f"with all, so the SVM uses {'those' if search['used'] == 'chosen' else 'all'}."
            )
    if assessment and assessment.source == "audit":
        yield f"Accuracy on the audit sample of {assessment.count}: {assessment.accuracy}."
        yield f"Balanced accuracy {assessment.balanced_accuracy:.1%}. Rows are true, columns predicted:"
        for name, row in assessment.confusion.iterrows():
            yield f"  {name:{width}}" + "".join(f"{count or '.':>5}" for count in row)
    else:
        if assessment:
            yield f"Cross-validated accuracy on the {assessment.count} labels: {assessment.accuracy.value:.1%}."
            yield "That is only a guide: too low for suggested images, too high for easy or similar ones."
        yield "For an accuracy and counts that can be published, label a sample from `picksort suggest --audit`."


def _chosen(names: list[str], fitness: list[float]) -> str:
    return textwrap.fill(
        f"In {len(fitness)} generations the search chose {len(names)} features: {', '.join(names)}.", 100
    )


@commands.command()
def suggest(
    images: ImagesArgument,
    out: Annotated[
        Path, _option("NEXT", "The table to write, with its labels left for you to fill in (.csv).")
    ],
    labels: LabelsOption = None,
    count: Annotated[int, typer.Option(min=1, metavar="N", help="How many to choose.")] = 20,
    audit: Annotated[
        bool, typer.Option("--audit", help="Draw a random sample that is never trained on.")
    ] = False,
    like: Annotated[str | None, _option("CLASS", "Rank the look-alikes of this class.")] = None,
    picture: Annotated[
        Path | None, _option("FILE", "Draw the chosen images, numbered in the table's order.")
    ] = None,
    features: FeaturesOption = None,
    method: MethodOption = "kernel",
    picks: PicksOption = None,
    box: BoxOption = None,
    window: WindowOption = None,
    stride: StrideOption = None,
    pixel_size: PixelSizeOption = None,
    weights: WeightsOption = None,
    cache: CacheOption = True,
    device: DeviceOption = "auto",
    seed: SeedOption = 0,
    as_json: JsonOption = False,
    overwrite: OverwriteOption = False,
    workers: WorkersOption = None,
    scheduler: SchedulerOption = None,
    z: ZOption = None,
    axes: AxesOption = None,
    channels: ChannelsOption = None,
    pattern: PatternOption = None,
    leave_out: LeaveOutOption = None,
) -> None:
    """Choose the most useful images to label next, more like some examples, or an audit sample."""
    result = _call(picksort.suggest, locals())
    kinds = {"useful": "to label next", "like": f"most like '{result.like}'", "audit": "drawn at random"}
    what = kinds[result.kind]
    lines = [
        f"Wrote the {len(result.table)} {what} to {out}. Fill in its label column, and add it with --labels."
    ]
    if len(result.table) < count:
        lines.append("No others are left unlabelled.")
    if audit:
        lines.append(
            "Label every one, and without looking at predictions: skipping hard ones flatters the result."
        )
    report(result, lines, as_json)


@commands.command("map")
def map_command(
    images: ImagesArgument,
    out: Annotated[Path, _option("PICTURE", "The picture to write (.png, .pdf or .svg).")],
    labels: LabelsOption = None,
    metadata: MetadataOption = None,
    colour: Annotated[
        str | None, _option("COLUMN", "Colour the pies by this metadata column.", "--colour", "--color")
    ] = None,
    kind: Annotated[str, typer.Option(metavar="NAME", help="tiles, pies, both or auto.")] = "auto",
    size: Annotated[int | None, _option("N", "Nodes along each side; by default up to 12.")] = None,
    table: Annotated[
        Path | None, _option("FILE", "Write each image's row and column on the map (.csv).")
    ] = None,
    features: FeaturesOption = None,
    method: MethodOption = "kernel",
    picks: PicksOption = None,
    box: BoxOption = None,
    window: WindowOption = None,
    stride: StrideOption = None,
    pixel_size: PixelSizeOption = None,
    weights: WeightsOption = None,
    cache: CacheOption = True,
    device: DeviceOption = "auto",
    seed: SeedOption = 0,
    as_json: JsonOption = False,
    overwrite: OverwriteOption = False,
    workers: WorkersOption = None,
    scheduler: SchedulerOption = None,
    z: ZOption = None,
    axes: AxesOption = None,
    channels: ChannelsOption = None,
    pattern: PatternOption = None,
    leave_out: LeaveOutOption = None,
) -> None:
    """Lay images out by likeness, and draw the tiled map and the pie-chart map."""
    result = _call(picksort.map_images, locals())
    rows, columns = result.layout.grid
    lines = [f"Drew {len(result.table)} on a map of {rows} x {columns} in {out}."]
    lines += [_chosen(result.chosen, result.fitness)] if result.chosen else []
    report(result, lines, as_json)


@commands.command("features")
def features_command(
    images: ImagesArgument,
    out: Annotated[Path, _option("TABLE", "The table to write (.csv).")],
    features: FeaturesOption = None,
    picks: PicksOption = None,
    box: BoxOption = None,
    window: WindowOption = None,
    stride: StrideOption = None,
    pixel_size: PixelSizeOption = None,
    weights: WeightsOption = None,
    cache: CacheOption = True,
    device: DeviceOption = "auto",
    seed: SeedOption = 0,
    as_json: JsonOption = False,
    overwrite: OverwriteOption = False,
    workers: WorkersOption = None,
    scheduler: SchedulerOption = None,
    z: ZOption = None,
    axes: AxesOption = None,
    channels: ChannelsOption = None,
    pattern: PatternOption = None,
    leave_out: LeaveOutOption = None,
) -> None:
    """Measure the features of images or objects, and write them as a table."""
    del seed  # No feature is random.
    result = _call(picksort.features, locals())
    report(result, [f"Wrote {len(result)} rows of {len(result.recipe.columns)} features to {out}."], as_json)
