"""With no flag, `last` has each suspect's arguments, the memory behind them, and the likely one."""

import sys

import pytest

from gpu.programs import FRAMEWORKS, PROGRAMS, needs_module
from support.runs import scene, verb

ARGUMENTS = PROGRAMS / "arguments"
MIB = 1 << 20


def crash(capture, *command, status=0, env=None):
    """Prints all that is known, for pytest to show if the test fails."""
    run = capture(*command, status=status, env={"CUSCRIBE_DEBUG": 1, **(env or {})})
    traces = [row for row in run.stderr.splitlines() if "no parameters" in row]
    print(run.stdout, *traces[:9], verb("last", "--all", run.log_folder).stdout[:9000], sep="\n")
    return run, scene(run)["culprit"]


def memory(pointer):
    found = pointer["memory"]
    return pointer["points_to"], *(
        (found["offset"], found["size"], found["freed"]) if found else ()
    )


def likely(culprit):
    return culprit["likely"] and (culprit["likely"]["kernel"], culprit["likely"]["launch"])


def test_a_dangling_pointer_names_its_first_launch(capture):
    _, culprit = crash(capture, ARGUMENTS, "dangling")
    assert likely(culprit) == ("scale", 2) and not culprit["certain"]
    table, data, *numbers = culprit["arguments"]
    assert (table["type"], memory(table)) == ("float const*", ("device", 0, 64 * MIB, True))
    assert memory(data) == ("device", 16, 4 * MIB, False)
    assert [each["value"] for each in numbers] == ["2048", "0.1"]
    assert (culprit["address"]["argument"], culprit["address"]["offset"]) == (0, 8192)


@pytest.mark.parametrize("how", ["node", "update"])
def test_a_changed_node_is_found_in_its_graph(capture, how):
    _, culprit = crash(capture, ARGUMENTS, "replays", how)
    assert likely(culprit) == ("scale", 6)
    assert memory(culprit["arguments"][0]) == ("device", 0, 64 * MIB, True)


def test_pointers_are_found_in_structs_and_tensor_maps(capture):
    run, culprit = crash(capture, ARGUMENTS, "kinds")
    given = {each["kernel"]: each["arguments"] for each in culprit["suspects"]}
    params, tensor_map = given["packed"]
    assert [memory(each) for each in params["pointers"] if each["at"]] == [
        ("managed", 0, 3000, False),
        ("pinned", 0, 2000, False),
        ("device", 0, 5120, False),
        ("stream-ordered", 0, 1000, False),
        ("variable", 0, 400, False),
        ("host",),
    ]
    assert memory(given["innocent"][0]) == ("stream-ordered", 0, 1000, True)
    if "map 0" not in run.stdout:
        pytest.skip("the rest passed, but this GPU has no tensor maps")
    assert ("device", 1024, 4 * MIB, False) in map(memory, tensor_map["pointers"])


@pytest.mark.parametrize("blocking", [0, 1])
def test_refused_launches_end_as_on_stock(capture, blocking):
    env = {"CUDA_LAUNCH_BLOCKING": blocking}
    run, culprit = crash(capture, ARGUMENTS, "refused", env=env)
    assert run.stdout == capture(ARGUMENTS, "refused", door="stock", env=env).stdout
    for arguments in (scene(run)["failures"][0]["arguments"], culprit["arguments"]):
        assert arguments[0]["points_to"] == "null"
        assert [each["value"] for each in arguments[2:]] == ["5", "2.5"]


def test_an_ipc_handle_opens_as_on_stock(capture):
    assert capture(ARGUMENTS, "share").stdout == capture(ARGUMENTS, "share", door="stock").stdout


@pytest.mark.slow
@needs_module("triton")
def test_a_wrapped_index_is_told_in_tritons_names(capture):
    _, culprit = crash(capture, sys.executable, FRAMEWORKS / "wrapped_index.py", status=1)
    for each in culprit["suspects"]:
        pointers = [one for given in each["arguments"] for one in (given, *given["pointers"])]
        assert any(one["points_to"] == "device" for one in pointers), each["kernel"]
    assert likely(culprit) == ("first_column", 2)
    assert (culprit["address"]["argument"], culprit["address"]["wrapped"]) == (0, True)
    assert [(each["name"], each["type"]) for each in culprit["arguments"][:3]] == [
        ("logits", "!tt.ptr<bf16>"),
        ("out", "!tt.ptr<f32>"),
        ("stride", "i32"),
    ]
