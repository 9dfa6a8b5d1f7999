"""The frameworks and runtimes that people really debug."""

import re
import subprocess
import sys

import pytest

from gpu.expect import assert_captured, said, said_by
from gpu.programs import EXAMPLES, FRAMEWORKS, PROGRAMS, needs_module
from support.logs import assert_none, assert_same, parse_line
from support.runs import ROOT, TOOL, verb

pytestmark = pytest.mark.slow

TRITON_EXAMPLE = EXAMPLES / "triton_print.py"
TRITON_TEXT = re.compile(r"pid \((\d+), 0, 0\) idx \( *(\d+)\) value: +(\d+)")
ENVIRONMENT = {
    "CUBLAS_WORKSPACE_CONFIG": ":4096:8",  # For repeatable results.
    "NCCL_SOCKET_IFNAME": "lo",
    "TORCHINDUCTOR_COMPILE_THREADS": 1,
    "XLA_PYTHON_CLIENT_PREALLOCATE": "false",
}


@pytest.fixture
def python(capture):
    def run(*arguments, **settings):
        return capture(sys.executable, *arguments, env=ENVIRONMENT, limit=180, **settings)

    return run


def assert_triton_values(run, kernel, blocks, firsts):
    """Each thread of a block of 128 printed its offset plus `firsts[N - 1]` in launch N."""
    lines = run.log.lines
    assert_none((x for x in lines if not re.fullmatch(kernel, x.kernel)), "lines of other kernels")
    assert_none((x for x in lines if not TRITON_TEXT.fullmatch(x.text)), "unexpected texts")
    found = [
        " ".join((x.id.partition("#")[2], x.block, x.thread, *TRITON_TEXT.match(x.text).groups()))
        for x in lines
    ]
    expected = [
        f"{launch} {block},0,0 {thread},0,0 {block} {thread} {first + 128 * block + thread}"
        for launch, first in enumerate(firsts, 1)
        for block in range(blocks)
        for thread in range(128)
    ]
    assert_same(found, expected, "launch, block, thread, pid, idx and value")
    assert_same(run.stdout.splitlines(), run.log.texts, "lines on stdout")
    run.log.assert_complete()


def assert_triton_example(run):
    assert_triton_values(run, "show_values", 1024, [0])
    source = TRITON_EXAMPLE.read_text()
    number = source[: source.index("tl.device_print")].count("\n") + 1
    assert {line.source for line in run.log.lines} == {f"triton_print.py:{number}"}


@needs_module("torch")
def test_pytorch_extension(python):
    assert_captured(python(FRAMEWORKS / "extension.py"), said_by({"speak": 2}))


@needs_module("triton")
@pytest.mark.parametrize("mode", ["compile", "graph"])
def test_triton_inside_pytorch(python, mode):
    run = python(FRAMEWORKS / "triton_stamp.py", mode)
    assert_triton_values(run, r"stamp\w*", 4, range(1000, 6000, 1000))


@needs_module("torch")
def test_training_is_bit_identical(python):
    stock = python(FRAMEWORKS / "train.py", door="stock")
    run = python(FRAMEWORKS / "train.py")
    (digest,) = re.findall(r"digest \w{64}", stock.stdout)
    assert digest in run.stdout
    assert run.log.total("launches") > 200
    assert run.log.lines == []


@needs_module("triton")
@pytest.mark.usefixtures("each_door")
def test_triton_keeps_every_value_with_its_python_line(python):
    assert_triton_example(python(TRITON_EXAMPLE))


@needs_module("triton")
def test_installed_wheel_captures_triton(python, tmp_path):
    wheels = sorted(ROOT.glob("dist/*.whl"))
    if not wheels:
        pytest.skip("no wheel in dist/: run scripts/build-wheel")
    install = [sys.executable, "-m", "pip", "install", "-q", "--no-index", "--ignore-installed"]
    subprocess.run([*install, "--prefix", tmp_path / "site", wheels[-1]], timeout=60, check=True)
    (tool,) = (tmp_path / "site").rglob("bin/cuscribe")
    assert_triton_example(python(TRITON_EXAMPLE, tool=tool))


@needs_module("jax")
def test_jax_pallas(python):
    run = python(FRAMEWORKS / "pallas_stamp.py")
    assert_triton_values(run, r"stamp\w*", 4, range(1000, 6000, 1000))


@needs_module("torch")
@pytest.mark.exclusive
def test_pytorch_index_out_of_range(python):
    run = python(FRAMEWORKS / "bad_index.py", status=1)
    assert "device-side assert triggered" in run.stderr
    reported = re.findall(r"block: \[(\S+)\], thread: \[(\S+)\] Assertion", run.stderr)
    notes = run.log.notes("assert")
    assert reported
    assert [(note["block"], note["thread"]) for note in notes] == reported
    assert re.fullmatch(r"\S*(index|gather)\S*#\d+", notes[0]["id"]), notes[0]
    assert "index out of bounds" in notes[0]["text"]
    assert run.log.note("error")["code"] == "710"


@needs_module("cupy")
def test_cupy_and_reading_the_live_log_from_inside(python):
    run = python(FRAMEWORKS / "cupy_notebook.py", TOOL)
    assert_captured(run, said_by({"raw": 2}))
    cell = (run.folder / "cell").read_text().splitlines()
    assert sorted(parse_line(row).text for row in cell) == said("raw#2")


@needs_module("numba_cuda")
def test_numba(python):
    log = python(FRAMEWORKS / "numba_count.py").log
    expected = [
        f"count#{n} b({b},0,0) t({t},0,0) {n} {b} {t}"
        for n in (1, 2)
        for b in range(2)
        for t in range(4)
    ]
    assert_same((f"{x.tag.rpartition('::')[2]} {x.text}" for x in log.lines), expected, "lines")
    log.assert_complete()


def test_jvm_through_jni(capture):
    java = PROGRAMS / "java"
    if not java.is_dir():
        pytest.skip("`make gpu-programs` found no JDK")
    jvm = (java / "runtime/bin/java", f"-Djava.library.path={java}", "-cp", java)
    run = capture(*jvm, "Hello", java / "kernel.cubin")
    expected = [
        f"hello#1 b({b},0,0) t({t},0,0) hello from block {b} thread {t}"
        for b in range(100)
        for t in range(64)
    ]
    assert_same((f"{line.tag} {line.text}" for line in run.log.lines), expected, "lines")
    assert_same(run.stdout.splitlines(), run.log.texts, "lines on stdout")
    assert f"running on {run.log.note('gpu')['name']}" in run.stderr


def test_cudart_11_is_logged_with_no_guessed_tag(capture):
    command = (PROGRAMS / "old_runtime", PROGRAMS / "plain.fatbin")
    if not command[0].exists():
        pytest.skip("`make gpu-programs` was given no CUDART_11")
    expected = said_by({"loaded": 2})
    assert_same(capture(*command, door="stock").stdout.splitlines(), expected, "stock's lines")
    run = capture(*command)
    assert_same(run.log.texts, expected, "lines in the log")
    assert_same(run.stdout.splitlines(), expected, "lines on stdout")
    through_fifo = run.log.total("fifo_lines") > 0
    for line in run.log.lines:
        launch, block, thread, _ = line.text.split()
        assert line.tag == (f"{launch} b(?) t(?)" if through_fifo else f"{launch} {block} {thread}")
    assert verb("check", run.log_folder).returncode == int(through_fifo)
