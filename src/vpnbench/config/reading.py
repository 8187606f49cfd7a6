"""The requests of the operations that read results."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from pathlib import Path

from vpnbench.analysis.questions import Questions
from vpnbench.config.clusters import resolve_elastic, site_name
from vpnbench.config.environment import gather
from vpnbench.config.given import Flags, one_of, parsed, path_of
from vpnbench.config.questions import read_questions, read_selection
from vpnbench.errors import RefusalError
from vpnbench.model.cluster import SOURCE_PREFIX, ElasticSettings
from vpnbench.model.selection import Selection
from vpnbench.model.units import parse_percent

_FORMATS = {".csv": "csv", ".json": "json", ".md": "md", ".tex": "latex", ".xlsx": "xlsx"}
_PLAIN_TEXT = (".txt", ".text", ".log", ".out")
# A program that opens one of these would choke on anything else.
_DOCUMENTS = (
    *(".pdf", ".html", ".htm", ".xlsx", ".xls", ".ods", ".docx", ".doc", ".odt"),
    *(".png", ".svg", ".jpg", ".jpeg", ".gif", ".zip", ".gz", ".bz2", ".xz", ".7z"),
)
_TABLES = ("trials", "summary", "series")


@dataclass(frozen=True)
class Reading:
    sources: tuple[str, ...]  # With none, the latest run.
    selection: Selection
    questions: Questions
    elastic: ElasticSettings | None = None  # Only where it is needed, so that no other setting is in the way.


@dataclass(frozen=True)
class ExportRequest:
    reading: Reading
    form: str | None  # None is the screen's text.
    table: str | None
    out: Path | None
    with_metricbeat: bool
    fails_unmet: bool


@dataclass(frozen=True)
class ReportRequest:
    reading: Reading
    out: Path | None
    charts: Path | None


@dataclass(frozen=True)
class CompareRequest:
    reading: Reading  # The old source, then the new.
    threshold: float | None


@dataclass(frozen=True)
class PublishRequest:
    reading: Reading
    elastic: ElasticSettings
    site_name: str


def reading_request(sources: Sequence[str] | None, flags: Flags) -> Reading:
    names = tuple(sources or ())
    needs_cluster = flags.get("metricbeat") or any(name.startswith(SOURCE_PREFIX) for name in names)
    elastic = resolve_elastic(gather({})) if needs_cluster else None
    return Reading(names, read_selection(flags), read_questions(flags), elastic)


def export_request(flags: Flags) -> ExportRequest:
    form, table, out = flags.get("format"), flags.get("table"), path_of(flags.get("out"))
    suffix = out.suffix.lower() if out else ""
    if form is not None:
        one_of("--format", form, "format", _FORMATS.values())
    if table is not None:
        one_of("--table", table, "table", _TABLES)
    is_promise = suffix in _DOCUMENTS or (suffix in _FORMATS and not form)
    form = form or ("csv" if table else _FORMATS.get(suffix))
    is_unknown = not form and suffix[1:].isalpha() and suffix not in _PLAIN_TEXT
    if is_unknown or (is_promise and _FORMATS.get(suffix) != (form or "text")):
        raise RefusalError(
            f"--out: {out} would hold {form or 'plain text'}, which is not what its ending says.",
            f"End it in one of {', '.join(_FORMATS)} or .txt. For a page or a PDF, use `vpnbench report`.",
        )
    if table and form != "csv":
        raise RefusalError("--table chooses among the CSV tables.", "Leave it out, or give --format csv.")
    if flags.get("metricbeat") and (form not in ("csv", "xlsx") or table not in (None, "trials")):
        raise RefusalError(
            "--metricbeat adds columns to the trials.", "Give --format csv or xlsx, and no --table."
        )
    reading = reading_request(flags.get("sources"), flags)
    return ExportRequest(
        reading, form, table, out, bool(flags.get("metricbeat")), bool(flags.get("fail_unmet"))
    )


def report_request(flags: Flags) -> ReportRequest:
    check_is_page(out := path_of(flags.get("out")))
    return ReportRequest(reading_request(flags.get("sources"), flags), out, path_of(flags.get("charts")))


def check_is_page(out: Path | None) -> None:
    if out and not out.is_dir() and out.suffix.lower() in {*_DOCUMENTS, *_FORMATS} - {".html", ".htm"}:
        raise RefusalError(
            f"--out: {out} would hold HTML, which is not what its ending says.",
            "End it in .html. A browser prints that page as a PDF, and `vpnbench export` writes tables.",
        )


def compare_request(flags: Flags) -> CompareRequest:
    beyond = flags.get("fail_beyond")
    threshold = None if beyond is None else parsed("--fail-beyond", beyond, parse_percent) / 100
    reading = reading_request([flags["old"], flags["new"]], flags)
    if threshold:
        # Or a regression between the two would pass as equivalent.
        margin = min(reading.questions.margin, threshold)
        reading = replace(reading, questions=replace(reading.questions, margin=margin))
    return CompareRequest(reading, threshold)


def publish_request(flags: Flags) -> PublishRequest:
    settings = gather({})
    elastic = resolve_elastic(settings)
    reading = Reading(tuple(flags.get("sources") or ()), read_selection(flags), Questions(), elastic)
    return PublishRequest(reading, elastic, site_name(settings))
