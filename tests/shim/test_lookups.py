"""dlsym and cuGetProcAddress answer as they would without us, but for the driver's hooked calls.

With CUSCRIBE_EMULATOR set to a qemu-user program, these run on a cross build.
"""

import os
import re
import subprocess

import pytest

from support.runs import BUILD, SHIM

DOORS = BUILD / "doors"
EMULATOR = os.environ.get("CUSCRIBE_EMULATOR")
DRIVER = "local libcuda.so.1"
NOT_INITIALIZED = 3


@pytest.fixture
def look_up(tmp_path):
    """Returns the answers of lookups.c. None of these runs may leave a file or a message."""

    def run(*steps, preloads=(SHIM,)):
        variables = {
            "LD_LIBRARY_PATH": f"{BUILD / 'standin'}:{DOORS}",
            "LD_PRELOAD": " ".join(map(str, preloads)),
            "ASAN_OPTIONS": "verify_asan_link_order=0",
        }
        command = [DOORS / "lookups", *" ".join(steps).split()]
        if EMULATOR:
            settings = [word for item in variables.items() for word in ("-E", "=".join(item))]
            command, variables = [EMULATOR, *settings, *command], {}
        env = {**os.environ, **variables}
        done = subprocess.run(command, env=env, cwd=tmp_path, capture_output=True, timeout=60)
        assert (done.returncode, done.stderr, list(tmp_path.iterdir())) == (0, b"", [])
        return done.stdout.decode().splitlines()

    return run


@pytest.mark.parametrize(
    ("steps", "answer"),
    [
        ("local plugin.so inside next in_both", "base.so:in_both"),
        ("local plugin.so inside default only_in_base", "base.so:only_in_base"),
        ("local plugin.so find default only_in_base", "null error"),
        ("global plugin.so find next in_both", "plugin.so:in_both"),
        ("local base.so find last cudnnCreate", "base.so:cudnnCreate"),
        ("local base.so find last cuLaunch", "base.so:cuLaunch"),
        ("local base.so find last cuLaunchKernelOfMine", "base.so:cuLaunchKernelOfMine"),
        (f"{DRIVER} local base.so find last cuStreamSynchronize", "base.so:cuStreamSynchronize"),
        (f"{DRIVER} local base.so find last cuLaunchKernel", "null error"),
        ("find default cuLaunchKernel", "null error"),
        ("find next cuLaunchKernel", "null error"),
        (f"{DRIVER} find default cuLaunchKernel", "null error"),
        (f"{DRIVER} find last cuMemcpy3D_v2", "null error"),
        ("global libcuda.so.1 find default cuMemcpy3D_v2", "null error"),
        (f"{DRIVER} find last cuNoSuchCall", "null error"),
        (f"{DRIVER} find last cuGetExportTable", "libcuda.so.1:cuGetExportTable"),
        (f"{DRIVER} proc cuGetExportTable 13000 0", "libcuda.so.1:cuGetExportTable"),
        (f"{DRIVER} proc cuMemcpy3D 13000 0", "null"),
    ],
    ids=[
        "next-is-after-the-caller",
        "default-has-the-callers-scope",
        "default-has-no-other-scope",
        "next-from-the-program",
        "another-cu-library",
        "prefix-of-a-hook",
        "longer-than-a-hook",
        "hooked-name-in-another-library",
        "hooked-name-that-the-handle-lacks",
        "no-driver-default",
        "no-driver-next",
        "driver-outside-the-global-scope",
        "hook-that-the-driver-lacks",
        "hook-that-the-global-driver-lacks",
        "unknown-name",
        "export-table",
        "export-table-by-address",
        "address-that-the-driver-lacks",
    ],
)
def test_the_answer_is_the_same_without_us(look_up, steps, answer):
    assert look_up(steps, preloads=()) == [answer]
    assert look_up(steps) == [answer]


@pytest.mark.parametrize(
    ("steps", "symbol"),
    [
        (f"{DRIVER} find last cuLaunchKernel", "cuLaunchKernel"),
        (f"{DRIVER} find last cuLaunchKernel_ptsz", "cuLaunchKernel_ptsz"),
        ("global libcuda.so.1 find default cuModuleLoad", "cuModuleLoad"),
        ("local plugin.so find last cuModuleLoad", "cuModuleLoad"),
        ("local plugin.so inside default cuModuleLoad", "cuModuleLoad"),
        (f"{DRIVER} proc cuGetProcAddress 11030 0", "cuGetProcAddress"),
        (f"{DRIVER} proc cuGetProcAddress 12000 0", "cuGetProcAddress_v2"),
        (f"{DRIVER} proc cuCtxCreate 3020 0", "cuCtxCreate_v2"),
        (f"{DRIVER} proc cuCtxCreate 11040 0", "cuCtxCreate_v3"),
        (f"{DRIVER} proc cuCtxCreate 13000 0", "cuCtxCreate_v4"),
        (f"{DRIVER} proc cuCtxSynchronize 2000 0", "cuCtxSynchronize"),
        (f"{DRIVER} proc cuCtxSynchronize 13000 0", "cuCtxSynchronize_v2"),
        (f"{DRIVER} proc cuDevicePrimaryCtxReset 7000 0", "cuDevicePrimaryCtxReset"),
        (f"{DRIVER} proc cuDevicePrimaryCtxRelease 7000 0", "cuDevicePrimaryCtxRelease"),
        (f"{DRIVER} proc cuStreamSynchronize 7000 1", "cuStreamSynchronize"),
        (f"{DRIVER} proc cuStreamSynchronize 7000 2", "cuStreamSynchronize_ptsz"),
        (f"{DRIVER} proc cuMemcpyDtoH 7000 2", "cuMemcpyDtoH_v2_ptds"),
    ],
)
def test_a_hook_stands_in_for_just_the_version_that_the_driver_gave(look_up, steps, symbol):
    assert look_up(steps, preloads=()) == [f"libcuda.so.1:{symbol}"]
    assert look_up(steps) == [f"libcuscribe.so:{symbol}"]


def test_the_empty_name_that_cudart_asks_for(look_up):
    assert look_up(f"{DRIVER} proc - 12000 0") == ["null"]


def test_a_failed_look_up_leaves_no_error_for_the_next(look_up):
    answers = look_up(DRIVER, "find last cuMemcpy3D_v2", "find last cuLaunchKernel")
    assert answers == ["null error", "libcuscribe.so:cuLaunchKernel"]


@pytest.mark.parametrize("call", ["cuCtxSynchronize", "cuModuleLoadData", "cuStreamSynchronize"])
def test_a_hook_keeps_errno_and_dlerror_and_does_not_initialise_cuda(look_up, call):
    answers = look_up(DRIVER, f"find last {call}", "call", "call")
    assert answers[1:] == [f"result {NOT_INITIALIZED}, errno kept"] * 2


@pytest.mark.parametrize("order", [1, -1], ids=["we-are-first", "we-are-second"])
def test_another_preloads_dlsym_is_still_asked(look_up, order):
    answers = look_up("find default ask_the_rival", preloads=[SHIM, DOORS / "rival.so"][::order])
    assert answers == ["rival.so:rivals_answer"]


@pytest.mark.parametrize("order", [1, -1], ids=["we-are-first", "we-are-second"])
def test_another_preloads_hook_is_called_once(look_up, order):
    steps = ("global libcuda.so.1", "find default cuCtxSynchronize", "call")
    answers = look_up(*steps, preloads=[SHIM, DOORS / "rival.so"][::order])
    assert answers[1:] == ["rival called", f"result {NOT_INITIALIZED}, errno kept"]


def test_dlsym_works_before_our_constructors(look_up):
    assert look_up(preloads=[SHIM, DOORS / "early.so"]) == ["early: 1 0"]


def dynamic_section(*flags):
    command = ["readelf", "--wide", *flags, SHIM]
    return subprocess.run(command, capture_output=True, text=True, check=True).stdout


def test_only_hooks_are_exported():
    rows = [row.split() for row in dynamic_section("--dyn-syms").splitlines()]
    rows = [row for row in rows if not {"UND", "HIDDEN"} & set(row)]
    names = {row[-1] for row in rows if {"GLOBAL", "WEAK"} & set(row)}
    others = {name for name in names if not re.match("cu[A-Z]|cuscribe_", name)}
    nvtx = {"InitializeInjectionNvtx2", "InitializeInjectionNvtxExtension"}
    assert others == {"dlsym", "vfprintf", "__asan_default_options", *nvtx}


def test_no_library_of_ours_can_displace_the_applications():
    needed = re.findall(r"NEEDED.*\[(?:lib)?([^.]*)", dynamic_section("--dynamic"))
    assert "c" in needed
    assert not {"cuda", "z", "zstd", "lz4", "deflate", "stdc++", "dw", "elf"} & set(needed)
