"""Programs that a preload misses, and that the front for the driver reaches."""

import importlib.util
import os
import sys
import tarfile

import pytest

from gpu.expect import assert_captured, said_by
from gpu.programs import FRAMEWORKS, PROGRAMS
from support.runs import BUILD, SHIM

REACH = PROGRAMS / "reach"
GREETING = said_by({"greet": 1})
WITHOUT_PRELOAD = ("env", "LD_PRELOAD=libm.so.6")
DEEP = "import ctypes, os, sys; exit(ctypes.CDLL(sys.argv[1], os.RTLD_DEEPBIND).hello())"


@pytest.fixture(autouse=True)
def settings(capture):
    capture.defaults.update(limit=40, front=True)


def test_run_offers_a_front(capture):
    run = capture("sh", "-c", 'echo "$LD_LIBRARY_PATH"')
    assert "/cuscribe/front-" in run.stdout, f"HOME is {os.environ.get('HOME')}"


def test_a_library_opened_with_deepbind(capture):
    assert_captured(capture(sys.executable, "-c", DEEP, PROGRAMS / "reach.so"), GREETING)


def test_without_the_front_the_closing_line_names_it(capture):
    run = capture(sys.executable, "-c", DEEP, PROGRAMS / "reach.so", no_front=True)
    assert sorted(run.stdout.splitlines()) == GREETING
    assert "NOT LOGGED" in run.stderr
    assert "run with --front" in run.stderr


def test_a_child_that_replaces_the_preload(capture):
    assert_captured(capture(*WITHOUT_PRELOAD, REACH), GREETING)


@pytest.mark.parametrize("preloads", ["{quota}:{ours}", "{ours}:{quota}"])
def test_a_preload_that_answers_dlsym_itself(capture, preloads):
    preloads = preloads.format(quota=PROGRAMS / "quota.so", ours=SHIM)
    run = capture("env", f"LD_PRELOAD={preloads}", REACH)
    assert_captured(run, GREETING)
    assert "quota: 1 launches" in run.stderr


def test_fifo_text_and_asserts_are_logged_with_no_preload(capture):
    run = capture(*WITHOUT_PRELOAD, REACH, "assert", engine="fifo", fifo_size="8M")
    assert sorted(run.log.texts) == sorted(run.stdout.splitlines()) == GREETING
    assert [note["thread"] for note in run.log.notes("assert")] == ["3,0,0"]
    assert "Assertion" in run.stderr


def test_taichi(capture, tmp_path):
    """Takes an installed Taichi, or one that was brought along as build/taichi.tar.xz."""
    if (BUILD / "taichi.tar.xz").exists():
        with tarfile.open(BUILD / "taichi.tar.xz") as archive:
            archive.extractall(tmp_path / "site", filter="data")
    elif not importlib.util.find_spec("taichi"):
        pytest.skip("taichi is not installed")
    env = {"PYTHONPATH": tmp_path / "site", "TI_SKIP_VERSION_CHECK": "ON", "TI_OFFLINE_CACHE": 0}
    run = capture(sys.executable, FRAMEWORKS / "taichi_count.py", env=env)
    lines = [line for line in run.log.lines if line.text.startswith("count ")]
    assert sorted(line.text for line in lines) == [f"count {i}" for i in range(8)], run.stdout
    assert all(line.id.startswith("count") and line.block != "?" for line in lines), lines
