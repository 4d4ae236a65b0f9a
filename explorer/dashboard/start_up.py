"""Getting the first plot on screen soon: load what it needs at once, and the rest afterwards."""

import gc
from functools import cache
from threading import Timer
from typing import Any

import panel as pn

_PAUSE = 2.0  # seconds after the page has loaded, by when the browser has drawn it


def page() -> Any:
    """One visitor's page."""
    # Imports make many objects and free none, so collecting during them only wastes a quarter of the time.
    gc.disable()
    try:
        from explorer.dashboard.shell import Shell

        view = Shell().view
    finally:
        gc.enable()
    pn.state.onload(_load_the_rest_soon)
    return view


@cache
def _load_the_rest_soon() -> None:
    timer = Timer(_PAUSE, _load_the_rest)
    timer.daemon = True
    timer.start()


def _load_the_rest() -> None:
    """Import the other labs and load or compile the commonest kernels, while the visitor is reading."""
    from explorer import labs

    labs.every()
    for lab in (labs.Network(), labs.Video(source="camera", size=8, frames=1), labs.Sensitivity(trials=1)):
        list(lab.results())
