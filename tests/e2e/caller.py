"""caller.py LIBRARY SCENARIO: launches through ctypes, which gives up the GIL for each call.

Prints the stack of the launch that faults, as Python itself sees it.
"""

import _ctypes
import ctypes
import json
import os
import shutil
import sys
import threading
import traceback

library = ctypes.CDLL(sys.argv[1], ctypes.RTLD_GLOBAL)
library.launch.argtypes = [ctypes.c_char_p, ctypes.c_uint64]


def tell(is_bad):
    if is_bad:
        frames = reversed(traceback.extract_stack()[:-1])
        print(json.dumps([[each.filename, each.lineno, each.name] for each in frames]))
    return is_bad


def launch(is_bad):
    library.launch(b"work", tell(is_bad))


class Layer:
    def __call__(self, step):
        launch(False)
        launch(step == 21)


def batches(layer):
    for step in range(1, 60):
        yield sorted([step], key=layer)


def nested():
    return [len(batch) for batch in batches(Layer())]


def thread():
    worker = threading.Thread(target=nested)
    worker.start()
    while worker.is_alive():
        sum(range(1000))


def names():
    source = "def größe(): launch(True)\ndef 大小(): größe()\n大小()"
    exec(compile(source, "/no/such/🐍.py", "exec"), globals())


def recycled():
    """Each code object is freed, and the next is likely to get its address."""
    for step in range(30):
        exec("pass" + "\n" * (step + 1) + f"launch({step == 21})")


def edited():
    """As a notebook's cell that is run again with a blank line near its end."""
    for blanks in range(2):
        body = "    x = is_bad\n" * 200 + "\n" * blanks + "    x = is_bad\n    launch(is_bad)\n"
        space = {"launch": launch}
        exec(compile("def cell(is_bad):\n" + body, "cell.py", "exec"), space)
        space["cell"](blanks)


class Model:
    def __init__(self, is_bad):
        launch(is_bad)


def constructed():
    """From 3.13, a call of a class that has become hot goes through a frame of Python's own."""
    for step in range(300):
        Model(step == 299)


def plugins(how, path, *builds):
    """Puts each build at the path and runs it. With "late", the last replaces a loaded one."""

    def install(build):
        if how != "overwrite" and os.path.exists(path):
            os.unlink(path)
        shutil.copyfile(build, path)

    for build in builds[:-1] if how == "late" else builds:
        install(build)
        plugin = ctypes.CDLL(path)
        if how == "late":
            install(builds[-1])
        plugin.run()
        _ctypes.dlclose(plugin._handle)


def rewritten(path):
    """The source changes between the launch and its fault."""
    with open(path, "w") as file:
        file.write("launch(True)\n")
    library.launch(b"gate", 0)
    exec(compile("launch(True)", path, "exec"))
    with open(path, "w") as file:
        file.write("innocent()\n")
    later = os.stat(path).st_mtime + 3600  # The recorder may not have seen the launch yet.
    os.utime(path, (later, later))


def deep(depth=300):
    return deep(depth - 1) if depth else launch(True)


library.begin()
globals()[sys.argv[2]](*sys.argv[3:])
library.finish()
