"""Makes logs through the real writer, and runs verbs on them."""

import json
import os
import re
import subprocess
from pathlib import Path
from subprocess import PIPE

from support.runs import BUILD, TOOL


def word(value):
    if value is None:
        return "-"
    if isinstance(value, tuple):
        value = ",".join(map(str, value))
    data = value if isinstance(value, bytes) else str(value).encode()
    return re.sub(rb"[^\w,.#]", lambda byte: b"\\x%02x" % byte[0][0], data).decode() or "-"


def triple(index):
    return (index, 0, 0) if isinstance(index, int) else index


class Writer:
    """One process's log. It counts as running until close() or die(). Time ticks in µs."""

    def __init__(self, folder, name="app", *, max_size=0, start=0.0, **head):
        command = [BUILD / "cli/write_log", folder, name, str(max_size)]
        self.process = subprocess.Popen(command, stdin=PIPE, stdout=PIPE, stderr=PIPE, text=True)
        self.time = 0
        self.printed = 0
        started = f"2026-01-02T03:04:{start:09.6f}Z"
        defaults = {"host": os.uname().nodename, "pid": 100 + head.get("rank", 0), "run": "r1"}
        self.note("cuscribe", **{"format": 1, "start": started, **defaults, **head})
        self.flush()

    def send(self, *words):
        self.process.stdin.write(" ".join(map(word, words)) + "\n")
        return self

    def note(self, kind, **fields):
        return self.send("note", kind, self.time, *(x for pair in fields.items() for x in pair))

    def launch(self, launch, grid=(1, 1, 1), engine="ring"):
        return self.note("launch", id=launch, grid=grid, block=(32, 1, 1), stream=0, engine=engine)

    def line(self, text, launch="k#1", block=0, thread=0, *, site=None, newline=True):
        self.time += 1
        self.printed += 1
        place = triple(block), triple(thread), site
        return self.send("line", self.time, launch, *place, int(newline), text)

    def grid(self, launch, width, height, threads):
        self.launch(launch, (width, height, 1))
        self.send("grid", self.time, launch, width, height, threads)
        self.time += width * height * threads // 50 + 1
        self.printed += width * height * threads
        return self.note("end", id=launch)

    def answer(self):
        self.process.stdin.flush()
        self.path = Path(self.process.stdout.readline().rstrip("\n"))
        return self.path

    def flush(self):
        self.send("flush").answer()
        return self

    def close(self, **fields):
        fields = {"how": "exit", "calls": self.printed, "launches": 1, **fields}
        self.flush().send("close", self.time, *(x for pair in fields.items() for x in pair))
        self.answer()
        return self.die()

    def die(self):
        """Ends the writer; what has not been flushed is gone."""
        self.warnings = self.process.communicate()[1].splitlines()
        assert self.process.returncode == 0, self.warnings
        return self.path


def damage(path, at, bits=0xFF):
    """Flips `bits` in the byte that is the fraction `at` of the way through the file."""
    data = bytearray(path.read_bytes())
    data[int(len(data) * at)] ^= bits
    path.write_bytes(data)


def run(*arguments, status=0, env=None, tool=TOOL, **options):
    """Output must be UTF-8, whatever was printed."""
    variables = {**os.environ, "LC_ALL": "C", **(env or {})}
    command = [tool, *map(str, arguments)]
    result = subprocess.run(command, capture_output=True, timeout=120, env=variables, **options)
    result.stdout, result.stderr = result.stdout.decode(), result.stderr.decode()
    assert status is None or result.returncode == status, result.stdout + result.stderr
    return result


def out(*arguments, **options):
    return run(*arguments, **options).stdout


def objects(*arguments, **options):
    return [json.loads(row) for row in out(*arguments, "--json", **options).split("\n")[:-1]]


def texts(*arguments, **options):
    return out("show", "--text", *arguments, **options).split("\n")[:-1]
