import threading
import time

import pytest

from picksort.core.errors import PicksortError
from picksort.workbench.server.jobs import Jobs


def endless(stage, started, order):
    def work(progress):
        try:
            while True:
                progress(stage, 1, 4)
                started.set()
                time.sleep(0.001)
        finally:
            order.append("first")

    return work


def test_a_job_that_loses_nothing_gives_way_and_the_next_starts_after_it():
    jobs, order, started = Jobs(), [], threading.Event()
    jobs.start("pick", "First", endless("Picking", started, order))
    first = jobs.latest["pick"]
    assert started.wait(60)
    jobs.start_if_idle("pick", "Never", order.append, lambda: True)
    jobs.start("pick", "Second", lambda _: order.append("second"))
    assert jobs.latest["pick"].ended.wait(60)
    assert (order, first.status, jobs.latest["pick"].status) == (["first", "second"], "stopped", "done")


def test_any_other_running_job_is_never_restarted():
    jobs, order, started = Jobs(), [], threading.Event()
    jobs.start("refine", "Refinement", endless("Aligning", started, order), {"symmetry": "D7"})
    first = jobs.latest["refine"]
    assert started.wait(60)
    jobs.start("refine", "Refinement", order.append, {"symmetry": "D7"})
    with pytest.raises(PicksortError, match="still running"):
        jobs.start("refine", "Refinement", order.append, {"symmetry": "C1"})
    assert (jobs.latest["refine"], first.status, order) == (first, "running", [])
    assert first.figures()["settings"] == {"symmetry": "D7"}
    jobs.close()


def test_a_failure_outlasts_automatic_jobs_until_it_is_dismissed():
    def fail(_):
        raise PicksortError('Give `pixel_size`, `voltage_kv` or `z="max"`.')

    jobs = Jobs()
    jobs.start("pick", "Picker", fail)
    assert jobs.latest["pick"].ended.wait(60)
    jobs.start_if_idle("pick", "Picking", lambda _: None, lambda: True)
    assert jobs.latest["pick"].ended.wait(60)
    assert jobs.failures()["pick"].error == "Give “Pixel size”, “Voltage” or “Z-stacks: max”."
    jobs.dismiss("pick")
    assert jobs.failures() == {}


def test_failures_are_told_in_plain_words(caplog):
    jobs = Jobs()
    errors = {"pick": PicksortError("Too few."), "sort": OSError(28, "No space left"), "clean": KeyError("x")}
    for kind, error in errors.items():

        def fail(_, error=error):
            raise error

        jobs.start(kind, "Failing", fail)
        assert jobs.latest[kind].ended.wait(60)
    told = [job.figures()["error"] for job in jobs.latest.values()]
    assert told[0] == "Too few."
    assert "No space left" in told[1]
    assert "unexpectedly (KeyError)" in told[2]
    assert "Traceback" in caplog.text
