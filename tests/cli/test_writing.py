"""The log's file under the failures of a real disk. Python's gzip is the judge of its content."""

import os
import resource
import shutil

import pytest

from cli.writer import objects, out, texts
from support.logs import Log


def limit_size(log, size):
    resource.prlimit(log.process.pid, resource.RLIMIT_FSIZE, (size, resource.RLIM_INFINITY))


def write_batches(log, numbers):
    for number in numbers:
        log.grid(f"k#{number}", 10, 10, 10).flush()


def assert_accounted_for(log, why):
    content = Log(log.path)
    assert content.total("lines") == len(content.lines)
    assert content.total("lost_lines") == log.printed - len(content.lines) > 0
    assert sum(int(note["lines"]) for note in content.notes("lost")) == content.total("lost_lines")
    (verdict,) = objects("check", log.path, status=1)
    assert verdict["findings"] == ["lost"]
    assert [loss["why"] for loss in verdict["losses"]] == [why]
    return content


def test_never_overwrites_or_follows_a_link(writer, tmp_path):
    folder = tmp_path / "a/b"
    first = writer(folder="a/b").close()
    (folder / "app.1.log.gz").symlink_to(tmp_path / "planted")
    assert first == folder / "app.log.gz"
    assert writer(folder="a/b").close() == folder / "app.2.log.gz"
    assert not (tmp_path / "planted").exists()


def test_overlong_name_is_shortened(writer):
    assert writer("n" * 300).close().name.endswith("nnn.log.gz")


def test_full_disk_leaves_whole_members_and_recovers(writer):
    log = writer()
    limit_size(log, 30_000)
    write_batches(log, range(1, 9))
    assert 0 < len(Log(log.path).lines) < 8000
    limit_size(log, resource.RLIM_INFINITY)
    write_batches(log, [9])
    log.close()
    content = assert_accounted_for(log, "disk")
    assert content.lines[-1].id == "k#9"
    (warning,) = log.warnings
    assert "cannot write to" in warning and "File too large" in warning


def test_close_note_gets_into_a_disk_with_no_byte_free(writer):
    log = writer()
    write_batches(log, range(1, 4))
    limit_size(log, log.path.stat().st_size)
    log.close()
    assert len(assert_accounted_for(log, "disk").lines) == 2000


def test_folder_that_cannot_be_made_is_tried_again(writer, tmp_path):
    (tmp_path / "logs").touch()
    log = writer()
    write_batches(log, [1, 2])
    (tmp_path / "logs").unlink()
    write_batches(log, [3])
    log.close()
    assert len(assert_accounted_for(log, "disk").lines) == 1000
    (warning,) = log.warnings
    assert "cannot create a log in" in warning and "Not a directory" in warning


def test_deleted_log_comes_back_whole(writer):
    log = writer().line("before").flush()
    shutil.rmtree(log.path.parent)
    path = log.line("after").close()
    assert Log(path).texts == ["before", "after"]
    assert ": complete" in out("check", path)
    (warning,) = log.warnings
    assert "deleted" in warning


def test_moved_log_is_written_where_it_now_is(writer, tmp_path):
    log = writer().line("before").flush()
    log.path.rename(tmp_path / "moved")
    assert log.line("after").close() == tmp_path / "moved"
    assert texts(log.path) == ["before", "after"]


@pytest.mark.parametrize("kept", [[], ["first"]])
def test_log_cut_short_by_something_else_counts_its_loss(writer, kept):
    log = writer().line("first").flush().line("second").flush()
    os.truncate(log.path, log.path.stat().st_size - 1 if kept else 0)
    log.line("after").close()
    assert assert_accounted_for(log, "disk").texts == [*kept, "after"]


@pytest.mark.parametrize("cap", [64 << 10, 1 << 20])
def test_max_size_keeps_the_head_and_the_newest(writer, cap):
    log = writer(max_size=cap).note("gpu", name="H100").launch("long#1", (7, 1, 1))
    for number in range(1, 13):
        log.grid(f"k#{number}", 100, 10, 20).flush()
        assert sum(path.stat().st_size for path in log.path.parent.iterdir()) <= cap * 2 // 3
    log.line("newest", "long#1").close()
    content = assert_accounted_for(log, "max-size")
    assert log.path.stat().st_size > cap // 5
    assert content.note("cuscribe") and content.note("gpu")["name"] == "H100"
    assert "long#1" in [note["id"] for note in content.notes("launch")]
    everything = [f"i={i}" for _ in range(12) for i in range(20_000)] + ["newest"]
    assert [text.split()[0] for text in content.texts] == everything[-len(content.texts) :]
    assert len(log.warnings) == 1


def test_line_larger_than_max_size_is_counted(writer):
    log = writer(max_size=64 << 10).line(os.urandom(100_000)).line("small")
    log.close()
    assert assert_accounted_for(log, "max-size").texts == ["small"]
