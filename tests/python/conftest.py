import importlib.machinery
import sys

import pytest

from support.runs import BUILD, ROOT

EXTRAS = ROOT / "build/python-extras"
SEARCH_PATH = [str(path) for path in (ROOT / "src/python", ROOT / "tests/python", EXTRAS)]


def pytest_configure(config):
    config.addinivalue_line("markers", "needs(MODULE...): skips where one is not installed")


@pytest.fixture
def python(request, capture):
    """python(ARG..., env={...}) runs Python with the package and the stand-in, unpreloaded."""
    for marker in request.node.iter_markers("needs"):
        for name in marker.args:
            if not importlib.machinery.PathFinder.find_spec(name, [str(EXTRAS), *sys.path]):
                pytest.skip(f"{name} is not installed: scripts/test does that")
    usual = {
        "PYTHONPATH": ":".join(SEARCH_PATH),
        "PYTHONDONTWRITEBYTECODE": 1,
        "LD_LIBRARY_PATH": BUILD / "standin",
        "PLAYER": BUILD / "reach/player.so",
        "CUSCRIBE_BUILD": BUILD,
        "CUSCRIBE_DIR": "logs",
        "CUSCRIBE_RING_SIZE": "1M",
    }

    def run(*arguments, env=None, door="stock", program=sys.executable, **settings):
        return capture(program, *arguments, env=usual | (env or {}), door=door, **settings)

    return run
