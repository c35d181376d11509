"""Sorting: ``features``, ``map_images``, ``suggest`` and ``sort``, and their steps in memory."""

from picksort.workflows.sorting.assessing import Assessment, assess
from picksort.workflows.sorting.classifying import Sorted, classes_table, sort
from picksort.workflows.sorting.collection import Collection, Trained
from picksort.workflows.sorting.counting import count_classes, write_counts
from picksort.workflows.sorting.demo import demo_sorting
from picksort.workflows.sorting.drawing import thumbnails
from picksort.workflows.sorting.labelling import Labelling
from picksort.workflows.sorting.mapping import Mapped, map_images
from picksort.workflows.sorting.opening import Options, open_collection
from picksort.workflows.sorting.suggesting import Suggested, suggest
from picksort.workflows.sorting.tabulating import FeatureTable, features

__all__ = [
    "Assessment",
    "Collection",
    "FeatureTable",
    "Labelling",
    "Mapped",
    "Options",
    "Sorted",
    "Suggested",
    "Trained",
    "assess",
    "classes_table",
    "count_classes",
    "demo_sorting",
    "features",
    "map_images",
    "open_collection",
    "sort",
    "suggest",
    "thumbnails",
    "write_counts",
]
