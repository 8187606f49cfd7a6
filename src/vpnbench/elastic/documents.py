"""A source as documents. Each holds fields to search, and runs and trials also their whole record."""

import hashlib
import json
from collections.abc import Iterator, Sequence
from datetime import UTC, datetime
from pathlib import Path
from typing import TYPE_CHECKING, Any

from vpnbench import __version__
from vpnbench.elastic import mapping
from vpnbench.model.run import FORMAT_VERSION
from vpnbench.model.source import Source
from vpnbench.model.topology import link_label
from vpnbench.model.trial import Trial
from vpnbench.report.charts.colours import colours_of
from vpnbench.workloads.catalog import METRICS

if TYPE_CHECKING:
    from vpnbench.analysis.conclusions import Conclusions

Action = dict[str, Any]

_ECS_VERSION = "8.17.0"
_OUTCOMES = {"ok": "success", "failed": "failure", "skipped": "unknown"}
_HOP_FIGURES = ("rtt_mean_ms", "rtt_p99_ms", "loss_pct")


def _hashed(*parts: object) -> str:
    return hashlib.sha256(json.dumps(parts).encode()).hexdigest()


class Documents:
    """Ids follow from the source alone, so a second publishing lands on the first."""

    def __init__(self, source: Source, site: str) -> None:
        self.source, info = source, source.info
        self.site = (info and info.site_name) or site
        if info:
            self.run_id, self.started = info.run_id, info.started
        elif source.published:
            self.run_id, self.started = source.published
        else:
            # One table gives other trials under another --group, --metric or --where.
            content = [(trial.target, trial.metrics) for trial in source.trials]
            self.run_id = f"file-{_hashed(source.identity, content)[:12]}"
            times = [trial.started for trial in source.trials if trial.started]
            self.started = min(times, default=None) or _modified(source.name)
        planned = {target.name: target.vpn for target in info.plan.targets} if info else {}
        self._vpns = planned | {trial.target: trial.vpn for trial in source.trials}
        self._colours = colours_of(self._vpns)
        self._agent = {"type": "vpnbench", "version": info.vpnbench_version if info else __version__}

    @property
    def span(self) -> tuple[datetime, datetime]:
        times = [self.started, *filter(None, (t.window_end or t.started for t in self.source.trials))]
        return min(times), max(times)

    @property
    def digest(self) -> str:
        """It changes with the fields too, so that publishing again adds those that a run lacks."""
        records = hashlib.sha256(_hashed(__version__, [*mapping.FIELDS], self.site, self._record()).encode())
        for trial in self.source.trials:
            records.update(trial.model_dump_json().encode())
        return records.hexdigest()

    def run(self, trial_count: int, digest: str | None = None) -> Action:
        """It goes last, and says how many trials are whole. A digest says that nothing is left to send."""
        info = self.source.info
        own: dict[str, Any] = {"format_version": FORMAT_VERSION, "trial_count": trial_count, "digest": digest}
        body = self._body("run", self.started, own | {"record": self._record()})
        body |= {"ecs": {"version": _ECS_VERSION}, "agent": self._agent}
        if info:
            body["vpnbench"] |= {
                "testbed": info.testbed,
                "plan": info.plan.name,
                "planned_rounds": info.plan.rounds,
                "planned_trials": info.planned_trials,
                "target": [*self._vpns],
                "vpn": sorted({*self._vpns.values()}),
                "workload": [workload.name for workload in info.plan.workloads],
                "link": [link_label(link.name, info.plan.topology) for link in info.plan.links],
                "topology": info.plan.topology,
            }
            body["event"] |= {"start": info.started, "end": info.finished, "created": datetime.now(UTC)}
            body["host"] = {
                "architecture": sorted({host.architecture for host in info.hosts}),
                "os": {
                    "kernel": [host.kernel for host in info.hosts],
                    "full": [h.system for h in info.hosts],
                },
            }
            body["cloud"] = {"machine": {"type": [h.instance_type for h in info.hosts if h.instance_type]}}
        return action_of(mapping.RUNS, self.run_id, body)

    def samples(self, number: int, trial: Trial) -> Iterator[Action]:
        opened_ms = (trial.window_start or trial.started or self.started).timestamp() * 1000
        labels = {"run_id": self.run_id, "site": self.site, **_labels(number, trial)}
        event, prefix = {"dataset": "vpnbench.sample"}, f"{self.run_id}:{number}:"
        for place, sample in enumerate(self.source.series(trial)):
            own = {
                "number": place,
                "t": sample.t,
                "metric": sample.metric,
                "value": sample.value,
                "node": sample.node,
                "peer": sample.peer,
            }
            body = {
                "@timestamp": round(opened_ms + sample.t * 1000),
                "event": event,
                "host": {"boot": {"id": sample.host}},
                "vpnbench": {**labels, "sample": own},
            }
            yield {"_index": mapping.SAMPLES, "_id": f"{prefix}{place}", "_source": body}

    def trial(self, number: int, trial: Trial, sample_count: int) -> Iterator[Action]:
        when, labels = trial.window_start or trial.started or self.started, _labels(number, trial)
        own = {
            "trial_id": trial.trial_id,
            "round": trial.round,
            "colour": self._colours[trial.target],
            "tunnel_verified": trial.tunnel_verified,
            "data_plane": trial.observed("data_plane"),
            "implementation": f"{trial.observed('implementation')} {trial.observed('version')}".strip()
            or "-",
            "cipher": trial.observed("cipher"),
            "path": trial.observed("path"),
            "parameters": ", ".join(f"{key}={value}" for key, value in trial.parameters.items()),
            "parameter": {
                name: value for name, value in trial.parameters.items() if name in mapping.NUMERIC_PARAMETERS
            },
            "metrics": {name: value for name, value in trial.metrics.items() if name in METRICS},
            "sample_count": sample_count,
            "record": trial.model_dump_json(),
        }
        body = self._body("trial", when, labels | own)
        body["agent"] = self._agent
        body["event"] |= {
            "start": trial.window_start,
            "end": trial.window_end,
            "outcome": _OUTCOMES[trial.status],
            "reason": trial.reason or None,
        }
        yield action_of(mapping.TRIALS, f"{self.run_id}:{number}", body)
        hops = trial.details.get("hops")
        for place, hop in enumerate(hops if isinstance(hops, list) else [], 1):
            if isinstance(hop, dict):
                seen = {"number": hop.get("hop", place), "address": hop.get("address") or "???"}
                seen |= {name: hop.get(name) for name in _HOP_FIGURES}
                body = self._body("hop", when, labels | {"hop": seen})
                yield action_of(mapping.HOPS, f"{self.run_id}:{number}:{place}", body)

    def analysis(self, conclusions: "Conclusions") -> Iterator[Action]:
        from vpnbench.report.sheets.statistics import effect
        from vpnbench.wording.basis import holds_for
        from vpnbench.wording.caveats import caveats
        from vpnbench.wording.experiments.catalog import experiments
        from vpnbench.wording.findings import finding
        from vpnbench.wording.recommendation import because, qualifications, sentences
        from vpnbench.wording.verdicts import verdict_on

        study = conclusions.study
        alarms = [f"{one.seen} {one.matters}" for one in caveats(conclusions) if one.goes_first]
        vpns, end = {trial.target: trial.vpn for trial in study.trials}, self.span[1]

        def action(kind: str, key: Sequence[object], labels: dict[str, Any], **own: object) -> Action:
            body = self._body(kind, end, labels | {"analysis": own})
            return action_of(mapping.ANALYSIS, f"{self.run_id}:{_hashed(kind, *key)[:20]}", body)

        for experiment in experiments(study):
            yield action("experiment", [experiment.name], {}, text=experiment.findings)
        for concluded in conclusions.links:
            link = concluded.link
            name = link_label(link.link, link.trials[0].topology)
            for result in concluded.explanations:
                about = {"link": name, "workload": result.workload, "target": result.target}
                said = list(map(finding, result.findings))
                causes, texts = [one.cause for one in said], [f"{one.evidence} {one.advice}" for one in said]
                yield action(
                    "limit", [*about.values()], about | {"vpn": vpns[result.target]}, cause=causes, text=texts
                )
            workloads = sorted({t.workload for t in link.trials})
            yield action(
                "answer",
                [link.link],
                {"link": name, "vpn": sorted(set(vpns.values())), "workload": workloads},
                text=[because(concluded)],
                choose=concluded.recommendation.choose or "none",
                recommendation=[*sentences(concluded), *qualifications(concluded), holds_for(study, [link])],
                alarms=alarms,
            )
            for one in link.comparisons:
                where = {"link": name, "workload": one.scope.label}
                what = {"metric": one.metric.name, "is_main": one in link.main}
                key = [*where.values(), one.metric.name]
                for group in one.groups:
                    mean = group.mean
                    figures = {"n": mean.n, "mean": mean.value}
                    if mean.margin is not None:
                        figures["sd"] = float(group.values.std(ddof=1))
                        figures |= {
                            "ci95_low": mean.value - mean.margin,
                            "ci95_high": mean.value + mean.margin,
                        }
                    labels = where | {"target": group.name, "vpn": vpns[group.name]}
                    yield action("summary", [*key, group.name], labels, **what, **figures)
                for pair in one.pairs:
                    yield action(
                        "verdict",
                        [*key, pair.a, pair.b],
                        {**where, "target": [pair.a, pair.b], "vpn": [vpns[pair.a], vpns[pair.b]]},
                        **what,
                        pair=f"{pair.a} against {pair.b}",
                        verdict=pair.verdict,
                        text=verdict_on(pair),
                        effect=effect(pair),
                        p_adjusted=pair.p_adjusted,
                    )

    def _record(self) -> str:
        source = self.source
        info = source.info and source.info.model_dump(mode="json")
        return json.dumps({"info": info, "configs": source.configs, "is_named": source.is_named})

    def _body(self, kind: str, when: datetime, own: dict[str, Any]) -> dict[str, Any]:
        return body_of(kind, when, {"run_id": self.run_id, "site": self.site, **own})


def _labels(number: int, trial: Trial) -> dict[str, Any]:
    """`label` and `link` keep apart, in a chart, what must never be averaged together."""
    link = link_label(trial.link, trial.topology)
    return {
        "trial_number": number,
        "target": trial.target,
        "vpn": trial.vpn,
        "workload": trial.workload,
        "link": link,
        "topology": trial.topology,
        "status": trial.status,
        "label": f"{trial.target}, {trial.workload}, {link}",
    }


def body_of(kind: str, when: datetime, own: dict[str, Any]) -> dict[str, Any]:
    return {"@timestamp": when, "event": {"dataset": f"vpnbench.{kind}"}, "vpnbench": own}


def action_of(index: str, name: str, body: dict[str, Any]) -> Action:
    return {"_index": index, "_id": name, "_source": body}


def _modified(name: str) -> datetime:
    path = Path(name)
    return datetime.fromtimestamp(path.stat().st_mtime, UTC) if path.exists() else datetime.now(UTC)
