"""What the verbs take, and what they refuse."""

import gzip
import json
import os
import subprocess

import pytest

from cli.writer import damage, objects, out, run, texts
from support.runs import TOOL

VERBS = ["show", "check", "stats", "last", "map", "export"]


def plain(data):
    return gzip.decompress(data)


def in_pieces(data):
    text = plain(data)
    return b"".join(gzip.compress(text[at : at + 100]) for at in range(0, len(text), 100))


FORMS = {
    "as written": lambda data: data,
    "gunzipped": plain,
    "gzipped again": lambda data: gzip.compress(plain(data)),
    "gzipped twice": gzip.compress,
    "gzipped in pieces": in_pieces,
    "crlf": lambda data: plain(data).replace(b"\n", b"\r\n"),
    "byte-order mark": lambda data: b"\xef\xbb\xbf" + plain(data),
    "utf-16": lambda data: plain(data).decode().replace("\n", "\r\n").encode("utf-16"),
    "time stamps": lambda data: b"".join(
        b"2026-01-02T03:04:05.1234567Z " + row for row in plain(data).splitlines(keepends=True)
    ),
    "blank lines": lambda data: b"\n" + plain(data).replace(b"\n", b"\n \n"),
    "no last newline": lambda data: plain(data)[:-1],
    "numbered by grep": lambda data: b"".join(
        b"%d:%s" % row for row in enumerate(plain(data).splitlines(keepends=True))
    ),
}


def results(path, **options):
    """What every verb makes of an input, apart from its name and its size."""
    found = {verb: objects(verb, path, **options) for verb in VERBS if verb != "export"}
    for each in (each for some in found.values() for each in some):
        for key in ("path", "stored_bytes", "log_bytes", "compression_ratio"):
            each.pop(key, None)
    return found, out("export", path, **options), out("show", path, **options)


@pytest.mark.parametrize("form", FORMS)
def test_every_form_reads_like_the_clean_log(sample, tmp_path, form):
    saved = tmp_path / "saved"
    saved.write_bytes(FORMS[form](sample.read_bytes()))
    assert results(saved) == results(sample)
    assert out("show", "-", input=saved.read_bytes()) == out("show", sample)
    assert run("diff", sample, saved).stderr == ""


@pytest.fixture
def ranks(writer):
    late, early = writer("a", rank=1, start=0.000002), writer("b", rank=0)
    for step in range(3):
        for log in (early, late):
            log.time = 10 * step
            log.line(f"{log is late:d}.{step}")
    return early.close(), late.close()


def test_ranks_merge_by_time_on_one_clock(ranks):
    lines = objects("show", ranks[0].parent)
    assert [line["text"] for line in lines] == ["0.0", "1.0", "0.1", "1.1", "0.2", "1.2"]
    assert [(line["rank"], line["time"]) for line in lines[:2]] == [(0, 1e-6), (1, 3e-6)]
    assert out("show", *ranks).splitlines()[1] == "rank1: 0.000003 k#1 b(0,0,0) t(0,0,0) | 1.0"
    assert objects("show", "--rank", 1, *ranks) == lines[1::2]
    assert "such a rank" in run("show", "--rank", 2, *ranks, status=2).stderr


@pytest.mark.parametrize("first", ["as written", "gunzipped", "gzipped again", "no last newline"])
@pytest.mark.parametrize("second", ["as written", "byte-order mark", "gzipped again"])
def test_concatenated_logs_read_like_separate_ones(ranks, first, second):
    data = FORMS[first](ranks[1].read_bytes()) + FORMS[second](ranks[0].read_bytes())
    assert out("show", "-", input=data) == out("show", *ranks)
    assert "2 of 2 logs complete" in out("check", "-", input=data)


def test_log_put_behind_a_cut_one_is_whole(ranks):
    data = ranks[0].read_bytes()[:-20] + ranks[1].read_bytes()
    verdicts = objects("check", "-", input=data, status=1)
    assert [each["status"] for each in verdicts] == ["writer-died", "complete"]


def test_excerpts_keep_their_lines_and_origins(ranks, sample):
    excerpt = subprocess.check_output(["zgrep", "-n", "-A1", r"2\.1\.2", sample])
    assert texts("-", input=excerpt) == texts("--grep", r"2\.1\.[23]", sample)
    assert objects("check", "-", input=excerpt, status=1)[0]["findings"] == ["edited"]
    assert "grid(3,2,1) or larger: 1 of 6" in out("map", "-", input=excerpt)

    both = subprocess.check_output(["zgrep", r"| .\.1", *ranks])
    assert [row.split(": ")[0] for row in out("show", "-", input=both).splitlines()] == [
        str(path) for path in ranks
    ]
    shown = out("show", *ranks)
    assert out("show", "-", input=shown.encode()) == shown


def test_default_is_the_newest_run(writer, tmp_path):
    for name, start, run_id in [("z", 1, "old"), ("a", 2, "new"), ("b", 3, "new")]:
        writer(name, folder="cuscribe-logs", start=start, run=run_id).line(name).close()
    folder = tmp_path / "cuscribe-logs"
    os.utime(folder / "a.log.gz", (0, 0))
    assert texts(cwd=tmp_path) == ["a", "b"]
    assert texts(env={"CUSCRIBE_DIR": str(folder)}) == ["a", "b"]
    assert texts(folder) == ["z", "a", "b"]
    assert texts("--run", "old", folder) == texts("--run", "previous", folder) == ["z"]


@pytest.mark.parametrize("verb", VERBS)
@pytest.mark.parametrize(
    ("content", "cause"),
    [
        (b"", "empty"),
        (b"\x7fELF\0\0\0", "not a cuscribe log"),
        (gzip.compress(bytes(range(256))), "not a cuscribe log"),
        (b"\xff\xfe\0\xdc\0\xdc", "UTF-16"),
        (b"# cuscribe time=0.000000 format=2\nanything\n", "format 2 is newer"),
    ],
    ids=["empty", "binary", "gzip", "utf-16", "newer"],
)
def test_what_is_no_log_is_refused(tmp_path, verb, content, cause):
    (tmp_path / "file").write_bytes(content)
    result = run(verb, tmp_path / "file", status=2)
    assert cause in result.stderr and not result.stdout


def test_missing_input_is_named_and_the_rest_is_read(sample, tmp_path):
    result = run("show", tmp_path / "typo", sample, status=2)
    assert "typo: No such file" in result.stderr and len(result.stdout.splitlines()) == 72
    assert "no such folder" in run("show", cwd=tmp_path, status=2).stderr
    assert "no logs in this folder" in run("show", tmp_path, status=2).stderr


def test_endless_input_of_another_kind_is_refused():
    assert "not a cuscribe log" in run("show", "/dev/zero", status=2).stderr


def test_damaged_ordinary_gzip_yields_no_unchecked_line(sample):
    data = bytearray(gzip.compress(plain(sample.read_bytes()), compresslevel=0))
    data[data.index(b"scale#2 0.0.0")] ^= 1
    result = run("show", "-", input=data, status=2)
    assert "damaged" in result.stderr and not result.stdout
    cut = texts("-", input=gzip.compress(plain(sample.read_bytes()), compresslevel=0)[:2000])
    assert cut and cut == texts(sample)[: len(cut)]


HOSTILE = bytes(byte for byte in range(256) if byte != 10) + "\x9b é \\x1b".encode()


def controls(text):
    return {c for c in text if (c < " " and c not in "\n\t") or "\x7f" <= c <= "\x9f"}


@pytest.mark.parametrize("raw", [False, True], ids=["escaped by the writer", "raw in the file"])
def test_no_control_reaches_the_output(writer, sample, tmp_path, raw):
    log = writer("\33[2J", host=HOSTILE).line(HOSTILE, b"\33k#1")
    log.note("assert", id=b"\33k#1", block=(0, 0, 0), thread=(0, 0, 0), text=HOSTILE)
    path = log.note("error", name=HOSTILE).note("format", id="k#1", text=HOSTILE).close()
    if raw:
        path.write_bytes(plain(path.read_bytes()).replace(b"\\x1b", b"\33\xff\0"))
    for verb in [*VERBS, "show --notes", "show --fold", "check --stock", "export --format=csv"]:
        result = run(*verb.split(), path, status=None)
        assert result.stdout and not controls(result.stdout + result.stderr), verb
        if "export" not in verb:
            data = run(*verb.split(), "--json", path, status=None).stdout
            assert not controls(data) and [json.loads(row) for row in data.splitlines()], verb
    assert not controls(out("diff", path, sample, status=1))
    assert json.loads(out("export", path))


def test_json_gives_back_the_printed_bytes(writer):
    path = writer().line('tab\t"é"\0\33 \\x41').line(b"\xff\\x41").close()
    exact, lossy = objects("show", path)
    assert exact["text"] == 'tab\t"é"\0\33 \\x41' and "escaped" not in exact
    assert (lossy["text"], lossy["escaped"]) == ("\ufffd\\x41", "\\xff\\x5cx41")


def test_printed_text_cannot_pass_for_a_note_or_a_log(writer):
    forged = ["# lost time=0.000001 why=disk lines=5", "# cuscribe time=0.000000 format=9"]
    text = plain(writer().line(forged[0]).line(forged[1]).close().read_bytes())
    assert texts("-", input=text) == forged
    assert [each["status"] for each in objects("check", "-", input=text)] == ["complete"]


@pytest.mark.parametrize("verb", ["show", "export"])
def test_closed_pipe_ends_quietly_and_full_disk_does_not(writer, verb):
    path = writer().grid("k#1", 100, 100, 4).close()
    script = f"trap '' PIPE; {TOOL} {verb} {path} | head -c 1"
    assert subprocess.run(script, shell=True, capture_output=True).stderr == b""
    full = subprocess.run(f"{TOOL} {verb} {path} >/dev/full", shell=True, capture_output=True)
    assert full.returncode == 2 and b"No space left" in full.stderr


def test_damage_in_a_member_that_is_unpacked_ahead(writer):
    """Members this large are unpacked by a second thread, unless there is only one core."""
    path = writer().grid("k#1", 40, 40, 32).close()
    whole = texts(path)
    assert [text.split()[0] for text in whole] == [f"i={i}" for i in range(40 * 40 * 32)]
    damage(path, 1 / 2, bits=1)
    rest = texts(path, status=1)
    assert 0 < len(whole) - len(rest) < len(whole) // 4
    assert set(rest) < set(whole)
    one_core = {min(os.sched_getaffinity(0))}
    assert texts(path, status=1, preexec_fn=lambda: os.sched_setaffinity(0, one_core)) == rest
