"""Which launch `last` calls likely, and above all when it names none."""

import pytest

from cli.writer import objects, out

GIB, MIB = 1 << 30, 1 << 20
A, B, FAR = 0x7F00_0000_0000, 0x7E00_0000_0000, 0x7000_0000_0000
NULL = {"type": "float*", "value": "0x0", "memory": "null"}


def pointer(base, size=MIB, state="live", at=0, **fields):
    place = {"memory": "device", "base": hex(base), "size": size, "state": state}
    return {"type": "float*", "value": hex(base + at), **place, **fields}


FREED, OTHER = pointer(A, state="freed"), pointer(B)


def give(log, launch, arguments, **head):
    log.note("arguments", id=launch, **{"listed": len(arguments), **head})
    for index, fields in enumerate(arguments):
        log.note("argument", id=launch, index=index, **{"bytes": 8, **fields})


def crash(writer, address, launches, *, exact=0, unlisted=0, last=None):
    """`launches` maps each id to its arguments. `last` adds one more suspect to the log."""
    log = writer().note("error", code=700, name="CUDA_ERROR_ILLEGAL_ADDRESS")
    log.note("bad-address", address=hex(address), exact=exact, space="global")
    for launch, arguments in launches.items():
        give(log.note("inflight", id=launch, why="error", stream="default"), launch, arguments)
    if last:
        last(log)
    listed = len(launches) + bool(last)
    return log.note("left-out", why="error", listed=listed, queued=0, unlisted=unlisted).close()


def culprit(path):
    return objects("last", path)[0]["culprit"]


def likely(path):
    found = culprit(path)
    assert not found["certain"]
    return found["likely"] and (found["likely"]["kernel"], found["likely"]["launch"])


@pytest.mark.parametrize(
    ("address", "given", "reason"),
    [
        (A + 4096, FREED, "the freed allocation"),
        (0, NULL, "a null pointer"),
        (0x5500_1000, {"value": "0x55001010", "memory": "host"}, "to no known allocation"),
        (0, {**NULL, "value": "0x8", "memory": "unknown"}, "a pointer close to null"),
        (A + MIB, pointer(A), "whose overrun"),
        (A + 19 * MIB, pointer(A, 10 * MIB), "whose overrun"),
        (A - 8 * GIB, pointer(A, 9 * GIB), "wrapped 32-bit"),
        (A + 16 * GIB - 4096, pointer(A), "wrapped 32-bit"),
    ],
)
def test_evidence_that_fits_one_launch_makes_it_likely(writer, address, given, reason):
    path = crash(writer, address, {"a#1": [OTHER], "b#1": [OTHER, given], "c#1": []})
    found = culprit(path)
    assert likely(path) == ("b", 1)
    assert reason in found["likely"]["reason"]
    assert found["address"]["argument"] == 1
    assert found["address"]["offset"] == address - int(given["value"], 16)
    assert found["address"]["wrapped"] == ("wrapped" in reason)
    assert [each["value"] for each in found["arguments"]] == [OTHER["value"], given["value"]]


@pytest.mark.parametrize(
    ("address", "mine", "theirs"),
    [
        (A, FREED, pointer(A, state="freed", at=512)),
        (A, FREED, pointer(A, state="free-queued")),
        (0, NULL, {"value": "0x0"}),
        (0, NULL, {"bytes": 16, "value": "01" * 8 + "00" * 8}),
        (A + MIB, pointer(A), pointer(A - 500 * MIB)),
        (A, pointer(A), OTHER),
        (FAR, FREED, OTHER),
        (A - 8 * GIB, pointer(A, 7 * GIB), OTHER),
    ],
)
def test_evidence_that_fits_two_kernels_or_none_names_none(writer, address, mine, theirs):
    assert likely(crash(writer, address, {"a#1": [mine], "b#1": [theirs]})) is None


def test_the_first_page_has_a_name(writer):
    assert "  access: in the null page\n" in out("last", crash(writer, 0, {"a#1": [NULL]}))


@pytest.mark.parametrize(
    ("theirs", "is_told"), [(OTHER, True), (pointer(A + 2047 * GIB), False), ({}, False)]
)
def test_an_address_far_from_all_pointers_is_called_so(writer, theirs, is_told):
    text = out("last", crash(writer, A + 2048 * GIB, {"a#1": [pointer(A)], "b#1": [theirs]}))
    assert ("nearest pointer is 2.0 TiB away" in text) == is_told
    assert ("nearest pointer" in text) == is_told


@pytest.mark.parametrize("count", range(3, 9))
def test_the_brief_verdict_never_ends_on_a_heading(writer, count):
    path = crash(writer, A, {"a#1": [FREED] * count, "b#1": [OTHER]})
    *rows, rest, _ = out("last", "--brief", path).splitlines()
    assert not rows[-1].endswith(":") and rest.startswith("  ")


def suspect(log, **fields):
    return log.note("inflight", id="z#1", why="error", **fields)


@pytest.mark.parametrize(
    "last",
    [
        suspect,
        lambda log: suspect(log, op="copy", bytes=4),
        lambda log: give(suspect(log, op="copy", bytes=GIB), "z#1", [pointer(A - MIB)]),
        lambda log: give(suspect(log), "z#1", [OTHER], listed=2),
        lambda log: give(suspect(log), "z#1", [{"bytes": 8000}]),
        lambda log: give(suspect(log), "y#1", [OTHER]),
        lambda log: give(suspect(log, nodes=2), "z#1", [OTHER]),
        lambda log: give(suspect(log, nodes=1), "z#1", [OTHER], opaque=1),
    ],
)
def test_a_suspect_that_is_not_known_in_full_forbids_a_guess(writer, last):
    assert likely(crash(writer, A, {"a#1": [FREED]}, last=last)) is None


def test_a_replay_that_is_known_in_full_does_not(writer):
    def replay(log):
        give(suspect(log, nodes=1), "z#1", [OTHER])

    assert likely(crash(writer, A, {"a#1": [FREED]}, last=replay)) == ("a", 1)


def test_a_replay_with_unchecked_copies_has_no_arguments_of_the_culprit(writer):
    def replay(log):
        give(suspect(log, nodes=1, transfers="unchecked"), "z#1", [OTHER], opaque=1)

    path = crash(writer, A, {}, last=replay)
    assert not culprit(path)["arguments"]
    assert ", with copies or memsets that may be to blame" in out("last", path)


def test_a_launch_given_the_misaligned_address_may_add_to_it(writer):
    launches = {"a#1": [pointer(A)], "a#2": [pointer(A, at=2)], "a#3": [pointer(A, at=8)]}
    assert likely(crash(writer, A + 2, launches, exact=1)) == ("a", None)


def test_a_sole_suspects_far_pointer_is_not_called_nearest(writer):
    path = crash(writer, A + 1024 * GIB - 4096, {"a#1": [pointer(A)]})
    assert culprit(path)["address"]["argument"] is None
    assert "nearest pointer is 1.0 TiB away: look for a bad index" in out("last", path)


def test_an_unlisted_launch_forbids_a_guess(writer):
    assert likely(crash(writer, A, {"a#1": [FREED], "b#1": [OTHER]}, unlisted=1)) is None


@pytest.mark.parametrize(
    ("second", "launch"), [(FREED, 2), (pointer(A, state="freed", at=8), None)]
)
def test_the_first_of_a_kernel_is_named_only_among_equal_launches(writer, second, launch):
    launches = {"a#1": [pointer(A)], "a#2": [FREED], "a#3": [second], "b#1": [OTHER]}
    assert likely(crash(writer, A, launches)) == ("a", launch)


def test_among_tensors_in_one_allocation_the_nearest_is_the_one_below(writer):
    tensors = [pointer(A, at=at) for at in (0, 4096, 8192)]
    found = culprit(crash(writer, A + 8191, {"a#1": tensors}, exact=1))
    assert (found["address"]["argument"], found["address"]["offset"]) == (1, 4095)
    assert found["certain"] and found["likely"] is None


def test_the_text_gives_the_distance_and_the_arguments(writer):
    logits = pointer(A, 5 * GIB, name="logits", type="!tt.ptr<bf16>")
    stride = {"name": "stride", "type": "i32", "bytes": 4, "value": 128256}
    scratch = {**NULL, "type": "triton-scratch"}
    text = out("last", crash(writer, A - 4 * GIB, {"lse#3": [logits, stride, scratch], "b#1": []}))
    assert (
        "  nearest pointer: argument 0 (logits); the page is 4.0 GiB below it, which fits a wrapped"
        " 32-bit index of 2-byte elements\n"
        "  arguments of lse#3:\n"
        "    0  logits  !tt.ptr<bf16>   0x7f0000000000  start of 5.0 GiB\n"
        "    1  stride  i32             128256\n"
        "  suspects"
    ) in text
