"""A fault has its culprit whichever call meets it, and a copy or a memset can be that culprit."""

import pytest

from gpu.differential.compare import assert_same_stdout, run_both
from gpu.programs import LATE_FAULTS
from support.runs import scene, verb

# On a crowded GPU a fault can take seconds to reach the host.
pytestmark = [pytest.mark.differential, pytest.mark.exclusive]


def culprit_of(pair, error="ILLEGAL_ADDRESS"):
    assert_same_stdout(pair)
    assert "cuscribe: GPU fault" in pair.ours.stderr
    assert verb("check", pair.ours.log_folder).stdout.startswith("GPU fault")
    culprit = scene(pair.ours)["culprit"]
    assert (culprit["kind"], culprit["error"]) == ("fault", f"CUDA_ERROR_{error}")
    return culprit


@pytest.mark.parametrize(
    "call", ["malloc", "malloc-async", "memset", "upload", "copy-2d", "wait-event"]
)
def test_a_fault_is_reported_whichever_call_meets_it(capture, call):
    pair = run_both(capture, LATE_FAULTS, "met", call, status=3)
    assert pair.stock.stdout == "host: error 700\n"
    culprit = culprit_of(pair)
    assert ("guilty", 1) in [(each["kernel"], each["launch"]) for each in culprit["suspects"]]
    if call == "copy-2d":  # cuscribe does not check its operands, so the copy is a suspect too.
        assert culprit["kernel"] in ("guilty", None)
    else:
        assert (culprit["kernel"], culprit["launch"], culprit["certain"]) == ("guilty", 1, True)


@pytest.mark.parametrize("ending", ["return", "_exit"])
def test_a_fault_that_no_call_meets_is_reported(capture, ending):
    culprit = culprit_of(run_both(capture, LATE_FAULTS, "unmet", ending))
    assert (culprit["kernel"], culprit["launch"], culprit["certain"]) == ("guilty", 1, True)


@pytest.mark.parametrize("options", [{}, {"blame": True}], ids=["no flag", "blame"])
@pytest.mark.parametrize("operation", ["copy", "memset"])
@pytest.mark.parametrize("memory", ["pooled", "mapped"])
def test_the_kernel_behind_a_faulting_transfer_is_not_blamed(capture, memory, operation, options):
    pair = run_both(capture, LATE_FAULTS, memory, operation, status=3, **options)
    errors = {"host: error 700\n": "ILLEGAL_ADDRESS", "host: error 719\n": "LAUNCH_FAILED"}
    culprit = culprit_of(pair, errors[pair.stock.stdout])
    assert operation in [each["op"] for each in culprit["suspects"]]
    assert culprit["kernel"] != "innocent"
