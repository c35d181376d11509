"""``screen``: from a folder of micrographs to a verdict on the grid."""
