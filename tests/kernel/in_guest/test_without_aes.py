"""A guest whose CPU hides its AES instructions."""

from pathlib import Path

import pytest

from support.passes import noisy
from vpnbench.analysis.findings.caveats import Kind
from vpnbench.analysis.findings.limits import Cause, explain
from vpnbench.analysis.questions import Questions
from vpnbench.config.measuring import Invocation, doctor_request
from vpnbench.model.plan import Workload
from vpnbench.operations.doctor import doctor
from vpnbench.operations.reading.sources import study_of_folder
from vpnbench.procedures.calibration import Calibration
from vpnbench.testbeds.lab import Lab


def test_doctor_says_what_it_costs_and_how_to_expose_them():
    checks = doctor(doctor_request({"testbed": "lab", "vpn": "ipsec"}, Invocation()), install=False)
    said = " ".join(f"{check.finding} {check.remedy}" for check in checks)
    assert all(word in said for word in ("libvirt", "Proxmox", "CloudStack", "Mbit/s with AES-256-GCM"))


def test_the_finding_is_for_aes_ciphers_alone(measure):
    measure(vpn="wireguard,ipsec", workload="tcp-up", rounds=1, warmup=1, duration=2, testbed="lab")
    study = study_of_folder(Path("run"), Questions())
    causes = {
        one.target: {finding.cause for finding in one.findings} for one in explain(study, study.links[0])
    }
    assert {target for target, own in causes.items() if Cause.NO_AES in own} == {"ipsec"}
    assert Kind.FALLBACK not in {caveat.kind for caveat in study.caveats}
    assert not any(Cause.USERSPACE in own for own in causes.values())


def test_calibrate_measures_a_known_delay():
    with Lab("root") as lab:
        (check,) = Calibration(lab, [], Workload(kind="tcp-up"), 3).delay()
    print(check)
    with noisy():
        assert check.measured == pytest.approx(80, rel=0.1)
