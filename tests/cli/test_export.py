import csv
import io
import json

from cli.writer import objects, out, run


def table(path):
    return list(csv.DictReader(io.StringIO(out("export", "--format", "csv", path))))


def test_csv_has_a_row_for_each_line(sample):
    rows = table(sample)
    assert [row["text"] for row in rows] == [line["text"] for line in objects("show", sample)]
    assert ",".join(rows[-1].values()) == "0.000072,,100,scale,2,2,1,0,3,0,0,a.cu:2,1,scale#2 2.1.3"


def test_csv_holds_no_formula(writer):
    risky = ["=1+1", "+SUM(A1)", "-2+3", "@cmd", "\t=1", "  =1", "'quoted", "-inf+A1", "-nan(A1)"]
    harmless = ["-1.5", "-inf", "-nan", "-INF", " -1e-05", "+5", 'a,"b"', "", "a=1"]
    log = writer()
    for text in risky + harmless:
        log.line(text, "=k#1", site="@a.cu:1")
    rows = table(log.close())
    assert [row["text"] for row in rows] == [f"'{text}" for text in risky] + harmless
    assert (rows[0]["kernel"], rows[0]["site"]) == ("'=k", "'@a.cu:1")


def test_trace_has_lines_as_instants_and_launches_as_slices(sample):
    events = json.loads(out("export", sample))["traceEvents"]
    tracks = {e["tid"]: e["args"]["name"] for e in events if e["name"] == "thread_name"}
    lines = [e for e in events if e.get("cat") == "printf"]
    assert len(lines) == 72 and all(e["name"].startswith(tracks[e["tid"]]) for e in lines)
    edges = [(e["ph"], e["id"], e["ts"]) for e in events if e.get("cat") == "launch"]
    assert edges[:4] == [("b", 1, 25), ("e", 1, 49), ("b", 2, 1), ("e", 2, 25)]


def test_output_file_picks_the_format_and_is_never_a_log(sample, tmp_path):
    run("export", "-o", tmp_path / "a.CSV", sample)
    assert (tmp_path / "a.CSV").read_text().startswith("time,rank,")
    before = sample.read_bytes()
    refused = run("export", "--format=csv", "-o", sample, sample.parent, status=2)
    assert "overwrite a log" in refused.stderr and sample.read_bytes() == before


def test_each_suffix_gives_its_format(sample, tmp_path):
    for name in ("a.jsonl", "a.tsv", "a.json", "trace"):
        run("export", "-o", tmp_path / name, sample)
    assert (tmp_path / "a.jsonl").read_text() == out("show", "--json", sample)
    with open(tmp_path / "a.tsv") as rows:
        assert list(csv.DictReader(rows, delimiter="\t")) == table(sample)
    for name in ("a.json", "trace"):
        assert (tmp_path / name).read_text() == out("export", sample)
    assert "'.xlsx'" in run("export", "-o", tmp_path / "a.xlsx", sample, status=2).stderr
    assert not (tmp_path / "a.xlsx").exists()


def test_lines_of_one_moment_get_times_of_their_own():
    times = [1] * 700 + [2] * 32 + [9] * 32 + [5] * 32 + [2] * 200
    log = "".join(f"7.00000{time} k#1 b(0,0,0) t(0,0,0) | x\n" for time in times)
    events = json.loads(out("export", "-", input=log.encode()))["traceEvents"]
    stamps = [e["ts"] - 7e6 for e in events if e.get("cat") == "printf"]
    assert len({int(stamp * 1000) for stamp in stamps}) == len(times)
    assert stamps[:764] == sorted(stamps[:764])
    assert [int(stamp) for stamp in stamps[700:]] == times[700:]
