"""The flags of the commands that read results. Each imports its own module only when it runs."""

import sys
from collections.abc import Callable
from pathlib import Path
from typing import Annotated

import typer

from vpnbench.cli.options import (
    AsJson,
    Better,
    Cost,
    Decimal,
    Direction,
    FailUnmet,
    Group,
    Margin,
    Metric,
    Need,
    PeerRate,
    Sources,
    Weights,
    Where,
    option,
)
from vpnbench.cli.terminal import fails_for, show, show_json, wants_json


def export(
    context: typer.Context,
    sources: Sources = None,
    form: Annotated[
        str | None, option("FORMAT", "csv, json, md, latex or xlsx. Default: text.", "--format")
    ] = None,
    table: Annotated[
        str | None, option("NAME", "The table to write as CSV: trials (the default), summary or series.")
    ] = None,
    out: Annotated[
        Path | None, option("FILE", "Write to this file. Without --format, its extension chooses the format.")
    ] = None,
    metricbeat: Annotated[
        bool, typer.Option("--metricbeat", help="Add each container's CPU use, as Metricbeat recorded it.")
    ] = False,
    group: Group = None,
    metric: Metric = None,
    where: Where = None,
    decimal: Decimal = None,
    direction: Direction = None,
    better: Better = None,
    margin: Margin = None,
    weights: Weights = None,
    need: Need = None,
    fail_unmet: FailUnmet = False,
    cost: Cost = None,
    peer_rate: PeerRate = None,
) -> int:
    """Print the results of a run, or export them to a file."""
    from vpnbench.config.reading import export_request
    from vpnbench.operations.reading.export import export

    return int(fails_for(export(export_request(context.params), sys.stdout)))


def report(
    context: typer.Context,
    sources: Sources = None,
    out: Annotated[
        Path | None, option("FILE", "Where to write it. Default: report.html, in the run's folder or here.")
    ] = None,
    charts: Annotated[
        Path | None, option("DIR", "Also write each chart into this folder, as SVG and PNG.")
    ] = None,
    group: Group = None,
    metric: Metric = None,
    where: Where = None,
    decimal: Decimal = None,
    direction: Direction = None,
    better: Better = None,
    margin: Margin = None,
    weights: Weights = None,
    need: Need = None,
    cost: Cost = None,
    peer_rate: PeerRate = None,
) -> int:
    """Write the report, as one HTML file."""
    from vpnbench.config.reading import report_request
    from vpnbench.operations.reading.report import report

    print(report(report_request(context.params)))
    return 0


def compare(
    context: typer.Context,
    old: Annotated[str, typer.Argument(help="The earlier run: a folder, a file, NAME=FILE or es:RUN_ID.")],
    new: Annotated[
        str, typer.Argument(help="The later run. Its VPNs are matched with the earlier ones by name.")
    ],
    fail_beyond: Annotated[
        str | None,
        option("PERCENT", "Exit with status 1 if a result is surely worse, and by more than this."),
    ] = None,
    form: AsJson = None,
    group: Group = None,
    metric: Metric = None,
    where: Where = None,
    decimal: Decimal = None,
    direction: Direction = None,
    better: Better = None,
    margin: Margin = None,
) -> int:
    """Show what changed between two runs.

    Two runs cannot show how much runs drift by themselves. To watch a link, use `trend`."""
    from vpnbench.config.reading import compare_request
    from vpnbench.operations.reading.compare import compare
    from vpnbench.report.changes import changes_as_data, compose_changes
    from vpnbench.wording.changes import refuse_if_unjudged

    is_json = wants_json(form)
    contrast = compare(compare_request(context.params))
    if is_json:
        show_json(changes_as_data(contrast))
    else:
        show(compose_changes(contrast))
    refuse_if_unjudged(contrast)
    return int(bool(contrast.regressions))


def publish(
    context: typer.Context,
    sources: Sources = None,
    group: Group = None,
    metric: Metric = None,
    where: Where = None,
    decimal: Decimal = None,
    direction: Direction = None,
) -> int:
    """Send results to Elasticsearch, and dashboards to Kibana."""
    from vpnbench.config.reading import publish_request
    from vpnbench.operations.reading.publish import publish

    published = publish(publish_request(context.params))
    print(*published.lines, sep="\n")
    return int(published.lacks_dashboards)


def configs(
    context: typer.Context,
    hub_address: Annotated[
        str, option("HOST", "The hub's public name or address. The spoke connects to it.")
    ],
    out: Annotated[
        Path, option("DIR", "A new folder. It gets hub/, spoke/ and a README.md with instructions.")
    ],
    run: Annotated[
        str | None, typer.Argument(help="The folder of a run, or es:RUN_ID. Default: the latest run.")
    ] = None,
    target: Annotated[
        str | None, option("NAME", "The VPN to deploy. Default: the one that the run recommends.")
    ] = None,
    hub_net: Annotated[
        list[str] | None, option("CIDR", "The network behind the hub, such as 192.168.1.0/24.")
    ] = None,
    spoke_net: Annotated[
        list[str] | None, option("CIDR", "The network behind the spoke, such as 10.20.0.0/16.")
    ] = None,
) -> int:
    """Write configs, with new keys, to deploy the chosen VPN."""
    from vpnbench.config.deploying import configs_request
    from vpnbench.operations.reading.configs import write_configs

    print(*write_configs(configs_request(context.params)), sep="\n")
    return 0


COMMANDS: tuple[Callable[..., int], ...] = (export, report, compare, publish, configs)
