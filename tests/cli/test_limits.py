"""More logs than the process has descriptors or memory for."""

import gzip
import re
import resource
import subprocess
from collections import Counter

import pytest

from cli.writer import out, run
from support.builds import needs_plain_build
from support.runs import TOOL

LOGS = 60
MIB = 1 << 20


def limited(kind, value):
    return {"preexec_fn": lambda: resource.setrlimit(kind, (value, value))}


FEW_FILES = limited(resource.RLIMIT_NOFILE, 32)


def copies(path, count):
    for number in range(1, count):
        path.with_name(f"copy{number}.log.gz").write_bytes(path.read_bytes())
    return path.parent


def tagged(shown):
    """How often `show` gave each line, from its launch on."""
    return Counter(re.search(r"\S+#\d+ .*", row)[0] for row in shown.splitlines())


@pytest.mark.parametrize(
    "verb", ["show", "show -f", "show --sort", "check", "stats", "last", "map", "runs", "export"]
)
def test_more_logs_than_descriptors(sample, verb):
    folder = copies(sample, LOGS)
    plenty, few = run(*verb.split(), folder), run(*verb.split(), folder, **FEW_FILES)
    assert (few.stdout, few.stderr) == (plenty.stdout, "")
    if verb.startswith("show"):
        assert tagged(few.stdout) == dict.fromkeys(tagged(out("show", sample)), LOGS)
    else:
        assert few.stdout not in ("", out(*verb.split(), sample))


def test_logs_that_cannot_be_opened_are_counted(sample):
    """Each of these needs a scratch file, which has no name to be opened by again."""
    sample.write_bytes(gzip.compress(gzip.decompress(sample.read_bytes())))
    result = run("check", copies(sample, LOGS), status=2, **FEW_FILES)
    unread = result.stderr.count("Too many open files")
    assert 0 < unread < LOGS
    assert result.stdout.endswith(
        f"{LOGS - unread} of {LOGS} logs complete; {unread} could not be read\n"
    )


def test_a_log_that_vanishes_is_not_called_damaged(writer):
    folder = copies(writer().grid("k#1", 80, 4, 32).close(), LOGS)
    pipes = {"stdout": subprocess.PIPE, "stderr": subprocess.PIPE}
    with subprocess.Popen([TOOL, "show", "-t0", folder], **pipes, **FEW_FILES) as show:
        first = show.stdout.readline()
        (folder / "copy59.log.gz").unlink()
        shown, problems = (first + show.stdout.read()).decode(), show.stderr.read().decode()
    assert problems == f"cuscribe: {folder}/copy59.log.gz: No such file or directory\n"
    assert show.returncode == 2
    counts = tagged(shown)
    assert counts.keys() == tagged(out("show", "-t0", folder / "copy1.log.gz")).keys()
    assert set(counts.values()) <= {LOGS - 1, LOGS}


@needs_plain_build
def test_a_merge_needs_no_member_of_each_log(writer):
    log = writer().line("x" * 300_000).grid("k#1", 80, 4, 32).close()
    lines = tagged(out("show", "--thread", "0", log))
    folder = copies(log, LOGS)
    merged = run("show", "--thread", "0", folder, **limited(resource.RLIMIT_AS, 32 * MIB))
    assert merged.stderr == ""
    assert len(lines) == 1 + 80 * 4
    assert tagged(merged.stdout) == dict.fromkeys(lines, LOGS)


@pytest.mark.parametrize("verb", ["show", "check", "stats", "last", "map"])
@needs_plain_build
def test_want_of_memory_is_not_damage(writer, verb):
    log = writer().line("x" * 1_000_000).close()
    right, seen = out(verb, log), set()
    for size in [*range(2 * MIB, 12 * MIB, MIB // 2), 64 * MIB]:
        limit = limited(resource.RLIMIT_AS, size)
        if not seen and run("--version", status=None, **limit).returncode:
            continue  # The program cannot even be loaded.
        result = run(verb, log, status=None, **limit)
        if result.returncode == 0:
            assert (result.stdout, result.stderr) == (right, "")
        else:
            assert result.returncode == 2, f"with {size} bytes: {result.stderr}"
            assert result.stderr and all("memory" in line for line in result.stderr.splitlines())
            assert right.startswith(result.stdout)
        seen.add(result.returncode)
    assert seen == {0, 2}
