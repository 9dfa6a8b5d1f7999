from cli.writer import objects, out, run


def test_small_grid_has_a_cell_for_each_block(writer):
    log = writer().launch("k#1", (4, 2, 1))
    for block in [(0, 0, 0), (3, 1, 0), (3, 1, 0)]:
        log.line("a", "k#1", block)
    path = log.close()
    assert out("map", path).splitlines() == [
        "k#1 grid(4,2,1): 2 of 8 blocks printed, 3 lines",
        "y\\x 0",
        "  0 --......",
        "  1 ......@@",
        "  . nothing printed",
        "  -=#@ printed, 1 to 2 lines a block",
        "printed: b(0,0,0) b(3,1,0)",
    ]
    assert "██" in out("map", path, env={"LC_ALL": "C.UTF-8"})


def test_one_block_shows_among_360_000(writer):
    path = writer().grid("k#1", 600, 600, 1).close()
    pattern = f"^i={233 * 600 + 417} "
    for options, mark, naming in [([], "o", "\nmatched"), (["-v"], "O", "nothing matched")]:
        text = out("map", "--grep", pattern, *options, path)
        rows = text.splitlines()
        assert len(rows) < 40 and max(map(len, rows)) <= 80
        assert [(row[:3], row.index(mark) - 4) for row in rows[2:32] if mark in row] == [
            ("220", 46)
        ]
        assert f"{naming}: b(417,233,0)" in text
    (zoomed,) = objects("map", "--grep", pattern, "--block", "416-418,233", path)
    assert (zoomed["origin"], zoomed["cell_lines"]) == ([416, 233, 0], [0, 1, 0])


def test_long_row_wraps_and_depth_gets_panels(writer):
    log = writer().launch("row#1", (100_000, 1, 1)).line("a", "row#1", 99_999)
    path = log.launch("cube#1", (2, 2, 3)).line("a", "cube#1", (1, 0, 2)).close()
    assert "z=2\n  0 ..==\n  1 ....\n" in out("map", path)
    assert "other launches" in out("map", path)
    (row,) = objects("map", "-k", "row", path)
    assert (row["cell_size"], row["cell_lines"][-1], sum(row["cell_lines"])) == ([64, 1, 1], 1, 1)


def test_nothing_to_draw(writer):
    log = writer().launch("k#1", (1 << 30, 4, 1)).line("a").line("b", "fifo#1", None, None)
    path = log.close()
    assert "nothing to draw" in run("map", "-k", "fifo", path, status=1).stderr
    assert "--block" in run("map", path, status=2).stderr
    assert "1 of 40 blocks" in out("map", "-b", "0-9", path)
