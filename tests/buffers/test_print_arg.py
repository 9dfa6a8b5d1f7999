"""--print-arg. script.c has the steps, and tests/gpu/test_buffers.py runs these tests on a GPU."""

import json
import random

import pytest

from buffers.elements import TYPES, pack, read_back, rows, size_of, value_of
from support.runs import verb

A = "alloc a device 4096"
STATUS_FAULT = 3


def in_and_out(launch, before, after, label="arg1"):
    return [
        f"{launch} {label}.{when}[{index}] = {value}"
        for when, values in (("in", before), ("out", after))
        for index, value in enumerate(values)
    ]


def test_a_buffer_is_logged_around_each_matching_launch(script):
    steps = [A, "look a a 5 4", "poke a a+4 6 4", "look a a+4 7 4"]
    run = script(*steps, print_arg="lo*:1:i32[2]")
    assert rows(run) == in_and_out("look#1", [0, 0], [5, 0]) + in_and_out("look#2", [5, 6], [5, 7])
    assert {(x.block, x.thread, x.source) for x in run.log.lines} == {("?", "?", "print-arg:1")}
    assert run.stdout.splitlines() == run.log.texts
    assert "8 lines, none lost. Next" in run.stderr
    assert run.log.total("launches") == 3
    checked = verb("check", run.log_folder)
    assert (checked.returncode, "FIFO" in checked.stdout) == (0, False), checked.stdout


def test_a_kernels_own_lines_come_in_between(script):
    run = script(A, "talk a a 1 1", "talk a", print_arg="talk:1:u8[1]")
    first, second = in_and_out("talk#1", [0], [1]), in_and_out("talk#2", [1], [1])
    assert rows(run) == [first[0], "talk#1 talk", first[1], second[0], "talk#2 talk", second[1]]


@pytest.mark.parametrize("name", TYPES)
def test_every_value_reads_back_exactly(script, tmp_path, name):
    bits = 8 * size_of(name)
    generator = random.Random(name)
    edges = [0, 1, 2**bits - 1, 2 ** (bits - 1), 2 ** (bits - 1) - 1]
    tops = [top << bits - 8 for top in range(256)] + [0x7FF << max(bits - 12, 0) & 2**bits - 1]
    elements = edges + tops + [generator.getrandbits(bits) for _ in range(250)]
    (tmp_path / "data").write_bytes(pack(name, elements))
    spec = f"look:1:{name}[{len(elements)}]"
    run = script(A, f"load a {tmp_path / 'data'}", "look a", print_arg=spec)
    printed = [read_back(name, text.split(" = ")[1]) for text in run.log.texts]
    assert printed == [repr(value_of(name, each)) for each in elements] * 2


def test_tile_rebuilds_the_array(script):
    run = script(A, "look a a+376 1065353216 4", print_arg="look:1:i32[16, 8]")
    values = json.loads(verb("tile", "--json", "arg1.out", run.log_folder).stdout)["values"]
    assert values == [[1065353216 * ((y, x) == (11, 6)) for x in range(8)] for y in range(16)]


def test_tile_reads_as_many_dimensions_as_a_spec_can_have(script):
    run = script(A, "look a", print_arg="look:1:u8[2,2,2,2,2,2,3]")
    shape = json.loads(verb("tile", "--json", "arg1.in", run.log_folder).stdout)["shape"]
    assert shape == [2, 2, 2, 2, 2, 2, 3]


def test_a_large_buffer_passes_through_a_small_ring(script, tmp_path):
    (tmp_path / "data").write_bytes(pack("u32", range(3 * 7 * 11 * 101)))
    steps = ["alloc a device 100000", f"load a {tmp_path / 'data'}", "look a"]
    run = script(*steps, print_arg="look:1:u32[3,7,11,101]", ring_size="64K", echo="off")
    expected = [
        f"arg1.{when}[{i // 7777}][{i // 1111 % 7}][{i // 101 % 11}][{i % 101}] = {i}"
        for when in ("in", "out")
        for i in range(3 * 7777)
    ]
    assert sorted(run.log.texts) == sorted(expected)
    run.log.assert_complete()


def test_specs_repeat_and_reach_into_a_struct(script):
    specs = "packed:1+8:u8[1];look:1:u16[1]"
    run = script(A, "packed a a 9 1", "look a", print_arg=specs)
    assert rows(run) == in_and_out("packed#1", [0], [9], "arg1_8") + in_and_out("look#1", [9], [9])
    assert "9" in verb("tile", "arg1_8.out", run.log_folder).stdout


def test_the_filters_choose_among_its_lines(script):
    steps = [A, *(f"look a a {value} 1" for value in range(1, 6))]
    run = script(*steps, print_arg="look:1:u8[1]", launch="2-", stop_at="out.* = 3", thread="5")
    assert rows(run) == in_and_out("look#2", [1], [2]) + in_and_out("look#3", [2], [3])
    assert "6 calls filtered out" in run.stderr


@pytest.mark.parametrize("in_graph", [False, True])
def test_the_input_survives_a_fault_in_its_launch(script, in_graph):
    launches = ["poke a a 7 1", "look a a 0 fault"]
    steps = ["capture", *launches, "instantiate", "replay"] if in_graph else launches
    run = script(A, *steps, print_arg="look:1:u8[1]", status=STATUS_FAULT)
    # A GPU can start the next kernel before it reports a wild store.
    assert rows(run) in (in_and_out("look#1", [7], []), in_and_out("look#1", [7], [7]))
    assert "__cuscribe" not in run.log.text + run.stderr


@pytest.mark.parametrize("kind", ["device", "pool", "managed", "pinned"])
def test_a_length_beyond_the_allocation_is_cut(script, kind):
    run = script(f"alloc a {kind} 4096", "look a+4088", print_arg="look:1:i32[100]")
    cut = "is cut at the end of its allocation, after 2 of 100 elements"
    assert run.log.texts == [
        text
        for label in ("arg1.in", "arg1.out")
        for text in (f"{label} {cut}", f"{label}[0] = 0", f"{label}[1] = 0")
    ]


def test_a_buffer_can_span_mappings(script):
    edge = (2 << 20) - 4
    steps = ["alloc a mapped 0x400000", f"look a+{edge} a+{edge} 3 4 2", f"look a+{2 * edge + 4}"]
    texts = script(*steps, print_arg="look:1:i32[2]").log.texts
    assert texts[2:4] == ["arg1.out[0] = 3", "arg1.out[1] = 3"]
    assert texts[4] == "arg1.in is cut at the end of its allocation, after 1 of 2 elements"


@pytest.mark.parametrize(
    ("steps", "reason"),
    [
        (["look n"], "the pointer is null"),
        (["alloc h host 0", "look h"], "it is a host pointer, or points into no GPU allocation"),
        ([A, "free a", "look a"], "its memory was freed or closed"),
        (["alloc a pool 4096", "free_async a", "look a"], "its memory was freed or closed"),
        (["alloc a mapped 0x200000", "unmap a", "look a"], "its memory was freed or closed"),
        ([A, "look a+2"], "the pointer is misaligned for this type"),
    ],
)
@pytest.mark.parametrize(("option", "label"), [("print_arg", "arg1.in"), ("watch", "arg1")])
def test_a_bad_pointer_gives_a_line_and_no_fault(script, steps, reason, option, label):
    run = script(*steps, **{option: "look:1:f32[4]"})
    assert rows(run) == [f"look#1 {label} is not read, because {reason}"]


@pytest.mark.parametrize(("kind", "free"), [("pool", "free_async"), ("mapped", "unmap")])
def test_a_free_waits_for_our_kernels(script, kind, free):
    """The launch never touches `a`, so on stock the free need not wait for it."""
    steps = [f"alloc a {kind} 0x200000", "look a n 0 0 0 100", "stream 1", f"{free} a"]
    assert rows(script(*steps, print_arg="look:1:u8[1]")) == in_and_out("look#1", [0], [0])


def test_a_refused_launch_is_refused_as_on_stock(script):
    run = script(A, "refused look a", "look a", print_arg="look:1:u8[1]")
    assert rows(run)[1:] == in_and_out("look#2", [0], [0])
    assert rows(run)[0] in ("look#1 arg1.in[0] = 0", "?#? arg1.in[0] = 0")


def test_each_replay_prints_under_its_nodes_numbers(script):
    captured = ["capture", "look a a 1 1", "talk a", "look a+1 a+1 2 1", "instantiate"]
    run = script(A, *captured, "replay", "set a 9 2", "replay", print_arg="look:1:u8[1]")
    assert rows(run) == [
        *in_and_out("look#1", [0], [1]),
        "talk#1 talk",
        *in_and_out("look#2", [0], [2]),
        *in_and_out("look#3", [9], [1]),
        "talk#2 talk",
        *in_and_out("look#4", [9], [2]),
    ]
    assert run.log.total("launches") == 6
    assert "by hand" not in run.stderr


def test_a_graph_that_is_updated_by_a_new_capture_prints_the_new_buffer(script):
    steps = ["capture", "look a", "instantiate", "replay", "capture", "look a+1 a+1 4 1"]
    run = script(A, *steps, "recapture", "replay", print_arg="look:1:u8[1]")
    assert rows(run) == in_and_out("look#1", [0], [0]) + in_and_out("look#2", [0], [4])


def test_an_update_by_a_new_capture_works_with_a_null_pointer(script):
    steps = ["capture", "look n", "instantiate", "capture", "look a", "recapture", "replay"]
    assert rows(script(A, *steps, print_arg="look:1:u8[1]")) == in_and_out("look#1", [0], [0])


def test_the_newest_node_of_a_capture_stands_for_the_launch(script):
    steps = ["capture", "look a a 1 1", "newest", "instantiate", "update_newest look a a+1 2 1"]
    run = script(A, *steps, "replay", print_arg="look:1:u8[2]")
    assert rows(run) == in_and_out("look#1", [0, 0], [0, 2])


def test_the_newest_node_can_be_disabled(script):
    steps = ["capture", "look a a 1 1", "newest", "instantiate", "disable_newest", "replay"]
    assert rows(script(A, *steps, "look a", print_arg="look:1:u8[1]")) == in_and_out(
        "look#1", [0], [0]
    )


def test_a_list_of_nodes_has_none_of_ours(script):
    steps = ["capture", "look a", "set a 1 1", "look a", "instantiate", "count_nodes"]
    assert script(A, *steps, print_arg="look:1:u8[1]", watch="look:1:u8[1]").stdout == "3 nodes\n"


def test_no_query_of_a_graph_gives_a_node_of_ours(script):
    steps = ["capture", "look a", "set a 1 1", "newest", "look a", "instantiate", "shape"]
    shape = ["newest 1", "roots 0", "ahead 0", "behind 2", "from 0 1", "to 1 2"]
    assert script(A, *steps).stdout.splitlines() == shape
    assert (
        script(A, *steps, print_arg="look:1:u8[1]", watch="look:1:u8[1]").stdout.splitlines()
        == shape
    )


def test_a_capture_of_one_stream_gets_no_edge_of_ours(script):
    steps = ["capture", "look a", "poke a", "newest", "look a", "instantiate", "shape"]
    assert script(A, *steps, print_arg="look:1:u8[1]").stdout.splitlines()[-2:] == [
        "from 0 1",
        "to 1 2",
    ]


def test_a_destroyed_node_takes_our_nodes_along(script):
    steps = ["capture", "look a", "look a", "newest", "instantiate", "destroy_newest"]
    specs = {"print_arg": "look:1:u8[1]", "watch": "look:1:u8[1]"}
    run = script(A, *steps, "count_nodes", "replay", **specs)
    assert run.stdout.splitlines()[0] == "1 nodes"
    assert rows(run) == in_and_out("look#1", [0], [0])


def test_a_node_added_behind_a_launch_runs_after_its_buffer_is_printed(script):
    steps = ["capture", "look a a 1 1 1 20", "newest", "instantiate", "add_node poke a a 2 1"]
    run = script(A, *steps, "replay", print_arg="look:1:u8[1]")
    assert rows(run) == in_and_out("look#1", [0], [1])


def test_a_graph_reads_no_memory_that_was_freed_since(script):
    steps = ["capture", "look a", "instantiate", "replay", "free a", "replay"]
    assert rows(script(A, *steps, print_arg="look:1:u8[1]")) == [
        *in_and_out("look#1", [0], [0]),
        "look#2 arg1.in is not read, because its memory was freed or closed",
        "look#2 arg1.out is not read, because its memory was freed or closed",
    ]


def test_a_node_with_another_pointer_does_not_show_the_old_buffer(script):
    steps = ["capture", "look a", "instantiate", "update look a a 3 1", "replay"]
    run = script(A, *steps, "update look a+64", "replay", print_arg="look:1:u8[40]")
    stale = "is not read, because the graph's node was given another pointer after its capture"
    assert rows(run) == [
        *in_and_out("look#1", [0] * 40, [3] + [0] * 39),
        f"look#2 arg1.in {stale}",
        f"look#2 arg1.out {stale}",
    ]


@pytest.mark.parametrize(
    ("steps", "spec", "words"),
    [
        (["look a", "poke a"], "luok:1:u8[1]", "matched no kernel; there ran look, poke"),
        (
            ["look a"],
            "look:5:u8[1]",
            "names no pointer of look, which has 0 (8 bytes), 1 (8 bytes), 2 (4 bytes)",
        ),
        (["look a"], "look:2:u8[1]", "names no pointer of look"),
        (["look a"], "look:table:u8[1]", "names no pointer of look"),
        (["packed a"], "packed:1+9:u8[1]", "names no pointer of packed"),
        (
            ["by_hand look a", "replay"],
            "look:1:u8[1]",
            "does not cover look in a graph that was built by hand",
        ),
    ],
)
@pytest.mark.parametrize("option", ["print_arg", "watch"])
def test_the_closing_line_names_a_spec_that_was_of_no_use(script, steps, spec, words, option):
    run = script(A, *steps, **{option: spec})
    assert f". --{option.replace('_', '-')} '{spec}' {words}" in run.stderr
    assert run.log.texts == []
