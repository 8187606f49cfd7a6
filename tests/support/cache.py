"""What is slow to fetch or build, kept outside the checkout."""

import os
import shutil
import subprocess
import tempfile
from pathlib import Path

CACHE = Path(os.environ.get("VPNBENCH_TEST_CACHE") or Path.home() / ".cache" / "vpnbench-tests")


def sh(*argv, check=True, **options):
    options.setdefault("timeout", 1500)
    done = subprocess.run([str(word) for word in argv], capture_output=True, text=True, **options)
    assert not (check and done.returncode), f"{argv}: {done.stdout[-3000:]}{done.stderr[-3000:]}"
    return done.stdout


def cached(name, build):
    """Give a folder that `build` has filled, now or in an earlier run."""
    folder = CACHE / name
    if not (folder / ".complete").exists():
        shutil.rmtree(folder, ignore_errors=True)
        folder.mkdir(parents=True)
        build(folder)
        (folder / ".complete").touch()
    return folder


def unpack_packages(folder, *packages):
    """Take the files of Debian packages, and install none."""
    with tempfile.TemporaryDirectory() as downloads:
        sh("apt-get", "download", *packages, cwd=downloads)
        for package in Path(downloads).iterdir():
            sh("dpkg", "--extract", package, folder)


def refresh_package_lists():
    sh("apt-get", "update", check=False)
