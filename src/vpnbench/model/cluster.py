"""Where results are published."""

from dataclasses import dataclass, field
from pathlib import Path

DEFAULT_ELASTIC_VERSION = "8.19.21"
SOURCE_PREFIX = "es:"


@dataclass(frozen=True)
class Cluster:
    hosts: tuple[str, ...]
    username: str | None = None
    password: str | None = field(default=None, repr=False)
    api_key: str | None = field(default=None, repr=False)  # Encoded, as Kibana shows it.
    ca_file: Path | None = None
    kibana_url: str | None = None


@dataclass(frozen=True)
class StackSettings:
    version: str = DEFAULT_ELASTIC_VERSION
    ports: dict[str, int] = field(default_factory=dict)  # Those that the user chose, by setting name.


@dataclass(frozen=True)
class ElasticSettings:
    named: Cluster | None  # With none, the stack's is used.
    stack: StackSettings
    wants_stack: bool | None  # None leaves it to the plan.
