"""%load_ext cuscribe, in a real ipykernel."""

import base64
import json
import struct
import zlib
from pathlib import Path

import pytest

from support.builds import needs_plain_build

pytestmark = [needs_plain_build, pytest.mark.needs("ipykernel", "jupyter_client", "numpy")]

TILE = """
with cuscribe.capture() as lines:
    say("\\n".join(f"pid (0, 0, 0) idx ({i}) s: {s}" for i, s in enumerate([1.0, "nan", 3.0])))
lines.tile("s")
"""


@pytest.fixture
def cells(python):
    script = Path(__file__).with_name("run_cells.py")
    return lambda *sources: json.loads(python(script, *sources).stdout)


def colours_in_first_row(image):
    data = base64.b64decode(image)
    (width,) = struct.unpack_from(">I", data, 16)
    row = zlib.decompress(data.partition(b"IDAT")[2])[1 : 1 + 3 * width]
    return list(dict.fromkeys(zip(row[::3], row[1::3], row[2::3])))


def test_each_cell_shows_its_own_lines(cells):
    loaded, few, none, many, tile, _, unloaded, _, fault = cells(
        "%load_ext cuscribe",
        "import cuscribe; from standin import *; play('launch slow 1 2 50')",
        "print('host')",
        "say('same', 4, 128)",
        TILE,
        "%unload_ext cuscribe",
        "play('launch alpha', 'sync')",
        "%load_ext cuscribe",
        "play('launch fault 2 1 700')",
    )
    assert loaded == unloaded == {"stdout": "", "stderr": ""}
    assert [row.partition(" | ")[2] for row in few["stdout"].splitlines()] == [
        f"slow#1 b(0,0,0) t({thread},0,0) 0" for thread in (0, 1)
    ]
    assert none == {"stdout": "host\n", "stderr": ""}
    assert "b(0-3,0,0) t(0-127,0,0) x512 fake.cu:30 | same\n512 lines in all" in many["stdout"]
    assert colours_in_first_row(tile["image/png"]) == [(68, 1, 84), (255, 0, 0), (253, 231, 37)]
    assert "1 (dark) to 3 (yellow), 1 NaN" in tile["text/html"]
    assert fault["stdout"].count("fault#1 b(1,0,0)") == 2
    assert "fault#1" in fault["stderr"] and "CUDA_ERROR_ILLEGAL_ADDRESS" in fault["stderr"]


def test_loading_too_late_gives_the_fix(cells):
    _, late = cells("import standin; standin.player()", "%load_ext cuscribe")
    assert "restart the kernel" in late["error"]


def test_one_outlier_does_not_flatten_the_picture(python):
    program = """
import json, numpy
from cuscribe._tile import Tile
print(json.dumps(numpy.array([1, 2, 3] * 5 + [1e9]).view(Tile)._repr_mimebundle_()))
"""
    tile = json.loads(python("-c", program).stdout)
    assert colours_in_first_row(tile["image/png"]) == [(68, 1, 84), (33, 145, 140), (253, 231, 37)]
    assert "1 (dark) to 3 (yellow), 1 far outside (1 to 1e+09)" in tile["text/html"]
