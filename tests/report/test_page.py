"""Uses the page with mouse and keyboard. The logs in tests/samples were recorded on a GPU."""

import math
import re
import shlex

import pytest

from cli.test_culprit import fail, list_suspects
from cli.test_likely import FREED, MIB, NULL, A, B, give, pointer
from cli.test_report import rows_of_blocks
from cli.test_tile import attention
from cli.writer import Writer, objects, out
from support.runs import ROOT

SAMPLES = ROOT / "tests/samples"
GRID = SAMPLES / "grid.log.gz"
TRITON_NAN = SAMPLES / "triton-nan.log.gz"


def rows(tab):
    return tab.texts("#rows .row")


def shown(*arguments):
    return out("show", *arguments).splitlines()


def run_command(tab, selector):
    """Runs the command that the page suggests."""
    return out(*shlex.split(tab.text(f"{selector} code"))[1:])


@pytest.mark.parametrize("name", ["assert", "fault", "hang", "cores/load"])
def test_the_culprit_comes_first(page, name):
    path = SAMPLES / f"{name}.log.gz"
    tab = page(path)
    assert tab.texts("main h2")[0] == out("last", path).splitlines()[0]
    assert set(out("last", path).splitlines()) <= {*"\n".join(tab.texts("h2, pre")).split("\n")}
    for frame in objects("last", path)[0]["culprit"]["stack"]:
        assert frame["function"] in tab.texts("#states details pre")[0]
    assert "◇" in tab.texts("#notices pre")[0]
    assert sorted(rows(tab)) == sorted(shown(path))


def test_a_stack_that_is_cut_is_not_called_whole(page, tmp_path):
    log = fail(Writer(tmp_path)).note("frame", frame=1, cut=1)
    log.note("frame", frame=2, caller=1, function="inner").note("caller", id="a#1", frame=2)
    tab = page(list_suspects(log, "a#1").close())
    assert tab.texts("#states summary")[0] == "The host's stack, which is cut, 1 frame"


def test_losses_are_told_and_marked(page):
    tab = page(SAMPLES / "drops.log.gz")
    assert "Output is missing" in tab.text("#summary h2")
    assert "8,992 printf calls (ring-full)" in tab.text("#summary")
    assert tab.text("#timeline-readout").endswith("1,248 lines, lost")
    tab.point("#lanes canvas", 0.99)
    assert "lost talk#1 " in tab.text("#timeline-readout")


def test_a_job_that_lacks_ranks_is_not_called_complete(page, writer):
    tab = page(writer(rank=1, ranks=3).line("x").close().parent)
    assert tab.texts("#summary h2") == ["⚠ No log of ranks 0,2 of 3"]


def test_each_run_names_its_missing_ranks(page, writer):
    paths = [writer(run, run=run, rank=int(run == "b"), ranks=2).close() for run in "ab"]
    assert page(*paths).texts("#summary h2") == [
        "⚠ Run a: no log of rank 1 of 2",
        "⚠ Run b: no log of rank 0 of 2",
    ]


def test_a_long_list_of_missing_ranks_is_there_in_full(page, writer):
    paths = [writer(f"r{rank}", rank=rank, ranks=60).close() for rank in range(0, 60, 2)]
    tab = page(*paths)
    assert tab.texts("#summary h2")[0].endswith(",... of 60")
    assert tab.texts("#summary pre")[0] == ", ".join(map(str, range(1, 60, 2)))


def test_one_ranks_log_does_not_pass_for_the_job(page, writer):
    tab = page(writer(rank=1, ranks=3).line("x").close())
    assert "The job has 3 ranks; this page has only rank 1." in tab.text("#summary")


def test_lines_without_blocks_get_no_map(page):
    tab = page(SAMPLES / "fifo.log.gz")
    assert "may be missing: unverifiable" in tab.text("#summary h2")
    assert rows(tab) == shown(SAMPLES / "fifo.log.gz")
    assert tab.text("#grid-heat") == ""


def test_matches_are_counted_where_a_cell_holds_several_blocks(page, writer):
    log = writer().launch("k#1", (200, 200, 1))
    for block in [(0, 0, 0), (1, 0, 0), (1, 1, 0), (150, 150, 0)]:
        log.line("nan", "k#1", block)
    legend = page(log.close(), "--grep", "nan").text("#grid-heat")
    assert "3 per cell" in legend
    assert "not every block" not in legend


def test_a_click_or_the_keyboard_shows_a_blocks_lines(page):
    tab = page(GRID)
    tab.click("#grid canvas", 3.5 / 12, 7.4 / 12)
    assert tab.text("#grid .readout") == "b(3,7,0): 4 lines"
    assert rows(tab) == shown(GRID, "--block=3,7")
    tab.press("Home", "ArrowDown", "ArrowRight", "Enter", at="#grid canvas")
    assert tab.text("#grid .readout") == "b(1,1,0): 8 lines"
    assert rows(tab) == shown(GRID, "--block=1,1")


def test_search_filters_folding_and_paging(page):
    tab = page(GRID)
    tab.click("#last")
    assert rows(tab) == shown(GRID)[-300:]
    tab.type("#search", "TILE 7,")
    assert rows(tab) == shown(GRID, "--grep=tile 7,")
    tab.point("#grid canvas", 6.5 / 12, 0.04)
    assert tab.text("#grid .readout") == "b(6,0,0): 0 matches"
    tab.type("#thread", "1,*")
    tab.type("#block", "*,6-")
    tab.click("#fold")
    assert rows(tab) == shown(GRID, "--grep=tile 7,", "--thread=1", "--block=*,6-", "--fold")
    tab.type("#block", "1-x")
    assert tab.text("#line-count").startswith("Bad block: expected N")
    tab.click("#clear")
    tab.click("#regex")
    tab.type("#search", "(")
    assert tab.text("#line-count").startswith("Bad search")
    tab.type("#search", r"(\d\d),11$")
    assert rows(tab) == shown(GRID, "--grep=[0-9]{2},11$", "--fold")


def test_the_map_of_grep(page):
    tab = page(GRID, "--grep", "tile 2,5")
    tab.click("#grid canvas", 2.5 / 12, 5.4 / 12)
    assert tab.text("#grid .readout") == "b(2,5,0): 4 matches"
    assert tab.texts("#rows .match") == shown(GRID, "--grep=tile 2,5")


def test_ranks_of_a_real_job(page):
    paths = [SAMPLES / "rank0.log.gz", SAMPLES / "rank1.log.gz"]
    tab = page(*paths)
    assert tab.texts("#states h2") == ["2 processes: rank0-1"]
    assert tab.texts("#lanes span") == ["rank0 stream default", "rank1 stream default"]
    tab.press("Home", at="#lanes .lane:last-child canvas")
    assert tab.text("#timeline-readout").startswith("rank1 talk#1 grid(2,1,1)")
    tab.click("#grid canvas", 0.75)
    assert rows(tab) == [row for row in shown(*paths, "--block=1") if row.startswith("rank1")]


def test_the_odd_rank_is_first(page, writer, tmp_path):
    for rank in range(14):
        log = writer(f"r{rank}", rank=rank).launch("k#1").line("x")
        if rank == 9:
            log.note("error", code=700, name="CUDA_ERROR_ILLEGAL_ADDRESS", context=1)
        log.close()
    tab = page(tmp_path / "logs")
    odd, others = tab.texts("#states h2")
    assert odd.startswith("▶ Odd: 1 process: rank9 — CUDA_ERROR_ILLEGAL_ADDRESS")
    assert others == "13 processes: rank0-8 rank10-13"
    assert tab.texts("#lanes span")[0] == "rank9 stream 0"
    assert rows(tab) == ["rank9: 0.000001 k#1 b(0,0,0) t(0,0,0) | x"]
    tab.click("#more-lanes")
    assert len(tab.texts("#lanes span")) == 14


def test_what_is_left_out_comes_with_its_command(page, writer):
    log = writer("it's a log")
    for launch in range(1, 4):
        log.grid(f"step#{launch}", 200, 5, 32)
    tab = page(log.close(), "--thread", "1-")
    assert " of 93,000 lines" in tab.text("#lines-note")
    tab.click("#lanes canvas")
    assert tab.text("#timeline-readout").startswith("step#2 ")
    tab.press("Home", "ArrowRight", at="#grid canvas")
    assert tab.text("#grid .readout") == "b(4-7,0,0): 124 lines from 4 of 4 blocks"
    tab.press("Enter")
    wanted = out("show", log.path, "--launch=step#2", "--block=4-7,0", "--thread=1-")
    assert run_command(tab, "#lines-note") == wanted != ""


def test_a_launch_without_a_map_is_drawn_from_its_lines(page, writer):
    log = writer()
    for number in range(1, 252):
        log.launch(f"k#{number}", (2, 1, 1)).line("x", f"k#{number}", block=1)
    tab = page(log.close())
    tab.on("#launch", "(it.value = 125, it.dispatchEvent(new Event('change')))")
    tab.click("#grid canvas", 0.75)
    assert tab.text("#grid .readout") == "b(1,0,0): 1 line"
    assert rows(tab) == shown(log.path, "--launch=126")


def check_first_nan(tab, path):
    """The page opens at the first NaN, and shows the values that `tile` gives."""
    (nan,) = objects("tile", "--first-nan", path)
    index = ",".join(map(str, nan["index"]))
    assert tab.texts("main h2")[0].startswith(f"First NaN: {nan['label']} in {nan['kernel']}#")
    assert tab.text("#arrays .readout").endswith(f"block.x={nan['block'][0]} idx({index}) = nan")
    assert "NaN" in tab.text("#arrays .legend")
    place = (f"--launch={nan['launch']}", f"--step={nan['step']}", "--block=0,0")
    (first,) = objects("tile", nan["label"], path, *place)
    tab.click("#summary button")
    tab.press("Home", "ArrowDown")
    assert float(tab.text("#arrays .readout").split(" = ")[1]) == first["values"][1][0]


def test_a_real_triton_nan(page):
    check_first_nan(page(TRITON_NAN), TRITON_NAN)


@pytest.mark.parametrize(
    ("option", "title", "hidden"),
    [
        ("--launch 4", "First NaN with --launch 4: x={} in k#4 ", "an earlier"),
        ("--block 1,0,0", "First NaN with --block 1,0,0: x={} in k#4 ", "an earlier"),
        ("--launch 2", "First NaN with --launch 2: x={} in k#2 ", None),
        ("--launch 1", "No NaN with --launch 1", "a"),
        ("--kernel j", "No NaN with --kernel j", "a"),
    ],
)
def test_the_first_nan_says_what_the_filters_hide(page, writer, option, title, hidden):
    log = writer().line("x=1").line("x=nan", "k#2").line("x=nan", "k#4", block=1)
    tab = page(log.line("x=nan", "k#5").close(), *option.split())
    assert tab.texts("#summary h2")[0].startswith(title)
    assert ("The filters leave out" in tab.text("#summary")) == bool(hidden)
    if hidden:
        assert f"leave out {hidden} NaN, in k#2 b(0,0,0)." in tab.text("#summary")
        assert run_command(tab, "#summary") == out("tile", "--first-nan", log.path)


def test_a_filter_that_hides_no_nan_gets_no_card(page, writer):
    tab = page(writer().line("x=1").line("x=2", "k#2").close(), "--launch=1")
    assert tab.texts("#summary h2") == ["✓ The log is complete"]


def test_ranks_that_are_filtered_out_are_not_called_free_of_nans(page, writer):
    writer("a", rank=0, ranks=2).line("x=1").close()
    tab = page(writer("b", rank=1, ranks=2).line("x=nan").close().parent, "--rank=0")
    assert tab.texts("#summary h2")[0] == "No NaN with --rank 0"
    assert "Other ranks were not searched." in tab.text("#summary")


def test_arrays_by_pointer_and_slider(page, writer):
    changes = {(2, "s", 1, 2, (2, 3)): math.nan, (2, "row", 1, 2, (2,)): -math.inf}
    path = attention(writer, changes=changes)
    tab = page(path)
    check_first_nan(tab, path)
    assert tab.text("#step-name") == "attn#2, step 2 of 2"
    tab.press("ArrowDown", at="#array")
    tab.point("#arrays canvas", 2.5 / 4, 0.5)
    assert tab.text("#arrays .readout") == "block.x=1 idx(2) = -inf"
    tab.press("ArrowLeft", "ArrowLeft", at="#step")
    assert tab.text("#step-name") == "attn#1, step 2 of 2"
    assert tab.text("#arrays .readout") == "block.x=1 idx(2) = 1150.5"


def test_long_integers_keep_their_digits(page, writer):
    tab = page(writer().line("n=18446744073709551613").line("n=1", thread=1).close())
    tab.point("#arrays canvas", 0.25)
    assert tab.text("#arrays .readout") == "thread.x=0 = 18446744073709551613"


def test_an_empty_log_is_explained(page, writer):
    path = writer().close(launches=0)
    assert objects("check", path)[0]["why_empty"] in page(path).text("#summary")


def test_hostile_text_stays_text(page, writer):
    attack = (
        "</script><img src=x onerror=alert(1)><script>alert(2)</script><!--<script>{{nonce}}\"'"
    )
    kernel = "<svg/onload=alert(3)>#1"
    log = writer(folder="<img src=y>", command=attack, host=attack, run=attack)
    log.note("launch", id=kernel, name=attack, grid=(1, 1, 1), stream="<b>")
    log.line(f"{attack} 1", kernel, site="<i>.cu:1").line(b"\x1b[2J\xff\xe2\x80\xaeab", kernel)
    log.note("assert", id=kernel, block=(0, 0, 0), thread=(0, 0, 0), file=attack, text=attack)
    log.note("error", code=710, name=attack, call=attack, context=1)
    tab = page(log.close(), "--grep", attack, "--fixed")
    assert tab.text("#command") == attack
    assert rows(tab)[0] == shown(log.path)[0]
    assert rows(tab)[1].endswith(r"| \x1b[2J\xff\u202eab")
    assert attack in tab.text("#states")
    tab.point("#lanes canvas", 0.99)
    tab.click("#grid canvas")
    tab.type("#search", "<img src=x")
    assert tab.texts("mark") == ["<img src=x"]
    assert tab.texts("img, svg, b, i") == []
    assert len(tab.texts("script")) == 2


def test_the_policy_stops_requests_and_markup(page, tmp_path):
    (tmp_path / "beside.css").write_text("body { display: none }")
    tab = page(GRID)
    heard = list(tab.events)  # The breaches are this test's own, not the page's.
    breach = """new Promise(done => {
        document.addEventListener("securitypolicyviolation", e => done(e.effectiveDirective));
        try { %s } catch {}
    })"""
    link = "Object.assign(document.createElement('link'), {rel: 'stylesheet', href: 'beside.css'})"
    assert tab.evaluate(breach % f"document.head.append({link})") == "style-src-elem"
    assert tab.evaluate(breach % "document.body.innerHTML = '<b>'") == "require-trusted-types-for"
    assert tab.text("h1") == "cuscribe report"
    tab.events[:] = heard


def test_light_and_dark(page):
    tab = page(GRID)
    # Chromium warns if one canvas is read twice, so this reads copies.
    corner = """{
        const pen = new OffscreenCanvas(1, 1).getContext("2d");
        pen.drawImage(it, -5, -5);
        return [...pen.getImageData(0, 0, 1, 1).data];
    }"""
    assert tab.on("#grid canvas", corner) == [0x12, 0x3C, 0x78, 255]
    tab.evaluate("window.redrawn = new Promise(done => onEvent('redraw', done)); 0")
    tab.use_scheme("dark")
    tab.evaluate("window.redrawn")
    assert tab.on("#grid canvas", corner) == [0xBF, 0xDF, 0xFF, 255]
    assert tab.on("body", "getComputedStyle(it).backgroundColor") == "rgb(16, 19, 24)"


@pytest.mark.parametrize("form", ["--as-printed", "--no-time"])
def test_saved_output_has_no_times(page, tmp_path, form):
    path = tmp_path / "job.out"
    path.write_text(out("show", form, SAMPLES / "hello.log.gz"))
    tab = page(path)
    assert rows(tab) == shown(path)
    assert tab.evaluate("document.getElementById('timeline').hidden")


def test_the_gpu_and_the_driver_are_named_once(page):
    facts = page(SAMPLES / "cores/load.log.gz", SAMPLES / "cores/trap.log.gz").text("#facts")
    assert " · NVIDIA H100 80GB HBM3 (sm_90) · driver for CUDA 13.0 · " in facts


def test_each_release_of_the_driver_is_named(page, tmp_path):
    logs = [
        Writer(tmp_path, name).note("driver", version="13.0", release=name).line("x").close()
        for name in ("580.1", "580.2")
    ]
    assert "driver 580.1 for CUDA 13.0, driver 580.2 for CUDA 13.0" in page(*logs).text("#facts")


def overrun(writer, address, given, *, memory=None, exact=1):
    """A fault in scale#2, with its source line, its arguments and the launch before it."""
    log = writer(command="./app --size 4096").note("driver", version="13.0")
    log.note("gpu", device=0, name="NVIDIA H200", sm=90).grid("fill#1", 2, 1, 4)
    log.note("bad-address", address=hex(address), exact=exact, access="write", space="global")
    log.note("instruction", id="scale#?", function="scale", offset=64, site="scale.cu:12")
    fail(log)
    if memory:
        log.note("memory", **{key: memory[key] for key in memory if key != "type"})
    log.note("inflight", id="scale#2", why="error", stream="default")
    give(log, "scale#2", [pointer(B), given, {"type": "int", "bytes": 4, "value": 4096}])
    log.note("before", id="fill#1", of="scale#2", ahead=1)
    return log.note("left-out", why="error", listed=1, queued=0, unlisted=0).close()


def drawn_at(tab, selector):
    """Where a pin points, in sizes of the allocation from its start."""
    pin, bar = (tab.on(s, "it.getBoundingClientRect().toJSON()") for s in (selector, ".allocation"))
    return pytest.approx((pin["x"] + pin["width"] / 2 - bar["x"]) / bar["width"], abs=0.01)


def test_a_crash_opens_with_its_explanation(page, writer):
    tab = page(overrun(writer, A + 3 * MIB // 2, pointer(A, at=MIB // 4, name="out")))
    assert tab.texts("main h2")[0] == "CUDA_ERROR_ILLEGAL_ADDRESS in scale#2"
    assert tab.texts(".explanation strong") == ["  at:     scale.cu:12\n"]
    _, arguments, before = tab.texts(".explanation pre")
    assert arguments.startswith("  arguments of scale#2:") and "256.0 KiB into 1.0 MiB" in arguments
    assert before.startswith("  before it, oldest first:\n    fill#1\n")
    assert tab.texts("figcaption div") == [
        "■ An allocation of 1.0 MiB",
        f"▼ The write, at {A + 3 * MIB // 2:#x}: 512.0 KiB past its end",
        "▲ The pointer in argument 1 (out): 256.0 KiB into it",
    ]
    assert (drawn_at(tab, ".pin.pointer"), drawn_at(tab, ".pin.fault")) == (0.25, 1.5)
    assert tab.on(".explanation", "it.getBoundingClientRect().bottom < innerHeight")


def test_an_address_in_freed_memory(page, writer):
    memory = pointer(A, state="freed", at=MIB // 2)
    tab = page(overrun(writer, A + MIB // 2, FREED, memory=memory, exact=0))
    assert tab.texts("figcaption div")[:2] == [
        "■ An allocation of 1.0 MiB, FREED",
        "▼ The write, at the page 0x7f0000080xxx: 512.0 KiB into it",
    ]
    assert (drawn_at(tab, ".pin.pointer"), drawn_at(tab, ".pin.fault")) == (0, 0.5)


def test_a_far_address_is_not_drawn_to_scale(page, writer):
    tab = page(overrun(writer, A - 100 * MIB, pointer(A)))
    assert tab.texts("figcaption div")[1].endswith("100.0 MiB before its start (not to scale)")
    assert drawn_at(tab, ".pin.fault") == -0.6


def test_an_address_with_no_allocation_is_not_drawn(page, writer):
    tab = page(overrun(writer, 0, NULL))
    assert "access: a write at 0x0" in tab.text(".explanation")
    assert tab.texts("figure") == []


def marked(tab):
    """The marked line, which must be in sight."""
    middle = "(box => document.elementFromPoint(box.x + 9, box.y + 9))(it.getBoundingClientRect())"
    assert tab.on("#rows [aria-current]", f"it.contains({middle})")
    (row,) = tab.texts("#rows [aria-current]")
    return row


def test_a_cell_of_a_real_array_leads_to_its_line(page):
    tab = page(TRITON_NAN)
    (nan,) = objects("tile", "--first-nan", TRITON_NAN)
    tab.click("#summary button")
    tab.press("Enter")
    assert marked(tab) == shown(TRITON_NAN, "--block=2,0", "--grep", f"{nan['label']}.* nan$")[0]
    tab.click("#arrays canvas", 0.1, 0.3)
    index, value = re.search(r"idx\((.*)\) = (.*)", tab.text("#arrays .readout")).groups()
    printed = re.search(r"idx \((.*)\) .* (\S+)$", marked(tab))
    assert (printed[1].replace(" ", ""), float(printed[2])) == (index, float(value))


def test_a_cell_leads_to_the_line_of_its_step(page, writer):
    log = writer().launch("k#1")
    for step in range(40):
        for thread in reversed(range(16)):
            log.line("x=1.5", thread=thread)
        if step % 7 == 0:
            log.flush()
    tab = page(log.close())
    tab.press("End", "ArrowLeft", at="#step")
    tab.click("#arrays canvas", 3.5 / 16)
    assert marked(tab) == shown(log.path, "--thread=3")[38]


def test_a_cell_of_a_buffer_that_the_host_printed(page, writer):
    log = writer().launch("k#1").line("hello")
    for at in range(12):
        text = f"table.in[{at // 4}][{at % 4}] = {'nan' if at == 6 else at}"
        log.line(text, block=None, thread=None, site="print-arg:1")
    tab = page(log.close())
    assert tab.texts("main h2")[0] == "First NaN: table.in in k#1 step 1 idx(1,2)"
    tab.click("#arrays canvas", 3.5 / 4, 2.5 / 3)
    assert marked(tab) == "0.000013 k#1 b(?) t(?) print-arg:1 | table.in[2][3] = 11"
    assert "FIFO" not in tab.text("#grid") + tab.text("#arrays") + tab.text("#lines")


def test_a_cell_whose_line_is_left_out_gives_the_command(page, writer):
    log = writer()
    for launch in range(1, 4):
        log.grid(f"step#{launch}", 200, 16, 32)
    tab = page(log.close())
    tab.press("ArrowRight", at="#step")
    tab.press("Home", "ArrowRight", "Enter", at="#arrays canvas")
    assert tab.text("#line-count").endswith("That element's line is left out of this page.")
    wanted = out("show", log.path, "--launch=step#2", "--block=0,0", "--thread=1")
    assert run_command(tab, "#lines-note") == wanted != ""


def test_a_nan_in_a_very_long_block_is_told_by_its_line(page, writer):
    log = writer().grid("k#1", 1, 1, 100000).line("x=nan").grid("k#1", 1, 1, 100000)
    tab = page(log.close())
    assert tab.texts("main h2")[0] == "First NaN: in k#1 b(0,0,0)"
    assert "One block printed too much" in tab.text("#arrays")
    tab.click("#summary button")
    assert [marked(tab)] == shown(log.path, "--grep=nan")


def test_a_nan_in_a_late_block_of_one_long_launch_is_shown(page, writer):
    tab = page(rows_of_blocks(writer, range(2300, 2600), padding=250))
    tab.click("#summary button")
    assert tab.text("#arrays .readout") == "idx(2500,7) = nan"
    assert "Only block (2500,0,0) is drawn." in tab.text("#array-note")
    assert "from a sample of the blocks;" in tab.text("#array-note")


def test_a_window_on_an_array_says_what_it_holds(page, writer):
    tab = page(writer().line("A[0] = 1").line("A[99999] = nan").close())
    assert tab.text("#arrays .readout") == "idx(99999) = nan"
    assert "Only idx(50000) to idx(99999) is drawn." in tab.text("#array-note")


def test_a_nan_whose_print_does_not_fit_is_shown_by_its_line(page, writer):
    log = writer()
    for row in range(256):
        values = ["-1.2345678901234567e-300"] * 255 + ["nan" if row == 9 else "1"]
        for column, value in sorted(enumerate(values), key=lambda pair: pair[0] ** 3 % 257):
            log.line(f"A[{row}][{column}]={value}")
    tab = page(log.close())
    assert tab.text("#array-note").startswith("Its values are left out of this page.")
    tab.click("#summary button")
    assert [marked(tab)] == shown(log.path, "--grep=nan")


def ten_launches(writer):
    """They span the times from 0 to 1 s."""
    log = writer()
    for number in range(1, 11):
        for time in (number - 1, number):
            log.time = time * 100_000 - 1
            log.line(f"x={number}.5", f"k#{number}", thread=time - number + 1)
    return log.close()


def span(tab):
    ticks = tab.texts("#axis span")
    return pytest.approx([float(ticks[end].split()[0]) for end in (0, -1)], abs=0.015)


def test_the_wheel_zooms_around_the_pointer(page, writer):
    tab = page(ten_launches(writer))
    assert tab.wheel("#lanes canvas", 0.8, down=-200)
    assert span(tab) == [0.4, 0.9]
    assert tab.wheel("#lanes canvas", 0.5, right=-5000)
    assert span(tab) == [0, 0.5]
    assert tab.wheel("#lanes canvas", 0.5, down=900)
    assert span(tab) == [0, 1]
    assert not tab.wheel("#lanes canvas", 0.8, down=200)


def test_a_drag_zooms_or_pans_and_chooses_nothing(page, writer):
    tab = page(ten_launches(writer))
    chosen = tab.on("#launch", "it.value")
    tab.drag("#lanes canvas", 0.6, 0.4)
    assert span(tab) == [0.4, 0.6]
    tab.drag("#lanes canvas", 0.25, 0.75, shift=True)
    assert span(tab) == [0.3, 0.5]
    assert tab.on("#launch", "it.value") == chosen
    tab.click("#lanes canvas", 0.25)
    assert tab.text("#timeline-readout").startswith("k#4 ")


def test_the_view_survives_a_reload(page, writer):
    def view():
        parts = ["#axis span", "#step-name", "#line-count", "#rows .row", "[aria-current]"]
        controls = "[...document.querySelectorAll('select, input, details')]"
        states = tab.evaluate(f"{controls}.map(it => [it.value, it.checked, it.open])")
        return [*map(tab.texts, parts), states]

    tab = page(attention(writer))
    first = view()
    tab.press("Home", at="#lanes canvas")
    tab.drag("#lanes canvas", 0.6, 0.9)
    tab.press("ArrowDown", at="#array")
    tab.press("ArrowRight", at="#step")
    tab.click("#arrays canvas", 0.1)
    tab.type("#search", "p")
    tab.click("#regex")
    tab.click("#summary summary")
    tab.click("nav a:last-child")
    chosen = view()
    tab.reload()
    assert view() == chosen != first


def test_an_address_with_nonsense_in_it_is_ignored(page):
    tab = page(TRITON_NAN)
    before = rows(tab), tab.texts("#axis span")
    names = ["launch", "lanes", "time", "array", "step", "kernel", "line", "from", "count", "open"]
    tab.evaluate(f"history.replaceState(null, '', '#{'&'.join(f'{n}=<b>' for n in names)}')")
    tab.reload()
    assert (rows(tab), tab.texts("#axis span")) == before
    assert tab.texts("#unready") == []


def test_sentences_get_no_arrays(page):
    tab = page(GRID)
    assert tab.text("#arrays") == ""
    assert "Arrays" not in tab.text("nav")


def test_a_file_of_plain_text_gets_no_arrays(page, tmp_path):
    path = tmp_path / "job.out"
    path.write_text("epoch 1 loss=0.5\nepoch 2 loss=0.25\n")
    assert page(path).text("#arrays") == ""


# Lists what sticks out of its parent or of the screen, and the siblings that overlap. The drawing
# of an address overlaps by design, and a heat map scrolls within its frame.
COLLISIONS = """(() => {
    const name = (it) => it.id || it.className || it.tagName, found = [];
    const box = (it) => it.getBoundingClientRect();
    for (const parent of document.querySelectorAll("body, body :not(.track, .heat, select)")) {
        const all = [...parent.children].filter((it) => it.checkVisibility());
        const boxes = all.filter((it) => getComputedStyle(it).display !== "inline");
        for (const it of all)
            if (box(it).right > Math.min(box(parent).right + 1, innerWidth)) found.push(name(it));
        for (const [i, a] of boxes.entries())
            for (const b of boxes.slice(0, i))
                if (Math.min(box(a).right, box(b).right) > Math.max(box(a).x, box(b).x) + 1 &&
                    Math.min(box(a).bottom, box(b).bottom) > Math.max(box(a).y, box(b).y) + 1)
                    found.push(`${name(a)} on ${name(b)}`);
    }
    return document.documentElement.scrollWidth > innerWidth ? ["page", ...found] : found;
})()"""


@pytest.mark.parametrize("name", ["triton-nan", "cores/hang", "crash", "long names"])
def test_nothing_collides_on_a_phone(page, writer, name):
    if name == "crash":
        path = overrun(writer, A + MIB, pointer(A))
    elif name == "long names":
        log, launch = writer(command="a" * 300), "at::native::" * 12 + "k#1"
        log.time = 12345 * 10**6
        path = log.launch(launch).line("b" * 200 + "=nan", launch).line("x=1.5", launch).close()
    else:
        path = SAMPLES / f"{name}.log.gz"
    assert page(path, size=(390, 844)).evaluate(COLLISIONS) == []
