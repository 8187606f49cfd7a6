import json
from pathlib import Path

import pytest

from support import made_up
from support.product import FIXTURES, rows, vpnbench
from vpnbench.errors import RefusalError
from vpnbench.store.reader import read_run
from vpnbench.store.writer import RunWriter


@pytest.fixture
def folder(tmp_path):
    trials = [made_up.trial(number=n, metrics={"throughput_mbps": n}) for n in (1, 2)]
    return made_up.save(made_up.run(trials), tmp_path / "run")


def test_a_file_cut_at_any_byte_keeps_whole_trials_and_takes_new_ones(folder):
    path = folder / "trials.jsonl"
    whole = path.read_bytes()
    ends = [whole.index(b"\n"), len(whole) - 1]
    for cut in {*range(0, len(whole), 37), *ends, ends[0] + 1, len(whole)}:
        path.write_bytes(whole[:cut])
        kept = [n for n, end in enumerate(ends, 1) if cut >= end]
        assert [trial.round for trial in read_run(folder).trials] == kept
        with RunWriter(folder) as writer:
            writer.mend_last_line()
            writer.add_trial(made_up.trial(number=9), [], {})
        assert [trial.round for trial in read_run(folder).trials] == [*kept, 9]


def test_damage_in_the_middle_is_named(folder):
    path = folder / "trials.jsonl"
    path.write_text("{oops\n" + path.read_text())
    with pytest.raises(RefusalError, match=r"trials\.jsonl, line 1, is damaged"):
        read_run(folder)


def test_a_newer_format_asks_for_an_upgrade(folder):
    (folder / "run.json").write_text(json.dumps({"format_version": 99}))
    with pytest.raises(RefusalError, match="Upgrade vpnbench"):
        read_run(folder)


def test_a_folder_has_one_writer(folder):
    with RunWriter(folder), pytest.raises(RefusalError, match="another run is writing"):
        RunWriter(folder)


def test_doubled_lines_count_once_and_two_records_of_one_trial_are_refused(folder):
    path = folder / "trials.jsonl"
    text = path.read_text()
    path.write_text(text * 2)
    assert [row["round"] for row in rows(folder)] == ["1", "2"]
    exported = vpnbench("export", folder, "--format", "csv")
    assert "lists 2 of its trials again" in exported.stderr
    Path("joined.csv").write_text(exported.stdout * 2)
    assert [row["round"] for row in rows("joined.csv")] == ["1", "2"]
    path.write_text(text + text.replace('"throughput_mbps":2.0', '"throughput_mbps":5.0'))
    with pytest.raises(RefusalError, match="two different records of trial r2-tcp-up"):
        read_run(folder)


def test_a_stored_plan_opens_whatever_the_rules_for_input_are(folder):
    info = json.loads((folder / "run.json").read_text())
    plan = info["plan"] | {"rounds": 20_000, "later": 1}
    plan["targets"][0] |= {"mtu": 70_000, "cipher": "BF-CBC", "later": 1}
    plan["workloads"][0] |= {"duration": 0.25, "streams": 999}
    plan["links"][0] |= {"rate": "1kbit", "later": 1}
    (folder / "run.json").write_text(json.dumps(info | {"plan": plan}))
    assert read_run(folder).info.plan.targets[0].settings == {"mtu": 70_000, "cipher": "BF-CBC", "later": 1}
    assert "1.50 ±6.35" in vpnbench("export", folder).stdout


def assert_holds(whole, part):
    """Fields that the fixture leaves to their defaults may be added."""
    if isinstance(part, dict):
        for key, value in part.items():
            assert_holds(whole[key], value)
    elif isinstance(part, list):
        for pair in zip(whole, part, strict=True):
            assert_holds(*pair)
    else:
        assert whole == part


def test_a_run_of_the_first_format_is_written_back_as_it_was_read():
    stored = FIXTURES / "format-1"
    written = read_run(stored).info.model_dump(mode="json")
    assert_holds(written, json.loads((stored / "run.json").read_text()))
