"""Where traffic begins and ends: at the tunnel's ends, or on hosts behind them."""

from typing import Final

HOST_TO_HOST: Final = "host-to-host"
SITE_TO_SITE: Final = "site-to-site"
TOPOLOGIES = (HOST_TO_HOST, SITE_TO_SITE)


def link_label(link: str, topology: str) -> str:
    """A link's name where trials of both topologies may meet, which must not be pooled."""
    ending = "" if topology == HOST_TO_HOST else f", {topology}"
    return link.removesuffix(ending) + ending
