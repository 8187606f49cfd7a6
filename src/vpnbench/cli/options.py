"""The flags that several commands share."""

from pathlib import Path
from typing import Annotated, Any

import typer


def option(metavar: str, meaning: str, *names: str) -> Any:
    return typer.Option(*names, metavar=metavar, help=meaning, show_default=False)


Verbose = Annotated[bool, typer.Option("--verbose", "-v", help="Echo each command.")]
TestbedName = Annotated[str | None, option("NAME", "auto, lab, compose or ssh.")]
Hub = Annotated[str | None, option("USER@HOST", "A machine to be the hub, or `local`.")]
Spoke = Annotated[
    list[str] | None, option("USER@HOST", "A machine to be the spoke, or `local`. `scale` takes several.")
]
Sources = Annotated[
    list[str] | None,
    typer.Argument(
        help="Runs, tables, iperf, mtr or ping output: [NAME=]PATH or es:ID. Default: the latest run."
    ),
]
Group = Annotated[str | None, option("COL", "The column that names what is compared.")]
Metric = Annotated[list[str] | None, option("COL", "Look only at this metric; may be repeated.")]
Where = Annotated[list[str] | None, option("COL=VALUE", "Keep only these trials; may be repeated.")]
Decimal = Annotated[str | None, option("MARK", "A table's decimal mark, where it cannot be told.")]
Direction = Annotated[str | None, option("WAY", "up or down, for iperf runs whose text does not say.")]
Better = Annotated[str | None, option("WAY", "higher or lower, for a table's own metrics.")]
Margin = Annotated[str | None, option("PERCENT", "A ratio this close to 1 is equivalent. Default: 5%.")]
Weights = Annotated[
    str | None,
    option("SPEC", "bulk, interactive, small-device, or throughput=5,latency=3,cpu=2,call=1,web=1,file=1."),
]
Need = Annotated[
    str | None,
    option(
        "SPEC",
        "Such as rate=80mbit,p99=60ms; also latency, loss, jitter, cpu, mos, page, transfer.",
    ),
]
Cost = Annotated[
    str | None, option("SPEC", "Cores and monthly cost for rate=200mbit,core=25,gb=0.09; or volume=2TB.")
]


PeerRate = Annotated[str | None, option("RATE", "For `scale`: how many peers at this rate each?")]
PlanName = Annotated[str | None, typer.Argument(help="A TOML file, or a ready plan such as `quick`.")]
Vpn = Annotated[str | None, option("A,B", "VPNs to measure; `direct` is added.")]
OwnTunnels = Annotated[
    list[str] | None,
    option(
        "INTERFACE[=ADDRESS]",
        "Also measure a tunnel that is up; may be repeated. Site to site, give only the ADDRESS.",
    ),
]
Topology = Annotated[
    str | None, option("NAME", "host-to-host, or site-to-site: between hosts behind the two gateways.")
]
Duration = Annotated[str | None, option("S", "Measured seconds of a trial.")]
Warmup = Annotated[str | None, option("S", "Seconds before those, left out.")]
LinkSpec = Annotated[
    str | None,
    option("SPEC", "Such as rate=100mbit,delay=20ms,loss=1%; also jitter, reorder, mtu, outer; or mobile."),
]
RunFolder = Annotated[Path | None, option("DIR", "The run folder; by default a new one under results/.")]
Yes = Annotated[bool, typer.Option("--yes", "-y", help="Do not ask before sending over 10 GB.")]
MaxBytes = Annotated[str | None, option("SIZE", "Stop before both ends together send this much.")]
Workloads = Annotated[
    str | None, option("A,B", "Such as tcp-up, tcp-down, latency, cpu, udp, call, web, file.")
]
