from picksort.core.names import some_of, strip_suffix


def test_only_an_image_extension_is_stripped():
    assert [strip_suffix(name) for name in ("a.MRC", "c.frames.v2", "1.5")] == ["a", "c.frames.v2", "1.5"]


def test_long_lists_are_cut_short():
    assert some_of("abcde") == "a, b, c and 2 more"
