"""scenarios.py NAME: one use of the package, which needs a process of its own."""

import asyncio
import contextlib
import contextvars
import ctypes
import multiprocessing
import os
import pickle
import re
import sys
import threading
import warnings
from pathlib import Path

import cuscribe
from standin import play, say

SCENARIOS = {}


def scenario(*needs, starts=True, **options):
    """test_package.py skips it without the modules in `needs`. Unless `starts` is false,
    start() gets the options first."""

    def register(body):
        def run():
            if starts:
                cuscribe.start(**{"echo": "off", **options})
            body()

        SCENARIOS[body.__name__] = run

    return register


@contextlib.contextmanager
def raises(kind, words):
    try:
        yield
    except kind as error:
        assert words in str(error), error
    else:
        raise AssertionError(f"no {kind.__name__}")


def launches(lines):
    """Each of the player's lines starts with its true tag."""
    for x in lines:
        assert x.text.startswith(f"{x.kernel}#{x.launch} "), x
    return sorted({f"{x.kernel}#{x.launch}" for x in lines})


def own_log():
    (path,) = Path("logs").iterdir()
    return path


@scenario()
def fields():
    with cuscribe.capture() as lines:
        play("launch gamma 2,1,3 4,2")
        with raises(cuscribe.Error, "only after its `with` block"):
            len(lines)
    assert len(lines) == len(list(lines)) == 48
    line = max(lines, key=lambda x: (x.block, x.thread))
    assert line[1:5] == ("ns::gamma", 1, (1, 0, 2), (3, 1, 0)), line
    assert line.text == "ns::gamma#1 b(1,0,2) t(3,1,0) 0"
    assert (line.newline, line.rank, line.pid) == (True, None, os.getpid())
    assert lines[-1] == lines[46:][1]
    assert len(lines.filter(block=(1, None, range(2)), thread=0)) == 4


@scenario()
def nothing():
    with cuscribe.capture() as before_any_context:
        pass
    play("launch alpha")
    with cuscribe.capture() as silent:
        play("launch quiet")
    assert before_any_context == [] == silent
    assert not silent and repr(silent) == "<no lines>"


@scenario()
def only_launches_made_inside():
    play("launch busy 1 1", "launch alpha")
    with cuscribe.capture() as lines:
        play("launch beta", "release")
    play("launch beta", "sync")
    assert (launches(lines), len(lines)) == (["beta#1"], 8)


@scenario()
def complete_without_a_sync():
    with cuscribe.capture() as lines:
        play("stream", "launch slow 2 4 100", "stream", "launch alpha 50 64 10", "launch spell 1 1")
    assert len(lines) == 8 + 32000 + 1


@scenario()
def nested():
    with cuscribe.capture() as outer:
        play("launch alpha")
        with cuscribe.capture() as inner:
            play("launch alpha")
        play("launch beta")
    assert launches(inner) == ["alpha#2"]
    assert launches(outer) == ["alpha#1", "alpha#2", "beta#1"]
    assert launches(outer.filter(launch="last")) == ["beta#1"]


@scenario()
def threads():
    together = threading.Barrier(3, timeout=30)
    seen = {}

    def work(kernel):
        play("use 0", "stream")
        with cuscribe.capture() as own:
            together.wait()
            play(f"repeat 20 launch {kernel}")
            together.wait()
        seen[kernel] = {line.kernel for line in own}, len(own)

    play("sync")
    workers = [threading.Thread(target=work, args=[kernel]) for kernel in ("alpha", "beta")]
    with cuscribe.capture(all_threads=True) as everything, cuscribe.capture() as main:
        for worker in workers:
            contextvars.Context().run(worker.start)  # A free-threaded Python passes ours on.
        together.wait()
        play("launch gamma")
        together.wait()
        for worker in workers:
            worker.join()
    assert seen == {"alpha": ({"alpha"}, 160), "beta": ({"beta"}, 160)}, seen
    assert (launches(main), len(everything)) == (["ns::gamma#1"], 328)
    with cuscribe.capture() as helpers:
        play("threads 3 launch alpha")
    assert len(helpers) == 24


async def launch_in_turns(*kernels):
    for kernel in kernels:
        await asyncio.sleep(0)
        play(f"launch {kernel} 1 1")


@scenario()
def tasks():
    def in_a_thread(kernel):
        play("use 0", f"launch {kernel} 1 1")

    async def work(kernel, variables):
        with cuscribe.capture() as own:
            for number in range(variables):
                contextvars.ContextVar(str(number)).set([number])
            await launch_in_turns(kernel, kernel)
            await asyncio.gather(launch_in_turns(kernel), launch_in_turns(kernel))
            await asyncio.to_thread(in_a_thread, kernel)
        return [line.kernel for line in own]

    async def main():
        with cuscribe.capture() as outer:
            uncaptured = launch_in_turns("gamma")
            seen = await asyncio.gather(work("alpha", 0), work("beta", 999), uncaptured)
        assert seen == [["alpha"] * 5, ["beta"] * 5, None], seen
        assert len(outer) == 11

    play("sync")
    asyncio.run(main())


@scenario()
def a_task_that_outlives_its_capture():
    async def main():
        with cuscribe.capture() as outer:
            with cuscribe.capture() as first:
                early = asyncio.create_task(launch_in_turns("alpha"))
            with cuscribe.capture() as second:
                await early
            late = asyncio.create_task(launch_in_turns("beta"))
        with cuscribe.capture() as next_one:
            await late
        assert [launches(x) for x in (first, second, outer)] == [[], [], ["alpha#1"]]
        assert launches(next_one) == ["beta#1"]

    asyncio.run(main())


@scenario()
def many_tasks():
    async def work(threads):
        with cuscribe.capture() as own:
            await asyncio.sleep(0)
            play(f"launch alpha 1 {threads}")
            await asyncio.sleep(0)
        return len(own)

    async def main():
        return await asyncio.gather(*map(work, range(1, 201)))

    assert asyncio.run(main()) == list(range(1, 201))


def capture_in_worker(threads):
    with cuscribe.capture() as lines:
        play(f"launch alpha 2 {threads}")
    return lines.filter(block=1)


@scenario()
def lines_from_workers():
    pool = multiprocessing.get_context("fork").Pool(2)
    results = pool.map(capture_in_worker, [1, 2, 3, 4], 1)
    pool.close()
    pool.join()
    for threads, lines in enumerate(results, 1):
        assert [(x.block[0], x.thread[0]) for x in lines] == [(1, t) for t in range(threads)]
        assert len(lines.filter(thread=0)) == 1
    assert len(pickle.loads(pickle.dumps(capture_in_worker(5)))) == 5


@scenario()
def each_filter_narrows():
    with cuscribe.capture() as lines:
        for text in ("a nan", "a ok", "b NAN", "b nan"):
            say(text)
        play("launch alpha 4 1", "launch beta 2 1")
    for view in (lines, cuscribe.read(), cuscribe.read(own_log())):

        def left(*stages, view=view):
            for stage in stages:
                view = view.filter(**stage)
            return [x.text.removesuffix(" t(0,0,0) 0") for x in view]

        assert left({"grep": "^a"}, {"grep": "nan"}) == ["a nan"]
        assert left({"grep": "^a", "invert": True}, {"grep": "nan"}) == ["b nan"]
        assert left({"grep": "^B", "ignore_case": True}, {"grep": "NAN"}) == ["b NAN"]
        assert left({"grep": "a"}, {"grep": "n"}, {"grep": "b"}) == ["b nan"]
        assert left({"grep": "ok"}, {"grep": None}) == ["a ok"]
        assert left({"block": "0-2"}, {"block": "2-3"}) == ["alpha#1 b(2,0,0)"]
        assert left({"launch": "1-2"}, {"launch": "2-3"}) == ["a ok"]
        assert left({"kernel": "[ac]*"}, {"launch": "custom#4"}) == ["b nan"]
        assert left({"kernel": "custom"}, {"launch": "last"}) == ["b nan"]
        assert left({"grep": "^a "}, {"launch": "last"}) == ["a ok"]
        assert left({"launch": "last"}, {"kernel": "alpha"}) == []
        assert left({"kernel": "alpha"}, {"kernel": "beta"}) == []
        assert left({"since": 9999}, {"since": 0}) == []
        assert list(view.filter(grep="a").filter(grep=".")) == list(view.filter(grep="a"))


@scenario(starts=False)
def filters_narrow_several_logs():
    samples = Path(__file__).parents[1] / "samples"
    both = cuscribe.read(samples / "rank0.log.gz", samples / "rank1.log.gz")
    twice = both.filter(grep=".").filter(grep=".")
    assert {x.rank for x in both} == {0, 1}
    assert list(twice) == list(both) and twice.summary() == both.summary()
    assert repr(twice).endswith("rank1.log.gz', grep='.').filter(grep='.')")
    one = both.filter(rank=1).filter(rank="0-1")
    assert {x.rank for x in one} == {1}
    assert [x["rank"] for x in one.check()] == [x["rank"] for x in one.last()] == [1]
    with raises(ValueError, "one filter of kernels"):
        both.filter(kernel="a*").filter(kernel="*b").last()
    with warnings.catch_warnings(record=True) as caught:
        warnings.simplefilter("always")
        assert list(cuscribe.read(samples / "drops.log.gz", grep=".").filter(grep="."))
    assert ["drops.log.gz: some output was lost" in str(x.message) for x in caught] == [True]


@scenario()
def a_log_that_moves_or_is_deleted():
    for upset in (lambda: None, lambda: own_log().unlink(), lambda: os.rename("logs", "moved")):
        upset()
        with cuscribe.capture() as lines:
            play("launch alpha")
        assert len(lines) == 8


@scenario()
def graphs():
    with cuscribe.capture() as building:
        play("stream", "capture", "launch alpha", "launch beta", "end_capture", "instantiate")
    play("replay")
    with cuscribe.capture() as lines:
        play("replay", "replay")
    assert building == []
    assert launches(lines) == ["alpha#2", "alpha#3", "beta#2", "beta#3"]
    with raises(cuscribe.Error, "graph is being captured"), cuscribe.capture():
        play("launch alpha", "capture")
    play("end_capture")


@scenario()
def device_launches():
    with cuscribe.capture() as lines:
        play("launch parent 1 1")
    assert launches(lines) == ["alpha#1", "parent#1"]


@scenario(ring_size="64K")
def losses():
    with raises(cuscribe.LinesLostError, "were lost"), cuscribe.capture() as lines:
        play("launch alpha", "launch long_string 1 1 65500")
    assert len(lines.filter(kernel="alpha")) == 8
    with cuscribe.capture() as later:
        play("launch alpha")
    assert len(later) == 8


@scenario()
def cuts():
    with raises(cuscribe.LinesLostError, "were cut"), cuscribe.capture():
        play("launch long_string 1 1 70000")


@scenario()
def faults():
    with raises(cuscribe.GpuError, "\nCUDA_ERROR_ILLEGAL_ADDRESS in "), cuscribe.capture() as lines:
        play("launch alpha", "launch fault 2 1 700")
    assert launches(lines) == ["alpha#1", "fault#1"]


@scenario()
def the_blocks_own_error_wins():
    with raises(KeyError, "mine"), cuscribe.capture() as lines:
        play("launch fault 2 1 700")
        raise KeyError("mine")
    assert launches(lines) == ["fault#1"]


@scenario()
def an_interrupt_does_not_wait():
    with raises(KeyboardInterrupt, ""), cuscribe.capture():
        play("launch hang")
        raise KeyboardInterrupt
    play("release")


@scenario(engine="fifo", fifo_size="1M")
def fifo():
    with warnings.catch_warnings(record=True) as caught:
        warnings.simplefilter("always")
        play("launch alpha")
        with cuscribe.capture() as lines:
            play("launch alpha")
    assert [(x.launch, x.block) for x in lines] == [(2, None)] * 8, lines
    assert ["FIFO" in str(warning.message) for warning in caught] == [True]


@scenario()
def the_logs_earlier_part_is_not_read():
    play("launch noise 1 1 20000", "sync")
    assert sum(1 for _ in cuscribe.read()) == 20000
    with own_log().open("r+b") as log:
        log.seek(2000)
        log.write(bytes(100000))
    with cuscribe.capture() as lines:
        play("launch alpha")
    assert len(lines) == 8
    with warnings.catch_warnings(), raises(cuscribe.LogWarning, "damaged"):
        warnings.simplefilter("error")
        list(cuscribe.read())


@scenario(max_size="64K")
def a_capped_log():
    outcomes = set()
    for _ in range(24):
        with contextlib.suppress(cuscribe.LinesLostError):
            with cuscribe.capture() as lines:
                play("launch noise 1 1 200")
            outcomes.add(len(lines))
    assert outcomes == {200}, outcomes
    assert "max-size" in str(cuscribe.read().check())


@scenario()
def a_fork():
    with cuscribe.capture() as lines:
        play("launch alpha")
    if not os.fork():
        with raises(cuscribe.Error, "a fork"), cuscribe.capture():
            pass
        sys.exit()
    assert os.wait()[1] == 0
    assert launches(lines) == ["alpha#1"]


@scenario(starts=False)
def too_late():
    with raises(cuscribe.Error, "call cuscribe.start()"), cuscribe.capture():
        pass
    play("sync")
    with raises(cuscribe.TooLateError, "before importing torch"):
        cuscribe.start()


@scenario(starts=False)
def options():
    with raises(ValueError, "a whole size from 64K to 4G"):
        cuscribe.start(ring_size=3)
    with raises(ValueError, "unknown option '--colour"):
        cuscribe.start(colour="red")
    cuscribe.start(dir=Path("else where"), name="mine", thread=range(2), sync=False, quiet=True)
    cuscribe.start(name="ignored")
    here = os.getcwd()
    os.chdir("/")
    with cuscribe.capture() as lines:
        play("launch alpha")
    assert {line.thread for line in lines} == {(0, 0, 0), (1, 0, 0)}
    assert Path(here, "else where/mine.log.gz").exists()


@scenario(dir="/dev/null/logs")
def no_log():
    with raises(cuscribe.Error, "cannot be created"), cuscribe.capture():
        play("launch alpha")


@scenario()
def a_driver_loaded_by_path():
    driver = ctypes.CDLL(os.environ["LD_LIBRARY_PATH"] + "/libcuda.so.1")
    with raises(cuscribe.Error, "loaded by its path"), cuscribe.capture():
        driver.cuInit(0)
        driver.cuCtxCreate_v2(ctypes.byref(ctypes.c_void_p()), 0, 0)


@scenario()
def reading():
    play("launch alpha 3 4", "launch beta", "sync")
    log = cuscribe.read("logs", kernel=["alpha", "nothing*"])
    assert len(list(log)) == 12
    play("launch alpha", "sync")
    assert launches(list(log)) == ["alpha#1", "alpha#2"]
    assert [x.text for x in log.filter(launch=1, block=2, grep=r"t\(3")] == [
        "alpha#1 b(2,0,0) t(3,0,0) 0"
    ]
    assert next(iter(cuscribe.read(own_log()))).kernel == "alpha"
    assert [(report["status"], report["lines"]) for report in log.check()] == [("running", 28)]
    samples = Path(__file__).parents[1] / "samples"
    faulted, _ = cuscribe.read(samples / "fault.log.gz", samples / "rank0.log.gz").last()
    assert faulted["culprit"]["error"] == "CUDA_ERROR_ILLEGAL_ADDRESS"
    with raises(TypeError, "unknown filter 'blocks'"):
        cuscribe.read(blocks=1)
    with raises(ValueError, "bad --block"):
        list(log.filter(block="x"))
    with raises(cuscribe.Error, "no such log"):
        cuscribe.read("nowhere")
    with raises(cuscribe.Error, "not a cuscribe log"):
        list(cuscribe.read(sys.executable))
    third = re.compile(r"ALPHA#\d b\(2\S+ t\((?=3)", re.IGNORECASE)
    assert list(log.filter(grep=third, launch=1)) == list(log.filter(launch=1, block=2, thread=3))
    assert len(list(log.filter(grep=third, launch=1, invert=True).filter(block=2))) == 3
    assert not list(log.filter(grep=re.compile("nothing")))
    with raises(TypeError, "ambiguous"):
        log.filter(thread=[1, 2])
    Path("job.out").write_text("[default0]:a 1\n[default1]:b 2\n[default1]:c\n")
    with warnings.catch_warnings():
        warnings.simplefilter("ignore", cuscribe.LogWarning)
        lines = list(cuscribe.read("job.out", grep=re.compile(r"\d")))
    assert [(x.rank, x.text, x.time) for x in lines] == [(0, "a 1", None), (1, "b 2", None)]


TEXTS = ["nan", "", "=1+1", "'quoted'", 'a,"b"', "-5", "größe"]


@scenario("pandas", "pyarrow")
def tables():
    with cuscribe.capture() as empty:
        pass
    with cuscribe.capture() as lines:
        for text in TEXTS:
            say(text)
    assert [line.text for line in lines] == TEXTS
    for view in (lines, cuscribe.read(), lines.filter(launch="1-7").filter(launch="1-9")):
        frame, table = view.to_pandas(), view.to_arrow()
        assert frame["text"].tolist() == table["text"].to_pylist() == TEXTS
        assert frame["launch"].tolist() == table["launch"].to_pylist() == list(range(1, 8))
        assert frame["rank"].isna().all() and table["rank"].null_count == 7
        assert frame["newline"].dtype == bool
    assert list(empty.to_pandas()) == empty.to_arrow().column_names == list(frame)


@scenario("numpy")
def tiles():
    with cuscribe.capture() as lines:
        say("pid (0, 0, 0) idx (%d) s: 1", 1, 4)
        say("u %d0%d", 2, 3)
    assert lines.tile("s").tolist() == [1] * 4
    assert lines.tile("u").tolist() == [[0, 100, 200], [1, 101, 201]]
    assert lines.tile("u", block=1).tolist() == [1, 101, 201]
    assert lines.filter(block=1).tile("u", block="0-1").tolist() == [1, 101, 201]
    assert cuscribe.read().tile("u").sum() == 603
    with raises(cuscribe.Error, "absent"):
        lines.tile("absent")


if __name__ == "__main__":
    SCENARIOS[sys.argv[1]]()
