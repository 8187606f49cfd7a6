"""Every hit of a query, however many. A reply that lacks any is an error."""

from collections.abc import Iterator, Sequence
from contextlib import suppress
from typing import Any

from elasticsearch import ApiError, Elasticsearch, TransportError

from vpnbench.elastic.client import ElasticError, explained

_PAGE = 5000
_KEEP_ALIVE = "5m"


def all_hits(
    client: Elasticsearch, index: str, filters: Sequence[object], order: str, fields: Sequence[str]
) -> Iterator[dict[str, Any]]:
    """A point in time keeps the pages consistent while others write."""
    with explained():
        view = {"id": client.open_point_in_time(index=index, keep_alive=_KEEP_ALIVE)["id"]}
        try:
            after = None
            while True:
                reply = client.search(
                    pit=view | {"keep_alive": _KEEP_ALIVE},
                    query={"bool": {"filter": filters}},
                    sort=[order],
                    search_after=after,
                    size=_PAGE,
                    source={"includes": fields},
                    track_total_hits=False,
                    allow_partial_search_results=False,
                )
                if reply["timed_out"] or reply["_shards"]["failed"] or reply.get("terminated_early"):
                    raise ElasticError(
                        f"Elasticsearch gave only part of {index}.", "Try again when all its shards answer."
                    )
                view["id"], hits = reply.get("pit_id", view["id"]), reply["hits"]["hits"]
                yield from (hit["_source"] for hit in hits)
                if len(hits) < _PAGE:
                    return
                after = hits[-1]["sort"]
        finally:
            with suppress(ApiError, TransportError):
                client.close_point_in_time(id=view["id"])
