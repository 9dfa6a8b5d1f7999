"""What `last` reads from the core dump beside a log."""

import gzip
import os
import shutil

import pytest

from cli.dumps import BARE, BARRIER, CALL, HELPER, KERNEL, OTHER, Warp, dump
from cli.test_culprit import COPY, answer, behind_a_copy, culprit, list_suspects
from cli.writer import out
from support.runs import ROOT

FAULT = Warp((KERNEL + 0x80,), exception=14, error_pc=KERNEL + 0x20)


def beside(path):
    return path.with_name(path.name.replace(".log.gz", ".core"))


def crashed(writer, data, *launches, size=None, **fields):
    log = writer().note("core", why="fault", bytes=size or len(data))
    path = list_suspects(log, *launches or ["gather#21"], why="died", **fields).close(how="died")
    beside(path).write_bytes(data)
    return path


def hung(writer, data):
    log = list_suspects(writer(), "smooth#1", "gather#1", why="waiting").note("core", why="hang")
    log.note("error", code=719, name="CUDA_ERROR_LAUNCH_FAILED")
    path = log.note("core", why="hang", bytes=len(data)).close()
    beside(path).write_bytes(data)
    return path


REAL = {
    "load": "GPU fault (illegal address) in wild_load#21, block (37,0,0), warp 2\n"
    "  at:     post_mortem.cu:47\n",
    "graph-store": "GPU fault (illegal address) in wild_store#?\n  at:     post_mortem.cu:52\n",
    "trap": "GPU fault (trap) in trapping#?, block (37,0,0), warp 2, thread (69,0,0)\n"
    "  at:     post_mortem.cu:63\n",
    "printf": "GPU fault (illegal address) in wild_string#?, block (37,0,0), warp 2, "
    "thread (69,0,0)\n  at:     post_mortem.cu:74\n",
    "hang": "Hang in stages#1\n  at:     post_mortem.cu:138\n"
    "  where the warps stood, the fewest first:\n"
    "    1 warp at post_mortem.cu:138: b(37,0,0) warp 2\n"
    "    3 warps at post_mortem.cu:141: b(37,0,0) warps 0-1,3\n",
}


@pytest.mark.parametrize("name", REAL)
def test_dumps_from_a_real_gpu(tmp_path, name):
    samples = ROOT / "tests/samples/cores"
    path = shutil.copy(samples / f"{name}.log.gz", tmp_path)
    packed = (samples / f"{name}.core.gz").read_bytes()
    (tmp_path / f"{name}.core").write_bytes(gzip.decompress(packed))
    assert out("last", path).startswith(REAL[name])


def test_a_fault_has_kernel_line_block_warp_and_thread(writer):
    path = crashed(writer, dump(Warp((KERNEL,), block=3), FAULT), "smooth#20", "gather#21")
    assert answer(path) == ("gather", 21, True)
    assert out("last", path).startswith(
        "GPU fault (illegal address) in gather#21, block (37,0,0), warp 2, thread (64,0,0)\n"
        "  at:     a.cu:12\n"
    )
    assert out("check", path).startswith("GPU fault: `cuscribe last` shows where\n")


@pytest.mark.parametrize(
    ("launches", "fields"),
    [(["gather#1", "gather#2"], {}), (["gather#1"], {"nodes": 9}), (["parent#1"], {})],
    ids=["two launches", "a graph", "a child grid"],
)
def test_the_kernel_alone_does_not_tell_the_launch(writer, launches, fields):
    assert answer(crashed(writer, dump(FAULT), *launches, **fields)) == ("gather", None, False)


@pytest.mark.parametrize(
    "data",
    [
        dump(sm_exception=14, sm_pc=KERNEL + 0x20),
        dump(Warp((OTHER,), kernel=OTHER, exception=14, error_pc=KERNEL + 0x20)),
        dump(Warp((KERNEL,), exception=14, error_pc=KERNEL + 0x20)),
        dump(Warp((OTHER + 16,), kernel=OTHER, exception=10), sm_exception=10, sm_pc=KERNEL + 0x20),
    ],
    ids=["the warp has left", "the next kernel has it", "the next launch has it", "imprecise"],
)
def test_the_errors_address_outranks_the_resident_grid(writer, data):
    found = culprit(crashed(writer, data, "gather#1", "smooth#1"))
    assert (found["kernel"], found["site"], found["blocks"]) == ("gather", "a.cu:12", None)


@pytest.mark.parametrize(("register", "site"), [(CALL + 16, "a.cu:15"), (CALL + 32, None)])
def test_a_fault_in_printf_is_at_its_call_if_the_register_still_has_that(writer, register, site):
    warp = Warp((HELPER + 16,) * 2, exception=14, error_pc=HELPER, caller=KERNEL + register)
    found = culprit(crashed(writer, dump(warp)))
    assert (found["kernel"], found["site"], found["threads"]) == ("gather", site, None)


def test_code_without_lines_has_an_offset(writer):
    text = out("last", crashed(writer, dump(sm_exception=99, sm_pc=BARE + 0x30), "bare#1"))
    assert text.startswith("GPU fault (exception 99) in bare#1\n  code:   bare+0x30\n")
    assert "-lineinfo" in text


def test_a_hang_groups_warps_by_line(writer):
    waiting = [Warp((KERNEL + BARRIER + 16,) * 32, number=n) for n in (0, 1, 3)]
    path = hung(writer, dump(*waiting, Warp((KERNEL + 16, KERNEL + BARRIER + 16))))
    text = out("last", path)
    assert answer(path) == ("gather", 1, True) and text.startswith("Hang in gather#1\n")
    assert (
        "1 warp at a.cu:11: b(37,0,0) warp 2\n    4 warps at a.cu:14: b(37,0,0) warps 0-3" in text
    )


def test_warps_that_do_not_fill_their_range_are_among_it(writer):
    path = hung(writer, dump(*(Warp((KERNEL,), block=n) for n in (3, 90))))
    assert "2 warps at a.cu:10: among b(3-90,0,0) warp 2" in out("last", path)


def test_a_hang_of_two_kernels_names_neither(writer):
    path = hung(writer, dump(Warp((KERNEL,)), Warp((OTHER,), kernel=OTHER)))
    assert answer(path) == (None, None, False)
    assert "1 warp at a.cu:26 in smooth" in out("last", path)


def test_more_sections_than_an_elf_header_can_count(writer):
    path = hung(writer, dump(*(Warp((KERNEL,), block=n) for n in range(22000))))
    assert [each["count"] for each in culprit(path)["core"]["warps"]] == [22000]


@pytest.mark.parametrize(
    ("data", "problem"),
    [
        (dump(FAULT)[:-100], "is cut short"),
        (b"\x7fELF", "is cut short"),
        (b"x" * 4096, "is no CUDA core dump"),
        (dump(FAULT)[:58] + b"\1" + dump(FAULT)[59:], "is damaged"),
        (dump(Warp((KERNEL,))), "shows no fault"),
    ],
    ids=["no end", "no header", "foreign", "damaged", "no fault"],
)
def test_a_bad_dump_is_explained_and_proves_nothing(writer, data, problem):
    path = crashed(writer, data)
    assert f"the core dump {beside(path)} {problem}" in out("last", path)
    assert not culprit(path)["certain"]


def test_a_dump_that_is_another_runs_too_large_or_gone(writer):
    path = crashed(writer, dump(FAULT), size=1 << 40)
    assert "another run's" in culprit(path)["core"]["problem"]
    os.truncate(beside(path), 1 << 40)
    assert "too large to read: 1.0 TiB, and the limit is 16.0 GiB" in out("last", path)
    beside(path).unlink()
    assert "cannot be read: No such file" in out("last", path)


def dumped(log, data):
    path = log.note("core", why="fault", bytes=len(data)).close(how="died")
    beside(path).write_bytes(data)
    return path


def test_the_abort_after_a_dump_is_no_kill(writer):
    path = crashed(writer, dump(FAULT))
    for text in out("last", path), out("check", path), out("report", "-o", "-", path):
        assert "was killed" not in text
    assert "ended with a core dump at" in out("last", path)
    assert "the application ended with a core dump" in out("check", path)


def test_a_dump_that_names_a_kernel_clears_the_copies(writer):
    log = writer().note("inflight", id="cuMemcpy#1", why="died", **COPY)
    log.note("inflight", id="gather#1", why="died").note("left-out", why="died", listed=2)
    assert answer(dumped(log, dump(FAULT))) == ("gather", 1, True)


def test_a_hang_with_no_warp_clears_the_kernels(writer):
    data = dump()
    log = behind_a_copy(writer(), "waiting").note("core", why="hang", bytes=len(data))
    path = log.close(how="died")
    beside(path).write_bytes(data)
    assert out("last", path).startswith("Hang, probably in a copy of 64.0 MiB, cuMemcpy#3\n")


@pytest.mark.parametrize(
    ("exception", "kind", "site", "author"),
    [(12, "assert", "b.cu:7", "gather#2"), (14, "fault", "a.cu:12", "smooth#1")],
    ids=["the assert's", "another kernel's fault"],
)
def test_a_dump_outranks_the_launch_in_an_asserts_note(writer, exception, kind, site, author):
    place = {"block": (37, 0, 0), "thread": (64, 0, 0), "file": "b.cu", "line": 7}
    log = writer().note("assert", id="smooth#1", text="i < n", **place)
    data = dump(Warp((KERNEL + 0x80,), exception=exception, error_pc=KERNEL + 0x20))
    path = dumped(list_suspects(log, "smooth#1", "gather#2", why="died"), data)
    assert answer(path) == ("gather", 2, True)
    assert (culprit(path)["kind"], culprit(path)["site"]) == (kind, site)
    assert f"by 1 thread of {author} " in out("last", path)


def test_a_kernel_that_nobody_launched_clears_no_suspect(writer):
    path = dumped(behind_a_copy(writer(), "died"), dump(FAULT))
    assert answer(path) == ("gather", None, False)
    assert [each["op"] for each in culprit(path)["suspects"]] == ["copy", None]


def stalled_in_smooth(writer, *warps):
    data = dump(*warps)
    log = list_suspects(writer(), "smooth#1", why="waiting")
    path = log.note("core", why="hang", bytes=len(data)).close(how="died")
    beside(path).write_bytes(data)
    return path


def test_a_hang_is_not_laid_on_the_warps_of_a_busy_stream(writer):
    text = out("last", stalled_in_smooth(writer, Warp((KERNEL,))))
    assert text.startswith("Hang, probably in smooth#1\n  where the warps stood")
    assert "1 warp at a.cu:10 in gather" in text
    stuck = [Warp((OTHER,), kernel=OTHER, number=n) for n in range(2)]
    assert culprit(stalled_in_smooth(writer, Warp((KERNEL,)), *stuck))["site"] == "a.cu:26"
