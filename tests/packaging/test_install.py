"""Each way to install gives a cuscribe that captures a program's output with the checkout gone."""

import json
import os
import platform
import re
import shutil
import subprocess
import sys
import tarfile
import zipfile
from pathlib import Path

import pytest

from support.builds import python_path
from support.logs import Log
from support.runs import BUILD, ROOT

SHARED_FILES = ["share/man/man1/cuscribe.1", "share/bash-completion/completions/cuscribe"]
NOTICES = [f"share/doc/cuscribe/{name}" for name in ("LICENSE", "NOTICE", "LGPL-3", "GPL-3")]
(VERSION,) = re.findall(r'VERSION "(.+)"', (ROOT / "src/protocol/version.h").read_text())
# The stock Pythons of RHEL 8, Debian 10 and Ubuntu 20.04.
OLD_PYTHONS = ["python3.6", "python3.7", "python3.8"]


def sh(*command, **how):
    result = subprocess.run([str(word) for word in command], capture_output=True, text=True, **how)
    assert result.returncode == 0, result.stdout[-2000:] + result.stderr[-2000:]
    return result.stdout


def files_in(folder):
    return sorted(str(path.relative_to(folder)) for path in folder.rglob("*") if path.is_file())


def copy_sources(copy):
    leave_out = shutil.ignore_patterns(".git", "build", "dist", "__pycache__", "cuscribe-logs")
    shutil.copytree(ROOT, copy, ignore=leave_out)
    return copy


@pytest.fixture
def checkout(tmp_path):
    """A copy of the sources as they stand, which the test removes before it uses the result."""
    return copy_sources(tmp_path / "checkout")


@pytest.fixture(scope="module")
def portable(tmp_path_factory):
    """The source archive and the wheel of scripts/build-wheel, with their checkout gone."""
    if not shutil.which("micromamba"):
        pytest.skip("the portable wheel needs micromamba")
    folder = tmp_path_factory.mktemp("portable")
    checkout = copy_sources(folder / "checkout")
    # The toolchain is large, so it is kept from run to run.
    toolchain = {"CUSCRIBE_WHEEL_TOOLCHAIN": str(ROOT / "build/wheel-toolchain")}
    built = sh(checkout / "scripts/build-wheel", folder, env={**os.environ, **toolchain})
    shutil.rmtree(checkout)
    return built.splitlines()


def checker(name):
    program = ROOT / "build/wheel-checkers/bin" / name
    if not program.exists():
        pytest.skip(f"{name} is not installed: scripts/test does that")
    return program


def need_python(name):
    return python_path(name) or pytest.skip(f"{name} is not on PATH")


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
    assert sh(tool, "--version") == f"cuscribe {VERSION}\n"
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
        environment = {**variables, **preload, "CUSCRIBE_DIR": str(folder)}
        echo = sh(*command, env=environment, cwd=tmp_path, timeout=120)
        (path,) = folder.iterdir()
        log = Log(path)
        log.assert_complete()
        assert log.total("lines") == echo.count("\n") > 0
        assert log.total("fifo_lines") == 0
        sh(tool, "check", folder)
        assert sh(tool, "show", "--count", folder) == f"{log.total('lines')}\n"
        assert f" version={VERSION} " in sh(tool, "show", "--notes", "--max-count=1", folder)


def assert_package_captures(python, tmp_path, **variables):
    """With no preload, and no help from PATH in finding the tool."""
    program = "import cuscribe, standin\ncuscribe.start(echo='off')\n"
    program += "with cuscribe.capture() as lines: standin.play('launch alpha')\n"
    program += "print(len(lines), cuscribe.__version__)"
    shutil.copy(ROOT / "tests/python/standin.py", tmp_path)
    variables |= {"LD_LIBRARY_PATH": BUILD / "standin", "PLAYER": BUILD / "reach/player.so"}
    assert sh(python, "-c", program, env=variables, cwd=tmp_path, timeout=60) == f"8 {VERSION}\n"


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


def test_the_portable_wheel(portable, venv, tmp_path):
    sources, wheel = portable
    assert f"/cuscribe-{VERSION}-py3-none-manylinux_2_28_" in wheel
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


def test_twine_accepts_the_wheel_and_its_sources(portable):
    assert sh(checker("twine"), "--no-color", "check", "--strict", *portable).count("PASSED") == 2


def test_auditwheel_agrees_with_the_tag(portable):
    audit = json.loads(sh(checker("auditwheel"), "show", "--json", portable[1]))
    glibc = re.fullmatch(rf"manylinux_2_(\d+)_{platform.machine()}", audit["overall_tag"])
    assert int(glibc[1]) <= 28
    assert not audit["external_libs"]


@pytest.mark.parametrize("name", OLD_PYTHONS)
def test_an_old_python_gets_the_program_and_keeps_its_pytest(name, portable, tmp_path):
    venv = tmp_path / "venv"
    sh(need_python(name), "-m", "venv", venv)
    pip(venv, "install", "pip>=20.3", "pytest")  # An older pip does not know the wheel's tag.
    pip(venv, "install", "--no-index", portable[1])
    assert_captures(venv, tmp_path)
    refusal = subprocess.run([venv / "bin/python", "-c", "import cuscribe"], capture_output=True)
    assert b"ImportError: the cuscribe package needs Python 3.9" in refusal.stderr
    (tmp_path / "test_own.py").write_text("def test_own(): pass")
    assert "1 passed" in sh(venv / "bin/pytest", "test_own.py", cwd=tmp_path)


@pytest.mark.parametrize("name", OLD_PYTHONS)
def test_an_old_python_runs_the_backend(name, tmp_path):
    program = "import wheel_backend; print(wheel_backend.build_sdist('.'))"
    built = sh(
        need_python(name), "-Bc", program, env={"PYTHONPATH": ROOT / "scripts"}, cwd=tmp_path
    )
    assert built == f"cuscribe-{VERSION}.tar.gz\n"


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
    assert sh("dpkg-deb", "--field", package, "Version") == f"{VERSION}\n"
    sh("dpkg-deb", "--extract", package, tmp_path / "root")
    prefix = tmp_path / "root/usr"
    assert "libzstd" not in sh("objdump", "-p", prefix / "lib/cuscribe/libcuscribe.so")
    assert_captures(prefix, tmp_path)
