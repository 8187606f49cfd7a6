"""Histories of runs with chosen figures, and the checks of them."""

from datetime import UTC, datetime, timedelta
from pathlib import Path

from support import made_up
from vpnbench.config.watching import trend_request
from vpnbench.model.trial import EndFacts
from vpnbench.operations.watching.trend import check_sources
from vpnbench.report.trend_json import check_as_data

START = datetime(2026, 3, 10, 8, tzinfo=UTC)


def save(day, rate=400, direct=900, link="wan", version="1", hop="10.0.0.1", changes=None, **info):
    """One run in `history`. `changes` go into WireGuard's trials."""
    run_id, trials, started = f"run-{day:03}", [], START + timedelta(days=day)
    for number in (1, 2, 3):
        wobble = 1 + (day * 7 % 5 + number - 4) / 100
        for target, own in (("wireguard", rate), ("direct", direct)):
            fields = {"run_id": run_id, "trial_id": f"r{number}-{target}", "link": link}
            fields |= {"started": started, "details": {"hops": [{"address": hop}]}}
            if target == "wireguard":
                ends = [EndFacts(node="hub", data_plane="kernel", version=version)]
                fields |= {"ends": ends, **(changes or {})}
            fields.setdefault("metrics", {} if fields.get("status") else {"throughput_mbps": own * wobble})
            trials.append(made_up.trial(target, number, **fields))
    run = made_up.run(trials)
    for name, value in {"run_id": run_id, "started": started, "finished": started, **info}.items():
        setattr(run.info, name, value)
    return made_up.save(run, Path("history", run_id))


def steady(count=8):
    return [save(day) for day in range(count)]


def check(*sources, **flags):
    names = [str(one) for one in sources or ["history"]]
    return check_sources(trend_request({"sources": names, **flags}), names)


def data(*sources, **flags):
    return check_as_data(check(*sources, **flags))


def worse(found):
    return [one for one in found["figures"] if one["is_regression"]]
