"""Further particles join classes that exist."""

import numpy as np

from picksort.io.particles import CLASS, FIT, ORIGINS_YX
from picksort.particles.classes import classes
from picksort.particles.extract import extract
from picksort.particles.keep import class_members
from picksort.particles.place import ClassPlacer


def test_newcomers_fit_as_members_do_and_are_centred_while_empty_boxes_are_not_kept(project):
    def cut(picks):
        return extract(picks, diameter=36, ctf=project.ctfs, rescale=40, contrast="dark").particles

    is_new = project.picks["image"] == project.ctfs["image"][2]
    found = classes(cut(project.picks[~is_new]), 3)
    placer = ClassPlacer(found.particles)

    def share_kept(placed):
        return class_members(placed, found.table).choose([], True, [])[1].mean()

    again, first = placer.place(cut(project.picks[~is_new])).rows, found.particles.rows
    same = again[CLASS] == first[CLASS]
    turn = np.abs((again["rlnAnglePsi"] - first["rlnAnglePsi"] + 90) % 180 - 90)
    assert same.mean() > 0.85 and turn[same].median() < 3

    moved = placer.place(cut(project.picks[is_new].eval("x = x + 3")))
    assert 0.7 < moved.rows[FIT].median() < 1.4 and share_kept(moved) > 0.85 * share_kept(found.particles)
    y, x = moved.rows[list(ORIGINS_YX)].median() / 3.5
    assert abs(x - 2.5) < 1 and abs(y + 0.5) < 1  # Boxes are cut at whole pixels.

    blank = cut(project.picks[is_new])
    for stack in blank.arrays.values():
        stack[:] = np.random.default_rng(0).normal(size=stack.shape)
    assert share_kept(placer.place(blank)) < 0.05
