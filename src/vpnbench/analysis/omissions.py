"""What the conclusions do not cover, because it was filtered, unread, skipped or not understood."""

from collections import Counter
from collections.abc import Iterator

from vpnbench.analysis.derived import is_reference
from vpnbench.analysis.observation import Observation
from vpnbench.analysis.parting import unheeded_columns
from vpnbench.analysis.study import LinkStudy, Study
from vpnbench.model.plan import DIRECT


def of_study(study: Study) -> Iterator[Observation]:
    selection, dropped = study.selection, Counter[str]()
    for source in study.sources:
        dropped.update(source.unselected)
    every = Counter(trial.target for source in study.sources for trial in source.trials) + dropped
    if selection.where and (count := every.total() - len(study.trials)):
        kept = set(study.given_names.values())
        gone = [name for name in every if name not in kept and not selection.group]
        yield Observation(
            "selected.trials", flags=selection.flags, count=count, total=every.total(), gone=gone
        )
    if selection.metrics:
        yield Observation("selected.metrics", metrics=study.questions.metrics)
    yield from (Observation("unread", doubt=str(doubt)) for doubt in study.unread)


def of_link(study: Study, link: LinkStudy) -> Iterator[Observation]:
    tried = {trial.target for trial in link.trials if trial.status != "skipped" or is_reference(trial)}
    if skipped := [name for name in link.targets if name not in tried]:
        yield Observation("omitted.skipped", targets=skipped)
    begun = {trial.target for source in study.sources for trial in source.trials}
    planned = (target.name for run in study.runs for target in run.plan.targets if target.vpn != DIRECT)
    if unreached := [name for name in dict.fromkeys(planned) if name not in begun]:
        yield Observation("omitted.unreached", targets=unreached)
    if columns := unheeded_columns(link.trials):
        yield Observation("omitted.column", columns=columns)
    aimless = (one.metric for one in link.comparisons if one.lacks_direction)
    if names := [one.name for one in dict.fromkeys(aimless) if one.name not in columns]:
        yield Observation("omitted.direction", names=names)
