"""`tile` and `diff --elements`, on lines written as the frameworks' sources format them."""

import math
import random
from itertools import product

import pytest

from cli.writer import objects, out, run
from support import npy

NAN, INF = math.nan, math.inf


def triton_text(block, index, label, value):
    return f"pid ({block}, 0, 0) idx ({', '.join(f'{i:2}' for i in index)}) {label}: {value}"


def attention(writer, threads=8, changes=None, **head):
    """In two launches, 3 blocks loop twice over a 4 x 4 `s` and a `row` of 4 that threads share."""
    log = writer(**head)
    for launch in (1, 2):
        queues = {place: [] for place in product(range(3), range(threads))}
        for (block, thread), step in product(queues, (1, 2)):
            own = [("s", divmod(i, 4)) for i in range(thread, 16, threads)]
            for label, index in [*own, ("row", (thread % 4,))]:
                value = launch * 1000 + block * 100 + step * 20 + index[0] * 4 + index[-1] + 0.5
                place = (launch, label, block, step, index)
                value = (changes or {}).get(place, (changes or {}).get((*place, thread), value))
                queues[block, thread].append(triton_text(block, index, label, f"{value:f}"))
        turns = [place for place, queue in queues.items() for _ in queue]
        random.Random(threads).shuffle(turns)
        for place in turns:
            log.line(queues[place].pop(0), f"attn#{launch}", *place, site="attn.py:9")
    return log.close()


def plain(writer, *texts):
    log = writer()
    for thread, text in enumerate(texts):
        log.line(text, thread=thread)
    return log.close()


def test_list_counts_copies_once(writer):
    path = attention(writer, changes={(2, "row", 1, 2, (3,)): NAN, (1, "s", 0, 1, (0, 0)): -INF})
    rows = {row["label"]: row for row in objects("tile", path)[0]["arrays"]}
    facts = "shape", "launches", "prints", "min", "max", "nan", "inf"
    assert [rows["s"][key] for key in facts] == [[4, 4], 2, 12, 1021.5, 2255.5, 0, 1]
    assert [rows["row"][key] for key in facts] == [[4], 2, 12, 1020.5, 2255.5, 1, 0]
    table = [row.split() for row in out("tile", path).splitlines()]
    assert ["4x4", "12", "1021.5", "2255.5", "0", "1", "attn:", "s", "attn.py:9"] in table


def test_launch_block_and_step_pick_one_print(writer):
    path = attention(writer)
    (tile,) = objects("tile", "s", path, "-l", 2, "-b", 1, "--step", 2)
    assert (tile["label"], tile["shape"], tile["steps"]) == ("s", [4, 4], 2)
    assert tile["values"] == [[2140.5 + 4 * y + x for x in range(4)] for y in range(4)]
    text = out("tile", "s", path)
    assert text.startswith("s in attn#1 b(0,0,0) step 1 of 2: 4x4, 1020.5 to 1035.5\n")
    assert "\n3  1032.5 1033.5 1034.5 1035.5\n" in text
    assert "other blocks" in text
    assert "other launches" in text
    assert "its last is 2" in run("tile", "s", path, "--step", 3, status=1).stderr


def test_a_pattern_does_not_shift_the_steps(writer):
    path = attention(writer, changes={(1, "s", 0, 2, (2, 1)): NAN})
    (tile,) = objects("tile", "s", path, "--step", 2, "-g", "nan")
    assert (tile["values"][2], tile["missing"]) == ([None, "nan", None, None], 15)


def test_copies_merge_or_are_reported(writer):
    path = attention(writer, changes={(1, "row", 1, 1, (2,), 6): 7})
    assert "merged from 8 lines, whose copies agree" in out("tile", "row", path)
    assert "disagree in 1 element: 2 is 1130.5 and 7.0" in out("tile", "row", path, "-b", 1)
    assert objects("tile", "row", path, "-b", 1)[0]["disagreeing"] == 1


def test_first_nan(writer):
    born = [(2, 1, (3, 0)), (1, 1, (3, 2)), (1, 1, (2, 3)), (0, 2, (0, 0))]
    changes = {(1, "s", *place): NAN for place in born} | {(2, "row", 0, 1, (0,)): NAN}
    path = attention(writer, changes=changes)
    (found,) = objects("tile", "--first-nan", path)
    place = [found[key] for key in ("launch", "label", "block", "step", "index")]
    assert place == [1, "s", [1, 0, 0], 1, [2, 3]]
    assert found["values"][3][2] == "nan"
    text = out("tile", "--first-nan", path)
    assert text.startswith("first NaN: s in attn#1 b(1,0,0) step 1 idx(2,3)\n")
    assert objects("tile", "--first-nan", "row", path)[0]["launch"] == 2
    assert "no NaN" in run("tile", "--first-nan", attention(writer), status=1).stderr


def test_first_nan_in_any_field_of_a_plain_line(writer):
    path = plain(writer, "nano=1 u=2 v=3", "nano=1 u=-nan v=3")
    (found,) = objects("tile", "--first-nan", path)
    assert (found["thread"], found["values"]) == ([1, 0, 0], [2, "nan"])


def test_npy(writer, tmp_path):
    file = tmp_path / "a.npy"
    run("tile", "row", attention(writer), "--all-blocks", "-o", file)
    values = [1020.5 + 100 * block + 5 * i for block in range(3) for i in range(4)]
    assert npy.load(file) == ("<f8", (3, 4), values)
    for kind, values in [("<i8", [-(2**63), 2**53 + 1]), ("<u8", [2**64 - 1, 0])]:
        path = plain(writer, *(f"v={value}" for value in values))
        run("tile", "v", path, "-o", file)
        assert npy.load(file) == (kind, (2,), values)
        assert objects("tile", "v", path)[0]["values"] == values


def test_every_double_survives(writer):
    chance = random.Random(1)
    values = [chance.uniform(-1, 1) * 10 ** chance.randint(-30, 30) for _ in range(300)]
    values += [round(chance.uniform(-999, 999), 6) for _ in range(300)] + [5e-324, 1.7e308]
    path = plain(writer, *(f"x {value!r}" for value in values))
    assert objects("tile", "x", path)[0]["values"] == values


def test_plain_lines_lie_over_blocks_and_threads(writer):
    log = writer()
    for step, block, thread in product((1, 2), (2, 3), range(3)):
        log.line(f"x1 w={step * 9:3} sum={block}.{thread} n=7", block=block, thread=thread)
    path = log.close()
    (tile,) = objects("tile", "sum", path)
    assert (tile["label"], tile["axes"]) == ("x1 w={} sum={} n={}", ["block.x", "thread.x"])
    assert (tile["origin"], tile["values"]) == ([2, 0], [[2.0, 2.1, 2.2], [3.0, 3.1, 3.2]])
    assert objects("tile", tile["label"], path, "-b", 3)[0]["values"] == [7] * 3
    assert objects("tile", "sum", path, "--field", 1, "--step", 2, "-t", 0)[0]["values"] == [18] * 2


TILELANG = "msg='{}' BlockIdx=(0, 0, 0), ThreadIdx=({}, 0, 0): {}dtype={} value={}"


@pytest.mark.parametrize(
    ("line", "label", "values"),
    [
        ("pid (0, 0, 0) idx ({0}) half: {0}.500000", "half", [0.5, 1.5]),
        ("pid (0, 0, 0) idx ({0}) pair (operand 1) -{0}", "pair.1", [0, -1]),
        ("pid (0, 0, 0) idx ({0}) a b: (operand 0) 0x0000001{0}", "a b.0", [16, 17]),
        ("pid (0, 0, 0) idx () n0: 32", "n0", 32),
        ("half: [0, {0}]: {0}.500000", "half", [[0.5, 1.5]]),
        (
            TILELANG.format("buffer<A, f>", 0, "buffer=A, index={0}, ", "float", "inf"),
            "A",
            ["inf"] * 2,
        ),
        (TILELANG.format("mine", 0, "buffer=A, index={0}, ", "bool", "true"), "mine", [1, 1]),
        (TILELANG.format("tid", "{0}", "", "long long", "{0}"), "tid", [0, 1]),
        ("\33[1;32mv\33[0m 0-{0}", "v {}-{}", [0, 1]),
    ],
)
def test_line_formats(writer, line, label, values):
    path = plain(writer, line.format(0), line.format(1))
    assert [row["label"] for row in objects("tile", path)[0]["arrays"]] == [label]
    assert objects("tile", label, path)[0]["values"] == values


def test_lines_from_the_fifo(writer):
    log = writer()
    for step, index in product((1, 2), (1, 0)):
        log.line(triton_text(5, (index,), "x", 10 * step + index), "k#?", None, None)
    (tile,) = objects("tile", "x", log.close(), "--step", 2)
    assert (tile["block"], tile["values"]) == ([5, 0, 0], [20, 21])


def test_heat_map_keeps_a_single_nan(writer):
    log = writer()
    special = {(70, 199): "nan", (0, 0): "-inf", (127, 2): "inf"}
    for index in product(range(128), range(200)):
        log.line(triton_text(0, index, "m", special.get(index, f"{index[0]}.0")))
    rows = out("tile", "m", log.close()).splitlines()[2:66]
    assert rows[0] == "  0 -" + "." * 99
    assert rows[35] == " 70 " + "o" * 99 + "N"
    assert rows[63] == "126 #+" + "#" * 98


def test_label_or_input(writer, tmp_path):
    (tmp_path / "out").mkdir()
    writer(folder="cuscribe-logs").line("out \33 1").close()
    assert objects("tile", "out", cwd=tmp_path)[0]["label"] == "out \33 {}"
    assert "out \\x1b {}" in out("tile", "cuscribe-logs", cwd=tmp_path)


@pytest.mark.parametrize(
    ("arguments", "status", "message"),
    [
        ("big", 2, "past the limit of 16,777,216 elements"),
        ("nothing", 1, "no array 'nothing'"),
        ("a", 2, "several labels"),
        ("--field 9", 1, "that field"),
        ("--step 2", 2, "need a LABEL"),
        ("b --indices 2 --field 2", 2, "more than --indices"),
        ("b --step 0", 2, "bad --step"),
        ("b -o app.log.gz", 2, "ends in .npy"),
        ("b -o no/such.npy", 2, "cannot write"),
    ],
)
def test_refusals(writer, tmp_path, arguments, status, message):
    corners = (triton_text(0, [index] * 4, "big", 1) for index in (0, 2**31 - 1))
    path = plain(writer, *corners, "a b=1", "a c=1")
    assert message in run("tile", *arguments.split(), path, status=status, cwd=tmp_path).stderr


def test_elements_compare_across_layouts(writer):
    few, many = attention(writer, 4), attention(writer, 16)
    run("diff", few, many, status=1)
    assert "no difference in 240 elements of 4 arrays" in out("diff", "--elements", few, many)
    changes = {
        (1, "s", 2, 2, (0, 1)): 9,
        (1, "s", 1, 2, (3, 1)): 1153.75,
        (2, "s", 0, 1, (0, 0)): 9,
    }
    changed = attention(writer, 16, changes)
    text = out("diff", "--elements", few, changed, status=1)
    assert "s in attn#1 b(1,0,0) step 2 idx(3,1)\n- 1153.500000\n+ 1153.750000\n" in text
    (report,) = objects("diff", "--elements", "--atol", 0.5, few, changed, status=1)
    assert (report["differing_elements"], report["first"]["block"]) == (2, [2, 0, 0])


def test_one_bad_copy_or_a_missing_element_is_a_difference(writer):
    good, bad = attention(writer), attention(writer, changes={(1, "row", 1, 1, (2,), 6): 7})
    for paths, side in [((good, bad), "b"), ((bad, good), "a")]:
        assert objects("diff", "--elements", *paths, status=1)[0]["first"][side] == "7.000000"
    short, long = plain(writer, "v 1"), plain(writer, "v 1", "v 2", "words")
    (report,) = objects("diff", "--elements", short, long, status=1)
    assert (report["first"]["a"], report["first"]["b"], report["other_lines"]) == (None, "v 2", 1)


def test_copies_that_disagree_are_compared_as_a_set(writer):
    def copies(*values):
        return plain(writer, *(triton_text(0, [0], "x", value) for value in values))

    path = copies(1.0, 2.0)
    assert "no difference" in out("diff", "--elements", path, path)
    assert "no difference" in out("diff", "--elements", path, copies(2.0, 2.0, 1.0))
    assert "no difference" in out("diff", "--elements", "--atol", 0.2, path, copies(2.1, 0.9))
    assert "- 2.0\n+ 3.0\n" in out("diff", "--elements", path, copies(1.0, 3.0), status=1)
    assert "- 1.0\n+ 2.0\n" in out("diff", "--elements", path, copies(2.0), status=1)


def test_stats_tell_prints_on_one_line_apart(writer):
    sites = objects("stats", attention(writer))[0]["sites"]
    assert [(row["site"], row["label"], row["lines"]) for row in sites] == [
        ("attn.py:9", "s", 192),
        ("attn.py:9", "row", 96),
    ]
