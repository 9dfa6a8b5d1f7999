"""cuscribe.watch(). watching.py holds the assertions."""

from pathlib import Path

import pytest

from support.builds import needs_plain_build

pytestmark = needs_plain_build


@pytest.mark.parametrize(
    "name",
    [
        "changes",
        "nested_and_again",
        "one_label_twice",
        "a_write_with_no_launch",
        "a_graph_outlives_its_watch",
        "the_tensor_is_kept_alive",
        pytest.param("dlpack", marks=pytest.mark.needs("numpy")),
        "refusals",
    ],
)
def test_watch(python, name):
    python("-W", "error", Path(__file__).with_name("watching.py"), name)
