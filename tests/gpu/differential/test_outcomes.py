"""The host's own lines, a slow reader of stdout, and error codes."""

import re

import pytest

from gpu.differential.compare import assert_same_stdout, run_both, start_both
from gpu.expect import assert_logged, said
from gpu.programs import OUTCOMES
from support.runs import verb

pytestmark = pytest.mark.differential


def test_echo_tears_no_more_host_lines_than_stock(capture):
    lines = 500
    pair = run_both(capture, OUTCOMES, "pieces", lines)
    host_text = "".join(f"host: step {n} ... ok\n" for n in range(lines))
    for run in pair:
        assert run.stdout.count("<device>\n") == lines, run.door
        assert run.stdout.replace("<device>\n", "") == host_text, run.door
    torn_by_stock, torn_by_us = (len(re.findall(r"\.\.\. <", run.stdout)) for run in pair)
    assert torn_by_us <= torn_by_stock


def test_flush_point_does_not_wait_for_the_host_to_finish_its_line(capture):
    stock, ours = run_both(capture, OUTCOMES, "unfinished")
    assert ours.stdout == stock.stdout


@pytest.mark.slow
def test_slow_reader_gets_everything_while_the_log_goes_on(capture):
    launches, blocks, threads = 15, 100, 200  # Each launch fits stock's FIFO, and no pipe.
    # The pause begins with the first byte, since a crowded GPU can take as long to make a context.
    reader = "dd bs=1 count=1 status=none; sleep 12; touch reading; cat"
    pipeline = f'set -o pipefail; "$@" | {{ {reader}; }}'
    command = ["bash", "-c", pipeline, "-", OUTCOMES, "batches", launches, blocks, threads]
    pair = start_both(capture, *command)

    def first_launch_is_logged():
        log = pair.ours.log_so_far()
        return log and log.text.count(" | talk#1 ") == blocks * threads

    pair.ours.wait_for(first_launch_is_logged, "the first launch was logged")
    log_waited_for_the_reader = (pair.ours.folder / "reading").exists()
    assert_same_stdout(pair.wait())
    assert not log_waited_for_the_reader
    assert pair.ours.log.total("lines") == launches * blocks * threads
    assert not pair.ours.log.notes("unechoed")
    pair.ours.log.assert_complete()


@pytest.mark.parametrize(("kind", "code"), [("trap", 719), ("address", 700), ("assert", 710)])
def test_error_codes_after_a_fault(capture, kind, code):
    pair = run_both(capture, OUTCOMES, "fault", kind, status=3)
    assert f"cudaDeviceSynchronize() returned {code}" in pair.stock.stdout
    assert_same_stdout(pair)
    assert set(pair.stock.stderr.splitlines()) <= set(pair.ours.stderr.splitlines())


def test_request_that_the_driver_rounds_up_is_not_called_an_overflow(capture):
    pair = run_both(capture, OUTCOMES, "small-fifo", 4096, 100)
    assert_same_stdout(pair)
    assert_logged(pair.ours.log, said("talk#1", grid=100, block=1))
    verdict = verb("check", "--stock", pair.ours.log_folder)
    assert verdict.returncode == 0, verdict.stdout


def test_a_fifo_request_that_stock_refuses_as_too_late_is_granted(capture):
    """One of the deliberate differences: grafted code leaves the driver's FIFO unused."""
    assert capture(OUTCOMES, "late-fifo", door="stock").stdout.count("returned 1\n") == 2
    assert capture(OUTCOMES, "late-fifo").stdout.count("returned 0\n") == 3
