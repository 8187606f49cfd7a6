"""From the settings to the Elasticsearch that a command uses."""

import socket
import ssl
from base64 import b64decode, b64encode
from contextlib import suppress
from typing import Annotated
from urllib.parse import urlsplit

from pydantic import Field

from vpnbench.config.entries import Name
from vpnbench.config.given import Given, Settings, read_setting
from vpnbench.config.machines import existing_file
from vpnbench.elastic.services import PORTS
from vpnbench.errors import RefusalError
from vpnbench.model.cluster import DEFAULT_ELASTIC_VERSION, Cluster, ElasticSettings, StackSettings
from vpnbench.model.machines import Port

_Version = Annotated[str, Field(pattern=r"^\d+\.\d+\.\d+(-\w+)?$")]
_SCHEME_PORTS = {"http": 9200, "https": 443}


def site_name(settings: Settings) -> str:
    return str(read_setting(settings, "site", Name) or socket.gethostname())


def stack_settings(settings: Settings) -> StackSettings:
    return StackSettings(
        read_setting(settings, "elastic_version", _Version, DEFAULT_ELASTIC_VERSION),
        {name: settings[name.lower()].parsed(Port) for name in PORTS if name.lower() in settings},
    )


def resolve_elastic(settings: Settings) -> ElasticSettings:
    wanted = read_setting(settings, "stack", bool)
    return ElasticSettings(_named_cluster(settings), stack_settings(settings), wanted)


def _named_cluster(settings: Settings) -> Cluster | None:
    if not (hosts := settings.get("elasticsearch_hosts")):
        return None
    username, password, api_key, ca_file = (
        settings.get(f"elasticsearch_{name}") for name in ("username", "password", "api_key", "ca_file")
    )
    if api_key and (username or password):
        raise RefusalError(f"{api_key.source} and a user's name or password are both set.", "Leave one out.")
    if bool(username) != bool(password):
        raise RefusalError("ELASTICSEARCH_USERNAME and ELASTICSEARCH_PASSWORD go together.", "Set both.")
    # Kibana's own setting of this name is a JSON list.
    listed = Given(hosts.text.strip().strip("[]").replace('"', ""), hosts.source).items()
    urls = tuple(_url(Given(host, hosts.source), needs_port=True) for host in listed)
    if len({urlsplit(url).scheme for url in urls}) > 1:
        raise RefusalError(f"{hosts.source}: it mixes http and https.", "Use one of them for every host.")
    certificates = existing_file(ca_file)
    if ca_file and certificates:
        try:
            ssl.create_default_context(cafile=certificates)
        except OSError:
            raise RefusalError(f"{ca_file.source}: {certificates} holds no PEM certificate.") from None
    return Cluster(
        urls,
        username.text if username else None,
        password.text if password else None,
        _encoded(api_key) if api_key else None,
        certificates,
        _url(settings["kibana_url"], needs_port=False) if "kibana_url" in settings else None,
    )


def _url(given: Given, needs_port: bool) -> str:
    """The text is never repeated, since it may hold a password."""
    text = given.text.strip()
    try:
        parts = urlsplit(text if "://" in text else f"http://{text}")
        is_valid = parts.scheme in _SCHEME_PORTS and parts.hostname and parts.port != 0
    except ValueError:
        is_valid = False
    if (
        not is_valid
        or parts.query
        or parts.fragment
        or " " in text
        or not (text.isascii() and text.isprintable())
    ):
        raise RefusalError(f"{given.source}: this is not an address like https://host:9200.")
    if "@" in parts.netloc:
        raise RefusalError(
            f"{given.source}: the address holds credentials, which messages and links would show.",
            "Put them in ELASTICSEARCH_USERNAME and ELASTICSEARCH_PASSWORD.",
        )
    port = f":{_SCHEME_PORTS[parts.scheme]}" if needs_port and not parts.port else ""
    return f"{parts.scheme}://{parts.netloc.rstrip(':')}{port}{parts.path.rstrip('/')}"


def _encoded(api_key: Given) -> str:
    """Kibana shows a key encoded, and for Beats as id:key."""
    text = api_key.text.strip()
    with suppress(ValueError):
        plain = text if ":" in text else b64decode(text, validate=True).decode()
        if ":" in plain and plain.isprintable():
            return b64encode(plain.encode()).decode()
    raise RefusalError(f"{api_key.source}: this is neither an encoded API key nor id:key.")
