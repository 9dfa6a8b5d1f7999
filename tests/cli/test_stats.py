import gzip

from cli.writer import objects, out


def rows(table, *names):
    return [(*(row[name] for name in names), row["lines"], row["bytes"]) for row in table]


def test_counts_printed_bytes_by_kernel_launch_and_site(writer):
    log = writer().line("\33", "a#1", site="a.cu:1").line("four", "b#1", newline=False)
    path = log.line("", "b#2", site="a.cu:1").line("xy", "b#2", site="a.cu:1").close()
    (report,) = objects("stats", path)
    assert (report["lines"], report["bytes"]) == (4, 10)
    assert rows(report["kernels"], "kernel") == [("b", 3, 8), ("a", 1, 2)]
    launches = rows(report["launches"], "kernel", "launch")
    assert launches == [("b", 2, 2, 4), ("a", 1, 1, 2), ("b", 1, 1, 4)]
    assert rows(report["sites"], "site") == [("a.cu:1", 3, 6), (None, 1, 4)]


def test_compression_ratio(sample):
    packed = sample.read_bytes()
    ratio = len(gzip.decompress(packed)) / len(packed)
    assert f"compression ratio {ratio:.2f}" in out("stats", sample)


def test_top_and_filters(sample):
    text = out("stats", "--top", 1, "--thread", 0, sample)
    assert text.startswith("18 lines") and "12  66.7%" in text and "and 2 more" in text
