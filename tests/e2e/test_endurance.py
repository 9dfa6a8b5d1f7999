"""What a program makes and destroys without end must not pile up in the shim or the recorder."""

import pytest

from e2e.playing import READY, finish, meeting, recorder_of
from support.builds import needs_plain_build
from support.processes import kibibytes

WARM_UP = 2000
CYCLES = 30_000
# The recorder's caches of call sites and batches fill by timing, to about a third of this.
RECORDER_KIBIBYTES = 64 << 10

pytestmark = [pytest.mark.slow, needs_plain_build]


def private_kibibytes(run, name):
    """Of the application and of the recorder."""
    with meeting(run, name) as application:
        return [kibibytes(pid, "status", "RssAnon") for pid in (application, recorder_of(run))]


@pytest.mark.parametrize(
    "cycle",
    [
        "load data;launch alpha 1 1;sync;unload",
        "load library;launch alpha 1 1;sync;unload",
        "load library-functions;launch alpha 1 1;sync;unload",
        "stream;launch alpha 1 1;sync;destroy_stream",
    ],
)
def test_the_application_stays_flat_and_the_recorder_small(play, cycle):
    steps = (f"repeat {WARM_UP} {cycle}", "meet warm", f"repeat {CYCLES} {cycle}", "meet done")
    run = play.start(*READY, *steps, echo="off")
    warm_application, _ = private_kibibytes(run, "warm")
    application, recorder = private_kibibytes(run, "done")
    finish(run)
    assert len(run.log.lines) == WARM_UP + CYCLES
    assert 0 < application < warm_application + 1024
    assert 0 < recorder < RECORDER_KIBIBYTES


@pytest.mark.parametrize("wait", ["sync event", "sync stream", "flush"])
def test_a_thread_for_each_request_leaves_nothing_behind(play, wait):
    def requests(count):
        return f"repeat {count} threads 1 request {wait}"

    steps = (requests(WARM_UP), "sync", "meet warm", requests(6000), "meet done")
    run = play.start(*READY, "per_thread", *steps)
    _, warm = private_kibibytes(run, "warm")
    _, recorder = private_kibibytes(run, "done")
    assert finish(run).log.total("launches") == 20 * (WARM_UP + 6000)
    assert 0 < recorder < warm + 4096
