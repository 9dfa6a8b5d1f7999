"""What `last` shows of a place in the code: the user's own line, frame and block come first."""

import os

import pytest

from cli.dumps import KERNEL, Warp, dump, inlined
from cli.test_cores import FAULT, crashed, dumped, hung
from cli.test_culprit import culprit, list_suspects
from cli.writer import objects, out

HEADER = "/opt/cuda/targets/x86_64-linux/include/atomic.hpp"
AT_START = Warp((KERNEL + 0x80,), exception=14, error_pc=KERNEL)
COMPILED = 1_700_000_000


@pytest.fixture
def source(tmp_path):
    path = tmp_path / "mine.cu"
    path.write_text("".join(f'    call("{n}");\n' for n in range(1, 10)))
    os.utime(path, (COMPILED, COMPILED))
    return path


def fault_at(writer, files, *chain):
    return crashed(writer, dump(AT_START, lines=inlined(files, chain)))


def test_a_fault_leads_with_the_users_line(writer, source):
    chain = (HEADER, 107), (HEADER, 20), (source, 2), (source, 8)
    path = fault_at(writer, {HEADER: 0, source: COMPILED}, *chain)
    assert culprit(path)["site"] == "atomic.hpp:107"
    assert culprit(path)["sites"] == ["atomic.hpp:107", "atomic.hpp:20", "mine.cu:2", "mine.cu:8"]
    assert out("last", path).splitlines()[1:3] == [
        '  at:     mine.cu:2 (in atomic.hpp:107)    call("2");',
        '          inlined at mine.cu:8    call("8");',
    ]
    assert "inlined at atomic.hpp:20\n" in out("last", "--all", path)


def test_a_long_chain_is_shown_by_its_ends(writer):
    path = fault_at(writer, {"a.cu": 0}, *(("a.cu", n) for n in range(1, 7)))
    assert out("last", path).splitlines()[1:4] == [
        "  at:     a.cu:1",
        "          inlined at a.cu:2",
        "          ... inlined at a.cu:6",
    ]


@pytest.mark.parametrize(
    ("recorded", "modified", "is_quoted"),
    [
        (COMPILED, COMPILED + 1, False),
        (COMPILED, COMPILED - 1, False),
        (0, COMPILED, True),
        (0, 2 * COMPILED, False),
    ],
    ids=["edited", "another copy", "older than the run", "newer than the run"],
)
def test_only_the_file_that_ran_is_quoted(writer, source, recorded, modified, is_quoted):
    os.utime(source, (modified, modified))
    text = out("last", fault_at(writer, {source: recorded}, (source, 2)))
    assert "mine.cu:2" in text and ('call("2")' in text) == is_quoted


def test_warps_are_grouped_by_the_users_chain(writer):
    first, second = ([("a.cu", 12), ("a.cu", line)] for line in (34, 36))
    chains = [(HEADER, 5), *first], [(HEADER, 5), *second], [(HEADER, 9), *second], second
    warps = [Warp((KERNEL + 16 * n,), number=n) for n in range(4)]
    path = hung(writer, dump(*warps, lines=inlined({HEADER: 0, "a.cu": 0}, *chains)))
    assert [(each["count"], each["sites"]) for each in culprit(path)["core"]["warps"]] == [
        (1, ["atomic.hpp:5", "a.cu:12", "a.cu:34"]),
        (3, ["a.cu:12", "a.cu:36"]),
    ]
    assert "    3 warps at a.cu:12 from a.cu:36: b(37,0,0) warps 1-3\n" in out("last", path)


@pytest.mark.parametrize("launch", ["gather#1", "gather#2"], ids=["the culprit", "another"])
def test_the_faulting_block_shows_its_own_last_line(writer, launch):
    log = writer().launch(launch, (64, 1, 1))
    for block in range(64):
        log.line(f"row {block * 7}", launch, block)
    path = dumped(list_suspects(log, "gather#1", why="died"), dump(FAULT))
    groups = objects("last", path)[0]["launches"][0]["groups"]
    found = [(each["faulted"], each["last_line"]["text"]) for each in groups]
    assert found == [(True, "row 259")] * (launch == "gather#1") + [(False, "row 0")]
    assert ("> the faulting block: b(37,0,0)" in out("last", path)) == (launch == "gather#1")


@pytest.mark.parametrize(
    "frame",
    [
        {"file": "/usr/local/cuda-13.0/include/cccl/thrust/for_each.h", "function": "launch"},
        {"file": "/env/include/cub/device/device_for.cuh", "function": "Bulk"},
        {"object": "/app", "function": "int thrust::cuda_cub::parallel_for<F>(F)"},
        {"file": "<string>", "function": "launcher"},
    ],
    ids=["Thrust", "CUB", "Thrust without -g", "Inductor"],
)
def test_a_librarys_frame_is_passed_over(writer, frame):
    log = writer().note("frame", frame=1, object="/app", function="mine(thrust::complex<float>)")
    log.note("frame", frame=2, caller=1, **frame).note("caller", id="gather#1", frame=2)
    path = dumped(list_suspects(log, "gather#1", why="died"), dump(FAULT))
    assert "  from:   app in mine(" in out("last", path)
