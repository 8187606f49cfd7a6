"""`vpnbench compare`."""

from collections.abc import Mapping
from dataclasses import replace
from typing import Any

from vpnbench.analysis.answer import subject
from vpnbench.analysis.changes import environment_changes, result_changes
from vpnbench.cli.questions import parsed, read_questions, read_selection
from vpnbench.cli.studies import open_sources, study_of
from vpnbench.errors import RefusalError
from vpnbench.model.units import parse_percent
from vpnbench.report.console import make_console
from vpnbench.report.document import Line, compose_changes
from vpnbench.report.terminal import print_document


def compare_command(old: str, new: str, fail_beyond: str | None, flags: Mapping[str, Any]) -> int:
    threshold = None if fail_beyond is None else parsed("--fail-beyond", fail_beyond, parse_percent) / 100
    selection, questions = read_selection(flags), read_questions(flags)
    if threshold:
        # Or a regression between the two would pass as equivalent.
        questions = replace(questions, margin=min(questions.margin, threshold))
    before, after = (study_of(open_sources([name], selection), selection, questions) for name in (old, new))
    changes = result_changes(before, after)
    regressions = [change for change in changes if threshold is not None and change.is_regression(threshold)]
    alarms = (Line(f"Regression: {one.old.name}, {subject(one.comparison)}.", "alarm") for one in regressions)
    print_document([*compose_changes(changes, environment_changes(before, after)), *alarms], make_console())
    if not changes:
        raise RefusalError(
            "the two have no link, workload and target in common, so no result was compared.",
            "Give two files one name, as in `compare vpn=OLD vpn=NEW`; `export` compares different targets.",
        )
    if threshold is None or regressions:
        return int(bool(regressions))
    untested = [one for one in changes if one.pair and one.pair.n < 2]
    if len(untested) == len(changes):
        raise RefusalError(
            "the two share no metric of a target with two trials or more, so --fail-beyond could never fail.",
            "Compare runs of one plan, with several rounds.",
        )
    if doubtful := [
        f"{one.old.name}, {subject(one.comparison)}" for one in untested if one.looks_worse(threshold)
    ]:
        raise RefusalError(f"this looks worse, but has only one trial: {'; '.join(doubtful)}.", "Add rounds.")
    return 0
