"""`cuscribe doctor`, on the stand-in driver and on drivers that are broken on purpose."""

import json
import os
import shutil
import subprocess

import pytest

from cli.launcher.front import BUILD, CUSCRIBE, LIBRARY, call

KERNEL = BUILD / "launcher/self_test_kernel.so"
LINES = 102_400


def doctor(*flags, tool=CUSCRIBE, **variables):
    variables = {"LD_LIBRARY_PATH": BUILD / "standin", "LD_PRELOAD": KERNEL, **variables}
    variables |= {"ASAN_OPTIONS": "verify_asan_link_order=0", "TMPDIR": os.getcwd()}
    return call(tool, "doctor", *flags, variables=variables)


def findings(*flags, **how):
    result = doctor("--json", *flags, **how)
    found = json.loads(result.stdout)
    assert result.returncode == (0 if found["ok"] else 1)
    assert found["ok"] or found["advice"]
    return found


@pytest.mark.slow
def test_each_gpu_is_described_and_tried():
    found = findings(STANDIN_DEVICES="90,90")
    assert (found["problem"], found["driver_version"]) == (None, "13.0")
    passed = {"passed": True, "expected_lines": LINES, "right_lines": LINES, "failure": None}
    for index in 0, 1:
        expected = {"device": index, "sm": 90, "fifo": 8650752, "self_test": passed}
        assert expected.items() <= found["gpus"][index].items()
    assert os.listdir() == []


@pytest.mark.slow
def test_it_says_what_a_fault_would_tell():
    faults = findings()["gpus"][0]["faults"]
    assert (faults["pages"], faults["instructions"]) == (False, True)
    assert "faults   cannot listen for the page of a wild access: the driver" in doctor().stdout
    faults = findings(LD_PRELOAD=f"{KERNEL} {BUILD / 'e2e/uvm.so'}")["gpus"][0]["faults"]
    assert (faults["pages"], faults["no_pages"]) == (True, None)


def test_the_users_own_preload_and_filters_change_nothing():
    result = doctor(LD_PRELOAD=f"{LIBRARY} {KERNEL}", CUSCRIBE_BLOCK=0, CUSCRIBE_ENGINE="fifo")
    assert "8,650,752 bytes by default" in result.stdout
    assert result.stdout.endswith("Capture works.\n")
    assert os.listdir() == []


@pytest.mark.parametrize(
    ("variables", "right_lines", "cause"),
    [
        ({"KERNEL_FAULT": "silent"}, LINES - 1, "missing"),
        ({"KERNEL_FAULT": "wrong"}, LINES - 1, "wrongly tagged"),
        ({"KERNEL_FAULT": "twice"}, LINES, "repeated"),
        ({"KERNEL_FAULT": "trap"}, 0, "cuCtxSynchronize gave CUDA_ERROR_LAUNCH_FAILED"),
        ({"STANDIN_QUIRKS": "no-grafts"}, 0, "left on the driver's FIFO"),
    ],
)
@pytest.mark.slow
def test_a_self_test_that_fails(variables, right_lines, cause):
    found = findings(**variables)
    assert found["problem"] == "the self-test failed"
    assert found["gpus"][0]["self_test"]["right_lines"] == right_lines
    assert cause in found["detail"]


def test_without_the_self_test():
    found = findings("--no-self-test")
    assert found["ok"]
    assert found["gpus"][0]["self_test"] is None


def test_without_the_library():
    shutil.copy(CUSCRIBE, ".")
    assert findings(tool="./cuscribe")["problem"] == "libcuscribe.so is missing"


def test_without_a_driver_in_a_folder_with_an_odd_name():
    folder = os.fsdecode(b"odd\x1b\xff")
    os.mkdir(folder)
    open(f"{folder}/libcuda.so.1", "w").close()
    assert findings(LD_LIBRARY_PATH=folder)["problem"] == "no CUDA driver"
    text = doctor(LD_LIBRARY_PATH=folder).stdout
    assert "Install NVIDIA's driver" in text
    assert "\x1b" not in text


@pytest.mark.parametrize(
    ("start", "problem", "detail"),
    [
        ("return 100", "no GPU", "(100)"),
        ("return 34", "this libcuda is the toolkit's stub", "(34)"),
        ("return 803", "the driver does not start", "(803)"),
        ("abort()", "the driver hangs or crashes", "Aborted"),
        ("for (;;) pause()", "the driver hangs or crashes", "no answer within 1 s"),
    ],
)
def test_a_driver_that_does_not_start(start, problem, detail):
    source = f"#include <stdlib.h>\n#include <unistd.h>\nint cuInit(void) {{ {start}; }}"
    compiler = ["gcc", "-shared", "-fPIC", "-xc", "-", "-o", "libcuda.so.1"]
    subprocess.run(compiler, input=source, text=True, check=True)
    found = findings(*(["--timeout=1"] if "pause" in start else []), LD_LIBRARY_PATH=".")
    assert found["problem"] == problem
    assert detail in found["detail"]
    assert found["driver"] == os.path.abspath("libcuda.so.1")
