"""What fits on a GPU thread's stack, and the limit that the application reads."""

import re

import pytest

from gpu.differential.compare import assert_same_stdout, run_both
from gpu.programs import STACK_DEPTH

pytestmark = pytest.mark.differential


def deepest(run):
    return max(map(int, re.findall(r"^reached (\d+)$", run.stdout, re.MULTILINE)))


@pytest.mark.parametrize(
    "steps",
    [
        "deepen:recursive",
        "deepen:allocating",
        "4096 deepen:recursive",
        "recursive 512 deepen:allocating",
        "recursive silent-1100 deepen:allocating",
        "recursive graph:silent-4000 deepen:recursive",
        "graph:recursive deepen:recursive",
        "printing-3000 deepen:allocating",
    ],
)
def test_what_fits_on_stock_fits(capture, steps):
    stock, ours = run_both(capture, STACK_DEPTH, *steps.split())
    assert deepest(ours) >= deepest(stock) > 1


@pytest.mark.parametrize("program", [STACK_DEPTH, f"{STACK_DEPTH}-fixed"], ids=["growing", "fixed"])
def test_the_limit_reads_as_on_stock(capture, program):
    steps = """graph:printing-16 printing-960 silent-1100 printing-3000 silent-4000 2001 silent-1100
        0 printing-16 silent-1100 1024 graph:printing-3000 1024 graph:silent-1100 99999999"""
    assert_same_stdout(run_both(capture, program, *steps.split()))
