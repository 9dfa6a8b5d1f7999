"""How specs are read, and what only the stand-in can show of them."""

import subprocess

import pytest

from support.runs import TOOL, verb

A = "alloc a device 4096"
TTIR = """module {
  tt.func public @look(%orders: !tt.ptr<i8>, %table: !tt.ptr<i32>, %pages: i32) {
"""


@pytest.mark.parametrize(
    ("option", "spec", "words"),
    [
        ("print-arg", "", "KERNEL:ARG:TYPE[DIMS]"),
        ("print-arg", "k:f32[4]", "KERNEL:ARG:TYPE[DIMS]"),
        ("print-arg", ":1:f32[4]", "KERNEL:ARG:TYPE[DIMS]"),
        ("print-arg", "k#3:1:f32[4]", "--launch chooses"),
        ("print-arg", "k:-1:f32[4]", "an ARG that is"),
        ("print-arg", "k:1+:f32[4]", "an ARG that is"),
        ("print-arg", "k:99999999999999999999:f32[4]", "an ARG that is"),
        ("print-arg", "k:1:float[4]", "one of the types"),
        ("print-arg", "k:1:f32", "1 to 7 sizes"),
        ("print-arg", "k:1:f32[0]", "1 to 7 sizes"),
        ("print-arg", "k:1:f32[2][3]", "1 to 7 sizes"),
        ("print-arg", "k:1:f32[1,1,1,1,1,1,1,1]", "1 to 7 sizes"),
        ("print-arg", "k:1:u8[4096,4097]", "at most 16,777,216 elements"),
        ("print-arg", "k:1:u8[4294967296,4294967296]", "at most 16,777,216 elements"),
        ("watch", "k:1:f64[134217729]", "at most 1 GiB"),
        ("watch", ";".join(["k:1:u8[1]"] * 9), "at most 8 specs"),
    ],
)
def test_a_bad_spec_is_refused_before_the_program_starts(option, spec, words):
    result = verb("run", f"--{option}={spec}", "echo", "started")
    assert (result.returncode, result.stdout) == (2, "")
    assert words in result.stderr


def test_repeated_flags_add_up_and_replace_the_variable(tmp_path):
    flags = ["--watch=ns::k:0:u8[1]", "--print-arg=a:0:u8[1]", "--watch=b:x:f16[2,2]"]
    show = ["sh", "-c", "echo $CUSCRIBE_WATCH $CUSCRIBE_PRINT_ARG"]
    environment = {"CUSCRIBE_WATCH": "old:0:u8[1]", "PATH": "/usr/bin:/bin"}
    shown = subprocess.check_output([TOOL, "run", *flags, *show], cwd=tmp_path, env=environment)
    assert shown == b"ns::k:0:u8[1];b:x:f16[2,2] a:0:u8[1]\n"


def test_the_variables_serve_a_bare_preload(script):
    run = script(A, "look a", door="preload", print_arg="look:1:u8[1]", watch="absent:0:u8[1]")
    assert run.log.texts == ["arg1.in[0] = 0", "arg1.out[0] = 0"]
    assert "--watch 'absent:0:u8[1]' matched no kernel; there ran look" in run.stderr


@pytest.mark.parametrize("argument", ["table", "1"])
def test_tritons_names_find_and_label_an_argument(script, tmp_path, argument):
    (tmp_path / "key").mkdir()
    (tmp_path / "key/look.ttir").write_text(TTIR)
    specs = f"look:{argument}:u8[1];look:tabel:u8[1]"
    run = script(A, "look a", print_arg=specs, env={"TRITON_CACHE_DIR": tmp_path})
    assert run.log.texts == ["table.in[0] = 0", "table.out[0] = 0"]
    assert "names no pointer of look, which has 0 orders, 1 table, 2 pages" in run.stderr


def test_a_driver_that_tells_no_arguments_is_named_as_the_cause(script):
    run = script(A, "look a", print_arg="look:1:u8[1]", env={"STANDIN_QUIRKS": "old-driver"})
    assert "needs a kernel's arguments, which drivers tell from CUDA 12.4" in run.stderr


@pytest.mark.parametrize("quirk", ["hidden-counter", "branch-ids", "one-queue", "no-stream-ids"])
def test_lines_keep_their_launches_however_grid_ids_are_found(script, quirk):
    steps = [A, "talk a a 1 1", "capture", "talk a a 2 1", "instantiate", "replay", "talk a"]
    run = script(*steps, print_arg="talk:1:u8[1]", env={"STANDIN_QUIRKS": quirk})
    assert [line.id for line in run.log.lines] == [f"talk#{n}" for n in (1, 2, 3) for _ in "abc"]


def test_kernels_that_cannot_be_loaded_are_a_reported_loss(script):
    broken = {"STANDIN_QUIRKS": "no-linker"}
    run = script(A, "look a", watch="look:1:u8[1]", env=broken, error_exitcode=7, status=7)
    why = "our kernels for --print-arg and --watch could not be loaded"
    assert why in run.stderr and "0 lines, and some output may be MISSING" in run.stderr
    checked = verb("check", run.log_folder)
    assert checked.returncode == 1 and f"output may be missing: {why}\n" in checked.stdout
    assert "FIFO" not in checked.stdout


def test_only_a_filter_that_hid_a_change_hides_that_a_watch_saw_none(script):
    spec = {"watch": "look:1:u8[1]"}
    assert "saw no change" in script(A, "look a", "talk a", block="5", **spec).stderr
    assert "saw no change" not in script(A, "look a", "poke a a 1 1", kernel="look", **spec).stderr


def test_a_write_to_exported_memory_is_pinned_on_no_launch(script):
    """The host plays the other process, which only the stand-in's memory allows."""
    run = script(A, "export a", "look a", "sync", "host_writes a 3", "look a", watch="look:1:u8[4]")
    assert [(line.id, line.text[:29]) for line in run.log.lines] == [
        ("?#?", "arg1 changed between launches")
    ]


def test_dropped_elements_are_counted(script):
    steps = ["alloc a device 65536", "look a"]
    run = script(*steps, print_arg="look:1:u8[30000]", ring_size="64K", on_full="drop", echo="off")
    assert len(run.log.lines) + run.log.total("lost_calls") == 60000
