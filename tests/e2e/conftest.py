import pytest

pytest.register_assert_rewrite("e2e.playing", "gpu.expect")

from e2e.playing import Player  # noqa: E402


@pytest.fixture
def play(capture):
    return Player(capture)


@pytest.fixture(params=["counter", "markers"])
def tracking(request):
    """The stand-in's quirks for each way in which the shim ties grid ids to launches."""
    return "hidden-counter" if request.param == "markers" else ""
