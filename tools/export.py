#!/usr/bin/env python3
"""`vpnbench export`, from a checkout and with any Python: start.sh provides the libraries."""

import os
import sys
from pathlib import Path

if __name__ == "__main__":
    start = str(Path(__file__).resolve().parents[1] / "start.sh")
    os.execv(start, [start, "export", *sys.argv[1:]])
