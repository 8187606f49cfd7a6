"""Notice that the controller stood still, as when a laptop sleeps. The nodes go on meanwhile, so the edges of
a window would be marked after its traffic has ended."""

import threading
import time
from collections.abc import Iterator
from contextlib import contextmanager

from vpnbench.errors import TrialError

_TICK_S = 0.25
_LONGEST_PAUSE_S = 1


class _Watch:
    def __init__(self) -> None:
        self.longest_s, self._last = 0.0, self._idle_clock()

    @staticmethod
    def _idle_clock() -> float:
        """The monotonic clock stops while a machine sleeps. Time spent computing is no pause."""
        return time.time() - time.process_time()

    def look(self) -> None:
        now = self._idle_clock()
        self.longest_s, self._last = max(self.longest_s, now - self._last - _TICK_S), now

    def keep_looking(self, done: threading.Event) -> None:
        while not done.wait(_TICK_S):
            self.look()
        self.look()


@contextmanager
def awake() -> Iterator[None]:
    """Fail the trial if there was a pause. That explains more than any other fault that it caused."""
    watch, done = _Watch(), threading.Event()
    watcher = threading.Thread(target=watch.keep_looking, args=[done], daemon=True)
    watcher.start()
    fault = None
    try:
        yield
    except TrialError as caught:
        fault = caught
    finally:
        done.set()
        watcher.join()
    if watch.longest_s > _LONGEST_PAUSE_S:
        raise TrialError(
            f"the controller was suspended for {watch.longest_s:.0f} s, so the trial was not timed; "
            "keep its machine awake"
        )
    if fault:
        raise fault
