"""`file`: copy one file from the hub to the spoke, from TCP's first packet to the file's last byte."""

import re
from typing import Annotated

from pydantic import BeforeValidator, Field, JsonValue

from vpnbench.errors import CapReachedError, TrialError
from vpnbench.model.keys import Key
from vpnbench.model.metrics import Metric, Need, Weights
from vpnbench.model.plan import Workload
from vpnbench.model.units import BYTES_PER_GB, BYTES_PER_MB, parse_bytes
from vpnbench.workloads.load import OFFICE_WORK, Headline, Measurement
from vpnbench.workloads.tools.served import CURL, Served

_SIZE = Key("size", Annotated[int, Field(ge=1000, le=20 * BYTES_PER_GB), BeforeValidator(parse_bytes)])
_USUAL_BYTES = 10 * BYTES_PER_MB
# nginx joins the file from copies of one block, and the spoke only sums it. So it needs no room, and no disk
# sets the pace.
_BLOCK_BYTES = 4 * 2**20
_INCLUDE = '<!--# include virtual="{}" wait="yes" -->'
_SERVING = "location = /file { ssi on; ssi_types *; }"
_SUM = 'cd "$0" && { for _ in $(seq "$1"); do cat block; done; cat rest; } | cksum'
_STALL_S, _SLOWEST_BYTES_PER_S = 30, 1000
_COPY = (
    f"{CURL} --fail --connect-timeout {_STALL_S} "
    f"--speed-time {_STALL_S} --speed-limit {_SLOWEST_BYTES_PER_S} "
    "--write-out '%{stderr}took %{time_total}\\n' \"$0\" | cksum"
)
_SUMMING_TIMEOUT_S = 300


class FileCopy(Served):
    kind = "file"
    keys = (_SIZE,)
    metrics = (
        Metric(
            "transfer_s",
            "s",
            "lower",
            "From dialling to a file's last byte",
            role=kind,
            label="Transfer time",
            heading="s",
            weights=Weights(0.3, 0.8, 0.1, 0.1),
            need=Need("transfer", "transfer time"),
        ),
    )
    headline = Headline(("transfer_s",), place=9, topic=OFFICE_WORK, plan="office")
    is_timed = False
    needs_hosts_alone = True

    @classmethod
    def payload_bytes(cls, workload: Workload) -> int:
        return _SIZE.of(workload) or _USUAL_BYTES

    @classmethod
    def parameters(cls, workload: Workload) -> dict[str, JsonValue]:
        return {"size": cls.payload_bytes(workload)}

    @classmethod
    def expected_seconds(cls, workload: Workload) -> float:
        return 0

    def start(self) -> float:
        hub, size = self.path.hub, self.payload_bytes(self.workload)
        if self.path.most_bytes and size > self.path.most_bytes:
            raise CapReachedError("the next file is larger than what is left")
        blocks, rest = divmod(size, _BLOCK_BYTES)
        self._put_random("www/block", _BLOCK_BYTES * bool(blocks))
        self._put_random("www/rest", rest)
        self._put("www/file", _INCLUDE.format("block") * blocks + _INCLUDE.format("rest"))
        summing = ("sh", "-c", _SUM, f"{self.folder_on(hub)}/www", blocks)
        self._sum = hub.run(*summing, timeout=_SUMMING_TIMEOUT_S, label="cksum").strip()
        self._url = self._serve(_SERVING, has_tls=False)
        return 0

    def finish(self) -> Measurement:
        size = self.payload_bytes(self.workload)
        copying = self.spawn("curl.txt", self.path.spoke, "sh", "-c", _COPY, f"{self._url}/file")
        if not copying.wait(3 * _STALL_S + size / _SLOWEST_BYTES_PER_S):
            raise TrialError("curl hung: the path went dead")
        said = copying.output()
        took = re.search(r"^took ([\d.]+)$", said, re.MULTILINE)
        if (error := re.search(r"^curl: .*", said, re.MULTILINE)) or not took:
            raise TrialError(f"the file did not arrive: {error[0] if error else 'curl gave no time'}")
        if (arrived := said.splitlines()[-1]) != self._sum:
            raise TrialError(
                f"the file arrived damaged: its checksum and size are {arrived}, and not {self._sum}"
            )
        return Measurement({"transfer_s": float(took[1]), "received_bytes": size}, [], [size])
