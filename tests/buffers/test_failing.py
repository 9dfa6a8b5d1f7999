"""Each allocation fails in turn under --print-arg and --watch."""

from itertools import count

import pytest

from e2e.playing import told, warnings
from e2e.test_failing import SWEEP, VICTIMS, assert_no_crash
from support.runs import BUILD, verb

STEPS = ["alloc a device 64", "look a a 1 1", "capture", "look a a 2 1", "instantiate", "replay"]
EXPECTED = {
    "arg1.in[0] = 0": "look#1",
    "arg1.out[0] = 1": "look#1",
    "arg1 changed in 1 element, first [0] from 0 to 1": "look#1",
    "arg1.in[0] = 1": "look#2",
    "arg1.out[0] = 2": "look#2",
    "arg1 changed in 1 element, first [0] from 1 to 2": "look#2",
}


@pytest.mark.slow
@pytest.mark.parametrize("victim", VICTIMS)
def test_a_line_is_never_missing_in_silence(script, victim):
    folder, only_there = VICTIMS[victim]
    specs = {"print_arg": "look:1:u8[1]", "watch": "look:1:u8[1]"}
    untruths = []
    for nth in count(1):
        env = {"FAIL_AT": nth, **only_there}
        run = script(*STEPS, env=env, tool=BUILD / "e2e" / folder / "cuscribe", **specs, **SWEEP)
        assert_no_crash(run)
        log = run.log_so_far()
        lines = log.lines if log else []
        is_told = warnings(run) or " --" in run.stderr or verb("check", run.log_folder).returncode
        is_whole = len(lines) >= len(EXPECTED) or any("no room" in x.text for x in lines)
        wrong = [x for x in lines if "?" not in x.id and EXPECTED.get(x.text) != x.id]
        if not (is_told or is_whole) or [x for x in wrong if " is not read, " not in x.text]:
            untruths.append((nth, [f"{x.id} {x.text}" for x in lines]))
        if not told(run, "failed"):
            break
    assert nth > 10 and {line.text: line.id for line in lines} == EXPECTED
    assert not untruths, "\n".join(map(str, untruths))
