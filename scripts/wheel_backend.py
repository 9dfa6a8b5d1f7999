"""Builds the wheel for pip (PEP 517): what `make install` installs, and the Python package.

Make's own variables, such as CC and STATIC, pass through the environment. scripts/build-wheel
also sets CUSCRIBE_WHEEL_GLIBC, which asks for a manylinux tag, and CUSCRIBE_WHEEL_LICENSES, a
folder with the notices of the libraries that were linked in.

This file keeps to Python 3.6, the oldest on which the wheel installs.
"""

import base64
import hashlib
import os
import platform
import re
import subprocess
import sys
import tarfile
import tempfile
import zipfile
from pathlib import Path
from typing import Dict, List, Optional, Tuple

ROOT = Path(__file__).resolve().parent.parent
VERSION = re.findall(r'VERSION "(.+)"', (ROOT / "src/protocol/version.h").read_text("utf-8"))[0]
STEM = f"cuscribe-{VERSION}"
SOURCES = re.compile(r"LICENSE|Makefile|README.md|pyproject.toml|docs|include|licenses|scripts|src")
BINARIES = ["bin/cuscribe", "libexec/cuscribe/libcuscribe.so"]
PART_OF_GLIBC = re.compile(r"lib(c|m|dl|rt|pthread)\.so\.\d|ld-linux.*")

# The program needs no Python, so the wheel installs with that of RHEL 8, which is too old for the
# package.
METADATA = f"""\
Metadata-Version: 2.1
Name: cuscribe
Version: {VERSION}
Summary: Record every line that a CUDA program prints from the GPU
License: MIT; the libraries linked in have their own, elfutils the LGPL
Requires-Python: >=3.6
Provides-Extra: numpy
Requires-Dist: numpy; extra == "numpy"
Provides-Extra: pandas
Requires-Dist: pandas; extra == "pandas"
Provides-Extra: pyarrow
Requires-Dist: pyarrow; extra == "pyarrow"
Classifier: Environment :: GPU :: NVIDIA CUDA
Classifier: Framework :: Pytest
Classifier: Operating System :: POSIX :: Linux
Classifier: Topic :: Software Development :: Debuggers
Classifier: Typing :: Typed
Description-Content-Type: text/markdown

{(ROOT / "README.md").read_text("utf-8")}"""

# pytest imports every installed plugin, and does not start if one fails. So the entry point is a
# module outside the package.
ENTRY_POINTS = "[pytest11]\ncuscribe = _cuscribe_pytest\n"
PLUGIN_LOADER = """\
import sys

pytest_plugins = ["cuscribe.pytest_plugin"] if sys.version_info >= (3, 9) else []
"""

BUILD_FAILED = """\
cuscribe did not build. It needs make, a C and a C++ compiler, and the development files of zlib,
libdeflate, zstd, lz4 and elfutils. Where those have no static libraries, set STATIC=0.
A ready-made wheel needs none of this: see docs/install.md."""


def install_into(scratch: Path) -> Path:
    """Builds apart from the checkout's build/, which may hold another compiler's objects."""
    tree = scratch / "tree"
    # `pip install --target` drops whatever a wheel puts in `lib`.
    layout = ["PREFIX=/", "BINDIR=/bin", "LIBDIR=/libexec", "DATADIR=/share"]
    places = [f"BUILD={scratch / 'build'}", f"DESTDIR={tree}"]
    jobs = f"-j{len(os.sched_getaffinity(0))}"
    try:
        subprocess.run(["make", jobs, "install", *layout, *places], cwd=ROOT, check=True)
    except (OSError, subprocess.CalledProcessError) as error:
        sys.exit(f"{error}\n{BUILD_FAILED}")
    return tree


def release(text: str) -> Tuple[int, ...]:
    return tuple(int(part) for part in text.split("."))


def needs_beyond(glibc: str, binary: Path) -> List[str]:
    """The libraries and symbol versions that a system with only that glibc would lack."""
    listing = subprocess.check_output(["objdump", "-p", str(binary)], encoding="utf-8")
    libraries = re.findall(r"NEEDED\s+(\S+)", listing)
    versions = re.findall(r"\bGLIBC_(\S+)", listing.partition("Version References")[2])
    return [name for name in libraries if not PART_OF_GLIBC.fullmatch(name)] + [
        f"GLIBC_{version}"
        for version in versions
        if not version[0].isdigit() or release(version) > release(glibc)
    ]


def platform_tag(tree: Path) -> str:
    glibc = os.environ.get("CUSCRIBE_WHEEL_GLIBC")
    if not glibc:
        return f"linux_{platform.machine()}"
    for binary in BINARIES:
        needs = needs_beyond(glibc, tree / binary)
        if needs:
            sys.exit(f"{binary} would not run on glibc {glibc} alone: it needs {', '.join(needs)}")
    return f"manylinux_{glibc.replace('.', '_')}_{platform.machine()}"


def files_under(folder: Path) -> Dict[str, bytes]:
    paths = sorted(path for path in folder.rglob("*") if path.is_file())
    return {str(path.relative_to(folder)): path.read_bytes() for path in paths}


def wheel_contents(tree: Path, tag: str) -> Dict[str, bytes]:
    package = files_under(ROOT / "src/python")
    contents = {name: data for name, data in package.items() if "__pycache__" not in name}
    contents["cuscribe/_version.py"] = f'VERSION = "{VERSION}"\n'.encode()
    contents["_cuscribe_pytest.py"] = PLUGIN_LOADER.encode()
    for name, data in files_under(tree).items():
        place = name.replace("bin/", "scripts/") if name.startswith("bin/") else f"data/{name}"
        contents[f"{STEM}.data/{place}"] = data
    licenses = {"LICENSE": (ROOT / "LICENSE").read_bytes()}
    folder = os.environ.get("CUSCRIBE_WHEEL_LICENSES")
    if folder:
        licenses.update(files_under(Path(folder)))
    contents.update({f"{STEM}.dist-info/licenses/{name}": data for name, data in licenses.items()})
    wheel = f"Wheel-Version: 1.0\nGenerator: cuscribe\nRoot-Is-Purelib: false\nTag: {tag}\n"
    contents[f"{STEM}.dist-info/WHEEL"] = wheel.encode()
    contents[f"{STEM}.dist-info/METADATA"] = METADATA.encode()
    contents[f"{STEM}.dist-info/entry_points.txt"] = ENTRY_POINTS.encode()
    return contents


def record_row(name: str, data: bytes) -> str:
    digest = base64.urlsafe_b64encode(hashlib.sha256(data).digest()).rstrip(b"=").decode()
    return f"{name},sha256={digest},{len(data)}\n"


def write_wheel(path: Path, contents: Dict[str, bytes]) -> None:
    record = f"{STEM}.dist-info/RECORD"
    rows = "".join(record_row(name, data) for name, data in contents.items()) + f"{record},,\n"
    with zipfile.ZipFile(path, "w") as wheel:
        for name, data in {**contents, record: rows.encode()}.items():
            entry = zipfile.ZipInfo(name)
            entry.external_attr = (0o100755 if "/scripts/" in name else 0o100644) << 16
            wheel.writestr(entry, data, zipfile.ZIP_DEFLATED)


def build_wheel(
    wheel_directory: str, config_settings: object = None, metadata_directory: object = None
) -> str:
    with tempfile.TemporaryDirectory() as scratch:
        tree = install_into(Path(scratch))
        tag = f"py3-none-{platform_tag(tree)}"
        path = Path(wheel_directory, f"{STEM}-{tag}.whl")
        write_wheel(path, wheel_contents(tree, tag))
    return path.name


def without_caches(entry: tarfile.TarInfo) -> Optional[tarfile.TarInfo]:
    return None if entry.name.endswith("__pycache__") else entry


def build_sdist(sdist_directory: str, config_settings: object = None) -> str:
    path = Path(sdist_directory, f"{STEM}.tar.gz")
    with tarfile.open(path, "w:gz") as archive, tempfile.NamedTemporaryFile() as metadata:
        Path(metadata.name).write_text(METADATA, "utf-8")
        archive.add(metadata.name, f"{STEM}/PKG-INFO")
        for name in filter(SOURCES.fullmatch, sorted(os.listdir(ROOT))):
            archive.add(ROOT / name, f"{STEM}/{name}", filter=without_caches)
    return path.name
