"""The front reaches what a preload misses, and leaves all else as it was."""

import shutil
import sys
from pathlib import Path

import pytest

from cli.writer import out
from e2e.playing import HELLO, PLAYER, READY, Player, meeting
from gpu.expect import assert_captured, said_by
from support.builds import needs_no_driver, needs_plain_build
from support.runs import BUILD, SHIM, TOOL

REACH = BUILD / "reach"
STANDIN = BUILD / "standin"
ALPHA = said_by({"alpha": 1})
WITHOUT_PRELOAD = ("env", "LD_PRELOAD=libm.so.6")
SHOW_PATH = ("sh", "-c", 'echo "${LD_LIBRARY_PATH-unset}"')

DEEP = """
import ctypes, os, sys
player = ctypes.CDLL(sys.argv[1], os.RTLD_NOW | os.RTLD_GLOBAL | os.RTLD_DEEPBIND)
player.open_door(sys.argv[2].encode())
for step in sys.argv[3:]:
    player.play(step.encode())
"""

# Says which file has each function of a library, or `none`.
WHOSE = """
import ctypes, os, sys
for name in sys.argv[2:]:
    try:
        address = ctypes.cast(getattr(ctypes.CDLL(sys.argv[1]), name), ctypes.c_void_p)
    except (OSError, AttributeError):
        print("none")
        continue
    info = (ctypes.c_char_p * 4)()
    ctypes.CDLL(None).dladdr(address, info)
    print(os.path.realpath(info[0].decode()))
"""

pytestmark = needs_plain_build


@pytest.fixture(autouse=True)
def with_front(capture, monkeypatch, tmp_path):
    capture.defaults["front"] = True
    monkeypatch.setenv("XDG_CACHE_HOME", str(tmp_path))


@pytest.fixture
def play(capture):
    capture.defaults["env"] = {"LD_LIBRARY_PATH": STANDIN}
    return Player(capture)


@pytest.fixture
def whose(capture):
    def ask(library, *names, path=STANDIN, before=()):
        command = (*before, sys.executable, "-c", WHOSE, library, *names)
        return capture(*command, env={"LD_LIBRARY_PATH": path}).stdout.split()

    return ask


@pytest.fixture
def other_driver(tmp_path):
    (tmp_path / "other").mkdir()
    return Path(shutil.copy(STANDIN / "libcuda.so.1", tmp_path / "other")).resolve()


@pytest.mark.parametrize("via", ["dlsym", "cudart12", "linked"])
def test_a_library_opened_with_deepbind(play, capture, via):
    library = REACH / ("player-linked.so" if via == "linked" else "player.so")
    assert_captured(capture(sys.executable, "-c", DEEP, library, via, *HELLO), ALPHA)


@pytest.mark.parametrize("via", ["dlsym", "cudart11", "cudart12", "linked"])
def test_a_child_that_replaces_the_preload(play, via):
    assert_captured(play(*HELLO, via=via, before=WITHOUT_PRELOAD), ALPHA)


@pytest.mark.parametrize("preloads", ["{quota}", "{quota}:{ours}", "{ours}:{quota}"])
@pytest.mark.parametrize("via", ["dlsym", "cudart12"])
def test_a_preload_that_answers_dlsym_itself(play, via, preloads):
    preloads = preloads.format(quota=REACH / "quota.so", ours=SHIM)
    run = play(*HELLO, via=via, before=("env", f"LD_PRELOAD={preloads}"))
    assert_captured(run, ALPHA)
    assert "quota: 1 launches" in run.stderr


def test_a_process_that_escapes_is_not_spoken_for(capture):
    script = f'"$@" context; env -i LD_LIBRARY_PATH={STANDIN} "$@" context load "launch alpha" sync'
    run = capture("sh", "-c", script, "-", PLAYER, "dlsym", env={"LD_LIBRARY_PATH": STANDIN})
    assert sorted(run.stdout.splitlines()) == ALPHA
    assert "no GPU output seen: no kernel was launched" in run.stderr


def test_asserts_and_fifo_text_are_logged_with_no_preload(play):
    steps = (*READY, "launch asserts", "sync")
    run = play(*steps, before=WITHOUT_PRELOAD, engine="fifo", fifo_size="1M", errors=[710])
    assert sorted(run.log.texts) == sorted(run.stdout.splitlines()) == said_by({"asserts": 1})
    assert len(run.log.notes("assert")) == run.stderr.count("Assertion `index < size`") == 2


def test_what_escapes_is_printed_and_not_vouched_for(play):
    run = play(*HELLO, before=WITHOUT_PRELOAD, no_front=True)
    assert sorted(run.stdout.splitlines()) == ALPHA
    assert not run.log_paths
    assert "no GPU output seen: " in run.stderr
    assert "OpenCL" in run.stderr
    assert "run with --front" in run.stderr


def test_the_closing_line_names_the_front_where_launches_went_past_the_hooks(play, capture):
    own_context = "import ctypes; cuda = ctypes.CDLL('libcuda.so.1'); cuda.cuInit(0)\n"
    own_context += "cuda.cuDevicePrimaryCtxRetain(ctypes.byref(ctypes.c_void_p()), 0)\n"
    command = (sys.executable, "-c", own_context + DEEP, REACH / "player.so", "dlsym", *HELLO)
    run = capture(*command, no_front=True)
    assert sorted(run.stdout.splitlines()) == ALPHA
    assert f"{len(ALPHA)} lines" in run.stderr
    assert "run with --front" in run.stderr


@pytest.mark.parametrize("beside", ["true", "play"])
def test_output_past_the_preload_is_reported_as_a_loss(play, capture, beside):
    first = f"{PLAYER} dlsym context load 'launch alpha' sync" if beside == "play" else "true"
    deep = (sys.executable, "-c", DEEP, REACH / "player.so", "dlsym", *HELLO)
    settings = {"no_front": True, "quiet": True, "error_exitcode": 3, "status": 3}
    run = capture("sh", "-c", f'{first}; "$@"', "-", *deep, **settings)
    assert sorted(run.stdout.splitlines()) == sorted(ALPHA * (1 + (beside == "play")))
    assert len(run.log_paths) == (2 if beside == "play" else 0)
    if beside == "play":
        assert "(unrecorded): it went past" in out("check", run.log_folder, status=1)
        assert "Next: cuscribe check --run=newest" in run.stderr
    assert "1 process with GPU output that went past our hooks and is NOT LOGGED" in run.stderr
    assert "run with --front" in run.stderr
    assert "none lost" not in run.stderr


def test_a_hooked_look_at_the_driver_does_not_hide_that_loss(play, capture):
    look = "import ctypes as c; c.CDLL('libcuda.so.1').cuGetProcAddress_v2("
    look += "b'cuInit', c.byref(c.c_void_p()), 12000, c.c_uint64(0), None)\n"
    command = (sys.executable, "-c", look + DEEP, REACH / "player.so", "dlsym", *HELLO)
    run = capture(*command, no_front=True)
    assert sorted(run.stdout.splitlines()) == ALPHA
    assert "NOT LOGGED. To record it, run with --front" in run.stderr


def test_a_programs_own_vfprintf_is_no_gpu_output(capture, tmp_path):
    (tmp_path / "main.c").write_text(
        "#include <stdarg.h>\n#include <stdio.h>\n"
        "void say(char *s, ...) { va_list a; va_start(a, s); vfprintf(stdout, s, a); va_end(a); }\n"
        'int main(void) { say("%d", 1); say("%d", 2); }'
    )
    capture("cc", "-U_FORTIFY_SOURCE", "-o", tmp_path / "main", tmp_path / "main.c", door="stock")
    run = capture(tmp_path / "main", quiet=True, no_front=True)
    assert (run.stdout, run.stderr) == ("12", "")


def test_the_closing_line_does_not_name_the_front_in_vain(play):
    assert "--front" not in play(*HELLO, no_front=True).stderr
    assert "--front" not in play(*READY).stderr
    assert "--front" in play(*READY, no_front=True).stderr


@needs_no_driver
def test_with_no_driver_programs_find_none(capture, whose, tmp_path):
    assert whose("libcuda.so.1", "cuInit", path=tmp_path) == ["none"]
    assert capture(*SHOW_PATH, env={"LD_LIBRARY_PATH": tmp_path}).stdout == f"{tmp_path}\n"


@pytest.mark.parametrize(
    ("library", "before"),
    [("libcuda.so.1", ()), (STANDIN / "libcuda.so.1", ()), ("libcuda.so.1", WITHOUT_PRELOAD)],
    ids=["by-name", "by-path", "front-alone"],
)
def test_only_what_the_driver_has_is_offered(whose, library, before):
    names = ("cuInit", "cuLaunchKernel", "cuMemcpy3D_v2", "cuNoSuchCall")
    answers = whose(library, *names, before=before)
    driver = (STANDIN / "libcuda.so.1").resolve()
    assert answers == [str(driver), str(SHIM.resolve()), "none", "none"]


def test_the_short_name_has_a_front_only_where_it_is_the_driver(whose, other_driver, tmp_path):
    def ask(*folders):
        path = ":".join(map(str, folders))
        return whose("libcuda.so", "cuInit", "cuLaunchKernel", path=path, before=WITHOUT_PRELOAD)

    (other_driver.parent / "libcuda.so").symlink_to(other_driver)
    assert ask(other_driver.parent) == [str(other_driver), str(SHIM.resolve())]
    assert ask(STANDIN, other_driver.parent) == [str(other_driver)] * 2


def test_a_driver_that_a_script_puts_first_is_the_one_used(whose, other_driver):
    script = ("sh", "-c", f'LD_LIBRARY_PATH={other_driver.parent}:$LD_LIBRARY_PATH exec "$@"', "-")
    assert whose("libcuda.so.1", "cuInit", before=script) == [str(other_driver)]


def test_by_default_a_programs_own_driver_is_not_hidden(capture):
    del capture.defaults["front"]
    # As when the driver that `run` finds is in the loader's cache, which RUNPATH outranks.
    drop_driver = ("sh", "-c", f'LD_LIBRARY_PATH=${{LD_LIBRARY_PATH%{STANDIN}}} exec "$@"', "-")
    command = (*drop_driver, REACH / "player-runpath", "linked", *HELLO, "meet look")
    run = capture.start(*command, env={"LD_LIBRARY_PATH": STANDIN})
    with meeting(run, "look") as pid:
        maps = Path(f"/proc/{pid}/maps").read_text()
    assert "own/libcuda.so.1" in maps and "standin/libcuda" not in maps
    assert_captured(run.wait(), ALPHA)


def test_the_front_keeps_every_folders_turn_and_is_there_once(capture):
    env = {"LD_LIBRARY_PATH": f"/first::{STANDIN}:/last"}
    folders = capture(TOOL, "run", "--front", *SHOW_PATH, env=env).stdout.strip().split(":")
    assert "/cuscribe/front-" in folders.pop(2)
    assert folders == ["/first", "", str(STANDIN), "/last"]


@pytest.mark.parametrize(
    ("flags", "has_front"),
    [("", False), ("--front --no-front", False), ("--no-front --front", True)],
)
def test_the_front_is_there_only_on_request(play, capture, flags, has_front):
    path = capture(TOOL, "run", *flags.split(), *SHOW_PATH).stdout.strip()
    assert (path != str(STANDIN)) == ("/cuscribe/front-" in path) == has_front


def test_a_front_that_cannot_be_had_is_told_of(capture):
    run = capture(*SHOW_PATH, env={"LD_LIBRARY_PATH": STANDIN, "XDG_CACHE_HOME": "/dev/null"})
    assert run.stdout == f"{STANDIN}\n"
    assert "going on without --front: " in run.stderr


def test_workers_find_the_driver_after_cuscribe_is_removed(play, capture, tmp_path):
    installed = tmp_path / "installed"
    installed.mkdir()
    for file in TOOL, SHIM:
        shutil.copy(file, installed)
    script = '"$@"; rm -r "$0"; "$@"'
    worker = (*WITHOUT_PRELOAD, PLAYER, "dlsym", *HELLO)
    run = capture("sh", "-c", script, installed, *worker, tool=installed / TOOL.name)
    assert sorted(run.stdout.splitlines()) == sorted(2 * ALPHA)
    assert sorted(run.log.texts) == ALPHA


def test_a_child_that_outlives_run_still_finds_the_driver(play, capture):
    path = capture(*SHOW_PATH).stdout.strip()
    del capture.defaults["front"]
    run = capture(PLAYER, "dlsym", *HELLO, door="preload", env={"LD_LIBRARY_PATH": path})
    assert_captured(run, ALPHA)


def test_linking_against_the_driver_under_run(play, capture, tmp_path):
    (tmp_path / "main.c").write_text("void play(const char *); int main(void) { play(0); }")
    link = ("cc", "-o", tmp_path / "main", tmp_path / "main.c", REACH / "player-linked.so")
    assert capture(*link, quiet=True).stderr == ""
