"""A certificate authority that exists only in memory, for one run or one deployment."""

from base64 import b64encode
from collections.abc import Iterable
from dataclasses import dataclass
from datetime import UTC, datetime, timedelta
from hashlib import sha256
from ipaddress import ip_address

from cryptography import x509
from cryptography.hazmat.primitives import hashes, serialization
from cryptography.hazmat.primitives.asymmetric import ec
from cryptography.x509.oid import ExtendedKeyUsageOID, NameOID


@dataclass(frozen=True)
class Validity:
    before: timedelta
    after: timedelta


# Wide on both sides, because a node's clock may be far off.
FOR_A_RUN = Validity(timedelta(days=400), timedelta(days=400))
IN_PRODUCTION = Validity(timedelta(days=1), timedelta(days=5 * 365))


@dataclass(frozen=True)
class Identity:
    certificate: str
    key: str

    @property
    def pin(self) -> str:
        """The hash of its public key, by which a client can know it without the CA."""
        public = x509.load_pem_x509_certificate(self.certificate.encode()).public_key()
        der = public.public_bytes(serialization.Encoding.DER, serialization.PublicFormat.SubjectPublicKeyInfo)
        return b64encode(sha256(der).digest()).decode()


class Authority:
    def __init__(self, validity: Validity = FOR_A_RUN) -> None:
        self._validity = validity
        self._key = ec.generate_private_key(ec.SECP256R1())
        self._name = _name("vpnbench CA")
        own = self._draft(self._name, self._key, is_authority=True)
        self.certificate = self._sign(own)

    def issue(self, name: str, is_server: bool, addresses: Iterable[str] = ()) -> Identity:
        names = [x509.DNSName(name), *(x509.IPAddress(ip_address(address)) for address in addresses)]
        key = ec.generate_private_key(ec.SECP256R1())
        purpose = ExtendedKeyUsageOID.SERVER_AUTH if is_server else ExtendedKeyUsageOID.CLIENT_AUTH
        draft = (
            self._draft(_name(name), key, is_authority=False)
            .add_extension(x509.ExtendedKeyUsage([purpose]), critical=False)
            .add_extension(x509.SubjectAlternativeName(names), critical=False)
        )
        pem = key.private_bytes(
            serialization.Encoding.PEM,
            serialization.PrivateFormat.TraditionalOpenSSL,
            serialization.NoEncryption(),
        )
        return Identity(self._sign(draft), pem.decode())

    def _draft(
        self, subject: x509.Name, key: ec.EllipticCurvePrivateKey, is_authority: bool
    ) -> x509.CertificateBuilder:
        now = datetime.now(UTC)
        usage = x509.KeyUsage(
            digital_signature=True,
            key_agreement=not is_authority,
            key_cert_sign=is_authority,
            crl_sign=is_authority,
            content_commitment=False,
            key_encipherment=False,
            data_encipherment=False,
            encipher_only=False,
            decipher_only=False,
        )
        return (
            x509.CertificateBuilder()
            .subject_name(subject)
            .issuer_name(self._name)
            .public_key(key.public_key())
            .serial_number(x509.random_serial_number())
            .not_valid_before(now - self._validity.before)
            .not_valid_after(now + self._validity.after)
            .add_extension(x509.BasicConstraints(ca=is_authority, path_length=None), critical=True)
            .add_extension(usage, critical=True)
        )

    def _sign(self, draft: x509.CertificateBuilder) -> str:
        return draft.sign(self._key, hashes.SHA256()).public_bytes(serialization.Encoding.PEM).decode()


def _name(common_name: str) -> x509.Name:
    return x509.Name([x509.NameAttribute(NameOID.COMMON_NAME, common_name)])
