"""Trials that sleep by yielding, so that several can keep their own time in one thread."""

import math
import random
import time
from collections.abc import Generator, Sequence
from typing import TypeVar

_Result = TypeVar("_Result")
# Each yields the monotonic time at which to go on.
Steps = Generator[float, None, _Result]
AFTER_THE_OTHERS = TURN_IS_OVER = math.inf


def together(trials: Sequence[Steps[_Result]]) -> list[_Result]:
    wakes = dict.fromkeys(trials, 0.0)
    results = {}
    try:
        while wakes:
            steps = min(wakes, key=wakes.__getitem__)
            if wakes[steps] != AFTER_THE_OTHERS:
                time.sleep(max(wakes[steps] - time.monotonic(), 0))
            try:
                wakes[steps] = next(steps)
            except StopIteration as end:
                results[steps] = end.value
                del wakes[steps]
    finally:
        for steps in wakes:
            steps.close()
    return [results[steps] for steps in trials]


def in_turns(trials: Sequence[Steps[_Result]], shuffler: random.Random) -> list[_Result]:
    """Each runs by itself until it yields. Every pass over them has a new order."""
    results: dict[Steps[_Result], _Result] = {}
    try:
        while left := [steps for steps in trials if steps not in results]:
            for steps in shuffler.sample(left, len(left)):
                try:
                    next(steps)
                except StopIteration as end:
                    results[steps] = end.value
    finally:
        for steps in trials:
            steps.close()
    return [results[steps] for steps in trials]


def alone(steps: Steps[_Result]) -> _Result:
    return together([steps])[0]
