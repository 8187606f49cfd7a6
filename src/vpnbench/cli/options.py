"""The flags that several commands share."""

from pathlib import Path
from typing import Annotated, Any

import typer


def option(metavar: str, meaning: str, *names: str) -> Any:
    return typer.Option(*names, metavar=metavar, help=meaning, show_default=False)


Verbose = Annotated[bool, typer.Option("--verbose", "-v", help="Print each command that vpnbench runs.")]
AsJson = Annotated[str | None, option("json", "Print JSON in place of text.", "--format")]

# What to measure.
PlanName = Annotated[
    str | None,
    typer.Argument(help="What to measure: a ready plan such as quick, mesh or office, or a TOML file."),
]
Vpn = Annotated[
    str | None,
    option(
        "A,B",
        "The VPNs to measure, with commas between their names. "
        "The link without a VPN (direct) is always measured too.",
    ),
]
OwnTunnels = Annotated[
    list[str] | None,
    option(
        "INTERFACE[=ADDRESS]",
        "Measure a tunnel that is already up on the spoke, such as wg0. ADDRESS is its far end. "
        "For a tunnel between two sites, give only the ADDRESS. May be repeated.",
    ),
]
Workloads = Annotated[
    str | None,
    option(
        "A,B", "The kinds of measurement, such as tcp-up, tcp-down, latency, cpu, udp, call, web or file."
    ),
]
Rounds = Annotated[str | None, option("N", "How many times to repeat every measurement.")]
Duration = Annotated[str | None, option("SECONDS", "How long each trial (one measurement) lasts.")]
Warmup = Annotated[
    str | None, option("SECONDS", "How long traffic flows before each trial. This time is not counted.")
]
LinkSpec = Annotated[
    str | None,
    option(
        "SPEC",
        "Limit the link, as in rate=100mbit,delay=20ms,loss=1%. You can also set jitter, reorder and mtu, "
        "or name a ready link such as mobile.",
    ),
]
Topology = Annotated[
    str | None,
    option(
        "NAME",
        "host-to-host (the default), or site-to-site to measure between hosts behind the two gateways.",
    ),
]

# Where to measure it.
TestbedName = Annotated[
    str | None,
    option(
        "NAME",
        "Where to run: lab (network namespaces), compose (Docker), ssh (two machines) or auto (the default).",
    ),
]
Hub = Annotated[
    str | None,
    option("USER@HOST", "The machine that accepts the tunnels (the VPN server). `local` is this machine."),
]
Spoke = Annotated[
    list[str] | None,
    option(
        "USER@HOST",
        "The machine that connects to the hub (the VPN client). `local` is this machine. "
        "The plan scale takes several.",
    ),
]
RunFolder = Annotated[
    Path | None, option("DIR", "The folder for this run. Default: a new one under results/.")
]
Yes = Annotated[
    bool, typer.Option("--yes", "-y", help="Install what is missing, and send over 10 GB, without asking.")
]
MaxBytes = Annotated[
    str | None, option("SIZE", "Stop before the two machines together send more than this, such as 5GB.")
]

# What to read.
Sources = Annotated[
    list[str] | None,
    typer.Argument(
        help="Run folders, tables, output of iperf, mtr or ping, or es:RUN_ID for a run in Elasticsearch. "
        "NAME=FILE says which VPN a file measured. Default: the latest run."
    ),
]
Group = Annotated[str | None, option("COLUMN", "The column that names what is compared. Default: target.")]
Metric = Annotated[list[str] | None, option("COLUMN", "Look only at this metric. May be repeated.")]
Where = Annotated[
    list[str] | None, option("COLUMN=VALUE", "Keep only the trials with this value. May be repeated.")
]
Decimal = Annotated[
    str | None, option("MARK", "The decimal mark of a table (. or ,), if its numbers are ambiguous.")
]
Direction = Annotated[
    str | None, option("up|down", "The direction of iperf runs whose output does not show it.")
]
Better = Annotated[
    str | None, option("higher|lower", "Which values are better in the columns of your own table.")
]

# What to ask of it.
Margin = Annotated[
    str | None, option("PERCENT", "A smaller difference than this does not matter. Default: 5%.")
]
Weights = Annotated[
    str | None,
    option(
        "SPEC",
        "What matters most in the choice: bulk, interactive or small-device. Or give your own weights, "
        "as in throughput=5,latency=3,cpu=2,call=1,web=1,file=1.",
    ),
]
Need = Annotated[
    str | None,
    option(
        "SPEC",
        "What a VPN must achieve, as in rate=80mbit,p99=60ms. You can also set latency, loss, jitter, cpu, "
        "mos, page and transfer.",
    ),
]
FailUnmet = Annotated[
    bool, typer.Option("--fail-unmet", help="Exit with status 1 unless a VPN surely meets --need.")
]
Cost = Annotated[
    str | None,
    option(
        "SPEC",
        "Show each VPN's monthly cost for your traffic and prices, "
        "as in volume=2TB,core=25,gb=0.09 or rate=200mbit,core=25.",
    ),
]
PeerRate = Annotated[
    str | None,
    option("RATE", "With the plan scale: estimate how many peers the hub can serve at this rate each."),
]
