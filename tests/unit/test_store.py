import json

import pytest

from support import made_up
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
            writer.mend_last_trial()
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
