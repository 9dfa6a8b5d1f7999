import pytest

from cli.writer import Writer


@pytest.fixture
def writer(tmp_path):
    """writer(NAME, HEAD_FIELD=VALUE...) starts a log in the test's folder `logs`."""
    started = []

    def start(*name, folder="logs", **options):
        started.append(Writer(tmp_path / folder, *name, **options))
        return started[-1]

    yield start
    for each in started:
        if each.process.returncode is None:
            each.die()


@pytest.fixture
def sample(writer):
    """Two kernels and three launches, in which each of 4 threads in 3 x 2 blocks prints once."""
    log = writer()
    for launch in ("scale#1", "ns::reduce#1", "scale#2"):
        log.launch(launch, (3, 2, 1))
        for y in range(2):
            for x in range(3):
                for thread in range(4):
                    text = f"{launch} {x}.{y}.{thread}"
                    log.line(text, launch, (x, y, 0), thread, site=f"a.cu:{thread % 2 + 1}")
        log.note("end", id=launch).flush()
    return log.close()
