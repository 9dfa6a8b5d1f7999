"""A job's output as people save it, and filters that match nothing."""

import gzip
import io
import lzma
import tarfile
import zipfile
from pathlib import Path

import pytest

from cli.writer import objects, out, run, texts

TRITON = Path(__file__).parents[1] / "samples/triton-nan.log.gz"
STAMP = "2026-01-02T03:04:05.123456789Z"

LAUNCHERS = [
    "{:2}: ",
    "[{}] ",
    "[1,{}]<stdout>:",
    "[1,{}]<stdout>: ",
    "[prterun-node-7@1,{}]<stdout>: ",
    "[1,{}][node:7]<stdout>: ",
    "Fri Jan  2 03:04:05 2026[1,{}]<stdout>:",
    "[rank{}]:",
    "[rank{}]: ",
    "[default{}]:",
    "[trainer{}]:",
    "rank{}: ",
]
STAMPS = [
    "",
    f"{STAMP} ",
    f"{STAMP} 01O ",
    f"{STAMP} stdout F ",
    f"[{STAMP}] ",
    "03:04:05  ",
    f"unit tests\tRun it\t{STAMP} ",
    f"[pod/job-x/main] {STAMP} ",
    f"web-1  | {STAMP} ",
]
SAVED = {
    "as it is": str.encode,
    "crlf and a mark": lambda text: text.replace("\n", "\r\n").encode("utf-8-sig"),
    "cr": lambda text: text.replace("\n", "\r").encode(),
    "utf-16": lambda text: text.replace("\n", "\r\n").encode("utf-16"),
    "utf-16, big-endian": lambda text: f"\ufeff{text}".encode("utf-16-be"),
    "coloured": lambda text: "".join(f"\33[1;32m{x}\33[0m\n" for x in text.splitlines()).encode(),
    "no last newline": lambda text: text[:-1].encode(),
    "gzipped": lambda text: gzip.compress(text.encode()),
}


def read(text, *flags):
    return objects("show", "-", *flags, input=text.encode())


@pytest.mark.parametrize("launcher", LAUNCHERS)
@pytest.mark.parametrize("tag", ["0.100000 k#1 b(1,0,0) t(0,0,0) | ", "k#1 b(1,0,0) t(?) | ", ""])
def test_prefixes_give_the_rank(launcher, tag):
    printed = [(rank, f"pid (1, 0, 0) idx ({i}) s: {rank}") for i in (0, 1) for rank in (10, 2)]
    for stamp in STAMPS:
        text = "".join(f"{stamp}{launcher.format(rank)}{tag}{x}\n" for rank, x in printed)
        lines = read(text + "\n")
        assert [(x["rank"], x["text"]) for x in lines] == sorted(printed), stamp
        assert {(x["kernel"], *x["block"]) for x in lines} == {("k" if tag else None, 1, 0, 0)}
    assert read(text, "--rank=10") == lines[2:]


@pytest.mark.parametrize("form", SAVED)
def test_saved_forms_read_like_clean_text(form):
    host = "".join(f"epoch {i}: 漢 😀 \\x41\n" for i in range(9000))
    plain = f"  indented\n\n{host}pid (0, 0, 0) idx (0) s: nan\n"
    assert out("show", "--as-printed", "-", input=SAVED[form](plain)) == plain
    tagged = out("show", "-m50", TRITON)
    result = run("show", "-", input=SAVED[form](f"{host}no newline: 5 {tagged}"))
    assert result.stdout == tagged and "skipped" in result.stderr


def test_number_that_a_kernel_may_have_printed_stays_text():
    text = "0: 5: a\n1: [2] b\n12:30:05 c\n"
    result = run("show", "--text", "-", input=text.encode())
    assert result.stdout == text and "--rank='*'" in result.stderr
    assert [(x["rank"], x["text"]) for x in read(text, "--rank=*")] == [(0, "5: a"), (1, "[2] b")]


@pytest.mark.parametrize("lead", ["[rank0]: ", "[rank0]:", "[default0]: ", "0:   ", " \t", ""])
def test_blanks_do_not_hide_tritons_line(lead):
    text = f"{lead}pid (2, 0, 0) idx (0) x: 1\n{lead}  pid (2, 0, 0) idx (1) x: nan\n"
    (found,) = objects("tile", "x", "-", input=text.encode())
    assert (found["block"], found["values"]) == ([2, 0, 0], [1, "nan"])


@pytest.mark.parametrize("size", [8, 5000, 200_000])
@pytest.mark.parametrize(
    ("head", "tag"),
    [
        ("", ""),
        ("", "k#1 b(?) t(?) | "),
        ("# cuscribe time=0.000000 format=1\n", "k#1 b(?) t(?) | "),
    ],
)
def test_text_around_a_hole_is_read(tmp_path, size, head, tag):
    path, hole = tmp_path / "job.out", "\0" * size
    first, last = f"{tag}A[0] = 1.0\n", f"{tag}A[1] = nan\n"
    for text in [
        f"{first}{hole}{last}",
        f"{first}{tag}A[2] = 1.{hole}{last}",
        f"{hole}{first}{last}",
        f"{first}{last}{hole}",
    ]:
        path.write_text(head + text)
        result = run("show", "--text", path)
        assert result.stdout == "A[0] = 1.0\nA[1] = nan\n" and "hole" in result.stderr
        run("check", path, status=1)


def test_workers_of_several_torchruns_stay_apart():
    text = "".join(f"{node}: [default0]:k#1 b(?) t(?) | x\n" for node in (0, 1))
    assert {x["rank"] for x in read(text)} == {None}
    assert out("show", "-", input=text.encode()).split()[::6] == ["task0.local0:", "task1.local0:"]


def test_many_ranks_share_one_warning():
    text = "".join(f"[1,{rank}]<stdout>:{i}\n" for i in range(3) for rank in range(900, -1, -1))
    result = run("show", "--text", "-", input=text.encode())
    assert result.stdout == "0\n1\n2\n" * 901 and len(result.stderr.splitlines()) == 1


def test_line_that_gitlab_split_is_joined():
    text = f"{STAMP} 01O x = 1.\n{STAMP} 01O+5\n{STAMP} 01O y\n"
    assert texts("-", input=text.encode()) == ["x = 1.5", "y"]


def test_nothing_is_claimed_of_plain_text(tmp_path):
    path = tmp_path / "job.out"
    path.write_text("loading\n" + out("show", "--as-printed", TRITON))
    first = objects("show", "-m1", path)[0]
    assert {key for key in first if first[key] is not None} == {"text", "newline"}
    (checked,) = objects("check", path, status=1)
    assert checked["findings"] == ["unverifiable"]
    assert not checked["launches"] and not checked["fifo_lines"]
    assert "nothing can be proved" in out("check", path, status=1)
    assert "no ending and no times are known" in out("last", path)
    assert objects("runs", path)[0]["state"] == "unknown"
    assert out("export", "--format=csv", path).splitlines()[1] == ',,,"",,,,,,,,"",1,"loading"'
    assert "needs times" in run("export", path, status=2).stderr
    assert "only one side is plain" in run("diff", path, TRITON, status=2).stderr
    assert not texts("--since=1", path) and not texts("--until=1", path)
    assert "first NaN: weights in ?#? b(2,0,0)" in out("tile", "--first-nan", path)
    assert objects("show", "-", input=out("show", path).encode()) == objects("show", path)


def test_plain_text_is_no_run(sample):
    (sample.parent / "nohup.log").write_text("hello\n")
    assert out("show", "--run=newest", sample.parent, status=None) == out("show", sample)


def test_sorted_text_without_times_equals_its_log(sample, tmp_path):
    path = tmp_path / "run.txt"
    path.write_text(out("show", "--sort", "--no-time", "--color=always", sample))
    assert not run("diff", path, sample).stderr
    assert out("show", path) == out("show", "--sort", "--no-time", sample)
    assert {line["time"] for line in objects("show", path)} == {None}


def test_cut_gzip_yields_no_part_of_a_line():
    data = gzip.compress(b"x = 1.25\nx = 2.75\n", compresslevel=0)
    assert texts("-", input=data[: data.index(b"75")]) == ["x = 1.25"]


def test_archives_are_called_so(sample):
    tar, zipped = io.BytesIO(), io.BytesIO()
    with tarfile.open(fileobj=tar, mode="w") as archive:
        archive.add(sample, "a.log.gz")
    with zipfile.ZipFile(zipped, "w") as archive:
        archive.write(sample, "a.log.gz")
    for data, cause in [
        (tar.getvalue(), "tar archive"),
        (gzip.compress(tar.getvalue()), "tar archive"),
        (zipped.getvalue(), "zip archive"),
        (lzma.compress(b"text"), "xz"),
    ]:
        result = run("check", "-", input=data, status=2)
        assert cause in result.stderr and not result.stdout


@pytest.mark.parametrize("verb", ["show", "stats", "export"])
@pytest.mark.parametrize(
    ("flags", "message"),
    [
        ("--kernel redcue", "the nearest is 'ns::reduce'"),
        ("--kernel scale#1", "use --launch 'scale#1'"),
        ("--launch Scale#1", "the nearest is 'scale'"),
        ("--launch scale#7", "is #1, and the last #2"),
        ("--kernel scale --thread 9", "no line passes --kernel --thread\n"),
        ("--grep nan", "no line passes --grep\n"),
    ],
)
def test_filter_that_matches_nothing_says_so(sample, verb, flags, message):
    assert message in run(verb, *flags.split(), sample).stderr


def test_perl_classes_are_refused(sample):
    for pattern in (r"x \d", r"[\d.]+"):
        assert "write [0-9]" in run("show", "--grep", pattern, sample, status=2).stderr
    assert not texts("--grep", r"\\d", sample) and not texts("-F", "--grep", r"\d", sample)
    assert not run("show", "--grep", r"\w+#[0-9]", "--kernel=scale", sample).stderr
