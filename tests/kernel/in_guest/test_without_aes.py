"""A guest whose CPU hides its AES instructions."""

from pathlib import Path

import pytest

from support.passes import noisy
from support.said import explain, study_of_folder, warnings
from vpnbench.config.measuring import Invocation, doctor_request
from vpnbench.model.plan import Workload
from vpnbench.operations.doctor import doctor
from vpnbench.procedures.calibration import Calibration
from vpnbench.testbeds.lab import Lab


def test_doctor_says_what_it_costs_and_how_to_expose_them():
    checks = doctor(doctor_request({"testbed": "lab", "vpn": "ipsec"}, Invocation()), install=False)
    said = " ".join(f"{check.finding} {check.remedy}" for check in checks)
    assert all(word in said for word in ("libvirt", "Proxmox", "CloudStack", "Mbit/s with AES-256-GCM"))


def test_the_finding_is_for_aes_ciphers_alone(measure):
    measure(vpn="wireguard,ipsec", workload="tcp-up", rounds=1, warmup=1, duration=2, testbed="lab")
    study = study_of_folder(Path("run"))
    causes = {one.target: {finding.cause for finding in one.findings} for one in explain(study)}
    assert {target for target, own in causes.items() if "no_aes" in own} == {"ipsec"}
    assert "fallback" not in {caveat.kind for caveat in warnings(study)}
    assert not any("userspace" in own for own in causes.values())


def test_calibrate_measures_a_known_delay():
    with Lab("root") as lab:
        (check,) = Calibration(lab, [], Workload(kind="tcp-up"), 3).delay()
    print(check)
    with noisy():
        assert check.measured == pytest.approx(80, rel=0.1)
