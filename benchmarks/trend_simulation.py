"""How often `trend` raises a false alarm, and how soon it catches a real change.

PYTHONPATH=src:tests .venv/bin/python benchmarks/trend_simulation.py [CHECKS]
"""

import sys
from concurrent.futures import ProcessPoolExecutor

import numpy as np

from support.drifting import DRIFTS, caught, false_alarms

EARLIER = (5, 10, 20, 50)
CHANGES = {
    "a drop of 25%, at once": [0.75],
    "a drop of 25%, by its 3rd run": [0.75] * 3,
    "a drop of 15%, by its 30th run": [0.85] * 30,
    "a slide of 1% a run, by its 25th run": [0.99**run for run in range(1, 26)],
}


def row(name: str, checks: int) -> str:
    rng = np.random.default_rng(list(name.encode()))
    shares = (
        caught(CHANGES[name], earlier, checks // (2 if len(CHANGES[name]) < 5 else 10), rng)
        if name in CHANGES
        else false_alarms(name, earlier, checks, rng)
        for earlier in EARLIER
    )
    return f"{name:38}" + "".join(f"{share:8.1%}" for share in shares)


if __name__ == "__main__":
    names = (*DRIFTS, *CHANGES)
    print(f"{'Earlier runs':38}" + "".join(f"{count:8}" for count in EARLIER))
    with ProcessPoolExecutor() as pool:
        for line in pool.map(row, names, [int(sys.argv[1]) if sys.argv[1:] else 2000] * len(names)):
            print(line, flush=True)
