"""A run with no flag gives a fault's address, and where the driver reads it, its instruction."""

import json
import re
import signal
import sys
from pathlib import Path

import pytest

from gpu.programs import PROGRAMS, needs_module
from support.runs import scene, verb

PROGRAM = PROGRAMS / "fault_sites"
SOURCE = Path(__file__).with_name("sources") / "fault_sites.cu"
TRACED = {"CUSCRIBE_DEBUG": "1"}


def culprit_of(run):
    """Also prints what explains a failure."""
    print(run.stderr, *run.log.note_rows, verb("last", run.log_folder).stdout, sep="\n")
    return scene(run)["culprit"]


def told(run, name):
    return int(re.search(rf"^{name}: (\w+)", run.stderr, re.MULTILINE)[1], 0)


def marked(fault):
    rows = SOURCE.read_text().splitlines()
    (number,) = (n for n, row in enumerate(rows, 1) if re.search(rf"; //.* at {fault}\b", row))
    return f"{SOURCE.name}:{number}"


@pytest.mark.parametrize(
    ("fault", "then", "access"),
    [("store", "abort", "write"), ("load", "graph", "read"), ("add", "", "atomic")],
)
def test_a_wild_access_gives_its_page(capture, fault, then, access):
    status = -signal.SIGABRT if then == "abort" else 0
    run = capture(PROGRAM, fault, then, env=TRACED, status=status)
    address = culprit_of(run)["address"]
    assert told(run, "error") == 700
    page = hex(told(run, "address") & ~0xFFF)
    assert (address["value"], address["exact"], address["access"]) == (page, False, access)


@pytest.mark.parametrize(
    ("fault", "then", "code"),
    [("misaligned", "", 716), ("misaligned", "graph", 716), ("beyond", "", 700)],
)
def test_a_warp_error_gives_the_line_and_the_exact_address(capture, fault, then, code):
    run = capture(PROGRAM, fault, then, env=TRACED)
    culprit = culprit_of(run)
    assert told(run, "error") == code
    assert (culprit["kernel"], culprit["site"]) == ("store", marked(fault))
    assert culprit["sites"] == [marked(fault), marked("call")]
    assert culprit["certain"] or then == "graph"
    address = culprit["address"]
    assert (address["exact"], address["access"]) == (True, "write")
    assert address["value"] == hex(told(run, "address"))


def test_an_address_in_the_wrong_space_gives_the_line(capture):
    run = capture(PROGRAM, "space", env=TRACED)
    culprit = culprit_of(run)
    assert (told(run, "error"), culprit["kernel"]) == (717, "in_global")
    assert culprit["site"] == marked("space")


def test_shared_memory_out_of_range(capture):
    culprit = culprit_of(capture(PROGRAM, "shared", env=TRACED))
    assert (culprit["kernel"], culprit["site"]) == ("scratch", marked("shared"))
    assert culprit["address"]["space"] == "shared"
    assert not culprit["instruction"]["stack_overflow"]


def test_a_stack_overflow_is_called_so(capture):
    culprit = culprit_of(capture(PROGRAM, "stack", env=TRACED))
    assert (culprit["kernel"], culprit["instruction"]["stack_overflow"]) == ("recurse", True)


def test_a_death_without_a_fault_has_no_address(capture):
    run = capture(PROGRAM, "none", "abort", env=TRACED, status=-signal.SIGABRT)
    assert culprit_of(run) is None and not run.log.notes("bad-address")


def compiled_at_run_time(capture, statement):
    script = f"""import cupy
source = 'extern "C" __global__ void bad(char *at, long far) {{ {statement}; }}'
kernel = cupy.RawKernel(source, "bad", ("-lineinfo",))
kernel((1,), (1,), (cupy.cuda.alloc(256).ptr, 1 << 60))
cupy.cuda.runtime.deviceSynchronize()"""
    return culprit_of(capture(sys.executable, "-c", script, env=TRACED, status=1))


@needs_module("cupy")
@pytest.mark.parametrize("printing", ["", 'printf("%ld", far);'])
def test_code_that_lies_in_no_file_gives_its_line(capture, printing):
    culprit = compiled_at_run_time(capture, f"{printing} *(int *)(at + 1) = 7")
    assert (culprit["kernel"], culprit["site"].rpartition(":")[2]) == ("bad", "1")


@needs_module("cupy")
def test_a_fault_in_our_printf_says_so(capture):
    assert compiled_at_run_time(capture, 'printf("%s", at + far)')["instruction"]["ours"]


def test_doctor_finds_both_sources():
    faults = json.loads(verb("doctor", "--json").stdout)["gpus"][0]["faults"]
    assert faults["pages"] and faults["instructions"], faults
