"""How fast this CPU runs each cipher, with its AES and vector instructions on and masked."""

import json
import os
import platform
import random
import subprocess
import sys
from collections.abc import Callable, Sequence
from dataclasses import dataclass

from vpnbench.errors import RefusalError

AS_IT_IS, NO_AES, NO_VECTORS = "as it is", "no AES", "no AES or vectors"
OPERATIONS = ("encrypt", "decrypt")
# OpenSSL's feature bits: AES-NI and PCLMULQDQ, then VAES and VPCLMULQDQ.
# The second masking adds SSSE3, XOP and AVX, and all that came later.
_X86 = {
    NO_AES: {"OPENSSL_ia32cap": f"~{1 << 57 | 1 << 33:#x}:~{1 << 41 | 1 << 42:#x}"},
    NO_VECTORS: {"OPENSSL_ia32cap": f"~{1 << 57 | 1 << 33 | 1 << 41 | 1 << 43 | 1 << 60:#x}:0"},
}
# On Arm the variable names what is left, and bit 0 is NEON.
_ARM = {NO_AES: {"OPENSSL_armcap": "1"}, NO_VECTORS: {"OPENSSL_armcap": "0"}}
_MASKS = {"x86_64": _X86, "aarch64": _ARM, "arm64": _ARM}


@dataclass(frozen=True)
class Timing:
    round: int
    cipher: str
    instructions: str
    message: str  # Its size in bytes, or `files`.
    operation: str
    bytes: int
    sealed_bytes: int
    seconds: float

    @property
    def mbps(self) -> float:
        return self.bytes * 8 / self.seconds / 1e6


def maskings() -> dict[str, dict[str, str]]:
    return {AS_IT_IS: {}, **_MASKS.get(platform.machine(), {})}


def time_ciphers(
    sizes: Sequence[int], files: Sequence[str], repeats: int, tell: Callable[[str], None]
) -> list[Timing]:
    timings, masks = list[Timing](), maskings()
    for number in range(1, repeats + 1):
        tell(f"Repeat {number} of {repeats}")
        for instructions in random.sample(list(masks), len(masks)):
            done = subprocess.run(
                [sys.executable, "-P", "-m", "vpnbench.procedures.cipher_timer"],
                input=json.dumps({"sizes": sizes, "files": files}),
                env=os.environ | masks[instructions],
                capture_output=True,
                text=True,
                check=False,
            )
            if done.returncode:
                cause = done.stderr.strip().rpartition("\n")[2] or f"it ended with status {done.returncode}"
                raise RefusalError(
                    f"timing the ciphers failed: {cause}.", "If memory is short, give smaller --sizes."
                )
            timings += (
                Timing(
                    number, cipher, instructions, message, way, one["bytes"], one["sealed_bytes"], one[way]
                )
                for message, ciphers in json.loads(done.stdout).items()
                for cipher, one in ciphers.items()
                for way in OPERATIONS
            )
    return timings
