import tempfile
from pathlib import Path

import pytest

from launchers.cluster import Cluster


@pytest.fixture(scope="session")
def cluster():
    # Launchers put sockets in this folder, and pytest's own have too long a path for that.
    with tempfile.TemporaryDirectory() as folder:
        started = Cluster(Path(folder))
        yield started
        started.close()


@pytest.fixture(autouse=True)
def in_empty_folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
