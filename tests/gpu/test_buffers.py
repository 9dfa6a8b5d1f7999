"""--print-arg and --watch: the stand-in's tests again, and three bugs in PyTorch and Triton."""

import json
import sys

import pytest

from buffers.test_print_arg import *  # noqa: F403
from buffers.test_watch import *  # noqa: F403
from gpu.programs import FRAMEWORKS, PACKAGE, PROGRAMS, needs_module
from support.runs import verb


@pytest.fixture
def script(capture):
    def run(*steps, **options):
        return capture(PROGRAMS / "script", PROGRAMS / "buffers", *steps, **options)

    run.is_on_gpu = True
    return run


@pytest.fixture
def bug(capture):
    def run(*arguments, **options):
        command = (sys.executable, FRAMEWORKS / "buffers.py", *arguments)
        return capture(*command, env=PACKAGE, limit=180, echo="off", **options)

    return run


@pytest.mark.slow
@needs_module("triton")
@pytest.mark.parametrize("name", ["trampled", "overflow", "every_type", "forked_capture"])
def test_python_watches_tensors(bug, name):
    bug(name)


@pytest.mark.slow
@needs_module("triton")
def test_a_bad_table_is_seen_in_the_graph_that_faults(bug):
    run = bug("bad_table", print_arg="lookup:table:i32[16,8]", launch="4-", status=1)
    found = verb("tile", "--json", "--launch=last", "table.in", run.log_folder)
    assert json.loads(found.stdout)["values"][11][6] == 0x3F800000


@pytest.mark.slow
@needs_module("torch")
def test_a_gemms_input_equals_the_tensor(bug):
    """cuBLAS's kernels differ by release, so a first run finds the argument that holds it."""
    run = bug("gemm", blame=True, status=1)
    address, values = json.loads(run.stdout)
    notes = run.log.notes("argument") + run.log.notes("pointer")
    given = (x for x in notes if x.get("value") == hex(address))
    note = next(x for x in given if not x["id"].startswith(("at::", "lookup#")))
    kernel = note["id"].split("#")[0]
    spec = f"{kernel}:{note['index']}+{note.get('offset', 0)}:f32[64,32]"
    texts = bug("gemm", print_arg=spec, status=1).log.texts
    assert [float(text.split(" = ")[1]) for text in texts[: len(values)]] == values
