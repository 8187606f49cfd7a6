"""The flags of the commands that read results. Each imports its own module only when it runs."""

from collections.abc import Callable
from pathlib import Path
from typing import Annotated

import typer

from vpnbench.cli.ending import conclude
from vpnbench.cli.options import (
    Better,
    Cost,
    Decimal,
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
    better: Better = None,
    margin: Margin = None,
    weights: Weights = None,
    need: Need = None,
    cost: Cost = None,
    peer_rate: PeerRate = None,
) -> None:
    """Print the comparison and its tests, or export trials and statistics."""

    def command() -> int:
        from vpnbench.cli.export import export_command

        return export_command(sources or [], form, table, out, context.params)

    conclude(command)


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
    better: Better = None,
    margin: Margin = None,
    weights: Weights = None,
    need: Need = None,
    cost: Cost = None,
    peer_rate: PeerRate = None,
) -> None:
    """Write a self-contained HTML report."""

    def command() -> int:
        from vpnbench.cli.report import report_command

        return report_command(sources or [], out, charts, context.params)

    conclude(command)


def compare(
    context: typer.Context,
    old: Annotated[str, typer.Argument(help="The earlier run or file: [NAME=]PATH or es:ID.")],
    new: Annotated[str, typer.Argument(help="The later one. Targets are matched by name.")],
    fail_beyond: Annotated[
        str | None, option("PERCENT", "Exit 1 on a sure regression larger than this.")
    ] = None,
    group: Group = None,
    metric: Metric = None,
    where: Where = None,
    decimal: Decimal = None,
    better: Better = None,
    margin: Margin = None,
) -> None:
    """Show what changed between two runs, in results and in environment."""

    def command() -> int:
        from vpnbench.cli.compare import compare_command

        return compare_command(old, new, fail_beyond, context.params)

    conclude(command)


def publish(
    context: typer.Context,
    sources: Sources = None,
    group: Group = None,
    metric: Metric = None,
    where: Where = None,
    decimal: Decimal = None,
) -> None:
    """Send runs or files to Elasticsearch, and import the dashboards."""

    def command() -> int:
        from vpnbench.cli.publish import publish_command

        return publish_command(sources or [], context.params)

    conclude(command)


COMMANDS: tuple[Callable[..., None], ...] = (export, report, compare, publish)
