"""The Python API: the same requests and operations as the command line's, with nobody to print to or ask."""

import json
import os
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import TYPE_CHECKING, Any, TypedDict, Unpack

from vpnbench.errors import RefusalError, as_error, unknown

if TYPE_CHECKING:
    import pandas

    from vpnbench.config.reading import Reading
    from vpnbench.model.source import Source

Place = str | os.PathLike[str]
Number = str | float | None
Names = str | Sequence[str] | None
_REPEATED = ("metric", "where", "spoke", "tunnel")
_SWITCHES = ("yes", "stack")


class Selecting(TypedDict, total=False):
    group: str | None
    metric: Names
    where: Names
    decimal: str | None
    direction: str | None


class Judging(Selecting, total=False):
    better: str | None
    margin: str | None


class Deciding(TypedDict, total=False):
    need: str | None
    cost: str | None
    weights: str | None
    peer_rate: str | None


class Asking(Judging, Deciding, total=False):
    pass


class Running(Deciding, total=False):
    vpn: Names
    tunnel: Names
    workload: Names
    rounds: Number
    precision: str | None
    budget: Number
    duration: Number
    warmup: Number
    slices: Number
    line_time: Number
    link: str | None
    topology: str | None
    seed: Number
    testbed: str | None
    hub: str | None
    spoke: Names
    out: Place | None
    resume: Place | None
    yes: bool
    max_bytes: Number
    stack: bool | None


class Results:
    """The trials of one or more sources, as `run` and `load` give them."""

    def __init__(self, sources: Sequence[str], flags: Mapping[str, Any]) -> None:
        from vpnbench.config.reading import reading_request
        from vpnbench.operations.reading.sources import open_sources

        self._reading, self._flags = reading_request(sources, flags), flags
        self._sources = open_sources(self._reading)
        first = Path(self._sources[0].name)
        #: The run's folder, where the results are those of one.
        self.folder: Path | None = first.absolute() if len(self._sources) == 1 and first.is_dir() else None
        self._names = tuple(sources) or (self._sources[0].name,)

    def __repr__(self) -> str:
        count = sum(len(source.trials) for source in self._sources)
        return f"<vpnbench.Results: {count} trials of {', '.join(source.name for source in self._sources)}>"

    @as_error()
    def trials(self, *, metricbeat: bool = False, **flags: Unpack[Selecting]) -> "pandas.DataFrame":
        """A row for each trial, with the columns of `export --format csv`."""
        from vpnbench.config.reading import reading_request
        from vpnbench.operations.reading.export import with_metricbeat
        from vpnbench.operations.reading.sources import select
        from vpnbench.report.frame import trials_frame

        reading = reading_request(self._names, self._with(flags, Selecting) | {"metricbeat": metricbeat})
        trials = select(self._opened(reading), reading.selection)
        return trials_frame(with_metricbeat(trials, reading) if metricbeat else trials)

    @as_error()
    def analysis(self, **flags: Unpack[Asking]) -> dict[str, Any]:
        """What `export --format json` prints."""
        from vpnbench.config.reading import reading_request
        from vpnbench.operations.reading.sources import conclusions_of
        from vpnbench.report.as_json import to_json

        reading = reading_request(self._names, self._with(flags, Asking))
        return dict(
            json.loads(to_json(conclusions_of(self._opened(reading), reading.selection, reading.questions)))
        )

    @as_error()
    def report(
        self, out: Place | None = None, *, charts: Place | None = None, **flags: Unpack[Asking]
    ) -> Path:
        """Write the HTML report, and give its path."""
        from vpnbench.config.reading import report_request
        from vpnbench.operations.reading.report import report

        places = {
            "sources": self._names,
            "out": _named(out) if out else self.folder,
            "charts": _named(charts) if charts else None,
        }
        request = report_request(self._with(flags, Asking) | places)
        return report(request, self._opened(request.reading))

    def _with(self, given: Mapping[str, object], allowed: type) -> dict[str, Any]:
        return {**self._flags, **_as_flags(given, allowed)}

    def _opened(self, reading: "Reading") -> "list[Source]":
        """A file is read with its selection, so another one reads it again."""
        from vpnbench.operations.reading.sources import open_sources

        is_same = reading.selection == self._reading.selection or all(
            s.info or s.published for s in self._sources
        )
        return self._sources if is_same else open_sources(reading)


@as_error()
def run(plan: Place | None = None, **flags: Unpack[Running]) -> Results:
    """Make a run, as `vpnbench run` does. A trial that fails is among the results, with its reason."""
    from vpnbench.config.measuring import Invocation, run_request
    from vpnbench.operations.measuring import run as operation
    from vpnbench.operations.measuring.execution import Watcher

    given = _as_flags(flags, Running)
    named = [] if plan is None else [_named(plan)]
    invocation = Invocation(("run", *named, *_as_arguments(given)))
    request = run_request(given | {"plan": next(iter(named), None)}, invocation)
    folder = operation.run(request, Watcher()).folder
    return Results([str(folder.absolute())], {})


@as_error()
def load(*sources: Place, **flags: Unpack[Selecting]) -> Results:
    """Open run folders, files or `es:ID`, as `vpnbench export` does. With none, the latest run."""
    return Results([_named(source) for source in sources], _as_flags(flags, Selecting))


@as_error()
def compare(
    old: Place, new: Place, *, fail_beyond: str | None = None, **flags: Unpack[Judging]
) -> dict[str, Any]:
    """What `compare --format json` prints. Where that command exits with 1, `regressions` is not empty."""
    from vpnbench.config.reading import compare_request
    from vpnbench.operations.reading import compare as operation
    from vpnbench.report.changes import changes_as_data
    from vpnbench.wording.changes import refuse_if_unjudged

    named = {"old": _named(old), "new": _named(new), "fail_beyond": fail_beyond}
    contrast = operation.compare(compare_request(_as_flags(flags, Judging) | named))
    refuse_if_unjudged(contrast)
    return changes_as_data(contrast)


def _named(place: object) -> str:
    if isinstance(place, os.PathLike | str):
        return os.fsdecode(place)
    remedy = "Give its `folder`." if isinstance(place, Results) else "Give one text or path for each."
    raise RefusalError(f"{place!r} is not the name of a file or folder.", remedy)


def _as_flags(given: Mapping[str, object], allowed: type) -> dict[str, Any]:
    """Each value as the command line would have it."""
    flags: dict[str, Any] = {}
    for name, value in given.items():
        if name not in allowed.__annotations__:
            raise RefusalError(unknown("keyword", name, allowed.__annotations__))
        if value is None:
            continue
        values = value if isinstance(value, list | tuple) else [value]
        texts = [os.fspath(one) if isinstance(one, os.PathLike) else str(one) for one in values]
        if name in _SWITCHES and not isinstance(value, bool):
            raise RefusalError(f"{name} is True or False, not {value!r}.")
        flags[name] = value if name in _SWITCHES else texts if name in _REPEATED else ",".join(texts)
    return flags


def _as_arguments(flags: Mapping[str, Any]) -> list[str]:
    """A run stores the command that would have made it."""
    arguments = []
    for name, value in flags.items():
        flag = f"--{name.replace('_', '-')}"
        if name in _SWITCHES:
            arguments += [flag] if value else ["--no-stack"] * (name == "stack")
        else:
            arguments += (word for one in (value if name in _REPEATED else [value]) for word in (flag, one))
    return arguments
