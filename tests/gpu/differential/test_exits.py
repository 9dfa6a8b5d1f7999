"""Exit beside threads that are in the driver. CUSCRIBE_TEST_EXITS sets how often each is run."""

import os
import re
import signal
from collections import Counter

import pytest

from gpu.differential.compare import start_both
from gpu.programs import CUBIN, EXITS

pytestmark = [pytest.mark.differential, pytest.mark.slow]

ATTEMPTS = int(os.environ.get("CUSCRIBE_TEST_EXITS", "6"))
CLEAN = (0, frozenset())
CRASHED = "crashed"  # Which signal a corrupted heap gives is chance.


def ending(run):
    status = run.process.returncode
    return CRASHED if status in (-signal.SIGSEGV, -signal.SIGABRT) else status, frozenset(
        re.findall(r"error (\d+) in ", run.stderr)
    )


@pytest.mark.parametrize(
    ("chore", "image", "microseconds"),  # About as long as the chore takes.
    [
        ("contexts", CUBIN, 500_000),
        ("libraries", CUBIN, 5000),
        ("libraries", CUBIN.with_suffix(".ptx"), 20_000),
        ("streams", CUBIN, 2000),
        ("threads", CUBIN, 2000),
    ],
    ids=["contexts", "libraries", "libraries of PTX", "streams", "threads"],
)
def test_exit_beside_other_threads(capture, chore, image, microseconds):
    stock, ours = Counter(), Counter()
    for attempt in range(ATTEMPTS):
        delay = microseconds * attempt // ATTEMPTS
        pair = start_both(capture, EXITS, chore, image, delay, ring_size="1M").wait(None)
        stock[ending(pair.stock)] += 1
        ours[ending(pair.ours)] += 1
        if ending(pair.ours) == CLEAN:
            assert "host: returns\n" in pair.ours.stdout
            assert pair.ours.stdout.startswith("loaded#1 b(0,0,0) t(0,0,0) 0\n")
            assert len(pair.ours.log.lines) >= 2 and pair.ours.log.notes("close")
    assert set(ours) <= {CLEAN, *stock}, f"ours {ours}, stock {stock}"
    if set(ours) != {CLEAN}:
        pytest.skip(f"the driver fails this on stock too: ours {ours}, stock {stock}")
