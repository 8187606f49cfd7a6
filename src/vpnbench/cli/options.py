"""The flags that several commands share."""

from pathlib import Path

from vpnbench.cli.declaring import COMMA_LIST, argument, option, switch

VERBOSE = switch("--verbose", "Print each command that vpnbench runs.", "-v")
AS_JSON = option("--format", "json", "Print JSON in place of text.")

# What to measure.
PLAN = argument("plan", "What to measure: a ready plan such as quick, mesh or office, or a TOML file.")
VPN = option(
    "--vpn",
    "A,B",
    "The VPNs to measure, with commas between their names. "
    "The link without a VPN (direct) is always measured too.",
    COMMA_LIST,
)
TUNNEL = option(
    "--tunnel",
    "INTERFACE[=ADDRESS]",
    "Measure a tunnel that is already up on the spoke, such as wg0. ADDRESS is its far end. "
    "For a tunnel between two sites, give only the ADDRESS. May be repeated.",
    list[str],
)
WORKLOAD = option(
    "--workload",
    "A,B",
    "The kinds of measurement, such as tcp-up, tcp-down, latency, cpu, udp, call, web or file.",
    COMMA_LIST,
)
ROUNDS = option("--rounds", "N", "How many times to repeat every measurement.")
DURATION = option("--duration", "SECONDS", "How long each trial (one measurement) lasts.")
WARMUP = option("--warmup", "SECONDS", "How long traffic flows before each trial. This time is not counted.")
LINK = option(
    "--link",
    "SPEC",
    "Limit the link, as in rate=100mbit,delay=20ms,loss=1%. You can also set jitter, reorder and mtu, "
    "or name a ready link such as mobile.",
    COMMA_LIST,
)
TOPOLOGY = option(
    "--topology",
    "NAME",
    "host-to-host (the default), or site-to-site to measure between hosts behind the two gateways.",
)
SUBJECTS = (PLAN, VPN, TUNNEL, WORKLOAD)
TIMES = (DURATION, WARMUP)

# Where to measure it.
TESTBED = option(
    "--testbed",
    "NAME",
    "Where to run: lab (network namespaces), compose (Docker), ssh (two machines) or auto (the default).",
)
HUB = option(
    "--hub", "USER@HOST", "The machine that accepts the tunnels (the VPN server). `local` is this machine."
)
SPOKE = option(
    "--spoke",
    "USER@HOST",
    "The machine that connects to the hub (the VPN client). `local` is this machine. "
    "The plan scale takes several.",
    list[str],
)
MACHINES = (TESTBED, HUB, SPOKE)
RUN_FOLDER = option("--out", "DIR", "The folder for this run. Default: a new one under results/.", Path)
YES = switch("--yes", "Install what is missing, and send over 10 GB, without asking.", "-y")
MAX_BYTES = option(
    "--max-bytes", "SIZE", "Stop before the two machines together send more than this, such as 5GB."
)

# What to read.
SOURCES = argument(
    "sources",
    "Run folders, tables, output of iperf, mtr or ping, or es:RUN_ID for a run in Elasticsearch. "
    "NAME=FILE says which VPN a file measured. Default: the latest run.",
    list[str],
)
GROUP = option("--group", "COLUMN", "The column that names what is compared. Default: target.")
METRIC = option("--metric", "COLUMN", "Look only at this metric. May be repeated.", list[str])
WHERE = option("--where", "COLUMN=VALUE", "Keep only the trials with this value. May be repeated.", list[str])
DECIMAL = option("--decimal", "MARK", "The decimal mark of a table (. or ,), if its numbers are ambiguous.")
DIRECTION = option("--direction", "up|down", "The direction of iperf runs whose output does not show it.")
SELECTING = (GROUP, METRIC, WHERE, DECIMAL, DIRECTION)
BETTER = option("--better", "higher|lower", "Which values are better in the columns of your own table.")

# What to ask of it.
MARGIN = option("--margin", "PERCENT", "A smaller difference than this does not matter. Default: 5%.")
JUDGING = (*SELECTING, BETTER, MARGIN)
WEIGHTS = option(
    "--weights",
    "SPEC",
    "What matters most in the choice: bulk, interactive or small-device. Or give your own weights, "
    "as in throughput=5,latency=3,cpu=2,call=1,web=1,file=1.",
    COMMA_LIST,
)
NEED = option(
    "--need",
    "SPEC",
    "What a VPN must achieve, as in rate=80mbit,p99=60ms. You can also set latency, loss, jitter, cpu, "
    "mos, page and transfer.",
    COMMA_LIST,
)
FAIL_UNMET = switch("--fail-unmet", "Exit with status 1 unless a VPN surely meets --need.")
COST = option(
    "--cost",
    "SPEC",
    "Show each VPN's monthly cost for your traffic and prices, "
    "as in volume=2TB,core=25,gb=0.09 or rate=200mbit,core=25.",
    COMMA_LIST,
)
PEER_RATE = option(
    "--peer-rate", "RATE", "With the plan scale: estimate how many peers the hub can serve at this rate each."
)
