"""Kernels overlap as they do on stock, with and without --blame."""

import re

import pytest

from gpu.differential.compare import Pair, assert_same_stdout
from gpu.programs import OVERLAP, capability
from support.runs import scene

# On a crowded GPU, a kernel's bounded wait can run out by no fault of ours.
pytestmark = [pytest.mark.differential, pytest.mark.exclusive]

ALL_MET = "host: met in 70 of 70 rounds\n"


@pytest.fixture(params=[{}, {"blame": True}], ids=["no flag", "blame"])
def run_in_turn(request, capture):
    return lambda *scenario: Pair(
        capture(OVERLAP, *scenario, door="stock"), capture(OVERLAP, *scenario, **request.param)
    )


@pytest.mark.parametrize(
    ("how", "behind"),
    [
        ("silent", "nothing"),
        ("printing", "nothing"),
        ("destroyed", "nothing"),
        ("replayed", "nothing"),
        ("silent", "copies"),
        ("silent", "graphs"),
    ],
)
def test_16_kernels_that_wait_for_each_other_meet(run_in_turn, how, behind):
    pair = run_in_turn("meet", 16, how, behind)
    if how == "replayed" and ALL_MET not in pair.stock.stdout:
        pytest.skip(f"this driver does not overlap 16 replays: {pair.stock.stdout}")
    assert ALL_MET in pair.stock.stdout
    assert_same_stdout(pair)


def test_as_many_of_64_independent_kernels_run_at_once(run_in_turn):
    stock, ours = (
        int(re.fullmatch(r"host: (\d+) ran at once\n", run.stdout)[1])
        for run in run_in_turn("independent", 64)
    )
    assert stock >= 16  # The least that any GPU allows, and more than its 8 hardware queues.
    assert ours == stock


@pytest.mark.parametrize("how", ["silent", "printing"])
def test_a_race_in_a_dependent_launch_stays(run_in_turn, how):
    if capability() < (9, 0):
        pytest.skip("dependent launches need sm_90")
    pair = run_in_turn("dependent", how)
    assert pair.stock.stdout.endswith("host: stale in 70 of 70 rounds\nhost: error 700\n")
    assert_same_stdout(pair)
    culprit = scene(pair.ours)["culprit"]
    suspects = [(each["kernel"].split("<")[0], each["launch"]) for each in culprit["suspects"]]
    assert ("consume", 72) in suspects
    assert not culprit["certain"] or culprit["launch"] == 72
