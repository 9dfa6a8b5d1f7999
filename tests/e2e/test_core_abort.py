"""Under --core, a fault that only the driver's fault queue shows. uvm.c plays that queue."""

import json
import os
import signal

from e2e.playing import HELLO, READY, TWO_DEVICES, finish, meeting, warnings
from support.runs import BUILD, HASTY_TOOL, SHIM, verb

WITH_QUEUE = ("env", f"LD_PRELOAD={SHIM} {BUILD / 'e2e/uvm.so'}")
CPU_FAULT, GPU_FAULT = signal.SIGUSR1, signal.SIGUSR2


def swallow(play, *steps, before=WITH_QUEUE, **settings):
    """The fault comes at the last step, from which the player never calls the driver again."""
    run = play.start(*steps, "meet fault", core=True, before=before, **settings)
    with meeting(run, "fault") as pid:
        os.kill(pid, CPU_FAULT)
        os.kill(pid, GPU_FAULT)
        finish(run, -signal.SIGABRT)
    assert run.log.note("error")["swallowed"] == "1"
    assert run.log.note("bad-address")["address"] == "0xbad000"
    assert "cuscribe: GPU fault" in run.stderr
    return run


def test_a_swallowed_fault_ends_an_idle_program_with_its_output_written(play):
    run = swallow(play, *HELLO, "launch beta", "print buffered")
    assert "buffered" in run.stdout
    culprit = json.loads(verb("last", "--json", run.log_folder).stdout)["culprit"]
    assert [each["kernel"] for each in culprit["suspects"]] == ["beta"]


def test_of_two_contexts_neither_is_named(play):
    before = ("env", f"LD_PRELOAD={HASTY_TOOL.with_name(SHIM.name)} {BUILD / 'e2e/uvm.so'}")
    run = swallow(play, *HELLO, "context primary 1", env=TWO_DEVICES, haste=10, before=before)
    assert "context" not in run.log.note("error")


def test_a_fault_of_the_cpu_is_passed_over(play):
    run = play.start(*READY, "meet fault", "launch alpha", "sync", core=True, before=WITH_QUEUE)
    with meeting(run, "fault") as pid:
        os.kill(pid, CPU_FAULT)
    assert not warnings(finish(run)) and not run.log.notes("error")


def test_without_the_queue_the_run_says_what_it_may_hide(play):
    (warning,) = warnings(play(*HELLO, core=True))
    assert warning.startswith("--core may hide a bad store or atomic")
