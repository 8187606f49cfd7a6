"""Write trials or their statistics in one of the formats."""

from collections.abc import Callable, Sequence
from functools import cache
from typing import TYPE_CHECKING, TextIO

from vpnbench.analysis.parting import unheeded_columns
from vpnbench.config.questions import check_has_needs
from vpnbench.config.reading import ExportRequest, Reading
from vpnbench.errors import RefusalError
from vpnbench.model.source import LOOPBACK, Source, printable
from vpnbench.model.trial import Trial
from vpnbench.operations.reading.sources import conclusions_of, elasticsearch, open_sources, select
from vpnbench.report.sheets.columns import series_sheet, trials_sheet
from vpnbench.report.writers.console import make_console
from vpnbench.report.writers.spreadsheet import write_csv
from vpnbench.store.files import check_not_a_source, replacing
from vpnbench.user import warn

if TYPE_CHECKING:
    from vpnbench.analysis.conclusions import Conclusions


def export(request: ExportRequest, stream: TextIO) -> list[str]:
    """Into the request's file, or else the stream. Gives the needs that --fail-unmet misses."""
    if request.out:
        check_not_a_source(request.out, request.reading.sources)
    elif request.form == "xlsx" and stream.isatty():
        raise RefusalError("xlsx is not for a terminal.", "Give --out FILE.xlsx.")
    # The screen has them among its warnings.
    sources = open_sources(request.reading, tells_doubts=bool(request.form or request.out))
    conclusions = cache(lambda: conclusions_of(sources, request.reading.selection, request.reading.questions))
    unmet = _unmet(conclusions()) if request.fails_unmet else []
    if request.out:
        with replacing(request.out) as draft, draft.open("w", encoding="utf-8", newline="") as file:
            _write(request, sources, conclusions, file)
    else:
        _write(request, sources, conclusions, stream)
    return unmet


def _unmet(conclusions: "Conclusions") -> list[str]:
    from vpnbench.wording.asked import unmet_needs

    check_has_needs(conclusions.study.questions)
    return unmet_needs(conclusions)


def with_metricbeat(trials: list[Trial], reading: Reading) -> list[Trial]:
    from vpnbench.elastic.container_cpu import FEWEST_SAMPLES, with_container_cpu

    extended = with_container_cpu(elasticsearch(reading), trials)
    if extended == trials:
        warn(
            f"No trial holds {FEWEST_SAMPLES} of Metricbeat's samples: "
            "that takes a Compose hub, and whole trials of 10 s."
        )
    return extended


def _write(
    request: ExportRequest, sources: Sequence[Source], concluded: Callable[[], "Conclusions"], output: TextIO
) -> None:
    def with_extras(trials: list[Trial]) -> list[Trial]:
        return with_metricbeat(trials, reading) if request.with_metricbeat else trials

    reading, form = request.reading, request.form
    if form == "csv" and request.table != "summary":
        trials = with_extras(select(sources, reading.selection))
        write_csv(
            series_sheet(sources, trials) if request.table == "series" else trials_sheet(trials), output
        )
        for name in unheeded_columns(trials):
            warn(f"Warning: rows also differ in {printable(name)}, which this table does not show.")
        for source in sources:
            if any(trial.details.get(LOOPBACK) for trial in source.trials):
                warn(f"Warning: {source.name} ran over loopback, so it passed no link and no tunnel.")
        return
    from vpnbench.report import as_json, document
    from vpnbench.report.sheets.statistics import summary
    from vpnbench.report.writers import markup, terminal

    conclusions = concluded()
    if form == "xlsx":
        from vpnbench.report.writers.workbook import to_xlsx

        data = [summary(conclusions.study.comparisons), trials_sheet(with_extras(conclusions.study.trials))]
        opening = document.opening(conclusions, has_title=True)
        output.buffer.write(to_xlsx(opening, list(document.particulars(conclusions)), data))
    elif form == "csv":
        write_csv(summary(conclusions.study.comparisons), output)
    elif form == "json":
        output.write(as_json.to_json(conclusions))
    elif form == "md":
        output.write(markup.to_markdown(document.compose(conclusions, has_title=True)))
    elif form:
        output.write(markup.to_latex(document.compose(conclusions)))
    else:
        terminal.print_document(document.compose(conclusions), make_console(file=output))
