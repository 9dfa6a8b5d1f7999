"""`last` leaves out early launches of a long log, and nothing that bears on its answer."""

from cli.writer import damage, objects, out, run

STEP = 60 * 32 * 32


def steps(log):
    for number in range(1, 9):
        log.grid(f"step#{number}", 60, 32, 32)
    return log


def short_and_whole(path):
    (short,), (whole,) = objects("last", path), objects("last", "--all", path)
    assert whole.pop("unread_lines") == 0
    unread = short.pop("unread_lines")
    assert short == whole
    return unread, short


def test_a_launch_in_flight_is_read_however_long_ago_it_printed(writer):
    log = writer().launch("stuck#1", (2, 1, 1)).line("waiting", "stuck#1", 1).flush()
    steps(log).note("error", code=700, name="CUDA_ERROR_ILLEGAL_ADDRESS")
    path = log.note("inflight", id="stuck#1", why="error", prints=1).close()
    unread, answer = short_and_whole(path)
    assert [launch["kernel"] for launch in answer["launches"]] == ["step", "stuck"]
    assert unread == 6 * STEP
    assert f"{unread:,} lines of earlier launches not read" in out("last", path)
    assert "step#1 " in out("last", "--launch", "step#1", path)


def test_unread_lines_are_told_also_when_a_stack_is_looked_up(writer):
    log = steps(writer()).note("error", code=700, name="CUDA_ERROR_ILLEGAL_ADDRESS")
    log.note("inflight", id="step#9", why="error").note("caller", id="step#9", frame=1)
    assert short_and_whole(log.close())[0] == 6 * STEP


def test_damage_is_told_also_when_a_stack_is_looked_up(writer):
    log = steps(writer()).flush().note("error", code=700, name="CUDA_ERROR_ILLEGAL_ADDRESS")
    log.note("inflight", id="step#9", why="error").note("caller", id="step#9", frame=1)
    path = log.close()
    damage(path, 15 / 16)
    assert "damaged" in run("last", path, status=1).stderr


def test_the_last_launch_is_read_from_its_start(writer):
    log = writer().launch("long#1", (2, 1, 1)).line("early", "long#1", 1).flush()
    path = steps(log).line("late", "long#1", 0).note("end", id="long#1").close()
    assert short_and_whole(path)[0] > 0
    assert "early" in out("last", path)


def test_an_assert_of_no_known_launch_takes_the_whole_log(writer):
    log = writer().launch("k#1").line("last words", "k#1", 99).note("end", id="k#1").flush()
    steps(log).note("assert", id="?#?", block=(99, 0, 0), thread=(0, 0, 0), text="x")
    path = log.close()
    assert short_and_whole(path)[0] == 0
    assert "last words" in out("last", path)


def test_the_brief_verdict_unpacks_no_output(writer):
    """Damage among the lines shows only to a reader that unpacks them."""
    log = steps(writer()).flush().note("error", code=700, name="CUDA_ERROR_ILLEGAL_ADDRESS")
    log.note("inflight", id="step#9", why="error").note("left-out", why="error", listed=1)
    path = log.close()
    damage(path, 15 / 16)
    out("last", path, status=1)
    assert out("last", "--brief", path).startswith("CUDA_ERROR_ILLEGAL_ADDRESS in step#9\n")
