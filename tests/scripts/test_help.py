import os
import subprocess

import pytest

from support.runs import ROOT

SCRIPTS = sorted(
    path for path in (ROOT / "scripts").iterdir() if path.is_file() and os.access(path, os.X_OK)
)


@pytest.mark.parametrize("script", SCRIPTS, ids=lambda path: path.name)
def test_help_tells_what_the_script_does(script, tmp_path):
    result = subprocess.run([script, "--help"], capture_output=True, text=True, cwd=tmp_path)
    assert (result.returncode, result.stderr) == (0, "")
    opening = script.read_text().splitlines()[1].strip('#"').split()
    assert " ".join(opening) in " ".join(result.stdout.split())
