"""The flags of the commands that read results. Each imports its own module only when it runs."""

import sys
from collections.abc import Callable
from pathlib import Path
from typing import Annotated

import typer

from vpnbench.cli.options import (
    Better,
    Cost,
    Decimal,
    Direction,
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
from vpnbench.cli.terminal import show, show_json


def export(
    context: typer.Context,
    sources: Sources = None,
    form: Annotated[str | None, option("FORMAT", "csv, json, md, latex or xlsx.", "--format")] = None,
    table: Annotated[str | None, option("NAME", "Which CSV: trials, summary or series.")] = None,
    out: Annotated[Path | None, option("FILE", "Write there; its ending can give the format.")] = None,
    metricbeat: Annotated[
        bool, typer.Option("--metricbeat", help="Add each container's CPU, by Metricbeat.")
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
    cost: Cost = None,
    peer_rate: PeerRate = None,
) -> int:
    """Print the comparison and its tests, or export trials and statistics."""
    from vpnbench.config.reading import export_request
    from vpnbench.operations.export import export

    export(export_request(context.params), sys.stdout)
    return 0


def report(
    context: typer.Context,
    sources: Sources = None,
    out: Annotated[
        Path | None, option("FILE", "By default report.html, in the run's folder or here.")
    ] = None,
    charts: Annotated[Path | None, option("DIR", "Also write each chart there, as SVG and PNG.")] = None,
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
    """Write a self-contained HTML report."""
    from vpnbench.config.reading import report_request
    from vpnbench.operations.report import report

    print(report(report_request(context.params)))
    return 0


def compare(
    context: typer.Context,
    old: Annotated[str, typer.Argument(help="The earlier run or file: [NAME=]PATH or es:ID.")],
    new: Annotated[str, typer.Argument(help="The later one. Targets are matched by name.")],
    fail_beyond: Annotated[
        str | None, option("PERCENT", "Exit 1 on a sure regression larger than this.")
    ] = None,
    form: Annotated[str | None, option("FORMAT", "json.", "--format")] = None,
    group: Group = None,
    metric: Metric = None,
    where: Where = None,
    decimal: Decimal = None,
    direction: Direction = None,
    better: Better = None,
    margin: Margin = None,
) -> int:
    """Show what changed between two runs, in results and in environment."""
    from vpnbench.config.given import chosen
    from vpnbench.config.reading import compare_request
    from vpnbench.operations.compare import compare
    from vpnbench.report.changes import changes_as_data, compose_changes

    is_json = chosen("--format", form, "format", ["json"])
    contrast = compare(compare_request(context.params))
    if is_json:
        show_json(changes_as_data(contrast))
    else:
        show(compose_changes(contrast))
    contrast.check()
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
    """Send runs or files to Elasticsearch, and import the dashboards."""
    from vpnbench.config.reading import publish_request
    from vpnbench.operations.publish import publish

    published = publish(publish_request(context.params))
    print(*published.lines, sep="\n")
    return int(published.lacks_dashboards)


def configs(
    context: typer.Context,
    run: Annotated[str, typer.Argument(help="A run's folder, or es:ID.")],
    hub_address: Annotated[str, option("HOST", "The hub's public name or address, which the spoke dials.")],
    out: Annotated[Path, option("DIR", "A new folder, for DIR/hub, DIR/spoke and a page of instructions.")],
    target: Annotated[str | None, option("NAME", "By default, the one that the run recommends.")] = None,
    hub_net: Annotated[
        list[str] | None, option("CIDR", "The network behind the hub, such as 192.168.1.0/24.")
    ] = None,
    spoke_net: Annotated[list[str] | None, option("CIDR", "The network behind the spoke.")] = None,
) -> int:
    """Write configs to deploy a VPN as it was measured, with fresh keys."""
    from vpnbench.config.deploying import configs_request
    from vpnbench.operations.configs import write_configs

    print(*write_configs(configs_request(context.params)), sep="\n")
    return 0


COMMANDS: tuple[Callable[..., int], ...] = (export, report, compare, publish, configs)
