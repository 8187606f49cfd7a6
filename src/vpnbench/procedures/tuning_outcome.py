"""What a confirming run says about each search's candidate."""

from collections.abc import Iterator, Sequence

from vpnbench.analysis.derived import is_fragmenting
from vpnbench.analysis.groups import Group
from vpnbench.analysis.statistics.verdict import judge
from vpnbench.analysis.study import Study
from vpnbench.model.plan import Target
from vpnbench.procedures.tuning import GOALS, Search
from vpnbench.report.sheets.sheet import Block, Line
from vpnbench.tunnels.catalog import tunnel_for
from vpnbench.wording.experiments.base import against

_SHOWN = {
    GOALS["throughput"]: "Throughput",
    GOALS["latency"]: "Loaded latency",
    "retransmits": "Retransmits",
    GOALS["cpu"]: "CPU per GB",
}


def outcomes(searches: Sequence[Search], confirming: Study | None, goal: str) -> Iterator[Block]:
    family = sum(bool(search.best) for search in searches)
    for search in searches:
        name, tried = (
            search.default.name,
            f"{search.tried} {'setting was' if search.tried == 1 else 'settings were'} tried",
        )
        if not (search.best and confirming):
            yield Line(
                f"{name}: the default is already best for {goal}. {tried}, and none gained 2%.", "answer"
            )
            continue
        link = confirming.links[0]
        couples = {
            one.metric.name: (one, tuned, default)
            for metric in _SHOWN
            for one in link.find(metric, "cpu" if metric == GOALS["cpu"] else "tcp")
            if (tuned := one.group(search.best.name)) and (default := one.group(name))
        }
        failed = [
            t.reason
            for t in link.trials
            if t.target == search.best.name and t.status != "ok" and t.kind != "cpu"
        ]
        if {t.target for t in link.trials if is_fragmenting(t)} & {name, search.best.name} == {
            search.best.name
        }:
            failed.append("it fragments packets, which many paths drop")
        if failed or GOALS[goal] not in couples:
            reason = failed[0] if failed else "it gave no figure"
            yield Line(
                f"{name}: keep the default. The best setting found could not be confirmed: {reason}.",
                "answer",
            )
            continue
        one, tuned, default = couples.pop(GOALS[goal])
        figure = f"{_SHOWN[one.metric.name]}, {against(tuned, default, one, family)}"
        pair = judge(tuned, default, one.metric, one.margin, family)
        if pair.verdict != "a_better":
            verdict = (
                "no gain is confirmed" if pair.verdict == "inconclusive" else "the default is already best"
            )
            yield Line(
                f"{name}: {verdict} for {goal}. {tried}. The best one gave this in {pair.n} fresh rounds:",
                "answer",
            )
            yield Line(f"  {figure}.")
            continue
        yield Line(f"{name}: a gain in {goal}, confirmed in {pair.n} fresh rounds.", "answer")
        yield Line(f"  {figure}.")
        yield from (Line(f"  {_SHOWN[m]}, {against(a, b, c, family)}.") for m, (c, a, b) in couples.items())
        yield Line("  On both the hub and the spoke, set:")
        yield from (Line(f"    {line}") for line in _config_lines(search.default, search.best, tuned))


def _config_lines(default: Target, best: Target, measured: Group) -> Iterator[str]:
    kind = tunnel_for(best)
    for key, value in best.settings.items():
        if key not in default.settings:
            yield from kind.config_line(
                key, measured.trials[0].ends[0].mtu if key == "mtu" else value
            ).splitlines()
