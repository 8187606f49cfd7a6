"""Nebula's own kind of certificate, version 1. nebula-cert cannot date one back, for a node's slow clock."""

import hashlib
import time
from base64 import b64encode
from ipaddress import IPv4Address, IPv4Interface, IPv4Network

from cryptography.hazmat.primitives.asymmetric.ed25519 import Ed25519PrivateKey
from cryptography.hazmat.primitives.asymmetric.x25519 import X25519PrivateKey

from vpnbench.hosts.pki import FOR_A_RUN, Identity, Validity

# The numbers of the fields, in Nebula's cert.proto.
_DETAILS, _SIGNATURE = 1, 2
_NAME, _ADDRESSES, _SUBNETS, _NOT_BEFORE, _NOT_AFTER, _PUBLIC_KEY, _IS_CA, _ISSUER = 1, 2, 3, 5, 6, 7, 8, 9


class NebulaAuthority:
    def __init__(self, validity: Validity = FOR_A_RUN) -> None:
        self._key, now = Ed25519PrivateKey.generate(), int(time.time())
        self._validity = {
            _NOT_BEFORE: now - int(validity.before.total_seconds()),
            _NOT_AFTER: now + int(validity.after.total_seconds()),
        }
        public_key = self._key.public_key().public_bytes_raw()
        self._own = self._signed({_NAME: b"vpnbench CA", _PUBLIC_KEY: public_key, _IS_CA: 1})
        self.certificate = _pem("CERTIFICATE", self._own)

    def issue(self, name: str, address: IPv4Interface, routed: IPv4Network | None = None) -> Identity:
        """Its peers take packets from a network behind it only if its certificate names that network."""
        key = X25519PrivateKey.generate()
        details: dict[int, int | bytes] = {
            _NAME: name.encode(),
            _ADDRESSES: _packed(address.ip, address.netmask),
            _PUBLIC_KEY: key.public_key().public_bytes_raw(),
            _ISSUER: hashlib.sha256(self._own).digest(),
        }
        if routed:
            details[_SUBNETS] = _packed(routed.network_address, routed.netmask)
        certificate = _pem("CERTIFICATE", self._signed(details))
        return Identity(certificate, _pem("X25519 PRIVATE KEY", key.private_bytes_raw()))

    def _signed(self, fields: dict[int, int | bytes]) -> bytes:
        details = _message({**fields, **self._validity})
        return _message({_DETAILS: details, _SIGNATURE: self._key.sign(details)})


def _packed(*addresses: IPv4Address) -> bytes:
    return b"".join(_varint(int(address)) for address in addresses)


def _message(fields: dict[int, int | bytes]) -> bytes:
    """Protocol Buffers, in the fields' order: Nebula encodes the details again to check their signature."""
    return b"".join(
        _varint(number << 3) + _varint(value)
        if isinstance(value, int)
        else _varint(number << 3 | 2) + _varint(len(value)) + value
        for number, value in sorted(fields.items())
    )


def _varint(number: int) -> bytes:
    return bytes([number]) if number < 0x80 else bytes([number & 0x7F | 0x80]) + _varint(number >> 7)


def _pem(label: str, content: bytes) -> str:
    return f"-----BEGIN NEBULA {label}-----\n{b64encode(content).decode()}\n-----END NEBULA {label}-----\n"
