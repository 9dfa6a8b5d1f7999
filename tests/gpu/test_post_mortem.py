"""`last` names the culprit of each crash and hang. POST_MORTEM_REPEATS=20 runs each that often."""

import os
import signal

import pytest

from gpu.programs import PROGRAMS, SOURCES
from support.runs import scene

POST_MORTEM = PROGRAMS / "post_mortem"
ROWS = (SOURCES / "post_mortem.cu").read_text().splitlines()
BAD_BLOCK = {"low": [37, 0, 0], "high": [37, 0, 0]}

# A core dump stops the whole GPU, and a crowded one makes no progress for seconds at a time.
pytestmark = pytest.mark.exclusive


@pytest.fixture(autouse=True, params=range(int(os.environ.get("POST_MORTEM_REPEATS", "1"))))
def _repeat():
    pass


def site_of(mark):
    (number,) = (n for n, row in enumerate(ROWS, 1) if row.endswith(f"// {mark}"))
    return f"post_mortem.cu:{number}"


def answer(culprit):
    return culprit["kernel"], culprit["launch"], culprit["certain"]


def suspects(culprit):
    return [(each["kernel"], each["launch"]) for each in culprit["suspects"]]


def hanging(capture, *scenario, **options):
    """What `last` says during the hang, which must be what it says after a kill."""
    run = capture.start(POST_MORTEM, *scenario, **options)
    live = run.wait_for(lambda: (now := scene(run))["culprit"] and now, "the hang was seen")
    os.kill(live["pid"], signal.SIGKILL)
    run.wait(-signal.SIGKILL)
    assert scene(run)["culprit"] == live["culprit"]
    assert "cuscribe: GPU hang; " in run.stderr
    return live


def test_a_fault_is_among_32_suspects(capture):
    run = capture(POST_MORTEM, "crash", "wild_load")
    culprit = scene(run)["culprit"]
    assert answer(culprit) == (None, None, False) and culprit["exhaustive"]
    assert ("wild_load", 21) in suspects(culprit) and len(suspects(culprit)) <= 32
    assert "cuscribe: GPU fault, CUDA_ERROR_ILLEGAL_ADDRESS; " in run.stderr


def test_a_dump_with_blame_gives_launch_line_block_and_warp(capture):
    run = capture(POST_MORTEM, "crash", "wild_load", core=True, blame=True, status=-signal.SIGABRT)
    culprit = scene(run)["culprit"]
    assert answer(culprit) == ("wild_load", 21, True)
    assert (culprit["site"], culprit["blocks"]) == (site_of("wild_load"), BAD_BLOCK)
    assert (culprit["core"]["exception"], culprit["core"]["warp"]) == ("illegal address", 2)
    assert "cuscribe: GPU fault, " in run.stderr


@pytest.mark.parametrize(
    ("scenario", "kernel", "exception"),
    [
        ("crash", "wild_store", "illegal address"),
        ("crash", "misaligned", "misaligned address"),
        ("crash", "trapping", "trap"),
        ("crash", "asserting", "failed assert"),
        ("crash", "wild_string", "illegal address"),
        ("crash-in-graph", "wild_store", "illegal address"),
        ("crash-in-graph", "wild_load", "illegal address"),
    ],
)
def test_a_dump_gives_kernel_and_line(capture, scenario, kernel, exception):
    run = capture(POST_MORTEM, scenario, kernel, core=True, status=-signal.SIGABRT)
    culprit = scene(run)["culprit"]
    assert answer(culprit) in [(kernel, None, False), (kernel, 21, True)]
    assert culprit["site"].endswith(site_of(kernel))
    assert culprit["core"]["exception"] == exception
    assert culprit["blocks"] in (None, BAD_BLOCK)


def test_a_dump_of_a_hang_groups_the_warps_by_line(capture):
    run = capture(POST_MORTEM, "hang-silently", 0, 0, 100, core_after=1, status=None, limit=10)
    culprit = scene(run)["culprit"]
    assert (culprit["kind"], *answer(culprit)) == ("hang", "stages", 1, True)
    warps = [(each["site"], each["count"], each["blocks"]) for each in culprit["core"]["warps"]]
    assert warps == [
        (site_of("stages spin"), 1, BAD_BLOCK),
        (site_of("stages barrier"), 3, BAD_BLOCK),
    ]
    assert "cuscribe: GPU hang, " in run.stderr and run.log.note("close")["how"] == "died"


def test_the_stuck_warp_shows_by_its_lines(capture):
    live = hanging(capture, "hang-warp", blame=True)
    assert answer(live["culprit"]) == ("stages", 1, True)
    odd = live["launches"][0]["groups"][0]["warp_groups"][0]
    assert (odd["warps"], odd["last_line"]["block"]) == ([2], [37, 0, 0])


def test_the_stuck_blocks_of_a_chain_are_marked(capture):
    groups = hanging(capture, "hang-chain")["launches"][0]["groups"]
    assert [each["last_line"]["text"] for each in groups if each["odd"]] == ["tile 38 waits"]


def test_a_hang_is_seen_while_the_host_polls(capture):
    assert answer(hanging(capture, "hang-polling")["culprit"]) == ("stages", 1, False)


def test_a_hang_is_seen_late_in_a_long_wait_with_the_queue_full(capture):
    culprit = hanging(capture, "hang-silently", 300, 4, 3000)["culprit"]
    assert ("stages", 1) in suspects(culprit) and len(suspects(culprit)) <= 32
    assert culprit["queued"] > 100


def test_a_launch_that_has_ended_is_not_blamed_for_a_stuck_callback(capture):
    assert not hanging(capture, "hang-in-callback", blame=True)["culprit"]["certain"]


def test_a_long_wait_with_progress_is_left_alone(capture):
    run = capture(POST_MORTEM, "slow", core_after=1)
    assert "error 0\n" in run.stderr and scene(run)["culprit"] is None
    assert not list(run.log_folder.glob("*.core"))
