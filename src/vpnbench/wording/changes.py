"""What changed between two runs, and why a gate cannot say."""

from collections.abc import Iterator

from vpnbench.analysis.changes.gate import Contrast, Failures
from vpnbench.analysis.changes.results import Change
from vpnbench.errors import RefusalError
from vpnbench.wording.names import listing, subject, value_of
from vpnbench.wording.omissions import OMISSIONS
from vpnbench.wording.phrasebook import Phrasebook

_MOST_NAMED = 8
_UNPAIRED = (
    "`compare` cannot see drift between runs. Two runs are not paired, and often differ by more than "
    "their own intervals when nothing has changed. To watch a link, use `vpnbench trend`, which learns that "
    "drift from many runs."
)
CHANGES = Phrasebook(
    {
        "unlike.topology": "it was {was}, and is now {now}. Give both runs the same --topology.",
        "unlike.work": "it had {was:setting}, and now has {now:setting}.",
        "unlike.rate": "it was sent at {was:sig} Mbit/s, and now at {now:sig}. "
        "Give the workload a `rate` in the plan.",
        "unlike.baseline": "only one of the costs is taken against `direct`. Let it run in both.",
        "gate.unrelated": (
            "the two have no link, workload and target in common, so no result was compared.",
            "Give two files one name, as in `compare vpn=OLD vpn=NEW`; `export` compares different targets.",
        ),
        "gate.gone": (
            "the new run did not measure {names}.",
            "Measure that too, or leave it out of both with --where or --metric.",
        ),
        "gate.unlike": ("{names} cannot be compared: {why}", "Or leave it out with --where or --metric."),
        "gate.unread": ("a result may be missing, so the gate cannot pass. {doubt}", ""),
        "gate.direction": (
            "this has changed, and nothing says whether for the worse: {names}.",
            "Say which way is better with --metric and --better, or name the other columns with --metric.",
        ),
        "gate.rate": (
            "this costs more, but was sent at a lower rate, which may be why: {names}.",
            "Give the workload a `rate` in the plan.",
        ),
        "gate.blind": (
            "the two share no metric of a target with two trials or more, so --fail-beyond could never fail.",
            "Compare runs of one plan, with several rounds.",
        ),
        "gate.one_trial": ("this looks worse, but has only one trial: {names}.", "Add rounds."),
        "gate.unsure": ("this looks worse, with too few trials to be sure: {names}.", "Add rounds."),
    },
    setting=lambda pair: f"{pair[0]}={value_of(*pair)}",
)


def figure_of(contrast: Contrast, change: Change) -> str:
    has_links = len({one.comparison.scope.link for one in contrast.changes}) > 1
    return subject(change.comparison) + f", {change.comparison.scope.link}" * has_links


def regressions(contrast: Contrast) -> list[str]:
    return [_name(contrast, one) for one in contrast.regressions]


def warnings(contrast: Contrast) -> Iterator[str]:
    yield from dict.fromkeys(map(OMISSIONS.say, contrast.omissions))
    yield from dict.fromkeys(
        f"{subject(one.comparison)} is not compared: {CHANGES.say(one.why_unlike)}"
        for one in contrast.changes
        if one.why_unlike and not one.is_side_figure
    )
    yield from (f"{_name(contrast, one)}." for one in contrast.failures)
    yield _UNPAIRED


def refuse_if_unjudged(contrast: Contrast) -> None:
    if obstacle := contrast.obstacle:
        names = (_name(contrast, one) for one in obstacle.facts.get("which", ()))
        raise RefusalError(*CHANGES.parts(obstacle.plus(names=listing(names, _MOST_NAMED, "; "))))


def _name(contrast: Contrast, one: Change | Failures) -> str:
    if isinstance(one, Change):
        return f"{one.old.name}, {figure_of(contrast, one)}" + f" ({one.gap})" * one.is_gone
    where = f" of {one.workload}" if one.workload else ""
    now, before = f"{one.new_failed} of {one.new_trials}", f"{one.old_failed} of {one.old_trials}"
    return f"{one.target} now fails {now} trials{where}, and failed {before}"
