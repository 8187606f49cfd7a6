"""Write the HTML report."""

from collections.abc import Sequence
from pathlib import Path

from vpnbench.analysis.conclusions import Conclusions
from vpnbench.config.reading import ReportRequest
from vpnbench.errors import RefusalError
from vpnbench.model.source import Source
from vpnbench.operations.reading.sources import conclusions_of, open_sources
from vpnbench.report.html import build_report
from vpnbench.store import layout
from vpnbench.store.files import check_not_a_source, write_whole
from vpnbench.store.writer import RunWriter
from vpnbench.user import tell


def report(request: ReportRequest, opened: Sequence[Source] = ()) -> Path:
    """`opened` are the request's sources, where the caller has them already."""
    reading, out = request.reading, request.out
    sources = opened or open_sources(reading)
    if not out:
        is_one_folder = len(sources) == 1 and Path(sources[0].name).is_dir()
        out = Path(sources[0].name if is_one_folder else "")
    if out.is_dir():
        is_a_runs = (out / layout.INFO).exists()
        out /= layout.page_of(layout.REPORT, reading.selection.flags * is_a_runs)
    check_not_a_source(out, reading.sources)
    conclusions = conclusions_of(sources, reading.selection, reading.questions)
    if not conclusions.study.trials:
        raise RefusalError("there is no trial to report on yet.", "Finish the run with --resume.")
    page = build_report(conclusions)
    write_whole(out, page.html.encode())
    if charts := request.charts:
        charts.mkdir(parents=True, exist_ok=True)
        for number, figure in enumerate(page.figures, 1):
            name = f"{number:02}-{layout.slug(figure.title).lower()}"
            write_whole(charts / f"{name}.svg", figure.svg.encode())
            write_whole(charts / f"{name}.png", figure.png())
    return out


def write_report(folder: Path, conclusions: Conclusions) -> None:
    with RunWriter(folder) as writer:
        writer.save_whole(layout.REPORT, build_report(conclusions).html)
    tell(f"The report is {folder / layout.REPORT}")
