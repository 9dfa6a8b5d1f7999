"""pytest --cuscribe, in a pytest of its own."""

import pytest

from support.builds import needs_plain_build

pytestmark = needs_plain_build

TESTS = """
import standin

def test_passes(gpu_lines):
    standin.play("launch alpha")
    assert len(gpu_lines) == 8
    standin.play("launch beta")
    assert gpu_lines[-1].kernel == "beta"
    assert len(gpu_lines.filter(block=1)) == 8

def test_sees_only_its_own(gpu_lines):
    assert gpu_lines == []

def test_few():
    standin.play("launch gamma 1 2")
    assert False

def test_many():
    standin.say("same", 4, 128)
    assert False

def test_silent():
    assert False
"""

ARRAY = """
import standin

def test_array():
    standin.say("good[%d] = 7", 1, 64)
    standin.say("bad[%d] = nan", 1, 64)
    standin.say("gave up", 1, 1)
    assert False
"""

FAULTS = """
import standin

def test_breaks():
    standin.play("launch asserts", "sync")
    assert False

def test_suffers():
    standin.play("launch alpha")
    assert False
"""

# `busy` holds the fault back until test_meets_it lets it go.
POISON = """
from standin import play

def test_fine():
    play("launch quiet", "sync")

def test_guilty():
    play("stream", "launch busy 1 1", *{guilty})

def test_between():
    pass

def test_meets_it():
    play(*{innocent}, "release", "sync")
    assert False

def test_later():
    play("launch quiet")
    assert False
"""
FAULT = "launch fault 2 1 700"
UNKNOWN = "work that no test is known to have launched"


@pytest.fixture
def run_tests(python, tmp_path):
    def run(source, *flags, conftest="", status=1, **settings):
        (tmp_path / "test_kernels.py").write_text(source)
        (tmp_path / "conftest.py").write_text(conftest)
        plugins = ("-p", "cuscribe.pytest_plugin", "-p", "no:cacheprovider", "--basetemp=tmp")
        words = ("-m", "pytest", *plugins, *flags, tmp_path / "test_kernels.py")
        return python(*words, status=status, **settings)

    return run


def report_of(run, test):
    return run.stdout.partition(f"_ {test} _")[2].partition("\n___")[0]


def blamed_in(run, test):
    rows = report_of(run, test).partition("the GPU failed with")[2].partition("\nsee `")[0]
    return [row.strip().rpartition("::")[2] for row in rows.splitlines() if row.startswith("  ")]


@pytest.mark.parametrize("flags", [(), ("-n", 2)], ids=["alone", "xdist"])
def test_a_failing_test_shows_its_own_lines(run_tests, flags):
    run = run_tests(TESTS, "--cuscribe", *flags, conftest="import standin; standin.player()")
    assert "3 failed, 2 passed" in run.stdout, run.stdout
    few, many, silent = (report_of(run, f"test_{name}") for name in ("few", "many", "silent"))
    assert [row.partition(" | ")[2] for row in few.splitlines() if " | " in row] == [
        f"ns::gamma#1 b(0,0,0) t({thread},0,0) 0" for thread in (0, 1)
    ]
    assert "b(0-3,0,0) t(0-127,0,0) x512 fake.cu:30 | same\n512 lines in all" in many
    assert "assert False" in silent and "GPU lines" not in silent
    assert len({log.note("cuscribe")["run"] for log in run.logs}) == 1


def test_a_failure_shows_the_array_and_not_its_first_lines(run_tests):
    report = report_of(run_tests(ARRAY, "--cuscribe"), "test_array")
    assert "first NaN: bad in custom#" in report and "64 NaN" in report, report
    assert "good in custom#1 b(0,0,0) step 1 of 1: 64, 7 to 7" in report
    assert "| gave up" in report and "good[0]" not in report


def test_the_culprit_is_shown_for_the_test_that_broke_the_context(run_tests):
    run = run_tests(FAULTS, "--cuscribe")
    culprit = report_of(run, "test_breaks").partition("GPU culprit")[2]
    assert "asserts#1" in culprit and "bounds.cu:41" in culprit, run.stdout
    assert blamed_in(run, "test_breaks") == blamed_in(run, "test_suffers") == ["test_breaks"]
    assert "GPU culprit" not in report_of(run, "test_suffers")


@pytest.mark.parametrize(
    "guilty",
    [
        [FAULT],
        ["capture", FAULT, "end_capture", "instantiate", "replay"],
        [FAULT, "release", "sync"],
    ],
    ids=["launch", "replay", "met by a test that passes"],
)
def test_a_fault_is_laid_on_the_test_that_launched_it(run_tests, guilty):
    run = run_tests(POISON.format(guilty=guilty, innocent=[]), "--cuscribe")
    assert "2 failed, 3 passed" in run.stdout
    assert blamed_in(run, "test_meets_it") == blamed_in(run, "test_later") == ["test_guilty"]
    assert "fault#1" in report_of(run, "test_meets_it").partition("GPU culprit")[2]
    assert "GPU culprit" not in report_of(run, "test_later")


@pytest.mark.parametrize("blame", ["off", "on"])
def test_a_test_that_queued_behind_the_fault_is_not_named(run_tests, blame):
    source = POISON.format(guilty=["launch quiet", FAULT], innocent=["launch quiet"] * 3)
    run = run_tests(source, "--cuscribe", env={"CUSCRIBE_BLAME": blame})
    assert blamed_in(run, "test_meets_it") == blamed_in(run, "test_later") == ["test_guilty"]


def test_tests_with_launches_in_different_streams_are_both_named(run_tests):
    source = POISON.format(
        guilty=[FAULT], innocent=["stream", "launch quiet", "sync stream", "launch busy 1 1"]
    )
    run = run_tests(source, "--cuscribe")
    assert blamed_in(run, "test_meets_it") == ["test_guilty", "test_meets_it"], run.stdout
    assert "in one of:" in report_of(run, "test_meets_it")


def test_a_launch_from_before_the_tests_is_laid_on_none(run_tests):
    source = f"from standin import play\nplay('launch busy 1 1', '{FAULT}')\n"
    source += "def test_meets_it(): play('release', 'sync'); assert False"
    assert blamed_in(run_tests(source, "--cuscribe"), "test_meets_it") == [UNKNOWN]


def test_a_second_fault_is_not_passed_off_as_the_first(run_tests):
    source = "from standin import play\n"
    source += f"def test_recovers(): play('{FAULT}', 'sync', 'end destroy', 'context', 'load')\n"
    source += "def test_again(): play('launch fault 2 1 719', 'sync'); assert False"
    run = run_tests(source, "--cuscribe")
    assert blamed_in(run, "test_again") == ["test_recovers"]
    assert "it failed again with CUDA_ERROR_LAUNCH_FAILED" in run.stdout, run.stdout


def test_it_keeps_no_launch_from_a_capture(run_tests):
    source = """
import contextvars, cuscribe, standin

def test_opened_in_another_context():
    capture, context = cuscribe.capture(), contextvars.Context()
    lines = context.run(capture.__enter__)
    standin.play("launch alpha")
    context.run(capture.__exit__, None, None, None)
    assert len(lines) == 8
"""
    assert "1 passed" in run_tests(source, "--cuscribe", status=0).stdout


def test_it_is_idle_without_the_option(run_tests):
    idle = "def test_idle(): assert 'libcuscribe' not in open('/proc/self/maps').read()"
    run = run_tests(f"{TESTS}\n{idle}", "-rs")
    assert "3 failed, 1 passed, 2 skipped" in run.stdout
    assert "needs pytest's option --cuscribe" in run.stdout
    assert not run.log_paths


def test_a_plugin_that_loaded_cuda_first_is_an_error(python):
    program = "import standin, pytest; standin.player()\n"
    program += "exit(pytest.main(['-p', 'cuscribe.pytest_plugin', '--cuscribe']))"
    assert "`cuscribe run`" in python("-c", program, status=4).stderr
