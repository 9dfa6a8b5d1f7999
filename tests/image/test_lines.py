"""Checks the line table against nvdisasm's reading of the same cubin."""

import re
from pathlib import Path

import pytest

SOURCE = Path(__file__).parent / "sources/paths.cu"
LONGEST_CHAIN = 32


def nvdisasm_lines(toolkit, cubin):
    lines = {}
    function = place = None
    for text in toolkit.listing("nvdisasm", "-c", "-g", cubin).splitlines():
        if found := re.search(r"\.section\s+\.text\.([^,]+)", text):
            function, place = found[1], None
        elif found := re.search(r'//## File "([^"]+)", line (\d+)', text):
            place = f"{Path(found[1]).name}:{found[2]}"
        elif found := re.search(r"/\*([0-9a-f]{4,})\*/\s+(.*);", text):
            lines[function, int(found[1], 16)] = place, found[2]
    return lines


@pytest.mark.parametrize("sm", [80, 90, 120])
@pytest.mark.parametrize("flags", [["-lineinfo"], ["-G"], ["-rdc=true", "-lineinfo"]], ids=" ".join)
def test_each_call_has_the_line_that_nvdisasm_gives(toolkit, image_tool, sm, flags):
    cubin = toolkit.cubin("paths.cu", sm, *flags)
    ours = {
        (name, int(at)): place for name, at, place in map(str.split, image_tool("lines", cubin))
    }
    functions = {name for name, _ in ours}
    calls = {
        at: place
        for at, (place, code) in nvdisasm_lines(toolkit, cubin).items()
        if at[0] in functions and "CALL" in code
    }
    assert {at: ours.get(at) for at in calls} == calls

    source = enumerate(SOURCE.read_text().splitlines(), 1)
    assert {f"paths.cu:{n}" for n, text in source if "printf(" in text} <= set(calls.values())


def our_chains(image_tool, cubin):
    rows = map(str.split, image_tool("chains", cubin))
    return {(name, int(at)): chain for name, at, *chain in rows}


def nvdisasm_chains(toolkit, cubin):
    """nvdisasm prints no new chain while the innermost line stays the same, even if its caller
    changes. So only the instructions right after a chain count."""
    chains = {}
    function, chain, is_open = None, [], False
    for text in toolkit.listing("nvdisasm", "-c", "-gi", cubin).splitlines():
        if found := re.search(r"\.section\s+\.text\.([^,]+)", text):
            function, chain = found[1], []
        elif found := re.search(r'//## File "([^"]+)", line (\d+)( inlined at)?', text):
            chain = [*(chain if is_open else []), f"{found[1]}:{found[2]}"]
            is_open = bool(found[3])
        elif chain and (found := re.search(r"/\*([0-9a-f]{4,})\*/\s+(?!NOP)\S.*;", text)):
            chains[function, int(found[1], 16)] = chain
            chain = []
    return chains


@pytest.mark.parametrize("sm", [80, 90, 120])
@pytest.mark.parametrize("flags", [["-lineinfo"], ["-rdc=true", "-lineinfo"]], ids=" ".join)
def test_each_instruction_has_the_chain_that_nvdisasm_gives(toolkit, image_tool, sm, flags):
    cubin = toolkit.cubin("inlined.cu", sm, *flags)
    ours, theirs = our_chains(image_tool, cubin), nvdisasm_chains(toolkit, cubin)
    assert max(map(len, theirs.values())) >= 3
    assert {at: ours.get(at) for at in theirs} == theirs


@pytest.mark.parametrize("sm", [80, 90, 120])
@pytest.mark.parametrize("flags", [["-G"], ["-rdc=true", "-G"]], ids=" ".join)
def test_a_debug_build_has_chains_too(toolkit, image_tool, sm, flags):
    """nvdisasm does not read .debug_info, so the source is the oracle."""
    source = SOURCE.with_name("inlined.cu")
    marks = enumerate(source.read_text().splitlines(), 1)
    line = {text.split("// ")[-1]: f"{source}:{n}" for n, text in marks}
    chains = our_chains(image_tool, toolkit.cubin("inlined.cu", sm, *flags))
    spins = {tuple(chain) for chain in chains.values() if chain[0] == line["SPIN"]}
    # nvcc leaves the jump that ends an inlined call out of that call's range.
    assert spins - {(line["SPIN"],)} == {
        (line["SPIN"], line["FIRST"]),
        (line["SPIN"], line["NESTED"], line["SECOND"]),
        (line["SPIN"], line["NESTED"], line["OTHER"]),
    }


def test_a_very_long_chain_keeps_its_first_place_and_its_outermost(toolkit, image_tool):
    """The PTX is written as Triton writes it, with a Python file that has no time or size."""
    calls = "".join(
        f".loc 1 {n + 1} 0, function_name $L__name, inlined_at 1 {n} 0\n" for n in range(1, 40)
    )
    ptx = toolkit.new_path(".ptx")
    ptx.write_text(
        ".version 8.0\n.target sm_90\n.address_size 64\n.visible .entry k(.param .u64 p) {\n"
        f".reg .b64 %a;\n.loc 1 1 0\nld.param.u64 %a, [p];\n{calls}st.global.u64 [%a], %a;\n"
        'ret;\n}\n.file 1 "/src/k.py"\n.section .debug_str {\n$L__name:\n.b8 102, 0\n}\n'
    )
    cubin = toolkit.build(".cubin", "ptxas", toolkit.target(90), "-lineinfo", ptx)
    whole = max(nvdisasm_chains(toolkit, cubin).values(), key=len)
    assert whole == [f"/src/k.py:{n}" for n in range(40, 0, -1)]
    ours = max(our_chains(image_tool, cubin).values(), key=len)
    assert ours == [whole[0], *whole[1 - LONGEST_CHAIN :]]


def test_a_plain_build_has_no_lines(toolkit, image_tool):
    cubin = toolkit.cubin("paths.cu", 90, "-rdc=true")
    assert "no line table" in image_tool("lines", cubin, refused=True)
