"""Runs the cuscribe program, which does all parsing and analysis."""

from __future__ import annotations

import contextlib
import functools
import os
import shutil
import subprocess
import tempfile
import warnings
from collections.abc import Iterator, Mapping, Sequence
from pathlib import Path
from typing import IO

from cuscribe._errors import Error, LogWarning

EXIT_FINDING = 1


@functools.lru_cache(maxsize=None)
def find_tool() -> str:
    """Finds the program in a source tree's build, in pip's `bin` above the package, or on PATH."""
    parents = Path(__file__).resolve().parents
    places = [up / "bin" for up in parents if (up / "libexec/cuscribe").is_dir()]
    if parents[1].parts[-2:] == ("src", "python"):
        places.insert(0, parents[3] / os.environ.get("CUSCRIBE_BUILD", "build"))
    search = os.pathsep.join([*map(str, places), os.environ.get("PATH", "")])
    tool = shutil.which("cuscribe", path=search)
    if not tool:
        raise Error("cannot find the cuscribe program: install the wheel again, or run `make`")
    return tool


def format_value(value: object) -> str:
    """A value as the command line writes it, so (2, range(32), None) is 2,0-31,*."""
    if isinstance(value, range):
        if value.step != 1 or not value:
            raise ValueError(f"{value} is empty or has a step")
        return f"{value.start}-{value.stop - 1}"
    if isinstance(value, (tuple, list)):
        return ",".join(map(format_value, value))
    return "*" if value is None else str(value)


def check_indices(options: Mapping[str, object]) -> None:
    """Refuses a list as a block or thread: [1, 2] reads like a choice, but would be x=1, y=2."""
    for name in ("block", "thread"):
        value = options.get(name)
        parts = value if isinstance(value, tuple) else (value,)
        if any(isinstance(part, (list, tuple)) and len(part) > 1 for part in parts):
            raise TypeError(
                f"{name}={value} is ambiguous: write a tuple for (x, y, z), or a range for several"
            )


def flags(options: Mapping[str, object]) -> list[str]:
    """Keywords as flags. None and False leave a flag out."""
    check_indices(options)
    return [
        "--" + name.replace("_", "-") + ("" if value is True else f"={format_value(value)}")
        for name, value in options.items()
        if value is not None and value is not False
    ]


def check_outcome(status: int, stderr: str, warn: bool) -> None:
    rows = [row for row in stderr.splitlines() if not row.startswith("Try 'cuscribe ")]
    if not 0 <= status <= EXIT_FINDING:
        is_misuse = len(rows) < len(stderr.splitlines())
        message = "\n".join(rows).replace("cuscribe --start:", "cuscribe.start():")
        raise (ValueError if is_misuse else Error)(message or f"cuscribe ended with {status}")
    for row in rows if warn else ():
        if ": no line passes --" not in row:  # An empty result says so itself.
            warnings.warn(row, LogWarning, stacklevel=2)


@contextlib.contextmanager
def output_of(
    words: Sequence[str], *, warn: bool = True, stdin: IO[bytes] | None = None
) -> Iterator[IO[bytes]]:
    """Yields the tool's stdout, to be read to its end. Its stderr becomes an error or warnings."""
    with tempfile.TemporaryFile() as errors:
        with subprocess.Popen(
            [find_tool(), *words],
            stdin=stdin or subprocess.DEVNULL,
            stdout=subprocess.PIPE,
            stderr=errors,
        ) as process:
            assert process.stdout
            try:
                yield process.stdout
            except BaseException:
                process.kill()
                raise
        errors.seek(0)
        check_outcome(process.returncode, errors.read().decode(errors="replace"), warn)


def run(words: Sequence[str], *, warn: bool = True, stdin: IO[bytes] | None = None) -> bytes:
    with output_of(words, warn=warn, stdin=stdin) as output:
        return output.read()


def write(words: Sequence[str], path: str, *, warn: bool) -> None:
    """Runs a verb that writes `path`. If no file appears, raises Error with the verb's reason."""
    done = subprocess.run([find_tool(), *words], stdin=subprocess.DEVNULL, capture_output=True)
    stderr = done.stderr.decode(errors="replace")
    is_written = os.path.exists(path)
    check_outcome(done.returncode, stderr, warn and is_written)
    if not is_written:
        rows = (stderr + done.stdout.decode(errors="replace")).splitlines()
        raise Error("\n".join(row for row in rows if warn or "is unfinished" not in row))
