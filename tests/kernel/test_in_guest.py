"""Boot Debian's kernel and run the tests of in_guest/ there. They assert function, never speed."""

import os
import re
import sys

import pytest

from support.apparmor import apparmor
from support.cache import CACHE, sh
from support.engine import vpn_images
from support.gateways import nspawn
from support.guest import run_in_guest
from support.product import ROOT

pytestmark = [
    pytest.mark.skipif(os.geteuid() != 0 or os.uname().machine != "x86_64", reason="needs root on x86-64"),
    # One at a time, since each keeps a core busy.
    pytest.mark.xdist_group("guests"),
    pytest.mark.longest,
]


def passes_in_guest(*names, **machine):
    files = (f"tests/kernel/in_guest/{name}" for name in names)
    options = ("--durations=0", "-s", "--tb=short", "-p", "rerunfailures", "-p", "no:cacheprovider")
    command = (sys.executable, "-m", "pytest", "--disable-plugin-autoload", *files, *options)
    environment = {"CI": "true", "HOME": "/root", "VPNBENCH_TEST_CACHE": CACHE, "PYTHONPATH": "src:tests"}
    status, output = run_in_guest(command, ROOT, environment, **machine)
    print(output)
    return status == 0 and re.search(r"\b[1-9]\d* passed", output)


def test_the_lab_on_a_real_kernel_with_apparmor_and_a_cpu_without_aes():
    apparmor()
    nspawn()
    names = ("test_lab.py", "test_experiments.py", "test_shared_kernel.py", "test_without_aes.py")
    names += ("test_deployed.py",)
    # The first loads the profiles, and they stay in force for the others.
    assert passes_in_guest("test_apparmor.py", *names, cpu="max,-aes,-vaes,-pclmulqdq", apparmor=True)


def test_compose_on_a_real_kernel(tmp_path):
    images = vpn_images()
    # Docker cannot keep its data on the guest's overlay, so it gets a disk.
    disk = tmp_path / "docker.ext4"
    megabytes = int(sh("du", "-sm", images).split()[0]) * 2 + 500
    sh("mkfs.ext4", "-q", "-d", images, disk, f"{megabytes}M")
    try:
        assert passes_in_guest("test_compose.py", disk=disk)
    finally:
        disk.unlink()
