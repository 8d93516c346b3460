"""Noticing that this process stood still, as under `docker pause` or in a suspended machine."""

import threading
import time

TICK = 0.25
SHORTEST = 1.0
"""Seconds. A shorter gap is ordinary scheduling."""

# CLOCK_MONOTONIC stops while a laptop sleeps.
_CLOCK = getattr(time, "CLOCK_BOOTTIME", time.CLOCK_MONOTONIC)


class PauseWatch:
    """Looks at the clock several times a second, from when it is made until `stop`."""

    def __init__(self) -> None:
        self._paused = 0.0
        self._stopped = threading.Event()
        self._began = time.clock_gettime(_CLOCK), time.process_time()
        self._thread = threading.Thread(target=self._watch, daemon=True)
        self._thread.start()

    def stop(self) -> float:
        """Returns the seconds for which the process was paused."""
        self._stopped.set()
        self._thread.join()
        return self._paused

    def _watch(self) -> None:
        clock, cpu = self._began
        stopped = False
        while not stopped:
            stopped = self._stopped.wait(TICK)
            gap = time.clock_gettime(_CLOCK) - clock
            worked = time.process_time() - cpu
            clock, cpu = clock + gap, cpu + worked
            # A long call that holds the GIL delays this thread too, but it uses the processor.
            if gap >= SHORTEST + TICK and worked < gap / 10:
                self._paused += gap
