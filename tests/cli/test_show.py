import os
import pty
import re
import subprocess

import pytest

from cli.writer import objects, out, run, texts
from support.logs import Log
from support.runs import TOOL


def test_shows_the_logs_own_lines(sample):
    rows = [row for row in Log(sample).text.splitlines() if row[0] != "#"]
    assert out("show", sample).splitlines() == rows
    assert out("show", "--notes", sample) == Log(sample).text
    assert out("show", "--no-time", sample).splitlines() == [row.split(" ", 1)[1] for row in rows]


def test_json_has_nulls_for_what_is_unknown(writer):
    log = writer().line("a", "k#2", (1, 2, 3), 4, site="a.cu:5")
    known, unknown = objects("show", log.line("b", "?#?", None, None, newline=False).close())
    assert known == {
        "time": 1e-6,
        "kernel": "k",
        "launch": 2,
        "block": [1, 2, 3],
        "thread": [4, 0, 0],
        "site": "a.cu:5",
        "text": "a",
        "newline": True,
        "rank": None,
        "pid": 100,
    }
    assert {key for key, value in unknown.items() if value is None} == {
        *("kernel", "launch", "block", "thread", "site", "rank")
    }


@pytest.mark.parametrize(
    ("options", "pattern"),
    [
        ("-k scale", "scale"),
        ("-k *red*,none", "ns::"),
        ("-l 2", "scale#2"),
        ("-l 1,5-", r"\S+#1"),
        ("-l scale#1", "scale#1"),
        ("-b 2,1,0 -t 1-2", r"\S+ 2\.1\.[12]"),
        ("-b *,1", r"\S+ .\.1"),
        ("--since 0.000025 --until 0.000048", "ns::"),
        ("-g REDUCE -i", "ns::"),
        ("-g scale -v", "ns::"),
        ("-F -g 0.0.0", r"\S+ 0\.0\.0"),
    ],
)
def test_filters(sample, options, pattern):
    expected = [text for text in Log(sample).texts if re.match(pattern, text)]
    assert expected and texts(*options.split(), sample) == expected


WORDS = "a ab ac abc ABC abbc ad abcd x Xc xc bc a.c ]b 1c |c c a)"
PATTERNS = "ab ab* ab?c ab+c a(bc)?d abc|x (ab|x)c a{0}bc ab{2} a.c a\\.c [ab]c []a]b [[:digit:]|]c"
CLASS_FIRST = r"[bc]c$ [b]{2} [x]c|^ad .c .{4} .?d [ab](b)\1 [b]*"


@pytest.mark.parametrize(
    "pattern",
    [
        *PATTERNS.split(),
        *CLASS_FIRST.split(),
        "^$",
        "",
        "k#1",
        "b+?c",
        r"\bbc",
        "a)",
        "a.*d|^x",
        "x|",
    ],
)
@pytest.mark.parametrize("case", [[], ["-i"]])
def test_patterns_match_as_in_grep(writer, pattern, case):
    words = ["", *WORDS.split()]
    log = writer()
    for text in words:
        log.line(text)
    given = "".join(f"{text}\n" for text in words)
    grep = subprocess.run(
        ["grep", "-E", *case, pattern], input=given, capture_output=True, text=True
    )
    assert out("show", "--text", "--grep", pattern, *case, log.close()) == grep.stdout


@pytest.mark.parametrize(
    "options", ["-b 1,2,3,4", "-l x", "-l 5-2", "--since -1", "-g (", "-v", "-f -s", "-f -"]
)
def test_bad_options_are_refused(sample, options):
    assert "--help" in run("show", *options.split(), sample, status=2).stderr


def test_picking_a_launch_leaves_other_members_unread(sample):
    data = bytearray(sample.read_bytes())
    data[data.index(b"ns::reduce\n") + 40] ^= 1
    sample.write_bytes(data)
    assert len(texts("-k", "scale", sample)) == 48
    result = run("show", sample, status=1)
    assert "damaged" in result.stderr and len(result.stdout.splitlines()) == 48


def test_more_kernels_than_an_index_lists(writer):
    log = writer()
    for number in range(400):
        log.line(str(number), f"kernel_{number}#1")
    assert texts("-k", "kernel_399", log.close()) == ["399"]


def test_sort_is_numeric_and_keeps_each_threads_order(writer):
    log = writer().line("e", "k#10").line("c", "k#2", 10).line("b2", "k#2", 9, 300)
    log.line("b1", "k#2", 9, 300).line("a", "k#2", 9, 31).line("d", "k#2", (10, 1, 0))
    assert texts("--sort", log.close()) == ["a", "b2", "b1", "c", "d", "e"]


@pytest.mark.slow
def test_sort_past_its_memory(writer):
    path = writer().grid("k#1", 300, 400, 2).grid("k#1", 300, 400, 2).close()
    rows = out("show", path).splitlines()
    rows.sort(key=lambda row: [*map(int, re.findall(r"\d+", row))][3:9])
    assert out("show", "--sort", path).splitlines() == rows
    refusal = run("show", "--sort", path, env={"TMPDIR": "/absent"}, status=2).stderr
    assert "TMPDIR" in refusal
    assert "unfinished" not in refusal


def test_fold(writer):
    log = writer()
    for thread in range(128):
        log.line("same", "k#1", thread // 64, thread % 64).line(f"half {thread % 2}", thread=thread)
    path = log.line("same", "k#2").close()
    assert out("show", "--fold", "--no-time", path).splitlines() == [
        "k#1 b(0-1,0,0) t(0-63,0,0) x128 | same",
        "k#1 b(0,0,0) t(0-126,0,0) x64 | half 0",
        "k#1 b(0,0,0) t(1-127,0,0) x64 | half 1",
        "k#2 b(0,0,0) t(0,0,0) | same",
    ]
    first = objects("show", "--fold", path)[0]
    assert (first["count"], first["threads"]["high"]) == (128, [63, 0, 0])


def test_fold_past_its_memory_loses_nothing(writer):
    path = writer().grid("k#1", 300, 300, 1).close()
    assert out("show", "--fold", path) == out("show", path)


@pytest.mark.parametrize(("no_color", "coloured"), [("", True), ("1", False)])
def test_colour_on_a_terminal(sample, no_color, coloured):
    ours, theirs = pty.openpty()
    env = {**os.environ, "TERM": "xterm", "NO_COLOR": no_color}
    subprocess.run([TOOL, "show", "-b0,0", "-t0", sample], stdout=theirs, env=env, check=True)
    assert (b"\33[" in os.read(ours, 4096)) == coloured
    os.close(ours)
    os.close(theirs)
    painted = out("show", "--color=always", sample)
    assert re.sub("\33.*?m", "", painted) == out("show", sample) != painted


@pytest.fixture
def follow():
    started = []

    def start(*arguments, **options):
        command = ["timeout", "60", TOOL, "show", "-f", "--text", *arguments]
        started.append(subprocess.Popen(command, stdout=subprocess.PIPE, text=True, **options))
        return started[-1]

    yield start
    for process in started:
        process.terminate()
        process.stdout.close()
        process.wait()


@pytest.mark.parametrize("ending", ["close", "die"])
def test_follow_until_the_writer_ends(writer, follow, ending):
    log = writer().line("one").flush()
    follower = follow(log.path)
    assert follower.stdout.readline() == "one\n"
    log.line("two").flush()
    assert follower.stdout.readline() == "two\n"
    getattr(log.line("three").flush(), ending)()
    assert (follower.stdout.read(), follower.wait()) == ("three\n", 0)


def test_follow_waits_for_a_run_and_its_late_ranks(writer, follow, tmp_path):
    follower = follow(cwd=tmp_path)
    first = writer("a", folder="cuscribe-logs", rank=0).line("zero").flush()
    assert follower.stdout.readline() == "zero\n"
    writer("b", folder="cuscribe-logs", run="other").line("not of this run").close()
    writer("c", folder="cuscribe-logs", rank=1).line("one").close()
    assert follower.stdout.readline() == "one\n"
    first.close()
    assert (follower.stdout.read(), follower.wait()) == ("", 0)


def test_follow_through_trimming_shows_each_line_once(writer, follow):
    log = writer(max_size=64 << 10)
    follower = follow(log.path)
    for number in range(16):
        batch = [os.urandom(100).hex() for _ in range(30)]
        for text in batch:
            log.line(text, f"k#{number + 1}")
        log.flush()
        assert [follower.stdout.readline().strip() for _ in batch] == batch
    assert Log(log.close()).notes("lost")
    assert (follower.stdout.read(), follower.wait()) == ("", 0)


def test_follow_ends_with_its_pipe(writer, follow):
    follower = follow(writer().path)
    follower.stdout.close()
    assert follower.wait() == 0
