"""AppArmor's own parser and profiles, from Debian unstable: the first suite whose package confines `wg`."""

import tempfile
from pathlib import Path

from support.cache import cached, refresh_package_lists, sh

_PACKAGES = ("apparmor", "libapparmor1", "libc6", "libgcc-s1", "libstdc++6", "libzstd1")
_KEYRING = "/usr/share/keyrings/debian-archive-keyring.gpg"
# Only Ubuntu ships a profile for OpenVPN. This stands in for it, and lets it read less: no home folder.
_OPENVPN = """
include <tunables/global>
profile openvpn /usr/sbin/openvpn flags=(attach_disconnected) {
  include <abstractions/base>
  include <abstractions/nameservice-strict>
  include <abstractions/openssl>
  capability net_admin,
  network inet, network inet6, network raw,
  /usr/sbin/openvpn mr,
  /etc/openvpn/{,**} r,
  /dev/net/tun rw,
  @{PROC}/@{pid}/net/route r,
}
"""
# The same for curl's. It reads what AppArmor's own profile allows, less a home folder.
_CURL = """
include <tunables/global>
profile curl /usr/bin/curl flags=(attach_disconnected) {
  include <abstractions/base>
  include <abstractions/nameservice>
  include <abstractions/ssl_certs>
  include <abstractions/user-tmp>
  /usr/bin/curl mr,
}
"""


def _unpack(folder):
    refresh_package_lists()
    mirror = sh("apt-get", "indextargets", "--format", "$(REPO_URI)", "Label: Debian").split()[0]
    with tempfile.TemporaryDirectory() as scratch:
        own = Path(scratch)
        for part in ("lists/partial", "none", "debs"):
            (own / part).mkdir(parents=True)
        (own / "sources.list").write_text(f"deb [signed-by={_KEYRING}] {mirror} sid main\n")
        places = {
            "Etc::SourceList": own / "sources.list",
            "Etc::SourceParts": own / "none",
            "State::Lists": own / "lists",
            "State::status": "/dev/null",
            "Cache": own,
        }
        apt = ("apt-get", *(f"-oDir::{name}={place}" for name, place in places.items()))
        sh(*apt, "update", "-oAcquire::Languages=none")
        sh(*apt, "download", *_PACKAGES, cwd=own / "debs")
        for package in (own / "debs").iterdir():
            sh("dpkg", "--extract", package, folder)


def apparmor():
    return cached("apparmor", _unpack)


def enforce_profiles():
    """Only in a guest: the profiles hold for the whole kernel."""
    root = apparmor()
    libraries, profiles = root / "usr/lib/x86_64-linux-gnu", root / "etc/apparmor.d"
    parser = (
        libraries / "ld-linux-x86-64.so.2",
        "--library-path",
        libraries,
        root / "usr/sbin/apparmor_parser",
    )
    options = ("--config-file=/dev/null", "--base", profiles, "--skip-cache", "--replace")
    sh(*parser, *options, input=(profiles / "wg").read_text())
    sh(*parser, *options, input=_OPENVPN)
    sh(*parser, *options, input=_CURL)
