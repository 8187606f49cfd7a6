"""The trials as a pandas DataFrame."""

from collections.abc import Sequence
from contextlib import suppress

import pandas

from vpnbench.model.trial import Trial
from vpnbench.report.sheets.columns import trials_sheet
from vpnbench.workloads.catalog import METRICS


def trials_frame(trials: Sequence[Trial]) -> pandas.DataFrame:
    """An empty cell of the CSV is a missing value here."""
    sheet = trials_sheet(trials)
    rows = [[None if cell == "" else cell for cell in row] for row in sheet.rows]
    frame = pandas.DataFrame(rows, columns=list(sheet.columns))
    frame["started"] = pandas.to_datetime(frame["started"], utc=True)
    # It stays text where a tunnel's ends differ: 1420/1380.
    with suppress(ValueError):
        frame["mtu"] = pandas.to_numeric(frame["mtu"])
    return frame.astype({"round": "Int64", "tunnel_verified": "boolean", **dict.fromkeys(METRICS, float)})
