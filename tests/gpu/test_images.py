"""Every form of image, through every call that loads one."""

import struct

import pytest

from gpu.expect import assert_captured, said, said_by
from gpu.programs import CUBIN, DRIVER, PRINTING, PROGRAMS, SOURCES, capability, launches
from support.runs import verb

LZ4, ZSTD = 0x2000, 0x8000


@pytest.mark.parametrize(
    ("image", "call"),
    [
        ("module.cubin", "cuModuleLoadDataEx"),
        ("module.cubin", "cuLibraryLoadFromFile"),
        ("module.ptx", "cuModuleLoadData"),
        ("module.ptx", "cuLibraryLoadData"),
    ],
)
def test_bare_image(capture, image, call):
    assert_captured(capture(DRIVER, "load", PROGRAMS / image, call, 2, 4), said("loaded#1"))


@pytest.mark.parametrize(
    ("name", "packing", "call"),
    [
        ("plain", 0, "cuModuleLoadFatBinary"),
        ("lz4", LZ4, "cuModuleLoad"),
        ("zstd", ZSTD, "cuLibraryLoadData"),
    ],
)
def test_fatbin_with_two_architectures(capture, name, packing, call):
    image = PROGRAMS / f"{name}.fatbin"
    (first_entry_flags,) = struct.unpack_from("<Q", image.read_bytes(), 16 + 40)
    assert first_entry_flags & (LZ4 | ZSTD) == packing, "nvcc did not pack it as asked"
    assert_captured(capture(DRIVER, "load", image, call, 2, 4), said("loaded#1"))


def test_lto_image(capture):
    command = (DRIVER, "load", PROGRAMS / "lto.fatbin", "cuLibraryLoadData", 2, 4)
    stock = capture(*command, door="stock", status=None)
    if stock.process.returncode:
        pytest.skip(f"this driver loads no LTO image: {stock.stderr.strip()}")
    assert_captured(capture(*command), said("loaded#1"))


def test_warps_cut_down_to_24_registers(capture):
    if capability() != (9, 0):
        pytest.skip("the image is for sm_90a")
    run = capture(DRIVER, "load", PROGRAMS / "few_registers.cubin", "cuModuleLoad", 4, 256)
    assert_captured(run, said("loaded#1", 4, 128))


@pytest.mark.parametrize("variant", ["lineinfo", "debug"])
def test_lines_name_their_source(capture, variant):
    lines = capture(launches(variant), "source").log.lines
    assert len(lines) == 4
    assert [x.source for x in lines] == [f"launches.cu:{x.text.split()[1]}" for x in lines]


def test_shared_device_function_names_its_source(capture):
    source = (SOURCES / "say.cuh").read_text()
    number = source[: source.index("printf(")].count("\n") + 1
    lines = capture(launches("lineinfo"), "cooperative").log.lines
    assert [line.source for line in lines] == [f"say.cuh:{number}"] * 24


def test_failed_load_keeps_its_error_and_is_explained(capture):
    run = capture(DRIVER, "load", PROGRAMS / "foreign.cubin", "cuModuleLoad", 2, 4, status=99)
    assert "returned 209" in run.stderr
    note = run.log.note("load-failed")
    major, minor = capability()
    assert note["error"] == "CUDA_ERROR_NO_BINARY_FOR_GPU"
    assert ("80" if (major, minor) == (7, 5) else "75") in note["targets"]
    assert f"{major}{minor}" in note["gpu"]
    assert note["toolkit"]
    assert note["driver"] == run.log.note("driver")["version"]
    assert note["error"] in verb("check", run.log_folder).stdout


def test_unload_and_reload(capture):
    assert_captured(capture(DRIVER, "cycles", CUBIN, 20), said_by({"loaded": 20}, grid=1, block=1))


@pytest.mark.parametrize("loading", ["EAGER", "LAZY"])
def test_reset_with_each_way_of_loading(capture, loading):
    run = capture(PRINTING, "reset", env={"CUDA_MODULE_LOADING": loading})
    assert_captured(run, said_by({"talk": 3}))
