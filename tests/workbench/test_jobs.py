import threading
import time

from picksort.core.errors import PicksortError
from picksort.workbench.server.jobs import Jobs


def test_a_new_job_stops_the_last_of_its_lane_and_starts_after_it():
    jobs, order, started = Jobs(), [], threading.Event()

    def endless(progress):
        started.set()
        try:
            while True:
                progress("Working", 1, 4)
                time.sleep(0.001)
        finally:
            order.append("first")

    jobs.start("pick", "First", endless)
    first = jobs.latest["pick"]
    assert started.wait(60)
    jobs.start_if_idle("pick", "Never", order.append, lambda: True)
    jobs.start("pick", "Second", lambda _: order.append("second"))
    assert jobs.latest["pick"].ended.wait(60)
    assert (order, first.status, jobs.latest["pick"].status) == (["first", "second"], "stopped", "done")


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
