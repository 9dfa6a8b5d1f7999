"""The test programs, and what they need of the machine."""

import functools
import importlib.util
import shutil
import subprocess

import pytest

from support.runs import BUILD, ROOT

PROGRAMS = BUILD / "gpu"
EXAMPLES = ROOT / "examples"
FRAMEWORKS = ROOT / "tests/gpu/frameworks"
SOURCES = ROOT / "tests/gpu/sources"
PACKAGE = {"PYTHONPATH": ROOT / "src/python", "CUSCRIBE_BUILD": BUILD}

HELLO = PROGRAMS / "hello"
GRID = PROGRAMS / "grid"
FORMATS = PROGRAMS / "formats"
PRINTING = PROGRAMS / "printing"
DISASTERS = PROGRAMS / "disasters"
DRIVER = PROGRAMS / "driver"
BACKLOGS = PROGRAMS / "backlogs"
FLUSH_POINTS = PROGRAMS / "flush_points"
FORMAT_CASES = PROGRAMS / "format_cases"
EXITS = PROGRAMS / "exits"
LATE_FAULTS = PROGRAMS / "late_faults"
OVERLAP = PROGRAMS / "overlap"
STALLS = PROGRAMS / "stalls"
HOST_FUNCTIONS = PROGRAMS / "host_functions"
MIXES = PROGRAMS / "mixes"
STACK_DEPTH = PROGRAMS / "stack_depth"
SWALLOWED = PROGRAMS / "swallowed"
OUTCOMES = PROGRAMS / "outcomes"
VALUES = PROGRAMS / "values"
CUBIN = PROGRAMS / "module.cubin"
FENCES_CUBIN = PROGRAMS / "fences.cubin"


def launches(variant="sass", cudart="shared"):
    return PROGRAMS / f"launches-{variant}-{cudart}"


@functools.cache
def capability():
    """The first GPU's compute capability, as (9, 0), or None."""
    query = ["nvidia-smi", "--query-gpu=compute_cap", "--format=csv,noheader"]
    if not shutil.which(query[0]):
        return None
    answer = subprocess.run(query, capture_output=True, text=True, timeout=60, check=False)
    return None if answer.returncode else tuple(map(int, answer.stdout.split()[0].split(".")))


def needs_module(name):
    return pytest.mark.skipif(not importlib.util.find_spec(name), reason=f"{name} is not installed")


def needs_command(name):
    return pytest.mark.skipif(not shutil.which(name), reason=f"{name} is not on PATH")
