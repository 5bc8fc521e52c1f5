"""The bar of `progress=True`. It is one line of text on stderr, which terminals and notebooks both redraw."""

import sys
import time
from datetime import timedelta

_WIDTH = 24
_SECONDS_BETWEEN_DRAWINGS = 0.2


class Bar:
    def __init__(self, noun: str) -> None:
        self._noun = noun
        self._began = time.monotonic()
        self._drawn_at = 0.0
        self._longest = 0
        self._counts: tuple[int, int, int | None] = (0, 0, None)

    def show(self, done: int, failed: int, total: int | None) -> None:
        self._counts = (done, failed, total)
        if time.monotonic() - self._drawn_at >= _SECONDS_BETWEEN_DRAWINGS:
            self._draw("")

    def finish(self) -> None:
        self._draw("\n")

    def _draw(self, end: str) -> None:
        done, failed, total = self._counts
        self._drawn_at = time.monotonic()
        seconds = max(self._drawn_at - self._began, 1e-3)
        parts = [f"{done:,} {self._noun}", f"{failed:,} failed", f"{done / seconds:,.0f}/s"]
        if total:
            filled = _WIDTH * min(done, total) // total
            parts[0] = f"[{'#' * filled:-<{_WIDTH}}] {done:,}/{total:,} {self._noun}"
            if 0 < done < total and not end:
                parts.append(f"{timedelta(seconds=round(seconds * (total - done) / done))} left")
        line = ", ".join(parts)
        self._longest = max(self._longest, len(line))
        print(f"\r{line:{self._longest}}", end=end, file=sys.stderr, flush=True)
