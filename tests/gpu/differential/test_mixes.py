"""Seeded random mixes of host threads, streams, graphs and waits."""

import random
from collections import Counter

import pytest

from gpu.differential.compare import assert_no_offenders, run_both
from gpu.differential.mixes import Script, broken, places
from gpu.programs import MIXES
from support.logs import assert_none, assert_same

pytestmark = pytest.mark.differential

STEPS = 1600


def write_scripts(folder, seed, threads):
    rng = random.Random(seed)
    scripts = {folder / f"{n}": Script(rng, range(n, STEPS, threads)) for n in range(threads)}
    for path, script in scripts.items():
        path.write_text(str(script))
    return scripts


def assert_same_order(pair, scripts):
    """Only by the rules that stock keeps throughout: the rest of its order is chance."""
    orders = [order for script in scripts for order in script.orders]
    steps = {step: text for script in scripts for step, text in script.steps.items()}
    void = Counter(order.rule for order in broken(orders, pair.stock.stdout))
    print("Rules that stock broke, and how often:", dict(void))
    binding = [order for order in orders if order.rule not in void]
    assert len(binding) > len(orders) / 3

    def describe(line):
        return f"{line.text} ({steps[int(line.text.split()[1].partition('.')[0])]})"

    wrong = broken(binding, pair.ours.stdout)
    offenders = [f"{x.rule}: {describe(x.earlier)} came after {describe(x.later)}" for x in wrong]
    rules = dict(Counter(order.rule for order in wrong))
    assert_no_offenders(offenders, f"lines out of order, {rules}", most=15)


@pytest.mark.parametrize(
    ("seed", "threads", "door", "blocking"),
    [
        (1, 1, "run", 0),
        (2, 1, "run", 1),
        # A thread that a crowded machine keeps from the CPU loses its turn, and then its number.
        pytest.param(3, 2, "preload", 0, marks=pytest.mark.exclusive),
        pytest.param(4, 4, "run", 0, marks=pytest.mark.exclusive),
        pytest.param(5, 4, "run", 1, marks=pytest.mark.exclusive),
        pytest.param(6, 8, "run", 0, marks=pytest.mark.exclusive),
    ],
)
def test_mix(capture, tmp_path, seed, threads, door, blocking):
    scripts = write_scripts(tmp_path, seed, threads)
    pair = run_both(capture, MIXES, *scripts, door=door, env={"CUDA_LAUNCH_BLOCKING": blocking})
    expected = [text for script in scripts.values() for text in script.printed.elements()]
    assert_same((line.text for line in places(pair.stock.stdout)), expected, "stock's lines")
    assert_same(pair.ours.stdout.splitlines(), pair.stock.stdout.splitlines(), "lines and codes")
    assert_same_order(pair, scripts.values())
    log = pair.ours.log
    assert_same(log.texts, (text for text in expected if text.startswith("device")), "the log")
    # Blocking launches of one kernel from several threads overlap; see docs/guarantees.md.
    unnumbered = [line for line in log.lines if "?" in line.tag]
    print("Lines with no launch number:", [line.text for line in unnumbered])
    assert len(unnumbered) <= (len(log.lines) / 50 if threads > 1 and blocking else 0)
    assert_none((line for line in unnumbered if line.kernel != "announce"), "lines with no kernel")
    log.assert_complete()
