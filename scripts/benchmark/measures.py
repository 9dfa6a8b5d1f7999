"""Takes the samples for each group of rows."""

from __future__ import annotations

import gzip
import importlib.util
import os
import sys
import tempfile
import time
from collections import defaultdict, deque
from collections.abc import Callable, Iterator, Sequence
from contextlib import ExitStack, contextmanager
from pathlib import Path
from statistics import median
from typing import NamedTuple, TypeVar

from benchmark.rows import CUSCRIBE, FLOODS, STOCK
from benchmark.watching import Growth, polling
from benchmark.workers import Timing, Worker, side_by_side, worker
from support.logs import Log
from support.processes import cpu_seconds, kibibytes
from support.runs import BUILD, ROOT

WORKLOADS = [str(BUILD / "gpu/workloads")]
PRESSURE = [str(BUILD / "gpu/pressure")]
BUFFERS = [str(BUILD / "gpu/buffers")]
TRAINING = [sys.executable, str(ROOT / "scripts/workloads/training.py")]
KERNELS = ["grid", "dense", "float", "sines", "string", "sparse"]
FIRST_FLOODS = [f"{name}-first{end}" for name in FLOODS for end in ("", "-logged")]
DENSE_LINES = 4096 * 256
GRAPH_NODES = 50_000
STARTS_PER_REPEAT = 6
PROCESSES_PER_REPEAT = 2
T = TypeVar("T")

# A row's workload in pressure.cu, and its size.
PRESSURES = {
    "threads-8": ("threads", 8),
    "threads-64": ("threads", 64),
    "hol": ("hol", 500),
    "setparams": ("setparams", 10_000),
    "strs": ("strs", 60_000),
}

Sample = tuple[str, str, float]  # A row's key, a side and a value.


class Plan(NamedTuple):
    keys: list[str]  # The rows that are wanted of one group.
    tools: dict[str, Path]  # Each side but stock.
    repeats: int


def in_turn(sides: dict[str, T], turn: int) -> list[tuple[str, T]]:
    """A B, B A, or A B C, C A B, B C A: no side gains by its place or by following itself."""
    order = deque(sorted(sides.items()))
    order.rotate(turn)
    return list(order)


def alternating(sides: dict[str, T], rounds: int) -> Iterator[tuple[str, T]]:
    for turn in range(rounds):
        yield from in_turn(sides, turn)


def run_until_logged(each: Worker, name: str) -> tuple[Timing, float]:
    """Also gives the seconds until all is echoed and, under cuscribe, in the log."""
    if not each.logs.exists():
        timing = each.run(name)
        return timing, timing.end - timing.start
    growth = Growth(each.log())
    with polling(growth.look, 0.0005):
        timing = each.run(name)
        growth.wait_for_calm(0.3)  # Longer than the recorder keeps any line back.
    return timing, max(timing.end, growth.latest) - timing.start


def measure_kernels(plan: Plan) -> Iterator[Sample]:
    names = [name for name in KERNELS if {name, f"{name}-logged"} & set(plan.keys)]
    with side_by_side(plan.tools, WORKLOADS, "line") as sides:
        for name in names:
            for side, each in alternating(sides, plan.repeats):
                timing, logged = run_until_logged(each, name)
                yield name, side, timing.measured
                yield f"{name}-logged", side, logged


def measure_first_floods(plan: Plan) -> Iterator[Sample]:
    """Each sample has fresh processes, which have printed one line and no more."""
    for name in dict.fromkeys(key.split("-")[0] for key in plan.keys):
        for turn in range(plan.repeats):
            with side_by_side(plan.tools, WORKLOADS, "line") as sides:
                for side, each in in_turn(sides, turn):
                    timing, logged = run_until_logged(each, name)
                    yield f"{name}-first", side, timing.end - timing.start
                    yield f"{name}-first-logged", side, logged


def measure_launches(plan: Plan) -> Iterator[Sample]:
    # Two processes of one program can differ by a few per cent, so each repeat has new ones.
    for _ in range(plan.repeats):
        with side_by_side(plan.tools, WORKLOADS, "line") as sides:
            for name in plan.keys:
                for each in sides.values() if name != "line" else ():
                    each.pin(sorted(os.sched_getaffinity(0))[-1:])
                for side, each in alternating(sides, 18):
                    yield name, side, each.seconds_each(name, 400 if name == "line" else 5000)


def own_tool(plan: Plan) -> dict[str, Path]:
    """For flags that a baseline may not have."""
    return {CUSCRIBE: plan.tools[CUSCRIBE]}


def measure_blamed_launches(plan: Plan) -> Iterator[Sample]:
    for _ in range(plan.repeats):
        with side_by_side(own_tool(plan), WORKLOADS, "line", flags=["--blame"]) as sides:
            for side, each in alternating(sides, 16):
                yield "blame-launch", side, each.seconds_each("cannot-print", 5000)


def measure_watch(plan: Plan) -> Iterator[Sample]:
    flags = ["--watch=fill:0:u8[1048576]"]
    with side_by_side(own_tool(plan), BUFFERS, "fill", flags=flags) as sides:
        for _ in range(6 * plan.repeats):
            seconds = {side: each.seconds_each("idle", 5000) for side, each in sides.items()}
            yield "watch", CUSCRIBE, 1e6 * (seconds[CUSCRIBE] - seconds[STOCK])


def measure_print_arg(plan: Plan) -> Iterator[Sample]:
    """Both sides are cuscribe's, until echoed and logged. A buffer is printed twice a launch."""
    with worker(plan.tools[CUSCRIBE], BUFFERS, flags=["--print-arg=idle:0:f32[524288]"]) as ours:
        names = ("idle", "print-exact", "print-rounded")
        for name in ("fill", *names):
            ours.run(name)
        for _ in range(2 * plan.repeats):
            printed, exact, rounded = (run_until_logged(ours, name)[1] for name in names)
            yield "print-arg", CUSCRIBE, printed / exact
            yield "print-arg-rounded", CUSCRIBE, printed / rounded


def measure_pressure(plan: Plan) -> Iterator[Sample]:
    for key in plan.keys:
        with side_by_side(plan.tools, PRESSURE, "warm-up") as sides:
            for side, each in alternating(sides, plan.repeats):
                yield key, side, each.run(*PRESSURES[key]).measured


def wrong_tags(log: Log, launches: int) -> int:
    """Each node prints the number that its launch should have."""
    right = {line.text for line in log.lines if line.tag == f"node#{line.text} b(0,0,0) t(0,0,0)"}
    return max(launches, sum(line.kernel != "text" for line in log.lines)) - len(right)


def measure_big_graph(plan: Plan) -> Iterator[Sample]:
    with side_by_side(plan.tools, PRESSURE, "warm-up") as sides:
        for side, each in alternating(sides, plan.repeats):
            yield "biggraph", side, each.run("biggraph", GRAPH_NODES).measured
        for side in plan.tools:
            sides[side].finish()
            log = Log(sides[side].log())
            yield "biggraph-tags", side, wrong_tags(log, GRAPH_NODES * plan.repeats)


@contextmanager
def training_command(tools: dict[str, Path]) -> Iterator[list[str]]:
    """Compiling PyTorch's sources at each start would hide our share, so a first run caches their
    bytecode wherever it is installed. That run also fills the file cache and the driver's."""
    with tempfile.TemporaryDirectory(prefix="cuscribe-bench-") as cache:
        caching = ["env", "-u", "PYTHONDONTWRITEBYTECODE", f"PYTHONPYCACHEPREFIX={cache}"]
        command = [*caching, *TRAINING]
        for tool in tools.values():
            with worker(tool, command) as first:
                first.run("step")
        yield command


def measure_steps(command: Sequence[str], plan: Plan) -> Iterator[Sample]:
    """Two processes of one program differ by more than we add, so each side has several."""
    kinds: list[tuple[list[str], str, Path | None, list[str]]] = [
        (["step", "blame-step"], STOCK, None, []),
        *((["step"], side, tool, []) for side, tool in plan.tools.items()),
        (["blame-step"], CUSCRIBE, plan.tools[CUSCRIBE], ["--blame"]),
    ]
    with ExitStack() as stack:
        crowd = [
            (keys, side, stack.enter_context(worker(tool, command, flags=flags)))
            for keys, side, tool, flags in kinds * PROCESSES_PER_REPEAT * plan.repeats
        ]
        for *_, each in crowd:
            each.request("step")
        for *_, each in crowd:
            each.reply("step")
            each.pin(sorted(os.sched_getaffinity(0))[-2:])
        for keys, side, each in crowd * 10:
            each.run("step", 2)  # Takes the GPU and the caches back from the last process.
            seconds = each.seconds_each("step", 8)
            yield from ((key, side, seconds) for key in keys)
        for *_, each in crowd:
            each.close_input()


def measure_starts(command: Sequence[str], plan: Plan) -> Iterator[Sample]:
    """Each process is alone, as a context is made sooner beside another. Python's imports alone
    vary by more than we add, so this takes several starts for each repeat."""
    tools: dict[str, Path | None] = {STOCK: None, **plan.tools}
    for side, tool in alternating(tools, STARTS_PER_REPEAT * plan.repeats):
        with worker(tool, command) as each:
            yield "start-up", side, each.run("step").end - each.started


def seconds_to_launch(tool: Path | None) -> float:
    """Of a program that does nothing."""
    start = time.monotonic()
    with worker(tool, ["true"]):
        pass
    return time.monotonic() - start


def measure_added_start(command: Sequence[str], plan: Plan) -> Iterator[Sample]:
    """The launcher, and all from the imports to the end of the first step. The imports make no CUDA
    call, and are left out for their noise."""
    starts: dict[str, list[float]] = defaultdict(list)
    with side_by_side(plan.tools, command, "start", large_fifo=False) as sides:
        for side, each in alternating(sides, STARTS_PER_REPEAT * plan.repeats):
            time.sleep(0.3)  # Until the last fork's context is gone.
            starts[side].append(
                seconds_to_launch(plan.tools.get(side)) + each.seconds_each("start", 1)
            )
    for side in plan.tools:
        yield "start-up-added", side, 1000 * (median(starts[side]) - median(starts[STOCK]))


def measure_training(plan: Plan) -> Iterator[Sample]:
    """Stock keeps its default FIFO here: a large one would only slow its start."""
    if not importlib.util.find_spec("torch"):
        print("bench: skipped the PyTorch rows: torch is not installed", file=sys.stderr)
        return
    with training_command(plan.tools) as command:
        if {"step", "blame-step"} & set(plan.keys):
            yield from measure_steps(command, plan)
        if "start-up" in plan.keys:
            yield from measure_starts(command, plan)
        if "start-up-added" in plan.keys:
            yield from measure_added_start(command, plan)


def mebibytes(pids: Sequence[int]) -> float:
    """PSS, so that the ring counts once."""
    return sum(kibibytes(pid, "smaps_rollup", "Pss") for pid in pids) / 1024


def sustain(tool: Path) -> tuple[float, float]:
    """Millions of lines a second, and the most memory in use."""
    with worker(tool, WORKLOADS, flags=["--echo=off"]) as ours:
        ours.run("line")
        time.sleep(0.2)  # With no echo, nothing has waited for the recorder.
        launches = 100_000_000 // DENSE_LINES + 1
        pids, growth = ours.pids(), Growth(ours.log())
        memory = [mebibytes(pids)]
        with polling(growth.look, 0.002), polling(lambda: memory.append(mebibytes(pids)), 0.1):
            timing = ours.run("dense", launches)
            growth.wait_for_calm(0.4)
    seconds = max(timing.end, growth.latest) - timing.start
    return launches * DENSE_LINES / seconds / 1e6, max(memory)


def measure_sustained(plan: Plan) -> Iterator[Sample]:
    """Memory is against stock with its default FIFO."""
    with worker(None, WORKLOADS) as stock:
        stock.run("line")
        stock_memory = mebibytes(stock.pids())
    for side, tool in plan.tools.items():
        rate, memory = sustain(tool)
        yield "sustained", side, rate
        yield "memory", side, memory - stock_memory


def measure_idle(plan: Plan) -> Iterator[Sample]:
    seconds = 2
    with side_by_side(plan.tools, WORKLOADS, "line") as sides:
        pids = {side: each.pids() for side, each in sides.items()}

        def added(side: str) -> float:
            return sum(map(cpu_seconds, pids[side])) - sum(map(cpu_seconds, pids[STOCK]))

        time.sleep(0.3)
        before = {side: added(side) for side in plan.tools}
        time.sleep(seconds)
        for side in plan.tools:
            yield "idle", side, 100 * (added(side) - before[side]) / seconds


def measure_size(plan: Plan) -> Iterator[Sample]:
    for side, tool in plan.tools.items():
        with worker(tool, WORKLOADS) as ours:
            ours.run("grid")
            ours.finish()
            with gzip.open(ours.log()) as text:
                yield "size", side, len(text.read()) / ours.log().stat().st_size


class Group(NamedTuple):
    title: str
    keys: list[str]
    measure: Callable[[Plan], Iterator[Sample]]


GROUPS = [
    Group("kernels", [*KERNELS, *(f"{name}-logged" for name in KERNELS)], measure_kernels),
    Group("first", FIRST_FLOODS, measure_first_floods),
    Group("launches", ["line", "cannot-print", "could-print"], measure_launches),
    Group("pressure", ["threads-8", "threads-64"], measure_pressure),
    Group("pressure", ["hol"], measure_pressure),
    Group("pressure", ["biggraph", "biggraph-tags"], measure_big_graph),
    Group("pressure", ["setparams"], measure_pressure),
    Group("pressure", ["strs"], measure_pressure),
    Group("pytorch", ["step", "start-up", "start-up-added", "blame-step"], measure_training),
    Group("launches", ["blame-launch"], measure_blamed_launches),
    Group("buffers", ["watch"], measure_watch),
    Group("buffers", ["print-arg", "print-arg-rounded"], measure_print_arg),
    Group("sustained", ["sustained", "memory"], measure_sustained),
    Group("idle", ["idle"], measure_idle),
    Group("size", ["size"], measure_size),
]
