"""`es:RUN_ID` and `es:SITE`: published runs as sources."""

import json
import time
from collections.abc import Iterator
from datetime import datetime
from itertools import groupby, islice
from typing import Any

from elasticsearch import AuthorizationException, Elasticsearch, NotFoundError

from vpnbench.elastic import mapping
from vpnbench.elastic.client import ElasticError, explained, one_line
from vpnbench.elastic.search import all_hits
from vpnbench.errors import RefusalError
from vpnbench.model.cluster import SOURCE_PREFIX
from vpnbench.model.run import FORMAT_VERSION, RunInfo
from vpnbench.model.source import Source, Unjudged
from vpnbench.model.trial import Sample, Trial

_LISTED_RUNS, _LISTED_SITES = 5, 20
_OWN_REFRESH_S = 2  # Twice the default interval.


def open_published(client: Elasticsearch, run_id: str) -> Source:
    run = _run_document(client, run_id)
    try:
        return _source(client, run_id, run)
    except (ValueError, KeyError, TypeError) as fault:
        raise _not_whole(run_id, f"a document is damaged ({one_line(fault)})") from fault


def open_site(client: Elasticsearch, name: str, most: int) -> Iterator[Source | Unjudged]:
    """A site's runs, without their series and up to one more than `most`; or else the run of that id."""
    of_site = {"term": {"vpnbench.site": name}}
    _make_searchable(client, is_finished=True)
    with explained():
        sites = {"sites": {"terms": {"field": "vpnbench.site", "size": _LISTED_SITES}}}
        seen = client.search(index=mapping.RUNS, size=0, aggs=sites, ignore_unavailable=True)
        counts = [
            client.count(index=mapping.RUNS, query=query, ignore_unavailable=True)["count"]
            for query in (of_site, {"ids": {"values": [name]}})
        ]
    if not counts[0]:
        if counts[1]:
            yield open_published(client, name)
            return
        known = ", ".join(
            one_line(one["key"]) for one in seen.get("aggregations", {}).get("sites", {}).get("buckets", ())
        )
        remedy = f"Its sites are {known}." if known else "It has no run yet: `vpnbench publish` sends one."
        raise RefusalError(f"Elasticsearch has no site and no run {name!r}.", remedy)
    described = ("vpnbench.run_id", "vpnbench.record", "vpnbench.trial_count", "vpnbench.format_version")
    hits = islice(
        all_hits(client, mapping.RUNS, [of_site], "@timestamp", (*described, "@timestamp")), most + 1
    )
    runs = {hit["vpnbench"]["run_id"]: hit["vpnbench"] | {"started": hit["@timestamp"]} for hit in hits}
    records = all_hits(
        client, mapping.TRIALS, [of_site], "vpnbench.run_id", (*described[:2], "vpnbench.trial_number")
    )
    for run_id, group in groupby((hit["vpnbench"] for hit in records), lambda own: own["run_id"]):
        if not (own := runs.pop(run_id, None)):
            continue
        _check_format(run_id, own)
        vouched = sorted(
            (one["trial_number"], one["record"]) for one in group if one["trial_number"] < own["trial_count"]
        )
        try:
            info, trials = (
                json.loads(own["record"])["info"],
                [Trial.model_validate_json(text) for _, text in vouched],
            )
            if len(trials) != own["trial_count"]:
                raise ValueError(f"it has {len(trials)} of its {own['trial_count']} trials")
            # A published file has no time of its own.
            source = info and Source(
                SOURCE_PREFIX + run_id, trials, info=RunInfo.model_validate(info), identity=run_id
            )
        except (ValueError, KeyError, TypeError) as fault:
            yield Unjudged(datetime.fromisoformat(own["started"]), _not_whole(run_id, one_line(fault)).cause)
        else:
            yield from filter(None, [source])
    for run_id, own in runs.items():
        yield Unjudged(datetime.fromisoformat(own["started"]), _not_whole(run_id, "it has no trial").cause)


def _check_format(run_id: str, own: dict[str, Any]) -> None:
    if own["format_version"] > FORMAT_VERSION:
        raise RefusalError(f"run {run_id} was published by a later vpnbench.", "Upgrade vpnbench.")


def _source(client: Elasticsearch, run_id: str, run: dict[str, Any]) -> Source:
    own, of_run = run["vpnbench"], {"term": {"vpnbench.run_id": run_id}}
    _check_format(run_id, own)
    _make_searchable(client, is_finished=bool(own.get("digest")))
    # A run that is still going may have sent more than its own document vouches for.
    vouched = {"range": {"vpnbench.trial_number": {"lt": own["trial_count"]}}}
    fields = ("vpnbench.record", "vpnbench.sample_count")
    trials, places = [], {}
    for number, hit in enumerate(
        all_hits(client, mapping.TRIALS, [of_run, vouched], "vpnbench.trial_number", fields)
    ):
        trials.append(Trial.model_validate_json(hit["vpnbench"]["record"]))
        places[trials[-1].run_id, trials[-1].trial_id] = (number, hit["vpnbench"]["sample_count"])
    if len(trials) != own["trial_count"]:
        raise _not_whole(run_id, f"it has {len(trials)} of its {own['trial_count']} trials")

    def series(trial: Trial) -> Iterator[Sample]:
        (number, expected), found = places[trial.run_id, trial.trial_id], 0
        filters = [of_run, {"term": {"vpnbench.trial_number": number}}]
        if expected:
            for hit in all_hits(
                client, mapping.SAMPLES, filters, "vpnbench.sample.number", ("vpnbench.sample", "host")
            ):
                found += 1
                yield Sample(host=hit["host"]["boot"]["id"], **hit["vpnbench"]["sample"])
        if found != expected:
            raise _not_whole(run_id, f"trial {trial.trial_id} has {found} of its {expected} samples")

    record = json.loads(own["record"])
    return Source(
        SOURCE_PREFIX + run_id,
        trials,
        series,
        record["info"] and RunInfo.model_validate(record["info"]),
        record["configs"],
        identity=run_id,
        is_named=record["is_named"],
        published=(run_id, datetime.fromisoformat(run["@timestamp"])),
    )


def _make_searchable(client: Elasticsearch, is_finished: bool) -> None:
    """The run's document is read by id and so at once, but a search sees its trials only after a refresh."""
    with explained():
        try:
            client.indices.refresh(index=[mapping.TRIALS, mapping.SAMPLES], ignore_unavailable=True)
        except AuthorizationException:
            # Publishing ends with a refresh. Until then, whoever may only read waits for the cluster's own.
            if not is_finished:
                time.sleep(_OWN_REFRESH_S)


def _run_document(client: Elasticsearch, run_id: str) -> dict[str, Any]:
    with explained():
        try:
            documents = client.mget(index=mapping.RUNS, ids=[run_id])["docs"] if run_id else [{}]
        except NotFoundError:
            documents = [{}]
        if documents[0].get("found"):
            return dict(documents[0]["_source"])
        newest = client.search(
            index=mapping.RUNS,
            sort="@timestamp:desc",
            size=_LISTED_RUNS,
            source=False,
            ignore_unavailable=True,
        )
    names = ", ".join(one_line(hit["_id"]) for hit in newest["hits"]["hits"])
    raise RefusalError(
        f"Elasticsearch has no run {run_id!r}.",
        f"Its latest are {names}." if names else "It has none yet: `vpnbench publish` sends one.",
    )


def _not_whole(run_id: str, cause: str) -> ElasticError:
    return ElasticError(f"run {run_id} is not whole in Elasticsearch: {cause}.", "Publish its folder again.")
