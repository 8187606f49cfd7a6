"""What the ciphers' timings show."""

from collections.abc import Iterator, Sequence
from statistics import fmean, stdev

from vpnbench.model.units import significant
from vpnbench.procedures.cipher_speed import AS_IT_IS, NO_AES, OPERATIONS, Timing, maskings
from vpnbench.report.sheets.sheet import Block, Line, Sheet
from vpnbench.tunnels.settings import CIPHERS

_PACKET = 1400
_NO_EFFECT = 1.2


def timings_sheet(timings: Sequence[Timing]) -> Sheet:
    """As a table of trials, which `export` and `compare` read."""
    rows = (
        [one.round, one.cipher, f"{one.operation} {one.message} ({one.instructions})", one.mbps]
        for one in timings
    )
    return Sheet("Timings", ("round", "target", "workload", "throughput_mbps"), rows)


def timings_document(timings: Sequence[Timing], repeats: int, file_count: int) -> Iterator[Block]:
    rates: dict[tuple[str, str, str, str], list[float]] = {}
    for one in timings:
        rates.setdefault((one.message, one.cipher, one.operation, one.instructions), []).append(one.mbps)
    masks, rows = list(maskings()), []
    examples = {(one.message, one.cipher): one for one in timings}
    for (message, cipher), one in examples.items():
        for way in OPERATIONS:
            each = [rates[message, cipher, way, mask] for mask in masks]
            figures = [f"{significant(fmean(own))} ±{significant(stdev(own), 2)}" for own in each]
            speed_ups = " / ".join(f"{fmean(each[0]) / fmean(own):.1f}" for own in each[1:])
            size = f"{one.bytes:,}" + (f" in {file_count} files" if message == "files" else "")
            overhead = f"{significant(100 * (one.sealed_bytes / one.bytes - 1), 2)}%"
            rows.append([size, cipher, way, *figures, speed_ups or "-", overhead])
    note = (
        "The speed-up compares the normal speed with each column where CPU instructions are masked (off). "
        "Every message decrypted correctly. "
        "The size overhead counts only the authentication tag. "
        "Small messages also pay for the call into OpenSSL, so their speed-ups are lower bounds."
    )
    columns = ("bytes", "cipher", "", *masks, "speed-up", "size\noverhead")
    yield Sheet(f"Mbit/s on one core, by OpenSSL: mean ± sd of {repeats} repeats", columns, rows, note, 3)
    nearest = min(examples.values(), key=lambda one: abs(one.bytes - _PACKET))
    if NO_AES in masks:
        aes, chacha = (
            {m: fmean(rates[nearest.message, name, "encrypt", m]) for m in masks} for name in CIPHERS[1:]
        )
        yield Line(_conclusion(nearest, aes, chacha), "answer")
    else:
        yield Line("vpnbench cannot mask this kind of CPU's instructions.")


def _conclusion(example: Timing, aes: dict[str, float], chacha: dict[str, float]) -> str:
    where = "On these files" if example.message == "files" else f"At {example.bytes:,} bytes"
    ratios = {mask: aes[mask] / chacha[mask] for mask in aes}
    now = f"{where}, AES-256-GCM runs at {ratios[AS_IT_IS]:.2g} times ChaCha20-Poly1305's speed."
    if (speed_up := aes[AS_IT_IS] / aes[NO_AES]) < _NO_EFFECT:
        return f"{now} Masking AES instructions changes nothing, so none are in use: see `vpnbench doctor`."
    return (
        f"{now} Without AES instructions it is {speed_up:.1f} times slower, "
        f"and runs at {ratios[NO_AES]:.2g} times ChaCha20-Poly1305's speed."
    )
