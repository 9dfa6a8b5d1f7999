"""Plain `make` on a machine that lacks something."""

import subprocess

from support.runs import ROOT


def failed_make(tmp_path, *variables):
    command = ["make", "-j2", f"BUILD={tmp_path}/build", *variables]
    result = subprocess.run(command, cwd=ROOT, capture_output=True, text=True, timeout=120)
    assert result.returncode != 0
    assert "error:" not in result.stderr
    assert not list(tmp_path.rglob("*.o"))
    return result.stderr


def test_missing_libraries_are_named(tmp_path):
    for header in ("libdeflate.h", "lz4.h"):
        (tmp_path / header).write_text("#error not installed\n")
    said = failed_make(tmp_path, f"CPPFLAGS=-I{tmp_path}")
    assert "sudo apt install libdeflate-dev liblz4-dev\n" in said


def test_static_elfutils_that_do_not_link_name_the_variable(tmp_path):
    """As on Debian 13, libdw.a calls a function that it lacks."""
    source = "void absent(void); void dwarf_getsrclines(void) { absent(); }"
    member = tmp_path / "member"
    subprocess.run(["cc", "-xc", "-c", "-o", member, "-"], input=source, text=True, check=True)
    subprocess.run(["ar", "rcs", tmp_path / "libdw.a", member], check=True)
    flags = f"LDFLAGS=-L{tmp_path}"
    assert "make STATIC_ELFUTILS=0" in failed_make(tmp_path, flags, "STATIC_ELFUTILS=1")
    goal = f"{tmp_path}/build/obj/needs-met"
    command = ["make", f"BUILD={tmp_path}/build", flags, "STATIC_ELFUTILS=0", goal]
    subprocess.run(command, cwd=ROOT, check=True, timeout=120)


def test_a_missing_compiler_is_named(tmp_path):
    said = failed_make(tmp_path, f"CC={tmp_path}/absent")
    assert "sudo apt install gcc libc6-dev g++ zlib1g-dev " in said
