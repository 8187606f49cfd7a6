"""`vpnbench report`, and the end of every run."""

from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any

from vpnbench.analysis.questions import Questions
from vpnbench.analysis.study import Study
from vpnbench.cli.export import check_not_a_source
from vpnbench.cli.questions import read_questions, read_selection
from vpnbench.cli.studies import open_sources, study_of, study_of_folder
from vpnbench.cli.text import notify
from vpnbench.errors import RefusalError
from vpnbench.report.console import make_console
from vpnbench.report.document import compose
from vpnbench.report.html import build_report
from vpnbench.report.terminal import print_document
from vpnbench.store import layout
from vpnbench.store.writer import RunWriter


def report_command(
    arguments: Sequence[str], out: Path | None, charts: Path | None, flags: Mapping[str, Any]
) -> int:
    selection, questions = read_selection(flags), read_questions(flags)
    sources = open_sources(arguments, selection)
    if not out:
        out = (
            Path(sources[0].name if len(sources) == 1 and Path(sources[0].name).is_dir() else "")
            / layout.REPORT
        )
    elif out.is_dir():
        out /= layout.REPORT
    check_not_a_source(out, arguments)
    study = study_of(sources, selection, questions)
    if not study.trials:
        raise RefusalError("there is no trial to report on yet.", "Finish the run with --resume.")
    report = build_report(study)
    out.write_text(report.html, encoding="utf-8")
    if charts:
        charts.mkdir(parents=True, exist_ok=True)
        for number, figure in enumerate(report.figures, 1):
            name = f"{number:02}-{layout.slug(figure.title).lower()}"
            (charts / f"{name}.svg").write_text(figure.svg, encoding="utf-8")
            (charts / f"{name}.png").write_bytes(figure.png())
    print(out)
    return 0


def conclude_run(folder: Path, questions: Questions) -> None:
    """The screen comes first: it needs no disk."""
    study = study_of_folder(folder, questions)
    print_document(compose(study, with_statistics=False), make_console())
    write_report(folder, study)


def write_report(folder: Path, study: Study) -> None:
    with RunWriter(folder) as writer:
        writer.save_files("", {layout.REPORT: build_report(study).html})
    notify(f"The report is {folder / layout.REPORT}")
