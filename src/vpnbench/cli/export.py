"""`vpnbench export`."""

import os
import sys
from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager
from pathlib import Path
from typing import TYPE_CHECKING, Any, TextIO

from vpnbench.cli.questions import read_questions, read_selection
from vpnbench.cli.studies import elasticsearch, open_sources, select, study_of
from vpnbench.cli.text import notify
from vpnbench.errors import RefusalError, unknown
from vpnbench.model.source import LOOPBACK
from vpnbench.model.trial import Trial
from vpnbench.report.columns import series_sheet, trials_sheet
from vpnbench.report.console import make_console
from vpnbench.report.sheet import Sheet
from vpnbench.report.spreadsheet import to_xlsx, write_csv
from vpnbench.store import layout

if TYPE_CHECKING:
    from vpnbench.analysis.study import Study

_SUFFIXES = {".csv": "csv", ".json": "json", ".md": "md", ".tex": "latex", ".xlsx": "xlsx"}
_TABLES = ("trials", "summary", "series")


def export_command(
    arguments: Sequence[str], form: str | None, table: str | None, out: Path | None, flags: Mapping[str, Any]
) -> int:
    form = form or ("csv" if table else _SUFFIXES.get(out.suffix.lower()) if out else None)
    _check(form, table, out, arguments)
    if flags.get("metricbeat") and (form not in ("csv", "xlsx") or table not in (None, "trials")):
        raise RefusalError(
            "--metricbeat adds columns to the trials.", "Give --format csv or xlsx, and no --table."
        )
    selection, questions = read_selection(flags), read_questions(flags)
    sources = open_sources(arguments, selection)
    if form == "csv" and table != "summary":
        trials = _with_extras(select(sources, selection), flags)
        with _opened(out) as output:
            write_csv(series_sheet(sources, trials) if table == "series" else trials_sheet(trials), output)
        for source in sources:
            if any(trial.details.get(LOOPBACK) for trial in source.trials):
                notify(f"Warning: {source.name} ran over loopback, so it passed no link and no tunnel.")
        return 0
    study = study_of(sources, selection, questions)
    if form == "xlsx":
        workbook = _workbook(study, _with_extras(study.trials, flags))
        out.write_bytes(workbook) if out else sys.stdout.buffer.write(workbook)
    else:
        with _opened(out) as output:
            _write(study, form, output)
    return 0


def _with_extras(trials: list[Trial], flags: Mapping[str, Any]) -> list[Trial]:
    if not flags.get("metricbeat"):
        return trials
    from vpnbench.elastic.container_cpu import FEWEST_SAMPLES, with_container_cpu

    extended = with_container_cpu(elasticsearch(), trials)
    if extended == trials:
        notify(f"No trial holds {FEWEST_SAMPLES} of Metricbeat's samples: that takes a Compose hub and 10 s.")
    return extended


def _check(form: str | None, table: str | None, out: Path | None, arguments: Sequence[str]) -> None:
    if form is not None and form not in _SUFFIXES.values():
        raise RefusalError(f"--format: {unknown('format', form, _SUFFIXES.values())}")
    if table is not None and table not in _TABLES:
        raise RefusalError(f"--table: {unknown('table', table, _TABLES)}")
    if table and form != "csv":
        raise RefusalError("--table chooses among the CSV tables.", "Leave it out, or give --format csv.")
    if form == "xlsx" and not out and sys.stdout.isatty():
        raise RefusalError("xlsx is not for a terminal.", "Give --out FILE.xlsx.")
    if out:
        check_not_a_source(out, arguments)


def check_not_a_source(out: Path, arguments: Sequence[str]) -> None:
    named = (Path(text) for argument in arguments for text in (argument, argument.partition("=")[2]) if text)
    is_a_runs = out.name in (layout.INFO, layout.TRIALS)
    if out.exists() and (is_a_runs or any(path.is_file() and path.samefile(out) for path in named)):
        raise RefusalError(f"{out} holds measurements, and would be overwritten.", "Choose another --out.")


@contextmanager
def _opened(out: Path | None) -> Iterator[TextIO]:
    if not out:
        yield sys.stdout
        return
    # A source that fails half-way must leave no file that looks whole. A pipe is written as it is.
    is_plain = not out.is_symlink() and (out.is_file() or not out.exists()) and os.access(out.parent, os.W_OK)
    draft = out.with_name(f".{out.name}.{os.getpid()}") if is_plain else out
    try:
        with draft.open("w", encoding="utf-8", newline="") as file:
            yield file
        if is_plain:
            draft.replace(out)
    finally:
        if is_plain:
            draft.unlink(missing_ok=True)


def _write(study: "Study", form: str | None, output: TextIO) -> None:
    from vpnbench.report import as_json, document, markup, tables, terminal

    if form == "csv":
        write_csv(tables.summary(study.comparisons), output)
    elif form == "json":
        output.write(as_json.to_json(study))
    elif form:
        output.write((markup.to_markdown if form == "md" else markup.to_latex)(document.compose(study, True)))
    else:
        terminal.print_document(document.compose(study, True), make_console(file=output))


def _workbook(study: "Study", trials: Sequence[Trial]) -> bytes:
    from vpnbench.report import document, tables

    blocks = list(document.compose(study, True))
    said = Sheet(
        "Answer", ["answer and warnings"], [[b.text] for b in blocks if isinstance(b, document.Line)]
    )
    sheets = [block for block in blocks if isinstance(block, Sheet) and block.rows]
    return to_xlsx([said, *sheets, tables.summary(study.comparisons), trials_sheet(trials)])
