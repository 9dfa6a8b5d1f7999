"""A fault's address and instruction, with no flag. uvm.c plays the kernel module."""

import os
import signal

import pytest

from e2e.playing import READY, TWO_DEVICES, finish, meeting, warnings
from support.runs import BUILD, SHIM, scene, verb

WITH_MODULE = ("env", f"LD_PRELOAD={SHIM} {BUILD / 'e2e/uvm.so'}")
CPU_FAULT, GPU_FAULT = signal.SIGUSR1, signal.SIGUSR2
PAGE = {"value": "0xbad000", "exact": False, "access": "write", "space": "global"}
POINTER = 0x7F0000000001

# The offsets of the instructions in fake_cubin.c.
GLOBAL_STORE, SHARED_LOAD, FRAME_STORE, INDEXED_LOCAL_STORE, ATOMIC, OTHER = range(0x40, 0xA0, 16)


def crash(play, place, address=POINTER, code=716, start=READY, **settings):
    launches = ("launch quiet", f"launch crash 1 1 {code}")
    steps = (*start, f"warp_error {place} {address}", *launches, "sync")
    return play(*steps, errors=[code], before=WITH_MODULE, **settings)


def with_queued(play, fault, *steps, **settings):
    run = play.start(*READY, "meet fault", *steps, before=WITH_MODULE, **settings)
    with meeting(run, "fault") as pid:
        os.kill(pid, fault)
    return run


def address_of(run):
    address = scene(run)["culprit"]["address"]
    return address and {key: address[key] for key in PAGE}


def test_a_page_fault_gives_its_page(play):
    run = finish(with_queued(play, GPU_FAULT, "launch crash 1 1 700", "sync"), errors=[700])
    assert address_of(run) == PAGE
    assert scene(run)["culprit"]["certain"]
    assert "a write at 0xbadxxx" in verb("last", run.log_folder).stdout


@pytest.mark.parametrize(("fault", "code"), [(CPU_FAULT, 700), (GPU_FAULT, 715)])
def test_another_faults_page_is_not_given(play, fault, code):
    run = finish(with_queued(play, fault, f"launch crash 1 1 {code}", "sync"), errors=[code])
    assert address_of(run) is None


def test_the_page_outlasts_a_kill(play):
    run = with_queued(play, GPU_FAULT, "die kill").wait(-signal.SIGKILL)
    assert "a GPU fault: a write at 0xbadxxx" in verb("last", run.log_folder).stdout


def test_a_queued_fault_neither_ends_the_program_nor_holds_up_checkpoints(play):
    steps = ("repeat 200 launch quiet", "launch crash 1 1 716", "sync")
    run = finish(with_queued(play, GPU_FAULT, *steps), errors=[716])
    assert not warnings(run)
    assert len(scene(run)["culprit"]["suspects"]) <= 32


@pytest.mark.parametrize("engine", ["auto", "fifo"])
@pytest.mark.parametrize("how", ["data", "data zstd", "library", "library-functions"])
def test_a_warp_error_names_the_kernel_and_its_line(play, how, engine):
    run = crash(play, f"crash {GLOBAL_STORE}", start=("context", f"load {how}"), engine=engine)
    culprit = scene(run)["culprit"]
    assert (culprit["kernel"], culprit["launch"], culprit["certain"]) == ("crash", 1, True)
    assert (culprit["site"], culprit["instruction"]["offset"]) == ("fake.cu:50", GLOBAL_STORE)
    assert address_of(run) == {**PAGE, "value": hex(POINTER), "exact": True}


@pytest.mark.parametrize(
    ("offset", "address", "access", "space", "is_overflow"),
    [
        (SHARED_LOAD, 0x400400, "read", "shared", False),
        (FRAME_STORE, 0xFFF9AC, "write", "local", True),
        (INDEXED_LOCAL_STORE, 0xFFF9AC, "write", "local", False),
        (ATOMIC, 0x400400, "atomic", None, False),
        (OTHER, 1 << 60, None, "global", False),
    ],
)
def test_the_instruction_tells_the_access(play, offset, address, access, space, is_overflow):
    run = crash(play, f"crash {offset}", address, 700)
    assert address_of(run) == {
        "value": hex(address),
        "exact": True,
        "access": access,
        "space": space,
    }
    assert ("(stack overflow) in crash#1" in verb("last", run.log_folder).stdout) == is_overflow


@pytest.mark.parametrize("how", ["data", "library"])
def test_a_graphs_node_is_named(play, how):
    graph = ("stream", "capture", "launch alpha", "launch crash 1 1 716", "end_capture")
    steps = ("context", f"load {how}", f"warp_error crash {OTHER} 1", *graph, "instantiate")
    run = play(*steps, "replay", "sync", errors=[716], before=WITH_MODULE)
    culprit = scene(run)["culprit"]
    assert (culprit["kernel"], culprit["site"]) == ("crash", "fake.cu:51")


@pytest.mark.parametrize("between", [("end reset", "context"), ("context primary 1",)])
def test_a_librarys_kernel_is_found_in_a_later_context(play, between):
    start = ("context", "load library", "repeat 2 launch quiet", "sync", *between)
    run = crash(play, "quiet 16", start=start, env=TWO_DEVICES)
    assert run.log.note("instruction")["id"] == "quiet#?"


def test_the_probes_find_where_a_function_keeps_its_address(play):
    run = crash(play, "crash 16", quirks="moved-entry")
    assert run.log.note("instruction")["id"] == "crash#?"


def test_an_instruction_outside_every_kernel_names_none(play):
    culprit = scene(crash(play, "crash 256", engine="fifo"))["culprit"]
    assert (culprit["kernel"], culprit["instruction"]) == (None, None)
    assert culprit["address"]["value"] == hex(POINTER)


def test_a_function_that_can_print_gives_its_line(play):
    culprit = scene(crash(play, "say 0"))["culprit"]
    assert (culprit["kernel"], culprit["site"]) == (None, "fake.cu:10")


def test_a_fault_in_our_own_code_says_so(play):
    run = crash(play, "__cuscribe_vprintf 32")
    assert scene(run)["culprit"]["instruction"]["ours"]
    told = verb("last", run.log_folder).stdout
    assert "cuscribe doctor" in told and "--engine=fifo" in told


def test_a_reply_of_another_size_is_passed_over(play):
    run = crash(play, "crash 16", quirks="short-reply")
    assert not warnings(run) and not run.log.notes("instruction") and address_of(run) is None


def test_grafted_code_without_lines_gives_an_offset(play):
    run = crash(play, "crash 16", start=("context", "load data ptx"))
    assert "  code:   crash+0x10\n" in verb("last", run.log_folder).stdout
