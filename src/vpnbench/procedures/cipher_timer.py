"""Time each cipher once, and print the figures as JSON. OpenSSL reads the CPU's features as it loads, so each
masking needs a process of its own: python -m vpnbench.procedures.cipher_timer <REQUEST"""

import json
import os
import sys
import time
from collections import Counter
from collections.abc import Callable, Iterable, Iterator
from functools import partial
from pathlib import Path

from cryptography.hazmat.primitives.ciphers.aead import AESGCM, ChaCha20Poly1305

LARGEST_MESSAGE = 200_000_000
_SHORTEST_TIMING_S = 0.03
_NONCE = bytes(12)  # The keys are thrown away, so repeating it harms nothing.
_Cipher = AESGCM | ChaCha20Poly1305


def make_ciphers() -> dict[str, _Cipher]:
    return {
        "AES-128-GCM": AESGCM(os.urandom(16)),
        "AES-256-GCM": AESGCM(os.urandom(32)),
        "ChaCha20-Poly1305": ChaCha20Poly1305(os.urandom(32)),
    }


def _seconds_each(call: Callable[[], object], at_least_s: float) -> float:
    count = 1
    while True:
        began = time.perf_counter()
        for _ in range(count):
            call()
        if (took := time.perf_counter() - began) >= at_least_s:
            return took / count
        count = max(2 * count, int(1.2 * count * at_least_s / max(took, 1e-6)))


def time_message(cipher: _Cipher, message: bytes, at_least_s: float = _SHORTEST_TIMING_S) -> dict[str, float]:
    """Into buffers that are in memory already, or a large message would time the kernel's page faults."""
    sealed, opened = bytearray(b"\1") * (len(message) + 16), bytearray(b"\1") * len(message)
    seal = partial(cipher.encrypt_into, _NONCE, message, None, sealed)
    encrypt_s = _seconds_each(seal, at_least_s)
    decrypt_s = _seconds_each(partial(cipher.decrypt_into, _NONCE, sealed, None, opened), at_least_s)
    if opened != message or (len(message) > 15 and sealed.startswith(message)):
        sys.exit("a message did not come back as it was, or was not encrypted")
    return {"bytes": len(message), "sealed_bytes": len(sealed), "encrypt": encrypt_s, "decrypt": decrypt_s}


def _pieces(files: Iterable[str]) -> Iterator[bytes]:
    for name in files:
        with Path(name).open("rb") as file:
            yield from iter(partial(file.read, LARGEST_MESSAGE), b"")


def _totals(messages: Iterable[bytes], at_least_s: float) -> dict[str, Counter[str]]:
    ciphers = make_ciphers()
    totals = {name: Counter[str]() for name in ciphers}
    for message in messages:
        for name, cipher in ciphers.items():
            totals[name].update(time_message(cipher, message, at_least_s))
    return totals


if __name__ == "__main__":
    request = json.load(sys.stdin)
    noise = os.urandom(2**20)
    results = {
        str(size): _totals([(noise * (size // len(noise) + 1))[:size]], _SHORTEST_TIMING_S)
        for size in request["sizes"]
    }
    if files := request["files"]:
        try:
            results["files"] = _totals(_pieces(files), _SHORTEST_TIMING_S / len(files))
        except OSError as error:
            sys.exit(f"cannot read {error.filename}: {error.strerror}")
    json.dump(results, sys.stdout)
