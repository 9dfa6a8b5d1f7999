"""--watch. script.c has the steps, and tests/gpu/test_buffers.py runs these tests on a GPU."""

import math
import random
import re

import pytest

from buffers.elements import FLOATS, TYPES, pack, rows, size_of, value_of
from support.runs import verb

A = "alloc a device 4096"
NAN, INFINITY, ONE = 0x7FC00000, 0x7F800000, 0x3F800000


def change(launch, index, old, new, count="1 element"):
    return f"{launch} arg1 changed in {count}, first {index} from {old} to {new}"


def test_the_launch_that_tramples_a_buffer_is_named(script):
    steps = [A, "poke a a+512 1 8", "look a+512", "poke a a 7 8 64", "poke a a+504 7 8 4", "talk a"]
    run = script(*steps, "poke a a+512 7 8", watch="look:1:i64[8,8]")
    assert rows(run) == [change("poke#3", "[0][0]", 1, 7, "3 elements"), "talk#1 talk"]
    assert run.log.lines[0].source == "watch:1"
    assert verb("check", run.log_folder).returncode == 0


def test_the_first_matching_launch_can_be_the_writer(script):
    run = script(A, "look a a+3 9 1", "look a+2048 a+2048 1 1", watch="look:1:u8[5]")
    assert rows(run) == [change("look#1", "[3]", 0, 9)]


@pytest.mark.parametrize("offset", [0, 1, 7])
def test_a_neighbours_bytes_do_not_count(script, offset):
    start = 64 + offset
    around = [f"poke a a+{start - 1} 1 1", f"poke a a+{start + 13} 1 1"]
    run = script(A, f"look a+{start}", *around, f"poke a a+{start + 12} 2 1", watch="look:1:u8[13]")
    assert rows(run) == [change("poke#3", "[12]", 0, 2)]


def test_only_a_new_nan_is_called_one(script):
    writes = [(8, INFINITY), (12, ONE), (4, NAN), (4, NAN + 1), (4, ONE), (8, NAN)]
    steps = [f"poke a a+{at} {bits} 4" for at, bits in writes]
    assert rows(script(A, "look a", *steps, watch="look:1:f32[4]")) == [
        change("poke#1", "[2]", "0.0", "inf") + "; 1 new infinity, first [2]",
        change("poke#2", "[3]", "0.0", "1.0"),
        change("poke#3", "[1]", "0.0", "nan") + "; 1 new NaN, first [1] is nan",
        change("poke#4", "[1]", "0x7fc00000", "0x7fc00001"),
        change("poke#5", "[1]", "0x7fc00001", "1.0"),
        change("poke#6", "[2]", "0x7f800000", "nan") + "; 1 new NaN, first [2] is nan",
    ]
    for word in ("nan", "NaN"):
        run = script(A, "look a", *steps, watch="look:1:f32[4]", stop_at=word)
        assert run.log.lines[-1].id == run.log.note("stopped")["id"] == "poke#3"


@pytest.mark.parametrize("name", TYPES)
def test_the_counts_agree_with_a_model(script, tmp_path, name):
    generator, size = random.Random(name), size_of(name)
    count = 40000 // size + 3
    special = [2 ** (8 * size) - 1]
    if name in FLOATS:
        special.append((2 ** (8 * size - 1) - 1) >> FLOATS[name][1] << FLOATS[name][1])
    old = [generator.choice([*special, 0, 5]) for _ in range(count)]
    new = list(old)
    for at in generator.sample(range(777, count), 500):
        new[at] = generator.choice([*special, generator.getrandbits(8 * size)])
    (tmp_path / "old").write_bytes(pack(name, old))
    (tmp_path / "new").write_bytes(pack(name, new))
    steps = ["alloc a device 65536", f"load a {tmp_path / 'old'}", "look a"]
    (line,) = script(
        *steps, f"load a {tmp_path / 'new'}", watch=f"look:1:{name}[{count}]"
    ).log.lines

    changed = [at for at in range(count) if old[at] != new[at]]
    assert line.text.startswith(f"arg1 changed in {len(changed)} elements, first [{changed[0]}] ")
    for noun, test in (("NaN", math.isnan), ("infinit", math.isinf)):
        fresh = [x for x in changed if test(value_of(name, new[x])) > test(value_of(name, old[x]))]
        told = re.findall(rf"; (\d+) new {noun}\w*, first \[(\d+)\]", line.text)
        assert told == ([(str(len(fresh)), str(fresh[0]))] if fresh else [])


def test_a_copy_and_a_memset_are_named_as_such(script):
    steps = ["look a", "set a+1 5 1", "look a", "copy a+2 a+1 1", "look a", "set a+99 1 1"]
    assert [re.sub(r"#\d+", "", row) for row in rows(script(A, *steps, watch="look:1:u8[4]"))] == [
        change("cuMemset", "[1]", 0, 5),
        change("cuMemcpy", "[2]", 0, 5),
    ]


@pytest.mark.parametrize("kind", ["pinned", "managed"])
def test_a_write_by_the_host_is_pinned_on_no_launch(script, kind):
    steps = [f"alloc a {kind} 4096", "look a", "sync", "host_writes a 3", "look a"]
    assert rows(script(*steps, watch="look:1:u8[4]")) == [
        "?#? arg1 changed between launches in 1 element, first [0] from 0 to 3"
    ]


@pytest.mark.parametrize("writer", ["poke a a 1 1", "set a 1 1"])
def test_a_slow_launch_in_another_stream_is_innocent(script, writer):
    steps = [A, "look a n 0 0 0 200", "stream 1", writer, "stream 2", "look a n 0 0 0 50"]
    (row,) = rows(script(*steps, watch="look:1:u8[4]"))
    assert re.fullmatch(r"(poke|cuMemset)#\d+ arg1 changed in 1 element, .*", row)


def test_work_from_before_the_watch_is_not_pinned_on_a_launch(script):
    steps = [A, "poke a n 0 0 0 100", "poke a a 1 1", "stream 1", "look a n 0 0 0 200"]
    assert rows(script(*steps, watch="look:1:u8[4]")) == []


def test_many_threads_and_streams_get_a_line_for_each_launch(script):
    run = script(A, "look a", "crowd 16 20", watch="look:1:u32[16]")
    assert len({line.id for line in run.log.lines}) == 320
    assert sorted(run.log.texts) == sorted(
        change("", f"[{at}]", value, value + 1)[1:] for at in range(16) for value in range(20)
    )


@pytest.mark.parametrize(
    ("kind", "free"), [("device", "free"), ("pool", "free_async"), ("mapped", "unmap")]
)
def test_a_watch_ends_with_its_memory(script, kind, free):
    watched = [f"alloc a {kind} 0x200000", "look a", "capture", "poke n", "instantiate"]
    steps = [*watched, "poke a a 1 1 1 50", "poke n n 0 0 0 50", "sync", "poke n n 0 0 0 50"]
    after = ["stream 1", f"{free} a", "poke n", "replay", A, "look a a 2 1"]
    assert rows(script(*steps, *after, watch="look:1:u8[4]")) == [change("poke#1", "[0]", 0, 1)]


def test_a_watch_beyond_the_allocation_is_cut(script):
    assert rows(script(A, "look a+4094", "poke a a+4095 1 1", watch="look:1:u8[100]")) == [
        "look#1 arg1 is cut at the end of its allocation, after 2 of 100 elements",
        change("poke#1", "[1]", 0, 1),
    ]


def test_a_graphs_node_is_named_in_each_replay(script):
    captured = [
        "capture",
        "look a",
        "poke a a 1 1",
        "poke a a+99 1 1",
        "poke a a 2 1",
        "set a+1 7 1",
    ]
    run = script(A, *captured, "instantiate", "replay", "replay", watch="look:1:u8[4]")
    assert rows(run) == [
        change("poke#1", "[0]", 0, 1),
        change("poke#3", "[0]", 1, 2),
        "?#? arg1 changed in a graph, outside the launches that are covered, in 1 element, "
        "first [1] from 0 to 7",
        change("poke#4", "[0]", 2, 1),
        change("poke#6", "[0]", 1, 2),
    ]


@pytest.mark.parametrize(
    "graph", [["by_hand poke a a 1 1"], ["capture", "poke a a 1 1", "instantiate"]]
)
def test_a_graph_that_is_not_covered_is_checked_as_a_whole(script, graph):
    (row,) = rows(script(A, *graph, "look a", "replay", "look a", watch="look:1:u8[4]"))
    assert row.startswith("?#? arg1 changed in a graph, outside the launches that are covered, ")


def test_a_node_that_runs_beside_a_launch_is_not_taken_for_it(script):
    steps = [
        "capture",
        "poke a a+99 1 1 1 50",
        "instantiate",
        "add_node poke a a 2 1 1 5",
        "replay",
    ]
    (row,) = rows(script(A, "look a", *steps, watch="look:1:u8[4]"))
    assert row.startswith("?#? arg1 changed in a graph, outside the launches that are covered, ")


def test_a_node_added_behind_a_launch_leaves_that_launch_covered(script):
    steps = ["capture", "poke a a 1 1", "newest", "instantiate", "add_node poke a a 2 1", "replay"]
    first, second = rows(script(A, "look a", *steps, watch="look:1:u8[4]"))
    assert first == change("poke#1", "[0]", 0, 1)
    assert second.startswith("?#? ") and second.endswith(" from 1 to 2")


def test_a_batch_of_writes_is_named(script):
    run = script(A, "look a", "stream 1", "batch a+64 a+8 7", watch="look:1:u64[2]")
    assert rows(run) == [change("cuStreamMemOp#1", "[1]", 0, 7)]


def test_a_memset_through_a_second_mapping_is_not_laid_on_the_next_launch(script):
    steps = ["alloc a mapped 2097152", "alias b", "look a", "set b 7 1", "sync", "poke a a+99 1 1"]
    run = script(*steps, watch="look:1:u8[4]")
    assert rows(run) == ([change("cuMemset#2", "[0]", 0, 7)] if script.is_on_gpu else [])


def test_a_watch_ends_when_its_mapping_is_closed(script):
    steps = ["alloc a mapped 2097152", "look a a 1 1", "sync", "access a 0", "look x", "sync"]
    run = script(*steps, "access a 3", "poke a a 2 1", watch="look:1:u8[4]")
    assert rows(run) == [change("look#1", "[0]", 0, 1)]
    assert "ended when its buffer was freed or closed" in run.stderr


def test_a_watch_goes_on_when_its_mapping_is_closed_to_another_gpu(script):
    if script.is_on_gpu:
        pytest.skip("needs a second GPU")
    steps = ["alloc a mapped 2097152", "look a", "access a 0 1", "poke a a 9 1"]
    assert rows(script(*steps, watch="look:1:u8[4]")) == [change("poke#1", "[0]", 0, 9)]


@pytest.mark.parametrize("kind", ["pool", "mapped"])
def test_a_memset_of_ordinary_memory_is_not_put_in_line(script, kind):
    """One that is would take a number."""
    steps = ["alloc f device 64", f"alloc a {kind} 2097152", "look a", "set f 1 1"]
    run = script(*steps, "set a 7 1", watch="look:1:u8[4]")
    assert rows(run) == [change("cuMemset#2", "[0]", 0, 7)]  # The first cleared `a`.


def test_a_watch_that_begins_in_a_capture_lets_the_graph_be_updated(script):
    body = ["capture", "poke a a 1 1", "look a a 2 1", "set a+99 1 1"]
    steps = [*body, "instantiate", "replay", "replay", *body, "recapture", "replay"]
    run = script(A, *steps, watch="look:1:u8[4]")
    uncovered = "?#? arg1 changed in a graph, outside the launches that are covered, in 1 element, "
    assert rows(run) == [
        uncovered + "first [0] from 0 to 1",
        change("look#1", "[0]", 1, 2),
        uncovered + "first [0] from 2 to 1",
        change("look#2", "[0]", 1, 2),
        change("poke#3", "[0]", 2, 1),
        change("look#3", "[0]", 1, 2),
    ]


def test_a_streams_write_is_named_as_such(script):
    steps = [A, "look a n 0 0 0 100", "stream 1", "write a 5", "stream 2", "look a n 0 0 0 50"]
    (row,) = rows(script(*steps, watch="look:1:u8[4]"))
    assert re.fullmatch(change(r"cuStreamMemOp#\d+", r"\[0\]", 0, 5), row)


def test_a_watch_waits_for_a_launch_that_has_the_buffer(script):
    run = script(A, "look n", "look n", "look a a 1 1", watch="look:1:u8[4]")
    assert rows(run) == [
        "look#1 arg1 is not read, because the pointer is null",
        change("look#3", "[0]", 0, 1),
    ]


def test_a_last_write_by_the_host_is_found_at_the_free(script):
    steps = ["alloc a managed 4096", "look a", "sync", "host_writes a 3", "free a"]
    assert rows(script(*steps, watch="look:1:u8[4]")) == [
        "?#? arg1 changed between launches in 1 element, first [0] from 0 to 3"
    ]


@pytest.mark.parametrize(
    ("steps", "words"),
    [
        ([], "saw no change."),
        (["free a"], "saw no change until its buffer was freed or closed."),
        (["new_context"], "saw no change until its buffer was freed or closed."),
        (["poke a a 1 1", "free a"], "ended when its buffer was freed or closed."),
    ],
)
def test_the_closing_line_explains_a_silent_watch(script, steps, words):
    run = script(A, "look a", *steps, watch="look:1:u8[4]")
    assert f". --watch 'look:1:u8[4]' {words}" in run.stderr


def test_two_watches_beside_a_printed_argument(script):
    specs = {"watch": "look:1:u8[2];poke:1:u16[1]", "print_arg": "poke:1:u8[1]"}
    run = script(A, "look a", "poke a a 1 2", **specs)
    assert [(line.id, line.source) for line in run.log.lines] == [
        ("poke#1", source) for source in ("print-arg:1", "print-arg:1", "watch:1", "watch:2")
    ]


def test_blame_leads_to_the_hosts_line(script):
    steps = [A, "look a", f"poke a a {ONE} 4", f"poke a a+20 {NAN} 4"]
    run = script(*steps, watch="look:1:f32[2,4]", blame=True)
    shown = verb("show", "--blame", run.log_folder).stdout
    assert re.search(r"\npoke#1 was launched\n  from: +script.c:\d+ in launch ", shown)
    found = verb("tile", "--first-nan", run.log_folder).stdout
    assert re.match(r"first NaN: arg1 in poke#2 step 1 idx\(1,1\)\n  from: +script.c:", found)
    plain = verb("show", "--blame", script(*steps, watch="look:1:f32[2,4]").log_folder).stdout
    assert plain.endswith("poke#1 has no stack in the log; record with `run --blame`\n")
