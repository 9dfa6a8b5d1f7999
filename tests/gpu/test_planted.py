"""Generated programs on the GPU. PLANTED_FIRST and PLANTED_COUNT choose the seeds."""

import os
import time
from collections import Counter
from concurrent.futures import ThreadPoolExecutor

import pytest

from gpu.programs import PROGRAMS
from planted.generator import Program, chosen_seeds
from planted.judge import Judge, describe

pytestmark = pytest.mark.exclusive

SCRIPTS_SHOWN = 3


def options_for(program):
    options = {"blame": True} if program.blame else {}
    if program.kind == "hang" and program.seed // 8 % 2:
        options["core_after"] = 1
    return options


def runs_alone(program):
    """On a crowded GPU an assert can give another error, and a core dump stops all who share it."""
    return program.kind == "assert" or "core_after" in options_for(program)


def test_programs_end_as_on_stock_and_their_culprits_are_found(tmp_path, capsys):
    programs = [Program(seed, linger=1800) for seed in chosen_seeds(500)]
    command = [PROGRAMS / "interpreter", None, PROGRAMS / "planted.cubin"]
    # With two hardware queues, streams share more, and a context is made and ended twice as fast.
    judge = Judge(tmp_path, command, has_addresses=True, env={"CUDA_DEVICE_MAX_CONNECTIONS": 2})
    failures = []

    def try_one(program):
        if wrongs := judge.wrongs(program, options_for(program)):
            failures.append((program, wrongs))
            print(describe(program, wrongs, with_script=False), flush=True)

    # Failures are told at once, since a run that is cut short prints no summary.
    with capsys.disabled():
        start = time.monotonic()
        with ThreadPoolExecutor(int(os.environ.get("PLANTED_JOBS", "16"))) as pool:
            list(pool.map(try_one, (each for each in programs if not runs_alone(each))))
        alone = list(filter(runs_alone, programs))
        print(f"\n{len(programs) - len(alone)} programs ran in {time.monotonic() - start:.0f} s")
        for program in alone:
            try_one(program)
        print(f"with {len(alone)} more that ran alone, {time.monotonic() - start:.0f} s")

    if failures:
        kinds = Counter(wrong.split(": ")[1] for _, wrongs in failures for wrong in wrongs)
        shortest = sorted(failures, key=lambda failure: len(failure[0].lines))[:SCRIPTS_SHOWN]
        rows = [
            f"{len(failures)} of {len(programs)} programs failed: {dict(kinds)}",
            f"seeds: {sorted(program.seed for program, _ in failures)}",
            *(describe(*failure) for failure in shortest),
            f"all scripts are in {tmp_path}",
        ]
        pytest.fail("\n".join(rows), pytrace=False)
