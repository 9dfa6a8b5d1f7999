"""What a test needs of the build under test, and of the machine."""

import functools
import shutil
import subprocess
import sys

import pytest

from support.runs import SHIM

IS_SANITIZED = SHIM.exists() and b"__asan_init" in SHIM.read_bytes()

# A sanitized library loads only as a preload, and never with RTLD_DEEPBIND. ASan also holds on to
# freed memory, and cannot run under a limit on address space.
needs_plain_build = pytest.mark.plain


def needs_no_driver(test):
    probe = [sys.executable, "-c", "import ctypes; ctypes.CDLL('libcuda.so.1')"]
    found = subprocess.run(probe, env={}, capture_output=True).returncode == 0
    return pytest.mark.skipif(found, reason="this machine has a driver")(test)


@functools.cache
def python_path(name):
    """A version manager's stand-in can be on PATH without the version."""
    ask = [name, "-c", "import ctypes, sys; print(sys.executable, end='')"]
    return shutil.which(name) and subprocess.run(ask, capture_output=True, text=True).stdout
