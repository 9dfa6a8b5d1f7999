import pytest

from support.runs import BUILD


@pytest.fixture
def script(capture):
    """script(STEP..., OPTION=VALUE...) runs script.c on the stand-in."""

    def run(*steps, env=None, **options):
        env = {"LD_LIBRARY_PATH": BUILD / "standin", **(env or {})}
        return capture(
            BUILD / "buffers/script", "-", *steps, env=env, **{"ring_size": "1M", **options}
        )

    run.is_on_gpu = False
    return run
