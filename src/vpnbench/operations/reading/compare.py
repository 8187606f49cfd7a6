"""Set two runs side by side."""

from dataclasses import replace

from vpnbench.analysis.changes.gate import Contrast, contrast
from vpnbench.analysis.parting import with_conditions_apart
from vpnbench.config.reading import CompareRequest
from vpnbench.operations.reading.sources import open_as_written, study_of


def compare(request: CompareRequest) -> Contrast:
    reading = request.reading
    earlier, later = (open_as_written(replace(reading, sources=(name,))) for name in reading.sources)
    both = with_conditions_apart([*earlier, *later])  # Together, so that the two have the same links.
    old, new = (
        study_of(own, reading.selection, reading.questions)
        for own in (both[: len(earlier)], both[len(earlier) :])
    )
    return contrast(old, new, request.threshold)
