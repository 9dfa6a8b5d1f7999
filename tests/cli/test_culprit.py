"""The answer that `last` opens with, and above all when it may call itself certain."""

import gzip
import re

import pytest

from cli.writer import objects, out
from support.runs import ROOT

ERRORS = {
    214: "ECC_UNCORRECTABLE",
    700: "ILLEGAL_ADDRESS",
    710: "ASSERT",
    715: "ILLEGAL_INSTRUCTION",
    716: "MISALIGNED_ADDRESS",
    719: "LAUNCH_FAILED",
}
COPY = {"op": "copy", "bytes": 64 << 20, "device": 0, "stream": "0x10"}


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


def test_a_filter_hides_an_assert_but_not_from_the_culprit(writer):
    log = writer().note("assert", id="a#1", text="i < n", file="a.cu", line=7)
    path = list_suspects(fail(log, 719), "a#1", "b#1").close()
    (report,) = objects("last", "--kernel", "b", path)
    assert report["culprit"] == culprit(path) and report["culprit"]["kind"] == "assert"
    assert (report["asserts"], [each["kernel"] for each in report["in_flight"]]) == ([], ["b"])


@pytest.mark.parametrize("why", ["error", "waiting", "exit", "died"])
@pytest.mark.parametrize("kind", ["unechoed", "caller", "launch", "of-a-later-version"])
def test_other_notes_do_not_end_a_list(tmp_path, why, kind):
    notes = [("cuscribe", "format=1"), *[("error", "code=700 name=E")] * (why == "error")]
    for launch in ("a#1", "b#1"):
        notes += [("inflight", f"id={launch} why={why}"), (kind, f"id={launch}")]
    notes += [("left-out", f"why={why} listed=2"), ("close", "how=died lines=0 lost_lines=0")]
    path = tmp_path / "between.log"
    path.write_text("".join(f"# {name} time=1.000000 {fields}\n" for name, fields in notes))
    (report,) = objects("last", path)
    assert [each["kernel"] for each in report["in_flight"]] == ["a", "b"]
    if why in ("error", "waiting"):
        assert [each["kernel"] for each in report["culprit"]["suspects"]] == ["a", "b"]
        assert report["culprit"]["exhaustive"]


def test_an_error_with_nothing_in_flight_does_not_get_the_next_errors_list(writer):
    found = culprit(list_suspects(fail(fail(writer()), 715), "later#1").close())
    assert (found["error"], found["suspects"]) == ("CUDA_ERROR_ILLEGAL_ADDRESS", [])


def test_a_wait_that_resumed_leaves_no_suspect_to_the_next(writer):
    log = writer().note("inflight", id="slow#1", why="waiting").note("resumed")
    path = list_suspects(log, "spin#1", why="waiting", running=1).close(how="died")
    assert answer(path) == ("spin", 1, True)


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


def test_an_earlier_errors_suspect_is_not_named_for_a_later_assert(writer):
    log = fail_assert(list_suspects(fail(writer()), "wild#1"), "?#?")
    assert answer(log.close()) == (None, None, False)


def behind_a_copy(log, why="error"):
    log.note("inflight", id="cuMemcpy#3", why=why, **COPY).note("inflight", id="k#1", why=why)
    return log.note("left-out", why=why, listed=2)


@pytest.mark.parametrize("code", [700, 719])
def test_a_kernel_behind_a_copy_is_one_of_two_suspects(writer, code):
    path = behind_a_copy(fail(writer(), code)).close()
    assert answer(path) == (None, None, False)
    assert [(s["kernel"], s["launch"], s["op"], s["bytes"]) for s in culprit(path)["suspects"]] == [
        (None, 3, "copy", 64 << 20),
        ("k", 1, None, None),
    ]
    text = out("last", path)
    assert " in one of 2 launches and copies\n" in text
    assert "    a copy of 64.0 MiB, cuMemcpy#3 device 0 stream 0x10\n    k#1\n" in text


@pytest.mark.parametrize("code", [710, 715, 716])
def test_a_copy_is_no_suspect_of_what_only_code_can_do(writer, code):
    assert answer(behind_a_copy(fail(writer(), code)).close()) == ("k", 1, True)


def test_a_sole_copy_is_named_as_a_copy(writer):
    path = list_suspects(fail(writer()), "cuMemcpy#3", **COPY).close()
    found = culprit(path)
    assert answer(path) == (None, 3, True)
    assert (found["op"], found["bytes"]) == ("copy", 64 << 20)
    text = out("last", path)
    assert text.startswith("CUDA_ERROR_ILLEGAL_ADDRESS in a copy of 64.0 MiB, cuMemcpy#3\n")
    assert "--core" not in text


def test_copies_have_no_kernel_in_common(writer):
    path = list_suspects(fail(writer()), "cuMemcpy#3", "cuMemcpy#4", **COPY).close()
    assert answer(path) == (None, None, False)
    text = out("last", path)
    assert " in one of 2 copies\n" in text and "#3 to #4 (2 copies) of 64.0 MiB each" in text


def test_a_memset_is_never_the_certain_culprit_of_a_hang(writer):
    path = list_suspects(writer(), "cuMemset#1", why="waiting", op="memset", running=1).flush().path
    assert (culprit(path)["certain"], culprit(path)["bytes"]) == (False, None)
    assert out("last", path).startswith("Hang, probably in a memset, cuMemset#1\n")


def test_a_graph_with_no_kernel_is_a_suspect(writer):
    log = fail(writer()).note("inflight", id="?#?", why="error", nodes=0)
    path = (
        log.note("inflight", id="k#1", why="error").note("left-out", why="error", listed=2).close()
    )
    assert answer(path) == (None, None, False)
    assert [each["nodes"] for each in culprit(path)["suspects"]] == [0, None]
    assert "    a graph with no kernel\n" in out("last", path)


def test_a_fault_that_cuscribe_saw_first(writer):
    log = writer().note("error", code=700, name="CUDA_ERROR_ILLEGAL_ADDRESS")
    path = list_suspects(log, "k#1").close()
    assert answer(path) == ("k", 1, True)
    assert "(700), noticed by cuscribe\n" in out("last", path)


def test_a_swallowed_fault_rules_nothing_out(writer):
    log = writer().note("bad-address", address="0x100000", access="write", space="global")
    log = log.note("error", code=700, name="E", swallowed=1)
    path = list_suspects(log, "k#9").close(how="died")
    found = culprit(path)
    assert answer(path) == (None, None, False)
    assert (found["exhaustive"], found["swallowed"]) == (False, True)
    assert out("last", path).startswith(
        "E, perhaps in k#9\n  access: a write at 0x100xxx\n  the driver hid"
    )
    for verb in ("last", "check"):
        assert "killed" not in out(verb, path) and "run --core" not in out(verb, path)


def test_numbers_rise_in_a_row_of_streams_that_had_one_handle(writer):
    path = list_suspects(fail(writer()), "k#284", "k#290", "k#283", stream="0x10").close()
    assert "    k#283 to #290 (3 launches) stream 0x10\n" in out("last", path)


def test_a_long_list_stays_exhaustive_and_short(tmp_path):
    streams, each = 300, 500
    rows = ["# cuscribe time=0.000000 format=1", "# error time=1.000000 code=700 name=E call=c"]
    for n in range(streams * each):
        kernel = "rare" if n == 99999 else "common"
        fields = f"id={kernel}#{n + 1} device=0 stream={n // each:#x} why=error"
        rows.append(f"# inflight time=1.000000 {fields}")
    rows.append(f"# left-out time=1.000000 why=error listed={streams * each}")
    path = tmp_path / "long.log"
    path.write_text("\n".join([*rows, "# close time=2.000000 how=exit lines=0", ""]))
    (report,) = objects("last", path)
    assert report["culprit"]["exhaustive"]
    assert len(report["culprit"]["suspects"]) == len(report["in_flight"]) == streams * each
    assert out("last", path).startswith(
        "E in one of 150,000 launches\n  suspects:\n"
        "    common#1 to #150000 (149,999 launches) in several streams\n"
        "    rare#100000 device 0 stream 0xc7\n  `"
    )


def hiding(path, *options):
    pattern = r"`(.*)` (left|may have left) out whatever the failing threads printed"
    found = [
        (name, verb == "left") for name, verb in re.findall(pattern, out("last", *options, path))
    ]
    listed = objects("last", *options, path)[0]["hidden_by"]
    assert found == [(f"{each['verb']} {each['option']}", each["certain"]) for each in listed]
    return found


@pytest.mark.parametrize(
    ("option", "keeps", "drops"),
    [("kernel", "b*", "a"), ("launch", "2-5", "1"), ("block", "3", "0-2"), ("thread", "0-9", "0")],
)
def test_a_filter_that_dropped_the_failing_threads_lines(writer, option, keeps, drops):
    def failed(**filters):
        return list_suspects(fail_assert(writer(**filters), "b#4", threads=(5, 6)), "b#4").close()

    assert hiding(failed(**{option: keeps})) == []
    assert hiding(failed(**{option: drops})) == [(f"run --{option}", True)]
    if option != "thread":
        assert hiding(failed(), f"--{option}", drops) == [(f"last --{option}", True)]
    path = list_suspects(fail(writer(**{option: drops})), "a#1", "b#4").close()
    assert hiding(path) == [(f"run --{option}", False)]


def test_an_empty_fifo_does_not_prove_that_nothing_was_printed(writer):
    path = list_suspects(fail(writer().launch("k#1", engine="fifo")), "k#1").close()
    assert "can strand lines there" in out("check", path, status=1)


def test_a_faulting_instruction_gives_its_inline_chain(writer, tmp_path):
    source = tmp_path / "my app.cu"
    source.write_text("atomicAdd(sum, 1);\n")
    log = writer().note("instruction", id="k#?", function="k", offset=16, site="atomic.hpp:9")
    log.note("site", file="/usr/local/cuda/include/atomic.hpp", line=9)
    log.note("site", file=source, line=1, modified=int(source.stat().st_mtime))
    told = out("last", log.note("error", code=716, name="E").close())
    assert told.startswith(
        "E in k#?\n  at:     my app.cu:1 (in atomic.hpp:9)    atomicAdd(sum, 1);\n"
    )


def test_many_refusals_do_not_hide_that_launches_were_missed(writer):
    log = writer()
    for number in range(1, 3001):
        log.note("launch-failed", id=f"refused#{number}", code=1, error="CUDA_ERROR_INVALID_VALUE")
    path = list_suspects(fail(log.note("untracked")), "a#1").close()
    assert not culprit(path)["certain"]
    assert "launch numbers are unknown" in out("check", path, status=None)
