"""What a reader must know: what was seen, why it matters, and what to try."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass

from vpnbench.analysis.conclusions import Conclusions
from vpnbench.analysis.groups import Group, Scope
from vpnbench.model.run import SeveralStreams
from vpnbench.model.units import significant
from vpnbench.wording.names import listing, workload_of
from vpnbench.wording.omissions import OMISSIONS
from vpnbench.wording.phrasebook import Phrasebook

# In the JSON, these have one name as a warning and another as a cause.
_KINDS = {"userspace": "fallback", "steal": "noise", "ramp": "unsettled", "relay": "relayed"}
_OF_NOISE = "up to {worst:.0f}% of a core in {count} of {total} trials ({targets:sorted})."
_MORE_ROUNDS = "To add more, use --resume RUN_FOLDER --rounds {enough}."


@dataclass(frozen=True)
class Caveat:
    kind: str
    seen: str
    matters: str = ""
    remedy: str = ""

    @property
    def goes_first(self) -> bool:
        """Whether a reader must see it before any figure."""
        return self.kind in ("fallback", "loopback", "burst", "selected", "unread")

    def __str__(self) -> str:
        return f"{self.seen} {self.matters} {self.remedy}".rstrip()


def caveats(conclusions: Conclusions) -> list[Caveat]:
    """What holds for several runs is said once."""
    said = (Caveat(_KINDS.get(one.kind, one.kind), *CAVEATS.parts(one)) for one in conclusions.caveats)
    omitted = (Caveat(one.kind, OMISSIONS.say(one)) for one in conclusions.omissions)
    return list(dict.fromkeys([*omitted, *said]))


def each_way(rates: Mapping[str, float]) -> str:
    return listing(f"{significant(mbps)} Mbit/s {way}" for way, mbps in rates.items())


def _shortfalls(shortfalls: Sequence[tuple[Scope, Group, SeveralStreams]]) -> str:
    return "; ".join(
        f"{workload_of(scope)} gets {significant(group.mean.value)} Mbit/s on {group.name}, "
        f"and {several.streams} streams get {significant(several.throughput_mbps)}"
        for scope, group, several in shortfalls
    )


CAVEATS = Phrasebook(
    {
        "burst": (
            "The line{link:? on @} sustains {rates:ways}{through:? through @}, "
            "but short trials got {peaks:ways}.",
            "It allows a burst, so a long transfer gets less than the trials show.",
            "Needs are judged by the sustained rate.",
        ),
        "line_unknown": (
            "What the line{link:? on @} sustains {ways:and} was not measured: {reason:clause}.",
            "If it allows a burst, a long transfer gets less than the trials show.",
            "So no VPN counts as enough for `--need rate`. With --line-time 0, a run goes by its trials.",
        ),
        "ramp": (
            "The rate had not settled{link:? on @}: it rose by up to {rise_pct:.0f}% while it was measured "
            "({targets:sorted}).",
            "A long transfer would be faster.",
            "Use a longer --warmup.",
        ),
        "one_stream": (
            "{streams:g?@ streams do|One stream does} not fill the path{link:? on @}: "
            "{shortfalls:shortfalls}.",
            "Many users at once would get more throughput in total.",
            "The plan `streams` compares the VPNs with parallel streams.",
        ),
        "userspace": (
            "Userspace fallback: {targets:sorted}.",
            "Kernel data planes may rank differently.",
            "`vpnbench doctor` says how to get them.",
        ),
        "incomplete": (
            "The run has {count} of its {total} trials.",
            "Some targets may have more trials than others.",
            "Finish it with --resume.",
        ),
        "failed": (
            "{target}: {count:trials} failed{others:?, for example}: {reason:clause}.",
            "The results leave out failed trials.",
            "{is_file:?See the file.|Logs are under raw/.}",
        ),
        # A skip's own reason has the remedy, where there is one.
        "skipped": (
            "{targets:sorted}: {count:trials} skipped: {reason}.",
            "The results leave out skipped trials.",
            "{is_file:?See the file.}",
        ),
        "noise": (
            f"Other programs used {_OF_NOISE}",
            "That can change a close result.",
            "Stop them and run again.",
        ),
        "steal": (
            f"CPU steal took {_OF_NOISE}",
            "That can change a close result.",
            "Use dedicated cores, or more rounds.",
        ),
        "throttled": (
            "The cloud's network card throttled {count} trials ({targets:sorted}).",
            "Those trials show the instance's network limit, not the VPN's.",
            "Use a larger instance, or set a rate with --link.",
        ),
        "drift": (
            "Without a VPN, {workload} drifted by {change:+.0%} from the first round to the last.",
            "The means mix different conditions.",
            "Check for a burstable instance that ran out of credit, or for thermal throttling.",
        ),
        "slow_start": (
            "The warm-up is too short for a {rtt_ms:sig} ms round trip{link:? on @}.",
            "Throughput may show TCP's slow start more than the VPN.",
            "Use --warmup {least_s:g} or more.",
        ),
        "ignored_setting": (
            "{target}: `{setting}` has no effect on {nodes:nodes}, whose data plane, "
            "transport or version ignores it.",
            "The results do not show the effect of this setting.",
            "Remove it, or set a `data_plane` that supports it.",
        ),
        "relay.ours": (
            "The relay ran on the hub ({targets:sorted}), which is a relay's best case.",
            "A public relay makes the path longer, and is shared with other users.",
        ),
        "relay.own": (
            "Traffic went through a relay, and not directly ({targets:sorted}).",
            "The results depend on the relay as much as on the VPN.",
            "Open the VPN's UDP port in the firewall at one end.",
        ),
        "testbed.desktop_engine": (
            "The hub ran in {detail}, which is unrepresentative.",
            "Its virtual machine and userspace network limit every target.",
            "Use a Linux host as the hub.",
        ),
        "testbed.userland_proxy": (
            "Traffic passed through Docker's userland proxy ({detail}).",
            "It copies each packet, which costs throughput and CPU.",
            "Use a Docker engine that runs as root and manages its own iptables rules.",
        ),
        "testbed.inside_a_tunnel": (
            "The link itself is a tunnel: the spoke reaches the hub through {detail}.",
            "Every target, `direct` too, ran inside it.",
            "Set HUB_ADDRESS to the hub's public address.",
        ),
        "testbed.spoke_in_namespace": (
            "Traffic began in namespaces on the {detail}, behind a NAT that vpnbench set up.",
            "That costs every target a little CPU there, and adds two hops.",
            "Compare it with runs that were set up the same way.",
        ),
        "burstable": (
            "The {host.node} is a burstable {host.instance_type}.",
            "Its CPU and network slow down when its credit runs out.",
            "Use an instance type with dedicated CPU for long runs.",
        ),
        "nat_router": (
            "* Without a VPN, mtr ends at a NAT router ({routers:sorted}) and does not reach the hub.",
            "The latency that each VPN adds cannot be calculated.",
            "Compare the VPNs with each other.",
        ),
        "idle_baseline": (
            "† CPU is taken against an idle baseline ({targets:sorted}), because there is no `direct` trial.",
            "The cost therefore includes the work of TCP and iperf3.",
            "Compare only figures with the same mark.",
        ),
        "partial_proof.tunnel": (
            "The tunnel's own counters cannot be trusted ({targets:sorted}).",
            "Only a test marker in the traffic and the link's counters prove its path.",
            "Name its config with OVPN_CONF for the full proof.",
        ),
        "partial_proof.link": (
            "The counters of the spoke's network card ({cards:sorted}) lag.",
            "Its bytes cannot be assigned to single trials, so wire overhead is not measured "
            "and the proof of the path is weaker.",
            "Use the other machine as the spoke.",
        ),
        "partial_proof.gateways": (
            "vpnbench could not inspect your own gateways ({targets:sorted}).",
            "The traffic arrived, but nothing proves that a tunnel carried or encrypted it.",
            "Check the tunnel's counters on a gateway.",
        ),
        "resumed": (
            "The run was interrupted and resumed.",
            "A round may compare trials that ran at very different times.",
            "Start a new run if the hosts changed in between.",
        ),
        "extended": (
            "The run was extended after round {rounds:and}, when results were already visible.",
            "Each look at the results is a chance to err, so its intervals hold with {confidence:.0%} "
            "confidence, and not 95%.",
            "For 95%, start a new run with this many rounds, or with --precision.",
        ),
        "few_rounds": ("The run has only {rounds} rounds.", "Confidence intervals are wide.", _MORE_ROUNDS),
        "few_rounds.one": ("The run has only one round.", "There are no confidence intervals.", _MORE_ROUNDS),
        "imprecise": (
            "A precision of ±{pct:g}% needs about {needed} rounds, but the budget allowed {rounds}.",
            "The confidence intervals are valid, but some are wider than you asked for.",
            "Raise --budget, or leave out the noisiest workload.",
        ),
        "shared_host": (
            "Hub and spoke share one host with {host.cores} cores.",
            "They compete for its CPUs, and the CPU figures cover both ends.",
            "Expect different rates between two machines.",
        ),
        "loopback": (
            "This ran over loopback: {files:sorted}.",
            "The traffic crossed no link and no tunnel.",
            "Measure again against the tunnel address of the far end.",
        ),
        "imported.sender": (
            "A sender does not know what arrived: {files:sorted}.",
            "Only the sending rate (`sent_mbps`) is shown.",
            "Use the client's whole output.",
        ),
        "imported.doubt": "{doubt}",
        "imported.unproven": (
            "Some trials come from files.",
            "vpnbench cannot check which path they took, or in what order they ran.",
            "{is_named:?A vpnbench run proves the path and shuffles the order."
            "|Name their targets as NAME=FILE.}",
        ),
        "imported.guess": (
            "vpnbench guessed from the column names whether higher or lower is better ({ways:pairs}).",
            "A wrong guess reverses a verdict.",
            "Set it with --metric and --better.",
        ),
        "pooled": (
            "The trials of {count} runs are pooled.",
            "The means mix different hosts or times.",
            "Use `vpnbench compare` to compare two runs.",
        ),
    },
    ways=each_way,
    shortfalls=_shortfalls,
    pairs=lambda ways: "; ".join(f"{name}: {better}" for name, better in ways.items()),
)
