"""Arrays as people print them: real logs, chosen lines, and random arrays in random layouts."""

import math
import os
import random
import subprocess
from itertools import product

import pytest

from cli.writer import objects, out, run
from support.runs import ROOT, TOOL

SAMPLES = ROOT / "tests/samples"
MATRIX = [["nan" if (r, c) == (2, 3) else 10 * r + c + 0.5 for c in range(6)] for r in range(4)]


def listed(*arguments):
    return objects("tile", *arguments)[0]["arrays"]


def tile(*arguments):
    return objects("tile", *arguments)[0]


def one_thread(writer, *texts):
    log = writer()
    for text in texts:
        log.line(text)
    return log.close()


@pytest.mark.parametrize(
    ("sample", "kernel", "label", "values"),
    [
        ("hand-layouts", "thread_each", "As", MATRIX),
        ("hand-layouts", "x_is_row", "Bs", MATRIX),
        ("hand-layouts", "flat_threads", "Cs", MATRIX),
        ("hand-layouts", "across_blocks", "row {} col {} sum {}", MATRIX),
        ("hand-layouts", "one_loops", "Ds", MATRIX),
        ("hand-layouts", "row_a_line", "rows of 6", MATRIX),
        ("hand-layouts", "strided", "out", [value for row in MATRIX for value in row]),
        ("hand-layouts", "bracket_first", "[{}, {}]: {} ->{}", MATRIX),
        ("hand-layouts", "two_values", "lane", [[20.5, value] for value in MATRIX[2]]),
        ("cute", "whole_tile", "sA", MATRIX),
        ("cute", "fragments", "tensor", MATRIX),
    ],
)
def test_real_output(sample, kernel, label, values):
    where = SAMPLES / f"{sample}.log.gz", "-k", kernel
    (row,) = listed(*where)
    assert not run("tile", "--first-nan", *where).stderr
    assert (row["label"], row["nan"], row["prints"]) == (label, 1, 1)
    for found in tile("--label", label, *where), tile("--first-nan", *where):
        assert (found["values"], found["shape"], found["steps"]) == (values, row["shape"], 1)


def test_real_warp_tiles():
    path = SAMPLES / "warp.log.gz"
    assert [row["shape"] for row in listed(path)] == [[4, 6], [5], [2, 3, 4]]
    found = tile("--first-nan", path)
    assert (found["values"], found["index"]) == (MATRIX, [2, 3])
    assert tile("rows of 5", path)["values"] == [0, 1, 2, 3, 4]
    assert tile("rows of 4", path)["values"][1][2] == [14.5, 15.5, 20.5, 21.5]


def test_real_prints_with_one_label_are_kept_apart():
    path = SAMPLES / "triton-two-prints.log.gz"
    assert [row["site"] for row in listed(path)] == ["two_prints.py:10", "two_prints.py:11"]
    assert tile("x", path)["values"] == [0, 1, 2, 3]
    assert "two_prints.py:11 has the same label; pick one with --site" in out("tile", "x", path)
    for flag in "--site=11", "--site=two_prints.py:11", "--nth=2":
        assert tile("x", flag, path)["values"] == list(range(100, 108))
    for flag in "--site=1", "--nth=3":
        run("tile", "x", flag, path, status=1)


@pytest.mark.parametrize(
    ("lines", "arguments", "values"),
    [
        (["A:", "1 2", "3 4", "B:", "5 6"], "B", [5, 6]),
        (["A (2x2) at step 1:", "", "1, 2,", "3, 4,"], "A", [[1, 2], [3, 4]]),
        (["tile 0", "1 2", "3 4", "tile 1", "5 6", "7 8"], "tile --step 2", [[5, 6], [7, 8]]),
        (["1 2", "3 4", "", "5 6", "7 8", "9 0"], "rows --step 2", [[5, 6], [7, 8], [9, 0]]),
        (["1 2", "3 4", "5 6 7"], "3", [5, 6, 7]),
        (["L:", "1", "2 3"], "L", [[1, None], [2, 3]]),
        (["v =", "1", "2"], "v", [1, 2]),
        (["S:", "  1.000  2.000", "  4.000-50.500"], "S", [[1, 2], [4, -50.5]]),
        (["x: 1.0-12.0-inf-1e+02-nan-3.0"], "x", [1, -12, "-inf", -100, "nan", -3]),
        (["S:", "   1   2", "  12-100"], "S", [[1, 2], [12, -100]]),
        (["lanes: 32-63"], "lanes --field 2", 63),
        (["2026-12-30"], "{}-{}-{}", 30),
        (["z[0] = 1.0-2.0i"], "z --field 3", -2),
        (["t[0] = 10ms", "t[1] = 1.5ms"], "t", [10, 1.5]),
        (["a[0] = -1.#INF00", "a[1] = 1.#QNAN0", "a[2] = 007"], "a", ["-inf", "nan", 7]),
        (["tensor([[1., 2.],", "  [nan, 4.]], device='cuda:0')"], "tensor", [[1, 2], ["nan", 4]]),
        (["tensor([1., 2.], device='cuda:0', grad_fn=<MmBackward0>)"], "tensor", [1, 2]),
        (["C[1] = A[1] * B[0] = 6", "C[0] = A[0] * B[0] = 5"], "C", [5, 6]),
        (["C[0][1] += A[0][2] * B[2][0] = 5"], "C", [[None, 5]]),
        (["[1, 2]", "[3, 4]"], "rows", [[1, 2], [3, 4]]),
        (["| 1. | 2. |", "| .5 | -.5 |"], "rows", [[1, 2], [0.5, -0.5]]),
        (["m = [[1, 2],", " [3, 4]]", "5 6"], "m", [[1, 2], [3, 4]]),
        (["[[1]", " [2]] = tile(shape=(2,1), storage=shared)"], "rows", [[1], [2]]),
        (["row 1: 3 4", "row 0: 1 2"], "row", [[1, 2], [3, 4]]),
        (["a[1] = [3, 4]", "a[0] = [1, 2]"], "a", [[1, 2], [3, 4]]),
        (["x: 1 2", "x: 3 4"], "x --step 2", [3, 4]),
        (["x: 1 2", "x: 3 4"], "x --field 1", 1),
        (["col=1 row=0 v=2", "col=0 row=0 v=1"], "v", [[1, 2]]),
        (["a[1] = 2 b[0] = 3", "a[0] = 1 b[1] = 4"], "b", [3, 4]),
        (["i=0 j=1 v=2", "i=0 j=0 v=1"], "v --indices 2", [[1, 2]]),
        (["a[1] = 2", "a[0] = 1"], "a --indices 0 --field 2 --step 2", 1),
        (["a[0] = 1", "a[1] = 2", "a[1] = 4", "a[0] = 3"], "a --step 2", [3, 4]),
        (["\33[31mA\33[0m:\r", "1\t2\r", "3\t4\r"], "A", [[1, 2], [3, 4]]),
        (
            ["ptr[8b](0x10) o Sw<3,3,3> o ((_1,_1),2,2):(_1,_1,_2):", "1 2", "-----", "3 4", "5 6"],
            "tensor",
            [[[1, 3], [2, 4]]],
        ),
    ],
)
def test_layouts(writer, lines, arguments, values):
    assert tile(*arguments.split(), one_thread(writer, *lines))["values"] == values


def test_one_thread_heads_the_rows_of_all(writer):
    log = writer()
    for heading, base in ("A:", 0), ("B:", 10):
        log.line(heading)
        for thread in 2, 0, 1:
            log.line(f"{base + thread} 7", thread=thread)
    assert tile("B", log.close())["values"] == [[10, 7], [11, 7], [12, 7]]


def test_a_row_that_was_logged_in_pieces(writer):
    log = writer().line("A:").line("1 2 ", newline=False).line("3").line("4 5 6")
    assert tile("A", log.close())["values"] == [[1, 2, 3], [4, 5, 6]]


@pytest.mark.parametrize(
    "line",
    [
        "v=NaN",
        "u=-nan v=3",
        "u=(nan,1) v=(2,3)",
        "x [3]: nan ",
        "lane [3]: 20.5 nan",
        "s=nan out[1] = 2",
        "1.0nan",
        "z[0] = 1.000000+nani",
        "A[1] = nanf,",
        "t=nanms",
        "time nans",
        "sum is nan",
        "sum is nan at step 3",
        "nan at 3",
        "mean nan count 5",
        "x=NaN count=5",
        "2*nan=0",
        "min/avg/max 1.0/nan/2.0",
        "tensor([1.], device='cuda:0') loss (nan)",
        "-nan(ind) 1",
        "pid (0, 0, 0) idx (1) x: NAN ",
        "pid (0, 0, 0) got nan for 3",
        "loss nan: ptr[32b](0x10) o _1:_1:",
    ],
)
@pytest.mark.parametrize("place", [(0, 0), (None, None)])
def test_any_nan_is_listed_and_found(writer, line, place):
    path = writer().line("nano=1 banana 2", "k#1", *place).line(line, "k#1", *place).close()
    assert sum(row["nan"] for row in listed(path)) == 1
    found = tile("--first-nan", path)
    assert found["nan"] == 1
    assert "nan" in str(found["values"])


@pytest.mark.parametrize(
    "line",
    [
        "nan check enabled",
        "no NaN found in 4 rows",
        "checking for NaN in 4 rows",
        "nan=0 inf=0",
        "NaN count: 0",
        "found 0 nans",
        "/home/nan/x.py:3 ok",
        "in /home/nan",
    ],
)
def test_the_word_nan_is_no_value(writer, line):
    path = one_thread(writer, line, "x[1] = nan")
    assert sum(row["nan"] + row["inf"] for row in listed(path)) == 1
    assert tile("--first-nan", path)["label"] == "x"


@pytest.mark.parametrize(
    "token", ["0000001e", "00001e10", "00000010", "7fc00000", f"{1000:x}", "1.0002.000"]
)
def test_an_unsure_token_gives_no_number(writer, token):
    path = one_thread(writer, f"A[3] = {token}", f"A(4): {token}", token, "b[0] = 1")
    assert [row["label"] for row in listed(path)] == ["b"]


def test_skipped_lines_may_hold_a_nan(tmp_path):
    path = tmp_path / "job.out"
    path.write_text("0.000001 k#1 b(0,0,0) t(0,0,0) | A[0] = 1.0\npid (0, 0, 0) idx (0) x: nan\n")
    said = run("tile", "--first-nan", path, status=1).stderr
    assert "skipped 1 untagged line, where a NaN may be" in said
    assert "no NaN" not in said


@pytest.mark.parametrize(
    ("lines", "arrays"),
    [
        (["A:", "[[1 2 ... 3]", " ...", " [4 5 ... 6]]"], {"A (abridged)": [1, 2, 3, 4, 5, 6]}),
        (["A([[1, 2],", " ...,", " [3, 4]])"], {"A": [[1, 2]], "A (abridged)": [3, 4]}),
        (["A([1, 2, ...,", " 3, 4], dtype=int8)"], {"A (abridged)": [1, 2, 3, 4]}),
        (["A:", "1 2", "...", "3 4", "5 6"], {"A": [1, 2], "A (abridged)": [3, 4, 5, 6]}),
    ],
)
def test_values_after_an_ellipsis_get_no_place(writer, lines, arrays):
    path = one_thread(writer, *lines)
    assert {row["label"]: tile(row["label"], path)["values"] for row in listed(path)} == arrays
    assert "true indices are unknown" in out("tile", "abridged", path)


def test_counts_are_exact_and_a_nan_outranks_its_copies(writer):
    log = writer()
    for thread in range(32):
        is_nan = thread % 10 >= 2 or thread == 31
        log.line(f"x [{thread % 10}]: {'nan' if is_nan else 1.0}", thread=thread)
    path = log.close()
    found = tile("x", path)
    assert (listed(path)[0]["nan"], found["nan"], found["disagreeing"]) == (9, 9, 1)
    assert found["values"] == [1] + ["nan"] * 9


def test_the_list_keeps_long_integers(writer):
    (row,) = listed(one_thread(writer, f"id {2**53 + 1}", f"id {2**64 - 1}"))
    assert (row["min"], row["max"]) == (2**53 + 1, 2**64 - 1)


def test_blocks_are_joined_only_if_their_indices_differ(writer):
    log = writer()
    for block, thread in product(range(2), range(2)):
        log.line(f"g[{2 * thread + block}] = {block}", block=block, thread=thread)
        log.line(f"s[{thread}] = {block}", block=block, thread=thread)
    path = log.close()
    assert [row["prints"] for row in listed(path)] == [1, 2]
    assert (tile("g", path)["values"], tile("s", path)["values"]) == ([0, 1, 0, 1], [0, 0])
    assert tile("s", "--all-blocks", path)["values"] == [[0, 0], [1, 1]]
    text = out("tile", "g", path)
    assert "so they are joined; --block picks one" in text
    assert "--indices 0 places by block and thread" in text


def test_lines_with_no_tags(writer):
    log = writer()
    for text in "v=1", "pid (1, 0, 0) idx (0) x: 5", "v=2", "pid (0, 0, 0) idx (0) x: 4":
        log.line(text, "k#?", None, None)
    path = log.close()
    found = tile("v", path)
    assert (found["values"], found["axes"], found["block"]) == ([1, 2], ["line"], None)
    assert tile("x", "--block", 1, path)["values"] == [5]


def test_far_indices_take_little_memory(writer):
    far = "pid (0, 0, 0) idx (16000000) x: 1.0"
    found = tile("x", one_thread(writer, far))
    assert (found["origin"], found["values"]) == ([16000000], [1])
    path = one_thread(writer, far, "pid (0, 0, 0) idx (0) x: 2.0")
    timed = ["/usr/bin/time", "-f", "%M", TOOL, "tile", "x", path]
    if not os.path.exists(timed[0]):
        pytest.skip("GNU time is not installed")
    done = subprocess.run(timed, capture_output=True, text=True, timeout=120, check=True)
    assert "16000001, 1 to 2" in done.stdout
    assert int(done.stderr.split()[-1]) < 128 << 10


@pytest.mark.slow
def test_more_elements_in_a_block_than_are_counted_in_memory(tmp_path):
    count = 300_000
    path = tmp_path / "big.log"
    with path.open("w") as file:
        file.write("# cuscribe time=0.000000 format=1\n")
        for thread, value in (0, "1"), (0, "nan"), (1, "1"), (1, "nan"):
            tag = f"0.000001 k#1 b(0,0,0) t({thread},0,0)"
            file.writelines(f"{tag} | a[{i}] = {value}\n" for i in range(count))
    assert listed(path)[0]["nan"] == count
    found = tile("a", "--step", 2, path)
    assert [found[key] for key in ("steps", "nan", "missing", "disagreeing")] == [2, count, 0, 0]


@pytest.mark.slow
def test_a_nan_has_its_step_among_more_elements_than_are_counted_in_memory(tmp_path):
    count, path = 280_000, tmp_path / "big.log"
    nans = {(0, 2): {279_000, 279_500}, (1, 1): {279_900}, (1, 2): {279_000}}
    with path.open("w") as file:
        for (thread, _), bad in {(0, 1): set(), **nans}.items():
            tag = f"0.000001 k#1 b(0,0,0) t({thread},0,0)"
            file.writelines(f"{tag} | a[{i}] = {'nan' if i in bad else i}\n" for i in range(count))
    (row,) = objects("tile", path, status=None)[0]["arrays"]
    assert [row[key] for key in ("shape", "prints", "nan", "max")] == [[count], 2, 3, count - 1]
    (first,) = objects("tile", "--first-nan", path, status=None)
    assert (first["step"], first["index"]) == (1, [279_900])


@pytest.mark.parametrize(
    ("blocks", "kernel"), [(900, "k"), (1500, "k"), (3, "k" * 3000)], ids=lambda each: str(each)[:4]
)
def test_blocks_that_take_turns_keep_the_order_of_their_lines(writer, blocks, kernel):
    """A matrix's rows are placed by their order alone."""
    log, rows = writer(), range(45)
    for row, block in product(rows, range(blocks)):
        log.line(f"{row}.5 {block}.5", f"{kernel}#1", block)
    path = log.close()
    (array,) = listed(path)
    assert tile(array["label"], "--all-blocks", path)["values"] == [
        [[row + 0.5, block + 0.5] for row in rows] for block in range(blocks)
    ]


def test_more_labels_than_are_summed_in_memory(writer):
    count = 15_000
    rows = listed(one_thread(writer, *(f"v{i % count}x: {i} 0 -{i}" for i in range(2 * count))))
    assert [(row["label"], row["shape"], row["prints"], row["min"]) for row in rows] == [
        (f"v{i}x", [3], 2, -count - i) for i in range(count)
    ]


def test_an_outlier_does_not_flatten_the_heat_map(writer):
    rows = [" ".join(["1e30" if (r, c) == (1, 2) else str(r) for c in range(8)]) for r in range(4)]
    path = one_thread(writer, *(row.replace("1e30", "1e+30") for row in rows))
    shown = out("tile", "rows", "--view=map", path).splitlines()
    assert [row.split()[1] for row in shown[2:6]] == ["........", "::^:::::", "o" * 8, "#" * 8]
    assert shown[6].startswith("0 .:o# 3   ^ far above")
    assert tile("rows", path)["scale"] == [0, 3]


def test_diff_pairs_sites_by_their_order(writer):
    def two_prints(first_line, value):
        log = writer().line("x[0] = 1", site=f"a.cu:{first_line}")
        return log.line(f"x[0] = {value}", site=f"a.cu:{first_line + 1}", thread=1).close()

    path = two_prints(8, 0.5)
    assert "2 elements of 2 arrays" in out("diff", "--elements", path, two_prints(9, "0.500000"))
    assert "- 0.5\n+ 1\n" in out("diff", "--elements", path, two_prints(9, 1), status=1)


def spell(chance, value):
    if isinstance(value, int):
        return chance.choice(["%d", "%5d", "%+d"]) % value
    if math.isnan(value):
        return chance.choice(["nan", "-nan", "NaN", "NAN", "    nan", "1.#QNAN0"])
    if math.isinf(value):
        return "-" * (value < 0) + chance.choice(["inf", "INF", "Infinity"])
    return chance.choice([repr(value), value.hex(), f"{value:f}", f"{value:12.4f}", f"{value:.9e}"])


def random_values(chance, shape, are_integers):
    if are_integers:
        return {i: chance.randrange(-(2**63), 2**63) for i in product(*map(range, shape))}
    odd = [math.nan, math.nan, math.inf, -math.inf]
    return {
        i: chance.choice(odd) if chance.random() < 0.1 else chance.randint(-9999, 9999) / 8
        for i in product(*map(range, shape))
    }


def nested(values, shape, index=()):
    if len(index) < len(shape):
        return [nested(values, shape, (*index, i)) for i in range(shape[len(index)])]
    return values[index] if math.isfinite(values[index]) else str(values[index])


def joined(between, index):
    return between.join(map(str, index))


ELEMENT_FORMS = [
    lambda label, index: f"{label}[{joined('][', index)}] = ",
    lambda label, index: f"{label}({joined(',', index)})=",
    lambda label, index: f"{label}[{joined(', ', index)}]: ",
    lambda label, index: f"{label}: [{joined(', ', (f'{i:2}' for i in index))}]: ",
    lambda label, index: f"pid (0, 0, 0) idx ({joined(', ', index)}) {label}: ",
]


def element_lines(chance, label, steps, threads):
    """Each element has its own threads, which print it in a new order at each step."""
    form, end = chance.choice(ELEMENT_FORMS), chance.choice(["", " "])
    owners = {i: chance.sample(threads, chance.randint(1, min(2, len(threads)))) for i in steps[0]}
    for values in steps:
        for index in chance.sample(list(values), len(values)):
            for thread in owners[index]:
                yield thread, form(label, index) + spell(chance, values[index]) + end


def bracketed(rows, depth):
    if not isinstance(rows, dict):
        return f"[{rows}]"
    parts = (bracketed(each, depth + 1) for each in rows.values())
    return "[" + ("\n" * (1 + isinstance(rows[0], dict)) + " " * depth).join(parts) + "]"


def row_lines(chance, label, steps, shape, thread):
    """One thread prints a row a line."""
    kinds = ["indexed", "warp", "torch"]
    kinds += ["cute"] * (len(shape) <= 3) + ["plain"] * (len(shape) == 2)
    kind = chance.choice(kinds)
    between = " " if kind in ("warp", "cute") else chance.choice([" ", ", ", ",", "\t"])
    for values in steps:

        def row(before, after=(), values=values):
            cells = (values[(*before, c, *after)] for c in range(shape[len(before)]))
            line = ""
            for cell in cells:
                text = spell(chance, cell)
                touches = text[0] == "-" and isinstance(cell, float)
                line += between * bool(line and not (touches and chance.random() < 0.5)) + text
            return line

        def rows(before=()):
            if len(before) + 1 == len(shape):
                return row(before)
            return {i: rows((*before, i)) for i in range(shape[len(before)])}

        if kind == "plain":
            lines = [label + chance.choice([":", " =", ""]), *rows().values()]
        elif kind == "warp":
            trailer = f" = tile(shape=({joined(',', shape)}), storage=shared)"
            lines = [label, *(bracketed(rows(), 1) + trailer).split("\n")]
        elif kind == "torch" and shape[1:]:
            trailer = chance.choice(["device='cuda:0'", "dtype=torch.float16", "grad_fn=<Mm0>"])
            lines = f"{label}({bracketed(rows(), 1)}, {trailer})".split("\n")
        elif kind in ("indexed", "torch"):
            starts = chance.sample(every := list(product(*map(range, shape[:-1]))), len(every))
            lines = [f"{label}{''.join(f'[{i}]' for i in at)}: {row(at)}" for at in starts]
        else:
            lines = [f"{label}: gmem_ptr[32b](0x7f00) o (_{joined(',_', shape)}):(_1):"]
            for plane in product(*map(range, shape[2:])):
                lines += ["-----"] * any(plane)
                for r in range(shape[0]):
                    lines.append(row((r,), plane) if shape[1:] else spell(chance, values[r,]))
        yield from ((thread, line) for line in lines)


def print_arrays(writer, chance, arrays, has_tags):
    """Prints each array in a random layout, and interleaves the threads at random."""
    threads = list(range(chance.choice([1, 3, 32]) if has_tags else 1))
    queues = {thread: [] for thread in threads}
    for label, (shape, steps, by_rows) in arrays.items():
        if by_rows:
            lines = row_lines(chance, label, steps, shape, chance.choice(threads))
        else:
            lines = element_lines(chance, label, steps, threads)
        for thread, text in lines:
            queues[thread].append(text)
    turns = [thread for thread, queue in queues.items() for _ in queue]
    log = writer()
    for thread in chance.sample(turns, len(turns)):
        log.line(queues[thread].pop(0), "k#1", *((0, thread) if has_tags else (None, None)))
    return log.close()


@pytest.mark.parametrize("seed", range(int(os.environ.get("CUSCRIBE_TEST_SEEDS", "40"))))
@pytest.mark.slow
def test_random_arrays_come_back(writer, seed):
    chance = random.Random(seed)
    arrays = {}
    for label in chance.sample(["A", "sB", "acc_0", "nano", "info", "x2"], 4):
        shape = [chance.randint(2, 5) for _ in range(chance.randint(1, 4))]
        are_integers = chance.random() < 0.2
        steps = [random_values(chance, shape, are_integers) for _ in range(chance.randint(1, 3))]
        arrays[label] = shape, steps, chance.random() < 0.5
    path = print_arrays(writer, chance, arrays, has_tags=True)
    rows = {row["label"]: row for row in listed(path)}
    assert rows.keys() == arrays.keys()
    for label, (shape, steps, _) in arrays.items():
        every = [value for values in steps for value in values.values()]
        counts = [sum(map(test, every)) for test in (math.isnan, math.isinf)]
        facts = [rows[label][key] for key in ("shape", "prints", "nan", "inf")]
        assert facts == [shape, len(steps), *counts]
        for step, values in enumerate(steps, 1):
            found = tile(label, "--step", step, path)
            assert (found["values"], found["disagreeing"]) == (nested(values, shape), 0)
        nans = [
            (n, i) for n, values in enumerate(steps, 1) for i in values if math.isnan(values[i])
        ]
        first = objects("tile", "--first-nan", label, path, status=0 if nans else 1)
        assert [(each["step"], tuple(each["index"])) for each in first] == sorted(nans)[:1]

    untagged = print_arrays(writer, chance, arrays, has_tags=False)
    for label, (shape, steps, _) in arrays.items():
        found = tile(label, untagged)
        values = found["values"][0] if "line" in found["axes"] else found["values"]
        assert values == nested(steps[0], shape)


def test_a_saved_output_with_no_tags(tmp_path):
    path = tmp_path / "job.out"
    path.write_text("starting\nA:\n1 2\n3 nan\nb[1] = 6\nb[0] = 5\nv=1\nv=2\n")
    found = tile("--first-nan", path)
    assert (found["label"], found["index"], found["thread"]) == ("A", [1, 1], None)
    assert [tile(label, path)["values"] for label in "Abv"] == [
        [[1, 2], [3, "nan"]],
        [5, 6],
        [1, 2],
    ]
    assert "job.out: 8 lines" in out("diff", "--elements", path, path)
