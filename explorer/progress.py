"""How long work tells its caller where it is."""

import time
from collections.abc import Callable, Iterable, Iterator
from typing import TypeVar

Item = TypeVar("Item")

Report = Callable[[float | None, str], None]
"""Takes the share done (None for no news) and what is being done. It may raise, to stop the work."""


def silent(share: float | None, doing: str) -> None:
    """The `Report` of a caller who is not watching."""


def now_and_then(items: Iterable[Item], seconds: float) -> Iterator[Item]:
    """The first and last of improving estimates, and between them no more than are worth the time to show."""
    due, unshown = 0.0, []
    for item in items:
        unshown = [item]
        if (now := time.monotonic()) >= due:
            yield unshown.pop()
            due = time.monotonic() + max(seconds, 4 * (time.monotonic() - now))
    yield from unshown


compiling: list[object] = []
"""Not empty while a kernel is being compiled, when its caller can report nothing."""
