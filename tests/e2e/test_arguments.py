"""Arguments and allocations, from the hooks to `last`. arguments.c has the scenarios."""

import pytest

from e2e.playing import finish, meeting, recorder_of, told
from support.builds import needs_plain_build
from support.processes import kibibytes
from support.runs import BUILD, SHIM, scene, verb

MIB = 1 << 20
USUAL = [("int", "-7"), ("float", "0.1"), ("unsigned long", str(1 << 40))]
WITH_QUEUE = ("env", f"LD_PRELOAD={SHIM} {BUILD / 'e2e/uvm.so'}")
TTIR = """module {
  tt.func public @lse(%s: !tt.ptr<bf16> {tt.divisibility = 16 : i32} loc("x, (y"(#loc)), \
%%stride: i32 loc("stride"(#loc))) attributes {noinline = false} {
"""


@pytest.fixture
def start(capture):
    def started(*scenario, before=(), env=None, **options):
        env = {"LD_LIBRARY_PATH": BUILD / "standin", **(env or {})}
        program = BUILD / "e2e/arguments"
        return capture.start(*before, program, *scenario, env=env, ring_size="1M", **options)

    return started


def behind_the_gate(run):
    return [each for each in scene(finish(run))["culprit"]["suspects"] if each["kernel"] != "gate"]


def typed(arguments):
    return [(each["type"], each["value"]) for each in arguments]


def memory(pointer):
    found = pointer["memory"]
    return pointer["points_to"], *(
        (found["offset"], found["size"], found["freed"]) if found else ()
    )


def test_every_form_of_launch_gives_its_arguments(start):
    run = start("forms")
    suspects = behind_the_gate(run)
    assert [each["kernel"] for each in suspects] == ["scale"] * 5 + ["talk"] * 5
    for each in suspects:
        assert typed(each["arguments"]) == [("float const*", *told(run, "data")), *USUAL]
        assert memory(each["arguments"][0]) == ("device", 256, MIB, False)


def test_each_kind_of_memory_is_told(start):
    *plain, packed, huge = behind_the_gate(start("kinds"))
    assert [memory(each["arguments"][0]) for each in plain] == [
        ("device", 512, 5120, False),
        ("managed", 0, 3000, False),
        ("pinned", 0, 2000, False),
        ("registered", 0, 4096, False),
        ("stream-ordered", 0, 1000, False),
        ("mapped", 0, MIB, False),
        ("imported", 0, 512, False),
        ("device", 8, MIB, True),
        ("host",),
        ("null",),
        ("unknown",),
    ]
    (struct,) = packed["arguments"]
    assert (struct["type"], struct["bytes"]) == ("Params", 40)
    assert struct["value"].startswith("0700000000000000")
    assert [(each["at"], *memory(each)) for each in struct["pointers"]] == [
        (8, "managed", 16, 3000, False),
        (24, "device", 0, MIB, True),
    ]
    assert [(each["bytes"], each["value"]) for each in huge["arguments"]] == [
        (8000, None),
        (8, None),
    ]
    assert [each["at"] for each in huge["arguments"][0]["pointers"]] == [8]


def test_a_number_is_not_taken_for_host_memory(start):
    scale, packed = (each["arguments"] for each in behind_the_gate(start("low")))
    assert [each["points_to"] for each in scale] == ["host", None, None, None]
    assert packed[0]["pointers"] == []


def test_a_stream_ordered_free_counts_only_behind_it_in_its_stream(start):
    states = {
        each["launch"]: each["arguments"][0]["memory"]["state"]
        for each in behind_the_gate(start("ordered"))
    }
    assert states == {1: "live", 2: "freed", 3: "free-queued"}


def test_the_first_launch_with_a_dangling_pointer_is_likely(start):
    run = finish(start("dangling"))
    culprit = scene(run)["culprit"]
    freed = [
        each["arguments"][0]["memory"]["freed"] for each in culprit["suspects"] if each["arguments"]
    ]
    assert freed == [False, False, True, True]
    assert (culprit["likely"]["launch"], culprit["certain"], culprit["launch"]) == (3, False, None)
    text = verb("last", run.log_folder).stdout
    assert "likely scale#3: the first of 2 launches given freed memory\n" in text
    assert "start of 1.0 MiB, FREED\n" in text


def test_the_address_is_set_beside_the_arguments(start):
    run = finish(start("dangling", "address", before=WITH_QUEUE))
    culprit = scene(run)["culprit"]
    address = culprit["address"]
    assert (address["argument"], address["offset"]) == (0, 8192)
    assert memory(address) == ("device", 8192, MIB, True)
    assert culprit["likely"]["launch"] == 3
    assert "8.0 KiB into 1.0 MiB, FREED 0." in verb("last", run.log_folder).stdout


def test_earlier_launches_with_the_culprits_memory_are_marked(start):
    run = finish(start("neighbours", blame=True))
    assert [each["shares"] for each in scene(run)["culprit"]["before"]] == [
        {"argument": 0, "offset": 0},
        None,
        {"argument": 0, "offset": -512},
    ]
    assert "same allocation as argument 0, 512 B below it\n" in verb("last", run.log_folder).stdout


@pytest.mark.parametrize("blocking", ["0", "1"])
def test_a_refused_launch_is_read_with_care(start, blocking):
    finish(start("refused", door="stock"))
    run = finish(start("refused", env={"CUDA_LAUNCH_BLOCKING": blocking}))
    first, *others = (each["arguments"] for each in scene(run)["failures"])
    assert typed(first)[1:] == USUAL
    assert others == [[]] * 12
    assert "  arguments of scale#1:\n" in verb("last", run.log_folder).stdout


def test_each_replay_keeps_the_arguments_that_it_was_given(start):
    run = start("replays")
    offsets = [
        [node["arguments"][0]["memory"]["offset"] for node in replay["kernels"]]
        for replay in behind_the_gate(run)
    ]
    assert offsets == [[0, 1, 2], [0, 100, 2], [10, 11, 12]]
    likely = scene(run)["culprit"]["likely"]
    assert (likely["kernel"], likely["launch"]) == ("scale", 5)


def test_a_graphs_memset_of_live_memory_leaves_its_node_likely(start):
    likely = scene(finish(start("transfers", "kernel")))["culprit"]["likely"]
    assert (likely["kernel"], likely["launch"]) == ("scale", 2)


def test_a_graphs_memset_of_freed_memory_is_named(start):
    run = finish(start("transfers", "memset"))
    assert scene(run)["culprit"]["likely"] is None
    assert ", with a copy or memset of FREED memory" in verb("last", run.log_folder).stdout


def test_a_disabled_memset_is_not_said_to_use_freed_memory(start):
    text = verb("last", finish(start("transfers", "disabled")).log_folder).stdout
    assert "a graph of 2 kernels" in text and "FREED" not in text


def test_the_end_of_a_range_is_no_wild_pointer(start):
    (launch,) = behind_the_gate(start("range-end"))
    assert memory(launch["arguments"][0]) == ("device", MIB + 1, MIB + 1, False)


def test_an_old_driver_gives_no_arguments_and_no_guess(start):
    culprit = scene(finish(start("dangling", env={"STANDIN_QUIRKS": "old-driver"})))["culprit"]
    assert [each["arguments"] for each in culprit["suspects"]] == [[]] * 5
    assert culprit["likely"] is None


@pytest.mark.parametrize(
    ("twin", "names"), [("%logits", ["logits", "stride"]), ("%other", [None, None])]
)
def test_names_come_from_beside_the_same_cubin(start, tmp_path, twin, names):
    cache = tmp_path / "cache"
    cache.mkdir()
    run = start("triton", env={"TRITON_CACHE_DIR": cache})
    with meeting(run, "cached"):
        cubin = (run.folder / "lse.cubin").read_bytes()
        changed = cubin[:99] + bytes([cubin[99] ^ 1]) + cubin[100:]
        for at, (code, name) in enumerate([(changed, "%stale"), (cubin, "%logits"), (cubin, twin)]):
            (folder := cache / str(at)).mkdir()
            (folder / "lse.cubin").write_bytes(code)
            (folder / "lse.ttir").write_text(TTIR % name)
    arguments = behind_the_gate(run)[0]["arguments"]
    assert [each["name"] for each in arguments] == [*names, None, None]
    assert arguments[1]["value"] == ("128256" if names[0] else "0x1f500")
    assert memory(arguments[0]) == ("device", 0, MIB, False)


@needs_plain_build
def test_memory_stays_flat_and_a_healthy_log_has_no_arguments(start):
    run = start("churn", 300_000)
    sizes = []
    for name in ("warm", "done"):
        with meeting(run, name) as application:
            sizes.append(
                [kibibytes(pid, "status", "RssAnon") for pid in (application, recorder_of(run))]
            )
    assert all(0 < later < earlier + 2048 for earlier, later in zip(*sizes))
    assert not finish(run).log.notes("arguments")
