from picksort.imaging.compiled import compiled


def test_a_loop_compiles_where_there_is_no_place_to_keep_it():
    names = {}
    exec("def twice(value): return 2 * value", names)  # Having no source file, it has no cache folder.
    assert compiled()(names["twice"])(21) == 42
