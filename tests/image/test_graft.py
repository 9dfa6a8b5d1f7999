"""Grafts the real tap into real cubins, and has NVIDIA's tools read the result."""

import re

import pytest

TAP = "__cuscribe_vprintf"
PROLOGUE_SIZE = 128
FATBIN_FLAG_MERCURY = 0x1000000
PRINTING_KERNELS = {"direct", "through", "recursive", "pointer", "dispatch"}
SEPARATE = [(sm, flag) for sm in (80, 90, 120) for flag in ("-G", "-rdc=true")]
BUILDS = [(sm, "-lineinfo") for sm in (75, 80, 86, 89, 90, 100, 120)] + SEPARATE


def graft(toolkit, image_tool, cubin, sm):
    grafted = toolkit.new_path(".cubin")
    listed = [line.split() for line in image_tool("graft", cubin, toolkit.tap(sm), grafted)]
    return grafted, {name: kind for kind, name in listed}


def stated(toolkit, cubin, what):
    """One of .nv.info's values, such as "frame size", for each function that has it."""
    found = re.findall(
        rf"function: (\S+)\(\w+\)\s+{what}: (\w+)", toolkit.listing("cuobjdump", "-elf", cubin)
    )
    return {name: int(value, 0) for name, value in found}


def disassembly(toolkit, cubin):
    """Each text section's instructions by offset, without remarks or the labels' numbers."""
    sections = {}
    for text in toolkit.listing("nvdisasm", "-c", cubin).split(".section\t.text.")[1:]:
        plain = re.sub(r'\(\*".*"\*\)', "", re.sub(r"\.L_\w+", "label", text))
        found = re.findall(r"/\*([0-9a-f]{4,})\*/\s+(.*?)\s*;", plain)
        sections[text.split(",")[0]] = {int(at, 16): code for at, code in found}
    return sections


@pytest.mark.parametrize(("sm", "flag"), BUILDS)
def test_printing_kernels_are_found_and_get_more_stack(toolkit, image_tool, sm, flag):
    cubin = toolkit.cubin("paths.cu", sm, flag)
    grafted, listed = graft(toolkit, image_tool, cubin, sm)
    assert {name for name in listed if listed[name] == "kernel"} == PRINTING_KERNELS
    if (sm, flag) in SEPARATE:
        assert {"_Z3sayi", "_Z7descendi", "_Z4loudi", "_ZN6Circle4showEv"} <= listed.keys()
    assert not {"_Z6scaledi", "_Z5quieti"} & listed.keys()

    frame = stated(toolkit, toolkit.tap(sm), "frame size")[TAP]
    assert stated(toolkit, grafted, "frame size")[TAP] == frame
    before = stated(toolkit, cubin, "min stack size")
    assert before.keys() >= PRINTING_KERNELS
    assert stated(toolkit, grafted, "min stack size") == {
        name: min(size + frame * (name in listed), 0xFFFFFFFF) for name, size in before.items()
    }


@pytest.mark.parametrize("sm", [75, 80, 86, 89, 90, 100, 120])
def test_the_tap_arrives_whole_behind_its_prologue(toolkit, image_tool, sm):
    grafted, _ = graft(toolkit, image_tool, toolkit.cubin("paths.cu", sm, "-lineinfo"), sm)
    sections = disassembly(toolkit, grafted)
    code = list(sections[TAP].values())
    assert code[:8] == ["MOV R8, R20", "MOV R9, R21", *["NOP"] * 6]

    def moved(instruction):
        instruction = instruction.replace("(__cuda_", "(__cuscribe__cuda_")
        return instruction.replace(f"`({TAP})", "`(label)")

    original = disassembly(toolkit, toolkit.tap(sm))[TAP]
    assert code[8:] == [moved(instruction) for instruction in original.values()]
    assert set(re.findall(r"__cuscribe__cuda\w+", " ".join(code))) <= sections.keys()
    assert not re.search(r"c\[0x[1-9]", " ".join(code))


@pytest.mark.parametrize("sm", [100, 120])
def test_a_graft_is_not_taken_for_portable_code(toolkit, image_tool, sm):
    def is_marked_portable(cubin):
        image = f"--image3=kind=elf,sm={sm},file={cubin}"
        fatbin = toolkit.new_path(".fatbin")
        toolkit.run("fatbinary", "-64", f"--create={fatbin}", image)
        flags = image_tool("pick", fatbin, sm, toolkit.new_path(".cubin"))[0].split()[2]
        return bool(int(flags, 0) & FATBIN_FLAG_MERCURY)

    cubin = toolkit.cubin("paths.cu", sm, "-lineinfo")
    grafted, _ = graft(toolkit, image_tool, cubin, sm)
    assert is_marked_portable(cubin) and not is_marked_portable(grafted)
    assert ".nv.merc" not in toolkit.run("readelf", "-SW", grafted)


@pytest.mark.parametrize(("sm", "gpu"), [(100, 103), ("100f", 103), (120, 121)])
def test_code_that_the_driver_translates_is_refused(toolkit, image_tool, sm, gpu):
    arguments = (toolkit.cubin("paths.cu", sm, "-lineinfo"), toolkit.tap(gpu), toolkit.new_path(""))
    assert "translate" in image_tool("graft", *arguments, refused=True)


def test_the_taps_return_addresses_move_with_it(toolkit, image_tool):
    def addends(cubin):
        found = re.findall(rf"{TAP} \+ (\w+)", toolkit.run("readelf", "-rW", cubin))
        return {int(addend, 16) for addend in found}

    grafted, _ = graft(toolkit, image_tool, toolkit.cubin("paths.cu", 80, "-lineinfo"), 80)
    before = addends(toolkit.tap(80)) - {0}
    after = addends(grafted) - {0}
    assert after
    assert after <= {addend + PROLOGUE_SIZE for addend in before}


@pytest.mark.parametrize("sm", [80, 90])
def test_a_parent_prints_through_its_child(toolkit, image_tool, sm):
    cubin = toolkit.cubin("launches.cu", sm, "-rdc=true")
    assert set(image_tool("names", cubin)) == {"parent", "outer::child", "hidden"}
    assert graft(toolkit, image_tool, cubin, sm)[1]["_Z6parentv"] == "kernel"


def test_unfit_cubins_are_refused(toolkit, image_tool):
    def refusal(cubin):
        return image_tool("graft", cubin, toolkit.tap(90), toolkit.new_path(".cubin"), refused=True)

    grafted, _ = graft(toolkit, image_tool, toolkit.cubin("paths.cu", 90, "-lineinfo"), 90)
    assert "does not import vprintf" in refusal(grafted)
    assert "different architectures" in refusal(toolkit.cubin("paths.cu", 80, "-lineinfo"))
    assert "relocatable" in refusal(
        toolkit.compile("paths.cu", "cubin", "-arch=sm_90", "-rdc=true")
    )


@pytest.mark.parametrize(
    ("sm", "flag"),
    [(75, "-lineinfo"), (90, "-lineinfo"), (120, "-lineinfo"), (90, "-G"), (90, "-rdc=true")],
)
@pytest.mark.parametrize("shape", ["FIXED", "RECURSIVE", "ALLOCATING"])
def test_a_stack_that_can_grow_is_told_from_a_fixed_one(toolkit, image_tool, sm, flag, shape):
    cubin = toolkit.cubin("stacks.cu", sm, flag, f"-D{shape}")
    expected = "fixed" if shape == "FIXED" else "growing"
    assert image_tool("stack", cubin, toolkit.tap(sm)) == [expected]
