"""Publish a run as it goes, between its timed windows. Whatever Elasticsearch does, the run goes on."""

import time
from collections.abc import Callable
from functools import partial
from pathlib import Path

from vpnbench.analysis.derived import with_derived
from vpnbench.elastic.client import ElasticError, connect
from vpnbench.elastic.documents import Documents
from vpnbench.elastic.publisher import Publisher
from vpnbench.model.cluster import Cluster
from vpnbench.model.run import Run
from vpnbench.model.source import Source
from vpnbench.store.reader import read_series
from vpnbench.user import warn

_SET_UP_TIMEOUT_S = 15
_REQUEST_TIMEOUT_S = 5
_LONGEST_PAUSE_S = 10
# A failure is followed by so many times its cost without a try, so failures take under 1% of a run.
_REST_FACTOR = 100


class LivePublisher:
    def __init__(self, cluster: Cluster, run: Run, folder: Path) -> None:
        self.publisher = Publisher(connect(cluster, _REQUEST_TIMEOUT_S))
        self._run, self._folder = run, folder
        self._next_try, self._is_failing = 0.0, False

    def prepare(self) -> bool:
        """Making indices takes longer than filling them."""
        return self._attempt(partial(self.publisher.prepare, _SET_UP_TIMEOUT_S))

    def catch_up(self) -> bool:
        info = self._run.info
        source = Source(info.run_id, with_derived(self._run.trials), partial(read_series, self._folder), info)
        documents = Documents(source, info.site_name)
        return self._attempt(lambda: self.publisher.catch_up(documents, time.monotonic() + _LONGEST_PAUSE_S))

    def _attempt(self, send: Callable[[], None]) -> bool:
        if (started := time.monotonic()) < self._next_try:
            return False
        try:
            send()
        except ElasticError as failure:
            self._next_try = started + _REST_FACTOR * (time.monotonic() - started)
            if not self._is_failing:
                warn("Not publishing for now: %s The run goes on, and keeps every trial.", failure.cause)
            self._is_failing = True
        else:
            self._is_failing = False
        return not self._is_failing
