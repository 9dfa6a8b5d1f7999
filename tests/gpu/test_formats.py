"""Formatting and echo, against stock CUDA where it is right and against C where it is not."""

from gpu.programs import FORMATS, PRINTING
from support.logs import CUT_MARK, assert_none
from support.runs import verb


def test_documented_conversions_and_return_values_equal_stock(capture):
    stock = capture(FORMATS, "documented", door="stock").stdout.split("\n")
    run = capture(FORMATS, "documented")
    ours = run.stdout.split("\n")
    cells = (
        zip(a.split("|"), b.split("|"), strict=False) for a, b in zip(ours, stock, strict=False)
    )
    assert_none(
        (pair for row in cells for pair in row if pair[0] != pair[1]), "(ours, stock) differ"
    )
    assert ours == stock
    assert len(run.log.lines) == len(stock) - 1 == 38 * 12 + 15
    run.log.assert_complete()


def test_formats_that_stock_garbles_come_out_as_in_c(capture):
    run = capture(FORMATS, "garbled")
    expected = [
        "-56 1",
        "1099511627776 -5000000000 -7",
        "3.14 abc     2.2",
        " ".join(map(str, range(40))) + " end",
        "before after 9",
        "untouched 0",
    ]
    assert run.log.texts == expected
    assert run.stdout.splitlines() == expected
    assert len(run.log.notes("format")) >= 4
    assert verb("check", "--stock", run.log_folder).returncode == 1


def test_string_at_the_limit_arrives_whole(capture):
    run = capture(FORMATS, "string", 65536)
    assert [text.replace("x" * 65536, "WHOLE")[:80] for text in run.log.texts] == ["<WHOLE> 4"]
    run.log.assert_complete()


def test_string_past_the_limit_is_cut_with_a_mark(capture):
    run = capture(FORMATS, "string", 70000)
    texts = [text.replace("x" * 65536, "KEPT")[:80] for text in run.log.texts]
    assert texts == [f"<KEPT{CUT_MARK}> 4"]
    assert run.log.total("cut") == 1
    assert verb("check", run.log_folder).returncode == 1


def test_plain_echo_is_there_when_each_kind_of_sync_returns(capture):
    expected = "".join(f"host {step}\ndevice {step}\n" for step in range(40))
    assert capture(PRINTING, "ordered").stdout == expected
    assert capture(PRINTING, "ordered", door="stock").stdout == expected


def test_plain_echo_is_there_before_each_kind_of_host_callback(capture):
    expected = "".join(f"device {step}\nhost {step}\n" for step in range(30))
    assert capture(PRINTING, "callbacks").stdout == expected
    assert capture(PRINTING, "callbacks", door="stock").stdout == expected


def test_plain_echo_keeps_a_row_that_threads_build_together(capture):
    run = capture(PRINTING, "row")
    assert run.stdout == "0,1,2,3,4,5,6,7\n"
    pieces = sorted((line.thread, line.separator, line.text) for line in run.log.lines)
    assert pieces == [(f"{n},0,0", "+", f"{n},") for n in range(7)] + [("7,0,0", "|", "7")]
