"""Seeded random programs, in which every way of launching meets every other."""

import random

import pytest

from e2e.playing import assert_sum, has_false_tag
from gpu.expect import assert_tags
from support.logs import assert_none, assert_same

KERNELS = ("alpha", "beta", "gamma", "quiet")


def launch(rng):
    return f"{rng.choice(KERNELS)} {rng.randint(1, 2)} {rng.choice((1, 4, 33))} {rng.randint(0, 2)}"


def built_graph(rng, size):
    """Random dependencies: chains, forks, joins and lone nodes."""
    afters = (
        "".join(map(str, rng.sample(range(n), min(n, rng.randint(0, 2))))) for n in range(size)
    )
    return ["graph", *(f"node {after or '-'} {launch(rng)}" for after in afters)]


def graph_life(rng):
    size = rng.randint(1, 6)
    steps = [*built_graph(rng, size), "instantiate"]
    for _ in range(rng.randint(1, 8)):
        node = rng.randrange(size)
        changes = (f"set_node {node} {launch(rng)}", f"enable {node} {rng.randint(0, 1)}")
        steps += [rng.choice((*changes, f"launch {launch(rng)}", "memset", "sync")), "replay"]
    return steps


def captured_graph(rng):
    work = [rng.choice((f"launch {launch(rng)}", "memset", "upload")) for _ in range(5)]
    return ["capture", *work, "end_capture", "instantiate", "replay", "replay"]


def program(rng):
    """All in one stream, so that the kernels' own count of launches is the true one."""
    steps = ["context", "load", "stream"]
    for _ in range(40):
        load = rng.choice(("load", "load library", "load library-functions zstd"))
        steps += rng.choice(
            (
                [f"launch {launch(rng)}", f"launch_ex {launch(rng)}"],
                ["memset", f"launch {launch(rng)}"],
                [f"sync {rng.choice(('stream', 'event', 'query', 'v2'))}"],
                ["sync", "unload", load],
                ["launch parent 2 1 1", "sync"],
                graph_life(rng),
                captured_graph(rng),
            )
        )
    return [*steps, "sync"]


@pytest.mark.parametrize("seed", range(8))
def test_a_random_program(play, tracking, seed):
    steps = program(random.Random(seed))
    quirks = f"{tracking},branch-ids" if seed % 2 else tracking
    run = play(*steps, quirks=quirks, ring_size="64K")
    assert run.stdout == play(*steps, door="stock").stdout
    assert_same(run.log.texts, run.stdout.splitlines(), "lines in the log")
    run.log.assert_complete()
    assert run.log.lines
    assert_sum(run.log, len(run.log.lines))
    assert_none(filter(has_false_tag, run.log.lines), "lines with a false tag")
    if seed % 2:  # Two nodes of one kernel cannot always be told apart, but all else can.
        unnumbered = [note for note in run.log.notes("launch") if note["id"].endswith("#?")]
        assert {note.get("origin") for note in unnumbered} <= {"graph"}
        excused = {note["id"] for note in unnumbered if note["id"] != "?#?"}
        run.log.lines = [
            line._replace(id=line.text.split()[0]) if line.id in excused else line
            for line in run.log.lines
        ]
    assert_tags(run.log)
