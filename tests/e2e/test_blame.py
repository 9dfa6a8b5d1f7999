"""--blame, and what is known of an assert or a refused launch without it."""

import json
import os
import signal
import subprocess
import sys
from pathlib import Path

import pytest

from e2e.playing import READY, finish, meeting, told
from support.blame import culprit_of, line_of, places_in
from support.builds import python_path
from support.runs import BUILD, SHIM, verb

SOURCE = Path(__file__).with_name("caller.c")
SCRIPT = Path(__file__).with_name("caller.py")
LIBRARY = BUILD / "e2e/libcaller.so"
CUT = "(the stack is cut: frames are missing)"


@pytest.fixture
def call(capture):
    def run(*words, program=BUILD / "e2e/caller-O2", env=None, blame="on", **settings):
        env = {"LD_LIBRARY_PATH": BUILD / "standin", **(env or {})}
        return finish(
            capture.start(program, *words, env=env, ring_size="1M", blame=blame, **settings)
        )

    return run


def launch_of(culprit):
    return culprit["kernel"], culprit["launch"], culprit["certain"]


def lines(*comments):
    return [line_of(SOURCE, comment) for comment in comments]


@pytest.mark.usefixtures("each_door")
@pytest.mark.parametrize("optimisation", ["O0", "O2"])
def test_the_launch_and_its_stack(call, optimisation):
    run = call("steps", program=BUILD / f"e2e/caller-{optimisation}")
    culprit = culprit_of(run)
    assert launch_of(culprit) == ("work", 21, True)
    assert places_in(culprit, SOURCE) == lines("driver", "inlined", "alloca", "step", "main")
    functions = [frame["function"] for frame in culprit["stack"]]
    assert functions[:5] == ["launch", "inlined", "with_alloca", "steps", "main"]
    quoted = f' caller.c:{line_of(SOURCE, "inlined")} in inlined    last_result = launch("work",'
    assert quoted in verb("last", run.log_folder).stdout
    assert not culprit["stack_cut"]


@pytest.mark.parametrize("optimisation", ["O0", "O2"])
def test_a_frame_that_realigns_the_stack(call, optimisation):
    culprit = culprit_of(call("realigned", program=BUILD / f"e2e/caller-{optimisation}"))
    assert places_in(culprit, SOURCE) == lines("driver", "realigned", "around", "outside")
    assert not culprit["stack_cut"]


@pytest.mark.parametrize(("scenario", "kept"), [("deep", 128), ("fibre", 0)])
def test_a_stack_that_was_cut_says_so(call, scenario, kept):
    run = call(scenario, program=BUILD / "e2e/caller-O0")
    culprit = culprit_of(run)
    assert launch_of(culprit) == ("work", 1, True)
    assert (len(culprit["stack"]), culprit["stack_cut"]) == (kept, True)
    assert run.log.notes("frame")[0]["cut"] == "1"
    for options in ([], ["--all"]):
        assert verb("last", *options, run.log_folder).stdout.count(CUT) == 1


def test_a_stack_is_cut_at_a_signal_handler(call):
    culprit = culprit_of(call("handler"))
    assert places_in(culprit, SOURCE) == lines("driver", "handler")
    assert culprit["stack_cut"]


@pytest.mark.parametrize("when", ["before", "after", "captured"])
@pytest.mark.slow
def test_a_stack_among_a_million_frames(call, when):
    culprit = culprit_of(call("frames", when))
    assert places_in(culprit, SOURCE)[:2] == lines("driver", "among many")
    assert not culprit["stack_cut"]


def build_plugin(path, line, is_bad, *flags, padding=0):
    """Its launch is on that line."""
    source = path.with_suffix(".c")
    source.write_text(
        "int launch(const char *, unsigned long);"
        + "\n" * (line - 1)
        + f'int run(void) {{ return launch("work", {int(is_bad)}) + 1; }}\n'
        + "".join(f"int f{i}(void) {{ return {i}; }}\n" for i in range(padding))
    )
    subprocess.run(["cc", "-g", "-shared", "-fPIC", *flags, "-o", path, source], check=True)
    return path


def plugin_frame(call, how, folder, *builds):
    run = call(
        SCRIPT, LIBRARY, "plugins", how, folder / "plugin.so", *builds, program=sys.executable
    )
    return culprit_of(run)["stack"][1]


@pytest.mark.parametrize("build_id", ["sha1", "none"])
@pytest.mark.parametrize(("how", "padding"), [("replace", 0), ("overwrite", 500)])
def test_a_reloaded_plugin_has_its_new_line(call, tmp_path, how, padding, build_id):
    flag = f"-Wl,--build-id={build_id}"
    old = build_plugin(tmp_path / "old.so", 2, False, flag, padding=padding)
    new = build_plugin(tmp_path / "new.so", 22, True, flag)
    frame = plugin_frame(call, how, tmp_path, old, new)
    assert frame == {"file": str(tmp_path / "new.c"), "line": 22, "function": "run"}


def test_compressed_line_information(call, tmp_path):
    frame = plugin_frame(call, "replace", tmp_path, build_plugin(tmp_path / "z.so", 9, True, "-gz"))
    assert frame == {"file": str(tmp_path / "z.c"), "line": 9, "function": "run"}


def test_a_plugin_gets_no_line_from_another_build(call, tmp_path):
    old = build_plugin(tmp_path / "old.so", 2, True, "-Wl,--build-id")
    new = build_plugin(tmp_path / "new.so", 22, False, "-Wl,--build-id")
    frame = plugin_frame(call, "late", tmp_path, old, new)
    assert (frame["file"], frame["line"]) == (str(tmp_path / "plugin.so"), None)


def test_a_source_that_has_changed_is_not_quoted(call, tmp_path):
    run = call(SCRIPT, LIBRARY, "rewritten", tmp_path / "job.py", program=sys.executable)
    assert " job.py:1 in <module>\n" in verb("last", run.log_folder).stdout


def test_no_stack_without_the_flag(call):
    run = call("steps", blame="off")
    assert not run.log.notes("frame") and not run.log.notes("caller")
    assert culprit_of(run)["stack"] == []


def test_a_program_without_symbols(call, tmp_path):
    program = tmp_path / "stripped"
    subprocess.run(["strip", "-o", program, BUILD / "e2e/caller-O2"], check=True)
    first, second, *_ = culprit_of(call("steps", program=program))["stack"]
    assert first["function"] == "launch"
    assert (second["file"], second["line"]) == (str(program.resolve()), None)
    assert second["function"].startswith("0x")


def test_a_stack_is_stored_once(play):
    run = play(*READY, *["launch quiet 0"] * 3, errors=[1] * 3, blame=True)
    frames = [note["frame"] for note in run.log.notes("frame")]
    assert [note["frame"] for note in run.log.notes("caller")] == frames[-1:] * 3


def test_a_hang_has_its_stack_while_it_lasts_and_after_a_kill(play):
    steps = ("launch quiet", "launch_ex hang", *["launch quiet"] * 40, "meet queued", "sync")
    run = play.start(*READY, *steps, blame=True)
    with meeting(run, "queued") as pid:
        pass
    run.wait_for(lambda: (culprit_of(run) or {}).get("kernel") == "hang", "the hang was noted")
    live = culprit_of(run)
    os.kill(pid, signal.SIGKILL)
    for culprit in (live, culprit_of(run.wait(-signal.SIGKILL))):
        assert (culprit["launch"], len(culprit["suspects"])) == (1, 1)
        assert culprit["stack"][0]["function"] == "launch_configured"


def test_a_stack_outlasts_the_cap_on_size(play):
    steps = ("launch quiet 0", "launch noise 1 1 30000", "sync", "launch fault 2 4 700", "sync")
    run = play(*READY, *steps, errors=[1, 700], blame=True, max_size="64K", echo="off")
    assert run.log.total("lost_lines") > 0
    assert "main" in [frame["function"] for frame in culprit_of(run)["stack"]]


@pytest.mark.parametrize(
    ("scenario", "ranges"),
    [
        ("ranges", ["whole run", 'say "21"', "registered"]),
        ("payloads", ["pointer", "handle", "in place", "?"]),
        ("names", ["first", "in use", "?", "step 400000"]),
        ("leaks", ["last"]),
    ],
)
def test_ranges(call, scenario, ranges):
    assert culprit_of(call(scenario))["ranges"] == ranges


def test_a_thread_has_its_own_stack_and_else_the_main_ranges(call):
    culprit = culprit_of(call("thread"))
    assert places_in(culprit, SOURCE) == lines("driver", "thread")
    assert (culprit["ranges"], culprit["stack_cut"]) == (["main's"], False)


@pytest.mark.parametrize(
    ("blame", "given", "expected"),
    [("on", None, str(SHIM.resolve())), ("off", None, ""), ("on", "profiler.so", "profiler.so")],
)
def test_nvtx_is_left_to_a_profiler(call, blame, given, expected):
    run = call("ranges", blame=blame, env={"NVTX_INJECTION64_PATH": given} if given else {})
    assert told(run, "tool") == [expected]


@pytest.mark.parametrize("quirks", ["", "old-driver"])
def test_a_node_has_the_stack_of_its_capture(call, quirks):
    culprit = culprit_of(call("graph", "bounds", env={"STANDIN_QUIRKS": quirks}))
    assert launch_of(culprit) == ("bounds", 1, True)
    assert places_in(culprit, SOURCE)[:2] == lines("driver", "capture")


@pytest.mark.parametrize(
    ("captured", "blocks", "expected"),
    [
        ("bounds", "1", ["driver", "before update"]),
        ("bounds", "2", ["driver", "before update"]),
        ("work", "1", ["after update"]),
    ],
)
def test_a_node_keeps_its_stack_only_with_its_kernel(call, captured, blocks, expected):
    culprit = culprit_of(call("update", captured, blocks))
    assert launch_of(culprit) == ("bounds", 1, True)
    assert places_in(culprit, SOURCE)[: len(expected)] == lines(*expected)


def test_a_launch_that_prints_has_its_ranges_and_stack(call):
    text = verb("tile", "--first-nan", call("late-nan").log_folder).stdout
    assert "\n  during: step 7 > layer 1\n  from:   caller.c:" in text
    assert f" caller.c:{line_of(SOURCE, 'the NaN')} in late_nan " in text


def test_a_node_that_prints_has_the_ranges_of_replay_and_capture(call):
    run = call("layers")
    found = json.loads(verb("tile", "--first-nan", "--json", run.log_folder).stdout)
    assert (found["ranges"], found["capture_ranges"]) == (["step 23", "layer 1"], 1)
    assert places_in(found, SOURCE)[:2] == lines("driver", "printing node")


def test_a_failing_node_has_its_ranges_and_the_nodes_before_it(call):
    run = call("layers")
    before = [f"{each['kernel']}#{each['launch']}" for each in culprit_of(run)["before"]]
    assert before == ["work#1", "label#1", "work#2", "label#2", "work#3", "label#3"]
    text = verb("last", run.log_folder).stdout
    assert "  during: step 23, captured in layer 2\n" in text
    assert "  before it, oldest first:\n    work#2 from caller.c:" in text


def test_an_unknown_node_has_the_stack_of_the_replay(call):
    culprit = culprit_of(call("graph", "work"))
    assert not culprit["certain"]
    assert places_in(culprit, SOURCE)[:1] == lines("replay")


@pytest.mark.parametrize(
    ("kind", "blame", "site"),
    [("unmapped", "on", "fake.cu:31"), ("reserved", "on", None), ("unmapped", "off", None)],
)
def test_a_fault_in_a_string(call, kind, blame, site):
    run = call("string", kind, blame=blame)
    assert run.log.texts == ["checking"]
    assert (told(run, "result"), culprit_of(run)["site"]) == (["700"], site)


@pytest.mark.parametrize(
    ("launches", "author"),
    [
        ("work shapes bounds! work shapes", "bounds#1"),
        ("work shapes bounds! poll", "bounds#1"),
        ("work bounds bounds! shapes", "bounds#?"),
        ("work shapes! work", "shapes#1"),
        ("work shapes! bounds", "?#?"),
    ],
)
def test_an_assert_is_narrowed_by_code(call, launches, author):
    assert call(*launches.split(), blame="off").log.note("assert")["id"] == author


@pytest.mark.parametrize(
    ("sizes", "code", "limit"),
    [
        ("1 1024", 701, "76 registers a thread allow at most 768 threads"),
        ("1 64,32", 1, "a block has at most 1024 threads"),
        ("0 32", 1, "a grid needs at least 1 block in each dimension"),
    ],
)
def test_a_refusal_gives_the_limit(play, sizes, code, limit):
    run = play(*READY, f"launch alpha {sizes}", errors=[code], quirks="many-registers")
    assert run.log.note("launch-failed")["limit"] == limit
    for name in ("check", "last"):
        assert limit in verb(name, run.log_folder).stdout


@pytest.mark.parametrize(
    "scenario", ["nested", "thread", "names", "recycled", "edited", "constructed", "deep"]
)
@pytest.mark.parametrize("minor", range(9, 15))
def test_a_python_stack(call, minor, scenario):
    python = python_path(f"python3.{minor}")
    if not python:
        pytest.skip(f"python3.{minor} is not on PATH")
    run = call(SCRIPT, LIBRARY, scenario, program=python)
    culprit = culprit_of(run)
    assert culprit["stack_cut"] == (scenario == "deep")
    stack = [[each["file"], each["line"], each["function"]] for each in culprit["stack"]]
    expected = json.loads(run.stdout)[:128]
    assert stack[-len(expected) :] == expected
    assert stack[0][1:] == [line_of(SOURCE, "driver"), "launch"]
