"""strongSwan's programs and plugins, and their packages."""

from vpnbench.hosts.software.tools import Tool

_WITH_LIBRESWAN = ("amzn",)  # They ship it in strongSwan's place.
# charon-systemd writes no pid file, but has a socket.
_SIGNS_OF_A_DAEMON = tuple(
    f"{folder}/charon.{kind}" for folder in ("/run", "/run/strongswan") for kind in ("pid", "vici")
)


def _plugin(name: str, apt: str, dnf: str, only_for: str | None = None) -> Tool:
    folders = ("/usr/lib/ipsec/plugins", "/usr/lib64/strongswan/plugins")
    places = tuple(f"{folder}/libstrongswan-{name}.so" for folder in folders)
    return Tool(
        f"strongSwan's {name} plugin",
        apt,
        dnf,
        places,
        version_flag=None,
        only_for=only_for,
        disturbs=_SIGNS_OF_A_DAEMON,
        absent_from=_WITH_LIBRESWAN,
    )


# Either daemon will do, and on Debian 13 the package of one removes the other. charon-systemd takes no flags:
# asked for its version, it would start with the host's own config.
CHARON = Tool(
    "charon",
    "strongswan-charon",
    "strongswan",
    ("/usr/lib/ipsec/charon", "/usr/libexec/strongswan/charon", "/usr/sbin/charon-systemd"),
    version_flag="--help",
    version_from="swanctl",
    oldest=(5, 8),
    absent_from=_WITH_LIBRESWAN,
)
TOOLS = (
    CHARON,
    Tool("swanctl", "strongswan-swanctl", "strongswan", version_flag=None, absent_from=_WITH_LIBRESWAN),
    Tool("unshare", "util-linux", "util-linux", version_flag=None),
    _plugin("openssl", "libstrongswan-standard-plugins", "strongswan"),
    _plugin("kernel-libipsec", "libcharon-extra-plugins", "strongswan-libipsec", only_for="userspace"),
)
