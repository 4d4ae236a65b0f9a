"""Mends a race in Panel 1.9 that can leave a page without its last update.

A message that finds the socket busy is queued, with a flag set and a task started to send it. An earlier task that
ends meanwhile clears the flag, so the new one sends nothing, and a finished run still looks unfinished.
"""

from typing import Any

from panel.io import document as sending

_dispatch: Any = getattr(sending, "_dispatch_msgs", None)  # a later Panel may send in another way


async def _dispatch_what_is_queued(document: Any) -> None:
    if document in sending._WRITE_MSGS:
        sending._WRITE_BLOCK[document] = True
    await _dispatch(document)


def mend() -> None:
    if _dispatch:
        sending._dispatch_msgs = _dispatch_what_is_queued
