"""Send documents, and check what became of each."""

import time
from collections.abc import Callable, Iterable, Iterator
from contextlib import suppress
from typing import TYPE_CHECKING

from elasticsearch import AuthorizationException, Elasticsearch, NotFoundError
from elasticsearch.helpers import streaming_bulk

from vpnbench.elastic import mapping
from vpnbench.elastic.client import ElasticError, explained, refusal
from vpnbench.elastic.documents import Action, Documents
from vpnbench.model.trial import Trial

if TYPE_CHECKING:
    from vpnbench.analysis.conclusions import Conclusions

_CHUNK = 2000
_RETRIES = 5
_FIRST_BACKOFF_S = 0.5


class Publisher:
    """Remembers what it has sent of one source, so that each call sends only what is new or has changed."""

    def __init__(self, client: Elasticsearch) -> None:
        self._client = client
        self._is_installed = False
        self._sample_counts: list[int] = []
        self._sent: list[dict[str, float]] = []  # The metrics, of which some follow from later trials.

    def prepare(self, timeout_s: float | None = None) -> None:
        if not self._is_installed:
            with explained():
                # With the client's own timeout, which tells sooner that nobody answers.
                self._client.indices.exists(index=mapping.RUNS)
                mapping.install(
                    self._client.options(request_timeout=timeout_s) if timeout_s else self._client
                )
            self._is_installed = True

    def catch_up(self, documents: Documents, deadline: float | None = None) -> None:
        """With a deadline nothing is retried, since a benchmark is waiting."""
        self.prepare()
        trials = documents.source.trials
        counts = self._sample_counts[: len(self._sent)]

        def actions() -> Iterator[Action]:
            for number, trial in enumerate(trials):
                if number >= len(counts):
                    counts.append(0)
                    for action in documents.samples(number, trial):
                        counts[number] += 1
                        yield action
                if self._is_news(number, trial):
                    yield from documents.trial(number, trial, counts[number])

        self._send(actions(), deadline)
        self._sample_counts, self._sent = counts, [trial.metrics for trial in trials]
        self._send([documents.run(len(trials))], deadline)

    def publish(self, documents: Documents, conclusions: Callable[[], "Conclusions"]) -> bool:
        """Send all that is missing, and the analysis. Say whether anything was."""
        self.prepare()
        digest = documents.digest
        if self._holds(documents, digest):
            return False
        self.catch_up(documents)
        self._send(documents.analysis(conclusions()))
        self._send([documents.run(len(documents.source.trials), digest)])
        with explained(), suppress(AuthorizationException):
            self._client.indices.refresh(index=mapping.INDICES)
        return True

    def add(self, actions: Iterable[Action]) -> None:
        """Documents that belong to no source."""
        self.prepare()
        self._send(actions)

    def _is_news(self, number: int, trial: Trial) -> bool:
        return number >= len(self._sent) or self._sent[number] != trial.metrics

    def _holds(self, documents: Documents, digest: str) -> bool:
        """The counts too, since somebody may have deleted an index."""
        own = {"term": {"vpnbench.run_id": documents.run_id}}
        with explained(), suppress(NotFoundError, AuthorizationException):
            run = self._client.get(index=mapping.RUNS, id=documents.run_id)["_source"]["vpnbench"]
            if run.get("digest") != digest:
                return False
            total = {"samples": {"sum": {"field": "vpnbench.sample_count"}}}
            trials = self._client.search(
                index=mapping.TRIALS, query=own, size=0, aggs=total, track_total_hits=True
            )
            found = (
                trials["hits"]["total"]["value"],
                self._client.count(index=mapping.SAMPLES, query=own)["count"],
            )
            return found == (run["trial_count"], trials["aggregations"]["samples"]["value"]) and bool(
                self._client.count(index=mapping.ANALYSIS, query=own)["count"]
            )
        return False

    def _send(self, actions: Iterable[Action], deadline: float | None = None) -> None:
        results = streaming_bulk(
            self._client,
            actions,
            chunk_size=_CHUNK,
            raise_on_error=False,
            max_retries=_RETRIES if deadline is None else 0,
            initial_backoff=_FIRST_BACKOFF_S,
        )
        with explained():
            for is_stored, item in results:
                if not is_stored:
                    raise refusal(item["index"]["status"], item["index"].get("error"))
                if deadline is not None and time.monotonic() > deadline:
                    raise ElasticError("Elasticsearch is too slow to keep up with the run.")
