"""Makes a script for interpreter.c from a seed, and knows what goes wrong in it.

No step before the culprit can fail. The culprit waits at a gate while the host queues more work,
and until the gate opens, the host waits for nothing.
"""

import os
import random
from collections import Counter

LEGACY, PER_THREAD = 0, 2
NON_BLOCKING, DISABLE_TIMING = 1, 2

# By symbol, the name under which launches are counted.
KERNELS = {
    "_Z6silentPK6orders": "silent",
    "_Z6talkerPK6orders": "talker",
    "_Z6reducePK6orders": "reduce",
    "_Z7softmaxPK6orders": "softmax",  # Its assert is in Row::reduce.
    "_Z4twinIiEvPK6orders": "twin",
    "_Z4twinIfEvPK6orders": "twin",
}
SYMBOLS = list(KERNELS)
ASSERTING = SYMBOLS[2:]
ACTIONS = ("nothing", "linger", "load", "store", "misalign", "trap", "assert", "hang")
MOVES = {"copy": ("copy", "unified"), "memset": ("memset", "memset32")}
INNOCENT_MOVES = (*MOVES["copy"], *MOVES["memset"], "upload", "download")

# Asserts and hangs are slow on a GPU, so only the first seeds have as many of them as of the rest.
FAULTS = {"load": 22, "store": 22, "misalign": 15, "trap": 15, "copy": 12, "memset": 12}
FAULTS |= {"assert": 1.5, "hang": 0.5}
EVEN_SEEDS = 40

WAITS = ("sync", "sync_stream", "sync_event", "query_stream", "query_event")
CALLS = (*WAITS, "malloc", "memset", "upload", "copy", "wait", "launch", "none")
ENDINGS = ("return", "exit", "abort", "_exit")
FEATURES = ("streams", "events", "moves", "mapped", "graphs", "dependent", "threads")


def chosen_seeds(usual_count):
    first = int(os.environ.get("PLANTED_FIRST", "0"))
    return range(first, first + int(os.environ.get("PLANTED_COUNT", usual_count)))


class Program:
    """`linger` is how many milliseconds it lives on after a fault that no call meets."""

    def __init__(self, seed, linger):
        self.seed = seed
        self.rng = rng = random.Random(seed)
        weighted = rng.choices(list(FAULTS), list(FAULTS.values()))[0]
        self.fault = list(FAULTS)[seed % len(FAULTS)] if seed < EVEN_SEEDS else weighted
        self.call = rng.choice(WAITS if self.fault == "hang" else CALLS)
        self.ending = rng.choice(ENDINGS)
        self.blame = rng.random() < 0.5
        choice = ("events", "moves", "threads") if rng.random() < 0.3 else FEATURES
        self.features = {feature for feature in choice if rng.random() < 0.65}

        self.lines = []
        self.launches = Counter()
        self.streams = []
        self.last_stream = PER_THREAD
        self.recorded = []
        self.graphs = []  # Of each, its kernels as (line, symbol).
        self.unsettled = set()  # Lines whose output may not have been flushed.
        self.is_planted = False

        self.culprit = None  # (kernel, launch), unless it is a copy or memset.
        self.symbol = None
        self.replayed = []  # All that the culprit's replay launches, if it is in a graph.

        self.begin()
        self.fill(rng.choice((0, 3, 10, 25)))
        stream = self.plant()
        self.fill(rng.choice((0, 0, 3, 12)))
        self.finish(stream, linger)

    @property
    def kind(self):
        return self.fault if self.fault in ("assert", "hang") else "fault"

    @property
    def status(self):
        if self.kind == "hang":
            return -9
        return -6 if self.ending == "abort" else 0 if self.call == "none" else 3

    @property
    def is_simple(self):
        """Whether --blame must be certain."""
        hard = self.features & {"streams", "mapped", "graphs", "dependent"}
        in_threads_own = "threads" in self.features and self.streams == [PER_THREAD]
        return self.kind != "hang" and self.culprit and not hard and not in_threads_own

    def __str__(self):
        who = "{}#{}".format(*self.culprit) if self.culprit else "a stream"
        where = " in a graph" if self.replayed else ""
        return f"seed {self.seed}: {self.fault} in {who}{where}, met by {self.call}, {self.ending}"

    @property
    def culprit_line(self):
        """The line of the script that launches or captures the culprit, if that is a kernel."""
        steps = enumerate(line.split() for line in self.lines)
        first_fault = ACTIONS.index("load")
        return next(n for n, step in steps if step[0] == "launch" and int(step[4]) >= first_fault)

    def add(self, *words):
        self.lines.append(" ".join(map(str, words)))

    def create_stream(self, flags=None):
        self.last_stream += 1
        self.add("create", self.last_stream, self.rng.randint(0, 1) if flags is None else flags)
        return self.last_stream

    def count(self, line, symbol):
        self.unsettled.add(line)
        self.launches[KERNELS[symbol]] += 1
        return KERNELS[symbol], self.launches[KERNELS[symbol]]

    def add_launch(self, stream, symbol=None, action=None, how="plain"):
        symbol = symbol or self.rng.choice(SYMBOLS)
        action = ACTIONS.index(action or self.rng.choice(("nothing", "nothing", "linger")))
        self.add("launch", stream, symbol, self.rng.choice((1, 4, 33)), action, how)
        return len(self.lines) - 1, symbol

    def launch(self, stream, symbol=None, action=None):
        others = ("dependent", "awaiting") if "dependent" in self.features else ()
        how = self.rng.choice(("plain", "plain", *others))
        return self.count(*self.add_launch(stream, symbol, action, how))

    def move(self, stream):
        memory = self.rng.choice(("plain", "lasting")) if "mapped" in self.features else "plain"
        self.add("move", stream, self.rng.choice(INNOCENT_MOVES), memory)

    def capture(self, culprit_action=None):
        """Returns the culprit's place among the graph's kernels."""
        stream = self.create_stream(NON_BLOCKING)
        size = self.rng.randint(1, 5)
        place = self.rng.randrange(size)
        self.add("capture", stream)
        kernels = []
        for node in range(size):
            if "moves" in self.features and self.rng.random() < 0.3:
                self.add("move", stream, self.rng.choice(("copy", "memset")), "plain")
            is_culprit = culprit_action and node == place
            kernels.append(
                self.add_launch(stream, *(self.symbol, culprit_action) * bool(is_culprit))
            )
        self.add("end_capture", stream, len(self.graphs))
        self.graphs.append(kernels)
        return place

    def replay(self, stream, graph):
        self.add("replay", stream, graph)
        return [self.count(*kernel) for kernel in self.graphs[graph]]

    def in_thread(self, steps):
        at = len(self.lines)
        self.add("thread")
        steps()
        self.lines[at] += f" {len(self.lines) - at - 1}"

    def sync(self):
        self.add("sync")
        self.unsettled.clear()

    def begin(self):
        """A kernel's first launch can wait for an idle GPU, so it comes before the culprit's."""
        for event in range(4):
            self.add("event", event, self.rng.choice((0, DISABLE_TIMING)))
        if "mapped" in self.features:
            self.add("map", "lasting")
        if self.fault in MOVES:
            self.add("map", "doomed")
        count = self.rng.randint(2, 5) if "streams" in self.features else 1
        for default in self.rng.sample((LEGACY, PER_THREAD, None, None, None), count):
            self.streams.append(self.create_stream() if default is None else default)
        for symbol in SYMBOLS:
            self.count(*self.add_launch(self.streams[0], symbol))
        if self.features & {"moves", "mapped"} or self.fault in MOVES:
            for how in INNOCENT_MOVES:
                self.add("move", self.streams[0], how, "plain")
        self.sync()

    def may_start_something(self):
        """The making of a stream or the end of a thread might wait for a hang to end."""
        return not (self.is_planted and self.fault == "hang")

    def burst(self, stream):
        for _ in range(self.rng.choice((1, 1, 1, 2, 3, 3, 8, 35 if len(self.lines) < 200 else 1))):
            self.launch(stream)

    def step(self, feature, stream):
        rng = self.rng
        if feature in ("moves", "mapped"):
            self.move(stream)
        elif feature == "events" and self.recorded and rng.random() < 0.6:
            self.add("wait", stream, rng.choice(self.recorded))
        elif feature == "events":
            self.recorded.append(rng.randint(1, 3))
            self.add("record", stream, self.recorded[-1])
        elif feature == "graphs" and not self.is_planted and rng.random() < 0.5:
            self.capture()
        elif feature == "graphs" and self.graphs:
            self.replay(stream, rng.randrange(len(self.graphs)))
        elif feature == "streams" and self.may_start_something():
            self.burst(stream)
            if stream > PER_THREAD:
                self.add("destroy", stream)
                self.streams[self.streams.index(stream)] = self.create_stream()
        elif feature == "threads" and self.may_start_something():
            for _ in range(rng.randint(1, 3)):
                self.in_thread(lambda: self.burst(rng.choice(self.streams)))
            self.add("join")
        elif feature == "sync" and not self.is_planted:
            self.sync() if rng.random() < 0.5 else self.add("sync_stream", stream)
        else:
            self.burst(stream)

    def fill(self, count):
        choices = [*sorted(self.features), "launch", "launch", "sync"]
        for _ in range(count):
            self.step(self.rng.choice(choices), self.rng.choice(self.streams))

    def queue_culprit(self, stream, place):
        if self.fault in MOVES:
            self.add("hold", stream)
            self.add("move", stream, self.rng.choice(MOVES[self.fault]), "doomed")
            self.add("unmap")
        elif place is None:
            self.culprit = self.launch(stream, self.symbol, self.fault)
        else:
            self.replayed = self.replay(stream, len(self.graphs) - 1)
            self.culprit = self.replayed[place]
            self.graphs.pop()

    def plant(self):
        """Returns the culprit's stream."""
        rng = self.rng
        stream = rng.choice(self.streams)
        place = None
        if self.fault not in MOVES:
            self.symbol = rng.choice(ASSERTING if self.fault == "assert" else SYMBOLS)
            if "graphs" in self.features and rng.random() < 0.4:
                place = self.capture(self.fault)
        if self.fault == "assert":  # The namesake of its function is in flight too.
            self.launch(stream, ASSERTING[ASSERTING.index(self.symbol) ^ 1])
        self.add("plant")
        self.is_planted = True
        if "threads" in self.features and self.may_start_something() and rng.random() < 0.4:
            self.in_thread(lambda: self.queue_culprit(stream, place))
            self.add("join")
        else:
            self.queue_culprit(stream, place)
        if rng.random() < 0.6:
            self.launch(stream)
        return stream

    def finish(self, stream, linger):
        if stream not in self.streams:
            stream = self.rng.choice((LEGACY, *self.streams))
        if self.call in ("sync_event", "query_event", "wait"):
            self.add("record", stream, 0)
        self.add("open")
        if self.call == "none":
            self.add("sleep", linger)
        else:
            self.add("meet", stream, self.call)
            self.unsettled.add(self.add_launch(stream, SYMBOLS[0], "nothing")[0])
        self.add("end", self.ending)
