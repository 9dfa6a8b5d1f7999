"""Each way to install gives a cuscribe that captures a program's output with the checkout gone."""

import os
import shutil
import subprocess
import sys
import tarfile
import zipfile
from pathlib import Path

import pytest

from support.logs import Log
from support.runs import BUILD, ROOT

SHARED_FILES = ["share/man/man1/cuscribe.1", "share/bash-completion/completions/cuscribe"]
NOTICES = [f"share/doc/cuscribe/{name}" for name in ("LICENSE", "NOTICE", "LGPL-3", "GPL-3")]


def sh(*command, **how):
    result = subprocess.run([str(word) for word in command], capture_output=True, text=True, **how)
    assert result.returncode == 0, result.stdout[-2000:] + result.stderr[-2000:]
    return result.stdout


def files_in(folder):
    return sorted(str(path.relative_to(folder)) for path in folder.rglob("*") if path.is_file())


@pytest.fixture
def checkout(tmp_path):
    """A copy of the sources as they stand, which the test removes before it uses the result."""
    copy = tmp_path / "checkout"
    leave_out = shutil.ignore_patterns(".git", "build", "dist", "__pycache__", "cuscribe-logs")
    shutil.copytree(ROOT, copy, ignore=leave_out)
    return copy


@pytest.fixture
def venv(tmp_path):
    sh(sys.executable, "-m", "venv", tmp_path / "venv")
    return tmp_path / "venv"


def make(checkout, *arguments):
    sh("make", f"-j{len(os.sched_getaffinity(0))}", "CFLAGS=-O0", *arguments, cwd=checkout)


def pip(venv, *arguments):
    sh(venv / "bin/pip", "--disable-pip-version-check", "--no-cache-dir", *arguments)


def assert_captures(prefix, tmp_path):
    """By `run` and by bare preload, with nothing on PATH but the installed tool."""
    tool = prefix / "bin/cuscribe"
    assert tool.read_bytes().startswith(b"\x7fELF")
    library = sh(tool, "--library").strip()
    assert library.startswith(f"{prefix}/")
    assert b"CUSCRIBE_TEST" not in tool.read_bytes() + Path(library).read_bytes()
    variables = {"PATH": str(tool.parent), "LD_LIBRARY_PATH": str(BUILD / "standin")}
    demo = [BUILD / "standin/demo"]
    doors = {"run": (["cuscribe", "run", *demo], {}), "bare": (demo, {"LD_PRELOAD": library})}
    for door, (command, preload) in doors.items():
        if door == "bare" and " " in library:
            continue  # LD_PRELOAD has no way to write a space.
        folder = tmp_path / door
        echo = sh(*command, env={**variables, **preload, "CUSCRIBE_DIR": str(folder)}, timeout=120)
        (path,) = folder.iterdir()
        log = Log(path)
        log.assert_complete()
        assert log.total("lines") == echo.count("\n") > 0
        assert log.total("fifo_lines") == 0
        sh(tool, "check", folder)


def assert_package_captures(python, tmp_path, **variables):
    """With no preload, and no help from PATH in finding the tool."""
    program = "import cuscribe, standin\ncuscribe.start(echo='off')\n"
    program += "with cuscribe.capture() as lines: standin.play('launch alpha')\nprint(len(lines))"
    shutil.copy(ROOT / "tests/python/standin.py", tmp_path)
    variables |= {"LD_LIBRARY_PATH": BUILD / "standin", "PLAYER": BUILD / "reach/player.so"}
    assert sh(python, "-c", program, env=variables, cwd=tmp_path, timeout=60) == "8\n"


def test_make_install_moved_and_uninstalled(checkout, tmp_path):
    places = [f"DESTDIR={tmp_path}/stage", "PREFIX=/opt/x", "LIBDIR=/opt/x/lib/deep/er"]
    make(checkout)
    make(checkout, "install", *places)
    moved = tmp_path / "moved here"
    shutil.copytree(tmp_path / "stage/opt/x", moved)
    programs = ["bin/cuscribe", "lib/deep/er/cuscribe/libcuscribe.so"]
    assert files_in(moved) == sorted(
        [*programs, *SHARED_FILES, *NOTICES, "share/zsh/site-functions/_cuscribe"]
    )
    make(checkout, "uninstall", *places)
    assert files_in(tmp_path / "stage") == []
    shutil.rmtree(checkout)
    assert_captures(moved, tmp_path)


def test_pip_from_a_git_url(checkout, venv, tmp_path):
    identity = ["-c", "user.name=test", "-c", "user.email=test@example.invalid"]
    for arguments in ["init"], ["add", "."], [*identity, "commit", "--no-gpg-sign", "-m", "test"]:
        sh("git", *arguments, cwd=checkout)
    pip(venv, "install", "--no-index", f"git+file://{checkout}")
    shutil.rmtree(checkout)
    (wheel,) = venv.glob("lib/*/site-packages/cuscribe-*.dist-info/WHEEL")
    assert "Tag: py3-none-linux_" in wheel.read_text()
    assert set(SHARED_FILES) <= set(files_in(venv))
    assert_captures(venv, tmp_path)
    assert_package_captures(venv / "bin/python", tmp_path)
    assert list(venv.glob("lib/*/site-packages/cuscribe/py.typed"))
    pip(venv, "uninstall", "-y", "cuscribe")
    assert [name for name in files_in(venv) if "cuscribe" in name] == []


@pytest.mark.skipif(not shutil.which("micromamba"), reason="the portable wheel needs micromamba")
def test_the_portable_wheel(checkout, venv, tmp_path):
    # The toolchain is large, so it is kept from run to run.
    toolchain = {"CUSCRIBE_WHEEL_TOOLCHAIN": str(ROOT / "build/wheel-toolchain")}
    built = sh(checkout / "scripts/build-wheel", tmp_path, env={**os.environ, **toolchain})
    sources, wheel = built.splitlines()
    shutil.rmtree(checkout)
    assert "-manylinux_2_28_" in wheel
    with zipfile.ZipFile(wheel) as archive, tarfile.open(sources) as source_archive:
        assert any(name.endswith("elfutils/COPYING-LGPLV3") for name in archive.namelist())
        assert any(name.endswith("/src/cli/main.c") for name in source_archive.getnames())
    pip(venv, "install", "--no-index", wheel)
    assert "PATH" not in sh(
        "objdump", "-p", venv / "bin/cuscribe", venv / "libexec/cuscribe/libcuscribe.so"
    )
    assert_captures(venv, tmp_path)
    pip(venv, "install", "--no-index", "--target", tmp_path / "site", wheel)
    assert_package_captures(sys.executable, tmp_path, PYTHONPATH=tmp_path / "site")
    usage = sh(sys.executable, "-m", "pytest", "--help", env={"PYTHONPATH": tmp_path / "site"})
    assert "--cuscribe" in usage


def test_a_portable_tag_is_refused_for_programs_that_need_more(tmp_path, monkeypatch):
    monkeypatch.syspath_prepend(ROOT / "scripts")
    import wheel_backend

    for name in wheel_backend.BINARIES:
        (tmp_path / name).parent.mkdir(parents=True)
        shutil.copy(BUILD / "cuscribe", tmp_path / name)
    monkeypatch.setenv("CUSCRIBE_WHEEL_GLIBC", "2.17")
    with pytest.raises(
        SystemExit, match=r"would not run on glibc 2\.17 alone: it needs .*GLIBC_2\.25"
    ):
        wheel_backend.platform_tag(tmp_path)


@pytest.mark.skipif(not shutil.which("dpkg-shlibdeps"), reason="a .deb needs dpkg-dev")
def test_the_deb(checkout, tmp_path):
    package = sh(checkout / "scripts/build-deb", tmp_path).strip()
    shutil.rmtree(checkout)
    assert "libdw1" in sh("dpkg-deb", "--field", package, "Depends")
    sh("dpkg-deb", "--extract", package, tmp_path / "root")
    prefix = tmp_path / "root/usr"
    assert "libzstd" not in sh("objdump", "-p", prefix / "lib/cuscribe/libcuscribe.so")
    assert_captures(prefix, tmp_path)
