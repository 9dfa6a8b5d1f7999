"""Checks for programs that print through say.cuh, whose every line starts with its own tag."""

from itertools import product

from support.logs import assert_none, assert_same


def indexes(size):
    """Every "X,Y,Z" in a grid or block of N, or of (X, Y, Z)."""
    sizes = (size, 1, 1) if isinstance(size, int) else size
    return [f"{x},{y},{z}" for x, y, z in product(*map(range, sizes))]


def said(launch, grid=2, block=4, lines=1):
    """What one launch prints. Most of them have 2 blocks of 4 threads."""
    places = product(indexes(grid), indexes(block), range(lines))
    return [f"{launch} b({b}) t({t}) {index}" for b, t, index in places]


def said_by(counts, **shape):
    """What the launches print, given how many each kernel has."""
    ids = [f"{kernel}#{n + 1}" for kernel, count in counts.items() for n in range(count)]
    return [text for launch in ids for text in said(launch, **shape)]


def assert_tags(log):
    """Each line has the tag that it printed, and each thread's lines come once and in order."""
    wrong, disordered, newest = [], [], {}
    for line in log.lines:
        tag, _, index = line.text.rpartition(" ")
        if tag != line.tag or line.separator != "|":
            wrong.append(line)
            continue
        if int(index) <= newest.get(tag, -1):
            disordered.append(line)
        newest[tag] = int(index)
    assert_none(wrong, "lines with a wrong tag")
    assert_none(disordered, "lines repeated or out of their thread's order")


def assert_logged(log, expected):
    assert_same(log.texts, expected, "lines in the log")
    assert_tags(log)
    log.assert_complete()
    assert log.total("calls") == log.total("lines") == len(expected)


def assert_captured(run, expected):
    assert_logged(run.log, expected)
    assert_same(run.stdout.splitlines(), expected, "lines on stdout")


def tickets(log, kernel):
    """Launch id to ticket, for a kernel that prints a ticket in place of its launch number."""
    pairs, wrong = set(), []
    for line in (line for line in log.lines if line.text.startswith(f"{kernel}#")):
        ticket, _, place = line.text.partition("#")[2].partition(" ")
        pairs.add((line.id, int(ticket)))
        if line.kernel != kernel or place != f"b({line.block}) t({line.thread}) 0":
            wrong.append(line)
    assert_none(wrong, "lines with a wrong tag")
    count = len({ticket for _, ticket in pairs})
    ids = [f"{kernel}#{n + 1}" for n in range(count)]
    assert_same((launch for launch, _ in pairs), ids, "launches, with one ticket each")
    return dict(pairs)


def racing_tickets(log, kernel):
    """The tickets of launches from several threads. On a busy machine one thread can stall in its
    launch call until another overtakes it, and then a few numbers are rightly unknown."""
    pairs = {
        (line.id, line.text.split()[0]) for line in log.lines if line.text.startswith(f"{kernel}#")
    }
    if not any(launch.endswith("#?") for launch, _ in pairs):
        return set(tickets(log, kernel).values())
    numbered = [launch for launch, _ in pairs if launch != f"{kernel}#?"]
    assert len({ticket for _, ticket in pairs}) == len(pairs)
    assert len(set(numbered)) == len(numbered) >= 0.9 * len(pairs)
    assert set(numbered) <= {f"{kernel}#{n + 1}" for n in range(len(pairs))}
    return {int(ticket.partition("#")[2]) for _, ticket in pairs}
