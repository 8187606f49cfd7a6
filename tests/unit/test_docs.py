"""The docs' links lead somewhere, and the guides show no command that escapes their test."""

import re

import pytest

from support.product import ROOT

PAGES = [ROOT / "README.md", *sorted((ROOT / "docs").rglob("*.md"))]


def prose(page):
    return re.sub(r"^```.*?^```", "", page.read_text(), flags=re.M | re.S)


def anchors(page):
    headings = re.findall(r"^#+ (.*)", prose(page), re.M)
    return {re.sub(r"[^\w -]", "", heading.lower()).replace(" ", "-") for heading in headings}


@pytest.mark.parametrize(
    "page", [*PAGES, ROOT / "CHANGELOG.md"], ids=lambda page: str(page.relative_to(ROOT))
)
def test_every_link_leads_to_a_file_and_its_heading(page):
    for name, anchor in re.findall(r"\]\((?!https?:)([^)#]*)(?:#([^)]*))?\)", prose(page)):
        target = page.parent / name if name else page
        assert target.exists(), name
        assert not anchor or anchor in anchors(target), f"{name}#{anchor}"


def test_the_readme_lists_every_page():
    listed = set(re.findall(r"\]\((docs/[^)#]*\.md)", PAGES[0].read_text()))
    assert listed == {str(page.relative_to(ROOT)) for page in PAGES[1:]}


def test_the_guides_keep_their_commands_in_the_blocks_that_are_run():
    guides = [page for page in PAGES if page.parent.name == "guides"]
    assert [page.stem for page in guides] == ["choose", "deploy", "report", "watch"]
    assert [page.name for page in guides if re.search(r"start\.sh|export\.py", prose(page))] == []
