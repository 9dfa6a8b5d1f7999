"""start(), capture() and read(). The scenarios hold most of the assertions."""

import ast
from pathlib import Path

import pytest

from gpu.expect import assert_captured, said_by
from support.builds import needs_no_driver, needs_plain_build, python_path
from support.runs import BUILD

SCENARIOS = Path(__file__).with_name("scenarios.py")
HELLO = """
import cuscribe, standin
cuscribe.start(name="started")
with cuscribe.capture() as lines:
    standin.play("launch alpha")
assert len(lines) == 8
"""

pytestmark = needs_plain_build


def scenarios():
    """Each one's name, marked with the modules that its decorator names."""
    for node in ast.parse(SCENARIOS.read_text()).body:
        for call in getattr(node, "decorator_list", ()):
            if isinstance(call, ast.Call):
                yield pytest.param(
                    node.name, marks=pytest.mark.needs(*(x.value for x in call.args))
                )


@pytest.mark.parametrize("name", list(scenarios()))
def test_scenario(python, tmp_path, name):
    (tmp_path / "tmp").mkdir()
    python(SCENARIOS, name, env={"TMPDIR": tmp_path / "tmp"})
    assert list((tmp_path / "tmp").iterdir()) == []


@pytest.mark.parametrize("version", [*(f"3.{minor}" for minor in range(9, 15)), "3.14t"])
def test_threads_and_tasks_in_each_python(python, version):
    """The library reads context variables by a layout that differs between versions."""
    program = python_path(f"python{version}")
    if not program:
        pytest.skip(f"python{version} is not on PATH")
    for name in ("threads", "tasks", "a_task_that_outlives_its_capture"):
        python(SCENARIOS, name, program=program)


@pytest.mark.parametrize("via", ["dlsym", "cudart11", "linked"])
def test_start_echoes_and_closes_the_log(python, via):
    player = BUILD / "reach" / ("player-linked.so" if via == "linked" else "player.so")
    run = python("-c", HELLO, env={"DOOR": via, "PLAYER": player})
    assert_captured(run, said_by({"alpha": 1}))
    assert [path.name for path in run.log_paths] == ["started.log.gz"]
    assert "8 lines, none lost" in run.stderr


@pytest.mark.parametrize("door", ["run", "preload"])
def test_start_does_nothing_where_capture_is_on(python, door):
    run = python("-c", HELLO, door=door, name="outer")
    assert_captured(run, said_by({"alpha": 1}))
    assert [path.name for path in run.log_paths] == ["outer.log.gz"]


@needs_no_driver
def test_with_no_driver_programs_still_find_none(python):
    program = "import ctypes, cuscribe\ncuscribe.start()\nwith cuscribe.capture() as lines: pass\n"
    program += "print(len(lines))\nctypes.CDLL('libcuda.so.1')"
    run = python("-c", program, env={"LD_LIBRARY_PATH": ""}, status=1)
    assert run.stdout == "0\n"
    assert "libcuda.so.1: cannot open shared object file" in run.stderr


def test_the_version_is_the_programs(python):
    printed = python("-c", "import cuscribe; print('cuscribe', cuscribe.__version__)").stdout
    assert printed == python("--version", program=BUILD / "cuscribe").stdout


def test_importing_needs_no_other_package(python):
    program = "import sys, cuscribe; print({'numpy', 'pandas', 'pytest'} & set(sys.modules))"
    assert python("-c", program).stdout == "set()\n"


@pytest.mark.needs("numpy")
def test_keywords_of_tile(python, tmp_path):
    printed = [(1, "x[0] = 1"), (2, "x[0] = 2"), (3, "i=1 v=7"), (3, "i=0 v=6")]
    path = tmp_path / "a.log"
    path.write_text("".join(f"0.000001 k#1 b(0,0,0) t(0,0,0) a.cu:{n} | {x}\n" for n, x in printed))
    program = """
import cuscribe, sys
tile = cuscribe.read(sys.argv[1]).tile
tiles = tile("x", site=1), tile("x", site="a.cu:2"), tile("x", nth=2), tile("v", indices=1)
print([each.tolist() for each in tiles])
"""
    assert ast.literal_eval(python("-c", program, path).stdout) == [[1], [2], [2], [6, 7]]
