"""The flags of the commands that read results. Each imports its own module only when it runs."""

import sys
from pathlib import Path

from vpnbench.cli import options as shared
from vpnbench.cli.declaring import Flags, argument, option, switch, takes
from vpnbench.cli.terminal import fails_for, show, show_json, wants_json


@takes(
    shared.SOURCES,
    option("--format", "FORMAT", "csv, json, md, latex or xlsx. Default: text."),
    option("--table", "NAME", "The table to write as CSV: trials (the default), summary or series."),
    option("--out", "FILE", "Write to this file. Without --format, its extension chooses the format.", Path),
    switch("--metricbeat", "Add each container's CPU use, as Metricbeat recorded it."),
    *shared.JUDGING,
    shared.WEIGHTS,
    shared.NEED,
    shared.FAIL_UNMET,
    shared.COST,
    shared.PEER_RATE,
)
def export(flags: Flags) -> int:
    """Print the results of a run, or export them to a file."""
    from vpnbench.config.reading import export_request
    from vpnbench.operations.reading.export import export

    return int(fails_for(export(export_request(flags), sys.stdout)))


@takes(
    shared.SOURCES,
    option("--out", "FILE", "Where to write it. Default: report.html, in the run's folder or here.", Path),
    option("--charts", "DIR", "Also write each chart into this folder, as SVG and PNG.", Path),
    *shared.JUDGING,
    shared.WEIGHTS,
    shared.NEED,
    shared.COST,
    shared.PEER_RATE,
)
def report(flags: Flags) -> int:
    """Write the report, as one HTML file."""
    from vpnbench.config.reading import report_request
    from vpnbench.operations.reading.report import report

    print(report(report_request(flags)))
    return 0


@takes(
    argument("old", "The earlier run: a folder, a file, NAME=FILE or es:RUN_ID.", required=True),
    argument("new", "The later run. Its VPNs are matched with the earlier ones by name.", required=True),
    option(
        "--fail-beyond", "PERCENT", "Exit with status 1 if a result is surely worse, and by more than this."
    ),
    shared.AS_JSON,
    *shared.JUDGING,
)
def compare(flags: Flags) -> int:
    """Show what changed between two runs.

    Two runs cannot show how much runs drift by themselves. To watch a link, use `trend`."""
    from vpnbench.config.reading import compare_request
    from vpnbench.operations.reading.compare import compare
    from vpnbench.report.changes import changes_as_data, compose_changes
    from vpnbench.wording.changes import refuse_if_unjudged

    is_json = wants_json(flags)
    contrast = compare(compare_request(flags))
    if is_json:
        show_json(changes_as_data(contrast))
    else:
        show(compose_changes(contrast))
    refuse_if_unjudged(contrast)
    return int(bool(contrast.regressions))


@takes(shared.SOURCES, *shared.SELECTING)
def publish(flags: Flags) -> int:
    """Send results to Elasticsearch, and dashboards to Kibana."""
    from vpnbench.config.reading import publish_request
    from vpnbench.operations.reading.publish import publish

    published = publish(publish_request(flags))
    print(*published.lines, sep="\n")
    return int(published.lacks_dashboards)


@takes(
    option(
        "--hub-address", "HOST", "The hub's public name or address. The spoke connects to it.", required=True
    ),
    option(
        "--out",
        "DIR",
        "A new folder. It gets hub/, spoke/ and a README.md with instructions.",
        Path,
        required=True,
    ),
    argument("run", "The folder of a run, or es:RUN_ID. Default: the latest run."),
    option("--target", "NAME", "The VPN to deploy. Default: the one that the run recommends."),
    option("--hub-net", "CIDR", "The network behind the hub, such as 192.168.1.0/24.", list[str]),
    option("--spoke-net", "CIDR", "The network behind the spoke, such as 10.20.0.0/16.", list[str]),
)
def configs(flags: Flags) -> int:
    """Write configs, with new keys, to deploy the chosen VPN."""
    from vpnbench.config.deploying import configs_request
    from vpnbench.operations.reading.configs import write_configs

    print(*write_configs(configs_request(flags)), sep="\n")
    return 0


COMMANDS = (export, report, compare, publish, configs)
