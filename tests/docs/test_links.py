"""Every relative link leads to a file, and to a heading in it."""

import re

import pytest
from lab.pages import PAGES, files, name, prose
from lab.tools import REPOSITORY


def links(page):
    text = re.sub(r"`[^`]+`", "", prose(page.read_text()))
    targets = re.findall(r"\]\(([^)\s]+)\)", text) + re.findall(r"(?m)^\[[^]]+\]: +(\S+)", text)
    return [target for target in targets if not re.match(r"\w+:", target)]


def anchors(page):
    """As GitHub derives them."""
    headings = re.findall(r"(?m)^#+ (.+)$", prose(page.read_text()))
    return {re.sub(r"[^\w -]", "", heading.lower()).replace(" ", "-") for heading in headings}


def resolves(page, link):
    path, _, anchor = link.partition("#")
    target = page.parent / path if path else page
    return target.exists() and (not anchor or anchor in anchors(target))


@pytest.mark.parametrize("page", PAGES, ids=name)
def test_links_resolve(page):
    assert [link for link in links(page) if not resolves(page, link)] == []


def test_a_missing_file_or_heading_is_noticed(tmp_path):
    page = tmp_path / "page.md"
    page.write_text("# From `ssh://`\n[a](#from-ssh) [`b`](page.md#gone) [c](gone.md)\n")
    assert [resolves(page, link) for link in links(page)] == [True, False, False]


def test_the_readme_lists_every_page():
    listed = {link.partition("#")[0] for link in links(REPOSITORY / "README.md")}
    assert set(map(name, files("docs/*.md"))) - listed == set()
