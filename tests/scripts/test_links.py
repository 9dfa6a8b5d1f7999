"""Every relative link and anchor in the Markdown files resolves, as do pages that code names."""

import re

import pytest

from support.runs import ROOT

FOLDERS = ["docs", "examples", "include", "licenses", "scripts", "src", "tests"]
FILES = [
    path
    for path in [*ROOT.iterdir(), *(each for name in FOLDERS for each in (ROOT / name).rglob("*"))]
    if path.is_file() and "__pycache__" not in path.parts
]
PAGES = sorted(path for path in FILES if path.suffix == ".md")


def prose(page):
    return re.sub(r"^```.*?^```", "", page.read_text(), flags=re.MULTILINE | re.DOTALL)


def anchors(page):
    """The ids that GitHub gives the headings; a repeated one gets -1, -2 and so on."""
    found = set()
    for heading in re.findall(r"^#+ (.*)", prose(page), re.MULTILINE):
        name = re.sub(r"[^\w -]", "", heading.lower()).replace(" ", "-")
        names = [name, *(f"{name}-{number}" for number in range(1, len(found) + 1))]
        found.add(next(each for each in names if each not in found))
    return found


def links(page):
    targets = re.findall(r"\]\(([^)\s]+)", re.sub(r"`[^`]*`", "", prose(page)))
    return [target for target in targets if not re.match(r"[a-z]+:", target)]


def resolves(page, link):
    name, _, anchor = link.partition("#")
    target = page.parent / name if name else page
    return target.exists() and (not anchor or anchor in anchors(target))


def broken_links(page):
    return [link for link in links(page) if not resolves(page, link)]


def test_broken_links_are_found(tmp_path):
    (tmp_path / "b.md").write_text("# One, and `--two`\n## Same\n## Same\n```\n# code\n```\n")
    good = ["b.md", "b.md#one-and---two", "b.md#same-1", "#here", "https://example.org/c.md"]
    bad = ["c.md", "b.md#code", "b.md#same-2", "#same"]
    page = tmp_path / "a.md"
    page.write_text("# Here\n`k[2](x)`\n" + "".join(f"[`a`\nb]({link})\n" for link in good + bad))
    assert broken_links(page) == bad


@pytest.mark.parametrize("page", PAGES, ids=lambda page: str(page.relative_to(ROOT)))
def test_links_resolve(page):
    assert broken_links(page) == []


def test_the_readme_links_to_every_page():
    pages = {f"docs/{page.name}" for page in (ROOT / "docs").glob("*.md")}
    assert pages and pages <= set(links(ROOT / "README.md"))


def test_pages_that_are_named_by_path_exist():
    named = {
        (str(path.relative_to(ROOT)), name.decode())
        for path in FILES
        for name in re.findall(rb"\bdocs/[\w-]+\.md", path.read_bytes())
    }
    assert named
    assert sorted(pair for pair in named if not (ROOT / pair[1]).exists()) == []


@pytest.mark.parametrize("page", ["how-it-works.md", "contributing.md"])
def test_the_source_files_that_a_page_names_exist(page):
    named = re.findall(r"`([a-z_]+/[\w/]+\.(?:c|h|py))`", (ROOT / "docs" / page).read_text())
    named = [path for path in named if path.islower()]  # Capitals stand for a name to choose.
    assert named
    assert [
        path for path in named if not any((ROOT / top / path).exists() for top in (".", "src"))
    ] == []
