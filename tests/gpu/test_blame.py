"""--blame, and what is known of an assert or a refused launch without it."""

import json
import signal
import sys

import pytest

from gpu.programs import FRAMEWORKS, PROGRAMS, SOURCES, needs_module
from support.blame import culprit_of, line_of, places_in

BLAME = PROGRAMS / "blame"
SOURCE = SOURCES / "blame.cu"
SCRIPT = FRAMEWORKS / "blame.py"

# See test_faults.py for why a test in which an assert fails has the GPU to itself.
exclusive = pytest.mark.exclusive


def launch_of(culprit):
    return culprit["kernel"], culprit["launch"], culprit["certain"]


@pytest.mark.parametrize(
    ("how", "kernel"), [("address", "reach"), pytest.param("assert", "insist", marks=exclusive)]
)
def test_the_launch_its_line_and_its_ranges(capture, how, kernel):
    culprit = culprit_of(capture(BLAME, "steps", how, blame=True))
    assert launch_of(culprit) == (kernel, 42, True)
    assert culprit["ranges"] == ["training", "step 21"]
    lines = places_in(culprit, SOURCE)
    assert lines[lines.index(line_of(SOURCE, "second launch")) + 1] == line_of(SOURCE, "step")


@exclusive
def test_an_assert_among_kernels_that_cannot_assert(capture):
    assert launch_of(culprit_of(capture(BLAME, "crowd"))) == ("insist", 1, True)


@exclusive
def test_a_kernel_is_not_blamed_for_the_name_of_the_asserting_function(capture):
    culprit = culprit_of(capture(BLAME, "namesake"))
    assert launch_of(culprit) == (None, None, False)
    assert [each["kernel"] for each in culprit["suspects"]] == ["reduce", "softmax"]
    dumped = capture(BLAME, "namesake", core=True, status=-signal.SIGABRT)
    assert launch_of(culprit_of(dumped)) == ("softmax", 1, True)


@pytest.mark.parametrize("options", [{}, {"blame": True}], ids=["plain", "blame"])
@pytest.mark.parametrize("op", ["copy", "memset"])
def test_a_kernel_is_not_blamed_for_a_transfer_ahead_of_it(capture, op, options):
    run = capture(BLAME, "stale", op, **options)
    culprit = culprit_of(run)
    assert "error 700" in run.stderr and culprit["kernel"] is None
    assert (op, 64 << 20) in [(each["op"], each["bytes"]) for each in culprit["suspects"]]


@exclusive
def test_a_node_has_the_stack_of_its_capture(capture):
    culprit = culprit_of(capture(BLAME, "graph", "assert", blame=True))
    assert launch_of(culprit) == ("insist", 1, True)
    assert line_of(SOURCE, "capture") in places_in(culprit, SOURCE)


def test_an_unknown_node_has_the_stack_of_the_replay(capture):
    culprit = culprit_of(capture(BLAME, "graph", "address", blame=True))
    assert launch_of(culprit) == (None, None, False)
    assert places_in(culprit, SOURCE)[0] == line_of(SOURCE, "replay")


def test_a_stack_through_an_aligned_argument(capture):
    culprit = culprit_of(capture(BLAME, "aligned", blame=True))
    lines = places_in(culprit, SOURCE)
    assert lines[lines.index(line_of(SOURCE, "with map")) + 1] == line_of(SOURCE, "aligned")
    assert not culprit["stack_cut"]


def test_ranges_of_the_payload_extension(capture):
    run = capture(BLAME, "payloads", blame=True)
    if "no payload extension" in run.stdout:
        pytest.skip("this toolkit's NVTX has no payload extension")
    assert culprit_of(run)["ranges"] == ["from a payload"]


def test_a_host_string_has_its_printf_as_the_site(capture):
    run = capture(BLAME, "host-string", blame=True)
    if "error 0" in run.stderr:
        pytest.skip("this GPU can read ordinary host memory")
    assert run.log.texts == ["checking"]
    assert culprit_of(run)["site"] == f"blame.cu:{line_of(SOURCE, 'label')}"


def test_a_printf_that_a_fault_interrupts_is_not_the_site(capture):
    run = capture(BLAME, "good-strings", blame=True, echo="off")
    culprit = culprit_of(run)
    assert launch_of(culprit) == ("chatter", 1, True)
    assert set(run.log.texts) == {"literalpinnedmanaged"}
    assert culprit["site"] is None


def test_a_refusal_gives_the_limit(capture):
    run = capture(BLAME, "refusals")
    registers, threads = run.stdout.split()
    assert [note["limit"] for note in run.log.notes("launch-failed")] == [
        f"{registers} registers a thread allow at most {threads} threads",
        "the kernel allows at most 49152 bytes of dynamic shared memory, not 100000",
    ]


def torch_culprit(capture, scenario, **options):
    run = capture(sys.executable, SCRIPT, scenario, status=None, limit=180, **options)
    culprit = culprit_of(run)
    assert culprit["certain"], json.dumps(culprit)
    return culprit


@exclusive
@needs_module("torch")
class TestPyTorch:
    def test_the_python_line_and_the_step(self, capture):
        culprit = torch_culprit(capture, "training", blame=True)
        assert culprit["launch"] == 2 * 37 + 2
        assert culprit["ranges"] == ["step 37"]
        assert places_in(culprit, SCRIPT)[0] == line_of(SCRIPT, "places")
        assert not culprit["stack_cut"]

    def test_the_line_of_a_capture(self, capture):
        culprit = torch_culprit(capture, "graph", blame=True)
        assert culprit["launch"] == 1 + 4
        assert places_in(culprit, SCRIPT)[0] == line_of(SCRIPT, "capture")

    def test_an_assert_that_two_kernels_of_a_module_can_reach(self, capture):
        culprit = torch_culprit(capture, "label", blame=True)
        assert "nll_loss_forward" in culprit["kernel"]
        assert culprit["launch"] == 4

    @pytest.mark.slow
    def test_a_compiled_assert_has_its_number_by_default(self, capture):
        culprit = torch_culprit(capture, "compiled")
        assert "index" in culprit["kernel"]
        assert culprit["launch"] == 2
