"""Configs of the kinds that people have, with fresh keys."""

import os
from base64 import b64encode

from cryptography.hazmat.primitives.asymmetric.x25519 import X25519PrivateKey

from vpnbench.hosts.pki import Authority


def _text(key):
    return b64encode(key).decode()


class WireGuardSite:
    """A server that is not the first address of its subnet, and a client that sends it everything."""

    far_end, port = "10.9.0.254", 7000

    def __init__(self, endpoint):
        ours, theirs = X25519PrivateKey.generate(), X25519PrivateKey.generate()
        self.key, shared = _text(ours.private_bytes_raw()), f"PresharedKey = {_text(os.urandom(32))}\n"
        self.server = (
            f"[Interface]\nPrivateKey = {_text(theirs.private_bytes_raw())}\nListenPort = {self.port}\n\n"
            f"[Peer]\nPublicKey = {_text(ours.public_key().public_bytes_raw())}\n{shared}"
            "AllowedIPs = 10.9.0.2/32\n"
        )
        self.client = (
            f"[Interface]\nPrivateKey = {self.key}\nAddress = 10.9.0.2/24, fd09::2/64 # ours\nMTU = 1380\n\n"
            f"[Peer]\nPublicKey = {_text(theirs.public_key().public_bytes_raw())}\n{shared}"
            f"Endpoint = {endpoint}:{self.port}\nAllowedIPs = 0.0.0.0/0, ::/0\n"
        )

    def serving(self, path, making="wireguard-go wg0 </dev/null >/dev/null 2>&1"):
        return (
            f"{making}; cat {path} | wg setconf wg0 /proc/self/fd/0; "
            f"ip address add {self.far_end}/24 dev wg0; ip link set wg0 up"
        )


class OpenVpnSite:
    """A server that gives each client a /30, and pushes routes for everything."""

    far_end, port = "10.8.0.1", 7001

    def __init__(self, endpoint):
        authority = Authority()
        ours, theirs = authority.issue("client", False), authority.issue("server", True)
        self.files = {"ca": authority.certificate, "cert": ours.certificate, "key": ours.key}
        self.server = (
            f"server 10.8.0.0 255.255.255.0\ntopology net30\nport {self.port}\ndev tun\ndh none\n"
            "duplicate-cn\n"
            'push "redirect-gateway def1"\npush "route 10.60.0.0 255.255.0.0"\n'
        ) + inline(self.files | {"cert": theirs.certificate, "key": theirs.key})
        self.keyless = f"client\ndev tun\nremote {endpoint} {self.port}\nnobind\nremote-cert-tls server\n"
        self.client = self.keyless + inline(self.files)

    def with_files_in(self, folder):
        """A client that names its files by a relative path, by a full one, and in an included config."""
        (folder / "my keys").mkdir()
        for name, text in self.files.items():
            (folder / "my keys" / f"{name} $(x);#'.pem").write_text(text)
        (folder / "login").write_text("name\npassword\n")
        (folder / "more.conf").write_text('key "my keys/key $(x);#\'.pem"\nauth-user-pass login ; ours\n')
        return (
            f"{self.keyless}ca my\\ keys/ca\\ $(x);#\\'.pem # ours\n"
            f'cert "{folder}/my keys/cert $(x);#\'.pem"\n'
            "config more.conf\n"
        )


def inline(files):
    return "".join(f"<{tag}>\n{text}</{tag}>\n" for tag, text in files.items())
