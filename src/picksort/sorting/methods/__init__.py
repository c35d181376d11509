"""Sorting images into classes: feature sets, the map, the feature search and the classifiers, on arrays."""
