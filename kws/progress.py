"""Progress lines for long work, plain enough to read in a log file."""

import logging
import time
from datetime import timedelta

logger = logging.getLogger(__name__)


class Progress:
    """Logs the count and the time left, at most once every `interval` seconds."""

    def __init__(self, task: str, total: int, done: int = 0, interval: float = 15.0) -> None:
        self.task, self.total, self.done, self.interval = task, total, done, interval
        self._done_at_start = done
        self._started = self._logged = time.monotonic()

    def advance(self, count: int = 1, note: str = "") -> None:
        self.done += count
        now = time.monotonic()
        if now - self._logged >= self.interval:
            self._logged = now
            seconds_left = (now - self._started) / (self.done - self._done_at_start) * (self.total - self.done)
            left = timedelta(seconds=round(seconds_left))
            logger.info("%s: %d/%d, %s left%s", self.task, self.done, self.total, left, note and f"; {note}")
