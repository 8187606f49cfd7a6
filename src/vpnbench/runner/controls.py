"""What a workload may do to its path, carried out on the tunnel and the testbed."""

import secrets
from dataclasses import asdict

from vpnbench.errors import SkipError
from vpnbench.nodes.node import WALL_CLOCK, read_time
from vpnbench.testbeds.branch import Branch
from vpnbench.tunnels.gateways import LAST_METRIC
from vpnbench.tunnels.tunnel import Tunnel


class PathControls:
    def __init__(self, tunnel: Tunnel, branch: Branch | None) -> None:
        self._tunnel, self._branch, self._spoke = tunnel, branch, tunnel.wiring.spokes[0]
        self._counted: dict[str, int] = {}

    @property
    def rekey_s(self) -> int | None:
        return self._ours().rekey_s

    def redial(self) -> float:
        tunnel, spoke, name = self._ours(), self._spoke, secrets.token_hex(4)
        # With no tunnel, the probes would follow the default route to wherever it leads.
        nowhere = ("unreachable", str(tunnel.wiring.subnet), "metric", LAST_METRIC)
        with spoke.node.undoing("ip", "route", "delete", *nowhere):
            spoke.node.run("ip", "route", "add", *nowhere)
            tunnel.stop(spoke)
            tunnel.start(spoke)
            # Nothing waits for this, so no control connection's delay falls between it and the dialling.
            spoke.node.record(name, *WALL_CLOCK)
            tunnel.dial(spoke)
            tunnel.await_connection(spoke)
        self._counted = {}
        return read_time(spoke.node.collect(name)[0])

    def restart_hub(self) -> float:
        tunnel = self._ours()
        tunnel.stop(tunnel.wiring.hub)
        tunnel.start(tunnel.wiring.hub)
        back_at = read_time(self._spoke.node.run(*WALL_CLOCK))
        tunnel.redial_if_turned_away(self._spoke)
        return back_at

    def cut_link(self, seconds: float) -> float:
        return self._own_branch().cut(seconds)

    def move_spoke(self) -> float:
        if ":" in self._tunnel.wiring.dial_address:
            raise SkipError("only an IPv4 spoke is moved")
        return self._own_branch().move_spoke()

    def settle_after_move(self) -> None:
        if self._tunnel.is_lamed_by_move:
            self.redial()

    def new_sessions(self) -> dict[str, float]:
        now = {name: n for name, n in asdict(self._tunnel.sessions(self._spoke)).items() if n is not None}
        earlier, self._counted = self._counted, now
        return {name: count - earlier.get(name, 0) for name, count in now.items()}

    def _ours(self) -> Tunnel:
        target = self._tunnel.target
        if target.is_users or not self._tunnel.ciphers:
            raise SkipError("connecting, restarting and rekeying need a VPN that vpnbench sets up")
        return self._tunnel

    def _own_branch(self) -> Branch:
        if not self._branch or self._tunnel.target.is_users:
            raise SkipError("this needs a spoke in a namespace of vpnbench's: the lab, or a machine over SSH")
        return self._branch
