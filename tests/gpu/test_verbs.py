"""The verbs whose answers only a real GPU can bear out."""

import re

import pytest

from gpu.programs import GRID, HELLO
from support.runs import verb


@pytest.mark.slow
def test_stock_keeps_every_line_with_the_size_that_check_recommends(capture):
    verdict = verb("check", "--stock", capture(GRID, echo="off").log_folder)
    assert verdict.returncode == 1
    assert "grid#1" in verdict.stdout
    advice = re.search(r"cudaLimitPrintfFifoSize, (\d+)", verdict.stdout)
    assert advice, verdict.stdout
    stock = capture(GRID, advice[1], door="stock", limit=90)
    assert len(set(stock.stdout.splitlines())) == 1_440_000


def test_diff_finds_the_one_value_that_differs(capture):
    one, same, other = (capture(HELLO, value).log.path for value in (1.5, 1.5, 2))
    assert verb("diff", one, same).returncode == 0
    difference = verb("diff", one, other)
    assert difference.returncode == 1
    assert "thread 4 has 8.00" in difference.stdout


def test_ci_recipe_passes_a_complete_run(capture):
    run = capture(HELLO, error_exitcode=1, echo="off", max_size="1G")
    assert verb("check", run.log_folder).returncode == 0
    assert verb("check", "--stock", run.log_folder).returncode == 0


def test_doctor_passes_its_self_test():
    report = verb("doctor")
    assert report.returncode == 0, report.stdout + report.stderr
    assert "sm_" in report.stdout
