from hypothesis import given
from hypothesis import strategies as st

from picksort.core.reference import Ref
from picksort.core.stems import flat_stems, output_stems, short_names


def test_sub_folders_and_planes_are_kept():
    refs = [Ref("/d/one/001.mrc"), Ref("/d/two/001.mrc"), Ref("/d/two/c.v2.tif", t=3, z=0)]
    assert list(output_stems(refs).values()) == ["one/001", "two/001", "two/c.v2_t3_z0"]


def test_images_that_differ_in_their_extension_keep_it():
    assert list(output_stems([Ref("/d/a.png"), Ref("/d/A.tif")]).values()) == ["a.png", "A.tif"]


@given(
    st.sets(
        st.tuples(
            st.sampled_from(["a", "A", "a.png", "a_t1", "a_2", "../a", "..", ""]), st.sampled_from([None, 1])
        )
    )
)
def test_any_names_give_distinct_stems_inside_the_folder(images):
    stems = output_stems([Ref(name, t=t) for name, t in sorted(images, key=str)]).values()
    assert len({stem.casefold() for stem in stems}) == len(images)
    assert all(stem and ".." not in stem.split("/") for stem in stems)


def test_flat_stems_are_distinct_and_hold_nothing_that_relion_splits_at():
    stems = flat_stems(["/d/one/a b@.mrc", "/d/two/A b@.tif", "/d/c.v2.mrc"])
    assert list(stems.values()) == ["a_b_~1", "A_b_~2", "c.v2"]


def test_short_names_cannot_climb_out_of_their_folder():
    assert short_names(["../../x/a.mrc", "C:\\y\\a.mrc"]) == ["x/a", "C/y/a"]
