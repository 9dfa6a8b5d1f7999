"""The stand-in driver alone does what the real one was seen to do, where other tests rely on it."""

import pytest

from e2e.playing import READY, told

PAIR = "gather 1 1 2"


@pytest.fixture(autouse=True)
def _stock(capture):
    capture.defaults["door"] = "stock"


@pytest.mark.parametrize("use", ["copy", "copy unified", "upload", "memset", "memset words"])
@pytest.mark.parametrize("kind", ["mapped", "pooled"])
def test_memory_that_goes_before_its_use_is_a_fault(play, kind, use):
    queued = (*READY, f"allocate {kind}", "stream", "launch busy", use)
    play(*queued, "release", "sync", "free", "sync")
    play(*queued, "stream", "free", "sync stream", "release", "sync", errors=[700])


@pytest.mark.parametrize(
    "call", ["allocate", "memset", "copy", "wait_event", "query_event", "limit"]
)
def test_a_fault_is_sticky(play, call):
    play(*READY, "record", "launch fault 2 4 716", "sync", call, errors=[716, 716])


@pytest.mark.parametrize(("between", "lonely"), [((), "0"), (("record",), "0"), (("memset",), "1")])
def test_a_dependent_launch_starts_beside_the_kernel_ahead(play, between, lonely):
    steps = (f"launch {PAIR}", *between, f"launch_dependent {PAIR}")
    assert told(play(*READY, "stream", *steps, "sync", "count_lonely"), "lonely") == [lonely]


@pytest.mark.parametrize(("behind", "lonely"), [("record", "0"), ("launch quiet", "1")])
def test_work_that_waits_holds_up_a_shared_queue(play, behind, lonely):
    steps = ("stream", f"launch {PAIR}", behind, "stream", f"launch {PAIR}", "sync", "count_lonely")
    assert told(play(*READY, *steps, quirks="one-queue"), "lonely") == [lonely]


def test_an_event_outlives_its_stream(play):
    queued = (*READY, "stream", "launch busy", "record", "destroy_stream")
    asking = "threads 1 query_event"
    play(*queued, asking, "release", "sync", "stream", asking, errors=[600])


def test_work_outlives_the_thread_of_its_stream(play):
    run = play(
        *READY, "per_thread", "repeat 20 threads 1 launch quiet;threads 1 launch kinds 1 1", "sync"
    )
    assert run.stdout.count("|text|") == 20
