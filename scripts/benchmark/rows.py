"""The rows with their targets, and how samples become a line of the table."""

from __future__ import annotations

from statistics import median
from typing import NamedTuple

# The sides. The baseline is a second build of cuscribe.
STOCK, CUSCRIBE, BASELINE = "stock", "cuscribe", "baseline"


class Row(NamedTuple):
    key: str
    title: str
    unit: str  # "faster" and "the cost" are ratios against stock.
    floor: float | None = None
    goal: float | None = None


FLOODS = {
    "grid": "grid",
    "dense": "dense",
    "float": "int with %f",
    "sines": "real floats",
    "sparse": "sparse",
}
ROWS = [
    Row("grid", "Kernel time: grid", "faster", 200, 500),
    Row("dense", "Kernel time: dense", "faster", 500, 1500),
    Row("float", "Kernel time: int with %f", "faster", 500, 1500),
    Row("sines", "Kernel time: real floats", "faster"),
    Row("string", "Kernel time: %s", "faster"),
    Row("sparse", "Kernel time: sparse", "faster", 50, 200),
    Row("grid-logged", "Until echoed and logged: grid", "faster", 10, 30),
    Row("dense-logged", "Until echoed and logged: dense", "faster", 10, 30),
    Row("float-logged", "Until echoed and logged: int with %f", "faster", 10, 30),
    Row("sines-logged", "Until echoed and logged: real floats", "faster", 10, 30),
    Row("string-logged", "Until echoed and logged: %s", "faster"),
    Row("sparse-logged", "Until echoed and logged: sparse", "faster", 10, 30),
    *(
        Row(f"{name}-first{end}", f"First flood, until {until}: {title}", "faster", 30, 60)
        for end, until in (("", "the sync returns"), ("-logged", "logged"))
        for name, title in FLOODS.items()
    ),
    Row("line", "One line, then a sync", "faster", 1, 2),
    Row("cannot-print", "Launch of a kernel that cannot print", "the cost", 1.10, 1.01),
    Row("could-print", "Launch of a kernel that could print and does not", "the cost", 1.5, 1.05),
    Row("threads-8", "Such launches from 8 threads", "the cost", 1.3, 1.05),
    Row("threads-64", "Such launches from 64 threads", "the cost", 1.3, 1.05),
    Row("hol", "Launch and sync beside a thread whose stream is full", "the cost", 1.3, 1.05),
    Row("biggraph", "Replay of a graph of 50,000 nodes that print", "the cost", 1.3, 1),
    Row("biggraph-tags", "Lines of that graph with a wrong tag, or missing", "lines", 0, 0),
    Row("setparams", "Update of each of a graph's 10,000 nodes", "the cost", 1.3, 1.05),
    Row("strs", "64 strings of 60,000 bytes in pinned memory", "the cost", 1.5, 1),
    Row("step", "PyTorch training step", "the cost", 1.02, 1.00),
    Row("start-up", "PyTorch start-up to the first step", "the cost", 1.05, 1.01),
    Row("start-up-added", "Time added to that start", "ms", 50, 20),
    Row("blame-launch", "With --blame: launch of a tiny kernel", "the cost"),
    Row("blame-step", "With --blame: PyTorch training step", "the cost", 1.06, 1.02),
    Row("watch", "Added to a launch by a watch of 1 MiB", "µs", 10, 5),
    Row("print-arg", "--print-arg, against printf of the same text", "times as long", 1, 0.5),
    Row("print-arg-rounded", "--print-arg, against printf with %f", "times as long"),
    Row("sustained", "Sustained over 100 million lines, echo off", "million lines/s", 50, 100),
    Row("memory", "Memory added at that rate", "MiB", 256, 160),
    Row("idle", "CPU added while nothing prints", "% of a core", 1, 0.1),
    Row("size", "Log of the grid workload, against its text", "times smaller", 6, 12),
]
MORE_IS_BETTER = {"faster", "million lines/s", "times smaller"}

# The floors and goals above are for 16 threads. A rank under Slurm or mpirun often gets two, and
# these replace them there.
TWO_CORE_TARGETS = {
    **{f"{name}-first{end}": (8, 15) for name in FLOODS for end in ("", "-logged")},
    "sparse-first-logged": (12, 15),
    "sustained": (6, 12),
}


def rows_for(cores: int) -> list[Row]:
    targets = TWO_CORE_TARGETS if cores <= 2 else {}
    return [
        Row(row.key, row.title, row.unit, *targets.get(row.key, (row.floor, row.goal)))
        for row in ROWS
    ]


def duration(seconds: float) -> str:
    return f"{seconds * 1e6:.4g} µs" if seconds < 1e-3 else f"{seconds * 1e3:,.2f} ms"


def verdict(row: Row, result: float) -> str:
    if row.floor is None or row.goal is None:
        return ""
    sign = 1 if row.unit in MORE_IS_BETTER else -1
    if sign * result >= sign * row.goal:
        return "goal met"
    return "floor met" if sign * result >= sign * row.floor else "MISSED"


def result_of(row: Row, samples: dict[str, list[float]], side: str) -> float:
    own = median(samples[side])
    if STOCK not in samples:
        return own
    stock = median(samples[STOCK])
    return stock / own if row.unit == "faster" else own / stock


def heading(has_baseline: bool) -> list[str]:
    comparison = ["Baseline", "Against it"] if has_baseline else []
    return ["Measure", "Stock", "cuscribe", "Result", *comparison, "Floor", "Goal", "Verdict"]


def change(row: Row, result: float, baseline: float) -> str:
    if result == baseline or baseline <= 0:
        return ""
    is_better = (result > baseline) == (row.unit in MORE_IS_BETTER)
    return f"{result / baseline - 1:+.1%}, {'better' if is_better else 'worse'}"


def cells(row: Row, samples: dict[str, list[float]]) -> list[str]:
    result = result_of(row, samples, CUSCRIBE)
    times, times_sign, comparison = ["", ""], "", []
    if STOCK in samples:
        times, times_sign = [duration(median(samples[side])) for side in (STOCK, CUSCRIBE)], "x"
    if BASELINE in samples:
        baseline = result_of(row, samples, BASELINE)
        comparison = [f"{baseline:,.4g}{times_sign}", change(row, result, baseline)]
    targets = ["" if target is None else f"{target:,g}" for target in (row.floor, row.goal)]
    figure = f"{result:,.4g}{times_sign} {row.unit}"
    return [row.title, *times, figure, *comparison, *targets, verdict(row, result)]
