import random

import pytest

from cli.writer import objects, out, run


def make_run(writer, seed, changes=None, **head):
    log = writer(**head)
    log.time = seed * 1000
    for launch in ("z#1", "a#1", "z#2"):
        places = [(block, thread) for block in range(12) for thread in range(3)]
        random.Random(seed).shuffle(places)
        for step in range(2):
            for place in places:
                text = (changes or {}).get((launch, *place, step), f"step {step}")
                if text is not None:
                    log.line(text, launch, *place)
    return log.close()


def test_scheduling_and_times_do_not_matter(writer):
    assert "no difference in 3 launches" in out("diff", make_run(writer, 1), make_run(writer, 2))


def test_first_is_the_earliest_launch_and_its_lowest_thread(writer):
    changes = {("a#1", 0, 0, 0): "x", ("z#1", 10, 0, 0): "y", ("z#1", 9, 2, 1): "wrong"}
    paths = make_run(writer, 1), make_run(writer, 2, changes)
    text = out("diff", *paths, status=1)
    assert "z#1 b(9,0,0) t(2,0,0), the thread's line 2\n- | step 1\n+ | wrong\n" in text
    (report,) = objects("diff", *paths, status=1)
    assert (report["differing_launches"], report["differing_threads"]) == (2, 3)
    assert run("diff", "--launch", 2, *paths)


def test_missing_line(writer):
    paths = make_run(writer, 1), make_run(writer, 1, {("z#2", 3, 1, 1): None})
    for order, lacking in [(paths, "b"), (paths[::-1], "a")]:
        first = objects("diff", *order, status=1)[0]["first"]
        assert (first["block"], first["line"], first[lacking]) == ([3, 0, 0], 2, None)


@pytest.mark.parametrize(
    ("a", "b", "options", "status"),
    [
        ("v= 0.5 1e+03 nan", "v=0.500000 1000 -NaN", "", 0),
        ("0.5", "0.500001", "", 1),
        ("0.0", "-0.0", "", 1),
        ("00000e12", "00000e34", "", 1),
        ("1" * 30, "1" * 29 + "2", "", 1),
        ("1e+999", "2e+999", "", 1),
        ("x=1.0000 y", "x=1.0001 y", "--tolerance 1e-3", 0),
        ("x=1.0000 y", "x=1.0001 z", "--tolerance 1e-3", 1),
        ("0.2", "0.3", "--atol 0.1", 0),
        ("1e-9", "2e-9", "--rtol 0.1", 1),
        ("1000", "1.001e+03", "--rtol 0.01", 0),
        ("[  9.999]", "[ 10.001]", "--atol 0.01", 0),
        ("v=-0.001", "v=0.001", "--atol 0.01", 0),
        ("v=1", "v=nan", "--atol 1e9", 1),
        ("x1", "x2", "--atol 5", 1),
        ("9007199254740993", "9007199254740992", "--atol 0", 1),
        ("p 0x7f10", "p 0x7f11", "--rtol 0.5", 1),
        ("p 0x7f10 1", "p 0xabcdef 1", "--ignore-addresses", 0),
    ],
)
def test_tolerance(writer, a, b, options, status):
    run("diff", *options.split(), writer().line(a).close(), writer().line(b).close(), status=status)


def test_pauses_within_a_line_and_the_fifos_order_do_not_matter(writer):
    a, b = writer().line("one ", newline=False).line("line"), writer().line("one line")
    for log, order in [(a, "xyz"), (b, "zxy")]:
        for text in order:
            log.line(text, "fifo#1", None, None)
    assert "no difference" in out("diff", a.close(), b.close())


def test_two_newest_runs_pair_by_rank(writer, tmp_path):
    for start, ranks in [(1, [0]), (2, [0, 1, 2]), (3, [0, 2])]:
        for rank in ranks:
            log = writer(folder="cuscribe-logs", start=start, run=f"run{start}", rank=rank)
            log.line(f"rank {rank}").close()
    (report,) = objects("diff", cwd=tmp_path, status=1)
    assert (report["first"]["rank"], report["first"]["b"], report["differing_threads"]) == (
        1,
        None,
        1,
    )


def test_needs_two_runs(sample):
    assert "expected two" in run("diff", sample, status=2).stderr
    assert "no earlier run" in run("diff", sample.parent, status=2).stderr


@pytest.mark.parametrize("mode", [[], ["--elements"]])
def test_two_launches_of_one_run(writer, mode):
    log = writer()
    for launch, text in [("k#1", "v=1"), ("k#2", "v=2"), ("k#3", "v=1"), ("other#1", "v=2")]:
        log.line(text, launch)
    path = log.close()
    for a, b, status in [
        ("k#1", 3, 0),
        ("k#1", 2, 1),
        ("k#2", "other#last", 0),
        (8, 9, 2),
        (1, "2-", 2),
    ]:
        run("diff", *mode, "--launch-a", a, "--launch-b", b, path, status=status)
    assert "go together" in run("diff", "--launch-a", 1, path, status=2).stderr


def test_says_when_it_compared_printed_digits(writer):
    exact, rounded = make_run(writer, 1, exact=1), make_run(writer, 1)
    assert "printed digits" in out("diff", exact, rounded)
    assert "printed digits" not in out("diff", exact, exact)
    assert objects("diff", exact, exact)[0]["exact"]


@pytest.mark.parametrize("tag", ["", "0.000001 k#1 b(0,0,0) t(0,0,0) | "])
@pytest.mark.parametrize(
    ("a", "b"),
    [
        ("A[0] = 3f800000", "A[0] = 3c23d70a"),
        ("A[0] = 1.5 ok", "A[0] = 1.5 BAD"),
        ("A(0,1) = 1.5", "A(0,1) = 1.5 BAD"),
        ("t[0] = 1.5ms", "t[0] = 1.5us"),
        ("A[0] = 1 ok B[0] = 2", "A[0] = 1 BAD B[0] = 2"),
        ("x: 1.0 2.0 3.0", "x: 1.0 9.0 3.0"),
        ("v=1 w=2", "v=3 w=2"),
        ("passed", "failed"),
    ],
)
def test_elements_leave_no_text_uncompared(tmp_path, tag, a, b):
    for name, text in [("a", a), ("b", b)]:
        (tmp_path / name).write_text(f"{tag}same[0] = 1\n{tag}{text}\n")
    assert "first difference" in out("diff", "--elements", "a", "b", status=1, cwd=tmp_path)
    assert "no difference" in out("diff", "--elements", "a", "a", cwd=tmp_path)


def test_elements_allow_for_rounding_and_for_more_threads(writer):
    a = writer().line("t[0] = 1.5ms").line("done").close()
    b = writer().line("t[0] = 1.51ms").line("done").line("done", thread=1).close()
    assert "no difference" in out("diff", "--elements", "--atol", 0.1, a, b)
    assert "- 1.5ms\n+ 1.51ms\n" in out("diff", "--elements", a, b, status=1)


@pytest.mark.parametrize("mode", [[], ["--elements"]])
@pytest.mark.parametrize("flag", ["-kkk", "-l9", "-b9", "-t9", "-gabsent", "--since=99", "-r9"])
def test_filter_that_leaves_nothing_is_no_agreement(writer, mode, flag):
    paths = [writer(rank=0).line(text).close() for text in ("v=1", "v=2")]
    result = run("diff", *mode, flag, *paths, status=2)
    assert result.stderr and not result.stdout
