"""What a reader needs of every dashboard."""

from itertools import combinations

from vpnbench.report.charts.colours import own_colours

_MOST_SERIES = 8
_TARGETS_MARKS = ("bar", "dot", "line", "area", "stripe", "key")


def assert_readable(screen, colours=None, may_be_empty=()):
    """`colours` are the report's. `may_be_empty` has words of titles."""
    colours = colours or own_colours()
    for panel in screen.panels[1:]:
        assert "?" in panel.title
        assert not panel.faults, (panel.title, panel.faults)
        if panel.is_empty:
            assert any(words in panel.title for words in may_be_empty), (panel.title, panel.text("why_empty"))
            assert panel.text("why_empty") or panel.description, f"{panel.title} does not say why it is empty"
        _assert_colours_agree(panel, colours)
        _assert_text_is_legible(panel)


def _assert_colours_agree(panel, colours):
    drawn = {(mark["target"], mark["colour"]) for mark in panel.named(*_TARGETS_MARKS)}
    drawn |= {(one["name"], one["colour"]) for one in panel.series}
    assert len({colour.upper() for _, colour in drawn}) == len(drawn) <= _MOST_SERIES, (panel.title, drawn)
    for name, colour in drawn:
        if name in colours:
            assert colour.upper() == colours[name], (panel.title, name)
        else:
            assert panel.series and colour.upper() not in colours.values(), (panel.title, name)


def _assert_text_is_legible(panel):
    texts = [mark for mark in panel.marks if mark.get("text")]
    for mark in texts:
        assert not any(word in mark["text"] for word in ("NaN", "undefined", "null", "Infinity")), mark
    for mark in panel.marks:
        box, frame = mark["box"], panel.frame
        assert frame["left"] <= box["left"] <= box["right"] <= frame["right"], (panel.title, mark)
        assert frame["top"] <= box["top"] <= box["bottom"] <= frame["bottom"], (panel.title, mark)
    for a, b in combinations(texts, 2):
        across, down = (
            min(a["box"][end], b["box"][end]) - max(a["box"][start], b["box"][start])
            for start, end in (("left", "right"), ("top", "bottom"))
        )
        # A line's box is taller than its letters.
        assert across <= 0 or down <= 3, (panel.title, a["text"], b["text"])
