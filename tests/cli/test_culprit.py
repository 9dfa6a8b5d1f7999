"""The answer that `last` opens with, and above all when it may call itself certain."""

import gzip

import pytest

from cli.writer import objects, out
from support.runs import ROOT

ERRORS = {700: "ILLEGAL_ADDRESS", 710: "ASSERT", 214: "ECC_UNCORRECTABLE"}


def fail(log, code=700):
    return log.note("error", code=code, name=f"CUDA_ERROR_{ERRORS[code]}", call="cuCtxSynchronize")


def list_suspects(log, *launches, why="error", queued=0, unlisted=0, **fields):
    for launch in launches:
        log.note("inflight", id=launch, why=why, **fields)
    counts = {"listed": len(launches), "queued": queued, "unlisted": unlisted}
    return log.note("left-out", why=why, **counts)


def fail_assert(log, launch, text="i < n", threads=(5,)):
    for thread in threads:
        place = {"block": (3, 0, 0), "thread": (thread, 0, 0), "file": "a.cu", "line": 7}
        log.note("assert", id=launch, text=text, **place)
    return fail(log, 710)


def culprit(path, *options):
    return objects("last", *options, path)[0]["culprit"]


def answer(path, *options):
    found = culprit(path, *options)
    return found["kernel"], found["launch"], found["certain"]


def test_nothing_went_wrong(sample):
    assert culprit(sample) is None
    assert objects("check", sample)[0]["mishap"] is None


def test_a_sole_suspect(writer):
    path = list_suspects(fail(writer()), "gather#21", queued=238).close()
    found = culprit(path)
    assert answer(path) == ("gather", 21, True)
    assert (found["kind"], found["site"], found["ranges"]) == ("fault", None, [])
    assert out("last", path).startswith("CUDA_ERROR_ILLEGAL_ADDRESS in gather#21\n")
    lead = "GPU fault, CUDA_ERROR_ILLEGAL_ADDRESS: `cuscribe last` shows where\n"
    assert out("check", path).startswith(lead)


def test_suspects_are_folded_and_the_rest_counted(writer):
    launches = [f"{kernel}#{n}" for n in range(11, 27) for kernel in "ab"]
    path = list_suspects(fail(writer()), *launches, queued=238).close()
    assert answer(path) == (None, None, False)
    assert [f"{s['kernel']}#{s['launch']}" for s in culprit(path)["suspects"]] == launches
    text = out("last", path)
    assert text.startswith("CUDA_ERROR_ILLEGAL_ADDRESS in one of 32 launches\n")
    assert "    a#11 to #26 (16 launches)\n    b#11 to #26 (16 launches)\n" in text
    assert "238 later launches had not started" in text and "run --blame" in text
    assert "    a#12\n    b#12\n" in out("last", "--all", path)


def test_suspects_of_one_kernel_name_the_kernel(writer):
    assert answer(list_suspects(fail(writer()), "a#1", "a#2").close()) == ("a", None, False)


@pytest.mark.parametrize(
    "doubt",
    [
        lambda log: fail(log).note("inflight", id="a#1", why="error"),
        lambda log: list_suspects(fail(log), "a#1", unlisted=1),
        lambda log: list_suspects(fail(log), "a#1", nodes=9),
        lambda log: list_suspects(fail(log), "?#?"),
        lambda log: list_suspects(fail(log.note("untracked")), "a#1"),
        lambda log: fail(list_suspects(log, "a#1", why="waiting")),
        lambda log: fail_assert(log, "a#1").note("inflight", id="a#1", why="error"),
    ],
    ids=["old log", "unlisted", "graph", "unnamed", "untracked", "stale list", "old assert"],
)
def test_no_name_where_another_launch_could_be_the_culprit(writer, doubt):
    assert answer(doubt(writer()).close()) == (None, None, False)


def test_a_hardware_error_is_not_the_launchs_fault(writer):
    assert answer(list_suspects(fail(writer(), 214), "a#1").close()) == ("a", 1, False)


def test_neither_a_filter_nor_an_edit_makes_it_certain(writer, tmp_path):
    path = list_suspects(fail(writer()), "a#1", "b#1").close()
    assert culprit(path, "--kernel", "a") == culprit(path)
    rows = gzip.decompress(path.read_bytes()).splitlines(keepends=True)
    edited = tmp_path / "edited.log"
    edited.write_bytes(b"".join(row for row in rows if b"b#1" not in row))
    assert answer(edited) == (None, None, False)


@pytest.mark.parametrize("name", ["assert", "fault", "hang"])
def test_the_first_logs_of_this_format_give_suspects_only(name):
    found = culprit(ROOT / f"tests/samples/{name}.log.gz")
    assert (found["kind"], found["certain"], found["exhaustive"]) == (name, False, False)
    assert found["suspects"][0]["kernel"] in ("bounds", "doomed", "stuck")


def test_an_assert_that_names_its_launch_even_in_a_graph(writer):
    log = fail_assert(writer(), "inner#4", 'ok && "two\nlines\x1b"', range(32))
    path = list_suspects(log, "first#4", nodes=9).close()
    assert answer(path) == ("inner", 4, True)
    assert [each["kernel"] for each in culprit(path)["suspects"]] == ["inner"]
    text = out("last", path)
    assert text.startswith(
        "CUDA_ERROR_ASSERT in inner#4, block (3,0,0), at least 32 threads\n"
        '  "ok && "two\n   lines\\x1b""\n  at:     a.cu:7\n'
    )
    assert "\\x22" not in text and "\\x0a" not in text


def test_an_assert_that_names_its_kernel_narrows_the_suspects(writer):
    path = list_suspects(fail_assert(writer(), "b#?"), "a#1", "b#1", "a#2", "b#2").close()
    assert answer(path) == ("b", None, False)
    assert [each["launch"] for each in culprit(path)["suspects"]] == [1, 2]


def test_template_arguments_show_where_they_tell_suspects_apart(writer):
    log = fail(writer())
    log.note("inflight", id="k#1", why="error", name="void k<true, (E)1>(std::array<int, 2>)")
    log.note("inflight", id="k#2", why="error", name="void k<false, (E)1>(std::array<int, 2>)")
    log.note("inflight", id="alone#1", why="error", name="void alone<int>()")
    assert "k#1 <true, (E)1>\n    k#2 <false, (E)1>\n    alone#1\n" in out("last", log.close())


@pytest.mark.parametrize(("fields", "certain"), [({}, False), ({"running": 1}, True)])
def test_a_hang_is_certain_only_in_a_launch_that_is_known_to_run(writer, fields, certain):
    log = list_suspects(writer(), "spin#1", why="waiting", **fields).flush()
    assert answer(log.path) == ("spin", 1, certain)
    path = list_suspects(log, "over#1", "spin#1", why="died").close(how="died")
    assert answer(path) == ("spin", 1, certain)
    assert out("check", path).startswith("GPU hang: `cuscribe last` shows where\n")


def test_a_log_that_breaks_off_in_a_wait_proves_no_hang(writer):
    path = list_suspects(writer(), "spin#1", why="waiting", running=1).flush().die()
    assert answer(path) == (None, None, False)


def test_an_earlier_error_is_not_laid_on_a_later_assert(writer):
    log = fail_assert(list_suspects(fail(writer()), "wild#1"), "bounds#1")
    assert out("last", log.close()).startswith("Failed assert in bounds#1, ")


def test_a_long_wait_before_an_exit_is_no_hang(writer):
    assert culprit(list_suspects(writer(), "slow#1", why="waiting").close()) is None


@pytest.mark.parametrize(
    ("outermost", "functions", "is_cut"),
    [
        ({"frame": 1, "function": "main"}, ["inner", "main"], False),
        ({"frame": 1, "cut": 1}, ["inner"], True),
        ({"frame": 7, "function": "unrelated"}, ["inner"], True),
    ],
    ids=["whole", "gap", "note is missing"],
)
def test_a_stack_that_lacks_frames_says_so(writer, outermost, functions, is_cut):
    log = fail(writer()).note("frame", **outermost)
    log.note("frame", frame=2, caller=1, function="inner").note("caller", id="a#1", frame=2)
    path = list_suspects(log, "a#1").close()
    found = objects("last", path)[0]["culprit"]
    assert [frame["function"] for frame in found["stack"]] == functions
    assert found["stack_cut"] == is_cut
    assert ("the stack is cut" in out("last", path)) == is_cut
