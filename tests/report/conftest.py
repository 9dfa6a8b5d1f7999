import shutil

import pytest

from cli.conftest import writer  # noqa: F401
from cli.writer import run
from report.browser import Browser


@pytest.fixture(scope="session")
def browser(tmp_path_factory):
    if not (program := shutil.which("chromium")):
        pytest.skip("chromium is not installed")
    browser = Browser(program, tmp_path_factory.mktemp("profile"))
    yield browser
    browser.close()


@pytest.fixture
def page(browser, tmp_path):
    """page(ARGUMENT...) opens a report, which may then neither complain nor make a request."""
    path = tmp_path / "report.html"

    def open_report(*arguments, **options):
        run("report", "-o", path, *arguments)
        browser.open(path, **options)
        assert browser.complaints() == []
        assert browser.texts("#unready") == []
        return browser

    yield open_report
    assert browser.complaints() == []
    assert set(browser.requests()) == {path.as_uri()}
