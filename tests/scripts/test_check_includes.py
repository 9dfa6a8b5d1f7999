"""scripts/check-includes, on small made-up trees."""

import subprocess
import sys

import pytest

from support.runs import ROOT


@pytest.fixture
def faults(tmp_path):
    """faults({FILE: [HEADER...]}) gives the lines of the report."""

    def check(tree):
        for name, headers in tree.items():
            path = tmp_path / name
            path.parent.mkdir(parents=True, exist_ok=True)
            spelled = (header if header[0] == "<" else f'"{header}"' for header in headers)
            path.write_text("".join(f"#include {header}\n" for header in spelled))
        command = [sys.executable, ROOT / "scripts/check-includes", tmp_path]
        result = subprocess.run(command, capture_output=True, text=True, timeout=60)
        assert (result.returncode, result.stderr) == (int(bool(result.stdout)), "")
        return result.stdout.splitlines()

    return check


def test_includes_that_point_down_pass(faults):
    tree = {
        "include/ring.h": ["<stdint.h>"],
        "src/base/span.h": ["ring.h"],
        "src/image/elf.h": ["base/span.h"],
        "src/symbols/lines.c": ["image/elf.h"],
        "src/log/entry.h": [],
        "src/log/read/reader.h": ["log/entry.h"],
        "src/log/read/reader.c": ["reader.h"],
        "src/log/log.c": ["read/reader.h"],
        "src/cli/main.c": ["log/read/reader.h"],
    }
    assert faults(tree) == []


@pytest.mark.parametrize(
    ("user", "used"),
    [
        ("include", "base"),
        ("src/base", "protocol"),
        ("src/printf", "log"),
        ("src/query", "cli"),
        ("src/query", "recorder"),
        ("src/recorder", "shim"),
        ("src/shim", "query"),
        ("src/shim", "log"),
    ],
)
def test_include_that_points_the_wrong_way(faults, user, used):
    assert faults({f"{user}/a.h": ["<stdio.h>", f"{used}/b.h"], f"src/{used}/b.h": []}) == [
        f"{user}/a.h:2: includes src/{used}/b.h, which {user} may not use"
    ]


@pytest.mark.parametrize("spelling", ["../cli/b.h", "<cli/b.h>"])
def test_other_spellings_of_a_path(faults, spelling):
    assert faults({"src/base/a.S": [spelling], "src/cli/b.h": []}) == [
        "src/base/a.S:1: includes src/cli/b.h, which src/base may not use"
    ]


def test_header_beside_the_file_comes_before_one_of_the_same_name(faults):
    tree = {"include/a.h": [], "src/cli/a.h": ["b.h"], "src/cli/b.h": ["a.h"]}
    assert faults(tree)[0] == "circle: src/cli/a -> src/cli/b -> src/cli/a"


def test_circle_through_source_files_and_their_headers(faults):
    tree = {f"src/cli/{name}.h": [] for name in "abc"}
    tree |= {"src/cli/a.c": ["a.h", "b.h"], "src/cli/b.c": ["c.h"], "src/cli/c.c": ["a.h"]}
    assert faults(tree) == [
        "circle: src/cli/a -> src/cli/b -> src/cli/c -> src/cli/a",
        "  src/cli/a.c:2: includes src/cli/b.h",
        "  src/cli/b.c:1: includes src/cli/c.h",
        "  src/cli/c.c:1: includes src/cli/a.h",
    ]


@pytest.mark.parametrize(("one", "other"), [("image", "symbols"), ("log/read", "log/write")])
def test_circle_of_folders_whose_files_have_none(faults, one, other):
    tree = {
        f"src/{one}/a.c": [f"{other}/b.h"],
        f"src/{other}/b.h": [],
        f"src/{other}/c.c": [f"{one}/d.h"],
        f"src/{one}/d.h": [],
    }
    assert faults(tree)[0] == f"circle: src/{one}/ -> src/{other}/ -> src/{one}/"


def test_circle_of_a_file_and_a_subfolder(faults):
    tree = {"src/cli/a.h": ["run/b.h"], "src/cli/run/b.h": [], "src/cli/run/c.c": ["cli/a.h"]}
    assert faults(tree)[0] == "circle: src/cli/a -> src/cli/run/ -> src/cli/a"


def test_new_folder_must_be_given_a_place(faults):
    assert faults({"src/new/a.c": []}) == [
        "src/new: has no place in LAYERS of scripts/check-includes"
    ]


def test_a_struct_tag_is_defined_once(faults, tmp_path):
    (tmp_path / "src/base").mkdir(parents=True)
    for name in "ab":
        text = f"struct walk {{\n}};\nstruct {name} {{\n}};\n"
        (tmp_path / f"src/base/{name}.c").write_text(text)
    assert faults({}) == ["struct walk: defined in src/base/a.c and in src/base/b.c"]
