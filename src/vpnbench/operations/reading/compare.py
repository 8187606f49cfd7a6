"""Set two runs side by side."""

from dataclasses import replace

from vpnbench.analysis.changes.gate import Contrast, contrast
from vpnbench.config.reading import CompareRequest
from vpnbench.operations.reading.sources import open_sources, study_of


def compare(request: CompareRequest) -> Contrast:
    reading = request.reading
    old, new = (
        study_of(open_sources(replace(reading, sources=(name,))), reading.selection, reading.questions)
        for name in reading.sources
    )
    return contrast(old, new, request.threshold, bool(reading.selection.metrics))
